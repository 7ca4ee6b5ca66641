"""Any of the SVMs: planes in a kernel's space, calibrated together."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pkgutil import resolve_name

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.components.kernel import KernelComponent
from riskplane.models.components.linear import LinearComponent
from riskplane.models.encoding.encodings import Encoding, smooth_encoding
from riskplane.models.errors import InputError
from riskplane.models.estimators.search import margins_over_grid
from riskplane.models.estimators.svm_base import BaseSVM
from riskplane.models.parameters import Setting
from riskplane.models.sampling.sample import Sample
from riskplane.models.training.calibration import Calibration, calibrate_planes
from riskplane.models.training.learners.base import Learner, Path, Refit
from riskplane.models.training.links import TuningOutcomes

# Distances lose their meaning among many weak fields, and reasons cost the square of their count.
_MOST_KERNEL_FIELDS = 32


class SvmLearner(Learner):
    def calibrate(self, margins: Floats, rows: TuningOutcomes) -> Calibration:
        return calibrate_planes(margins, rows)

    def paths(self) -> list[Path]:
        groups = self.grid_by("gamma")
        if self.fixed.get("kernel") == "linear":
            groups = groups[:1]
        return [self._path(self._allowed(settings)) for settings in groups]

    def refit(self, settings: Sequence[Setting], calibration: Calibration) -> Refit:
        (setting,) = settings
        sample, encoding = self.sample, self._encode(self.sample)
        model = self._estimator(setting).fit(
            encoding.training_columns(), sample.outcome, sample.weight
        )
        planes = model.expansion_
        weights = planes.weights @ calibration.weights
        encoder, rows = encoding.encoder, (sample.matrix, sample.weight)
        component = (
            LinearComponent.build(encoder, weights, *rows)
            if planes.landmarks is None
            else KernelComponent.build(encoder, planes.landmarks, planes.gamma, weights, *rows)
        )
        shift, discounts = calibration(planes.intercepts), getattr(model, "discount_", None)
        return Refit([component], shift, model.get_params(), discounts=discounts)

    def _estimator(self, setting: Setting) -> BaseSVM:
        # The landmarks are stored in the artifact, so they must be centres and never applicants'
        # rows.
        estimator = resolve_name(f"riskplane.models.estimators.{self.algorithm.estimator}")
        return estimator(landmarks="centres", random_state=self.seed, **setting)

    def _allowed(self, settings: list[Setting]) -> list[Setting]:
        """Leave out searched values that clash with the caller's, unless all of them do."""
        allowed = []
        for setting in settings:
            with suppress(InputError):
                self._estimator(setting).check_parameters()
                allowed.append(setting)
        return allowed or settings

    def _encode(self, sample: Sample) -> Encoding:
        """Encode at a total variance of 1, so that gamma and the costs suit any table."""
        encoding = smooth_encoding(sample)
        if len(sample.fields) > _MOST_KERNEL_FIELDS and self.fixed.get("kernel") != "linear":
            encoding = self._most_relevant(encoding)
        variance = 0.0
        for column in encoding.training_columns().T:
            mean = np.average(column, weights=sample.weight)
            variance += np.average((column - mean) ** 2, weights=sample.weight)
        factor = max(variance, 1e-12) ** -0.5
        return Encoding(sample, [feature.scaled(factor) for feature in encoding.features])

    def _most_relevant(self, encoding: Encoding) -> Encoding:
        # Imported here, so that narrow tables do not wait for LightGBM to load.
        from riskplane.models.estimators.gbdt import field_relevance

        relevance = field_relevance(encoding, self.seed, self.threads)
        kept = np.argsort(-relevance, kind="stable")[:_MOST_KERNEL_FIELDS]
        features = [
            feature.scaled(relevance[feature.column.field] ** 0.25)
            for feature in encoding.features
            if feature.column.field in kept
        ]
        return Encoding(encoding.sample, features)

    @cached_property
    def _encodings(self) -> list[Encoding]:
        return [self._encode(self.training_rows(split)) for split in self.splits]

    def _path(self, settings: Sequence[Setting]) -> Path:
        by_split = [
            margins_over_grid(
                self._estimator({}),
                settings,
                encoding.training_columns(),
                encoding.sample.outcome,
                encoding.encoder.transform(self.sample.matrix[split.unseen]),
                encoding.sample.weight,
            )
            for encoding, split in zip(self._encodings, self.splits, strict=True)
        ]
        for setting, *margins in zip(settings, *by_split, strict=True):
            yield setting, margins
