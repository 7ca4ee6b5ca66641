"""Finding rows that a version was fitted to, since a test on those flatters it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import sqlalchemy as sa

from riskplane.app.datasets.members import members_of
from riskplane.app.datasets.store import Dataset, find_dataset, load_table
from riskplane.app.db.tables import decisions
from riskplane.app.ingest.names import find_column
from riskplane.app.registry.versions import Version, get_version, load_validation_set
from riskplane.app.simulation.past_log import in_the_log
from riskplane.app.simulation.schemas import WhichRows
from riskplane.models.arrays import Integers

_COMPARED_FIELDS = 20
# Fewer shared rows than this hardly move a figure.
_MATERIAL_SHARE, _SURE_Z = 0.01, 4


@dataclass(frozen=True)
class Fit:
    """One step in the making of a version: its training, its import or a recalibration."""

    version: Version
    rows: WhichRows
    data_hash: str | None

    def was_on(self, dataset: Dataset) -> bool:
        return dataset.id == self.rows.dataset_id or dataset.data_hash == self.data_hash


def fits_of(connection: sa.Connection, version: Version) -> list[Fit]:
    """Return the steps that made the version, the latest first."""
    fits = []
    while version.job_kind.adjusts_parent and version.parent:
        stated = version.kind_options or {}
        rows = WhichRows(**{key: stated[key] for key in stated.keys() & WhichRows.model_fields})
        dataset = find_dataset(connection, rows.dataset_id) if rows.dataset_id else None
        fits.append(Fit(version, rows, dataset.data_hash if dataset else None))
        version = get_version(connection, version.model, version.parent)
    rate = version.spec.get("population_default_rate")
    rows = WhichRows(dataset_id=version.dataset_id, population_default_rate=rate)
    return [*fits, Fit(version, rows, version.data_hash)]


def overlap_warnings(connection: sa.Connection, version: Version, rows: WhichRows) -> list[str]:
    """Return a warning for each step that was fitted to some of `rows`."""
    warnings = []
    for fit in fits_of(connection, version):
        if not (which := _shared_rows(connection, fit, rows)):
            continue
        verb = "learned from"
        if fit.version.kind == "recalibration":
            verb = "was recalibrated on"
        elif fit.version.kind == "import":
            verb = "was imported with, and may have learned from,"
        warnings.append(
            f"Version {fit.version.version} {verb} {which}, so their bad rates flatter it."
        )
    return warnings


def rows_learned_from(connection: sa.Connection, version: Version, rows: WhichRows) -> str | None:
    """Say in words which of `rows` the version's ranking was trained on here, if any."""
    first = fits_of(connection, version)[-1]
    return None if first.version.kind == "import" else _shared_rows(connection, first, rows)


def _shared_rows(connection: sa.Connection, fit: Fit, rows: WhichRows) -> str | None:
    """Say in words which of `rows` the step was fitted to, if any."""
    model, some = fit.version.model, "some of these rows"
    ours, theirs = (
        find_dataset(connection, one.dataset_id) if one.dataset_id else None
        for one in (rows, fit.rows)
    )
    if ours and fit.was_on(ours):
        return "these rows"
    if ours and theirs:
        count = _count_copies(connection, fit, ours, theirs)
        return f"{count:,} of these {ours.rows:,} rows" if count else None
    if not (rows.dataset_id or fit.rows.dataset_id):
        return some if len(_with_outcomes(connection, model, [rows, fit.rows], fit)) else None
    dataset, days = (ours, fit.rows) if rows.dataset_id else (theirs, rows)
    if dataset and dataset.is_of_the_log and not days.dataset_id:
        of_model, members = members_of(connection, dataset.id)
        shared = np.isin(members, _with_outcomes(connection, model, [days], fit))
        return some if of_model == model and shared.any() else None
    return None


def _with_outcomes(
    connection: sa.Connection, model: str, spans: Sequence[WhichRows], fit: Fit
) -> Integers:
    """Return the decisions that are in every span, have an outcome, and came before the step."""
    query = sa.select(decisions.c.seq).where(
        *(condition for days in spans for condition in in_the_log(model, days)),
        decisions.c.defaulted.is_not(None),
        decisions.c.created_at <= fit.version.created_at,
    )
    return np.fromiter(connection.scalars(query), dtype=np.int64)


def _count_copies(connection: sa.Connection, fit: Fit, ours: Dataset, theirs: Dataset) -> int:
    """Count our rows whose fields equal those of a fitted row, or return 0 if chance explains it.

    A new applicant matches a fitted row by chance about as often as one fitted row matches another.
    """
    version = fit.version
    fields = version.input_schema.asked.names[:_COMPARED_FIELDS]
    new, fitted = (_row_hashes(connection, dataset, fields) for dataset in (ours, theirs))
    if new is None or fitted is None:
        return 0
    if version.report.validation.method in ("hold_out", "out_of_time"):
        held_out = load_validation_set(connection, version.model, version.version).positions
        if held_out is not None and not version.report.validation.refitted:
            fitted = np.delete(fitted, held_out[held_out < len(fitted)])
    copies = int(np.isin(new, fitted).sum())
    chance = 1 - (np.unique(fitted, return_counts=True)[1] == 1).sum() / len(fitted)
    error = math.sqrt(chance * (1 - chance) * (1 / len(new) + 1 / len(fitted)))
    return copies if copies / len(new) > chance + max(_SURE_Z * error, _MATERIAL_SHARE) else 0


def _row_hashes(
    connection: sa.Connection, dataset: Dataset, fields: Sequence[str]
) -> Integers | None:
    names = [column.name for column in dataset.columns]
    found = [there for name in fields if (there := find_column(name, names, set(fields)))]
    if len(found) < len(fields) or not dataset.rows:
        return None
    frame = load_table(connection, dataset.id, only=found).frame
    columns = [frame.get_column(name).alias(str(at)) for at, name in enumerate(found)]
    return pl.DataFrame(columns).hash_rows().to_numpy()
