"""Unpack a file, tell its format from its first bytes, and hand it to that format's reader."""

import gzip
import lzma
import re
import zipfile
import zlib
from dataclasses import replace
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO, Literal

import polars as pl

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.batches import Reading, TableStream
from riskplane.app.ingest.formats.arff import is_arff, read_arff
from riskplane.app.ingest.formats.delimited import read_delimited
from riskplane.app.ingest.formats.json_records import is_json, read_json
from riskplane.app.ingest.formats.plain_text import open_text
from riskplane.app.ingest.notices import names_listed
from riskplane.models.errors import InputError

Format = Literal["text", "xlsx", "xls", "ods", "parquet", "sas7bdat", "xpt", "dta", "sav"]

_MAX_LAYERS = 2
_BLOCK_BYTES = 2**20
_TEXT_START = 2**18  # ARFF may open with a long comment.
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


def open_stream(path: Path, scratch: Path, reading: Reading) -> TableStream:
    """Start to read a file of any format. Unpacked copies go in the folder `scratch`."""
    path, form = _unpack(path, scratch, reading.limits)
    if form == "text":
        with open_text(path, reading.options.encoding) as file:
            start = file.read(_TEXT_START).lstrip("\ufeff")
        if is_arff(start):
            return read_arff(path, reading)
        if is_json(start):
            return without_nul(read_json(path, reading))
        return read_delimited(path, reading)
    # Loading these formats' libraries takes longer than reading most CSV files does.
    if form in ("xlsx", "xls", "ods"):
        from riskplane.app.ingest.formats.workbook import read_workbook

        return without_nul(read_workbook(path, form, scratch, reading))
    if form == "parquet":
        from riskplane.app.ingest.formats.parquet import read_parquet

        return without_nul(read_parquet(path, reading))
    from riskplane.app.ingest.formats.statistical import read_statistical

    return without_nul(read_statistical(path, form, reading))


def without_nul(stream: TableStream) -> TableStream:
    """PostgreSQL cannot store NUL. It becomes a space, as it has in the lines of a text file."""
    spaced = pl.col(pl.String).str.replace_all("\0", " ", literal=True)
    return replace(
        stream,
        header=[name.replace("\0", " ") for name in stream.header],
        batches=(batch.with_columns(spaced) for batch in stream.batches),
    )


def _unpack(path: Path, scratch: Path, limits: Limits) -> tuple[Path, Format]:
    """Return the file that holds the table, which may be a new one in `scratch`, and its format."""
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
