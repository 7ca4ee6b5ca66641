"""A file's table with every cell still text, in memory up to a point and on disk beyond it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from riskplane.app.importing.containers import unpack
from riskplane.app.importing.delimited import read_delimited
from riskplane.app.importing.grid import FOUND, ROW, Grid
from riskplane.app.importing.json_lines import is_json, read_json_lines
from riskplane.app.importing.names import unique_names
from riskplane.app.importing.notices import Notices
from riskplane.app.importing.options import Limits, ReadOptions
from riskplane.app.importing.workbook import check_xlsx_size, read_workbook
from riskplane.app.scratch import scratch_folder
from riskplane.models.errors import InputError

# Polars keeps this much for every string, on top of what `estimated_size` counts.
_BYTES_A_CELL = 16


@dataclass(frozen=True)
class RawTable:
    columns: dict[str, str]
    """Each column's unique name, and what the batches call it."""
    header: list[str]
    """The names as the file has them."""
    rows: int
    delimiter: str | None
    notices: Notices
    stored: list[pl.DataFrame | Path]

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        wanted = None if columns is None else list(columns)
        for batch in self.stored:
            if isinstance(batch, Path):
                yield pl.read_ipc(batch, columns=wanted)
            else:
                yield batch if wanted is None else batch[wanted]

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        return pl.concat(self.batches(columns))

    def given_name(self, name: str) -> str:
        return self.header[int(self.columns[name])].strip()

    def misfit(self, line: int, found: int) -> str:
        """Why a row of another width cannot be read."""
        cause = (
            "A record may be split over two lines, or cut short."
            if found < len(self.header)
            else "A cell may hold the delimiter without quotes round it."
        )
        return f"Line {line} has {found} cells where the table has {len(self.header)}. {cause}"

    def require_whole_rows(self) -> None:
        for batch in self.batches([ROW, FOUND]):
            for line, found in batch.drop_nulls().head(1).iter_rows():
                raise InputError(
                    f"{self.misfit(line, found)} Mend the line, or set `delimiter` or `header_row`."
                )


@contextmanager
def open_raw(
    path: Path,
    options: ReadOptions,
    limits: Limits,
    expected: Collection[str] = (),
    memory: int = 0,
) -> Iterator[RawTable]:
    """`expected` holds column names that the caller needs, which help to find the header.

    Batches past the first `memory` bytes go to disk, so that limits bite before memory fills.
    """
    notices = Notices()
    with scratch_folder() as folder:
        grid = _open_grid(path, folder, options, limits, expected, notices)
        names = unique_names(grid.header, notices)
        empty = {str(at) for at in _droppable(grid.header) if names[at] not in expected}
        limits.check_shape(0, len(names) - len(empty))
        stored: list[pl.DataFrame | Path] = []
        rows = 0
        for batch in grid.batches:
            rows += batch.height
            limits.check_shape(rows, len(names) - len(empty))
            empty = {name for name in empty if not batch[name].str.contains(r"\S").any()}
            memory -= int(batch.estimated_size()) + _BYTES_A_CELL * batch.height * batch.width
            if memory >= 0:
                stored.append(batch)
            else:
                batch.write_ipc(file := folder / f"{len(stored)}.arrow")
                stored.append(file)
        if not rows:
            raise InputError("The file has no rows of data.")
        columns = {name: str(at) for at, name in enumerate(names) if str(at) not in empty}
        yield RawTable(columns, grid.header, rows, grid.delimiter, notices, stored)


def _droppable(header: Sequence[str]) -> list[int]:
    """Columns that are only a stray separator if they turn out empty."""
    if any(header):
        return [at for at, name in enumerate(header) if not name.strip()]
    return [len(header) - 1]


def _open_grid(
    path: Path,
    scratch: Path,
    options: ReadOptions,
    limits: Limits,
    expected: Collection[str],
    notices: Notices,
) -> Grid:
    path, form = unpack(path, scratch, limits)
    if form == "parquet":
        # Loading Arrow takes longer than reading most CSV files does.
        from riskplane.app.importing.parquet import read_parquet

        return read_parquet(path, limits, notices)
    if form == "xlsx":
        check_xlsx_size(path, limits)
    if form != "text":
        return read_workbook(path, options, limits, expected, notices)
    if is_json(path, options.encoding):
        return read_json_lines(path, options.encoding, limits, notices)
    return read_delimited(path, options, limits, expected, notices)
