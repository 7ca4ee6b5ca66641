"""A file's table with every cell still text, in memory up to a point and on disk beyond it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from riskplane.app.common.limits import Limits
from riskplane.app.common.scratch import scratch_folder
from riskplane.app.ingest.batches import (
    MAYBE_TOTAL,
    ODD_WIDTH,
    ROW,
    Reading,
    TableStream,
    as_written,
    declared_missing,
)
from riskplane.app.ingest.formats.detection import open_stream
from riskplane.app.ingest.names import unique_names
from riskplane.app.ingest.notices import Notices
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.models.errors import InputError

# Polars keeps this much for every string, on top of what `estimated_size` counts.
_BYTES_A_CELL = 16


class TextTable:
    def __init__(
        self, stream: TableStream, reading: Reading, folder: Path | None = None, memory: int = 0
    ) -> None:
        """Batches past the first `memory` bytes go to the `folder`, if there is one."""
        self.header, self.delimiter, self.notices = stream.header, stream.delimiter, reading.notices
        self.kinds, self.labels = stream.kinds, stream.labels
        self.rows = 0
        self._stored: list[pl.DataFrame | Path] = []
        names = unique_names(self.header, self.notices)
        # A column with no name is only a stray separator if it turns out to be empty.
        unnamed = [at for at, name in enumerate(self.header) if not name.strip()]
        suspects = unnamed if any(self.header) else unnamed[-1:]
        empty = {str(at) for at in suspects if names[at] not in reading.expected}
        reading.limits.check_shape(0, len(names) - len(empty))
        for batch in stream.batches:
            self.rows += batch.height
            reading.limits.check_shape(self.rows, len(names) - len(empty))
            empty = {name for name in empty if not batch[name].str.contains(r"\S").any()}
            memory -= int(batch.estimated_size()) + _BYTES_A_CELL * batch.height * batch.width
            if folder is None or memory >= 0:
                self._stored.append(batch)
            else:
                batch.write_ipc(spilled := folder / f"{len(self._stored)}.arrow")
                self._stored.append(spilled)
        if not self.rows:
            raise InputError("The file has no rows of data.")
        self.columns = {name: str(at) for at, name in enumerate(names) if str(at) not in empty}
        """Each column's unique name, and what the batches call it."""

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        wanted = None if columns is None else list(columns)
        for batch in self._stored:
            if isinstance(batch, Path):
                yield pl.read_ipc(batch, columns=wanted)
            else:
                yield batch if wanted is None else batch[wanted]

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        return pl.concat(self.batches(columns))

    def whole_rows(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield these columns without the rows of another width, whose cells may have shifted."""
        for batch in self.batches([*columns, ODD_WIDTH]):
            yield batch.filter(pl.col(ODD_WIDTH).is_null())

    def as_written(self, cells: pl.Series) -> pl.Series:
        return cells if self.delimiter else as_written(cells)

    def missing_codes(self, name: str) -> pl.Series | None:
        """Return the column's cells that the file declares as missing, and null for the others."""
        codes = declared_missing(self.columns[name])
        first = self._stored[0]
        held = pl.read_ipc_schema(first) if isinstance(first, Path) else first.columns
        return self.read([codes]).to_series() if codes in held else None

    def given_name(self, name: str) -> str:
        """Return the column's name as the file has it, which may be blank or repeated."""
        return self.header[int(self.columns[name])].strip()

    def why_unreadable(self, line: int, found: int) -> str:
        if found == MAYBE_TOTAL:
            return f"Row {line} looks like a total or a note, and not like the rows above it."
        cause = (
            "A record may be split over two lines, or cut short."
            if found < len(self.header)
            else "A cell may hold the delimiter without quotes round it."
        )
        return f"Line {line} has {found} cells where the table has {len(self.header)}. {cause}"

    def require_whole_rows(self) -> None:
        for batch in self.batches([ROW, ODD_WIDTH]):
            for line, found in batch.drop_nulls().head(1).iter_rows():
                cause = self.why_unreadable(line, found)
                raise InputError(
                    f"{cause} Mend the line, or set `delimiter` or `header_row`.", field="delimiter"
                )


@contextmanager
def open_table(
    path: Path,
    options: ReadOptions,
    limits: Limits,
    expected: Collection[str] = (),
    memory: int = 0,
) -> Iterator[TextTable]:
    """Find the table in a file. The `expected` names find its header row and its delimiter.

    Batches past the first `memory` bytes go to disk, so that a limit applies before memory fills.
    """
    reading = Reading(options, limits, expected, Notices())
    with scratch_folder() as folder:
        yield TextTable(open_stream(path, folder, reading), reading, folder, memory)
