"""What can be told of a program's steps from one column alone, whatever the others hold."""

import math
import operator
from collections.abc import Callable
from enum import Enum, auto

from riskplane.models.expressions.machine import Op


class Unsettled(Enum):
    NULL = auto()
    MAYBE_NULL = auto()
    OPEN = auto()
    """It depends on other columns, and the known one does not make it null."""
    WRITTEN_NULL = auto()
    """The constant. It counts as null only where the known column leads to it."""


Foreseen = float | Unsettled
NULLS = Unsettled.NULL, Unsettled.MAYBE_NULL

# A test for a special code needs only these: `not x` is 1 - x, and -9 is 0 - 9.
_OF_NUMBERS: dict[Op, Callable[[float, float], float]] = {
    Op.EQUAL: operator.eq,
    Op.SUBTRACT: operator.sub,
    Op.AND: min,
    Op.OR: max,
}


def foreseen_constant(number: float) -> Foreseen:
    return Unsettled.WRITTEN_NULL if math.isnan(number) else number


def foresee(op: Op, a: Foreseen, b: Foreseen, c: Foreseen) -> Foreseen:
    """Apply an operation, with the machine's rules for null."""
    if a is not Unsettled.OPEN:
        b, c = (Unsettled.NULL if one is Unsettled.WRITTEN_NULL else one for one in (b, c))
    if op in (Op.IF, Op.IF_KNOWN):
        if op is Op.IF_KNOWN and a in NULLS:
            return a
        if a in (Unsettled.OPEN, Unsettled.MAYBE_NULL):
            return _either(b, c)
        return b if a == 1 else c
    if op is Op.IS_NULL:
        is_settled = a not in (Unsettled.OPEN, Unsettled.MAYBE_NULL)
        return float(a is Unsettled.NULL) if is_settled else Unsettled.OPEN
    if op is Op.COALESCE:
        if a is Unsettled.MAYBE_NULL:
            return _either(Unsettled.OPEN, b)
        return b if a is Unsettled.NULL else a
    if op in (Op.AND, Op.OR):
        if (decisive := float(op is Op.OR)) in (a, b):
            return decisive
        if Unsettled.OPEN in (a, b):
            return _either(a, b)
    for null in NULLS:
        if null in (a, b, c):
            return null
    if isinstance(a, Unsettled) or isinstance(b, Unsettled) or op not in _OF_NUMBERS:
        return Unsettled.OPEN
    return float(_OF_NUMBERS[op](a, b))


def _either(a: Foreseen, b: Foreseen) -> Foreseen:
    return Unsettled.MAYBE_NULL if a in NULLS or b in NULLS else Unsettled.OPEN
