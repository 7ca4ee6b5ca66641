"""Trees as the arrays of a `TreeComponent`, and the reader of LightGBM's model text."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskplane.models.components import probes
from riskplane.models.errors import InputError

# A split's decision_type: bit 0 marks a categorical split, bit 1 sends missing values left, and
# bits 2 and 3 say what is missing (nothing, zero or NaN).
CATEGORICAL = 0b0001
NUMERIC_RULES = {
    0b0000: probes.NULL_IS_ZERO,
    0b0010: probes.NULL_IS_ZERO,
    0b0100: probes.ZERO_RIGHT,
    0b0110: probes.ZERO_LEFT,
    0b1000: probes.NULL_RIGHT,
    0b1010: probes.NULL_LEFT,
}

Section = dict[str, str]
Probe = tuple[int, int, bytes]
"""A column, a rule, and for a categorical split a bit for each category that goes left."""


class Tree(NamedTuple):
    """One tree, with its nodes numbered as in a `TreeComponent`."""

    tests: list[tuple[Probe, float]]
    children: list[list[int]]
    right_shares: list[float]
    leaf_values: list[float]


def tree_arrays(trees: Iterable[Tree], outputs: int = 1) -> dict[str, NDArray[Any]]:
    """Join the trees, which take the outputs in turn. Splits that read alike share a probe."""
    constant, grown, tree_outputs = np.zeros(outputs), [], []
    for position, tree in enumerate(trees):
        if tree.tests:
            grown.append(tree)
            tree_outputs.append(position % outputs)
        else:
            [value] = tree.leaf_values
            constant[position % outputs] += value
    tests = [test for tree in grown for test in tree.tests]
    numbering: dict[Probe, int] = {}
    split_probes = [numbering.setdefault(probe, len(numbering)) for probe, _ in tests]
    rows, sets = [], bytearray()
    for column, rule, bits in numbering:
        rows.append((column, rule, 8 * len(sets), 8 * len(bits)))
        sets += bits
    return {
        "constant": constant,
        "tree_splits": np.array([len(tree.tests) for tree in grown], dtype=np.int64),
        "tree_outputs": np.array(tree_outputs, dtype=np.int64),
        "probes": np.array(rows, dtype=np.int64).reshape(-1, 4),
        "members": np.unpackbits(np.frombuffer(sets, np.uint8), bitorder="little").astype(bool),
        "split_probes": np.array(split_probes, dtype=np.int64),
        "thresholds": np.array([threshold for _, threshold in tests]),
        "children": np.array([x for tree in grown for x in tree.children], np.int64).reshape(-1, 2),
        "right_shares": np.array([x for tree in grown for x in tree.right_shares]),
        "leaf_values": np.array([x for tree in grown for x in tree.leaf_values]),
    }


def read_trees(model_text: str) -> dict[str, NDArray[Any]]:
    header, *trees = (
        dict(line.split("=", 1) for line in section.splitlines() if "=" in line)
        for section in model_text.partition("\nend of trees")[0].split("\nTree=")
    )
    return tree_arrays(map(_read_tree, trees), int(header["num_tree_per_iteration"]))


def _read_tree(tree: Section) -> Tree:
    if tree.get("is_linear", "0") != "0":
        raise InputError("The model has linear trees (linear_tree), which have no exact reasons.")
    leaf_values = list(map(float, tree["leaf_value"].split()))
    if (splits := int(tree["num_leaves"]) - 1) == 0:
        return Tree([], [], [], leaf_values)
    # LightGBM writes leaf i as ~i. Here the leaves follow the splits.
    pairs = np.column_stack([_integers(tree, "left_child"), _integers(tree, "right_child")])
    pairs = np.where(pairs < 0, splits + ~pairs, pairs)
    rows = np.array(_integers(tree, "internal_count") + _integers(tree, "leaf_count"))
    right_shares = rows[pairs[:, 1]] / np.maximum(rows[:splits], 1)
    return Tree(_probes_and_thresholds(tree), pairs.tolist(), right_shares.tolist(), leaf_values)


def _integers(tree: Section, key: str) -> list[int]:
    return list(map(int, tree[key].split()))


def _probes_and_thresholds(tree: Section) -> list[tuple[Probe, float]]:
    bounds = list(map(int, tree.get("cat_boundaries", "").split()))
    words = np.array(tree.get("cat_threshold", "").split(), dtype="<u4")
    tests = []
    for column, decision, threshold in zip(
        _integers(tree, "split_feature"),
        _integers(tree, "decision_type"),
        map(float, tree["threshold"].split()),
        strict=True,
    ):
        if decision & CATEGORICAL:
            # The threshold of a categorical split is the number of its bit set.
            bits = words[bounds[int(threshold)] : bounds[int(threshold) + 1]].tobytes()
            tests.append(((column, probes.IN_SET, bits), 0.5))
        else:
            tests.append(((column, NUMERIC_RULES[decision], b""), threshold))
    return tests
