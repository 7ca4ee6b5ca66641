"""What a model has learned, read from its exact contributions on a sample of training rows."""

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.credit_model import CreditModel
from riskplane.models.evaluation.bins import Bins
from riskplane.models.evaluation.fairness import AgeTest, age_test
from riskplane.models.evaluation.groups import AGE_BASES, age_units, are_known_ages
from riskplane.models.features.names import protected_basis
from riskplane.models.features.sample import Sample
from riskplane.models.features.schema import Field
from riskplane.models.report import EffectPoint

_SAMPLED_ROWS = 1_500
_ROWS_TRIED_AT_EACH_AGE = 100


def describe_effects(
    model: CreditModel, sample: Sample, seed: int
) -> tuple[dict[str, float], dict[str, list[EffectPoint]]]:
    """Each field's importance, the largest first, and its mean contribution by value."""
    drawn = sample.take(_draw(len(sample), _SAMPLED_ROWS, seed))
    contributions = model.risk(model.contributions(drawn.matrix))
    importance = np.average(np.abs(contributions), axis=0, weights=drawn.weight)
    order = np.argsort(-importance, kind="stable")
    names = model.schema.names
    return {names[field]: float(importance[field]) for field in order}, {
        names[field]: _points(
            sample.fields[field], drawn.matrix[:, field], contributions[:, field], drawn.weight
        )
        for field in order
    }


def check_scored_age(model: CreditModel, sample: Sample, seed: int) -> AgeTest | None:
    """The 62-and-over test, if the model scores an age. Of several, the one that does worst."""
    applicants = sample.take(_draw(len(sample), _ROWS_TRIED_AT_EACH_AGE, seed))
    tests = [
        _test_age(model, sample, applicants, field, units)
        for field, described in enumerate(sample.fields)
        if described.kind == "number"
        and protected_basis(described.name) in AGE_BASES
        and (units := age_units(sample.matrix[:, field]))
    ]
    return max(tests, key=lambda test: test.shortfall_log_odds or 0.0, default=None)


def _test_age(
    model: CreditModel, sample: Sample, applicants: Sample, field: int, units_a_year: float
) -> AgeTest:
    """The same applicants are tried at every age, so that nothing else sets two ages apart."""
    values, codes = sample.matrix[:, field], sample.fields[field].special_codes
    years = values / units_a_year
    known = are_known_ages(years) & ~np.isin(values, codes)
    # Down to tenths, which bounds the ages to try and moves nobody across 62.
    held = np.floor(years[known] * 10) / 10
    between = np.arange(np.ceil(held.min()), held.max()) if len(held) else held
    between = between[~np.isin(between * units_a_year, codes)]
    ages = np.concatenate([held, between])
    weight = np.concatenate([sample.weight[known], np.zeros(len(between))])

    def mean_risk(matrix: Floats) -> float:
        return float(np.average(model.risk(model.log_odds(matrix)), weights=applicants.weight))

    as_they_are, tried = mean_risk(applicants.matrix), applicants.matrix.copy()
    distinct, position = np.unique(ages, return_inverse=True)
    effects = np.empty(len(distinct))
    for index, age in enumerate(distinct):
        tried[:, field] = age * units_a_year
        effects[index] = mean_risk(tried) - as_they_are
    return age_test(sample.fields[field].name, ages, effects[position], weight)


def _draw(rows: int, most: int, seed: int) -> Integers:
    return np.sort(np.random.default_rng(seed).permutation(rows)[:most])


def _points(field: Field, values: Floats, effect: Floats, weight: Floats) -> list[EffectPoint]:
    if field.kind == "category":
        bins = Bins.of_categories(values)
    else:
        bins = Bins.of_numbers(values, field.special_codes)
    assigned, labels = bins.assign(values), bins.labels(field.categories)
    weights = np.bincount(assigned, weight, bins.size)
    sums = np.bincount(assigned, weight * effect, bins.size)
    return [
        EffectPoint(
            label=labels[index],
            share=weights[index] / weights.sum(),
            log_odds=sums[index] / weights[index],
        )
        for index in bins.reading_order()
        if weights[index] > 0
    ]
