"""A form acts once, however often it is sent, and each sending is shown what it did."""

import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from fastapi.routing import iter_route_contexts

from riskplane.app.db import tables
from riskplane.app.web.dashboard.forms import Posted
from riskplane.app.web.dashboard.pages import applicants
from riskplane.app.web.uploads import Uploaded
from tests.dashboard.pages import BROWSER, send, view
from tests.support.api import bearer, open_api, read_csv, score
from tests.support.jobs import stored_dataset
from tests.support.loans import SAFE, as_csv, candidate, loan_rows, store_version

LOANS = "/ui/models/loans"


def count(engine, table):
    with engine.connect() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def test_a_second_click_on_promote_is_shown_the_promotion(loans, api):
    form = view(api, loans + "/versions/2").fields() | {"confirmed": "yes"}

    pages = [send(api, loans + "/versions/2/promote", **form) for _ in range(2)]

    assert all("Version 2 of 'loans' is live. It replaces version 1" in one.text for one in pages)
    assert ["acted only once" in one.text for one in pages] == [False, True]


def test_a_second_click_on_propose_makes_no_second_proposal(loans, sqlite):
    key = bearer(sqlite, "credit", "approver")
    with open_api(sqlite, change_control=True) as api:
        api.headers.update(key)
        form = view(api, loans + "/policy").fields() | {"cost_ratio": "4", "reason": "Cheaper"}
        for _ in range(2):
            assert "It is proposed" in send(api, loans + "/policy", **form).text
    assert count(sqlite, tables.proposals) == 1


def test_a_second_click_on_recalibrate_leads_to_the_same_job(loans, api, sqlite):
    dataset, jobs = stored_dataset(sqlite, as_csv(loan_rows(300, 1))), count(sqlite, tables.jobs)
    form = view(api, loans + "/versions/1/validate").fields()
    form |= {"dataset_id": dataset, "target": "outcome", "bad_label": "bad"}

    first, second = (api.post(loans + "/versions/1/recalibrate", data=form) for _ in range(2))

    assert first.url == second.url and count(sqlite, tables.jobs) == jobs + 1


def test_a_refused_or_altered_form_can_be_sent_again(loans, api, sqlite):
    form = view(api, loans + "/try").controls()
    send(api, loans + "/try", 422, **form | {"field.0": "plenty"})
    send(api, loans + "/try", 422, **form | {"field.0": "plenty"})

    for income in ("1000", "2000", "2000"):
        send(api, loans + "/try", **form | {"field.0": income})
    send(api, loans + "/try", **view(api, loans + "/try").controls() | {"field.0": "2000"})

    assert count(sqlite, tables.decisions) == 3


@pytest.mark.parametrize("first_fails", [False, True])
def test_two_processes_that_get_a_form_at_once_act_once(engine, monkeypatch, first_fails):
    store_version(engine, "loans", candidate(), promote=True)
    decide, began, repeated = applicants.decide, threading.Event(), threading.Event()

    def held_up(*arguments):
        if not began.is_set():
            began.set()
            assert repeated.wait(60) and not first_fails
        return decide(*arguments)

    def note_the_repeat(_connection, _cursor, statement, *_):
        if statement.startswith("SELECT form_submissions") or "INTO decisions" in statement:
            repeated.set()

    monkeypatch.setattr(applicants, "decide", held_up)
    with open_api(engine) as one, open_api(engine) as other, ThreadPoolExecutor() as pool:
        sa.event.listen(other.app.state.runtime.engine, "after_cursor_execute", note_the_repeat)
        form = view(one, LOANS + "/try").controls()
        first = pool.submit(one.post, LOANS + "/try", data=form)
        assert began.wait(60)
        second = other.post(LOANS + "/try", data=form)
        repeated.set()

        assert first.result().status_code == (500 if first_fails else 200)
        assert second.status_code == 200 and (first_fails or second.url == first.result().url)
    assert count(engine, tables.decisions) == 1


def test_a_form_whose_process_died_is_not_run_again_blindly(loans, api, sqlite, monkeypatch):
    monkeypatch.setattr("riskplane.app.web.dashboard.acting_once._SILENCE_SECONDS", 0.1)
    form = view(api, loans + "/try").controls()
    send(api, loans + "/try", **form)
    with sqlite.begin() as connection:
        connection.execute(tables.form_submissions.update().values(place=None))

    assert "see whether it took effect" in send(api, loans + "/try", 409, **form).text
    assert count(sqlite, tables.decisions) == 1


def test_nothing_that_a_form_held_is_stored_for_it(loans, api, sqlite):
    form = view(api, loans + "/try").controls() | {"field.0": "86420.97"}
    send(api, loans + "/try", **form)
    with sqlite.connect() as connection:
        [record] = connection.execute(tables.form_submissions.select())
    assert "86420.97" not in str(record) and form["form_token"][0] not in str(record)


def test_every_posted_route_that_can_change_something_is_guarded(api):
    def is_guarded(endpoint):
        taken = [one.annotation for one in inspect.signature(endpoint).parameters.values()]
        return hasattr(endpoint, "__wrapped__") and (Posted in taken or Uploaded in taken)

    unguarded = {
        route.path
        for route in iter_route_contexts(api.app.routes)
        if (route.path or "").startswith("/ui/")
        and "POST" in route.methods
        and not is_guarded(route.endpoint)
    }
    assert unguarded == {"/ui/sign-out", "/ui/decisions/{decision_id}/replay"}


def test_a_second_click_on_sign_out_is_not_refused(api, sqlite):
    key = bearer(sqlite, "credit", "admin")["Authorization"].removeprefix("Bearer ")
    api.app.state.runtime.refresh_keys()
    send(api, "/sign-in", key=key)
    for _ in range(2):
        assert "You are signed out" in send(api, "/ui/sign-out").text


def test_a_file_that_is_sent_twice_is_stored_scored_or_recorded_once(loans, api, sqlite):
    def twice(address, rows, **more):
        form = view(api, address).controls() | more
        form = {name: texts[:1] for name, texts in form.items()}
        file = {"file": as_csv(rows)}
        return [api.post(address, data=form, files=file, headers=BROWSER) for _ in range(2)]

    first, second = twice("/ui/datasets", loan_rows(50))
    assert first.url == second.url and count(sqlite, tables.datasets) == 1

    first, second = twice(loans + "/score-file", [SAFE, SAFE])
    assert read_csv(first) == read_csv(second) and count(sqlite, tables.decisions) == 2

    score(api, SAFE, reference="A")
    events = count(sqlite, tables.audit_events)
    rows = [{"reference": reference, "defaulted": True} for reference in "AB"]
    answers = twice(loans + "/outcomes", rows, unmatched=["skip"])
    assert all("Recorded 1 outcome" in one.text for one in answers)
    assert count(sqlite, tables.audit_events) == events + 1
