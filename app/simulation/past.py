"""What the two sources of past applicants, a data set and the log, have in common.

A side is a version with a policy. A simulation compares two sides, and a validation has one.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl
import sqlalchemy as sa

from riskplane.app.common.errors import Invalid
from riskplane.app.datasets.store import Dataset, load_table
from riskplane.app.ingest.names import find_column
from riskplane.app.registry.versions import Version
from riskplane.app.simulation.schemas import SimulationOptions
from riskplane.models.arrays import Floats
from riskplane.models.deciding.engine import Applicants
from riskplane.models.parsing.table import unnamed
from riskplane.models.wording import listed

UNDATED = (
    "The rows have no `date_column` that says on which day each applied, so the strategy takes "
    "`today` for the present day."
)


@dataclass(frozen=True)
class Batch:
    """The rows of one batch that every side can score, and the causes for those that failed."""

    sides: Sequence[Applicants]
    defaulted: Floats
    at_stake: Floats
    """Exposure x loss given default. It and `defaulted` are NaN where they are not known."""
    failed: int
    causes: Collection[str]
    weight: Floats


class Past(Protocol):
    total: int
    warnings: list[str]
    weighting: str | None
    """How the rows are weighted, in words. None if each counts once."""
    population_default_rate: float | None
    """The rows were weighted to this default rate, if any."""

    def batches(self) -> Iterator[Batch]: ...

    def protected(self) -> list[pl.Series]:
        """Return the protected columns of the rows that were scored, once all batches are read."""


def find_columns(
    dataset: Dataset, needed: Sequence[str], if_there: Sequence[str] = ()
) -> dict[str, str]:
    """Return the data set's name for each of these columns, or refuse if it lacks a needed one."""
    names, wanted = [column.name for column in dataset.columns], {*needed, *if_there}
    found = {name: there for name in wanted if (there := find_column(name, names, wanted))}
    if absent := [name for name in dict.fromkeys(needed) if name not in found]:
        raise Invalid(f"The data set has no column {listed(absent)}. It has {listed(names)}.")
    return found


def application_days(
    connection: sa.Connection, dataset: Dataset, version: Version, stated: str | None = None
) -> Floats | None:
    """Return each row's `day_number`, with NaN for a blank, or None if no column gives the days."""
    dates = {column.name for column in dataset.columns if column.kind == "date"}
    if stated:
        column = find_columns(dataset, [stated])[stated]
        if column not in dates:
            raise Invalid(
                f"`date_column` {listed([column])} does not hold dates.", field="date_column"
            )
    elif dataset.is_of_the_log:
        column = dataset.columns[-1].name
    else:
        trained_with = version.spec.get("date_column") or ""
        column = find_columns(dataset, [], [trained_with]).get(trained_with, "")
    if column not in dates:
        return None
    days = unnamed(load_table(connection, dataset.id, only=[column]).frame.to_series())
    return days.to_physical().cast(float).to_numpy()


def protected_columns(options: SimulationOptions, version: Version) -> list[str]:
    stated = options.protected
    return list(dict.fromkeys(version.report.data.protected if stated is None else stated))


def failed_row_warnings(failed: int, total: int, cause: str | None) -> list[str]:
    """Return a warning if some rows could not be scored, or refuse if none could."""
    example = f" For example: {cause}" if cause else ""
    if failed == total:
        raise Invalid(f"None of the {total:,} rows could be scored.{example}")
    warning = f"{failed:,} of {total:,} rows cannot be scored, and are left out.{example}"
    return [warning] if failed else []
