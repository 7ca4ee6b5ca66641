"""Loans on counter-offers: booking them, and what monitoring and training again make of them."""

from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from riskplane.app import monitoring
from riskplane.app.datasets.store import load_table
from riskplane.app.db.tables import now
from riskplane.models.policy import Policy
from tests.dashboard.pages import send, view
from tests.loans.test_live_book import BOOKED, open_book
from tests.support.api import refusal, score
from tests.support.loans import RISKY, SAFE
from tests.support.offers import HONEST, OFFERS, applicants, store_fraud_model

STRETCHED = SAFE | HONEST | {"income": 40_000, "arrears": 1, "usage": 80.0}
SEEN = BOOKED | {"observed_on": "2024-12-31"}


def offering(engine):
    store_fraud_model(engine)
    for book in open_book(engine):
        book.define(**OFFERS)
        yield book


@pytest.fixture
def book(sqlite):
    yield from offering(sqlite)


@pytest.fixture
def either_book(engine):
    yield from offering(engine)


def countered(book, reference="a", overridden=False):
    answer = score(book.api, STRETCHED, reference=reference).json()
    assert answer["counteroffer"]
    if overridden:
        verdict = {"decision": "approve", "reason": "Known to us"}
        book.api.post(f"/decisions/{answer['decision_id']}/review", json=verdict).raise_for_status()
    return answer


def grade_of(pd):
    return next(grade.name for grade in Policy().grades if pd <= grade.max_pd)


def test_only_an_offer_that_stands_can_be_booked(book):
    alone, both = (countered(book, name, name == "b")["decision_id"] for name in "ab")
    plain = score(book.api, RISKY | HONEST | {"rent": 9_000}).json()["decision_id"]
    approved = score(book.api, SAFE | HONEST).json()["decision_id"]

    assert "is a decline" in refusal(book.book(plain, offer="counteroffer"), 409)
    assert "no counter-offer" in refusal(book.book(approved, offer="counteroffer"), 409)
    assert "was declined" in refusal(book.book(alone, offer="request"), 409)
    assert "reviewer also approved" in refusal(book.book(both), 409)
    for _ in range(2):
        assert book.book(alone).json()["booking"]["offer"] == "counteroffer"
    assert "Offer taken" in view(book.api, f"/ui/decisions/{both}").text
    page = send(book.api, f"/ui/decisions/{both}/booking", **BOOKED, offer="counteroffer")
    assert "was made on the counter-offer" in page.text
    assert "already booked" in refusal(book.book(both, offer="request"), 409)


def test_a_corrected_offer_moves_the_loans_pd_grade_and_route(either_book):
    book, answer = either_book, countered(either_book, overridden=True)
    pds = {"request": answer, "counteroffer": answer["counteroffer"]}
    routes = {"request": "low_side_overrides", "counteroffer": "counteroffers_taken"}
    assert "give its `offer`" in refusal(book.post(SEEN), 422)
    book.report(SEEN | {"offer": "request"})

    for offer in ("counteroffer", "request"):
        monitoring.catch_up(book.engine)
        refusal(book.book(answer["decision_id"], offer=offer), 409)
        book.book(answer["decision_id"], offer=offer, correct=True).raise_for_status()

        report, pd = book.read("monitoring"), pds[offer]["probability_of_default"]
        [tested], [vintage] = report["performance"]["grades"], book.read("vintages")["grades"]
        assert tested["mean_pd"] == pytest.approx(pd)
        assert tested["grade"] == vintage["grade"] == grade_of(pd)
        outcomes = {name: report["reviews"][route]["outcomes"] for name, route in routes.items()}
        assert outcomes == dict.fromkeys(routes, 0) | {offer: 1}
        assert report["booked"] + report["counteroffers_taken"] == 1


def test_an_extract_names_the_offer_and_only_a_correction_changes_it(book):
    countered(book), countered(book, "b", overridden=True), countered(book, "c")
    head = "reference,booked_on,observed_on,days_past_due,Offer\n"

    def upload(offers, **query):
        rows = (f"{name},2024-01-15,2024-12-31,0,{offer}\n" for name, offer in offers.items())
        return book.upload(head + "".join(rows), **query)

    def taken():
        return [book.record(name)["offer_taken"] for name in "abc"]

    assert "'Spring'" in refusal(upload({"a": "request", "b": "Spring"}), 422)
    warnings = upload({"a": "", "b": "Counter-offer ", "c": "request"}).json()["warnings"]
    assert [text.split(": ")[-1] for text in warnings] == ["'c'.", "'a'."]
    assert "keep another" in upload({"b": "request"}).json()["warnings"][0]
    assert "'Offer'" in upload({"b": "Spring"}).json()["warnings"][0]
    assert taken() == ["counteroffer", "counteroffer", "request"]

    upload({"b": "request"}, correct=True).raise_for_status()
    assert taken() == ["counteroffer", "request", "request"]


