"""A trial gets the real answer, and leaves no trace."""

import pytest

from riskplane.app.db.engine import url_of
from tests.support.api import bearer, read_csv, refusal, score, without_id
from tests.support.loans import RISKY, SAFE, as_csv
from tests.support.processes import run

ONE = {"model": "loans", "applicant": RISKY}
BATCH = {"model": "loans", "applicants": [SAFE, {}, RISKY]}


def logged(api):
    return api.get("/decisions").json()["decisions"]


def test_a_trial_is_the_same_answer_with_nothing_stored(quick_api):
    key = {"Idempotency-Key": "k"}
    alone = quick_api.post("/score?log=false&explain=true", json=ONE, headers=key).json()
    _, failed, batched = quick_api.post("/score/batch?log=false", json=BATCH).json()["results"]
    [line] = read_csv(quick_api.post("/score/file?model=loans&log=false", content=as_csv([RISKY])))
    assert (alone["decision_id"], batched["decision_id"], line["decision_id"]) == (None, None, "")
    assert "error" in failed
    assert logged(quick_api) == []
    assert quick_api.get("/models/loans/monitoring").json()["decisions"] == 0
    real = score(quick_api, RISKY, explain=True, headers=key).json()
    assert without_id(alone) == without_id(real)
    assert batched["reasons"] == real["reasons"]
    assert float(line["probability_of_default"]) == real["probability_of_default"]
    assert line["reason_codes"] == "; ".join(reason["code"] for reason in real["reasons"])


def test_only_a_trial_may_drop_the_reasons(quick_api):
    address, content = "/score/file?model=loans&reasons=false", as_csv([RISKY])
    assert "trial" in refusal(quick_api.post(address, content=content), 422)
    [line] = read_csv(quick_api.post(address + "&log=false", content=content))
    assert (line["decision"], line["reasons"], line["reason_codes"]) == ("decline", "", "")


def test_a_loan_system_may_not_decide_off_the_record(quick_api, sqlite):
    scorer, analyst = bearer(sqlite, "loans", "scorer"), bearer(sqlite, "risk", "analyst")
    quick_api.app.state.runtime.refresh_keys()
    for address, body in {
        "/score?log=false": {"json": ONE},
        "/score/batch?log=false": {"json": BATCH},
        "/score/file?model=loans&log=false": {"content": as_csv([SAFE])},
    }.items():
        assert "analyst" in refusal(quick_api.post(address, headers=scorer, **body), 403)
    assert quick_api.post("/score?log=false", json=ONE, headers=analyst).status_code == 200


@pytest.mark.slow("process")
def test_the_command_makes_a_trial(quick_api, sqlite, tmp_path):
    (file := tmp_path / "book.csv").write_bytes(as_csv([RISKY]))
    result = run(url_of(sqlite), "score", file, "--model", "loans", "--no-log", "--no-reasons")
    assert ",decline,,," in result.stdout
    assert "nothing was logged" in result.stderr
    assert logged(quick_api) == []
