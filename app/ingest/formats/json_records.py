"""JSON objects whose keys are the columns: one on each line, or all in one array."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from riskplane.app.ingest.batches import Reading, Row, TableStream, batched, number_text, typed_text
from riskplane.app.ingest.formats.plain_text import open_text, text_lines
from riskplane.app.ingest.notices import BLANK_ROWS, Notices, names_listed, quoted
from riskplane.models.errors import InputError
from riskplane.models.parsing.nesting import fields_inside, flattened

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_ARRAY_START = re.compile(r"\ufeff*\s*\[\s*")
_AFTER_ITEM = re.compile(r"\s*(?:(,)\s*|\]\s*\Z)")
_FORMS = "Give JSON Lines, with one whole object on each line, or one array of objects."

Record = dict[str, Any]


def is_json(start: str) -> bool:
    """Say whether one of the first lines opens an object, so that JSON is never taken for CSV."""
    return re.match(r'\s*(.*\n){0,2}\s*(\[\s*)?\{\s*["}]', start[:10_000].lstrip()) is not None


def read_json(path: Path, reading: Reading) -> TableStream:
    known, encoding = frozenset(reading.expected), reading.options.encoding
    with open_text(path, encoding) as file:
        is_array = _ARRAY_START.match(file.read(10_000))

    def records(notices: Notices) -> Iterator[tuple[int, Record]]:
        if is_array:
            return _array_items(path, encoding, known)
        return _lines(path, encoding, known, notices)

    # A key may first appear in the last object, so the columns take a pass of their own.
    types: dict[str, set[type]] = {}
    of_records = set()
    for rows, (_, record) in enumerate(records(reading.notices), 1):
        for key, value in record.items():
            types.setdefault(key, set()).add(kind := type(value))
            if kind is list and value and type(value[0]) is dict:
                of_records.add(key)
        reading.limits.check_shape(rows, len(types))
    # `"bureau": null` is no column, where other rows have `bureau.arrears`.
    objects = fields_inside(frozenset(types))
    keys = [key for key in types if types[key] != {type(None)} or key not in objects]
    if not keys:
        raise InputError("The file's JSON objects are all empty.")
    if lists := [key for key in keys if list in types[key] and key not in (*known, *of_records)]:
        reading.notices.add(
            f"Kept as text, since their lists hold no records: {names_listed(lists)}."
        )
    if mixed := sorted(of_records.intersection(objects) - known):
        reading.notices.add(
            f"Kept as text, since it is a list in some rows and one object in others: "
            f"{names_listed(mixed)}. Put a lone record in a list too."
        )
    cells = (
        Row(number, [_text(record.get(key)) for key in keys])
        for number, record in records(Notices())
    )
    return TableStream(
        keys, batched(cells, len(keys)), kinds={str(keys.index(k)): "text" for k in lists + mixed}
    )


def _lines(
    path: Path, encoding: str | None, known: frozenset[str], notices: Notices
) -> Iterator[tuple[int, Record]]:
    for number, line in enumerate(map(str.strip, text_lines(path, encoding)), 1):
        if not line:
            notices.add_rows(BLANK_ROWS, [number])
            continue
        record, end = _object_at(line, 0, known, f"Line {number}")
        if end < len(line):
            raise InputError(f"Line {number} goes on after its object. {_FORMS}")
        yield number, record


def _array_items(
    path: Path, encoding: str | None, known: frozenset[str]
) -> Iterator[tuple[int, Record]]:
    """Decode one item at a time, because objects take ten times the memory of their text."""
    with open_text(path, encoding) as file:
        text = file.read()
    position = start.end() if (start := _ARRAY_START.match(text)) else 0
    for number in count(1):
        record, end = _object_at(text, position, known, f"Item {number} of the array")
        yield number, record
        if not (after := _AFTER_ITEM.match(text, end)):
            raise InputError(f"The JSON array is broken or cut short after item {number}.")
        if not after[1]:
            return
        position = after.end()


def _object_at(text: str, start: int, known: frozenset[str], place: str) -> tuple[Record, int]:
    """Return the flattened object that begins at `start`, and where it ends."""
    try:
        record, end = _DECODER.raw_decode(text, start)
        flat = flattened(record, known) if isinstance(record, dict) else None
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except (ValueError, RecursionError):
        flat = None
    if flat is None:
        raise InputError(f"{place} is not a whole JSON object. {_FORMS}")
    escaped = text.find("\\u", start, end) >= 0
    if escaped and _LONE_SURROGATE.search(_as_json(flat)):
        raise InputError(f"{place} has a \\u escape that is only half of a character.")
    return flat, end


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"An object has the key {quoted(key)} twice.")
    return record


# A fraction keeps its digits, as bytes so that it is not taken for a text.
_DECODER = json.JSONDecoder(parse_float=str.encode, object_pairs_hook=_without_repeats)
_as_json = json.JSONEncoder(ensure_ascii=False, default=float).encode


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return number_text(value.decode())
    if isinstance(value, dict | list):
        return _as_json(value)
    return "" if value is None else typed_text(value)
