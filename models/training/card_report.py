"""What a version says of its scorecard. Every count and statistic is of real outcomes."""

from collections.abc import Sequence

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.binning.field_bins import Evidence, FieldBins
from riskplane.models.components.linear import LinearComponent
from riskplane.models.credit_model import CreditModel
from riskplane.models.encoding.encoder import EncodedColumn, Encoder
from riskplane.models.estimators.logistic import Line
from riskplane.models.fields.bin_layout import BinLayout
from riskplane.models.fields.schema import Field
from riskplane.models.fields.shapes import Shape
from riskplane.models.metrics.collinearity import correlations, variance_inflation
from riskplane.models.report import CardField, DroppedField, Scorecard, ScorecardBin
from riskplane.models.sampling.sample import Sample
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
        fields[names[at]] = _scorecard_bins(evidence[at], log_odds)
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


def describe_imported_card(model: CreditModel, sample: Sample) -> Scorecard | None:
    """Return the scorecard, or None unless the model is a sum of one step function a field."""
    component = model.components[0] if len(model.components) == 1 else None
    if not isinstance(component, LinearComponent):
        return None
    model.output.require_pd("it cannot be a scorecard")
    columns, fields = component.encoder.columns, {}
    if sorted(component.encoder.fields) != list(range(len(sample.fields))):
        return None
    for column, weight in zip(columns, component.weights[:, 0], strict=True):
        field = sample.fields[column.field]
        if column.mode != "steps" or (layout := _layout(field, column)) is None:
            return None
        bins = FieldBins(field, layout)
        # A value for every bin: below the first edge, on each edge, each code, and null.
        tried = [-np.inf, *column.knots, *column.exact, *field.special_codes, np.nan]
        tried += [np.nextafter(edge, np.inf) for edge in column.knots if edge in column.exact]
        matrix = np.zeros((len(tried), column.field + 1))
        matrix[:, -1] = tried
        log_odds = np.zeros(bins.count)
        log_odds[bins.of(matrix[:, -1])] = weight * Encoder([column]).transform(matrix)[:, 0]
        evidence = bins.evidence(*sample.population.tallies(column.field))
        fields[field.name] = _scorecard_bins(evidence, log_odds)
    return Scorecard(
        intercept=model.intercept[0],
        fields=fields,
        population_default_rate=sample.population_default_rate,
    )


def _layout(field: Field, column: EncodedColumn) -> BinLayout | None:
    """Skip validation, since an imported card may have more bins than an analyst may state."""
    if field.kind == "number" and set(column.exact) <= set(field.special_codes):
        return BinLayout.model_construct(edges=column.knots.tolist())
    if len(column.knots):
        return None
    groups: dict[float, list[float | str | None]] = {}
    for value, points in column.exact.items():
        if (label := field.value_of(value)) is not None:
            groups.setdefault(points, []).append(label)
    return BinLayout.model_construct(groups=list(groups.values()))


def _scorecard_bins(evidence: Evidence, log_odds: Floats) -> list[ScorecardBin]:
    return [
        ScorecardBin(
            **one.model_dump(exclude={"defaults", "woe"}),
            default_rate=one.default_rate,
            weight_of_evidence=one.woe,
            log_odds=own,
        )
        for one, own in zip(evidence.bins, log_odds, strict=True)
    ]
