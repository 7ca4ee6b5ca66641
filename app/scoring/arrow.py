"""A batch as an Arrow stream. Each value counts as the same value in JSON would."""

import struct
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]

from riskplane.app.common.errors import Invalid, TooLarge
from riskplane.app.ingest.formats.parquet import holds_records
from riskplane.app.scoring.requests import MOST_APPLICANTS
from riskplane.app.scoring.scorer import Scorer
from riskplane.models.arrays import Floats
from riskplane.models.fields.contract import LARGEST_EXACT
from riskplane.models.parsing.nesting import LONGEST_OBJECT_NAME

_MICROSECONDS_A_DAY = 86_400_000_000
_TEXTS = pa.string(), pa.large_string(), pa.string_view()


class ArrowApplicants:
    def __init__(self, content: bytes, scorer: Scorer, most_bytes: int) -> None:
        """Raise TooLarge if the table would unpack to more than `most_bytes`."""
        self._scorer, self._most_bytes = scorer, most_bytes
        try:
            self.table = table = self._read(content)
            columns = list(_flat(table.column_names, table.columns, scorer.contract.accepted))
        except (pa.ArrowException, OSError, UnicodeError, struct.error) as error:
            raise Invalid(f"The body is not an Arrow stream: {str(error)[:200]}") from None
        self._value_bytes = 8 * table.num_rows * len(columns)
        self._limit_size(self._value_bytes)
        counts = Counter(name for name, _ in columns)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise Invalid(f"The table has more than one column called {repeated[0][:200]!r}.")
        self._columns = dict(columns)

    def column(self, name: str | None, option: str) -> list[Any] | None:
        """Return the values of the column that an option names."""
        if name is not None and name not in self._columns:
            raise Invalid(f"`{option}`: the table has no column {name!r}.", field=option)
        return None if name is None else self._values(name, self._columns[name])

    def applicants(
        self, besides: Collection[str | None]
    ) -> tuple[list[dict[str, Any]], dict[str, Floats]]:
        """Return the `rows` and `numbers` of a `Batch`. The columns `besides` may be unknown."""
        scorer, numbers, others = self._scorer, {}, {}
        for name in self._columns:
            is_accepted = name in scorer.contract.accepted
            if not (scorer.logged.reads(name) if is_accepted else name not in besides):
                continue
            is_held = name in scorer.logged.matrix_row.numbers
            if is_held and (cells := _exact_numbers(self._columns[name])) is not None:
                numbers[name] = cells
            else:
                others[name] = self._values(name, self._columns[name])
        if not others:
            return [{}] * self.table.num_rows, numbers
        return [
            dict(zip(others, row, strict=True)) for row in zip(*others.values(), strict=True)
        ], numbers

    def answered(self, ours: pl.DataFrame) -> bytes:
        """Return the table as a stream, with these columns after its own."""
        added = ours.to_arrow(compat_level=pl.CompatLevel.oldest())
        schema = pa.schema([*self.table.schema, *added.schema])
        table = pa.Table.from_arrays([*self.table.columns, *added.columns], schema=schema)
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, schema) as writer:
            writer.write_table(table)
        return bytes(stream.getvalue())

    def _read(self, content: bytes) -> pa.Table:
        self._limit_size(_uncompressed_size(content))
        reader, batches, size = pa.ipc.open_stream(content), [], 0
        for batch in reader:
            # A dictionary counts once for each batch, since one that grows is copied for each.
            size += batch.get_total_buffer_size()
            self._limit_size(size)
            if batch.num_rows:
                batches.append(batch)
        if (rows := sum(batch.num_rows for batch in batches)) > MOST_APPLICANTS:
            raise Invalid(f"A batch takes up to {MOST_APPLICANTS:,} applicants, not {rows:,}.")
        table = pa.Table.from_batches(batches, reader.schema)
        table.validate(full=True)
        return table

    def _values(self, name: str, column: pa.ChunkedArray) -> list[Any]:
        if holds_records(column.type):
            return self._lists(name, column)
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        try:
            if kind in _TEXTS:
                # Any number of cells may point to one long text.
                self._value_bytes += sum(map(_text_bytes, column.chunks))
                self._limit_size(self._value_bytes)
                return list(column.to_pylist())
            return _as_json_values(column, kind)
        except (pa.ArrowException, OverflowError, ValueError):
            raise Invalid(
                f"Column {name[:200]!r}, of the Arrow type {str(column.type)[:200]}, holds "
                "something that is no number, text, date, yes-or-no value or list of records."
            ) from None

    def _lists(self, name: str, column: pa.ChunkedArray) -> list[Any]:
        records = pc.list_flatten(column)
        inside = list(_flat([name], [records], ())) if pa.types.is_struct(records.type) else []
        self._value_bytes += 8 * len(records) * (len(inside) + 1)
        self._limit_size(self._value_bytes)
        fields = {own.removeprefix(f"{name}."): self._values(own, cells) for own, cells in inside}
        flat = (
            {field: values[at] for field, values in fields.items()} if is_known else None
            for at, is_known in enumerate(records.is_valid().to_pylist())
        )
        lengths = pc.list_value_length(column).to_pylist()
        return [None if length is None else list(islice(flat, length)) for length in lengths]

    def _limit_size(self, size: int) -> None:
        if size > self._most_bytes:
            raise TooLarge(
                f"Unpacked, the table is larger than the limit of {self._most_bytes:,} bytes "
                "(RISKPLANE_MAX_BATCH_BYTES)."
            )


