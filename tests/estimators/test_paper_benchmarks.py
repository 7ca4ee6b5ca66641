"""The benchmarks of the papers are too slow to run here, but their searches are not."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.papers import flipped_labels, gbdt, mmsvm, rhmbsvm, rls_gnhsvm
from benchmarks.papers.selection import Search, accuracy, folds
from benchmarks.papers.tables import Rows
from riskplane.models import LSGNHSVM
from tests.estimators.problems import overlapping_classes

TRAIN, TEST = next(folds(Rows(*overlapping_classes(240)), 2))


@pytest.mark.parametrize(
    "search",
    [
        *flipped_labels.searches("rbf"),
        *gbdt.SEARCHES.values(),
        *mmsvm.searches(features=4).values(),
        *rhmbsvm.searches(paper_grid=False, landmarks=20).values(),
        *rls_gnhsvm.searches(count=3, landmarks=20),
    ],
)
def test_every_search_beats_always_answering_the_larger_class(search):
    shortened = replace(search, settings=search.settings[:3], inner_folds=2)
    assert accuracy(*shortened.run(TRAIN, TEST)) > 1 - TEST.y.mean()


def test_the_test_rows_have_no_say_in_the_model():
    search = Search(LSGNHSVM(), [{"c2": 1e-4}, {"c2": 1.0}, {"c2": 1e4}])
    model, _ = search.run(TRAIN, TEST)
    other, _ = search.run(TRAIN, Rows(100 * TEST.X, 1 - TEST.y))
    assert_array_equal(model.expansion_.weights, other.expansion_.weights)


def test_flipping_moves_exactly_the_share_asked_for():
    rows = Rows(*overlapping_classes(200, classes=3))
    assert np.count_nonzero(rows.flipped(0.2, seed=0).y != rows.y) == 40
