"""A reviewer's terms never leave beside them a term that was worked out from the table's."""

import pytest

from tests.dashboard.pages import send, view
from tests.support.api import bearer, open_api, refusal, score
from tests.support.cases import review
from tests.support.pricing import APPLICANT, train_with_curves
from tests.support.strategies import change, rule

VALUES = {
    "volume": "least(amount, 8000)",
    "price": "case when volume < 1000 then 0.24 else 0.12 end",
    "instalment": "round(payment(volume, price, term), 2)",
}
TERMS = {
    "limit": "volume",
    "apr": "Price",
    "instalment": "instalment",
    "profit": "round(expected_profit(volume, price, term, 0.6, 0.05), 2)",
    "fee": "volume * 0.01",
    "deposit": "0.12",
}


@pytest.fixture
def api(sqlite):
    with open_api(sqlite) as client:
        train_with_curves(sqlite, client)
        client.headers.update(bearer(sqlite, "chief", "admin"))
        client.desk = bearer(sqlite, "desk", "underwriter")
        client.app.state.runtime.refresh_keys()
        put_in_force(client)
        yield client


def put_in_force(api, terms=TERMS, **values):
    named = [{"name": name, "expression": text} for name, text in (VALUES | values).items()]
    referral = rule("SEEN", "usage > 0", "refer")
    change(api, values=named, terms=[{"set": terms}], rules=[referral], decline_above_pd=0.9)


def approve(api, headers=None, **terms):
    case = score(api, APPLICANT).json()["decision_id"]
    return review(api, case, "approve", headers, terms=terms)


def annuity(amount, apr):
    return round(amount / sum((1 + apr / 12) ** -month for month in range(1, 37)), 2)


@pytest.mark.parametrize(
    ("given", "limit", "apr"),
    [
        ({"limit": 5_000}, 5_000, 0.12),
        ({"apr": 0.15}, 8_000, 0.15),
        ({"limit": 100}, 100, 0.24),
        ({"limit": 100, "apr": 0.3}, 100, 0.3),
        ({"limit": 1e-07}, 1e-07, 0.24),
    ],
)
def test_the_other_terms_are_worked_out_from_an_underwriters(api, given, limit, apr):
    case = score(api, APPLICANT).json()
    put_in_force(api, volume=str(limit), price=str(apr))
    profit = score(api, APPLICANT).json()["terms"]["profit"]
    put_in_force(api, instalment="1")

    found = review(api, case["decision_id"], "approve", api.desk, terms=given).json()["review"]

    assert found["table_terms"] == case["terms"] and profit != case["terms"]["profit"]
    assert found["terms"] == {
        "limit": limit,
        "apr": apr,
        "instalment": annuity(limit, apr),
        "profit": profit,
        "fee": pytest.approx(limit / 100),
        "deposit": 0.12,
    }
    assert api.post(f"/decisions/{case['decision_id']}/replay").json()["identical"]


@pytest.mark.parametrize(
    ("limit", "apr"),
    [("amount", "int_rate"), ("least(amount, 9500)", "int_rate + 0"), ("20000", "0.11")],
)
def test_a_term_that_cannot_be_worked_out_again_is_left_out(api, limit, apr):
    figures = {"instalment": f"round(payment(amount, {apr}, term), 2)", "fee": "amount * 0.01"}
    put_in_force(api, figures | {"limit": limit, "apr": apr, "deposit": "50"})
    table = approve(api).json()["review"]["terms"]

    less, dearer = (approve(api, api.desk, **t).json() for t in ({"limit": 100}, {"apr": 0.2}))

    assert less["review"]["terms"] == {"limit": 100, "apr": 0.11, "deposit": 50}
    assert less["review"]["reworked_terms"] == {"instalment": None, "fee": None}
    assert dearer["review"]["terms"].keys() == table.keys() - {"instalment"}
    assert approve(api, deposit=0).json()["review"]["terms"] == table | {"deposit": 0}
    assert "'instalment'" in refusal(approve(api, **table | {"limit": 100}), 422)
    own = {"limit": 100, "instalment": annuity(100, 0.11)}
    assert approve(api, **own).json()["review"]["terms"].items() >= own.items()


