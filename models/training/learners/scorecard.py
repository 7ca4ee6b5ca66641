"""A points scorecard: logistic regression on weight-of-evidence bins.

No coefficient may be negative, so a riskier bin never earns more points, however alike two
fields are.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace

from riskplane.models.explain.linear import LinearTerm
from riskplane.models.features.binning import Bin, Binning
from riskplane.models.features.encodings import FEW_CATEGORIES, Encoding, Feature
from riskplane.models.features.sample import Sample
from riskplane.models.features.transforms import cross_fitted
from riskplane.models.parameters import Setting
from riskplane.models.report import Scorecard, ScorecardBin
from riskplane.models.training.calibration import Calibration
from riskplane.models.training.learners.base import Path, Refit
from riskplane.models.training.learners.logistic import LogisticLearner


class ScorecardLearner(LogisticLearner):
    def paths(self) -> list[Path]:
        return [self._path(settings) for settings in self.grid_by(*asdict(Binning()))]

    def refit(self, settings: Sequence[Setting], calibration: Calibration) -> Refit:
        refit = super().refit(settings, calibration)
        (term,) = refit.terms
        assert isinstance(term, LinearTerm)
        binning = _binning(refit.parameters)
        fields = {
            described.name: [
                _scored(one, term.weights[field, 0]) for one in binning.learn(self.sample, field)[1]
            ]
            for field, described in enumerate(self.sample.fields)
        }
        return replace(
            refit,
            parameters=asdict(binning) | refit.parameters,
            scorecard=Scorecard(intercept=refit.intercept[0], fields=fields),
        )

    def _encode(self, sample: Sample, setting: Setting) -> Encoding:
        learn = _binning(setting).column
        features = []
        for field, described in enumerate(sample.fields):
            many = len(described.categories) > FEW_CATEGORIES
            values = cross_fitted(learn, sample, field) if many else None
            features.append(Feature(learn(sample, field), direction=1, training_values=values))
        return Encoding(sample, features)


def _binning(setting: Setting) -> Binning:
    return Binning(**{name: value for name, value in setting.items() if name != "C"})


def _scored(one: Bin, coefficient: float) -> ScorecardBin:
    return ScorecardBin(
        label=one.label,
        rows=one.rows,
        default_rate=one.defaults / one.rows if one.rows else None,
        weight_of_evidence=-one.log_odds,
        log_odds=coefficient * one.log_odds,
    )
