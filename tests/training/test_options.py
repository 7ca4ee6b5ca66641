"""What real portfolios need: weights, population rates, constraints, codes and fixed parameters."""

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

from riskplane.models.errors import InputError
from riskplane.models.metrics.ranking import auc
from riskplane.models.training import fit, train
from tests.training.tables import as_table, fitted, is_bad, loans, log_odds_of, pd_of, request

LOANS, FRESH = loans(), loans(4_000, seed=1)
FAMILIES = ["scorecard", "logistic", "gbdt", "rls_gnhsvm"]


@pytest.mark.parametrize("algorithm", ["scorecard", "logistic"])
def test_a_weight_of_two_is_the_row_twice(algorithm):
    doubled = np.random.default_rng(0).random(600) < 0.4
    # A weight is less evidence than a row, so it may find no turn, and smooths a category more.
    stated = {"monotone": {"income": "valley"}, "exclude": ["home"]}
    with_weights = LOANS.with_columns(weight=1 + doubled)
    weighted = fitted(with_weights, algorithm, weight_column="weight", **stated)
    repeated = fitted(pl.concat([LOANS, LOANS.filter(doubled)]), algorithm, **stated)
    assert pd_of(weighted, FRESH) == pytest.approx(pd_of(repeated, FRESH), abs=1e-7)
    assert weighted.report.metrics.auc == pytest.approx(repeated.report.metrics.auc)


@pytest.mark.parametrize("algorithm", FAMILIES)
def test_weights_on_any_scale_set_the_default_rate(algorithm):
    weight = np.where(is_bad(LOANS), 1e6, 4e6)
    candidate = fitted(LOANS.with_columns(exposure=weight), algorithm, weight_column="exposure")
    mean_pd = np.average(pd_of(candidate, LOANS), weights=weight)
    assert mean_pd == pytest.approx(np.average(is_bad(LOANS), weights=weight), abs=0.015)


def test_the_population_rate_shifts_every_model_once():
    algorithms = ["scorecard", "logistic", "blend"]
    plain, _ = train(as_table(LOANS), request(algorithms=algorithms))
    moved, _ = train(as_table(LOANS), request(algorithms=algorithms, population_default_rate=0.04))
    shift = logit(0.04) - logit(is_bad(LOANS).mean())
    for before, after in zip(plain, moved, strict=True):
        assert log_odds_of(after, FRESH) == pytest.approx(log_odds_of(before, FRESH) + shift)
        assert after.report.metrics.default_rate == pytest.approx(0.04)
        assert after.report.metrics.mean_pd == pytest.approx(0.04, abs=0.005)
    assert moved[0].report.scorecard.intercept == pytest.approx(moved[0].model.intercept[0])


def test_weights_that_restore_the_population_are_not_corrected_again():
    frame = LOANS.with_columns(weight=np.where(is_bad(LOANS), 1, 5))
    rate = np.average(is_bad(LOANS), weights=frame["weight"])
    both = fitted(frame, weight_column="weight", population_default_rate=rate)
    assert pd_of(both, FRESH) == pytest.approx(pd_of(fitted(frame, weight_column="weight"), FRESH))


def test_class_weights_leave_the_mean_pd_at_the_true_rate():
    params = {"gbdt": {"n_estimators": 40, "num_leaves": 4, "scale_pos_weight": 5, "eta": 0.1}}
    candidate = fitted(LOANS, "gbdt", params=params)
    assert pd_of(candidate, FRESH).mean() == pytest.approx(is_bad(LOANS).mean(), abs=0.03)


def test_pd_never_falls_with_a_constrained_field_and_the_rest_are_not_recommended():
    # The longest arrears look safe here, so only the constraint can keep the PD from falling.
    status = pl.when(pl.col("arrears") > 2).then(pl.lit("not bad")).otherwise("status")
    frame = loans(900).with_columns(status=status)
    monotone = {"arrears": "increasing", "income": "decreasing"}
    spec = request(algorithms=[*FAMILIES, "blend"], monotone=monotone)
    candidates, leaderboard = train(as_table(frame), spec)
    later = FRESH.with_columns(pl.col("arrears") + 1, pl.col("income") / 2)
    for candidate in candidates:
        falls = (pd_of(candidate, later) < pd_of(candidate, FRESH) - 1e-12).any()
        assert falls == (candidate.report.algorithm == "rls_gnhsvm")
        assert candidate.report.unhonoured_options == (("monotone",) if falls else ())
    assert leaderboard.recommended != "rls_gnhsvm"
    assert "rls_gnhsvm" not in candidates[-1].report.blend_weights

    _, alone = train(as_table(frame), request(algorithms=["rls_gnhsvm"], monotone=monotone))
    assert alone.recommended is None
    assert "'monotone'" in alone.why


