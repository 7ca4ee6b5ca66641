"""XGBoost's trees as the arrays of a `TreeComponent`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from riskplane.models.components import probes
from riskplane.models.components.booster import Probe, probe_arrays
from riskplane.models.model_import.incumbent import (
    MOST_CATEGORIES,
    MOST_NODES,
    check_limit,
    largest_below,
)

_LEAF = -1


class Tree(BaseModel):
    left_children: list[int]
    right_children: list[int]
    split_indices: list[int]
    split_conditions: list[float]
    """A split's threshold, or a leaf's value."""
    default_left: list[bool]
    sum_hessian: list[float]
    categories: list[int] = []
    categories_nodes: list[int] = []
    categories_segments: list[int] = []
    categories_sizes: list[int] = []

    @cached_property
    def nodes(self) -> tuple[list[int], list[int]]:
        """List the splits, each before its children, and the leaves, without pruned nodes."""
        splits, leaves, waiting, seen = [], [], [0], set()
        while waiting:
            if (node := waiting.pop()) in seen or node < 0:
                raise ValueError("a tree has a cycle, or a node with two parents")
            seen.add(node)
            if self.left_children[node] == _LEAF:
                leaves.append(node)
            else:
                splits.append(node)
                waiting += [self.right_children[node], self.left_children[node]]
        return splits, leaves

    @cached_property
    def sets(self) -> dict[int, list[int]]:
        """Map each categorical split to the codes that go right."""
        check_limit(sum(map(abs, self.categories_sizes)), 10 * MOST_NODES, "categories in a tree")
        if min(self.categories, default=0) < 0:
            raise ValueError("a category's code is negative")
        check_limit(max(self.categories, default=0), MOST_CATEGORIES, "categories in a feature")
        spans = self.categories_nodes, self.categories_segments, self.categories_sizes
        return {
            node: self.categories[start : start + size]
            for node, start, size in zip(*spans, strict=True)
        }


def tree_arrays(
    trees: Sequence[Tree], weights: Sequence[float], null_codes: Mapping[int, int]
) -> dict[str, NDArray[Any]]:
    """Convert the trees. `null_codes` has the spare code for null of each categorical feature."""
    numbering: dict[Probe, int] = {}
    constant, sizes, split_probes, thresholds, children, covers = 0.0, [], [], [], [], []
    leaf_values: list[float] = []
    for tree, weight in zip(trees, weights, strict=True):
        splits, leaves = tree.nodes
        with np.errstate(over="ignore", invalid="ignore"):
            conditions = np.array(tree.split_conditions, dtype=np.float32)
            limits = largest_below(conditions).tolist()
        values = (weight * conditions[leaves].astype(np.float64)).tolist()
        if not splits:
            constant += values[0]
            continue
        sizes.append(len(splits))
        leaf_values += values
        position = {node: at for at, node in enumerate([*splits, *leaves])}
        for node in splits:
            feature, null_goes_left = tree.split_indices[node], tree.default_left[node]
            sides = [tree.left_children[node], tree.right_children[node]]
            if (node in tree.sets) != (feature in null_codes):
                raise ValueError("a feature is split both as a number and as a category")
            if node in tree.sets:
                sides.reverse()  # here the members of a set go left
                members = tree.sets[node] + [null_codes[feature]] * (not null_goes_left)
                bits = np.packbits(np.bincount(members, minlength=1) > 0, bitorder="little")
                probe, threshold = (feature, probes.IN_SET, bits.tobytes()), 0.5
            else:
                rule = probes.NULL_LEFT if null_goes_left else probes.NULL_RIGHT
                probe, threshold = (feature, rule, b""), limits[node]
            split_probes.append(numbering.setdefault(probe, len(numbering)))
            thresholds.append(threshold)
            children.append([position[side] for side in sides])
            covers.append([tree.sum_hessian[side] for side in sides])
    # A side with no cover would have no share, and reasons divide by the shares.
    cover = np.maximum(np.array(covers).reshape(-1, 2), 1e-6)
    return {
        "constant": np.array([constant]),
        "tree_splits": np.array(sizes, dtype=np.int64),
        "tree_outputs": np.zeros(len(sizes), dtype=np.int64),
        "split_probes": np.array(split_probes, dtype=np.int64),
        "thresholds": np.array(thresholds),
        "children": np.array(children, dtype=np.int64).reshape(-1, 2),
        "right_shares": cover[:, 1] / cover.sum(axis=1),
        "leaf_values": np.array(leaf_values),
        **probe_arrays(list(numbering)),
    }
