"""A service with something on every page, and a walk over all of them."""

from urllib.parse import quote, urlencode

from riskplane.app.registry.change_control import change_or_propose
from riskplane.app.scoring.challenger import score_in_shadow
from riskplane.app.scoring.scorer_cache import ScorerCache
from tests.dashboard.pages import (
    AT_MODEL,
    BROWSER,
    CATEGORY,
    COLUMN,
    MODEL,
    Page,
    marked_up_candidate,
    marked_up_rows,
    send,
)
from tests.support.loans import LABELS, RATING, as_csv, store_version


def add_a_strategy(engine):
    """With markup in every text, and a proposal that waits."""
    when = '"{}" >= 0'.format(COLUMN.replace('"', '""'))
    strategy = {
        "inputs": {CATEGORY: "category"},
        "values": [{"name": CATEGORY + "!", "expression": f"'{CATEGORY}'"}],
        "rules": [{"code": "<u>R1</u>", "when": when, "decision": "refer", "text": CATEGORY}],
        "segments": [{"name": CATEGORY, "when": when}],
        "terms": [{"set": {CATEGORY: f"'{CATEGORY}'"}}],
        "notice": {"creditor": CATEGORY},
        "experiment": {"name": "no rules", "share": 0, "policy": {"rules": []}},
    }
    with engine.begin() as connection:
        change_or_propose(connection, MODEL, strategy, CATEGORY, CATEGORY, change_control=False)
        change_or_propose(connection, MODEL, {"rules": []}, CATEGORY, CATEGORY, change_control=True)


def fill(api, engine, algorithms, rating):
    """A model with a challenger, decisions and outcomes, and a data set. Returns the last's id."""
    champion, challenger = (marked_up_candidate(key, rating=rating) for key in algorithms)
    content = as_csv(marked_up_rows())
    dataset = api.post("/datasets", params={"name": COLUMN}, content=content).json()["id"]
    labels = RATING if rating else LABELS
    store_version(engine, MODEL, champion, promote=True, dataset_id=dataset, spec=labels)
    store_version(engine, MODEL, challenger)
    api.put(f"/models/{quote(MODEL)}/challenger", json={"version": 2, "reason": CATEGORY})
    window = {"performance_window_months": 3}
    api.patch(f"/models/{quote(MODEL)}/policy", json=window).raise_for_status()
    if not rating:
        add_a_strategy(engine)
    rows = marked_up_rows(45, seed=1)
    batch = {"model": MODEL, "applicants": rows, "references": [COLUMN] * len(rows)}
    api.app.state.runtime.scorers.refresh()
    answers = api.post("/score/batch", json=batch).json()["results"]
    score_in_shadow(engine, ScorerCache(engine))
    outcomes = [
        {
            "decision_id": answer["decision_id"],
            "booked_on": "2024-01-15",
            "observed_on": "2024-06-30",
        }
        | {"defaulted_on": "2024-03-01" if number % 3 == 0 else None}
        for number, answer in enumerate(answers)
    ]
    assert api.post("/outcomes", json={"outcomes": outcomes}).status_code == 200
    assert api.post(f"/models/{quote(MODEL)}/datasets").status_code == 201
    return dataset


def add_a_sample(api, applications):
    """Return the address of a history's analysis, from which a sample has been made."""
    key = next(iter(marked_up_rows(1)[0]))
    months = [
        {COLUMN: row[key], "month": month, "late": CATEGORY if month and at % 3 == 0 else "no"}
        for at, row in enumerate(marked_up_rows())
        for month in range(4)
    ]
    history = api.post("/datasets", params={"name": COLUMN}, content=as_csv(months)).json()["id"]
    answers = {
        "loan_column": 0,
        "period_column": 1,
        "arrears_column": 2,
        "applications": applications,
    }
    answers |= {
        "means.arrears_column.2.0": 90,
        "means.arrears_column.2.1": 0,
        f"key.{applications}": 0,
    }
    address = f"/ui/datasets/{history}/history"
    assert "From a loan history" in send(api, address, **answers, bad_days=90, window_months=3).text
    return f"{address}?{urlencode(answers)}"


def crawl(api, *starts):
    """Every page that links lead to, by its address."""
    waiting, found = list(starts), {}
    while waiting:
        address = waiting.pop()
        if address in found or address.startswith(("#", "/decisions/export", "/openapi.json")):
            continue
        response = api.get(address, headers=BROWSER)
        if response.is_success and "attachment" in response.headers.get("content-disposition", ""):
            continue
        found[address] = response
        waiting += [link["href"] for link in Page(response).all("a")]
    return found


def every_page(api, engine, algorithms, rating):
    """Fill the service, and return each page's response by its address."""
    dataset = fill(api, engine, algorithms, rating)
    training = f"/ui/datasets/{dataset}/train?target=7&kind={'rating' if rating else 'default'}"
    [decision] = api.get("/decisions?limit=1").json()["decisions"]
    replay = f"/ui/decisions/{decision['decision_id']}/replay"
    analysis = f"/ui/datasets/{dataset}/analysis?target=7&bad=1"
    forecast = f"{AT_MODEL}/versions/1/forecast"
    review = f"/models/{quote(MODEL)}/periodic-review"
    return crawl(
        api,
        "/",
        "/models",
        training,
        replay,
        analysis,
        review,
        forecast,
        "/ui/webhooks",  # Its tab is hidden until a host is listed.
        add_a_sample(api, dataset),
    )
