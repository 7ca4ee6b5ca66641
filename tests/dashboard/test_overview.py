"""A model's first page, from before it is live until someone must act."""

from riskplane.app.registry.change_control import change_or_propose
from riskplane.app.web.dashboard.pages import overview
from riskplane.models.policy import NoticeTexts
from tests.dashboard.pages import BROWSER, view
from tests.support.api import bearer, score
from tests.support.loans import SAFE, candidate, loan_rows, store_version
from tests.support.pricing import PRICING, train_with_curves
from tests.support.strategies import change, rule

OVERVIEW = "/ui/models/loans/overview"


def apply(api, applicants):
    references = [f"R{number}" for number in range(len(applicants))]
    batch = {"model": "loans", "applicants": applicants, "references": references}
    return api.post("/score/batch", json=batch).raise_for_status().json()["results"]


def report(api, answers, is_bad):
    outcomes = [{"decision_id": one["decision_id"], "defaulted": is_bad(one)} for one in answers]
    api.post("/outcomes", json={"outcomes": outcomes}).raise_for_status()


def test_each_next_step_goes_once_it_is_done(api, sqlite):
    store_version(sqlite, "loans", candidate())
    assert "No version is live" in view(api, OVERVIEW).text

    api.post("/models/loans/versions/1/promote").raise_for_status()
    text = view(api, OVERVIEW).text
    assert "Choose the cut-offs" in text and "Monitoring starts once" in text

    change(api, decline_above_pd=0.3)
    answers = apply(api, loan_rows(40, seed=2))
    approved = sum(one["decision"] == "approve" for one in answers) / 40
    text = view(api, OVERVIEW).text
    assert "Decisions 40 " in text and f"Approved {approved:.1%}" in text and "up to 30.0%" in text
    assert "Choose the cut-offs" not in text and "Monitoring starts once" not in text
    assert "Upload outcomes" in text and "Complete the notice" in text
    change(api, notice=dict.fromkeys(NoticeTexts.model_fields, ""))

    report(api, answers[:10], lambda one: one is answers[0])
    text = view(api, OVERVIEW).text
    assert "Default rate 10.0%" in text and "Upload outcomes" not in text
    assert "Complete the notice" not in text


def test_what_waits_is_listed_for_every_reader_with_who_may_act(loans, api, sqlite):
    change(api, rules=[rule("LOOK", "income > 0", "refer")])
    score(api, SAFE).raise_for_status()
    with sqlite.begin() as connection:
        change_or_propose(connection, "loans", {"rules": []}, "ann", "Why", change_control=True)
    keys = {role: bearer(sqlite, role, role) for role in ("analyst", "approver", "underwriter")}
    api.app.state.runtime.refresh_keys()

    seen = {role: api.get(OVERVIEW, headers=BROWSER | key) for role, key in keys.items()}

    for role in ("analyst", "approver"):
        for words in ("1 referral waits", "1 proposal waits", "Word the reasons"):
            assert words in seen[role].text
        assert ("may not decide a referral" in seen[role].text) == (role == "analyst")
    assert seen["underwriter"].status_code == 403


def test_a_later_and_better_version_is_offered_until_it_has_been_tried(api, sqlite):
    worse, better = sorted(
        map(candidate, ("logistic", "scorecard")), key=lambda one: one.report.metrics.auc
    )
    store_version(sqlite, "loans", worse, promote=True)
    store_version(sqlite, "loans", better)
    assert "Version 2 validated better" in view(api, OVERVIEW).text

    api.post("/models/loans/versions/2/promote").raise_for_status()
    api.post("/models/loans/rollback", json={}).raise_for_status()

    assert "validated better" not in view(api, OVERVIEW).text


def test_a_verdict_is_shown_but_a_long_log_is_not_read_for_it(loans, api, monkeypatch):
    change(api, experiment={"name": "wider", "share": 0.5, "policy": {"decline_above_pd": 0.6}})
    answers = apply(api, [SAFE] * 400)
    assert "with no verdict yet" in view(api, OVERVIEW).text

    report(api, answers, lambda one: one["arm"] == "test")
    assert "The test arm of “wider” earns less than the control" in view(api, OVERVIEW).text

    monkeypatch.setattr(overview, "_MOST_ROWS", 399)
    text = view(api, OVERVIEW).text
    assert "“wider” runs on 50% of applicants." in text and "earns less" not in text


def test_the_money_is_that_of_the_cut_off_table(api, sqlite):
    train_with_curves(sqlite, api)
    assert "Price the loans" in view(api, OVERVIEW).text

    change(api, **PRICING)

    cutoffs = api.get("/models/loans/cutoffs").json()["cutoffs"]
    [profit] = [row["totals"]["profit"] for row in cutoffs if "approve" in row["marks"]]
    text = view(api, OVERVIEW).text
    assert f"a profit of {profit:,.0f}." in text and "Price the loans" not in text


def test_a_rating_model_is_asked_for_no_cut_off_or_price(api, sqlite):
    store_version(sqlite, "loans", candidate(rating=True), promote=True)
    score(api, SAFE).raise_for_status()

    text = view(api, OVERVIEW).text

    assert "Right grade" in text and "Nothing is waiting" in text
    assert "Approved" not in text and "Next steps" not in text
