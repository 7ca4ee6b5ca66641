"""Nested JSON as flat fields, by one rule for files and for requests."""

from collections.abc import Collection, Mapping
from typing import Any

from riskplane.models.errors import InputError

_DEEPEST = 20


def flattened(record: Mapping[str, Any], known: Collection[str] = ()) -> dict[str, Any]:
    """`{"bureau": {"arrears": 1}}` as `{"bureau.arrears": 1}`. A list is one value.

    `known` holds a model's names. An object that has one of them stays whole, and a null or
    empty object stands for null in each of them that lies inside it.
    """
    flat: dict[str, Any] = {}

    def put(name: str, value: Any, depth: int) -> None:
        if name not in known and value and isinstance(value, dict):
            if depth == _DEEPEST:
                raise InputError(f"Objects are nested more than {_DEEPEST} deep.")
            for key, inner in value.items():
                put(f"{name}.{key}", inner, depth + 1)
        elif name in flat:
            raise InputError(f"{name[:200]!r} is given twice, as a key and inside an object.")
        elif name not in known and value in (None, {}):
            for field in fields_inside(name, known) or [name]:
                flat.setdefault(field, None)
        else:
            flat[name] = value

    for name, value in record.items():
        put(name, value, 1)
    return flat


def fields_inside(name: str, names: Collection[str]) -> list[str]:
    prefix = name + "."
    return [other for other in names if other.startswith(prefix)]
