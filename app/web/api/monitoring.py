"""Monitoring a model: drift, back-tests, vintages, arrears, segments and fairness."""

from datetime import date
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from riskplane.app import monitoring
from riskplane.app.common.request_values import VersionNumber
from riskplane.app.monitoring.arrears import Arrears, Rolls, WhichArrears, arrears, rolls
from riskplane.app.monitoring.fairness import LiveFairness, fairness
from riskplane.app.monitoring.segments import RuleHits, Segments, WhichSegments, rule_hits, segments
from riskplane.app.monitoring.vintages import Vintages, WhichVintages, vintages
from riskplane.app.monitoring.window import Months, Period
from riskplane.app.web.dependencies import Reader, Services
from riskplane.app.web.routing import make_router

router = make_router("Monitoring")


class Scope(BaseModel, extra="forbid"):
    version: VersionNumber | None = Field(
        None, description="Omitted: the live one or, with none live, the last that answered."
    )
    since: date | None = Field(None, description="The first day, in UTC.")
    until: date | None = Field(None, description="The last day, in UTC.")


@router.get("/models/{name}/monitoring")
def get_monitoring(
    _: Reader, runtime: Services, name: str, scope: Annotated[Scope, Query()]
) -> monitoring.Report:
    """Report traffic, drift and, where outcomes are known, back-tests.

    It includes every decision and outcome that has been answered. A version whose stored report
    is damaged gets 409, and the model's other versions can still be monitored.
    """
    return monitoring.report(runtime.engine, name, scope.version, scope.since, scope.until)


@router.get("/models/{name}/vintages")
def get_vintages(
    _: Reader, runtime: Services, name: str, which: Annotated[WhichVintages, Query()]
) -> Vintages:
    """Report the cumulative default rates of dated loans, by month or quarter of booking."""
    return runtime.read(vintages, name, which)


@router.get("/models/{name}/rolls")
def get_rolls(_: Reader, runtime: Services, name: str, period: Annotated[Period, Query()]) -> Rolls:
    """Report how loans moved between states of arrears from one month to the next."""
    return runtime.read(rolls, name, period)


@router.get("/models/{name}/arrears")
def get_arrears(
    _: Reader, runtime: Services, name: str, which: Annotated[WhichArrears, Query()]
) -> Arrears:
    """Report balances, arrears and losses by month, and early arrears and losses by vintage."""
    return runtime.read(arrears, name, which)


@router.get("/models/{name}/segments")
def get_segments(
    _: Reader, runtime: Services, name: str, which: Annotated[WhichSegments, Query()]
) -> Segments:
    """Report decisions and back-tests by segment, or by a category that the policy logs."""
    return segments(runtime.engine, name, which)


@router.get("/models/{name}/rule-hits")
def get_rule_hits(
    _: Reader, runtime: Services, name: str, months: Annotated[Months, Query()]
) -> RuleHits:
    """Report how often each rule fired, month by month."""
    return rule_hits(runtime.engine, name, months)


@router.get("/models/{name}/fairness")
def get_live_fairness(
    _: Reader, runtime: Services, name: str, months: Annotated[Months, Query()]
) -> LiveFairness:
    """Report the approvals, overrides, terms and adverse impact of each protected group."""
    return fairness(runtime.engine, name, months)
