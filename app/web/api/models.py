"""The registry: models, versions, promotion and the challenger."""

from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, JsonValue

from riskplane.app.common.text import Note, VersionNumber
from riskplane.app.registry import promotion, versions
from riskplane.app.registry.expectations import ExpectedVersions, revision
from riskplane.app.registry.promotion import Change, Promotion
from riskplane.app.registry.versions import ModelState, VersionSummary
from riskplane.app.web.dependencies import Anyone, Approver, PathVersion, Reader, Services
from riskplane.app.web.routing import make_router
from riskplane.models.features.contract import Contract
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


class ApplicantSchema(BaseModel, extra="allow"):
    """A JSON Schema, with a working example."""

    type: Literal["object"]
    properties: dict[str, ScoredField | UnscoredField]
    required: list[str]
    examples: list[dict[str, JsonValue]]


class VersionDetail(VersionReport):
    model: str
    version: int
    job_id: str
    dataset_id: str
    data_hash: str
    artifact_sha256: str
    created_at: str
    created_by: str
    input_schema: ApplicantSchema


class Why(ExpectedVersions):
    model_config = ConfigDict(extra="forbid")

    reason: Note | None = Field(None, description="Kept in the audit trail.")


class Challenger(Why):
    version: VersionNumber | None = Field(description="Null stops shadow scoring.")


@router.get("/models/{name}")
def get_model(_: Reader, runtime: Services, name: str) -> Model:
    with runtime.engine.connect() as connection:
        return _describe(connection, name)


@router.get("/models/{name}/versions/{version}")
def get_version(_: Reader, runtime: Services, name: str, version: PathVersion) -> VersionDetail:
    with runtime.engine.connect() as connection:
        stored = versions.get_version(connection, name, version)
    contract = {"input_schema": Contract(stored.input_schema).json_schema()}
    about = stored.model_dump(mode="json", include=set(VersionDetail.model_fields))
    return VersionDetail.model_validate(about | dict(stored.report) | contract)


@router.get("/models/{name}/schema")
def get_live_schema(_: Anyone, runtime: Services, name: str) -> ApplicantSchema:
    """The live version's applicant, as a JSON Schema with a working example."""
    return ApplicantSchema(**runtime.scorers.find(name).contract.json_schema())


@router.get("/models/{name}/versions/{version}/schema")
def get_schema(_: Anyone, runtime: Services, name: str, version: PathVersion) -> ApplicantSchema:
    with runtime.engine.connect() as connection:
        stored = versions.get_version(connection, name, version)
    return ApplicantSchema(**Contract(stored.input_schema).json_schema())


@router.post("/models/{name}/versions/{version}/promote")
def promote(
    caller: Approver, runtime: Services, name: str, version: PathVersion, why: Why | None = None
) -> ChangedModel:
    rule, reason = runtime.settings.require_second_approver, why.reason if why else None
    with runtime.registry_change() as connection:
        change = promotion.promote(
            connection, name, version, caller.name, reason, second_approver=rule, expected=why
        )
        return _after(change, connection, name)


@router.post("/models/{name}/rollback")
def rollback(
    caller: Approver, runtime: Services, name: str, why: Why | None = None
) -> ChangedModel:
    """Undo the latest promotion that still stands."""
    reason = why.reason if why else None
    with runtime.registry_change() as connection:
        change = promotion.rollback(connection, name, caller.name, reason, expected=why)
        return _after(change, connection, name)


@router.put("/models/{name}/challenger")
def set_challenger(
    caller: Approver, runtime: Services, name: str, wanted: Challenger
) -> ChangedModel:
    """Have a second version score live traffic in shadow."""
    with runtime.registry_change() as connection:
        change = promotion.set_challenger(
            connection, name, wanted.version, caller.name, wanted.reason, expected=wanted
        )
        return _after(change, connection, name)


def _after(change: Change, connection: sa.Connection, name: str) -> ChangedModel:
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
