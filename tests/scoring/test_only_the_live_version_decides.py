"""Under change control, every version but the live one is for trials."""

import pytest

from riskplane.app.db.engine import url_of
from riskplane.app.db.tables import decisions
from riskplane.app.registry.change_control import change_or_propose
from riskplane.app.registry.promotion import make_live
from tests.dashboard import pages
from tests.support.api import bearer, open_api, refusal, score
from tests.support.loans import SAFE, as_csv, candidate, store_version
from tests.support.processes import run


@pytest.fixture
def api(sqlite):
    """Version 1 is live, version 2 was rolled back, and version 3 has never been live."""
    for live in (True, True, False):
        store_version(sqlite, "loans", candidate(), promote=live)
    with sqlite.begin() as connection:
        make_live(connection, "loans", None, "test")
    keys = {role: bearer(sqlite, role, role) for role in ("scorer", "analyst", "admin")}
    with open_api(sqlite, change_control=True) as client:
        client.keys = keys
        client.headers.update(keys["admin"])
        yield client


def single(api, version, headers, **query):
    body = {"model": "loans", "version": version, "applicant": SAFE}
    return api.post("/score", json=body, params=query, headers=headers)


def batch(api, version, headers, **query):
    body = {"model": "loans", "version": version, "applicants": [SAFE, SAFE]}
    return api.post("/score/batch", json=body, params=query, headers=headers)


def file(api, version, headers, **query):
    query |= {"model": "loans", "version": version}
    return api.post("/score/file", content=as_csv([SAFE, SAFE]), params=query, headers=headers)


ROUTES = [single, batch, file]


def logged(api):
    return [one["version"] for one in api.get("/decisions").json()["decisions"]]


@pytest.mark.parametrize("send", ROUTES)
def test_no_role_decides_with_another_version(api, send):
    for role, version in (("scorer", 2), ("scorer", 3), ("analyst", 3), ("admin", 2)):
        assert "only the live version decides" in refusal(send(api, version, api.keys[role]), 403)
    assert send(api, 3, api.keys["analyst"], log=False).status_code == 200
    assert logged(api) == []

    assert send(api, 1, api.keys["scorer"]).status_code == 200
    assert set(logged(api)) == {1}


def test_a_key_that_another_request_used_does_not_pass_for_a_retry(api):
    key = {"Idempotency-Key": "k"}
    api.post("/score/batch", json={"model": "loans", "applicants": [{}, SAFE]}, headers=key)

    assert "different body" in refusal(single(api, 3, key), 409)

    assert logged(api) == [1]


def test_the_page_that_tries_an_applicant_logs_only_the_live_versions_answer(api):
    for version in (3, 1):
        form = pages.view(api, f"/ui/models/loans/try?version={version}").controls()
        page = pages.send(api, "/ui/models/loans/try", **form)
        assert "How the score adds up" in page.text
        assert ("Logged as" in page.text) == (version == 1)
    assert logged(api) == [1]


def replace_the_live_version(api, engine):
    with engine.begin() as connection:
        make_live(connection, "loans", 3, "test")
    api.app.state.runtime.scorers.refresh()
    assert score(api, SAFE).json()["version"] == 3


@pytest.mark.parametrize("send", ROUTES)
def test_a_retry_gets_its_answers_after_its_version_has_been_replaced(api, sqlite, send):
    first = send(api, 1, {"Idempotency-Key": "k"}).raise_for_status()
    replace_the_live_version(api, sqlite)

    assert send(api, 1, {"Idempotency-Key": "k"}).text == first.text


def replace_the_policy(_api, engine):
    with engine.begin() as connection:
        change_or_propose(connection, "loans", {"cost_ratio": 4}, "test", None)


@pytest.mark.parametrize("replace", [replace_the_live_version, replace_the_policy])
def test_what_has_been_replaced_does_not_finish_a_file(api, sqlite, replace):
    file(api, 1, {"Idempotency-Key": "k"}).raise_for_status()
    with sqlite.begin() as connection:
        connection.execute(decisions.delete().filter_by(position=1))
    replace(api, sqlite)

    assert "new key" in refusal(file(api, 1, {"Idempotency-Key": "k"}), 403)


@pytest.mark.slow("process")
def test_the_command_line_does_not_either(api, sqlite, tmp_path):
    (path := tmp_path / "applicants.csv").write_bytes(as_csv([SAFE]))
    command = url_of(sqlite), "score", path, "--model", "loans", "--version", "2"

    assert "only the live version" in " ".join(run(*command, change_control=True).stderr.split())
    assert run(*command, "--no-log", change_control=True).returncode == 0
    assert logged(api) == []
