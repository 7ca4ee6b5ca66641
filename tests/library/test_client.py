"""The client, against the service behind a gateway that can lose its answers."""

import io
import threading
from datetime import date, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import quote

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pydantic import BaseModel

import riskplane
from riskplane.library import answers, arrow
from tests.history.books import COLUMNS, MEANINGS, made_up_book
from tests.support.api import open_api
from tests.support.loans import RISKY, SAFE, as_csv, candidate, loan_rows, store_version

NAME = "50% of <all>?"


@pytest.fixture
def api(sqlite):
    store_version(sqlite, NAME, candidate("logistic"), promote=True)
    with open_api(sqlite, sources={"own": str(sqlite.url)}) as client:
        yield client


@pytest.fixture
def faults():
    """For each of the next requests, once it has been carried out: a status, or None to hang up."""
    return []


@pytest.fixture
def client(api, faults):
    class Gateway(BaseHTTPRequestHandler):
        def do_POST(self):
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {k: v for k, v in self.headers.items() if k != "Host"}
            answer = api.request(self.command, self.path, content=content, headers=headers)
            if status := (faults.pop(0) if faults else answer.status_code):
                self.send_response(status)
                self.send_header("Content-Type", answer.headers["Content-Type"])
                self.end_headers()
                self.wfile.write(answer.content)

        do_GET = do_PUT = do_PATCH = do_POST

    with HTTPServer(("127.0.0.1", 0), Gateway) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with riskplane.Client(f"http://127.0.0.1:{server.server_port}", retries=1) as client:
            yield client
        server.shutdown()


def test_a_query_is_stored_and_run_again(client):
    [source] = client.sources()
    first = client.query(source, "SELECT name FROM models UNION ALL SELECT id FROM datasets")

    assert (first.rows, client.rerun_query(first.id).rows) == (1, 2)


def test_a_query_is_never_retried_since_that_could_lock_an_account(client, faults):
    faults += [503, 503]
    for call in (lambda: client.query("own", "SELECT 1"), lambda: client.rerun_query("any")):
        with pytest.raises(riskplane.ServiceError) as refused:
            call()
        assert refused.value.status == 503


def logged(api):
    return [one["decision_id"] for one in api.get("/decisions").json()["decisions"]]


@pytest.mark.parametrize("fault", [503, None])
def test_a_retry_logs_no_decision_twice(client, api, faults, fault):
    faults.append(fault)
    answer = client.score(NAME, RISKY, reference="A1")

    assert not faults and logged(api) == [answer.decision_id]
    assert (answer.decision, answer.reference) == ("decline", "A1") and answer.reasons[0].points < 0


def test_retries_end_and_a_change_whose_answer_was_lost_is_not_sent_again(client, faults):
    faults += [503, 503, None, 502]
    with pytest.raises(riskplane.ServiceError) as refused:
        client.score(NAME, SAFE)
    with pytest.raises(httpx.TransportError):
        client.promote(NAME, 1)

    assert refused.value.status == 503 and faults == [502]


def test_a_numpy_date_is_sent_as_a_date_and_a_repeated_column_is_named(client, api):
    path = f"/models/{quote(NAME, safe='')}/policy"
    assert api.patch(path, json={"inputs": {"born": "date"}}).status_code == 200
    for born, sent in (
        (np.datetime64("1980-05-17", "ns"), "1980-05-17"),
        (np.datetime64("NaT", "ns"), None),
    ):
        answer = client.score(NAME, SAFE | {"born": born})
        assert api.get(f"/decisions/{answer.decision_id}").json()["applicant"]["born"] == sent
    with pytest.raises(ValueError, match="'income'"):
        client.score_batch(NAME, pd.DataFrame([SAFE]).rename(columns={"years": "income"}))


def test_a_float32_is_sent_as_the_decimal_that_it_was_made_from(client, api):
    rows = [SAFE | {"income": 52_000.1}]
    narrow = pd.DataFrame(rows).astype({"income": "float32"})
    answers = [
        client.score(NAME, SAFE | {"income": np.float32(52_000.1)}),
        *client.score_batch(NAME, narrow),
        *client.score_batch(NAME, narrow.astype({"income": "Float32"})),
        *client.score_batch(NAME, pl.DataFrame(rows).cast({"income": pl.Float32})),
    ]
    logged = [api.get(f"/decisions/{one.decision_id}").json()["applicant"] for one in answers]
    assert [applicant["income"] for applicant in logged] == [52_000.1] * 4


