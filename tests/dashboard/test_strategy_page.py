"""Building a strategy, and deciding its referrals, on the pages."""

import pytest

from riskplane.app.web.dashboard.conditions import Name, condition
from tests.dashboard.pages import BROWSER, Page, send, view
from tests.support.api import bearer, open_api, score
from tests.support.jobs import stored_dataset
from tests.support.loans import as_csv
from tests.support.pricing import train_with_curves
from tests.support.strategies import GOOD, POLICY, STRATEGY, change, rows_with_inputs, rule


@pytest.fixture
def here(loans):
    return loans + "/strategy"


def press(api, here, page, do, status=200, **fields):
    return send(api, here + "/draft", status, **page.controls() | fields | {"do": do})


@pytest.mark.parametrize("part", ["strategy", "policy", "reasons", "notice"])
def test_a_form_that_names_no_policy_clears_nothing(api, loans, part):
    change(api, **STRATEGY)
    before = api.get(POLICY).json()
    page = send(api, f"{loans}/{part}", 422, reason="Tidying")
    assert "came incomplete" in page.text and api.get(POLICY).json() == before


def test_a_draft_that_names_an_experiment_is_not_saved_for_everyone(api, here):
    draft = view(api, here).controls() | {"decline_above_pd": "40", "experiment": "bolder"}
    page = send(api, here, 422, **draft)
    assert "you named an experiment" in page.text
    send(api, here, **page.controls() | {"arm": "test"})
    saved = api.get(POLICY).json()["policy"]
    assert saved["decline_above_pd"] is None
    assert saved["experiment"]["policy"] == {"decline_above_pd": 0.4}


def test_the_untouched_form_holds_no_change(api, here):
    odd = [rule("K1", " income > 1\nand usage < 5 ")]
    change(api, **STRATEGY | {"rules": odd, "terms": [{"set": {"b": "1"}}, {"set": {"a": "2"}}]})
    page = send(api, here, 422, **view(api, here).controls())
    assert "no change to save" in page.text
    assert "hidden" in next(one for one in page.all("p") if one.get("id") == "unsaved")


@pytest.mark.parametrize(
    ("choices", "written"),
    [
        (("income", "<", "2500.50"), "income < 2500.5"),
        (("product", "in", "A11; O'Neil, Ltd"), "product in ('A11', 'O''Neil, Ltd')"),
        (("years", "is null", ""), "years is null"),
        (("today", ">", "2026-01-31"), "today > date '2026-01-31'"),
    ],
)
def test_a_rule_is_built_from_choices_and_saved(api, here, choices, written):
    chosen = dict(zip(("subject", "comparison", "value"), choices, strict=True))
    draft = press(api, here, view(api, here), "build", **chosen).controls()
    assert api.get(POLICY).json()["version"] == 1
    draft["rules"][3] = "Too little"

    assert "Rule R1 added" in send(api, here, **draft).text

    [saved] = api.get(POLICY).json()["policy"]["rules"]
    assert saved == {"code": "R1", "when": written, "decision": "decline", "text": "Too little"}


def test_rows_are_moved_removed_and_narrowed(api, here):
    change(api, rules=[rule("A", "income < 1 or usage > 99"), rule("B", "true"), rule("C", "true")])
    page = press(api, here, view(api, here), "raise rules 2")
    page = press(api, here, page, "remove rules 2")
    page = press(api, here, page, "build", subject="arrears", value="2", into="and A")
    page = press(api, here, page, "add segments")  # and left blank

    send(api, here, **page.controls())

    policy = api.get(POLICY).json()["policy"]
    narrowed = rule("A", "(income < 1 or usage > 99) and arrears > 2")
    assert (policy["rules"], policy["segments"]) == ([narrowed, rule("C", "true")], [])


def test_a_fault_is_shown_at_its_place_and_nothing_typed_is_lost(api, here):
    change(api, **STRATEGY)
    draft = view(api, here).controls()
    draft["rules"][6], draft["terms"][2] = "age < 18 and incom > 1", "least(income"

    page = send(api, here, 422, **draft)

    marked = [one["aria-label"] for one in page.all("textarea") if "aria-invalid" in one]
    assert marked == ["When, rule 2", "limit, row of terms 1"]
    assert "Did you mean 'income'" in page.text
    assert (page.controls()["rules"], page.controls()["terms"]) == (draft["rules"], draft["terms"])
    draft["rules"][5] = "K1"
    assert "'K1' is given twice" in send(api, here, 422, **draft).text


