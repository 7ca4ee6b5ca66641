"""Rows that an oversampler such as SMOTE made up between two real rows of a rare outcome.

They are not loans. A model that is validated on them, or on their parents, seems far better than it
is, and its PDs are those of the padded table. They link most of their class into one family, so
they cannot be kept in one fold as copies are: they must be left out.
"""

import numpy as np
from scipy.spatial import KDTree

from riskplane.models.arrays import Booleans, Floats, Integers, Outcomes
from riskplane.models.parsing.table import INFINITY

_LEAST_ROWS, _LEAST_FIELDS, _MOST_FIELDS = 100, 4, 100
_COMPARED_ROWS, _SAME_ORDER = 2_000, 0.999
_MOST_PADDING = 1.1
"""Oversampling stops when a class is about as large as the largest other one."""
_SURE, _LIKELY = 4.0, 0.25
"""It takes sure evidence to call a class padded. In such a class, likely evidence marks a row."""
_LEAST_SHARE, _TIMES_THE_CONTROL, _FALSE_FINDS = 0.15, 10, 0.02
_PROBES, _NEIGHBOURS, _SEARCHED_AXES, _SEARCH_SLACK = 200, 48, 10, 1.0
_MOST_DECIMALS, _RELATIVE_ROUNDING = 6, 1e-5
_MOST_PASSES, _CELLS_AT_A_TIME = 4, 1 << 20


def interpolated_rows(numbers: Floats, outcome: Outcomes) -> Booleans:
    """Mark the rows whose numbers all lie the same share of the way between two of their class.

    Real rows can line up too, by chance or as the months of one loan do. But then they do so in
    every class, so another class is the control. A few rows are tried first, so that a table of
    real loans costs little.
    """
    found = np.zeros(len(outcome), dtype=bool)
    # SMOTE accepts no missing values, and it would make an ordinary number of an infinity.
    complete = np.flatnonzero((numbers.max(axis=0) < INFINITY) & (numbers.min(axis=0) > -INFINITY))
    classes = [np.flatnonzero(outcome == value) for value in np.unique(outcome)]
    classes = sorted((rows for rows in classes if len(rows) >= _LEAST_ROWS), key=len)
    if len(complete) < _LEAST_FIELDS or len(classes) < 2:
        return found
    for rows in classes:
        others = [other for other in classes if other is not rows]
        if len(rows) > _MOST_PADDING * len(others[-1]):
            continue
        some = np.random.default_rng(0).permutation(rows)[:_COMPARED_ROWS]
        columns = complete[_telling_columns(numbers[np.ix_(some, complete)])]
        if len(columns) < _LEAST_FIELDS:
            continue
        own = numbers[np.ix_(rows, columns)]
        rounding = _rounding(own)
        share = (_evidence(own, rounding, _PROBES) > _SURE).mean()
        if share < _LEAST_SHARE:
            continue
        controls = (_evidence(numbers[np.ix_(o, columns)], rounding, _PROBES) for o in others)
        control = min(controls, key=np.sum)
        if share >= _TIMES_THE_CONTROL * (control > _SURE).mean():
            enough = max(_LIKELY, float(np.quantile(control, 1 - _FALSE_FINDS)))
            found[rows] = _all_between(own, rounding, enough)
    return found


def _telling_columns(numbers: Floats) -> Integers:
    """Choose the columns that spread most, less any that only follows the order of another.

    An amount, its fee and its instalment put real loans on one line, so they count as one.
    """
    varying = np.flatnonzero(np.ptp(numbers, axis=0))
    widest = varying[np.argsort(-numbers.std(axis=0)[varying], kind="stable")[:_MOST_FIELDS]]
    if len(widest) < _LEAST_FIELDS:
        return widest
    ranks = [np.unique(numbers[:, column], return_inverse=True)[1] for column in widest]
    follows = np.abs(np.corrcoef(ranks)) > _SAME_ORDER
    return np.sort(widest[~np.tril(follows, -1).any(axis=1)])


def _all_between(numbers: Floats, rounding: Floats, enough: float) -> Booleans:
    """Search again among the rows that are left, where a parent that was too far is now near."""
    found = np.zeros(len(numbers), dtype=bool)
    for _ in range(_MOST_PASSES):
        found[~found] = between = _evidence(numbers[~found], rounding) > enough
        if not between.any():
            break
    return found


def _rounding(numbers: Floats) -> Floats:
    """Return each column's last decimal place. Oversamplers cut whole numbers back to whole."""
    step = np.full(numbers.shape[1], 10.0**-_MOST_DECIMALS)
    for decimals in reversed(range(_MOST_DECIMALS)):
        step[(numbers.round(decimals) == numbers).all(axis=0)] = 10.0**-decimals
    return step


def _evidence(numbers: Floats, rounding: Floats, probes: int | None = None) -> Floats:
    """Say how surely each row, or each of some drawn at random, lies between two neighbours."""
    rows = np.arange(len(numbers))
    if probes:
        rows = np.random.default_rng(0).permutation(rows)[:probes]
    # SMOTE chooses its neighbours by plain distance, so they are sought in the same way.
    centred = numbers - numbers.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -_SEARCHED_AXES:]
    tree, count = KDTree(centred @ axes), min(_NEIGHBOURS, len(numbers))
    # Directions are compared in a unit for each column in which its rounding counts for little.
    unit = np.maximum(rounding, numbers.std(axis=0) / 1_000)
    step = max(1, _CELLS_AT_A_TIME // (count * max(count, numbers.shape[1])))
    evidence = []
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        near = tree.query(tree.data[some], range(1, count + 1), eps=_SEARCH_SLACK)[1]
        evidence.append(_on_a_segment(numbers[some] / unit, numbers[near] / unit, rounding / unit))
    return np.concatenate(evidence)


def _on_a_segment(rows: Floats, neighbours: Floats, rounding: Floats) -> Floats:
    """Pair each neighbour a of a row x with the neighbour b most nearly opposite. Return the best.

    The pair fits if one t between 0 and 1 gives |a + t (b - a) - x| < rounding in every column.

    evidence = sum over the columns of ln(1 + distance from x to the nearer end / rounding)

    The choice of t can meet one column and the choice of pair another, so the two most telling
    columns do not count.
    """
    to_a = neighbours - rows[:, None]
    length = np.linalg.norm(to_a, axis=2, keepdims=True)
    direction = to_a / np.where(length > 0, length, 1)
    opposite = (direction @ direction.swapaxes(1, 2)).argmin(axis=2)
    to_b = np.take_along_axis(to_a, opposite[..., None], axis=1)
    span = to_b - to_a
    slack = 0.999 * rounding + _RELATIVE_ROUNDING * (np.abs(rows[:, None]) + np.abs(span))
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = (-to_a - slack) / span, (-to_a + slack) / span
    least_t, most_t = np.minimum(*ends).max(axis=2), np.maximum(*ends).min(axis=2)
    fits = (least_t <= most_t) & (least_t < 1) & (most_t > 0)
    surprise = np.log1p(np.minimum(np.abs(to_a), np.abs(to_b)) / slack)
    return np.asarray(np.where(fits, np.sort(surprise)[..., :-2].sum(axis=2), 0).max(axis=1))
