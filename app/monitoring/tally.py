"""Logged decisions of one version, summed by day.

A changed or erased decision is subtracted as this module would count it today. So a change to any
figure needs a migration that empties the summaries and clears `decisions.summarised`.
"""

import math
import struct
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import sqlalchemy as sa

from riskplane.app.db.tables import Row, decisions
from riskplane.app.decisions.channels import is_real_traffic
from riskplane.app.decisions.grades import GivenGrades
from riskplane.app.monitoring.figures import Sums, billionths, decision_figures, positions
from riskplane.app.monitoring.sketch import Sketch
from riskplane.app.monitoring.summary import Summary
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import Version
from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.policy import Policy

LOGGED = sa.select(
    *decisions.c["seq", "model", "version", "policy_version", "created_at", "channel"],
    *decisions.c["inputs", "log_odds"],
    *decisions.c["probability_of_default", "score", "grade", "decision", "defaulted"],
    *decisions.c["reviewed_decision", "challenger_version"],
    *decisions.c["challenger_pd", "challenger_decision", "challenger_answer"],
)


def tally_by_day(
    connection: sa.Connection, version: Version, rows: Sequence[Row]
) -> dict[date, Summary]:
    """Sum rows of `LOGGED` by day."""
    reference, (sound, unsound) = version.report.reference, traffic_among(version, rows)
    days, damaged = {}, Counter(row.created_at.date() for row in unsound)
    if sound:
        batch = _Batch(connection, version, sound)
        days = {day: batch.summary(rows) for day, rows in positions(batch.days).items()}
    for day, count in damaged.items():
        days[day] = replace(days.get(day) or Summary.empty(reference.size), unreadable=count)
    return days


def traffic_among(version: Version, rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """Return the rows of real traffic that are sound, and those that are damaged."""
    fields, outputs = len(version.report.reference.fields), version.output.width
    sound: list[Row] = []
    damaged: list[Row] = []
    for row in rows:
        if is_real_traffic(row.channel):
            (sound if _is_sound(row, fields, outputs) else damaged).append(row)
    return sound, damaged


def policies_of(connection: sa.Connection, rows: Sequence[Row]) -> dict[int, Policy]:
    numbers = {row.policy_version for row in rows}
    return {n: get_policy(connection, rows[0].model, n).policy for n in numbers}


def _is_sound(row: Row, fields: int, outputs: int) -> bool:
    if (len(row.inputs), len(row.log_odds)) != (8 * fields, 8 * outputs):
        return False
    return math.isfinite(sum(struct.unpack(f"<{outputs}d", row.log_odds), row.score))


class _Batch:
    """Rows as arrays. What each adds to a summary is worked out once, for all their days."""

    def __init__(self, connection: sa.Connection, version: Version, rows: Sequence[Row]) -> None:
        policies = policies_of(connection, rows)
        self._columns = dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))
        self.days = [moment.date() for moment in self._columns["created_at"]]
        self._challengers = self._objects("challenger_version")
        self._pd = self._floats("probability_of_default")
        self._challenger_pd = self._floats("challenger_pd")
        self._known = ~np.isnan(self._floats("defaulted"))
        self._bad = self._floats("defaulted") == 1

        log_odds = self._matrix("log_odds")
        output, reference = version.output, version.report.reference
        self._risk, scores = output.risk(log_odds), output.drift_scores(log_odds)
        self._grades = list(map(GivenGrades(connection).of, rows))
        scales = (policies[row.policy_version].scale for row in rows)
        theirs, self._their_risk = output.read_challenger(self._columns, scales)
        self._ours, self._theirs = self._objects(output.compared_field), np.array(theirs, object)
        self._compared: Booleans = ~np.isnan(self._their_risk)
        self._bins, self._size = reference.positions(self._matrix("inputs"), scores), reference.size
        self._paired = self._known & self._compared
        self._by_grade = decision_figures(rows, policies)
        self._by_challenger = Sums(self._challenger_figures())

    def summary(self, rows: Integers) -> Summary:
        summary = Summary(np.bincount(self._bins[rows].ravel(), minlength=self._size))
        for grade, members in positions(self._grades[row] for row in rows.tolist()).items():
            summary.grades[grade] = self._by_grade.over(rows[members])
        if len(known := rows[self._known[rows]]):
            summary.sketches["all"] = Sketch.of(self._bad[known], self._risk[known])
        for version, members in positions(self._challengers[rows]).items():
            if version is not None:
                self._add_challenger(summary, version, rows[members])
        return summary

    def _add_challenger(self, summary: Summary, version: int, rows: Integers) -> None:
        summary.challengers[str(version)] = self._by_challenger.over(rows)
        if len(rows := rows[self._paired[rows]]):
            bad, ours, theirs = self._bad[rows], self._risk[rows], self._their_risk[rows]
            summary.sketches[f"champion {version}"] = Sketch.of(bad, ours)
            summary.sketches[f"challenger {version}"] = Sketch.of(bad, theirs)
            summary.sketches[f"both {version}"] = Sketch.of(bad, ours, theirs)

    def _challenger_figures(self) -> dict[str, Any]:
        ours, theirs, compared = self._ours, self._theirs, self._compared
        swapped_in = compared & (ours != "approve") & (theirs == "approve")
        swapped_out = compared & (ours == "approve") & (theirs != "approve")
        return {
            "decisions": np.ones_like(compared),
            "waiting": ~self._objects("challenger_answer").astype(bool),
            "compared": compared,
            "agreed": compared & (ours == theirs),
            "champion_approved": compared & (ours == "approve"),
            "challenger_approved": compared & (theirs == "approve"),
            "champion_pd": compared * billionths(self._pd),
            "challenger_pd": compared * billionths(self._challenger_pd),
            "outcomes": self._paired,
            "defaults": self._paired & self._bad,
            "champion_error": self._paired * billionths((self._pd - self._bad) ** 2),
            "challenger_error": self._paired * billionths((self._challenger_pd - self._bad) ** 2),
            "swapped_in": swapped_in,
            "swapped_out": swapped_out,
        }

    def _objects(self, name: str) -> Any:
        return np.array(self._columns[name], dtype=object)

    def _floats(self, name: str) -> Floats:
        return np.array(self._columns[name], dtype=np.float64)

    def _matrix(self, name: str) -> Floats:
        cells = self._columns[name]
        return np.frombuffer(b"".join(cells), dtype="<f8").reshape(len(cells), -1)
