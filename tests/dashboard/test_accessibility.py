"""Every kind of page, on a desktop and on a phone: axe-core's rules, and no sideways scrolling."""

from pathlib import Path
from urllib.parse import urlsplit

import pytest
from fastapi.routing import iter_route_contexts

from riskplane.app.db.engine import url_of
from tests.dashboard.crawling import every_page
from tests.support.processes import Service

AXE = Path(__file__).parents[2] / ".venv-axe/node_modules/axe-core/axe.min.js"
WIDTHS = (1280, 390)

OPEN_THE_FOLDS = "document.querySelectorAll('details').forEach((fold) => (fold.open = true))"
# Without `preload`, axe fetches no style sheet, which the pages' policy would refuse.
FIND_VIOLATIONS = """async () => {
  const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes.length} such as ${nodes[0].html}`);
}"""


@pytest.fixture(scope="module")
def axe(needs):
    needs(AXE.exists(), "axe-core is not installed; .ci/run fetches it")
    return AXE.read_text("utf-8")


@pytest.fixture
def service(sqlite):
    with Service(url_of(sqlite), "--no-worker") as running:
        yield running


def faults_of(page, axe):
    """The browser's debugger runs axe, so the page's content security policy stays in force."""
    page.evaluate(axe)
    page.evaluate(OPEN_THE_FOLDS)
    faults = []
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        faults += [f"at {width}, {found}" for found in page.evaluate(FIND_VIOLATIONS)]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append(f"at {width}, it scrolls sideways")
    return faults


def fullest_of_each_route(app, pages):
    routes, chosen = list(iter_route_contexts(app.routes)), {}
    for address in sorted(pages, key=lambda address: len(pages[address].content)):
        path = urlsplit(address).path
        chosen[next(route.path for route in routes if route.path_regex.match(path))] = address
    return chosen.values()


def test_every_page_is_accessible_and_fits_the_screen(axe, new_page, api, sqlite):
    pages = every_page(api, sqlite, ("scorecard", "logistic"), rating=False)
    page, faults = new_page(), []

    for address in fullest_of_each_route(api.app, pages):
        assert page.goto(address).ok
        if address == "/docs":
            page.wait_for_selector(".opblock")  # A script draws this page.
        faults += [f"{page.title()}: {fault}" for fault in faults_of(page, axe)]

    assert not faults, "\n".join(faults)


def test_the_check_finds_what_a_fold_hides(axe, browser):
    with browser.new_page() as page:
        page.set_content(
            "<html lang=en><title>Faulty</title><details><summary>More</summary>"
            "<input><p style='width: 600px'>Too wide for a phone</p></details>"
        )

        assert faults_of(page, axe) == [
            "at 1280, label: 1 such as <input>",
            "at 390, label: 1 such as <input>",
            "at 390, it scrolls sideways",
        ]
