"""The input contract: what an applicant may hold, and what is refused."""

import json
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import compress, islice
from typing import Any

import numpy as np

from riskplane.models.arrays import Booleans, Floats
from riskplane.models.errors import InputError
from riskplane.models.fields.schema import UNSEEN, Field, InputSchema, closed, range_text
from riskplane.models.fields.shapes import Shape
from riskplane.models.parsing.nesting import MOST_RECORDS, ListError, flattened, records_in
from riskplane.models.parsing.spelling import LONGEST_VALUE, category_key, read_day, read_flag
from riskplane.models.parsing.table import INFINITIES, as_written, read_infinity
from riskplane.models.wording import listed, number_text

ALL_NULL = "Every field is null."
MOST_FAULTS_A_ROW = 20
"""The limit in a batch, where 10,000 empty rows would each name every field of a wide model."""
LARGEST_EXACT = 2**53
"""Below it, a float holds every whole number."""
TOO_LONG = f"it is longer than the limit of {LONGEST_VALUE:,} bytes"

Word = str | float | bool
"""A category as it was sent."""

_MOST_UNKNOWN_FIELDS_NAMED = 50
_PLAIN_TYPES = frozenset({int, float})


class Contract:
    """Reads applicants as a model's rows, and describes what it accepts as JSON Schema."""

    def __init__(
        self,
        schema: InputSchema,
        inputs: Sequence[Field] = (),
        strict: bool = True,
        own: int | None = None,
    ) -> None:
        """`inputs` are the policy's. Only the replay of an old decision is not `strict`.

        If the schema ends with borrowed models' fields, `own` counts the fields before those.
        """
        self._own = slice(own)
        self.schema = schema = _with_declared_records(schema.asked, inputs)
        self.inputs = {field.name: field for field in inputs if field.name not in schema.names}
        self.lists = [
            one
            for one in (*schema.fields, *schema.optional, *self.inputs.values())
            if one.kind == "list"
        ]
        self._strict = strict
        self._required = frozenset(schema.names)
        self.accepted = self._required | frozenset((*schema.unscored, *self.inputs))
        self._fields = list(enumerate(schema.fields))
        self._texts = [(at, field) for at, field in self._fields if field.kind != "number"]
        self._is_number = [field.kind == "number" for field in schema.fields]
        self._positions = {name: at for at, name in enumerate(schema.names)}

    def read(self, applicant: Mapping[str, Any], most_faults: int | None = None) -> list[float]:
        """Return the applicant's row of the matrix of `InputSchema.asked`.

        Raises InputError naming every field that is absent, unknown or unreadable, or only the
        first `most_faults` of each kind.
        """
        row = self._row_of(applicant)
        if row is None:
            applicant = flattened(applicant, self.accepted)
            if (row := self._row_of(applicant)) is None:
                known = self._required.intersection(applicant)
                present = dict(sorted((self._positions[name], applicant[name]) for name in known))
                faults = self._read_cells(
                    present, [self._fields[at] for at in present], most_faults
                )
                raise InputError(
                    "; ".join(self._wrong_names(applicant, most_faults) + faults) + ".",
                    field="applicant",
                )
        numbers = [*compress(row, self._is_number)] if self._texts else row
        unread = self._texts if _are_plain(numbers) else self._fields
        if not unread:
            return row
        if faults := self._read_cells(row, unread, most_faults):
            raise InputError("; ".join(faults) + ".", field="applicant")
        if all(map(math.isnan, row[self._own])):
            names = ", ".join(self.schema.names[self._own])
            raise InputError(
                ALL_NULL if most_faults else f"Every field is null: {names}.", field="applicant"
            )
        return row

    def are_blank(self, matrix: Floats) -> Booleans:
        """Mark the rows that `read` would refuse, since all of the model's fields are null."""
        return np.asarray(np.isnan(matrix[:, self._own]).all(axis=1))

    def own_fields(self, applicant: Mapping[str, Any]) -> dict[str, Any]:
        """Return the fields that count of a logged applicant, perhaps sent to another version."""
        flat = self.flat(applicant)
        names = (*self.schema.names, *(one.name for one in self.schema.optional), *self.inputs)
        own = {name: flat[name] for name in names if name in flat}
        for field in self.lists:
            with suppress(ValueError):  # Reading it will name the fault.
                if (known := field.record_names) and (
                    sent := records_in(own.get(field.name), known)
                ):
                    own[field.name] = [{n: one[n] for n in one if n in known} for one in sent]
        return own

    def flat(self, applicant: Mapping[str, Any]) -> Mapping[str, Any]:
        is_flat = applicant.keys() <= self.accepted
        return applicant if is_flat else flattened(applicant, self.accepted)

    def example(self) -> dict[str, Any]:
        return {field.name: _example(field) for field in self.schema.fields}

    def json_schema(
        self, shapes: Mapping[str, Shape] | None = None, read: Collection[str] = ()
    ) -> dict[str, Any]:
        """Return a schema that refuses only what the service does, so not out-of-range values.

        `read` names the columns that the strategy reads. The example has those that training saw.
        """
        unrequired = {*read} - self._required
        spare = [one for one in self.schema.optional if one.name in unrequired]
        unscored = {"description": "In the training file; accepted and never scored."}
        for_the_policy = {"description": "The strategy needs it. If absent, it is null."}
        return {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "object",
            "properties": {
                field.name: _property(field, known_codes(field, shapes or {}))
                for field in self.schema.fields
            }
            | dict.fromkeys(self.schema.unscored, unscored)
            | {one.name: for_the_policy for one in spare}
            | {name: _input_property(field) for name, field in self.inputs.items()},
            "required": list(self.schema.names),
            "additionalProperties": False,
            "examples": [self.example() | {one.name: _example(one) for one in spare}],
        }

    def _row_of(self, applicant: Mapping[str, Any]) -> list[Any] | None:
        """Return the fields' values in order, or None if one is absent or a name is unknown."""
        try:
            row = list(map(applicant.__getitem__, self.schema.names))
        except KeyError:
            return None
        return row if len(applicant) == len(row) or applicant.keys() <= self.accepted else None

    def _read_cells(
        self,
        cells: list[Any] | dict[int, Any],
        fields: Iterable[tuple[int, Field]],
        most_faults: int | None,
    ) -> list[str]:
        """Put these fields' cells in place of their values. Return why any could not be read."""
        faults: list[str] = []
        for at, field in fields:
            try:
                cells[at] = read_cell(field, cells[at], self._strict)
            except ValueError as cause:
                if len(faults) == most_faults:
                    return [*faults, "and more"]
                faults.append(unreadable(field.name, cells[at], cause))
        return faults

    def _wrong_names(self, applicant: Mapping[str, Any], most: int | None) -> list[str]:
        absent = list(islice((name for name in self.schema.names if name not in applicant), most))
        unknown = [name for name in applicant if name not in self.accepted]
        faults = []
        if absent:
            more = len(self._required) - len(self._required.intersection(applicant)) - len(absent)
            names = ", ".join(map(repr, absent)) + (f" and {more:,} more" if more else "")
            faults.append(f"Absent fields (send null if not known): {names}")
        by_letters = {_letters(name): name for name in absent} if unknown else {}
        named = unknown[: most or _MOST_UNKNOWN_FIELDS_NAMED]
        for name in named:
            meant = by_letters.get(_letters(name))
            hint = f" (did you mean {meant!r}?)" if meant else ""
            faults.append(f"Unknown field {name[:200]!r}{hint}")
        if more := len(unknown) - len(named):
            faults.append(f"{more:,} more unknown fields")
        return faults


