"""Frames as the Arrow streams that batches travel in."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from itertools import compress
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl
import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.compute as pc  # type: ignore[import-untyped]

from riskplane.library.frames import holds_lists, lists_as_json

if TYPE_CHECKING:
    import pandas as pd

MEDIA_TYPE = "application/vnd.apache.arrow.stream"

SameFrame = TypeVar("SameFrame", "pd.DataFrame", pl.DataFrame)

# PyArrow would read some mixtures without a word, such as `True` among numbers as 1.
_UNMIXED: list[set[type]] = [{str}, {int, float}, {bool}, {date}, {datetime}, {Decimal}]


def as_table(frame: Any, further: Mapping[str, Iterable[Any]] | None = None) -> pa.Table:
    """Return the frame and any further columns, with null for NaN.

    Raises TypeError if a column mixes types, or is not as long as the frame.
    """
    names, columns = list(map(str, frame.columns)), []
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"The frame has more than one column called {repeated[0]!r}.")
    own = frame if isinstance(frame, pl.DataFrame) else (values for _, values in frame.items())
    for name, values in [*zip(names, own, strict=True), *(further or {}).items()]:
        try:
            columns.append(_plain(_as_array(values)))
        except (pa.ArrowException, OverflowError, TypeError) as error:
            raise TypeError(f"Column {name!r} does not hold values of one type.") from error
        if len(columns[-1]) != len(frame):
            raise TypeError(f"Column {name!r} is not as long as the frame.")
    return pa.table(columns, [*names, *(further or ())])


def is_flat(table: pa.Table) -> bool:
    return not any(map(pa.types.is_nested, table.schema.types))


def _as_array(values: Any) -> pa.Array:
    if isinstance(values, pl.Series) and values.dtype != pl.Object:
        return values.to_arrow()
    if str(getattr(values, "dtype", "object")).lower() != "object":
        return pa.array(values, from_pandas=True)
    if hasattr(values, "iloc") and holds_lists(values):
        return lists_as_json(values).to_arrow()
    array = pa.array(values := list(values), from_pandas=True)
    present = list(compress(values, array.is_valid().to_pylist()))
    types = set(map(type, present))
    if not any(types <= alike for alike in _UNMIXED):
        raise TypeError(types)
    # PyArrow would move them all to the first one's zone, and so some to another day.
    if datetime in types and any(one.tzinfo != present[0].tzinfo for one in present):
        raise TypeError("several time zones")
    return array


def _plain(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Keep only the values, with null for NaN. A slice has the categories of its whole frame."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    return pc.if_else(pc.is_nan(array), None, array) if pa.types.is_floating(array.type) else array


def as_stream(table: pa.Table) -> bytes:
    stream = pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    return bytes(stream.getvalue())


def with_answers(frame: SameFrame, stream: bytes) -> SameFrame:
    """Add the columns that the service added. The frame's own, and its index, stay as they are."""
    table = pa.ipc.open_stream(stream).read_all()
    added = table.select(range(len(frame.columns), table.num_columns))
    if isinstance(frame, pl.DataFrame):
        return frame.hstack(pl.DataFrame(added))
    return frame.assign(**{name: one.array for name, one in added.to_pandas().items()})
