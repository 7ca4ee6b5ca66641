"""The codes that errors carry, and the one error that blames the input and not the program.

A program acts on an error's `code` and `field`, and never on its message. A message marks each
option that it names with back-ticks, and puts the user's own text in quotes. Those marks survive
any f-string or database column, and let a page show its own label in place of the option.
"""

from typing import Literal

ErrorCode = Literal[
    "invalid",
    "ambiguous",
    "unmatched_outcomes",
    "unauthorized",
    "forbidden",
    "not_found",
    "method_not_allowed",
    "timed_out",
    "too_large",
    "conflict",
    "stale",
    "no_live_version",
    "idempotency_key_reused",
    "damaged",
    "cancelled",
    "unavailable",
    "internal",
]
"""These are served, so never rename one. Add one only if a program would act on it differently."""


class InputError(ValueError):
    """Input that the caller can correct. The message names the cause, and is safe to show.

    `field` is the option to correct, as a dotted path such as `rules.2.when`.
    """

    def __init__(
        self, message: str, *, code: ErrorCode = "invalid", field: str | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.field = field
