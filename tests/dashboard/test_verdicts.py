"""What a page says first is true, with few decisions, of any kind of model, and later on."""

import re

from riskplane.app.web.dashboard.formats import titled
from tests.dashboard.pages import BROWSER, send, view
from tests.support.api import score
from tests.support.jobs import finished_job, stored_dataset
from tests.support.loans import LABELS, SAFE, as_csv, candidate, loan_rows, store_version
from tests.support.strategies import STRATEGY, change, rows_with_inputs, rule

MODEL = "/ui/models/loans"


def verdict(api, address):
    """Return the tone and the finding."""
    pattern = r'class="lead (\w+)">\s*<p class="finding">(.*?)</p>'
    tone, finding = re.search(pattern, api.get(address, headers=BROWSER).text, re.DOTALL).groups()
    return tone, " ".join(re.sub("<.*?>", "", finding).split())


def apply(api, applicants):
    api.post("/score/batch", json={"model": "loans", "applicants": applicants}).raise_for_status()


def train(api, engine, rows, **options):
    options = LABELS | {"algorithms": ["logistic"], "promote": True} | options
    return finished_job(api, engine, dataset_id=stored_dataset(engine, as_csv(rows)), **options)


def test_a_psi_is_given_only_once_it_means_something(loans, api):
    places = "/models", f"{MODEL}/overview", f"{MODEL}/monitoring"
    apply(api, loan_rows(2, seed=2))
    for place in places:
        assert "Score drift – too few decisions to tell" in view(api, place).text

    apply(api, [SAFE] * 60)
    for place in places:
        assert re.search(r"Score drift [\d.]+ PSI: drifted", view(api, place).text)


def test_groups_too_small_to_test_are_not_called_fair(loans, api):
    apply(api, loan_rows(6, seed=2))

    assert verdict(api, f"{MODEL}/fairness") == ("info", "No two groups can be compared.")


def test_a_rating_model_has_no_approvals_to_compare(api, sqlite):
    store_version(sqlite, "loans", candidate(rating=True), promote=True)
    score(api, SAFE).raise_for_status()

    assert "have no PD and no approval" in verdict(api, f"{MODEL}/segments")[1]


def test_a_version_with_no_fault_opens_calmly(loans, api):
    tone, finding = verdict(api, f"{MODEL}/versions/1")

    assert tone == "info" and finding.startswith("The model ranks a loan that defaulted")


def train_before_a_calm_year(api, sqlite, **options):
    """Return the rows of the later year, in which far fewer defaulted, and their default rate."""
    early = [row | {"opened": "2020-01-15"} for row in loan_rows(500)]
    late = [row | {"opened": "2021-01-15"} for row in loan_rows(700, seed=1)]
    late = [row for at, row in enumerate(late) if row["outcome"] == "good" or at % 4 == 0]
    rows = [row | {"loan_id": f"L{at}", "sex": "F"} for at, row in enumerate(early + late)]
    train(api, sqlite, rows, date_column="opened", test_from="2021-01-01", **options)
    return late, sum(row["outcome"] == "bad" for row in late) / len(late)


def test_pds_that_were_far_off_out_of_time_are_the_verdict(api, sqlite):
    _, rate = train_before_a_calm_year(api, sqlite, refit=False)

    tone, finding = verdict(api, f"{MODEL}/versions/1")

    assert tone == "warn" and finding.startswith("Its PDs were too high in validation")
    assert finding.endswith(f"where {rate:.1%} defaulted.")
    assert "Press “Validate or recalibrate”" in view(api, f"{MODEL}/versions/1").text


def test_a_refitted_version_gives_its_own_pds_beside_those_before_the_refit(api, sqlite):
    late, _ = train_before_a_calm_year(api, sqlite)
    applicants = [{name: row[name] for name in SAFE} for row in late]
    asked = {"model": "loans", "version": 1, "applicants": applicants}
    answers = api.post("/score/batch", json=asked).raise_for_status().json()["results"]
    mean_pd = sum(one["probability_of_default"] for one in answers) / len(late)

    page, report = view(api, f"{MODEL}/versions/1"), view(api, "/models/loans/versions/1/report")

    assert "Before its refit, its PDs were too high" in page.text and "Press “Val" not in page.text
    assert "Before the refit, the mean PD was" in report.text
    for one in (page, report):
        assert f"learned from those loans, and gives them {mean_pd:.1%}." in one.text


def test_a_cut_off_that_declines_no_one_says_so(loans, api):
    assert verdict(api, f"{MODEL}/policy")[0] == "info"
    change(api, decline_above_pd=1)

    tone, finding = verdict(api, f"{MODEL}/policy")

    assert tone == "warn" and finding.startswith("The cut-off declines no one.")
    assert "type it in “Decline above a PD of (%)”" in view(api, f"{MODEL}/policy").text


