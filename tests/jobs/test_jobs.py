"""Training through a real server and its worker."""

import csv
import io

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from tests.support.api import refusal, score
from tests.support.loans import as_csv, loan_rows
from tests.support.processes import Service, finished, start_job

pytestmark = pytest.mark.slow("process")

ODD_NAMES = {
    "income": "debt[%]",
    "arrears": "a b",
    "usage": "a_b",
    "product": "年龄",
    "years": "model_config",
    "sex": "_x",
    "loan_id": "*",
    "band": "^x$",
}


def test_a_default_job_trains_promotes_and_survives_a_kill(database_url):
    rows = [{ODD_NAMES.get(key, key): value for key, value in row.items()} for row in loan_rows()]
    for number, row in enumerate(rows):
        row["^x$"] = "abc"[number % 3]
    applicant = rows[0] | {"a b": 3, "a_b": 99}
    options = {"name": "loans", "target": "outcome", "bad_label": "bad"}
    with Service(database_url) as service:
        api = service.client
        job_id = start_job(api, as_csv(rows), **options, protected=[], promote=True)
        job = finished(api, job_id)
        answer = score(api, applicant, explain=True, reference="a-private-reference").json()
        api.get("/decisions", params={"reference": "a-private-reference"})
        assert "succeeded" in refusal(api.post(f"/jobs/{job_id}/cancel"), 409)
        metrics = api.get("/metrics").text
        service.kill()
        assert "a-private" not in service.output
        assert '"request_id"' in service.output
    assert (job["status"], job["progress"], job["error"]) == ("succeeded", 1, None)
    assert {"gbdt", "rls_gnhsvm", "blend"} < {version["algorithm"] for version in job["versions"]}
    assert any("*" in warning for warning in job["warnings"])
    assert answer["version"] == job["recommended_version"]
    assert answer["contributions"].keys() == set(ODD_NAMES.values()) - {"*"}
    assert 'riskplane_decisions_total{decision="decline",model="loans"} 1.0' in metrics
    assert 'riskplane_request_seconds_count{method="POST",route="/score",status="200"}' in metrics
    with Service(database_url, "--no-worker") as restarted:
        again = score(restarted.client, applicant).json()
    assert again["probability_of_default"] == answer["probability_of_default"]


def test_a_job_whose_fits_all_fail_says_why_and_stores_nothing(tmp_path):
    rows = [{"same": 1, "outcome": row["outcome"]} for row in loan_rows()]
    options = {"name": "loans", "target": "outcome", "bad_label": "bad", "algorithms": ["logistic"]}
    with Service(f"sqlite:///{tmp_path}/riskplane.db") as service:
        job = finished(service.client, start_job(service.client, as_csv(rows), **options))
        assert service.client.get("/models").json() == {"models": []}
    assert job["status"] == "failed"
    assert "same" in job["error"]


def test_taiwan_reaches_its_auc_on_five_unseen_folds(data_dir, tmp_path):
    rows = list(csv.DictReader(io.StringIO((data_dir / "credit" / "taiwan.csv").read_text())))
    target = "default_payment_next_month"
    outcome = np.array([int(row[target]) for row in rows])
    aucs = {"rls_gnhsvm": [], "gbdt": []}
    options = {"name": "tw", "target": target, "bad_label": 1, "protected": []}
    with Service(f"sqlite:///{tmp_path}/riskplane.db") as service:
        api = service.client
        for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(rows, outcome):
            content = as_csv([rows[index] for index in train])
            job = finished(api, start_job(api, content, **options, algorithms=list(aucs)))
            for version in job["versions"]:
                applicants = [rows[index] for index in test]
                body = {"model": "tw", "version": version["version"], "applicants": applicants}
                results = api.post("/score/batch", json=body).json()["results"]
                pds = [result["probability_of_default"] for result in results]
                aucs[version["algorithm"]].append(roc_auc_score(outcome[test], pds))
    print({name: np.mean(values) for name, values in aucs.items()})
    assert [len(values) for values in aucs.values()] == [5, 5]
    assert np.mean(aucs["rls_gnhsvm"]) >= 0.780
    assert np.mean(aucs["gbdt"]) >= 0.784
