"""Two ways of deciding, side by side on the same applicants.

Under weights, every count is a sum of weights, rounded. Tests rest on the effective number of rows.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.deciding.engine import Decisions
from riskplane.models.evaluation.fairness import ImpactRatio, impact_ratios
from riskplane.models.evaluation.groups import MIN_GROUP_ROWS, Groups
from riskplane.models.evaluation.probable_groups import (
    ProbabilityAudit,
    ProbabilitySums,
    estimate_groups,
)
from riskplane.models.metrics.results import Result, ratio
from riskplane.models.policy import APPROVE, DECISIONS, DECLINE, Decision, Policy
from riskplane.models.sampling.group_probabilities import GroupProbabilities


class Counts(Result):
    approve: int
    refer: int
    decline: int

    @classmethod
    def of(cls, by_decision: Integers) -> Self:
        return cls(**dict(zip(DECISIONS, by_decision.tolist(), strict=True)))


class Side(Counts):
    totals: dict[str, float | None] = Field(
        description="The sum over the approved of each term that is a number, and of any named "
        "value `profit`, `lifetime_loss` or `volume`. For a rate, read `term_means`."
    )


class Book(Result):
    """Some applicants, as the loans that they would be."""

    rows: int
    mean_pd: float | None
    expected_defaults: float
    expected_loss: float | None = Field(description="Over those whose exposure is known.")
    outcomes: int
    bad_rate: float | None = Field(description="Among those whose outcome is known.")


class Books(Result):
    """The applicants whom each side approves, by its own PDs, and those whom it alone approves."""

    current: Book
    proposed: Book
    swapped_in: Book
    swapped_out: Book


class Offered(Result):
    """The declined who get a counter-offer. Their outcomes were of other loans, so none counts."""

    rows: int
    mean_pd: float | None = Field(description="Of the loans as offered.")


class RuleHits(Result):
    code: str
    decision: Literal["decline", "refer"]
    hits: int
    sole_hits: int = Field(description="Those who would do better without this one rule.")
    unknown: int = Field(description="Those for whom it is null.")
    bad_rate: float | None = Field(description="Of its hits whose outcome is known.")
    sole_bad_rate: float | None


class GroupImpact(Result):
    label: str
    rows: int
    current_approval_rate: float
    proposed_approval_rate: float
    current_counteroffer_rate: float
    proposed_counteroffer_rate: float
    current_impact: ImpactRatio | None
    proposed_impact: ImpactRatio | None


class ColumnImpact(Result):
    column: str
    groups: list[GroupImpact]


class SwapSets(Result):
    rows: int = Field(description="Those that both sides could decide.")
    current: Side
    proposed: Side
    term_means: dict[Literal["current", "proposed"], dict[str, float | None]] = Field(
        description="The mean of each of a side's `totals`, over the approved who have it."
    )
    counteroffers: dict[Literal["current", "proposed"], Offered] = Field(
        description="They are among each side's declines, and in no book."
    )
    swapped_in: int = Field(description="Approved only as proposed.")
    swapped_out: int = Field(description="Approved only as it is now.")
    moves: dict[Decision, Counts] = Field(description="By today's decision, the proposed ones.")
    rules: dict[str, int] = Field(description="The hits of each proposed rule.")
    rule_details: list[RuleHits]
    segments: dict[str, Counts] = Field(description="The proposed decisions in each.")
    books: Books
    adverse_impact: list[ColumnImpact]
    probabilities: dict[Literal["current", "proposed"], list[ProbabilityAudit]] = Field(
        description="Each side's adverse impact on groups that are known by probabilities."
    )


class _TermTotals:
    """One side's terms and money, added up over its approvals."""

    def __init__(self) -> None:
        self._sums: defaultdict[str, list[float]] = defaultdict(list)
        self._loans: defaultdict[str, float] = defaultdict(float)
        self.nulls = Counter[str]()
        """The approved rows that lack each sum of money."""

    def add(self, side: Decisions, loans: Floats) -> None:
        if (results := side.rule_results) is None:
            return
        strategy, approved = results.strategy, side.decision == APPROVE
        for name, value in (strategy.terms | strategy.money).items():
            if value.kind == "number":
                cells = results.numbers(name)
                has_it = approved & ~np.isnan(cells)
                self._sums[name].append(_exact_sum((cells * loans)[has_it].tolist()))
                self._loans[name] += loans[has_it].sum()
                if name in strategy.money:
                    self.nulls[name] += int((approved & ~has_it).sum())

    def totals(self) -> dict[str, float | None]:
        return {name: _as_typed(_exact_sum(sums)) for name, sums in self._sums.items()}

    def means(self) -> dict[str, float | None]:
        return {
            name: _as_typed(_exact_sum(self._sums[name]) / loans) if loans else None
            for name, loans in self._loans.items()
        }


