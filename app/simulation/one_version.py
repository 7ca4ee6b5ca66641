"""Past applicants as one version reads them, with no policy and no decision."""

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from riskplane.app.common.errors import Invalid, TooLarge
from riskplane.app.datasets.store import get_dataset
from riskplane.app.db.tables import decisions
from riskplane.app.registry.versions import Version, get_version, load_model
from riskplane.app.scoring.scorer import Scorer
from riskplane.app.simulation.past import Past, failed_row_warnings, find_columns
from riskplane.app.simulation.past_dataset import PastDataset
from riskplane.app.simulation.past_log import PastLog, in_the_log
from riskplane.app.simulation.past_outcomes import PastOutcomes
from riskplane.app.simulation.schemas import SimulationOptions, WhichRows
from riskplane.models.arrays import Floats
from riskplane.models.evaluation.groups import Groups, groups_of
from riskplane.models.policy import Policy

_FEW_LOGGED_ROWS = 5_000  # These take less time to score than a process takes to start.


def is_small(connection: sa.Connection, name: str, options: WhichRows, most: int) -> bool:
    """Return whether the rows can be scored in this process. Refuse none, or more than `most`."""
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


class OneVersion:
    def __init__(self, engine: sa.Engine, name: str, number: int, rows: WhichRows) -> None:
        with engine.connect() as connection:
            self.version = get_version(connection, name, number)
            self.model = load_model(connection, name, number)
            self.source = _describe_source(connection, rows)
        options = SimulationOptions(**rows.model_dump(include=set(WhichRows.model_fields)))
        scorer = Scorer(name, number, self.model, 0, Policy())
        self.rows = open_past(engine, options, [scorer], self.version)
        self.failed = 0
        self.warnings = [*self.rows.warnings]
        """`failed` and `warnings` are complete once the batches have been read."""

    def batches(self) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Yield the field matrix, the outcomes (NaN where not known) and the weights."""
        cause = None
        for batch in self.rows.batches():
            self.failed += batch.failed
            cause = cause or next(iter(batch.causes), None)
            if len(batch.defaulted):
                matrix = self.model.field_matrix(batch.sides[0].matrix)
                yield matrix, batch.defaulted, batch.weight
        self.warnings += failed_row_warnings(self.failed, self.rows.total, cause)

    def groups(self) -> dict[str, Groups]:
        return {column.name: groups_of(column) for column in self.rows.protected()}


def check_source(
    connection: sa.Connection, version: Version, rows: WhichRows, most_rows: int
) -> None:
    """Refuse, before any row is scored, a source that lacks a field or has no outcomes."""
    is_small(connection, version.model, rows, most_rows)
    if rows.dataset_id is None:
        known = *in_the_log(version.model, rows), decisions.c.defaulted.is_not(None)
        if connection.scalar(sa.select(decisions.c.seq).where(*known).limit(1)) is None:
            raise Invalid(f"No decision of {version.model!r} on those days has an outcome.")
        return
    spec = version.spec
    needed = [*version.input_schema.asked.names, rows.target or spec.get("target", "")]
    dataset = get_dataset(connection, rows.dataset_id)
    find_columns(dataset, needed)
    PastOutcomes(connection, dataset, rows, version, needs_outcomes=True)


def _describe_source(connection: sa.Connection, rows: WhichRows) -> str:
    if rows.dataset_id is None:
        ends = (f" {word} {day}" for word, day in (("from", rows.since), ("to", rows.until)) if day)
        return "the decision log" + "".join(ends)
    dataset = get_dataset(connection, rows.dataset_id)
    return (
        f"the data set {dataset.name!r} ({dataset.id})"
        if dataset.name
        else f"the data set {dataset.id}"
    )
