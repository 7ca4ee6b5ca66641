"""A model and a strategy that read lists of records, by every route."""

import io
import sqlite3

import pandas as pd
import polars as pl
import pytest

import riskplane
from riskplane.app.datasets.store import load_table
from riskplane.app.scoring.challenger import score_in_shadow
from riskplane.app.scoring.scorer_cache import ScorerCache
from riskplane.library import arrow
from tests.dashboard.pages import send, view
from tests.support.api import open_api, read_csv, refusal, score
from tests.support.jobs import finished_job, run_job, stored_dataset, train_once
from tests.support.strategies import POLICY, change, rule
from tests.support.trades import DERIVED, TRAINING, applicants_with_trades, as_json_lines

ROWS = applicants_with_trades()
SENT = [{name: row[name] for name in ("income", "applied", "trades")} for row in ROWS[:60]]
TRADE = {"balance": 900.1, "status": "closed", "opened": "2023-01-05", "limit": 2000}
SAFE = {"income": 80_000, "applied": "2024-05-01", "trades": [TRADE]}
PD = "probability_of_default"
VERSION = "/models/loans/versions/1"


@pytest.fixture
def api(sqlite):
    with open_api(sqlite) as api:
        train_once(sqlite, api, content=as_json_lines(ROWS), **TRAINING, promote=True)
        change(api, approve_max_pd=0.9, decline_above_pd=0.95)
        yield api


def batch(api, applicants, **more):
    body = {"model": "loans", "applicants": applicants, **more}
    return api.post("/score/batch", json=body).raise_for_status().json()["results"]


def with_trades(*trades):
    return SAFE | {"trades": [TRADE | one for one in trades]}


def trained_on(api):
    return api.get(VERSION).json()["dataset_id"]


def test_every_route_gives_the_same_bits_and_logs_the_same_list(api, tmp_path):
    change(api, rules=[rule("K1", "max(trades.limit) > 8000")])
    alone = [score(api, one).json() for one in SENT]
    expected = [(answer[PD], answer["decision"]) for answer in alone]
    frame, parquet = pl.DataFrame(SENT), io.BytesIO()
    frame.write_parquet(parquet)

    def as_arrow(given):
        content = arrow.as_stream(arrow.as_table(given))
        headers = {"Content-Type": arrow.MEDIA_TYPE}
        answer = api.post("/score/batch?model=loans", content=content, headers=headers)
        return pl.read_ipc_stream(answer.raise_for_status().content).to_dicts()

    def as_file(content):
        return read_csv(api.post("/score/file?model=loans", content=content))

    routes = [batch(api, SENT), as_arrow(frame), as_arrow(pd.DataFrame(SENT))]
    for answers in (*routes, as_file(as_json_lines(SENT)), as_file(parquet.getvalue())):
        assert [(float(one[PD]), one["decision"]) for one in answers] == expected
        for answer, applicant in zip(answers[:8], SENT, strict=False):
            decision = f"/decisions/{answer['decision_id']}"
            assert api.get(decision).json()["applicant"] == applicant
            assert api.post(f"{decision}/replay").json()["identical"]
    assert {"approve", "decline"} <= {decision for _, decision in expected}
    (file := tmp_path / "model.zip").write_bytes(
        api.get(f"{VERSION}/export?format=artifact").content
    )
    for given in (frame, pd.DataFrame(SENT)):
        assert riskplane.load(file).predict_proba(given)[:, 1].tolist() == [p for p, _ in expected]


def test_the_library_trains_the_same_model_on_a_frame(api):
    model = riskplane.train(pd.DataFrame(ROWS), **TRAINING).models["scorecard"]

    pds = model.predict_proba(pl.DataFrame(SENT))[:, 1]

    assert pds.tolist() == [answer[PD] for answer in batch(api, SENT)]


@pytest.mark.parametrize(
    ("trades", "cause"),
    [
        ([TRADE, {"balanse": 1}], "In 'trades', record 2 has the unknown field 'balanse'"),
        ([TRADE | {"balance": "lots"}], "record 1: 'balance' cannot be 'lots': it is not a number"),
        ([TRADE | {"limit": "lots"}], "record 1: 'limit' cannot be 'lots'"),
        ([TRADE | {"opened": "5/1/23"}], "'opened' cannot be '5/1/23': a date is written as"),
        ([TRADE | {"status": "x" * 1001}], "longer than the limit of 1,000 bytes"),
        ([TRADE, 5], "record 2 is not an object"),
        ([None], "record 1 is not an object"),
        ('[{"balance": 9000, "balance": 1}]', 'duplicate key "balance"'),
        (r'[{"status": "\ud800"}]', "In 'trades', the JSON is not valid"),
        (7, "'trades' cannot be 7: it must be a list of records"),
        ([TRADE] * 1001, "1,001 records are more than a list's limit of 1,000"),
    ],
)
def test_a_fault_in_a_list_is_named_and_fails_only_its_row(api, trades, cause):
    change(api, rules=[rule("K1", "max(trades.limit) > 8000")])
    applicants = [SAFE | {"trades": trades}, SAFE]

    assert cause in refusal(score(api, applicants[0]), 422)
    assert cause in batch(api, applicants)[0]["error"]
    bad, good = read_csv(api.post("/score/file?model=loans", content=as_json_lines(applicants)))
    assert bad["error"].startswith(("In 'trades'", "'trades'"))
    assert (bad["decision"], good["decision"]) == ("", "approve")


