"""What a version says of its scorecard. Every count and statistic is of real outcomes."""

from collections.abc import Sequence

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.estimators.logistic import Line
from riskplane.models.fields.shapes import Shape
from riskplane.models.metrics.collinearity import correlations, variance_inflation
from riskplane.models.report import CardField, DroppedField, Scorecard, ScorecardBin
from riskplane.models.training.card import Card
from riskplane.models.wording import listed

_SAMPLED_ROWS = 50_000
_HIGH_CORRELATION = 0.4


def describe_card(card: Card, by_bin: Sequence[Floats], line: Line) -> Scorecard:
    """Describe the card. `by_bin` and `line` hold the chosen fields' final log-odds."""
    sample, names = card.sample.observed().population, [field.name for field in card.sample.fields]
    evidence = [one.bins.evidence(*sample.tallies(at)) for at, one in enumerate(card.binned)]
    some = sample.take(np.random.default_rng(0).permutation(len(sample))[:_SAMPLED_ROWS])
    with_the_card = correlations(card.all_fields.columns(some.matrix), some.weight, card.chosen)
    among = with_the_card[card.chosen]
    on_it = [names[at] for at in card.chosen]
    fields, statistics = {}, {}
    for at, log_odds, coefficient, inflation, row in zip(
        card.chosen, by_bin, line.coefficients, variance_inflation(among), among, strict=True
    ):
        fields[names[at]] = [
            ScorecardBin(
                **one.model_dump(exclude={"defaults", "woe"}),
                default_rate=one.default_rate,
                weight_of_evidence=one.woe,
                log_odds=own,
            )
            for one, own in zip(evidence[at].bins, log_odds, strict=True)
        ]
        statistics[names[at]] = CardField(
            bins=card.binned[at].bins.layout,
            information_value=evidence[at].information_value,
            coefficient=coefficient,
            variance_inflation=inflation,
            correlations=dict(zip(on_it, row.tolist(), strict=True)),
        )
    dropped = {
        field.name: DroppedField(
            why=_why_dropped(card, at, dict(zip(on_it, with_the_card[at], strict=True))),
            information_value=evidence[at].information_value,
        )
        for at, field in enumerate(sample.fields)
        if at not in card.chosen
    }
    return Scorecard(
        intercept=line.intercept,
        fields=fields,
        statistics=statistics,
        dropped=dropped,
        population_default_rate=card.sample.population_default_rate,
    )


def own_shapes(card: Card) -> dict[str, Shape]:
    """Return the chosen fields' shapes. Bands and stated groups are ordered by their points."""
    shapes = {}
    for at in card.chosen:
        binned, shape, field = card.binned[at], card.shapes[at], card.sample.fields[at]
        if binned.is_the_fields_shape:
            shape = shape if binned.bins.edges is None else binned.shape
        elif shape.shape != "free":
            values = np.arange(len(field.categories), dtype=np.float64)
            values = values if field.categories else card.sample.tallies(at)[0].values
            values = values[np.argsort(card.log_odds[at][binned.bins.of(values)], kind="stable")]
            order = [field.value_of(value) for value in values.tolist()]
            shape = Shape(shape="ordered", order=order, weak=shape.weak or shape.shape == "unused")
        shapes[field.name] = shape
    return shapes


def _why_dropped(card: Card, field: int, with_the_card: dict[str, float]) -> str:
    if set(with_the_card) <= set(card.sample.stated_bins) and len(card.chosen) >= card.most_fields:
        return "the card holds only the fields whose bins were given"
    closest = max(with_the_card, key=with_the_card.__getitem__)
    if (correlation := with_the_card[closest]) >= _HIGH_CORRELATION:
        return f"it adds little beside {listed([closest])} (correlation {correlation:.2f})"
    if np.ptp(card.log_odds[field]) < 1e-9:
        return "it has no real trend"
    if len(card.chosen) >= card.most_fields:
        return f"it adds less than the {card.most_fields} fields that fill the card"
    return "it adds no more than chance to the card's fields"
