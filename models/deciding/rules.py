"""Applying a strategy to the PDs. The worst outcome wins, and a null never approves."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.deciding.reasons import Reason, ReasonKind
from riskplane.models.deciding.strategy import NO_MATCH, Evaluated, Shown, Strategy, shown
from riskplane.models.expressions.steps import Value
from riskplane.models.policy import APPROVE, DECISIONS, DECLINE, REFER, UNCHECKED, Policy
from riskplane.models.wording import number_text


class SegmentCutoffs:
    def __init__(self, policy: Policy) -> None:
        cutoffs = [policy.cutoffs_of(segment) for segment in policy.segments]
        own = policy.cutoffs_of(None)
        # In an unknown segment, a PD counts against the applicant only if it would in every one.
        unknown = np.max([*cutoffs, own], axis=0)
        self._table = np.array([*cutoffs, unknown, own])  # so that `NO_MATCH` is the policy's

    def decide(self, pd: Floats, segment: Floats) -> tuple[Floats, Integers]:
        """Return each row's two cut-offs, and the decision that its PD gets under them."""
        cutoffs = self._table[np.where(np.isnan(segment), -2, segment).astype(int)]
        return cutoffs, (pd > cutoffs[:, 0]).astype(np.int64) + (pd > cutoffs[:, 1])


class UnevaluatedRule(NamedTuple):
    field: str | None
    sentence: str
    kind: ReasonKind = "unchecked"


