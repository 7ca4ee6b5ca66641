"""The predictions that a fit leaves for the job's blend and its leaderboard."""

import io
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from riskplane.models.arrays import Floats, Integers


@dataclass(frozen=True)
class Workings:
    """Calibrated log-odds at the sample's own default rate."""

    tuning: list[Floats]
    """For each trial, of its tuning rows."""
    judged: list[Floats]
    """For each trial, of its judged rows."""
    tuning_loss: float
    """The log loss by which algorithms are ranked, without a look at the judged rows."""
    judged_outcome: Integers
    judged_weight: Floats

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {
            "tuning_loss": self.tuning_loss,
            "judged_outcome": self.judged_outcome,
            "judged_weight": self.judged_weight,
        }
        for name, by_trial in (("tuning", self.tuning), ("judged", self.judged)):
            arrays[name] = np.concatenate(by_trial)
            arrays[f"{name}_ends"] = np.cumsum([len(rows) for rows in by_trial])[:-1]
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
