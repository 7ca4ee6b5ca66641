"""An expected loss is an amount of money, so it shows none of a float's noise."""

import math

import numpy as np
import pytest

from riskplane.app.web.dashboard.formats import number, signed
from riskplane.models.deciding.editions import EDITIONS
from riskplane.models.deciding.engine import Applicants, Detail
from tests.support.loans import SAFE


@pytest.mark.parametrize(
    ("odds", "exposure", "share", "loss"),
    [
        (19, 10_000, 0.45, 225),
        (9, 1_001, 0.15, 15.015),
        (99, 0.7, 0.1, 0.0007),
        (4, 123_456_789_012.35, 1, 24_691_357_802.47),
        (4, 0, 0.45, 0),
    ],
)
def test_it_is_what_a_calculator_gives(quick_api, odds, exposure, share, loss):
    scorer = quick_api.app.state.runtime.scorers.find("loans")
    matrix, log_odds = np.array([scorer.accept(SAFE).row]), np.array([[-math.log(odds)]])
    applicants = Applicants(matrix, np.array([float(exposure)]), np.array([float(share)]))

    new, old = (
        one.engine.decide(applicants, Detail.OUTCOME, log_odds)
        for one in (scorer, scorer.under_edition(EDITIONS[2]))
    )

    assert new.expected_loss.tolist() == [loss]
    assert old.expected_loss == old.probability_of_default * share * exposure


def test_a_page_takes_a_half_away_from_zero_as_an_expression_does():
    assert [number(x, 2) for x in (15.015, 2.675, -1_000.125, -0.004)] == [
        *("15.02", "2.68", "−1,000.13", "0.00")
    ]
    assert (number(612.25, 1), signed(0.5, 0), signed(0.04)) == ("612.3", "+1", "0.0")
