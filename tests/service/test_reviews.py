"""Referrals, overrides and notices."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from riskplane.app import monitoring
from tests.dashboard.pages import Page
from tests.support.api import bearer, refusal, score
from tests.support.loans import RISKY, SAFE
from tests.support.strategies import GOOD, INPUTS, STRATEGY, change, rule

REFERRED, DECLINED = GOOD | {"dealer": "D9"}, RISKY | INPUTS


def cases(api, *applicants):
    change(api, **STRATEGY)
    return [score(api, applicant).json()["decision_id"] for applicant in applicants]


def review(api, case, decision, headers=None, **body):
    body = {"decision": decision, "reason": "Payslips seen"} | body
    return api.post(f"/decisions/{case}/review", json=body, headers=headers)


def queue(api, **query):
    return [one["decision_id"] for one in api.get("/reviews", params=query).json()["decisions"]]


def test_a_referral_waits_until_one_person_decides_it(api):
    first, _, second = cases(api, REFERRED, GOOD, REFERRED)
    before = api.get(f"/decisions/{first}").json()
    assert (before["final_decision"], before["review"]) == (None, None)
    assert queue(api, model="loans") == [first, second]

    with ThreadPoolExecutor(4) as pool:
        tries = list(pool.map(lambda _: review(api, first, "approve").status_code, range(4)))

    assert sorted(tries) == [200, 409, 409, 409]
    after = api.get(f"/decisions/{first}").json()
    assert (after["final_decision"], after["review"]["reason"]) == ("approve", "Payslips seen")
    assert after | {"final_decision": None, "review": None} == before
    assert queue(api) == [second]
    assert api.post(f"/decisions/{first}/replay").json()["identical"]
    assert "Payslips" not in api.get("/audit").text


def test_only_an_approver_overrides_and_a_reason_is_needed(quick_api, sqlite):
    referred, declined = cases(quick_api, REFERRED, DECLINED)
    underwriter, approver = (bearer(sqlite, role, role) for role in ("underwriter", "approver"))
    quick_api.app.state.runtime.refresh_keys()

    assert "override" in refusal(review(quick_api, declined, "approve", underwriter), 403)
    assert "blank" in refusal(review(quick_api, referred, "approve", underwriter, reason=" "), 422)
    assert "'XX'" in refusal(review(quick_api, referred, "decline", underwriter, codes=["XX"]), 422)
    assert "already" in refusal(review(quick_api, declined, "decline", approver), 409)
    assert review(quick_api, referred, "decline", underwriter).json()["final_decision"] == "decline"
    assert (
        review(quick_api, declined, "approve", approver).json()["review"]["reviewer"] == "approver"
    )


@pytest.mark.parametrize("summarised_first", [False, True])
def test_monitoring_counts_final_decisions_and_follows_the_overridden(
    api, engine, summarised_first
):
    ids = cases(api, *[GOOD] * 4, *[REFERRED] * 3, *[DECLINED] * 2)
    if summarised_first:
        monitoring.catch_up(engine)
    for at, decision in ((0, "decline"), (4, "approve"), (5, "decline"), (7, "approve")):
        assert review(api, ids[at], decision).status_code == 200
    outcomes = [{"decision_id": ids[at], "defaulted": at == 7} for at in (1, 4, 7)]
    assert api.post("/outcomes", json={"outcomes": outcomes}).status_code == 200

    report = api.get("/models/loans/monitoring").json()

    rates = [report[f"{name}_rate"] for name in ("approval", "referral", "decline")]
    assert rates == pytest.approx([5 / 9, 1 / 9, 3 / 9])
    reviews = report["reviews"]
    assert (reviews["referred"], reviews["waiting"]) == (3, 1)
    assert (reviews["low_side_override_rate"], reviews["high_side_override_rate"]) == (1 / 2, 1 / 4)
    assert reviews["low_side_overrides"]["default_rate"] == 1
    assert reviews["referrals_approved"]["default_rate"] == reviews["approved"]["default_rate"] == 0


def test_a_notice_is_for_a_final_decline_and_gives_its_true_reasons(quick_api):
    api = quick_api
    approved, referred, lacking, declined = cases(
        api, GOOD, REFERRED, GOOD | {"rent": None}, DECLINED
    )

    def notice(case):
        return Page(api.get(f"/decisions/{case}/notice")).text

    assert "was approved" in refusal(api.get(f"/decisions/{approved}/notice"), 409)
    assert "waits for a review" in refusal(api.get(f"/decisions/{referred}/notice"), 409)
    assert notice(declined).count("[Not set:") == 5
    change(api, notice={"creditor": "<b>Lender</b>\n1 Quay", "bureau": ""}, rules=[])
    reasons = [reason["text"] for reason in api.get(f"/decisions/{declined}").json()["reasons"]]
    assert " ".join(reasons) in notice(declined) and reasons[0] == "Because of K1"
    assert "<b>Lender</b> 1 Quay" in notice(declined) and notice(declined).count("[Not set:") == 3
    assert "complian" not in notice(declined).lower()

    review(api, referred, "decline", codes=["COLLATERAL"])
    review(api, lacking, "decline")
    review(api, declined, "approve")
    assert "collateral" in notice(referred) and "R1" not in notice(referred)
    assert "Payslips" not in notice(referred)
    assert "lacks information" in notice(lacking) and "null" not in notice(lacking)
    refusal(api.get(f"/decisions/{declined}/notice"), 409)


def test_a_notice_gives_no_sentence_twice_and_none_that_is_for_the_underwriter(quick_api):
    api, same = quick_api, {"text": "Your accounts are under strain"}
    api.put("/models/loans/reasons", json={"reasons": {"usage": same, "arrears": same}})
    change(api, rules=[rule(code, "arrears > 0") | {"text": "In arrears"} for code in "AB"])

    texts = [reason["text"] for reason in score(api, RISKY).json()["reasons"]]
    doubtful = score(api, SAFE | {"income": 1e12}).json()
    stated = review(api, doubtful["decision_id"], "decline").json()["review"]["reasons"]

    assert texts[:2] == ["In arrears", same["text"]] and len(set(texts)) == len(texts)
    assert "needs to be checked" in doubtful["reasons"][0]["text"]
    assert stated[0]["code"] == "UNVERIFIED"
