"""The roles that a job would give a data set's columns, before it is started."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app.common.errors import Unavailable
from riskplane.app.common.tasks import Message, Task, TaskDied, perform
from riskplane.app.datasets.store import get_dataset, load_table
from riskplane.app.db.engine import open_database, url_of
from riskplane.models.features.options import TableOptions
from riskplane.models.roles.decision import decide_roles
from riskplane.models.roles.verdict import ColumnRole


class Preview(BaseModel):
    columns: list[ColumnRole]
    warnings: list[str] = Field(description="What the job will say about rows and columns.")


def preview_roles(engine: sa.Engine, dataset_id: str, options: TableOptions) -> Preview:
    with engine.connect() as connection:
        dataset = get_dataset(connection, dataset_id)
    if dataset.is_small:
        return _preview(engine, dataset_id, options)
    orders = {"database_url": url_of(engine), "dataset_id": dataset_id, "options": options}
    try:
        with Task(__name__, orders) as task:
            [answer] = task.messages()
    except TaskDied as error:
        raise Unavailable(f"The columns could not be examined: {error}.") from None
    return Preview(**answer)


def _preview(engine: sa.Engine, dataset_id: str, options: TableOptions) -> Preview:
    with engine.connect() as connection:
        table = load_table(connection, dataset_id)
    roles = decide_roles(table, options)
    return Preview(columns=list(roles.columns), warnings=list(roles.warnings))


def _task(database_url: str, dataset_id: str, options: dict[str, Any]) -> Iterator[Message]:
    yield _preview(open_database(database_url), dataset_id, TableOptions(**options)).model_dump()


if __name__ == "__main__":
    perform(_task)
