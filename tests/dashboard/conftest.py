import pytest

from tests.support.api import open_api
from tests.support.loans import candidate, store_version


@pytest.fixture
def api(sqlite):
    with open_api(sqlite) as client:
        yield client


@pytest.fixture
def loans(sqlite):
    """The model `loans`, with version 1 live and version 2 beside it. Returns its address."""
    store_version(sqlite, "loans", candidate("logistic"), promote=True)
    store_version(sqlite, "loans", candidate("scorecard"))
    return "/ui/models/loans"
