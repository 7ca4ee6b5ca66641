"""Analysing a loan history, and making a sample from it."""

from riskplane.app.datasets.store import Dataset
from riskplane.app.web.dependencies import BulkSlot, Reader, Services, Trainer
from riskplane.app.web.routing import make_router
from riskplane.app.workbench import histories
from riskplane.app.workbench.histories import AnalysisRequest, SampleRequest
from riskplane.models.history.analysis import HistoryAnalysis

router = make_router("Data")


@router.post("/histories/analysis")
def analyse_history(
    _: Reader, __: BulkSlot, runtime: Services, request: AnalysisRequest
) -> HistoryAnalysis:
    """Give the roll rates, how bad loans accumulate, and what each definition of default gives."""
    return histories.analyse(runtime.engine, runtime.settings, request)


@router.post("/samples", status_code=201)
def make_sample(caller: Trainer, _: BulkSlot, runtime: Services, request: SampleRequest) -> Dataset:
    """Store the bad and the good applications, with a column `defaulted` of 0 and 1."""
    return histories.make_sample(runtime.engine, runtime.settings, request, caller.name)
