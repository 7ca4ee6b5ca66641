"""A file's table with every cell still text, in memory up to a point and on disk beyond it."""

import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO, Literal

import polars as pl

from riskplane.app.common.limits import Limits
from riskplane.app.common.scratch import scratch_folder
from riskplane.app.ingest.batches import (
    MAYBE_TOTAL,
    ODD_WIDTH,
    ROW,
    TableStream,
    declared_missing,
    text_start,
)
from riskplane.app.ingest.formats.arff import is_arff, read_arff
from riskplane.app.ingest.formats.delimited import read_delimited
from riskplane.app.ingest.formats.json_records import is_json, read_json
from riskplane.app.ingest.formats.workbook import (
    read_workbook,
    with_errors_as_text,
    xls_error_cells,
)
from riskplane.app.ingest.names import unique_names
from riskplane.app.ingest.notices import Notices, names_listed
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.models.errors import InputError
from riskplane.models.parsing.table import Kind

# Polars keeps this much for every string, on top of what `estimated_size` counts.
_BYTES_A_CELL = 16


@dataclass(frozen=True)
class TextTable:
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
    """These two are the `TableStream`'s."""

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

    def why_unreadable(self, line: int, found: int) -> str:
        """Why a row of another width cannot be read."""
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
                raise InputError(
                    f"{self.why_unreadable(line, found)} Mend the line, or set `delimiter` or `header_row`."
                )


@contextmanager
def open_table(
    path: Path,
    options: ReadOptions,
    limits: Limits,
    expected: Collection[str] = (),
    memory: int = 0,
) -> Iterator[TextTable]:
    """`expected` holds column names that the caller needs, which help to find the header.

    Batches past the first `memory` bytes go to disk, so that limits bite before memory fills.
    """
    notices = Notices()
    with scratch_folder() as folder:
        stream = _without_nul(_open_stream(path, folder, options, limits, expected, notices))
        names = unique_names(stream.header, notices)
        empty = {str(at) for at in _droppable(stream.header) if names[at] not in expected}
        limits.check_shape(0, len(names) - len(empty))
        stored: list[pl.DataFrame | Path] = []
        rows = 0
        for batch in stream.batches:
            rows += batch.height
            limits.check_shape(rows, len(names) - len(empty))
            empty = {name for name in empty if not batch[name].str.contains(r"\S").any()}
            memory -= int(batch.estimated_size()) + _BYTES_A_CELL * batch.height * batch.width
            if memory >= 0:
                stored.append(batch)
            else:
                batch.write_ipc(spilled := folder / f"{len(stored)}.arrow")
                stored.append(spilled)
        if not rows:
            raise InputError("The file has no rows of data.")
        columns = {name: str(at) for at, name in enumerate(names) if str(at) not in empty}
        yield TextTable(
            columns,
            stream.header,
            rows,
            stream.delimiter,
            notices,
            stored,
            stream.kinds,
            stream.labels,
        )


def _droppable(header: Sequence[str]) -> list[int]:
    """Columns that are only a stray separator if they turn out empty."""
    if any(header):
        return [at for at, name in enumerate(header) if not name.strip()]
    return [len(header) - 1]


def _open_stream(
    path: Path,
    scratch: Path,
    options: ReadOptions,
    limits: Limits,
    expected: Collection[str],
    notices: Notices,
) -> TableStream:
    path, form = unpack(path, scratch, limits)
    if form == "parquet":
        # Loading Arrow takes longer than reading most CSV files does.
        from riskplane.app.ingest.formats.parquet import read_parquet

        return read_parquet(path, limits, notices)
    if form in ("sas7bdat", "xpt", "dta", "sav"):
        from riskplane.app.ingest.formats.statistical import read_statistical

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


def _without_nul(stream: TableStream) -> TableStream:
    """PostgreSQL cannot store NUL. It becomes a space, as it has in the lines of a text file."""
    if stream.delimiter:
        return stream
    spaced = pl.col(pl.String).str.replace_all("\0", " ", literal=True)
    return replace(
        stream,
        header=[name.replace("\0", " ") for name in stream.header],
        batches=(batch.with_columns(spaced) for batch in stream.batches),
    )


Format = Literal["text", "xlsx", "xls", "ods", "parquet", "sas7bdat", "xpt", "dta", "sav"]

