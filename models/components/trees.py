"""A sum of decision trees, read from LightGBM and scored without it.

A tree may split on a pair of fields, such as a ratio, whose Shapley value the two then share. Let z
be the pair's value, and A and B its fields' medians. Then z(a, b) - z(A, B) is the sum of

    push_a = (z(a, B) - z(A, B) + z(a, b) - z(A, b)) / 2

and the same for b. The contribution goes to the fields that pushed z the way that it went, in
proportion. So a high income is not blamed for a loan that is too large even for it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.compiling import compiled
from riskplane.models.components import tree_shapley
from riskplane.models.components.booster import read_trees
from riskplane.models.components.component import Component, quadrature_rules
from riskplane.models.components.probes import IN_SET, fill_probes
from riskplane.models.components.simd import WIDTH
from riskplane.models.encoding.encoder import Encoder
from riskplane.models.encoding.pairs import NO_PAIR_MEDIANS, NO_PAIRS, RULES, compare, with_pairs

if TYPE_CHECKING:
    import lightgbm

# Children are numbered across the whole component: all splits, then all leaves.
_NODE = np.dtype([("threshold", "f8"), ("probe", "u4"), ("children", "u4", (2,))], align=True)


@dataclass(frozen=True, eq=False)
class TreeComponent(Component):
    """The arrays of splits and of leaves run through the trees in order.

    A tree of n splits numbers them from 0, each before its children, and its leaves from n to 2n.
    """

    kind = "trees"
    constant: Floats
    """(outputs,): the sum of the trees that are a single leaf."""
    tree_splits: Integers
    tree_outputs: Integers
    probes: Integers
    members: Booleans
    split_probes: Integers
    thresholds: Floats
    children: Integers
    """(splits, 2): left, where probe <= threshold, and right."""
    right_shares: Floats
    """The share of a split's training rows that went right."""
    leaf_values: Floats
    pairs: Integers
    """Columns that follow the encoder's: see `with_pairs`."""
    pair_medians: Floats
    """The training medians of each pair's two columns."""

    def __post_init__(self) -> None:
        self._require_finite("constant", None)
        self._require("thresholds", np.float64, None)
        self._require_between("thresholds", -np.inf, np.inf)
        self._require("tree_splits", np.int64, None)
        trees, splits = len(self.tree_splits), len(self.thresholds)
        self._require_between("tree_splits", 1, splits)
        if self.tree_splits.sum() != splits:
            raise ValueError("the trees' sizes do not add up to the number of splits")
        self._require("tree_outputs", np.int64, trees)
        self._require_between("tree_outputs", 0, self.outputs - 1)
        self._require_finite("leaf_values", splits + trees)
        self._require_finite("right_shares", splits)
        self._require_between("right_shares", 0, 1)

        last = len(self.encoder.columns) - 1
        self._require("pairs", np.int64, None, 3)
        self._require_between("pairs", 0, [last, last, len(RULES) - 1])
        self._require("pair_medians", np.float64, len(self.pairs), 2)

        self._require("members", np.bool_, None)
        self._require("probes", np.int64, None, 4)
        members = len(self.members)
        self._require_between("probes", 0, [len(self._players) - 1, IN_SET, members, members])
        if (self.probes[:, 2] + self.probes[:, 3] > members).any():
            raise ValueError("a set of categories runs past the end of its array")
        self._require("split_probes", np.int64, splits)
        self._require_between("split_probes", 0, len(self.probes) - 1)

        self._require("children", np.int64, splits, 2)
        first, size = self._by_split(self._first_splits), self._by_split(self.tree_splits)
        self._require_between("children", np.arange(splits)[:, None] - first + 1, 2 * size)
        if np.bincount(self._children_across_trees().ravel()).max(initial=0) > 1:
            raise ValueError("a node of a tree has two parents")

    @classmethod
    def build(
        cls,
        encoder: Encoder,
        booster: "lightgbm.Booster",
        pairs: Integers = NO_PAIRS,
        pair_medians: Floats = NO_PAIR_MEDIANS,
    ) -> Self:
        """Copy the raw scores of a booster trained on the encoder's columns and any pairs."""
        if booster.num_feature() != len(encoder.columns) + len(pairs):
            raise ValueError("the booster was not trained on this encoder's columns")
        trees = read_trees(booster.model_to_string())
        return cls(encoder, **trees, pairs=pairs, pair_medians=pair_medians)

    @cached_property
    def base(self) -> Floats:
        base = self.constant.copy()
        tree_shapley.add_expected_values(*self._paths, self.leaf_values, base)
        return base

    @cached_property
    def outputs(self) -> int:
        return len(self.constant)

    def scaled(self, factor: float) -> Self:
        return replace(self, constant=self.constant * factor, leaf_values=self.leaf_values * factor)

    def breakpoints(self, field: int) -> Floats:
        columns = enumerate(self.encoder.columns)
        unencoded = [at for at, one in columns if one.field == field and one.mode == "identity"]
        thresholds = self.thresholds[np.isin(self.probes[self.split_probes, 0], unencoded)]
        # Zero is among them because a split may send it the way of null.
        sides = thresholds, np.nextafter(thresholds, np.inf), [0.0] * len(unencoded)
        return np.concatenate([super().breakpoints(field), *sides])

    def _add_values(self, encoded: Floats, values: Floats) -> None:
        _add_leaf_values(with_pairs(encoded, self.pairs), *self._walk, values)

    def _add_contributions(self, encoded: Floats, contributions: Floats) -> None:
        if not len(self.pairs):
            tree_shapley.add_shapley_values(encoded, self._explanation, contributions)
            return
        columns = with_pairs(encoded, self.pairs)
        by_player = np.zeros((len(encoded), self.outputs, self._players[-1] + 1))
        tree_shapley.add_shapley_values(columns, self._explanation, by_player)
        paired = self.encoder.fields, self.pairs, self.pair_medians
        add_by_field(encoded, *paired, by_player, contributions)

    @cached_property
    def _players(self) -> Integers:
        """Each column's player in the Shapley game: its field, or a number for each pair."""
        pairs = self.encoder.fields_needed + np.arange(len(self.pairs))
        return np.append(self.encoder.fields, pairs)

    @property
    def _first_splits(self) -> Integers:
        return self.tree_splits.cumsum() - self.tree_splits

    def _by_split(self, by_tree: Integers) -> Integers:
        return np.repeat(by_tree, self.tree_splits)[:, None]

    def _children_across_trees(self) -> Integers:
        first, size = self._by_split(self._first_splits), self._by_split(self.tree_splits)
        first_leaf = len(self.thresholds) + first + self._by_split(np.arange(len(self.tree_splits)))
        is_split = self.children < size
        return np.where(is_split, first + self.children, first_leaf + self.children - size)

    @cached_property
    def _walk(self) -> tuple[NDArray[Any], ...]:
        splits = np.zeros(len(self.thresholds), dtype=_NODE)
        splits["threshold"], splits["probe"] = self.thresholds, self.split_probes
        splits["children"] = self._children_across_trees()
        roots = self._first_splits.astype(np.uint32)
        trees = (roots, self.tree_outputs, splits, self.leaf_values, self.constant)
        return self.probes, self.members, *trees

    @cached_property
    def _paths(self) -> tuple[NDArray[Any], NDArray[Any]]:
        trees = np.zeros(len(self.tree_splits), dtype=tree_shapley.TREE)
        trees["first"], trees["splits"] = self._first_splits, self.tree_splits
        trees["output"] = self.tree_outputs
        splits = np.zeros(len(self.thresholds), dtype=tree_shapley.SPLIT)
        splits["threshold"], splits["probe"] = self.thresholds, self.split_probes
        splits["field"] = self._players[self.probes[self.split_probes, 0]]
        splits["left"], splits["right"] = self.children.T
        splits["right_share"] = self.right_shares
        tree_shapley.trace_paths(trees, splits)
        return trees, splits

    @cached_property
    def _explanation(self) -> tuple[Any, ...]:
        trees, splits = self._paths
        rules = quadrature_rules(WIDTH, int(trees["sweeps"].max(initial=1)))
        most_nodes = 2 * int(self.tree_splits.max(initial=0)) + 1
        return self.probes, self.members, trees, splits, self.leaf_values, rules, most_nodes


