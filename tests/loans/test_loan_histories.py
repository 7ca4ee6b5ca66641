"""An outcome is a fact that is kept, and the book follows from the facts."""

import json
from datetime import timedelta
from itertools import count

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from riskplane.app.db.tables import decisions, metadata, now, versions
from riskplane.app.erasure.erasing import count_older, purge, retention_cutoff
from tests.dashboard.pages import send, view
from tests.support.api import bearer, open_api, refusal, score
from tests.support.loans import LABELS, RISKY, SAFE, candidate, store_version

BOOKED = {"booked_on": "2024-01-15"}
GOOD = BOOKED | {"observed_on": "2025-06-30"}
BAD = GOOD | {"defaulted_on": "2024-09-01"}
LATE = BOOKED | {"defaulted_on": "2024-09-01"}
YOUNG = BOOKED | {"observed_on": "2024-03-31"}
HEADER = "reference,booked_on,observed_on,defaulted_on"


class Servicer:
    def __init__(self, api, engine):
        self.api, self.engine = api, engine

    def set_window(self, months):
        window = {"performance_window_months": months}
        self.api.patch("/models/loans/policy", json=window).raise_for_status()

    def lend(self, *references):
        batch = {"model": "loans", "applicants": [SAFE] * len(references), "references": references}
        self.api.post("/score/batch", json=batch).raise_for_status()
        return references

    def lend_many(self, loans):
        return self.lend(*(f"L{number}" for number in range(loans)))

    def post(self, outcome, references=("a",), headers=None, **options):
        outcomes = [outcome | {"reference": reference} for reference in references]
        body = {"model": "loans", "outcomes": outcomes, **options}
        return self.api.post("/outcomes", json=body, headers=headers)

    def report(self, outcome, references=("a",), **options):
        return self.post(outcome, references, **options).raise_for_status().json()

    def upload(self, content, **query):
        return self.api.post("/outcomes/file", content=content, params={"model": "loans", **query})

    def record(self, reference="a"):
        [found] = self.api.get("/decisions", params={"reference": reference}).json()["decisions"]
        return found

    def read(self, page):
        return self.api.get(f"/models/loans/{page}").json()

    def tested(self):
        while (report := self.read("monitoring"))["dated_loans"]["recounting"]:
            pass  # A report recounts only for a moment, and says if that was not enough.
        performance = report["performance"]
        return (performance["outcomes"], performance["defaults"]) if performance else (0, 0)

    def curve(self):
        [vintage] = self.read("vintages")["vintages"]
        return vintage["cumulative_default_rate"]

    def decided_months_ago(self, months):
        with self.engine.begin() as connection:
            connection.execute(decisions.update().values(created_at=now() - timedelta(31 * months)))


@pytest.fixture
def book(sqlite):
    store_version(sqlite, "loans", candidate(), promote=True, spec=LABELS)
    with open_api(sqlite) as api:
        servicer = Servicer(api, sqlite)
        servicer.set_window(12)
        servicer.lend("a")
        yield servicer


def days_ago(days):
    return (now().date() - timedelta(days)).isoformat()


@pytest.mark.parametrize(
    ("default", "then"),
    [
        (BAD, {"defaulted": False}),
        (BAD, GOOD),
        (BAD, GOOD | {"observed_on": "2024-09-01"}),
        (BAD, GOOD | {"observed_on": "2025-07-31"}),
        (LATE, GOOD),
        ({"defaulted": True}, {"defaulted": False}),
        ({"defaulted": True}, GOOD),
    ],
)
def test_a_default_stays_until_it_is_corrected(book, default, then):
    book.report(default)

    answer = book.report(then)
    assert (book.record()["defaulted"], book.tested()) == (True, (1, 1))
    assert answer["kept"] == 1 and "'a'" in answer["warnings"][0]

    assert book.report(then, correct=True)["cleared"] == 1
    assert (book.record()["defaulted"], book.tested()[1]) == (False, 0)
    assert book.api.get("/audit").json()["events"][0]["details"]["cleared"] == 1


