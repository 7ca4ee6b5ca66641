"""The cells that are numbers beyond doubt, such as 42 and 0.25. Most files have no others."""

from dataclasses import dataclass

import polars as pl

# Cells that polars can cast but that need a closer look: 007, 1.234 and account numbers.
_NOT_PLAIN = r"^[-+]?(?:0[0-9]|[1-9][0-9]{0,2}\.[0-9]{3}$|[0-9]{16,}$)"
_TOO_LONG = 10**15
_CELLS_SEARCHED = 10_000


@dataclass(frozen=True)
class PlainNumbers:
    values: pl.Series
    others: pl.Series
    """Positions of the cells that are filled in some other way. Their values are null."""
    pointed: int
    """How many of the values show a decimal point."""


def read_plain(cells: pl.Series) -> PlainNumbers:
    if (counts := _as_counts(cells)) is not None:
        return PlainNumbers(counts, pl.Series(dtype=pl.get_index_type()), pointed=0)
    cells = cells.rechunk()
    cast = cells.cast(pl.Float64, strict=False)
    plain = _are_plain(cells, cast)
    others = (cells.is_not_null() & ~plain).arg_true()
    values = cast.scatter(others, None) if len(others) else cast
    fractions = int((values != values.floor()).sum())
    # `1.0` shows a decimal point too, but only doubtful cells make it worth a full search.
    searched = cells if len(others) > fractions else cells.head(_CELLS_SEARCHED)
    points = plain.head(len(searched)) & searched.str.contains(".", literal=True)
    return PlainNumbers(values, others, max(int(points.sum()), fractions))


def _as_counts(cells: pl.Series) -> pl.Series | None:
    """The values, if all are bare digits with no zero in front: a third of the work to check."""
    for part in (cells.head(100), cells):
        counts = part.cast(pl.Int64, strict=False)
        if counts.null_count() > part.null_count():
            return None
    values = counts.cast(pl.Float64).rechunk()
    # The cells are longer than the values' digits if any has a sign or a zero in front.
    digits, power = values.count(), 10
    while longer := int((values >= float(power)).sum()):
        digits, power = digits + longer, power * 10
    return values if power <= _TOO_LONG and cells.str.len_bytes().sum() == digits else None


def _are_plain(cells: pl.Series, cast: pl.Series) -> pl.Series:
    """Comparisons clear most cells, several times faster than the pattern does."""
    plain = cast.is_finite().fill_null(False)
    suspect = cast >= float(_TOO_LONG)
    if (early := cells < "1").any():
        signed, zero_padded = cells < ".", early & (cells >= "00")
        suspect |= signed | zero_padded
    length = cells.str.len_bytes()
    for whole_digits in (1, 2, 3):
        if (as_long := length == whole_digits + len(".234")).any():
            suspect |= as_long & (cast >= 10.0 ** (whole_digits - 1)) & (cast < 10.0**whole_digits)
    suspect &= plain
    doubtful = cells.filter(suspect).str.contains(_NOT_PLAIN)
    return plain.scatter(suspect.arg_true().filter(doubtful), False) if doubtful.any() else plain
