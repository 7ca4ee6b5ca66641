"""The base class of every result, and helpers for weighted rows."""

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.special import ndtri

from riskplane.models.arrays import Floats

Z_95 = float(ndtri(0.975))


class Result(BaseModel):
    """A result that is always valid JSON: a figure that is undefined is None, never NaN."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


def weights_or_ones(weight: Floats | None, rows: int) -> Floats:
    return np.ones(rows) if weight is None else np.asarray(weight, dtype=np.float64)


def effective_rows(weight: Floats) -> float:
    """Return Kish's (sum w)^2 / sum w^2, the number of unweighted rows that are as precise."""
    return ratio(weight.sum() ** 2, np.square(weight).sum()) or 0.0


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None
