"""A request from options that are all text, as in a form or on the command line."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal

import jiter
from pydantic import BaseModel

from riskplane.app.common.errors import Invalid
from riskplane.app.jobs.submission import TrainingRequest

Shape = Literal["one", "list", "one_or_list", "mapping"]


def _shape(schema: dict[str, Any]) -> Shape:
    choices = schema.get("anyOf", [schema])
    types = {"object" if "$ref" in choice else choice.get("type") for choice in choices} - {"null"}
    if "array" in types:
        return "list" if len(types) == 1 else "one_or_list"
    return "mapping" if "object" in types else "one"


def shapes_of(request: type[BaseModel]) -> dict[str, Shape]:
    """Return how each option is written as text, which follows from its type."""
    return {name: _shape(one) for name, one in request.model_json_schema()["properties"].items()}


SHAPES = shapes_of(TrainingRequest)


def request_from_text(options: Iterable[tuple[str, str]], dataset_id: str) -> TrainingRequest:
    values = values_from_text(options, SHAPES)
    return TrainingRequest.model_validate(values | {"dataset_id": dataset_id})


def values_from_text(
    options: Iterable[tuple[str, str]], shapes: dict[str, Shape]
) -> dict[str, Any]:
    """A list is a repeated option or a JSON array; a mapping is a JSON object."""
    given: defaultdict[str, list[str]] = defaultdict(list)
    for name, text in options:
        if text:
            given[name].append(text)
    return {name: _value(name, texts, shapes.get(name, "one")) for name, texts in given.items()}


def _value(name: str, texts: list[str], shape: Shape) -> Any:
    if shape in ("list", "one_or_list"):
        items = [item for text in texts for item in _items(name, text)]
        return items[0] if shape == "one_or_list" and len(items) == 1 else items
    if len(texts) > 1:
        raise Invalid(f"{name}: given more than once.")
    if shape == "one":
        return texts[0]
    return json_option(name, texts[0])


def json_option(name: str, text: str) -> Any:
    try:
        return jiter.from_json(text.encode(), catch_duplicate_keys=True)
    except ValueError as error:
        raise Invalid(f"`{name}` must be a JSON object ({error}).", field=name) from None


def _items(name: str, text: str) -> list[Any]:
    try:
        parsed = jiter.from_json(text.encode())
    except ValueError:
        parsed = None
    if isinstance(parsed, list):
        return parsed
    # Only algorithms are split at commas: a column's name or a label may hold one.
    return [key.strip() for key in text.split(",")] if name == "algorithms" else [text]