def _with_declared_records(schema: InputSchema, inputs: Sequence[Field]) -> InputSchema:
    """Let the records of the version's lists also have the fields that the policy declares."""
    declared = {one.name: one for one in inputs if one.kind == "list"}
    if declared.keys().isdisjoint(schema.names):
        return schema
    fields = tuple(with_records_of(one, declared.get(one.name)) for one in schema.fields)
    return InputSchema(fields=fields, unscored=schema.unscored, dropped=schema.dropped)


def with_records_of(field: Field, other: Field | None) -> Field:
    """Return a list whose records may also have the fields of the other's."""
    if other is None or field.kind != "list":
        return field
    more = [one for name, one in other.record_fields.items() if name not in field.record_names]
    return field.reading([one.name for one in field.fields], more)


def _are_plain(numbers: list[Any]) -> bool:
    """Say whether all are finite ints or floats, as is usual, with no loop in Python."""
    try:
        return _PLAIN_TYPES.issuperset(map(type, numbers)) and math.isfinite(math.hypot(*numbers))
    except OverflowError:
        return False


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def usual_range(field: Field) -> tuple[float, float]:
    """Return the range of matrix values that raise no warning, special codes and null apart.

    For a number it is the training range, half as wide again on each side. Where training had
    nothing below zero it stops at half the minimum, since a new 0 or -1 is usually some system's
    way to say "unknown". A field that counts back stops at half its maximum, which also catches a
    lost minus sign. It never goes beyond the valid range.
    """
    if field.kind == "category":
        return 0, len(field.categories) - 1
    if field.kind in ("date", "list"):  # New applicants' dates are later than any in training.
        return -math.inf, math.inf
    if field.minimum is None or field.maximum is None:
        return math.inf, -math.inf  # The range is empty.
    margin = field.maximum / 2 - field.minimum / 2
    low, high = field.minimum - margin, field.maximum + margin
    if field.minimum >= 0:
        low = max(low, field.minimum / 2)
    if field.counts_back:
        high = min(high, field.maximum / 2)
    least, most = closed(field.valid_range)
    return max(low, least), min(high, most)


