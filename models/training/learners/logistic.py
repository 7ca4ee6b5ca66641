"""Logistic regression on ranks, smoothed log-odds and flags."""

from collections.abc import Iterator, Sequence

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.estimators.logistic import fit_logistic, fit_multinomial
from riskplane.models.features.encodings import Encoding, smooth_encoding
from riskplane.models.parameters import Setting
from riskplane.models.terms.linear import LinearTerm
from riskplane.models.training.calibration import Calibration
from riskplane.models.training.learners.base import Learner, Path, Refit


class LogisticLearner(Learner):
    @property
    def patience(self) -> float:
        return 2

    def paths(self) -> list[Path]:
        return [self._path(settings) for settings in self.grid_by()]

    def refit(self, settings: Sequence[Setting], calibration: Calibration) -> Refit:
        (setting,) = settings
        encoding = smooth_encoding(self.sample)
        ((weights, intercept),) = _fit_in_turn(encoding, settings)
        term = LinearTerm.build(
            encoding.encoder, weights @ calibration.weights, self.sample.matrix, self.sample.weight
        )
        return Refit([term], calibration(intercept), setting)

    def _path(self, settings: Sequence[Setting]) -> Path:
        fits, unseen = [], []
        for split in self.splits:
            encoding = smooth_encoding(self.sample.take(split.train))
            fits.append(_fit_in_turn(encoding, settings))
            unseen.append(encoding.encoder.transform(self.sample.matrix[split.unseen]))
        for setting, *lines in zip(settings, *fits, strict=True):
            pairs = zip(unseen, lines, strict=True)
            yield (
                setting,
                [columns @ weights + intercept for columns, (weights, intercept) in pairs],
            )


def _fit_in_turn(
    encoding: Encoding, settings: Sequence[Setting]
) -> Iterator[tuple[Floats, Floats]]:
    """The weights and intercepts under each setting's C, each fit starting from the last."""
    columns, sample, line = encoding.training_columns(), encoding.sample, None
    for setting in settings:
        ridge = 1 / setting["C"]
        if sample.outputs > 1:
            yield fit_multinomial(columns, sample.outcome, sample.weight, ridge)
        else:
            line = fit_logistic(
                columns, sample.outcome, sample.weight, ridge, encoding.directions, start=line
            )
            yield line.coefficients[:, None], np.array([line.intercept])
