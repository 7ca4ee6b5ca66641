"""A notice holds only reasons that are true, chosen and worded."""

import json

import pytest

from riskplane.app.db.tables import decisions
from tests.dashboard.pages import Page, send, view
from tests.support import bureau
from tests.support.api import open_api, refusal, score
from tests.support.cases import DECLINED, REFERRED, cases, review
from tests.support.loans import RISKY, SAFE, store_version
from tests.support.strategies import GOOD, change, rule

NOTE = "Suspected fraud, do not tell the customer"
TEXTS = dict.fromkeys(("creditor", "action", "equal_credit", "regulator", "bureau"), "Ours")
LOW = {"code": "14", "text": "Your bureau score is too low"}
POOR = bureau.GOOD | {"score": 480}


@pytest.fixture
def lender(sqlite):
    """It declines everyone, on a model of bureau data, and has set its fixed texts."""
    store_version(sqlite, "loans", bureau.bureau_candidate(), promote=True)
    with open_api(sqlite) as api:
        change(api, decline_above_pd=0, notice=TEXTS)
        yield api


def logged(api, applicant):
    return score(api, applicant).json()["decision_id"]


def notice(api, case):
    return Page(api.get(f"/decisions/{case}/notice").raise_for_status()).text


def word(api, **reasons):
    api.put("/models/loans/reasons", json={"reasons": reasons}).raise_for_status()


def rewrite(engine, case, **columns):
    with engine.begin() as connection:
        connection.execute(decisions.update().filter_by(id=case).values(columns))


def drop_the_kinds(engine, answer):
    """Log an answer as it was logged before reasons had kinds."""
    reasons = [{key: one[key] for key in one if key != "kind"} for one in answer["reasons"]]
    older = json.dumps(answer | {"reasons": reasons})
    rewrite(engine, answer["decision_id"], answer=older, reasons_edition=2)


def test_a_notice_is_for_a_final_decline_and_gives_its_true_reasons(quick_api):
    api = quick_api
    approved, referred, lacking = cases(api, GOOD, REFERRED, GOOD | {"rent": None})
    unknown = {"when_missing": {"text": "We lack a figure"}}
    word(api, **{field: {"text": f"Poor {field}"} | unknown for field in SAFE})
    declined = logged(api, DECLINED)

    assert "was approved" in refusal(api.get(f"/decisions/{approved}/notice"), 409)
    assert "waits for a review" in refusal(api.get(f"/decisions/{referred}/notice"), 409)
    assert notice(api, declined).count("[Not set:") == 5
    change(api, notice={"creditor": "<b>Lender</b>\n1 Quay", "bureau": ""}, rules=[])
    reasons = [reason["text"] for reason in api.get(f"/decisions/{declined}").json()["reasons"]]
    assert " ".join(reasons) in notice(api, declined) and reasons[0] == "Because of K1"
    assert (
        "<b>Lender</b> 1 Quay" in notice(api, declined)
        and notice(api, declined).count("[Not set:") == 3
    )
    assert "complian" not in notice(api, declined).lower()

    review(api, referred, "decline", codes=["COLLATERAL"])
    review(api, lacking, "decline", codes=["UNCHECKED"])
    review(api, declined, "approve")
    assert "collateral" in notice(api, referred) and "R1" not in notice(api, referred)
    assert "Payslips" not in notice(api, referred)
    assert "lacks information" in notice(api, lacking) and "null" not in notice(api, lacking)
    refusal(api.get(f"/decisions/{declined}/notice"), 409)


