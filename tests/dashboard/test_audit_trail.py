from riskplane.app import audit
from tests.dashboard.pages import view
from tests.support.api import score
from tests.support.loans import SAFE, as_csv, loan_rows


def test_the_trail_says_what_was_done_from_what_to_what(loans, api):
    at = "/models/loans"
    api.put(at + "/challenger", json={"version": 2})
    api.put(at + "/challenger", json={"version": None})
    api.patch(at + "/policy", json={"decline_above_pd": 0.25, "cost_ratio": 5})
    api.put(at + "/reasons", json={"reasons": {"usage": {"text": "Too much in use"}}})
    api.put(at + "/reasons", json={"reasons": {"usage": {"text": "Near the limit"}}})
    api.post(at + "/versions/2/promote")
    outcome = {"decision_id": score(api, SAFE).json()["decision_id"], "defaulted": True}
    api.post("/outcomes", json={"outcomes": [outcome]})

    text = view(api, "/ui/audit?model=loans").text

    for said in (
        "Made version 2 the challenger",
        "Stopped the challenger, version 2",
        "Changed the policy, as policy 2 Decline above a PD of: from not set to 25% loans",
        "Reworded reasons, as policy 3 Sentence for usage: from the default to “Too much in use”",
        "Sentence for usage: from “Too much in use” to “Near the limit”",
        "Promoted version 2, in place of version 1",
        "Recorded 1 outcome",
    ):
        assert said in text


def test_the_api_gives_a_policy_changes_values(loans, api):
    usage = {"usage": {"code": "7", "text": None}}
    api.put("/models/loans/reasons", json={"reasons": usage})
    api.put("/models/loans/reasons", json={"reasons": usage | {"years": {"code": "9"}}})
    api.patch("/models/loans/policy", json={"cost_ratio": 8, "approve_max_pd": None})

    settings, wording, *_ = (event["details"] for event in api.get("/audit").json()["events"])

    assert settings["values"] == {"cost_ratio": {"from": 5, "to": 8}}
    assert wording["values"] == {
        "reasons": {"from": {}, "to": {"years": {"code": "9", "text": None}}}
    }


def test_entries_with_fewer_details_still_read_well(sqlite, loans, api):
    api.patch("/models/loans/policy", json={"cost_ratio": 8})
    entries = {
        "Cost ratio: from 5 to 8": (
            "change_policy",
            {"policy_version": 2, "changed": ["cost_ratio"]},
        ),
        "Stopped the challenger loans": ("set_challenger", {"version": None}),
        "Rolled back to version 1": ("rollback", {"version": 1, "previous_version": 2}),
        "Recorded 4,000 outcomes": ("record_outcomes", {"outcomes": 4_000}),
        "Recorded 500 of 4,000": ("record_outcomes", {"outcomes": 500, "matched": 4_000}),
        "Erased 2 decisions": ("erase_applicant", {"decision_ids": ["a", "b"]}),
        "Purged 3 decisions": ("purge", {"decisions": 3, "before": "2020-01-01T00:00:00+00:00"}),
        "Revoked the key “cards”": ("revoke_key", {"name": "cards"}),
    }
    for said, (action, details) in entries.items():
        with sqlite.begin() as connection:
            audit.record(connection, "risk", action, model="loans", **details)

        assert said in view(api, "/ui/audit?limit=1").text


def test_the_trail_links_only_to_what_is_still_stored(loans, api):
    kept, erased = (
        api.post("/datasets", content=as_csv(loan_rows(50, seed))).json()["id"] for seed in (1, 2)
    )
    api.delete(f"/datasets/{erased}")

    page = view(api, "/ui/audit")

    links = {link["href"] for link in page.all("a")}
    assert f"/ui/datasets/{kept}" in links
    assert f"/ui/datasets/{erased}" not in links
    assert f"Data set {erased[:8]}, no longer stored" in page.text
