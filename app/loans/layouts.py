"""Remembering how a model's servicing extract is read, so that next month's needs no options."""

from collections import Counter
from typing import Any

import sqlalchemy as sa

from riskplane.app import audit
from riskplane.app.db.engine import upsert
from riskplane.app.db.tables import extract_layouts
from riskplane.app.ingest.extract_layout import ExtractLayout
from riskplane.app.ingest.names import name_key
from riskplane.app.ingest.read_options import ReadOptions


class ExtractOptions(ExtractLayout, ReadOptions):
    """All that a caller may say about how to read a file of outcomes."""

    @property
    def stated(self) -> dict[str, Any]:
        return self.model_dump(include=set(ExtractOptions.model_fields), exclude_defaults=True)

    def over(self, earlier: "ExtractOptions") -> "ExtractOptions":
        """Fill in what is not stated here from `earlier`, and add to its statuses."""
        # A status that is stated again may be spelt otherwise, unless spelling tells it apart.
        times = Counter(map(name_key, earlier.status_values))
        restated = {key for key in map(name_key, self.status_values) if times[key] == 1}
        others = {w: one for w, one in earlier.status_values.items() if name_key(w) not in restated}
        statuses = {"status_values": others | self.status_values}
        # A column that now has another meaning has lost its earlier one.
        taken = {f"{field}_column" for field, n in earlier.columns.items() if n in self._names}
        kept = {name: value for name, value in earlier.stated.items() if name not in taken}
        return ExtractOptions(**kept | self.stated | statuses)

    @property
    def _names(self) -> set[str]:
        return set(self.columns.values())


def remembered_layout(connection: sa.Connection, model: str | None) -> ExtractOptions:
    stored = connection.scalar(sa.select(extract_layouts.c.layout).filter_by(model=model))
    return ExtractOptions(**stored or {})


def remember_layout(engine: sa.Engine, model: str, layout: ExtractOptions, actor: str) -> None:
    with engine.begin() as connection:
        if layout.stated != remembered_layout(connection, model).stated:
            row = {"model": model, "layout": layout.stated}
            connection.execute(upsert(connection, extract_layouts), row)
            audit.record(connection, actor, "remember_layout", model=model, layout=layout.stated)
