"""A points scorecard: logistic regression on weight-of-evidence bins, then refined bin by bin.

No coefficient may be negative and the refinement keeps the bins' order, so a riskier bin never
earns more points, however alike two fields are.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.estimators.logistic import fit_logistic
from riskplane.models.estimators.points import BinnedColumns, Curve
from riskplane.models.features.binning import Bin, Binning
from riskplane.models.features.encoder import EncodedColumn, Encoder
from riskplane.models.features.encodings import FEW_CATEGORIES, Encoding, Feature
from riskplane.models.features.sample import Sample
from riskplane.models.features.shape_finding import find_shape
from riskplane.models.features.shapes import Shape
from riskplane.models.features.transforms import cross_fitted, mapped
from riskplane.models.parameters import Setting
from riskplane.models.report import Scorecard, ScorecardBin
from riskplane.models.terms.linear import LinearTerm
from riskplane.models.training.calibration import Calibration
from riskplane.models.training.learners.base import Learner, Path, Refit
from riskplane.models.training.shaping import find_shapes

_BINNING = {
    name: getattr(Binning(), name) for name in ("max_bins", "min_bin_share", "min_chi_square")
}


class ScorecardLearner(Learner):
    @property
    def patience(self) -> float:
        return 2

    def paths(self) -> list[Path]:
        return [self._path(settings) for settings in self.grid_by(*_BINNING)]

    def refit(self, settings: Sequence[Setting], calibration: Calibration) -> Refit:
        (setting,) = settings
        binning = _binning(setting)
        shapes = find_shapes(self.sample)
        encoding = _encode(self.sample, shapes, binning)
        ((curves, intercept),) = _fit_in_turn(encoding, settings)
        encoder = Encoder(list(map(mapped, encoding.encoder.columns, curves)))
        weights = np.full((len(curves), 1), calibration.slope)
        term = LinearTerm.build(encoder, weights, self.sample.matrix, self.sample.weight)
        fields = {
            described.name: [
                _scored(one, calibration.slope * float(curves[field](np.array(one.log_odds))))
                for one in binning.learn(self.sample, field, shapes[field])[1]
            ]
            for field, described in enumerate(self.sample.fields)
        }
        shift = calibration(np.array([intercept]))
        card = Scorecard(intercept=shift[0], fields=fields)
        return Refit([term], shift, _BINNING | setting, scorecard=card)

    def _path(self, settings: Sequence[Setting]) -> Path:
        by_split = []
        for split in self.splits:
            binning = _binning(settings[0]).for_share(self.share_of(split))
            sample = self.sample.take(split.train)
            encoding = _encode(sample, find_shapes(sample), binning)
            by_split.append(_margins(encoding, settings, self.sample.matrix[split.unseen]))
        for setting, *margins in zip(settings, *by_split, strict=True):
            yield setting, margins


def _binning(setting: Setting) -> Binning:
    return Binning(**{name: setting.get(name, usual) for name, usual in _BINNING.items()})


def _encode(sample: Sample, shapes: Sequence[Shape], binning: Binning) -> Encoding:
    def learn(rows: Sample, field: int) -> EncodedColumn:
        return binning.learn(rows, field, find_shape(rows, field))[0]

    features = []
    for field, shape in enumerate(shapes):
        column, _ = binning.learn(sample, field, shape)
        many = len(column.exact) - len(sample.fields[field].special_codes) > FEW_CATEGORIES
        values = cross_fitted(learn, sample, field) if many else None
        features.append(Feature(column, direction=1, training_values=values))
    return Encoding(sample, features)


def _fit_in_turn(
    encoding: Encoding, settings: Sequence[Setting]
) -> Iterator[tuple[list[Curve], float]]:
    """The fields' curves and the intercept under each setting, each fit starting from the last."""
    columns, line = encoding.training_columns(), None
    rows = columns, encoding.sample.outcome, encoding.sample.weight
    binned = BinnedColumns(*rows)
    for setting in settings:
        line = fit_logistic(*rows, 1 / setting["C"], encoding.directions, start=line)
        yield binned.refine(line, setting["bin_ridge"]), line.intercept


def _margins(encoding: Encoding, settings: Sequence[Setting], unseen: Floats) -> Iterator[Floats]:
    columns = encoding.columns(unseen).T
    for curves, intercept in _fit_in_turn(encoding, settings):
        points = [curve(column) for curve, column in zip(curves, columns, strict=True)]
        yield intercept + np.sum(points, axis=0)[:, None]


def _scored(one: Bin, log_odds: float) -> ScorecardBin:
    return ScorecardBin(
        label=one.label,
        rows=one.rows,
        default_rate=one.defaults / one.rows if one.rows else None,
        weight_of_evidence=-one.log_odds,
        log_odds=log_odds,
    )
