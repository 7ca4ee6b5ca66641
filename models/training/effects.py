"""What a model has learned, read from its exact contributions on a sample of training rows."""

import re

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.evaluation.fairness import AgeTest, age_test
from riskplane.models.evaluation.groups import AGE_BASES, ELDERLY_FROM, age_units, are_known_ages
from riskplane.models.fields.schema import Field
from riskplane.models.metrics.bins import Bins
from riskplane.models.parsing.column_names import protected_basis
from riskplane.models.report import EffectPoint
from riskplane.models.sampling.sample import Sample

_SAMPLED_ROWS = 1_500
_ROWS_TRIED_AT_EACH_AGE = 100


def describe_effects(
    model: CreditModel, sample: Sample, seed: int
) -> tuple[dict[str, float], dict[str, list[EffectPoint]]]:
    """Return each field's importance, the largest first, and its mean contribution by value."""
    drawn = _drawn(sample, _SAMPLED_ROWS, seed)
    contributions = model.risk(model.contributions(drawn.matrix))
    importance = np.average(np.abs(contributions), axis=0, weights=drawn.weight)
    order = np.argsort(-importance, kind="stable")
    names = model.schema.names
    return {names[field]: float(importance[field]) for field in order}, {
        names[field]: _effect_points(
            sample.fields[field], drawn.matrix[:, field], contributions[:, field], drawn.weight
        )
        for field in order
    }


def check_scored_age(model: CreditModel, sample: Sample, seed: int) -> AgeTest | None:
    """Run the 62-and-over test if the model scores an age. Of several ages, return the worst."""
    applicants = _drawn(sample, _ROWS_TRIED_AT_EACH_AGE, seed)
    tests = []
    for field, described in enumerate(sample.fields):
        if protected_basis(described.name) not in AGE_BASES:
            continue
        read_ages = _ages_of_numbers if described.kind == "number" else _ages_of_categories
        ages, values, weight = read_ages(described, sample.matrix[:, field], sample.weight)
        if len(ages):
            effects = _partial_dependence(values, model, applicants, field)
            tests.append(age_test(described.name, ages, effects, weight))
    return max(tests, key=lambda test: test.shortfall_log_odds or 0.0, default=None)


def _ages_of_numbers(field: Field, values: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the ages to compare, the field's value at each, and their weights (0 if unused)."""
    units_a_year = age_units(values) or np.nan
    years = values / units_a_year
    known = are_known_ages(years) & ~np.isin(values, field.special_codes)
    # Down to tenths, which bounds the ages to try and moves nobody across 62.
    held = np.floor(years[known] * 10) / 10
    between = np.arange(np.ceil(held.min()), held.max()) if len(held) else held
    between = between[~np.isin(between * units_a_year, field.special_codes)]
    ages = np.concatenate([held, between])
    return ages, ages * units_a_year, np.concatenate([weight[known], np.zeros(len(between))])


def _ages_of_categories(
    field: Field, values: Floats, weight: Floats
) -> tuple[Floats, Floats, Floats]:
    """Read ages from labels such as `47`, `25-34` or `60+`. Rows count at a band's first age."""
    ages: list[int] = []
    codes, weights = [], []
    for code, label in enumerate(field.categories):
        limits = [int(limit) for limit in re.findall(r"(?<![\d.])\d\d(?!\d)", label)]
        if limits and re.search(r"(?i)\+|>|over|above|older", label):
            limits.append(max(*limits, ELDERLY_FROM))
        elif limits and re.search(r"(?i)<(?!=)|under|below", label):
            limits = [limits[0] - 1]
        if limits:
            held, band = weight[values == code].tolist(), range(min(limits), max(limits) + 1)
            ages += [band[0]] * len(held) + list(band)
            codes += [code] * (len(held) + len(band))
            weights += held + [0.0] * len(band)
    return np.array(ages, float), np.array(codes, float), np.array(weights, float)


def _partial_dependence(
    values: Floats, model: CreditModel, applicants: Sample, field: int
) -> Floats:
    """Return each value's partial dependence: the same applicants are tried at every value."""

    def mean_risk(matrix: Floats) -> float:
        return float(np.average(model.risk(model.log_odds(matrix)), weights=applicants.weight))

    as_they_are, tried = mean_risk(applicants.matrix), applicants.matrix.copy()
    distinct, position = np.unique(values, return_inverse=True)
    effects = np.empty(len(distinct))
    for index, value in enumerate(distinct):
        tried[:, field] = value
        effects[index] = mean_risk(tried) - as_they_are
    return effects[position]


def _drawn(sample: Sample, most: int, seed: int) -> Sample:
    return sample.take(np.sort(np.random.default_rng(seed).permutation(len(sample))[:most]))


def _with_short_edges(bins: Bins) -> Bins:
    """Round the edges themselves, so that a short label is still a true one."""
    edges = {edge if edge in bins.values else _shortened(edge) for edge in bins.edges}
    return bins.model_copy(update={"edges": tuple(sorted(edges))})


def _shortened(number: float) -> float:
    """Round to five significant digits, or to the whole number if that has more."""
    return float(f"{number:.5g}" if abs(number) < 1e5 else f"{number:.0f}")


def _effect_points(
    field: Field, values: Floats, effect: Floats, weight: Floats
) -> list[EffectPoint]:
    bins = _with_short_edges(Bins.of_field(field, values))
    assigned, labels = bins.assign(values), bins.labels(field.categories)
    weights = np.bincount(assigned, weight, bins.size)
    sums = np.bincount(assigned, weight * effect, bins.size)
    return [
        EffectPoint(
            label=labels[index],
            share=weights[index] / weights.sum(),
            log_odds=sums[index] / weights[index],
        )
        for index in bins.reading_order(field.special_codes)
        if weights[index] > 0
    ]
