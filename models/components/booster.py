"""The reader of LightGBM's model text into the arrays of a `TreeComponent`."""

from typing import Any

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


def read_trees(model_text: str) -> dict[str, NDArray[Any]]:
    header, *trees = (
        dict(line.split("=", 1) for line in section.splitlines() if "=" in line)
        for section in model_text.partition("\nend of trees")[0].split("\nTree=")
    )
    constant = np.zeros(int(header["num_tree_per_iteration"]))
    numbering: dict[Probe, int] = {}
    sizes, outputs, split_probes, thresholds = [], [], [], []
    children: list[list[int]] = []
    right_shares: list[float] = []
    leaf_values: list[float] = []
    for position, tree in enumerate(trees):
        if tree.get("is_linear", "0") != "0":
            raise InputError("gbdt: linear_tree is not supported, as it has no exact reasons")
        output, splits = position % len(constant), int(tree["num_leaves"]) - 1
        if splits == 0:
            constant[output] += float(tree["leaf_value"])
            continue
        sizes.append(splits)
        outputs.append(output)
        for probe, threshold in _probes_and_thresholds(tree):
            split_probes.append(numbering.setdefault(probe, len(numbering)))
            thresholds.append(threshold)
        # LightGBM writes leaf i as ~i. Here the leaves follow the splits.
        pairs = np.column_stack([_integers(tree, "left_child"), _integers(tree, "right_child")])
        pairs = np.where(pairs < 0, splits + ~pairs, pairs)
        children += pairs.tolist()
        rows = np.array(_integers(tree, "internal_count") + _integers(tree, "leaf_count"))
        right_shares += (rows[pairs[:, 1]] / np.maximum(rows[:splits], 1)).tolist()
        leaf_values += map(float, tree["leaf_value"].split())
    return {
        "constant": constant,
        "tree_splits": np.array(sizes, dtype=np.int64),
        "tree_outputs": np.array(outputs, dtype=np.int64),
        "split_probes": np.array(split_probes, dtype=np.int64),
        "thresholds": np.array(thresholds),
        "children": np.array(children, dtype=np.int64).reshape(-1, 2),
        "right_shares": np.array(right_shares),
        "leaf_values": np.array(leaf_values),
        **probe_arrays(list(numbering)),
    }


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


def probe_arrays(distinct: list[Probe]) -> dict[str, NDArray[Any]]:
    rows, sets = [], bytearray()
    for column, rule, bits in distinct:
        rows.append((column, rule, 8 * len(sets), 8 * len(bits)))
        sets += bits
    members = np.unpackbits(np.frombuffer(sets, dtype=np.uint8), bitorder="little")
    return {
        "probes": np.array(rows, dtype=np.int64).reshape(-1, 4),
        "members": members.astype(np.bool_),
    }
