"""Refusals. Each has an HTTP status and a message that is safe to show to the caller."""

import errno
import os
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError
from sqlalchemy import exc

from riskplane.app.common.limits import FileTooLarge
from riskplane.models.errors import InputError

DATABASE_DOWN = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


class Refusal(Exception):
    status = 400


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class TimedOut(Refusal):
    status = 408


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class Invalid(Refusal):
    status = 422


class Unavailable(Refusal):
    status = 503


def as_refusal(error: BaseException) -> Refusal | None:
    """What to tell the caller about an error; None if it is a fault of the program."""
    if cause := _disk_fault(error):  # first, since a reader may have blamed the file for it
        return Unavailable(f"The server's disk cannot be written to: {cause}. Try again later.")
    if isinstance(error, Refusal):
        return error
    if isinstance(error, FileTooLarge):
        return TooLarge(str(error))
    if isinstance(error, InputError):
        return Invalid(str(error))
    if isinstance(error, ValidationError):
        return invalid_fields(error.errors())
    if isinstance(error, DATABASE_DOWN):
        return Unavailable("The database cannot be reached or written to. Try again.")
    return None


def _disk_fault(error: BaseException | None) -> str | None:
    while error is not None:
        for number in _NO_ROOM:
            # A library in Rust gives the number only in its text.
            if isinstance(error, OSError) and (
                error.errno == number or f"(os error {number})" in str(error)
            ):
                return os.strerror(number)
        error = error.__context__
    return None


def database_fault(error: BaseException) -> str:
    """The kind of a database error, for the log. Its text is left out: it can quote data."""
    cause = getattr(error, "orig", None) or error
    return getattr(cause, "sqlite_errorname", None) or type(cause).__name__


def invalid_fields(errors: Iterable[Mapping[str, Any]]) -> Invalid:
    """Pydantic's errors as one sentence that names each field."""
    causes = []
    for error in errors:
        place = ".".join(str(part) for part in error["loc"])
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            message = "No such field"
        causes.append(f"{place}: {message}" if place else message)
    more = f" (and {len(causes) - 20} more)" if len(causes) > 20 else ""
    return Invalid("; ".join(causes[:20]) + more)
