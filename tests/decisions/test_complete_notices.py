"""A notice's address, credit score and counter-offer, and reasons from other models and arms."""

import pytest

from riskplane.models import training
from riskplane.models.specification import TrainingSpec
from tests.dashboard.pages import Page, send, view
from tests.support import bureau
from tests.support.api import bearer, open_api, read_csv, refusal, score
from tests.support.cases import review
from tests.support.loans import RISKY, SAFE, as_csv, candidate, store_version, table_of
from tests.support.offers import BORROWING, HONEST, applicants, store_fraud_model
from tests.support.strategies import POLICY, change, rule

TEXTS = dict.fromkeys(("creditor", "action", "equal_credit", "regulator", "bureau"), "Ours")
FACTORS = [f"factor{n}" for n in range(1, 7)]
INPUTS = dict.fromkeys(["name", "postcode", *FACTORS], "category") | {"pulled": "date"}
SCORE = {"score": "score", "date": "pulled", "key_factors": FACTORS}
SCORE |= {"lowest": 300, "highest": 850, "source": "Example Bureau"}
NOTICE = TEXTS | {"addressee": ["name", "postcode"], "credit_score": SCORE}
POOR = bureau.GOOD | {"score": 480, "name": "A. <b>Person</b>", "postcode": "01234"}
POOR |= {"pulled": "2026-03-02", "factor1": "Late payments", "factor3": "High balances"}


@pytest.fixture
def lender(sqlite):
    store_version(sqlite, "loans", bureau.bureau_candidate(), promote=True)
    with open_api(sqlite) as api:
        change(api, decline_above_pd=0, inputs=INPUTS, notice=NOTICE)
        cases = {"when_missing": {"text": "No score"}, "when_value": {"-9": {"text": "No file"}}}
        word(api, score={"text": "Too low"} | cases)
        yield api


def word(api, **reasons):
    api.put("/models/loans/reasons", json={"reasons": reasons}).raise_for_status()


def logged(api, applicant, **options):
    return score(api, applicant, **options).raise_for_status().json()["decision_id"]


def parts(api, case):
    return api.get(f"/decisions/{case}/notice?format=json").raise_for_status().json()


def printed(api, case):
    return Page(api.get(f"/decisions/{case}/notice").raise_for_status()).text


def told(api, case):
    return [reason["text"] for reason in parts(api, case)["reasons"]]


def test_a_notice_is_addressed_and_discloses_the_score_of_its_day(lender):
    case = logged(lender, POOR)
    file = lender.post("/score/file?model=loans", content=as_csv([POOR])).raise_for_status()
    change(lender, notice={"addressee": ["postcode"], "credit_score": {"source": "Another"}})

    for one in (case, read_csv(file)[0]["decision_id"]):
        notice = parts(lender, one)
        assert (notice["ready"], notice["addressee"]) == (True, [POOR["name"], "01234"])
        factors = ["Late payments", "High balances"]
        own = {"score": 480, "date": "2026-03-02", "key_factors": factors}
        assert notice["credit_score"] == SCORE | own
    for words in (POOR["name"], "480", "From 300 to 850", "2 Mar 2026", "Example Bureau", *factors):
        assert words in printed(lender, case)
    assert parts(lender, logged(lender, POOR))["credit_score"]["source"] == "Another"


@pytest.mark.parametrize(
    ("sent", "shown"), [("abcdef", "abcd"), ("abcdeQ", "abcdQ"), ("aQcdef", "aQcde"), ("aab", "ab")]
)
def test_there_are_four_key_factors_or_five_if_inquiries_is_one(lender, sent, shown):
    def words(letters):
        return [one.replace("Q", "Too many inquiries") for one in letters]

    case = logged(lender, POOR | dict(zip(FACTORS, words(sent), strict=False)))
    assert parts(lender, case)["credit_score"]["key_factors"] == words(shown)


def test_whatever_is_missing_is_marked(lender):
    for lacking, part, mark in (
        ({"name": " "}, "addressee", "a line of the address"),
        ({"pulled": None}, "credit_score", "the date"),
        ({"score": None}, "credit_score", "the score"),
        ({"score": 299}, "credit_score", "the score"),
        ({"factor1": None, "factor3": None}, "credit_score", "the key factors"),
    ):
        case = logged(lender, POOR | lacking)
        assert part in [gap["part"] for gap in parts(lender, case)["missing"]]
        assert f"[Missing: {mark}]" in printed(lender, case)
        assert lender.get(f"/decisions/{case}/notice").headers["Notice-Ready"] == "false"


