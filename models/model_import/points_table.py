"""A points table, as a modelling tool, a spreadsheet or our own export has it."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from riskplane.models.errors import InputError
from riskplane.models.model_import.bin_labels import printed_array, read_range, split_at_commas
from riskplane.models.model_import.card import Bin, Card, FieldPoints
from riskplane.models.model_import.columns import Columns
from riskplane.models.model_import.import_options import ImportSpec
from riskplane.models.model_import.number_bins import (
    check_units,
    number_parts,
    number_points,
    read_code,
)
from riskplane.models.model_import.optbinning import SpecialRows, is_optbinning, lacks_intercept
from riskplane.models.parsing.spelling import category_key, read_flag
from riskplane.models.policy import PointsScale
from riskplane.models.sampling.table_options import EVERY_NUMBER
from riskplane.models.wording import listed

_OPTBINNING, _SCORECARDPY, _TOAD, _PLAIN = "optbinning", "scorecardpy", "toad", "a points table"
_USUAL_SCALES = {
    _SCORECARDPY: PointsScale(base_score=600, base_odds=19, points_to_double_odds=50),
    _TOAD: PointsScale(base_score=750, base_odds=35, points_to_double_odds=60),
}
BASE_ROW = re.compile(
    r"\W*((base|basic|initial|starting)[ _-]?(points?|score)?"
    r"|intercept|const(ant)?|offset|基础分)\W*",
    re.IGNORECASE,
)
NULL_WORDS = {"missing", "(missing)", "<missing>", "_missing_", "missing values", "null", "nan"}
_GROUP_SEPARATOR = "%,%"
# A tool's other words are categories: `other` is a common one.
_NULL_WORDS = {
    _OPTBINNING: {"Missing"},
    _SCORECARDPY: {"missing"},
    _TOAD: {"nan"},
    _PLAIN: NULL_WORDS,
}
_NULL_NUMBERS = {*NULL_WORDS, "na", "n/a", "<na>", ".", "blank", "unknown", "is missing"}
_OTHER_WORDS = {_TOAD: {"else"}, _PLAIN: {"other", "(other)", "else", "all other", "all others"}}
_UNKNOWN = "_unknown_"
"""SAS's word for every category that has no bin. It may share a row with some that do."""


class PointsRow(NamedTuple):
    variable: str
    bin: str
    points: float


class PointsTable(NamedTuple):
    headings: tuple[str, ...]
    """The headings of its three columns, as they are written."""
    rows: Sequence[PointsRow]


def read_card(table: PointsTable, columns: Columns, spec: ImportSpec) -> Card:
    bases, by_variable = [], dict[str, list[Bin]]()
    for row in table.rows:
        if BASE_ROW.fullmatch(row.variable) and not (row.bin and columns.find(row.variable)):
            bases.append(row.points)
        else:
            by_variable.setdefault(row.variable, []).append(Bin(row.bin, row.points))
    if len(bases) > 1:
        raise InputError("The points table has more than one row of base points.")
    if bases and spec.base_points not in (None, *bases):
        raise InputError(
            f"The points table has its own base points, {bases[0]:g}. Omit `base_points`.",
            field="base_points",
        )
    names = columns.require(list(by_variable))
    card, base = dict(zip(names, by_variable.values(), strict=True)), (*bases, spec.base_points)[0]
    source, warnings = _source(table, card, has_base=bool(bases)), []
    if unknown := spec.special_codes.keys() - {*names, EVERY_NUMBER}:
        raise InputError(
            f"`special_codes` names {listed(sorted(unknown))}, which the card lacks.",
            field="special_codes",
        )
    if source == _OPTBINNING:
        if base is None and lacks_intercept(card):
            raise InputError(
                "Each variable's points start at 0, as optbinning writes them with "
                "`intercept_based`, and the table has no base row. Give the scorecard's "
                "`intercept_` as `base_points`, or add it in a row named basepoints.",
                field="base_points",
            )
        special = SpecialRows(card, columns, spec)
        card = {name: special.resolved(name) for name in card}
    elif spec.special_codes:
        raise InputError(
            "`special_codes` is for optbinning's Special rows, and this table has none. "
            "Give each code a row of its own.",
            field="special_codes",
        )
    fields = [
        _field_points(name, variable, card[name], source, columns)
        for name, variable in zip(names, by_variable, strict=True)
    ]
    if source == _OPTBINNING and any(own.edges for own in fields):
        warnings.append(
            "optbinning rounds the edges that it prints, so a value close to one may be in "
            "another bin than it was. `reconcile_column` finds such rows."
        )
    return Card(source, base, fields, _USUAL_SCALES.get(source), warnings)


