"""A change of policy alters only what it names, and never keeps decisions from being logged."""

import sqlite3
from contextlib import closing
from itertools import count

import pytest

from riskplane.app.registry.change_control import change_or_propose
from riskplane.models.deciding.strategy import Strategy
from tests.dashboard.pages import BROWSER
from tests.support.api import bearer, open_api
from tests.support.loans import candidate, store_version
from tests.support.strategies import POLICY, change, rule

SCALE = {"base_score": 500, "base_odds": 20, "points_to_double_odds": 40}
_LIMITS = count(7_000_000)


def new_rules():
    """Rules that nothing has compiled before."""
    return {"rules": [rule("K1", f"income > {next(_LIMITS)}")]}


def test_a_nested_setting_that_is_left_out_stays(quick_api):
    change(quick_api, scale=SCALE, notice={"creditor": "A bank"})
    policy = change(quick_api, scale={"base_score": 700}, notice={"action": "No"})["policy"]

    assert policy["scale"] == SCALE | {"base_score": 700}
    assert (policy["notice"]["creditor"], policy["notice"]["action"]) == ("A bank", "No")


@pytest.mark.parametrize("change_control", [False, True])
def test_a_change_that_changes_nothing_leaves_no_trace(sqlite, change_control):
    store_version(sqlite, "loans", candidate(), promote=True)
    why = {"reason": "Committee"}
    with open_api(sqlite, change_control=change_control) as api:
        api.headers.update(bearer(sqlite, "admin", "admin"))
        answers = [
            api.patch(POLICY, json=why),
            api.patch(POLICY, json=why | {"cost_ratio": 5, "scale": {}, "rules": []}),
            api.put("/models/loans/reasons", json=why | {"reasons": {}}),
            api.post(f"{POLICY}/restore", json=why | {"version": 1}),
        ]
        for answer in answers:
            assert (answer.status_code, answer.json().get("version")) == (200, 1)
            assert answer.json()["warnings"][0].startswith("Nothing was changed")
        assert len(api.get(f"{POLICY}/versions").json()["versions"]) == 1
        assert api.get("/models/loans/proposals").json()["proposals"] == []


@pytest.fixture
def could_write(sqlite, monkeypatch):
    """For each strategy that is compiled, whether a decision could be logged meanwhile."""
    found, compile_strategy = [], Strategy.__init__

    def try_to_write(*arguments, **options):
        with closing(sqlite3.connect(sqlite.url.database, timeout=0.5)) as other:
            try:
                other.execute("BEGIN IMMEDIATE")
                found.append(True)
            except sqlite3.OperationalError:
                found.append(False)
        compile_strategy(*arguments, **options)

    monkeypatch.setattr(Strategy, "__init__", try_to_write)
    return found


@pytest.mark.parametrize(
    "act",
    [
        lambda api: api.patch(POLICY, json=new_rules()),
        lambda api: api.post(f"{POLICY}/restore", json={"version": 2}),
        lambda api: api.post("/models/loans/versions/2/promote"),
        lambda api: api.post("/models/loans/rollback"),
        lambda api: api.put("/models/loans/challenger", json={"version": 2}),
        lambda api: api.post("/ui/models/loans/versions/2/promote", headers=BROWSER),
    ],
    ids=["change", "restore", "promote", "roll back", "challenge", "promote by the form"],
)
def test_no_strategy_is_compiled_while_the_database_is_locked(quick_api, sqlite, could_write, act):
    store_version(sqlite, "loans", candidate(), promote=True)
    change(quick_api, **new_rules())
    change(quick_api, **new_rules())
    could_write.clear()

    assert act(quick_api).status_code < 400
    assert set(could_write) == {True}


def test_nor_is_one_for_a_version_that_its_job_promotes(quick_api, sqlite, could_write):
    change(quick_api, **new_rules())
    could_write.clear()

    number = store_version(sqlite, "loans", candidate(), promote=True)

    assert quick_api.get("/models/loans").json()["live_version"] == number
    assert set(could_write) == {True}


def test_nor_is_one_that_is_proposed_or_approved(sqlite, could_write):
    store_version(sqlite, "loans", candidate(), promote=True)
    first, second = (bearer(sqlite, name, "approver") for name in ("first", "second"))
    why = {"reason": "Committee"}
    with open_api(sqlite, change_control=True) as api:
        proposal = api.patch(POLICY, json=why | new_rules(), headers=first).json()
        approval = f"/models/loans/proposals/{proposal['id']}/approve"
        assert api.post(approval, json=why, headers=second).json()["version"] == 2

    assert set(could_write) == {True}


def test_a_change_that_lands_while_another_is_compiled_is_kept(
    quick_api, sqlite, could_write, monkeypatch
):
    compile_strategy = Strategy.__init__

    def overtaken(*arguments, **options):
        monkeypatch.setattr(Strategy, "__init__", compile_strategy)
        with sqlite.begin() as connection:
            change_or_propose(connection, "loans", {"cost_ratio": 9}, "another")
        compile_strategy(*arguments, **options)

    monkeypatch.setattr(Strategy, "__init__", overtaken)
    changed = change(quick_api, **new_rules())

    assert (changed["version"], changed["policy"]["cost_ratio"]) == (3, 9)
    assert len(changed["policy"]["rules"]) == 1
    assert set(could_write) == {True}
