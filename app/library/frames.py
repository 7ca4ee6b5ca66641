"""A pandas or polars frame as a Parquet file, so that it is read exactly as an upload is."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from riskplane.app.common.scratch import scratch_folder
from riskplane.app.importing.names import unique_names
from riskplane.app.importing.notices import Notices

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = "pl.DataFrame | pd.DataFrame"
Data: TypeAlias = "Frame | str | os.PathLike[str]"


@contextmanager
def as_file(data: Data) -> Iterator[Path]:
    if isinstance(data, str | os.PathLike):
        yield Path(data)
        return
    with scratch_folder() as folder:
        as_polars(data).write_parquet(file := folder / "frame.parquet")
        yield file


def as_polars(frame: Frame) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise TypeError(f"Expected a pandas or polars DataFrame, not {type(frame).__name__}.")
    # A column of objects may mix types, which Arrow refuses. As text, each cell is read for itself.
    frame = frame.infer_objects().rename(columns=str)
    objects = {name: "string" for name, dtype in frame.dtypes.items() if dtype.kind == "O"}
    return pl.from_pandas(frame.astype(objects))


def declared_categories(data: Data) -> list[str]:
    """The columns that a frame holds as categories, though their values may look like numbers."""
    if isinstance(data, str | os.PathLike):
        return []
    if isinstance(data, pl.DataFrame):
        declared = [kind in (pl.Categorical, pl.Enum) for kind in data.dtypes]
    else:
        declared = [dtype == "category" for dtype in data.dtypes]
    as_read = unique_names(list(map(str, data.columns)), Notices())
    return list(compress(as_read, declared))


def in_kind_of(given: Frame, answer: pl.DataFrame) -> Frame:
    """A pandas frame is answered with one, under its own index."""
    return answer if isinstance(given, pl.DataFrame) else answer.to_pandas().set_axis(given.index)
