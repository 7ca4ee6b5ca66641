"""A live model whose log the tests fill, on days of their choosing."""

from datetime import timedelta
from itertools import repeat

import numpy as np
import polars as pl

from riskplane.app import monitoring
from riskplane.app.db.tables import decisions, now
from riskplane.app.decisions.writing import Origin, commit
from riskplane.app.loans.outcomes import Outcome
from riskplane.app.loans.recording import record_outcomes
from riskplane.app.registry.promotion import set_challenger
from riskplane.app.scoring.challenger import score_in_shadow
from riskplane.app.scoring.scorer_cache import ScorerCache
from tests.support.loans import candidate, loan_rows, store_version


class Book:
    def __init__(self, engine, rating=False):
        self.engine, self.scorers, self.rating = engine, ScorerCache(engine), rating
        self.truth = {}
        """Whether each decision's applicant went on to default."""
        store_version(engine, "loans", candidate(rating=rating), promote=True)

    def entries(self, count, days=1, channel="api", version=None, change=None):
        """Fresh applicants, answered at moments spread over the last so many days."""
        seed = 1 + len(self.truth)
        rows = [change(row) if change else row for row in loan_rows(count, seed)]
        scorer = self.scorers.find("loans", version)
        names = scorer.model.schema.names
        accepted = [scorer.accept({name: row[name] for name in names}) for row in rows]
        ages = np.linspace(days - 1, 0, count)
        decided = scorer.entries(accepted, repeat(Origin("test", channel)), now())
        for decision_id, row in zip(decided["id"], rows, strict=True):
            self.truth[decision_id] = row["outcome"] == "bad"
        return decided | {"created_at": [now() - timedelta(age) for age in ages]}

    def score(self, count, **options):
        entries = self.entries(count, **options)
        commit(self.engine, entries)
        return entries["id"]

    def settle(self, ids, outcome=lambda truth: truth):
        outcomes = [Outcome(decision_id=id, defaulted=outcome(self.truth[id])) for id in ids]
        record_outcomes(self.engine, outcomes, "test", correct=True)

    def add_challenger(self):
        fitted = candidate("gbdt", rating=self.rating)
        version = store_version(self.engine, "loans", fitted)
        with self.engine.begin() as connection:
            set_challenger(connection, "loans", version, "test")

    def shadow(self):
        while score_in_shadow(self.engine, self.scorers):
            pass

    def catch_up(self):
        while monitoring.catch_up(self.engine):
            pass

    def report(self, **scope):
        return monitoring.report(self.engine, "loans", **scope)

    def log(self):
        """The log itself, to work the same figures out from."""
        with self.engine.connect() as connection:
            rows = connection.execute(decisions.select()).mappings().all()
        frame = pl.DataFrame([dict(row) for row in rows], infer_schema_length=None)
        return frame.with_columns(day=pl.col("created_at").dt.date())
