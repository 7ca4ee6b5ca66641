import pytest

from tests.support.api import open_api


@pytest.fixture
def api(sqlite):
    with open_api(sqlite) as client:
        yield client
