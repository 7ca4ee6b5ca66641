"""Finding the decision that each reported outcome belongs to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple, Self

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, model_validator

from riskplane.app.common.errors import Invalid
from riskplane.app.common.text import Label, Reference
from riskplane.app.db.tables import LATEST_DECISION, Row, decisions
from riskplane.app.decisions.origination import originating_decision
from riskplane.app.importing import write_csv
from riskplane.app.registry.promotion import Promotion, history
from riskplane.app.registry.versions import get_model

_ROWS_A_QUERY = 1_000
_MOST_LISTED_BYTES = 100_000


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


class UnmatchedOutcome(BaseModel):
    outcome: int = Field(description="Its place among those that were sent, from 1.")
    decision_id: str | None
    reference: str | None
    defaulted: bool
    cause: str
    model: str | None = Field(None, description="If the outcome named one.")


class Unmatched(BaseModel):
    count: int = 0
    listed: list[UnmatchedOutcome] = Field(
        default=[], description="The first 100 kB of them. `unmatched=list` gives them all."
    )


class Match(NamedTuple):
    model: str
    defaulted: bool


@dataclass(frozen=True)
class Matching:
    outcomes: Sequence[Outcome]
    matches: dict[int, Match]
    """By the decision's `seq`."""
    causes: dict[int, str]
    """Why an outcome has no match, by its position in `outcomes`."""

    def unmatched(self) -> Unmatched:
        listed, size = [], 0
        for one in self._unmatched():
            if (size := size + len(one.model_dump_json().encode())) > _MOST_LISTED_BYTES:
                break
            listed.append(one)
        return Unmatched(count=len(self.causes), listed=listed)

    def unmatched_csv(self) -> bytes:
        """All of them, as an outcomes file that can be mended and sent again."""
        rows = (tuple(dict(one).values()) for one in self._unmatched())
        kinds = pl.Int64, pl.String, pl.String, pl.Boolean, pl.String, pl.String
        schema = list(zip(UnmatchedOutcome.model_fields, kinds, strict=True))
        return write_csv(pl.DataFrame(rows, schema, orient="row"), header=True)

    def _unmatched(self) -> Iterator[UnmatchedOutcome]:
        for position in sorted(self.causes):
            sent = self.outcomes[position]
            cause = self.causes[position].format(sent.decision_id or sent.reference)
            yield UnmatchedOutcome(outcome=position + 1, cause=cause, **sent.model_dump())


def match_outcomes(engine: sa.Engine, outcomes: Sequence[Outcome], model: str | None) -> Matching:
    """`model` is for those that name none. Of two that contradict each other, neither matches."""
    matches: dict[int, Match] = {}
    causes, targets, disputed = {}, {}, set()
    for position, row in enumerate(_decisions_of(engine, outcomes, model)):
        outcome = outcomes[position]
        if row is None:
            causes[position] = "no decision matches {!r}"
        elif not _agrees(outcome, model, row):
            causes[position] = "{!r} has another model or reference"
        else:
            targets[position], match = row.seq, Match(row.model, outcome.defaulted)
            if matches.setdefault(row.seq, match) != match:
                disputed.add(row.seq)
    causes |= {
        position: "{!r} is given both as defaulted and as good"
        for position, seq in targets.items()
        if seq in disputed
    }
    return Matching(outcomes, {s: m for s, m in matches.items() if s not in disputed}, causes)


def _agrees(outcome: Outcome, model: str | None, row: Row) -> bool:
    same_model = (outcome.model or model) in (None, row.model)
    return same_model and outcome.reference in (None, row.reference)


def _decisions_of(
    engine: sa.Engine, outcomes: Sequence[Outcome], model: str | None
) -> Iterator[Row | None]:
    promotions = {}
    with engine.connect() as connection:
        for name in {outcome.model or model for outcome in outcomes if not outcome.decision_id}:
            if name is None:
                raise Invalid("An outcome given by `reference` needs `model` too.")
            promotions[name] = history(connection, get_model(connection, name).name)
        for start in range(0, len(outcomes), _ROWS_A_QUERY):
            batch = outcomes[start : start + _ROWS_A_QUERY]
            found = _look_up(connection, batch, promotions)
            for outcome in batch:
                yield found.get(outcome.decision_id or (outcome.model or model, outcome.reference))


def _look_up(
    connection: sa.Connection,
    outcomes: Sequence[Outcome],
    promotions: Mapping[str, Sequence[Promotion]],
) -> dict[object, Row]:
    """Decisions by their id, and by (model, reference)."""
    ids = [outcome.decision_id for outcome in outcomes if outcome.decision_id]
    references = [outcome.reference for outcome in outcomes if not outcome.decision_id]
    query = sa.select(
        *decisions.c["seq", "id", "model", "version", "created_at"],
        *decisions.c["reference", "channel", "defaulted"],
        LATEST_DECISION.label("decision"),
    )
    found: dict[object, Row] = {}
    if ids:
        found |= {row.id: row for row in connection.execute(query.where(decisions.c.id.in_(ids)))}
    if references:
        shared = defaultdict(list)
        rows = connection.execute(query.where(decisions.c.reference.in_(references)))
        for row in sorted(rows, key=attrgetter("seq")):
            shared[row.model, row.reference].append(row)
        for (model, reference), candidates in shared.items():
            if model in promotions:
                found[model, reference] = originating_decision(candidates, promotions[model])
    return found
