"""What the readers of boosted trees share: from features and arrays to a model."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskplane.models.components.trees import TreeComponent
from riskplane.models.credit_model import CreditModel
from riskplane.models.encoding.encoder import EncodedColumn, Encoder
from riskplane.models.encoding.pairs import NO_PAIR_MEDIANS, NO_PAIRS
from riskplane.models.errors import InputError
from riskplane.models.model_import.columns import Columns
from riskplane.models.model_import.incumbent import check_limit
from riskplane.models.parsing.spelling import category_key
from riskplane.models.parsing.table import INFINITIES
from riskplane.models.wording import listed


class Coding(NamedTuple):
    """The numbers that the trees know a feature's categories by."""

    labels: Sequence[str]
    codes: Sequence[int]
    null: float = math.nan
    """An unseen category counts as null."""

    @classmethod
    def by_position(cls, categories: Sequence[str | float]) -> "Coding":
        labels = [one if isinstance(one, str) else category_key(one) for one in categories]
        return cls(labels, range(len(labels)))

    @classmethod
    def of_whole_numbers(cls, columns: Columns, name: str, codes: set[int]) -> "Coding":
        """Return the coding of a column that holds the codes themselves."""
        labels = columns.labels(name)
        if others := [label for label in labels if not label.removeprefix("-").isdecimal()]:
            raise InputError(
                f"The model knows the categories of {listed([name])} only by their numbers, and "
                f"the data set has {listed(others[:3])} there. Upload the column as it was encoded."
            )
        every = sorted(codes.union(map(int, labels)))
        return cls(list(map(str, every)), every)


def boosted_model(
    columns: Columns,
    names: Mapping[int, str],
    codings: Mapping[int, Coding],
    trees: Mapping[str, NDArray[Any]],
    intercept: float = 0.0,
    factor: float = 1.0,
    missing: float | None = None,
) -> CreditModel:
    """Return the model whose log-odds = intercept + factor x the sum of the trees.

    `names` has the column of each feature that some split reads. The others need not be sent.
    The number `missing` is scored as null. Infinity lies beyond LightGBM's last edge, 1e300.
    """
    if not names:
        raise InputError("The model has no split, so it gives every applicant the same PD.")
    fields, encoded, nothing = [], [], np.empty(0)
    codes = {} if missing is None else {missing: math.nan}
    for position, feature in enumerate(sorted(names)):
        if (coding := codings.get(feature)) is None:
            fields.append(field := columns.number(names[feature]))
            beyond = {x: math.copysign(1e308, x) for x in INFINITIES if x in field.special_codes}
            encoded.append(
                EncodedColumn(position, "identity", nothing, nothing, math.nan, beyond | codes)
            )
        else:
            fields.append(columns.category(names[feature], coding.labels))
            exact = {float(at): float(code) for at, code in enumerate(coding.codes)}
            unseen = np.array([coding.null])
            encoded.append(EncodedColumn(position, "steps", nothing, unseen, coding.null, exact))
    probes = trees["probes"].copy()
    probes[:, 0] = np.searchsorted(sorted(names), probes[:, 0])
    arrays = {**trees, "probes": probes, "pairs": NO_PAIRS, "pair_medians": NO_PAIR_MEDIANS}
    component = TreeComponent(Encoder(encoded), **arrays).scaled(factor)
    check_trees(component)
    return CreditModel(columns.schema(fields), [component], np.array([intercept]))


def check_trees(component: TreeComponent) -> None:
    trees = len(component.tree_splits)
    check_limit(trees, "trees")
    check_limit(2 * len(component.thresholds) + trees, "nodes")
    children = iter(component.children.tolist())
    for splits in component.tree_splits.tolist():
        depths = [0] * (2 * splits + 1)
        for split in range(splits):
            left, right = next(children)
            depths[left] = depths[right] = depths[split] + 1
        check_limit(max(depths), "levels in a tree")