def test_a_frame_is_logged_as_its_rows_would_be(client, api):
    api.patch(f"/models/{quote(NAME, safe='')}/policy", json={"inputs": {"born": "date"}})
    frame, years = pd.DataFrame([SAFE, RISKY]), np.array([12, np.nan])
    born = ["1980-01-01T12:00:00+00:00", "1980-01-01T23:00:00-05:00"]

    def applicants(frame):
        results = client.score_batch(NAME, frame)
        return [api.get(f"/decisions/{one.decision_id}").json()["applicant"] for one in results]

    for with_nan in (
        frame.assign(years=pd.arrays.FloatingArray(years, np.zeros(2, bool))),
        frame.assign(years=pd.arrays.ArrowExtensionArray(pa.array(years))),
        pl.DataFrame([SAFE, RISKY]).with_columns(years=years),
    ):
        assert applicants(with_nan) == [SAFE, RISKY]
    zoned = frame.assign(born=pd.Series(map(datetime.fromisoformat, born), dtype=object))
    assert [one["born"] for one in applicants(zoned)] == born
    assert ["Absent" in one.error for one in client.score_batch(NAME, frame[[]])] == [True, True]


def test_a_slice_of_a_frame_sends_no_other_rows_categories():
    whole = pd.DataFrame({"name": ["first", "second"]}, dtype="category")

    sent = arrow.as_stream(arrow.as_table(whole[:1]))

    assert b"first" in sent and b"second" not in sent


def test_a_history_is_analysed_and_labels_its_applications(client):
    applications, history = made_up_book(200)
    given = COLUMNS | MEANINGS | {"dataset_id": client.upload(history).id}
    applied = {"dataset_id": client.upload(applications).id, "loan_column": "loan"}

    proposal = client.analyse_history(given, applications=applied).proposal
    sample = client.sample(given, applied, proposal["definition"])

    assert sample.counts == proposal["counts"]
    assert sum(sample.counts.values()) == len(applications)


def test_a_refusal_carries_the_services_own_words(client):
    for income in ("abc", np.inf):
        with pytest.raises(riskplane.ServiceError, match="income") as refused:
            client.score(NAME, SAFE | {"income": income})
        assert refused.value.status == 422
        assert (refused.value.code, refused.value.field) == ("invalid", "applicant")


def test_a_frames_rows_score_as_json_does_and_get_their_outcomes(client, api):
    rows = [SAFE, RISKY, SAFE | {"income": "abc"}]
    frame = pd.DataFrame(rows).assign(loan_id=date(2024, 1, 31))
    body = {"model": NAME, "applicants": rows}
    *expected, error = api.post("/score/batch?log=false", json=body).json()["results"]

    *decided, refused = client.score_batch(NAME, frame, references=pd.Series([7, 8, 9]))
    trial = client.score(NAME, frame.convert_dtypes().iloc[1], log=False, explain=True)
    outcomes = pd.DataFrame({"reference": [7, 8], "defaulted": [False, True]})

    assert [one.score for one in decided] == [one["score"] for one in expected]
    assert refused.error == error["error"] and len(logged(api)) == 2
    assert trial.score == decided[1].score and trial.decision_id is None and trial.contributions
    assert client.record_outcomes(outcomes, model=NAME).recorded == 2


def test_a_decline_has_a_notice_in_parts_until_it_is_overridden(client):
    case = client.score(NAME, RISKY).decision_id
    notice = client.notice(case)
    reviewed = client.review(case, "approve", reason="Seen", conditions=["A guarantor"])

    assert not notice.ready and {gap["part"] for gap in notice.missing} == {"reasons", "texts"}
    assert (reviewed.final_decision, reviewed.review["conditions"]) == ("approve", ["A guarantor"])


def test_a_booked_loans_extracts_give_its_rolls_and_its_loss(client):
    client.record_booking(client.score(NAME, SAFE).decision_id, date(2024, 1, 15), loan="N1")
    may = pd.DataFrame({"Account": ["N1"], "DPD": [160], "balance": [80.15], "status": ["Live"]})
    words = {"Live": "open", "CO": "written_off"}
    options = {"loan_column": "Account", "days_past_due_column": "DPD", "status_values": words}

    client.upload_extract(NAME, may, observed_on=date(2024, 5, 31), **options)
    client.upload_extract(NAME, may.assign(status="CO"), observed_on="2024-06-30")

    [roll] = client.rolls(NAME)["rolls"]
    assert (roll["from"], roll["to"], roll["loans"]) == ("150+", "written_off", 1)
    assert client.arrears(NAME)["loss"] == 80.15


def test_an_experiment_is_read_and_adopted(client, api):
    experiment = {"name": "wider band", "share": 1, "policy": {"cost_ratio": 3}}
    api.patch(f"/models/{quote(NAME, safe='')}/policy", json={"experiment": experiment})

    assert client.experiment(NAME, "wider band")["verdict"]["finding"] == "undecided"
    assert client.end_experiment(NAME, "wider band", adopt=True)["policy"]["cost_ratio"] == 3
    assert [run["status"] for run in client.experiments(NAME)] == ["adopted"]


