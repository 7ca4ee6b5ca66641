"""Reading models and their versions."""

from datetime import datetime
from json import JSONDecodeError
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from riskplane.app.common.errors import Conflict, NotFound
from riskplane.app.db.tables import Row, jobs, models, versions
from riskplane.app.registry.job_kinds import JOB_KINDS, JobKind, JobKindName
from riskplane.models import artifact
from riskplane.models.credit_model import CreditModel
from riskplane.models.definition import DefaultDefinition
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.fields.schema import InputSchema
from riskplane.models.outputs import AnyMetrics, NoPD, Output
from riskplane.models.report import VersionReport


class ModelState(BaseModel):
    name: str
    live_version: int | None
    challenger_version: int | None
    policy_version: int
    created_at: datetime


class VersionSummary(BaseModel):
    version: int
    algorithm: str
    metrics: AnyMetrics
    monotone: bool = Field(description="Whether every scored field's shape is guaranteed.")
    definition: DefaultDefinition | None = Field(description="Of default, if it was stated.")
    job_id: str
    created_at: datetime
    created_by: str

    @property
    def output(self) -> Output:
        return self.metrics.output

    def require_pd(self, consequence: str) -> None:
        """Raise Conflict unless the version predicts a PD. See `Output.require_pd`."""
        try:
            self.output.require_pd(consequence, f"Version {self.version}")
        except NoPD as refusal:
            raise Conflict(str(refusal)) from None


class Version(VersionSummary):
    model: str
    kind: JobKindName = Field(description="The kind of job that made it.")
    dataset_id: str
    data_hash: str
    file_sha256: str | None
    parent: int | None
    spec: dict[str, Any] = Field(exclude=True)
    """The training options that its job was given."""
    kind_options: dict[str, Any] | None = Field(exclude=True)
    artifact_sha256: str
    input_schema: InputSchema
    report: VersionReport

    @property
    def job_kind(self) -> JobKind:
        return JOB_KINDS[self.kind]

    def learned_from(self, dataset_id: str, data_hash: str) -> bool:
        """Compare both, since an erasure changes the hash and a second upload has another id."""
        return dataset_id == self.dataset_id or data_hash == self.data_hash


_METRICS = TypeAdapter[AnyMetrics](AnyMetrics)
_SUMMARY = [versions.c[name] for name in VersionSummary.model_fields]
_DETAILS = [(versions if name in versions.c else jobs).c[name] for name in Version.model_fields]


def list_models(connection: sa.Connection) -> list[ModelState]:
    rows = connection.execute(models.select().order_by(models.c.name))
    return [ModelState(**row) for row in rows.mappings()]


def get_model(connection: sa.Connection, name: str) -> ModelState:
    row = connection.execute(models.select().where(models.c.name == name)).mappings().first()
    if row is None:
        raise NotFound(f"There is no model named {name!r}.")
    return ModelState(**row)


def lock_model(connection: sa.Connection, name: str) -> ModelState:
    """Lock the model's row until this transaction ends, and return its state."""
    unchanged = {"policy_version": models.c.policy_version}
    connection.execute(models.update().where(models.c.name == name).values(unchanged))
    return get_model(connection, name)


def live_version(model: ModelState) -> int:
    if model.live_version is None:
        raise Conflict(
            f"Model {model.name!r} has no live version. Promote one, or choose a `version`.",
            code="no_live_version",
            field="version",
        )
    return model.live_version


def live_or_newest(connection: sa.Connection, name: str) -> int:
    newest = sa.select(sa.func.max(versions.c.version)).where(versions.c.model == name)
    return get_model(connection, name).live_version or connection.execute(newest).scalar_one()


def list_versions(
    connection: sa.Connection, name: str, job_id: str | None = None
) -> list[VersionSummary]:
    query = sa.select(*_SUMMARY).where(versions.c.model == name).order_by(versions.c.version)
    if job_id is not None:
        query = query.where(versions.c.job_id == job_id)
    return [VersionSummary(**row) for row in connection.execute(query).mappings()]


def get_version(connection: sa.Connection, name: str, number: int) -> Version:
    try:
        return Version(**_read(connection, name, number, *_DETAILS)._asdict())
    except (JSONDecodeError, ValidationError) as error:
        raise Conflict(
            f"The stored report of version {number} of {name!r} is damaged.", code="damaged"
        ) from error


def get_input_schema(connection: sa.Connection, name: str, number: int) -> InputSchema:
    try:
        stored = _read(connection, name, number, versions.c.input_schema).input_schema
        return InputSchema.model_validate(stored)
    except (JSONDecodeError, ValidationError) as error:
        raise Conflict(
            f"The stored fields of version {number} of {name!r} are damaged.", code="damaged"
        ) from error


def as_trained(connection: sa.Connection, version: Version) -> Version:
    """Return the version itself or, for a recalibration, the ancestor that was trained."""
    while version.job_kind.adjusts_parent and version.parent:
        version = get_version(connection, version.model, version.parent)
    return version


def as_first_learned(connection: sa.Connection, version: Version) -> Version:
    """Follow a scorecard's edits back to the card whose bins were first found on its data set."""
    version = as_trained(connection, version)
    while version.kind == "bin_edit" and version.parent:
        version = as_trained(connection, get_version(connection, version.model, version.parent))
    return version


def derived_inputs(connection: sa.Connection, version: Version) -> dict[str, list[str]]:
    """Return, by algorithm, the pairs of fields given to the version or to its blend's members."""
    version = as_trained(connection, version)
    weights = version.report.blend_weights or {}
    members = [
        get_version(connection, version.model, other.version)
        for other in list_versions(connection, version.model, version.job_id)
        if weights.get(other.algorithm)
    ]
    return {
        one.algorithm: pairs
        for one in (version, *members)
        if (pairs := one.report.parameters.get("compared"))
    }


def get_output(connection: sa.Connection, name: str, number: int) -> Output:
    row = _read(connection, name, number, versions.c.metrics)
    return _METRICS.validate_python(row.metrics).output


def load_validation_set(connection: sa.Connection, name: str, number: int) -> ValidationSet:
    row = _read(connection, name, number, versions.c.evidence)
    return ValidationSet.from_bytes(row.evidence, get_output(connection, name, number))


def load_model(connection: sa.Connection, name: str, number: int) -> CreditModel:
    row = _read(connection, name, number, versions.c.artifact, versions.c.artifact_sha256)
    try:
        return artifact.load(row.artifact, row.artifact_sha256)
    except artifact.CorruptArtifact as error:
        raise Conflict(
            f"Version {number} of {name!r} cannot be used. {error}", code="damaged"
        ) from error


def load_artifact(connection: sa.Connection, name: str, number: int) -> bytes:
    """Return the stored artifact, after checking that it loads."""
    load_model(connection, name, number)
    return bytes(_read(connection, name, number, versions.c.artifact).artifact)


def _read(
    connection: sa.Connection, name: str, number: int, *columns: sa.ColumnElement[Any]
) -> Row:
    row = connection.execute(
        sa.select(*columns)
        .select_from(versions.join(jobs))
        .where(versions.c.model == name, versions.c.version == number)
    ).first()
    if row is None:
        get_model(connection, name)
        raise NotFound(f"Model {name!r} has no version {number}.")
    return row
