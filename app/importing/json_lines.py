"""JSON Lines: one object a line, whose keys are the columns."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from riskplane.app.importing.grid import Grid, Row, batched, number_text, typed_text
from riskplane.app.importing.lines import text_blocks, text_lines
from riskplane.app.importing.notices import Notices, quoted
from riskplane.app.importing.options import Limits
from riskplane.models.errors import InputError

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def is_json(path: Path, encoding: str | None) -> bool:
    """Whether one of the first lines opens an object, so that JSON is never taken for CSV."""
    start = next(text_blocks(path, encoding), "")
    return re.match(r'\s*(.*\n){0,2}\s*(\[\s*)?\{\s*["}]', start[:10_000].lstrip()) is not None


def read_json_lines(path: Path, encoding: str | None, limits: Limits, notices: Notices) -> Grid:
    # A key may first appear on the last line, so the columns take a pass of their own.
    keys: dict[str, object] = {}
    for rows, (_, record) in enumerate(_records(path, encoding, notices), 1):
        keys |= record
        limits.check_shape(rows, len(keys))
    if not keys:
        raise InputError("The file's JSON objects are all empty.")
    return Grid(list(keys), _batches(path, encoding, list(keys)))


def _batches(path: Path, encoding: str | None, keys: list[str]) -> Iterator[pl.DataFrame]:
    rows = (
        Row(number, [_text(record.get(key)) for key in keys])
        for number, record in _records(path, encoding, Notices())
    )
    return batched(rows, len(keys))


def _records(
    path: Path, encoding: str | None, notices: Notices
) -> Iterator[tuple[int, dict[str, object]]]:
    decoder = json.JSONDecoder(parse_float=number_text, object_pairs_hook=_without_repeats)
    for number, line in enumerate(text_lines(path, encoding), 1):
        if not line.strip():
            notices.blank_rows().add(number)
            continue
        try:
            record = decoder.decode(line)
        except InputError as error:
            raise InputError(f"Line {number} {error}") from None
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"Line {number} is not a JSON object. JSON Lines has one whole object on each line."
            )
        if "\\u" in line and _LONE_SURROGATE.search(json.dumps(record, ensure_ascii=False)):
            raise InputError(f"Line {number} has a \\u escape that is only half of a character.")
        yield number, record


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise InputError(f"has the key {quoted(key)} twice.")
            seen.add(key)
    return record


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else typed_text(value)
