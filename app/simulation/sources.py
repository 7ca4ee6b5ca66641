"""A data set or the log, whichever was asked for."""

from collections.abc import Sequence

import sqlalchemy as sa

from riskplane.app.common.errors import Invalid, TooLarge
from riskplane.app.datasets.store import get_dataset
from riskplane.app.registry.versions import Version
from riskplane.app.scoring.scorer import Scorer
from riskplane.app.simulation.options import SimulationOptions, WhichRows
from riskplane.app.simulation.past import Past
from riskplane.app.simulation.past_dataset import PastDataset
from riskplane.app.simulation.past_log import PastLog, in_the_log

_FEW_LOGGED_ROWS = 5_000  # are done in less time than a process takes to start


def is_small(connection: sa.Connection, name: str, options: WhichRows, most: int) -> bool:
    if options.dataset_id:
        return get_dataset(connection, options.dataset_id).is_small
    counted = sa.select(sa.func.count()).where(*in_the_log(name, options))
    if not (rows := connection.execute(counted).scalar_one()):
        raise Invalid(f"The log has no decision of {name!r} on those days.")
    if rows > most:
        raise TooLarge(f"Those days hold {rows:,} decisions, and the limit is {most:,}.")
    return rows <= _FEW_LOGGED_ROWS


def open_past(
    engine: sa.Engine, options: SimulationOptions, sides: Sequence[Scorer], version: Version
) -> Past:
    if not options.dataset_id:
        return PastLog(engine, options, sides, version)
    with engine.connect() as connection:
        return PastDataset(connection, options, sides, version)
