"""A trained model before and after it is evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass

from riskplane.models import artifact
from riskplane.models.arrays import Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.fields.shapes import Shape
from riskplane.models.parameters import Setting
from riskplane.models.report import Scorecard, VersionReport

_PROVENANCE = {"algorithm", "parameters", "seed", "library_versions"}


@dataclass(frozen=True)
class Fitted:
    """All log-odds here are at the sample's default rate, not yet the population's."""

    model: CreditModel
    parameters: Setting
    tuning: list[Floats]
    validation: list[Floats]
    """By outer fold, as in `OutOfFoldPredictions`."""
    keeps_shapes: bool = False
    shapes: Mapping[str, Shape] | None = None
    """As in `Refit`."""
    scorecard: Scorecard | None = None
    discounts: Floats | None = None
    blend_weights: dict[str, float] | None = None
    unhonoured_options: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Candidate:
    model: CreditModel
    report: VersionReport
    validation_set: ValidationSet
    job_warnings: list[str]
    """Guards and notices, which are the same for every algorithm of a job."""
    out_of_fold: bytes
    """What the blend and the leaderboard need. It can go when the job ends."""

    def to_artifact(self, data_hash: str) -> bytes:
        provenance = self.report.model_dump(mode="json", include=_PROVENANCE)
        return artifact.dump(self.model, provenance | {"data_hash": data_hash})
