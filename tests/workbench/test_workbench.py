"""Analysing a data set, and validating and recalibrating a version."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from riskplane.app.db.tables import now
from tests.dashboard.pages import view
from tests.support.api import refusal
from tests.support.jobs import finished_job, run_job, stored_dataset
from tests.support.loans import as_csv, loan_rows

OUTCOMES = {"target": "outcome", "bad_label": "bad"}
VERSION = "/models/loans/versions/{}"
RANDOM = np.random.default_rng(0)
# Harder times: a fifth of the loans that would have been good default too.
NEWER = [row | {"outcome": "bad"} if RANDOM.random() < 0.2 else row for row in loan_rows(1_500, 7)]
BAD = np.array([row["outcome"] == "bad" for row in NEWER])


def pds(api, version, rows=NEWER, log="false"):
    body = {"model": "loans", "version": version, "applicants": rows}
    answers = api.post("/score/batch", params={"log": log}, json=body).json()["results"]
    return np.array([answer["probability_of_default"] for answer in answers]), answers


def leaves(tree, path=()):
    if not isinstance(tree, dict | list):
        return {path: tree}
    parts = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return {at: leaf for key, part in parts for at, leaf in leaves(part, (*path, key)).items()}


def recalibrated(api, engine, version, **body):
    response = api.post(VERSION.format(version) + "/recalibrate", json=body)
    assert response.status_code == 202, response.text
    [made] = run_job(api, engine, response.json()["id"])["versions"]
    return made["version"]


def test_every_figure_of_the_analysis_equals_a_count_in_pandas(quick_api, sqlite):
    frame = pd.DataFrame(loan_rows(1_200)).astype({"income": float})
    frame["twin"], frame["day"] = frame["income"] ** 2, np.repeat(["2024-01-05", "2024-02-05"], 600)
    frame.loc[600:, "arrears"] += 3
    frame.loc[:4, "income"] *= 50
    dataset = stored_dataset(sqlite, frame.to_csv(index=False).encode())

    found = quick_api.get(f"/datasets/{dataset}/analysis", params=OUTCOMES).json()

    columns, bad = {one["name"]: one for one in found["columns"]}, frame["outcome"] == "bad"
    values = [one["information_value"] for one in found["columns"]]
    assert values == sorted(values, reverse=True) and columns["sex"]["role"] == "protected"
    assert columns.keys() | found["skipped"].keys() == set(frame)
    income = columns["income"]
    edges = [-np.inf, *(one["low"] for one in income["bins"][1:]), np.inf]
    counts = pd.crosstab(pd.cut(frame["income"], edges, right=False), bad)
    shares = counts / counts.sum()
    woe = np.log(shares[False] / shares[True])
    assert [one["rows"] for one in income["bins"]] == counts.sum(axis=1).tolist()
    assert [one["defaults"] for one in income["bins"]] == counts[True].tolist()
    assert [one["woe"] for one in income["bins"]] == pytest.approx(woe.tolist())
    assert income["information_value"] == pytest.approx(
        ((shares[False] - shares[True]) * woe).sum()
    )
    assert income["quantiles"]["25"] == np.quantile(frame["income"], 0.25, method="inverted_cdf")
    assert income["outliers"]["rows"] == (frame["income"] > income["outliers"]["above"]).sum() >= 5
    assert income["correlates"] == [
        {
            "name": "twin",
            "correlation": pytest.approx(frame["income"].corr(frame["twin"], "spearman")),
        }
    ]
    assert [one["label"] for one in found["periods"]] == ["2024-01", "2024-02"]
    assert columns["arrears"]["largest_psi"] > 0.25 > 0.05 > income["largest_psi"]


def test_an_analysis_names_what_is_wrong_and_a_leak_stands_out(quick_api, sqlite):
    rows = [
        row | {"band": "A", "recovered": int(row["outcome"] == "bad")} for row in loan_rows(300)
    ]
    address = f"/datasets/{stored_dataset(sqlite, as_csv(rows))}/analysis"
    for wrong, cause in (
        ({"target": "outcom"}, "Did you mean"),
        ({"bad_label": "awful"}, "not a value"),
        ({"date_column": "product"}, "does not hold dates"),
        ({"date_column": "outcome"}, "cannot be the target"),
        ({"date_column": "never"}, "not a column"),
    ):
        assert cause in refusal(quick_api.get(address, params=OUTCOMES | wrong), 422)
    first = quick_api.get(address, params=OUTCOMES).json()["columns"][0]
    assert (first["name"], first["role"]) == ("recovered", "possible_leak")
    assert first["information_value"] > 5


def test_a_validation_is_what_monitoring_would_say_and_logs_nothing(api, engine):
    dataset = stored_dataset(engine, as_csv(NEWER))

    found = api.post(
        VERSION.format(1) + "/validate", json={"dataset_id": dataset, **OUTCOMES}
    ).json()

    assert api.get("/decisions").json()["decisions"] == []
    predicted, answers = pds(api, 1, log="true")
    assert (found["rows"], found["default_rate"]) == (1_500, BAD.mean())
    assert found["auc"] == pytest.approx(roc_auc_score(BAD, predicted))
    assert found["mean_pd"] == pytest.approx(predicted.mean())
    outcomes = [
        {"decision_id": a["decision_id"], "defaulted": bool(b)}
        for a, b in zip(answers, BAD, strict=True)
    ]
    api.post("/outcomes", json={"outcomes": outcomes})
    monitored = api.get("/models/loans/monitoring").json()
    for report in (found, monitored):  # it is summed in another order
        assert report["performance"].pop("auc_change_p_value") < 1e-5
    for part in ("alerts", "score", "fields"):
        assert found[part] == monitored[part]
    ours, theirs = (leaves(report["performance"]) for report in (found, monitored))
    assert ours == {
        at: pytest.approx(leaf, rel=1e-5) if isinstance(leaf, float) else leaf
        for at, leaf in theirs.items()
    }
    assert found["performance"]["underestimated"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_recalibration_keeps_the_ranking_and_fits_the_newer_outcomes(quick_api, sqlite, version):
    api = quick_api
    new = recalibrated(
        api, sqlite, version, dataset_id=stored_dataset(sqlite, as_csv(NEWER)), **OUTCOMES
    )

    (before, _), (after, _) = pds(api, version), pds(api, new)
    stored = api.get(VERSION.format(new)).json()
    line = stored["recalibration"]
    assert logit(after) == pytest.approx(line["intercept"] + line["slope"] * logit(before))
    assert line["slope"] > 0 and before.mean() + 0.1 < after.mean() == pytest.approx(BAD.mean())
    assert stored["parent"] == version and api.get("/models/loans").json()["live_version"] == 1
    assert f"Difference from version {version}" in view(api, "/ui" + VERSION.format(new)).text
    compared = api.get(VERSION.format(new) + "/difference").json()
    assert compared["parent_auc"] == pytest.approx(roc_auc_score(BAD, before)) == compared["auc"]
    assert compared["auc_change"]["difference"] == 0
    assert "log-odds of" in api.get(VERSION.format(new) + "/report").text
    if card := stored["scorecard"]:
        editor = view(api, f"/ui{VERSION.format(new)}/bins", 409)
        assert f"Edit the bins of version {version}" in editor.text
        mean = sum(b["rows"] * b["log_odds"] for bins in card["fields"].values() for b in bins)
        trained, _ = pds(api, new, loan_rows())
        assert card["intercept"] + mean / len(trained) == pytest.approx(logit(trained).mean())


def test_the_log_recalibrates_by_its_outcomes_and_drift_is_measured_against_everyone(api, engine):
    before, answers = pds(api, 1, log="true")
    today = {"since": str(now().date())}
    assert "has an outcome" in refusal(
        api.post(VERSION.format(1) + "/recalibrate", json=today), 422
    )
    booked = np.flatnonzero(before < np.median(before))
    outcomes = [
        {"decision_id": answers[at]["decision_id"], "defaulted": bool(BAD[at])} for at in booked
    ]
    api.post("/outcomes", json={"outcomes": outcomes})

    new = recalibrated(api, engine, 1, keep_slope=True, **today)

    after, _ = pds(api, new, log="true")
    assert after[booked].mean() == pytest.approx(BAD[booked].mean())
    assert np.ptp(logit(after) - logit(before)) < 1e-9
    assert api.get(f"/models/loans/monitoring?version={new}").json()["alerts"] == []


def test_few_outcomes_move_only_the_level_unless_the_slope_is_asked_for(quick_api, sqlite):
    few = {"dataset_id": stored_dataset(sqlite, as_csv(loan_rows(80, 3))), **OUTCOMES}

    usual, asked = (
        quick_api.get(VERSION.format(recalibrated(quick_api, sqlite, 1, **few, **how))).json()
        for how in ({}, {"keep_slope": False})
    )

    assert usual["recalibration"]["slope"] == 1 != asked["recalibration"]["slope"]
    assert usual["metrics"]["mean_pd"] == pytest.approx(usual["metrics"]["default_rate"])


def test_the_rows_that_a_version_learned_from_move_only_its_level(quick_api, sqlite):
    own = {"dataset_id": stored_dataset(sqlite, as_csv(NEWER)), **OUTCOMES}
    job = finished_job(quick_api, sqlite, **own, exclude=["band"], algorithms=["gbdt"])
    address = VERSION.format(job["versions"][0]["version"]) + "/recalibrate"

    usual, asked = (
        run_job(quick_api, sqlite, quick_api.post(address, json=own | how).json()["id"])
        for how in ({}, {"keep_slope": False})
    )

    slopes = [
        quick_api.get(VERSION.format(one["recommended_version"])).json()["recalibration"]["slope"]
        for one in (usual, asked)
    ]
    assert slopes[0] == 1 < slopes[1]
    assert all("learned from these rows" in " ".join(one["warnings"]) for one in (usual, asked))


def test_what_cannot_be_validated_or_recalibrated_is_named(quick_api, sqlite):
    lacking = stored_dataset(
        sqlite, as_csv([{k: v for k, v in r.items() if k != "income"} for r in NEWER])
    )
    whole = stored_dataset(sqlite, as_csv(NEWER))
    for verb in ("validate", "recalibrate"):
        for body, cause in (
            ({"dataset_id": lacking, **OUTCOMES}, "no column 'income'"),
            ({"dataset_id": whole, "target": "outcome", "bad_label": "awful"}, "not a value"),
            ({}, "Give either"),
        ):
            assert cause in refusal(quick_api.post(f"{VERSION.format(1)}/{verb}", json=body), 422)
    assert "no parent" in refusal(quick_api.get(VERSION.format(1) + "/difference"), 409)


def test_rejects_are_checked_when_the_job_is_asked_for_and_shown_in_its_report(quick_api, sqlite):
    rejects = [
        {k: v for k, v in row.items() if k not in ("outcome", "loan_id")} for row in NEWER[:200]
    ]
    lacking = [{k: v for k, v in row.items() if k != "usage"} for row in rejects]
    job = {
        "dataset_id": stored_dataset(sqlite, as_csv(loan_rows())),
        "algorithms": ["logistic"],
    } | OUTCOMES

    def stated(rows):
        return {"dataset_id": stored_dataset(sqlite, as_csv(rows)), "odds_multiplier": 3}

    refused = quick_api.post("/train", json=job | {"name": "loans", "rejects": stated(lacking)})
    done = finished_job(quick_api, sqlite, **job, rejects=stated(rejects))

    assert "no column 'usage'" in refusal(refused, 422)
    report = quick_api.get(VERSION.format(done["recommended_version"]) + "/report").text
    assert "assumption that no data can test" in report and "AUC on real outcomes" in report


@pytest.mark.slow("large table")
def test_a_large_data_set_is_analysed_and_validated_in_a_process_of_its_own(quick_api, sqlite):
    dataset = stored_dataset(sqlite, as_csv(NEWER * 50))
    analysis = quick_api.get(f"/datasets/{dataset}/analysis", params=OUTCOMES).json()
    found = quick_api.post(
        VERSION.format(1) + "/validate", json={"dataset_id": dataset, **OUTCOMES}
    ).json()
    assert analysis["rows"] == found["rows"] == 75_000
    assert found["auc"] == pytest.approx(roc_auc_score(BAD, pds(quick_api, 1)[0]))


@pytest.mark.parametrize("stated", [{}, OUTCOMES])
def test_a_version_keeps_its_labels_and_weights_on_newer_loans(quick_api, sqlite, stated):
    def weighted(rows, **statuses):
        extra = [rows[0] | {"outcome": status} for status, n in statuses.items() for _ in range(n)]
        rows = [row | {"weight": 1 if row["outcome"] == "bad" else 9} for row in rows + extra]
        return stored_dataset(sqlite, as_csv(rows))

    options = {"good_label": "good", "indeterminate_label": "pending", "weight_column": "weight"}
    older = weighted(loan_rows(), pending=5)
    job = finished_job(
        quick_api, sqlite, dataset_id=older, algorithms=["logistic"], **OUTCOMES, **options
    )
    version, newer = (
        job["recommended_version"],
        {"dataset_id": weighted(NEWER, current=90)} | stated,
    )

    found = quick_api.post(VERSION.format(version) + "/validate", json=newer).json()
    new = recalibrated(quick_api, sqlite, version, **newer)

    assert found["outcomes"] == 1_500 and "weighted by 'weight'" in found["weighting"]
    weight = np.where(BAD, 1, 9)
    assert found["default_rate"] == pytest.approx(np.average(BAD, weights=weight))
    assert weight @ pds(quick_api, new)[0] == pytest.approx(BAD.sum(), rel=1e-3)
    assert "is a recalibration" in refusal(
        quick_api.get(VERSION.format(new) + "/validation-rows"), 409
    )
