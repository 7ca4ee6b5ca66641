"""How often the back-tests alert, on simulated books whose true PDs are known."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, logit

from riskplane.app.monitoring import performance as back_tests
from riskplane.app.monitoring.sketch import Sketch
from riskplane.app.monitoring.summary import SCALE, Summary
from riskplane.models.evaluation.validation_set import ValidationSet
from riskplane.models.outputs import DEFAULT
from riskplane.models.outputs.default import binary_metrics
from riskplane.models.policy import Policy

BOOKS = 200
BOOKED = {
    "all": lambda pd: 1,
    "approved": lambda pd: pd < 0.08,
    "approved and a few overrides": lambda pd: np.where(pd < 0.08, 1, 0.03),
    "none of the middle": lambda pd: (pd < 0.03) | (pd > 0.1),
}


@pytest.fixture
def back_test(monkeypatch):
    """Of one simulated book, against validation rows of its own. `truth` maps PD to true PD."""
    random = np.random.default_rng(0)

    def draw(rows, truth):
        risk = random.normal(-3.3, 1.0, rows)  # a mean PD of about 5.3%
        return risk, random.random(rows) < truth(expit(risk))

    def run(loans, booked=BOOKED["all"], truth=lambda pd: pd):
        risk, bad = draw(3000, lambda pd: pd)
        validation_set = ValidationSet(DEFAULT, risk[:, None], bad.astype(int))
        monkeypatch.setattr(back_tests, "load_validation_set", lambda *_: validation_set)
        report = SimpleNamespace(metrics=binary_metrics(bad, validation_set.pd, None, 0.5))

        risk, bad = draw(loans, truth)
        known = random.random(loans) < booked(expit(risk))
        risk, bad, pd = risk[known], bad[known], expit(risk[known])
        summary = Summary(np.zeros(1), sketches={"all": Sketch.total([Sketch.of(bad, risk)])})
        for band in DEFAULT.grade_bands(Policy()):
            inside = (band.min_pd < pd) & (pd <= band.max_pd)
            summary.grades[band] = Counter(
                outcomes=int(inside.sum()),
                defaults=int(bad[inside].sum()),
                outcomes_pd=round(pd[inside].sum() * SCALE),
            )
        return back_tests.performance(
            None, SimpleNamespace(model="", version=1, report=report, output=DEFAULT), summary
        )

    return run


def alerted(found):
    tests = [found, *found.grades]
    return found.auc_fell or any(test.underestimated or test.overestimated for test in tests)


@pytest.mark.parametrize("loans", [300, 4000])
@pytest.mark.parametrize("booked", BOOKED)
def test_a_calibrated_book_seldom_alerts_whichever_loans_have_outcomes(back_test, booked, loans):
    alarms = sum(alerted(back_test(loans, BOOKED[booked])) for _ in range(BOOKS))
    assert alarms <= 0.02 * BOOKS


@pytest.mark.parametrize("booked", BOOKED)
def test_the_baseline_is_the_auc_that_a_sound_model_has_on_those_loans(back_test, booked):
    books = [back_test(4000, BOOKED[booked]) for _ in range(100)]
    gaps = [found.auc - found.baseline.auc for found in books]
    assert abs(np.mean(gaps)) < 0.01


def test_a_pd_three_times_too_high_always_alerts(back_test):
    for _ in range(50):
        found = back_test(4000, truth=lambda pd: pd * 1.6 / 5.3)
        assert found.mean_pd == pytest.approx(0.053, abs=0.004)
        assert found.overestimated and not found.underestimated


def test_a_model_that_has_lost_most_of_its_power_alerts(back_test):
    def weakened(pd):
        return expit(-3 + 0.2 * (logit(pd) + 3))

    assert all(back_test(4000, truth=weakened).auc_fell for _ in range(50))