def test_a_trials_notice_is_never_ready_to_send(lender):
    word(lender, **{name: {"text": name} for name in ("home", "arrears", "months_since")})
    page = "/ui/models/loans/try"
    typed = {f"input.{name}": POOR[name] for name in INPUTS if name in POOR}
    send(lender, page, **view(lender, page).controls() | typed)
    [tried] = lender.get("/decisions").json()["decisions"]

    notice = lender.get(f"/decisions/{tried['decision_id']}/notice?format=json")

    assert (notice.json()["missing"], notice.json()["trial"]) == ([], True)
    assert (notice.json()["ready"], notice.headers["Notice-Ready"]) == (False, "false")


@pytest.mark.parametrize("no_score", [-9, None])
def test_an_applicant_with_no_score_gets_no_disclosure(lender, no_score):
    case = logged(lender, POOR | {"score": no_score, "factor1": None, "factor3": None})
    assert (parts(lender, case)["credit_score"], parts(lender, case)["ready"]) == (None, True)


def test_a_scorer_gets_the_parts_of_its_own_notices_only(lender, sqlite):
    others = logged(lender, POOR)
    lender.headers.update(bearer(sqlite, "loan system", "scorer") | {"Accept": "application/json"})
    lender.app.state.runtime.refresh_keys()

    assert lender.get(f"/decisions/{logged(lender, POOR)}/notice").json()["ready"]
    refusal(lender.get(f"/decisions/{others}/notice"), 404)


def test_a_name_that_would_not_be_logged_is_refused_with_its_place(lender):
    without = {"name": "x", "share": 0.5, "policy": {"inputs": {}}}
    for changes, cause in (
        ({"notice": {"addressee": ["name", "postcod"]}}, "`notice.addressee[1]`"),
        ({"notice": {"credit_score": {"score": "name"}}}, "needs a number"),
        ({"notice": {"credit_score": {"key_factors": ["x"]}}}, "credit_score.key_factors[0]"),
        ({"notice": {"credit_score": {"lowest": 900}}}, "must be below"),
        ({"inputs": {}}, "Add it to the inputs"),
        ({"experiment": without}, "of the test arm"),
    ):
        assert cause in refusal(lender.patch(POLICY, json=changes), 422)


def test_a_promotion_warns_if_the_version_lacks_what_the_notice_names(lender, sqlite):
    store_version(sqlite, "loans", candidate())
    promoted = lender.post("/models/loans/versions/2/promote").raise_for_status()
    assert "`notice.credit_score.score`" in " ".join(promoted.json()["warnings"])


def test_the_page_keeps_and_changes_the_settings(lender):
    address = "/ui/models/loans/notice"
    form = view(lender, address).controls()
    assert "no change" in send(lender, address, 422, **form).text

    saved = send(lender, address, **form | {"addressee.0": "", "credit_score.highest": "900"})

    notice = lender.get(POLICY).json()["policy"]["notice"]
    assert (notice["addressee"], notice["credit_score"]) == (["postcode"], SCORE | {"highest": 900})
    assert "Addressee: from name, postcode to postcode" in saved.text
    assert "highest: 900" in saved.text


def test_a_counter_offer_and_the_reasons_for_the_refusal_are_one_notice(quick_api):
    api, terms = quick_api, {"apr": "0.079", "monthly_fee": "4.5", "profit": "777"}
    offers = {"terms": [{"set": terms}], "counteroffers": [{"set": {"amount": "amount * 0.8"}}]}
    rules = [rule("K1", "amount > 10000")]
    change(api, inputs={"amount": "number"}, rules=rules, notice=TEXTS, **offers)
    case, hopeless = (logged(api, SAFE | {"amount": amount}) for amount in (12_000, 90_000))
    assert "Amount 9,600, in place of 12,000 APR 7.9% Monthly fee 4.5 To" in _tidy(api, case)

    address = "/ui/models/loans/notice"
    typed = {"offer.amount.label": "Loan", "offer.amount.unit": "$", "offer.monthly_fee.unit": "$"}
    typed |= {"offer.apr.left_out": "yes", "acceptance": "Call us in 30 days."}
    send(api, address, **view(api, address).controls() | typed)

    assert "Loan $9,600, in place of $12,000 Monthly fee $4.50 Call us" in _tidy(api, case)
    assert "refusing what you asked for Because of K1" in printed(api, case)
    assert parts(api, case)["ready"]
    assert parts(api, case)["counteroffer"]["changes"][0]["value"] == 9_600
    assert parts(api, hopeless)["counteroffer"] is None and "offer" not in printed(api, hopeless)


