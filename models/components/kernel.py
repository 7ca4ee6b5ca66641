"""A weighted sum of Gaussian kernels, with Shapley values in closed form.

The kernel is a product over fields. With a_lj the factor between the applicant and landmark l
on field j's columns, b_lj its mean over the training applicants, and d = a - b:

    value = sum_l w_l prod_j a_lj
    phi_j = sum_l w_l d_lj * integral over s in [0, 1] of prod_{i != j} (b_li + s d_li)

The integrand is a polynomial, so fields / 2 quadrature nodes are exact. Fewer usually reach
rounding error. Each group of landmarks takes the smallest rule whose error, bounded through
sum_j |d_lj|, cannot pass `TOLERANCE`.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.compiling import compiled
from riskplane.models.components.component import Component, quadrature_rules, steepest_product
from riskplane.models.components.simd import (
    WIDTH,
    exp2,
    load,
    maximum,
    multiply_add,
    splat,
    store,
    total,
    unpack,
)
from riskplane.models.encoding.encoder import Encoder

TOLERANCE = 1e-12
QUANTILES = 1_024


@dataclass(frozen=True, eq=False)
class KernelComponent(Component):
    kind = "kernel"
    landmarks: Floats
    """(landmarks, columns)"""
    gamma: Floats
    """(): the kernel is exp(-gamma |z - landmark|^2)."""
    weights: Floats
    """(landmarks, outputs)"""
    mean_factors: Floats
    """(landmarks, fields that the encoder reads, ascending): b above."""

    def __post_init__(self) -> None:
        self._require_finite_encoder()
        self._require_finite("landmarks", None, len(self.encoder.columns))
        self._require_finite("gamma")
        self._require_between("gamma", 0, np.inf)
        self._require_finite("weights", len(self.landmarks), None)
        self._require_finite("mean_factors", len(self.landmarks), len(set(self.encoder.fields)))
        self._require_between("mean_factors", 0, 1)

    @classmethod
    def build(
        cls,
        encoder: Encoder,
        landmarks: Floats,
        gamma: float,
        weights: Floats,
        background: Floats,
        weight: Floats | None = None,
    ) -> Self:
        """Build the component from the training field matrix, `background`, and its row weights."""
        landmarks = np.array(landmarks, dtype=np.float64, order="C")
        fields = np.unique(encoder.fields)
        mean_factors = np.empty((len(landmarks), len(fields)))
        for position, field in enumerate(fields):
            values, shares = _distribution(background[:, field], weight)
            own = np.flatnonzero(encoder.fields == field)
            alone = Encoder([replace(encoder.columns[column], field=0) for column in own])
            distances = np.zeros((len(values), len(landmarks)))
            for encoded, column in zip(alone.transform(values[:, None]).T, own, strict=True):
                distances += (encoded[:, None] - landmarks[:, column]) ** 2
            mean_factors[:, position] = np.einsum("v,vl->l", shares, np.exp(-gamma * distances))
        weights = np.array(weights, dtype=np.float64, order="C")
        return cls(encoder, landmarks, np.array(float(gamma)), weights, mean_factors.clip(0, 1))

    @cached_property
    def base(self) -> Floats:
        return (self.mean_factors.prod(axis=1)[:, None] * self.weights).sum(axis=0)

    @cached_property
    def outputs(self) -> int:
        return self.weights.shape[1]

    def scaled(self, factor: float) -> Self:
        return replace(self, weights=self.weights * factor)

    def _add_values(self, encoded: Floats, values: Floats) -> None:
        _add_kernel_sums(encoded, *self._expansion, values)

    def _add_contributions(self, encoded: Floats, contributions: Floats) -> None:
        _add_shapley_values(encoded, *self._expansion, *self._explanation, contributions)

    @cached_property
    def _expansion(self) -> tuple[Floats, float, Floats]:
        rate = -float(self.gamma) / math.log(2)  # exp(-gamma x) = 2^(rate x)
        return _in_groups(self.landmarks), rate, _in_groups(self.weights)

    @cached_property
    def _explanation(self) -> tuple[Integers, Integers, Floats, Floats, Floats]:
        fields, players = np.unique(self.encoder.fields, return_inverse=True)
        factors = len(fields) - 1
        limits: list[float] = []
        for nodes in range(2, factors // 2 + 1, 2):
            limit = steepest_product(nodes, factors, TOLERANCE)
            if limit >= factors:  # No slope passes 1, so this rule serves every applicant.
                break
            limits.append(limit)
        rules = quadrature_rules(2, len(limits) + 1)
        return fields, players, _in_groups(self.mean_factors), rules, np.array(limits)


def _distribution(values: Floats, weight: Floats | None) -> tuple[Floats, Floats]:
    """Return a field's distinct values and their shares, or its quantiles if it has too many."""
    distinct, positions = np.unique(values, return_inverse=True)
    mass = np.bincount(positions, weight)
    if len(distinct) <= QUANTILES:
        return distinct, mass / mass.sum()
    levels = (np.arange(QUANTILES) + 0.5) / QUANTILES * mass.sum()
    return distinct[np.searchsorted(mass.cumsum(), levels)], np.full(QUANTILES, 1 / QUANTILES)


