"""What a history says of the definition of default: which arrears cure, and how soon bad shows."""

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from riskplane.models.definition import DefaultDefinition
from riskplane.models.evaluation.rolls import BUCKET_STARTS, STATES, Roll, bucket_of, rolls_of
from riskplane.models.history.labelling import NEVER, Loans
from riskplane.models.history.reading import UNKNOWN, History
from riskplane.models.parsing.table import SampleCounts

_BAD_DAYS = BUCKET_STARTS[1:]
_WINDOWS = (3, 6, 12, 18, 24, 36)
_OLDEST_AGE = 120
_USUAL_BAD_DAYS = 90
_FEWEST_ROLLS = 30
_ENOUGH_BAD_LOANS = 100
_MOST_OF_THE_BAD = 0.75


class Maturity(BaseModel):
    """How bad loans accumulate with age. Each list starts at age 0, the month of booking."""

    bad_days: int
    bad_loans: list[int] = Field(description="Those that were bad by this age.")
    share_of_bad: list[float] = Field(description="The same, over all that ever were.")
    cumulative_default_rate: list[float] = Field(
        description="By Kaplan and Meier's method, so each loan counts while it was watched."
    )


class Choice(BaseModel):
    definition: DefaultDefinition
    counts: SampleCounts


class ProposedChoice(Choice):
    why: list[str]


class HistoryAnalysis(BaseModel):
    loans: int
    first_period: str
    last_period: str
    rolls: list[Roll] = Field(description="Of the whole history.")
    maturity: list[Maturity]
    choices: list[Choice] = Field(description="What each usual definition would give.")
    proposal: ProposedChoice | None = Field(description="Null if no choice has bad and good loans.")
    chosen: Choice | None = Field(description="What the request's `definition` would give.")
    warnings: list[str]


def analyse_history(
    history: History, loans: Loans, definition: DefaultDefinition | None = None
) -> HistoryAnalysis:
    def choice(one: DefaultDefinition) -> Choice:
        return Choice(definition=one, counts=loans.label(one)[1])

    rolls, maturity = _rolls(history), [_maturity(loans, days) for days in _BAD_DAYS]
    choices = [
        choice(DefaultDefinition(bad_days=days, window_months=window))
        for days in _BAD_DAYS
        for window in _WINDOWS
        if window <= loans.age.max()
    ]
    proposal = _propose(rolls, maturity, choices)
    shown = definition or (proposal.definition if proposal else None)
    warnings = loans.warnings_under(shown) if shown else list(loans.warnings)
    if not rolls:
        warnings.append("No loan has a known state in two months in a row, so there are no rolls.")
    if 0 < (most := history.days.max()) < _BAD_DAYS[0]:
        warnings.append(
            f"No loan is more than {most} days past due. If the arrears count months or buckets, "
            "give each value's days under `arrears_values`."
        )
    return HistoryAnalysis(
        loans=len(history.keys),
        first_period=history.calendar.written(history.month.min()),
        last_period=history.calendar.written(history.month.max()),
        rolls=rolls,
        maturity=maturity,
        choices=choices,
        proposal=proposal,
        chosen=definition and choice(definition),
        warnings=warnings,
    )


def _rolls(history: History) -> list[Roll]:
    loan_months = history.loan_months()
    order = np.argsort(loan_months)
    is_next = np.diff(loan_months[order]) == 1
    earlier, later = order[:-1][is_next], order[1:][is_next]
    pairs = pl.DataFrame({"before": history.state[earlier], "after": history.state[later]})
    balance = np.zeros(len(earlier)) if history.balance is None else history.balance[earlier]
    # polars compensates for rounding as it adds, which keeps millions of amounts right to the cent.
    totals = (
        pairs.with_columns(balance=pl.Series(balance, nan_to_null=True))
        .filter(pl.col("before") != UNKNOWN, pl.col("after") != UNKNOWN)
        .group_by("before", "after")
        .agg(pl.len(), pl.col("balance").sum())
    )
    shape, cells = (len(STATES), len(STATES)), (totals["before"], totals["after"])
    counts, balances = np.zeros(shape, dtype=np.int64), np.zeros(shape)
    counts[cells], balances[cells] = totals["len"], totals["balance"]
    return rolls_of(counts, None if history.balance is None else balances)


