"""Finding the decision that each reported outcome belongs to."""

import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from operator import attrgetter, not_
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app.common.errors import Invalid
from riskplane.app.db.tables import LATEST_DECISION, Row, decisions, erased_counts, loans, now
from riskplane.app.decisions.channels import is_real_traffic
from riskplane.app.ingest.csv_output import write_csv
from riskplane.app.loans.history import UNDATED, Observation, Status
from riskplane.app.loans.outcomes import Outcome
from riskplane.app.registry.promotion import Promotion, history
from riskplane.app.registry.versions import get_model

# An application is amended and scored again within weeks. Later than that, it is a loan's review.
_APPLICATION_PERIOD = timedelta(days=30)
_ROWS_A_QUERY = 1_000
_MOST_LISTED_BYTES = 100_000

Key = str | tuple[str | None, str | None]
"""What an outcome names: a decision's id, or a model and a reference."""


def originating_decision(rows: Sequence[Row], promotions: Sequence[Promotion]) -> Row:
    """Pick the decision that a loan came from, among those that share its reference.

    Both lists are oldest first. Each step keeps the decisions that pass it, unless none does.
    """
    if len(rows) == 1:
        return rows[0]
    rows = _prefer(rows, lambda row: row.has_loan)
    rows = _prefer(rows, lambda row: is_real_traffic(row.channel))
    rows = _prefer(rows, lambda row: _was_live(row, promotions))
    if rows[0].channel != "file":  # then a file is a portfolio's re-scoring
        rows = _prefer(rows, lambda row: row.channel != "file")
    rows = _prefer(rows, lambda row: row.decision != "decline")
    first = rows[0]
    rows = _prefer(rows, lambda row: row.version == first.version)
    rows = _prefer(rows, lambda row: row.created_at <= first.created_at + _APPLICATION_PERIOD)
    return _prefer(rows, lambda row: row.decision == "approve")[-1]


def _prefer(rows: Sequence[Row], passes: Callable[[Row], bool]) -> Sequence[Row]:
    return [row for row in rows if passes(row)] or rows


def _was_live(row: Row, promotions: Sequence[Promotion]) -> bool:
    before = bisect_right(promotions, row.created_at, key=attrgetter("at"))
    return before > 0 and promotions[before - 1].version == row.version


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
    status: Status | None = Field(None, exclude_if=not_)


class Unmatched(BaseModel):
    count: int = 0
    listed: list[UnmatchedOutcome] = Field(
        default=[], description="The first 100 kB of them. `unmatched=list` gives them all."
    )


class Match(NamedTuple):
    model: str
    name: str
    """The reference or the id by which the lender named it."""
    version: int
    is_declined: bool
    reports: list[Observation]
    """Its distinct reports, the latest last."""


@dataclass(frozen=True)
class Matching:
    outcomes: Sequence[Outcome]
    matches: dict[int, Match]
    """By the decision's `seq`."""
    causes: dict[int, str]
    """Why an outcome has no match, by its position in `outcomes`."""
    may_be_erased: bool
    """Whether erasures could account for every outcome that has no match."""

    def unmatched(self) -> Unmatched:
        listed, size = [], 0
        for one in self._unmatched():
            if (size := size + len(one.model_dump_json().encode())) > _MOST_LISTED_BYTES:
                break
            listed.append(one)
        return Unmatched(count=len(self.causes), listed=listed)

    def unmatched_csv(self) -> bytes:
        """Write all of them as an outcomes file that can be mended and sent again."""
        rows = (tuple(dict(one).values()) for one in self._unmatched())
        kinds = pl.Int64, pl.String, pl.String, pl.Boolean, pl.String, pl.String, *[pl.Date] * 3
        schema = list(zip(UnmatchedOutcome.model_fields, (*kinds, pl.String), strict=True))
        frame = pl.DataFrame(rows, schema, orient="row")
        if not any(outcome.is_dated for outcome in self.outcomes):
            frame = frame.select(pl.exclude(pl.Date))
        if not any(outcome.status for outcome in self.outcomes):
            frame = frame.drop("status")
        return write_csv(frame, header=True)

    def _unmatched(self) -> Iterator[UnmatchedOutcome]:
        for position in sorted(self.causes):
            sent = self.outcomes[position]
            cause = self.causes[position].format(sent.decision_id or sent.reference)
            yield UnmatchedOutcome(outcome=position + 1, cause=cause, **sent.model_dump())


