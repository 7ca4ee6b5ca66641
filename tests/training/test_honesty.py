"""The reported figures come from rows that nothing in the model has seen."""

import datetime
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from riskplane.models import artifact
from riskplane.models.metrics.ranking import auc
from riskplane.models.training import conclude, fit, train
from riskplane.models.training import problem as problem_module
from riskplane.models.training.candidate import OutOfFoldPredictions
from riskplane.models.training.folds import plan_folds
from tests.training.tables import QUICK, as_table, fitted, is_bad, loans, pd_of, request

EVERY_FAMILY = ["scorecard", "logistic", "gbdt", "rls_gnhsvm", "blend"]
# The number of trees is left to be tuned, since early stopping is the easiest place to leak.
TUNED = {"gbdt": {"num_leaves": 4, "learning_rate": 0.2}, "rls_gnhsvm": QUICK["rls_gnhsvm"]}
MEMORISING = {"gbdt": {"n_estimators": 40, "num_leaves": 60, "min_child_samples": 1, "eta": 0.5}}


def with_postcodes(frame):
    codes = np.random.default_rng(3).integers(frame.height // 4, size=frame.height)
    return frame.with_columns(postcode=pl.Series([f"P{code}" for code in codes]))


def shuffled(frame):
    return frame.with_columns(status=np.random.default_rng(2).permutation(frame["status"]))


@pytest.mark.parametrize("rows", [400, 2_600], ids=["nested", "held out"])
def test_validation_rows_outcomes_cannot_move_their_own_predictions(rows, monkeypatch):
    frame, spec = with_postcodes(loans(rows)), request(algorithms=EVERY_FAMILY, params=TUNED)
    original = problem_module.prepare(as_table(frame), spec)
    own = original.folds.validation_rows[
        : next(iter(original.folds.outer_folds[0].held_out.values())).sum()
    ]
    before, _ = train(as_table(frame), spec)

    def same_folds(sample, *options):
        """Folds are stratified by outcome, so keep the first deal and give it the new outcomes."""
        folds = plan_folds(replace(sample, outcome=original.sample.outcome), *options)
        outer_folds = []
        for fold in folds.outer_folds:
            tuned = np.concatenate([folds.splits[s].unseen[m] for s, m in fold.tuning.items()])
            outcomes = fold.outcomes._replace(outcome=sample.outcome[tuned])
            outer_folds.append(replace(fold, outcomes=outcomes))
        return replace(folds, outer_folds=tuple(outer_folds))

    monkeypatch.setattr(problem_module, "plan_folds", same_folds)
    flipped = is_bad(frame) ^ np.isin(np.arange(rows), own)
    after, _ = train(as_table(frame.with_columns(status=np.where(flipped, "bad", "ok"))), spec)
    for first, second in zip(before, after, strict=True):
        validation = slice(len(own))
        assert np.array_equal(
            first.validation_set.log_odds[validation], second.validation_set.log_odds[validation]
        )
        assert not np.allclose(pd_of(first, frame), pd_of(second, frame)), "all rows are refitted"


@pytest.mark.parametrize("rows", [500, 2_600], ids=["nested", "held out"])
def test_with_the_target_shuffled_the_interval_covers_one_half(rows):
    frame = with_postcodes(shuffled(loans(rows)))
    candidates, leaderboard = train(as_table(frame), request(algorithms=EVERY_FAMILY, params=TUNED))
    for candidate in candidates:
        assert candidate.report.metrics.auc_low <= 0.5 <= candidate.report.metrics.auc_high
    assert "no better than chance" in leaderboard.why


def test_a_small_table_is_validated_on_every_row_and_the_figure_holds_on_new_ones():
    candidate, fresh = fitted(loans(800)), loans(20_000, seed=1)
    report = candidate.report
    assert (report.validation.method, report.metrics.rows) == ("nested_cross_validation", 800)
    assert report.metrics.auc_low < auc(is_bad(fresh), pd_of(candidate, fresh))
    assert report.metrics.auc_high > auc(is_bad(fresh), pd_of(candidate, fresh))


def test_a_group_column_keeps_a_customer_from_being_recognised():
    customers = shuffled(loans(150)).with_row_index("customer")
    months = pl.concat(customers.with_columns(month=pl.lit(month)) for month in range(5))
    assert fitted(months, "gbdt", params=MEMORISING, exclude=["customer"]).report.metrics.auc > 0.8
    assert (
        fitted(months, "gbdt", params=MEMORISING, group_column="customer").report.metrics.auc < 0.6
    )


def test_oversampling_by_copying_rows_does_not_raise_the_figure():
    frame = shuffled(loans(400))
    copied = pl.concat([frame, *[frame.filter(is_bad(frame))] * 2])
    assert fitted(copied, "gbdt", params=MEMORISING).report.metrics.auc < 0.58


def test_many_copies_of_a_few_defaults_do_not_raise_it_either():
    frame = shuffled(loans(800))
    bads = frame.filter(is_bad(frame)).head(40)
    copied = pl.concat([frame.filter(~is_bad(frame)), *[bads] * 20])
    assert fitted(copied, "gbdt", params=MEMORISING).report.metrics.auc < 0.65


def test_an_out_of_time_split_shows_a_pattern_that_has_turned():
    frame = loans(500)
    late = np.arange(500) >= 400
    days = [datetime.date(2023, 1, 1) + datetime.timedelta(day) for day in range(500)]
    frame = frame.with_columns(
        opened=pl.Series(days), status=np.where(is_bad(frame) ^ late, "bad", "good")
    )
    report = fitted(frame, date_column="opened").report
    assert (report.validation.method, report.validation.rows) == ("out_of_time", 100)
    assert report.metrics.auc < 0.35
    assert fitted(frame, date_column="opened", test_from=days[450]).report.validation.rows == 50


def test_the_same_data_and_seed_give_the_same_model_however_the_job_is_run():
    table, spec = as_table(with_postcodes(loans(300))), request(algorithms=EVERY_FAMILY)
    together, _ = train(table, spec)
    apart = [fit(table, spec, algorithm) for algorithm in EVERY_FAMILY[:-1]]
    apart.append(fit(table, spec, "blend", members=apart[::-1]))
    for first, second in zip(together, apart, strict=True):
        assert artifact.dump(first.model, {}) == artifact.dump(second.model, {})
        assert first.report.metrics == second.report.metrics


@pytest.mark.parametrize(("noise", "expected"), [(0.02, "logistic"), (3.0, "scorecard")])
def test_validation_rows_overrule_cross_validation_only_when_significant(noise, expected):
    candidates, _ = train(as_table(loans()), request(algorithms=["scorecard", "logistic"]))
    rival = OutOfFoldPredictions.from_bytes(candidates[0].out_of_fold)
    random = np.random.default_rng(0)
    worse = [rows + noise * random.normal(size=rows.shape) for rows in rival.validation]
    leader = replace(rival, validation=worse, tuning_loss=rival.tuning_loss - 0.01)
    reports = [one.report for one in candidates]
    board = conclude(reports, [rival.to_bytes(), leader.to_bytes()], "any")
    assert board.versus_scorecard["logistic"].difference < 0
    assert board.recommended == expected
