"""Two API processes on one database, asked at the same moment."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from riskplane.app.auth.keys import revoke_key
from riskplane.app.auth.roles import COMMAND_LINE
from riskplane.app.db.engine import url_of
from tests.support.api import bearer, score
from tests.support.databases import migrated_postgresql, migrated_sqlite
from tests.support.loans import LABELS, SAFE, as_csv, candidate, loan_rows, store_version
from tests.support.processes import Service, start_job, wait_for

pytestmark = pytest.mark.slow("process")

CALLERS = 6


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def database(request, tmp_path_factory):
    if request.param == "sqlite":
        migrated = migrated_sqlite(tmp_path_factory.mktemp("shared"))
    else:
        migrated = migrated_postgresql(request.getfixturevalue("postgres"))
    with migrated as engine:
        for _ in range(3):
            store_version(engine, "loans", candidate(), promote=True)
        yield engine


@pytest.fixture(scope="module")
def url(database):
    return url_of(database)


@pytest.fixture(scope="module")
def both(url, database):
    """An admin's client of each process."""
    key = bearer(database, "head of risk", "admin")
    with ExitStack() as running:
        clients = [running.enter_context(Service(url, "--no-worker")).client for _ in range(2)]
        for client in clients:
            client.headers.update(key)
        yield clients


def at_once(both, send):
    """The answers to `send(client, n)`, half of them from each process, the lowest status first."""
    start = threading.Barrier(CALLERS)

    def call(n):
        start.wait()
        return send(both[n % 2], n)

    with ThreadPoolExecutor(CALLERS) as pool:
        return sorted(pool.map(call, range(CALLERS)), key=lambda answer: answer.status_code)


def the_one_accepted(answers, refused):
    assert [answer.status_code for answer in answers] == [200] + [refused] * (CALLERS - 1)
    return answers[0].json()


def audited(client, action):
    return [event for event in client.get("/audit").json()["events"] if event["action"] == action]


def test_of_saves_from_one_view_exactly_one_is_stored(both):
    seen = both[0].get("/models/loans/policy").json()["version"]

    def save(client, n):
        change = {"cost_ratio": 10 + n, "expected_policy_version": seen}
        return client.patch("/models/loans/policy", json=change)

    saved = the_one_accepted(at_once(both, save), refused=409)

    assert saved["version"] == seen + 1 and saved.pop("warnings") == []
    assert [client.get("/models/loans/policy").json() for client in both] == [saved, saved]


def test_saves_that_expect_nothing_each_build_on_the_one_before(both):
    def save(client, n):
        return client.patch("/models/loans/policy", json={"cost_ratio": 20 + n})

    assert all(answer.is_success for answer in at_once(both, save))

    events = audited(both[0], "change_policy")[:CALLERS]
    steps = [event["details"]["values"]["cost_ratio"] for event in events]
    assert [step["from"] for step in steps[:-1]] == [step["to"] for step in steps[1:]]


def test_roll_backs_from_one_view_go_back_once(both):
    def roll_back(client, _):
        return client.post("/models/loans/rollback", json={"expected_live_version": 3})

    assert the_one_accepted(at_once(both, roll_back), refused=409)["live_version"] == 2
    wait_for(lambda: [score(client, SAFE).json()["version"] for client in both] == [2, 2])


def test_an_applicant_is_erased_and_counted_once(both):
    def counted():
        return both[0].get("/models/loans/monitoring").json()["decisions"]

    before = counted()
    ids = [score(both[n % 2], SAFE, reference="A-1").json()["decision_id"] for n in range(3)]
    assert counted() == before + 3

    def erase(client, _):
        return client.post("/decisions/erase", json={"reference": "A-1"})

    assert the_one_accepted(at_once(both, erase), refused=404) == {"erased": 3}
    [event] = audited(both[1], "erase_applicant")
    assert sorted(event["details"]["decision_ids"]) == sorted(ids)
    assert counted() == before


def test_a_job_is_cancelled_once(both):
    job_id = start_job(both[0], as_csv(loan_rows()), name="cars", **LABELS)

    answers = at_once(both, lambda client, _: client.post(f"/jobs/{job_id}/cancel"))

    assert [answer.json()["status"] for answer in answers] == ["cancelled"] * CALLERS
    assert len(audited(both[1], "cancel_job")) == 1


def test_a_revoked_key_and_its_session_stop_in_both(both, database):
    key = bearer(database, "modelling", "analyst")
    with httpx.Client(trust_env=False) as person:
        form = {"key": key["Authorization"].removeprefix("Bearer ")}
        person.post(both[0].base_url.join("/sign-in"), data=form)

        def statuses():
            places = [client.base_url.join("/models") for client in both]
            return {person.get(at, headers=sent).status_code for at in places for sent in (key, {})}

        assert statuses() == {200}
        revoke_key(database, "modelling", COMMAND_LINE)
        wait_for(lambda: statuses() == {401})