def test_a_correction_stands_against_old_extracts_and_not_against_new_ones(book):
    may, july = (BAD | {"observed_on": day} for day in ("2025-05-31", "2025-07-31"))
    book.report(BAD)
    book.report(july)
    book.report(GOOD, correct=True)

    for old in (BAD, july, may):
        assert "an earlier correction overrules" in book.report(old)["warnings"][0]
        assert book.tested() == (1, 0)

    answer = book.report(BAD | {"observed_on": "2025-08-31"})
    assert book.tested() == (1, 1) and "in default again" in answer["warnings"][0]


@pytest.mark.parametrize("default", [LATE, {"defaulted": True}])
def test_a_default_with_no_day_of_observation_is_news_even_after_a_correction(book, default):
    book.report(YOUNG)
    book.report(default)
    book.report({"defaulted": False}, correct=True)
    assert book.record()["loan"] == YOUNG | {"defaulted_on": None}

    assert "in default again" in book.report(default)["warnings"][0]
    assert book.record()["defaulted"] is True


def test_a_correction_leaves_alone_the_loans_that_it_agrees_with(book):
    book.report(GOOD)
    book.report(YOUNG, correct=True)
    assert book.tested() == (1, 0)

    book.report(BAD)
    assert book.tested() == (1, 1)


def test_a_mended_extract_undoes_nothing_that_happened_after_its_day(book):
    book.lend("repaid")
    book.report(BAD)
    book.report(GOOD | {"status": "closed"}, ["repaid"])
    mended = YOUNG | {"booked_on": "2024-01-20", "status": "open"}

    assert book.report(YOUNG)["kept"] == 1
    assert book.report(mended, ["a", "repaid"], correct=True)["kept"] == 1

    defaulted, repaid = (book.record(reference)["loan"] for reference in ("a", "repaid"))
    assert defaulted == BAD | {"booked_on": "2024-01-20"}
    assert (repaid["closed_on"], book.tested()) == (GOOD["observed_on"], (2, 1))


def test_a_correction_keeps_a_default_that_it_shows_to_have_cured(book):
    months = [BAD | {"observed_on": "2024-09-30"}, GOOD]
    body = {"model": "loans", "outcomes": [one | {"reference": "a"} for one in months]}

    book.api.post("/outcomes", json=body | {"correct": True}).raise_for_status()

    assert book.tested() == (1, 1)


def test_a_default_with_no_date_is_shown_and_waits_for_one_to_join_its_vintage(book):
    book.report(GOOD | {"status": "closed"})

    assert "in no vintage" in book.report({"defaulted": True})["warnings"][0]
    page = view(book.api, f"/ui/decisions/{book.record()['decision_id']}").text
    assert "Defaulted, on a day that is not known. Closed by 30 Jun 2025." in page
    assert book.read("vintages")["vintages"] == []

    book.report(LATE)
    assert book.curve()[6:8] == [0, 1]


def test_a_later_day_of_default_needs_a_correction(book):
    later = BAD | {"defaulted_on": "2025-03-01"}
    book.report(BAD)

    assert "other dates" in book.report(later)["warnings"][0] and book.tested() == (1, 1)
    assert "warnings" not in book.report(later, correct=True) and book.tested() == (1, 0)


def test_no_file_clears_a_default_unless_it_is_a_correction(book):
    def by_the_form(content, status=200, **fields):
        files = {"file": ("extract.csv", content)}
        page = "/ui/models/loans/outcomes"
        return send(book.api, page, status, files=files, model="loans", **fields).text

    book.report(BAD)
    no_day = "reference,booked_on,defaulted,defaulted_on\na,2024-01-15,0,\n"
    plain = "reference,defaulted\na,0\n"

    assert "no day of observation" in refusal(book.upload(no_day), 422)
    assert "no day of observation" in by_the_form(no_day, 422)
    assert "Kept 1 default" in by_the_form(plain)
    assert book.tested() == (1, 1)

    assert "Cleared 1 default" in by_the_form(plain, correct="true")
    book.report(LATE)
    assert book.upload(plain, correct="true").json()["cleared"] == 1
    assert "in the body" in refusal(book.api.post("/outcomes?correct=true", json={}), 422)


