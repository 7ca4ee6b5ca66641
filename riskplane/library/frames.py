"""A caller's frame as a polars frame to score, or as a Parquet file to train on or upload."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa  # type: ignore[import-untyped]

from riskplane.app.common.limits import NO_LIMITS
from riskplane.app.common.scratch import scratch_folder
from riskplane.app.ingest.names import unique_names
from riskplane.app.ingest.notices import Notices
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.models.errors import InputError
from riskplane.models.parsing.table import Kind
from riskplane.models.wording import listed

if TYPE_CHECKING:
    import pandas as pd

    from riskplane.app.ingest.upload import ProfiledTable

Frame: TypeAlias = "pl.DataFrame | pd.DataFrame"
Data: TypeAlias = "Frame | str | os.PathLike[str]"

_LISTS = list, tuple, np.ndarray


@contextmanager
def as_file(data: Data) -> Iterator[Path]:
    if isinstance(data, str | os.PathLike):
        yield Path(data)
        return
    with scratch_folder() as folder:
        as_polars(data).write_parquet(file := folder / "frame.parquet")
        yield file


def read_data(data: Data, stated: Mapping[str, Kind] | None = None) -> "ProfiledTable":
    """Read a frame or a file as an upload would be. `stated` has the kinds of some columns."""
    from riskplane.app.ingest.upload import read_table  # A client that only uploads never needs it.

    with as_file(data) as path:
        kinds = dict.fromkeys(declared_categories(data), "category") | dict(stated or {})
        return read_table(path, ReadOptions.model_validate({"kinds": kinds}), NO_LIMITS)


def as_polars(frame: Frame) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        if objects := [name for name, dtype in frame.schema.items() if dtype == pl.Object]:
            raise InputError(f"Column {listed(objects)} holds Python objects. Give it a type.")
        return frame
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise TypeError(f"Expected a pandas or polars DataFrame, not {type(frame).__name__}.")
    columns = (column for _, column in frame.items())
    return pl.DataFrame(list(map(_as_series, columns, column_names(frame))))


def column_names(frame: "pd.DataFrame") -> list[str]:
    names = list(map(str, frame.columns))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The frame has more than one column called {listed(repeated)}.")
    return names


def _as_series(column: "pd.Series[Any]", name: str) -> pl.Series:
    import pandas as pd  # It is installed only where a caller uses it.

    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype.kind == "O" and holds_lists(column):
        return lists_as_json(column).alias(name)
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        column = column.infer_objects()
    try:
        if column.dtype.kind == "O":
            # Arrow refuses objects of mixed types. As text, each cell is read for itself.
            return pl.Series(name, pa.array(column.array.astype(pd.StringDtype(), copy=False)))
        return pl.Series(name, column)
    except (NotImplementedError, TypeError, ValueError):
        raise InputError(
            f"Column {listed([name])} is {column.dtype}, which cannot be read."
        ) from None


def holds_lists(column: "pd.Series[Any]") -> bool:
    return isinstance(next((cell for cell in column.array if not _is_null(cell)), None), _LISTS)


def lists_as_json(column: "pd.Series[Any]") -> pl.Series:
    """Write each list as a file's cell has it. Arrow would want one type for each field."""
    encode = json.JSONEncoder(ensure_ascii=False, default=_for_json).encode
    texts = (None if _is_null(cell) else encode(cell) for cell in column.array)
    return pl.Series(texts, dtype=pl.String)


def _is_null(cell: Any) -> bool:
    import pandas as pd

    return not isinstance(cell, _LISTS) and bool(pd.isna(cell))


def _for_json(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return list(value)
    if _is_null(value):
        return None
    if isinstance(value, np.floating):
        return float(str(value))  # A float32 is read by its digits.
    return value.item() if isinstance(value, np.integer | np.bool_) else str(value)


def declared_categories(data: Data) -> list[str]:
    """Return the columns that a frame holds as categories, even if they look like numbers."""
    if isinstance(data, str | os.PathLike):
        return []
    if isinstance(data, pl.DataFrame):
        declared = [kind in (pl.Categorical, pl.Enum) for kind in data.dtypes]
    else:
        declared = [dtype == "category" for dtype in data.dtypes]
    as_read = unique_names(list(map(str, data.columns)), Notices())
    return list(compress(as_read, declared))


def as_same_type(given: Frame, answer: pl.DataFrame) -> Frame:
    """Return `answer` as the type of frame that was given. A pandas frame keeps its index."""
    return answer if isinstance(given, pl.DataFrame) else answer.to_pandas().set_axis(given.index)