@pytest.mark.parametrize("overridden", [False, True])
def test_a_corrected_outcome_keeps_the_offer_that_was_booked(book, overridden):
    answer = countered(book, overridden=overridden)
    book.book(answer["decision_id"], offer="counteroffer").raise_for_status()
    extract = "reference,booked_on,observed_on,days_past_due,offer\n"

    corrected = book.upload(extract + "a,2024-01-15,2024-12-31,0,request\n", correct=True).json()

    assert corrected["recorded"] == 1
    assert "correct the booking" in " ".join(corrected["warnings"])
    assert book.record("a")["offer_taken"] == "counteroffer"


def test_a_counteroffers_outcome_is_not_the_requests(either_book):
    book, days = either_book, {"since": str(now().date())}
    version = "/models/loans/versions/1/"
    countered(book)
    book.report({"defaulted": True})
    assert "counter-offer" in refusal(book.api.post(version + "recalibrate", json=days), 422)
    for name in "bc":
        countered(book, name)
        book.report({"defaulted": name == "b", "offer": "request"}, [name])

    def simulate(**options):
        wanted = days | options | {"policy": {"approve_max_pd": 1, "decline_above_pd": 1}}
        return book.api.post("/models/loans/policy/simulate", json=wanted).json()

    simulated, validated = simulate(), book.api.post(version + "validate", json=days).json()
    swapped_in = simulated["books"]["swapped_in"]
    assert [swapped_in[name] for name in ("rows", "outcomes", "bad_rate")] == [3, 2, 0.5]
    assert validated["default_rate"] == 0.5
    for answer in simulated, validated:
        assert any("counter-offer" in text for text in answer["warnings"])
    weighted = simulate(population_default_rate=0.1)["books"]["swapped_in"]
    assert weighted["bad_rate"] == pytest.approx(0.1)


def test_an_experiment_counts_no_loan_for_a_declined_request(book):
    book.define(experiment={"name": "trial", "share": 0, "policy": {}})
    for name, offer in {"a": "counteroffer", "b": "request"}.items():
        countered(book, name)
        book.report({"defaulted": offer == "request", "offer": offer}, [name])

    control = book.read("experiments/trial")["arms"]["control"]
    assert [control[name] for name in ("booked", "outcomes", "defaults")] == [1, 1, 0]


def test_monitoring_and_training_again_follow_the_loans_that_were_made(either_book):
    book, rows = either_book, applicants(300)
    sent = [{name: row[name] for name in STRETCHED} for row in rows]
    batch = {"model": "loans", "applicants": sent, "references": [*map(str, range(300))]}
    answers = book.api.post("/score/batch", json=batch).json()["results"]
    monitoring.catch_up(book.engine)
    offers = [one for one in answers if one["counteroffer"]]
    loans = [one for one in answers if one["decision"] == "approve" or one in offers[::2]]
    for at, one in enumerate(loans):
        one["bad"] = at % 4 == 0
    for bad in (True, False):
        theirs = [one["reference"] for one in loans if one["bad"] == bad]
        book.report(SEEN | {"defaulted_on": "2024-03-01" if bad else None}, theirs)
    monitoring.catch_up(book.engine)
    book.erase(reference=(gone := offers[0])["reference"])
    book.book(offers[1]["decision_id"]).raise_for_status()
    loans.remove(gone)

    report = book.read("monitoring")
    pds = [(one["counteroffer"] or one)["probability_of_default"] for one in loans]
    tested, grades = report["performance"], Counter(map(grade_of, pds))
    assert (report["counteroffers"], report["booked"]) == (len(offers) - 1, 0)
    assert report["counteroffers_taken"] == len(offers[::2]) > 10
    assert report["reviews"]["low_side_overrides"]["outcomes"] == 0
    assert tested["mean_pd"] == pytest.approx(np.mean(pds))
    assert tested["auc"] == pytest.approx(roc_auc_score([one["bad"] for one in loans], pds))
    assert {one["grade"]: one["outcomes"] for one in tested["grades"]} == grades
    assert {one["grade"]: one["loans"] for one in book.read("vintages")["grades"]} == grades
    asked = Counter(one["grade"] for one in answers if one is not gone)
    assert +Counter({one["grade"]: one["decisions"] for one in report["grades"]}) == asked
    for page in "/ui/models/loans/monitoring", "/models/loans/periodic-review":
        assert "took the counter-offer" in book.api.get(page).text

    made = book.api.post("/models/loans/datasets", json={}).raise_for_status().json()
    with book.engine.connect() as connection:
        table = load_table(connection, made["id"]).frame
    changes = [(one["counteroffer"] or {}).get("changes", {}) for one in loans]
    lent = [sent[int(one["reference"])] | own for one, own in zip(loans, changes, strict=True)]
    assert table["usage"].to_list() == [float(str(one["usage"]).rstrip("%")) for one in lent]
    assert table["product"].to_list() == [one["product"] for one in lent]
    declined = sum(one["decision"] == "decline" for one in answers)
    assert made["declined"]["rows"] == declined - len(offers[::2]) - 1
