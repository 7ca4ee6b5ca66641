import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.postgres import Postgres, find_programs

# Tests run side by side, and an idle thread of these libraries spins on a core that one needs.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

DATA = Path(os.environ.get("RISKPLANE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The quick tier needs neither the public data sets nor PostgreSQL."""
    for item in items:
        if {"data_dir", "postgres"} & set(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def needs():
    """`needs(present, reason)` skips a test on a machine that lacks something. CI may not skip."""

    def check(present, reason):
        if not present:
            pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)

    return check


@pytest.fixture(scope="session")
def program(needs):
    """`program("nginx")` is its path. Debian keeps servers off an ordinary user's PATH."""

    def find(name):
        path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
        needs(path, f"{name} is not installed")
        return path

    return find


@pytest.fixture(scope="session")
def data_dir(needs):
    """The folder of public data sets, which is not part of the project."""
    needs(DATA.is_dir(), f"no public data sets in {DATA}; set RISKPLANE_TEST_DATA")
    return DATA


@pytest.fixture(scope="session")
def postgres(needs):
    needs(find_programs(), "PostgreSQL's server is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'riskplane.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def engine(database_url):
    """A migrated database of each kind."""
    yield from migrated(database_url)


@pytest.fixture
def sqlite(tmp_path):
    """A migrated database, for tests to which its kind makes no difference."""
    yield from migrated(f"sqlite:///{tmp_path / 'riskplane.db'}")


@pytest.fixture
def postgresql(postgres):
    """A migrated PostgreSQL database."""
    yield from migrated(postgres.new_database())


def migrated(url):
    from riskplane.app.db.engine import open_database
    from riskplane.app.db.migrate import migrate

    engine = open_database(url)
    migrate(engine)
    yield engine
    engine.dispose()