def test_it_asks_for_cutoffs_fairness_and_a_simulation(client):
    client.score(NAME, SAFE)
    experiment = {"name": "nobody", "share": 0.1, "policy": {"decline_above_pd": 0}}

    found = client.simulate(NAME, policy={"experiment": experiment}, since=date(2020, 1, 1))

    assert (found["proposed_arm"], found["swapped_out"]) == ("test", 1)
    assert client.cutoffs(NAME, cost_ratio=3)["cost_ratio"] == 3
    assert client.fairness(NAME, 1)["columns"][0]["column"] == "sex"


def test_an_upload_keeps_a_frames_categories_and_a_cancelled_job_raises(client, api):
    frame = pd.read_csv(io.BytesIO(as_csv(loan_rows()))).astype({"arrears": "category"})

    dataset = client.upload(frame, kinds={"product": "text"})

    kinds = {column.name: column.kind for column in dataset.columns}
    assert (kinds["arrears"], kinds["product"], kinds["usage"]) == ("category", "text", "number")
    with pytest.raises(riskplane.ServiceError, match="was cancelled") as cancelled:
        client.train(
            NAME,
            dataset.id,
            target="outcome",
            bad_label="bad",
            progress=lambda job: api.post(f"/jobs/{job.id}/cancel"),
        )
    assert cancelled.value.code == "cancelled"


def test_every_field_of_its_answers_is_in_the_openapi_document(api):
    schemas = api.get("/openapi.json").json()["components"]["schemas"].values()
    shapes = [one for one in vars(answers).values() if type(one) is type(BaseModel)]
    for shape in [shape for shape in shapes if shape is not BaseModel]:
        named = shape.model_fields.keys()
        assert any(named <= schema.get("properties", {}).keys() for schema in schemas), shape


def test_under_change_control_a_promotion_gives_its_proposal(api, client, sqlite):
    store_version(sqlite, NAME, candidate("logistic"))
    runtime = api.app.state.runtime
    runtime.settings = runtime.settings.model_copy(update={"change_control": True})

    proposal = client.promote(NAME, 2, reason="Credit committee")

    assert (proposal.status, proposal.version) == ("waiting", 2)


def test_nan_given_as_an_option_reaches_the_service(client, tmp_path):
    (file := tmp_path / "card.csv").write_text("variable,bin,points\n")
    asked = {"format": "scorecard", "dataset_id": "any", "target": "bad", "bad_label": 1}

    with pytest.raises(riskplane.ServiceError, match="`missing` is only for"):
        client.import_model("cards", file, **asked, missing=np.nan)


@pytest.mark.parametrize(
    "frame", [pd.DataFrame([SAFE, RISKY], index=[9, 4]), pl.DataFrame([SAFE, RISKY])]
)
def test_a_frame_comes_back_with_its_answers(client, api, frame):
    expected = client.score_batch(NAME, [SAFE, RISKY], exposures=[10, 20], loss_given_default=0.5)

    decided = client.score_batch(
        NAME, frame, references=["a", "b"], exposures=[10, 20], loss_given_default=0.5
    )
    scored = client.score_frame(NAME, frame, log=False, reasons=False)

    assert [one.reference for one in decided] == ["a", "b"]
    assert [one.expected_loss for one in decided] == [one.expected_loss for one in expected]
    assert type(scored) is type(frame) and scored[list(SAFE)].equals(frame)
    assert list(scored["score"]) == [one.score for one in expected]


def test_a_truth_among_a_frames_numbers_is_not_taken_for_one(client):
    frame = pd.DataFrame([SAFE, SAFE | {"usage": True}])

    assert "'usage' cannot be true" in client.score_batch(NAME, frame)[1].error
    with pytest.raises(TypeError, match="'usage'"):
        client.score_frame(NAME, frame)


def test_it_joins_records_onto_a_data_set(client):
    people = client.upload(pd.DataFrame({"customer": [1, 2], "income": [10, 20]}))
    trades = client.upload(pd.DataFrame({"holder": [2, 2], "balance": [5, 6]}))

    joined = client.join(people.id, trades.id, on="customer", as_="trades", records_on="holder")

    assert (joined.columns[-1].kind, joined.columns[-1].maximum) == ("list", 2)


def test_none_is_sent_as_null(client, api, sqlite):
    store_version(sqlite, NAME, candidate("logistic"))
    assert client.change_policy(NAME, approve_max_pd=0.01).policy["approve_max_pd"] == 0.01
    assert client.challenge(NAME, 2).challenger_version == 2

    assert client.change_policy(NAME, approve_max_pd=None).policy["approve_max_pd"] is None
    for guard in ("expected_live_version", "expected_challenger_version"):
        with pytest.raises(riskplane.ServiceError) as refused:
            client.promote(NAME, 2, **{guard: None})
        assert (refused.value.status, refused.value.code) == (409, "stale")
    assert client.challenge(NAME, None).challenger_version is None
    assert client.score(NAME, SAFE, version=None, reference=None).version == 1
    assert client.cutoffs(NAME, version=None) == client.cutoffs(NAME)
