"""The day on which each of a data set's rows applied, which is what its rules see as `today`."""

import sqlalchemy as sa

from riskplane.app.common.errors import Invalid
from riskplane.app.datasets.store import Dataset, load_table
from riskplane.app.registry.versions import Version, get_spec
from riskplane.app.simulation.columns import find_columns
from riskplane.models.arrays import Floats
from riskplane.models.parsing.table import unnamed
from riskplane.models.wording import listed

UNDATED = (
    "The rows have no `date_column` that says on which day each applied, so the strategy takes "
    "`today` for the present day."
)


def application_days(
    connection: sa.Connection, dataset: Dataset, version: Version, stated: str | None = None
) -> Floats | None:
    """Return each row's `day_number`, with NaN for a blank, or None if no column gives the days."""
    dates = {column.name for column in dataset.columns if column.kind == "date"}
    if stated:
        column = find_columns(dataset, [stated])[stated]
        if column not in dates:
            raise Invalid(f"`date_column` {listed([column])} does not hold dates.")
    elif dataset.is_of_the_log:
        column = dataset.columns[-1].name
    else:
        trained_with = get_spec(connection, version).get("date_column") or ""
        column = find_columns(dataset, [], [trained_with]).get(trained_with, "")
    if column not in dates:
        return None
    days = unnamed(load_table(connection, dataset.id, only=[column]).frame.to_series())
    return days.to_physical().cast(float).to_numpy()
