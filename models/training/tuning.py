"""The search: every outer fold picks its own settings and calibration from its own tuning rows."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.parameters import Setting
from riskplane.models.training.calibration import Calibration
from riskplane.models.training.folds import OuterFold
from riskplane.models.training.learners.base import Learner, Path

# A smaller gain in log loss is not worth more trees or a weaker penalty.
_LEAST_GAIN = 1e-4
_STEPS_AHEAD = 10
# A path that ends a little behind the best can still improve an average with it.
_NEAR_ENOUGH = 1.04
# That margin is this much log-likelihood, over all the tuning rows, times ln(members).
_AVERAGING_BONUS = 3.0


@dataclass(frozen=True)
class Choice:
    """Settings whose margins are averaged, as one outer fold sees them."""

    settings: tuple[Setting, ...]
    tuning_margins: Floats
    validation_margins: Floats
    calibration: Calibration
    loss: float

    def beats(self, other: "Choice | None") -> bool:
        return other is None or self.loss < other.loss * (1 - _LEAST_GAIN)

    def is_catching_up(self, previous: "Choice | None", record: float) -> bool:
        """Return whether this improves on `previous` fast enough to come near `record` soon."""
        if previous is None:
            return True
        pace = previous.loss - self.loss
        return self.beats(previous) and self.loss - _STEPS_AHEAD * pace < record * _NEAR_ENOUGH


def tune(
    learner: Learner,
    outer_folds: Sequence[OuterFold],
    deadline: float,
    progress: Callable[[float], None],
) -> tuple[list[Choice], bool]:
    """Return each fold's choice, and whether the `time.monotonic` deadline cut the search short."""
    paths = learner.paths()
    finalists: list[list[Choice]] = [[] for _ in outer_folds]
    for position, path in enumerate(paths):
        records = [min((one.loss for one in own), default=math.inf) for own in finalists]
        winners = _best_on_path(learner, path, outer_folds, records, deadline)
        for own, best in zip(finalists, winners, strict=True):
            own.append(best)
        progress((position + 1) / len(paths))
        if time.monotonic() > deadline:
            break
    by_fold = zip(outer_folds, finalists, strict=True)
    choices = [_best_average(learner, fold, own) for fold, own in by_fold]
    return choices, time.monotonic() > deadline


def _best_on_path(
    learner: Learner,
    path: Path,
    outer_folds: Sequence[OuterFold],
    records: Sequence[float],
    deadline: float,
) -> list[Choice]:
    """Return each fold's best setting on one path. `records` are their best losses so far.

    An outer fold that has stopped early looks no further, even while others go on. Their reason for
    going on comes from the rows that it holds out.
    """
    best: dict[int, Choice] = {}
    failures = dict.fromkeys(range(len(outer_folds)), 0)
    for setting, margins in path:
        for index in failures:
            fold = outer_folds[index]
            tuning, validation = fold.tuning_margins(margins), fold.validation_margins(margins)
            choice = _calibrated_choice(learner, fold, (setting,), tuning, validation)
            promising = choice.is_catching_up(best.get(index), records[index])
            failures[index] = 0 if promising else failures[index] + 1
            if choice.beats(best.get(index)):
                best[index] = choice
        failures = {index: count for index, count in failures.items() if count < learner.patience}
        if not failures or time.monotonic() > deadline:
            break
    return [best[index] for index in range(len(outer_folds))]


def _best_average(learner: Learner, fold: OuterFold, finalists: Sequence[Choice]) -> Choice:
    """Choose a setting or an average. The best setting is partly lucky, so it needs a margin."""
    averages = [
        _calibrated_choice(
            learner,
            fold,
            tuple(member.settings[0] for member in members),
            np.mean([member.tuning_margins for member in members], axis=0),
            np.mean([member.validation_margins for member in members], axis=0),
        )
        for size in range(2, len(finalists) + 1)
        for members in combinations(finalists, size)
        if learner.allows([member.settings[0] for member in members])
    ]
    alone = [one for one in finalists if learner.allows(one.settings)]
    bonus = _AVERAGING_BONUS / fold.outcomes.weight.sum()
    return min([*alone, *averages], key=lambda one: one.loss - bonus * math.log(len(one.settings)))


def _calibrated_choice(
    learner: Learner,
    fold: OuterFold,
    settings: tuple[Setting, ...],
    tuning: Floats,
    validation: Floats,
) -> Choice:
    calibration = learner.calibrate(tuning, fold.outcomes)
    loss = fold.outcomes.log_loss(calibration(tuning))
    return Choice(settings, tuning, validation, calibration, loss)
