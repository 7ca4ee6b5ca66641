"""Boosted trees that keep every field's shape."""

from lightgbm import Booster

from riskplane.models.estimators.gbdt import start_booster
from riskplane.models.features.encodings import Encoding
from riskplane.models.features.shape_finding import find_shapes
from riskplane.models.features.shaped_encodings import shaped_tree_encoding
from riskplane.models.parameters import Setting
from riskplane.models.training.learners.trees import TreeLearner


class MonotoneTreeLearner(TreeLearner):
    def _start(self, shape: Setting, split: int | None) -> tuple[Booster, Encoding]:
        sample = self.sample if split is None else self.sample.take(self.splits[split].train)
        encoding = shaped_tree_encoding(sample, find_shapes(sample))
        return start_booster(encoding, shape, self.threads), encoding
