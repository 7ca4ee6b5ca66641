"""Adding logged decisions to the running totals, and subtracting them again.

A decision's marks, which `backlog` describes, always change in one transaction with its totals.
"""

import json
import logging
import random
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import cache, partial
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from riskplane.app.common.errors import DATABASE_DOWN, Conflict, database_fault
from riskplane.app.db.engine import upsert
from riskplane.app.db.locks import LockIsHeld, Writes, give_way
from riskplane.app.db.paging import first_rows
from riskplane.app.db.tables import Row, decisions
from riskplane.app.monitoring import backlog
from riskplane.app.monitoring.grouping import WITH_TEXTS, Group, tally_groups
from riskplane.app.monitoring.summary import (
    DamagedSummary,
    Figures,
    Summary,
    reading_stored,
    without_zeros,
)
from riskplane.app.monitoring.tables import TOTALS_LOCK, groups, summaries
from riskplane.app.monitoring.tally import tally_by_day
from riskplane.app.registry.versions import Version, get_version

log = logging.getLogger(__name__)

_ROWS_AT_A_TIME = 500
_DAYS_AT_A_TIME = 8  # each day is a summary to rewrite

Period = tuple[str, date]
Values = dict[str, Any]


def catch_up(engine: sa.Engine, seconds: float = 1, only: tuple[str, int] | None = None) -> bool:
    """Summarise new and changed decisions for about this long. Return True if more may be waiting.

    Versions take turns, so neither one's backlog nor its damage holds up another. `only` is a
    model and a version.
    """
    deadline = time.monotonic() + seconds
    with engine.connect() as connection:
        behind = deque([only] if only else backlog.versions_behind(connection))
    random.shuffle(behind)  # since the time may be up before each has had its turn
    while behind:
        model, version = behind.popleft()
        started = time.monotonic()
        try:
            if TOTALS_LOCK.run(engine, partial(_plan_a_batch, model, version), wait=False):
                behind.append((model, version))
        except LockIsHeld:
            continue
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


def subtract(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    """Take decisions out of the totals, in the transaction that is about to delete them.

    This cannot wait for `catch_up`, since a group's label may be an applicant's own value.
    """
    TOTALS_LOCK.take(connection)
    seqs = connection.scalars(sa.select(decisions.c.seq).where(condition)).all()
    version_of = attrgetter("model", "version")
    # A whole file may share the reference that is being erased.
    for start in range(0, len(seqs), _ROWS_AT_A_TIME):
        rows = _counted(connection, seqs[start : start + _ROWS_AT_A_TIME])
        for key in set(map(version_of, rows)):
            leaving = [row for row in rows if version_of(row) == key]
            try:
                _plan_totals(connection, writes := Writes(), get_version(connection, *key), leaving)
                writes.make(connection)
            except (DamagedSummary, Conflict):  # No damage may stand in the way of an erasure.
                start_afresh(connection, *key)


def paced_batches(engine: sa.Engine, seqs: Sequence[int]) -> Iterator[list[int]]:
    """Yield these decisions in batches that are quick to `subtract`, with a pause between them.

    Give each batch a transaction of its own. A decision that is no longer logged is left out.
    """
    query = sa.select(*decisions.c["seq", "version", "model", "created_at"]).order_by("seq")
    ordered, started = sorted(seqs), time.monotonic()
    for start in range(0, len(ordered), _ROWS_AT_A_TIME):
        wanted = decisions.c.seq.in_(ordered[start : start + _ROWS_AT_A_TIME])
        with engine.connect() as connection:
            rows = connection.execute(query.where(wanted)).all()
        while batch := _first_days(rows):
            give_way(started)
            started = time.monotonic()
            yield [row.seq for row in batch]
            rows = rows[len(batch) :]


def start_afresh(connection: sa.Connection, model: str, version: int) -> None:
    """Drop a version's summaries, so that they are worked out again from the log."""
    key = {"model": model, "version": version}
    log.warning("A version's summaries are damaged, and will be rebuilt", extra={"fields": key})
    TOTALS_LOCK.take(connection)
    connection.execute(summaries.delete().filter_by(**key))
    connection.execute(groups.delete().filter_by(**key))
    its_own = decisions.c.model == model, decisions.c.version == version
    connection.execute(backlog.set_summarised(False, *its_own))


@cache  # Once is enough, though the version is tried again every second.
def log_damage(model: str, version: int, fault: str) -> None:
    fields = {"model": model, "version": version, "error": fault}
    log.error("A version cannot be monitored", extra={"fields": fields})


def _plan_a_batch(model: str, version: int, connection: sa.Connection, writes: Writes) -> bool:
    """Plan to summarise the start of a version's backlog. Return True if more of it waits."""
    first = decisions.c.seq.in_(backlog.waiting(model, version, _ROWS_AT_A_TIME + 1))
    query = backlog.with_last_change(WITH_TEXTS).where(first).order_by(decisions.c.seq)
    rows, more = first_rows(connection, query, _ROWS_AT_A_TIME)
    batch = _first_days(rows)
    leaving = _counted(connection, [row.seq for row in batch])
    try:
        _plan_totals(connection, writes, get_version(connection, model, version), leaving, batch)
    except DamagedSummary:
        writes.call(partial(start_afresh, model=model, version=version))
        return True
    backlog.mark_counted(writes, batch)
    return more or len(batch) < len(rows)


def _counted(connection: sa.Connection, seqs: Sequence[int]) -> Sequence[Row]:
    return connection.execute(backlog.as_counted(WITH_TEXTS).where(decisions.c.seq.in_(seqs))).all()


def _first_days(rows: Sequence[Row]) -> Sequence[Row]:
    """Return as many of the first rows as touch only a few summaries."""
    days = set()
    for position, row in enumerate(rows):
        days.add((row.model, row.version, row.created_at.date()))
        if len(days) > _DAYS_AT_A_TIME:
            return rows[:position]
    return rows


def _plan_totals(
    connection: sa.Connection,
    writes: Writes,
    version: Version,
    leaving: Sequence[Row],
    joining: Sequence[Row] = (),
) -> None:
    """Plan to subtract and add rows of `WITH_TEXTS`. On DamagedSummary, nothing is planned."""
    by_period: defaultdict[Period, list[Summary]] = defaultdict(list)
    by_group: defaultdict[Group, Figures] = defaultdict(Counter)
    for rows, joins in ((leaving, False), (joining, True)):
        for day, summary in tally_by_day(connection, version, rows).items():
            for period in ("day", day), ("month", day.replace(day=1)), ("all", date.min):
                by_period[period].append(summary if joins else -summary)
        for group, figures in tally_groups(connection, version, rows).items():
            (by_group[group].update if joins else by_group[group].subtract)(figures)
    changed = {group: figures for group, figures in by_group.items() if any(figures.values())}
    key = {"model": version.model, "version": version.version}
    with reading_stored():
        planned = {
            summaries: _summed_periods(connection, key, by_period),
            groups: _summed_groups(connection, key, changed),
        }
    # A period or a group whose last decision has gone leaves nothing behind.
    for table, (kept, emptied) in planned.items():
        its_key = (column == sa.bindparam(column.name) for column in table.primary_key)
        writes.execute(upsert(connection, table), kept)
        writes.execute(table.delete().where(*its_key), emptied)


def _summed_periods(
    connection: sa.Connection, key: Values, parts: Mapping[Period, list[Summary]]
) -> tuple[list[Values], list[Values]]:
    kept, emptied = [], []
    for (span, start), own in parts.items():
        place = key | {"span": span, "start": start}
        stored = connection.execute(summaries.select().filter_by(**place)).all()
        total = Summary.total([*own, *map(Summary.from_row, stored)])
        if total.grades or total.unreadable:
            kept.append(place | total.to_columns())
        else:
            emptied.append(place)
    return kept, emptied


def _summed_groups(
    connection: sa.Connection, key: Values, changes: Mapping[Group, Figures]
) -> tuple[list[Values], list[Values]]:
    labels = defaultdict(list)
    for group in changes:
        labels[group.kind, group.name, group.month].append(group.label)
    for (kind, name, month), own in labels.items():
        query = sa.select(*groups.c["label", "figures"]).where(groups.c.label.in_(own))
        stored = connection.execute(query.filter_by(**key, kind=kind, name=name, month=month))
        for label, figures in stored.all():
            changes[Group(kind, name, month, label)].update(json.loads(figures))
    kept, emptied = [], []
    for group, total in changes.items():
        if total["decisions"]:
            kept.append(key | group._asdict() | {"figures": json.dumps(without_zeros(total))})
        else:
            emptied.append(key | group._asdict())
    return kept, emptied
