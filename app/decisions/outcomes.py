"""What became of the loans."""

from collections.abc import Sequence
from typing import Self

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, model_validator

from riskplane.app import audit, monitoring
from riskplane.app.db.tables import Row, decisions
from riskplane.app.errors import Invalid
from riskplane.app.registry.versions import get_model
from riskplane.app.text import Label, Reference

_ROWS_A_QUERY = 1_000


class Outcome(BaseModel):
    model_config = ConfigDict(extra="forbid")

    decision_id: Label | None = None
    model: Label | None = None
    reference: Reference | None = Field(None, description="The lender's own id.")
    defaulted: bool

    @model_validator(mode="after")
    def _names_a_decision(self) -> Self:
        if self.decision_id is None and self.reference is None:
            raise ValueError("give `decision_id`, or `model` and `reference`")
        return self


class OutcomesRecorded(BaseModel):
    recorded: int


def record_outcomes(
    engine: sa.Engine, outcomes: Sequence[Outcome], actor: str, model: str | None = None
) -> OutcomesRecorded:
    """Nothing is recorded unless every outcome finds its decision. A later outcome corrects an
    earlier one, so sending the same ones again is safe. `model` is for those that name none.
    """
    with engine.connect() as connection:
        defaulted = _match(connection, outcomes, model)
    targets = sorted(defaulted)
    for batch in monitoring.paced_batches(engine, targets):
        bad = [seq for seq in batch if defaulted[seq]]
        with engine.begin() as connection:
            monitoring.withdraw(connection, decisions.c.seq.in_(batch))
            connection.execute(
                decisions.update()
                .where(decisions.c.seq.in_(batch))
                .values(defaulted=decisions.c.seq.in_(bad))
            )
    with engine.begin() as connection:
        audit.record(connection, actor, "record_outcomes", model=model, outcomes=len(targets))
    return OutcomesRecorded(recorded=len(targets))


def _match(
    connection: sa.Connection, outcomes: Sequence[Outcome], model: str | None
) -> dict[int, bool]:
    """Each outcome under its decision's `seq`."""
    named = {outcome.model or model for outcome in outcomes if outcome.decision_id is None}
    for name in named:
        if name is None:
            raise Invalid("An outcome given by `reference` needs `model` too.")
        get_model(connection, name)
    defaulted: dict[int, bool] = {}
    faults = []
    for start in range(0, len(outcomes), _ROWS_A_QUERY):
        batch = outcomes[start : start + _ROWS_A_QUERY]
        found = _look_up(connection, batch)
        for number, outcome in enumerate(batch, start + 1):
            row = found.get(outcome.decision_id or (outcome.model or model, outcome.reference))
            name = outcome.decision_id or outcome.reference
            if row is None:
                faults.append(f"outcome {number}: no decision matches {name!r}")
            elif not _agrees(outcome, model, row):
                faults.append(f"outcome {number}: {name!r} has another model or reference")
            elif defaulted.setdefault(row.seq, outcome.defaulted) != outcome.defaulted:
                faults.append(f"outcome {number}: contradicts an earlier one for {name!r}")
    if faults:
        more = f"; and {len(faults) - 10} more" if len(faults) > 10 else ""
        raise Invalid(f"Nothing was recorded. {'; '.join(faults[:10])}{more}.")
    return defaulted


def _agrees(outcome: Outcome, model: str | None, row: Row) -> bool:
    same_model = (outcome.model or model) in (None, row.model)
    return same_model and outcome.reference in (None, row.reference)


def _look_up(connection: sa.Connection, outcomes: Sequence[Outcome]) -> dict[object, Row]:
    """Decisions by their id, and by (model, reference)."""
    ids = [outcome.decision_id for outcome in outcomes if outcome.decision_id]
    references = [outcome.reference for outcome in outcomes if not outcome.decision_id]
    query = sa.select(*decisions.c["seq", "id", "model", "reference", "channel", "defaulted"])
    found: dict[object, Row] = {}
    if ids:
        found |= {row.id: row for row in connection.execute(query.where(decisions.c.id.in_(ids)))}
    if references:
        rows = connection.execute(query.where(decisions.c.reference.in_(references)))
        found |= {(row.model, row.reference): row for row in sorted(rows, key=_claim)}
    return found


def _claim(row: Row) -> tuple[bool, bool, bool, int]:
    """Of decisions that share a reference, the outcome belongs to the one that ranks last here.

    A correction must find the first outcome, and a portfolio re-scored after the loan was made
    must not take the place of the decision that made it.
    """
    return row.defaulted is not None, row.channel != "dashboard", row.channel != "file", row.seq
