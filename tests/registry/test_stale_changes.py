"""A change that names what its caller saw is made only while that still holds."""

import pytest
from typer.testing import CliRunner

from riskplane.app.cli import commands
from riskplane.app.common.errors import Conflict
from riskplane.app.db.engine import url_of
from riskplane.app.db.tables import policies
from riskplane.models.policy import Policy
from tests.support.api import open_api, refusal, score
from tests.support.loans import RISKY, candidate, store_version

LOANS = "/models/loans"


def state(api):
    return [api.get(path).json() for path in (LOANS, LOANS + "/policy", "/audit")]


def promote(api, version, **body):
    return api.post(f"{LOANS}/versions/{version}/promote", json=body)


def test_every_change_is_made_once_and_its_repeat_is_refused(api, engine):
    store_version(engine, "loans", candidate())
    promote(api, 2)
    wording = {"usage": {"code": "7"}}
    for method, path, body in (
        ("POST", "/versions/3/promote", {"expected_live_version": 2}),
        ("POST", "/rollback", {"expected_live_version": 3}),
        ("PUT", "/challenger", {"version": 3, "expected_challenger_version": None}),
        ("PUT", "/challenger", {"version": None, "expected_challenger_version": 3}),
        ("PATCH", "/policy", {"cost_ratio": 8, "expected_policy_version": 1}),
        ("PUT", "/reasons", {"reasons": wording, "expected_policy_version": 2}),
    ):
        before = state(api)
        assert api.request(method, LOANS + path, json=body).status_code == 200
        after = state(api)
        assert "Nothing was changed" in refusal(api.request(method, LOANS + path, json=body), 409)
        assert state(api) == after != before


def test_a_challenger_is_not_set_against_another_live_version_than_expected(quick_api):
    stale = quick_api.put(LOANS + "/challenger", json={"version": 2, "expected_live_version": 3})

    assert "version 1 is live, where version 3 was expected" in refusal(stale, 409)
    assert quick_api.get(LOANS).json()["challenger_version"] is None


def test_null_expects_that_no_version_is_live(sqlite):
    for _ in range(2):
        store_version(sqlite, "loans", candidate())
    with open_api(sqlite) as api:
        assert "no version is live" in refusal(promote(api, 1, expected_live_version=2), 409)
        assert promote(api, 1, expected_live_version=None).json()["live_version"] == 1
        assert "version 1 is live" in refusal(promote(api, 2, expected_live_version=None), 409)


def test_the_revision_notices_a_version_that_left_and_came_back(quick_api):
    seen = promote(quick_api, 2).json()["revision"]
    promote(quick_api, 1)
    now = promote(quick_api, 2).json()["revision"]

    refusal(quick_api.post(LOANS + "/rollback", json={"expected_revision": seen}), 409)
    assert quick_api.post(LOANS + "/rollback", json={"expected_revision": now}).is_success


def test_asking_for_what_holds_already_says_so_and_records_nothing(quick_api):
    before = state(quick_api)

    [live] = promote(quick_api, 1).json()["warnings"]
    [stopped] = quick_api.put(LOANS + "/challenger", json={"version": None}).json()["warnings"]

    assert "live already" in live and "no challenger" in stopped
    assert state(quick_api) == before


def test_the_commands_take_the_expected_version(quick_api, sqlite):
    def run(line):
        environment = {"RISKPLANE_DATABASE_URL": url_of(sqlite)}
        return CliRunner().invoke(commands, line.split(), env=environment)

    assert "live already" in run("promote loans 1").output
    assert isinstance(run("promote loans 2 --expected-live-version 0").exception, Conflict)
    assert "Version 2 of 'loans' is live" in run("promote loans 2 --expected-live-version 1").output
    assert "Version 1 of 'loans' is live" in run("rollback loans --expected-live-version 2").output
    assert "version 1 is live" in str(run("rollback loans --expected-live-version 2").exception)


@pytest.mark.parametrize("part", ["code", "text"])
def test_wording_takes_no_nul(quick_api, part):
    answer = quick_api.put(LOANS + "/reasons", json={"reasons": {"usage": {part: "a\0b"}}})

    assert "'usage' must not contain a NUL" in refusal(answer, 422)
    assert quick_api.get(LOANS + "/policy").json()["version"] == 1


def test_a_policy_that_was_stored_with_a_nul_still_serves_and_can_be_changed(sqlite):
    store_version(sqlite, "loans", candidate(), promote=True)
    stored = Policy().model_dump(mode="json") | {"reasons": {"usage": {"text": "a\0b"}}}
    with sqlite.begin() as connection:
        connection.execute(policies.update().values(policy=stored))
    with open_api(sqlite) as api:
        assert "a\0b" in [reason["text"] for reason in score(api, RISKY).json()["reasons"]]
        assert api.patch(LOANS + "/policy", json={"cost_ratio": 8}).json()["version"] == 2


def test_every_setting_of_a_policy_can_be_sent_back_as_it_came(quick_api):
    settings = quick_api.get(LOANS + "/policy").json()["policy"]
    wording = settings.pop("reasons")

    assert quick_api.patch(LOANS + "/policy", json=settings).is_success
    assert "reasons" in refusal(quick_api.patch(LOANS + "/policy", json={"reasons": wording}), 422)
