"""Which decision an outcome goes to, and what becomes of those that find none."""

import csv
import io
from datetime import timedelta

import pytest
import sqlalchemy as sa

from riskplane.app.db.tables import audit_events, decisions, now
from riskplane.app.loans.outcomes import Outcome
from riskplane.app.loans.recording import record_outcomes
from tests.dashboard.pages import BROWSER, send, view
from tests.monitoring.book import Book
from tests.support.api import open_api, refusal, score
from tests.support.loans import RISKY, SAFE, as_csv, candidate, store_version

DOUBTFUL = SAFE | {"product": "A99"}
PAGE = "/ui/models/loans/outcomes"


@pytest.fixture
def api(sqlite):
    store_version(sqlite, "loans", candidate(), promote=True)
    store_version(sqlite, "loans", candidate())
    with open_api(sqlite) as client:
        yield client


def post(api, *references, defaulted=True, **options):
    outcomes = [{"reference": reference, "defaulted": defaulted} for reference in references]
    return api.post("/outcomes", json={"model": "loans", "outcomes": outcomes, **options})


def settled(api):
    """Which decisions have an outcome, oldest first."""
    logged = reversed(api.get("/decisions").json()["decisions"])
    return [place for place, record in enumerate(logged) if record["defaulted"] is not None]


def audited(engine):
    with engine.connect() as connection:
        query = audit_events.select().filter_by(action="record_outcomes").order_by("seq")
        return [(row.model, row.details) for row in connection.execute(query)]


@pytest.mark.parametrize(
    ("steps", "made_the_loan"),
    [
        ("approve other-version", 0),
        ("decline other-version", 0),
        ("other-version refer", 1),
        ("approve decline", 0),
        ("refer decline", 0),
        ("approve refer", 0),
        ("decline approve", 1),
        ("approve approve", 1),
        ("approve promote approve", 0),
        ("decline promote approve", 1),
        ("other-version approve promote", 1),
        ("approve months approve", 0),
        ("approve file decline", 0),
        ("as-file decline", 0),
        ("decline file", 0),
    ],
)
def test_an_outcome_by_reference_goes_to_the_decision_that_made_the_loan(
    api, sqlite, steps, made_the_loan
):
    def change_the_last(**values):
        last = sa.select(sa.func.max(decisions.c.seq)).scalar_subquery()
        with sqlite.begin() as connection:
            connection.execute(decisions.update().where(decisions.c.seq == last).values(values))

    for step in steps.split():
        if step == "promote":
            api.post("/models/loans/versions/2/promote").raise_for_status()
        elif step == "months":
            change_the_last(created_at=now() - timedelta(90))
            with sqlite.begin() as connection:
                connection.execute(audit_events.update().values(at=now() - timedelta(91)))
        else:
            applicant = {"decline": RISKY, "refer": DOUBTFUL}.get(step, SAFE)
            version = 2 if step == "other-version" else None
            answer = score(api, applicant, reference="L1", version=version).json()
            assert answer["decision"] == (step if step in ("decline", "refer") else "approve")
            if step.endswith("file"):
                change_the_last(channel="file")

    post(api, "L1").raise_for_status()
    assert settled(api) == [made_the_loan]


def test_the_answer_and_the_audit_trail_say_which_models_and_versions_got_them(api, sqlite):
    store_version(sqlite, "cars", candidate(), promote=True)
    scored = [score(api, SAFE), score(api, SAFE), score(api, SAFE, version=2)]
    ids = [answer.json()["decision_id"] for answer in (*scored, score(api, SAFE, model="cars"))]

    def report(ids, defaulted):
        outcomes = [{"decision_id": id, "defaulted": defaulted} for id in ids]
        return api.post("/outcomes", json={"outcomes": outcomes}).json()

    answer = report(ids, False)
    assert [(model, details["outcomes"]) for model, details in audited(sqlite)] == [
        ("cars", 1),
        ("loans", 3),
    ]
    assert [tuple(one.values()) for one in answer["versions"]] == [
        ("cars", 1, 1),
        ("loans", 1, 2),
        ("loans", 2, 1),
    ]
    report(ids[1:3], True)
    counts = {"outcomes": 2, "matched": 2, "defaults": 2, "corrected": 2, "skipped": 0}
    assert audited(sqlite)[-1] == ("loans", counts | {"versions": [1, 2]})


def test_every_unmatched_outcome_is_named_and_the_rest_can_be_recorded(api):
    score(api, SAFE, reference="L1")
    strangers = [f"X{{{number}}}" for number in range(40)]

    detail = refusal(post(api, "L1", *strangers), 422)
    assert all(repr(name) in detail for name in strangers)
    assert settled(api) == []

    answer = post(api, "L1", *strangers, unmatched="skip").json()
    assert (answer["recorded"], answer["skipped"]["count"], settled(api)) == (1, 40, [0])
    listed = [(one["outcome"], one["reference"]) for one in answer["skipped"]["listed"]]
    assert listed == list(enumerate(strangers, 2))


