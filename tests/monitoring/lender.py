"""A lender that uses the API over two years, and keeps its own record of what it sent."""

from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd
import sqlalchemy as sa

from riskplane.app import monitoring
from riskplane.app.db.tables import decisions
from riskplane.app.loans.book import recount
from tests.support.loans import LABELS, candidate, loan_rows, store_version

FIRST_DAY = date(2023, 1, 1)
POLICY = {
    "approve_max_pd": 0.3,
    "decline_above_pd": 0.5,
    "performance_window_months": 6,
    "inputs": {"dealer": "category"},
    "rules": [{"code": "K1", "when": "arrears > 2", "decision": "decline", "text": "Arrears"}],
    "segments": [{"name": "Thin file", "when": "years is null"}],
    "terms": [{"when": "model.pd < 0.1", "set": {"apr": "0.07"}}, {"set": {"apr": "0.12"}}],
}


class Lender:
    def __init__(self, api, engine, count=400, days=400):
        self.api, self.engine, self.random = api, engine, np.random.default_rng(0)
        store_version(engine, "loans", candidate(), promote=True, spec=LABELS)
        self.call("PATCH", "/models/loans/policy", POLICY)
        rows = [
            {name: value for name, value in row.items() if name not in ("band", "outcome")}
            | {"dealer": str(self.random.choice(["North", "north ", "South", "East"]))}
            for row in loan_rows(count, seed=5)
        ]
        references = [row["loan_id"] for row in rows]
        batch = {"model": "loans", "applicants": rows, "references": references}
        answers = self.call("POST", "/score/batch", batch)["results"]
        self.log = pd.DataFrame(rows).join(pd.DataFrame(answers)).set_index("decision_id")
        self.log["final"] = self.log.decision
        self.log["day"] = pd.to_datetime(
            [FIRST_DAY + timedelta(n * days // count) for n in range(count)]
        )
        for name in ("booked_on", "observed_on", "defaulted_on"):
            self.log[name] = pd.Series(dtype="datetime64[s]")
        backdate(engine, self.log.day)

    def call(self, method, path, body=None, **query):
        return self.api.request(method, path, json=body, params=query).raise_for_status().json()

    def read(self, page, **query):
        return self.call("GET", f"/models/loans/{page}", **query)

    def review(self, decision_id, decision):
        codes = ["UNVERIFIED"] if decision == "decline" else []
        verdict = {"decision": decision, "reason": "Seen", "codes": codes}
        self.call("POST", f"/decisions/{decision_id}/review", verdict)
        self.log.loc[decision_id, "final"] = decision

    def extract(self, observed_on):
        """What its servicing system says that day. A loan's fate follows from its number."""
        number = self.log.loan_id.str[1:].astype(int)[self.log.final == "approve"]
        booked = self.log.day[number.index] + pd.to_timedelta(number % 9, "D")
        goes_bad = (booked + pd.to_timedelta(number * 37 % 300, "D")).where(number % 4 == 0)
        day = pd.Timestamp(observed_on)
        loans = {
            "booked_on": booked,
            "observed_on": day,
            "defaulted_on": goes_bad.where(goes_bad <= day),
        }
        return pd.DataFrame(loans)[booked <= day]

    def report(self, loans, **options):
        self.log.loc[loans.index, loans.columns] = loans
        return self.call("POST", "/outcomes", {"outcomes": as_outcomes(loans), **options})

    def erase(self, decision_id):
        self.log = self.log.drop(decision_id)
        return self.call("POST", "/decisions/erase", {"decision_id": decision_id})

    def catch_up(self):
        while recount(self.engine) or monitoring.catch_up(self.engine):
            pass


def backdate(engine, days):
    change = decisions.update().where(decisions.c.id == sa.bindparam("which"))
    moments = [datetime.combine(day.date(), time(12), UTC) for day in days]
    with engine.begin() as connection:
        rows = zip(days.index, moments, strict=True)
        connection.execute(change, [{"which": id, "created_at": at} for id, at in rows])


def as_outcomes(loans):
    return [
        {"decision_id": id} | {name: f"{day:%Y-%m-%d}" for name, day in loan.dropna().items()}
        for id, loan in loans.iterrows()
    ]
