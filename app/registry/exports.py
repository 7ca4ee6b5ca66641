"""A version as a file that other software scores, and its validation rows as a table."""

from typing import Literal, NamedTuple, Self

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field, model_validator

from riskplane.app.common.errors import Conflict, Invalid, Unavailable
from riskplane.app.ingest.csv_output import write_csv
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import (
    get_version,
    load_artifact,
    load_model,
    load_validation_set,
)
from riskplane.app.settings import Settings
from riskplane.app.tasks.calls import call_in_child
from riskplane.models.evaluation.validation_set import ERASED
from riskplane.models.exporting.arithmetic import require_default_model
from riskplane.models.exporting.dialects import DIALECTS
from riskplane.models.exporting.examples import with_answers
from riskplane.models.exporting.pmml import write_pmml
from riskplane.models.exporting.points_table import points_table
from riskplane.models.exporting.sql import write_sql

_FILES = {
    "sql": (".sql", "application/sql"),
    "pmml": (".pmml", "application/xml"),
    "scorecard": ("-points.csv", "text/csv"),
    "artifact": (".zip", "application/zip"),
    "test-applicants": ("-test-applicants.csv", "text/csv"),
}
MEDIA_TYPES = sorted({media_type for _, media_type in _FILES.values()})
_TESTED = ", ".join(name for name, dialect in DIALECTS.items() if dialect.is_tested)
_UNTESTED = ", ".join(name for name, dialect in DIALECTS.items() if not dialect.is_tested)


class ExportOptions(BaseModel, extra="forbid"):
    format: Literal["sql", "pmml", "scorecard", "artifact", "test-applicants"] = Field(
        description="sql, pmml, scorecard or artifact; or test-applicants, with their answers."
    )
    dialect: str = Field(
        "postgresql", description=f"For SQL: {_TESTED}; or, untested, {_UNTESTED}."
    )

    @model_validator(mode="after")
    def _knows_the_dialect(self) -> Self:
        if self.dialect not in DIALECTS:
            raise ValueError(f"dialect must be one of {', '.join(DIALECTS)}")
        return self


class Export(NamedTuple):
    file_name: str
    media_type: str
    content: bytes


def export_version(
    engine: sa.Engine, settings: Settings, name: str, number: int, options: ExportOptions
) -> Export:
    ending, media_type = _FILES[options.format]
    if options.format in ("sql", "pmml"):  # A large model takes seconds to write.
        with engine.connect() as connection:
            require_default_model(load_model(connection, name, number))
        failure, limits = Unavailable("The export stopped"), settings.file_allowances
        text = call_in_child(_write, engine, name, number, options, failure=failure, **limits)
        content = text.encode()
    else:
        with engine.connect() as connection:
            content = (
                load_artifact(connection, name, number)
                if options.format == "artifact"
                else write_csv(_table(connection, name, number, options), header=True)
            )
    return Export(f"{name}-v{number}{ending}", media_type, content)


def _table(
    connection: sa.Connection, name: str, number: int, options: ExportOptions
) -> pl.DataFrame:
    model, scale = load_model(connection, name, number), get_policy(connection, name).policy.scale
    if options.format == "test-applicants":
        return with_answers(model, scale)
    require_default_model(model)
    if (points := points_table(model, scale)) is None:
        raise Invalid(
            f"Version {number} is no scorecard, so it has no points table. "
            "Export it as sql, pmml or artifact."
        )
    return points


def _write(engine: sa.Engine, name: str, number: int, options: ExportOptions) -> str:
    with engine.connect() as connection:
        version, stored = get_version(connection, name, number), get_policy(connection, name)
        model, policy = load_model(connection, name, number), stored.policy
    title = (
        f"Version {number} of the Riskplane model {name} ({version.algorithm}), with the scale of "
        f"policy {stored.version}. Its artifact's SHA-256 is {version.artifact_sha256}."
    )
    if options.format == "sql":
        return write_sql(model, policy.scale, options.dialect, title)
    return write_pmml(model, policy.scale, policy.reasons, title)


def validation_rows(connection: sa.Connection, name: str, number: int) -> pl.DataFrame:
    """Return the validation rows in the data set's order, one for each loan that a row counts."""
    rows = load_validation_set(connection, name, number)
    version = get_version(connection, name, number)
    if recalibration := version.report.recalibration:
        raise Conflict(
            f"Version {number} of {name!r} is a recalibration. Its metrics are of all the outcomes "
            f"of {recalibration.source}."
        )
    if rows.positions is None:
        raise Conflict(
            f"Version {number} of {name!r} was trained by a release that did not keep its "
            "validation rows' numbers. Train it again."
        )
    numbers = pl.Series(rows.positions).replace(ERASED, None) + 1
    columns = {"row": numbers} | rows.output.validation_columns(rows)
    return pl.DataFrame(columns).sort("row", nulls_last=True, maintain_order=True)
