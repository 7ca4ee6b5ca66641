import math

import numpy as np
import pytest
from scipy.special import softmax

from riskplane.models.catalog import CATALOG
from riskplane.models.policy import Policy
from tests.support.api import open_api, read_csv, refusal, score, without_id
from tests.support.loans import RISKY, SAFE, as_csv, candidate, loan_rows, store_version

FAMILIES = [(key, False) for key in CATALOG] + [
    (key, True) for key, algorithm in CATALOG.items() if algorithm.rates and key != "blend"
]


@pytest.mark.parametrize(("algorithm", "rating"), FAMILIES)
def test_a_row_gets_one_exact_answer_by_every_route(sqlite, algorithm, rating):
    store_version(sqlite, "loans", candidate(algorithm, rating), promote=True)
    rows = loan_rows(12, seed=1)
    with open_api(sqlite) as api:
        alone = [score(api, row, explain=True).json() for row in rows]
        batch = api.post("/score/batch?explain=true", json={"model": "loans", "applicants": rows})
        file = read_csv(api.post("/score/file?model=loans", content=as_csv(rows)))
        replays = [
            api.post(f"/decisions/{answer['decision_id']}/replay").json()["identical"]
            for answer in alone + file
        ]
    assert list(map(without_id, batch.json()["results"])) == list(map(without_id, alone))
    assert replays == [True] * 24
    for answer, line in zip(alone, file, strict=True):
        total = answer["base_score"] + sum(answer["contributions"].values())
        assert total == pytest.approx(answer["score"], abs=0.0051)
        assert (float(line["score"]), line["grade"]) == (answer["score"], answer["grade"])
        assert line["probability_of_default"] == str(answer["probability_of_default"] or "")


def test_reasons_are_the_fields_that_cost_the_most_points(quick_api):
    answer = score(quick_api, RISKY, explain=True).json()
    worst = sorted(answer["contributions"], key=answer["contributions"].get)[:4]
    assert answer["decision"] == "decline"
    assert [reason["field"] for reason in answer["reasons"]] == worst
    [usage] = [reason for reason in answer["reasons"] if reason["field"] == "usage"]
    assert usage["text"] == "usage is 95, which lowered the score"
    assert usage["points"] == pytest.approx(answer["contributions"]["usage"], abs=1e-4)
    codes = {r["field"]: r["code"] for r in score(quick_api, RISKY, version=2).json()["reasons"]}
    assert codes["usage"] == usage["code"]


def test_a_rating_model_explains_its_grade(sqlite):
    store_version(sqlite, "loans", candidate("gbdt", rating=True), promote=True)
    with open_api(sqlite) as api:
        safe, risky = (score(api, one, explain=True).json() for one in (SAFE, RISKY))
    assert (safe["grade"], risky["grade"]) == ("A", "C")
    assert safe["score"] > risky["score"]
    assert "arrears" in [reason["field"] for reason in risky["reasons"]]
    logits = [z["base"] + sum(z["contributions"].values()) for z in risky["grade_logits"].values()]
    np.testing.assert_allclose(softmax(logits), list(risky["grade_probabilities"].values()))


def test_odds_of_fifty_to_one_are_600_points_and_double_every_20(quick_api):
    assert Policy().scale.score(math.log(1 / 50)) == pytest.approx(600)
    assert Policy().scale.score(math.log(1 / 100)) == pytest.approx(620)
    answer = score(quick_api, SAFE).json()
    pd = answer["probability_of_default"]
    assert answer["score"] == pytest.approx(487.1229 + 28.8539 * math.log(1 / pd - 1), abs=0.01)


def test_expected_loss_is_pd_times_exposure_times_loss_given_default(quick_api):
    answer = score(quick_api, RISKY, exposure=10_000, loss_given_default=0.45).json()
    assert answer["expected_loss"] == pytest.approx(answer["probability_of_default"] * 4_500)
    assert quick_api.post(f"/decisions/{answer['decision_id']}/replay").json()["identical"]


def test_a_bad_row_of_a_batch_fails_alone(quick_api):
    applicants = [SAFE, SAFE | {"income": "abc"}, 7, RISKY]
    body = {"model": "loans", "applicants": applicants, "references": ["a", "b", "c", 4]}
    first, second, third, fourth = quick_api.post("/score/batch", json=body).json()["results"]
    assert (first["decision"], fourth["decision"], fourth["reference"]) == (
        "approve",
        "decline",
        "4",
    )
    assert "income" in second["error"]
    assert "object" in third["error"]


def test_a_batch_holds_at_most_ten_thousand(quick_api):
    def send(count):
        return quick_api.post("/score/batch", json={"model": "loans", "applicants": [SAFE] * count})

    assert len(send(10_000).json()["results"]) == 10_000
    assert "10000" in refusal(send(10_001), 422)


def test_a_scored_file_keeps_its_rows_and_its_text_stays_text(quick_api):
    content = (
        "ref;grade;income;arrears;usage;product;years\n"
        "007;=1+1;90000;0;10,5%;A12;12\n"
        "008;B;lots;0;10,5%;A12;12\n"
        "009;C;15000;4;95,0%;a14;\n"
    )
    response = quick_api.post(
        "/score/file?model=loans&reference_column=ref", files={"file": ("book.csv", content)}
    )
    assert response.headers["x-total-rows"] == "3"
    safe, broken, risky = read_csv(response)
    assert (safe["ref"], safe["grade"], safe["decision"]) == ("007", "'=1+1", "approve")
    assert safe["riskplane_grade"] == score(quick_api, SAFE).json()["grade"]
    assert ("income" in broken["error"], broken["decision"]) == (True, "")
    assert float(risky["score"]) == score(quick_api, RISKY).json()["score"]
    assert "usage is 95" in risky["reasons"]
    [logged] = quick_api.get("/decisions?reference=009").json()["decisions"]
    assert (logged["decision_id"], logged["channel"]) == (risky["decision_id"], "file")


def test_a_file_without_a_models_field_is_refused_whole(quick_api):
    response = quick_api.post("/score/file?model=loans", content="income,usage\n1,2\n3,4\n")
    assert "arrears" in refusal(response, 422)