@st.composite
def reports(draw):
    """Any report that is true in itself, on so few days that reports often meet."""
    if draw(st.integers(0, 5)) == 0:
        return {"defaulted": draw(st.booleans())}
    days = st.sampled_from(["2024-01-15", "2024-02-15", "2024-09-30", "2025-01-31", "2025-06-30"])
    booked, defaulted, observed = sorted(draw(st.lists(days, min_size=3, max_size=3)))
    good = {"booked_on": booked, "observed_on": observed}
    bad = good | {"defaulted_on": defaulted}
    late = {"booked_on": booked, "defaulted_on": defaulted}
    statuses = [good | {"status": "open"}, good | {"status": "closed"}]
    return draw(st.sampled_from([good, bad, late, *statuses, bad | {"status": "written_off"}]))


def test_any_order_and_repetition_of_a_loans_reports_gives_the_same_book(book):
    numbers = count()

    def book_after(sent):
        [reference] = book.lend(f"L{next(numbers)}")
        for outcome in sent:
            book.report(outcome, [reference])
        record = book.record(reference)
        found = record["defaulted"], record.get("loan"), book.tested(), book.read("vintages")
        book.api.post("/decisions/erase", json={"reference": reference}).raise_for_status()
        return found

    @settings(max_examples=20, suppress_health_check=[HealthCheck.too_slow])
    @given(st.lists(reports(), min_size=2, max_size=4), st.data())
    def check(sent, data):
        again = data.draw(st.lists(st.sampled_from(sent), max_size=2))
        found = book_after(sent)
        assert book_after(data.draw(st.permutations(sent[::-1] + again))) == found
        assert found[0] == any(one.get("defaulted") or "defaulted_on" in one for one in sent)

    check()


@pytest.mark.parametrize("observed", [{}, {"observed_on": "2025-03-31"}])
def test_one_late_report_does_not_age_the_rest_of_its_cohort(book, observed):
    loans = book.lend_many(100)
    book.report(YOUNG, loans)
    book.report(YOUNG | {"defaulted_on": "2024-03-01"}, loans[1:6])

    book.report(BOOKED | {"defaulted_on": "2025-03-20"} | observed, loans[:1])
    book.report(GOOD, loans[-1:])

    assert book.tested() == (2, 0)
    assert book.read("monitoring")["dated_loans"]["too_young"] == 98
    assert book.curve() == [0, 0.05]
    assert book.api.post("/models/loans/datasets").raise_for_status().json()["rows"] == 2


def test_loans_that_end_early_count_when_their_cohort_comes_of_age(book):
    loans = book.lend_many(20)
    repaid, written_off, vanished, running = loans[:5], loans[5:7], loans[7:10], loans[10:]
    book.report(YOUNG, loans)
    book.report(YOUNG | {"status": "closed"}, repaid)
    book.report(YOUNG | {"status": "written_off", "defaulted_on": "2024-03-01"}, written_off)
    assert book.tested() == (0, 0)

    book.report(GOOD, running)

    dated = book.read("monitoring")["dated_loans"]
    assert (book.tested(), dated["too_young"], dated["lost"]) == ((17, 2), 3, 3)
    assert "3 are no longer reported" in view(book.api, "/ui/models/loans/monitoring").text
    assert book.record("L0")["loan"]["closed_on"] == YOUNG["observed_on"]

    book.report(YOUNG | {"status": "closed"}, vanished)
    assert book.tested() == (20, 2)


def test_short_loans_count_once_nearly_all_are_repaid(book):
    loans = book.lend_many(20)
    book.report(YOUNG, loans[:1])
    book.report(YOUNG | {"defaulted_on": "2024-03-01"}, loans[1:3])
    book.report(YOUNG | {"status": "closed"}, loans[3:])

    assert book.tested() == (19, 2)


def test_a_vintage_does_not_take_unseen_loans_for_good_ones(book):
    loans = book.lend_many(20)
    book.report(YOUNG, loans)
    book.report(YOUNG | {"defaulted_on": "2024-03-01"}, loans[:4])
    book.report(GOOD, loans[4:12])
    book.report(BAD, loans[4:6])

    # A fifth default in month 2, and a quarter of those still seen in month 8.
    assert book.curve() == pytest.approx([0] + [0.2] * 6 + [1 - 0.8 * 0.75] * 10)


