"""With RISKPLANE_CHANGE_CONTROL, no one changes a policy alone."""

import pytest

from tests.support.api import bearer, open_api, refusal, score
from tests.support.loans import SAFE, candidate, store_version
from tests.support.strategies import POLICY, rule


@pytest.fixture
def keys(engine):
    roles = {"first": "approver", "second": "approver", "analyst": "analyst", "scorer": "scorer"}
    return {name: bearer(engine, name, role) for name, role in roles.items()}


@pytest.fixture
def api(engine, keys):
    store_version(engine, "loans", candidate("logistic"), promote=True)
    store_version(engine, "loans", candidate("scorecard"))
    with open_api(engine, change_control=True) as client:
        client.headers.update(keys["first"])
        yield client


def propose(api, **settings):
    response = api.patch(POLICY, json=settings)
    assert response.status_code == 202, response.text
    return f"/models/loans/proposals/{response.json()['id']}"


def close(api, proposal, verb, key, reason="Agreed"):
    return api.post(f"{proposal}/{verb}", json={"reason": reason}, headers=key)


def test_a_change_applies_only_once_someone_else_approves_it(api, keys):
    proposal = propose(api, rules=[rule("K1", "income > 1")])
    assert score(api, SAFE, headers=keys["scorer"]).json()["decision"] == "approve"
    assert "someone else" in refusal(close(api, proposal, "approve", keys["first"]), 403)
    refusal(close(api, proposal, "approve", keys["analyst"]), 403)
    refusal(close(api, proposal, "approve", keys["second"], reason=""), 422)

    assert close(api, proposal, "approve", keys["second"]).json()["version"] == 2

    assert score(api, SAFE, headers=keys["scorer"]).json()["rules"] == ["K1"]
    assert "approved already" in refusal(close(api, proposal, "approve", keys["second"]), 409)
    newest = api.get(POLICY + "/versions").json()["versions"][0]
    assert (newest["proposed_by"], newest["created_by"]) == ("first", "second")


def test_every_way_to_a_change_makes_a_proposal(api, keys):
    close(api, propose(api, cost_ratio=4), "approve", keys["second"])
    wording = {"reasons": {"income": {"code": "I1"}}}
    assert (
        api.put("/models/loans/reasons", json=wording, headers=keys["analyst"]).status_code == 202
    )
    assert api.post(POLICY + "/restore", json={"version": 1}).status_code == 202
    for tab, form in (
        ("changes", {"restored": "1"}),
        ("notice", {"creditor": "Lender"}),
        ("strategy", {"decline_above_pd": "90"}),
    ):
        sent = api.post(f"/ui/models/loans/{tab}", data=form, follow_redirects=False)
        assert "/proposals/" in sent.headers["location"]

    assert api.get(POLICY).json()["version"] == 2
    assert len(api.get("/models/loans/proposals?status=waiting").json()["proposals"]) == 5


def test_a_proposal_undoes_no_later_change(api, keys):
    lenient, strict, other = (
        propose(api, **settings)
        for settings in ({"decline_above_pd": 0.9}, {"decline_above_pd": 0.1}, {"cost_ratio": 3})
    )
    close(api, strict, "approve", keys["second"])

    assert "changed after" in refusal(close(api, lenient, "approve", keys["second"]), 409)
    policy = close(api, other, "approve", keys["second"]).json()["policy"]
    assert (policy["decline_above_pd"], policy["cost_ratio"]) == (0.1, 3)
    refusal(close(api, lenient, "reject", keys["analyst"]), 403)
    assert close(api, lenient, "reject", keys["first"]).json()["status"] == "withdrawn"


def test_proposals_that_word_different_fields_can_both_be_approved(api, keys):
    def word(field, text):
        sent = api.put(
            "/models/loans/reasons",
            json={"reasons": {field: {"text": text}}},
            headers=keys["analyst"],
        )
        return f"/models/loans/proposals/{sent.json()['id']}"

    first, second, rival = word("income", "Low"), word("usage", "High"), word("income", "Small")
    close(api, first, "approve", keys["second"])

    worded = close(api, second, "approve", keys["second"]).json()["policy"]["reasons"]

    assert {field: own["text"] for field, own in worded.items()} == {
        "income": "Low",
        "usage": "High",
    }
    refusal(close(api, rival, "approve", keys["second"]), 409)
