"""The summaries say what the log says, whatever happens to it and in whatever order."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
from sklearn.metrics import roc_auc_score

from riskplane.app import monitoring
from riskplane.app.db.engine import open_database
from riskplane.app.db.migrate import migrate
from riskplane.app.db.tables import decision_changes, decisions, now
from riskplane.app.decisions.changes import amend
from riskplane.app.decisions.writing import commit
from riskplane.app.erasure.erasing import erase_applicant, purge
from riskplane.app.monitoring.aggregation import paced_batches, subtract
from riskplane.app.monitoring.sketch import MAX_CELLS, Sketch
from riskplane.app.monitoring.tables import summaries
from riskplane.app.monitoring.version_totals import version_totals
from riskplane.models.metrics.ranking import compare_auc
from tests.monitoring.book import Book
from tests.support.loans import candidate

approx = pytest.approx


def assert_matches_the_log(book, **window):
    found, log = book.report(**window), book.log()
    log = log.filter(pl.col("day").is_between(*window.values())) if window else log
    known = log.drop_nulls("defaulted")
    assert {day.day: day.decisions for day in found.days} == dict(log["day"].value_counts().rows())
    assert (found.decisions, found.performance.outcomes) == (len(log), len(known))
    expected = roc_auc_score(known["defaulted"], known["probability_of_default"])
    assert found.performance.auc == approx(expected, abs=1e-12)

    reference = candidate().report.reference
    matrix = np.frombuffer(b"".join(log["inputs"])).reshape(len(log), -1)
    scores = np.frombuffer(b"".join(log["log_odds"]))
    assert found.fields == reference.compare(reference.count(matrix, scores)).fields


def test_a_report_is_the_same_before_and_after_summarising(engine):
    book = Book(engine)
    book.add_challenger()
    book.settle(book.score(700, days=70)[::2])
    book.shadow()
    before = book.report()
    assert monitoring.catch_up(engine, seconds=0) is True
    assert 0 < book.log()["summarised"].sum() < 700
    assert book.report() == before
    book.catch_up()
    assert book.log()["summarised"].all()
    assert book.report() == before


def test_any_window_holds_just_its_own_days(engine):
    book, today = Book(engine), now().date()
    book.settle(book.score(1500, days=130))
    book.catch_up()
    book.settle(book.score(200, days=130))
    month = (today - timedelta(80)).replace(day=1)
    month_end = (month + timedelta(31)).replace(day=1) - timedelta(1)
    for since, until in [
        (month, month_end),
        (month + timedelta(3), month + timedelta(9)),
        (month - timedelta(1), month_end + timedelta(1)),
        (today - timedelta(120), today - timedelta(5)),
    ]:
        assert_matches_the_log(book, since=since, until=until)


def test_corrections_erasure_and_purge_show_at_once_and_leave_nothing_behind(engine):
    book = Book(engine)
    ids = book.score(400, days=90)
    for change in [
        lambda: book.settle(ids[:300]),
        lambda: book.settle(ids[:100], outcome=lambda truth: not truth),
        lambda: erase_applicant(engine, "test", decision_id=ids[0]),
        lambda: purge(engine, now() - timedelta(45), "test"),
    ]:
        book.catch_up()
        change()
        assert_matches_the_log(book)

    book.catch_up()
    purge(engine, now(), "test")
    assert book.report().decisions == 0
    with engine.connect() as connection:
        assert connection.execute(summaries.select()).all() == []


def test_a_change_that_is_rolled_back_changes_no_summary(engine):
    book = Book(engine)
    book.settle(book.score(100))
    book.catch_up()
    with engine.connect() as connection:
        amend(connection, {seq: {"defaulted": None} for seq in book.log()["seq"]})
        subtract(connection, sa.true())
        connection.rollback()
    assert_matches_the_log(book)


def waiting_changes(engine):
    with engine.connect() as connection:
        return connection.execute(decision_changes.select()).all()


def test_changes_count_before_the_worker_reads_them_and_go_with_an_erased_decision(engine):
    book = Book(engine)
    book.add_challenger()
    ids = book.score(60, days=3)
    book.settle(ids[:40])
    book.catch_up()
    book.settle(ids[20:], outcome=lambda truth: not truth)
    book.shadow()
    book.settle(ids[30:50])
    erased = book.log().filter(id=ids[35])["seq"].item()
    assert [row.decision_seq for row in waiting_changes(engine)].count(erased) == 3

    erase_applicant(engine, "test", decision_id=ids[35])

    assert erased not in [row.decision_seq for row in waiting_changes(engine)]
    assert_matches_the_log(book)
    before = book.report()
    assert (before.versions[0].outcomes, before.challengers[0].outcomes) == (59, 59)
    book.catch_up()
    assert waiting_changes(engine) == []
    assert book.report() == before


@pytest.mark.parametrize("was_counted", [False, True])
def test_a_change_made_while_the_worker_reads_its_decision_is_not_lost(engine, was_counted):
    book = Book(engine)
    ids = book.score(30)
    if was_counted:
        book.catch_up()
    book.settle(ids)
    corrections = [lambda: book.settle(ids[:10], outcome=lambda truth: not truth)]

    @sa.event.listens_for(engine, "before_cursor_execute")
    def correct_once_the_rows_are_read(_connection, _cursor, statement, *_):
        if "FROM monitoring_summaries" in statement and corrections:
            corrections.pop()()

    book.catch_up()
    assert len(waiting_changes(engine)) == 10
    assert_matches_the_log(book)
    book.catch_up()
    assert_matches_the_log(book)


def test_a_version_is_counted_once_if_the_worker_summarises_it_during_the_count(engine):
    book = Book(engine)
    book.score(5)
    meanwhile = [book.catch_up]

    @sa.event.listens_for(engine, "before_cursor_execute")
    def summarise_once_the_totals_are_read(_connection, _cursor, statement, *_):
        if "NOT summarised" in statement and meanwhile:
            meanwhile.pop()()

    assert [one.decisions for one in version_totals(engine, "loans")] == [5]
    assert book.log()["summarised"].all()


def test_what_was_answered_cannot_be_amended(sqlite):
    with sqlite.begin() as connection, pytest.raises(ValueError, match=r"never change.*score"):
        amend(connection, {1: {"score": 700}})


def test_a_decision_that_commits_after_later_ones_is_counted(postgres):
    engine = open_database(postgres.new_database())
    migrate(engine)
    book = Book(engine)
    with engine.begin() as slow:
        slow.execute(
            decisions.insert(),
            [{name: own[0] for name, own in book.entries(1).items()} for _ in range(3)],
        )
        book.score(5)
        book.catch_up()
        assert book.report().decisions == 5
    book.catch_up()
    assert book.report().decisions == 8
    engine.dispose()


def test_workers_writers_and_readers_at_once_never_count_a_decision_twice(engine):
    book = Book(engine)
    ids, finished = book.score(200, days=10), threading.Event()
    book.settle(ids)
    late = [book.entries(20, days=10) for _ in range(10)]

    def summarise():
        while not finished.wait(0.002):
            monitoring.catch_up(engine)

    def correct(some):
        for turn in range(10):
            book.settle(some, outcome=lambda truth, turn=turn: truth == turn % 2)

    def read():
        seen = []
        while not (finished.is_set() and seen):
            seen.append(book.report().performance.outcomes)
        return set(seen)

    with ThreadPoolExecutor(6) as pool:
        workers, reader = [pool.submit(summarise) for _ in range(2)], pool.submit(read)
        writers = [pool.submit(correct, some) for some in (ids[:120], ids[80:])]
        writers.append(pool.submit(lambda: [commit(engine, entries) for entries in late]))
        try:
            for writer in writers:
                writer.result()
        finally:
            finished.set()
    assert [worker.result() for worker in workers] == [None, None]
    assert reader.result() == {200}
    assert_matches_the_log(book)


def test_paced_batches_hold_each_logged_decision_once_and_few_days_each(sqlite):
    book = Book(sqlite)
    book.score(60, days=60)
    book.score(700)
    day_of = dict(book.log().select("seq", "day").rows())
    batches = list(paced_batches(sqlite, [10**6, *reversed(day_of)]))
    assert [seq for batch in batches for seq in batch] == sorted(day_of)
    assert max(len({day_of[seq] for seq in batch}) for batch in batches) == 8
    assert 100 < max(map(len, batches)) <= 500


def test_with_no_worker_a_reader_shortens_a_long_backlog(sqlite):
    book = Book(sqlite)
    book.score(5100)
    assert book.report().decisions == 5100
    assert book.log()["summarised"].any()


def test_a_full_sketch_stays_small_and_close_to_the_exact_figures():
    rng = np.random.default_rng(0)
    risk = rng.normal(-1.5, 1.3, 200_000)
    rival = risk + rng.normal(0, 0.3, len(risk))
    bad = rng.logistic(risk) > 0

    def without_the_first_half(*risks):
        whole = Sketch.total([Sketch.of(bad, *risks)])
        return Sketch.total([whole, Sketch.of(*(a[:100_000] for a in (bad, *risks)), signs=-1)])

    single, both = without_the_first_half(risk), without_the_first_half(risk, rival)
    rest = [values[100_000:] for values in (bad, risk, rival)]
    assert max(len(single.keys), len(both.keys)) <= MAX_CELLS
    assert single.ranked().auc == approx(roc_auc_score(*rest[:2]), abs=1e-5)
    first, second, exact = both.ranked(), both.ranked(second=True), compare_auc(*rest)
    error = np.sqrt(first.counted_variance(first.influence - second.influence))
    assert 1.96 * error == approx(exact.high - exact.difference, rel=0.1)