def test_with_no_window_dated_loans_are_not_tested_and_one_is_asked_for(book):
    book.set_window(None)
    loans = book.lend_many(300)

    answer = book.report({"booked_on": days_ago(1), "observed_on": days_ago(0)}, loans)
    book.report(BAD)

    assert book.tested() == (0, 0)
    assert "`performance_window_months`" in answer["warnings"][0]
    assert "until the policy has a" in view(book.api, "/ui/models/loans/monitoring").text
    assert "performance window" in refusal(book.api.post("/models/loans/datasets"), 422)
    book.set_window(12)
    assert book.tested() == (1, 1)


def test_a_purge_spares_an_old_decision_whose_loan_is_still_reported(book):
    extract = {"booked_on": days_ago(790), "observed_on": days_ago(30)}
    book.decided_months_ago(26)
    book.report(extract)

    assert purge(book.engine, retention_cutoff(25), "test").erased == 0
    assert book.report(extract | {"observed_on": days_ago(0)})["recorded"] == 1


def test_a_purge_of_the_loans_that_ended_early_does_not_flatter_their_cohort(book):
    loans = book.lend_many(10)
    book.decided_months_ago(40)
    booked = {"booked_on": days_ago(1200)}
    written_off = {"defaulted_on": days_ago(1000), "observed_on": days_ago(900)}
    book.report(booked | written_off | {"status": "written_off"}, loans[:3])
    book.report(booked | {"observed_on": days_ago(1)}, loans[3:])
    curve = book.curve()
    assert (book.tested(), curve[-1]) == ((10, 3), 0.3)

    purge(book.engine, retention_cutoff(25), "test")

    assert (book.curve(), book.tested()) == (curve, (0, 0))
    dated = book.read("monitoring")["dated_loans"]
    assert (dated["loans"], dated["left_by_purge"], dated["too_young"]) == (7, 7, 0)
    assert "7 are left out" in view(book.api, "/ui/models/loans/monitoring").text
    assert "purge" in refusal(book.api.post("/models/loans/datasets"), 422)

    purge(book.engine, now() + timedelta(1), "test")
    assert book.read("vintages")["vintages"] == []


def rows_of_loans(engine):
    with engine.connect() as connection:
        return [
            connection.scalar(sa.select(sa.func.count()).select_from(metadata.tables[name]))
            for name in ("loans", "loan_observations", "loan_corrections")
        ]


def test_retention_runs_from_a_loans_end_or_last_observation(engine):
    store_version(engine, "loans", candidate(), promote=True)
    with open_api(engine) as api:
        book = Servicer(api, engine)
        everyone = book.lend("running", "undated", "just closed", "long closed", "gone", "unbooked")
        book.decided_months_ago(30)
        long_ago, last_month = (
            {"booked_on": days_ago(900), "observed_on": days_ago(days)} for days in (850, 30)
        )
        book.report(last_month, ["running"])
        book.report({"defaulted": False}, ["undated"])
        book.report(long_ago | {"status": "closed"}, ["long closed"])
        book.report(last_month | {"status": "closed"}, ["just closed", "long closed"])
        book.report(long_ago, ["gone"])

        cutoff = retention_cutoff(25)
        assert count_older(engine, cutoff).erased == purge(engine, cutoff, "test").erased == 3

        kept = {record["reference"] for record in api.get("/decisions").json()["decisions"]}
        assert kept == {"running", "undated", "just closed"}
        assert book.read("monitoring")["dated_loans"]["loans"] == 2
        assert rows_of_loans(engine) == [3, 3, 0]
        answer = book.report(last_month, everyone)
        assert (answer["recorded"], answer["skipped"]["count"]) == (3, 3)


def test_an_erased_loan_leaves_no_history(book):
    book.report(BAD)
    book.report(GOOD, correct=True)
    assert rows_of_loans(book.engine) == [1, 1, 1]

    book.api.post("/decisions/erase", json={"reference": "a"}).raise_for_status()

    assert (rows_of_loans(book.engine), book.read("vintages")["vintages"]) == ([0, 0, 0], [])


