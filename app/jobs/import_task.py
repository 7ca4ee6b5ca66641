"""The task that reads a model's file against a data set, before its job is queued."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa

from riskplane.app.common.scratch import scratch_folder
from riskplane.app.datasets.store import load_table
from riskplane.app.ingest.points import read_points
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.models.model_import.import_options import ImportSpec
from riskplane.models.model_import.matching import Matched, match
from riskplane.models.policy import PointsScale


class ImportOrders(ImportSpec):
    """An import's options, as `jobs.kind_options` stores them."""

    file_sha256: str
    reading: ReadOptions
    policy_scale: PointsScale
    """The scale of the model's policy when the import was submitted."""


def match_file(engine: sa.Engine, dataset_id: str, content: bytes, orders: ImportOrders) -> Matched:
    with engine.connect() as connection:
        table = load_table(connection, dataset_id)
    if orders.format != "scorecard":
        return match(content, table, orders, orders.policy_scale)
    with scratch_folder() as folder:
        (path := folder / "points").write_bytes(content)
        return match(read_points(path, orders.reading, orders), table, orders, orders.policy_scale)


def check(
    engine: sa.Engine, dataset_id: str, path: Path, orders: ImportOrders
) -> tuple[str, dict[str, Any]]:
    """Return the file's algorithm, and the options that label the data set."""
    matched = match_file(engine, dataset_id, path.read_bytes(), orders)
    return matched.incumbent.algorithm, matched.labelling.model_dump(
        mode="json", exclude_unset=True
    )
