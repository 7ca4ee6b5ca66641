"""What the scoring routes take and give."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from riskplane.app.common.request_values import Label, Reference, VersionNumber
from riskplane.app.decisions.answers import Answer
from riskplane.app.scoring.batches import Batch
from riskplane.app.scoring.requests import MOST_APPLICANTS, TRIAL, BulkOptions
from riskplane.models.arrays import Floats
from riskplane.models.deciding.engine import Detail
from riskplane.models.errors import InputError

Exposure = Annotated[float, Field(ge=0, description="What would be owed at default.")]
LossShare = Annotated[
    float, Field(ge=0, le=1, description="LGD: the share of the exposure lost at default.")
]


class ScoreQuery(BaseModel, extra="forbid", frozen=True):
    explain: bool = Field(False, description="Add `base_score` and `contributions`.")
    curves: bool = Field(
        False, description="Add `default_curve` and `prepayment_curve`, to the applicant's term."
    )
    log: bool = Field(True, description=TRIAL)

    @property
    def detail(self) -> Detail:
        return Detail.CONTRIBUTIONS if self.explain else Detail.REASONS


class BatchQuery(BulkOptions):
    explain: bool = Field(False, description="Add `base_score` and `contributions`.")

    @property
    def detail(self) -> Detail:
        return Detail.CONTRIBUTIONS if self.explain else super().detail


class ArrowQuery(BatchQuery, allow_inf_nan=False):
    """An Arrow body is only a table, so the query has what a JSON body would say besides."""

    model: Label = Field(description="With Arrow only, as are the rest.")
    version: VersionNumber | None = Field(None, description="The default is the live version.")
    reference_column: Label | None = Field(None, description="The column of `references`.")
    exposure_column: Label | None = Field(None, description="The column of `exposures`.")
    loss_given_default: LossShare | None = None

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.exposure_column is None) != (self.loss_given_default is None):
            raise InputError(
                "expected loss needs both `exposure_column` and `loss_given_default`",
                field="exposure_column",
            )
        return self


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    model: Label
    version: int | None = Field(
        None, ge=1, lt=2**31, description="The default is the live version."
    )


class ScoreRequest(_Request):
    applicant: dict[str, Any] = Field(description="See `GET /models/{name}/schema`.")
    reference: Reference | None = Field(None, description="The lender's own id.")
    exposure: Exposure | None = None
    loss_given_default: LossShare | None = None

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.exposure is None) != (self.loss_given_default is None):
            raise InputError(
                "expected loss needs both `exposure` and `loss_given_default`", field="exposure"
            )
        return self


class BatchRequest(_Request):
    applicants: list[Any] = Field(max_length=MOST_APPLICANTS)
    references: list[Reference | Literal[""] | None] | None = Field(
        None, description="One for each applicant."
    )
    exposures: list[Exposure] | None = Field(None, description="One for each applicant.")
    loss_given_default: LossShare | None = None

    def batch(self, numbers: dict[str, Floats] | None = None) -> Batch:
        references = self.references and [one or None for one in self.references]
        return Batch(
            self.applicants, references, self.exposures, self.loss_given_default, numbers or {}
        )

    @model_validator(mode="after")
    def _lists_agree(self) -> Self:
        for name, values in (("references", self.references), ("exposures", self.exposures)):
            if values is not None and len(values) != len(self.applicants):
                raise ValueError(f"{name} must be as long as applicants")
        if (self.exposures is None) != (self.loss_given_default is None):
            raise InputError(
                "expected loss needs both `exposures` and `loss_given_default`",
                field="exposures",
            )
        return self


class RowError(BaseModel):
    error: str


class BatchAnswer(BaseModel):
    results: list[Answer | RowError]