def _maturity(loans: Loans, bad_days: int) -> Maturity:
    age_at = loans.age_at(bad_days)
    is_bad = age_at < NEVER
    leaves_at = np.where(is_bad, age_at, loans.watched_until).clip(0)
    ages = min(max(int(loans.age.max()), 0), _OLDEST_AGE) + 1
    went_bad = np.bincount(leaves_at[is_bad], minlength=ages)[:ages]
    # A first row usually comes a month after booking. A later one says nothing of earlier ages.
    enters_at = np.where(loans.watched_from > 1, loans.watched_from, 0).clip(max=leaves_at + 1)
    entered = np.bincount(enters_at, minlength=ages)[:ages].cumsum()
    at_risk = entered - np.bincount(leaves_at + 1, minlength=ages)[:ages].cumsum()
    # cumulative rate(t) = 1 - product over ages s <= t of (1 - went bad(s) / at risk(s))
    rate = 1 - np.cumprod(1 - went_bad / at_risk.clip(1))
    return Maturity(
        bad_days=bad_days,
        bad_loans=went_bad.cumsum().tolist(),
        share_of_bad=(went_bad.cumsum() / max(is_bad.sum(), 1)).tolist(),
        cumulative_default_rate=rate.tolist(),
    )


def _propose(
    rolls: list[Roll], maturity: list[Maturity], choices: list[Choice]
) -> ProposedChoice | None:
    """Take the arrears from which most do not cure, or milder ones if those are too rare."""
    days, why = _point_of_no_return(rolls)
    best = (_with_best_window(one, choices) for one in maturity if one.bad_days <= days)
    if not (usable := [one for one in best if one]):
        return None
    plenty = [one for one in usable if one.counts.bad >= _ENOUGH_BAD_LOANS]
    proposal = (plenty or usable)[-1]
    reasons = [why, *proposal.why]
    if proposal.definition.bad_days != days:
        fewer = f"But that leaves fewer than {_ENOUGH_BAD_LOANS} bad loans to learn from"
        reasons.insert(1, f"{fewer}, so bad starts at {proposal.definition.bad_days} days.")
    return proposal.model_copy(update={"why": reasons})


def _point_of_no_return(rolls: list[Roll]) -> tuple[int, str]:
    for days in _BAD_DAYS:
        own = [roll for roll in rolls if roll.from_ == STATES[bucket_of(days)]]
        cured = sum(roll.share for roll in own if roll.direction == "better")
        if (count := sum(roll.loans for roll in own)) >= _FEWEST_ROLLS and cured < 0.5:
            return days, (
                f"From {days} days past due, most loans do not recover: loans were that late "
                f"{count:,} times, and only {cured:.0%} of the time were they better a month later."
            )
    return _USUAL_BAD_DAYS, (
        f"The rolls show no point from which most loans do not recover, and {_USUAL_BAD_DAYS} days "
        "is the usual one."
    )


def _with_best_window(maturity: Maturity, choices: list[Choice]) -> ProposedChoice | None:
    """Take the shortest window that shows most of the bad, while most loans are old enough."""
    own = [
        one
        for one in choices
        if one.definition.bad_days == maturity.bad_days and one.counts.bad and one.counts.good
    ]
    roomy = [one for one in own if one.counts.too_young < one.counts.bad + one.counts.good]
    if not (candidates := roomy or own[:1]):
        return None
    shares = [maturity.share_of_bad[one.definition.window_months] for one in candidates]
    at = next((at for at, share in enumerate(shares) if share >= _MOST_OF_THE_BAD), -1)
    why = (
        f"Of the loans that have reached {maturity.bad_days} days, {shares[at]:.0%} did so within "
        f"{candidates[at].definition.window_months} months."
    )
    if at == -1:
        why += " A longer window would leave too few loans that are old enough."
    return ProposedChoice(**dict(candidates[at]), why=[why])