@pytest.mark.parametrize(
    ("trade", "cause"),
    [
        ({"status": "opn"}, "'trades.status' holds a category that training never saw"),
        ({"status": None}, "'trades.status' is null, which it never was in training"),
        ({"balance": -99999}, "'trades.balance' is far outside the training range"),
    ],
)
def test_a_record_unlike_any_in_training_is_never_approved(api, trade, cause):
    usual, strange = batch(api, [with_trades({}, {}), with_trades({}, trade)])

    assert (usual["decision"], usual["warnings"]) == ("approve", [])
    assert strange["decision"] == "refer"
    assert cause in strange["warnings"][0]


def test_a_policy_declares_a_list_and_its_rules_may_use_today_and_values(api):
    inputs = {"searches": "list", "searches.on": "date", "searches.by": "category"}
    inputs["searches.amount"] = {"kind": "number", "valid_range": [0, None]}
    recent = "searches.on > since and searches.by = 'pay day'"
    change(
        api,
        inputs=inputs,
        values=[{"name": "since", "expression": "today - 36500"}],
        rules=[rule("K1", f"sum(searches.amount) filter (where {recent}) > 0.3")],
    )

    def decide(*searches):
        sent = [{"on": "2024-01-01", "by": "Pay day", "amount": 0.1} | one for one in searches]
        answer = score(api, SAFE | {"searches": sent}).json()
        assert api.post(f"/decisions/{answer['decision_id']}/replay").json()["identical"]
        return " ".join([answer["decision"], *answer["warnings"]])

    assert decide() == decide({}, {"amount": 0.2}) == decide({"on": "1901-01-01", "amount": 9})
    assert (decide(), decide({}, {"amount": 0.21})) == ("approve", "decline")
    assert decide({"by": "payday"}).startswith("refer The strategy cannot use 'searches.by'")
    assert decide({"amount": -5}).startswith("refer The strategy cannot use 'searches.amount'")
    assert "since 'searches' is null" in score(api, SAFE).json()["warnings"][0]
    wrong = api.patch(POLICY, json={"rules": [rule("K1", "sum(searches.size) > 1")]})
    assert "'searches' have no field 'size'" in refusal(wrong, 422)


def test_a_policy_may_not_have_too_many_aggregates(api):
    sums = [f"count(trades) filter (where trades.limit > {n})" for n in range(201)]
    rules = [rule(f"K{n}", " + ".join(sums[n::20]) + " > 9") for n in range(20)]

    assert "pass 200 aggregates" in refusal(api.patch(POLICY, json={"rules": rules}), 422)


def test_a_policy_adds_a_field_to_the_records_of_a_versions_list(api):
    inputs = {"trades": "list", "trades.gender": "category"}
    women = rule("K1", "count(trades) filter (where trades.gender = 'f') > 0")
    before = score(api, SAFE).json()

    saved = change(api, inputs=inputs, rules=[women])

    assert "'trades.gender' is used, and is a protected field" in " ".join(saved["warnings"])
    after = score(api, with_trades({"gender": "F"})).json()
    assert (after[PD], after["rules"]) == (before[PD], ["K1"])
    assert api.post(f"/decisions/{after['decision_id']}/replay").json()["identical"]


def test_a_rule_reads_a_list_that_the_version_does_not_score(api, sqlite):
    finished_job(api, sqlite, **TRAINING | {"derived": {}}, dataset_id=trained_on(api))
    api.post("/models/loans/versions/2/promote").raise_for_status()
    draft = {"rules": [rule("K1", "count(trades) filter (where trades.status = 'open') > 1")]}
    opened = [sum(one["status"] == "open" for one in row["trades"] or ()) for row in ROWS]

    saved = change(api, **draft)

    assert saved["policy"]["inputs"]["trades.opened"] == "date"
    assert [answer["rules"] for answer in batch(api, SENT)] == [
        ["K1"] * (n > 1) for n in opened[:60]
    ]


def test_a_draft_is_simulated_on_a_data_set_and_on_the_log(api):
    batch(api, SENT)
    draft = {"rules": [rule("K1", "max(trades.limit) > 8000")]}

    for rows, source in ((ROWS, {"dataset_id": trained_on(api)}), (SENT, {"since": "2020-01-01"})):
        answer = api.post(f"{POLICY}/simulate", json={"policy": draft, **source})
        hits = sum(any(one["limit"] > 8000 for one in row["trades"] or ()) for row in rows)
        assert answer.status_code == 200, answer.text
        assert answer.json()["rules"] == {"K1": hits}


