"""A logged applicant, which the log keeps in two parts so that it keeps no value twice.

The column `inputs` is the applicant's row of the field matrix. The column `applicant` is JSON of
whatever that row cannot give back as it was sent, such as `"83.70%"` or a policy's input. Where
both have a value the JSON counts, so an entry that holds the whole applicant reads the same way.
"""

import json
import math
import struct
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from riskplane.app.common.errors import Conflict
from riskplane.app.db.tables import Row, decisions
from riskplane.app.registry.versions import get_input_schema
from riskplane.models.fields.contract import LARGEST_EXACT, read_cell
from riskplane.models.fields.schema import Field, InputSchema

APPLICANT_COLUMNS = decisions.c["model", "version", "inputs", "applicant"]


class MatrixRow:
    """The values of an applicant that a version's row of the field matrix gives back.

    Stored entries rely on this rule, so it may never hold less. A name with a dot is never held,
    because its value may have been sent inside an object.
    """

    def __init__(self, schema: InputSchema) -> None:
        self._layout = struct.Struct(f"<{len(schema.fields)}d")
        self._fields = {
            at: field
            for at, field in enumerate(schema.fields)
            if not field.expression and "." not in field.name
        }
        fields = self._fields.values()
        self.numbers = frozenset(field.name for field in fields if field.kind == "number")
        self._words = {one.name: _own_words(one) for one in fields if one.kind == "category"}

    def holds(self, name: str, value: Any) -> bool:
        kind = type(value)
        if name in self.numbers:
            return value is None or (kind in (int, float) and abs(value) < LARGEST_EXACT)
        return name in self._words and (
            value is None or (kind is str and value in self._words[name])
        )

    def applicant(self, row: Row) -> dict[str, Any]:
        """Put together the applicant of a row with `APPLICANT_COLUMNS`."""
        rest: dict[str, Any] = json.loads(row.applicant)
        if len(row.inputs) != self._layout.size:  # It is damaged, and monitoring counts it so.
            return rest
        cells = self._layout.unpack(row.inputs)
        return {
            field.name: rest[field.name] if field.name in rest else _as_sent(field, cells[at])
            for at, field in self._fields.items()
        } | rest


class ApplicantReader:
    """Reads the applicants of these rows, whichever versions decided on them."""

    def __init__(self, connection: sa.Connection, rows: Iterable[Row]) -> None:
        self._matrix_rows = {}
        for version in {(row.model, row.version) for row in rows}:
            schema = InputSchema(fields=())
            with suppress(Conflict):  # A damaged version must not hide the rest of its decisions.
                schema = get_input_schema(connection, *version)
            self._matrix_rows[version] = MatrixRow(schema)

    def read(self, row: Row) -> dict[str, Any]:
        return self._matrix_rows[row.model, row.version].applicant(row)


def _own_words(field: Field) -> frozenset[str]:
    """Return the categories that read as their own position, and not as null or as another."""
    return frozenset(
        word for at, word in enumerate(field.categories) if read_cell(field, word) == at
    )


def _as_sent(field: Field, cell: float) -> float | str | None:
    if math.isnan(cell):
        return None
    if field.kind == "category":
        return field.categories[int(cell)] if 0 <= cell < len(field.categories) else None
    is_minus_zero = cell == 0 and math.copysign(1, cell) < 0
    return int(cell) if cell.is_integer() and not is_minus_zero else cell
