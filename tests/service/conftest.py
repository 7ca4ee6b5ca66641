import pytest

from tests.support.api import open_api
from tests.support.loans import candidate, store_version


@pytest.fixture
def api(engine):
    """On each database: the model `loans`, with a live logistic version 1 and a GBDT version 2."""
    yield from serving_loans(engine)


@pytest.fixture
def quick_api(sqlite):
    """The same on SQLite alone."""
    yield from serving_loans(sqlite)


def serving_loans(engine):
    store_version(engine, "loans", candidate("logistic"), promote=True)
    store_version(engine, "loans", candidate("gbdt"))
    with open_api(engine) as client:
        yield client
