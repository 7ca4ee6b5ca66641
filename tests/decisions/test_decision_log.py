import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

from riskplane.app.db.engine import url_of
from riskplane.app.db.tables import decisions, now
from riskplane.app.scoring.challenger import score_in_shadow
from riskplane.app.scoring.scorer_cache import ScorerCache
from tests.support.api import refusal, score
from tests.support.loans import RISKY, SAFE, as_csv, loan_rows
from tests.support.processes import run

KEY = {"Idempotency-Key": "attempt-1"}


def logged(api, **query):
    return api.get("/decisions", params=query).json()["decisions"]


def test_a_decision_is_found_by_id_and_by_reference(api):
    applicant = RISKY | {"sex": "F\0", "usage": "95%"}
    answer = score(api, applicant, reference="app/1").json()
    record = api.get(f"/decisions/{answer['decision_id']}").json()
    assert record.items() >= answer.items()
    assert (record["applicant"], record["caller"]) == (applicant, "local")
    assert logged(api, reference="app/1") == [record]
    assert "'nope'" in refusal(api.get("/decisions/nope"), 404)


def test_listing_pages_through_every_decision_once(api):
    body = {"model": "loans", "applicants": [SAFE, RISKY] * 6}
    ids = [r["decision_id"] for r in api.post("/score/batch", json=body).json()["results"]]
    seen, query = [], {"limit": 4}
    while True:
        page = api.get("/decisions", params=query).json()
        seen += [record["decision_id"] for record in page["decisions"]]
        if page["next"] is None:
            break
        query["before"] = page["next"]
    assert seen == ids[::-1]
    today = now().date()
    assert len(logged(api, decision="decline", since=today - timedelta(1), until=today)) == 6
    assert logged(api, until=today - timedelta(2)) == []


def test_an_export_holds_every_decision_and_no_formula(api):
    api.post("/score/batch", json={"model": "loans", "applicants": [SAFE] * 600})
    score(api, RISKY, reference="=cmd()")
    lines = [json.loads(line) for line in api.get("/decisions/export?format=jsonl").iter_lines()]
    rows = list(csv.DictReader(io.StringIO(api.get("/decisions/export").text.lstrip("\ufeff"))))
    assert [row["decision_id"] for row in rows] == [line["decision_id"] for line in lines]
    assert len({row["decision_id"] for row in rows}) == 601
    assert (rows[0]["reference"], json.loads(rows[0]["applicant"])) == ("'=cmd()", RISKY)


def test_replay_notices_an_answer_that_was_altered(api, engine):
    answer = score(api, RISKY).json()
    with engine.begin() as connection:
        connection.execute(
            decisions.update().values(answer=json.dumps(answer | {"decision": "approve"}))
        )
    replay = api.post(f"/decisions/{answer['decision_id']}/replay").json()
    assert (replay["identical"], replay["differences"]) == (False, ["decision"])


def test_an_idempotency_key_gives_the_same_decision_back(api):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: score(api, SAFE, headers=KEY).json(), range(8)))
    api.post("/models/loans/versions/2/promote")
    answers.append(score(api, dict(reversed(SAFE.items())), headers=KEY).json())
    assert answers == [answers[0]] * 9
    assert len(logged(api)) == 1
    assert "Idempotency-Key" in refusal(score(api, RISKY, headers=KEY), 409)


def test_a_batch_is_idempotent_too(api):
    def send(applicants):
        body = {"model": "loans", "applicants": applicants}
        return api.post("/score/batch", json=body, headers=KEY)

    assert send([{}, SAFE]).json() == send([{}, SAFE]).json()
    assert len(logged(api)) == 1
    refusal(send([RISKY]), 409)


def test_no_decision_is_given_if_it_cannot_be_logged(quick_api, sqlite):
    with sqlite.begin() as connection:
        connection.exec_driver_sql("ALTER TABLE decisions RENAME TO out_of_reach")
    response = score(quick_api, SAFE)
    assert "database" in refusal(response, 503)
    assert response.headers["retry-after"] == "1"
    refusal(quick_api.post("/score/batch", json={"model": "loans", "applicants": [SAFE]}), 503)


