"""The recording's second half: other kinds of model, a priced strategy, its book and its people."""

import httpx

from tests.history.books import COLUMNS, MEANINGS, made_up_book
from tests.support import offers, pricing, trades
from tests.support.api import score
from tests.support.loans import as_csv
from tests.support.processes import finished, start_job
from tests.support.strategies import rule
from tests.workbench import test_alternatives as fairness

DEFINITION = {"bad_days": 60, "window_months": 9, "indeterminate_days": 30}
FEW_TREES = {"num_leaves": 4, "num_iterations": 20, "learning_rate": 0.2}
STRATEGY = pricing.PRICING | {
    "approve_max_pd": 0.1,
    "performance_window_months": 6,
    "bad_days": 60,
    "models": {
        "fraud": {"model": "fraud", "version": 1},
        "loss": {"model": "losses", "version": 1},
    },
    "inputs": {"searches": "list", "searches.on": "date"},
    "rules": [
        rule("F1", "fraud.pd > 0.6") | {"reasons_from": "fraud"},
        rule("K7", "count(searches) filter (where searches.on > today - 90) > 5"),
        rule("L1", "expected_loss(amount, price, term, loss.loss_rate) > 0.08 * amount"),
    ],
    "counteroffers": [{"set": {"usage": "usage / 4", "amount": "round(amount * 0.8, -2)"}}],
    "review_limits": {"underwriter": {"apr": {"most_below": 0.01}}},
}
LAYOUT = {
    "reference_column": "Case",
    "days_past_due_column": "DPD",
    "status_values": '{"Active": "open", "Paid": "closed", "Charged off": "written_off"}',
}
WHY = {"reason": "Credit committee"}


def answer(response):
    assert response.is_success, response.text
    return response.json()


def upload(api, content):
    return answer(api.post("/datasets", content=content))["id"]


def succeeded(api, job_id):
    job = finished(api, job_id)
    assert len(job["versions"]) == len(job["fits"]), job


def train(api, name, dataset, **options):
    body = {"name": name, "dataset_id": dataset, "promote": True, "algorithms": ["logistic"]}
    succeeded(api, answer(api.post("/train", json=body | options))["id"])


def train_on_lists(api):
    """A card in whole points, on a table that is joined to its records."""
    rows = [row | {"id": f"C{n}"} for n, row in enumerate(trades.applicants_with_trades(300))]
    records = [one | {"id": row["id"]} for row in rows for one in row["trades"] or ()]
    plain = [{name: row[name] for name in row if name != "trades"} for row in rows]
    join = {"dataset_id": upload(api, as_csv(records)), "on": "id", "as": "trades"}
    joined = answer(api.post(f"/datasets/{upload(api, as_csv(plain))}/join", json=join))
    train(api, "trades", joined["id"], **trades.TRAINING, whole_points=True)
    for applicant in (rows[0] | {"trades": []}, rows[0] | {"trades": None}, *rows[1:4]):
        answer(score(api, applicant, model="trades", explain=True))


def train_on_a_history(api):
    applications, history = (one.to_csv(index=False) for one in made_up_book(500, months=20))
    asked = {
        "history": COLUMNS | MEANINGS | {"dataset_id": upload(api, history)},
        "applications": {"dataset_id": upload(api, applications), "loan_column": "loan"},
        "definition": DEFINITION,
    }
    sample = answer(api.post("/samples", json=asked))
    train(api, "sampled", sample["id"], target="defaulted", bad_label=1, exclude=["booked"])
    answer(score(api, {"usage": 0.5, "income": 40}, model="sampled", explain=True))


def find_a_fairer_model(api):
    rows = fairness.applicants(2_500)
    options = fairness.OPTIONS | {"params": {}}
    train(api, "fair", upload(api, as_csv(rows)), **options)
    search = {"groups": [fairness.YOUNG], "approval_rate": 0.7, "max_auc_loss": 0.03}
    succeeded(api, answer(api.post("/models/fair/versions/1/alternatives", json=search))["id"])
    for version in (1, 2):
        answer(score(api, rows[version], model="fair", version=version, explain=True))


def train_models_to_borrow(api):
    """A fraud score from a query of the source `warehouse`, and two models of the loss rate."""
    query = {"source": "warehouse", "sql": "SELECT velocity, device, is_fraud FROM cases"}
    cases = answer(api.post("/datasets/query", json=query))
    train(api, "fraud", cases["id"], target="is_fraud", bad_label=1)
    losses = [
        {"usage": loan["usage"], "amount": loan["amount"]}
        | {"lost": round(0.6 * loan["usage"] + loan["months"] % 5 / 10, 3)}
        for loan in pricing.loans_with_terms(300)
    ]
    options = {"algorithms": ["logistic", "monotone_gbdt"], "params": {"monotone_gbdt": FEW_TREES}}
    dataset = upload(api, as_csv(losses))
    train(api, "losses", dataset, target="lost", predicts="loss_rate", **options)
    for version in (1, 2):
        answer(score(api, losses[0], model="losses", version=version, explain=True))


