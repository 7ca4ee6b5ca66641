"""Read a column of typed numbers at the speed of the whole column.

A cell's *shape* is its text with each digit turned to 1, but for a leading 0: `£35,000.00` is
`£11,111.11`. A million cells have a few dozen shapes. Each shape is parsed by the same grammar that
reads a single value, and polars applies the result to all its cells.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import polars as pl

from riskplane.models.parsing.numerals import TYPOGRAPHY, DecimalMark, Numeral, parse_numeral
from riskplane.models.parsing.spelling import MISSING_QUANTITY, Spelling
from riskplane.models.parsing.table import INFINITY_SPELLINGS

# Cells that polars can cast but that need a closer look: 007, 1.234 and account numbers.
_NOT_PLAIN = r"^[-+]?(?:0[0-9]|[1-9][0-9]{0,2}\.[0-9]{3}$|[0-9]{16,}$)"
_TOO_LONG = 10**15
_CELLS_SEARCHED = 10_000
_MOST_AMBIGUOUS_PER_VOTE = 20
_TO_PLAIN: dict[DecimalMark, dict[str, str]] = {
    ".": {",": "", " ": "", "'": ""},
    ",": {".": "", " ": "", "'": "", ",": "."},
}


@dataclass
class NumberFormats:
    """How many of a column's cells have each shape, and the marks and units that they show."""

    shapes: Counter[str] = field(default_factory=Counter)

    @cached_property
    def numerals(self) -> Counter[Numeral]:
        found: Counter[Numeral] = Counter()
        for shape, count in self.shapes.items():
            if numeral := parse_numeral(shape):
                found[numeral] += count
        return found

    @cached_property
    def votes(self) -> Counter[DecimalMark]:
        """The cells that make sense under only one decimal mark."""
        votes: Counter[DecimalMark] = Counter()
        for numeral, count in self.numerals.items():
            if len(numeral.marks) == 1:
                votes[numeral.marks[0]] += count
        return votes

    @property
    def mark(self) -> DecimalMark | None:
        """The decimal mark that the column itself shows.

        One `12,50` among sixty like `12,500` may be a typo, and must not rescale them all.
        `1.250,75` is no typo.
        """
        ambiguous = sum(count for found, count in self.numerals.items() if found.ambiguous)
        both_marks = any({".", ","} <= set(found.digits) for found in self.numerals)
        if not both_marks and self.votes.total() * _MOST_AMBIGUOUS_PER_VOTE < ambiguous:
            return None
        return max(sorted(self.votes, reverse=True), key=self.votes.__getitem__, default=None)

    def shows_only(self, mark: DecimalMark) -> bool:
        return self.votes.keys() <= {mark}

    def contradicts(self, mark: DecimalMark | None) -> bool:
        """Say whether some cells show a decimal mark, and none shows this one."""
        return bool(self.votes) and mark not in self.votes

    @property
    def ambiguous_signs(self) -> set[str]:
        """The separators of cells such as `1.234`, which make sense under both."""
        return {"." if "." in found.digits else "," for found in self.numerals if found.ambiguous}

    @cached_property
    def units(self) -> Counter[str]:
        units: Counter[str] = Counter()
        for numeral, count in self.numerals.items():
            units[numeral.unit] += count
        return units

    def spelling(self, decimal: DecimalMark, unit: str) -> Spelling:
        thousands = "," if decimal == "." else "."
        grouped = any(
            thousands in found.digits and decimal in found.marks for found in self.numerals
        )
        return Spelling(decimal=decimal, grouped=grouped, unit=unit)


def shared_mark(marks: Iterable[DecimalMark | None], delimiter: str | None) -> DecimalMark | None:
    """Return the decimal mark on which a file's columns agree.

    In a format with typed cells, the points may be ours and say nothing of how its text was typed.
    """
    shown = set(marks) - ({None} if delimiter else {None, "."})
    return shown.pop() if len(shown) == 1 else None


class Numbers(NamedTuple):
    values: pl.Series
    strays: pl.Series
    """Positions of the cells that are neither a number of this spelling nor missing."""