def _in_groups(array: Floats) -> Floats:
    """Reshape (landmarks, n) to (groups, n, WIDTH), one landmark a SIMD lane, padded with zeros."""
    padded = np.pad(array, ((0, -len(array) % WIDTH), (0, 0)))
    return padded.reshape(len(padded) // WIDTH, WIDTH, array.shape[1]).transpose(0, 2, 1).copy()


@compiled()
def _add_kernel_sums(
    encoded: Floats, landmarks: Floats, rate: float, weights: Floats, values: Floats
) -> None:
    groups, columns, outputs = len(landmarks), landmarks.shape[1], weights.shape[1]
    kernels = np.empty((groups, WIDTH))
    for row in range(len(encoded)):
        for group in range(groups):
            distance = splat(0.0)
            for column in range(columns):
                delta = splat(encoded[row, column]) - load(landmarks, group * columns + column)
                distance = multiply_add(delta, delta, distance)
            store(kernels, group, distance)
        for group in range(groups):
            store(kernels, group, exp2(splat(rate) * load(kernels, group)))
        for output in range(outputs):
            value = splat(0.0)
            for group in range(groups):
                weight = load(weights, group * outputs + output)
                value = multiply_add(weight, load(kernels, group), value)
            values[row, output] += total(value)


@compiled()
def _add_shapley_values(
    encoded: Floats,
    landmarks: Floats,
    rate: float,
    weights: Floats,
    fields: Integers,
    players: Integers,
    mean_factors: Floats,
    rules: Floats,
    limits: Floats,
    contributions: Floats,
) -> None:
    """Add phi for each row, output and field.

    `fields` are those that the encoder reads, and `players` gives each column's position among
    them. limits[k] is the steepness up to which k + 1 pairs of nodes are enough.
    """
    count, columns, outputs = len(fields), landmarks.shape[1], weights.shape[1]
    deltas, integrals = np.empty((count, WIDTH)), np.empty((count, WIDTH))
    prefixes = np.empty((2 * count, WIDTH))
    sums = np.empty((outputs * count, WIDTH))
    for row in range(len(encoded)):
        for slot in range(len(sums)):
            store(sums, slot, splat(0.0))
        for group in range(len(landmarks)):
            for j in range(count):
                store(deltas, j, splat(0.0))
                store(integrals, j, splat(0.0))
            for column in range(columns):
                delta = splat(encoded[row, column]) - load(landmarks, group * columns + column)
                player = players[column]
                store(deltas, player, multiply_add(delta, delta, load(deltas, player)))
            steepness = splat(0.0)
            for j in range(count):
                delta = exp2(splat(rate) * load(deltas, j)) - load(mean_factors, group * count + j)
                store(deltas, j, delta)
                steepness = steepness + maximum(delta, splat(0.0) - delta)

            pairs, steepest = 1, max(unpack(steepness))
            while pairs <= len(limits) and steepest > limits[pairs - 1]:
                pairs += 1
            for pair in range(pairs * (pairs - 1) // 2, pairs * (pairs + 1) // 2):
                _add_two_nodes(rules, pair, mean_factors, group, deltas, prefixes, integrals)

            for output in range(outputs):
                weight = load(weights, group * outputs + output)
                for j in range(count):
                    slot, part = output * count + j, load(deltas, j) * load(integrals, j)
                    store(sums, slot, multiply_add(weight, part, load(sums, slot)))
        for output in range(outputs):
            for j in range(count):
                contributions[row, output, fields[j]] += total(load(sums, output * count + j))


@compiled(forceinline=True)
def _add_two_nodes(
    rules: Floats,
    pair: int,
    mean_factors: Floats,
    group: int,
    deltas: Floats,
    prefixes: Floats,
    integrals: Floats,
) -> None:
    """Add each field's integrand at two nodes, s and t, whose products the CPU can pipeline.

    The product without field j is a prefix times a suffix: dividing by a factor would fail where
    it underflows.
    """
    count = len(deltas)
    s, t = splat(rules[pair, 0, 0]), splat(rules[pair, 0, 1])
    at_s, at_t = splat(rules[pair, 1, 0]), splat(rules[pair, 1, 1])
    for j in range(count):
        store(prefixes, 2 * j, at_s)
        store(prefixes, 2 * j + 1, at_t)
        mean, delta = load(mean_factors, group * count + j), load(deltas, j)
        at_s, at_t = at_s * multiply_add(s, delta, mean), at_t * multiply_add(t, delta, mean)
    at_s = at_t = splat(1.0)
    for j in range(count - 1, -1, -1):
        integral = multiply_add(load(prefixes, 2 * j), at_s, load(integrals, j))
        store(integrals, j, multiply_add(load(prefixes, 2 * j + 1), at_t, integral))
        mean, delta = load(mean_factors, group * count + j), load(deltas, j)
        at_s, at_t = at_s * multiply_add(s, delta, mean), at_t * multiply_add(t, delta, mean)