@pytest.mark.parametrize("damage", [{}, sa.literal_column("'{'")])
def test_a_dated_loan_is_erased_though_its_versions_metrics_are_damaged(book, damage):
    book.report(BAD, ["a", *book.lend("b")])
    with book.engine.begin() as connection:
        sound = connection.scalar(sa.select(versions.c.metrics))
        connection.execute(versions.update().values(metrics=damage))

    book.api.post("/decisions/erase", json={"reference": "a"}).raise_for_status()

    with book.engine.begin() as connection:
        connection.execute(versions.update().values(metrics=sound))
    assert [grade["loans"] for grade in book.read("vintages")["grades"]] == [1]
    assert book.tested() == (1, 1)


def test_an_erased_loans_row_is_skipped_and_counted(book):
    book.lend("b")
    erased = book.record()["decision_id"]
    book.api.post("/decisions/erase", json={"reference": "a"}).raise_for_status()

    answer = book.report(BAD, ["a", "b"])

    assert [one["cause"] for one in answer["skipped"]["listed"]] == ["no decision matches 'a'"]
    assert (answer["recorded"], answer["skipped"]["count"]) == (1, 1)
    assert "may have been erased" in answer["warnings"][0]
    by_id = [BAD | {"decision_id": erased}, BAD | {"model": "loans", "reference": "b"}]
    assert book.api.post("/outcomes", json={"outcomes": by_id}).json()["skipped"]["count"] == 1


def test_an_erasure_excuses_no_more_than_one_row_for_each_decision(book):
    book.lend("b")
    book.api.post("/decisions/erase", json={"reference": "a"}).raise_for_status()

    assert "'never scored'" in refusal(book.post(BAD, ["a", "b", "never scored"]), 422)
    assert "'a'" in refusal(book.post(BAD, ["a"]), 422)
    book.lend("c")
    impossible = BAD | {"reference": "c", "booked_on": "2025-06-29"}
    body = {"model": "loans", "outcomes": [BAD | {"reference": "b"}, impossible]}
    assert "before it was booked" in refusal(book.api.post("/outcomes", json=body), 422)


def test_nothing_confirms_a_guess_at_who_was_erased(book):
    book.lend("b")
    book.api.post("/decisions/erase", json={"reference": "a"}).raise_for_status()

    right, wrong = (book.post(BAD, [guess, "b"]) for guess in ("a", "z"))

    assert right.json() == json.loads(wrong.text.replace("'z'", "'a'").replace('"z"', '"a"'))
    with book.engine.connect() as connection:
        kept = connection.exec_driver_sql("SELECT * FROM erased_counts").all()
    assert kept == [(1, "loans", "local", 1)]


def test_the_columns_that_are_not_kept_are_named(book):
    answer = book.upload(f"{HEADER},branch,rate\na,2024-01-15,2025-06-30,,900,30\n").json()

    assert "'branch', 'rate'" in answer["warnings"][0]
    assert "branch" in refusal(book.post(GOOD | {"branch": 900}), 422)


def test_an_outcome_for_a_declined_applicant_is_named(book):
    assert score(book.api, RISKY, reference="turned down").json()["decision"] == "decline"

    [warning] = book.report(GOOD, ["a", "turned down"])["warnings"]

    assert warning.endswith("declined: 'turned down'.")


def test_a_scorer_reports_only_on_its_own_decisions(book):
    another = book.record()["decision_id"]
    scorer, analyst = (bearer(book.engine, role, role) for role in ("scorer", "analyst"))
    book.api.app.state.runtime.refresh_keys()
    score(book.api, SAFE, reference="own", headers=scorer).raise_for_status()
    by_id = {"outcomes": [BAD | {"decision_id": another}]}

    assert "for this key" in refusal(book.post(BAD, headers=scorer), 422)
    refusal(book.api.post("/outcomes", json=by_id, headers=scorer), 422)
    assert (
        another
        in book.api.post("/outcomes", json=by_id | {"unmatched": "list"}, headers=scorer).text
    )
    assert book.report(BAD, ["own"], headers=scorer)["recorded"] == 1
    assert book.report(BAD, ["a", "own"], headers=analyst)["recorded"] == 2


def test_a_scorers_file_reaches_only_its_own_decisions(book):
    book.api.headers.update(bearer(book.engine, "scorer", "scorer"))
    book.api.app.state.runtime.refresh_keys()

    assert "for this key" in refusal(book.upload("reference,defaulted\na,1\n"), 422)
