"""What the log keeps of an applicant: only the columns that something will read.

They are the version's fields, the policy's inputs, the challenger's fields, the protected columns
that live fairness reads, the term that the curves need, and the column that keeps a customer in
one fold when training again.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from operator import countOf
from typing import Any

import orjson
import polars as pl
import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from riskplane.app.common.errors import Conflict
from riskplane.app.common.request_values import LONGEST_LABEL, Reference
from riskplane.app.decisions.applicants import MatrixRow
from riskplane.app.ingest.applicants import ApplicantFile, Chunk
from riskplane.app.ingest.names import find_column, name_key
from riskplane.app.registry.versions import get_version
from riskplane.models.errors import InputError
from riskplane.models.fields.contract import (
    TOO_LONG,
    Contract,
    check_records,
    is_too_long,
    unreadable,
)
from riskplane.models.fields.schema import InputSchema
from riskplane.models.parsing.nesting import records_in
from riskplane.models.parsing.table import unnamed

_REFERENCE = "reference"
_AS_REFERENCE: TypeAdapter[str] = TypeAdapter(Reference)


def read_later(
    connection: sa.Connection, name: str, number: int, challenger: int | None
) -> set[str]:
    """Return the columns that the challenger, monitoring and training again read from the log."""
    names: set[str] = set()
    with suppress(Conflict):  # A damaged report must not stop its version from deciding.
        version = get_version(connection, name, number)
        names.update(version.report.data.protected)
        names.update(filter(None, [version.spec.get("group_column")]))
        if curves := version.report.curves:
            names.add(curves.term_column)
    if challenger is not None:
        with suppress(Conflict):
            names.update(get_version(connection, name, challenger).input_schema.known)
    return names


def default_reference(columns: Collection[str], schema: InputSchema) -> str | None:
    """Return the column that is called `reference`, unless the model has it as a field."""
    if _REFERENCE in map(name_key, schema.known):
        return None
    alike = (name for name in columns if name_key(name) == _REFERENCE)
    return _REFERENCE if _REFERENCE in columns else next(alike, None)


def can_be_logged(value: Any) -> bool:
    """Say whether a value that no contract reads is short, or is a list within the limits."""
    if not is_too_long(str(value)):
        return True
    try:
        return bool(check_records(value))
    except ValueError:
        return False


class LoggedColumns:
    def __init__(self, contract: Contract, matrix_row: MatrixRow, others: Collection[str]) -> None:
        """Take the contract's columns, and the `others` that `read_later` returns."""
        self._contract, self.matrix_row = contract, matrix_row
        checked = {*contract.schema.names, *contract.inputs}
        self.names = frozenset({*checked, *contract.schema.known, *others})
        self._unchecked = sorted((self.names & contract.accepted) - checked)
        self._reference = default_reference(sorted(contract.accepted), contract.schema)
        self._lists = {one.name for one in contract.lists}
        self.has_checks = bool(self._unchecked or self._reference)

    def reads(self, name: str) -> bool:
        return name in self.names or name == self._reference

    def check(self, applicant: Mapping[str, Any], reference: str | None) -> str | None:
        """Check the logged columns that the contract never reads, and return the reference.

        That is the one given, or else the applicant's own.
        """
        flat = self._contract.flat(applicant) if self._unchecked else {}
        for name in self._unchecked:
            if not can_be_logged(flat.get(name)):
                raise InputError(unreadable(name, flat[name], TOO_LONG) + ".")
        if (
            reference
            or not self._reference
            or (sent := applicant.get(self._reference)) in (None, "")
        ):
            return reference
        try:
            return _AS_REFERENCE.validate_python(sent).strip() or None
        except ValidationError:
            cause = f"a reference is a whole number, or a text of up to {LONGEST_LABEL} characters"
            raise InputError(unreadable(self._reference, sent, cause) + ".") from None

    def as_json(self, applicant: Mapping[str, Any], held: Set[str] = frozenset()) -> str:
        """Return a request's applicant, less what nothing reads and what the matrix gives back.

        The caller may already know that it gives back the fields `held`.
        """
        if applicant.keys() <= held:
            return "{}"
        if not applicant.keys() <= self.names:
            flat = self._contract.flat(applicant)
            if not flat.keys() <= self.names:
                applicant = {name: value for name, value in flat.items() if name in self.names}
        holds = self.matrix_row.holds
        if self._lists:  # One may have been sent as JSON text.
            applicant = {
                n: _decoded(one) if n in self._lists else one for n, one in applicant.items()
            }
        rest = {
            name: one for name, one in applicant.items() if not (name in held or holds(name, one))
        }
        # orjson is far quicker, but refuses integers past 64 bits and writes infinity as null.
        with suppress(orjson.JSONEncodeError):
            nulls = (text := orjson.dumps(rest)).count(b"null")
            if not nulls or nulls == countOf(rest.values(), None):
                return text.decode()
        return to_json(rest, inf_nan_mode="strings").decode()

    def in_file(self, file: ApplicantFile) -> dict[str, str]:
        """Return the logged columns that the file does not read, each with its name there."""
        free = file.other_columns
        wanted = sorted(self.names.difference(file.read_names))
        found = {name: find_column(name, free, self.names) for name in wanted}
        return {name: column for name, column in found.items() if column is not None}


