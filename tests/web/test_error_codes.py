"""A program learns what went wrong from an error's code and field, without reading its message."""

import re
from pathlib import Path
from typing import get_args

import pytest

import riskplane
from riskplane.app.db import tables
from riskplane.models.errors import ErrorCode
from tests.support.api import open_api, score
from tests.support.loans import LABELS, SAFE, as_csv, candidate, loan_rows, store_version
from tests.support.processes import Service

POLICY = "/models/loans/policy"


@pytest.fixture
def api(sqlite):
    store_version(sqlite, "loans", candidate(), promote=True)
    store_version(sqlite, "idle", candidate())
    with open_api(sqlite) as client:
        yield client


def code_and_field(response):
    problem = response.json()
    assert problem.keys() == {"type", "title", "status", "detail", "code", "field"}
    return problem["code"], problem["field"]


def test_bad_input_names_the_path_of_the_option(api):
    rule = {"code": "K1", "when": "salary > 1", "decision": "decline", "text": "No"}
    training = {"name": "loans", "dataset_id": "none", **LABELS}
    answers = {
        "cost_ratio": api.patch(POLICY, json={"cost_ratio": 0}),
        "approve_max_pd": api.patch(POLICY, json={"approve_max_pd": 0.3, "decline_above_pd": 0.2}),
        "rules.0.when": api.patch(POLICY, json={"rules": [rule]}),
        "rules.0.decision": api.patch(POLICY, json={"rules": [rule | {"decision": "maybe"}]}),
        "test_from": api.post("/train", json=training | {"test_from": "2026-01-01"}),
        "bad_label": api.post("/train", json=training | {"bad_label": {}}),
        "limit": api.get("/decisions", params={"limit": "many"}),
        "applicant": score(api, SAFE | {"income": "plenty"}),
        None: api.patch(POLICY, content="{", headers={"Content-Type": "application/json"}),
    }

    assert [code_and_field(one) for one in answers.values()] == [("invalid", f) for f in answers]


def test_refusals_that_call_for_different_actions_have_different_codes(api):
    key = {"Idempotency-Key": "first"}
    score(api, SAFE, headers=key)
    answers = {
        "no_live_version": score(api, SAFE, model="idle"),
        "idempotency_key_reused": score(api, SAFE | {"income": 1}, headers=key),
        "stale": api.patch(POLICY, json={"cost_ratio": 3, "expected_policy_version": 7}),
        "conflict": api.post("/models/loans/rollback"),
        "not_found": api.get("/nowhere"),
        "method_not_allowed": api.delete("/score"),
    }

    assert [code_and_field(one)[0] for one in answers.values()] == list(answers)


def test_outcomes_that_match_no_loan_have_their_own_code(api):
    unknown = {"outcomes": [{"decision_id": "unknown", "defaulted": True}]}

    assert code_and_field(api.post("/outcomes", json=unknown))[0] == "unmatched_outcomes"


@pytest.mark.parametrize("damage", [{"report": {}}, {"artifact": b"lost"}])
def test_a_version_that_cannot_be_opened_is_damaged(api, sqlite, damage):
    with sqlite.begin() as connection:
        connection.execute(tables.versions.update().filter_by(model="idle").values(damage))

    assert code_and_field(api.post("/models/idle/versions/1/promote")) == ("damaged", None)


def test_a_fault_in_the_definition_of_default_names_its_option(api):
    definition = {"window_months": 12, "bad_days": 30, "indeterminate_days": 60}
    training = {"name": "loans", "dataset_id": "none", "definition": definition, **LABELS}

    assert code_and_field(api.post("/train", json=training))[1] == "definition.indeterminate_days"


@pytest.mark.slow("process")
def test_a_file_that_can_be_read_in_two_ways_names_the_option_that_settles_it(api):
    content = "booked,income\n" + "".join(f"0{n}/01/2024,{n}00\n" for n in range(1, 10))

    assert code_and_field(api.post("/datasets", content=content)) == ("ambiguous", "date_order")


@pytest.mark.slow("process")
def test_code_and_field_reach_the_client_from_a_child_process_and_a_failed_job(tmp_path):
    table, few = tmp_path / "loans.csv", tmp_path / "rejects.csv"
    table.write_bytes(as_csv(loan_rows(300)))
    few.write_bytes(as_csv(loan_rows(300)[:5]))
    with Service(f"sqlite:///{tmp_path}/riskplane.db") as service:
        client = riskplane.Client(service.url)
        with pytest.raises(riskplane.ServiceError) as refused:
            client.upload(table, kinds={"salary": "number"})
        rejects = {"dataset_id": client.upload(few).id, "odds_multiplier": 3}
        options = {"algorithms": ["logistic"], "rejects": rejects}
        with pytest.raises(riskplane.ServiceError) as failed:
            client.train("loans", client.upload(table).id, **LABELS, **options)

    assert [(one.value.status, one.value.code, one.value.field) for one in (refused, failed)] == [
        (422, "invalid", "kinds"),
        (None, "invalid", "rejects"),
    ]


def test_the_manual_lists_every_code():
    docs = Path(__file__).parents[2] / "docs"
    manual = "".join(
        (docs / page).read_text("utf-8") for page in ("reference/api.md", "guides/python.md")
    )

    assert set(get_args(ErrorCode)) <= set(re.findall(r"`(\w+)`", manual))


def test_a_message_names_the_option_as_the_caller_wrote_it(api):
    answers = {
        "cost_ratio: Input should be greater than 0": api.patch(POLICY, json={"cost_ratio": 0}),
        "body: No such field": api.patch(POLICY, json={"body": 0}),
        "limit: ": api.get("/decisions", params={"limit": "many"}),
        "version: ": api.get("/models/loans/versions/first"),
        "body: Field required": api.patch(POLICY),
    }

    for start, answer in answers.items():
        assert answer.json()["detail"].startswith(start)
