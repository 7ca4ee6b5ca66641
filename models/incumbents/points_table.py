"""A points table, as optbinning, scorecardpy, toad, a spreadsheet or our own export has it."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from riskplane.models.errors import InputError
from riskplane.models.features.options import EVERY_NUMBER
from riskplane.models.features.spelling import category_key
from riskplane.models.incumbents.bin_labels import Range, printed_array, read_range, split_at_commas
from riskplane.models.incumbents.card import Card, FieldPoints
from riskplane.models.incumbents.columns import Columns
from riskplane.models.incumbents.incumbent import rounding_of
from riskplane.models.policy import PointsScale
from riskplane.models.wording import listed

_OPTBINNING, _SCORECARDPY, _TOAD, _PLAIN = "optbinning", "scorecardpy", "toad", "a points table"
_USUAL_SCALES = {
    _SCORECARDPY: PointsScale(base_score=600, base_odds=19, points_to_double_odds=50),
    _TOAD: PointsScale(base_score=750, base_odds=35, points_to_double_odds=60),
}
_BASE = re.compile(r"base[ _]?(points|score)|intercept|constant", re.IGNORECASE)
_JOINT = "%,%"
# A tool's other words are categories: `other` is a common one.
_NULL_WORDS = {
    _OPTBINNING: {"Missing"},
    _SCORECARDPY: {"missing"},
    _TOAD: {"nan"},
    _PLAIN: {"missing", "(missing)", "null", "nan"},
}
_OTHER_WORDS = {_TOAD: {"else"}, _PLAIN: {"other", "(other)", "else"}}


class PointsRow(NamedTuple):
    variable: str
    bin: str
    points: float


class PointsTable(NamedTuple):
    headings: tuple[str, ...]
    """Of its three columns, as they are written."""
    rows: Sequence[PointsRow]


def read_card(
    table: PointsTable, columns: Columns, special_codes: Mapping[str, Sequence[float | str]]
) -> Card:
    """`special_codes` says what optbinning's `Special` rows hold."""
    bases, by_variable = [], dict[str, list[PointsRow]]()
    for row in table.rows:
        if _BASE.fullmatch(row.variable) and not (row.bin and columns.find(row.variable)):
            bases.append(row.points)
        else:
            by_variable.setdefault(row.variable, []).append(row)
    if len(bases) > 1:
        raise InputError("The points table has more than one row of base points.")
    source, names = _source(table, bool(bases)), columns.require(list(by_variable))
    if unknown := special_codes.keys() - {*names, EVERY_NUMBER}:
        raise InputError(f"`special_codes` names {listed(sorted(unknown))}, which the card lacks.")
    if special_codes and source != _OPTBINNING:
        raise InputError(
            "`special_codes` is for optbinning's Special rows, and this table has none. "
            "Give each code a row of its own."
        )
    fields, warnings = [], []
    for name, rows in zip(names, by_variable.values(), strict=True):
        if source == _OPTBINNING:
            common = special_codes.get(EVERY_NUMBER, ()) if columns.holds_numbers(name) else ()
            codes = special_codes.get(name, common)
            warnings += _check_special(name, rows, codes, table, columns)
            rows = [
                row._replace(bin=label)
                for row in rows
                for label in (map(category_key, codes) if row.bin == "Special" else [row.bin])
            ]
        fields.append(_field_points(name, rows, source, columns))
    if source == _OPTBINNING and any(own.edges for own in fields):
        warnings.append(
            "optbinning rounds the edges that it prints, so a value close to one may be in "
            "another bin than it was. `reconcile_column` finds such rows."
        )
    return Card(source, sum(bases), fields, _USUAL_SCALES.get(source), warnings)


def _source(table: PointsTable, has_base: bool) -> str:
    labels = [row.bin for row in table.rows]
    if table.headings == ("name", "value", "score"):
        return _TOAD
    if {"Special", "Missing"} <= set(labels):
        return _OPTBINNING
    # Our own export has scorecardpy's headings, but a space in its ranges and no groups.
    if has_base and any(_JOINT in label or re.match(r"\[-inf,\S", label) for label in labels):
        return _SCORECARDPY
    return _PLAIN


def _check_special(
    name: str, rows: list[PointsRow], codes: Sequence[object], table: PointsTable, columns: Columns
) -> list[str]:
    """Every field has a Special row. An empty one has the points that all empty bins share."""
    special = [row.points for row in rows if row.bin == "Special"]
    if codes and not special:
        raise InputError(f"`special_codes` covers {listed([name])}, which has no Special row.")
    if codes or not special:
        return []
    odd = [row.points for row in table.rows if row.bin in ("Special", "Missing")]
    [(neutral, count)] = Counter(round(points, 6) for points in odd).most_common(1)
    rounding = max(2 * rounding_of([row.points for row in table.rows]), 1e-6)
    if abs(special[0] - (neutral if count > 1 else 0)) > rounding:
        raise InputError(
            f"The Special row of {listed([name])} has points of its own, and optbinning does not "
            'save which values it holds. Give them in `special_codes`, as {"field": [-9, -8]}.'
        )
    if columns.holds_numbers(name) and (suspected := columns.number(name).special_codes):
        return [
            f"{listed([name])} holds {listed(map(category_key, suspected))}, scored as amounts. "
            "If the card has them as Special, give them in `special_codes`."
        ]
    return []


