"""Referrals and overrides."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from riskplane.app import monitoring
from tests.dashboard.pages import send, view
from tests.support.api import bearer, read_csv, refusal, score
from tests.support.cases import DECLINED, KNOCKED_OUT, REFERRED, cases, decide, review
from tests.support.strategies import GOOD, STRATEGY, change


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
    decided = review(quick_api, referred, "decline", underwriter, codes=["R1"])
    assert decided.json()["final_decision"] == "decline"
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
        decide(api, ids[at], decision)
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


@pytest.mark.parametrize("summarised_first", [False, True])
def test_of_simultaneous_reviews_one_wins_and_the_totals_agree(api, engine, summarised_first):
    ids = cases(api, *[REFERRED] * 5)
    if summarised_first:
        monitoring.catch_up(engine)
    verdicts = [("approve", {}), ("decline", {"codes": ["R1"]})] * 3
    together = Barrier(len(verdicts) + 1, timeout=60)

    def at_once(act, *arguments, **options):
        together.wait()
        return act(*arguments, **options)

    winners = []
    with ThreadPoolExecutor(together.parties) as pool:
        for case in ids:
            tries = [pool.submit(at_once, review, api, case, one, **body) for one, body in verdicts]
            pool.submit(at_once, monitoring.catch_up, engine).result()
            answers = sorted((one.result() for one in tries), key=lambda one: one.status_code)
            assert [answer.status_code for answer in answers] == [200, *[409] * 5]
            assert api.get(f"/decisions/{case}").json() == answers[0].json()
            winners.append(answers[0].json()["final_decision"])

    totals = api.get("/models/loans/monitoring").json()["reviews"]
    assert (totals["referred"], totals["waiting"], queue(api)) == (5, 0, [])
    assert totals["referrals_approved"]["decisions"] == winners.count("approve")
    assert totals["referrals_declined"]["decisions"] == winners.count("decline")
    audited = [one for one in api.get("/audit").json()["events"] if one["action"] == "review"]
    assert [one["details"]["decision"] for one in reversed(audited)] == winners


def test_an_overridden_knock_out_gets_the_terms_that_the_table_gives(quick_api):
    knocked_out, referred = cases(quick_api, KNOCKED_OUT, REFERRED)
    usual = score(quick_api, GOOD).json()["terms"]
    change(quick_api, terms=[{"set": {"apr": "0.5"}}])

    overridden = review(quick_api, knocked_out, "approve").json()
    amended = review(quick_api, referred, "approve", terms={"limit": 900}).json()

    assert overridden["review"].get("terms") == usual != overridden["terms"] == {}
    assert (amended["review"]["terms"], amended["terms"]) == (usual | {"limit": 900}, usual)
    assert "limit 900" in view(quick_api, f"/ui/decisions/{referred}").text
    assert quick_api.post(f"/decisions/{knocked_out}/replay").json()["identical"]


@pytest.mark.parametrize(
    ("table", "lacking"),
    [
        ([{"when": "rent < 100", "set": {"apr": "0.1", "limit": "5"}}], "'apr', 'limit'"),
        ([{"set": {"apr": "0.1", "limit": "income / (rent - rent)"}}], "no 'limit'"),
    ],
    ids=["no row matches", "a term is null"],
)
def test_an_approval_needs_the_terms_that_cannot_be_worked_out(quick_api, table, lacking):
    change(quick_api, **STRATEGY | {"terms": table})
    for applicant in (KNOCKED_OUT, GOOD):
        case = score(quick_api, applicant).json()["decision_id"]

        def refused(case=case, decision="approve", **body):
            return refusal(review(quick_api, case, decision, **body), 422)

        assert lacking in refused()
        assert "no 'limit'" in refused(terms={"apr": 0.2})
        assert "no term 'limt'" in refused(terms={"apr": 0.2, "limt": 1})
        assert "Type '7.9%' as 0.079" in refused(terms={"apr": "7.9%", "limit": 1})
        assert "Type '25,000' as 25000" in refused(terms={"apr": 0.2, "limit": "25,000"})
        assert "plain number" in refused(terms={"apr": True, "limit": 1})
        terms = {"apr": 0.2, "limit": 3_000}
        assert review(quick_api, case, "approve", terms=terms).json()["review"]["terms"] == terms


def test_the_fairness_of_terms_counts_those_that_people_gave(quick_api):
    change(quick_api, **STRATEGY | {"inputs": STRATEGY["inputs"] | {"gender": "category"}})
    for applicant, apr in ((KNOCKED_OUT, 0.2), (REFERRED, 0.3)):
        case = score(quick_api, applicant | {"gender": "F"}).json()["decision_id"]
        review(quick_api, case, "approve", terms={"apr": apr}).raise_for_status()

    columns = quick_api.get("/models/loans/fairness").json()["columns"]

    [group] = next(one["groups"] for one in columns if one["column"] == "gender")
    assert group["terms"]["apr"]["mean"] == pytest.approx(0.25)


def test_the_log_is_filtered_by_the_final_decision_whoever_made_it(api):
    ids = cases(api, GOOD, REFERRED, DECLINED, DECLINED, GOOD, REFERRED)
    for case, decision in zip(ids, ("decline", "decline", "approve"), strict=False):
        decide(api, case, decision)

    for final, wanted in (("decline", [3, 1, 0]), ("approve", [4, 2])):
        query, expected = f"?final_decision={final}", [ids[at] for at in wanted]
        listed = api.get("/decisions" + query).json().get("decisions", [])
        assert [one["decision_id"] for one in listed] == expected
        page = view(api, "/ui/decisions" + query)
        links = [link["href"] for link in page.all("a")]
        assert [case for case in ids[::-1] if f"/ui/decisions/{case}" in links] == expected
        [export] = [link for link in links if "/export" in link]
        assert [row["decision_id"] for row in read_csv(api.get(export))] == expected


def test_an_applicant_who_was_only_tried_never_waits_for_a_review(quick_api):
    change(quick_api, approve_max_pd=0, decline_above_pd=1)
    address = "/ui/models/loans/try"
    send(quick_api, address, **view(quick_api, address).fields() | {"field.0": "1"})
    [tried] = quick_api.get("/decisions").json()["decisions"]
    case = tried["decision_id"]

    assert tried["decision"] == "refer"
    for query in ("", "?channel=dashboard"):
        assert quick_api.get("/reviews" + query).json()["waiting"] == 0
    assert queue(quick_api) == []
    assert "Decide this referral" not in view(quick_api, f"/ui/decisions/{case}").text
    assert "only tried" in refusal(review(quick_api, case, "approve"), 409)
    assert "only tried" in refusal(quick_api.get(f"/decisions/{case}/notice"), 409)
