"""Neither one model's damage nor one stuck process stops the rest."""

import dataclasses
import signal
import subprocess
import sys

import pytest
import sqlalchemy as sa

from riskplane.app.db.engine import open_database
from riskplane.app.db.migrate import migrate
from riskplane.app.db.tables import decisions, now, versions
from riskplane.app.erasure.erasing import erase_applicant
from riskplane.app.monitoring.periodic_review import ReviewPeriod, periodic_review
from riskplane.app.monitoring.tables import summaries
from tests.dashboard.pages import view
from tests.monitoring.book import Book
from tests.support.api import open_api, refusal, score
from tests.support.loans import SAFE, candidate, store_version


def update(engine, table, condition, **values):
    with engine.begin() as connection:
        connection.execute(table.update().where(condition).values(values))


def test_a_nul_in_a_stored_category_does_not_stop_monitoring(engine):
    fitted = candidate()
    report = type(fitted.report).model_validate_json(
        fitted.report.model_dump_json().replace("A12", "A\\u00002")
    )
    book = Book(engine)
    store_version(engine, "cars", dataclasses.replace(fitted, report=report), promote=True)
    book.score(5)
    with open_api(engine) as api:
        decision = score(api, SAFE | {"sex": "\0"}, model="cars").json()["decision_id"]
        book.catch_up()
        assert book.log()["summarised"].all()
        outcomes = [{"decision_id": decision, "defaulted": True}]
        api.post("/outcomes", json={"outcomes": outcomes}).raise_for_status()
        assert api.get("/models/cars/monitoring").json()["performance"]["outcomes"] == 1
        assert 'riskplane_drift_alerts{model="cars"} 0' in api.get("/metrics").text
        assert "cars No alerts" in view(api, "/models").text


def test_a_damaged_model_is_an_alert_of_its_own_and_stops_no_other(sqlite):
    book = Book(sqlite)
    store_version(sqlite, "cars", candidate(), promote=True)
    with open_api(sqlite) as api:
        summarised = score(api, SAFE, model="cars").json()["decision_id"]
        book.catch_up()
        score(api, SAFE, model="cars")
        book.score(30)
        update(sqlite, versions, versions.c.model == "cars", report={})

        book.catch_up()

        assert book.log().filter(model="loans")["summarised"].all()
        metrics = api.get("/metrics").text
        assert 'riskplane_drift_alerts{model="cars"} 1' in metrics
        assert 'riskplane_drift_alerts{model="loans"} 0' in metrics
        overview = view(api, "/models").text
        assert "cars Cannot be monitored" in overview and "loans No alerts" in overview
        assert "is damaged" in refusal(api.get("/models/cars/monitoring"), 409)
        api.post("/decisions/erase", json={"decision_id": summarised}).raise_for_status()


@pytest.mark.parametrize(
    ("first_met_by", "damage"),
    [
        ("report", {"arrays": b"x"}),
        ("worker", {"arrays": bytes(8)}),
        ("outcome", {"breakdown": {}}),
        ("erasure", {"arrays": b"x"}),
    ],
)
def test_damaged_summaries_are_worked_out_again(engine, damage, first_met_by):
    book = Book(engine)
    ids = book.score(30)
    book.catch_up()
    book.score(5)
    update(engine, summaries, summaries.c.model == "loans", **damage)

    if first_met_by == "report":
        assert book.report().decisions == 35
    elif first_met_by == "outcome":
        book.settle(ids)
    elif first_met_by == "erasure":
        erase_applicant(engine, "test", decision_id=ids[0])
    book.catch_up()

    log, found = book.log(), book.report()
    assert log["summarised"].all()
    assert found.decisions == len(log) == 35 - (first_met_by == "erasure")
    assert found.mean_pd == pytest.approx(log["probability_of_default"].mean())


