"""The number that an XGBoost model took for missing, which its file does not keep.

Zero is missing to a model that was trained on a sparse matrix, and `missing=` can name any other
number. The file does keep each node's cover: the training rows that reached it, each weighted by
PD (1 - PD). Rows that are read as they were in training fill the nodes in about those shares.
"""

import numpy as np
from scipy.special import expit, rel_entr

from riskplane.models.arrays import Booleans, Floats
from riskplane.models.components.probes import NULL_LEFT, NULL_RIGHT, fill_probes
from riskplane.models.components.trees import TreeComponent
from riskplane.models.credit_model import CreditModel
from riskplane.models.errors import InputError
from riskplane.models.parsing.table import as_written
from riskplane.models.wording import listed, number_text

_MOST_ROWS, _MOST_TREES, _MOST_CANDIDATES = 5_000, 40, 8
# A difference in misfit that chance does not give, in nats for each tree.
_SURE_GAIN = 2.0


def require_stated_missing(model: CreditModel, matrix: Floats) -> None:
    """Refuse a model whose trees and rows suggest that some number was missing in training."""
    [component] = model.components
    assert isinstance(component, TreeComponent)
    is_number = np.array([field.kind == "number" for field in model.schema.fields])
    encoded = component.encoder.transform(matrix)
    step = len(encoded) // _MOST_ROWS + 1
    misfit = _misfit(component, encoded[::step], model.intercept[0])
    unexplained = _learned_missing(component) & ~np.isnan(matrix).any(axis=0)
    suspects = []
    for value in _candidates(model, matrix[:, is_number]):
        cells = (matrix == value) & is_number
        blanked = np.where(cells, np.nan, encoded)
        changed = np.count_nonzero(
            model.log_odds(np.where(cells, np.nan, matrix)) != model.log_odds(matrix)
        )
        gain = misfit - _misfit(component, blanked[::step], model.intercept[0])
        # A rare value hardly moves the covers. It is suspect where nothing else can be missing.
        needed = -_SURE_GAIN if (cells.any(axis=0) & unexplained).any() else _SURE_GAIN
        if changed and gain > needed:
            suspects.append((gain, value, changed, cells.any(axis=0)))
    if suspects:
        _, value, changed, holders = max(suspects, key=lambda suspect: suspect[0])
        names = [name for name, holds in zip(model.schema.names, holders, strict=True) if holds]
        text = number_text(as_written(value))
        how = ", as it is in a sparse matrix" if value == 0 else ""
        raise InputError(
            f"The model's trees suggest that {text} was missing in training{how}, and XGBoost's "
            f"file does not say. That changes {changed:,} of the data set's {len(matrix):,} PDs, "
            f"through {listed(names)}. Set `missing` to {text} if it was, or to the word 'blanks' "
            "if only blanks were.",
            code="ambiguous",
            field="missing",
        )


def _candidates(model: CreditModel, numbers: Floats) -> list[float]:
    """Return zero and the likely codes that the rows hold, the commonest first."""
    least = np.fmin.reduce(numbers, axis=0)
    values = {0.0, *least[(least < 0) & (least == np.floor(least))].tolist()}
    values.update(code for field in model.schema.fields for code in field.special_codes)
    counts = {value: np.count_nonzero(numbers == value) for value in sorted(values)}
    return sorted(filter(counts.get, counts), key=lambda value: -counts[value])[:_MOST_CANDIDATES]


def _learned_missing(component: TreeComponent) -> Booleans:
    """Mark the columns whose nulls go left at some splits and right at others.

    XGBoost sends them all one way unless training had missing values to learn from.
    """
    columns = np.arange(len(component.encoder.columns))
    column, rule = component.probes[:, :2].T
    left, right = column[rule == NULL_LEFT], column[rule == NULL_RIGHT]
    return np.isin(columns, np.intersect1d(left, right))


def _misfit(component: TreeComponent, encoded: Floats, intercept: float) -> float:
    """Return how far the rows' paths through the first trees are from those of training.

    misfit = mean over trees of  sum over nodes of  cover ln(cover / expected cover)
    """
    readings = np.empty((len(encoded), len(component.probes)))
    for row, own in enumerate(readings):
        fill_probes(encoded, row, component.probes, component.members, own)
    log_odds = np.full(len(encoded), intercept + component.constant[0])
    sizes, first, total = component.tree_splits[:_MOST_TREES].tolist(), 0, 0.0
    for tree, splits in enumerate(sizes):
        weight = expit(log_odds) * expit(-log_odds) + 1e-12
        weight /= weight.mean()
        rows_at = {0: np.arange(len(encoded))}
        for split in range(first, first + splits):
            rows, share = rows_at.pop(split - first), component.right_shares[split]
            goes_left = readings[rows, component.split_probes[split]] <= component.thresholds[split]
            sides = rows[goes_left], rows[~goes_left]
            rows_at.update(zip(component.children[split].tolist(), sides, strict=True))
            covers = np.array([weight[side].sum() for side in sides])
            total += rel_entr(covers, covers.sum() * np.array([1 - share, share])).sum()
        for leaf, rows in rows_at.items():
            log_odds[rows] += component.leaf_values[first + tree + leaf - splits]
        first += splits
    return total / len(sizes)
