"""JSON from a caller, read so that nothing in it is silently dropped."""

from typing import Any

import jiter

from riskplane.app.common.errors import Invalid, TooLarge

_MOST_CONTAINERS = 500_000


def parse_json(body: bytes) -> Any:
    """A key given twice is refused, where other parsers silently keep one of its values.

    NaN is let through, so that its refusal can name the field.
    """
    # An empty object takes two bytes to send and a hundred to hold.
    if len(body) > _MOST_CONTAINERS and body.count(b"{") + body.count(b"[") > _MOST_CONTAINERS:
        raise TooLarge(f"The body holds more than {_MOST_CONTAINERS:,} objects and lists.")
    try:
        return jiter.from_json(
            body, allow_inf_nan=True, catch_duplicate_keys=True, cache_mode="keys"
        )
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON: {error}.") from None
