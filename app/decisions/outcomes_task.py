"""The task that records the outcomes in an uploaded file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from riskplane.app.common.limits import Limits
from riskplane.app.common.tasks import Message, perform
from riskplane.app.db.engine import open_database
from riskplane.app.decisions.outcome_matching import Outcome, match_outcomes
from riskplane.app.decisions.outcomes import OutcomesRefused, WhenUnmatched, record_outcomes
from riskplane.app.importing import ReadOptions, read_outcomes
from riskplane.app.registry.versions import list_models


def record_file(
    database_url: str,
    path: str,
    options: dict[str, Any],
    limits: dict[str, Any],
    model: str | None,
    actor: str,
    unmatched: WhenUnmatched = "refuse",
) -> Iterator[Message]:
    frame = read_outcomes(Path(path), ReadOptions(**options), Limits(**limits))
    engine = open_database(database_url)
    with engine.connect() as connection:
        names = [known.name for known in list_models(connection)]
    if "model" in frame and not frame["model"].is_in(names).any():
        frame = frame.drop("model")  # the lender's own column, such as the model of a car
    outcomes = TypeAdapter(list[Outcome]).validate_python(frame.to_dicts())
    if unmatched == "list":
        listing = Path(path).with_name("unmatched.csv")  # it goes when the upload's folder does
        listing.write_bytes(match_outcomes(engine, outcomes, model).unmatched_csv())
        yield {"listing": str(listing)}
        return
    try:
        answer = record_outcomes(engine, outcomes, actor, model, skip_unmatched=unmatched == "skip")
    except OutcomesRefused as refusal:
        yield {"unmatched": refusal.unmatched.model_dump()}
    else:
        yield answer.model_dump()


if __name__ == "__main__":
    perform(record_file)
