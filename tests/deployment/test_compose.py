"""The compose file, checked without a Docker engine."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api import refusal, score
from tests.support.loans import LABELS, SAFE, as_csv, loan_rows
from tests.support.postgres import free_port
from tests.support.processes import Command, Service, environment, finished, run, start_job

pytestmark = pytest.mark.slow("process")

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def services(needs):
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    works = shutil.which(program[0]) and subprocess.run([*program, "version"]).returncode == 0
    needs(works, "Docker Compose is not installed")
    config = subprocess.check_output([*program, "config", "--format", "json"], cwd=ROOT)
    return json.loads(config)["services"]


def test_only_the_api_is_published_and_only_on_loopback(services):
    published = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert published.keys() == {"api"}
    assert {port["host_ip"] for port in published["api"]} == {"127.0.0.1"}
    assert services["database"]["volumes"][0]["type"] == "volume"


def test_its_commands_and_health_checks_work_as_processes(services, postgres):
    url, port = postgres.new_database(), str(free_port())

    def here(words):
        """The container's addresses, as this machine's loopback ones."""
        return [word.replace("0.0.0.0", "127.0.0.1").replace("8000", port) for word in words]

    def is_healthy(name):
        _, program, *arguments = here(services[name]["healthcheck"]["test"])
        command = [Path(sys.executable).with_name(program), *arguments]
        return subprocess.run(command, env=environment(url), capture_output=True).returncode == 0

    first, second = (run(url, *services["migrate"]["command"]) for _ in range(2))
    assert re.fullmatch(r"rp_\S+\n", first.stdout)
    assert (second.returncode, second.stdout) == (0, "")
    assert not is_healthy("api")
    assert not is_healthy("worker")
    with (
        Command(url, *services["worker"]["command"]),
        Service(url, *here(services["api"]["command"])[1:]) as service,
    ):
        api = service.client
        refusal(api.get("/models"), 401)
        api.headers["Authorization"] = f"Bearer {first.stdout.strip()}"
        options = {"name": "loans", **LABELS, "algorithms": ["logistic"], "promote": True}
        assert finished(api, start_job(api, as_csv(loan_rows()), **options))["error"] is None
        assert score(api, SAFE).json()["decision"] == "approve"
        assert is_healthy("api")
        assert is_healthy("worker")
        assert first.stdout.strip() not in service.output