def _field_points(name: str, rows: list[PointsRow], source: str, columns: Columns) -> FieldPoints:
    if not all(row.bin for row in rows):
        raise InputError(f"A row of {listed([name])} has points and no bin.")
    # Among texts, `25-34` and `< 1` are categories. A yes or no may have been binned as 1 or 0.
    is_number = any(
        read_range(part) and (columns.holds_numbers(name) or "inf" in part)
        for row in rows
        for part in row.bin.split(_JOINT)
    ) and not _names_its_values(name, rows, columns)
    known = set() if is_number else set(map(category_key, columns.labels(name)))
    parts = [(part, row.points) for row in rows for part in _parts(row.bin, source, known)]
    own, ranges, seen = FieldPoints(name), [], set()
    if not is_number and (rest := _row_of_the_rest(rows, parts, source, columns.labels(name))):
        own.other = rest.points
        parts.remove((rest.bin, rest.points))
    # From the end: where a category is called `missing`, our export lists it before the keyword.
    for part, points in reversed(parts):
        word = part.lower() if source == _PLAIN else part
        if word in _NULL_WORDS[source] and own.null is None:
            own.null = points
        elif is_number and (span := read_range(part)):
            ranges.append((span, part, points))
        elif category_key(part) in seen:
            raise InputError(f"The bins of {listed([name])} overlap: {listed([part])} is in two.")
        else:
            seen.add(category_key(part))
            if is_number:
                own.codes[_code(name, part)] = points
            else:
                own.categories[part] = points
    own.categories = dict(reversed(own.categories.items()))
    if columns.holds_numbers(name) and known.isdisjoint(seen):
        for label in own.categories:  # more likely a range that was not understood
            _code(name, label)
    if is_number:
        ranges.sort()
        _check_cover(name, [(span, label) for span, label, _ in ranges])
        own.edges, own.steps = [one[0].low for one in ranges[1:]], [one[2] for one in ranges]
        if source == _TOAD and own.null is None:
            own.null = own.steps[-1]  # where toad puts it
    elif own.null is not None and source == _SCORECARDPY and "missing" in known:
        own.categories["missing"] = own.null  # scorecardpy cannot tell the two apart
    return own


def _row_of_the_rest(
    rows: list[PointsRow], parts: list[tuple[str, float]], source: str, labels: list[str]
) -> PointsRow | None:
    """The row for every category that has none. But `Other` is often a category itself."""
    times = Counter(category_key(part) for part, _ in parts)
    times.subtract(set(map(category_key, labels)))
    words = _OTHER_WORDS.get(source, ())
    spare = [row for row in rows if row.bin.lower() in words and times[category_key(row.bin)] > 0]
    # Of two, the category is spelled as in the data set, or else is first, as in our export.
    return min(reversed(spare), key=lambda row: row.bin in labels, default=None)


def _names_its_values(name: str, rows: list[PointsRow], columns: Columns) -> bool:
    if columns.holds_numbers(name):
        return False
    return not set(columns.labels(name)).isdisjoint(row.bin for row in rows)


def _parts(label: str, source: str, known: set[str]) -> list[str]:
    """What one row's bin holds. `known` has the data set's categories: none for a number."""
    if _JOINT in label:
        return [part.strip() for part in label.split(_JOINT)]
    if not known or (source != _TOAD and category_key(label) in known):
        return [label]
    if source in (_OPTBINNING, _PLAIN) and (items := printed_array(label)) is not None:
        return items
    if source == _TOAD:
        return split_at_commas(label, known)
    if source == _PLAIN:
        pieces = split_at_commas(label, known)
        return [label] if known.isdisjoint(map(category_key, pieces)) else pieces
    return [label]


def _code(name: str, label: str) -> float:
    try:
        if math.isfinite(code := float(label)):
            return code
    except ValueError:
        pass
    raise InputError(
        f"The bin {listed([label])} of {listed([name])} cannot be read. Write a range as "
        "[low, high) in plain numbers, a special code as its number, and null as missing."
    )


def _check_cover(name: str, ranges: list[tuple[Range, str]]) -> None:
    """The ranges, in order, must hold every number once."""
    bins = f"The bins of {listed([name])}"
    for span, label in ranges:
        if span.low >= span.high:
            raise InputError(f"{bins} include {listed([label])}, which holds no number.")
    for (first, label), (second, following) in pairwise(ranges):
        pair = f"{listed([label])} and {listed([following])}"
        if first.high > second.low:
            raise InputError(f"{bins} overlap: {pair}.")
        if first.high < second.low:
            raise InputError(f"{bins} have a gap between {pair}. Write each as [low, high).")
    if ranges[0][0].low > -math.inf:
        raise InputError(f"{bins} have a gap below {listed([ranges[0][1]])}. Start it at -inf.")
    if ranges[-1][0].high < math.inf:
        raise InputError(f"{bins} have a gap above {listed([ranges[-1][1]])}. End it at inf.")