@compiled()
def _add_leaf_values(
    encoded: Floats,
    probes: Integers,
    members: Booleans,
    roots: NDArray[np.uint32],
    tree_outputs: Integers,
    splits: NDArray[Any],
    leaf_values: Floats,
    constant: Floats,
    values: Floats,
) -> None:
    """Descend all trees together, a level at a time.

    Each step down one tree depends on the last, but the CPU can pipeline steps in different trees.
    """
    readings = np.empty(len(probes))
    nodes, descending = np.empty_like(roots), np.empty_like(roots)
    for row in range(len(encoded)):
        fill_probes(encoded, row, probes, members, readings)
        count = np.uint64(len(roots))
        for tree in range(len(roots)):
            nodes[tree], descending[tree] = roots[tree], tree
        while count:
            unfinished = np.uint64(0)
            for position in range(count):
                tree = descending[position]
                split = splits[nodes[tree]]
                goes_right = not readings[split["probe"]] <= split["threshold"]
                nodes[tree] = child = split["children"][np.uint64(goes_right)]
                descending[unfinished] = tree
                unfinished += np.uint64(child < len(splits))
            count = unfinished
        for output in range(len(constant)):
            value = constant[output]
            for tree in range(len(roots)):
                if tree_outputs[tree] == output:
                    value += leaf_values[nodes[tree] - len(splits)]
            values[row, output] += value


@compiled(error_model="numpy")
def _first_share(a: float, b: float, median_a: float, median_b: float, rule: int) -> float:
    """Return the share of a pair's contribution that goes to its first field."""
    if np.isnan(a) != np.isnan(b):
        return 1.0 if np.isnan(a) else 0.0
    value, typical = compare(a, b, rule), compare(median_a, median_b, rule)
    push = (compare(a, median_b, rule) - typical + value - compare(median_a, b, rule)) / 2
    share = push / (value - typical)
    return min(max(share, 0.0), 1.0) if np.isfinite(share) else 0.5


@compiled()
def add_by_field(
    encoded: Floats,
    fields: Integers,
    pairs: Integers,
    medians: Floats,
    by_player: Floats,
    contributions: Floats,
) -> None:
    """Add the fields' Shapley values, and share each pair's between its two fields.

    `by_player` is like `contributions`, with one more entry for each pair after the fields'.
    """
    rows, outputs, players = by_player.shape
    first_pair = players - len(pairs)
    for row in range(rows):
        for output in range(outputs):
            for field in range(first_pair):
                contributions[row, output, field] += by_player[row, output, field]
            for pair in range(len(pairs)):
                first, second, rule = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
                a, b = encoded[row, first], encoded[row, second]
                share = _first_share(a, b, medians[pair, 0], medians[pair, 1], rule)
                whole = by_player[row, output, first_pair + pair]
                contributions[row, output, fields[first]] += whole * share
                contributions[row, output, fields[second]] += whole * (1 - share)