def test_a_notice_gives_no_sentence_twice_and_none_that_is_for_the_underwriter(quick_api):
    api, same = quick_api, {"text": "Your accounts are under strain"}
    api.put("/models/loans/reasons", json={"reasons": {"usage": same, "arrears": same}})
    change(api, rules=[rule(code, "arrears > 0") | {"text": "In arrears"} for code in "AB"])

    texts = [reason["text"] for reason in score(api, RISKY).json()["reasons"]]
    doubtful = score(api, SAFE | {"income": 1e12}).json()
    own = [doubtful["reasons"][0]["code"]]
    given = review(api, doubtful["decision_id"], "decline", codes=own).json()["review"]

    assert texts[:2] == ["In arrears", same["text"]] and len(set(texts)) == len(texts)
    assert "needs to be checked" in doubtful["reasons"][0]["text"]
    assert given["reasons"][0]["code"] == "UNVERIFIED"


def test_a_decline_needs_codes_so_no_note_or_unchosen_reason_is_printed(quick_api):
    for case in cases(quick_api, GOOD, REFERRED):
        for body in ({}, {"codes": []}):
            refused = review(quick_api, case, "decline", reason=NOTE, **body)
            assert "at least one of the `codes`" in refusal(refused, 422)
        review(quick_api, case, "decline", reason=NOTE, codes=["INCOME-PROOF"]).raise_for_status()
        told = notice(quick_api, case)
        assert "could not verify your income" in told and "fraud" not in told and "R1" not in told


@pytest.mark.parametrize(
    ("applicant", "unchosen"),
    [(GOOD, {"code": "REVIEW", "text": NOTE}), (REFERRED, {"code": "R1", "text": "Because of R1"})],
    ids=["its note", "the referral's reason"],
)
def test_a_review_that_was_stored_without_codes_prints_no_reason_until_it_gets_some(
    quick_api, sqlite, applicant, unchosen
):
    [case] = cases(quick_api, applicant)
    change(quick_api, notice=TEXTS)
    stored = {"decision": "decline", "reason": NOTE, "codes": [], "reasons": [unchosen]}
    stored |= {"reviewer": "desk", "at": "2026-01-05T10:00:00+00:00"}
    rewrite(sqlite, case, reviewed_decision="decline", review=json.dumps(stored))

    assert unchosen["text"] not in notice(quick_api, case)
    assert "not ready" in notice(quick_api, case)
    assert "Give this decline its reasons" in view(quick_api, f"/ui/decisions/{case}").text
    assert "already" in refusal(review(quick_api, case, "approve"), 409)

    given = review(quick_api, case, "decline", codes=["JOB-PROOF"]).json()["review"]

    assert [given[key] for key in ("reviewer", "reason", "at")] == ["desk", NOTE, stored["at"]]
    assert "your employment" in notice(quick_api, case) and "ready" not in notice(quick_api, case)
    assert "already" in refusal(review(quick_api, case, "decline", codes=["INCOME"]), 409)


def test_a_reviewer_gives_a_reason_that_the_model_did_not_raise_in_the_lenders_words(lender):
    change(lender, decline_above_pd=1, approve_max_pd=0)
    word(lender, score=LOW)
    case, address = logged(lender, POOR), "/ui/models/loans/notice"
    form = {"policy_version": lender.get("/models/loans/policy").json()["version"]} | TEXTS
    assert "Line 2" in send(lender, address, 422, **form, review_reasons="A: One\r\nTwo").text
    assert "twice" in send(lender, address, 422, **form, review_reasons="A: One\r\nA: Two").text

    saved = send(lender, address, **form, review_reasons="PAY: Your payslips differ: we asked\r\n")
    review(lender, case, "decline", codes=["PAY"]).raise_for_status()

    assert "PAY" in saved.text
    assert "Your payslips differ: we asked" in notice(lender, case)
    assert "bureau score" not in notice(lender, case) and "ready" not in notice(lender, case)


