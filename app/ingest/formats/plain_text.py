"""Read a text file in blocks or lines, in the encoding that the caller states."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from riskplane.app.common.limits import FileTooLarge
from riskplane.models.errors import InputError

_BLOCK_CHARACTERS = 2**22
_LONGEST_LINE = 2**24


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding or "utf-8") as file:
            yield file
    except UnicodeError as error:
        raise InputError(
            f"The file is not {encoding or 'UTF-8'} text. Name its encoding with the `encoding` "
            "option (such as cp1252, latin-1, gbk or utf-16), or save it as UTF-8.",
            field="encoding",
        ) from error


def text_blocks(path: Path, encoding: str | None) -> Iterator[str]:
    """Yield runs of whole lines. Each ends in a line feed, whatever the file used."""
    with open_text(path, encoding) as file:
        block = file.read(_BLOCK_CHARACTERS).lstrip("\ufeff")
        if block.count("\0", 0, 1000) > len(block[:1000]) / 3:
            raise UnicodeError  # UTF-16 with no byte-order mark is valid UTF-8, and half NUL.
        while block:
            rest = file.readline(_LONGEST_LINE)
            if len(rest) == _LONGEST_LINE:
                raise FileTooLarge(f"A line is longer than {_LONGEST_LINE:,} characters.")
            # Mainframe exports pad with NUL, and DOS ones end with Ctrl-Z.
            block = (block + rest).replace("\0", " ").removesuffix("\x1a")
            yield block if block.endswith("\n") else block + "\n"
            block = file.read(_BLOCK_CHARACTERS)


def lines_of(block: str) -> list[str]:
    # str.splitlines would also break at form feeds and other signs that a cell may hold.
    return block.split("\n")[:-1]


def text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    for block in text_blocks(path, encoding):
        yield from lines_of(block)
