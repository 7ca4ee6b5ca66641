"""Two ways of deciding, side by side on the same applicants."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
from pydantic import Field

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.deciding.engine import Decisions
from riskplane.models.deciding.ruling import Ruling
from riskplane.models.evaluation.fairness import ImpactRatio, impact_ratios
from riskplane.models.evaluation.groups import MIN_GROUP_ROWS, Groups
from riskplane.models.evaluation.results import Result, ratio
from riskplane.models.policy import APPROVE, DECISIONS, Decision, Policy


class Counts(Result):
    approve: int
    refer: int
    decline: int

    @classmethod
    def of(cls, decisions: Integers) -> Self:
        counts = np.bincount(decisions, minlength=len(DECISIONS)).tolist()
        return cls(**dict(zip(DECISIONS, counts, strict=True)))


class Book(Result):
    """Some applicants, as the loans that they would be."""

    rows: int
    mean_pd: float | None
    expected_defaults: float
    expected_loss: float | None = Field(description="Over those whose exposure is known.")
    outcomes: int
    bad_rate: float | None = Field(description="Among those whose outcome is known.")


class Books(Result):
    """Whom each side approves, by its own PDs; and whom it alone approves."""

    current: Book
    proposed: Book
    swapped_in: Book
    swapped_out: Book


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
    current_impact: ImpactRatio | None
    proposed_impact: ImpactRatio | None


class ColumnImpact(Result):
    column: str
    groups: list[GroupImpact]


class SwapSets(Result):
    rows: int = Field(description="Those that both sides could decide.")
    current: Counts
    proposed: Counts
    swapped_in: int = Field(description="Approved only as proposed.")
    swapped_out: int = Field(description="Approved only as it is now.")
    moves: dict[Decision, Counts] = Field(description="By today's decision, the proposed ones.")
    rules: dict[str, int] = Field(description="The hits of each proposed rule.")
    rule_details: list[RuleHits]
    segments: dict[str, Counts] = Field(description="The proposed decisions in each.")
    books: Books
    adverse_impact: list[ColumnImpact]


class SideBySide:
    """Give it the applicants in batches, and then ask for the result."""

    def __init__(self, proposed: Policy) -> None:
        self._policy = proposed
        self._batches: list[tuple[Integers, Integers, Floats, Floats, Floats, Floats]] = []
        # For each rule, of its hits, its sole hits and its nulls: the rows, outcomes and defaults.
        self._rules = np.zeros((len(proposed.rules), 3, 3), dtype=np.int64)
        self._segments = np.zeros((len(proposed.segments), len(DECISIONS)), dtype=np.int64)

    def add(self, now: Decisions, then: Decisions, defaulted: Floats, at_stake: Floats) -> None:
        """`at_stake` is exposure x loss given default. It and `defaulted` are NaN if not known."""
        pds = now.probability_of_default, then.probability_of_default
        assert now.decision is not None and then.decision is not None and then.by_model is not None
        assert pds[0] is not None and pds[1] is not None
        old, new = now.decision.astype(np.int8), then.decision.astype(np.int8)
        self._batches.append((old, new, pds[0], pds[1], defaulted, at_stake))
        if then.ruling is not None:
            self._add_ruling(then.ruling, then.by_model, new, defaulted)

    def result(self, groups: Mapping[str, Groups]) -> SwapSets:
        old, new, old_pd, new_pd, defaulted, at_stake = map(
            np.concatenate, zip(*self._batches, strict=True)
        )
        before, after = old == APPROVE, new == APPROVE
        books = Books(
            current=_book(before, old_pd, defaulted, at_stake),
            proposed=_book(after, new_pd, defaulted, at_stake),
            swapped_in=_book(after & ~before, new_pd, defaulted, at_stake),
            swapped_out=_book(before & ~after, old_pd, defaulted, at_stake),
        )
        rules = self._rule_hits()
        segments = zip(self._policy.segments, self._segments.tolist(), strict=True)
        return SwapSets(
            rows=len(old),
            current=Counts.of(old),
            proposed=Counts.of(new),
            swapped_in=books.swapped_in.rows,
            swapped_out=books.swapped_out.rows,
            moves={name: Counts.of(new[old == at]) for at, name in enumerate(DECISIONS)},
            rules={rule.code: rule.hits for rule in rules},
            rule_details=rules,
            segments={s.name: Counts(**dict(zip(DECISIONS, n, strict=True))) for s, n in segments},
            books=books,
            adverse_impact=[_impact(name, own, before, after) for name, own in groups.items()],
        )

    def _add_ruling(
        self, ruling: Ruling, by_model: Integers, decision: Integers, defaulted: Floats
    ) -> None:
        known, bad = ~np.isnan(defaulted), defaulted == 1
        marks = ruling.fired, ruling.sole_hits(by_model), np.isnan(ruling.evaluated.rules)
        for kind, marked in enumerate(marks):
            rows, rules = marked.nonzero()
            for figure, counted in enumerate((rules, rules[known[rows]], rules[bad[rows]])):
                self._rules[:, kind, figure] += np.bincount(counted, minlength=len(self._rules))
        inside = ruling.evaluated.segment >= 0
        np.add.at(
            self._segments, (ruling.evaluated.segment[inside].astype(int), decision[inside]), 1
        )

    def _rule_hits(self) -> list[RuleHits]:
        return [
            RuleHits(
                code=rule.code,
                decision=rule.decision,
                hits=hits[0],
                sole_hits=sole[0],
                unknown=unknown[0],
                bad_rate=ratio(hits[2], hits[1]),
                sole_bad_rate=ratio(sole[2], sole[1]),
            )
            for rule, (hits, sole, unknown) in zip(
                self._policy.rules, self._rules.tolist(), strict=True
            )
        ]


def _book(members: Booleans, pd: Floats, defaulted: Floats, at_stake: Floats) -> Book:
    pd, defaulted = pd[members], defaulted[members]
    outcomes = int(np.count_nonzero(~np.isnan(defaulted)))
    return Book(
        rows=len(pd),
        mean_pd=ratio(pd.sum(), len(pd)),
        expected_defaults=pd.sum(),
        expected_loss=None if np.isnan(at_stake).all() else np.nansum(pd * at_stake[members]),
        outcomes=outcomes,
        bad_rate=ratio(np.nansum(defaulted), outcomes),
    )


def _impact(column: str, groups: Groups, before: Booleans, after: Booleans) -> ColumnImpact:
    sizes = np.bincount(groups.codes)
    old, new = (np.bincount(groups.codes, approved) / sizes for approved in (before, after))
    large = np.flatnonzero(sizes >= MIN_GROUP_ROWS).tolist()
    old_ratios, new_ratios = (
        impact_ratios(groups.labels, {at: (rates[at], sizes[at]) for at in large})
        for rates in (old, new)
    )
    return ColumnImpact(
        column=column,
        groups=[
            GroupImpact(
                label=label,
                rows=sizes[at],
                current_approval_rate=old[at],
                proposed_approval_rate=new[at],
                current_impact=old_ratios.get(at),
                proposed_impact=new_ratios.get(at),
            )
            for at, label in enumerate(groups.labels)
        ],
    )