def test_the_log_gives_a_challenger_and_a_data_set_their_lists_until_an_erasure(api, sqlite):
    other = TRAINING | {"derived": {"widest": "max(trades.limit)"}}
    finished_job(api, sqlite, **other, dataset_id=trained_on(api))
    api.put("/models/loans/challenger", json={"version": 2}).raise_for_status()
    sent = [with_trades({"balance": 4242.42}), *SENT]
    answers = batch(api, sent, references=[f"A-{n}" for n in range(len(sent))])
    outcomes = [
        {"decision_id": a["decision_id"], "defaulted": n % 2} for n, a in enumerate(answers)
    ]
    api.post("/outcomes", json={"outcomes": outcomes}).raise_for_status()

    score_in_shadow(sqlite, ScorerCache(sqlite))
    made = api.post("/models/loans/datasets").raise_for_status().json()["id"]

    def sums():
        with sqlite.connect() as connection:
            lists = load_table(connection, made).frame["trades"].to_list()
        return [own and sum(trade["balance"] or 0 for trade in own) for own in lists]

    shadow = api.get(f"/decisions/{answers[0]['decision_id']}").json()["challenger"]
    assert shadow[PD] == batch(api, sent[:1], version=2)[0][PD]
    expected = [one["trades"] and sum(t["balance"] or 0 for t in one["trades"]) for one in sent]
    assert sums() == expected
    join = {"dataset_id": trained_on(api), "on": "income", "as": "more"}
    assert "made of the log" in refusal(api.post(f"/datasets/{made}/join", json=join), 409)
    api.post("/decisions/erase", json={"reference": "A-0"}).raise_for_status()
    assert sums() == expected[1:]
    assert "trades.balance" in view(api, f"/ui/datasets/{made}").text
    assert "burden" in str(view(api, f"/ui/datasets/{made}/again").controls())


def test_an_export_names_the_sums_that_it_expects_and_scores_them_alike(api):
    def export(form):
        return api.get(f"{VERSION}/export?format={form}&dialect=sqlite").raise_for_status()

    for form in ("sql", "pmml", "scorecard"):
        assert DERIVED["burden"] in export(form).text
    applicant = with_trades({"status": "open", "balance": 8000}, {})
    ready = {"income": 80_000, "lines": 2, "burden": 0.1, "since_newest": 482}
    with sqlite3.connect(":memory:") as database:
        pd.DataFrame([ready]).to_sql("applicants", database)
        [exported] = pd.read_sql(export("sql").text, database)[PD]
    database.close()
    assert exported == pytest.approx(score(api, applicant).json()[PD], rel=1e-12)
    assert "burden" in read_csv(export("test-applicants"))[0]


def test_such_a_version_is_imported_recalibrated_and_trained_with_rejects(api, sqlite):
    query = {"format": "artifact", "dataset_id": trained_on(api), "target": "bad", "bad_label": 1}
    artifact = api.get(f"{VERSION}/export?format=artifact").content
    rejects = {"dataset_id": stored_dataset(sqlite, as_json_lines(applicants_with_trades(80, 1)))}
    rejects["odds_multiplier"] = 2
    source = {"dataset_id": trained_on(api)}

    jobs = [
        api.post("/models/copy/import", params=query, content=artifact),
        api.post(f"{VERSION}/recalibrate", json=source),
        api.post("/train", json=TRAINING | source | {"name": "wider", "rejects": rejects}),
    ]

    for job in jobs:
        assert run_job(api, sqlite, job.raise_for_status().json()["id"])["status"] == "succeeded"


def test_the_pages_take_and_show_a_list(api):
    change(api, inputs={"searches": "list"}, rules=[rule("K1", "count(searches) > 1")])
    address, dataset = "/ui/models/loans", f"/ui/datasets/{trained_on(api)}"
    form = view(api, f"{address}/try").controls() | {"input.searches": '[{"by": "<b>"}, {}]'}

    tried = send(api, f"{address}/try", **form)

    assert "Because of K1" in tried.text
    [logged] = [a["href"] for a in tried.all("a") if a["href"].startswith("/ui/decisions/")]
    assert "searches: 2 records by <b>" in view(api, logged).text
    broken = send(api, f"{address}/try", 422, **form | {"input.searches": "[{"})
    assert "it must be a list of records" in broken.text
    for page in ("strategy", "versions/1", "versions/1/bins", "monitoring"):
        assert view(api, f"{address}/{page}").text
    assert DERIVED["lines"] in view(api, f"{VERSION}/report").text
    for page in ("train", "analysis"):
        assert "trades" in view(api, f"{dataset}/{page}?target=3&bad=1").text
    schema = api.get("/models/loans/schema").json()
    assert "balance" in str(schema)
