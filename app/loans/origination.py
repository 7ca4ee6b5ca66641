"""Which of the decisions that share a reference made the loan."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from datetime import timedelta
from operator import attrgetter

from riskplane.app.db.tables import Row
from riskplane.app.registry.promotion import Promotion

# An application is amended and scored again within weeks. Later than that, it is a loan's review.
_APPLICATION_PERIOD = timedelta(days=30)


def originating_decision(rows: Sequence[Row], promotions: Sequence[Promotion]) -> Row:
    """Both are oldest first. Each step keeps the decisions that pass it, unless none does."""
    if len(rows) == 1:
        return rows[0]
    rows = _prefer(rows, lambda row: row.has_loan)
    rows = _prefer(rows, lambda row: row.channel != "dashboard")
    rows = _prefer(rows, lambda row: _was_live(row, promotions))
    if rows[0].channel != "file":  # then a file is a portfolio's re-scoring
        rows = _prefer(rows, lambda row: row.channel != "file")
    rows = _prefer(rows, lambda row: row.decision != "decline")
    first = rows[0]
    rows = _prefer(rows, lambda row: row.version == first.version)
    rows = _prefer(rows, lambda row: row.created_at <= first.created_at + _APPLICATION_PERIOD)
    return _prefer(rows, lambda row: row.decision == "approve")[-1]


def _prefer(rows: Sequence[Row], passes: Callable[[Row], bool]) -> Sequence[Row]:
    return [row for row in rows if passes(row)] or rows


def _was_live(row: Row, promotions: Sequence[Promotion]) -> bool:
    before = bisect_right(promotions, row.created_at, key=attrgetter("at"))
    return before > 0 and promotions[before - 1].version == row.version
