"""The task that reads an uploaded file and stores it as a data set."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from riskplane.app.common.limits import Limits
from riskplane.app.common.tasks import Message, perform
from riskplane.app.datasets.store import store_dataset
from riskplane.app.db.engine import open_database
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table


def upload(
    database_url: str,
    path: str,
    options: dict[str, Any],
    limits: dict[str, Any],
    name: str | None,
    actor: str,
) -> Iterator[Message]:
    imported = read_table(Path(path), ReadOptions(**options), Limits(**limits))
    yield store_dataset(open_database(database_url), imported, name, actor).model_dump(mode="json")


if __name__ == "__main__":
    perform(upload)