def test_trying_fills_or_asks_for_each_input_and_shows_the_apr_both_ways(api, sqlite):
    rows = loan_rows()
    train(api, sqlite, rows, algorithms=["scorecard"], params={"scorecard": {"max_fields": 2}})
    rules = [rule("K1", "years > 90"), rule("K2", "rent > 5000")]
    terms = [{"set": {"apr": "0.1237", "fee": "0.5"}}]
    change(api, decline_above_pd=1, inputs={"rent": "number"}, rules=rules, terms=terms)

    page = view(api, f"{MODEL}/try")

    years = sorted(row["years"] for row in rows if row["years"] is not None)
    assert page.controls()["input.years"] == [str(years[(len(years) - 1) // 2])]
    assert "Fill in rent, which the policy needs" in page.text
    answer = send(api, f"{MODEL}/try", **page.controls() | {"input.rent": "900"}).text
    assert "apr 0.1237 (12.37%)" in answer and "(50%)" not in answer and "Fill in" not in answer


def test_the_first_try_has_the_inputs_that_training_excluded(api, sqlite):
    rows = rows_with_inputs(600)
    train(api, sqlite, rows, exclude=["band", *STRATEGY["inputs"]])
    declared = {
        "rent": {"kind": "number", "valid_range": [None, 500]},
        "dealer": {"kind": "category", "categories": ["D1", "D8", "D9"]},
        "loan_id": "category",
    }
    rules = [rule("K1", "rti > 0.5"), rule("K2", "age < 18"), rule("K3", "dealer is null")]
    inputs = STRATEGY["inputs"] | declared
    change(api, decline_above_pd=1, inputs=inputs, values=STRATEGY["values"], rules=rules)
    rents = sorted(row["rent"] for row in rows if row["rent"] and row["rent"] <= 500)

    for tab in ("strategy", "try"):
        page = view(api, f"{MODEL}/{tab}")
        assert page.controls()["input.rent"] == [str(rents[(len(rents) - 1) // 2])]
        assert "Fill in loan_id, which" in page.text  # An id is one borrower's own.

    send(api, f"{MODEL}/try", **page.controls())
    assert api.get("/decisions").json()["decisions"][0]["decision"] == "approve"


def test_an_unready_notice_names_what_it_lacks_as_the_form_does(loans, api):
    change(api, decline_above_pd=0, notice={"credit_score": {"lowest": 300}})

    text = view(api, f"/decisions/{score(api, SAFE).json()['decision_id']}/notice").text

    assert "“Equal credit opportunity statement”" in text and "“Key factors”" in text
    assert "equal_credit" not in text and "key_factors" not in text


def test_an_unready_notice_links_to_its_remedies_and_only_a_trials_says_trial(loans, api):
    change(api, decline_above_pd=0)
    real = score(api, SAFE).json()["decision_id"]
    send(api, f"{MODEL}/try", **view(api, f"{MODEL}/try").controls())
    [tried] = {one["decision_id"] for one in api.get("/decisions").json()["decisions"]} - {real}

    notice = view(api, f"/decisions/{real}/notice")

    assert {link["href"] for link in notice.all("a")} == {f"{MODEL}/reasons", f"{MODEL}/notice"}
    assert "trial" not in notice.text.lower()
    assert "This is a trial, so do not send it" in view(api, f"/decisions/{tried}/notice").text


def test_an_adverse_impact_is_the_verdict_for_known_and_probable_groups(api, sqlite):
    rows = [
        row | {"sex": "female" if row["arrears"] else "male", "p": 0.95 if row["arrears"] else 0.05}
        for row in loan_rows(600)
    ]
    train(api, sqlite, rows, group_probabilities={"race": {"Black": "p"}})
    apply(api, rows)

    finding = "The impact ratio is under 0.80 for sex: female and race: probably Black."
    for place in ("versions/1", "fairness"):
        assert verdict(api, f"{MODEL}/{place}") == ("bad", finding)


def test_a_job_keeps_short_notes_and_no_reminder(api, sqlite):
    rows = [row | {"age": 20 + at % 50, "bank": "ours"} for at, row in enumerate(loan_rows(300))]

    job = train(api, sqlite, rows)

    assert [one for one in job["warnings"] if one.startswith("Set aside")] == [
        "Set aside as an identifier: 'loan_id' (its name says so, and it has 300 different values "
        "in 300 rows).",
        "Set aside as protected: 'sex' (its name points to sex); 'age' (its name points to age).",
        "Set aside as constant: 'bank' (every row has the same value).",
    ]
    leaderboard = view(api, f"/ui/jobs/{job['id']}").text
    assert "Logistic regression is this job's only model" in leaderboard
    assert "No sentence is written" not in leaderboard + view(api, f"{MODEL}/versions/1").text
    assert "Word the reasons" in view(api, f"{MODEL}/overview").text


def test_an_algorithm_is_given_its_title_but_a_field_or_a_plain_word_is_not():
    said = "monotone_gbdt beats blend on 'gbdt', but the simpler scorecard will do."

    assert titled(said) == (
        "Monotone boosted trees beats Blend on 'gbdt', but the simpler scorecard will do."
    )
