"""Nested JSON as flat fields, by one rule for files and for requests."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from riskplane.models.errors import InputError

_DEEPEST = 20
# Each key inside an object repeats its name, so a long one would multiply the record's size.
LONGEST_OBJECT_NAME = 200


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
