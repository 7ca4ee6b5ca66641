"""Read a portfolio to score: each column's kind comes from the model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.batches import ODD_WIDTH, ROW, as_written, declared_missing
from riskplane.app.ingest.column_kinds import plan_dates
from riskplane.app.ingest.field_readers import (
    NumberField,
    Survey,
    flags_as_digits,
    plan_amount,
    plan_field,
    read_categories,
    with_known_codes,
)
from riskplane.app.ingest.names import find_column, positional_name
from riskplane.app.ingest.notices import counted, names_listed, quoted
from riskplane.app.ingest.numbers import shared_mark
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.text_table import TextTable, open_table
from riskplane.models.errors import InputError
from riskplane.models.fields.schema import Field, InputSchema

_CHUNK_ROWS = 20_000
_CHUNK_CELLS = 1_000_000
_FAULTS_NAMED = 10


@dataclass(frozen=True)
class Chunk:
    original: pl.DataFrame
    """The user's own cells as text, in every column."""
    fields: pl.DataFrame
    """The model's fields, then the inputs that the file has: Float64, String or Date."""
    errors: dict[int, str]
    """Why the rows at these positions must not be scored."""
    amounts: pl.DataFrame
    """The columns that were asked for as amounts: Float64, with 45% as 0.45."""


class ApplicantFile:
    def __init__(
        self,
        file: TextTable,
        schema: InputSchema,
        options: ReadOptions,
        amounts: Sequence[str] = (),
        inputs: Sequence[Field] = (),
    ) -> None:
        self._file = file
        self._schema = schema
        self._options = options
        self._sources = _match_fields(file, schema, inputs)
        self._fields = [one for one in (*schema.fields, *inputs) if one.name in self._sources]
        if absent := [name for name in amounts if name not in file.columns]:
            raise InputError(
                f"The file has no column {names_listed(absent)}. "
                f"It has {names_listed(list(file.columns))}."
            )
        self._numbers, self._amounts = self._plan_numbers(options, amounts)
        self._dates = {
            field.name: plan_dates(file, field.name, self._sources[field.name], options)
            for field in self._fields
            if field.kind == "date"
        }
        self.rows = file.rows
        self.columns = list(file.columns)
        self.read_names = list(self._sources)
        scored = set(self._sources.values())
        self.other_columns = [name for name, at in file.columns.items() if at not in scored]
        self.warnings = file.notices.texts()

    def chunks(self) -> Iterator[Chunk]:
        rows = min(_CHUNK_ROWS, _CHUNK_CELLS // len(self.columns) + 1)
        for batch in self._file.batches():
            for part in batch.iter_slices(rows):
                yield self._read(part)

    def read_as(self, schema: InputSchema) -> "ApplicantFile":
        """The same rows, in the same chunks, for another model."""
        return ApplicantFile(self._file, schema, self._options)

    def _plan_numbers(
        self, options: ReadOptions, amounts: Sequence[str]
    ) -> tuple[dict[str, NumberField], list[NumberField]]:
        """Survey whole columns first, so that a cell reads the same in whichever chunk it falls."""
        fields = [field for field in self._fields if field.kind == "number"]
        surveys = {self._sources[field.name]: Survey() for field in fields}
        of_amounts = {name: self._file.columns[name] for name in amounts}
        extra = {source: Survey() for source in of_amounts.values()}
        for batch in self._file.batches([ODD_WIDTH, *(surveys | extra)]):
            whole = batch.filter(pl.col(ODD_WIDTH).is_null())
            for source, survey in [*surveys.items(), *extra.items()]:
                survey.add(whole[source])
        # Only the model's fields speak, so that asking for an amount or an input changes no score.
        scored = (self._sources[field.name] for field in fields if field.name in self._schema.names)
        marks = (surveys[source].formats.mark for source in scored)
        elsewhere = shared_mark(marks, self._file.delimiter)
        numbers = {
            field.name: plan_field(
                field,
                surveys[self._sources[field.name]],
                stated=options.decimal,
                elsewhere=elsewhere,
                delimiter=self._file.delimiter,
                notices=self._file.notices,
            )
            for field in fields
        }
        return numbers, [
            plan_amount(
                name,
                extra[source],
                stated=options.decimal,
                elsewhere=elsewhere,
                delimiter=self._file.delimiter,
            )
            for name, source in of_amounts.items()
        ]

    def _read(self, batch: pl.DataFrame) -> Chunk:
        def written(column: str) -> pl.Series:
            return batch[column] if self._file.delimiter else as_written(batch[column])

        values: dict[str, pl.Series] = {}
        faults: list[dict[int, str]] = []
        for field in self._fields:
            source = self._sources[field.name]
            if field.kind == "category":
                labels = self._file.labels.get(source, {})
                values[field.name], causes = read_categories(field, written(source), labels)
            elif field.kind == "date":
                values[field.name], causes = self._dates[field.name].read(batch[source])
            else:
                cells = flags_as_digits(batch[source]) if field.flag else batch[source]
                values[field.name], causes = self._numbers[field.name].read(cells)
                if declared_missing(source) in batch.columns:
                    codes = batch[declared_missing(source)]
                    values[field.name] = with_known_codes(field, values[field.name], codes)
            faults.append(causes)
        amounts: dict[str, pl.Series] = {}
        for amount in self._amounts:
            cells = batch[self._file.columns[amount.name]]
            numbers, causes = amount.read(cells)
            shares = (numbers / 100).round(15)  # Dividing alone makes 45.3% 0.45299999999999996.
            amounts[amount.name] = shares.zip_with(cells.str.contains("[%％]"), numbers)
            faults.append(causes)
        errors = _row_errors(faults)
        for at in batch[ODD_WIDTH].is_not_null().arg_true():
            errors[at] = self._file.why_unreadable(batch[ROW][at], batch[ODD_WIDTH][at])
        texts = pl.DataFrame([written(at) for at in self._file.columns.values()])
        original = texts.select(pl.all().replace("", None))
        original.columns = self.columns
        return Chunk(original, pl.DataFrame(values), errors, pl.DataFrame(amounts))


@contextmanager
def open_applicants(
    path: Path,
    schema: InputSchema,
    options: ReadOptions,
    limits: Limits,
    amounts: Sequence[str] = (),
    inputs: Sequence[Field] = (),
) -> Iterator[ApplicantFile]:
    """`amounts` names columns to read as numbers besides, such as each loan's exposure.

    `inputs` are the policy's, which the model does not score. The file may lack them.
    """
    with open_table(path, options, limits, expected=schema.names) as file:
        yield ApplicantFile(file, schema, options, amounts, inputs)


def _row_errors(faults: list[dict[int, str]]) -> dict[int, str]:
    """One message of bounded length for each row, from each column's faults."""
    by_row: dict[int, list[str]] = {}
    for column in faults:
        for at, cause in column.items():
            by_row.setdefault(at, []).append(cause)
    for causes in by_row.values():
        if (more := len(causes) - _FAULTS_NAMED) > 0:
            causes[_FAULTS_NAMED:] = [f"{counted(more, 'more field')} cannot be read."]
    return {at: " ".join(dict.fromkeys(causes)) for at, causes in by_row.items()}


def _match_fields(file: TextTable, schema: InputSchema, inputs: Sequence[Field]) -> dict[str, str]:
    """Return where each field and input is in the batches. An absent input is null."""
    names = list(file.columns)
    whose = dict.fromkeys(schema.names, "model") | {one.name: "policy" for one in inputs}
    known = {*whose, *schema.unscored}
    claimed = set(known)
    sources = {}
    for field, owner in whose.items():
        if (name := find_column(field, names, claimed)) is None:
            continue
        given = file.given_name(name)
        if given and any(file.given_name(other) == given for other in set(names) - known - {name}):
            raise InputError(f"The file has more than one column called {quoted(given)}.")
        if name != field:
            file.notices.add(f"Column {quoted(name)} is read as the {owner}'s {quoted(field)}.")
        claimed.add(name)
        sources[field] = file.columns[name]
    if absent := [field for field in schema.names if field not in sources]:
        raise InputError(
            f"The file lacks columns that the model needs: {names_listed(absent)}. "
            f"It has {names_listed(names)}."
        )
    for one in inputs:
        if one.name not in sources:
            file.notices.add(
                f"The file has no column for the policy's input {quoted(one.name)}, so it is null. "
                "An applicant is referred if a rule needs it."
            )
    if not any(file.header):
        _require_same_positions(len(names), schema)
    return sources


def _require_same_positions(width: int, schema: InputSchema) -> None:
    """Without a header, a column more or less would shift the others unnoticed."""
    trained = len(schema.fields) + len(schema.unscored)
    never_scored = [name for name in schema.unscored if name not in schema.known]
    only_lacks_outcome = width == trained - 1 and never_scored == [positional_name(width)]
    if width != trained and not only_lacks_outcome:
        raise InputError(
            f"The file has no header and {width} columns, where the training file had {trained}. "
            "Give it the same columns, or a header with the model's names for them."
        )
