"""An approval's terms and conditions, within the limits of the reviewer's role."""

import pytest

from tests.dashboard.pages import send, view
from tests.support.api import bearer, open_api, refusal, score
from tests.support.cases import KNOCKED_OUT, REFERRED, review
from tests.support.loans import candidate, store_version
from tests.support.strategies import POLICY, STRATEGY, change

TABLE = {"apr": 0.079, "limit": 5_000, "deposit": 500, "secured": True}
TERMS = {"terms": [{"set": {name: str(value) for name, value in TABLE.items()}}]}


@pytest.fixture
def desk(quick_api, sqlite):
    """An underwriter's headers. The client's own key is an admin's."""
    quick_api.headers.update(bearer(sqlite, "chief", "admin"))
    headers = bearer(sqlite, "desk", "underwriter")
    quick_api.app.state.runtime.refresh_keys()
    change(quick_api, **STRATEGY | TERMS)
    return headers


def approve(api, headers=None, **terms):
    case = score(api, REFERRED).json()["decision_id"]
    return review(api, case, "approve", headers, terms=terms)


def test_by_default_an_underwriter_may_only_lend_less_or_at_a_higher_rate(quick_api, desk):
    given = approve(quick_api, desk, limit=3_000, apr=0.099).json()["review"]
    assert (given["terms"], given["table_terms"]) == (TABLE | {"limit": 3e3, "apr": 0.099}, TABLE)
    for terms, allowed in (
        ({"limit": 5_000.01}, "'limit', from 0 to 5000"),
        ({"limit": -1}, "'limit', from 0 to 5000"),
        ({"apr": 0.07}, "'apr', from 0.079 to 1"),
        ({"apr": 7.9}, "'apr', from 0.079 to 1"),
        ({"deposit": 0}, "'deposit', only 500"),
        ({"secured": False}, "'secured', only what the table gives"),
    ):
        assert allowed in refusal(approve(quick_api, desk, **terms), 403)
        approve(quick_api, **terms).raise_for_status()


def test_the_policy_sets_each_roles_limits_exactly(quick_api, desk):
    own = {"apr": {"most_below": 0.01, "highest": 0.2}, "secured": {}}
    change(quick_api, review_limits={"underwriter": own, "approver": {"limit": {"highest": 9e3}}})

    approve(quick_api, desk, apr=0.069, secured=False).raise_for_status()
    assert "from 0.069 to 0.2" in refusal(approve(quick_api, desk, apr=0.0689), 403)
    assert "up to 9000" in refusal(approve(quick_api, limit=9_001), 403)
    change(quick_api, review_limits={"underwriter": {"limit": {"highest": 4_000}}})
    assert "up to 4000" in refusal(approve(quick_api, desk), 403)


def test_a_limit_must_be_on_a_term_of_the_table(quick_api, desk):
    misspelt = {"review_limits": {"underwriter": {"limt": {}}}}
    assert "Did you mean 'limit'" in refusal(quick_api.patch(POLICY, json=misspelt), 422)
    change(quick_api, review_limits={"underwriter": {"deposit": {}}})
    assert "'deposit'" in " ".join(change(quick_api, terms=STRATEGY["terms"])["warnings"])


def test_limits_are_set_and_kept_to_on_the_pages(quick_api, desk):
    api, address = quick_api, "/ui/models/loans/notice"
    typed = {"approver.limit.most_above": "1000", "underwriter.secured.any": "yes"}
    saved = send(api, address, **view(api, address).controls() | typed)
    assert "The underwriter's limit on secured added: any value" in saved.text
    assert "no change" in send(api, address, 422, **view(api, address).controls()).text
    case = f"/ui/decisions/{score(api, REFERRED).json()['decision_id']}"
    form = {"decision": "approve", "reason": "Seen", "conditions": "Proof of ID\r\n\r\nA guarantor"}

    assert "You may approve up to 6000" in view(api, case).text
    assert "up to 6000" in send(api, f"{case}/review", 403, **form | {"term.1": "6001"}).text
    done = send(api, f"{case}/review", **form | {"term.1": "6000"}).text

    assert "Conditions Proof of ID A guarantor" in done and "where the table gave 5,000" in done


def test_conditions_are_for_an_approval_and_stay_out_of_the_audit_trail(quick_api, desk):
    case, body = score(quick_api, REFERRED).json()["decision_id"], {"conditions": ["A guarantor"]}
    assert "takes none" in refusal(review(quick_api, case, "decline", codes=["R1"], **body), 422)
    assert "blank" in refusal(review(quick_api, case, "approve", conditions=[" "]), 422)

    review(quick_api, case, "approve", desk, **body).raise_for_status()

    assert quick_api.get(f"/decisions/{case}").json()["review"]["conditions"] == ["A guarantor"]
    assert "guarantor" not in quick_api.get("/audit").text


def test_the_second_person_sees_the_terms_and_is_bound_by_todays_limits(sqlite):
    store_version(sqlite, "loans", candidate(), promote=True)
    first, second = (bearer(sqlite, name, "admin") for name in ("first", "second"))
    with open_api(sqlite, change_control=True) as api:
        api.headers.update(first)

        def agree(proposed):
            address = f"/models/loans/proposals/{proposed.json()['id']}/approve"
            return api.post(address, json={"reason": "Agreed"}, headers=second)

        def put_in_force(**settings):
            agree(api.patch(POLICY, json=settings | {"reason": "Needed"})).raise_for_status()

        put_in_force(**STRATEGY | TERMS)
        case = score(api, KNOCKED_OUT).json()["decision_id"]
        override = review(api, case, "approve", terms={"limit": 7_000}, conditions=["A guarantor"])
        page = view(api, f"/ui/models/loans/proposals/{override.json()['id']}").text
        assert "limit 5,000 7,000" in page and "A guarantor" in page

        put_in_force(review_limits={"approver": {"limit": {"most_above": 1_000}}})
        assert "up to 6000" in refusal(agree(override), 403)
        put_in_force(review_limits={})
        assert agree(override).json()["review"]["conditions"] == ["A guarantor"]
