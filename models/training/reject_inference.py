"""Outcomes for rejected applicants, under an assumption that the analyst states.

Each reject becomes a default of weight w q and a good loan of weight w (1 - q), where

    q / (1 - q) = multiplier x the odds that a logistic regression on the accepted loans gives

and w makes the rejects their stated share of all applicants. Every split infers from its own
training rows. Models are tuned and calibrated with the rejects, and validated without them.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from riskplane.models.arrays import Floats, Integers
from riskplane.models.encoding.encodings import smooth_encoding
from riskplane.models.estimators.logistic import fit_logistic
from riskplane.models.metrics.ranking import auc
from riskplane.models.report import Assumption, RejectInference
from riskplane.models.sampling.sample import Sample
from riskplane.models.specification import Rejects
from riskplane.models.training.folds import PARTS, Folds, OuterFold, Split
from riskplane.models.training.links import TuningOutcomes
from riskplane.models.training.rejects import ReadRejects

_RIDGE = 3.0
_MULTIPLIERS = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0)


def infer_rejects(
    accepted: Sample, folds: Folds, rejects: ReadRejects, stated: Rejects
) -> tuple[Sample, Folds, RejectInference]:
    count, multiplier = len(rejects.matrix), stated.odds_multiplier
    rate = stated.rejection_rate or count / (count + len(accepted))
    augmented = _AugmentedSample(accepted, rejects.matrix, rate)
    splits = tuple(
        augmented.split(split, number, multiplier) for number, split in enumerate(folds.splits)
    )
    outer_folds = tuple(augmented.outer_fold(fold, splits) for fold in folds.outer_folds)
    risk = _log_odds(accepted, rejects.matrix)
    sample = replace(
        augmented.rows, weight=augmented.weight(risk, multiplier, accepted.weight.sum() / count)
    )
    tried = [
        augmented.try_multiplier(one, risk, folds.splits[0])
        for one in sorted({*_MULTIPLIERS, multiplier})
    ]
    [chosen] = (one for one in tried if one.odds_multiplier == multiplier)
    inference = RejectInference(
        rejects=count,
        rejection_rate=rate,
        odds_multiplier=multiplier,
        filled_fields=rejects.filled_fields,
        multipliers=tried,
        sentence=(
            f"This rests on an assumption that no data can test: that the {count:,} rejects, "
            f"{rate:.0%} of all applicants, have {multiplier:g} times the odds of default of like "
            f"accepted loans. {chosen.rejects_default_rate:.1%} of them would then default. "
            "None of their outcomes was observed."
        ),
    )
    return sample, replace(folds, splits=splits, outer_folds=outer_folds), inference


class _AugmentedSample:
    """The accepted rows, then each reject as a default, then each as a good loan."""

    def __init__(self, accepted: Sample, rejects: Floats, rate: float) -> None:
        self._accepted, self._rejects, self._rate = accepted, rejects, rate
        self._risks: dict[int, Floats] = {}  # the rejects' log-odds, by split
        count, groups = len(rejects), accepted.groups
        if groups is not None:
            groups = np.append(groups, np.tile(groups.max() + 1 + np.arange(count), 2))
        self.rows = replace(
            accepted,
            matrix=np.vstack([accepted.matrix, rejects, rejects]),
            outcome=np.concatenate([accepted.outcome, np.repeat([1, 0], count)]),
            weight=np.ones(len(accepted) + 2 * count),
            groups=groups,
            inferred=np.arange(len(accepted) + 2 * count) >= len(accepted),
        )

    def weight(self, risk: Floats, multiplier: float, accepted_per_reject: float) -> Floats:
        q = expit(risk + np.log(multiplier)).clip(1e-6, 1 - 1e-6)
        w = accepted_per_reject * self._rate / (1 - self._rate)
        return np.concatenate([self._accepted.weight, w * q, w * (1 - q)])

    def split(self, split: Split, number: int, multiplier: float) -> Split:
        """Add the rejects to a split. A different fifth of them is unseen in each."""
        if number not in self._risks:
            self._risks[number] = _log_odds(self._accepted.take(split.train), self._rejects)
        is_unseen = (np.arange(len(self._rejects)) + number) % PARTS == 0
        each = self._accepted.weight[split.train].sum() / (~is_unseen).sum()
        return Split(
            np.append(split.train, self._rows_of(np.flatnonzero(~is_unseen))),
            np.append(split.unseen, self._rows_of(np.flatnonzero(is_unseen))),
            split.pair,
            self.weight(self._risks[number], multiplier, each),
        )

    def outer_fold(self, fold: OuterFold, splits: tuple[Split, ...]) -> OuterFold:
        tuning, held_out, outcomes, weights = {}, {}, [], []
        ends = np.cumsum([rows.sum() for rows in fold.tuning.values()])[:-1]
        for (index, rows), weight in zip(
            fold.tuning.items(), np.split(fold.outcomes.weight, ends), strict=True
        ):
            split = splits[index]
            added = split.unseen[len(rows) :]
            tuning[index] = np.append(rows, np.ones(len(added), dtype=bool))
            if fold.held_out:
                held_out[index] = ~tuning[index]
            own = split.weight_in(self.rows)[added]
            outcomes.append(self.rows.outcome[split.unseen[tuning[index]]])
            weights += [weight, own * weight.sum() / own.sum() * self._rate / (1 - self._rate)]
        outcome, weight = np.concatenate(outcomes), np.concatenate(weights)
        return OuterFold(tuning, held_out, TuningOutcomes(outcome, weight, self.rows.output))

    def try_multiplier(self, multiplier: float, risk: Floats, split: Split) -> Assumption:
        accepted, rate = self._accepted, self._rate
        learned = self.split(split, 0, multiplier).training_rows(self.rows)
        unseen = accepted.take(split.unseen)
        scores = _log_odds(learned, np.vstack([unseen.matrix, self._rejects]))
        of_accepted, of_rejects = np.split(expit(scores), [len(unseen)])
        assumed = float(expit(risk + np.log(multiplier)).mean())
        return Assumption(
            odds_multiplier=multiplier,
            rejects_default_rate=assumed,
            all_default_rate=(1 - rate) * accepted.mean_risk + rate * assumed,
            mean_pd=(1 - rate) * np.average(of_accepted, weights=unseen.weight)
            + rate * of_rejects.mean(),
            auc=auc(unseen.outcome, of_accepted, unseen.weight),
        )

    def _rows_of(self, rejects: Integers) -> Integers:
        return len(self._accepted) + np.append(rejects, len(self._rejects) + rejects)


def _log_odds(learned: Sample, matrix: Floats) -> Floats:
    encoding = smooth_encoding(learned)
    rows = encoding.training_columns(), learned.outcome, learned.weight
    line = fit_logistic(*rows, _RIDGE, encoding.directions)
    return encoding.columns(matrix) @ line.coefficients + line.intercept
