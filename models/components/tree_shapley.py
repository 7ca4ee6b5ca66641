"""Path-dependent TreeSHAP in two sweeps over each tree, with no tables.

Let each field be known with probability s. An unknown field sends the applicant down both sides
of a split, in the shares that training rows took. Field j's Shapley value is the integral over s
of the derivative of the tree's expected value by j's own probability. At a split on field j, let

    r      be the share of training rows that went right,
    b      the product of such shares at the splits on j above, along the path to this one,
    pull   [the applicant goes right] - r, or 0 if a split on j above sent them elsewhere.

Given that the path got here, j is known with probability s / f, where f = s + b (1 - s). So

    P(right) = r + pull s / f
    phi_j    = sum over j's splits of the integral of reach * pull b / f^2 * (E right - E left)

where `reach` is the probability of getting to the split, found on the way down, and E is a
subtree's expected value, found on the way up. Over a whole tree the integrand is a polynomial of
a degree below the number of distinct fields on a path. Four quadrature nodes, one a lane, are
exact for eight fields, and a deeper tree takes another pair of sweeps for each eight more.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.compiling import compiled
from riskplane.models.components.probes import fill_probes
from riskplane.models.components.simd import WIDTH, load, multiply_add, splat, store, total

# Each step down a tree depends on the last, but the CPU can pipeline the same step of other rows.
# A block's size is given as a tuple's length, which Numba knows when it compiles, and unrolls.
_EIGHT_ROWS, _ONE_ROW = (0,) * 8, (0,)

# Nodes are numbered within their tree. Unsigned numbers spare Numba's test for a negative index.
SPLIT = np.dtype(
    [
        ("threshold", "f8"),
        ("right_share", "f8"),
        ("earlier_share", "f8"),  # b above
        ("probe", "u4"),
        ("field", "u4"),
        ("left", "u4"),
        ("right", "u4"),
        ("earlier", "u4"),  # the node just below the nearest split on this field, or the root
    ],
    align=True,
)
TREE = np.dtype([("first", "u4"), ("splits", "u4"), ("output", "u4"), ("sweeps", "u4")], align=True)


@compiled()
def trace_paths(trees: NDArray[Any], splits: NDArray[Any]) -> None:
    """Fill in what depends on the path to a split: `earlier`, `earlier_share` and `sweeps`."""
    for tree in trees:
        own = splits[tree["first"] : tree["first"] + tree["splits"]]
        parents = np.empty(2 * len(own) + 1, dtype=np.int64)
        fields_above = np.empty(2 * len(own) + 1, dtype=np.int64)
        fields_above[0] = most = 0
        for number in range(len(own)):
            split, node = own[number], number
            while node > 0 and own[parents[node]]["field"] != split["field"]:
                node = parents[node]
            split["earlier"], split["earlier_share"] = node, 1.0
            if node > 0:
                above = own[parents[node]]
                share = above["right_share"] if above["right"] == node else 1 - above["right_share"]
                split["earlier_share"] = above["earlier_share"] * share
            fields = fields_above[number] + (node == 0)
            most = max(most, fields)
            for child in (split["left"], split["right"]):
                parents[child], fields_above[child] = number, fields
        tree["sweeps"] = (most + 2 * WIDTH - 1) // (2 * WIDTH)


@compiled()
def add_expected_values(
    trees: NDArray[Any], splits: NDArray[Any], leaf_values: Floats, base: Floats
) -> None:
    """Add each tree's mean over its training rows to its output."""
    for number, tree in enumerate(trees):
        first, count = np.int64(tree["first"]), np.int64(tree["splits"])
        expected = np.empty(2 * count + 1)
        for leaf in range(count + 1):
            expected[count + leaf] = leaf_values[first + number + leaf]
        for node in range(count - 1, -1, -1):
            split = splits[first + node]
            left, right = expected[split["left"]], expected[split["right"]]
            expected[node] = left + split["right_share"] * (right - left)
        base[tree["output"]] += expected[0]


