"""A points scorecard: logistic regression on weight-of-evidence bins, then refined bin by bin.

No coefficient may be negative and the refinement keeps the bins' order, so a riskier bin never
earns more points, however alike two fields are.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.estimators.logistic import Line, fit_logistic
from riskplane.models.estimators.points import BinnedColumns, Curve
from riskplane.models.features.binning import Binning
from riskplane.models.features.encoder import Encoder
from riskplane.models.features.transforms import mapped
from riskplane.models.parameters import Setting
from riskplane.models.terms.linear import LinearTerm
from riskplane.models.training.calibration import Calibration
from riskplane.models.training.card import MOST_FIELDS, Card
from riskplane.models.training.card_report import describe_card, own_shapes
from riskplane.models.training.learners.base import Learner, Path, Refit

_BINNING = {
    name: getattr(Binning(), name) for name in ("max_bins", "min_bin_share", "min_chi_square")
}
_LAYOUT = _BINNING | {"max_fields": MOST_FIELDS}


class ScorecardLearner(Learner):
    @property
    def patience(self) -> float:
        return 2

    def paths(self) -> list[Path]:
        return [self._path(settings) for settings in self.grid_by(*_LAYOUT)]

    def refit(self, settings: Sequence[Setting], calibration: Calibration) -> Refit:
        setting, slope = _LAYOUT | settings[0], calibration.slope
        card = Card(self.sample, _binning(setting), setting["max_fields"])
        ((curves, line),) = _fit_in_turn(card, settings)
        encoder = Encoder(list(map(mapped, card.encoding.encoder.columns, curves)))
        weights = np.full((len(curves), 1), slope)
        term = LinearTerm.build(encoder, weights, self.sample.matrix, self.sample.weight)
        by_bin = [
            slope * curve(card.log_odds[field])
            for field, curve in zip(card.chosen, curves, strict=True)
        ]
        shift = calibration(np.array([line.intercept]))
        described = describe_card(card, by_bin, Line(slope * line.coefficients, shift[0]))
        return Refit([term], shift, setting, described, shapes=own_shapes(card))

    def _path(self, settings: Sequence[Setting]) -> Path:
        by_split, layout = [], _LAYOUT | settings[0]
        for split in self.splits:
            binning = _binning(layout).for_share(self.share_of(split))
            card = Card(self.training_rows(split), binning, layout["max_fields"])
            by_split.append(_margins(card, settings, self.sample.matrix[split.unseen]))
        for setting, *margins in zip(settings, *by_split, strict=True):
            yield setting, margins


def _binning(setting: Setting) -> Binning:
    return Binning(**{name: setting[name] for name in _BINNING})


def _fit_in_turn(card: Card, settings: Sequence[Setting]) -> Iterator[tuple[list[Curve], Line]]:
    """The fields' curves and the regression under each setting, each starting from the last."""
    encoding, line = card.encoding, None
    rows = encoding.training_columns(), card.sample.outcome, card.sample.weight
    binned = BinnedColumns(*rows)
    for setting in settings:
        line = fit_logistic(*rows, 1 / setting["C"], encoding.directions, start=line)
        yield binned.refine(line, setting["bin_ridge"]), line


def _margins(card: Card, settings: Sequence[Setting], unseen: Floats) -> Iterator[Floats]:
    columns = card.encoding.columns(unseen).T
    for curves, line in _fit_in_turn(card, settings):
        points = [curve(column) for curve, column in zip(curves, columns, strict=True)]
        yield line.intercept + np.sum(points, axis=0)[:, None]