class NumberCells:
    """A column of text, split into the plain numbers and the cells that need parsing."""

    def __init__(self, cells: pl.Series) -> None:
        self._plain, positions, pointed = _read_plain(cells)
        self.others = _describe(cells, positions)
        """The cells that are not plain numbers."""
        self._shapes: dict[str, int] = dict(self.others["shape"].value_counts().iter_rows())
        plain_shapes = Counter({"1": self._plain.count() - pointed, "1.1": pointed})
        self.formats = NumberFormats(Counter(self._shapes) + plain_shapes)

    def read(self, spelling: Spelling, codes: Collection[float] = ()) -> Numbers:
        """Return what `spelling.read_number` gives for each cell, except that NaN is missing.

        Infinity is read only if its stand-in is among the special `codes`.
        """
        if self.others.is_empty():
            return Numbers(self._plain, self.others["position"])
        slices = pl.DataFrame(
            list(filter(None, (_digit_slice(shape, spelling) for shape in self._shapes))),
            schema={"shape": str, "start": int, "length": int, "mark": str, "sign": float},
            orient="row",
        )
        cells = self.others.join(slices, on="shape", how="left", maintain_order="left")
        digits = pl.col("text").str.slice("start", "length")
        values = self._plain.clone()
        for mark, changes in _TO_PLAIN.items():
            value = digits.str.replace_many(changes).cast(pl.Float64, strict=False) * pl.col("sign")
            read = cells.filter(pl.col("mark") == mark).select("position", value=value)
            read = read.filter(pl.col("value").is_finite())
            values = values.scatter(read["position"], read["value"])
        if infinities := {text: code for text, code in INFINITY_SPELLINGS.items() if code in codes}:
            code = pl.col("text").str.to_lowercase().replace_strict(infinities, default=None)
            read = cells.select("position", value=code).drop_nulls()
            values = values.scatter(read["position"], read["value"])
        unread = cells.filter(values.gather(cells["position"]).is_null())
        strays = unread.filter(~pl.col("text").str.to_lowercase().is_in(MISSING_QUANTITY))
        return Numbers(values, strays["position"])

    def ambiguous(self) -> pl.Series:
        """Return the positions of cells such as `1.234`."""
        shapes = [shape for shape in self._shapes if (n := parse_numeral(shape)) and n.ambiguous]
        return self.others.filter(pl.col("shape").is_in(shapes))["position"]


def _read_plain(cells: pl.Series) -> tuple[pl.Series, pl.Series, int]:
    """Return the plain numbers, the other filled cells' positions, and the decimal points seen."""
    if (counts := _as_counts(cells)) is not None:
        return counts, pl.Series(dtype=pl.get_index_type()), 0
    cells = cells.rechunk()
    cast = cells.cast(pl.Float64, strict=False)
    plain = _are_plain(cells, cast)
    others = (cells.is_not_null() & ~plain).arg_true()
    values = cast.scatter(others, None) if len(others) else cast
    fractions = int((values != values.floor()).sum())
    # `1.0` shows a decimal point too, but only ambiguous cells make it worth a full search.
    searched = cells if len(others) > fractions else cells.head(_CELLS_SEARCHED)
    points = plain.head(len(searched)) & searched.str.contains(".", literal=True)
    return values, others, max(int(points.sum()), fractions)


def _as_counts(cells: pl.Series) -> pl.Series | None:
    """Return the values if all are bare digits with no leading zero, which is quicker to check."""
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
    ambiguous = cells.filter(suspect).str.contains(_NOT_PLAIN)
    return plain.scatter(suspect.arg_true().filter(ambiguous), False) if ambiguous.any() else plain


def _describe(cells: pl.Series, positions: pl.Series) -> pl.DataFrame:
    """Return the `position`, tidied `text` and `shape` of these cells."""
    text = shapes = cells.gather(positions)
    if len(positions):  # Preparing the patterns takes as long as reading a small column.
        text = text.str.replace_many(TYPOGRAPHY).str.strip_chars()
        ones = text.str.replace_many(list("023456789"), ["1"])
        zero_first = text.str.contains(r"^[^0-9]*0")
        shapes = ones.str.replace("1", "0", literal=True).zip_with(zero_first, ones)
    return pl.DataFrame({"position": positions, "text": text, "shape": shapes})


def _digit_slice(shape: str, spelling: Spelling) -> tuple[str, int, int, str, float] | None:
    """Return the shape, its digits' start and length, their decimal mark and their sign."""
    if (numeral := parse_numeral(shape)) is None:
        return None
    try:
        mark = spelling.mark_for(numeral)
    except ValueError:
        return None
    start = shape.index(numeral.digits)
    return shape, start, len(numeral.digits), mark, -1.0 if numeral.negative else 1.0
