"""Read a frame to be scored. The result is that of the same frame saved as a Parquet file.

A column that leaves nothing to interpret goes straight into the field matrix: finite numbers, real
dates, or categories just as the model spells them. Any other goes through the readers of files.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from riskplane.app.common.limits import NO_LIMITS
from riskplane.app.ingest.applicants import ApplicantFile, match_fields
from riskplane.app.ingest.batches import BATCH_CELLS, Reading, TableStream, cell_columns, numbered
from riskplane.app.ingest.formats.detection import without_nul
from riskplane.app.ingest.formats.parquet import as_cells, plain_columns
from riskplane.app.ingest.names import unique_names
from riskplane.app.ingest.notices import Notices, quoted
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.text_table import TextTable
from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError
from riskplane.models.fields.contract import ALL_NULL, read_cell
from riskplane.models.fields.records import Lists
from riskplane.models.fields.schema import Field, InputSchema
from riskplane.models.parsing.table import are_unreal, unnamed


class FrameRows(NamedTuple):
    matrix: Floats
    errors: dict[int, str]
    """Why the rows at these positions must not be scored."""
    warnings: list[str]
    lists: Lists


class FrameReader:
    """Reads frames as the matrix of one schema."""

    def __init__(self, schema: InputSchema) -> None:
        self._schema = schema
        # A word's position in such an enum is its cell of the matrix.
        self._enums = {
            field.name: pl.Enum(field.categories)
            for field in schema.fields
            if field.categories
            and all(read_cell(field, word) == at for at, word in enumerate(field.categories))
        }

    def read(self, frame: pl.DataFrame) -> FrameRows:
        """Raise InputError if a column is missing, or cannot be read at all."""
        notices, errors = Notices(), dict[int, str]()
        columns = self._columns(frame, notices)
        matrix = np.empty((frame.height, len(columns)))
        unclear = {}
        for at, (field, column) in enumerate(zip(self._schema.fields, columns, strict=True)):
            if (cells := self._as_it_stands(field, column)) is None:
                unclear[at] = column
            else:
                matrix[:, at] = cells
        lists: dict[str, list[Any]] = {
            one.name: [] for one in self._schema.fields if one.kind == "list"
        }
        if unclear:
            errors = self._read_as_file(unclear, matrix, lists, notices)
        empty = np.flatnonzero(np.isnan(matrix).all(axis=1)).tolist()
        # The readers of files match their columns again, and so repeat what was said of the names.
        warnings = list(dict.fromkeys(notices.texts()))
        return FrameRows(matrix, dict.fromkeys(empty, ALL_NULL) | errors, warnings, lists)

    def _columns(self, frame: pl.DataFrame, notices: Notices) -> list[pl.Series]:
        """Return each field's column, under the name that a file would give it."""
        columns = frame.get_columns()
        if any(dtype.is_nested() for dtype in frame.dtypes):
            plain = plain_columns(frame.to_arrow(), notices)
            columns = list(map(pl.Series, plain.column_names, plain.columns))
        header = [column.name.replace("\0", " ") for column in columns]
        names = unique_names(header, notices)
        positions = dict(zip(names, cell_columns(len(names)), strict=True))
        sources = match_fields(header, positions, notices, self._schema)
        return [columns[at].alias(names[at]) for at in map(int, sources.values())]

    def _as_it_stands(self, field: Field, column: pl.Series) -> Floats | None:
        """Return the column's cells of the matrix, or None if any value needs a closer look."""
        dtype, nulls = column.dtype, column.null_count()
        if field.kind == "list":
            return None
        if nulls == len(column):
            return np.full(nulls, np.nan)
        if field.kind == "number":
            # A percentage may have been given as a fraction. A float32 is read by its digits.
            is_exact = (
                dtype.is_integer() or dtype == pl.Float64 or (field.flag and dtype == pl.Boolean)
            )
            if not is_exact or field.spelling.unit == "%":
                return None
            numbers = column.cast(pl.Float64).to_numpy()
            return None if np.isinf(numbers).any() else numbers
        if field.kind == "date":
            if dtype not in (pl.Date, pl.Datetime):
                return None
            days = unnamed(column).dt.date()
            return None if are_unreal(days).any() else field.matrix_column(days)
        is_word = dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean) or dtype.is_integer()
        if not is_word or field.name not in self._enums:
            return None
        words = column.cast(pl.String).cast(self._enums[field.name], strict=False)
        return None if words.null_count() > nulls else words.to_physical().to_numpy()

    def _read_as_file(
        self,
        columns: Mapping[int, pl.Series],
        matrix: Floats,
        lists: Mapping[str, list[Any]],
        notices: Notices,
    ) -> dict[int, str]:
        """Fill in these columns of the matrix and the lists, and return the rows' errors.

        The other columns cannot change how these are read: typed numbers show no decimal mark.
        """
        schema = InputSchema(fields=tuple(self._schema.fields[at] for at in columns))
        cells = pl.DataFrame(_text(column, str(at)) for at, column in enumerate(columns.values()))
        batches = numbered(cells, 1).iter_slices(BATCH_CELLS // len(columns) + 1)
        stream = without_nul(TableStream([column.name for column in columns.values()], batches))
        reading = Reading(ReadOptions(), NO_LIMITS, schema.names, notices)
        first, errors = 0, dict[int, str]()
        for chunk in ApplicantFile(TextTable(stream, reading), schema, reading.options).chunks():
            end = first + chunk.fields.height
            matrix[first:end, list(columns)] = schema.matrix(chunk.fields)
            errors |= {first + row: cause for row, cause in chunk.errors.items()}
            for name, own in lists.items():
                own.extend(chunk.fields.get_column(name))
            first = end
        return errors


def _text(column: pl.Series, name: str) -> pl.Series:
    try:
        return as_cells(column.to_frame(name)).to_series()
    except pl.exceptions.PolarsError:
        raise InputError(
            f"Column {quoted(column.name)} is {column.dtype}, which cannot be read."
        ) from None
