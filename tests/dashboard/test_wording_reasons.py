"""Wording for null, special codes and categories, on the page and through the API."""

import pytest

from tests.dashboard.pages import send, view
from tests.support.api import refusal, score
from tests.support.bureau import GOOD, bureau_candidate
from tests.support.loans import store_version

PAGE, ROUTE = "/ui/models/loans/reasons", "/models/loans/reasons"
NO_FILE = {"code": "NO-FILE", "text": "The credit bureau has no file on you"}


@pytest.fixture(autouse=True)
def bureau(sqlite):
    store_version(sqlite, "loans", bureau_candidate(), promote=True)


def save(api, typed, status=200):
    """`typed` is by the labels of the controls."""
    page = view(api, PAGE)
    names = {one.get("aria-label"): one.get("name") for one in page.all("input")}
    return send(api, PAGE, status, **page.fields() | {names[at]: t for at, t in typed.items()})


def test_one_row_words_a_special_code_for_every_field(api):
    save(api, {"Sentence for any field that is -9": NO_FILE["text"]})
    each = {"when_value": {"-9": NO_FILE}}
    stored = api.get(ROUTE).json()["reasons"]
    assert {field: {"when_value": own["when_value"]} for field, own in stored.items()} == (
        dict.fromkeys(["score", "arrears", "months_since"], each)
    )
    answer = score(api, GOOD | {"score": -9, "months_since": -9}).json()
    assert [(reason["code"], reason["text"]) for reason in answer["reasons"]] == [
        tuple(NO_FILE.values())
    ]
    assert api.post(f"/decisions/{answer['decision_id']}/replay").json()["identical"]

    save(api, {"Sentence for score when -9": "No score"})
    save(api, {"Sentence for any field that is -9": "Unknown to the bureau"})
    stored = api.get(ROUTE).json()["reasons"]
    assert [own["when_value"]["-9"]["text"] for own in stored.values()] == [
        "No score",
        *["Unknown to the bureau"] * 2,
    ]


def test_the_page_keeps_wording_that_it_has_no_row_for(api):
    reasons = {"arrears": {"when_value": {"1": NO_FILE, "-9.0": NO_FILE}}}
    api.put(ROUTE, json={"reasons": reasons}).raise_for_status()
    assert "no change" in save(api, {}, 422).text
    said = save(api, {"Code for home when rent": "R"}).text
    assert "Code for home when 'rent': from the default to “R”" in said
    assert api.get(ROUTE).json()["reasons"]["arrears"]["when_value"].keys() == {"1", "-9.0"}


def test_the_page_and_the_api_say_what_still_lacks_wording(api):
    typed = {"Sentence for score": "Low", "Sentence for any field that is -9": "No file"}
    text = save(api, typed).text
    assert api.get(ROUTE).json()["unworded"] == {
        "fields": ["arrears", "months_since", "home"],
        "when_missing": ["score"],
        "when_value": {"months_since": ["-7"]},
    }
    assert "3 fields: arrears, months_since, home" in text
    assert "A missing value in 1 field: score" in text
    rest = ["arrears", "months_since", "home", "any field that is missing", "months_since when -7"]
    text = save(api, {f"Sentence for {about}": "Words" for about in rest}).text
    assert "Every field, missing value and special code of version 1 has wording" in text
    assert "No wording" not in text


@pytest.mark.parametrize(
    ("field", "values", "cause"),
    [
        ("score", {"null": NO_FILE}, "'null', which is not a number. For null, use `when_missing`"),
        ("score", {"-9": NO_FILE, "-9.0": NO_FILE}, "'-9.0' and '-9', which are the same value"),
        ("home", {"rnt": NO_FILE}, "not one of its categories. Did you mean 'rent'?"),
        ("score", {"-9": {"text": "a\0"}}, "`text` in 'score' when '-9' must not contain a NUL"),
    ],
)
def test_wording_for_a_value_that_cannot_be_is_refused(api, field, values, cause):
    response = api.put(ROUTE, json={"reasons": {field: {"when_value": values}}})
    assert cause in refusal(response, 422)
