"""Nested JSON as flat fields and lists of records, by one rule for files and for requests."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import jiter

from riskplane.models.errors import InputError

_DEEPEST = 20
# Each key inside an object repeats its name, so a long one would multiply the record's size.
LONGEST_OBJECT_NAME = 200
MOST_RECORDS = 1_000
"""The limit for one applicant's list."""
MOST_FIELDS = 500
"""The limit for all the records of a list together."""

_NO_LIST = 'it must be a list of records, as in [{"balance": 900}]'
_CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
_DECODER = json.JSONDecoder(parse_constant=_CONSTANTS.get)


class ListError(ValueError):
    """A fault inside a list. Its text follows "In 'trades', "."""


class TooManyRecords(ListError):
    def __init__(self, count: int) -> None:
        super().__init__(f"{count:,} records are more than a list's limit of {MOST_RECORDS:,}")


def records_in(value: Any, known: frozenset[str] = frozenset()) -> list[dict[str, Any]] | None:
    """Return a list's flat records, or None for null. A file's cell holds the list as JSON text.

    Raise ValueError with the cause if it is no such list.
    """
    if isinstance(value, str):
        value = _decoded(value) if value.strip() else None
    if value is None:
        return None
    if not isinstance(value, list):
        raise ValueError(_NO_LIST)
    if len(value) > MOST_RECORDS:
        raise TooManyRecords(len(value))
    records = []
    for number, record in enumerate(value, 1):
        if not isinstance(record, dict):
            raise ListError(f"record {number} is not an object of fields")
        is_flat = record.keys() <= known if known else dict not in map(type, record.values())
        try:
            records.append(record if is_flat else flattened(record, known))
        except InputError as error:
            raise ListError(f"record {number}: {str(error).rstrip('.')}") from None
    if not known and len(set().union(*records)) > MOST_FIELDS:
        raise ListError(f"the records have more than the limit of {MOST_FIELDS} fields")
    return records


def _decoded(text: str) -> Any:
    try:
        value = _DECODER.decode(text)
    except (ValueError, RecursionError):
        raise ValueError(_NO_LIST) from None
    try:  # As in a request, a repeated key or half of a surrogate pair is refused.
        jiter.from_json(text.encode(), catch_duplicate_keys=True)
    except ValueError as cause:
        raise ListError(f"the JSON is not valid: {str(cause)[:200]}") from None
    return value


def list_around(name: str, lists: Iterable[str]) -> str | None:
    """Return the list of whose records a name such as `trades.balance` would be a field."""
    return max((one for one in lists if name.startswith(f"{one}.")), key=len, default=None)


def flattened(record: Mapping[str, Any], known: frozenset[str] = frozenset()) -> dict[str, Any]:
    """Turn `{"bureau": {"arrears": 1}}` into `{"bureau.arrears": 1}`. A list is one value.

    `known` holds a model's names. An object that has one of them stays whole, and a null or
    empty object stands for null in each of them that lies inside it.
    """
    flat: dict[str, Any] = {}

    def put(name: str, value: Any, depth: int) -> None:
        if name not in known and value and isinstance(value, dict):
            if depth == _DEEPEST:
                raise InputError(f"Objects are nested more than {_DEEPEST} deep.")
            if len(name) > LONGEST_OBJECT_NAME:
                raise InputError(
                    f"The object {name[:40]!r} has a name longer than the limit of "
                    f"{LONGEST_OBJECT_NAME} characters."
                )
            for key, inner in value.items():
                put(f"{name}.{key}", inner, depth + 1)
        elif name in flat:
            raise InputError(f"{name[:200]!r} is given twice, as a key and inside an object.")
        elif name not in known and value in (None, {}):
            for field in fields_inside(known).get(name, [name]):
                flat.setdefault(field, None)
        else:
            flat[name] = value

    for name, value in record.items():
        put(name, value, 1)
    return flat


@lru_cache(maxsize=32)
def fields_inside(names: frozenset[str]) -> dict[str, list[str]]:
    """Return, for each object that the flat names imply, the names that lie inside it."""
    inside: dict[str, list[str]] = {}
    for name in sorted(names):
        parts = name.split(".", _DEEPEST)
        for depth in range(1, len(parts)):
            inside.setdefault(".".join(parts[:depth]), []).append(name)
    return inside
