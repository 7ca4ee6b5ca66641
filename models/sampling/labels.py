"""The target's values as outcomes: 1 for default and 0 otherwise, a grade's position, or a rate."""

import math

import polars as pl

from riskplane.models.errors import InputError
from riskplane.models.outputs.target import Labelling, find_labels
from riskplane.models.parsing.table import INFINITIES, unnamed
from riskplane.models.sampling.table_options import TableOptions
from riskplane.models.wording import listed

_MOST_TARGET_VALUES = 1_000


def as_text(values: pl.Series) -> pl.Series:
    """Return a column as a person would write it: the number 6 is `6` and not `6.0`."""
    if not values.dtype.is_float():
        return unnamed(values).cast(pl.String)
    numbers = unnamed(values).replace(INFINITIES, (-math.inf, math.inf))
    return numbers.cast(pl.String).str.strip_suffix(".0")


def read_labels(spec: TableOptions, target: pl.Series) -> Labelling:
    """Match the caller's labels to `target`, which has been through `as_text`."""
    values = target.drop_nulls().unique().sort().to_list()
    if not values:
        raise InputError(f"The target '{spec.target}' is empty.")
    if len(values) == 1:
        what = "class" if spec.output.has_classes else "value"
        raise InputError(
            f"The target '{spec.target}' has only one {what}, {listed(values)}. "
            "Training needs at least two."
        )
    if len(values) > _MOST_TARGET_VALUES and spec.output.has_classes:
        raise InputError(
            f"The target '{spec.target}' has {len(values):,} different values, "
            "so it does not hold classes. If they are loss rates, say so under `predicts`."
        )
    indeterminate = find_labels(
        "indeterminate_label", spec.indeterminate_label, spec.target, values
    )
    if not spec.is_labelled:
        named = [value for value in values if value not in indeterminate]
        outcomes = {value: outcome for outcome, value in enumerate(named)}
        return Labelling(tuple(f"'{value}'" for value in named), outcomes, indeterminate)
    return spec.output.read_target(spec, values, indeterminate)
