"""The input contract: what an applicant may hold, and what is refused or doubted."""

import math
import re
from collections.abc import Mapping
from typing import Any

from riskplane.models.errors import InputError
from riskplane.models.features.schema import UNSEEN, Field, InputSchema
from riskplane.models.features.spelling import category_key

_MOST_UNKNOWN_FIELDS_NAMED = 50


class Contract:
    def __init__(self, schema: InputSchema) -> None:
        self.schema = schema
        self._required = frozenset(schema.names)
        self._accepted = self._required | frozenset(schema.unscored)
        self._fields = [(field.name, *_usual_range(field), field) for field in schema.fields]

    def read(self, applicant: Mapping[str, Any]) -> tuple[list[float], dict[int, str]]:
        """The applicant's row of the field matrix, and warnings by their field's position.

        Raises InputError naming every field that is absent, unknown or unreadable.
        """
        row: list[float] = []
        warnings: dict[int, str] = {}
        faults: list[str] = []
        nulls = 0
        for name, low, high, field in self._fields:
            value = applicant.get(name)
            # Nearly every value of a request takes this way, so it makes no call.
            if type(value) in (int, float) and low <= value <= high:  # type: ignore[operator]
                row.append(value)  # type: ignore[arg-type]
                continue
            try:
                cell = _read_cell(field, value)
            except ValueError as cause:
                faults.append(f"{name!r} cannot be {_brief(value)}: {cause}")
                continue
            row.append(cell)
            nulls += math.isnan(cell)
            if doubt := _doubt(field, cell, low, high):
                warnings[len(row) - 1] = f"'{name}' {doubt}."
        if not self._required <= applicant.keys() <= self._accepted:
            faults = self._wrong_names(applicant) + faults
        elif nulls == len(self._fields):
            faults = [f"Every field is null: {', '.join(self.schema.names)}"]
        if faults:
            raise InputError("; ".join(faults) + ".")
        return row, warnings

    def example(self) -> dict[str, Any]:
        return {field.name: _plain(field.example) for field in self.schema.fields}

    def json_schema(self) -> dict[str, Any]:
        unscored = {"description": "In the training file; accepted and never scored."}
        return {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "object",
            "properties": {field.name: _property(field) for field in self.schema.fields}
            | dict.fromkeys(self.schema.unscored, unscored),
            "required": list(self.schema.names),
            "additionalProperties": False,
            "examples": [self.example()],
        }

    def _wrong_names(self, applicant: Mapping[str, Any]) -> list[str]:
        absent = [name for name in self.schema.names if name not in applicant]
        unknown = [name for name in applicant if name not in self._accepted]
        faults = []
        if absent:
            faults.append(f"Absent fields (send null if not known): {', '.join(map(repr, absent))}")
        by_letters = {_letters(name): name for name in absent} if unknown else {}
        for name in unknown[:_MOST_UNKNOWN_FIELDS_NAMED]:
            meant = by_letters.get(_letters(name))
            hint = f" (did you mean {meant!r}?)" if meant else ""
            faults.append(f"Unknown field {name[:200]!r}{hint}")
        if (more := len(unknown) - _MOST_UNKNOWN_FIELDS_NAMED) > 0:
            faults.append(f"{more} more unknown fields")
        return faults


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _usual_range(field: Field) -> tuple[float, float]:
    """The training range, half as wide again on each side.

    Where training had nothing below zero it stops at half the minimum, since a new 0 or -1 is
    usually some system's way to say "unknown".
    """
    if field.kind != "number" or field.minimum is None or field.maximum is None:
        return math.inf, -math.inf  # holds nothing
    margin = field.maximum / 2 - field.minimum / 2
    low = field.minimum - margin
    return (max(low, field.minimum / 2) if field.minimum >= 0 else low), field.maximum + margin


def _read_cell(field: Field, value: Any) -> float:
    if value is None:
        return math.nan
    if isinstance(value, list | dict):
        raise ValueError(f"it must be a single {field.kind}")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("it is not a finite number")
    return _read_number(field, value) if field.kind == "number" else _read_category(field, value)


def _read_number(field: Field, value: bool | float | str) -> float:
    if isinstance(value, bool):
        raise ValueError("it is not a number")
    if isinstance(value, str):
        number = field.spelling.read_number(value)
        return math.nan if number is None else number
    try:
        return float(value)
    except OverflowError:
        raise ValueError("it is not a finite number") from None


def _read_category(field: Field, value: bool | float | str) -> float:
    name = field.spelling.read_category(value) if isinstance(value, str) else value
    if name is None:
        return math.nan
    code = field.category_codes.get(category_key(name), UNSEEN)
    if code == UNSEEN and isinstance(value, bool):
        raise ValueError("it is not one of the field's categories")
    return code


def _doubt(field: Field, cell: float, low: float, high: float) -> str | None:
    if math.isnan(cell):
        return None if field.nullable else "is null, which it never was in training"
    if field.kind == "category":
        return "holds a category that training never saw" if cell == UNSEEN else None
    if low <= cell <= high or cell in field.special_codes:
        return None
    if low > high:
        return "is a number, where training saw only special codes"
    return f"is far outside the training range, {field.minimum:g} to {field.maximum:g}"


def _property(field: Field) -> dict[str, Any]:
    nulls = "Null is known" if field.nullable else "Null is never approved"
    if field.kind == "category":
        return {
            "type": ["string", "number", "boolean", "null"],
            "description": f"A category; one not listed here is never approved. {nulls}.",
            "examples": list(field.categories),
        }
    low, high = _usual_range(field)
    usual = f"; outside {low:g} to {high:g} it is never approved" if low <= high else ""
    return {
        "type": ["number", "string", "null"],
        "description": f"A number, or one spelled as in the training file{usual}. {nulls}.",
        "examples": [_plain(field.example), *map(_plain, field.special_codes)],
    }


def _plain(value: float | str) -> int | float | str:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _brief(value: Any) -> str:
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= 40 else text[:37] + "..."
