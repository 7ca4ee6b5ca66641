"""Putting a version live that the model's callers may not be ready for."""

from functools import cache

import pytest
from typer.testing import CliRunner

from riskplane.app.cli import commands
from riskplane.app.db.engine import url_of
from riskplane.app.jobs.conclusion import conclude_job
from riskplane.models import training
from riskplane.models.specification import TrainingSpec
from tests.dashboard.pages import send, view
from tests.support import loans
from tests.support.api import score
from tests.support.loans import LABELS, SAFE, as_csv, candidate, loan_rows, store_version, table_of


@cache
def with_other_fields():
    """`usage` has another name, and `arrears` is a category."""
    rows = [{name.replace("usage", "drawn"): row[name] for name in row} for row in loan_rows()]
    spec = TrainingSpec(**LABELS, kinds={"arrears": "category"}, params={"logistic": {"C": 1}})
    return training.fit(table_of(as_csv(rows)), spec, "logistic")


@pytest.fixture
def rating(quick_api, sqlite):
    return store_version(sqlite, "loans", candidate(rating=True))


def word(api, *fields):
    own = {"text": "Too risky", "when_missing": {"text": "Not known"}}
    reasons = dict.fromkeys(fields or candidate().model.schema.names, own)
    api.put("/models/loans/reasons", json={"reasons": reasons}).raise_for_status()


def test_fields_that_no_notice_could_give_as_a_reason_are_named(quick_api):
    word(quick_api, "income", "arrears", "product")

    [warning] = quick_api.post("/models/loans/versions/2/promote").json()["warnings"]
    page = send(quick_api, "/ui/models/loans/rollback")

    assert warning.startswith(
        "No sentence is written for 'usage', 'years'. "
        "Nor is there one for a missing value in 'years'."
    )
    assert warning in page.text and score(quick_api, SAFE).json()["version"] == 1


def test_a_version_that_takes_the_same_applicants_has_no_warning(quick_api):
    word(quick_api)
    assert quick_api.post("/models/loans/versions/2/promote").json()["warnings"] == []


def test_a_change_of_kind_is_warned_of_in_both_directions(quick_api, rating):
    word(quick_api)
    [there] = quick_api.post(f"/models/loans/versions/{rating}/promote").json()["warnings"]
    assert "Version 3 is a rating model" in there and "no decision" in there
    assert score(quick_api, SAFE).json()["decision"] is None

    [back] = quick_api.post("/models/loans/rollback").json()["warnings"]
    assert "Version 1 is a model of default" in back


def test_new_dropped_and_retyped_fields_are_named(quick_api, sqlite):
    store_version(sqlite, "loans", with_other_fields())
    word(quick_api, *with_other_fields().model.schema.names)

    needed, unknown, retyped = quick_api.post("/models/loans/versions/3/promote").json()["warnings"]

    assert "needs 'drawn'" in needed and "does not know 'usage'" in unknown
    assert "reads 'arrears' as a number" in retyped
    assert score(quick_api, SAFE).status_code == 422


def test_the_page_asks_first(quick_api, rating):
    for shown, action, live, wanted in (
        ("/versions/3", "/versions/3/promote", 1, 3),
        ("", "/rollback", 3, 1),
    ):
        form = view(quick_api, "/ui/models/loans" + shown).fields() | {"reason": "Agreed"}
        trail = quick_api.get("/audit").json()

        question = send(quick_api, "/ui/models/loans" + action, **form)

        assert f"Put version {wanted} live, in place of version {live}?" in question.text
        assert "rating model" in question.text
        assert score(quick_api, SAFE).json()["version"] == live
        assert quick_api.get("/audit").json() == trail

        send(quick_api, question.all("form")[-1]["action"], **question.fields())
        assert score(quick_api, SAFE).json()["version"] == wanted
        assert quick_api.get("/audit").json()["events"][0]["reason"] == "Agreed"


def test_a_yes_is_refused_if_the_model_has_changed_since_the_question(quick_api, rating):
    question = send(quick_api, "/ui/models/loans/versions/3/promote")
    quick_api.post("/models/loans/versions/2/promote")

    send(quick_api, "/ui/models/loans/versions/3/promote", 409, **question.fields())

    assert score(quick_api, SAFE).json()["version"] == 2


def test_the_command_says_so(sqlite, rating):
    environment = {"RISKPLANE_DATABASE_URL": url_of(sqlite)}

    result = CliRunner().invoke(commands, ["promote", "loans", "3"], env=environment)

    assert "Version 3 is a rating model" in result.stderr


def test_a_job_that_promotes_says_so(quick_api, sqlite):
    store_version(sqlite, "loans", with_other_fields(), promote=True)

    job_id = quick_api.get("/models/loans/versions/3").json()["job_id"]

    assert "needs 'drawn'" in " ".join(quick_api.get(f"/jobs/{job_id}").json()["warnings"])


def test_a_job_does_not_undo_a_roll_back_made_while_it_trained(quick_api, sqlite, monkeypatch):
    def roll_back_first(engine, job_id):
        quick_api.post("/models/loans/rollback").raise_for_status()
        conclude_job(engine, job_id)

    quick_api.post("/models/loans/versions/2/promote").raise_for_status()
    with monkeypatch.context() as patch:
        patch.setattr(loans, "conclude_job", roll_back_first)
        store_version(sqlite, "loans", candidate(), promote=True)

    model = quick_api.get("/models/loans").json()
    job_id = quick_api.get("/models/loans/versions/3").json()["job_id"]
    job = quick_api.get(f"/jobs/{job_id}").json()
    assert (model["live_version"], job["promote"]) == (1, False)
    assert "rolled back to version 1" in job["warnings"][-1]

    store_version(sqlite, "loans", candidate(), promote=True)
    assert quick_api.get("/models/loans").json()["live_version"] == 4
