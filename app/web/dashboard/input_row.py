"""A policy's input as the cells of its row on the Strategy page."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from riskplane.app.common.errors import Invalid
from riskplane.app.web.dashboard.formats import typed
from riskplane.app.web.dashboard.forms import numbers_listed
from riskplane.models.fields.declared import DeclaredInput

INPUT_COLUMNS = ("name", "kind", "categories", "low", "high", "special_codes", "unit")


def cells_of(name: str, one: DeclaredInput) -> list[str]:
    categories = "; ".join(map(_quoted_if_needed, one.categories))
    codes = ", ".join(map(typed, one.special_codes))
    return [name, one.kind, categories, *map(typed, one.valid_range), codes, one.unit]


def declared_in(row: Sequence[str]) -> dict[str, Any]:
    """Return what the row declares, not yet checked."""
    _, kind, categories, low, high, codes, unit = row
    text = io.StringIO(categories, newline=None)
    try:
        lines = list(csv.reader(text, delimiter=";", skipinitialspace=True))
    except csv.Error:
        raise Invalid("An input's categories are too long. Put a semicolon between them.") from None
    return {
        "kind": kind,
        "categories": [word.strip() for line in lines for word in line if word.strip()],
        "valid_range": [low or None, high or None],
        "special_codes": numbers_listed(codes),
        "unit": unit,
    }


def column_at(place: Sequence[str | int]) -> int:
    """Return the column that holds a place inside a declared input."""
    match list(place):
        case ["valid_range", int(end)]:
            return INPUT_COLUMNS.index("low") + end
        case [str(setting), *_] if setting in INPUT_COLUMNS:
            return INPUT_COLUMNS.index(setting)
    return 0


def _quoted_if_needed(category: str) -> str:
    needs_quotes = ";" in category or '"' in category
    return '"' + category.replace('"', '""') + '"' if needs_quotes else category
