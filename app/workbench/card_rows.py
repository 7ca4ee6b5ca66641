"""The rows that a stored scorecard learned from, a field at a time, for editing its bins."""

from collections.abc import Iterable

import numpy as np
import sqlalchemy as sa

from riskplane.app.common.errors import Conflict
from riskplane.app.datasets.store import find_dataset, load_table
from riskplane.app.registry.versions import Version, as_trained, load_validation_set
from riskplane.models.outputs import DEFAULT
from riskplane.models.parsing.table import Table, unnamed
from riskplane.models.roles.decision import decide_roles
from riskplane.models.roles.derived import sources_of, with_derived
from riskplane.models.sampling.columns import with_kinds
from riskplane.models.sampling.rows import MADE_UP, select_rows
from riskplane.models.sampling.sample import Sample
from riskplane.models.specification import TrainingSpec


class CardRows:
    """Raises Conflict, with the cause, for a version whose bins cannot be edited."""

    def __init__(self, connection: sa.Connection, version: Version) -> None:
        self._connection, self.version = connection, version
        if (card := version.report.scorecard) is None:
            raise Conflict(f"Version {version.version} is not a scorecard, so it has no bins.")
        if not card.statistics:
            raise Conflict("An earlier release trained this card. Train it again to edit its bins.")
        if (trained := as_trained(connection, version)).version != version.version:
            raise Conflict(
                f"Version {version.version} is a recalibration, which training would undo. Edit "
                f"the bins of version {trained.version}, and recalibrate the result."
            )
        if (dataset := find_dataset(connection, version.dataset_id)) is None:
            raise Conflict("The data set that it learned from has been erased.")
        self._layout = load_table(connection, dataset.id, ())
        self.card, self.given, self._spec = card, version.spec, TrainingSpec(**version.spec)
        self.names = [*self.card.fields, *self.card.dropped]

    def samples(self, names: Iterable[str]) -> dict[str, Sample]:
        """Return a sample of one field for each name, reading only the columns that they need."""
        names, spec = list(names), self._spec
        table = self._table(names)
        if MADE_UP in self.version.report.data.rows_left_out:
            # It takes every field to tell which rows those were.
            rows = decide_roles(load_table(self._connection, self.version.dataset_id), spec).rows
        else:
            rows = select_rows(spec, table.frame, table.notes)
        if not spec.refit:
            version = self.version
            held_out = load_validation_set(self._connection, version.model, version.version)
            assert held_out.positions is not None
            rows = rows.take(np.flatnonzero(~np.isin(rows.positions, held_out.positions)))
        samples = {}
        for name in names:
            field = self.version.input_schema.known[name]
            column = table.frame.get_column(name).gather(rows.positions)
            column = with_kinds(column.to_frame(), {name: field.kind}).to_series()
            samples[name] = Sample(
                fields=(field,),
                directions=(0,),
                classes=2,
                output=DEFAULT,
                matrix=field.matrix_column(unnamed(column))[:, None],
                outcome=rows.outcome,
                weight=np.ones(len(column)) if rows.weight is None else rows.weight,
                stated_shapes=spec.monotone,
                groups=rows.groups,
                population_default_rate=spec.population_default_rate,
            )
        return samples

    def _table(self, names: list[str]) -> Table:
        derived = {name: text for name, text in self._spec.derived.items() if name in names}
        spec = self._spec.model_copy(update={"derived": derived})
        wanted = [
            *names,
            *sources_of(spec, self._layout),
            *spec.columns_to_check(),
        ]
        # It takes every column to tell whether weights are counts.
        needs_all = spec.weight_column and not spec.weights_are
        table = load_table(self._connection, self.version.dataset_id, None if needs_all else wanted)
        return with_derived(table, spec, self.version.input_schema)
