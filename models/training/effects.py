"""What a model has learned, read from its exact contributions on a sample of training rows."""

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.credit_model import CreditModel
from riskplane.models.evaluation.bins import Bins
from riskplane.models.evaluation.fairness import AgeTest, age_test
from riskplane.models.evaluation.groups import AGE_EDGES
from riskplane.models.features.names import protected_basis
from riskplane.models.features.sample import Sample
from riskplane.models.features.schema import Field
from riskplane.models.report import EffectPoint

_SAMPLED_ROWS = 1_500
_ROWS_PER_AGE_BAND = 100


def describe_effects(
    model: CreditModel, sample: Sample, seed: int
) -> tuple[dict[str, float], dict[str, list[EffectPoint]]]:
    """Each field's importance, the largest first, and its mean contribution by value."""
    drawn = sample.take(_draw(np.arange(len(sample)), _SAMPLED_ROWS, seed))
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
    """The 62-and-over test, if the model scores an age in years."""
    for field, described in enumerate(sample.fields):
        in_years = isinstance(described.example, float) and 16 <= described.example <= 100
        if in_years and protected_basis(described.name) == "age":
            ages = sample.matrix[:, field]
            known = ~np.isnan(ages) & ~np.isin(ages, described.special_codes)
            band = np.where(known, np.searchsorted(AGE_EDGES, ages, side="right"), -1)
            # Drawn band by band, since a plain sample can miss the few oldest applicants.
            bands = (np.flatnonzero(band == index) for index in range(len(AGE_EDGES) + 1))
            rows = np.concatenate([_draw(members, _ROWS_PER_AGE_BAND, seed) for members in bands])
            contributions = model.risk(model.contributions(sample.matrix[rows]))[:, field]
            return age_test(described.name, ages[rows], contributions, sample.weight[rows])
    return None


def _draw(rows: Integers, most: int, seed: int) -> Integers:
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
