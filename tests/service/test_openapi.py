import subprocess

from riskplane.app import demo
from riskplane.app.db.engine import url_of
from riskplane.models import training
from riskplane.models.specification import TrainingSpec
from tests.support.api import open_api
from tests.support.loans import candidate, store_version, table_of
from tests.support.processes import RISKPLANE, Service

# Left alone, it would only ever ask for models that do not exist.
REAL_NAMES = """
[dictionaries.models]
values = ["loans"]
[dictionaries.versions]
values = [1, 2]
[parameters]
"path.name" = { dictionary = "models", probability = 0.8 }
"path.version" = { dictionary = "versions", probability = 0.8 }
"query.model" = { dictionary = "models", probability = 0.8 }
"body.model" = { dictionary = "models", probability = 0.8 }
"""


def test_schemathesis_finds_no_server_error(engine, tmp_path):
    store_version(engine, "loans", candidate(), promote=True)
    store_version(engine, "loans", candidate("logistic", rating=True))
    (tmp_path / "schemathesis.toml").write_text(REAL_NAMES)
    options = "--checks not_a_server_error --phases fuzzing --max-examples 12 --seed 1 --no-color"
    with Service(url_of(engine), "--no-worker") as service:
        command = [RISKPLANE.with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
        run = subprocess.run(
            [*command, *options.split()], cwd=tmp_path, capture_output=True, text=True
        )
        assert service.client.get("/models/loans/policy").json()["version"] > 1, run.stdout
    assert run.returncode == 0, run.stdout


def test_the_scoring_examples_work_on_the_demo_model(sqlite):
    spec = TrainingSpec(target=demo.TARGET, bad_label=demo.BAD_LABEL, params={"logistic": {"C": 1}})
    fitted = training.fit(table_of(demo.SAMPLE.read_bytes()), spec, "logistic")
    store_version(sqlite, demo.MODEL, fitted, promote=True)
    with open_api(sqlite) as api:
        paths = api.get("/openapi.json").json()["paths"]

        def try_out(path):
            content = paths[path]["post"]["requestBody"]["content"]["application/json"]
            return api.post(path, json=content["examples"]["demo"]["value"]).json()

        answers = [try_out("/score"), *try_out("/score/batch")["results"]]
    assert [answer["warnings"] for answer in answers] == [[], [], []]
