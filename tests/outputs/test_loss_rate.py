"""A model of the loss rate: its fit, its figures, and the targets that it takes."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.metrics import r2_score

import riskplane
from riskplane.models.outputs.loss_rate import LOSS_RATE
from riskplane.models.specification import TrainingSpec
from riskplane.models.training import fit
from tests.outputs.workouts import QUICK_TREES, mean_if_not_cured, workouts
from tests.training.tables import as_table

LGD = pl.col("lgd")
ASKED = {"target": "lgd", "predicts": "loss_rate", "algorithms": ["logistic"]}


def fitted(frame, **options):
    spec = TrainingSpec(**ASKED | options)
    return fit(as_table(frame), spec, spec.algorithms[0])


def fractional_logit(columns, rates, weight=1):
    """Papke and Wooldridge's quasi-likelihood, by a general solver. Returns a predictor."""

    def predict(point, own):
        return expit(own @ point[1:] + point[0])

    def loss(point):
        mean = predict(point, columns)
        return -np.mean(weight * (rates * np.log(mean) + (1 - rates) * np.log(1 - mean)))

    point = minimize(loss, np.zeros(columns.shape[1] + 1), tol=1e-9).x
    return lambda own: predict(point, own)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_it_is_the_fractional_logit(is_weighted):
    random = np.random.default_rng(1)
    flags = random.integers(0, 2, (4_000, 3)).astype(float)
    mean = expit(flags @ [1.0, -0.8, 0.5] - 1)
    rates, exposure = random.beta(2 * mean, 2 * (1 - mean)), random.integers(1_000, 9_000, 4_000)
    frame = pl.DataFrame(flags, ["a", "b", "c"]).with_columns(lgd=rates, exposure=exposure)
    options = {"weight_column": "exposure"} if is_weighted else {"exclude": ["exposure"]}
    job = riskplane.train(frame, **ASKED, **options, params={"logistic": {"C": 1e6}})
    theirs = fractional_logit(flags, rates, exposure / exposure.mean() if is_weighted else 1)
    ours = job.recommended.explain(frame)["loss_rate"].to_numpy()
    # Calibration on held-out rows rescales the log-odds a little, and does nothing else.
    slope, shift = np.polyfit(logit(theirs(flags)), logit(ours), 1)
    assert (slope, shift) == pytest.approx((1, 0), abs=0.03)
    assert logit(ours) == pytest.approx(slope * logit(theirs(flags)) + shift, abs=1e-3)


def test_r2_is_scikit_learns_and_its_interval_is_the_bootstraps():
    random = np.random.default_rng(0)
    predicted, weight = random.uniform(0.1, 0.7, 1_500), random.uniform(0.2, 3, 1_500)
    actual = random.beta(predicted, 1 - predicted)
    found = LOSS_RATE.metrics(logit(predicted)[:, None], actual, weight)
    assert found.r2 == pytest.approx(r2_score(actual, predicted, sample_weight=weight))
    assert found.mean_loss_rate == pytest.approx(np.average(actual, weights=weight))
    draws = random.integers(0, 1_500, (600, 1_500))
    again = [r2_score(actual[own], predicted[own], sample_weight=weight[own]) for own in draws]
    interval = np.quantile(again, [0.025, 0.975])
    assert [found.r2_low, found.r2_high] == pytest.approx(interval, abs=0.007)


def test_every_algorithm_gains_and_is_explained_exactly():
    frame, later = workouts(), workouts(2_000, seed=1).filter(pl.col("ltv").is_between(0.4, 1.2))
    trees = dict.fromkeys(("gbdt", "monotone_gbdt"), QUICK_TREES)
    job = riskplane.train(frame, target="lgd", predicts="loss_rate", params=trees)
    assert set(job.models) == {"logistic", "gbdt", "blend", "monotone_gbdt"}
    assert job.recommended is job.models["monotone_gbdt"]
    assert "a sure gain over giving every loan the plain mean" in job.why
    assert "PD" not in str(job)
    assert (job.leaderboard["r2_low"] > 0).all()
    truth = 0.8 * mean_if_not_cured(later["ltv"].to_numpy(), later["collateral"].to_numpy())
    for model in job.models.values():
        explained = model.explain(later)
        assert "probability_of_default" not in explained.columns
        assert r2_score(later["lgd"], explained["loss_rate"]) > 0.7 * r2_score(later["lgd"], truth)
        parts = explained.select("base_score", pl.selectors.starts_with("points."))
        assert (parts.sum_horizontal() - explained["score"]).abs().max() <= 0.005  # It is rounded.
    rising = pl.DataFrame({"ltv": np.linspace(0.4, 1.2, 50), "collateral": "flat"})
    assert job.recommended.explain(rising)["loss_rate"].is_sorted()


