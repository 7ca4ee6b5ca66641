"""The one evaluator: a list of steps, each of which makes a column from up to three earlier ones.

Every value is a float64, and null is NaN. A condition is 0 or 1, a date is its days since 1970,
and a text is its `text_code`. A row's result depends on no other row. In decimal arithmetic each
value also has a remainder, which `decimals.py` explains.
"""

import hashlib
import math
from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.compiling import compiled
from riskplane.models.expressions import decimals
from riskplane.models.lifetime import money
from riskplane.models.lifetime.hazards import fill_hazards, is_a_term
from riskplane.models.lifetime.tables import LONGEST_TERM, Tables
from riskplane.models.parsing.spelling import category_key
from riskplane.models.parsing.table import Arithmetic

_BLOCK_ROWS = 128
_FARTHEST_DAY = 3_000_000.0
LARGEST_EXPONENT = 700.0
"""Above e to this power a result is null, and below its inverse 0. Databases fail out there."""


class Op(IntEnum):
    COLUMN = auto()
    CONSTANT = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    EQUAL = auto()
    LESS = auto()
    AT_MOST = auto()
    AND = auto()
    OR = auto()
    IS_NULL = auto()
    IF = auto()
    """The second if the first is true, and the third if it is false or null."""
    IF_KNOWN = auto()
    """Like IF, but null if the first operand is null."""
    COALESCE = auto()
    LEAST = auto()
    GREATEST = auto()
    ABS = auto()
    ROUND = auto()
    FLOOR = auto()
    LN = auto()
    MONTHS = auto()
    """The whole periods between two dates. The third operand is a period's length in months."""
    EXP = auto()
    POWER = auto()
    LOAN = auto()
    """A PD, a term and an APR, held together as the first operand of each operation below."""
    LIFETIME_PD = auto()
    EXPOSURE = auto()
    PROFIT = auto()
    """This and the next also take an LGD and a funding rate."""
    BREAK_EVEN = auto()


def text_code(value: str | float | bool) -> float:
    """Return 52 bits of a hash that all spellings of a category share, so no lookup is needed."""
    digest = hashlib.blake2b(category_key(value).encode(errors="replace"), digest_size=7).digest()
    return float(int.from_bytes(digest) >> 4)


@dataclass(frozen=True, eq=False)
class Program:
    steps: Integers
    """(steps, 4): an `Op`, and the steps that it reads, or the position of a column or constant."""
    constants: Floats
    """(constants, 2): each one and its remainder."""
    outputs: Integers
    width: int
    """How many columns it needs."""
    arithmetic: Arithmetic
    functions: dict[int, str]
    """The name of the function that made each step, for those that no operator made."""
    curves: Tables | None
    """None unless it has a `LOAN`, so that other programs do not wait for that code to compile."""

    def run(self, columns: Floats) -> Floats:
        """Map (rows, width) columns to (rows, outputs) results."""
        return self.run_with_remainders(columns)[0]

    def run_with_remainders(self, columns: Floats) -> tuple[Floats, Floats]:
        """Also return the outputs' remainders, which are 0 in binary arithmetic."""
        if columns.ndim != 2 or columns.shape[1] < self.width:
            raise ValueError(f"expected rows of {self.width} columns, not {columns.shape}")
        cells, is_decimal = np.ascontiguousarray(columns), self.arithmetic == "decimal"
        return _run(self.steps, self.constants, self.outputs, cells, is_decimal, self.curves)


@compiled(error_model="numpy")
def _run(
    steps: Integers,
    constants: Floats,
    outputs: Integers,
    columns: Floats,
    is_decimal: bool,
    curves: Tables | None,
) -> tuple[Floats, Floats]:
    results = np.empty((len(columns), len(outputs)))
    remainders = np.empty_like(results)
    cells = np.zeros((len(steps), min(len(columns), _BLOCK_ROWS)))
    rests = np.zeros_like(cells)
    # Each row of a block keeps its latest hazards, with the PD and the term that they are for.
    hazards = np.empty((0 if curves is None else 2 * cells.shape[1], LONGEST_TERM))
    held_for = np.zeros((cells.shape[1], 2))
    for first in range(0, len(columns), _BLOCK_ROWS):
        rows = min(len(columns) - first, _BLOCK_ROWS)
        for step in range(len(steps)):
            op, a, b, c = steps[step, 0], steps[step, 1], steps[step, 2], steps[step, 3]
            if curves is not None and op > Op.LOAN:
                pd, term, apr = cells[steps[a, 1]], cells[steps[a, 2]], cells[steps[a, 3]]
                for row in range(rows):
                    cells[step, row] = _over_a_life(
                        op,
                        curves,
                        (pd[row], term[row], apr[row], cells[b, row], cells[c, row]),
                        (hazards[2 * row], hazards[2 * row + 1], held_for[row]),
                    )
                continue
            for row in range(rows):
                if op == Op.COLUMN:
                    value = columns[first + row, a]
                    rest = decimals.remainder_of_cell(value) if is_decimal else 0.0
                elif op == Op.CONSTANT:
                    value, rest = constants[a, 0], constants[a, 1] if is_decimal else 0.0
                else:
                    x, y, z = cells[a, row], cells[b, row], cells[c, row]
                    value, rest = _apply(op, x, y, z), 0.0
                    if is_decimal:
                        value, rest = _in_decimals(
                            op, value, x, rests[a, row], y, rests[b, row], rests[c, row]
                        )
                # Adding 0 turns -0 into 0.
                cells[step, row] = value + 0.0 if math.isfinite(value) else math.nan
                rests[step, row] = rest
        for row in range(rows):
            for output in range(len(outputs)):
                results[first + row, output] = cells[outputs[output], row]
                remainders[first + row, output] = rests[outputs[output], row]
    return results, remainders


