"""Infinity is neither a blank nor an amount, from the file to every way of scoring."""

import json
import math
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import riskplane
from riskplane.models import artifact
from riskplane.models.training.imported import evaluate_import
from tests.dashboard.pages import BROWSER, Page
from tests.exporting.engines import DuckDB, Sqlite
from tests.model_import.files import as_csv, imported, pds, saved
from tests.model_import.test_import_jobs import import_job
from tests.support.api import open_api, refusal, score
from tests.support.jobs import stored_dataset
from tests.support.loans import store_version

RANDOM = np.random.default_rng(0)
RATIO = np.concatenate(
    [RANDOM.random(500).round(3), [np.inf] * 200, [np.nan] * 200, [-np.inf] * 99]
)
RATE = np.select([np.inf == RATIO, np.isnan(RATIO), RATIO < 0], [0.7, 0.02, 0.25], 0.1 + RATIO / 5)
LOANS = pd.DataFrame({"ratio": RATIO, "years": RANDOM.integers(0, 21, 999).astype(float)})
LOANS["bad"] = (RANDOM.random(999) < RATE * (1.8 - 0.08 * LOANS["years"])).astype(int)
TRIED = pd.DataFrame({"ratio": [np.inf, np.nan, -np.inf, 0.5], "years": 10.0})
ALGORITHMS = ["scorecard", "logistic", "gbdt", "monotone_gbdt"]


@cache
def models():
    return riskplane.train(LOANS, target="bad", bad_label=1, algorithms=ALGORITHMS).models


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_training_keeps_infinity_apart_from_a_blank_and_so_does_sql(algorithm):
    model = models()[algorithm]

    ours = model.predict_proba(TRIED)[:, 1]

    of_loans = model.predict_proba(LOANS)[:, 1]
    for rows in (np.isposinf(RATIO), np.isnan(RATIO), np.isneginf(RATIO)):
        assert of_loans[rows].mean() == pytest.approx(LOANS["bad"][rows].mean(), abs=0.07)
    content = saved(b"", lambda file: model.save(file) or file.read_bytes())
    for engine in (Sqlite(), DuckDB()):
        query = engine.export(artifact.load(content, artifact.checksum(content)))
        assert_allclose(engine.run(query, pl.from_pandas(TRIED))["probability_of_default"], ours)


def test_a_card_names_it_and_a_field_that_never_had_it_refuses_it():
    card = models()["scorecard"]

    assert {"inf", "-inf", "missing"} <= set(card.points_table["bin"])
    assert "is inf," in card.explain(TRIED)["reasons"][0][0]
    with pytest.raises(ValueError, match="'years' is 'inf'"):
        card.predict_proba(TRIED.assign(years=np.inf))
    with pytest.raises(ValueError, match="'w' is infinite in row 501"):
        weights = np.where(np.isinf(RATIO), np.inf, 1)
        riskplane.train(LOANS.assign(w=weights), target="bad", bad_label=1, weight_column="w")


@cache
def booster():
    params = {"objective": "binary", "verbose": -1, "num_threads": 1}
    return lightgbm.train(params, lightgbm.Dataset(LOANS[TRIED.columns], LOANS["bad"]), 10)


@pytest.mark.parametrize("last_edge", ["inf", "1e+300"])
def test_an_imported_booster_gives_infinity_its_own_pd(last_edge):
    lines = booster().model_to_string().splitlines()
    text = "\n".join(
        line.replace("inf", last_edge) if line.startswith("threshold=") else line
        for line in lines
        if not line.startswith("tree_sizes=")
    )

    ours = pds(imported("lightgbm", text, LOANS))

    assert_allclose(ours, lightgbm.Booster(model_str=text).predict(LOANS[TRIED.columns]), atol=1e-9)


def test_every_route_scores_infinity_alike_and_its_decisions_replay(sqlite):
    dataset, theirs = stored_dataset(sqlite, as_csv(LOANS)), booster().predict(TRIED)
    asked = {"dataset_id": dataset, "target": "bad", "bad_label": 1}
    with open_api(sqlite) as api:
        text = booster().model_to_string()
        job = import_job(api, sqlite, text, format="lightgbm", **asked, promote="true")

        answers = [score(api, {"ratio": x, "years": 10}).json() for x in ("inf", None, "-Infinity")]
        body = json.dumps({"model": "loans", "applicant": {"ratio": math.inf, "years": 10}})
        headers = {"Content-Type": "application/json"}
        answers.append(api.post("/score", content=body, headers=headers).json())
        file = api.post("/score/file", params={"model": "loans"}, content=as_csv(TRIED))
        rows = pl.read_csv(file.content).to_dicts()

        ours = [one["probability_of_default"] for one in (*answers, *rows)]
        assert_allclose(ours, theirs[[0, 1, 2, 0, 0, 1, 2, 3]], atol=1e-9)
        for one in (*answers, *rows):
            assert api.post(f"/decisions/{one['decision_id']}/replay").json()["identical"]
        validated = api.post("/models/loans/versions/1/validate", json={"dataset_id": dataset})
        assert validated.json()["auc"] == pytest.approx(
            job["versions"][0]["metrics"]["auc"], abs=1e-3
        )
        assert "'years'" in refusal(score(api, {"ratio": 1, "years": "inf"}), 422)


def test_infinity_can_be_typed_on_the_page_that_tries_an_applicant(sqlite):
    matched = imported("lightgbm", booster().model_to_string(), LOANS)
    store_version(sqlite, "loans", evaluate_import(matched, "0" * 64), promote=True)
    typed = {"version": "1", "field.0": "inf", "field.1": "10"}
    with open_api(sqlite) as api:
        shown = api.post("/ui/models/loans/try", data=typed, headers=BROWSER)

        assert float(Page(shown).controls()["field.0"][0]) == math.inf
        assert f"{booster().predict(TRIED)[0]:.1%}"[:-1] in shown.text
        logged = api.get(f"/ui/decisions/{shown.url.params['tried']}", headers=BROWSER)
        assert logged.status_code == 200