class LoggedRows:
    """A file's fields and inputs are logged as they were read, and its other columns as text.

    A field that only the challenger scores is logged as read too. Alone, its text could be misread:
    it takes the whole column to tell whether `1.234` is about one or about a thousand.
    """

    def __init__(
        self,
        file: ApplicantFile,
        as_text: Mapping[str, str],
        schema: InputSchema,
        matrix_row: MatrixRow,
        challenger: InputSchema | None,
    ) -> None:
        self._as_text, self._matrix_row, self._lists = as_text, matrix_row, file.list_names
        self._challengers_chunks: Iterator[Chunk] | None = None
        if challenger and (extra := [f for f in challenger.fields if f.name in as_text]):
            # A challenger never fails a file. Its own entry will say what it lacked.
            with suppress(InputError):
                own = InputSchema(fields=tuple(extra), unscored=schema.names)
                self._challengers_chunks = file.read_as(own).chunks()

    def as_json(self, chunk: Chunk, positions: Iterable[int]) -> list[str]:
        """Return the rows at these positions as JSON. Call it for each chunk, in order."""
        texts = {name: chunk.original.get_column(there) for name, there in self._as_text.items()}
        columns = {one.name: one for one in chunk.fields if not self._is_held(one)} | texts
        lines = _json_lines(columns) if columns else ["{}"] * chunk.fields.height
        if self._challengers_chunks is not None:
            extra, as_text = next(self._challengers_chunks), lines
            lines = _json_lines(columns | extra.fields.to_dict())
            for position in extra.errors:
                lines[position] = as_text[position]
        if self._lists:
            return [self._with_lists(lines[position]) for position in positions]
        return [lines[position] for position in positions]

    def _with_lists(self, line: str) -> str:
        """A file has its lists as JSON text, and the log has them as a request would."""
        applicant = orjson.loads(line)
        lists = {name: _decoded(applicant[name]) for name in self._lists}
        return to_json(applicant | lists, inf_nan_mode="strings").decode()

    def _is_held(self, column: pl.Series) -> bool:
        cells = unnamed(column)
        values = [cells.min(), cells.max()] if cells.dtype == pl.Float64 else cells.unique()
        return all(self._matrix_row.holds(column.name, value) for value in values)


def _decoded(value: Any) -> Any:
    with suppress(ValueError):
        return records_in(value) if isinstance(value, str) else value
    return value


def _json_lines(columns: dict[str, pl.Series]) -> list[str]:
    return pl.DataFrame(columns).write_ndjson().split("\n")
