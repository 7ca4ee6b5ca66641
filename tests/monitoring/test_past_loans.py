"""A back-test depends on the past alone, and alerts only where the model is wrong."""

import lzma
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from riskplane.app import demo, monitoring
from riskplane.app.db.engine import open_database
from riskplane.app.db.migrate import migrate
from riskplane.app.demo.traffic import replay_sample
from riskplane.app.loans.outcomes import Outcome
from riskplane.app.loans.recording import record_outcomes
from riskplane.app.registry.change_control import change_or_propose
from riskplane.models import training
from riskplane.models.specification import TrainingSpec
from tests.dashboard.pages import view
from tests.monitoring.book import Book
from tests.support.api import open_api
from tests.support.loans import SAFE, candidate, store_version, table_of

approx = pytest.approx


@pytest.fixture
def book(sqlite):
    return Book(sqlite)


def change(book, **settings):
    with book.engine.begin() as connection:
        change_or_propose(connection, "loans", settings, "test")


def settle(book, ids, defaulted):
    pairs = zip(ids, np.asarray(defaulted).tolist(), strict=True)
    record_outcomes(book.engine, [Outcome(decision_id=i, defaulted=d) for i, d in pairs], "test")


def kinds(report):
    return {alert.kind for alert in report.alerts}


def test_neither_a_new_policy_nor_later_applicants_move_a_back_test(book):
    book.score(3000)
    book.settle(book.log().filter(decision="approve")["id"])
    before = book.report().performance

    grades = [{"name": "C", "max_pd": 0.01}, {"name": "A", "max_pd": 1}]
    change(book, decline_above_pd=0.9, grades=grades)
    book.score(1000)

    assert book.report().performance == before
    assert not before.auc_fell


def test_a_refer_band_whose_loans_have_no_outcomes_is_no_fall_in_ranking(book):
    change(book, approve_max_pd=0.17, decline_above_pd=0.95)
    book.score(4000)
    book.settle(book.log().filter(decision="approve")["id"])
    found = book.report()
    assert found.performance.auc_high < candidate().report.metrics.auc_low
    assert "ranking" not in kinds(found)


def test_a_real_fall_among_approved_loans_is_still_an_alert(book):
    book.score(3000)
    book.settle(book.log().filter(decision="approve")["id"], outcome=lambda truth: not truth)
    assert "ranking" in kinds(book.report())


@pytest.mark.parametrize("others", [0, 10])
def test_loans_that_all_or_nearly_all_got_one_pd_are_a_ranking_alert(book, others):
    settle(book, book.score(400, change=lambda row: row | SAFE), np.arange(400) < 20)
    if others:
        book.settle(book.score(others))
    [alert] = [alert for alert in book.report().alerts if alert.kind == "ranking"]
    assert "same PD" in alert.text


def test_one_safe_loan_that_defaults_is_no_alert(book):
    settle(book, book.score(1, change=lambda row: row | SAFE), [True])
    assert book.report().alerts == []


def test_loans_ranked_wholly_the_wrong_way_round_are_a_ranking_alert(book):
    book.score(200)
    settle(book, book.log().sort("probability_of_default")["id"], np.arange(200) < 50)
    assert "ranking" in kinds(book.report())


def scale(limit):
    return [{"name": "A", "max_pd": limit}, {"name": "B", "max_pd": 1}]


def test_a_grade_s_name_is_tested_once_for_each_band_that_it_stood_for(book):
    change(book, grades=scale(0.1))
    book.settle(book.score(100))
    change(book, cost_ratio=3)
    book.settle(book.score(100))
    book.catch_up()
    assert book.report().concentration is not None
    change(book, grades=scale(0.4))
    book.settle(book.score(200))

    found, pds = book.report(), book.log().sort("seq")["probability_of_default"]
    old, new = pds[:200], pds[200:]
    expected = [(old <= 0.1).sum(), (new <= 0.4).sum(), (new > 0.4).sum(), (old > 0.1).sum()]
    assert [grade.outcomes for grade in found.performance.grades] == expected
    assert [grade.decisions for grade in found.grades] == expected
    bands = [("A", 0, 0.1), ("A", 0, 0.4), ("B", 0.4, 1), ("B", 0.1, 1)]
    assert [(g.grade, g.min_pd, g.max_pd) for g in found.performance.grades] == bands
    assert found.concentration is None
    with open_api(book.engine) as api:
        text = view(api, "/ui/models/loans/monitoring").text
    assert "A PD 0 to 10%" in text and "A PD 0 to 40%" in text


