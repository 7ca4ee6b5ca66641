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
from riskplane.models.terms.probes import fill_probes
from riskplane.models.terms.simd import WIDTH, load, multiply_add, splat, store, total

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


@compiled()
def add_shapley_values(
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
    _, outputs, fields = contributions.shape
    readings = np.empty(len(probes))
    # 1 where the applicant takes the branch into a node, and all above it on the same field.
    agrees = np.empty(most_nodes)
    reach, expected = np.empty((most_nodes, WIDTH)), np.empty((most_nodes, WIDTH))
    chances, stakes = np.empty((most_nodes, WIDTH)), np.empty((most_nodes, WIDTH))
    sums = np.empty((outputs * fields, WIDTH))
    agrees[0] = 1.0
    for row in range(len(encoded)):
        fill_probes(encoded, row, probes, members, readings)
        for slot in range(len(sums)):
            store(sums, slot, splat(0.0))
        for number in range(len(trees)):
            tree = trees[number]
            first, count = np.int64(tree["first"]), np.int64(tree["splits"])
            sweeps, slots = np.int64(tree["sweeps"]), np.int64(tree["output"]) * fields
            for leaf in range(count + 1):
                store(expected, count + leaf, splat(leaf_values[np.uint64(first + number + leaf)]))
            for rule in range(sweeps * (sweeps - 1) // 2, sweeps * (sweeps + 1) // 2):
                s = load(rules, 2 * rule)
                unknown = splat(1.0) - s
                # Starting from the quadrature weights carries them into every stake.
                store(reach, 0, load(rules, 2 * rule + 1))
                for node in range(count):
                    split = splits[np.uint64(first + node)]
                    left, right, share = split["left"], split["right"], split["right_share"]
                    b, here = splat(split["earlier_share"]), load(reach, node)
                    on_path = agrees[split["earlier"]]
                    goes_right = on_path * (not readings[split["probe"]] <= split["threshold"])
                    agrees[left], agrees[right] = on_path - goes_right, goes_right
                    inverse = splat(1.0) / multiply_add(b, unknown, s)
                    pull = splat(goes_right - on_path * share) * inverse
                    chance = multiply_add(pull, s, splat(share))
                    store(chances, node, chance)
                    store(stakes, node, here * (pull * (b * inverse)))
                    store(reach, right, here * chance)
                    store(reach, left, here - here * chance)
                for node in range(count - 1, -1, -1):
                    split = splits[np.uint64(first + node)]
                    slot, on_left = slots + split["field"], load(expected, split["left"])
                    gain = load(expected, split["right"]) - on_left
                    store(expected, node, multiply_add(load(chances, node), gain, on_left))
                    store(sums, slot, multiply_add(load(stakes, node), gain, load(sums, slot)))
        for output in range(outputs):
            for field in range(fields):
                contributions[row, output, field] += total(load(sums, output * fields + field))
