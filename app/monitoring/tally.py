"""Logged decisions of one version, summed by day.

Withdrawing a decision subtracts what this module makes of it today. So a change to any figure
needs a migration that empties the summaries and clears `decisions.summarised`.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import date
from typing import Any

import numpy as np
import sqlalchemy as sa
from scipy.special import logit, softmax

from riskplane.app.db.tables import Row, decisions
from riskplane.app.monitoring.sketch import Sketch
from riskplane.app.monitoring.summary import SCALE, Figures, Summary
from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.evaluation.stability import Reference

LOGGED = sa.select(
    *decisions.c["seq", "model", "version", "created_at", "channel", "inputs", "log_odds"],
    *decisions.c["probability_of_default", "score", "grade", "decision", "defaulted"],
    *decisions.c["challenger_version", "challenger_pd", "challenger_decision", "challenger_answer"],
)


def tally_by_day(reference: Reference, rows: Sequence[Row]) -> dict[date, Summary]:
    """`rows` come from `LOGGED`. An applicant tried on the dashboard is not traffic."""
    if not (traffic := [row for row in rows if row.channel != "dashboard"]):
        return {}
    batch = _Batch(reference, traffic)
    return {day: batch.summary(rows) for day, rows in _positions(batch.days).items()}


class _Batch:
    """Rows as arrays. What each adds to a summary is worked out once, for all their days."""

    def __init__(self, reference: Reference, rows: Sequence[Row]) -> None:
        self._columns = dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))
        self.days = [moment.date() for moment in self._columns["created_at"]]
        self._grades = self._objects("grade")
        self._challengers = self._objects("challenger_version")
        self._pd = self._floats("probability_of_default")
        self._challenger_pd = self._floats("challenger_pd")
        self._known = ~np.isnan(self._floats("defaulted"))
        self._bad = self._floats("defaulted") == 1

        log_odds = self._matrix("log_odds")
        self._is_rating = log_odds.shape[1] > 1
        if self._is_rating:
            scores = log_odds.argmax(axis=1).astype(np.float64)
            # The expected grade, from 0 to 1. Rounding that varies by batch must not move it.
            chances = softmax(log_odds, axis=1).T
            self._risk = np.sum([k * p for k, p in enumerate(chances)], axis=0) / len(chances)
        else:
            scores, self._risk = log_odds[:, 0], log_odds[:, 0]
        self._bins, self._size = reference.positions(self._matrix("inputs"), scores), reference.size
        self._paired = self._known & ~np.isnan(self._pd + self._challenger_pd)
        self._by_grade = _Sums(self._decision_figures())
        self._by_challenger = _Sums(self._challenger_figures())

    def summary(self, rows: Integers) -> Summary:
        summary = Summary(np.bincount(self._bins[rows].ravel(), minlength=self._size))
        for grade, members in _positions(self._grades[rows]).items():
            summary.grades[grade] = self._by_grade.over(rows[members])
        if len(known := rows[self._known[rows]]):
            summary.sketches["all"] = Sketch.of(self._bad[known], self._risk[known])
        for version, members in _positions(self._challengers[rows]).items():
            if version is not None:
                self._add_challenger(summary, version, rows[members])
        return summary

    def _add_challenger(self, summary: Summary, version: int, rows: Integers) -> None:
        summary.challengers[str(version)] = self._by_challenger.over(rows)
        if len(rows := rows[self._paired[rows]]):
            bad, ours, theirs = self._bad[rows], self._risk[rows], logit(self._challenger_pd[rows])
            summary.sketches[f"champion {version}"] = Sketch.of(bad, ours)
            summary.sketches[f"challenger {version}"] = Sketch.of(bad, theirs)
            summary.sketches[f"both {version}"] = Sketch.of(bad, ours, theirs)

    def _decision_figures(self) -> dict[str, Any]:
        decision, pd = self._objects("decision"), _billionths(self._pd)
        return {
            "decisions": np.ones_like(pd),
            "demo": self._objects("channel") == "demo",
            "approved": decision == "approve",
            "referred": decision == "refer",
            "declined": decision == "decline",
            "score_hundredths": np.rint(self._floats("score") * 100),
            "pd": pd,
            "outcomes": self._known,
            "defaults": self._bad,
            "outcomes_declined": self._known & (decision == "decline"),
            "outcomes_pd": self._known * pd,
            "squared_error": self._known * _billionths((self._pd - self._bad) ** 2),
        }

    def _challenger_figures(self) -> dict[str, Any]:
        ours, theirs = self._objects("decision"), self._objects("challenger_decision")
        compared: Booleans = ~np.isnan(self._challenger_pd)
        if self._is_rating:
            ours, theirs = self._grades, self._challenger_grades()
            compared = theirs.astype(bool)
        swapped_in = compared & (ours != "approve") & (theirs == "approve")
        swapped_out = compared & (ours == "approve") & (theirs != "approve")
        return {
            "decisions": np.ones_like(compared),
            "waiting": ~self._objects("challenger_answer").astype(bool),
            "compared": compared,
            "agreed": compared & (ours == theirs),
            "champion_approved": compared & (ours == "approve"),
            "challenger_approved": compared & (theirs == "approve"),
            "champion_pd": compared * _billionths(self._pd),
            "challenger_pd": compared * _billionths(self._challenger_pd),
            "outcomes": self._paired,
            "defaults": self._paired & self._bad,
            "champion_error": self._paired * _billionths((self._pd - self._bad) ** 2),
            "challenger_error": self._paired * _billionths((self._challenger_pd - self._bad) ** 2),
            "swapped_in": swapped_in,
            "swapped_out": swapped_out,
        }

    def _challenger_grades(self) -> Any:
        """None where it gave no grade, or one from a policy's scale and not a rating."""
        answers = (json.loads(text or "{}") for text in self._columns["challenger_answer"])
        return np.array([None if a.get("decision") else a.get("grade") for a in answers], object)

    def _objects(self, name: str) -> Any:
        return np.array(self._columns[name], dtype=object)

    def _floats(self, name: str) -> Floats:
        """Null is NaN."""
        return np.array(self._columns[name], dtype=np.float64)

    def _matrix(self, name: str) -> Floats:
        cells = self._columns[name]
        return np.frombuffer(b"".join(cells), dtype="<f8").reshape(len(cells), -1)


class _Sums:
    def __init__(self, figures: dict[str, Any]) -> None:
        self._names = list(figures)
        self._values = np.column_stack([values.astype(np.int64) for values in figures.values()])

    def over(self, rows: Integers) -> Figures:
        sums = self._values[rows].sum(axis=0).tolist()
        return Counter({name: n for name, n in zip(self._names, sums, strict=True) if n})


def _billionths(values: Floats) -> Integers:
    return np.rint(np.nan_to_num(values) * SCALE).astype(np.int64)


def _positions(values: Iterable[Hashable]) -> dict[Any, Integers]:
    """Where each distinct value occurs."""
    found = defaultdict(list)
    for position, value in enumerate(values):
        found[value].append(position)
    return {value: np.array(positions) for value, positions in found.items()}
