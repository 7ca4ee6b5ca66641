"""Each tree as one `Case`, whose tests compare a variable with constants."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from riskplane.models.components import probes
from riskplane.models.components.trees import TreeComponent
from riskplane.models.encoding.pairs import DIFFERENCE
from riskplane.models.exporting.formulas import Call, Definitions, Formula, Variable, call, case

Sides = tuple[Call, Call] | bool
"""The tests for going left and for going right, or whether every row goes left."""


def tree_formulas(
    component: TreeComponent, encoded: Sequence[Variable], definitions: Definitions
) -> Iterator[Formula]:
    pairs = [_pair(encoded[a], encoded[b], rule) for a, b, rule in component.pairs.tolist()]
    columns = [*encoded, *map(definitions.name, pairs)]
    read = [
        (definitions.name(_probe(columns[column], rule)), rule, component.members[start:][:size])
        for column, rule, start, size in component.probes.tolist()
    ]
    tests = zip(component.split_probes, component.thresholds.tolist(), strict=True)
    sides = [
        _set_sides(x, np.flatnonzero(members).tolist(), threshold)
        if rule == probes.IN_SET
        else _number_sides(x, rule, threshold)
        for probe, threshold in tests
        for x, rule, members in [read[probe]]
    ]
    first = 0
    for tree, splits in enumerate(component.tree_splits.tolist()):
        own = slice(first, first + splits)
        leaves = component.leaf_values[first + tree :][: splits + 1]
        yield _tree(sides[own], component.children[own].tolist(), leaves.tolist())
        first += splits


def _tree(sides: list[Sides], children: list[list[int]], leaves: list[float]) -> Formula:
    """Nest the shallower side of each split, and continue the same `Case` with the other.

    So n leaves nest at most log2(n) deep. SQL Server allows 10 levels, and SQLite about 20.
    """
    nodes: dict[int, tuple[int, Formula]] = {
        len(sides) + at: (0, leaf) for at, leaf in enumerate(leaves)
    }
    for split in reversed(range(len(sides))):
        tests, both = sides[split], [nodes[child] for child in children[split]]
        if isinstance(tests, bool):
            nodes[split] = both[0 if tests else 1]
            continue
        side = int(both[1][0] < both[0][0])
        (depth, nested), (other_depth, other) = both[side], both[1 - side]
        nodes[split] = max(depth + 1, other_depth), case((tests[side], nested), otherwise=other)
    return nodes[0][1]


def _pair(a: Variable, b: Variable, rule: int) -> Formula:
    if rule == DIFFERENCE:
        return call("-", a, b)
    size = call("+", call("abs", a), call("abs", b))
    unknown = call("is null", a), call("is null", b), call("=", size, 0.0)
    return case(*((test, None) for test in unknown), otherwise=call("/", a, size))


def _probe(x: Variable, rule: int) -> Formula:
    """Return what a probe reads: a set's whole code, or null where zero counts as missing."""
    if rule == probes.IN_SET:
        outside = (call("is null", x), -1.0), (call("<=", x, -1.0), -1.0)
        return case(*outside, otherwise=call("floor", call("abs", x)))
    if rule in (probes.ZERO_LEFT, probes.ZERO_RIGHT):
        zero = call("<=", call("abs", x), probes.ZERO)
        return case((call("is null", x), None), (zero, None), otherwise=x)
    return x


def _set_sides(x: Variable, members: list[int], threshold: float) -> Sides:
    if not (members and 0 <= threshold < 1):
        return threshold >= 1
    return call("in", x, *map(float, members)), call("not in", x, *map(float, members))


def _number_sides(x: Variable, rule: int, threshold: float) -> Sides:
    null_goes_left = rule in (probes.NULL_LEFT, probes.ZERO_LEFT) or (
        rule == probes.NULL_IS_ZERO and threshold >= 0
    )
    null, known = call("is null", x), call("is not null", x)
    if math.isinf(threshold):
        if null_goes_left == (threshold > 0):
            return null_goes_left
        return (null, known) if null_goes_left else (known, null)
    if abs(threshold) <= probes.ZERO:  # everything this small is zero, and goes one way
        threshold = probes.ZERO if threshold >= 0 else math.nextafter(-probes.ZERO, -1)
    left, right = call("<=", x, threshold), call(">", x, threshold)
    return (call("or", null, left), right) if null_goes_left else (left, call("or", null, right))
