"""The decision log as a file."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
from pydantic_core import to_json

from riskplane.app.decisions.reading import Record
from riskplane.app.ingest import write_csv

_CSV_COLUMNS = (
    *("decision_id", "created_at", "model", "version", "policy_version", "caller", "channel"),
    *("reference", "probability_of_default", "score", "grade", "decision", "reasons", "warnings"),
    *("expected_loss", "defaulted", "challenger", "applicant"),
    *("rules", "segment", "terms", "final_decision", "review", "loan"),
)


def as_json_lines(pages: Iterable[list[Record]]) -> Iterator[bytes]:
    for page in pages:
        yield b"".join(to_json(record) + b"\n" for record in page)


def as_csv(pages: Iterable[list[Record]]) -> Iterator[bytes]:
    for number, page in enumerate(pages):
        cells = {name: [_cell(record.get(name)) for record in page] for name in _CSV_COLUMNS}
        frame = pl.DataFrame(cells, schema=dict.fromkeys(_CSV_COLUMNS, pl.String))
        yield write_csv(frame, header=number == 0)


def _cell(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else to_json(value).decode()