def test_what_was_asked_for_is_spelt_as_the_offer_is(quick_api):
    offer = {"set": {"product": "'A12'", "usage": "5"}}
    change(quick_api, rules=[rule("K1", "usage > 10")], counteroffers=[offer])
    assert "Product A12 Usage" in _tidy(quick_api, logged(quick_api, SAFE | {"product": "a12"}))


def test_an_offered_category_is_printed_by_its_label(quick_api):
    api, address, box = quick_api, "/ui/models/loans/notice", "offer.product.categories"
    offer = {"set": {"product": "'A12'", "usage": "5"}}
    change(api, rules=[rule("K1", "usage > 10")], counteroffers=[offer])
    case = logged(api, SAFE | {"product": "A13"})

    form = view(api, address).controls()
    assert "Line 2" in send(api, address, 422, **form | {box: "A12: Loan\r\nCard"}).text
    send(api, address, **form | {box: "a12: Secured loan\r\nA13: Credit card"})

    assert "Product Secured loan, in place of Credit card" in _tidy(api, case)
    assert parts(api, case)["counteroffer"]["changes"][0]["value"] == "A12"
    change(api, notice={"offer": {"product": {"categories": {"A:1": "Loan", "A:2": "Card"}}}})
    assert "no change" in send(api, address, 422, **view(api, address).controls()).text


def _tidy(api, case):
    return printed(api, case).replace(" ,", ",")


def test_a_borrowed_models_reasons_are_worded_and_told(quick_api, sqlite):
    api, rules = quick_api, [rule("F1", "fraud.pd > 0.5") | {"reasons_from": "fraud"}]
    store_fraud_model(sqlite)
    change(api, **BORROWING, inputs={"rent": "number"}, notice=TEXTS)
    assert "velocity" not in api.get("/models/loans/reasons").json()["unworded"]["fields"]
    # The model has five fields of its own, and borrows two.
    assert "'usage' and 4 more" in " ".join(change(api, rules=rules)["warnings"])
    case = logged(api, SAFE | HONEST | {"velocity": 6, "device": "new"})

    assert "velocity" in api.get("/models/loans/reasons").json()["unworded"]["fields"]
    assert "Write a sentence for 'velocity'" in printed(api, case)
    address, label = "/ui/models/loans/reasons", "Sentence for velocity"
    page = view(api, address)
    [box] = [one["name"] for one in page.all("input") if one.get("aria-label") == label]
    send(api, address, **page.fields() | {box: "Too many applications"})
    assert told(api, case)[0] == "Too many applications"
    view(api, f"/ui/decisions/{case}")

    change(api, models={}, rules=[])
    word(api, velocity={"text": "Too many applications"}, usage={"text": "High usage"})
    assert told(api, case)[0] == "Too many applications"


def test_a_borrowed_models_derived_field_is_worded_by_its_value(quick_api, sqlite):
    rows = [{n: row[n] for n in ("velocity", "device", "is_fraud")} for row in applicants(600)]
    derived = {"pace": "case when velocity > 2 then 'fast' else 'slow' end"}
    spec = TrainingSpec(
        target="is_fraud",
        bad_label=1,
        algorithms=["logistic"],
        derived=derived,
        roles={"velocity": "excluded"},
    )
    store_version(sqlite, "fraud", training.fit(table_of(as_csv(rows)), spec, "logistic"))
    rules = [rule("F1", "fraud.pd > 0.1") | {"reasons_from": "fraud"}]
    change(quick_api, **BORROWING, rules=rules)
    case = logged(quick_api, SAFE | {"velocity": 5, "device": "known"})

    word(quick_api, pace={"when_value": {"fast": {"text": "Too fast"}}})

    assert told(quick_api, case) == ["Too fast"]


def test_the_test_arms_rules_are_told_and_offered_to_a_reviewer(quick_api):
    rules = [rule("T1", "usage > 0 and arrears > 0"), rule("T2", "arrears = 0", "refer")]
    change(quick_api, experiment={"name": "x", "share": 1, "policy": {"rules": rules}})
    declined, referred = (logged(quick_api, one, reference="A") for one in (RISKY, SAFE))
    review(quick_api, referred, "decline", codes=["T2", "T1"]).raise_for_status()
    change(quick_api, experiment=None)

    assert told(quick_api, declined)[0] == "Because of T1"
    assert told(quick_api, referred) == ["Because of T2", "Because of T1"]
