"""A training request from options that are all text, as in a form or on the command line."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import jiter

from riskplane.app.errors import Invalid
from riskplane.app.jobs.submission import TrainingRequest

_LISTS = frozenset({"algorithms", "exclude", "protected", "grades"})
_LABELS = frozenset({"bad_label", "good_label", "indeterminate_label"})
_MAPPINGS = frozenset({"params", "merge_grades", "monotone", "special_codes", "kinds"})


def request_from_text(options: Iterable[tuple[str, str]], dataset_id: str) -> TrainingRequest:
    """A list is a repeated option or a JSON array; a mapping is a JSON object."""
    given: defaultdict[str, list[str]] = defaultdict(list)
    for name, text in options:
        if text:
            given[name].append(text)
    values = {name: _value(name, texts) for name, texts in given.items()}
    return TrainingRequest.model_validate(values | {"dataset_id": dataset_id})


def _value(name: str, texts: list[str]) -> Any:
    if name in _LISTS | _LABELS:
        items = [item for text in texts for item in _items(name, text)]
        return items[0] if name in _LABELS and len(items) == 1 else items
    if len(texts) > 1:
        raise Invalid(f"{name}: given more than once.")
    if name not in _MAPPINGS:
        return texts[0]
    try:
        return jiter.from_json(texts[0].encode(), catch_duplicate_keys=True)
    except ValueError as error:
        raise Invalid(f"{name}: must be a JSON object ({error}).") from None


def _items(name: str, text: str) -> list[Any]:
    try:
        parsed = jiter.from_json(text.encode())
    except ValueError:
        parsed = None
    if isinstance(parsed, list):
        return parsed
    # Only algorithms are split at commas: a column's name or a label may hold one.
    return [key.strip() for key in text.split(",")] if name == "algorithms" else [text]
