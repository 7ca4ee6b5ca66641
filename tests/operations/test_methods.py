"""RFC 9110 on HEAD and `Allow`, and one stack of middleware for every route."""

import re

import pytest
from fastapi.middleware.gzip import GZipMiddleware

from tests.support.api import open_api, score
from tests.support.loans import SAFE


@pytest.mark.parametrize(
    "path", ["/healthz", "/models/loans", "/models/absent", "/sign-in", "/static/site.css"]
)
def test_head_is_answered_as_get_is(loans, path):
    with open_api(loans) as api:
        head, get = (
            api.request(method, path, headers={"X-Request-ID": "1"}) for method in ("HEAD", "GET")
        )
    assert (head.status_code, head.headers, head.content) == (get.status_code, get.headers, b"")


def test_allow_names_every_method_of_an_address(sqlite):
    with open_api(sqlite) as api:

        def allowed(path):
            answer = api.request("TRACE", path)
            assert answer.status_code == 405
            return set(answer.headers["Allow"].split(", "))

        assert allowed("/score") == {"POST"}
        assert allowed("/static/site.css") == {"GET", "HEAD"}
        assert allowed("/datasets") == allowed("/sign-in") == {"GET", "HEAD", "POST"}
        for path, operations in api.get("/openapi.json").json()["paths"].items():
            assert allowed(re.sub(r"{\w+}", "1", path)) >= set(map(str.upper, operations))


def test_middleware_that_is_added_sees_scoring_too(loans):
    api = open_api(loans)
    api.app.add_middleware(GZipMiddleware, minimum_size=1)
    with api:
        assert score(api, SAFE).headers["Content-Encoding"] == "gzip"
