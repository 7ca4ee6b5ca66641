from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import brier_score_loss, roc_auc_score

from riskplane.app import monitoring
from riskplane.app.registry.change_control import change_or_propose
from riskplane.models.metrics.ranking import compare_auc
from riskplane.models.outputs.default import binary_metrics
from tests.monitoring.book import Book
from tests.support.api import open_api, refusal, score
from tests.support.loans import RISKY, SAFE, candidate, store_version

approx = pytest.approx


@pytest.fixture
def book(sqlite):
    return Book(sqlite)


def test_the_route_shows_a_decision_and_its_outcome_as_soon_as_they_are_answered(engine):
    Book(engine)
    with open_api(engine) as api:
        before = api.get("/models/loans/monitoring").json()
        assert (before["decisions"], before["score"]["psi"], before["alerts"]) == (0, None, [])

        ids = [score(api, applicant).json()["decision_id"] for applicant in (SAFE, RISKY)]
        scored = api.get("/models/loans/monitoring").json()
        assert (scored["decisions"], scored["performance"]) == (2, None)
        assert scored["fields"].keys() == SAFE.keys()
        assert scored["score"]["drifted"] is False

        outcomes = [{"decision_id": id, "defaulted": id == ids[1]} for id in ids]
        api.post("/outcomes", json={"outcomes": outcomes})
        realised = api.get("/models/loans/monitoring").json()["performance"]
        assert (realised["outcomes"], realised["auc"]) == (2, 1)

        widest = {"since": "0001-01-02", "until": "9999-12-31"}
        assert api.get("/models/loans/monitoring", params=widest).json()["decisions"] == 2


def test_the_route_names_what_is_wrong_with_a_request(book):
    with open_api(book.engine) as api:
        path = "/models/loans/monitoring"
        assert "other" in refusal(api.get("/models/other/monitoring"), 404)
        assert "version 9" in refusal(api.get(f"{path}?version=9"), 404)
        assert "after" in refusal(api.get(f"{path}?since=2026-02-01&until=2026-01-01"), 422)
        assert "from" in refusal(api.get(f"{path}?from=2026-02-01"), 422)


def test_traffic_and_back_tests_match_the_log(book):
    book.settle(book.score(900, days=5)[:700])
    book.catch_up()
    found, log = book.report(), book.log()
    daily = log.group_by("day").agg(
        pl.len(), (pl.col("decision") == "approve").mean(), pl.mean("score")
    )
    assert [(d.day, d.decisions, d.approval_rate, d.mean_score) for d in found.days] == [
        (day, count, approx(rate), approx(mean))
        for day, count, rate, mean in daily.sort("day").rows()
    ]
    assert [g.decisions for g in found.grades] == [(log["grade"] == g).sum() for g in "ABCDEFG"]

    known, realised = log.drop_nulls("defaulted"), found.performance
    bad, pd = known["defaulted"].to_numpy(), known["probability_of_default"].to_numpy()
    direct = binary_metrics(bad, pd, None, 0.5)
    assert realised.auc == approx(roc_auc_score(bad, pd), abs=1e-12)
    assert realised.brier == approx(brier_score_loss(bad, pd))
    assert (realised.auc_low, realised.ks) == approx((direct.auc_low, direct.ks))
    assert realised.baseline.auc == approx(candidate().report.metrics.auc, abs=0.01)
    assert [grade.grade for grade in realised.grades] == sorted(set(known["grade"]))
    for grade in realised.grades:
        loans = known.filter(grade=grade.grade)
        defaults, mean_pd = loans["defaulted"].sum(), loans["probability_of_default"].mean()
        posterior = stats.beta(defaults + 0.5, len(loans) - defaults + 0.5)
        assert grade.jeffreys_p_value == approx(posterior.cdf(mean_pd), rel=1e-5)
    assert found.alerts == []


def test_score_bins_are_named_by_the_points_that_they_hold(book):
    book.score(500)
    bins, scores = book.report().score.bins, book.log()["score"]
    low, high = map(float, bins[1].label.split(" to "))
    assert bins[0].label == f"under {low}"
    assert bins[0].actual == approx((scores < low).mean(), abs=0.005)
    assert bins[1].actual == approx(scores.is_between(low, high).mean(), abs=0.005)


@pytest.mark.parametrize(
    ("field", "value", "words"), [("income", None, "null"), ("product", "A99", "never saw")]
)
def test_half_a_field_gone_wrong_is_an_alert_that_says_how(book, field, value, words):
    book.score(50)
    book.score(50, change=lambda row: row | {field: value})
    found = book.report()
    assert [name for name, drift in found.fields.items() if drift.drifted] == [field]
    (alert,) = (alert for alert in found.alerts if alert.subject == field)
    assert words in alert.text
    assert "rose from 0% in validation to 50%." in alert.text


