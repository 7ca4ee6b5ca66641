"""The demo's data sets: applications, their simulated history, a sample of both, and open loans."""

import random
from datetime import date, timedelta
from typing import Any

import polars as pl
import sqlalchemy as sa

from riskplane.app import demo
from riskplane.app.common.scratch import scratch_folder
from riskplane.app.datasets.store import Dataset, store_file
from riskplane.app.demo.servicing import BAD_DAYS, SampleLoan, draw_ending, loan_months
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.settings import Settings
from riskplane.app.workbench.histories import SampleRequest, make_sample

APPLICATIONS = "Demo applications (German credit)"
HISTORY = "Demo loan history (simulated months)"
SAMPLE = "Demo sample (real outcomes, simulated months)"
OPEN_LOANS = "Demo open loans (simulated)"

DEFINITION = {"bad_days": BAD_DAYS, "window_months": 12}
HISTORY_COLUMNS = {
    "loan_column": "loan",
    "period_column": "month",
    "arrears_column": "days_past_due",
    "balance_column": "balance",
    "status_column": "status",
}

_FIRST_BOOKING = date(2017, 1, 1)


def store_datasets(engine: sa.Engine, settings: Settings) -> Dataset:
    """Store what a lender would upload, and return the sample that the history labels.

    A bad loan defaults within its first year and a good one never does, so the sample's outcomes
    are the table's real ones.
    """

    def store(name: str, rows: list[dict[str, Any]]) -> str:
        with scratch_folder() as folder:
            pl.DataFrame(rows).write_csv(path := folder / "demo.csv")
            return store_file(engine, path, ReadOptions(), settings.file_limits, name, "demo").id

    applications, history, open_loans = _tables()
    store(OPEN_LOANS, open_loans)
    keys = {"loan_column": "loan", "term_column": demo.TERM}
    request = {
        "history": HISTORY_COLUMNS | {"dataset_id": store(HISTORY, history)},
        "applications": keys | {"dataset_id": store(APPLICATIONS, applications)},
        "definition": DEFINITION,
        "name": SAMPLE,
    }
    return make_sample(engine, settings, SampleRequest.model_validate(request), "demo")


def _tables() -> tuple[list[dict[str, Any]], ...]:
    applications, history, open_loans = [], [], []
    endings, draw = random.Random(0), random.Random(1)
    for number, row in enumerate(demo.sample_rows(), 1):
        booked_on = _FIRST_BOOKING + timedelta(draw.randrange(730))
        loan = SampleLoan(f"L{number:04}", booked_on, 0, int(row["amount"]), int(row[demo.TERM]))
        applications.append(application := {"loan": loan.number, **demo.as_applicant(row)})
        ending = draw_ending(loan, row[demo.TARGET] == demo.BAD_LABEL, endings)
        for one in loan_months(loan, ending, date.max, draw):
            cells = one.loan, one.observed_on, one.days_past_due, one.balance, one.status
            history.append(dict(zip(HISTORY_COLUMNS.values(), cells, strict=True)))
        if number % 4 == 0:
            age = draw.randrange(loan.months)
            balance = round(loan.amount * (1 - age / loan.months), 2)
            open_loans.append(application | {"balance": balance, "apr": 0.12, "months_old": age})
    return applications, history, open_loans
