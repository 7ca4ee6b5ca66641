"""A version's validation set, kept so that any later policy can be evaluated on it.

It holds predictions, outcomes and audit groups, and none of the scored fields.
"""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from riskplane.models.arrays import Booleans, Floats, Integers, Outcomes
from riskplane.models.evaluation.groups import Groups
from riskplane.models.lifetime.comparison import Comparison, compare
from riskplane.models.lifetime.curves import Curves
from riskplane.models.lifetime.observed import Lifetimes, ScoredLoans
from riskplane.models.metrics.results import weights_or_ones
from riskplane.models.outputs.base import Metrics, Output
from riskplane.models.policy import APPROVE, DECLINE, Policy, SegmentCutoffs
from riskplane.models.sampling.group_probabilities import GroupProbabilities

ERASED = -1
"""The position of a row that has been taken out of the data set."""


class PassedCandidates(NamedTuple):
    """The candidates for a counter-offer that only a cut-off could still stop."""

    rows: Integers
    pd: Floats
    segment: Floats


class StrategyResults(NamedTuple):
    """What a strategy makes of each row, whatever the cut-offs. See `RuleResults`."""

    by_rules: Integers
    segment: Floats
    money: Mapping[str, Floats]
    """The strategy's `money`, with NaN where it cannot be worked out."""
    candidates: PassedCandidates | None = None
    """This is None unless counter-offers were tried."""


