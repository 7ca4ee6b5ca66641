"""How large a file may be, and how much a task may use."""

import sys
from typing import NamedTuple

from pydantic import BaseModel, PositiveInt

from riskplane.models.errors import InputError


class Allowance(NamedTuple):
    """A limit on a task's memory or time, and the setting that raises it."""

    most: float
    setting: str


class FileTooLarge(InputError):
    """The file is past one of the `Limits`."""


class Limits(BaseModel, extra="forbid"):
    max_bytes: PositiveInt = 512 * 2**20
    """The limit applies both to the file and to what it unpacks to."""
    max_rows: PositiveInt = 20_000_000
    max_columns: PositiveInt = 2_000

    def check_bytes(self, size: int, what: str) -> None:
        if size > self.max_bytes:
            raise FileTooLarge(f"{what} is larger than the limit of {self.max_bytes:,} bytes.")

    def check_shape(self, rows: int, columns: int) -> None:
        if rows > self.max_rows:
            raise FileTooLarge(f"The file has more rows than the limit of {self.max_rows:,}.")
        if columns > self.max_columns:
            raise FileTooLarge(
                f"The file has {columns:,} columns, and the limit is {self.max_columns:,}."
            )
        # Some formats store a huge table in a few bytes. As text, a cell takes one at least.
        self.check_bytes(rows * columns, "Unpacked, the table")


NO_LIMITS = Limits(max_bytes=sys.maxsize, max_rows=sys.maxsize, max_columns=sys.maxsize)
"""For the library, where the data and the memory are the caller's own."""