def known_codes(field: Field, shapes: Mapping[str, Shape]) -> list[float] | None:
    """Return the values of a number that is really a code. One between them has no known risk."""
    shape = shapes.get(field.name)
    if field.kind != "number" or shape is None or shape.shape != "ordered":
        return None
    return sorted(shape.ordered_values(field).tolist())


def read_cell(field: Field, value: Any, strict: bool = True) -> float:
    """Return the value's cell of the field matrix, or raise ValueError with the cause."""
    if value is None:
        return math.nan
    if field.kind == "category":
        word = read_word(field, value, strict)
        return math.nan if word is None else field.category_codes.get(category_key(word), UNSEEN)
    if field.kind == "list":
        return math.nan if check_records(value, field) is None else 0.0
    if field.special_codes and (infinity := read_infinity(value)) in field.special_codes:
        return infinity
    _check_single(field, value, strict)
    return read_day(value, strict) if field.kind == "date" else _read_number(field, value)


def check_records(value: Any, field: Field | None = None) -> list[dict[str, Any]] | None:
    """Return a list's records, or raise ValueError. A record may leave out what is null.

    A list of which no field is known may have any.
    """
    known = field.record_names if field else frozenset()
    records = records_in(value, known)
    for number, record in enumerate(records or (), 1):
        if known and not record.keys() <= known:
            name = next(name for name in record if name not in known)
            has = f"Its fields are {listed(sorted(known))}"
            raise ListError(f"record {number} has the unknown field {name[:200]!r}. {has}")
        for name, cell in record.items():
            if type(cell) not in _PLAIN_TYPES and is_too_long(str(cell)):
                raise ListError(f"record {number}: {unreadable(name[:200], cell, TOO_LONG)}")
        for one in field.fields if field else ():
            try:
                read_cell(one, cell := record.get(one.name))
            except ValueError as cause:
                raise ListError(f"record {number}: {unreadable(one.name, cell, cause)}") from None
    return records


def read_word(field: Field, value: Any, strict: bool = True) -> Word | None:
    """Return a category without its outer spaces, or None if it is a spelling of missing."""
    _check_single(field, value, strict)
    if isinstance(value, str):
        return field.spelling.read_category(value)
    is_a_stray_truth = isinstance(value, bool) and category_key(value) not in field.category_codes
    if is_a_stray_truth and field.categories and strict:
        raise ValueError("it is not one of the field's categories")
    return value


def is_too_long(text: str) -> bool:
    # No character takes more than four bytes.
    return len(text) > LONGEST_VALUE // 4 and len(text.encode(errors="replace")) > LONGEST_VALUE