def test_a_reference_is_found_as_written_or_else_as_an_export_spells_it(api):
    for reference in ("L1", " L1", "Müller", "L2"):
        score(api, SAFE, reference=reference)

    post(api, " L1", "Mu\u0308ller", "L2   ").raise_for_status()

    assert settled(api) == [1, 2, 3]


def test_neither_of_two_outcomes_that_contradict_each_other_is_recorded(api):
    first = score(api, SAFE, reference="L1").json()["decision_id"]
    score(api, SAFE, reference="L2")
    outcomes = [{"reference": name, "defaulted": True} for name in ("L1", "L2", "L2")]
    outcomes.append({"decision_id": first, "defaulted": False})

    body = {"model": "loans", "outcomes": outcomes, "unmatched": "skip"}
    answer = api.post("/outcomes", json=body).json()

    assert [one["outcome"] for one in answer["skipped"]["listed"]] == [1, 4]
    assert (answer["recorded"], settled(api)) == (1, [1])


def test_a_long_list_is_cut_by_bytes_and_is_to_be_had_whole_as_a_file(api):
    score(api, SAFE, reference="L1")
    strangers = [f"{'贷' * 190}{number}" for number in range(2_000)]

    refused = post(api, "L1", *strangers)
    assert len(refused.content) < 110_000
    assert "2,000" in refusal(refused, 422)

    listing = post(api, "L1", "=1+1", *strangers, unmatched="list")
    rows = list(csv.DictReader(io.StringIO(listing.text)))
    assert [row["reference"] for row in rows] == ["'=1+1", *strangers]
    assert settled(api) == []
    assert post(api, "L1", unmatched="list").text.count("\n") == 1


def test_the_page_lists_a_file_s_unmatched_rows_and_records_the_rest(api, sqlite):
    score(api, SAFE, reference="L1")
    strangers = [f"<b>{number}</b>" for number in range(40)]
    rows = [{"reference": name, "defaulted": "yes"} for name in ("L1", *strangers)]
    files = {"file": ("outcomes.csv", as_csv(rows))}

    refused = send(api, PAGE, 422, files=files, model="loans")
    assert all(repr(name) in refused.text for name in strangers)
    assert "`" not in refused.text

    fields = {"model": "loans", "unmatched": ["skip", "list"]}
    listing = api.post(PAGE, data=fields, files=files, headers=BROWSER)
    assert [row["reference"] for row in csv.DictReader(io.StringIO(listing.text))] == strangers
    assert settled(api) == []

    rest = send(api, PAGE, files=files, model="loans", unmatched="skip")
    assert "Recorded 1 outcome: 1 for version 1. Skipped 40." in rest.text
    assert all(repr(name) in rest.text for name in strangers)
    assert (settled(api), audited(sqlite)[0][1]["skipped"]) == ([0], 40)
    assert "Recorded" not in view(api, PAGE).text


class Killed(BaseException):
    """Nothing may run after it, as after SIGKILL."""


@pytest.mark.parametrize("commits", [0, 1, 2])
def test_an_upload_that_is_cut_short_has_audited_just_what_it_stored(engine, commits):
    book = Book(engine)
    outcomes = [Outcome(decision_id=id, defaulted=True) for id in book.score(450)]
    allowed = list(range(commits))

    def die(_):
        if not allowed:
            raise Killed
        allowed.pop()

    sa.event.listen(engine, "commit", die)
    with pytest.raises(Killed):
        record_outcomes(engine, outcomes, "test")
    sa.event.remove(engine, "commit", die)
    engine.dispose()

    stored = book.log()["defaulted"].count()
    assert stored == 200 * commits
    entries = [(model, entry["outcomes"], entry["matched"]) for model, entry in audited(engine)]
    assert entries == ([("loans", stored, 450)] if stored else [])


@pytest.mark.parametrize(
    ("named", "got_them"), [(["cars", ""], ["cars", "loans"]), (["Golf", "Polo"], ["loans"])]
)
def test_a_files_model_column_is_obeyed_if_it_names_models(api, sqlite, named, got_them):
    store_version(sqlite, "cars", candidate(), promote=True)
    for model, reference in ("cars", "L0"), ("loans", "L0"), ("loans", "L1"):
        score(api, SAFE, model=model, reference=reference)
    rows = [{"Model": name, "reference": f"L{n}", "defaulted": 1} for n, name in enumerate(named)]

    answer = api.post("/outcomes/file?model=loans", content=as_csv(rows)).json()

    assert (answer["recorded"], [one["model"] for one in answer["versions"]]) == (2, got_them)