def test_nobody_may_give_an_instalment_that_the_other_terms_contradict(api):
    table, right = score(api, APPLICANT).json()["terms"], annuity(5_000, 0.12)

    assert f"is {right}" in refusal(approve(api, limit=5_000, instalment=table["instalment"]), 422)
    assert f"is {table['instalment']}" in refusal(approve(api, instalment=1), 422)
    assert "'profit' cannot be worked out from yours" in refusal(approve(api, apr=7.9), 422)
    approve(api, api.desk, limit=5_000, instalment=right).raise_for_status()
    assert approve(api, api.desk, **table).json()["review"]["terms"] == table


def test_a_roles_limits_hold_for_terms_that_are_worked_out_again(api):
    assert "'fee', only 50" in refusal(approve(api, api.desk, limit=5_000, fee=0), 403)
    assert approve(api, limit=5_000, fee=0).json()["review"]["terms"]["fee"] == 0
    assert "'limit', from 0 to 8000" in refusal(approve(api, api.desk, limit=8_001), 403)
    assert "'apr', from 0.24" in refusal(approve(api, api.desk, limit=100, apr=0.12), 403)
    change(api, review_limits={"underwriter": {"instalment": {"highest": 270}}})
    assert "'instalment', up to 270" in refusal(approve(api, api.desk, apr=0.2), 403)


def test_a_term_that_the_table_lacks_gives_those_that_follow_from_it(api):
    put_in_force(api, price="0.1 / (usage - usage)")

    assert approve(api, api.desk, apr=0.2).json()["review"]["terms"]["instalment"] == annuity(
        8_000, 0.2
    )


def test_two_terms_of_one_value_do_not_raise_each_others_limit(api):
    put_in_force(api, TERMS | {"amount": "volume"})

    assert "from 0 to 8000" in refusal(approve(api, api.desk, limit=9_000, amount=9_000), 403)
    assert approve(api, api.desk, limit=5_000).json()["review"]["terms"]["amount"] == 5_000


def test_the_test_arms_terms_are_worked_out_by_its_own_values(api):
    values = [{"name": n, "expression": text} for n, text in (VALUES | {"price": "0.2"}).items()]
    change(api, experiment={"name": "dear", "share": 1, "policy": {"values": values}})
    case = score(api, APPLICANT, reference="A-1").json()["decision_id"]

    found = review(api, case, "approve", terms={"limit": 5_000}).json()["review"]

    assert found["terms"]["instalment"] == annuity(5_000, 0.2)


def test_the_cases_page_says_whose_each_term_is(api):
    put_in_force(api, TERMS | {"insurance": "amount * 0.02"})
    case = f"/ui/decisions/{score(api, APPLICANT).json()['decision_id']}"
    page = view(api, case)
    boxes = [one["for"] for one in page.all("label") if one.get("for", "").startswith("term.")]
    assert len(boxes) == 5 and "instalment and profit follow the other terms" in page.text
    typed = {"term.0": "100", "term.1": "0.12"}

    text = send(api, f"{case}/review", decision="approve", reason="Seen", **typed).text

    assert "Their limit 100, where the table gave 8,000" in text
    assert "Their apr 0.12, where their other terms gave 0.24" in text
    assert f"instalment {annuity(100, 0.12)}, worked out again" in text
    assert "insurance Left out" in text and "Their instalment" not in text


def case_under_a_floor(api):
    """A referral for 8,000, under a rule that declines an instalment under 50."""
    rules = [rule("SEEN", "usage > 0", "refer"), rule("SMALL", "instalment < 50")]
    change(api, rules=[*rules, rule("ODD", "volume < 5000", "refer")])
    return score(api, APPLICANT).json()["decision_id"]


def test_terms_that_a_rule_declines_need_an_approver_who_names_it(api):
    case, small = case_under_a_floor(api), {"terms": {"limit": 1_000}}

    by_the_desk = review(api, case, "approve", api.desk, sets_aside=["SMALL"], **small)
    unnamed = review(api, case, "approve", sets_aside=["SEEN"], **small)
    named = review(api, case, "approve", sets_aside=["SMALL"], **small)

    assert "SMALL (instalment < 50) declines" in refusal(by_the_desk, 403)
    assert f"instalment {annuity(1_000, 0.12)}" in refusal(unnamed, 422)
    assert named.json()["review"]["sets_aside"] == ["SMALL"]
    assert "Approved a referral, in spite of SMALL" in view(api, "/ui/audit").text