_MAX_LAYERS = 2
_BLOCK_BYTES = 2**20
_SUPPORTED = (
    "Save the table as CSV, Excel, ods, Parquet, JSON, SAS, Stata, SPSS or ARFF, "
    "plain or in a gzip or zip."
)
_ODS = b"application/vnd.oasis.opendocument.spreadsheet"
_FORMATS: dict[bytes, Format] = {
    rb"PAR1[\x00-\x08\x0e-\x1f]": "parquet",
    rb"\xd0\xcf\x11\xe0": "xls",
    rb"\0{12}\xc2\xea\x81\x60": "sas7bdat",
    rb"HEADER RECORD\*{7}LIB": "xpt",
    # Before Stata 13, a file starts with its version, its byte order and a 1.
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": "dta",
    rb"\$FL[23]@": "sav",
}
_OTHER_FORMATS = {
    rb"%PDF": "a PDF",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture",
    rb"BZh[1-9]1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a": "a bzip2, xz, 7z or RAR archive",
    rb"\x28\xb5\x2f\xfd|.{257}ustar": "a zstd or tar archive",
    rb"\0{12}\xc2\xea\x81\x63|\*\*COMPRESSED\*\*": "a SAS catalogue or CPORT file",
    rb".{40}ASCII SPSS PORT FILE": "an SPSS portable file",
    rb"RD[XA][23]\n|X\n\0\0\0": "an R data file",
    rb"SQLite format 3": "a SQLite database",
    rb"ARROW1\0": "an Arrow file",
    rb"(?i:(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table))": "HTML or XML",
}
# What the standard library raises for a damaged, encrypted or unusually compressed archive.
_UNPACKING_ERRORS = (
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    UnicodeError,
)


def unpack(path: Path, scratch: Path, limits: Limits) -> tuple[Path, Format]:
    """The file that holds the table, which may be a new one in `scratch`, and its format."""
    limits.check_bytes(path.stat().st_size, "The file")
    for layer in range(_MAX_LAYERS + 1):
        with path.open("rb") as file:
            start = file.read(512)
        inner = scratch / f"unpacked-{layer}"
        try:
            if start.startswith(b"\x1f\x8b"):
                with gzip.open(path) as packed:
                    _copy(packed, inner, limits)
            elif start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
                with zipfile.ZipFile(path) as archive:
                    size = sum(member.file_size for member in archive.infolist())
                    limits.check_bytes(size, "Unpacked, the file")
                    if "xl/workbook.xml" in archive.namelist():
                        return path, "xlsx"
                    if _is_ods(archive):
                        return path, "ods"
                    with archive.open(_only_file(archive)) as member:
                        _copy(member, inner, limits)
            else:
                return path, _plain_format(start)
        except _UNPACKING_ERRORS as error:
            raise InputError(
                "The archive cannot be unpacked: it is damaged, cut short or has a password."
            ) from error
        path = inner
    raise InputError("The file is an archive of archives. Unpack it first.")


def _plain_format(start: bytes) -> Format:
    for signature, form in _FORMATS.items():
        if re.match(signature, start):
            return form
    for signature, name in _OTHER_FORMATS.items():
        if re.match(signature, start, re.DOTALL):
            raise InputError(f"The file is {name}. {_SUPPORTED}")
    return "text"


def _is_ods(archive: zipfile.ZipFile) -> bool:
    if "mimetype" not in archive.namelist():
        return False
    with archive.open("mimetype") as member:
        return member.read(len(_ODS)) == _ODS


def _only_file(archive: zipfile.ZipFile) -> str:
    if {"mimetype", "[Content_Types].xml"} & set(archive.namelist()):
        raise InputError(f"The file is an office document, but not xlsx, xls or ods. {_SUPPORTED}")
    # macOS adds hidden files of its own to every zip.
    names = [
        member.filename
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if len(names) != 1:
        held = f"{len(names)} files ({names_listed(names)})" if names else "no file"
        raise InputError(f"The zip holds {held}. It must hold exactly one.")
    return names[0]


def _copy(packed: IO[bytes] | BufferedIOBase, target: Path, limits: Limits) -> None:
    with target.open("wb") as unpacked:
        while block := packed.read(_BLOCK_BYTES):
            limits.check_bytes(unpacked.tell() + len(block), "Unpacked, the file")
            unpacked.write(block)