def match_outcomes(
    engine: sa.Engine, outcomes: Sequence[Outcome], model: str | None, caller: str | None
) -> Matching:
    """Match outcomes to decisions. If two of one loan contradict each other, neither is matched.

    `model` is for those that name none. With `caller`, only that caller's decisions are found.
    """
    causes, found, missing = {}, {}, 0
    unknown = "no decision that was made for this key" if caller else "no decision"
    by_loan: dict[int, dict[int, Observation]] = defaultdict(dict)
    latest = now().date() + timedelta(1)  # somewhere it is tomorrow already
    for position, row in enumerate(_decisions_of(engine, outcomes, model, caller)):
        outcome = outcomes[position]
        if row is None:
            causes[position] = f"{unknown} matches {{!r}}"
            missing += 1
        elif (outcome.model or model) not in (None, row.model) or (
            outcome.reference and row.reference not in _spellings(outcome.reference)
        ):
            causes[position] = "{!r} has another model or reference"
        else:
            try:
                report = outcome.observation(latest)
            except ValueError as cause:
                causes[position] = f"{{!r}} {cause}"
            else:
                by_loan[row.seq][position], found[row.seq] = report, row

    matches = {}
    for seq, sent in by_loan.items():
        reports = sorted(set(sent.values()), key=_recency)
        if contradiction := _contradiction(reports):
            causes |= dict.fromkeys(sent, f"{{!r}} {contradiction}")
        else:
            row, outcome = found[seq], outcomes[min(sent)]
            name = outcome.reference or row.id
            matches[seq] = Match(row.model, name, row.version, row.decision == "decline", reports)
    # If nothing matches, no model is counted: a refusal then holds back no usable outcome.
    models = erased_counts.c.model.in_({match.model for match in matches.values()})
    query = sa.select(sa.func.sum(erased_counts.c.decisions)).where(models)
    with engine.connect() as connection:
        erased = connection.scalar(query.filter_by(caller=caller) if caller else query) or 0
    return Matching(outcomes, matches, causes, may_be_erased=len(causes) == missing <= erased)


def _recency(report: Observation) -> tuple[bool, date]:
    """A default with no day of observation is taken as the latest news."""
    return report.observed_on == UNDATED and report.has_defaulted, report.observed_on


def _contradiction(reports: Sequence[Observation]) -> str | None:
    """Say why one loan's reports, which all differ and are in order, cannot all be true."""
    if len(reports) == 1:
        return None
    undated = {report.has_defaulted for report in reports if report.observed_on == UNDATED}
    if len(undated) > 1:
        return "is given both as defaulted and as good"
    if len({report.observed_on for report in reports}) < len(reports):
        return "is given twice as observed on one day, with other dates or another status"
    days_of_default = {report.defaulted_on for report in reports} - {None}
    if reports[-1].observed_on == UNDATED and len(days_of_default) > 1:
        return "is given twice as defaulted, with other dates"
    return None


def _spellings(reference: str | None) -> list[str]:
    """Try a reference as written, and then without the padding or split accents of an export."""
    return [reference, unicodedata.normalize("NFC", reference.strip())] if reference else []


def _decisions_of(
    engine: sa.Engine, outcomes: Sequence[Outcome], model: str | None, caller: str | None
) -> Iterator[Row | None]:
    promotions = {}
    with engine.connect() as connection:
        for name in {outcome.model or model for outcome in outcomes if not outcome.decision_id}:
            if name is None:
                raise Invalid("An outcome given by `reference` needs `model` too.", field="model")
            promotions[name] = history(connection, get_model(connection, name).name)
        for start in range(0, len(outcomes), _ROWS_A_QUERY):
            batch = outcomes[start : start + _ROWS_A_QUERY]
            found = _look_up(connection, batch, promotions, caller)
            for outcome in batch:
                by_name = [(outcome.model or model, one) for one in _spellings(outcome.reference)]
                keys: Sequence[Key] = [outcome.decision_id] if outcome.decision_id else by_name
                yield next((found[key] for key in keys if key in found), None)


def _look_up(
    connection: sa.Connection,
    outcomes: Sequence[Outcome],
    promotions: Mapping[str, Sequence[Promotion]],
    caller: str | None,
) -> dict[Key, Row]:
    ids = [outcome.decision_id for outcome in outcomes if outcome.decision_id]
    references = {
        text for one in outcomes if not one.decision_id for text in _spellings(one.reference)
    }
    query = sa.select(
        *decisions.c["seq", "id", "model", "version", "created_at"],
        *decisions.c["reference", "channel"],
        loans.c.seq.is_not(None).label("has_loan"),
        LATEST_DECISION.label("decision"),
    ).select_from(decisions.outerjoin(loans))
    if caller:
        query = query.where(decisions.c.caller == caller)
    found: dict[Key, Row] = {}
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
