"""Using the pages in a real browser."""

from playwright.sync_api import expect

from tests.support.loans import as_csv

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PATIENCE = 180_000  # milliseconds; it only ends a hang
PHONE = {"width": 360, "height": 740}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def unfold(page, title):
    page.locator("details:not([open]) > summary").get_by_role(
        "heading", name=title, exact=True
    ).click()


def read(page, *texts, picture=None):
    """Wait until the page has the texts. A `picture` names a screenshot in `page.pictures`."""
    for text in texts:
        expect(page.locator("main")).to_contain_text(text)
    page.wait_for_load_state()
    if picture:
        page.screenshot(path=page.pictures / f"{picture}.png", full_page=True)


def see(page, *texts):
    """The texts are on the page, and the page is no wider than a phone's screen."""
    read(page, *texts)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], page.url


def choose_file(page, rows):
    file = {"name": "loans.csv", "mimeType": "text/csv", "buffer": as_csv(rows)}
    page.get_by_label("File", exact=True).set_input_files(file)
