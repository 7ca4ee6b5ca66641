"""Parquet files. Their cells become text too, so that they are read exactly as a CSV's are."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.parquet as pq  # type: ignore[import-untyped]

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.batches import (
    BATCH_CELLS,
    Reading,
    TableStream,
    cell_columns,
    numbered,
    numbers_text,
)
from riskplane.app.ingest.notices import Notices, names_listed
from riskplane.models.errors import InputError

_UNREADABLE = "The Parquet file cannot be read: it is damaged, cut short or encrypted."
_READ_ERRORS = (pa.ArrowException, pl.exceptions.PolarsError, OSError, UnicodeError)


def read_parquet(path: Path, reading: Reading) -> TableStream:
    limits = reading.limits
    try:
        metadata = pq.read_metadata(path)
        empty = _flat(pa.Table.from_batches([], metadata.schema.to_arrow_schema()))
    except _READ_ERRORS as error:
        raise InputError(_UNREADABLE) from error
    limits.check_shape(metadata.num_rows, empty.num_columns)
    groups = (metadata.row_group(group) for group in range(metadata.num_row_groups))
    limits.check_bytes(sum(group.total_byte_size for group in groups), "Unpacked, the file")
    names = plain_columns(empty, reading.notices).column_names
    if not names:
        raise InputError("The Parquet file has no column of plain values.")
    return TableStream(names, _batches(path, names, limits))


def _batches(path: Path, names: list[str], limits: Limits) -> Iterator[pl.DataFrame]:
    rows = size = 0
    try:
        # As dictionaries, long strings that repeat are measured before they are ever copied out.
        with pq.ParquetFile(path, read_dictionary=names, pre_buffer=False) as file:
            for batch in file.iter_batches(BATCH_CELLS // len(names) + 1, use_threads=False):
                plain = plain_columns(pa.Table.from_batches([batch]), Notices())
                cells = as_cells(pl.DataFrame(plain.rename_columns(cell_columns(len(names)))))
                size += sum(cells.select(pl.all().str.len_bytes().cast(pl.Int64).sum()).row(0))
                limits.check_bytes(size, "Unpacked, the file")
                yield numbered(cells, rows + 1)
                rows += cells.height
    except _READ_ERRORS as error:
        raise InputError(_UNREADABLE) from error


def plain_columns(table: pa.Table, notices: Notices) -> pa.Table:
    """Return the columns of single values, with those inside records."""
    flat = _flat(table)
    if lists := [field.name for field in flat.schema if pa.types.is_nested(field.type)]:
        notices.add(f"Skipped columns that hold lists: {names_listed(lists)}.")
    kinds = enumerate(flat.schema.types)
    return flat.select([at for at, kind in kinds if not pa.types.is_nested(kind)])


def as_cells(typed: pl.DataFrame) -> pl.DataFrame:
    return typed.select(_text(name, dtype) for name, dtype in typed.schema.items())


def _flat(table: pa.Table) -> pa.Table:
    """Turn a record's fields into columns, named as in nested JSON: `bureau.arrears`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _text(name: str, dtype: pl.DataType) -> pl.Expr:
    column = pl.col(name)
    if dtype.is_float() or dtype.is_decimal():
        return numbers_text(column)
    if dtype == pl.Duration:
        return pl.format("{} days", numbers_text(column.dt.total_days(fractional=True))).alias(name)
    return column.cast(pl.String)