def test_a_draft_is_tested_and_simulated_and_leaves_no_trace(api, sqlite, here):
    dataset = stored_dataset(sqlite, as_csv(rows_with_inputs(100)))
    change(api, **STRATEGY)
    page = view(api, here)
    stricter = {
        "rules": ["K9", "rti > 0.01", "decline", "Rent is too high", ""],
        "input.rent": "900",
    }

    tested = press(api, here, page, "test", **stricter)
    simulated = send(
        api, here + "/simulate", **page.controls() | stricter | {"dataset_id": dataset}
    )

    assert "Decision Decline" in tested.text and "K9 Rent is too high Rule" in tested.text
    assert "100 applicants" in simulated.text and "Approved 0.0%" in simulated.text
    assert api.get("/decisions").json()["decisions"] == []
    assert api.get(POLICY).json()["version"] == 2


def test_a_stale_draft_stays_stale_however_it_is_edited(api, here):
    stale = view(api, here)
    change(api, segments=STRATEGY["segments"])

    page = press(
        api, here, stale, "add rules", rules=["K1", "income < 1", "refer", "No income", ""]
    )

    assert "Segment 'Cards' added" in page.text and "cannot be saved" in page.text
    send(api, here, 409, **page.controls())
    assert api.get(POLICY).json()["version"] == 2


def test_a_policy_is_restored_after_its_difference_is_shown(api, loans):
    change(api, **STRATEGY)
    page = view(api, loans + "/changes?earlier=2&later=1")
    assert "Rule K1 decline when rti > 0.5" in page.text
    send(api, loans + "/changes", **page.fields())
    assert api.get(POLICY).json()["policy"] == api.get(POLICY + "?version=1").json()["policy"]


def test_an_underwriter_sees_the_case_as_of_its_day_and_decides_it(api, sqlite, loans):
    change(api, **STRATEGY)
    case = "/ui/decisions/" + score(api, GOOD | {"dealer": "D9"}).json()["decision_id"]
    change(api, rules=[], approve_max_pd=0.01)
    api.headers.update(bearer(sqlite, "desk", "underwriter"))

    assert "1 referral to decide" in Page(api.get("/models", headers=BROWSER)).text
    page = view(api, case)
    for shown in ("rti 12 * rent / income 0.12", "R1 dealer in ('D8', 'D9') Refer", "PD of 15.00%"):
        assert shown in page.text
    offered = [box["value"] for box in page.all("input") if box["name"] == "codes"]
    assert offered[0] == "R1" and "codes" not in page.controls()
    unreasoned = send(api, case + "/review", 422, decision="decline", reason="No")
    assert "needs at least one" in unreasoned.text
    decided = send(api, case + "/review", decision="approve", reason="Dealer is known", codes="R1")
    assert "Final decision Approve" in decided.text and "Dealer is known" in decided.text
    assert "already" in send(api, case + "/review", 409, decision="approve", reason="Again").text


@pytest.mark.parametrize(
    ("button", "left"),
    [("remove", ["usage < 9", "true"]), ("raise", ["", "usage < 9", "true"])],
)
def test_the_buttons_of_a_blank_row_act_on_that_row(api, here, button, left):
    change(api, terms=[{"when": "usage < 9", "set": {"apr": "0.1"}}, {"set": {"apr": "0.2"}}])
    page = press(api, here, view(api, here), "add terms")

    page = press(api, here, page, f"{button} terms 1")

    assert page.controls()["terms"][::2] == left


def test_a_row_that_was_cleared_does_not_shift_the_buttons_below_it(api, here):
    change(api, rules=[rule(code, "income < 1") for code in "ABC"])
    cells = ["", "", "decline", "", "", *view(api, here).controls()["rules"][5:]]

    send(api, here, **press(api, here, view(api, here), "remove rules 1", rules=cells).controls())

    assert [one["code"] for one in api.get(POLICY).json()["policy"]["rules"]] == ["C"]


