"""A model of the loss rate, from the training form to monitoring."""

import json

import polars as pl
import pytest
from sklearn.metrics import r2_score

from riskplane.app.scoring.challenger import score_in_shadow
from riskplane.app.scoring.scorer_cache import ScorerCache
from riskplane.models.specification import TrainingSpec
from tests.dashboard.pages import send, view
from tests.outputs.workouts import QUICK_TREES, workouts
from tests.support.api import open_api, read_csv, score
from tests.support.jobs import run_job, stored_dataset, train_once

LOAN = {"ltv": 1.1, "collateral": "flat"}
MODEL, VERSION = "/models/loans", "/models/loans/versions/1"


def as_file(frame):
    return frame.write_csv().encode()


@pytest.fixture
def api(sqlite):
    """Version 1 keeps its shapes and is live. Version 2 is logistic."""
    with open_api(sqlite) as client:
        options = {"target": "lgd", "predicts": "loss_rate", "promote": True}
        options |= {"algorithms": ["monotone_gbdt", "logistic"]}
        options |= {"params": {"monotone_gbdt": QUICK_TREES}}
        train_once(sqlite, client, content=as_file(workouts()), **options)
        yield client


def test_every_way_of_scoring_gives_one_loss_rate_and_no_pd(api):
    answer = score(api, LOAN, explain=True).raise_for_status().json()
    assert (answer["probability_of_default"], answer["decision"]) == (None, None)
    assert 0.4 < (rate := answer["loss_rate"]) < 0.6
    assert answer["grade"] == "loss 40-60%"
    parts = answer["base_score"] + sum(answer["contributions"].values())
    assert parts == pytest.approx(answer["score"], abs=0.02)
    batch = api.post("/score/batch", json={"model": "loans", "applicants": [LOAN]}).json()
    assert batch["results"][0]["loss_rate"] == rate
    [row] = read_csv(api.post("/score/file?model=loans", content=as_file(pl.DataFrame([LOAN]))))
    assert (float(row["loss_rate"]), row["probability_of_default"]) == (rate, "")
    logged = f"/decisions/{answer['decision_id']}"
    assert api.get(logged).json()["loss_rate"] == rate
    assert api.post(f"{logged}/replay").json()["identical"]
    exported = read_csv(api.get("/decisions/export?format=csv"))
    assert {float(one["loss_rate"]) for one in exported} == {rate}
    assert f"Loss rate {rate:.1%}" in view(api, f"/ui{logged}").text


def test_what_needs_a_pd_is_refused(api):
    dataset = {"dataset_id": api.get(VERSION).json()["dataset_id"]}
    for response in (
        api.get(f"{VERSION}/export?format=sql&dialect=sqlite"),
        api.get(f"{VERSION}/export?format=pmml"),
        api.post(f"{VERSION}/recalibrate", json=dataset),
    ):
        assert response.is_client_error
        assert "loss rate, which gives no probability of default" in response.json()["detail"]


def test_monitoring_sees_drift_and_the_challenger(api, sqlite):
    api.put(f"{MODEL}/challenger", json={"version": 2}).raise_for_status()
    loans = workouts(400, seed=2).filter(pl.col("ltv") > 0.9).drop("lgd").to_dicts()
    first, *_ = api.post("/score/batch", json={"model": "loans", "applicants": loans}).json()[
        "results"
    ]
    score_in_shadow(sqlite, ScorerCache(sqlite))
    report = api.get(f"{MODEL}/monitoring").json()
    assert {alert["kind"] for alert in report["alerts"]} == {"score_drift", "field_drift"}
    assert (report["mean_pd"], report["approval_rate"]) == (None, None)
    shadow = api.get(f"/decisions/{first['decision_id']}").json()["challenger"]
    assert shadow["loss_rate"] == pytest.approx(first["loss_rate"], abs=0.15)
    assert "loss 40-60%" in view(api, f"/ui{MODEL}/monitoring").text