def test_outcomes_are_recorded_all_or_none_and_can_be_corrected(api):
    first = score(api, SAFE).json()["decision_id"]
    score(api, RISKY, reference="007")
    score(api, RISKY, reference="007")
    known = [
        {"decision_id": first, "defaulted": False},
        {"model": "loans", "reference": "007", "defaulted": True},
    ]
    unknown = {"decision_id": "nope", "defaulted": True}
    assert "outcome 3" in refusal(api.post("/outcomes", json={"outcomes": [*known, unknown]}), 422)
    assert [record["defaulted"] for record in logged(api)] == [None, None, None]
    assert api.post("/outcomes", json={"outcomes": known}).json()["recorded"] == 2
    assert [record["defaulted"] for record in logged(api)] == [True, None, False]
    api.post("/outcomes/file?model=loans&correct=true", content="reference;defaulted\n007;no\n")
    assert [record["defaulted"] for record in logged(api)] == [False, None, False]


def test_an_outcome_by_reference_goes_to_the_decision_that_made_the_loan(quick_api):
    made = score(quick_api, SAFE, reference="L1").json()["decision_id"]
    rescoring = "/score/file?model=loans&reference_column=loan_id"
    quick_api.post(rescoring, content=as_csv([SAFE | {"loan_id": "L1"}]))

    def report(**outcome):
        return quick_api.post("/outcomes", json={"model": "loans", "outcomes": [outcome]})

    report(reference="L1", defaulted=False)
    score(quick_api, SAFE, reference="L1")
    report(reference="L1", defaulted=True)
    assert [record["defaulted"] for record in logged(quick_api)] == [None, None, True]
    assert "reference" in refusal(report(decision_id=made, reference="L2", defaulted=False), 422)


def test_a_challenger_scores_live_traffic_in_shadow(api, engine):
    api.put("/models/loans/challenger", json={"version": 2})
    answer = score(api, RISKY).json()
    own = score(api, RISKY, version=2).json()
    assert answer["version"] == 1
    score_in_shadow(engine, ScorerCache(engine))
    direct, shadowed = logged(api)
    assert direct["challenger"] is None
    assert shadowed["challenger"].items() <= own.items()
    assert shadowed["challenger"]["probability_of_default"] != answer["probability_of_default"]
    assert api.post("/models/loans/versions/2/promote").json()["challenger_version"] is None


def test_erasing_an_applicant_leaves_only_the_audit_entry(api, engine):
    for _ in range(2):
        score(api, SAFE | {"loan_id": "a-private-value"}, reference="a-private-reference")
    kept = score(api, RISKY, reference="other").json()
    erased = api.post(
        "/decisions/erase", json={"reference": "a-private-reference", "reason": "Asked"}
    )
    assert erased.json() == {"erased": 2}
    assert [record["decision_id"] for record in logged(api)] == [kept["decision_id"]]
    assert api.get("/models/loans/monitoring").json()["decisions"] == 1
    event = api.get("/audit").json()["events"][0]
    assert (event["action"], event["reason"]) == ("erase_applicant", "Asked")
    assert "a-private" not in json.dumps(event)
    if engine.dialect.name == "sqlite":
        files = Path(engine.url.database).parent.glob("riskplane.db*")
        assert not any(b"a-private" in file.read_bytes() for file in files)


def test_erasing_a_data_set_removes_it(api):
    dataset = api.post("/datasets", content=as_csv(loan_rows(50))).json()
    assert api.get(f"/datasets/{dataset['id']}").json() == dataset
    assert api.delete(f"/datasets/{dataset['id']}?reason=Asked").status_code == 204
    refusal(api.get(f"/datasets/{dataset['id']}"), 404)
    assert api.get("/audit").json()["events"][0]["details"] == {"dataset_id": dataset["id"]}


@pytest.mark.slow("process")
def test_purge_erases_only_what_is_past_retention(api, engine):
    for reference, days in (("old", 26 * 31), ("recent", 24 * 30)):
        score(api, SAFE, reference=reference)
        with engine.begin() as connection:
            own = decisions.update().where(decisions.c.reference == reference)
            connection.execute(own.values(created_at=now() - timedelta(days)))
    assert run(url_of(engine), "purge").stdout.startswith("Erased 1 ")
    assert [record["reference"] for record in logged(api)] == ["recent"]
