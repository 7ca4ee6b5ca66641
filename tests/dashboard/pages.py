"""Reading pages as a person would, and a loan table whose names try to be markup."""

from functools import cache
from html.parser import HTMLParser
from urllib.parse import quote

from riskplane.models import training
from riskplane.models.specification import TrainingSpec
from tests.support.loans import LABELS, RATING, as_csv, loan_rows, short_search, table_of

BROWSER = {"Accept": "text/html"}

MODEL = "<img src=x onerror=alert(1)> \"50%\" 'a?b#c' 贷款"
COLUMN = '<script>alert("欠款 %s?#")</script>'
CATEGORY = "<u>A&amp;B</u>"
AT_MODEL = "/ui/models/" + quote(MODEL, safe="")


def marked_up_rows(count=600, seed=0):
    rows = loan_rows(count, seed)
    for row in rows:
        row[COLUMN] = row.pop("arrears")
        row["product"] = row["product"].replace("A14", CATEGORY)
    return rows


@cache
def marked_up_candidate(algorithm, rating):
    labels = RATING if rating else LABELS
    spec = TrainingSpec(**labels, algorithms=[algorithm], params=short_search([algorithm], rating))
    return training.fit(table_of(as_csv(marked_up_rows())), spec, algorithm, lambda _: None)


class Page(HTMLParser):
    def __init__(self, response, status=200):
        super().__init__()
        assert response.status_code == status, response.text
        assert response.headers["content-type"].startswith("text/html")
        self.elements, self._words = [], []
        self.feed(response.text)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_endtag(self, tag):
        if tag == "textarea":
            self.elements[-1][1].setdefault("text", "")
        if tag in ("td", "th", "dt", "dd", "li"):
            self._words.append(" ")

    def handle_data(self, data):
        self._words.append(data)
        if self.lasttag == "textarea":
            self.elements[-1][1].setdefault("text", data.removeprefix("\n"))

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    def fields(self):
        """What the inputs would send if no one touched them, by name."""
        sent = {}
        for field in self.all("input"):
            if _is_sent(field):
                sent.setdefault(field["name"], []).append(field.get("value", ""))
        return sent

    def controls(self):
        """The same with the lists and the text areas, whose line breaks a browser rewrites."""
        sent, chosen = {}, None
        for tag, attributes in self.elements:
            if tag == "input" and _is_sent(attributes):
                sent.setdefault(attributes["name"], []).append(attributes.get("value", ""))
            elif tag == "textarea":
                text = attributes.get("text", "").replace("\n", "\r\n")
                sent.setdefault(attributes["name"], []).append(text)
            elif tag == "datalist":
                chosen = None
            elif tag == "select":
                (chosen := sent.setdefault(attributes["name"], [])).append(None)
            elif tag == "option" and chosen and (chosen[-1] is None or "selected" in attributes):
                chosen[-1] = attributes["value"]
        return sent


def _is_sent(field):
    return field.get("type") not in ("checkbox", "radio") or "checked" in field


def view(api, address, status=200, **options):
    return Page(api.get(address, headers=BROWSER, **options), status)


def send(api, address, status=200, files=None, **fields):
    """Post a form, and read the page that it leads to."""
    return Page(api.post(address, data=fields, files=files, headers=BROWSER), status)
