"""Finding a version's columns in a data set, which may spell their names another way."""

from collections.abc import Sequence

from riskplane.app.common.errors import Invalid
from riskplane.app.datasets.store import Dataset
from riskplane.app.ingest.names import find_column
from riskplane.models.wording import listed


def find_columns(
    dataset: Dataset, needed: Sequence[str], if_there: Sequence[str] = ()
) -> dict[str, str]:
    """Return what the data set calls each."""
    names, wanted = [column.name for column in dataset.columns], {*needed, *if_there}
    found = {name: there for name in wanted if (there := find_column(name, names, wanted))}
    if absent := [name for name in dict.fromkeys(needed) if name not in found]:
        raise Invalid(f"The data set has no column {listed(absent)}. It has {listed(names)}.")
    return found