@pytest.mark.parametrize(
    ("limit", "when", "given", "is_stopped"),
    [
        ("volume", "payment(volume, price, term) > 900", {"apr": 12}, True),
        ("volume + 0", "expected_profit(volume, price, term, 0.6, 0) < 0", {"limit": 100}, True),
        ("volume + 0", "expected_profit(volume, price, term, 0.6, 0) < 0", {"apr": 0.2}, False),
        ("volume + 0", "payment(volume, price, term) > 900", {"limit": 100}, False),
        ("volume + 0", "payment(volume, price, term) > 900", {"limit": 50_000}, True),
    ],
)
def test_a_rule_that_cannot_be_checked_is_not_passed(api, limit, when, given, is_stopped):
    put_in_force(api, {"limit": limit, "apr": "price"})
    change(api, rules=[rule("SEEN", "usage > 0", "refer"), rule("K1", when)])

    answer = approve(api, **given)

    assert answer.status_code == (422 if is_stopped else 200)
    assert ("cannot be checked" in answer.text) == is_stopped


def test_a_higher_rate_that_no_rule_sees_is_not_an_underwriters_to_give(api):
    put_in_force(api, {"limit": "volume", "apr": "least(price, 0.3)"})
    dear = rule("K1", "payment(volume, price, term) > 400")
    change(api, rules=[rule("SEEN", "usage > 0", "refer"), dear])

    assert "cannot be checked" in refusal(approve(api, api.desk, apr=0.9), 403)


def test_a_rule_that_only_refers_or_had_already_fired_stops_no_review(api):
    less = review(api, case_under_a_floor(api), "approve", api.desk, terms={"limit": 4_000})
    declined = score(api, APPLICANT | {"amount": 1_200}).json()
    overridden = review(api, declined["decision_id"], "approve", terms={"limit": 1_000})

    assert "SMALL" in declined["rules"]
    assert all("sets_aside" not in one.json()["review"] for one in (less, overridden))


def test_the_cases_page_asks_before_it_sets_a_rule_aside(api):
    case = f"/ui/decisions/{case_under_a_floor(api)}"
    form = {"decision": "approve", "reason": "Seen", "term.0": "1000"}
    assert "Rules to set aside" not in view(api, case).text

    asked = send(api, f"{case}/review", 422, **form)
    mistyped = send(api, f"{case}/review", 422, **form | {"term.0": "x"}, sets_aside="SMALL")
    done = send(api, f"{case}/review", **form, sets_aside="SMALL")

    assert all("Lend on these terms in spite of SMALL" in one.text for one in (asked, mistyped))
    assert "Rules set aside SMALL" in done.text


def test_setting_a_rule_aside_takes_a_second_person_under_change_control(api, sqlite):
    case, second = case_under_a_floor(api), bearer(sqlite, "second", "approver")
    with open_api(sqlite, change_control=True) as controlled:
        controlled.headers.update(api.headers)
        form = {"decision": "approve", "reason": "Seen", "term.0": "1000"}
        page = send(controlled, f"/ui/decisions/{case}/review", 422, **form)
        assert "Propose to approve" in page.text
        asked = review(controlled, case, "approve", terms={"limit": 1_000}, sets_aside=["SMALL"])
        assert asked.status_code == 202 and "'SMALL'" in asked.json()["warnings"][0]
        assert controlled.get(f"/decisions/{case}").json()["review"] is None
        assert "waits for approval" in refusal(review(controlled, case, "approve", api.desk), 409)
        proposal = f"/models/loans/proposals/{asked.json()['id']}"
        assert "Override a rule" in view(controlled, f"/ui{proposal}").text

        controlled.post(f"{proposal}/approve", json={"reason": "Agreed"}, headers=second)

        assert controlled.get(f"/decisions/{case}").json()["final_decision"] == "approve"


def test_a_proposed_override_says_what_follows_from_its_terms(api, sqlite):
    put_in_force(api, TERMS | {"insurance": "amount * 0.02"})
    change(api, rules=[rule("K1", "usage > 0")])
    case = score(api, APPLICANT).json()["decision_id"]
    with open_api(sqlite, change_control=True) as controlled:
        controlled.headers.update(api.headers)
        proposal = review(controlled, case, "approve", terms={"limit": 5_000}).json()
        text = view(controlled, f"/ui/models/loans/proposals/{proposal['id']}").text

    assert "limit 8,000 5,000 " in text and "fee 80 50, worked out again" in text
    assert f"insurance {APPLICANT['amount'] * 0.02:.0f} Left out" in text
