"""The registry: models, versions, promotion and the challenger."""

from contextlib import suppress
from typing import Literal

import sqlalchemy as sa
from fastapi import Response
from pydantic import BaseModel, Field, JsonValue

from riskplane.app.common.errors import Conflict
from riskplane.app.common.request_values import Note, VersionNumber
from riskplane.app.ingest.csv_output import write_csv
from riskplane.app.jobs.records import get_job
from riskplane.app.registry import promotion, versions
from riskplane.app.registry.expectations import ExpectedVersions, revision
from riskplane.app.registry.exports import validation_rows
from riskplane.app.registry.job_kinds import JobKindName
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.promotion import Change, Promotion
from riskplane.app.registry.strategies import borrowed_signatures
from riskplane.app.registry.versions import ModelState, VersionSummary
from riskplane.app.scoring.scorer import Scorer
from riskplane.app.web.dependencies import Anyone, Approver, PathVersion, Reader, Services
from riskplane.app.web.routing import OR_PROPOSED, attachment, make_router, proposed
from riskplane.models.deciding.inputs import contract_under
from riskplane.models.fields.contract import Contract
from riskplane.models.report import VersionReport

router = make_router("Models")


class Model(ModelState):
    revision: int = Field(description="How often the live version or the challenger has changed.")
    versions: list[VersionSummary]
    history: list[Promotion]


class ChangedModel(Model):
    warnings: list[str] = Field(
        description="How the change may break the model's callers, or that there was none to make."
    )


class UnscoredField(BaseModel, extra="allow"):
    description: str


class ScoredField(UnscoredField):
    type: list[str]
    examples: list[JsonValue]
    valid_range: list[float | None] | None = Field(
        None,
        alias="x-valid-range",
        description="Outside it a value is scored, and never approved.",
        exclude_if=lambda ends: ends is None,
    )


class ApplicantSchema(BaseModel, extra="allow"):
    """A JSON Schema, with a working example."""

    type: Literal["object"]
    properties: dict[str, ScoredField | UnscoredField]
    required: list[str]
    examples: list[dict[str, JsonValue]]


class PlainShape(BaseModel, extra="forbid"):
    shape: Literal["increasing", "decreasing", "unused", "free"]


class TurningShape(BaseModel, extra="forbid"):
    shape: Literal["peak", "valley"]
    turn: float


class OrderedShape(BaseModel, extra="forbid"):
    shape: Literal["ordered"]
    order: list[str] | list[float] = Field(description="Safest first.")


class VersionDetail(VersionReport):
    shapes: dict[str, PlainShape | TurningShape | OrderedShape] = Field(  # type: ignore[assignment]
        description="Each field's monotonic constraint, guaranteed only if `monotone` is true."
    )
    stated_shapes: list[str] = Field(description="The fields whose shape the analyst gave.")
    weak_shapes: list[str] = Field(description="The fields whose shape has weak evidence.")
    derived_inputs: dict[str, list[str]] = Field(
        description="By algorithm, the pairs of fields that it, or a blend's member, was given."
    )
    options: dict[str, JsonValue] = Field(description="Every training option, defaults too.")
    model: str
    version: int
    job_id: str
    kind: JobKindName = Field(description="The kind of job that made it.")
    dataset_id: str
    data_hash: str
    file_sha256: str | None = Field(description="Of the uploaded file, if it was recorded.")
    parent: int | None = Field(description="The version that it was made from.")
    derived: dict[str, str] = Field(description="The expression of each derived field.")
    artifact_sha256: str
    created_at: str
    created_by: str
    input_schema: ApplicantSchema


class Why(ExpectedVersions, extra="forbid"):
    reason: Note | None = Field(None, description="Why you do this. The audit trail keeps it.")


class Challenger(Why):
    version: VersionNumber | None = Field(description="Null stops shadow scoring.")


@router.get("/models/{name}")
def get_model(_: Reader, runtime: Services, name: str) -> Model:
    return runtime.read(_describe, name)


