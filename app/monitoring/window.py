"""Reading the totals between two days: the stored ones, corrected for their backlog."""

import json
from calendar import monthrange
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

import sqlalchemy as sa
from pydantic import Field

from riskplane.app.common.request_values import Days, VersionNumber
from riskplane.app.db.tables import Row, decisions
from riskplane.app.loans.book import recount
from riskplane.app.monitoring import backlog
from riskplane.app.monitoring.aggregation import catch_up, start_afresh
from riskplane.app.monitoring.grouping import WITH_TEXTS, Group, Kind, tally_groups
from riskplane.app.monitoring.summary import (
    DamagedSummary,
    Figures,
    Summary,
    reading_stored,
    without_zeros,
)
from riskplane.app.monitoring.tables import groups, summaries
from riskplane.app.monitoring.tally import LOGGED, tally_by_day
from riskplane.app.registry.versions import Version, get_version, list_versions

_ROWS_AT_A_TIME = 1_000
_TOLERABLE_BACKLOG = 5_000


class Period(Days):
    since: date | None = Field(None, description="A day of the first month.")
    until: date | None = Field(None, description="A day of the last month.")

    @property
    def first_day(self) -> date | None:
        return self.since and self.since.replace(day=1)

    @property
    def last_day(self) -> date | None:
        return self.until and self.until.replace(day=monthrange(*self.until.timetuple()[:2])[1])


class Months(Period):
    """Groups are counted by whole months."""

    version: VersionNumber | None = Field(None, description="Omitted: all of them.")


@dataclass(frozen=True)
class Window:
    summary: Summary
    days: dict[date, Figures]


def read_window(
    engine: sa.Engine, version: Version, since: date | None, until: date | None, *, by_day: bool
) -> Window:
    since, until = since or date.min, until or date.max
    shorten_backlog(engine, version.model, version.version)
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
    with snapshot(engine) as connection:
        with reading_stored():
            stored = connection.execute(covering).all()
            summary = Summary.total([nothing, *map(Summary.from_row, stored)])
            if by_day:
                rows = connection.execute(daily.where(summaries.c.start.between(since, until)))
                days = {row.start: Counter(row.totals) for row in rows.all()}

        for sign, batch in _corrections(connection, LOGGED, since, until, **key):
            tallied = tally_by_day(connection, version, batch)
            fresh = {day: part if sign > 0 else -part for day, part in tallied.items()}
            summary = Summary.total([summary, *fresh.values()])
            for day, part in fresh.items():
                days.setdefault(day, Counter()).update(part.totals)
    return Window(summary, {day: f for day, f in days.items() if by_day and f["decisions"]})


def read_groups(
    engine: sa.Engine, model: str, kind: Kind, scope: Months, name: str | None = None
) -> dict[Group, Figures]:
    """Return the figures of each group of a kind. With no `name`, every column's are included."""
    recount(engine, model=model)
    with engine.connect() as connection:
        known = [one.version for one in list_versions(connection, model)]
        if scope.version:
            known = [get_version(connection, model, scope.version).version]
    for version in known:
        shorten_backlog(engine, model, version)
    try:
        return _read_groups(engine, model, known, kind, name, scope)
    except DamagedSummary:
        with engine.begin() as connection:
            for version in known:
                start_afresh(connection, model, version)
        return _read_groups(engine, model, known, kind, name, scope)


def _read_groups(
    engine: sa.Engine, model: str, known: list[int], kind: Kind, name: str | None, scope: Months
) -> dict[Group, Figures]:
    since, until = scope.first_day or date.min, scope.last_day or date.max
    wanted = {"model": model, "kind": kind} | ({} if name is None else {"name": name})
    stored = sa.select(*groups.c["name", "month", "label", "figures"]).filter_by(**wanted)
    stored = stored.where(groups.c.version.in_(known), groups.c.month.between(since, until))
    found: defaultdict[Group, Figures] = defaultdict(Counter)
    with snapshot(engine) as connection:
        with reading_stored():
            for *place, figures in connection.execute(stored).all():
                found[Group(kind, *place)].update(json.loads(figures))
        for number in known:
            key = {"model": model, "version": number}
            for sign, batch in _corrections(connection, WITH_TEXTS, since, until, **key):
                version = get_version(connection, model, number)
                for group, figures in tally_groups(connection, version, batch).items():
                    if group.kind == kind and name in (None, group.name):
                        (found[group].update if sign > 0 else found[group].subtract)(figures)
    return {group: without_zeros(figures) for group, figures in found.items()}


def _corrections(
    connection: sa.Connection, query: backlog.Query, since: date, until: date, **key: object
) -> Iterator[tuple[int, Sequence[Row]]]:
    """Yield the rows of `backlog.corrections` on these days, in batches, each with its sign."""
    moments = datetime.combine(since, time.min, UTC), datetime.combine(until, time.max, UTC)
    query = query.where(decisions.c.created_at.between(*moments))
    for sign, rows in backlog.corrections(query, **key):
        streamed = connection.execute(rows.execution_options(yield_per=_ROWS_AT_A_TIME))
        for batch in streamed.partitions():
            yield sign, batch


def _cover(since: date, until: date) -> sa.ColumnElement[bool]:
    """Select each day once: by days in the two end months, and by whole months between them."""
    span, start = summaries.c.span, summaries.c.start
    if (since, until) == (date.min, date.max):
        return span == "all"
    first_month_ends = since.replace(day=monthrange(since.year, since.month)[1])
    last_month_starts = until.replace(day=1)
    between = (start > first_month_ends) & (start < last_month_starts)
    return ((span == "month") & between) | (
        (span == "day") & ~between & start.between(since, until)
    )


def shorten_backlog(engine: sa.Engine, model: str, version: int) -> None:
    """Without a worker, every reader would otherwise go through the same growing backlog."""
    waiting = backlog.waiting(model, version, _TOLERABLE_BACKLOG + 1).subquery()
    with engine.connect() as connection:
        count = connection.execute(sa.select(sa.func.count()).select_from(waiting)).scalar_one()
    if count > _TOLERABLE_BACKLOG:
        catch_up(engine, only=(model, version))


@contextmanager
def snapshot(engine: sa.Engine) -> Iterator[sa.Connection]:
    """Open a transaction that sees one moment, so that no decision is counted twice or missed."""
    with engine.connect() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection
