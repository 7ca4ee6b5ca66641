"""The values that the SVMs' parameters may take."""

from collections.abc import Callable, Mapping
from math import isfinite
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeGuard

from numpy.random import RandomState

from riskplane.models.errors import InputError

# Solvers factor (landmarks, landmarks) matrices, so time grows with the cube of this.
MAX_LANDMARKS = 5000
# The dual programs are dense in the number of rows.
MAX_QP_ROWS = 2000


class Rule(NamedTuple):
    wording: str
    allows: Callable[[Any], bool]


def one_of(*choices: str) -> Rule:
    wording = " or ".join(repr(choice) for choice in choices)
    return Rule(wording, lambda value: isinstance(value, str) and value in choices)


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)


def _is_class_weight(value: object) -> bool:
    if isinstance(value, Mapping):
        return all(map(POSITIVE.allows, value.values()))
    return value is None or one_of("balanced").allows(value)


def _is_seed(value: object) -> bool:
    if isinstance(value, Integral):
        return 0 <= int(value) < 2**32
    return value is None or isinstance(value, RandomState)


POSITIVE = Rule("a number above 0", lambda value: _is_number(value) and value > 0)
NON_NEGATIVE = Rule("a number, 0 or more", lambda value: _is_number(value) and value >= 0)
COUNT = Rule(
    "a whole number above 0", lambda value: isinstance(value, Integral) and POSITIVE.allows(value)
)

RULES = {
    **dict.fromkeys(["C", "c", "c1", "c2", "eps", "t", "tol", "weight_tol"], POSITIVE),
    **dict.fromkeys(["K", "eta"], NON_NEGATIVE),
    **dict.fromkeys(["max_iter", "max_rounds"], COUNT),
    "kernel": one_of("linear", "rbf"),
    "landmarks": one_of("auto", "centres"),
    "loss": one_of("huber", "ramp"),
    "solver": one_of("newton", "qp"),
    "gamma": Rule(
        f"'scale' or {POSITIVE.wording}",
        lambda value: one_of("scale").allows(value) or POSITIVE.allows(value),
    ),
    "n_landmarks": Rule(
        f"a whole number from 1 to {MAX_LANDMARKS:,}",
        lambda value: COUNT.allows(value) and value <= MAX_LANDMARKS,
    ),
    "random_state": Rule("None, a RandomState or a whole number from 0 to 2**32 - 1", _is_seed),
    "class_weight": Rule("None, 'balanced' or a dict of weights above 0", _is_class_weight),
}


def check_dead_zone(eps: float, t: float) -> None:
    if t <= eps:
        raise InputError(f"RLSGNHSVM's t ({t}) must exceed its eps ({eps}), or the loss is zero.")


def check_solver_size(solver: str | None, rows: int) -> None:
    if solver == "qp" and rows > MAX_QP_ROWS:
        raise InputError(
            f'solver="qp" takes at most {MAX_QP_ROWS:,} rows, and there are {rows:,}. '
            'solver="newton" minimises the same objective at any size.'
        )
