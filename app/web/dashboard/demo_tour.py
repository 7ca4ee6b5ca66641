"""Links from the home page to each thing that the demo shows, with their forms filled in."""

from typing import get_args

import sqlalchemy as sa

from riskplane.app import demo
from riskplane.app.datasets.store import Dataset, list_datasets
from riskplane.app.db.tables import decisions
from riskplane.app.demo import datasets
from riskplane.app.loans.history import Status
from riskplane.app.registry.experiments import list_experiments
from riskplane.app.registry.versions import list_versions, live_or_newest
from riskplane.app.web.dashboard.addresses import ui
from riskplane.models.definition import SAMPLE_TARGET


def demo_tour(connection: sa.Connection) -> dict[str, dict[str, str]]:
    """Return the links of each stage of the work, or none if the demo's data sets are gone."""
    stored = {one.name: one for one in list_datasets(connection)}
    names = datasets.SAMPLE, datasets.HISTORY, datasets.OPEN_LOANS
    if not all(name in stored for name in names):
        return {}
    sample, history, book = (stored[name] for name in names)
    versions, model = list_versions(connection, demo.MODEL), ui("models", demo.MODEL)
    number = live_or_newest(connection, demo.MODEL)
    card = next((one for one in versions if one.algorithm == "scorecard"), versions[0])
    target = [column.name for column in sample.columns].index(SAMPLE_TARGET)
    columns = {"balance_column": "balance", "apr_column": "apr", "age_column": "months_old"}
    forecast = columns | {"dataset_id": book.id, "loss_given_default": 0.5}
    decide = {"A priced strategy": f"{model}/strategy", "Profit at each cut-off": f"{model}/policy"}
    offered = sa.select(decisions.c.id).filter_by(model=demo.MODEL).order_by(decisions.c.seq)
    if declined := connection.scalar(offered.where(decisions.c.counteroffer_pd > 0).limit(1)):
        decide["A counter-offer"] = ui("decisions", declined)
        decide["A decline's notice"] = f"/decisions/{declined}/notice"
    for run in list_experiments(connection, demo.MODEL)[:1]:
        decide["An experiment"] = ui("models", demo.MODEL, "experiments", run.name)
    return {
        "Data": {
            "A loan history": ui("datasets", history.id, "history", **_answers(history)),
            "The sample that it labels": ui("datasets", sample.id),
            "Analysis of each column": ui("datasets", sample.id, "analysis", target=target, bad=1),
        },
        "Build": {
            "The leaderboard": ui("jobs", card.job_id),
            "A scorecard": f"{model}/versions/{card.version}#points",
            "Lifetime curves": f"{model}/versions/{number}#curves",
            "A loss forecast": ui("models", demo.MODEL, "versions", number, "forecast", **forecast),
        },
        "Decide": {
            **decide,
            "Simulate a change": f"{model}/strategy#simulation",
            "Referrals to review": ui("reviews", model=demo.MODEL),
        },
        "Watch": {
            "Drift and back-tests": f"{model}/monitoring",
            "Vintages": f"{model}/vintages",
            "Arrears and loss": f"{model}/arrears",
            "Fairness": f"{model}/fairness",
        },
    }


def _answers(history: Dataset) -> dict[str, object]:
    """Fill in the history's form, which knows columns and their sorted values by position."""
    names = [column.name for column in history.columns]
    chosen = {option: names.index(name) for option, name in datasets.HISTORY_COLUMNS.items()}
    prefix = f"means.status_column.{chosen['status_column']}"
    statuses = enumerate(sorted(get_args(Status)))
    meanings = {f"{prefix}.{at}": status for at, status in statuses}
    return {**chosen, **meanings, **datasets.DEFINITION}