def test_a_computed_grade_limit_is_shown_without_its_rounding_error(book):
    change(book, grades=scale(0.1 * 1.1))
    book.score(5)
    with open_api(book.engine) as api:
        assert "A PD 0 to 11%" in view(api, "/ui/models/loans/monitoring").text


def test_far_fewer_defaults_than_predicted_are_an_alert(book):
    book.score(1500)
    loans = book.log().filter(decision="approve")
    pds = loans["probability_of_default"].to_numpy()
    settle(book, loans["id"], np.random.default_rng(0).random(len(pds)) < 0.3 * pds)

    [alert] = [a for a in book.report().alerts if (a.kind, a.subject) == ("calibration", None)]
    assert "less often than predicted" in alert.text
    with open_api(book.engine) as api:
        assert "PD too high" in view(api, "/ui/models/loans/monitoring").text


def test_rating_models_are_compared_on_their_outcomes_by_the_scores_that_they_gave(sqlite):
    book = Book(sqlite, rating=True)
    book.add_challenger()
    book.settle(book.score(300)[:250])
    book.shadow()
    found, known = book.report(), book.log().drop_nulls("defaulted")
    [pair], bad = found.challengers, known["defaulted"]
    theirs = known["challenger_answer"].str.json_path_match("$.score").cast(float)

    assert pair.outcomes == 250
    assert pair.challenger.auc == approx(roc_auc_score(bad, -theirs))
    assert pair.champion.auc == found.performance.auc
    assert pair.champion.auc == approx(roc_auc_score(bad, -known["score"]), abs=1e-4)
    assert (pair.champion.brier, pair.challenger.brier) == (None, None)
    with open_api(sqlite) as api:
        text = view(api, "/ui/models/loans/monitoring").text
    assert "250 with an outcome" in text and "Mean PD" not in text


def test_sample_traffic_is_calm_unless_it_is_asked_to_drift(sqlite):
    spec = TrainingSpec(target=demo.TARGET, bad_label=demo.BAD_LABEL, algorithms=["gbdt"])
    fitted = training.fit(table_of(demo.SAMPLE.read_bytes()), spec, "gbdt")
    store_version(sqlite, demo.MODEL, fitted, promote=True)
    for _ in range(2):
        replay_sample(sqlite, days=30, per_day=50, drift=False)
        assert monitoring.health(sqlite, demo.MODEL).alerts == []
    replay_sample(sqlite, days=4, per_day=1000, drift=True)
    assert "field_drift" in kinds(monitoring.report(sqlite, demo.MODEL))


def test_summaries_that_an_earlier_release_stored_give_right_figures(tmp_path):
    released = Path(__file__).parents[1] / "compatibility" / "format-2" / "riskplane.db.xz"
    (tmp_path / "riskplane.db").write_bytes(lzma.decompress(released.read_bytes()))
    engine = open_database(f"sqlite:///{tmp_path / 'riskplane.db'}")
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM monitoring_summaries").scalar()
        query = "SELECT defaulted, probability_of_default FROM decisions WHERE defaulted IN (0, 1)"
        defaulted, pds = zip(*connection.exec_driver_sql(query), strict=True)

    migrate(engine)
    before = monitoring.report(engine, "loans")
    while monitoring.catch_up(engine):
        pass

    assert monitoring.report(engine, "loans") == before
    assert (before.decisions, before.performance.outcomes) == (23, 20)
    assert before.performance.auc == approx(roc_auc_score(defaulted, pds))
    assert all(grade.max_pd for grade in before.performance.grades)
    engine.dispose()
