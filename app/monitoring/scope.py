"""Which of a model's decisions or loans a question is about."""

from calendar import monthrange
from datetime import date

from pydantic import Field

from riskplane.app.common.days import Days
from riskplane.app.common.text import VersionNumber


class Period(Days):
    since: date | None = Field(None, description="A day of the first month.")
    until: date | None = Field(None, description="A day of the last month.")

    @property
    def first_day(self) -> date | None:
        return self.since and self.since.replace(day=1)

    @property
    def last_day(self) -> date | None:
        return self.until and self.until.replace(day=monthrange(*self.until.timetuple()[:2])[1])


class Months(Period):
    """Groups are counted by whole months."""

    version: VersionNumber | None = Field(None, description="Omitted: all of them.")
