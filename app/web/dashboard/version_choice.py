"""Which version a model's page speaks of."""

from dataclasses import dataclass
from typing import Self

import sqlalchemy as sa
from pydantic import BaseModel

from riskplane.app.common.text import VersionNumber
from riskplane.app.registry.versions import ModelState, VersionSummary, get_model, list_versions
from riskplane.app.web.dashboard.forms import Form


class _Wanted(BaseModel):
    version: VersionNumber | None = None


@dataclass(frozen=True)
class VersionChoice:
    model: ModelState
    versions: list[VersionSummary]
    number: int

    @classmethod
    def read(cls, connection: sa.Connection, name: str, form: Form) -> Self:
        """The version that the form names, or else the live one, or else the newest."""
        model, versions = get_model(connection, name), list_versions(connection, name)
        number = form.read(_Wanted).version or model.live_version or versions[-1].version
        return cls(model, versions, number)