def _source(table: PointsTable, card: dict[str, list[Bin]], *, has_base: bool) -> str:
    if table.headings == ("name", "value", "score"):
        return _TOAD
    if is_optbinning(card):
        return _OPTBINNING
    # Our own export has scorecardpy's headings, but a space in its ranges and no groups.
    if has_base and any(
        _GROUP_SEPARATOR in row.bin or re.match(r"\[-inf,\S", row.bin) for row in table.rows
    ):
        return _SCORECARDPY
    return _PLAIN


def _field_points(
    name: str, variable: str, bins: list[Bin], source: str, columns: Columns
) -> FieldPoints:
    """Read one field's bins. `name` is its name in the data set, and `variable` in the table."""
    if not all(one.label for one in bins):
        raise InputError(f"A row of {listed([name])} has points and no bin.")
    values = columns.numbers(name)
    parts = number_parts(variable, bins, values, columns.unit(name))
    # Among texts, `25-34` and `< 1` are categories. A yes or no may have been binned as 1 or 0.
    has_ranges = any(
        read_range(part.label) and (columns.holds_numbers(name) or "inf" in part.label)
        for part in parts
    )
    categories = set() if columns.holds_numbers(name) else set(columns.labels(name))
    if not has_ranges or any(one.label in categories for one in bins):
        return _category_points(name, bins, source, columns)
    check_units(name, bins, values)
    nulls = {part.points for part in parts if part.label in _NULL_NUMBERS}
    if len(nulls) > 1:
        raise InputError(f"The bins of {listed([name])} overlap: null is in two.")
    amounts = [part for part in parts if part.label not in (*_NULL_NUMBERS, _UNKNOWN)]
    own = number_points(name, amounts, values)
    # Without a bin of its own, toad puts null in the last one.
    own.null = next(iter(nulls), own.steps[-1] if source == _TOAD else None)
    return own


def _category_points(name: str, bins: list[Bin], source: str, columns: Columns) -> FieldPoints:
    labels = columns.labels(name)
    known = set(map(category_key, labels))
    parts = [Bin(part, one.points) for one in bins for part in _parts(one.label, source, known)]
    own, seen = FieldPoints(name), set()
    if rest := _catch_all_row(bins, parts, source, labels):
        own.other = rest.points
        parts.remove(rest)
    # From the end: where a category is called `missing`, our export lists it before the keyword.
    for part, points in reversed(parts):
        if (part.lower() if source == _PLAIN else part) in _NULL_WORDS[source] and own.null is None:
            own.null = points
        elif category_key(part) in seen:
            raise InputError(f"The bins of {listed([name])} overlap: {listed([part])} is in two.")
        else:
            seen.add(category_key(part))
            own.categories[part] = points
    own.categories = dict(reversed(own.categories.items()))
    if columns.holds_numbers(name):
        for label in own.categories:  # A word is more likely a range that was not understood.
            if known.isdisjoint(seen) or read_flag(label) is None:
                read_code(name, label)
    if own.null is not None and source == _SCORECARDPY and "missing" in known:
        own.categories["missing"] = own.null  # scorecardpy cannot tell the two apart
    return own


def _catch_all_row(bins: list[Bin], parts: list[Bin], source: str, labels: list[str]) -> Bin | None:
    """Find the catch-all row for unlisted categories. `Other` is often a category itself."""
    times = Counter(category_key(part.label) for part in parts)
    times.subtract(set(map(category_key, labels)))
    words = _OTHER_WORDS.get(source, ())
    spare = [
        one for one in bins if one.label.lower() in words and times[category_key(one.label)] > 0
    ]
    spare += [part for part in parts if part.label.lower() == _UNKNOWN]
    # Of two, the category is spelled as in the data set, or else is first, as in our export.
    return min(reversed(spare), key=lambda one: one.label in labels, default=None)


def _parts(label: str, source: str, known: set[str]) -> list[str]:
    """Return the categories in one row's bin. `known` has the keys of the data set's."""
    if _GROUP_SEPARATOR in label:
        return [part.strip() for part in label.split(_GROUP_SEPARATOR)]
    if source != _TOAD and category_key(label) in known:
        return [label]
    if source in (_OPTBINNING, _PLAIN) and (items := printed_array(label)) is not None:
        return items
    if source == _TOAD:
        return split_at_commas(label, known)
    if source == _PLAIN:
        familiar = {*known, *NULL_WORDS, _UNKNOWN}
        for pieces in (split_at_commas(label, known), re.split(r" ?[;|] ?| / | or ", label)):
            if not familiar.isdisjoint(map(category_key, pieces)):
                return pieces
    return [label]