@pytest.mark.parametrize("has_kinds", [True, False])
@pytest.mark.parametrize(
    ("value", "subject", "wording"),
    [
        (480, "'score',", {"text": "Too low"}),
        (740, "'score',", {"text": "Too low"}),
        (None, "'score' when it is missing", LOW | {"when_missing": {"text": "No score"}}),
        (-9, "'score' when it is -9", LOW | {"when_value": {"-9": {"text": "No file"}}}),
    ],
)
def test_a_notice_says_what_to_word_and_is_ready_once_it_is_worded(
    lender, sqlite, has_kinds, value, subject, wording
):
    answer = score(lender, bureau.GOOD | {"score": value}).json()
    case = answer["decision_id"]
    if not has_kinds:
        drop_the_kinds(sqlite, answer)

    before = notice(lender, case)
    word(lender, score=wording)
    after = notice(lender, case)

    assert "not ready" in before and f"sentence for {subject}" in before.replace(" ,", ",")
    assert answer["reasons"][0]["text"] not in before
    assert {None: "No score", -9: "No file"}.get(value, "Too low") in after
    assert lender.get(f"/decisions/{case}/notice").headers["Notice-Ready"] == "true"
    assert "ready" not in after and "bureau score" not in after


def test_a_notice_that_was_worded_on_its_day_is_printed_again_as_it_was(lender):
    word(lender, score=LOW)
    case = logged(lender, POOR)
    first = notice(lender, case)
    word(lender, score={"text": "Other words"})
    assert notice(lender, case) == first and LOW["text"] in first


@pytest.mark.parametrize("has_kinds", [True, False])
def test_missing_the_cut_off_is_no_reason_so_a_person_gives_one(lender, sqlite, has_kinds):
    answer = score(lender, bureau.GOOD | {"score": 848}).json()
    case = answer["decision_id"]
    if not has_kinds:
        drop_the_kinds(sqlite, answer)

    assert answer["reasons"][0]["code"] == "CUTOFF"
    assert "not ready" in notice(lender, case) and "cut-off" not in notice(lender, case)
    assert "'CUTOFF'" in refusal(review(lender, case, "decline", codes=["CUTOFF"]), 422)
    review(lender, case, "decline", codes=["COLLATERAL"]).raise_for_status()
    assert "collateral" in notice(lender, case) and "ready" not in notice(lender, case)


@pytest.mark.parametrize("has_kinds", [True, False])
@pytest.mark.parametrize("ending", ["is old", "is missing"])
def test_a_lenders_sentence_is_printed_however_it_ends(lender, sqlite, has_kinds, ending):
    of_a_rule, of_a_field = (
        f"Your {what} {ending}, which needs to be checked" for what in ("passport", "file")
    )
    change(lender, rules=[rule("ID", "score < 500") | {"text": of_a_rule}])
    word(lender, score={"text": of_a_field})
    answer = score(lender, POOR).json()
    if not has_kinds:
        drop_the_kinds(sqlite, answer)

    assert f"{of_a_rule} {of_a_field}" in notice(lender, answer["decision_id"])
    assert lender.post(f"/decisions/{answer['decision_id']}/replay").json()["identical"]


@pytest.mark.parametrize("has_kinds", [True, False])
def test_what_was_in_doubt_is_offered_in_words_for_the_applicant(quick_api, sqlite, has_kinds):
    cases(quick_api)
    for changes, code in (
        ({"income": 1e12}, "UNVERIFIED"),
        ({"usage": None}, "INCOMPLETE"),
        ({"rent": None}, "INCOMPLETE"),
    ):
        answer = score(quick_api, GOOD | changes).json()
        if not has_kinds:
            drop_the_kinds(sqlite, answer)
        own = [answer["reasons"][0]["code"]]
        given = review(quick_api, answer["decision_id"], "decline", codes=own).json()["review"]
        assert [reason["code"] for reason in given["reasons"]] == [code]


