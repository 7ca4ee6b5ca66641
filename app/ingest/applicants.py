"""Read a file to be scored. The model gives each column's name, kind and spelling."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.batches import ODD_WIDTH, ROW
from riskplane.app.ingest.field_readers import (
    DateReader,
    NumberReader,
    NumberSurvey,
    Parsed,
    read_categories,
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
    """An open file whose columns have been matched to a model's fields."""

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
        self._numbers, self._amounts = self._number_readers(amounts)
        self._dates = {
            one.name: self._date_reader(one) for one in self._fields if one.kind == "date"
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
        """Return the same rows, in the same chunks, for another model."""
        return ApplicantFile(self._file, schema, self._options)

    def _date_reader(self, field: Field) -> DateReader:
        batches = self._file.whole_rows([self._sources[field.name]])
        cells = pl.concat(batch.to_series().unique() for batch in batches)
        return DateReader(field.name, cells, self._options, self._file.notices)

    def _number_readers(
        self, amounts: Sequence[str]
    ) -> tuple[dict[str, NumberReader], dict[str, NumberReader]]:
        """Return the readers of the number fields and those of the amounts, each by name."""
        fields = [(one, self._sources[one.name]) for one in self._fields if one.kind == "number"]
        of_amounts = {name: self._file.columns[name] for name in amounts}
        surveys = {column: NumberSurvey() for _, column in (*fields, *of_amounts.items())}
        for batch in self._file.whole_rows(list(surveys)):
            for column, survey in surveys.items():
                survey.add(batch[column])
        # Only the model's fields count, so that asking for an amount or an input changes no score.
        scored = (surveys[at] for one, at in fields if one.name in self._schema.names)
        file_mark = shared_mark((survey.formats.mark for survey in scored), self._file.delimiter)

        def reader(field: Field, at: str) -> NumberReader:
            return NumberReader(field, surveys[at], self._file, self._options.decimal, file_mark)

        return (
            {field.name: reader(field, at) for field, at in fields},
            {name: reader(surveys[at].amount_field(name), at) for name, at in of_amounts.items()},
        )

    def _read_field(self, field: Field, batch: pl.DataFrame) -> Parsed:
        column = self._sources[field.name]
        if field.kind == "number":
            return self._numbers[field.name].read(batch, column)
        if field.kind == "date":
            return self._dates[field.name].read(batch[column])
        cells = self._file.as_written(batch[column])
        return read_categories(field, cells, self._file.labels.get(column, {}))

    def _read(self, batch: pl.DataFrame) -> Chunk:
        faults: defaultdict[int, list[str]] = defaultdict(list)

        def note(name: str, cells: pl.Series, causes: dict[int, str]) -> None:
            for at, cause in causes.items():
                faults[at].append(f"{quoted(name)} is {quoted(cells[at].strip())}: {cause}.")

        texts = pl.DataFrame(
            [self._file.as_written(batch[at]) for at in self._file.columns.values()]
        )
        values, amounts = {}, {}
        for field in self._fields:
            values[field.name], causes = self._read_field(field, batch)
            note(field.name, texts[self._sources[field.name]], causes)
        for name, reader in self._amounts.items():
            column = self._file.columns[name]
            numbers, causes = reader.read(batch, column)
            shares = (numbers / 100).round(15)  # Dividing alone makes 45.3% 0.45299999999999996.
            amounts[name] = shares.zip_with(batch[column].str.contains("[%％]"), numbers)
            note(name, texts[column], causes)
        errors = {at: _row_error(causes) for at, causes in faults.items()}
        for at in batch[ODD_WIDTH].is_not_null().arg_true():
            errors[at] = self._file.why_unreadable(batch[ROW][at], batch[ODD_WIDTH][at])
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
    """Open a file to be scored. `amounts` names further columns of numbers, such as exposure.

    `inputs` are the policy's, which the model does not score. The file may lack them.
    """
    with open_table(path, options, limits, expected=schema.names) as file:
        yield ApplicantFile(file, schema, options, amounts, inputs)


def _row_error(faults: list[str]) -> str:
    if (more := len(faults) - _FAULTS_NAMED) > 0:
        faults = [*faults[:_FAULTS_NAMED], f"{counted(more, 'more field')} cannot be read."]
    return " ".join(dict.fromkeys(faults))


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
            f"It has {names_listed(names)}. If those are not its names, set `header_row` or "
            "`delimiter`.",
            field="header_row",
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
