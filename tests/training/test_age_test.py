"""Where age is scored, applicants of 62 and over must do no worse on it than any other age."""

import numpy as np
import polars as pl
import pytest

from tests.training.tables import fitted, log_odds_of

BOOSTER = {"gbdt": {"n_estimators": 60, "num_leaves": 6, "learning_rate": 0.2}}


def borrowers(default_rate):
    """Each age from 20 to 79 defaults at exactly its rate, in 60 rows."""
    age, place = np.divmod(np.arange(3_600), 60)
    age = age + 20.0
    status = np.where(place < 60 * default_rate(age), "bad", "good")
    return pl.DataFrame({"age": age, "status": status})


def favours_the_early_fifties(age):
    return np.select([(age >= 50) & (age <= 53), age >= 62], [0.05, 0.15], 0.4)


@pytest.mark.parametrize(("name", "units_a_year"), [("age", 1), ("age_in_months", 12)])
def test_a_few_favoured_years_fail_though_their_decade_does_not(name, units_a_year):
    frame = borrowers(favours_the_early_fifties)
    frame = frame.select((pl.col("age") * units_a_year).alias(name), "status")
    candidate = fitted(frame, "gbdt", protected=[], params=BOOSTER)
    found = candidate.report.age_test

    years = np.arange(20.0, 80)
    served = log_odds_of(candidate, pl.DataFrame({name: years * units_a_year}))[:, 0]
    assert found.passed is False
    assert found.shortfall_log_odds == pytest.approx(served[42:].max() - served[:42].min())
    assert found.sentence.endswith("than those aged 50 to 53.")
    assert found.sentence in candidate.report.warnings


def test_a_booster_whose_risk_only_falls_with_age_passes_beside_another_field():
    frame = borrowers(lambda age: np.where(age < 40, 0.4, 0.1))
    frame = frame.with_columns(debt=np.random.default_rng(0).random(3_600))
    options = {"protected": [], "monotone": {"age": "decreasing"}, "params": BOOSTER}
    found = fitted(frame, "gbdt", **options).report.age_test
    assert found.passed is True
    assert sum(band.rows for band in found.bands) == 3_600


@pytest.mark.parametrize(("elderly_rate", "passed"), [(0.05, True), (0.5, False)])
def test_an_age_in_bands_is_tested_too(elderly_rate, passed):
    frame = borrowers(lambda age: np.select([age < 40, age < 60], [0.4, 0.2], elderly_rate))
    bands = np.select([frame["age"] < 40, frame["age"] < 60], ["under 40", "40-59"], "60+")
    found = fitted(frame.with_columns(age=bands), "logistic", protected=[]).report.age_test
    assert found.passed is passed
    assert sum(band.rows for band in found.bands) == 3_600
