"""The rows of a points table that bin a number, read as ranges and special codes."""

import math
import re
from decimal import Decimal
from itertools import pairwise

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError
from riskplane.models.model_import.bin_labels import Range, after, read_range
from riskplane.models.model_import.card import Bin, FieldPoints
from riskplane.models.parsing.table import INFINITIES, read_infinity
from riskplane.models.wording import listed

_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)")
_DOTTED_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:\.\d{3})+(?!\d)")
_PERIODS = ("year", "month", "week", "day")
_TWO_ENDS = re.compile(r"[\[(\]][^,;]*,[^,;]*[\])\[]")
_UNIT = re.compile(r"[$£€%]|(?<=[\d +])(?:year|yr|month|week|day)(?=s?\b)s?")
_SEPARATORS = re.compile(
    r"%,%|,(?!\d)(?![^\[(]*\d\s*[\])])(?!\s*[-+]?inf\w*\s*[\])])| or (?!more|less)"
)


def number_parts(variable: str, bins: list[Bin], values: Floats, unit: str) -> list[Bin]:
    """Return a bin for each range, code or word in these rows, with its numbers made plain.

    `values` and `unit` are the column's. They settle what `10,000` and `5%` mean.
    """
    name = re.escape(variable.lower())
    labels = [
        re.sub(rf"^{name}(?= ?[<>=≤≥])|(?<=[<>=≤≥ ]){name}\b", "x", one.label.lower())
        for one in bins
    ]
    units = {found.removesuffix("s") for label in labels for found in _UNIT.findall(label)}
    if len(units) == 1 and (units != {"%"} or unit == "%" or (values > 5).any()):
        labels = [_UNIT.sub("", label) for label in labels]
    if (np.abs(values) >= 1000).any():
        labels = [
            label
            if _TWO_ENDS.match(label)
            else _THOUSANDS.sub(lambda found: found[0].replace(",", ""), label)
            for label in labels
        ]
    return [
        Bin(part.strip(), one.points)
        for label, one in zip(labels, bins, strict=True)
        for part in ([label] if read_range(label) else _SEPARATORS.split(label))
    ]


def number_points(name: str, parts: list[Bin], values: Floats) -> FieldPoints:
    """Return the field that these ranges and single numbers make. They may not overlap."""
    spans = [part for part in parts if read_range(part.label)]
    singles: dict[float, Bin] = {}
    for part in parts:
        if not read_range(part.label):
            if (number := read_code(name, part.label)) in singles:
                raise InputError(
                    f"The bins of {listed([name])} overlap: {listed([part.label])} is in two."
                )
            singles[number] = part
    ranges = _ranges(spans)
    for number in _adjoining_amounts(ranges, singles):
        ranges.append((Range(number, after(number)), singles.pop(number)))
    ranges.sort()
    _check_cover(name, ranges, values[~np.isin(values, list(singles))])
    own = FieldPoints(name, codes={code: one.points for code, one in singles.items()})
    own.set_ranges([(span, one.points) for span, one in ranges])
    return own


def check_units(name: str, bins: list[Bin], values: Floats) -> None:
    """Refuse ranges that can be read, but would not mean the column's amounts."""
    labels = " ".join(one.label for one in bins).lower()
    written = {found.removesuffix("s").replace("yr", "year") for found in _UNIT.findall(labels)}
    words = re.split(r"[\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    counted = {word.removesuffix("s") for word in words}.intersection(_PERIODS)
    if counted and (others := written.intersection(_PERIODS) - counted):
        raise InputError(
            f"The bins of {listed([name])} are in {min(others)}s, and its name says "
            f"{min(counted)}s. Write them as plain numbers, in the data set's unit."
        )
    # A code such as 9999, which has a row of its own, says nothing of the amounts' size.
    codes = [0, *INFINITIES, *(float(one.label) for one in bins if one.label.isdecimal())]
    amounts = values[~np.isnan(values) & ~np.isin(values, codes)]
    dotted = [one.label for one in bins if _DOTTED_THOUSANDS.search(one.label)]
    ranges = " ".join(one.label for one in bins if not one.label.isdecimal())
    has_long_edge = re.search(r"(?<![.\d])\d{4}|\d,\d{3}(?!\.\d{3})", ranges)
    if dotted and np.count_nonzero(amounts >= 1000) > len(amounts) / 2 and not has_long_edge:
        raise InputError(
            f"The point in the bin {listed(dotted[:1])} of {listed([name])} may mark thousands, "
            "since most of the data set's amounts are 1,000 or more. Write the edges with no "
            "mark between their thousands."
        )


def read_code(name: str, label: str) -> float:
    if (infinity := read_infinity(label)) is not None:
        return infinity
    try:
        if math.isfinite(code := float(re.sub("^x? ?==?", "", label))):
            return code
    except ValueError:
        pass
    raise InputError(
        f"The bin {listed([label])} of {listed([name])} cannot be read. Write a range as "
        "[low, high) in plain numbers, a special code as its number, and null as missing."
    )


def _ranges(spans: list[Bin]) -> list[tuple[Range, Bin]]:
    """Read the ranges, in order. `20-30` holds both of its ends, unless `30-40` follows it.

    The bins beside them then show which one has the 30, as `< 20` or `40+` does.
    """
    both, *halves = (
        sorted((span, one) for one in spans if (span := read_range(one.label, dash)))
        for dash in ("[]", "[)", "(]")
    )
    fitting = [one for one in halves if all(a.high == b.low for (a, _), (b, _) in pairwise(one))]
    if len(fitting) != 1:
        return both
    [ranges] = fitting
    ranges[0] = ranges[0][0]._replace(low=both[0][0].low), ranges[0][1]
    ranges[-1] = ranges[-1][0]._replace(high=both[-1][0].high), ranges[-1][1]
    return ranges


def _adjoining_amounts(ranges: list[tuple[Range, Bin]], singles: dict[float, Bin]) -> set[float]:
    """Return the single numbers that are amounts, as 0 and 1 are beside `2+`. Others are codes."""
    lows, highs = (np.array([span[end] for span, _ in ranges]) for end in (0, 1))
    free = sorted(one for one in singles if not ((lows <= one) & (one < highs)).any())
    starts, ends, found = set(lows.tolist()), set(highs.tolist()), set()
    for number in free:
        if not ends.isdisjoint((number, after(number - 1))):
            found.add(number)
            ends.add(after(number))
    for number in reversed(free):
        if number >= 0 and not starts.isdisjoint((after(number), number + 1)):
            found.add(number)
            starts.add(number)
    return found


def _check_cover(name: str, ranges: list[tuple[Range, Bin]], amounts: Floats) -> None:
    bins = f"The bins of {listed([name])}"
    for span, one in ranges:
        if span.low >= span.high:
            raise InputError(f"{bins} include {listed([one.label])}, which holds no number.")
    for (first, one), (second, following) in pairwise(ranges):
        pair = f"{listed([one.label])} and {listed([following.label])}"
        if first.high > second.low:
            raise InputError(f"{bins} overlap: {pair}. Write each as [low, high).")
        if first.high < second.low and (
            not _are_consecutive(first.closed[1], second.low)
            or ((first.high <= amounts) & (amounts < second.low)).any()
        ):
            raise InputError(f"{bins} have a gap between {pair}. Write each as [low, high).")


def _are_consecutive(last: float, first: float) -> bool:
    """Say whether they are one apart in their last digit, as 25 and 26 or 9.99 and 10 are."""
    low, high = (Decimal(repr(one).removesuffix(".0")) for one in (last, first))
    return (high - low).as_tuple().digits == (1,)
