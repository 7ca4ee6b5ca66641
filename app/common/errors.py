"""Refusals. Each has an HTTP status, a code, a field, and a message that is safe to show."""

import errno
import os
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from pydantic import ValidationError
from sqlalchemy import exc

from riskplane.app.common.limits import FileTooLarge
from riskplane.models.errors import ErrorCode, InputError

DATABASE_DOWN = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)
_MOST_FIELDS_NAMED = 20


class Refusal(Exception):
    """A request that was not carried out. `code` and `field` mean what an `InputError`'s do."""

    status = 400
    code: ErrorCode = "invalid"

    def __init__(
        self, message: str, *, code: ErrorCode | None = None, field: str | None = None
    ) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.field = field


class Unauthorized(Refusal):
    status = 401
    code = "unauthorized"


class Forbidden(Refusal):
    status = 403
    code = "forbidden"


class NotFound(Refusal):
    status = 404
    code = "not_found"


class MethodNotAllowed(Refusal):
    status = 405
    code = "method_not_allowed"


class TimedOut(Refusal):
    status = 408
    code = "timed_out"


class Conflict(Refusal):
    status = 409
    code = "conflict"


class TooLarge(Refusal):
    status = 413
    code = "too_large"


class Invalid(Refusal):
    status = 422


class InternalError(Refusal):
    status = 500
    code = "internal"


class Unavailable(Refusal):
    status = 503
    code = "unavailable"


def as_refusal(error: BaseException) -> Refusal | None:
    """Return what to tell the caller about an error, or None if it is a bug in the program."""
    if cause := _disk_fault(error):  # This is first, as a reader may have blamed the file.
        return Unavailable(f"The server's disk cannot be written to: {cause}. Try again later.")
    if isinstance(error, Refusal):
        return error
    if isinstance(error, FileTooLarge):
        return TooLarge(str(error))
    if isinstance(error, InputError):
        return Invalid(str(error), code=error.code, field=error.field)
    if isinstance(error, ValidationError):
        return invalid_fields(error.errors())
    if isinstance(error, DATABASE_DOWN):
        return Unavailable("The database cannot be reached or written to. Try again.")
    return None


def _disk_fault(error: BaseException | None) -> str | None:
    while error is not None:
        for number in _NO_ROOM:
            # Libraries written in Rust give the errno only in the text.
            if isinstance(error, OSError) and (
                error.errno == number or f"(os error {number})" in str(error)
            ):
                return os.strerror(number)
        error = error.__context__
    return None


def database_fault(error: BaseException) -> str:
    """Return the kind of a database error, for the log. Its text can quote applicants' data."""
    cause = getattr(error, "orig", None) or error
    return getattr(cause, "sqlite_errorname", None) or type(cause).__name__


def invalid_fields(errors: Sequence[Mapping[str, Any]], *, skip: int = 0) -> Invalid:
    """Return pydantic's errors as one refusal, whose message names each field.

    A field's name leaves out the first `skip` parts of its path, such as FastAPI's "body".
    """
    causes = []
    for error in errors[:_MOST_FIELDS_NAMED]:
        place = ".".join(map(str, error["loc"][skip:] or error["loc"]))
        cause = "No such field" if error["type"] == "extra_forbidden" else validation_cause(error)
        causes.append(f"{place}: {cause}" if place else cause)
    more = f" (and {len(errors) - len(causes)} more)" * (len(errors) > len(causes))
    field = _first_faulty_option([_path_of(error)[skip:] for error in errors])
    return Invalid("; ".join(causes) + more, field=field)


def validation_cause(error: Mapping[str, Any]) -> str:
    """Return a validator's own message if it raised one, and otherwise pydantic's."""
    return str(error["ctx"]["error"] if error["type"] == "value_error" else error["msg"])


def _path_of(error: Mapping[str, Any]) -> list[str]:
    """Return where an error is. A validator of a whole model names the field in what it raises."""
    path = [] if error["type"] == "json_invalid" else list(map(str, error["loc"]))
    raised = error.get("ctx", {}).get("error")
    if isinstance(raised, InputError) and raised.field and raised.field not in path[-1:]:
        path.append(raised.field)
    return path


def _first_faulty_option(paths: Sequence[list[str]]) -> str | None:
    """Return the path that all of that option's errors share.

    A union fails once for each of its types, and pydantic ends each path with the type's name.
    """
    own = [path for path in paths if path[:1] == paths[0][:1]]
    shared = takewhile(lambda parts: len(set(parts)) == 1, zip(*own, strict=False))
    return ".".join(parts[0] for parts in shared) or None
