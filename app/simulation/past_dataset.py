"""A data set's rows, decided as if they applied today."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from riskplane.app.common.errors import Invalid
from riskplane.app.datasets.store import Dataset, get_dataset, load_table
from riskplane.app.db.tables import now
from riskplane.app.importing.names import find_column
from riskplane.app.registry.versions import Version, get_spec
from riskplane.app.scoring.scorer import Scorer, day_of
from riskplane.app.simulation.options import SimulationOptions
from riskplane.app.simulation.past import Batch
from riskplane.app.simulation.target import read_target
from riskplane.models.arrays import Booleans, Floats
from riskplane.models.deciding.engine import Applicants
from riskplane.models.deciding.typed_rows import read_rows
from riskplane.models.errors import InputError
from riskplane.models.features.labels import as_text
from riskplane.models.features.table import unnamed
from riskplane.models.wording import listed

_CELLS_A_BATCH = 2_000_000


class PastDataset:
    def __init__(
        self,
        connection: sa.Connection,
        options: SimulationOptions,
        sides: Sequence[Scorer],
        version: Version,
    ) -> None:
        assert options.dataset_id
        self._options, self._sides = options, sides
        self._protected = _or_else(options.protected, version.report.data.protected)
        self._kept: list[Booleans] = []
        spec = get_spec(connection, version)
        target, weights = options.target or spec.get("target", ""), spec.get("weight_column")
        dataset = get_dataset(connection, options.dataset_id)
        fields = [name for side in sides for name in side.contract.schema.names]
        inputs = [one.name for side in sides for one in side.engine.inputs]
        asked = [
            *filter(None, [options.target, options.exposure_column, *(options.protected or ())])
        ]
        if_there = [*inputs, *self._protected, target, weights or ""]
        found = find_columns(dataset, fields + asked, if_there)
        table = load_table(connection, dataset.id, only=found.values())
        self._frame = pl.DataFrame({name: table.frame.get_column(found[name]) for name in found})
        self.total = dataset.rows
        self.warnings = []
        used = dict.fromkeys(found[name] for name in fields + inputs if name in found)
        if unread := [name for name in used if table.doubts[name].unread_cells]:
            self.warnings.append(
                f"The upload took some unreadable cells of {listed(unread)} for null. "
                "Scoring the file itself would refuse those rows."
            )
        labels = {
            one.name for side in sides for one in side.engine.inputs if one.kind == "category"
        }
        if retyped := [
            n for n in sorted(labels & found.keys()) if table.kinds[found[n]] == "number"
        ]:
            self.warnings.append(
                f"The upload read {listed(retyped)} as numbers, so that a label 1.10 is now 1.1. "
                "If that matters, upload it again with `kinds` set to category."
            )
        if dataset.id == version.dataset_id or dataset.data_hash == version.data_hash:
            self.warnings.append(
                f"Version {version.version} learned from these rows, so their bad rates flatter it."
            )
        self.weight_column: str | None = weights if weights in found else None
        self._defaulted, self._at_stake = self._outcomes(target, spec), self._stakes()

    def batches(self) -> Iterator[Batch]:
        size, today = _CELLS_A_BATCH // (self._frame.width + 20) + 1, day_of(now())
        for start in range(0, self.total, size):
            frame, part = self._frame.slice(start, size), slice(start, start + size)
            read = [
                read_rows(frame, side.contract.schema.fields, side.engine.inputs)
                for side in self._sides
            ]
            kept = ~np.any([rows.failed for rows in read], axis=0)
            self._kept.append(kept)
            yield Batch(
                [Applicants(r.matrix[kept], inputs=r.inputs[kept], today=today) for r in read],
                self._defaulted[part][kept],
                self._at_stake[part][kept],
                failed=int((~kept).sum()),
                causes=[cause for rows in read for cause in rows.causes],
            )

    def protected(self) -> list[pl.Series]:
        kept, there = np.concatenate(self._kept), self._frame.columns
        names = [name for name in self._protected if name in there]
        return [unnamed(self._frame.get_column(name)).filter(kept).alias(name) for name in names]

    def weights(self) -> Floats | None:
        if self.weight_column is None:
            return None
        weights = unnamed(self._frame.get_column(self.weight_column))
        if weights.dtype != pl.Float64 or weights.has_nulls() or (weights < 0).any():
            raise Invalid(f"The weights in {self.weight_column!r} must all be numbers from 0 up.")
        return weights.to_numpy()[np.concatenate(self._kept)]

    def _outcomes(self, target: str, spec: Mapping[str, Any]) -> Floats:
        if target in self._frame.columns:
            values = as_text(self._frame.get_column(target))
            try:
                labels = read_target(self._options, spec, values)
            except InputError as cause:
                if self._options.target:
                    raise
                self.warnings.append(f"There are no bad rates. {cause}")
            else:
                self.warnings += labels.notices
                outcomes = labels.outcomes
                known = values.replace_strict(outcomes, default=None, return_dtype=pl.Float64)
                return known.to_numpy()
        return np.full(self.total, np.nan)

    def _stakes(self) -> Floats:
        name, share = self._options.exposure_column, self._options.loss_given_default
        if name is None or share is None:
            return np.full(self.total, np.nan)
        exposure = unnamed(self._frame.get_column(name))
        if exposure.dtype != pl.Float64 or (exposure < 0).any():
            raise Invalid(f"`exposure_column`: {name!r} must hold numbers, and none below 0.")
        return exposure.to_numpy() * share


def find_columns(
    dataset: Dataset, needed: Sequence[str], if_there: Sequence[str] = ()
) -> dict[str, str]:
    """What the data set calls each."""
    names, wanted = [column.name for column in dataset.columns], {*needed, *if_there}
    found = {name: there for name in wanted if (there := find_column(name, names, wanted))}
    if absent := [name for name in dict.fromkeys(needed) if name not in found]:
        raise Invalid(f"The data set has no column {listed(absent)}. It has {listed(names)}.")
    return found


def _or_else(stated: Collection[str] | None, usual: Collection[str]) -> list[str]:
    return list(dict.fromkeys(usual if stated is None else stated))
