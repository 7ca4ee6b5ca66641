"""The task that scores an uploaded file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from riskplane.app.common.limits import Limits
from riskplane.app.common.tasks import Message, perform
from riskplane.app.db.engine import open_database
from riskplane.app.decisions.writing import Origin
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.scoring.answering import require_live
from riskplane.app.scoring.portfolio import Portfolio, choose_scorer, open_portfolio
from riskplane.app.scoring.requests import PortfolioOptions


def score_file(
    database_url: str,
    path: str,
    options: dict[str, Any],
    limits: dict[str, Any],
    scoring: dict[str, Any],
    origin: dict[str, Any],
    change_control: bool,
) -> Iterator[Message]:
    """Yield the file's counts and warnings, and then the pieces of the CSV."""
    engine = open_database(database_url)
    wanted, sender = PortfolioOptions(**scoring), Origin(**origin)
    scorer = choose_scorer(engine, wanted, sender)
    reading = ReadOptions(**options), Limits(**limits)
    with open_portfolio(Path(path), scorer, wanted, *reading) as file:
        portfolio = Portfolio(engine, scorer, file, wanted, sender)
        errors = portfolio.count_errors()
        if change_control and wanted.log:
            require_live(engine, scorer, sender, lambda: file.rows - errors)
        yield {"rows": file.rows, "errors": errors, "warnings": file.warnings}
        for piece in portfolio.score():
            yield {"csv": piece.csv.decode()}


if __name__ == "__main__":
    perform(score_file)
