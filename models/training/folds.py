"""The folds that every algorithm in a job shares.

Rows are dealt into five parts. A *split* fits on three of them and predicts the other two. An
*outer fold* holds one part out for validation. It tunes, calibrates and blends on the other four,
each predicted by the split that left out both that part and the held-out one. So nothing that
shapes a validation row's prediction has seen that row.

A small table has an outer fold for every part, which is nested cross-validation in ten fits and not
twenty-five, since a split serves two outer folds. A larger one has a single outer fold.

Without a refit, one part is taken away first, and the folds are those of the other rows alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.random import Generator

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.errors import InputError
from riskplane.models.sampling.copies import borrowers, tells_people_apart
from riskplane.models.sampling.rows import early_rows
from riskplane.models.sampling.sample import Sample
from riskplane.models.training.links import FITTERS, TuningOutcomes

PARTS = 5
# Tuning needs enough rows to tell settings apart, and no more.
_ENOUGH_TUNING_ROWS = 40_000
_ENOUGH_OF_EACH_OUTCOME = 3_000
_FEW_OF_AN_OUTCOME = 300
_MOST_SPLIT_ROWS = 150_000


@dataclass(frozen=True)
class Split:
    train: Integers
    unseen: Integers
    pair: tuple[int, int]
    """The two parts that are unseen."""
    weight: Floats | None = None
    """Weights of all the rows, in place of the sample's, since each split infers its rejects."""

    def weight_in(self, sample: Sample) -> Floats:
        return sample.weight if self.weight is None else self.weight

    def training_rows(self, sample: Sample) -> Sample:
        return replace(sample, weight=self.weight_in(sample)).take(self.train)


@dataclass(frozen=True)
class OuterFold:
    """Which of the splits' unseen rows are for tuning, and which for validation."""

    tuning: dict[int, Booleans]
    held_out: dict[int, Booleans]
    """Each of these splits predicts all the validation rows, in the same order."""
    outcomes: TuningOutcomes

    def tuning_margins(self, by_split: Sequence[Floats]) -> Floats:
        return np.concatenate([by_split[split][rows] for split, rows in self.tuning.items()])

    def validation_margins(self, by_split: Sequence[Floats]) -> Floats:
        """Return the splits' mean, which stands in for a model fitted on all the tuning rows."""
        if not self.held_out:
            return by_split[0][:0]
        return np.mean([by_split[split][rows] for split, rows in self.held_out.items()], axis=0)


@dataclass(frozen=True)
class Folds:
    splits: tuple[Split, ...]
    outer_folds: tuple[OuterFold, ...]
    """The last holds nothing out. It tunes the model that ships, on every unseen row."""
    validation_rows: Integers
    """The outer folds' validation rows, end to end."""
    unused_rows: int = 0
    """Out of time, the earlier rows of the validation rows' customers are in no split."""

    @property
    def are_nested(self) -> bool:
        return len(self.outer_folds) > PARTS

    @property
    def tuning_rows(self) -> Integers:
        """The rows of the last outer fold's tuning predictions, in their order."""
        tuning = self.outer_folds[-1].tuning.items()
        return np.concatenate([self.splits[split].unseen[rows] for split, rows in tuning])

    def tuning_loss(self, log_odds: Sequence[Floats]) -> float:
        """Return the mean log loss on the tuning rows, which no validation row has influenced."""
        folds = self.outer_folds[:-1] or self.outer_folds
        losses = [fold.outcomes.log_loss(log_odds[index]) for index, fold in enumerate(folds)]
        return float(np.mean(losses))


def plan_folds(sample: Sample, groups: Integers | None, late: Booleans | None, seed: int) -> Folds:
    random = np.random.default_rng(seed)
    units = _units(sample, groups)
    part = _parts(sample, units, groups, late, random)
    nested = late is None and units.max() < FITTERS[sample.output.link].max_nested_units
    pairs = list(combinations(range(PARTS), 2))
    pairs = pairs if nested else pairs[: _tuning_parts(sample, part)]
    splits = tuple(_split(sample, part, pair, random) for pair in pairs)
    validation_parts = range(PARTS if nested else 1)
    outer_folds = [_outer_fold(sample, part, splits, one) for one in (*validation_parts, None)]
    rows = np.concatenate([np.flatnonzero(part == number) for number in validation_parts])
    return Folds(splits, tuple(outer_folds), rows, int((part < 0).sum()))


