"""The values at which a field is as good as it can be, found by trying them on the model itself.

Training rows and shapes play no part, so trained, imported and long-stored models are treated
alike. A change to what is found here is a new edition of the engine.
"""

import math
from itertools import groupby
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from riskplane.models.arrays import Booleans, Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.encoding.value_sets import SafestValues
from riskplane.models.fields.schema import Field, Range

_MOST_VALUES = 64
_FIRST_PASS_STEP = 12
_PROBE_APPLICANTS = 4
_CELLS_A_BLOCK = 500_000
# In log-odds, just under a point on the default scale. Unconstrained trees wobble by this much.
_NEARLY_BEST = 0.034
_MATERIAL_GAIN = _NEARLY_BEST / 2
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class FieldTrial(NamedTuple):
    values: Floats
    """The values that were tried."""
    best: SafestValues


_TRIALS: WeakKeyDictionary[CreditModel, list[FieldTrial]] = WeakKeyDictionary()


def try_fields(model: CreditModel) -> list[FieldTrial]:
    """Find each field's best values for a few made-up applicants, once for each model."""
    if model not in _TRIALS:
        fields = model.schema.fields
        values = [_values_to_try(model, column) for column in range(len(fields))]
        probes = np.column_stack([_spread(own, column) for column, own in enumerate(values)])
        trials = []
        for column, (field, own) in enumerate(zip(fields, values, strict=True)):
            risks = _log_odds_with(model, probes, column, own).mean(axis=0)
            trials.append(FieldTrial(own, _describe_best(field, own, risks)))
        _TRIALS[model] = trials
    return _TRIALS[model]


def can_improve(model: CreditModel, applicants: Floats, column: int) -> Booleans:
    """Tell for each applicant whether another value of this one field would score better."""
    values = try_fields(model)[column].values
    bar = model.log_odds(applicants)[:, 0] - _MATERIAL_GAIN
    improves = np.zeros(len(applicants), dtype=bool)
    # A few of the values settle it for most applicants.
    for tried in (values[::_FIRST_PASS_STEP], values):
        if len(rest := (~improves).nonzero()[0]):
            lowest = _log_odds_with(model, applicants[rest], column, tried).min(axis=1)
            improves[rest] = lowest < bar[rest]
    return improves


def _values_to_try(model: CreditModel, column: int) -> Floats:
    """Return the field's ordinary values in ascending order, then its special codes and null."""
    field = model.schema.fields[column]
    ordinary = np.arange(len(field.categories), dtype=np.float64)
    if field.minimum is not None and field.maximum is not None:
        ends = field.minimum, field.maximum
        amounts = np.concatenate(
            [ends, *(component.breakpoints(column) for component in model.components)]
        )
        ordinary = np.setdiff1d(amounts.clip(*ends), field.special_codes)
    if len(ordinary) > _MOST_VALUES:
        ordinary = ordinary[np.arange(_MOST_VALUES) * (len(ordinary) - 1) // (_MOST_VALUES - 1)]
    values = [*ordinary, *field.special_codes]
    return np.array([*values, math.nan] if field.nullable or not values else values)


def _spread(values: Floats, column: int) -> Floats:
    """Pick a value for each probe. A random generator's stream could change, and break replay."""
    fractions = (np.arange(_PROBE_APPLICANTS) / _PROBE_APPLICANTS + column * _GOLDEN_RATIO) % 1
    return values[(fractions * len(values)).astype(np.int64)]


def _log_odds_with(model: CreditModel, applicants: Floats, column: int, values: Floats) -> Floats:
    """Return (applicants, values): the log-odds when one field takes each value in turn."""
    blocks, log_odds = math.ceil(applicants.size * len(values) / _CELLS_A_BLOCK), []
    for block in np.array_split(applicants, blocks):
        tried = block.repeat(len(values), axis=0)
        tried[:, column] = np.tile(values, len(block))
        log_odds.append(model.log_odds(tried).reshape(len(block), len(values)))
    return np.concatenate(log_odds)


def _describe_best(field: Field, values: Floats, risks: Floats) -> SafestValues:
    is_best, is_null = risks <= risks.min() + _NEARLY_BEST, np.isnan(values)
    is_amount = ~is_null & ~np.isin(values, field.special_codes) & (field.kind == "number")
    best = float(values[risks.argmin()])
    return SafestValues(
        best=None if math.isnan(best) else best,
        ranges=_stretches(values[is_amount].tolist(), is_best[is_amount].tolist()),
        values=tuple(values[is_best & ~is_amount & ~is_null].tolist()),
        null=bool((is_best & is_null).any()),
    )


def _stretches(amounts: list[float], is_best: list[bool]) -> tuple[Range, ...]:
    """Join neighbouring best amounts. A stretch that reaches an end goes on beyond it."""
    runs = [list(run) for best, run in groupby(range(len(amounts)), is_best.__getitem__) if best]
    return tuple(
        (
            None if run[0] == 0 else amounts[run[0]],
            None if run[-1] == len(amounts) - 1 else amounts[run[-1]],
        )
        for run in runs
    )
