import tempfile

import pytest

from tests.support.loans import candidate, store_version


@pytest.fixture
def loans(sqlite):
    """A SQLite database with the live model `loans`."""
    store_version(sqlite, "loans", candidate(), promote=True)
    return sqlite


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The folder for temporary files of the processes that a test starts, and of no others."""
    tempfile.gettempdir()  # this process keeps its own
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder
