"""Adding logged decisions to the running totals, and subtracting them again.

A mark and its summaries always change in one transaction. Marks are per row, not a high-water
`seq`, so a decision that commits after later ones is still found.
"""

import json
import logging
import random
import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cache, partial
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from riskplane.app.common.errors import DATABASE_DOWN, Conflict, database_fault
from riskplane.app.db.engine import upsert
from riskplane.app.db.locks import (
    ROWS_AT_A_TIME,
    TurnIsTaken,
    Writes,
    first_batch,
    give_way,
    in_turn,
    take_turn,
)
from riskplane.app.db.paging import first_rows
from riskplane.app.db.tables import Row, decisions
from riskplane.app.monitoring.grouping import WITH_TEXTS, Group, tally_groups
from riskplane.app.monitoring.summary import DamagedSummary, Figures, Summary, reading_stored
from riskplane.app.monitoring.tables import PENDING, groups, summaries
from riskplane.app.monitoring.tally import tally_by_day
from riskplane.app.registry.versions import Version, get_version

Period = tuple[str, date]
Values = dict[str, Any]


def move(
    connection: sa.Connection,
    writes: Writes,
    version: Version,
    *,
    leaving: Sequence[Row] = (),
    joining: Sequence[Row] = (),
) -> None:
    """The rows come from `WITH_TEXTS`. If it raises DamagedSummary, it has planned nothing."""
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
            figures = json.dumps({name: n for name, n in total.items() if n})
            kept.append(key | group._asdict() | {"figures": figures})
        else:
            emptied.append(key | group._asdict())
    return kept, emptied


log = logging.getLogger(__name__)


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
    take_turn(connection)
    seqs = connection.scalars(sa.select(decisions.c.seq).where(condition)).all()
    # A whole file may share the reference that is being erased.
    for start in range(0, len(seqs), ROWS_AT_A_TIME):
        batch = decisions.c.seq.in_(seqs[start : start + ROWS_AT_A_TIME]), decisions.c.summarised
        _replace(connection, writes := Writes(), WITH_TEXTS.where(*batch))
        writes.make(connection)
        connection.execute(decisions.update().where(*batch).values(summarised=False))


def set_outcomes(
    connection: sa.Connection, writes: Writes, outcomes: Mapping[int, bool | None]
) -> None:
    """Plan a change of `decisions.defaulted`, by `seq`. Summarised decisions stay so."""
    if not outcomes:
        return
    theirs, bad, good = (
        decisions.c.seq.in_([seq for seq, outcome in outcomes.items() if outcome in wanted])
        for wanted in ((True, False, None), (True,), (False,))
    )
    outcome = sa.case((bad, sa.true()), (good, sa.false()))
    before = WITH_TEXTS.where(theirs, decisions.c.summarised)
    others = (column for column in before.selected_columns if column.name != "defaulted")
    after = before.with_only_columns(*others, outcome.label("defaulted"))
    _replace(connection, writes, before, after)
    writes.execute(decisions.update().where(theirs).values(defaulted=outcome))


def _replace(
    connection: sa.Connection,
    writes: Writes,
    leaving: sa.Select[Any],
    joining: sa.Select[Any] | None = None,
) -> None:
    old = connection.execute(leaving).all()
    new = connection.execute(joining).all() if old and joining is not None else []
    version_of = attrgetter("model", "version")
    for key in set(map(version_of, old)):
        out, into = ([row for row in rows if version_of(row) == key] for rows in (old, new))
        try:
            move(connection, writes, get_version(connection, *key), leaving=out, joining=into)
        except (DamagedSummary, Conflict):  # no damage may stand in the way of an erasure
            writes.call(partial(start_afresh, model=key[0], version=key[1]))


def start_afresh(connection: sa.Connection, model: str, version: int) -> None:
    """Drop a version's summaries, so that they are worked out again from the log."""
    key = {"model": model, "version": version}
    log.warning("A version's summaries are damaged, and will be rebuilt", extra={"fields": key})
    take_turn(connection)
    connection.execute(summaries.delete().filter_by(**key))
    connection.execute(groups.delete().filter_by(**key))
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
    """True if it should go on."""
    waiting = WITH_TEXTS.filter_by(model=model, version=version).where(PENDING).order_by("seq")

    def plan(connection: sa.Connection, writes: Writes) -> bool:
        rows, more = first_rows(connection, waiting, ROWS_AT_A_TIME)
        batch = first_batch(rows)
        try:
            move(connection, writes, get_version(connection, model, version), joining=batch)
        except DamagedSummary:
            writes.call(partial(start_afresh, model=model, version=version))
            return True
        moved = decisions.c.seq.in_([row.seq for row in batch])
        writes.execute(decisions.update().where(moved).values(summarised=True))
        return more or len(batch) < len(rows)

    try:
        return in_turn(engine, plan, wait=False)
    except TurnIsTaken:
        return False
