"""Read a file to be scored. The model gives each column's name, kind and spelling."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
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
from riskplane.app.ingest.lists import faults_in, lists_or_null
from riskplane.app.ingest.names import find_column, positional_name
from riskplane.app.ingest.notices import Notices, counted, names_listed, quoted
from riskplane.app.ingest.numbers import shared_mark
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.text_table import TextTable, open_table
from riskplane.models.errors import InputError
from riskplane.models.fields.schema import Field, InputSchema

_CHUNK_ROWS = 20_000
_CHUNK_CELLS = 1_000_000
_FAULTS_NAMED = 10

Reader = Callable[[pl.DataFrame], Parsed]


@dataclass(frozen=True)
class Chunk:
    original: pl.DataFrame
    """The user's own cells as text, in every column."""
    fields: pl.DataFrame
    """The model's fields, then the inputs that the file has: Float64, String or Date.

    A list stays JSON text, and is read as a request's is.
    """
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
        self._options = options
        sources = match_fields(file.header, file.columns, file.notices, schema, inputs)
        if absent := [name for name in amounts if name not in file.columns]:
            raise InputError(
                f"The file has no column {names_listed(absent)}. "
                f"It has {names_listed(list(file.columns))}."
            )
        fields = [(f, sources[f.name]) for f in (*schema.fields, *inputs) if f.name in sources]
        of_amounts = {name: file.columns[name] for name in amounts}
        numbers = [at for one, at in fields if one.kind == "number"]
        surveys = {at: NumberSurvey() for at in (*numbers, *of_amounts.values())}
        for batch in file.whole_rows(list(surveys)):
            for at, survey in surveys.items():
                survey.add(batch[at])
        # Only the model's fields count, so that asking for an amount or an input changes no score.
        scored = (surveys[sources[one.name]] for one in schema.fields if one.kind == "number")
        file_mark = shared_mark((survey.formats.mark for survey in scored), file.delimiter)

        def reader(field: Field, at: str) -> tuple[str, str, Reader]:
            """Return the field's name, its column in the batches, and what reads it from one."""
            if field.kind == "number":
                number = NumberReader(field, surveys[at], file, options.decimal, file_mark)
                return field.name, at, partial(number.read, at)
            if field.kind == "category":
                return field.name, at, partial(read_categories, field, file, at)
            if field.kind == "list":
                return field.name, at, lambda batch: (lists_or_null(batch[at]), {})
            cells = pl.concat(batch[at].unique() for batch in file.whole_rows([at]))
            dates = DateReader(field.name, cells, options, file.notices)
            return field.name, at, lambda batch: dates.read(batch[at])

        self._fields = [reader(field, at) for field, at in fields]
        self._lists = [field for field, _ in fields if field.kind == "list"]
        self._amounts = [reader(surveys[at].amount_field(n), at) for n, at in of_amounts.items()]
        self.list_names = [field.name for field in self._lists]
        self.rows = file.rows
        self.columns = list(file.columns)
        self.read_names = list(sources)
        read = set(sources.values())
        self.other_columns = [name for name, at in file.columns.items() if at not in read]
        self.warnings = file.notices.texts()

    def chunks(self) -> Iterator[Chunk]:
        rows = min(_CHUNK_ROWS, _CHUNK_CELLS // len(self.columns) + 1)
        for batch in self._file.batches():
            for part in batch.iter_slices(rows):
                yield self._read(part)

    def read_as(self, schema: InputSchema) -> "ApplicantFile":
        """Return the same rows, in the same chunks, for another model."""
        return ApplicantFile(self._file, schema, self._options)

    def _read(self, batch: pl.DataFrame) -> Chunk:
        faults: defaultdict[int, list[str]] = defaultdict(list)
        texts = pl.DataFrame(self._file.as_written(batch[at]) for at in self._file.columns.values())

        def values(name: str, column: str, read: Reader) -> pl.Series:
            (found, causes), cells = read(batch), texts[column]
            for at, cause in causes.items():
                faults[at].append(f"{quoted(name)} is {quoted(cells[at].strip())}: {cause}.")
            return found

        fields = {name: values(name, at, read) for name, at, read in self._fields}
        for field in self._lists:
            for at, fault in faults_in(field, fields[field.name]).items():
                faults[at].append(fault)
        amounts = {}
        for name, column, read in self._amounts:
            numbers = values(name, column, read)
            shares = (numbers / 100).round(15)  # Dividing alone makes 45.3% 0.45299999999999996.
            amounts[name] = shares.zip_with(batch[column].str.contains("[%％]"), numbers)
        errors = {at: _row_error(causes) for at, causes in faults.items()}
        for at in batch[ODD_WIDTH].is_not_null().arg_true():
            errors[at] = self._file.why_unreadable(batch[ROW][at], batch[ODD_WIDTH][at])
        original = texts.select(pl.all().replace("", None))
        original.columns = self.columns
        return Chunk(original, pl.DataFrame(fields), errors, pl.DataFrame(amounts))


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


def match_fields(
    header: Sequence[str],
    columns: Mapping[str, str],
    notices: Notices,
    schema: InputSchema,
    inputs: Sequence[Field] = (),
) -> dict[str, str]:
    """Return where each field and input is in the batches. An absent input is null."""
    names = list(columns)
    given = {name: header[int(at)].strip() for name, at in columns.items()}
    whose = dict.fromkeys(schema.names, "model") | {one.name: "policy" for one in inputs}
    known = {*whose, *schema.unscored}
    claimed, strangers = set(known), set(names) - known
    sources = {}
    for field, owner in whose.items():
        if (name := find_column(field, names, claimed)) is None:
            continue
        if given[name] and any(given[other] == given[name] for other in strangers - {name}):
            raise InputError(f"The file has more than one column called {quoted(given[name])}.")
        if name != field:
            notices.add(f"Column {quoted(name)} is read as the {owner}'s {quoted(field)}.")
        claimed.add(name)
        sources[field] = columns[name]
    if absent := [field for field in schema.names if field not in sources]:
        raise InputError(
            f"The file lacks columns that the model needs: {names_listed(absent)}. "
            f"It has {names_listed(names)}. If those are not its names, set `header_row` or "
            "`delimiter`.",
            field="header_row",
        )
    if absent := [quoted(one.name) for one in inputs if one.name not in sources]:
        notices.add(
            f"The file has no column for the policy's input {' or '.join(absent)}. "
            "An applicant is referred if a rule needs such a value."
        )
    if not any(header):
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