def test_a_row_of_terms_below_one_for_everyone_is_flagged(api, here):
    draft = view(api, here).controls() | {"term": "apr", "terms": ["", "0.2", "usage < 9", "0.1"]}
    for address in (here + "/draft", here):
        assert "Row 2 of the terms can never match" in send(api, address, **draft).text


@pytest.mark.parametrize(
    ("typed", "advice"),
    [("7.9%", "as 0.079"), ("25,000", "as 25000"), ("least(income / 2, 25,000)", "as 25000")],
)
def test_a_term_that_is_typed_as_on_paper_is_told_its_plain_form(api, here, typed, advice):
    draft = view(api, here).controls() | {"term": "apr", "terms": ["", typed]}
    assert advice in send(api, here, 422, **draft).text


def test_the_builder_reads_a_list_of_numbers_or_says_what_to_type(api, here):
    def build(status, subject, comparison, value):
        chosen = {"subject": subject, "comparison": comparison, "value": value}
        inputs = ["Rent paid", "number", *[""] * 5]
        return press(api, here, view(api, here), "build", status, inputs=inputs, **chosen)

    assert build(200, "Rent paid", "in", "1, 2").controls()["rules"][1] == '"Rent paid" in (1, 2)'
    assert "Type '£25,000' as 25000" in build(422, "income", "<", "£25,000").text
    assert "put a semicolon between" in build(422, "product", "in", "A11, A12").text


def test_an_input_is_declared_in_its_row_and_kept_when_another_row_is_saved(api, here):
    town = {"kind": "category", "categories": ["Leeds", 'Hull; "East"']}
    change(api, inputs={"town": town})
    draft = press(api, here, view(api, here), "add inputs").controls()
    draft["inputs"][7:] = ["bureau", "number", "", "300", "lots", "-9, -8", ""]
    controls = send(api, here, 422, **draft).all("input")
    assert [one["value"] for one in controls if "aria-invalid" in one] == ["lots"]
    draft["inputs"][11] = "850"
    built = {"do": "build", "subject": "bureau", "comparison": "<", "value": "500"}
    draft = send(api, here + "/draft", **draft | built).controls()
    draft["rules"][3] = "Too low"

    assert "special codes -9, -8" in send(api, here, **draft).text

    policy = api.get(POLICY).json()["policy"]
    bureau = {"kind": "number", "special_codes": [-9, -8], "valid_range": [300, 850]}
    assert policy["inputs"] == {"town": town, "bureau": bureau}
    assert policy["rules"][0]["when"] == "bureau < 500 and bureau not in (-9, -8)"


def test_a_pd_in_percent_is_refused(api, here):
    page = send(
        api,
        here,
        422,
        **view(api, here).controls() | {"rules": ["K", "model.pd > 20", "refer", "x", ""]},
    )
    assert "20% is 0.2" in page.text


def test_a_built_rule_does_not_take_a_special_code_for_an_amount():
    score = Name("score", "number", "Scored", special_codes=(-9.0, 999.0))
    assert condition(score, "<", "500") == "score < 500 and score not in (-9, 999)"
    assert condition(score, "=", "-9") == "score = -9"


def test_ready_made_values_price_a_loan_and_the_policy_page_draws_them(sqlite):
    here, policy = "/ui/models/loans/strategy", "/ui/models/loans/policy"
    loan = {"loan_amount": "amount", "loan_term": "term", "loan_margin": "2.5"}
    with open_api(sqlite) as api:
        train_with_curves(sqlite, api)
        page = press(api, here, view(api, here), "ready profit", 422, **loan)
        assert "“Loss given default (%)”: give a percentage" in page.text

        page = press(api, here, page, "ready profit", loan_lgd="60", loan_funding="5%")
        send(api, here, **press(api, here, page, "ready lifetime_loss").controls())

        saved = api.get(POLICY).json()["policy"]["values"]
        assert {one["name"]: one["expression"] for one in saved} == {
            "price": "round(break_even_apr(term, 0.6, 0.05) + 0.025, 4)",
            "volume": "amount",
            "profit": "round(expected_profit(amount, price, term, 0.6, 0.05), 2)",
            "lifetime_loss": "round(expected_loss(amount, price, term, 0.6), 2)",
        }
        drawn = view(api, policy).text
        assert all(
            f"{one} of the approved" in drawn for one in ("Profit", "Lifetime loss", "Volume")
        )
