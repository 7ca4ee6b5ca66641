"""Submitting a job that imports a model's file as a version."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from riskplane.app.auth.roles import Caller
from riskplane.app.common.errors import Invalid, NotFound, TooLarge
from riskplane.app.common.request_values import Label, Name, Note
from riskplane.app.datasets.store import Dataset, get_dataset
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.jobs import import_task
from riskplane.app.jobs.records import Job
from riskplane.app.jobs.submission import check_promotion, enqueue
from riskplane.app.jobs.text_options import shapes_of, values_from_text
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import Version, get_version, live_or_newest
from riskplane.app.settings import Settings
from riskplane.app.simulation.past import find_columns
from riskplane.app.tasks.calls import call_in_child
from riskplane.models.artifact import checksum
from riskplane.models.model_import.import_options import ImportSpec
from riskplane.models.model_import.incumbent import MOST_BYTES
from riskplane.models.policy import PointsScale
from riskplane.models.specification import TrainingSpec

READING = ("encoding", "delimiter", "decimal", "header_row", "sheet")
"""The reading options that apply to a points table."""


class ImportRequest(ImportSpec):
    name: Name = Field(description="The model. The import becomes its next version.")
    dataset_id: Label = Field(description="Past loans, for the metrics and the input contract.")
    promote: bool = Field(False, description="Put it live, unless it fails to reconcile.")
    reason: Note | None = Field(None, description="Why you do this. The audit trail keeps it.")


_SHAPES = shapes_of(ImportRequest)


def import_from_text(options: Iterable[tuple[str, str]]) -> tuple[ImportRequest, ReadOptions]:
    values = values_from_text(options, _SHAPES)
    reading = {name: values.pop(name) for name in READING if name in values}
    return ImportRequest.model_validate(values), ReadOptions.model_validate(reading)


def submit_import(
    engine: sa.Engine,
    settings: Settings,
    request: ImportRequest,
    caller: Caller,
    file: Path,
    reading: ReadOptions,
) -> Job:
    """Queue an import. A child process reads the file first, so a bad one is refused at once."""
    check_promotion(settings, caller, wanted=request.promote)
    if file.stat().st_size > MOST_BYTES:
        raise TooLarge(f"The model file is larger than the limit of {MOST_BYTES:,} bytes.")
    if not (content := file.read_bytes()):
        raise Invalid("The model file is empty.")
    with engine.connect() as connection:
        dataset = get_dataset(connection, request.dataset_id)
        scale, sampling = PointsScale(), {}
        with suppress(NotFound):  # The import may be the model's first version.
            scale = get_policy(connection, request.name).policy.scale
            live = get_version(connection, request.name, live_or_newest(connection, request.name))
            sampling = _inherited_weighting(live, request, dataset)
    orders = import_task.ImportOrders(
        **request.model_dump(include=set(ImportSpec.model_fields), exclude_unset=True) | sampling,
        file_sha256=checksum(content),
        reading=reading,
        policy_scale=scale,
    )
    failure, limits = Invalid("The model file could not be read"), settings.file_allowances
    algorithm, labelling = call_in_child(
        import_task.check, engine, dataset.id, file.resolve(), orders, failure=failure, **limits
    )
    return enqueue(
        engine,
        "import",
        [algorithm],
        caller,
        {"reason": request.reason, "dataset_id": dataset.id}
        | orders.model_dump(include={"format", "file_sha256"}),
        model_file=content,
        model=request.name,
        dataset_id=dataset.id,
        data_hash=dataset.data_hash,
        file_sha256=dataset.file_sha256,
        spec=labelling,
        options=TrainingSpec(**labelling).model_dump(mode="json"),
        kind_options=orders.model_dump(mode="json"),
        promote=request.promote,
    )


def _inherited_weighting(
    version: Version, request: ImportRequest, dataset: Dataset
) -> dict[str, Any]:
    """Weigh the data set as the version that the import will be compared with does."""
    if request.weight_column or request.population_default_rate:
        return {}
    spec, usual = dict(version.spec), []
    if (name := spec.get("weight_column")) and (found := find_columns(dataset, [], [name])):
        spec["weight_column"] = found[name]
        usual += ["weight_column"] if request.weights_are else ["weight_column", "weights_are"]
    if version.learned_from(dataset.id, dataset.data_hash) and request.target == spec.get("target"):
        usual.append("population_default_rate")
    return {option: spec[option] for option in usual if spec.get(option)}