def apply_for_loans(api, first, count):
    others = offers.applicants(first + count)
    for number in range(first, first + count):
        applicant = pricing.loans_with_terms()[number] | {
            "velocity": others[number]["velocity"],
            "device": others[number]["device"],
            "searches": [{"on": "2020-01-31"}] * (number % 3),
        }
        body = {"model": "priced", "reference": f"P{number}", "applicant": applicant}
        answer(api.post("/score?curves=true", json=body))


def price_and_experiment(api):
    """One experiment has ended, and another still runs."""
    options = pricing.JOB | {"name": "priced", "exclude": ["term", "int_rate"], "promote": True}
    succeeded(api, start_job(api, as_csv(pricing.loans_with_terms()), **options))
    answer(api.patch("/models/priced/policy", json=STRATEGY))
    apply_for_loans(api, 0, 16)
    experiment = {"name": "bolder", "share": 0.5, "policy": {"approve_max_pd": 0.15}}
    answer(api.patch("/models/priced/policy", json={"experiment": experiment}))
    apply_for_loans(api, 16, 6)
    answer(api.post("/models/priced/experiments/bolder/end"))
    answer(api.patch("/models/priced/policy", json={"experiment": experiment | {"name": "again"}}))
    apply_for_loans(api, 22, 6)


def keep_the_book(api):
    """Bookings of both offers, monthly extracts with a back book, a correction and an erasure."""
    referral = answer(api.get("/reviews?model=priced"))["decisions"][0]["decision_id"]
    verdict = WHY | {"decision": "approve", "terms": {"apr": 0.2}, "conditions": ["A guarantor"]}
    answer(api.post(f"/decisions/{referral}/review", json=verdict))
    logged = answer(api.get("/decisions?model=priced"))["decisions"]
    taken = [one for one in logged if one["final_decision"] == "approve" or one["counteroffer"]]
    for one in taken:
        booking = {"booked_on": "2024-01-15", "loan": f"N-{one['reference']}"}
        answer(api.post(f"/decisions/{one['decision_id']}/booking", json=booking))
    references = [one["reference"] for one in taken] + ["OLD-1", "OLD-2"]
    extract = []
    for number, reference in enumerate(references):
        for month in range(2, 10):
            days = 30 * max(month - 4, 0) if number % 4 == 0 else 0
            status = "Active" if month < 9 else ("Charged off", "Paid", "Active")[min(number, 2)]
            extract.append(
                {"Case": reference, "booked_on": "2024-01-15", "observed_on": f"2024-{month:02}-28"}
                | {"DPD": days, "balance": 5_000.25 - 100 * month, "status": status}
            )
    wanted = LAYOUT | {"model": "priced", "back_book": True}
    answer(api.post("/outcomes/file", params=wanted, content=as_csv(extract)))
    outcome = {"reference": references[2], "booked_on": "2024-01-15", "observed_on": "2024-10-31"}
    for day, correct in (("2024-05-01", False), ("2024-06-01", True)):
        outcomes = [outcome | {"defaulted_on": day}]
        body = {"model": "priced", "outcomes": outcomes, "correct": correct}
        answer(api.post("/outcomes", json=body))
    answer(api.post("/models/priced/datasets"))
    answer(api.post("/decisions/erase", json={"reference": references[3]}))


def propose_changes(api, provider):
    """Someone signs in, and a key's owner approves one of their proposals. The others wait."""
    provider.add("1", email="committee@example.com", groups=["committee"])
    to_provider = api.get("/sign-in/oidc", headers={"Authorization": ""}).headers["location"]
    api.get(httpx.post(to_provider, data={"sub": "1"}).headers["location"])
    with httpx.Client(base_url=api.base_url, cookies=api.cookies, timeout=120) as person:
        api.cookies.clear()
        person.headers["Origin"] = str(api.base_url)
        first = answer(person.patch("/models/priced/policy", json=WHY | {"cost_ratio": 4}))
        answer(api.post(f"/models/priced/proposals/{first['id']}/approve", json=WHY))
        answer(person.post("/models/fair/versions/2/promote", json=WHY))
        logged = answer(api.get("/decisions?model=loans&final_decision=approve"))["decisions"]
        verdict = WHY | {"decision": "decline", "codes": ["PAYSLIPS"]}
        answer(person.post(f"/decisions/{logged[0]['decision_id']}/review", json=verdict))
    key = {"name": "night-batch", "role": "scorer", "expires_at": "2099-01-01T00:00:00Z"}
    answer(api.post("/keys", json=key))
