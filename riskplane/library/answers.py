"""What the service answers, as the client gives it. A field that is not named here is kept too."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class _Answer(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")


class Column(_Answer):
    name: str
    kind: Literal["number", "category", "date", "text", "list"]
    missing: int


class Dataset(_Answer):
    id: str
    name: str | None
    rows: int
    columns: list[Column]
    warnings: list[str]
    counts: dict[str, int] | None = None
    """Of a sample, what became of each application."""


class HistoryAnalysis(_Answer):
    loans: int
    rolls: list[dict[str, Any]]
    maturity: list[dict[str, Any]]
    choices: list[dict[str, Any]]
    proposal: dict[str, Any] | None
    warnings: list[str]


class Forecast(_Answer):
    loans: int
    loss_12_months: float
    loss_lifetime: float
    by_month: list[dict[str, float]]
    warnings: list[str]


class Metrics(_Answer):
    """A version's validation metrics. Each kind of model has its own."""

    auc: float | None = None
    ks: float | None = None
    brier: float | None = None


class Version(_Answer):
    version: int
    algorithm: str
    metrics: Metrics
    monotone: bool


class JobState(_Answer):
    id: str
    model: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    error: str | None
    error_code: str | None = None
    error_field: str | None = None
    warnings: list[str]
    recommended_version: int | None
    versions: list[Version]
    search: dict[str, Any] | None = None
    """The record of a search for a fairer alternative, with `found` and the `reason`."""


class ModelState(_Answer):
    name: str
    live_version: int | None
    challenger_version: int | None
    versions: list[Version]
    warnings: list[str]


class ChangedPolicy(_Answer):
    version: int
    policy: dict[str, Any]
    warnings: list[str]


class Proposal(_Answer):
    """A change that waits for someone else's approval. Nothing has changed yet."""

    id: str
    status: Literal["waiting", "approved", "rejected", "withdrawn"]
    warnings: list[str]


class Reason(_Answer):
    code: str
    field: str | None
    text: str
    points: float
    kind: str | None = None


class Decision(_Answer):
    decision_id: str | None
    model: str
    version: int
    reference: str | None
    probability_of_default: float | None
    score: float
    grade: str
    decision: Literal["approve", "refer", "decline"] | None
    reasons: list[Reason]
    warnings: list[str]
    rules: list[str] = []
    segment: str | None = None
    terms: dict[str, Any] = {}
    models: dict[str, dict[str, Any]] = {}
    counteroffer: dict[str, Any] | None = None
    arm: Literal["control", "test"] | None = None
    grade_probabilities: dict[str, float] | None = None
    loss_rate: float | None = None
    expected_loss: float | None = None
    default_curve: list[float] | None = None
    prepayment_curve: list[float] | None = None
    base_score: float | None = None
    contributions: dict[str, float] | None = None


class Notice(_Answer):
    ready: bool
    trial: bool
    missing: list[dict[str, str]]
    addressee: list[str | None]
    texts: dict[str, str | None]
    reasons: list[dict[str, str | None]]
    counteroffer: dict[str, Any] | None
    credit_score: dict[str, Any] | None


class RefusedRow(_Answer):
    error: str


class OutcomesRecorded(_Answer):
    recorded: int
    not_scored: int = 0
    """Those of them that are for loans of the back book."""
    kept: int = 0
    """The stored defaults that stay, although their outcome shows none."""
    cleared: int = 0
    warnings: list[str] = []
