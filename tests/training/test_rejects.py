"""Reject inference: an assumption, which is stated and never counted as an outcome."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from riskplane.models.errors import InputError
from riskplane.models.training import fit, train
from riskplane.models.training.problem import prepare
from tests.training.tables import as_table, imported, is_bad, loans, pd_of, request

EVERYONE = loans(4_000)
ACCEPTED = EVERYONE.filter(pl.col("debt") < 0.5)
REJECTED = EVERYONE.filter(pl.col("debt") >= 0.5).drop("status")


def stated(multiplier, **more):
    return {"dataset_id": "rejects", "odds_multiplier": multiplier, **more}


def with_rejects(multiplier, algorithm="logistic", rejects=REJECTED, accepted=ACCEPTED, **options):
    spec = request(algorithms=[algorithm], rejects=stated(multiplier), **options)
    return fit(as_table(accepted), spec, algorithm, rejects=as_table(rejects))


@pytest.mark.parametrize("algorithm", ["scorecard", "logistic", "monotone_gbdt", "rls_gnhsvm"])
def test_a_higher_multiplier_makes_rejects_riskier_and_metrics_stay_real(algorithm):
    mild, harsh = (with_rejects(multiplier, algorithm) for multiplier in (1, 4))

    assert pd_of(harsh, REJECTED).mean() > pd_of(mild, REJECTED).mean() + 0.15
    rows = harsh.validation_set
    assert rows.outcome.tolist() == is_bad(ACCEPTED)[rows.positions].tolist()
    assert harsh.report.data.rows == len(ACCEPTED)
    assert "assumption" in harsh.report.reject_inference.sentence
    if card := harsh.report.scorecard:
        assert sum(one.rows for one in card.fields["debt"]) == len(ACCEPTED)


def test_rejects_weigh_their_stated_share_and_each_split_infers_without_its_unseen_rows():
    def problem(accepted):
        spec = request(rejects=stated(3, rejection_rate=0.4), group_column="index")
        return prepare(as_table(accepted.with_row_index()), spec, as_table(REJECTED))

    first = problem(ACCEPTED)
    sample, split = first.sample, first.folds.splits[0]
    for rows in (sample, split.training_rows(sample)):
        assert rows.weight[rows.inferred].sum() / rows.weight.sum() == pytest.approx(0.4)
    unseen = pl.int_range(len(ACCEPTED)).is_in(split.unseen.tolist())
    moved = ACCEPTED.with_columns(
        arrears=pl.when(unseen).then(5 - pl.col("arrears")).otherwise("arrears")
    )
    second = problem(moved)
    assert second.folds.splits[0].train.tolist() == split.train.tolist()
    assert second.folds.splits[0].weight.tolist() == split.weight.tolist()
    assert second.sample.weight.tolist() != sample.weight.tolist()


def test_the_report_shows_other_multipliers():
    tried = with_rejects(2.5).report.reject_inference.multipliers
    assert [one.odds_multiplier for one in tried] == [1, 1.5, 2, 2.5, 3, 4, 6]
    for figure in ("rejects_default_rate", "all_default_rate", "mean_pd"):
        assert (np.diff([getattr(one, figure) for one in tried]) > 0).all()


@pytest.mark.parametrize("algorithm", ["scorecard", "gbdt"])
def test_a_field_that_the_rejects_lack_does_not_become_a_sign_of_risk(algorithm):
    term = pl.Series(np.random.default_rng(1).choice([24, 36, 60, np.nan], len(ACCEPTED))).fill_nan(
        None
    )
    accepted, rejects = (
        ACCEPTED.with_columns(term=term),
        REJECTED.with_columns(term=pl.lit(None, pl.Float64)),
    )

    candidate = with_rejects(6, algorithm, rejects, accepted)

    known, null = (
        pd_of(candidate, accepted.with_columns(term=pl.lit(one, pl.Float64))) for one in (36, None)
    )
    assert abs(null.mean() - known.mean()) < 0.02
    assert candidate.report.reject_inference.filled_fields == ("term",)


def test_rejects_without_a_scored_column_are_refused_by_its_name():
    with pytest.raises(InputError, match="has no column 'home'"):
        with_rejects(3, rejects=REJECTED.drop("home"))


def test_on_taiwan_inference_comes_closer_to_the_model_that_knew_every_outcome(data_dir):
    frame = imported(data_dir / "credit" / "taiwan.csv").frame.drop("ID")
    frame = frame.sample(fraction=1, shuffle=True, seed=0).rename(
        {"default_payment_next_month": "status"}
    )
    earlier, applicants, later = frame[:3_000], frame[3_000:21_000], frame[21_000:]
    seen = ["PAY_0", "PAY_2", "LIMIT_BAL"]
    older = LogisticRegression().fit(earlier[seen].to_numpy() / [1, 1, 1e5], earlier["status"])
    risk = expit(older.decision_function(applicants[seen].to_numpy() / [1, 1, 1e5]))
    is_rejected = pl.Series(risk.argsort(kind="stable").argsort() >= 0.7 * len(risk))
    accepted, rejects = (
        applicants.filter(~is_rejected),
        applicants.filter(is_rejected).drop("status"),
    )

    def figures(rows, **options):
        spec = request(algorithms=["logistic"], bad_label=1, protected=[], **options)
        pd = pd_of(fit(as_table(rows), spec, "logistic", rejects=as_table(rejects)), later)
        return np.array([roc_auc_score(later["status"], pd), pd.mean()])

    knowing, alone, inferred = (
        figures(applicants),
        figures(accepted),
        figures(accepted, rejects=stated(3)),
    )
    print(knowing, alone, inferred)
    assert (abs(inferred - knowing) < abs(alone - knowing)).all()


def test_the_auto_table_trains_with_its_rejects(data_dir):
    accepted, rejects = (
        imported(data_dir / "credit" / f"auto_{name}.csv") for name in ("accepts", "rejects")
    )
    spec = request(
        target="bad",
        bad_label=1,
        weight_column="weight",
        algorithms=["scorecard"],
        rejects=stated(3),
    )
    [candidate], _ = train(accepted, spec, rejects)
    assert {"loan_term", "loan_amt"} <= set(candidate.report.reject_inference.filled_fields)
    assert candidate.report.metrics.auc > 0.72


@pytest.mark.parametrize(("usual", "ruled_out"), [(0, 1), ("N", "Y"), (None, "bankrupt")])
def test_a_column_that_only_rejects_vary_in_is_a_rule_that_must_stay(usual, ruled_out):
    def with_flag(frame, flagged):
        flags = [ruled_out] * flagged + [usual] * (len(frame) - flagged)
        return frame.with_columns(flag=pl.Series(flags, dtype=type(ruled_out)), country=pl.lit("x"))

    fitted = with_rejects(3, accepted=with_flag(ACCEPTED, 0), rejects=with_flag(REJECTED, 40))

    for warnings in (fitted.job_warnings, fitted.report.warnings):
        flag, debt = (warning for warning in warnings if "that rule must stay" in warning)
        assert flag.startswith("'flag'") and "40 rejects" in flag and "knows nothing of it" in flag
        assert "'debt' unlike that of any accepted loan" in debt
