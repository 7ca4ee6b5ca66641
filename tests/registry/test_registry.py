from concurrent.futures import ThreadPoolExecutor

import pytest

from riskplane.app.db.tables import versions
from tests.support.api import bearer, open_api, refusal, score
from tests.support.loans import RISKY, SAFE, candidate, store_version


def live(api):
    return score(api, SAFE).json()["version"]


def test_no_version_is_live_until_one_is_promoted(engine):
    store_version(engine, "loans", candidate())
    with open_api(engine) as api:
        assert "no live version" in refusal(score(api, SAFE), 409)
        assert score(api, SAFE, version=1).status_code == 200
        [model] = api.get("/models").json()["models"]
        assert (model["name"], model["live_version"]) == ("loans", None)


def test_rollback_undoes_promotions_one_by_one(api, engine):
    store_version(engine, "loans", candidate("scorecard"))
    api.post("/models/loans/versions/2/promote", content='{"reason": "Reviewed"}')
    api.post("/models/loans/versions/3/promote")
    api.post("/models/loans/versions/3/promote")
    seen = [live(api)]
    for _ in range(2):
        api.post("/models/loans/rollback")
        seen.append(live(api))
    assert seen == [3, 2, 1]
    assert "no earlier" in refusal(api.post("/models/loans/rollback"), 409)
    history = api.get("/models/loans").json()["history"]
    assert [(move["action"], move["previous_version"], move["version"]) for move in history] == [
        ("promote", None, 1),
        ("promote", 1, 2),
        ("promote", 2, 3),
        ("rollback", 3, 2),
        ("rollback", 2, 1),
    ]
    assert (history[1]["actor"], history[1]["reason"]) == ("local", "Reviewed")


def test_a_version_tells_where_it_came_from(api):
    version = api.get("/models/loans/versions/2").json()
    assert (version["algorithm"], version["seed"]) == ("gbdt", 0)
    assert version["metrics"]["auc"] > 0.7
    assert version["parameters"]
    assert "lightgbm" in version["library_versions"]
    assert len(version["data_hash"]) == len(version["artifact_sha256"]) == 64


def test_unknown_models_and_versions_are_named(api):
    assert "'cars'" in refusal(api.get("/models/cars"), 404)
    assert "'cars'" in refusal(api.post("/models/cars/rollback"), 404)
    assert "version 7" in refusal(api.post("/models/loans/versions/7/promote"), 404)
    assert "version" in refusal(api.get(f"/models/loans/versions/{10**30}"), 422)
    assert "NUL" in refusal(api.get("/models/a%00b"), 422)


def test_a_damaged_artifact_cannot_be_promoted(api, engine):
    with engine.begin() as connection:
        connection.execute(versions.update().where(versions.c.version == 2).values(artifact=b"PK"))
    assert "checksum" in refusal(api.post("/models/loans/versions/2/promote"), 409)
    assert live(api) == 1


def test_jobs_that_end_together_get_different_version_numbers(engine):
    fitted = candidate()
    with ThreadPoolExecutor(4) as pool:
        numbers = pool.map(lambda _: store_version(engine, "loans", fitted), range(4))
    assert sorted(numbers) == [1, 2, 3, 4]


def test_whoever_trained_a_version_cannot_promote_it_under_the_rule(sqlite):
    store_version(sqlite, "loans", candidate(), trainer="modelling")
    trainer, other = bearer(sqlite, "modelling", "admin"), bearer(sqlite, "risk", "approver")
    with open_api(sqlite, require_second_approver=True) as api:
        path = "/models/loans/versions/1/promote"
        assert "someone else" in refusal(api.post(path, headers=trainer), 403)
        job = {"name": "x", "dataset_id": "y", "target": "z", "bad_label": 1, "promote": True}
        assert "promote" in refusal(api.post("/train", json=job, headers=trainer), 403)
        assert api.post(path, headers=other).json()["live_version"] == 1


def test_a_policy_changes_decisions_without_retraining_and_old_ones_replay(api):
    before = score(api, SAFE).json()
    pd = before["probability_of_default"]
    change = {"approve_max_pd": pd / 2, "scale": {"base_score": 700}, "reason": "Tightening"}
    assert api.patch("/models/loans/policy", json=change).json()["version"] == 2
    after = score(api, SAFE).json()
    assert (before["decision"], after["decision"]) == ("approve", "refer")
    assert (after["probability_of_default"], after["policy_version"]) == (pd, 2)
    assert after["score"] == pytest.approx(before["score"] + 100)
    assert api.post(f"/decisions/{before['decision_id']}/replay").json()["identical"]
    event = api.get("/audit").json()["events"][0]
    assert (event["action"], event["reason"]) == ("change_policy", "Tightening")


def test_the_cost_ratio_sets_the_default_cut_off(quick_api):
    pd = score(quick_api, SAFE).json()["probability_of_default"]
    decisions = []
    for cutoff in (pd * 1.01, pd * 0.99):
        quick_api.patch("/models/loans/policy", json={"cost_ratio": 1 / cutoff - 1})
        answer = score(quick_api, SAFE).json()
        decisions.append((answer["decision"], bool(answer["reasons"])))
    assert decisions == [("approve", False), ("decline", True)]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"approve_max_pd": 0.5, "decline_above_pd": 0.2}, "approve_max_pd"),
        ({"grades": [{"name": "A", "max_pd": 0.5}]}, "grades"),
        ({"cost_ratio": 0}, "cost_ratio"),
        ({"decline_above_pd": True}, "decline_above_pd"),
        ({"grades": [{"name": "A\0", "max_pd": 1}]}, "name"),
        ({"cutoff": 0.3}, "cutoff"),
    ],
)
def test_an_inconsistent_policy_is_refused(quick_api, change, named):
    assert named in refusal(quick_api.patch("/models/loans/policy", json=change), 422)
    assert quick_api.get("/models/loans/policy").json()["version"] == 1


def test_an_analyst_can_reword_a_fields_reason(quick_api):
    wording = {"code": "14", "text": "Too much credit is in use {value}"}
    quick_api.put("/models/loans/reasons", json={"reasons": {"usage": wording}})
    reasons = {reason["field"]: reason for reason in score(quick_api, RISKY).json()["reasons"]}
    assert reasons["usage"].items() >= wording.items()
    unknown = quick_api.put("/models/loans/reasons", json={"reasons": {"arears": wording}})
    assert "arears" in refusal(unknown, 422)


def test_cut_offs_and_fairness_follow_the_policy(quick_api):
    def approval_rates():
        [marked] = [
            row["approval_rate"]
            for row in quick_api.get("/models/loans/cutoffs").json()["cutoffs"]
            if "decline" in row["marks"]
        ]
        [sex] = quick_api.get("/models/loans/versions/1/fairness").json()["columns"]
        assert sex["column"] == "sex"
        by_group = [group["approval_rate"] for group in sex["groups"]]
        assert min(by_group) <= marked <= max(by_group)
        return marked

    strict = approval_rates()
    quick_api.patch("/models/loans/policy", json={"decline_above_pd": 0.6})
    assert approval_rates() > strict + 0.2