def _flat(
    names: Iterable[str], columns: Iterable[pa.ChunkedArray], known: Collection[str]
) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Name the columns inside structs as those of nested JSON are. A known name stays whole."""
    for name, column in zip(names, columns, strict=True):
        if name in known or not pa.types.is_struct(column.type):
            yield name, column
        elif len(name) > LONGEST_OBJECT_NAME:
            raise Invalid(
                f"The struct {name[:40]!r} has a name longer than the limit of "
                f"{LONGEST_OBJECT_NAME} characters."
            )
        else:
            yield from _flat((f"{name}.{one.name}" for one in column.type), column.flatten(), known)


def _as_json_values(column: pa.ChunkedArray, kind: pa.DataType) -> list[Any]:
    """A dictionary is unpacked only once its values' `kind` is known to be a small one."""
    # Nanoseconds may be cut off, but an unsafe cast of a coarser unit would overflow unseen.
    if pa.types.is_timestamp(kind):
        moments = column.cast(pa.timestamp("us", kind.tz), safe=kind.unit != "ns").to_pylist()
        return [one and one.isoformat().removesuffix("T00:00:00") for one in moments]
    if pa.types.is_duration(kind):  # A frame's durations are trained on in days.
        ticks = column.cast(pa.duration("us"), safe=kind.unit != "ns").cast(pa.int64()).to_pylist()
        return [None if one is None else one / _MICROSECONDS_A_DAY for one in ticks]
    if pa.types.is_date(kind):
        column = column.cast(pa.string())
    elif _is_number(kind):
        column = _widened(column.cast(kind))
    elif kind not in (pa.bool_(), pa.null()):
        raise ValueError(kind)
    return list(column.to_pylist())


def _is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def _widened(numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    """Take narrow numbers for the decimals that they show. A plain cast puts 0.8 above 0.8."""
    is_wide = pa.types.is_integer(numbers.type) or numbers.type == pa.float64()
    return numbers if is_wide else numbers.cast(pa.string()).cast(pa.float64())


def _exact_numbers(column: pa.ChunkedArray) -> Floats | None:
    """Return the cells if every value is null or a number that a float holds exactly."""
    if _is_number(column.type):
        with suppress(pa.ArrowInvalid):
            cells: Floats = _widened(column).to_numpy().astype(np.float64, copy=False)
            if np.count_nonzero(~(np.abs(cells) < LARGEST_EXACT)) == column.null_count:
                return cells
    return None


def _text_bytes(texts: pa.Array) -> int:
    if pa.types.is_dictionary(texts.type):
        return pc.sum(_lengths(texts.dictionary).take(texts.indices)).as_py() or 0
    return pc.sum(_lengths(texts)).as_py() or 0


def _lengths(texts: pa.Array) -> pa.Array:
    return pl.Series(texts).str.len_bytes().to_arrow()


def _uncompressed_size(content: bytes) -> int:
    """Return what the stream's compressed buffers say that they hold, before any is unpacked.

    PyArrow does not tell, so this reads the `RecordBatch` tables of Arrow's `Message.fbs`.
    """
    size = 0
    for message in pa.ipc.MessageReader.open_stream(content):
        if message.metadata_version < pa.ipc.MetadataVersion.V5:
            raise Invalid("The stream's format is that of a version of Arrow before 1.0.")
        if message.type not in ("record batch", "dictionary"):
            continue
        header = memoryview(message.metadata)
        batch = _child(header, _number(header, "<I", 0), 2)
        if message.type == "dictionary":
            batch = _child(header, batch, 1)
        if (buffers := _child(header, batch, 2)) and _child(header, batch, 3):
            for number in range(_number(header, "<I", buffers)):
                start, length = struct.unpack_from("<qq", header, buffers + 4 + 16 * number)
                size += max(_number(message.body, "<q", start), 0) if length else 0
    return size


def _child(header: memoryview, table: int, slot: int) -> int:
    """Return where a FlatBuffers table's field in this slot points to, or 0 if it has none."""
    slots = table - _number(header, "<i", table)
    at = 4 + 2 * slot
    offset = _number(header, "<H", slots + at) if at < _number(header, "<H", slots) else 0
    return offset and table + offset + _number(header, "<I", table + offset)


def _number(buffer: memoryview, layout: str, at: int) -> int:
    return int(struct.unpack_from(layout, buffer, at)[0])
