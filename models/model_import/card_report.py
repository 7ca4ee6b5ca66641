"""An imported card's bins, read back from its term, with a data set's counts in each."""

import numpy as np

from riskplane.models.binning.field_bins import FieldBins
from riskplane.models.components.linear import LinearComponent
from riskplane.models.credit_model import CreditModel
from riskplane.models.encoding.encoder import EncodedColumn, Encoder
from riskplane.models.fields.bin_layout import BinLayout
from riskplane.models.fields.schema import Field
from riskplane.models.report import Scorecard, ScorecardBin
from riskplane.models.sampling.sample import Sample


def describe_card(model: CreditModel, sample: Sample) -> Scorecard | None:
    """None unless the model is a sum of steps, with one column for each field."""
    term = model.terms[0] if len(model.terms) == 1 else None
    if not isinstance(term, LinearComponent) or model.grades:
        return None
    columns, fields = term.encoder.columns, {}
    if sorted(term.encoder.fields) != list(range(len(sample.fields))):
        return None
    for column, weight in zip(columns, term.weights[:, 0], strict=True):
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
        fields[field.name] = [
            ScorecardBin(
                **one.model_dump(exclude={"defaults", "woe"}),
                default_rate=one.default_rate,
                weight_of_evidence=one.woe,
                log_odds=own,
            )
            for one, own in zip(
                bins.evidence(*sample.population.tallies(column.field)).bins, log_odds, strict=True
            )
        ]
    return Scorecard(
        intercept=model.intercept[0],
        fields=fields,
        population_default_rate=sample.population_default_rate,
    )


def _layout(field: Field, column: EncodedColumn) -> BinLayout | None:
    """Not validated, since an incumbent may have more bins than an analyst may state."""
    if field.kind == "number" and set(column.exact) <= set(field.special_codes):
        return BinLayout.model_construct(edges=column.knots.tolist())
    if len(column.knots):
        return None
    groups: dict[float, list[float | str | None]] = {}
    for value, points in column.exact.items():
        if (label := field.value_of(value)) is not None:
            groups.setdefault(points, []).append(label)
    return BinLayout.model_construct(groups=list(groups.values()))