@pytest.mark.parametrize("wording", [LOW, {"text": LOW["text"]}], ids=["new code", "same code"])
def test_a_reviewer_chooses_sentences_that_were_written_while_the_case_waited(lender, wording):
    refers = rule("R1", "score < 500", "refer")
    change(lender, decline_above_pd=1, approve_max_pd=0, rules=[refers])
    first, second, third = (score(lender, POOR).json() for _ in range(3))
    own = [reason["code"] for reason in first["reasons"]]
    review(lender, third["decision_id"], "decline", codes=own).raise_for_status()
    unworded = notice(lender, third["decision_id"])
    address = f"/ui/decisions/{first['decision_id']}"
    stale = view(lender, address).fields().get("wording")

    word(lender, score=wording)
    change(lender, rules=[refers | {"text": "Better words"}])

    assert LOW["text"] in view(lender, address).text and "not ready" in unworded
    form = {"decision": "decline", "reason": "Seen", "codes": "R1", "wording": stale}
    assert "wording has changed" in send(lender, address + "/review", 409, **form).text
    for answer, codes in ((first, own), (second, ["R1", wording.get("code", own[1])])):
        review(lender, answer["decision_id"], "decline", codes=codes).raise_for_status()
        assert f"Better words {LOW['text']}" in notice(lender, answer["decision_id"])
    assert f"Because of R1 {LOW['text']}" in notice(lender, third["decision_id"])


def test_a_code_of_the_answers_keeps_its_meaning_when_it_is_given_to_another_reason(lender):
    change(lender, decline_above_pd=1, approve_max_pd=0)
    answer = score(lender, bureau.GOOD | {"score": None}).json()
    case, code = answer["decision_id"], answer["reasons"][0]["code"]
    word(lender, score={"text": "Too low", "when_missing": {"text": "No score"}})

    assert view(lender, f"/ui/decisions/{case}").text.count("No score") == 1
    review(lender, case, "decline", codes=[code]).raise_for_status()
    assert "No score" in notice(lender, case) and "Too low" not in notice(lender, case)


def test_the_lenders_sentence_replaces_a_usual_one_that_the_answer_raised(quick_api):
    [case] = cases(quick_api, GOOD | {"income": 1e12})
    change(quick_api, review_reasons={"UNVERIFIED": "We could not confirm your figures"})
    review(quick_api, case, "decline", codes=["UNVERIFIED"]).raise_for_status()
    assert "We could not confirm your figures" in notice(quick_api, case)


def test_a_reviewers_reason_may_not_have_the_code_of_another_sentence(lender):
    change(lender, rules=[rule("R1", "score < 500", "refer")], review_reasons={"PAY": "Payslips"})
    word(lender, score=LOW)
    for code, changes in (
        ("R1", {"review_reasons": {"R1": "Payslips"}}),
        ("14", {"review_reasons": {"14": "Payslips"}}),
        ("PAY", {"rules": [rule("PAY", "score < 500")]}),
    ):
        assert f"'{code}'" in refusal(lender.patch("/models/loans/policy", json=changes), 422)


def test_a_sentence_of_spaces_is_refused_and_a_stored_one_is_not_printed(lender, monkeypatch):
    blank = {"reasons": {"score": {"text": "  "}}}
    assert "blank" in refusal(lender.put("/models/loans/reasons", json=blank), 422)

    monkeypatch.setattr("riskplane.app.registry.policies.refuse_unprintable", lambda *_: None)
    word(lender, **blank["reasons"])
    assert "not ready" in notice(lender, logged(lender, POOR))


def test_a_notice_names_the_value_that_has_a_code_and_no_sentence(lender):
    word(lender, score=LOW | {"when_value": {"480": {"code": "15"}}})
    assert "'score' when it is 480" in notice(lender, logged(lender, POOR))


def test_a_text_that_is_typed_beside_the_tick_for_none_is_not_dropped(lender):
    address = "/ui/models/loans/notice"
    form = view(lender, address).controls() | {"bureau.left_out": "yes"}
    assert "Untick" in send(lender, address, 422, **form | {"bureau": "Bureau Ltd"}).text

    send(lender, address, **form)
    assert lender.get("/models/loans/policy").json()["policy"]["notice"]["bureau"] == ""
