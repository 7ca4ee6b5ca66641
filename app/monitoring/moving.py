"""Moving decisions into the stored summaries and groups, or out of them."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import sqlalchemy as sa

from riskplane.app.db.engine import upsert
from riskplane.app.db.tables import Row
from riskplane.app.monitoring.grouping import Group, tally_groups
from riskplane.app.monitoring.summary import Figures, Summary, reading_stored
from riskplane.app.monitoring.tables import groups, summaries
from riskplane.app.monitoring.tally import tally_by_day
from riskplane.app.monitoring.turns import Writes
from riskplane.app.registry.versions import Version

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
