"""The predictions that a fit leaves for the job's blend and its leaderboard."""

import io
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from riskplane.models.arrays import Floats, Integers


@dataclass(frozen=True)
class OutOfFoldPredictions:
    """Calibrated log-odds at the sample's own default rate."""

    tuning: list[Floats]
    """For each outer fold, of its tuning rows."""
    validation: list[Floats]
    """For each outer fold, of its validation rows."""
    tuning_loss: float
    """The log loss by which algorithms are ranked, without a look at the validation rows."""
    validation_outcome: Integers
    validation_weight: Floats

    def to_bytes(self) -> bytes:
        # Jobs in flight at an upgrade hold these bytes, so the arrays' names must stay.
        arrays: dict[str, Any] = {
            "tuning_loss": self.tuning_loss,
            "judged_outcome": self.validation_outcome,
            "judged_weight": self.validation_weight,
        }
        for name, by_fold in (("tuning", self.tuning), ("judged", self.validation)):
            arrays[name] = np.concatenate(by_fold)
            arrays[f"{name}_ends"] = np.cumsum([len(rows) for rows in by_fold])[:-1]
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return cls(
                np.split(arrays["tuning"], arrays["tuning_ends"]),
                np.split(arrays["judged"], arrays["judged_ends"]),
                float(arrays["tuning_loss"]),
                arrays["judged_outcome"],
                arrays["judged_weight"],
            )