def unreadable(name: str, value: Any, cause: object) -> str:
    if isinstance(cause, ListError):
        return f"In {name!r}, {cause}"
    return f"{name!r} cannot be {brief(value)}: {cause}"


def _check_single(field: Field, value: Any, strict: bool) -> None:
    if isinstance(value, str):
        if strict and is_too_long(value) and value not in field.categories:
            raise ValueError(TOO_LONG)
    elif isinstance(value, list | dict):
        raise ValueError(f"it must be a single {field.kind}")
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError("it is not a finite number")


def _read_number(field: Field, value: bool | float | str) -> float:
    if field.flag and (truth := read_flag(value)) is not None:
        return float(truth)
    if isinstance(value, bool):
        raise ValueError("it is not a number")
    if isinstance(value, str):
        number = field.spelling.read_number(value)
        return math.nan if number is None else number
    try:
        return float(value)
    except OverflowError:
        raise ValueError("it is not a finite number") from None


def _property(field: Field, codes: list[float] | None) -> dict[str, Any]:
    nulls = "Null is known" if field.nullable else "Null is never approved"
    if field.kind == "category":
        return {
            "type": ["string", "number", "boolean", "null"],
            "description": f"A category; one not listed here is never approved. {nulls}.",
            "examples": list(field.categories),
        }
    if field.kind == "date":
        return {"type": ["string", "null"], "description": f"A date, as 2026-01-31. {nulls}."}
    if field.kind == "list":
        limit = f"Up to {MOST_RECORDS:,} records. A field that one leaves out is null."
        return _list_property(field, {one.name: _property(one, None) for one in field.fields}) | {
            "description": f"{limit} {nulls}."
        }
    low, high = usual_range(field)
    flag = ["boolean"] if field.flag else []
    usual = f"; outside {low:g} to {high:g} it is never approved" if low <= high else ""
    if nines := [number_text(code) for code in field.suspected_codes if low <= code <= high]:
        usual += f", nor at {' or '.join(nines)}"
    examples: Iterable[float | str] = [field.example]
    if codes is not None:
        usual, examples = "; it is a code, and one not listed here is never approved", codes
    described: dict[str, Any] = {
        "type": ["number", "string", *flag, "null"],
        "description": f"A number, or one spelled as in the training file{usual}. {nulls}.",
        "examples": [*map(_plain, examples), *map(_plain, field.special_codes)],
    }
    return _with_valid_range(described, field)


def _list_property(field: Field, read: Mapping[str, Any]) -> dict[str, Any]:
    record = {
        "type": "object",
        "properties": {name: read.get(name, {}) for name in field.record_fields},
        "additionalProperties": not field.record_fields,
    }
    return {"type": ["array", "string", "null"], "maxItems": MOST_RECORDS, "items": record}


def _input_property(field: Field) -> dict[str, Any]:
    what = "A date, as 2026-01-31" if field.kind == "date" else f"A {field.kind}"
    described: dict[str, Any] = {
        "type": _property(field, None)["type"],
        "description": f"{what}, for the policy and never scored. If absent, it is null.",
    }
    if field.kind == "list":
        described |= _list_property(field, {one.name: _input_property(one) for one in field.fields})
    if field.categories:
        described["description"] += " One not listed here is never approved."
    if examples := [*field.categories, *map(_plain, field.special_codes)]:
        described["examples"] = examples
    return _with_valid_range(described, field)


def _with_valid_range(described: dict[str, Any], field: Field) -> dict[str, Any]:
    if field.valid_range != (None, None):
        described["description"] += f" Its valid range is {range_text(field.valid_range)}."
        described["x-valid-range"] = [end and _plain(end) for end in field.valid_range]
    return described


def _example(field: Field) -> Any:
    return json.loads(str(field.example)) if field.kind == "list" else _plain(field.example)


def _plain(value: float | str) -> int | float | str:
    if value in INFINITIES:
        return str(as_written(float(value)))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def brief(value: Any) -> str:
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= 40 else text[:37] + "..."
