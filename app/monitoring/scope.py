"""Which of a model's decisions or loans a question is about."""

from calendar import monthrange
from datetime import date
from typing import Self

from pydantic import BaseModel, Field, model_validator

from riskplane.app.common.text import VersionNumber


class Period(BaseModel, extra="forbid"):
    since: date | None = Field(None, description="A day of the first month.")
    until: date | None = Field(None, description="A day of the last month.")

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError(f"`since` ({self.since}) is after `until` ({self.until})")
        return self

    @property
    def first_day(self) -> date | None:
        return self.since and self.since.replace(day=1)

    @property
    def last_day(self) -> date | None:
        return self.until and self.until.replace(day=monthrange(*self.until.timetuple()[:2])[1])


class Months(Period):
    """Groups are counted by whole months."""

    version: VersionNumber | None = Field(None, description="Omitted: all of them.")