def test_a_trend_among_rates_that_vary_little_is_found():
    random = np.random.default_rng(0)
    age = random.uniform(0, 1, 500)
    frame = pl.DataFrame({"x": age, "lgd": 0.85 + 0.03 * age + random.normal(0, 0.02, 500)})
    report = fitted(frame, algorithms=["monotone_gbdt"]).report
    assert (report.shapes["x"].shape, report.shapes["x"].weak) == ("increasing", False)
    assert report.metrics.has_sure_gain


def test_noise_has_no_sure_gain():
    report = fitted(workouts().with_columns(LGD.shuffle(0))).report
    assert report.no_signal
    assert "no sure gain" in report.metrics.sentence
    assert any("no sure gain over the plain mean of" in one for one in report.warnings)


def test_rates_outside_are_clipped_and_counted_and_unknown_ones_left_out():
    frame = workouts()
    rates = frame["lgd"].scatter(range(8), [-0.1, -0.02, 1.2, 1.05, 3.0, 999, 999, None])
    found = fitted(frame.with_columns(rates), indeterminate_label=999)
    said = " ".join(found.job_warnings)
    assert "from -0.1 to 3, so 5 of 597 were clipped: 2 up to 0 and 3 down to 1" in said
    assert "understate loss" in said
    known = rates.filter(rates != 999).clip(0, 1)
    assert found.report.metrics.mean_loss_rate == pytest.approx(known.mean())
    assert found.report.metrics.rows == sum(found.report.data.class_rows.values()) == 597


def test_exposures_are_not_taken_for_counts_of_loans():
    frame = workouts().select("collateral", LGD + 1e-6 * pl.row_index(), n=pl.row_index() % 50 + 1)
    assert fitted(frame, weight_column="n").report.data.rows == 600


def test_it_is_validated_out_of_time_as_the_stored_model():
    frame = workouts().with_columns(year=2000 + pl.row_index() // 120)
    found = fitted(frame, date_column="year", refit=False)
    late = frame.tail(120)
    predicted = expit(found.model.log_odds(found.model.schema.matrix(late)))
    assert found.report.metrics.r2 == pytest.approx(r2_score(late["lgd"], predicted))


def test_the_recovery_and_a_flag_of_cures_are_suspected_leaks():
    frame = workouts().with_columns(recovery=1 - LGD, cured=(LGD == 0).cast(int))
    leaks = fitted(frame).report.suspected_leaks
    assert {leak.fields for leak in leaks} == {("recovery",), ("cured",)}


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [
        (LGD * 100, {}, "Divide a percentage by 100"),
        (pl.when(pl.row_index() < 50).then(LGD * 9_000).otherwise(0), {}, "an amount"),
        (-LGD, {}, "does not hold loss rates"),
        (pl.col("collateral"), {}, "it holds 'flat'"),
        (pl.when(pl.row_index() < 4).then(0.5).otherwise(0), {}, "lost more than the mean"),
        (pl.lit(0.4), {}, "only one value"),
        (LGD, {"bad_label": 1}, "`bad_label` does not apply"),
        (LGD, {"grades": [0, 1]}, "`grades` does not apply"),
        (LGD, {"algorithms": ["scorecard"]}, "cannot train a model of the loss rate"),
        (LGD, {"algorithms": ["rhmbsvm"]}, "cannot train a model of the loss rate"),
        (
            LGD,
            {
                "lifetime": {"months_column": "ltv", "term_column": "ltv"}
                | {"repaid_label": 0, "window_months": 12}
            },
            "`lifetime` does not apply",
        ),
    ],
)
def test_refusals(target, options, cause):
    with pytest.raises(ValueError, match=cause):
        fitted(workouts().with_columns(lgd=target), **options)


def test_on_real_mortgages_it_does_as_well_as_a_plain_fractional_logit(data_dir):
    frame = pl.read_csv(data_dir / "loans" / "baesens_lgd.csv")
    frame = frame.select("LTV", "purpose1", lgd="lgd_time")
    ours = fitted(frame).report.metrics
    columns, rates = frame.drop("lgd").to_numpy(), frame["lgd"].to_numpy()
    fold, theirs = np.random.default_rng(0).permutation(len(rates)) % 5, np.empty(len(rates))
    for own in (fold == one for one in range(5)):
        theirs[own] = fractional_logit(columns[~own], rates[~own])(columns[own])
    assert ours.r2_low > 0.1
    assert ours.r2 == pytest.approx(r2_score(rates, theirs), abs=0.02)