@dataclass(frozen=True)
class ValidationSet:
    output: Output
    log_odds: Floats
    """The predictions, of the shape (rows, output width)."""
    outcome: Outcomes
    """Each row's position in the output's classes, so 1 for a default, or else its rate."""
    weight: Floats | None = None
    groups: Mapping[str, Groups] = field(default_factory=dict)
    positions: Integers | None = None
    """Row numbers from 0, repeated for counted loans. Early releases did not keep them."""
    strategy_results: StrategyResults | None = None
    """This is never stored. It is computed for one policy, from the data set."""
    loans: ScoredLoans | None = None
    """The loans behind the version's curves, which need not be these rows."""
    probabilities: Mapping[str, GroupProbabilities] = field(default_factory=dict)
    """By characteristic. Their columns are not among the `groups`."""
    refitted_log_odds: Floats | None = None
    """The stored model's own, if it was refitted on these rows. Format 3 and earlier have none."""

    @cached_property
    def pd(self) -> Floats:
        self.output.require_pd("it has no cut-off, approval rate or ROC curve")
        return self.output.predict(self.log_odds)[:, 0]

    @property
    def stored_log_odds(self) -> Floats:
        """The stored model's own predictions, which are the ones that a policy decides on."""
        return self.log_odds if self.refitted_log_odds is None else self.refitted_log_odds

    @cached_property
    def _stored_pd(self) -> Floats:
        return replace(self, log_odds=self.stored_log_odds).pd

    def as_served(self) -> Self:
        """Return the rows in their held-out order of risk, with the stored model's spread of PDs.

        A refit moves the PDs, most of all after validation out of time, so only the stored model
        shows how many a cut-off approves. But it has seen these outcomes, so its own order would
        flatter the bad rate. A row at the quantile q of the held-out log-odds gets the quantile q
        of the refitted ones.
        """
        if self.refitted_log_odds is None or self.output.width > 1:
            return self
        # Ties are shuffled, since a table may be sorted by its outcome.
        shuffled = np.random.default_rng(0).permutation(len(self.outcome))
        order = np.lexsort((shuffled, self.log_odds[:, 0]))
        weight, served = self.row_weights[order], np.empty_like(self.log_odds)
        refitted, so_far = self.refitted_log_odds[order, 0], weight.cumsum()
        quantiles = (so_far - weight / 2) / so_far[-1]
        served[order, 0] = np.quantile(refitted, quantiles, weights=weight, method="inverted_cdf")
        return replace(self, log_odds=served, refitted_log_odds=None)

    def metrics(self) -> Metrics:
        return self.output.metrics(self.log_odds, self.outcome, self.weight)

    def decisions(self, policy: Policy) -> Integers:
        """Return each row's position in `DECISIONS`. No value is taken to be out of range."""
        if self.strategy_results is None:
            return policy.decide_each(self._stored_pd)
        _, by_cutoffs = SegmentCutoffs(policy).decide(
            self._stored_pd, self.strategy_results.segment
        )
        return np.maximum(by_cutoffs, self.strategy_results.by_rules)

    def compare_curves(self, curves: Curves | None, policy: Policy) -> Comparison | None:
        """Return the version's curves beside what happened, by the policy's grades and by term."""
        if curves is None or self.loans is None:
            return None
        grade = self.output.grade(self.loans.pd[:, None], policy)
        return compare(curves, self.loans, grade, [one.name for one in policy.grades])

    def approved(self, policy: Policy) -> Booleans:
        return self.decisions(policy) == APPROVE

    def counteroffered(self, policy: Policy) -> Booleans | None:
        """Mark the declined rows that get a counter-offer, or return None if none was tried."""
        if self.strategy_results is None or not (tried := self.strategy_results.candidates):
            return None
        _, by_cutoffs = SegmentCutoffs(policy).decide(tried.pd, tried.segment)
        has_one = np.bincount(tried.rows[by_cutoffs == APPROVE], minlength=len(self.pd)) > 0
        return has_one & (self.decisions(policy) == DECLINE)

    @cached_property
    def row_weights(self) -> Floats:
        return weights_or_ones(self.weight, len(self.outcome))

    def renumbered(self, kept: Booleans) -> Self:
        """Return the same rows, with their positions once the data set has only those `kept`."""
        if self.positions is None:
            return self
        moved = np.where(kept, kept.cumsum() - 1, ERASED)
        positions = np.where(self.positions == ERASED, ERASED, moved[self.positions])
        return replace(self, positions=positions)

    def without_erased(self) -> Self:
        """Return the rows whose fields the data set still has."""
        if self.positions is None or (kept := self.positions != ERASED).all():
            return self
        return self.take(kept)

    def take(self, rows: Integers | Booleans) -> Self:
        """Return some of the rows, without the results of any strategy."""
        refitted = self.refitted_log_odds
        return type(self)(
            self.output,
            self.log_odds[rows],
            self.outcome[rows],
            None if self.weight is None else self.weight[rows],
            {name: groups.take(rows) for name, groups in self.groups.items()},
            None if self.positions is None else self.positions[rows],
            probabilities={name: own.take(rows) for name, own in self.probabilities.items()},
            refitted_log_odds=None if refitted is None else refitted[rows],
        )

    def to_bytes(self) -> bytes:
        # Column names are the user's text, so they go in JSON and never name a zip member.
        labels = json.dumps({name: groups.labels for name, groups in self.groups.items()})
        is_rate = self.outcome.dtype.kind == "f"
        arrays: dict[str, Any] = {
            "log_odds": self.log_odds,
            "outcome": self.outcome if is_rate else self.outcome.astype(np.int16),
            "group_labels": np.frombuffer(labels.encode(), dtype=np.uint8),
            "group_codes": np.array([g.codes for g in self.groups.values()], dtype=np.int16),
        }
        if self.weight is not None:
            arrays["weight"] = self.weight
        if self.positions is not None:
            arrays["positions"] = self.positions
        if self.refitted_log_odds is not None:
            arrays["refitted_log_odds"] = self.refitted_log_odds
        if self.probabilities:
            named = json.dumps({name: own.labels for name, own in self.probabilities.items()})
            arrays["probability_labels"] = np.frombuffer(named.encode(), dtype=np.uint8)
            for at, own in enumerate(self.probabilities.values()):
                arrays[f"probabilities_{at}"] = own.values
        if self.loans:
            arrays["loan_pd"] = self.loans.pd
            arrays |= {f"loan_{name}": own for name, own in vars(self.loans.lifetimes).items()}
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, output: Output) -> Self:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            labels = json.loads(arrays["group_labels"].tobytes())
            groups = {
                name: Groups(tuple(labels[name]), codes)
                for name, codes in zip(labels, arrays["group_codes"], strict=True)
            }
            weight, positions = arrays.get("weight"), arrays.get("positions")
            rows = cls(output, arrays["log_odds"], arrays["outcome"], weight, groups, positions)
            rows = replace(rows, refitted_log_odds=arrays.get("refitted_log_odds"))
            if "probability_labels" in arrays:
                named = json.loads(arrays["probability_labels"].tobytes())
                probabilities = {
                    name: GroupProbabilities(tuple(named[name]), arrays[f"probabilities_{at}"])
                    for at, name in enumerate(named)
                }
                rows = replace(rows, probabilities=probabilities)
            if "loan_pd" not in arrays:
                return rows
            names = (f"loan_{one.name}" for one in fields(Lifetimes))
            lifetimes = Lifetimes(*(arrays[name] for name in names if name in arrays))
            return replace(rows, loans=ScoredLoans(arrays["loan_pd"], lifetimes))
