"""The task that scores an uploaded file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from riskplane.app.db.engine import open_database
from riskplane.app.importing import Limits, ReadOptions, open_applicants
from riskplane.app.scoring.portfolio import score_portfolio
from riskplane.app.scoring.scorers import Scorers
from riskplane.app.tasks import Message, perform


def score_file(
    database_url: str,
    path: str,
    options: dict[str, Any],
    limits: dict[str, Any],
    model: str,
    version: int | None,
    reference_column: str | None,
    actor: str,
) -> Iterator[Message]:
    engine = open_database(database_url)
    scorer = Scorers(engine).find(model, version)
    schema = scorer.model.schema
    with open_applicants(Path(path), schema, ReadOptions(**options), Limits(**limits)) as file:
        about = {"rows": file.rows, "version": scorer.version, "warnings": file.warnings}
        for piece in score_portfolio(engine, scorer, file, actor, reference_column):
            yield about | {"csv": piece.csv.decode()}


if __name__ == "__main__":
    perform(score_file)