def test_outcomes_that_belie_the_model_raise_alerts(book):
    book.settle(book.score(400), outcome=lambda truth: not truth)
    found = book.report()
    assert found.performance.auc_change_p_value < 0.001
    subjects = {(alert.kind, alert.subject) for alert in found.alerts}
    assert {("ranking", None), ("calibration", None), ("calibration", "C")} <= subjects


def test_outcomes_of_approved_loans_alone_are_held_against_approved_validation_rows(book):
    book.score(5000)
    book.settle(book.log().filter(decision="approve")["id"])
    realised, validation_set = book.report().performance, candidate().validation_set
    approved = validation_set.pd <= 1 / 6
    expected = roc_auc_score(validation_set.outcome[approved], validation_set.pd[approved])
    assert realised.baseline.auc == approx(expected, abs=0.03)
    pds = book.log().filter(decision="approve")["probability_of_default"]
    assert (realised.baseline.min_pd, realised.baseline.max_pd) == approx((pds.min(), pds.max()))
    assert realised.auc_high < candidate().report.metrics.auc
    assert not realised.auc_fell


def test_outcomes_of_one_class_have_a_default_rate_and_no_auc(book):
    book.settle(book.score(5), outcome=lambda _: False)
    realised = book.report().performance
    assert (realised.outcomes, realised.default_rate, realised.auc) == (5, 0, None)


def test_a_challenger_is_compared_on_the_decisions_that_both_scored(book):
    early = book.score(100)
    book.add_challenger()
    book.settle(early + book.score(600, days=3)[:500])
    book.catch_up()
    assert [(c.waiting, c.decisions) for c in book.report().challengers] == [(600, 0)]

    book.shadow()
    (found,), log = book.report().challengers, book.log().drop_nulls("challenger_pd")
    ours, theirs = log["decision"] == "approve", log["challenger_decision"] == "approve"
    assert (found.decisions, found.waiting, found.unscored, found.outcomes) == (600, 0, 0, 500)
    assert (found.swapped_in, found.swapped_out) == ((theirs & ~ours).sum(), (ours & ~theirs).sum())
    assert found.agreement == approx((log["decision"] == log["challenger_decision"]).mean())
    assert found.challenger.approval_rate == approx(theirs.mean())

    known = log.drop_nulls("defaulted").select(
        "defaulted", "challenger_pd", "probability_of_default"
    )
    bad, challenger_pd, champion_pd = known.to_numpy().T
    assert found.challenger.auc == approx(roc_auc_score(bad, challenger_pd))
    assert found.champion.brier == approx(brier_score_loss(bad, champion_pd))
    assert dict(found.auc_gain) == approx(dict(compare_auc(bad, challenger_pd, champion_pd)))


def test_a_rating_model_is_monitored_by_its_grades(sqlite):
    book = Book(sqlite, rating=True)
    book.add_challenger()
    book.settle(book.score(400))
    book.catch_up()
    book.shadow()
    found, log = book.report(), book.log()
    shares = dict(log["grade"].value_counts(normalize=True).rows())
    assert {bin.label: bin.actual for bin in found.score.bins} == approx(shares)
    assert (found.approval_rate, found.mean_pd, found.alerts) == (None, None, [])
    best, *_, worst = found.performance.grades
    assert best.default_rate < worst.default_rate
    assert found.performance.auc > 0.7
    assert found.performance.jeffreys_p_value is None
    theirs = log["challenger_answer"].str.json_path_match("$.grade")
    assert found.challengers[0].agreement == approx((log["grade"] == theirs).mean())


def test_versions_are_kept_apart_and_dashboard_trials_left_out(book):
    other = store_version(book.engine, "loans", candidate("gbdt"))
    for count, options in (3, {}), (4, {"channel": "demo"}), (5, {"channel": "dashboard"}):
        book.score(count, **options)
    book.score(6, version=other)
    book.catch_up()
    live = book.report()
    assert (live.version, live.decisions, live.demo_decisions) == (1, 7, 4)
    assert book.report(version=other).decisions == 6


def test_grades_of_an_earlier_policy_stay_in_the_report(book):
    book.score(300)
    with book.engine.begin() as connection:
        change_or_propose(connection, "loans", {"grades": [{"name": "any", "max_pd": 1}]}, "test")
    book.score(10)
    assert [grade.grade for grade in book.report().grades] == sorted(set(book.log()["grade"]))


def test_health_looks_at_recent_days(book):
    def health(name="loans"):
        return monitoring.health(book.engine, name)

    store_version(book.engine, "unpromoted", candidate())
    assert (health("unpromoted").status, health().status) == ("not_live", "quiet")
    assert monitoring.report(book.engine, "unpromoted", until=date(2020, 1, 1)).version == 1

    book.score(3000, days=700)
    assert health().status == "healthy"
    book.score(60, change=lambda row: row | {"product": "A99"})
    assert not book.report().fields["product"].drifted
    assert (health().status, health().text.split()[0]) == ("alert", "product")
    assert np.isfinite(health().score_psi)
