import re
from urllib.parse import urlsplit

import pytest
from fastapi.routing import iter_route_contexts

from tests.dashboard.crawling import crawl, every_page
from tests.dashboard.pages import (
    AT_MODEL,
    CATEGORY,
    COLUMN,
    MODEL,
    Page,
    marked_up_candidate,
    view,
)
from tests.support.loans import store_version


@pytest.mark.parametrize(
    ("algorithms", "rating"),
    [(("scorecard", "rls_gnhsvm"), False), (("logistic", "logistic"), True)],
)
def test_every_page_shows_names_as_text_and_loads_only_its_own_files(
    api, sqlite, algorithms, rating
):
    found = every_page(api, sqlite, algorithms, rating)

    paths = {urlsplit(address).path for address in found}
    for route in iter_route_contexts(api.app.routes):
        is_page = route.path.startswith("/ui/") and "GET" in route.methods
        needs_a_pd = any(part in route.path for part in ("proposals", "bins", "experiments"))
        if is_page and not (rating and needs_a_pd):
            assert any(route.path_regex.match(path) for path in paths), route.path
    for address, response in found.items():
        page = Page(response)
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy, address
        assert response.headers["cache-control"] == "no-store", address
        assert not page.all("u"), address
        for tag, attributes in page.elements:
            assert not [name for name in attributes if name == "style" or name[:2] == "on"], address
            if tag in ("script", "img"):
                assert attributes.get("src", "").startswith("/static/"), address
    for tab in ("/versions/1", "/monitoring", "/reasons", "/try"):
        text = Page(found[AT_MODEL + tab]).text
        assert MODEL in text and COLUMN in text
    assert CATEGORY in Page(found[AT_MODEL + "/versions/1"]).text
    monitoring = Page(found[AT_MODEL + "/monitoring"]).text
    assert "Champion against challenger" in monitoring
    assert ("AUC against defaults" in monitoring) == rating != ("Realised AUC" in monitoring)


def dead_ends(found):
    """The addresses whose empty state links to nowhere. A form's unanswered side needs no link."""
    return [
        address
        for address, response in found.items()
        for empty in re.findall(r'(?s)<div class="empty">.*?</div>', response.text)
        if "<a " not in empty and "appears here" not in empty
    ]


def test_a_new_installation_says_what_to_do_first(api):
    found = crawl(api, "/models")
    texts = {address: Page(response).text for address, response in found.items()}

    assert dead_ends(found) == []
    assert "No models yet" in texts["/models"]
    assert "No jobs yet" in texts["/ui/jobs"]
    assert "No decisions yet" in texts["/ui/decisions"]
    assert "Nothing has happened yet" in texts["/ui/audit"]


def test_a_model_with_no_live_version_has_all_its_pages(api, sqlite):
    store_version(sqlite, MODEL, marked_up_candidate("scorecard", rating=False))

    found = crawl(api, "/models")

    assert dead_ends(found) == []
    assert "No version is live" in Page(found[AT_MODEL]).text
    assert "No decisions by version 1 yet" in Page(found[AT_MODEL + "/monitoring"]).text


def test_a_wrong_address_gets_a_page_that_names_the_cause(loans, api):
    for address, status, cause in (
        ("/ui/nowhere", 404, "There is no page at this address"),
        ("/ui/models/other", 404, "There is no model named 'other'"),
        (loans + "/versions/9", 404, "has no version 9"),
        (loans + "/try?version=99999999999999999999", 422, "version: Input should be"),
        (loans + "/try?tried=lost", 404, "There is no decision 'lost'"),
        (loans + "/monitoring?since=2030-01-02&until=2030-01-01", 422, "is after"),
        ("/ui/decisions?since=yesterday", 422, "“From” must be a date"),
        ("/ui/decisions?id=..", 404, "There is no decision '..'"),
        ("/ui/audit?before=soon", 422, "before: Input should be a valid integer"),
    ):
        assert cause in view(api, address, status).text


def test_programs_get_json_and_see_no_page_in_the_document(api):
    assert api.get("/models").json() == {"models": []}
    assert api.get("/ui/nowhere").headers["content-type"] == "application/problem+json"
    paths = api.get("/openapi.json").json()["paths"]
    assert not [path for path in paths if path.startswith(("/ui", "/sign-in", "/docs"))]
    assert "/models/{name}/versions/{version}/report" in paths
