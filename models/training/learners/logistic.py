"""Logistic regression on ranks, smoothed log-odds and flags."""

from collections.abc import Iterable, Iterator, Sequence

from riskplane.models.arrays import Floats
from riskplane.models.components.linear import LinearComponent
from riskplane.models.encoding.encodings import Encoding, smooth_encoding
from riskplane.models.parameters import Setting
from riskplane.models.training.calibration import Calibration
from riskplane.models.training.learners.base import Learner, Path, Refit
from riskplane.models.training.links import FITTERS


class LogisticLearner(Learner):
    patience = 2

    def paths(self) -> list[Path]:
        return [self._path(settings) for settings in self.grid_by()]

    def refit(self, settings: Sequence[Setting], calibration: Calibration) -> Refit:
        (setting,) = settings
        encoding = smooth_encoding(self.sample)
        ((weights, intercept),) = fit_in_turn(encoding, settings)
        component = LinearComponent.build(
            encoding.encoder, weights @ calibration.weights, self.sample.matrix, self.sample.weight
        )
        return Refit([component], calibration(intercept), setting)

    def _path(self, settings: Sequence[Setting]) -> Path:
        encodings = (smooth_encoding(self.training_rows(split)) for split in self.splits)
        unseen = (self.sample.matrix[split.unseen] for split in self.splits)
        return logistic_path(encodings, unseen, settings)


def logistic_path(
    encodings: Iterable[Encoding], unseen: Iterable[Floats], settings: Sequence[Setting]
) -> Path:
    """Fit each split on the encoding of its training rows, and predict its unseen matrix."""
    fits, columns = [], []
    for encoding, matrix in zip(encodings, unseen, strict=True):
        fits.append(fit_in_turn(encoding, settings))
        columns.append(encoding.columns(matrix))
    for setting, *lines in zip(settings, *fits, strict=True):
        pairs = zip(columns, lines, strict=True)
        yield setting, [own @ weights + intercept for own, (weights, intercept) in pairs]


def fit_in_turn(encoding: Encoding, settings: Sequence[Setting]) -> Iterator[tuple[Floats, Floats]]:
    """Yield the weights and intercepts under each setting's C."""
    sample, ridges = encoding.sample, (1 / setting["C"] for setting in settings)
    fitter = FITTERS[sample.output.link]
    return fitter.regressions(encoding.training_columns(), sample, ridges, encoding.directions)
