"""What a job's search does for the SVMs with a robust loss."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from tests.training.tables import fitted, is_bad, pd_of

SMALL = {"n_landmarks": 20, "gamma": 0.3}


def table(x, bad):
    columns = {f"x{number}": column for number, column in enumerate(x.T)}
    return pl.DataFrame(columns | {"status": np.where(bad, "bad", "not bad")})


def rare_defaults(rows, seed):
    """Nearly every applicant is more likely to repay than not."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    return table(x, random.random(rows) < expit(x[:, 0] - 2.5))


def clear_classes_with_wrong_labels(rows):
    random = np.random.default_rng(0)
    bad = random.random(rows) < 0.5
    x = random.normal(size=(rows, 3)) + 6 * bad[:, None]
    return table(x, bad ^ (random.random(rows) < 0.1))


def test_rsvm_rhhq_ranks_rare_defaults_nearly_as_well_as_the_truth():
    seen, unseen = rare_defaults(2_600, seed=0), rare_defaults(4_000, seed=1)
    truth = roc_auc_score(is_bad(unseen), unseen["x0"])

    def shortfall(**fixed):
        candidate = fitted(seen, "rsvm_rhhq", params={"rsvm_rhhq": SMALL | fixed})
        return truth - roc_auc_score(is_bad(unseen), pd_of(candidate, unseen))

    assert shortfall() < 0.04
    assert shortfall(class_weight=None) > 0.08


@pytest.mark.parametrize(
    ("frame", "loss"),
    [(clear_classes_with_wrong_labels(2_600), "ramp"), (rare_defaults(2_600, seed=0), "huber")],
    ids=["wrong labels", "rare defaults"],
)
def test_the_search_picks_the_loss_that_suits_the_table(frame, loss):
    candidate = fitted(frame, "rls_gnhsvm", params={"rls_gnhsvm": SMALL})
    assert candidate.report.parameters["loss"] == loss
