import subprocess

from riskplane.app.db.engine import url_of
from tests.support.loans import candidate, store_version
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
