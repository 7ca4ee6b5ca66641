"""Whether a model still works."""

from datetime import date
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from riskplane.app import monitoring
from riskplane.app.common.text import VersionNumber
from riskplane.app.web.dependencies import Reader, Services
from riskplane.app.web.routing import make_router

router = make_router("Monitoring")


class Scope(BaseModel, extra="forbid"):
    version: VersionNumber | None = Field(None, description="Omitted: the live one.")
    since: date | None = Field(None, description="The first day, in UTC.")
    until: date | None = Field(None, description="The last day, in UTC.")


@router.get("/models/{name}/monitoring")
def get_monitoring(
    _: Reader, runtime: Services, name: str, scope: Annotated[Scope, Query()]
) -> monitoring.Report:
    """Traffic, drift and, where outcomes are known, back-tests."""
    return monitoring.report(runtime.engine, name, scope.version, scope.since, scope.until)
