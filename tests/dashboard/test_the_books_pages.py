import pytest

from riskplane.app.scoring.challenger import score_in_shadow
from riskplane.app.scoring.scorer_cache import ScorerCache
from tests.dashboard.pages import view
from tests.monitoring.lender import Lender
from tests.support.api import score
from tests.support.loans import SAFE, candidate, store_version


@pytest.fixture
def lender(api, sqlite):
    lender = Lender(api, sqlite)
    lender.review(lender.log.index[lender.log.decision == "decline"][0], "approve")
    loans = lender.extract("2024-03-10")
    october = loans.booked_on.between("2023-10-01", "2023-10-31")
    loans.loc[october, "defaulted_on"] = loans.booked_on
    lender.report(loans)
    return lender


def test_a_cohort_that_runs_high_is_an_alert_wherever_the_model_is_shown(lender, api):
    for address in ("/models", "/ui/models/loans/monitoring", "/ui/models/loans/vintages"):
        assert "Loans booked in 2023-10 are going bad faster" in view(api, address).text


def test_the_periodic_review_is_one_file_about_its_period(lender, api):
    past = view(api, "/ui/models/loans/periodic-review?since=2023-07-01&until=2023-12-31")
    present = view(api, "/models/loans/periodic-review")

    decided = lender.log.day.between("2023-07-01", "2023-12-31").sum()
    assert "1 Jul 2023 to 31 Dec 2023" in past.text and f"Decisions {decided} " in past.text
    assert "Of decisions from 1 Jan 2023 to 31 Dec 2023" in past.text  # earlier by the window
    assert "Loans booked in 2023-10" in past.text and "2024-01" not in past.text
    assert "have had time to show" in past.text and "the policy did not change" in past.text
    assert "no decision of this period" in present.text
    assert "Promoted version 1" in present.text and "Rule K1 added" in present.text
    assert not past.all("script") and [link["href"] for link in past.all("link")] == ["data:,"]


def test_monitoring_says_where_outcomes_and_comparisons_are(api, sqlite, loans):
    def text(version):
        api.app.state.runtime.scorers.refresh()
        return view(api, f"{loans}/monitoring?version={version}").text

    api.put("/models/loans/challenger", json={"version": 2})
    assert "Its comparison begins with the live version's next decision" in text(2)
    outcome = {"decision_id": score(api, SAFE).json()["decision_id"], "defaulted": False}
    api.post("/outcomes", json={"outcomes": [outcome]})
    score_in_shadow(sqlite, ScorerCache(sqlite))
    assert "Version 1 Live 1 1 Version 2 Running" in text(2)
    assert "Champion against challenger Running" in text(1)

    api.post(f"/models/loans/versions/{store_version(sqlite, 'loans', candidate())}/promote")
    assert "Version 1 1 1 Version 2 Stopped" in text(3)
    assert "Champion against challenger Stopped" in text(1)


@pytest.mark.parametrize("end", ["since", "until"])
def test_a_period_in_the_distant_past_is_refused_in_words(api, loans, end):
    page = view(api, f"{loans}/periodic-review?{end}=0026-01-01", 422)

    assert "(0026-01-01) is before 1971" in page.text


def test_fairness_tells_a_period_without_decisions_from_one_without_groups(api, loans):
    score(api, SAFE)
    past = "?since=2001-01-01&until=2001-12-31"

    for address in (f"{loans}/fairness", "/models/loans/periodic-review"):
        text = view(api, address + past).text
        assert "No decision was made" in text and "No protected column" not in text
    assert "No protected column was sent" in view(api, f"{loans}/fairness").text
