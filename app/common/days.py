"""A span of days, as a request names it."""

from datetime import date
from typing import Self

from pydantic import BaseModel, Field, model_validator


def require_in_order(since: date | None, until: date | None) -> None:
    if since and until and since > until:
        raise ValueError(f"`since` ({since}) is after `until` ({until})")


class Days(BaseModel, extra="forbid"):
    since: date | None = Field(None, description="The first day of decision, in UTC.")
    until: date | None = Field(None, description="The last.")

    @model_validator(mode="after")
    def _are_in_order(self) -> Self:
        require_in_order(self.since, self.until)
        return self
