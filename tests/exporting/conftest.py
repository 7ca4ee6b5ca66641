import getpass
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.exporting.engines import DuckDB, Jpmml, MariaDB, PostgreSQL, Pypmml, Sqlite
from tests.support.processes import wait_for

DATABASES = [
    "sqlite",
    "duckdb",
    pytest.param("postgresql", marks=pytest.mark.slow("PostgreSQL")),
    pytest.param("mariadb", marks=pytest.mark.slow("program")),
]
PMML_ENGINES = [
    pytest.param(name, marks=pytest.mark.slow("program")) for name in ("pypmml", "jpmml")
]


@pytest.fixture(scope="session")
def mariadb(program):
    """A server of the tests' own, with no network port."""
    with tempfile.TemporaryDirectory(prefix="riskplane-mariadb-") as folder:
        socket = Path(folder, "socket")
        Path(folder, "exports").mkdir()
        options = [f"--datadir={folder}", f"--socket={socket}", f"--user={getpass.getuser()}"]
        options += ["--skip-networking", "--skip-grant-tables", "--character-set-server=utf8mb4"]
        command = [program("mariadbd"), "--no-defaults", *options]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                wait_for(lambda: socket.exists() or server.poll() is not None)
                yield MariaDB(socket)
            finally:
                server.kill()


@pytest.fixture(scope="session")
def jpmml(program):
    from jpmml_evaluator.py4j import Py4JBackend

    program("java")
    yield Jpmml(Py4JBackend())
    Py4JBackend.destroyGateway()


@pytest.fixture(params=DATABASES)
def database(request):
    return started(request)


@pytest.fixture(params=DATABASES + PMML_ENGINES)
def software(request):
    return started(request)


def started(request):
    if request.param in ("mariadb", "jpmml"):
        return request.getfixturevalue(request.param)
    if request.param == "postgresql":
        return PostgreSQL(request.getfixturevalue("postgres"))
    if request.param == "pypmml":
        request.getfixturevalue("program")("java")
    return {"sqlite": Sqlite, "duckdb": DuckDB, "pypmml": Pypmml}[request.param]()
