import numpy as np

from tests.support.loans import candidate


def test_a_rare_extreme_is_not_smoothed_back_to_average_risk():
    # Only three of these loans are four months in arrears, and two of them defaulted.
    rows = np.array([[40_000, arrears, 50, 1, 5] for arrears in range(5)], dtype=float)
    log_odds = candidate("logistic").model.log_odds(rows)[:, 0]
    assert (np.diff(log_odds) > 0).all()