@pytest.mark.parametrize("algorithm", FAMILIES)
def test_a_special_code_is_not_an_amount(algorithm):
    coded = is_bad(LOANS) & (np.arange(600) % 3 == 0)
    frame = LOANS.with_columns(debt=np.where(coded, -9, LOANS["debt"]))
    options = {"special_codes": {"debt": [-9]}, "monotone": {"debt": "increasing"}}
    candidate = fitted(frame, algorithm, **options)
    as_code, as_low = (pd_of(candidate, FRESH.with_columns(debt=pl.lit(x))) for x in (-9.0, 0.05))
    assert as_code.mean() > as_low.mean() + 0.3
    assert candidate.model.schema.fields[1].minimum > 0


@pytest.mark.parametrize("algorithm", FAMILIES)
def test_a_category_of_many_rare_values_does_not_drown_the_rest(algorithm):
    def with_noise(frame):
        codes = np.random.default_rng(frame.height).integers(200, size=frame.height)
        return frame.with_columns(postcode=pl.Series([f"P{code}" for code in codes]))

    plain = auc(is_bad(FRESH), pd_of(fitted(LOANS, algorithm), FRESH))
    noisy = fitted(with_noise(LOANS), algorithm)
    assert auc(is_bad(FRESH), pd_of(noisy, with_noise(FRESH))) > plain - 0.015


def test_trees_learn_codes_that_are_stored_as_numbers():
    random = np.random.default_rng(0)
    branch = random.integers(300, size=8_000)
    bad = random.random(8_000) < random.choice([0.05, 0.5], 300)[branch]
    frame = pl.DataFrame({"branch": branch, "status": np.where(bad, "bad", "good")})
    assert auc(bad[6_000:], pd_of(fitted(frame[:6_000], "gbdt"), frame[6_000:])) > 0.75


def test_a_kernel_finds_the_few_fields_that_matter_in_a_wide_table():
    columns = np.random.default_rng(0).normal(size=(4_000, 60))
    bad = columns[:, 50] + columns[:, 51] ** 2 > 1.5
    frame = pl.DataFrame(columns).with_columns(status=np.where(bad, "bad", "good"))
    assert auc(bad[3_000:], pd_of(fitted(frame[:3_000], "rls_gnhsvm"), frame[3_000:])) > 0.95


def test_fixed_gbdt_parameters_give_exactly_that_one_model():
    params = {"gbdt": {"n_estimators": 37, "num_leaves": 15}}
    candidate = fitted(loans(2_600), "gbdt", params=params)
    (component,) = candidate.model.components
    assert component.tree_splits.tolist() == [14] * 37
    assert candidate.report.parameters["num_iterations"] == 37


def test_fixed_svm_parameters_are_kept_and_a_clash_is_explained():
    params = {"rls_gnhsvm": {"kernel": "linear", "loss": "ramp", "c2": 2}}
    candidate = fitted(LOANS, "rls_gnhsvm", params=params)
    assert params["rls_gnhsvm"].items() <= candidate.report.parameters.items()
    assert [component.kind for component in candidate.model.components] == ["linear"]
    with pytest.raises(InputError, match="must exceed its eps"):
        fitted(LOANS, "rls_gnhsvm", params={"rls_gnhsvm": {"eps": 0.5, "t": 0.5}})


def test_a_spent_time_budget_still_gives_a_model_and_says_so():
    candidate = fitted(LOANS, "gbdt", params={}, time_budget_seconds=1e-9)
    assert any("time budget" in text for text in candidate.report.warnings)
    assert candidate.report.parameters["num_iterations"] < 50
    assert auc(is_bad(FRESH), pd_of(candidate, FRESH)) > 0.7


def test_a_blend_is_the_non_negative_sum_of_its_members():
    *members, blend = train(as_table(LOANS), request(algorithms=[*FAMILIES, "blend"]))[0]
    weights = blend.report.blend_weights
    rest = log_odds_of(blend, FRESH) - sum(
        weights[member.report.algorithm] * log_odds_of(member, FRESH) for member in members
    )
    assert min(weights.values()) >= 0
    assert sum(weights.values()) == pytest.approx(1, abs=0.25)
    assert np.ptp(rest) < 1e-9
    with pytest.raises(InputError, match="no members"):
        fit(as_table(LOANS), request(), "blend")


def test_progress_only_rises_and_ends_at_one():
    seen = []
    fit(as_table(LOANS), request(), "logistic", seen.append)
    assert seen == sorted(seen)
    assert seen[0] < 0.5 < seen[-1] == 1
