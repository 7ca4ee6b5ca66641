"""Finding the decision that each reported outcome belongs to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from operator import attrgetter, not_
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app.common.errors import Invalid
from riskplane.app.db.tables import LATEST_DECISION, Row, decisions, loans, now
from riskplane.app.decisions.origination import originating_decision
from riskplane.app.decisions.outcome import Outcome
from riskplane.app.importing import write_csv
from riskplane.app.monitoring import Reported
from riskplane.app.registry.promotion import Promotion, history
from riskplane.app.registry.versions import get_model
from riskplane.models.evaluation.vintages import Loan

_ROWS_A_QUERY = 1_000
_MOST_LISTED_BYTES = 100_000


class UnmatchedOutcome(BaseModel):
    outcome: int = Field(description="Its place among those that were sent, from 1.")
    decision_id: str | None
    reference: str | None
    defaulted: bool | None
    cause: str
    model: str | None = Field(None, description="If the outcome named one.")
    booked_on: date | None = Field(None, exclude_if=not_)
    observed_on: date | None = Field(None, exclude_if=not_)
    defaulted_on: date | None = Field(None, exclude_if=not_)


class Unmatched(BaseModel):
    count: int = 0
    listed: list[UnmatchedOutcome] = Field(
        default=[], description="The first 100 kB of them. `unmatched=list` gives them all."
    )


class Match(NamedTuple):
    model: str
    reported: Reported


@dataclass(frozen=True)
class Matching:
    outcomes: Sequence[Outcome]
    matches: dict[int, Match]
    """By the decision's `seq`."""
    causes: dict[int, str]
    """Why an outcome has no match, by its position in `outcomes`."""
    outdated: int
    """Left out, since the request holds a later observation of the loan."""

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
        kinds = pl.Int64, pl.String, pl.String, pl.Boolean, pl.String, pl.String, *[pl.Date] * 3
        schema = list(zip(UnmatchedOutcome.model_fields, kinds, strict=True))
        frame = pl.DataFrame(rows, schema, orient="row")
        if not any(outcome.is_dated for outcome in self.outcomes):
            frame = frame.select(pl.exclude(pl.Date))
        return write_csv(frame, header=True)

    def _unmatched(self) -> Iterator[UnmatchedOutcome]:
        for position in sorted(self.causes):
            sent = self.outcomes[position]
            cause = self.causes[position].format(sent.decision_id or sent.reference)
            yield UnmatchedOutcome(outcome=position + 1, cause=cause, **sent.model_dump())


def match_outcomes(engine: sa.Engine, outcomes: Sequence[Outcome], model: str | None) -> Matching:
    """`model` is for those that name none.

    Of one loan's outcomes, the latest observation counts. If two contradict each other, none does.
    """
    causes = {}
    by_loan: dict[tuple[int, str], dict[int, Reported]] = defaultdict(dict)
    latest = now().date() + timedelta(1)  # somewhere it is tomorrow already
    for position, row in enumerate(_decisions_of(engine, outcomes, model)):
        if row is None:
            causes[position] = "no decision matches {!r}"
            continue
        try:
            reported = _reported(outcomes[position], model, row, latest)
        except ValueError as cause:
            causes[position] = f"{{!r}} {cause}"
        else:
            by_loan[row.seq, row.model][position] = reported
    matches, outdated = {}, 0
    for (seq, name), sent in by_loan.items():
        try:
            standing = _standing(sent, outcomes)
        except ValueError as cause:
            causes |= dict.fromkeys(sent, f"{{!r}} {cause}")
        else:
            matches[seq] = Match(name, standing[0])
            outdated += len(sent) - len(standing)
    return Matching(outcomes, matches, causes, outdated)


def _reported(outcome: Outcome, model: str | None, row: Row, latest: date) -> Reported:
    if not _agrees(outcome, model, row):
        raise ValueError("has another model or reference")
    reported = outcome.reported(latest, row.observed_on)
    if reported is True and row.booked_on and not row.defaulted_on:
        raise ValueError("is a dated loan, so its default needs `booked_on` and `defaulted_on`")
    return reported


def _standing(sent: Mapping[int, Reported], outcomes: Sequence[Outcome]) -> Sequence[Reported]:
    """Those of one loan's outcomes that no other outdates. ValueError if two are at odds."""
    loans = {position: one for position, one in sent.items() if isinstance(one, Loan)}
    if not loans:
        if len(set(sent.values())) > 1:
            raise ValueError("is given both as defaulted and as good")
        return list(sent.values())
    if len(loans) < len(sent):
        raise ValueError("is given both with dates and without")
    last = max(loan.observed_on for loan in loans.values())
    # A default with no day of observation is the latest news, and ends the loan's being good.
    if late := [position for position in loans if outcomes[position].observed_on is None]:
        loans = {position: loan for position, loan in loans.items() if loan.defaulted_on}
        loans |= {position: loans[position]._replace(observed_on=last) for position in late}
    if len(set(loans.values())) > len({loan.observed_on for loan in loans.values()}):
        raise ValueError("is given twice as observed on one day, with other dates")
    return [loan for loan in loans.values() if loan.observed_on == last]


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
        *loans.c["booked_on", "observed_on", "defaulted_on"],
        LATEST_DECISION.label("decision"),
    ).select_from(decisions.outerjoin(loans))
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
