"""Keeping the summaries equal to the decisions that are marked `summarised`.

A mark and its summaries always change in one transaction. Marks are per row, not a high-water
`seq`, so a decision that commits after later ones is still found.
"""

import logging
import random
import time
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cache
from itertools import groupby
from operator import attrgetter

import sqlalchemy as sa

from riskplane.app.common.errors import DATABASE_DOWN, Conflict, database_fault
from riskplane.app.db.tables import Row, decisions
from riskplane.app.monitoring.pacing import ROWS_AT_A_TIME, first_batch, give_way
from riskplane.app.monitoring.summary import DamagedSummary, Summary, reading_stored
from riskplane.app.monitoring.tables import PENDING, summaries, turn
from riskplane.app.monitoring.tally import LOGGED, tally_by_day
from riskplane.app.registry.versions import get_version

log = logging.getLogger(__name__)

_TAKE_TURN = turn.update().values(taken=turn.c.taken + 1)
_TAKE_TURN_IF_FREE = _TAKE_TURN.where(
    turn.c.id.in_(sa.select(turn.c.id).with_for_update(skip_locked=True).correlate(None))
)


def catch_up(engine: sa.Engine, seconds: float = 1, only: tuple[str, int] | None = None) -> bool:
    """Summarise new and changed decisions for about this long. True if more may be waiting.

    Versions take turns, so neither one's backlog nor its damage holds up another. `only` is a
    model and a version.
    """
    deadline = time.monotonic() + seconds
    behind = deque([only] if only else _versions_behind(engine))
    while behind:
        model, version = behind.popleft()
        started = time.monotonic()
        try:
            if _summarise_a_batch(engine, model, version):
                behind.append((model, version))
        except DATABASE_DOWN:
            raise
        except Exception as error:
            log_damage(model, version, database_fault(error))
            continue
        if behind:
            give_way(started)
            if time.monotonic() >= deadline:
                return True
    return False


@cache  # once is enough, though it is tried again every second
def log_damage(model: str, version: int, fault: str) -> None:
    fields = {"model": model, "version": version, "error": fault}
    log.error("A version cannot be monitored", extra={"fields": fields})


def withdraw(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    """Take decisions out of the summaries. Call it before updating or deleting them.

    Nothing is summarised until the caller's transaction ends, so they return as it left them.
    Split many decisions with `paced_batches`.
    """
    connection.execute(_TAKE_TURN)
    seqs = connection.scalars(sa.select(decisions.c.seq).where(condition)).all()
    # A whole file may share the reference that is being erased.
    for start in range(0, len(seqs), ROWS_AT_A_TIME):
        _withdraw_batch(connection, seqs[start : start + ROWS_AT_A_TIME])


def _withdraw_batch(connection: sa.Connection, seqs: Sequence[int]) -> None:
    rows = connection.execute(LOGGED.where(decisions.c.seq.in_(seqs), decisions.c.summarised)).all()
    version_of = attrgetter("model", "version")
    for (model, version), group in groupby(sorted(rows, key=version_of), version_of):
        try:
            _move(connection, model, version, list(group), summarised=False)
        except (DamagedSummary, Conflict):  # no damage may stand in the way of an erasure
            start_afresh(connection, model, version)


def start_afresh(connection: sa.Connection, model: str, version: int) -> None:
    """Drop a version's summaries, so that they are worked out again from the log."""
    key = {"model": model, "version": version}
    log.warning("A version's summaries are damaged, and will be rebuilt", extra={"fields": key})
    connection.execute(_TAKE_TURN)
    connection.execute(summaries.delete().filter_by(**key))
    connection.execute(
        decisions.update().filter_by(**key, summarised=True).values(summarised=False)
    )


def _versions_behind(engine: sa.Engine) -> list[tuple[str, int]]:
    """In random order, since a call may end before it has come to them all."""
    query = sa.select(*decisions.c["model", "version"]).where(PENDING).distinct()
    with engine.connect() as connection:
        found = [(row.model, row.version) for row in connection.execute(query)]
    random.shuffle(found)
    return found


def _summarise_a_batch(engine: sa.Engine, model: str, version: int) -> bool:
    """True if it should go on. On PostgreSQL it does not wait for the turn: its holder may hang."""
    waiting = LOGGED.filter_by(model=model, version=version).where(PENDING).order_by("seq")
    with engine.begin() as connection:
        if not connection.execute(_TAKE_TURN_IF_FREE).rowcount:
            return False
        rows = connection.execute(waiting.limit(ROWS_AT_A_TIME)).all()
        batch = first_batch(rows)
        try:
            _move(connection, model, version, batch, summarised=True)
        except DamagedSummary:
            start_afresh(connection, model, version)
            return True
    return len(batch) < len(rows) or len(rows) == ROWS_AT_A_TIME


def _move(
    connection: sa.Connection, model: str, version: int, rows: Sequence[Row], *, summarised: bool
) -> None:
    """Into the summaries, or out of them."""
    if not rows:
        return
    days = tally_by_day(connection, get_version(connection, model, version), rows)
    _add(connection, model, version, days if summarised else {d: -s for d, s in days.items()})
    moved = decisions.c.seq.in_([row.seq for row in rows])
    connection.execute(decisions.update().where(moved).values(summarised=summarised))


def _add(connection: sa.Connection, model: str, version: int, days: Mapping[date, Summary]) -> None:
    if not days:
        return
    parts: dict[tuple[str, date], list[Summary]] = defaultdict(list)
    for day, summary in days.items():
        for period in ("day", day), ("month", day.replace(day=1)), ("all", date.min):
            parts[period].append(summary)
    for span in ("day", "month", "all"):
        key = {"model": model, "version": version, "span": span}
        starts = [start for its_span, start in parts if its_span == span]
        replaced = summaries.delete().filter_by(**key).where(summaries.c.start.in_(starts))
        with reading_stored():
            for row in connection.execute(replaced.returning(summaries)).all():
                parts[span, row.start].append(Summary.from_row(row))
            totals = {start: Summary.total(parts[span, start]) for start in starts}
        # A period whose last decision has gone leaves nothing behind.
        kept = {start: total for start, total in totals.items() if total.grades or total.unreadable}
        if kept:
            rows = [{**key, "start": start, **total.to_columns()} for start, total in kept.items()]
            connection.execute(summaries.insert(), rows)