@compiled(error_model="numpy")
def _over_a_life(
    op: int,
    curves: Tables,
    figures: tuple[float, float, float, float, float],
    kept: tuple[Floats, Floats, Floats],
) -> float:
    """Return a figure for each unit that is lent. An unused LGD or funding rate repeats the PD."""
    pd, term, apr, lgd, funding_rate = figures
    default, prepayment, held_for = kept
    if not is_a_term(term) or math.isnan(pd + apr + lgd + funding_rate):
        return math.nan
    if held_for[0] != pd or held_for[1] != term:
        fill_hazards(curves, pd, int(term), default, prepayment)
        held_for[0], held_for[1] = pd, term
    default, prepayment = default[: int(term)], prepayment[: int(term)]
    if op == Op.LIFETIME_PD:
        return money.lifetime_pd(default, prepayment)
    if op == Op.EXPOSURE:
        return money.exposure_at_default(default, prepayment, apr)
    if op == Op.PROFIT:
        return money.expected_profit(default, prepayment, apr, lgd, funding_rate)
    return money.break_even_apr(default, prepayment, lgd, funding_rate)


@compiled(error_model="numpy", inline="always")
def _in_decimals(
    op: int, value: float, a: float, rest_of_a: float, b: float, rest_of_b: float, rest_of_c: float
) -> decimals.Number:
    """Return a step's result and its remainder, given its `value` in binary arithmetic."""
    if op == Op.ADD:
        return decimals.add(a, rest_of_a, b, rest_of_b)
    if op == Op.SUBTRACT:
        return decimals.add(a, rest_of_a, -b, -rest_of_b)
    if op == Op.MULTIPLY:
        return decimals.multiply(a, rest_of_a, b, rest_of_b)
    if op == Op.DIVIDE:
        return decimals.divide(a, rest_of_a, b, rest_of_b)
    if op == Op.POWER and abs(value) > 0 and abs(np.floor(b)) == abs(b) <= decimals.MOST_FACTORS:
        return decimals.power(a, rest_of_a, b)
    if op in (Op.IF, Op.IF_KNOWN):
        return value, rest_of_b if a == 1 else rest_of_c
    if op in (Op.COALESCE, Op.LEAST, Op.GREATEST):
        return value, rest_of_a if value == a else rest_of_b
    if op == Op.ABS:
        return value, -rest_of_a if a < 0 else rest_of_a
    if op == Op.FLOOR:
        return decimals.settle(value, a, rest_of_a, value)
    if op == Op.ROUND:
        return decimals.settle(value, a, rest_of_a, value - math.copysign(0.5, a))
    return value, 0.0


@compiled(error_model="numpy", inline="always")
def _apply(op: int, a: float, b: float, c: float) -> float:
    """Return a step's result in binary arithmetic. Unused operands repeat the first."""
    if op == Op.AND:
        return 0.0 if a == 0 or b == 0 else a * b
    if op == Op.OR:
        return 1.0 if a == 1 or b == 1 else a + b
    if op == Op.IS_NULL:
        return 1.0 if math.isnan(a) else 0.0
    if op == Op.IF:
        return b if a == 1 else c
    if op == Op.IF_KNOWN:
        return b if a == 1 else c if a == 0 else math.nan
    if op == Op.COALESCE:
        return b if math.isnan(a) else a
    if math.isnan(a) or math.isnan(b):
        return math.nan
    if op == Op.LESS:
        return 1.0 if a < b else 0.0
    if op == Op.AT_MOST:
        return 1.0 if a <= b else 0.0
    if op == Op.EQUAL:
        return 1.0 if a == b else 0.0
    if op == Op.ADD:
        return a + b
    if op == Op.SUBTRACT:
        return a - b
    if op == Op.MULTIPLY:
        return a * b
    if op == Op.DIVIDE:
        return a / b
    if op == Op.LEAST:
        return min(a, b)
    if op == Op.GREATEST:
        return max(a, b)
    if op == Op.ABS:
        return abs(a)
    if op == Op.FLOOR:
        return float(np.floor(a))
    if op == Op.ROUND:
        whole = float(np.trunc(a))
        return whole + math.copysign(1.0, a) if abs(a - whole) >= 0.5 else whole
    if op == Op.LN:
        return math.log(a) if a > 0 else math.nan
    if op == Op.EXP:
        return math.nan if a > LARGEST_EXPONENT else math.exp(a) if a >= -LARGEST_EXPONENT else 0.0
    if op == Op.POWER:
        return _power(a, b)
    if op == Op.LOAN:
        return a
    if op == Op.MONTHS:
        if max(abs(a), abs(b)) > _FARTHEST_DAY:
            return math.nan
        # A month is whole once its day of the month has come round again.
        months = int((_month_and_day(b) - _month_and_day(a)) / 32)
        return float(int(months / c))
    raise NotImplementedError("an operation has no arithmetic")


@compiled(error_model="numpy")
def _power(a: float, b: float) -> float:
    if a == 0:
        return math.nan if b < 0 else 0.0 if b > 0 else 1.0
    size = b * math.log(abs(a))
    if size > LARGEST_EXPONENT or (a < 0 and b != np.floor(b)):
        return math.nan
    return a**b if size >= -LARGEST_EXPONENT else 0.0


@compiled()
def _month_and_day(days: float) -> int:
    """Return 32 (months since a fixed March) + the day of the month.

    A year that starts in March has its leap day last. 400 years have 146,097 days, and every five
    months from March have 153.
    """
    era, day = divmod(math.floor(days) + 719_468, 146_097)
    year = (day - day // 1_460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    return 32 * (12 * (400 * era + year) + month) + day - (153 * month + 2) // 5