def _exact_sum(numbers: list[float]) -> float:
    try:
        return math.fsum(numbers)
    except (OverflowError, ValueError):
        return math.nan


def _as_typed(number: float) -> float | None:
    """Keep 15 digits. The rest is what the floats of decimal amounts miss of them."""
    return float(f"{number:.15g}") if math.isfinite(number) else None


class SideBySide:
    """A comparison that takes the applicants in batches, and then gives the swap sets."""

    def __init__(self, proposed: Policy) -> None:
        self._policy = proposed
        self._batches: list[tuple[Integers | Floats, ...]] = []
        # For each rule, of its hits, its sole hits and its nulls: the rows, outcomes and defaults.
        self._rules = np.zeros((len(proposed.rules), 3, 3))
        self._segments = np.zeros((len(proposed.segments), len(DECISIONS)))
        self._current_terms, self._proposed_terms = _TermTotals(), _TermTotals()

    def add(
        self,
        current: Decisions,
        proposed: Decisions,
        defaulted: Floats,
        at_stake: Floats,
        weight: Floats,
        loans: Floats,
    ) -> None:
        """Add a batch. `at_stake` is exposure x LGD. It and `defaulted` are NaN where not known.

        `loans` is how many loans each row stands for in the totals of the terms.
        """
        self._current_terms.add(current, loans)
        self._proposed_terms.add(proposed, loans)
        old, new = (np.asarray(side.decision, dtype=np.int8) for side in (current, proposed))
        pds = [np.asarray(side.probability_of_default) for side in (current, proposed)]
        offers = map(_offered_pd, (current, proposed))
        self._batches.append((old, new, *pds, *offers, defaulted, at_stake, weight))
        if (results := proposed.rule_results) is None:
            return
        assert proposed.by_model is not None
        figures = weight, weight * ~np.isnan(defaulted), weight * (defaulted == 1)
        marks = results.fired, results.sole_hits(proposed.by_model), np.isnan(results.rule_cells)
        for kind, marked in enumerate(marks):
            rows, rules = marked.nonzero()
            for figure, values in enumerate(figures):
                self._rules[:, kind, figure] += np.bincount(rules, values[rows], len(self._rules))
        inside = results.segment >= 0
        cells = results.segment[inside].astype(int), new[inside]
        np.add.at(self._segments, cells, weight[inside])

    def result(
        self, groups: Mapping[str, Groups], probabilities: Mapping[str, GroupProbabilities]
    ) -> SwapSets:
        old, new, old_pd, new_pd, old_offer, new_offer, defaulted, at_stake, weight = map(
            np.concatenate, zip(*self._batches, strict=True)
        )
        before, after = old == APPROVE, new == APPROVE
        sums = np.zeros((len(DECISIONS), len(DECISIONS)))
        np.add.at(sums, (old, new), weight)
        moves = _whole_numbers(sums)
        current, proposed, kept = moves.sum(axis=1), moves.sum(axis=0), moves[APPROVE, APPROVE]

        def book(members: Booleans, rows: int, pd: Floats) -> Book:
            own = weight * members
            with_outcome, defaults = own[~np.isnan(defaulted)].sum(), own * pd
            return Book(
                rows=rows,
                mean_pd=ratio(defaults.sum(), own.sum()),
                expected_defaults=defaults.sum(),
                expected_loss=None if np.isnan(at_stake).all() else np.nansum(defaults * at_stake),
                outcomes=round(rows * (ratio(with_outcome, own.sum()) or 0)),
                bad_rate=ratio(own[defaulted == 1].sum(), with_outcome),
            )

        def offered(pd: Floats, declined: int) -> Offered:
            rows = weight[~np.isnan(pd)].sum()
            mean_pd = ratio(np.nansum(weight * pd), rows)
            return Offered(rows=min(round(rows), declined), mean_pd=mean_pd)

        def estimated(approved: Booleans) -> list[ProbabilityAudit]:
            return [
                estimate_groups(name, ProbabilitySums.of(own, approved, weight))
                for name, own in probabilities.items()
            ]

        has_offer = ~np.isnan(old_offer), ~np.isnan(new_offer)
        books = Books(
            current=book(before, current[APPROVE], old_pd),
            proposed=book(after, proposed[APPROVE], new_pd),
            swapped_in=book(after & ~before, proposed[APPROVE] - kept, new_pd),
            swapped_out=book(before & ~after, current[APPROVE] - kept, old_pd),
        )
        rules = self._rule_hits()
        segments = zip(self._policy.segments, _whole_numbers(self._segments), strict=True)
        return SwapSets(
            rows=moves.sum(),
            current=Side(**dict(Counts.of(current)), totals=self._current_terms.totals()),
            proposed=Side(**dict(Counts.of(proposed)), totals=self._proposed_terms.totals()),
            term_means={
                "current": self._current_terms.means(),
                "proposed": self._proposed_terms.means(),
            },
            counteroffers={
                "current": offered(old_offer, current[DECLINE]),
                "proposed": offered(new_offer, proposed[DECLINE]),
            },
            swapped_in=books.swapped_in.rows,
            swapped_out=books.swapped_out.rows,
            moves={name: Counts.of(moves[at]) for at, name in enumerate(DECISIONS)},
            rules={rule.code: rule.hits for rule in rules},
            rule_details=rules,
            segments={segment.name: Counts.of(counts) for segment, counts in segments},
            books=books,
            adverse_impact=[
                _impact(name, own, (before, after), has_offer, weight)
                for name, own in groups.items()
            ],
            probabilities={"current": estimated(before), "proposed": estimated(after)},
        )

    def warnings(self) -> list[str]:
        sides = {"in force": self._current_terms, "as proposed": self._proposed_terms}
        return [
            f"{name!r} is null for {rows:,} of the rows that are approved {side}, so its total "
            "leaves them out."
            for side, totals in sides.items()
            for name, rows in (+totals.nulls).items()
        ]

    def _rule_hits(self) -> list[RuleHits]:
        return [
            RuleHits(
                code=rule.code,
                decision=rule.decision,
                hits=round(hits[0]),
                sole_hits=round(sole[0]),
                unknown=round(unknown[0]),
                bad_rate=ratio(hits[2], hits[1]),
                sole_bad_rate=ratio(sole[2], sole[1]),
            )
            for rule, (hits, sole, unknown) in zip(
                self._policy.rules, self._rules.tolist(), strict=True
            )
        ]