def test_monitoring_does_not_pass_defaults_off_as_a_test_of_losses(api, sqlite):
    api.put(f"{MODEL}/challenger", json={"version": 2}).raise_for_status()
    batch = {"model": "loans", "applicants": workouts(60, seed=2).drop("lgd").to_dicts()}
    answers = api.post("/score/batch", json=batch).json()["results"]
    score_in_shadow(sqlite, ScorerCache(sqlite))
    outcomes = [{"decision_id": a["decision_id"], "defaulted": a["score"] < 510} for a in answers]
    api.post("/outcomes", json={"outcomes": outcomes}).raise_for_status()

    text = view(api, f"/ui{MODEL}/monitoring").text
    assert "AUC" not in text and "defaulted" not in text and "gave the same grade" in text
    assert "validate it on a newer data set" in text
    report = view(api, f"{VERSION}/report").text
    assert "the AUC of its score against defaults" in report and "Defaulted 95%" in report


def test_newer_loans_are_held_against_their_real_losses(api, sqlite):
    def validated(frame):
        body = {"dataset_id": stored_dataset(sqlite, as_file(frame))}
        page = send(api, f"/ui{VERSION}/validate", **body)
        return api.post(f"{VERSION}/validate", json=body).raise_for_status().json(), page.text

    newer = workouts(seed=1)
    found, page = validated(newer)
    scored = read_csv(api.post("/score/file?model=loans", content=as_file(newer)))
    r2 = r2_score(newer["lgd"], [float(row["loss_rate"]) for row in scored])
    assert found["loss_rate"]["r2"] == pytest.approx(r2)
    assert (found["alerts"], found["mean_pd"], found["default_rate"]) == ([], None, None)
    assert f"{r2:.3f}" in page
    assert "Loans lost more than predicted" in validated(newer.with_columns(pl.col("lgd") + 0.1))[1]


def test_its_artifact_is_imported_as_it_is(api, sqlite):
    content = api.get(f"{VERSION}/export?format=artifact").content
    dataset = stored_dataset(sqlite, as_file(workouts(seed=1)))
    asked = {"format": "artifact", "dataset_id": dataset, "target": "lgd", "promote": True}
    queued = api.post("/models/copy/import", params=asked, content=content).raise_for_status()
    [version] = run_job(api, sqlite, queued.json()["id"])["versions"]
    assert version["metrics"]["r2_low"] > 0
    rates = {score(api, LOAN, model=name).json()["loss_rate"] for name in ("loans", "copy")}
    assert len(rates) == 1
    view(api, "/ui/models/copy/versions/1")


def test_its_pages_speak_of_loss(api):
    version = api.get(VERSION).json()
    for address in (f"/ui{VERSION}", f"{VERSION}/report", f"/ui/jobs/{version['job_id']}"):
        text = view(api, address).text
        assert f"Its R² is {version['metrics']['r2']:.3f}" in text
        assert "PD" not in text
    assert "LGD rises with it" in view(api, f"/ui{VERSION}").text
    tabs = "", "/overview", "/policy", "/strategy"
    for address in ("/ui/decisions", *(f"/ui{MODEL}{tab}" for tab in tabs)):
        view(api, address)
    rows = read_csv(api.get(f"{VERSION}/validation-rows"))
    actual, predicted = (
        [float(r[name]) for r in rows] for name in ("actual_loss_rate", "loss_rate")
    )
    assert r2_score(actual, predicted) == pytest.approx(version["metrics"]["r2"])


def test_the_form_trains_one_and_holds_its_options_again(api, sqlite):
    frame = workouts()
    dataset = stored_dataset(sqlite, as_file(frame.with_columns(frame["lgd"].scatter(0, 9))))
    address = f"/ui/datasets/{dataset}/train"
    form = view(api, address, params={"target": 3, "kind": "loss_rate"}).controls()
    form |= {"name": "by-form", "algorithms": "logistic"}
    send(api, address, **form | {"other": json.dumps({"indeterminate_label": 9})})
    first = api.get("/jobs").json()["jobs"][0]
    assert run_job(api, sqlite, first["id"])["versions"][0]["metrics"]["rows"] == 599
    send(api, address, **view(api, f"/ui/jobs/{first['id']}/again").controls())
    second = api.get("/jobs").json()["jobs"][0]
    assert second["id"] != first["id"]
    assert TrainingSpec(**second["spec"]) == TrainingSpec(**first["spec"])