def add_shapley_values(encoded: Floats, forest: tuple[Any, ...], contributions: Floats) -> None:
    """Add phi for each row. `forest` holds the trees' arguments of `_add_in_blocks`."""
    if whole := len(encoded) - len(encoded) % len(_EIGHT_ROWS):
        _add_in_blocks(_EIGHT_ROWS, encoded[:whole], *forest, contributions[:whole])
    _add_in_blocks(_ONE_ROW, encoded[whole:], *forest, contributions[whole:])


@compiled()
def _add_in_blocks(
    together: tuple[int, ...],
    encoded: Floats,
    probes: Integers,
    members: Booleans,
    trees: NDArray[Any],
    splits: NDArray[Any],
    leaf_values: Floats,
    rules: Floats,
    most_nodes: int,
    contributions: Floats,
) -> None:
    """Explain len(together) rows at a time. Work arrays hold a node's rows side by side."""
    _, outputs, fields = contributions.shape
    block = np.uint64(len(together))
    size = most_nodes * len(together)
    readings = np.empty((len(together), len(probes)))
    # 1 where the applicant takes the branch into a node, and all above it on the same field.
    agrees = np.ones(size)
    reach, expected = np.empty((size, WIDTH)), np.empty((size, WIDTH))
    chances, stakes = np.empty((size, WIDTH)), np.empty((size, WIDTH))
    sums = np.empty((outputs * fields * len(together), WIDTH))
    for start in range(0, len(encoded), len(together)):
        for row in range(len(together)):
            fill_probes(encoded, start + row, probes, members, readings[row])
        sums[:] = 0.0
        for number in range(len(trees)):
            tree = trees[number]
            first, count = np.int64(tree["first"]), np.int64(tree["splits"])
            sweeps, slots = np.int64(tree["sweeps"]), np.uint64(tree["output"] * fields)
            for leaf in range(count + 1):
                value = splat(leaf_values[np.uint64(first + number + leaf)])
                for row in range(block):
                    store(expected, np.uint64(count + leaf) * block + row, value)
            for rule in range(sweeps * (sweeps - 1) // 2, sweeps * (sweeps + 1) // 2):
                s = load(rules, 2 * rule)
                unknown = splat(1.0) - s
                # Starting from the quadrature weights carries them into every stake.
                for row in range(block):
                    store(reach, row, load(rules, 2 * rule + 1))
                for node in range(count):
                    split = splits[np.uint64(first + node)]
                    at, earlier = np.uint64(node) * block, split["earlier"] * block
                    left, right = split["left"] * block, split["right"] * block
                    probe, threshold = split["probe"], split["threshold"]
                    share, b = split["right_share"], splat(split["earlier_share"])
                    inverse = splat(1.0) / multiply_add(b, unknown, s)
                    for row in range(block):
                        on_path, here = agrees[earlier + row], load(reach, at + row)
                        goes_right = on_path * (not readings[row, probe] <= threshold)
                        agrees[left + row], agrees[right + row] = on_path - goes_right, goes_right
                        pull = splat(goes_right - on_path * share) * inverse
                        chance = multiply_add(pull, s, splat(share))
                        store(chances, at + row, chance)
                        store(stakes, at + row, here * (pull * (b * inverse)))
                        store(reach, right + row, here * chance)
                        store(reach, left + row, here - here * chance)
                for node in range(count - 1, -1, -1):
                    split = splits[np.uint64(first + node)]
                    at, slot = np.uint64(node) * block, (slots + split["field"]) * block
                    left, right = split["left"] * block, split["right"] * block
                    for row in range(block):
                        on_left = load(expected, left + row)
                        gain = load(expected, right + row) - on_left
                        chance, stake = load(chances, at + row), load(stakes, at + row)
                        store(expected, at + row, multiply_add(chance, gain, on_left))
                        store(sums, slot + row, multiply_add(stake, gain, load(sums, slot + row)))
        for row in range(len(together)):
            for output in range(outputs):
                for field in range(fields):
                    lanes = load(sums, (output * fields + field) * len(together) + row)
                    contributions[start + row, output, field] += total(lanes)
