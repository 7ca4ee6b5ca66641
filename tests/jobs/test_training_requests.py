import pytest

from tests.support.api import open_api, refusal
from tests.support.loans import LABELS, as_csv, loan_rows


def test_bad_input_is_refused_by_name_before_a_job_is_queued(engine):
    rows = loan_rows()
    with open_api(engine) as api:
        dataset, few, one_class = (
            api.post("/datasets", content=as_csv(table)).json()["id"]
            for table in (rows, rows[:8], [row | {"outcome": "bad"} for row in rows])
        )
        mistakes = [
            ({"target": "result"}, 422, "result"),
            ({"bad_label": "worse"}, 422, "worse"),
            ({"bad_label": None}, 422, "bad_label"),
            ({"algorithms": ["forest"]}, 422, "forest"),
            ({"exclude": ["colour"]}, 422, "colour"),
            ({"params": {"gbdt": {"leafs": 3}}}, 422, "leafs"),
            ({"promot": True}, 422, "promot"),
            ({"name": "a/b"}, 422, "name"),
            ({"dataset_id": few}, 422, "rows"),
            ({"dataset_id": one_class}, 422, "outcome"),
            ({"dataset_id": "nope"}, 404, "nope"),
        ]
        for change, status, named in mistakes:
            body = {"name": "loans", "dataset_id": dataset, **LABELS, **change}
            assert named in refusal(api.post("/train", json=body), status)
        assert api.get("/jobs").json() == {"jobs": []}


def test_an_upload_is_answered_with_its_profile(engine):
    content = as_csv(loan_rows()).decode().replace("A11", "Ä11").encode("latin-1")
    with open_api(engine) as api:
        assert "encoding" in refusal(api.post("/datasets", content=content), 422)
        raw = api.post("/datasets?encoding=latin-1&name=book", content=content)
        form = api.post(
            "/datasets", files={"file": ("a.csv", content)}, data={"encoding": "latin-1"}
        )
        assert "delimter" in refusal(api.post("/datasets?delimter=,", content=content), 422)
        assert "file" in refusal(api.post("/datasets", files={"table": content}), 422)
    assert (raw.status_code, raw.json()["rows"], raw.json()["name"]) == (201, 600, "book")
    assert (form.json()["data_hash"], form.json()["name"]) == (raw.json()["data_hash"], "a.csv")
    columns = {column["name"]: column for column in raw.json()["columns"]}
    assert (columns["usage"]["kind"], columns["product"]["kind"]) == ("number", "category")
    assert columns["years"]["missing"] == sum(row["years"] is None for row in loan_rows())


@pytest.mark.parametrize(
    "algorithms", [["gbdt", "logistic"], "gbdt,logistic", '["gbdt","logistic"]']
)
def test_a_form_uploads_and_queues_in_one_call(sqlite, algorithms):
    form = {"name": "loans", **LABELS, "algorithms": algorithms, "protected": "[]", "decimal": "."}
    with open_api(sqlite) as api:
        response = api.post("/train", data=form, files={"file": as_csv(loan_rows())})
    job = response.json()
    assert (response.status_code, job["status"]) == (202, "queued")
    assert job["spec"] == LABELS | {"algorithms": ["gbdt", "logistic"], "protected": []}


def test_a_queued_job_can_be_cancelled_and_holds_its_data_set_until_then(engine):
    with open_api(engine) as api:
        form = {"name": "loans", **LABELS}
        job = api.post("/train", data=form, files={"file": as_csv(loan_rows())}).json()
        dataset = f"/datasets/{job['dataset_id']}"
        assert job["id"] in refusal(api.delete(dataset), 409)
        assert api.post(f"/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
        assert api.delete(dataset).status_code == 204
        assert "'nope'" in refusal(api.post("/jobs/nope/cancel"), 404)