@dataclass(frozen=True, slots=True)
class RuleResults:
    strategy: Strategy
    evaluated: Evaluated
    fired: Booleans
    """(rows, rules)"""
    cutoffs: Floats
    """(rows, 2): the cut-offs of each row's segment."""
    by_cutoffs: Integers
    """The decision from the PD alone, as a position in `DECISIONS`."""
    by_rules: Integers
    has_unevaluated: Booleans
    """Whether a rule, the segment or the terms could not be worked out, or a value is invalid."""

    def codes(self) -> dict[int, list[str]]:
        """Return the codes of the rules that fired, for the rows that have any."""
        codes: dict[int, list[str]] = {}
        rules = self.strategy.policy.rules
        for row, rule in zip(*(axis.tolist() for axis in self.fired.nonzero()), strict=True):
            codes.setdefault(row, []).append(rules[rule].code)
        return codes

    def sole_hits(self, by_model: Integers) -> Booleans:
        """Return (rows, rules): where the applicant would do better without that one rule."""
        outcomes = self.fired * _rule_decisions(self.strategy.policy)
        otherwise = np.maximum(by_model, self.has_unevaluated * REFER)
        decisive = (outcomes == self.by_rules[:, None]) & (outcomes > otherwise[:, None])
        return decisive & (decisive.sum(axis=1) == 1)[:, None]

    def segments(self) -> list[str | None]:
        names = {at: one.name for at, one in enumerate(self.strategy.policy.segments)}
        return list(map(names.get, self.evaluated.segment.tolist()))

    def offered(self, decision: Integers) -> Floats:
        """Return the offered terms as (rows, terms), with NaN for applicants who have none."""
        return np.where(self._have_terms(decision)[:, None], self.evaluated.terms, np.nan)

    def terms(self, decision: Integers) -> list[dict[str, Shown]]:
        evaluated, cells, offered = self.evaluated, self.strategy.cells, self._have_terms(decision)
        columns = {name: at for at, name in enumerate(self.strategy.terms)}
        return [
            {name: shown(cell, numbers[columns[name]]) for name, cell in cells[int(row)].items()}
            if has_terms
            else {}
            for has_terms, row, numbers in zip(
                offered.tolist(),
                evaluated.terms_row.tolist(),
                evaluated.terms.tolist(),
                strict=True,
            )
        ]

    def values(self, row: int, own_words: Sequence[str] = ()) -> dict[str, Shown]:
        """Return one applicant's named values. `own_words` are the texts in their request."""
        named = zip(
            self.strategy.names.values.items(), self.evaluated.values[row].tolist(), strict=True
        )
        return {name: shown(value, number, own_words) for (name, value), number in named}

    def reasons(self, decision: Integers) -> dict[int, list[Reason]]:
        """Return the rules that decided and then, for a referral, what could not be evaluated."""
        reasons: dict[int, list[Reason]] = {}
        rules, outcomes = self.strategy.policy.rules, decision.tolist()
        for row, at in zip(*(axis.tolist() for axis in self.fired.nonzero()), strict=True):
            if (rule := rules[at]).decision == DECISIONS[outcomes[row]]:
                reason = Reason(code=rule.code, field=None, text=rule.text, points=0.0, kind="rule")
                reasons.setdefault(row, []).append(reason)
        for row in (self.has_unevaluated & (decision == REFER)).nonzero()[0].tolist():
            field, sentence, kind = next(self.unevaluated(row, REFER))
            reason = Reason(code=UNCHECKED, field=field, text=sentence, points=0.0, kind=kind)
            reasons.setdefault(row, []).append(reason)
        return reasons

    def unevaluated(self, row: int, outcome: int) -> Iterator[UnevaluatedRule]:
        """Yield each invalid value, and then whatever else could not be worked out."""
        found = self.evaluated.invalid
        invalid = {} if found is None else dict(self.strategy.invalid.causes(found[row]))
        for name, cause in invalid.items():
            yield UnevaluatedRule(
                name, f"The strategy cannot use {name!r}, which {cause}", "doubtful"
            )
        for what, values in self._unknown_parts(row, outcome):
            if not values:
                yield UnevaluatedRule(None, what)
            elif all(value.reads.isdisjoint(invalid) for value in values):
                yield self._explain_null(row, what, values)

    def _unknown_parts(self, row: int, outcome: int) -> Iterator[tuple[str, Sequence[Value]]]:
        strategy, evaluated = self.strategy, self.evaluated
        for at in np.isnan(evaluated.rules[row]).nonzero()[0].tolist():
            yield f"Rule {strategy.policy.rules[at].code}", [strategy.rules[at]]
        if math.isnan(evaluated.segment[row]):
            yield "The segment", strategy.segments
        if not strategy.terms_rows or evaluated.terms_known[row] == 1 or outcome == DECLINE:
            return
        if (match := evaluated.terms_row[row]) == NO_MATCH:
            yield "No row of the table of terms matches", ()
        else:
            used = strategy.terms_rows if math.isnan(match) else strategy.cells[int(match)].values()
            yield "The terms", list(used)

    def _have_terms(self, decision: Integers) -> Booleans:
        """A decline has none, and neither has an applicant whose terms are not all known."""
        return (self.evaluated.terms_known == 1) & (decision != DECLINE)

    def _explain_null(self, row: int, what: str, values: Sequence[Value]) -> UnevaluatedRule:
        names = sorted(frozenset().union(*(value.reads for value in values)))
        cells, position = self.evaluated.columns[row], self.strategy.names.position
        needed = sorted(frozenset().union(*(value.needs for value in values)))
        if nulls := [name for name in needed if math.isnan(cells[position(name)])]:
            cause = f"{', '.join(map(repr, nulls))} {'is' if len(nulls) == 1 else 'are'} null"
            return UnevaluatedRule(
                nulls[0], f"{what} cannot be worked out, since {cause}", "missing"
            )
        for name in needed if self.strategy.names.strict else ():
            if (cell := cells[position(name)]) in self.strategy.names.fields[name].special_codes:
                cause = f"{name!r} is {number_text(cell)}, a special code"
                return UnevaluatedRule(
                    name, f"{what} cannot be worked out, since {cause}", "doubtful"
                )
        source = f" from {', '.join(map(repr, names))}" if names else ""
        return UnevaluatedRule(
            None, f"{what} cannot be worked out{source}, as when dividing by zero"
        )


def _rule_decisions(policy: Policy) -> Integers:
    """Return each rule's decision, as a position in `DECISIONS`."""
    return np.array([DECISIONS.index(rule.decision) for rule in policy.rules], np.int8)


class RuleEvaluator:
    def __init__(self, strategy: Strategy) -> None:
        self.strategy, policy = strategy, strategy.policy
        self._outcomes = _rule_decisions(policy)
        self._cutoffs = SegmentCutoffs(policy)

    def rule(self, pd: Floats, evaluated: Evaluated) -> RuleResults:
        cutoffs, by_cutoffs = self._cutoffs.decide(pd, evaluated.segment)
        fired = evaluated.rules == 1
        has_unevaluated = np.isnan(evaluated.segment) | np.isnan(evaluated.rules).any(axis=1)
        if self.strategy.terms_rows:
            has_unevaluated |= evaluated.terms_known != 1
        if evaluated.invalid is not None:
            has_unevaluated |= evaluated.invalid.any(axis=1)
        by_rules = np.maximum(
            (fired * self._outcomes).max(axis=1, initial=APPROVE), has_unevaluated * REFER
        )
        return RuleResults(
            self.strategy, evaluated, fired, cutoffs, by_cutoffs, by_rules, has_unevaluated
        )
