import base64
import hashlib
import re

from tests.dashboard.pages import Page

REPORT = "/models/loans/versions/2/report"


def test_a_program_gets_one_file_that_refers_to_no_other(loans, api):
    response = api.get(REPORT)

    page = Page(response)
    assert response.headers["content-disposition"].endswith("loans-v2-report.html")
    addresses = [tag[key] for _, tag in page.elements for key in ("src", "href") if key in tag]
    assert addresses == ["data:,"] and not page.all("script")
    [style] = re.findall(r"<style>(.*)</style>", response.text, re.DOTALL)
    assert "url(" not in style and "@import" not in style
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    [own_policy] = [tag["content"] for tag in page.all("meta") if "http-equiv" in tag]
    assert digest in own_policy and digest in response.headers["content-security-policy"]


def test_it_holds_the_versions_figures_its_approvals_and_its_limits(loans, api):
    assert "never been promoted" in Page(api.get(REPORT)).text
    api.post("/models/loans/versions/2/promote", json={"reason": "Committee of 3 May"})
    version = api.get("/models/loans/versions/2").json()
    [sex] = api.get("/models/loans/versions/2/fairness").json()["columns"]

    text = Page(api.get(REPORT)).text

    assert f"AUC {version['metrics']['auc']:.3f}" in text
    assert version["artifact_sha256"] in text and version["validation"]["sentence"] in text
    for group in sex["groups"]:
        assert f"{group['label']} {group['rows']} {group['approval_rate']:.1%}" in text
    assert "Promoted version 2, in place of 1 local Committee of 3 May" in text
    assert "A model trained on accepted loans has not seen the rejected ones" in text
    assert "does not certify compliance" in text


def test_the_scorecards_points_follow_the_policys_scale(loans, api):
    api.patch("/models/loans/policy", json={"scale": {"base_score": 0, "base_odds": 1}})
    intercept = api.get("/models/loans/versions/2").json()["scorecard"]["intercept"]

    assert f"The score is {-28.8539 * intercept:.2f} plus" in Page(api.get(REPORT)).text
