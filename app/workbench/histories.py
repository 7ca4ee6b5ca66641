"""Analysing a stored loan history, and storing the sample that it labels."""

from collections.abc import Callable
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app.common.errors import Invalid, NotFound, Unavailable
from riskplane.app.common.request_values import Label
from riskplane.app.datasets.store import Dataset, find_dataset, load_table, store_dataset
from riskplane.app.ingest.upload import profile_table
from riskplane.app.settings import Settings
from riskplane.app.tasks.calls import call_in_child
from riskplane.models.definition import DefaultDefinition
from riskplane.models.history import labelling
from riskplane.models.history.analysis import HistoryAnalysis, analyse_history
from riskplane.models.history.columns import named_columns
from riskplane.models.history.labelling import ApplicationColumns, Loans
from riskplane.models.history.reading import HistoryColumns, read_history

Result = TypeVar("Result")


class StoredHistory(HistoryColumns, frozen=True):
    """A data set with one row for each loan and month."""

    dataset_id: Label


class StoredApplications(ApplicationColumns, frozen=True):
    """A data set with one row for each loan, as it was known on the day of the application."""

    dataset_id: Label


class AnalysisRequest(BaseModel, extra="forbid"):
    history: StoredHistory
    applications: StoredApplications | None = Field(
        None, description="The loans to count. Omitted: all those of the history."
    )
    definition: DefaultDefinition | None = Field(None, description="A further one to count.")


class SampleRequest(BaseModel, extra="forbid"):
    history: StoredHistory
    applications: StoredApplications
    definition: DefaultDefinition
    name: Label | None = None


def analyse(engine: sa.Engine, settings: Settings, request: AnalysisRequest) -> HistoryAnalysis:
    sources = _datasets(engine, request)
    return _run(_analyse, engine, settings, sources, "The history could not be analysed", request)


def make_sample(
    engine: sa.Engine, settings: Settings, request: SampleRequest, actor: str
) -> Dataset:
    sources = _, applications = _datasets(engine, request)
    if applications.is_of_the_log:
        raise Invalid(
            "`applications` were made of the log, and an erasure could not reach their copy in a "
            "sample. Report their history as outcomes, and make a data set of the log again.",
            field="applications.dataset_id",
        )
    definition = request.definition
    rule = f"{definition.bad_days} days in {definition.window_months} months"
    name = request.name or f"{(applications.name or 'Sample')[:150]}, {rule}"
    failure = "The sample could not be made"
    return _run(_make_sample, engine, settings, sources, failure, request, name, actor)


def _datasets(engine: sa.Engine, request: AnalysisRequest | SampleRequest) -> list[Dataset]:
    found = []
    for part, given in {"history": request.history, "applications": request.applications}.items():
        if given is not None:
            with engine.connect() as connection:
                dataset = find_dataset(connection, given.dataset_id)
            if dataset is None:
                message = f"`{part}`: there is no data set with the id {given.dataset_id!r}."
                raise NotFound(message, field=f"{part}.dataset_id")
            found.append(dataset)
    return found


def _run(
    work: Callable[..., Result],
    engine: sa.Engine,
    settings: Settings,
    sources: list[Dataset],
    failure: str,
    *arguments: Any,
) -> Result:
    if all(dataset.is_small for dataset in sources):
        return work(engine, *arguments)
    limits = settings.file_allowances
    return call_in_child(work, engine, *arguments, failure=Unavailable(failure), **limits)


def _analyse(engine: sa.Engine, request: AnalysisRequest) -> HistoryAnalysis:
    given, applications = request.history, None
    with engine.connect() as connection:
        table = load_table(connection, given.dataset_id, named_columns(given).values())
        if columns := request.applications:
            keys = load_table(connection, columns.dataset_id, named_columns(columns).values())
            applications = keys, columns
    history = read_history(table, given)
    return analyse_history(history, Loans(history, applications), request.definition)


def _make_sample(engine: sa.Engine, request: SampleRequest, name: str, actor: str) -> Dataset:
    given = request.history
    with engine.connect() as connection:
        history = load_table(connection, given.dataset_id, named_columns(given).values())
        applications = load_table(connection, request.applications.dataset_id)
    table, origin, warnings = labelling.make_sample(
        history, given, applications, request.applications, request.definition
    )
    return store_dataset(engine, profile_table(table, warnings), name, actor, "sample", origin)
