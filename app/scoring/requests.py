"""The options of a scoring request, and what tells a retry from a new request."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from riskplane.app.common.request_values import Label, VersionNumber
from riskplane.models.deciding.engine import Detail
from riskplane.models.errors import InputError

MOST_APPLICANTS = 10_000
"""Of a batch."""
TRIAL = "Without logging it is a trial: the same answers with no id, and nothing stored."


class BulkOptions(BaseModel, extra="forbid"):
    log: bool = Field(True, description=TRIAL)
    reasons: bool = Field(True, description="Whether to give reasons. A trial is faster without.")

    @property
    def detail(self) -> Detail:
        return Detail.REASONS if self.reasons else Detail.DECISION

    @model_validator(mode="after")
    def _logs_reasons(self) -> Self:
        if self.log and not self.reasons:
            raise InputError(
                "Only a trial may leave out the reasons: turn `log` off too", field="reasons"
            )
        return self


class PortfolioOptions(BulkOptions, allow_inf_nan=False):
    model: Label = Field(description="The model's name.")
    version: VersionNumber | None = Field(None, description="The default is the live version.")
    reference_column: Label | None = Field(
        None,
        description="The column with your own id for each row. The default is `reference`.",
    )
    exposure_column: Label | None = Field(
        None, description="The column with what would be owed at default, for expected loss."
    )
    loss_given_default: float | None = Field(
        None, ge=0, le=1, description="The share of the exposure that would be lost, for all rows."
    )
    loss_given_default_column: Label | None = Field(
        None, description="The column with each row's own loss given default."
    )

    @property
    def amount_columns(self) -> list[str]:
        return [name for name in (self.exposure_column, self.loss_given_default_column) if name]

    @model_validator(mode="after")
    def _agree(self) -> Self:
        shares = (self.loss_given_default is not None) + bool(self.loss_given_default_column)
        if shares != bool(self.exposure_column):
            raise InputError(
                "Expected loss needs `exposure_column`, and one of `loss_given_default` and "
                "`loss_given_default_column`",
                field="exposure_column",
            )
        return self


def hash_of_json(body: Any) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def hash_of_file(path: Path, *options: BaseModel) -> str:
    with path.open("rb") as file:
        return _with_options(hashlib.file_digest(file, "sha256").hexdigest(), options)


def hash_of_bytes(content: bytes, *options: BaseModel) -> str:
    return _with_options(hashlib.sha256(content).hexdigest(), options)


def _with_options(digest: str, options: Iterable[BaseModel]) -> str:
    given = [each.model_dump(mode="json", exclude_defaults=True) for each in options]
    return hash_of_json([digest, *given])
