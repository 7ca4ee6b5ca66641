"""Keeping changes to the summaries out of scoring's way. On SQLite they share one write lock."""

import time
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from riskplane.app.db.tables import Row, decisions

ROWS_AT_A_TIME = 500
DAYS_AT_A_TIME = 8  # each day is a summary to rewrite


def paced_batches(engine: sa.Engine, seqs: Sequence[int]) -> Iterator[list[int]]:
    """These decisions, in batches that are quick to `withdraw`, with a pause between them.

    Give each batch a transaction of its own. A decision that is no longer logged is left out.
    """
    query = sa.select(*decisions.c["seq", "version", "model", "created_at"]).order_by("seq")
    ordered, started = sorted(seqs), time.monotonic()
    for start in range(0, len(ordered), ROWS_AT_A_TIME):
        wanted = decisions.c.seq.in_(ordered[start : start + ROWS_AT_A_TIME])
        with engine.connect() as connection:
            rows = connection.execute(query.where(wanted)).all()
        while batch := first_batch(rows):
            give_way(started)
            started = time.monotonic()
            yield [row.seq for row in batch]
            rows = rows[len(batch) :]


def first_batch(rows: Sequence[Row]) -> Sequence[Row]:
    """As many of the first rows as touch only a few summaries."""
    days = set()
    for position, row in enumerate(rows):
        days.add((row.model, row.version, row.created_at.date()))
        if len(days) > DAYS_AT_A_TIME:
            return rows[:position]
    return rows


def give_way(started: float) -> None:
    """Rest for as long as the work took. Writers poll for the lock, and would miss a short gap."""
    time.sleep(min(time.monotonic() - started, 0.5))
