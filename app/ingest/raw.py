"""A file's table with every cell still text, in memory up to a point and on disk beyond it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from riskplane.app.common.limits import Limits
from riskplane.app.common.scratch import scratch_folder
from riskplane.app.ingest.arff import is_arff, read_arff
from riskplane.app.ingest.containers import unpack
from riskplane.app.ingest.delimited import read_delimited
from riskplane.app.ingest.grid import FOUND, MARGIN, ROW, Grid, declared_missing, text_start
from riskplane.app.ingest.json_records import is_json, read_json
from riskplane.app.ingest.names import unique_names
from riskplane.app.ingest.notices import Notices
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.workbook import read_workbook
from riskplane.app.ingest.workbook_survey import with_errors_as_text, xls_error_cells
from riskplane.models.errors import InputError
from riskplane.models.parsing.table import Kind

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
    kinds: dict[str, Kind]
    labels: dict[str, dict[str, str]]
    """These two are the `Grid`'s."""

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        wanted = None if columns is None else list(columns)
        for batch in self.stored:
            if isinstance(batch, Path):
                yield pl.read_ipc(batch, columns=wanted)
            else:
                yield batch if wanted is None else batch[wanted]

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        return pl.concat(self.batches(columns))

    def missing_codes(self, name: str) -> pl.Series | None:
        """Return the column's cells that the file declares as missing, and null for the others."""
        codes = declared_missing(self.columns[name])
        first = self.stored[0]
        held = pl.read_ipc_schema(first) if isinstance(first, Path) else first.columns
        return self.read([codes]).to_series() if codes in held else None

    def given_name(self, name: str) -> str:
        return self.header[int(self.columns[name])].strip()

    def misfit(self, line: int, found: int) -> str:
        """Why a row of another width cannot be read."""
        if found == MARGIN:
            return f"Row {line} looks like a total or a note, and not like the rows above it."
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
        grid = _without_nul(_open_grid(path, folder, options, limits, expected, notices))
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
        yield RawTable(
            columns, grid.header, rows, grid.delimiter, notices, stored, grid.kinds, grid.labels
        )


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
        from riskplane.app.ingest.parquet import read_parquet

        return read_parquet(path, limits, notices)
    if form in ("sas7bdat", "xpt", "dta", "sav"):
        from riskplane.app.ingest.statistical import read_statistical

        return read_statistical(path, form, options.encoding, limits)
    if form == "xls":
        error_cells = xls_error_cells(path, limits)
        return read_workbook(path, error_cells, options, limits, expected, notices)
    if form != "text":
        mended = with_errors_as_text(path, form, scratch, limits)
        return read_workbook(mended, {}, options, limits, expected, notices)
    start = text_start(path, options.encoding)
    if is_arff(start):
        return read_arff(path, options.encoding, limits)
    if is_json(start):
        return read_json(path, options.encoding, limits, expected, notices)
    return read_delimited(path, options, limits, expected, notices)


def _without_nul(grid: Grid) -> Grid:
    """PostgreSQL cannot store NUL. It becomes a space, as it has in the lines of a text file."""
    if grid.delimiter:
        return grid
    spaced = pl.col(pl.String).str.replace_all("\0", " ", literal=True)
    return replace(
        grid,
        header=[name.replace("\0", " ") for name in grid.header],
        batches=(batch.with_columns(spaced) for batch in grid.batches),
    )
