"""Analysing a data set, and validating, recalibrating and comparing a version."""

from typing import Annotated

from fastapi import Query, Response

from riskplane.app.jobs.recalibration import RecalibrationOptions, submit_recalibration
from riskplane.app.jobs.records import Job
from riskplane.app.registry.versions import get_version
from riskplane.app.simulation.schemas import WhichRows
from riskplane.app.web.dependencies import BulkSlot, PathVersion, Reader, Services, Trainer
from riskplane.app.web.routing import make_router
from riskplane.app.workbench import analysis, difference, validation
from riskplane.models.analysis.columns import Analysis

router = make_router("Training")

_VERSION = "/models/{name}/versions/{version}"


@router.get("/datasets/{dataset_id}/analysis")
def analyse_dataset(
    _: Reader,
    __: BulkSlot,
    runtime: Services,
    dataset_id: str,
    options: Annotated[analysis.AnalysisOptions, Query()],
) -> Analysis:
    """Get each column's information value, bins, quantiles, outliers, stability and correlates."""
    return analysis.analyse_dataset(runtime.engine, runtime.settings, dataset_id, options)


@router.post(_VERSION + "/validate")
def validate_version(
    _: Reader, __: BulkSlot, runtime: Services, name: str, version: PathVersion, rows: WhichRows
) -> validation.Validated:
    """Run monitoring's back-tests and drift checks on a data set or the log. Nothing is logged."""
    return validation.validate(runtime.engine, runtime.settings, name, version, rows)


@router.post(_VERSION + "/recalibrate", status_code=202)
def recalibrate_version(
    caller: Trainer,
    runtime: Services,
    response: Response,
    name: str,
    version: PathVersion,
    options: RecalibrationOptions,
) -> Job:
    """Queue a job whose one version has the same ranking, with PDs that fit newer outcomes."""
    job = submit_recalibration(runtime.engine, runtime.settings, name, version, options, caller)
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


@router.get(_VERSION + "/difference")
def compare_with_parent(
    _: Reader, runtime: Services, name: str, version: PathVersion
) -> difference.Difference:
    """Compare a version with its parent, in AUC and a scorecard's bins. With none, it is a 409."""
    return runtime.read(difference.difference, runtime.read(get_version, name, version))
