"""What every solver shares: its answer, its linear solve and its warning."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv
from sklearn.exceptions import ConvergenceWarning

from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError


@dataclass(frozen=True, eq=False)
class Solution:
    plane: Floats
    objectives: list[float]  # along the descent, or just the last where a solver is not one
    iterations: int = 1


def solve_positive(matrix: Floats, right: Floats) -> Floats:
    """matrix^-1 @ right, for a matrix that is positive definite in exact arithmetic."""
    # LAPACK directly: on small tables, scipy's wrappers cost more than the factorisation.
    _, solution, failed = dposv(matrix, right, lower=True)
    if failed or not np.isfinite(solution).all():
        raise InputError(
            "The model's equations are singular to machine precision. Standardise the features, "
            "or regularise more."
        )
    return solution


def warn_capped(solver: str, cap: int, parameter: str = "max_iter") -> None:
    warnings.warn(
        f"{solver} reached {parameter}={cap} before it converged. "
        f"Raise {parameter}, or standardise the features.",
        ConvergenceWarning,
        stacklevel=2,
    )
