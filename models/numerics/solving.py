"""What every solver shares: its answer, its linear solve and its warning."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv
from sklearn.exceptions import ConvergenceWarning

from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError


@dataclass(frozen=True, eq=False)
class Solution:
    """A solver's answer.

    Attributes
    ----------
    plane : ndarray of shape (width,)
    objectives : list of float
        The objective after each step of a descent, or only its final value.
    iterations : int, default=1
    """

    plane: Floats
    objectives: list[float]
    iterations: int = 1


def solve_positive(matrix: Floats, right: Floats) -> Floats:
    """Return matrix^-1 @ right, in the shape of `right`: (n,) or (n, k).

    The (n, n) matrix must be positive definite. If it is numerically singular, raise InputError.
    """
    # LAPACK directly: on small tables, scipy's wrappers cost more than the factorisation.
    _, solution, failed = dposv(matrix, right, lower=True)
    if failed or not np.isfinite(solution).all():
        raise InputError(
            "The model's equations are singular to machine precision. Standardise the features, "
            "or regularise more."
        )
    return solution


def capped_steps(solver: str, cap: int, parameter: str = "max_iter") -> Iterator[int]:
    """Count up to the cap, and warn if the loop has not broken off by then."""
    yield from range(cap)
    warn_capped(solver, cap, parameter)


def warn_capped(solver: str, cap: int, parameter: str = "max_iter") -> None:
    warnings.warn(
        f"{solver} reached {parameter}={cap} before it converged. "
        f"Raise {parameter}, or standardise the features.",
        ConvergenceWarning,
        stacklevel=2,
    )