@pytest.mark.parametrize("damage", [{"breakdown": {}}, {"totals": sa.literal_column("'{'")}])
def test_a_periodic_review_counts_every_version_whose_summaries_are_damaged(sqlite, damage):
    book = Book(sqlite)
    book.score(3)
    store_version(sqlite, "loans", candidate(), promote=True)
    with open_api(sqlite) as api:
        score(api, SAFE)
    book.catch_up()
    update(sqlite, summaries, summaries.c.model == "loans", **damage)

    review = periodic_review(sqlite, "loans", ReviewPeriod(until=now().date()))

    assert [one.decisions for one in review.decided] == [3, 1]


@pytest.mark.parametrize("damage", [{"inputs": b"short"}, {"log_odds": b"\xff" * 8}])
def test_a_damaged_decision_is_left_out_and_counted(sqlite, damage):
    book = Book(sqlite)
    ids = book.score(30)
    update(sqlite, decisions, decisions.c.id == ids[3], **damage)
    pending = book.report()
    book.catch_up()
    assert book.log()["summarised"].all()
    assert book.report() == pending
    assert (pending.decisions, [alert.kind for alert in pending.alerts]) == (29, ["damage"])

    with open_api(sqlite) as api:
        api.post("/decisions/erase", json={"decision_id": ids[3]}).raise_for_status()
    assert (book.report().decisions, book.report().alerts) == (29, [])


def test_a_decision_that_breaks_the_challenger_holds_up_no_other(sqlite):
    book = Book(sqlite)
    book.add_challenger()
    ids = book.score(30)
    update(sqlite, decisions, decisions.c.id == ids[3], applicant="{")
    book.shadow()
    [pair] = book.report().challengers
    assert (pair.decisions, pair.unscored, pair.waiting) == (29, 1, 0)


FREEZES_IN_ITS_TURN = """
import os, signal, sys
import sqlalchemy as sa
from riskplane.app import monitoring
from riskplane.app.db.engine import open_database
from riskplane.app.common.errors import DATABASE_DOWN

engine = open_database(sys.argv[1])

def freeze(_):
    print("frozen", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)

sa.event.listen(engine, "commit", freeze, once=True)
try:
    monitoring.catch_up(engine)
except DATABASE_DOWN:
    monitoring.catch_up(engine)
"""


def test_a_worker_frozen_in_its_turn_hangs_no_request(postgres):
    url = postgres.new_database()
    engine = open_database(url + "?options=-c%20lock_timeout%3D300")
    migrate(engine)
    book = Book(engine)
    ids = book.score(5100)
    outcomes = {"outcomes": [{"decision_id": ids[0], "defaulted": True}]}
    command = [sys.executable, "-c", FREEZES_IN_ITS_TURN, url]
    with (
        open_api(engine) as api,
        subprocess.Popen(command, stdout=subprocess.PIPE) as worker,
    ):
        try:
            assert worker.stdout.readline() == b"frozen\n"

            assert "after 0 of 1" in refusal(api.post("/outcomes", json=outcomes), 503)
            refusal(api.post("/decisions/erase", json={"decision_id": ids[1]}), 503)
            batch = api.post("/score/batch", json={"model": "loans", "applicants": [SAFE]})
            assert batch.status_code == 200
            assert api.get("/models/loans/monitoring").json()["decisions"] == 5101
            assert "No alerts" in view(api, "/models").text
        finally:
            worker.kill()
    engine.dispose()


def test_a_frozen_worker_loses_its_turn_and_counts_nothing_twice_when_it_wakes(postgres):
    url = postgres.new_database()
    engine = open_database(url)
    migrate(engine)
    book = Book(engine)
    ids = book.score(20)
    impatient = url + "?options=-c%20idle_in_transaction_session_timeout%3D1000"
    command = [sys.executable, "-c", FREEZES_IN_ITS_TURN, impatient]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as worker:
        try:
            assert worker.stdout.readline() == b"frozen\n"
            book.settle(ids)
            worker.send_signal(signal.SIGCONT)
            assert worker.wait(60) == 0
        finally:
            worker.kill()
    found = book.report()
    assert book.log()["summarised"].all()
    assert (found.decisions, found.performance.outcomes) == (20, 20)
    engine.dispose()
