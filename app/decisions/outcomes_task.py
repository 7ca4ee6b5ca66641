"""The task that records the outcomes in an uploaded file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from riskplane.app.db.engine import open_database
from riskplane.app.decisions.outcomes import Outcome, record_outcomes
from riskplane.app.importing import Limits, ReadOptions, read_outcomes
from riskplane.app.tasks import Message, perform


def record_file(
    database_url: str,
    path: str,
    options: dict[str, Any],
    limits: dict[str, Any],
    model: str | None,
    actor: str,
) -> Iterator[Message]:
    frame = read_outcomes(Path(path), ReadOptions(**options), Limits(**limits))
    outcomes = TypeAdapter(list[Outcome]).validate_python(frame.to_dicts())
    yield record_outcomes(open_database(database_url), outcomes, actor, model).model_dump()


if __name__ == "__main__":
    perform(record_file)