@router.get("/models/{name}/versions/{version}")
def get_version(_: Reader, runtime: Services, name: str, version: PathVersion) -> VersionDetail:
    with runtime.engine.connect() as connection:
        stored = versions.get_version(connection, name, version)
        derived_inputs = versions.derived_inputs(connection, stored)
        options = get_job(connection, stored.job_id).options
    about = stored.model_dump(mode="json", include=set(VersionDetail.model_fields))
    shapes = stored.report.shapes
    made_by = {
        "input_schema": Contract(stored.input_schema).json_schema(shapes),
        "shapes": {
            field: shape.model_dump(include={"shape", "turn", "order"}, exclude_none=True)
            for field, shape in shapes.items()
        },
        "stated_shapes": [field for field, shape in shapes.items() if shape.stated],
        "weak_shapes": [field for field, shape in shapes.items() if shape.weak],
        "derived": {field.name: field.expression for field in stored.input_schema.derived},
        "derived_inputs": derived_inputs,
        "options": options,
    }
    return VersionDetail.model_validate(about | dict(stored.report) | made_by)


@router.get(
    "/models/{name}/versions/{version}/validation-rows",
    response_class=Response,
    responses={200: {"content": {"text/csv": {}}}},
)
def get_validation_rows(_: Reader, runtime: Services, name: str, version: PathVersion) -> Response:
    """Get each row behind the version's metrics: its number, outcome, weight and prediction."""
    content = write_csv(runtime.read(validation_rows, name, version), header=True)
    headers = attachment(f"{name}-v{version}-validation-rows.csv")
    return Response(content, media_type="text/csv", headers=headers)


@router.get("/models/{name}/schema")
def get_live_schema(_: Anyone, runtime: Services, name: str) -> ApplicantSchema:
    """Get the JSON Schema of the live version's applicant, with a working example."""
    scorer = runtime.scorers.find(name)
    return ApplicantSchema(**scorer.contract.json_schema(scorer.model.shapes, _read_by(scorer)))


@router.get("/models/{name}/versions/{version}/schema")
def get_schema(_: Anyone, runtime: Services, name: str, version: PathVersion) -> ApplicantSchema:
    with runtime.engine.connect() as connection:
        stored = versions.get_version(connection, name, version)
        policy = get_policy(connection, name).policy
        borrowed = borrowed_signatures(connection, policy)
        contract = contract_under(stored.input_schema, policy, borrowed)
    read: set[str] = set()
    with suppress(Conflict):  # A version that the policy does not fit still has a schema.
        read = _read_by(runtime.scorers.find(name, version))
    return ApplicantSchema(**contract.json_schema(stored.report.shapes, read))


def _read_by(scorer: Scorer) -> set[str]:
    return {one.name for one in scorer.arms.inputs}


@router.post(
    "/models/{name}/versions/{version}/promote", response_model=ChangedModel, responses=OR_PROPOSED
)
def promote(
    caller: Approver, runtime: Services, name: str, version: PathVersion, why: Why | None = None
) -> ChangedModel | Response:
    return _make_live(runtime, caller, name, version, why)


@router.post("/models/{name}/rollback", response_model=ChangedModel, responses=OR_PROPOSED)
def rollback(
    caller: Approver, runtime: Services, name: str, why: Why | None = None
) -> ChangedModel | Response:
    """Undo the latest promotion that still stands."""
    return _make_live(runtime, caller, name, None, why)


def _make_live(
    runtime: Services, caller: Approver, name: str, version: int | None, why: Why | None
) -> ChangedModel | Response:
    with runtime.registry_change() as connection:
        change = promotion.make_live(
            connection,
            name,
            version,
            caller.name,
            why.reason if why else None,
            second_approver=runtime.settings.require_second_approver,
            change_control=runtime.settings.change_control,
            expected=why,
        )
        if change.proposal:
            return proposed(change.proposal)
        return changed_model(change, connection, name)


@router.put("/models/{name}/challenger")
def set_challenger(
    caller: Approver, runtime: Services, name: str, wanted: Challenger
) -> ChangedModel:
    """Have a second version score live traffic in shadow."""
    with runtime.registry_change() as connection:
        change = promotion.set_challenger(
            connection, name, wanted.version, caller.name, wanted.reason, expected=wanted
        )
        return changed_model(change, connection, name)


def changed_model(change: Change, connection: sa.Connection, name: str) -> ChangedModel:
    warnings = change.warnings if change.made else [change.summary]
    return ChangedModel(**dict(_describe(connection, name)), warnings=warnings)


def _describe(connection: sa.Connection, name: str) -> Model:
    seen = revision(connection, name)
    return Model(
        **dict(versions.get_model(connection, name)),
        revision=seen,
        versions=versions.list_versions(connection, name),
        history=promotion.history(connection, name),
    )
