"""The sample's applicants, in the labels that a version of the demo model knows."""

import sqlalchemy as sa

from riskplane.app import demo
from riskplane.app.datasets.store import find_dataset, load_table
from riskplane.app.registry.versions import get_version


def sample_applicants(engine: sa.Engine, number: int) -> list[dict[str, str | int]]:
    """Prefer the copy that the version learned from, since an earlier release had other labels."""
    rows = demo.sample_rows()
    with engine.connect() as connection:
        dataset = find_dataset(connection, get_version(connection, demo.MODEL, number).dataset_id)
        if dataset and [column.name for column in dataset.columns] == list(rows[0]):
            frame = load_table(connection, dataset.id).frame.drop_nulls().head(len(rows))
            rows = [
                {name: str(value).removesuffix(".0") for name, value in row.items()}
                for row in frame.iter_rows(named=True)
            ] or rows
    return list(map(demo.as_applicant, rows))
