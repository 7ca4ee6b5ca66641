"""Reading one version's decisions between two days: its summaries, plus what they still lack."""

from calendar import monthrange
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

import sqlalchemy as sa

from riskplane.app.db.tables import decisions
from riskplane.app.monitoring.summary import DamagedSummary, Figures, Summary, reading_stored
from riskplane.app.monitoring.tables import PENDING, summaries
from riskplane.app.monitoring.tally import LOGGED, tally_by_day
from riskplane.app.monitoring.upkeep import catch_up, start_afresh
from riskplane.app.registry.versions import Version

_ROWS_AT_A_TIME = 1_000
_TOLERABLE_BACKLOG = 5_000


@dataclass(frozen=True)
class Window:
    summary: Summary
    days: dict[date, Figures]


def read_window(
    engine: sa.Engine, version: Version, since: date | None, until: date | None, *, by_day: bool
) -> Window:
    since, until = since or date.min, until or date.max
    _shorten_backlog(engine, version)
    try:
        return _read(engine, version, since, until, by_day=by_day)
    except DamagedSummary:
        with engine.begin() as connection:
            start_afresh(connection, version.model, version.version)
        return _read(engine, version, since, until, by_day=by_day)


def _read(engine: sa.Engine, version: Version, since: date, until: date, *, by_day: bool) -> Window:
    key = {"model": version.model, "version": version.version}
    nothing = Summary.empty(version.report.reference.size)
    covering = summaries.select().filter_by(**key).where(_cover(since, until))
    daily = sa.select(*summaries.c["start", "totals"]).filter_by(**key, span="day")
    days: dict[date, Figures] = {}
    with _snapshot(engine) as connection:
        with reading_stored():
            stored = connection.execute(covering).all()
            summary = Summary.total([nothing, *map(Summary.from_row, stored)])
            if by_day:
                rows = connection.execute(daily.where(summaries.c.start.between(since, until)))
                days = {row.start: Counter(row.totals) for row in rows.all()}

        moments = datetime.combine(since, time.min, UTC), datetime.combine(until, time.max, UTC)
        pending = LOGGED.filter_by(**key).where(PENDING, decisions.c.created_at.between(*moments))
        streamed = pending.execution_options(yield_per=_ROWS_AT_A_TIME)
        for batch in connection.execute(streamed).partitions():
            fresh = tally_by_day(connection, version, batch)
            summary = Summary.total([summary, *fresh.values()])
            for day, part in fresh.items():
                days.setdefault(day, Counter()).update(part.totals)
    return Window(summary, {day: f for day, f in days.items() if by_day and f["decisions"]})


def _cover(since: date, until: date) -> sa.ColumnElement[bool]:
    """Few summaries that hold each day once: the days of the end months, and the months between."""
    span, start = summaries.c.span, summaries.c.start
    if (since, until) == (date.min, date.max):
        return span == "all"
    first_month_ends = since.replace(day=monthrange(since.year, since.month)[1])
    last_month_starts = until.replace(day=1)
    between = (start > first_month_ends) & (start < last_month_starts)
    return ((span == "month") & between) | (
        (span == "day") & ~between & start.between(since, until)
    )


def _shorten_backlog(engine: sa.Engine, version: Version) -> None:
    """Without a worker, every reader would otherwise go through the same growing backlog."""
    pending = sa.select(decisions.c.seq).filter_by(model=version.model, version=version.version)
    beyond = pending.where(PENDING).order_by(decisions.c.seq).offset(_TOLERABLE_BACKLOG).limit(1)
    with engine.connect() as connection:
        behind = connection.scalar(beyond) is not None
    if behind:
        catch_up(engine, only=(version.model, version.version))


@contextmanager
def _snapshot(engine: sa.Engine) -> Iterator[sa.Connection]:
    """Reads that all see one moment, so that no decision is counted twice or missed."""
    with engine.connect() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection
