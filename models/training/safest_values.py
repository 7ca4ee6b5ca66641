"""Where each field of a fitted model is at its best.

The shape says which end is safest, even for a model that does not keep it. From there the plateau
takes in the values that hardly anyone betters, and those that the model scores no differently.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping

import numpy as np
from scipy.optimize import isotonic_regression

from riskplane.models.arrays import Floats
from riskplane.models.credit_model import CreditModel
from riskplane.models.features.ranges import Range
from riskplane.models.features.safest import SafestValues
from riskplane.models.features.sample import Sample, Tally
from riskplane.models.features.shapes import Shape

_PROBE_ROWS = 32
_SAME_LOG_ODDS = 1e-3  # 0.03 points on the default scale
_HARDLY_ANYONE = 0.02
_BINS_WITHOUT_A_SHAPE = 8
_SURE_Z = 2.0


def with_shapes(
    model: CreditModel, shapes: Mapping[str, Shape], sample: Sample, seed: int
) -> CreditModel:
    """The same model, knowing its fields' shapes and safest values. A rating model has neither."""
    if not shapes:
        return model
    probes = sample.matrix[np.random.default_rng(seed).permutation(len(sample))[:_PROBE_ROWS]]
    safest = {
        name: _Finder(model, probes, sample, field).safest(shapes[name])
        for field, name in enumerate(model.schema.names)
    }
    return CreditModel(model.schema, model.terms, model.intercept, model.grades, shapes, safest)


class _Finder:
    """Tries values of one field on the same few applicants."""

    def __init__(self, model: CreditModel, probes: Floats, sample: Sample, field: int) -> None:
        self._model, self._probes, self._position = model, probes.copy(), field
        self._field, self._mean_rate = sample.fields[field], sample.mean_risk
        self._ordinary, self._odd = sample.tallies(field)

    def safest(self, shape: Shape) -> SafestValues:
        if shape.shape in ("unused", "free") or len(self._ordinary.values) < 2:
            return self._by_the_model_alone()
        runs = [run for run in shape.climbs(self._field, self._ordinary.values) if len(run)]
        plateaus = [self._plateau(run) for run in runs]
        risks = [self._risk(plateau[-1]) for plateau in plateaus]
        best, bar = plateaus[int(np.argmin(risks))][0], min(risks) + _SAME_LOG_ODDS
        if shape.shape == "peak":  # of its two ends, one may be much the worse
            plateaus = [end for end, risk in zip(plateaus, risks, strict=True) if risk <= bar]
        held = np.concatenate(plateaus)
        odd = [
            value
            for at, value in enumerate(self._odd.values.tolist())
            if self._risk(value) <= bar or self._defaults_as_rarely(at, self._tally(held))
        ]
        if shape.shape == "ordered":
            return _describe(best, [], [*held, *odd])
        return _describe(best, [held] if shape.shape == "valley" else plateaus, odd, self._ordinary)

    def _plateau(self, run: Floats) -> Floats:
        """The first values of a run, along which PD rises."""
        tally = self._tally(run)
        safer = (np.cumsum(tally.weight) - tally.weight) / self._ordinary.weight.sum()
        start = int(np.searchsorted(safer, _HARDLY_ANYONE, side="right"))
        # The model may be flat for the probes and not for everyone, so stop where risk is average.
        rates = isotonic_regression(tally.risk / tally.weight, weights=tally.weight).x
        stop = max(start, int(np.searchsorted(rates, self._mean_rate, side="right")))
        at_its_best = self._log_odds(run[start - 1])

        def differs(value: float) -> bool:
            return bool(np.abs(self._log_odds(value) - at_its_best).max() > _SAME_LOG_ODDS)

        return run[: bisect_left(run, True, start, stop, key=differs)]

    def _by_the_model_alone(self) -> SafestValues:
        """With no shape to go by: the values that it scores best, among a spread of them."""
        ordinary = self._ordinary
        if len(ordinary.values):
            ordinary = ordinary.pooled(ordinary.quantile_bins(_BINS_WITHOUT_A_SHAPE))
        tried = np.concatenate([ordinary.values, self._odd.values])
        risks = np.array([self._risk(value) for value in tried])
        return _describe(tried[risks.argmin()], [], tried[risks <= risks.min()].tolist())

    def _defaults_as_rarely(self, odd_value: int, plateau: Tally) -> bool:
        """Whether its rate is surely below the average, and not surely above the plateau's."""
        rows, plateau_rows = self._odd.weight[odd_value], plateau.weight.sum()
        rate = self._odd.risk[odd_value] / rows
        margin = _SURE_Z * math.sqrt(self._mean_rate * (1 - self._mean_rate))
        return bool(
            rate < self._mean_rate - margin / math.sqrt(rows)
            and rate - plateau.risk.sum() / plateau_rows
            < margin * math.sqrt(1 / rows + 1 / plateau_rows)
        )

    def _tally(self, values: Floats) -> Tally:
        """A turn that no row holds counts as its neighbour."""
        known = self._ordinary.values
        return self._ordinary[np.searchsorted(known, values).clip(max=len(known) - 1)]

    def _log_odds(self, value: float) -> Floats:
        self._probes[:, self._position] = value
        return self._model.log_odds(self._probes)[:, 0]

    def _risk(self, value: float) -> float:
        return float(self._log_odds(value).mean())


def _describe(
    best: float, stretches: list[Floats], values: list[float], ordinary: Tally | None = None
) -> SafestValues:
    """A stretch of amounts that reaches an end of the `ordinary` ones goes on beyond it."""
    ranges: list[Range] = []
    for stretch in stretches:
        assert ordinary is not None
        low, high = stretch.min(), stretch.max()
        ranges.append(
            (
                None if low <= ordinary.values[0] else low,
                None if high >= ordinary.values[-1] else high,
            )
        )
    if len(stretches) == 2 and stretches[0].max() >= stretches[1].min():  # they meet at the peak
        ranges = [(None, None)]
    return SafestValues(
        best=None if math.isnan(best) else best,
        ranges=tuple(ranges),
        values=tuple(sorted(value for value in values if not math.isnan(value))),
        null=any(map(math.isnan, values)),
    )