def hold_out(
    sample: Sample, groups: Integers | None, late: Booleans | None, seed: int
) -> tuple[Integers, Integers]:
    """Return the training and the validation rows, as a single outer fold divides them."""
    part = _parts(sample, _units(sample, groups), groups, late, np.random.default_rng(seed))
    absent = sample.classes - len(np.unique(sample.strata[part == 0]))
    if absent and sample.output.min_validation_rows_per_class:
        raise InputError(
            "One outcome has too few distinct borrowers to appear among the validation rows. "
            "Add rows, or turn `refit` on.",
            field="refit",
        )
    return np.flatnonzero(part > 0), np.flatnonzero(part == 0)


def plan_tuning(sample: Sample, groups: Integers | None, seed: int) -> Folds:
    """Plan folds that hold nothing out, for the training rows that `hold_out` left."""
    random = np.random.default_rng(seed)
    part = 1 + _stratified_parts(_units(sample, groups), sample.strata, PARTS - 1, random)
    pairs = [(0, number + 1) for number in range(_tuning_parts(sample, part))]
    splits = tuple(_split(sample, part, pair, random) for pair in pairs)
    return Folds(splits, (_outer_fold(sample, part, splits, None),), np.arange(0))


def _parts(
    sample: Sample,
    units: Integers,
    groups: Integers | None,
    late: Booleans | None,
    random: Generator,
) -> Integers:
    if late is None:
        return _stratified_parts(units, sample.strata, PARTS, random)
    # A customer's earlier rows would give the late ones away, so they join no part.
    part = np.where(late, 0, -1)
    has_copies = units.max() + 1 < len(units)
    if groups is None and has_copies and (sample.near_copies or tells_people_apart(sample.matrix)):
        groups = sample.groups
    early = early_rows(late, groups)
    part[early] = 1 + _stratified_parts(units[early], sample.strata[early], PARTS - 1, random)
    return part


def _units(sample: Sample, groups: Integers | None) -> Integers:
    """Return the unit that keeps each row in one part: its customer, or else its copies."""
    if (groups := sample.groups if groups is None else groups) is None:
        return borrowers(sample.matrix, sample.outcome)
    return np.unique(groups, return_inverse=True)[1]


def _stratified_parts(
    units: Integers, outcome: Integers, parts: int, random: Generator
) -> Integers:
    """Return each row's part. Units are stratified by the rarest outcome that each holds."""
    units = np.unique(units, return_inverse=True)[1]
    count = units.max() + 1
    units_with = [len(np.unique(units[outcome == one])) for one in range(outcome.max() + 1)]
    rarity = np.argsort(np.argsort(units_with, kind="stable"))
    stratum = np.full(count, len(rarity))
    np.minimum.at(stratum, units, rarity[outcome])
    order = np.lexsort((random.permutation(count), stratum))
    return (np.argsort(order) % parts)[units]


def _tuning_parts(sample: Sample, part: Integers) -> int:
    """Return how many of a single outer fold's four parts it takes to tell settings apart."""
    for parts in range(1, PARTS - 1):
        counts = np.bincount(sample.strata[(part > 0) & (part <= parts)], minlength=sample.classes)
        plenty = counts.sum() >= _ENOUGH_TUNING_ROWS and counts.min() >= _FEW_OF_AN_OUTCOME
        if plenty or counts.min() >= _ENOUGH_OF_EACH_OUTCOME:
            return parts
    return PARTS - 1


def _split(sample: Sample, part: Integers, pair: tuple[int, int], random: Generator) -> Split:
    unseen = np.isin(part, pair)
    train = np.flatnonzero(~unseen & (part >= 0))
    if len(train) > _MOST_SPLIT_ROWS:
        # The subsample is stratified, so that a rare outcome keeps its share.
        shares = int(np.ceil(len(train) / _MOST_SPLIT_ROWS))
        train = train[_stratified_parts(train, sample.strata[train], shares, random) == 0]
    if np.bincount(sample.strata[train], minlength=sample.classes).min() < 2:
        raise InputError(
            "One outcome has too few distinct borrowers to appear in every fold. "
            "Add rows, or join rare grades with `merge_grades`.",
            field="merge_grades",
        )
    return Split(train, np.flatnonzero(unseen), pair)


def _outer_fold(
    sample: Sample, part: Integers, splits: Sequence[Split], validation_part: int | None
) -> OuterFold:
    own = [index for index, split in enumerate(splits) if validation_part in (None, *split.pair)]
    tuning = {index: part[splits[index].unseen] != validation_part for index in own}
    held_out = {} if validation_part is None else {index: ~rows for index, rows in tuning.items()}
    rows = np.concatenate([splits[index].unseen[mask] for index, mask in tuning.items()])
    # A row that several splits predict still counts once.
    weight = sample.weight[rows] / np.bincount(rows)[rows]
    return OuterFold(tuning, held_out, TuningOutcomes(sample.outcome[rows], weight, sample.output))