def _offered_pd(side: Decisions) -> Floats:
    """Return the PD of each applicant's counter-offer, or NaN where none is made."""
    pd = np.full(len(side.score), np.nan)
    if side.counteroffers:
        rows, made = side.counteroffers.made()
        pd[rows] = side.counteroffers.probability_of_default[made]
    return pd


def _whole_numbers(table: Floats) -> Integers:
    """Round the running total, so that the cells still add up to the whole."""
    return np.diff(np.rint(table.cumsum()), prepend=0).astype(np.int64).reshape(table.shape)


def _impact(
    column: str,
    groups: Groups,
    approved: Sequence[Booleans],
    offered: Sequence[Booleans],
    weight: Floats,
) -> ColumnImpact:
    """`approved` and `offered` mark the applicants as it is now, and then as proposed."""
    sizes = np.bincount(groups.codes, weight)
    effective = sizes**2 / np.bincount(groups.codes, weight**2)
    old, new, old_offers, new_offers = (
        np.bincount(groups.codes, weight * one) / sizes for one in (*approved, *offered)
    )
    large = np.flatnonzero(np.bincount(groups.codes) >= MIN_GROUP_ROWS).tolist()
    old_ratios, new_ratios = (
        impact_ratios(groups.labels, {at: (rates[at], effective[at]) for at in large})
        for rates in (old, new)
    )
    return ColumnImpact(
        column=column,
        groups=[
            GroupImpact(
                label=label,
                rows=round(sizes[at]),
                current_approval_rate=old[at],
                proposed_approval_rate=new[at],
                current_counteroffer_rate=old_offers[at],
                proposed_counteroffer_rate=new_offers[at],
                current_impact=old_ratios.get(at),
                proposed_impact=new_ratios.get(at),
            )
            for at, label in enumerate(groups.labels)
        ],
    )
