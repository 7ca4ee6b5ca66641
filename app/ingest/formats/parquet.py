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
from riskplane.models.parsing.table import as_lists, unnamed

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
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    limits.check_bytes(sum(group.total_byte_size for group in groups), "Unpacked, the file")
    # A row with a list has more values than the table has columns.
    values = sum(one.column(at).num_values for one in groups for at in range(one.num_columns))
    limits.check_bytes(values, "Unpacked, the file")
    batch_rows = BATCH_CELLS * metadata.num_rows // max(values, 1) + 1
    names = plain_columns(empty, reading.notices).column_names
    if not names:
        raise InputError("The Parquet file has no column of plain values.")
    return TableStream(
        names, _batches(path, [one.path for one in metadata.schema], batch_rows, limits)
    )


def _batches(
    path: Path, leaves: list[str], batch_rows: int, limits: Limits
) -> Iterator[pl.DataFrame]:
    rows = size = 0
    try:
        # As dictionaries, long strings that repeat are measured before they are ever copied out.
        with pq.ParquetFile(path, read_dictionary=leaves, pre_buffer=False) as file:
            for batch in file.iter_batches(batch_rows, use_threads=False):
                plain = plain_columns(pa.Table.from_batches([batch]), Notices())
                typed = pl.DataFrame(plain.rename_columns(cell_columns(plain.num_columns)))
                in_lists = sum(_json_bytes(one) for one in typed if one.dtype.is_nested())
                limits.check_bytes(size + in_lists, "Unpacked, the file")
                cells = as_cells(typed)
                size += sum(cells.select(pl.all().str.len_bytes().cast(pl.Int64).sum()).row(0))
                limits.check_bytes(size, "Unpacked, the file")
                yield numbered(cells, rows + 1)
                rows += cells.height
    except _READ_ERRORS as error:
        raise InputError(_UNREADABLE) from error


def plain_columns(table: pa.Table, notices: Notices) -> pa.Table:
    """Return the columns of single values, with those inside records, and the lists of records."""
    flat = _flat(table)
    kept = [not pa.types.is_nested(kind) or holds_records(kind) for kind in flat.schema.types]
    if lists := [name for name, keep in zip(flat.column_names, kept, strict=True) if not keep]:
        notices.add(f"Skipped columns whose lists hold no records: {names_listed(lists)}.")
    return flat.select([at for at, keep in enumerate(kept) if keep])


def holds_records(kind: pa.DataType) -> bool:
    """Lists that are all empty have values of no type."""
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and (pa.types.is_struct(kind.value_type) or pa.types.is_null(kind.value_type))


def as_cells(typed: pl.DataFrame) -> pl.DataFrame:
    texts = [_lists_as_json(one).alias(one.name) for one in typed if one.dtype.is_nested()]
    typed = typed.with_columns(texts)
    return typed.select(_text(name, dtype) for name, dtype in typed.schema.items())


def _flat(table: pa.Table) -> pa.Table:
    """Turn a record's fields into columns, named as in nested JSON: `bureau.arrears`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _json_bytes(values: pl.Series) -> int:
    """Return what the names and the texts inside lists will take, before JSON repeats them."""
    if values.dtype in (pl.List, pl.Array):
        return _json_bytes(values.explode(empty_as_null=False, keep_nulls=False))
    if values.dtype == pl.Struct:
        return sum(
            len(one.name) * len(one) + _json_bytes(unnamed(one)) for one in values.struct.unnest()
        )
    if values.dtype not in (pl.String, pl.Categorical, pl.Binary):
        return 0
    return int(values.cast(pl.String).str.len_bytes().cast(pl.Int64).sum())


def _lists_as_json(lists: pl.Series) -> pl.Series:
    lists = lists.arr.to_list() if lists.dtype == pl.Array else lists
    records = lists.explode(empty_as_null=False, keep_nulls=False)
    if records.dtype == pl.Struct:
        lists = as_lists(_for_json(records).struct.json_encode(), lists.list.len())
    return "[" + lists.cast(pl.List(pl.String)).list.join(",") + "]"


def _for_json(values: pl.Series) -> pl.Series:
    """Write as a cell's text whatever JSON would lose, as it makes null of infinity."""
    if values.dtype == pl.Struct:
        fields = pl.DataFrame({one.name: _for_json(unnamed(one)) for one in values.struct.unnest()})
        return pl.select(pl.when(values.is_not_null()).then(fields.to_struct())).to_series()
    if values.dtype.is_decimal():  # It would be written as a text.
        return values.cast(pl.String).cast(pl.Float64)
    if values.dtype in (pl.Duration, pl.Binary) or (
        values.dtype.is_float() and values.is_infinite().any()
    ):
        return as_cells(values.to_frame("0")).to_series()
    return values


def _text(name: str, dtype: pl.DataType) -> pl.Expr:
    column = pl.col(name)
    if dtype.is_float() or dtype.is_decimal():
        return numbers_text(column)
    if dtype == pl.Duration:
        return pl.format("{} days", numbers_text(column.dt.total_days(fractional=True))).alias(name)
    return column.cast(pl.String)
