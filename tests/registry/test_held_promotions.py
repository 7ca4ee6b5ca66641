"""What a job that was asked to promote leaves to a person."""

from functools import cache

import polars as pl
import pytest

from riskplane.app.jobs.conclusion import conclude_job
from tests.dashboard.pages import send
from tests.roles.test_leaking_pairs import with_repayments
from tests.support import loans as stored
from tests.support.loans import candidate, store_version
from tests.training.tables import fitted, is_bad, loans


@cache
def leaking(kind, *vouched):
    frame = loans(300)
    if kind == "pair":
        frame = with_repayments(frame)
    else:
        frame = frame.with_columns(repaid=is_bad(frame) * frame["debt"].to_numpy())
    return fitted(frame, "scorecard", roles=dict.fromkeys(vouched, "number"))


@cache
def without_signal():
    return fitted(loans(300).with_columns(pl.col("status").shuffle(seed=1)), "scorecard")


def ended(api, engine, name, version):
    """The live version, and the job, once it has stored this version and tried to promote it."""
    number = store_version(engine, name, version, promote=True)
    job_id = api.get(f"/models/{name}/versions/{number}").json()["job_id"]
    return api.get(f"/models/{name}").json()["live_version"], api.get(f"/jobs/{job_id}").json()


@pytest.mark.parametrize("kind", ["column", "pair"])
def test_a_suspected_leak_waits_for_a_person_who_is_warned(quick_api, sqlite, kind):
    live, job = ended(quick_api, sqlite, "cards", leaking(kind))

    assert (live, job["promote"], job["recommended_version"]) == (None, False, 1)
    assert job["warnings"][-1].startswith("Nothing was promoted")
    assert "'repaid'" in job["warnings"][-1]

    question = send(quick_api, "/ui/models/cards/versions/1/promote")
    assert "Put version 1 live?" in question.text and "'repaid'" in question.text
    answer = quick_api.post("/models/cards/versions/1/promote").json()
    assert answer["live_version"] == 1 and "'repaid'" in answer["warnings"][0]


def test_naming_every_field_of_it_under_roles_vouches_for_it(quick_api, sqlite):
    assert ended(quick_api, sqlite, "cards", leaking("pair", "lent"))[0] is None

    live, job = ended(quick_api, sqlite, "cards", leaking("pair", "lent", "repaid"))

    assert live == 2 and "may give the outcome away" in job["warnings"][0]


def test_a_model_without_signal_replaces_none_and_is_first_only_with_a_warning(quick_api, sqlite):
    live, job = ended(quick_api, sqlite, "loans", without_signal())
    assert live == 1 and "version 1 stays live" in job["warnings"][-1]

    live, job = ended(quick_api, sqlite, "cards", without_signal())
    assert live == 1 and "Version 1 may be no better than chance." in job["warnings"]


@pytest.mark.parametrize(("by_a_person", "expected"), [(True, 2), (False, 4)])
def test_a_persons_promotion_meanwhile_stands_and_another_jobs_does_not(
    quick_api, sqlite, monkeypatch, by_a_person, expected
):
    def promote_first(engine, job_id):
        monkeypatch.undo()
        if by_a_person:
            quick_api.post("/models/loans/versions/2/promote").raise_for_status()
        else:
            store_version(engine, "loans", candidate(), promote=True)
        conclude_job(engine, job_id)

    monkeypatch.setattr(stored, "conclude_job", promote_first)
    live, job = ended(quick_api, sqlite, "loans", candidate())

    assert live == expected
    assert any("promoted version 2 after" in warning for warning in job["warnings"]) == by_a_person
