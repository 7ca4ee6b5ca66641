"""Numbers that stand for "unknown" or "never" among real amounts."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from riskplane.models.arrays import Floats, Integers
from riskplane.models.fields.schema import Field, closed, range_text
from riskplane.models.parsing.table import INFINITIES, Table, unnamed
from riskplane.models.roles.verdict import written
from riskplane.models.sampling.table_options import EVERY_NUMBER, TableOptions

_MOST_CODES_AT_AN_END = 4
_LEAST_AMOUNTS = 10
_MOST_EXAMPLES = 3
# Where a share or a percentage stops.
_CEILINGS = (1, 100)
_AMOUNT_MARGIN = 0.05  # of the range's width
_NINES = re.compile(r"9+[5-9](\.9+)?")


class Codes(NamedTuple):
    special: tuple[float, ...] = ()
    """The stated codes, or else the suspected ones, and any that the file declares missing."""
    suspected: tuple[float, ...] = ()


def find_codes(table: Table, options: TableOptions, values: pl.Series) -> Codes:
    """Return the codes of a column of `table`, judged by `values`."""
    if not values.dtype.is_numeric():
        return Codes()
    name, known = values.name, unnamed(values).drop_nulls().cast(pl.Float64).to_numpy()
    declared = table.notes[name].special_codes if name in table.notes else []
    amounts = known[~np.isin(known, declared)]
    suspected = () if name in options.stated_orders else suspected_codes(amounts)
    stated = options.stated_codes(name)
    return Codes(tuple(sorted({*(suspected if stated is None else stated), *declared})), suspected)


def suspected_codes(values: Floats) -> tuple[float, ...]:
    """Return the values at either end of the range that stand apart from the rest, ascending."""
    distinct, counts = np.unique(values[~np.isin(values, INFINITIES)], return_counts=True)
    codes: list[float] = []
    # Twice, since a far code at one end hides a nearer one behind it or at the other end.
    for sign in (1, -1, 1, -1):
        if found := _codes_at_the_top(sign * distinct[::sign], counts[::sign], sign):
            codes += distinct[::sign][-found:].tolist()
            kept = slice(None, -found) if sign == 1 else slice(found, None)
            distinct, counts = distinct[kept], counts[kept]
    return tuple(sorted(codes))


def nines_beyond(minimum: float, maximum: float) -> tuple[float, ...]:
    """Return the nearest runs of nines on either side of a range, such as 999 beyond 848.

    Those further out are far from the range anyway. One very close to its end is an amount.
    """
    margin = _AMOUNT_MARGIN * (maximum - minimum)
    codes: list[float] = []
    for sign, end in ((-1, -minimum), (1, maximum)):
        if 10 <= end < 1e15:
            nines = 10 ** len(str(int(end))) - 1
            # 97 and 98 are too often real, but 997 and 998 are other kinds of "unknown".
            family = [nines] if nines == 99 else [nines - 2, nines - 1, nines]
            family += [nines + 0.9, nines + 0.99]
            codes += [sign * code for code in family if code > end + margin]
    return tuple(sorted(codes))


def _codes_at_the_top(ascending: Floats, counts: Integers, sign: int) -> int:
    """Count the last values that are codes. `sign` is -1 if the column has been negated."""
    for found in range(min(_MOST_CODES_AT_AN_END, len(ascending) - 3), 0, -1):
        codes, amounts = ascending[-found:], ascending[:-found]
        if sign == 1 and codes[0] in _CEILINGS:
            continue
        gap = (codes[0] - amounts[-1]) / (amounts[-1] - amounts[0])
        enough = len(amounts) >= _LEAST_AMOUNTS
        # A tail thins out. A code is commoner than the amounts next to it.
        spike = counts[-found:].sum() >= 3 * counts[:-found][-5:].mean()
        repeated = counts[-found:].min() >= 3
        if all(_NINES.fullmatch(f"{abs(code):.15g}") for code in codes):
            if gap > 3 or (spike and enough and gap > 0.2):
                return found
        elif gap > 3 and repeated and ((spike and enough) or gap > 50):
            return found
        # Such as -1 or -9 among counts and durations, which cannot be negative.
        below_zero = sign == -1 and amounts[-1] <= 0 < codes[0] and (codes % 1 == 0).all()
        is_apart = codes[0] - amounts[-1] > 4 or (found == 1 and len(amounts) >= 2 * _LEAST_AMOUNTS)
        if below_zero and is_apart and counts[-found:].sum() >= 5 * found:
            return found
    return 0


def stated_value_warnings(
    options: TableOptions, fields: Sequence[Field], frame: pl.DataFrame
) -> Iterator[str]:
    unmet = set(options.special_codes.get(EVERY_NUMBER, ()))
    for field in fields:
        if field.kind != "number" or (not unmet and field.name not in options.valid_ranges):
            continue
        values = field.matrix_column(unnamed(frame.get_column(field.name)))
        unmet = {code for code in unmet if code not in values}
        least, most = closed(field.valid_range)
        amounts = values[~np.isin(values, field.special_codes)]
        outside = amounts[(amounts < least) | (amounts > most)]
        if len(outside):
            rows = "1 row has" if len(outside) == 1 else f"{len(outside):,} rows have"
            yield (
                f"{rows} '{field.name}' outside its valid range, {range_text(field.valid_range)}, "
                f"such as {written(np.unique(outside)[:_MOST_EXAMPLES])}. The model learned from "
                "them as they are. If they are codes, add them to `special_codes`, which the "
                "training form has under the column's “Adjust”."
            )
    if unmet:
        yield f"No number field has the special code {written(sorted(unmet))}. Is it a typo?"
