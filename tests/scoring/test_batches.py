"""A batch is read as columns, in JSON or Arrow, and must answer as each row would alone."""

import csv
import io
import json
import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest
import sqlalchemy as sa

from riskplane.app.db.tables import decisions
from tests.support.loans import RISKY, SAFE, as_csv

ARROW = {"Content-Type": "application/vnd.apache.arrow.stream"}
IN_JSON = ARROW | {"Accept": "application/json"}
STRATEGY = {
    "inputs": {"born": "date", "channel": "category", "asked": "number"},
    "rules": [{"code": "K1", "when": "channel = 'web'", "decision": "refer", "text": "By web"}],
    "terms": [{"set": {"apr": "0.1 + arrears / 100", "plan": "'gold'"}}],
}
ODD = [
    *(None, True, 0, -0.0, 7, 2.5, 2**53 + 1, 10**400, 1e300, float("nan"), float("inf")),
    *("12", "83.70%", " a12 ", "A14", "N/A", "abc", "x" * 1_001, "1980-05-17", [1], {"a": 1}),
]


def stream(table, **options):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def send(api, table, query="", headers=ARROW):
    content = table if isinstance(table, bytes) else stream(table)
    return api.post(f"/score/batch?model=loans&{query}", content=content, headers=headers)


def scored(api, table, query="", headers=ARROW):
    answer = send(api, table, query, headers)
    assert answer.status_code == 200, answer.text
    return pl.read_ipc_stream(answer.content)


def post(api, path, **body):
    return api.post(path, content=json.dumps({"model": "loans"} | body)).json()


def with_strategy(api):
    changed = api.patch("/models/loans/policy", json=STRATEGY)
    assert changed.status_code == 200, changed.text


def odd_applicants(count):
    draw = random.Random(0)
    names = [*SAFE, *STRATEGY["inputs"], "sex", "loan_id", "nonsense"]
    for _ in range(count):
        applicant = dict(draw.choice([SAFE, RISKY]))
        for name in draw.sample(names, draw.randrange(3)):
            applicant[name] = draw.choice(ODD)
        if draw.random() < 0.05:
            del applicant["usage"]
        yield applicant
    yield dict.fromkeys(SAFE)


@pytest.mark.parametrize("has_strategy", [False, True])
def test_each_row_is_answered_and_logged_as_it_would_be_alone(quick_api, has_strategy):
    if has_strategy:
        with_strategy(quick_api)
    applicants = list(odd_applicants(120))

    results = post(quick_api, "/score/batch", applicants=applicants)["results"]

    assert 30 < sum("error" in one for one in results) < 90
    for applicant, result in zip(applicants, results, strict=True):
        alone = post(quick_api, "/score?log=false", applicant=applicant)
        if "error" in result:
            assert alone["detail"].startswith(result["error"].removesuffix("."))
            continue
        assert result | {"decision_id": None} == alone
        record = quick_api.get(f"/decisions/{result['decision_id']}").json()
        assert record.items() >= result.items()
        for name in SAFE:
            kept, sent = record["applicant"][name], applicant[name]
            assert repr(kept) == repr(sent) or (sent and repr(float(kept)) == repr(sent))
        assert quick_api.post(f"/decisions/{result['decision_id']}/replay").json()["identical"]


def test_the_log_keeps_each_fact_once_by_every_route(quick_api, sqlite):
    post(quick_api, "/score", applicant=RISKY | {"usage": "95%"})
    post(quick_api, "/score/batch", applicants=[RISKY])
    scored(quick_api, pa.Table.from_pylist([RISKY]))
    quick_api.post("/score/file?model=loans", content=as_csv([RISKY]))

    with sqlite.connect() as connection:
        rows = connection.execute(sa.select(decisions).order_by("seq")).all()

    assert [json.loads(row.applicant) for row in rows] == [{"usage": "95%"}, {}, {}, {}]
    assert all(json.loads(row.answer).keys().isdisjoint(decisions.c.keys()) for row in rows)
    assert len({(row.inputs, row.log_odds, row.answer) for row in rows}) == 1
    records = quick_api.get("/decisions").json()["decisions"]
    assert [one["applicant"] for one in records] == [RISKY] * 3 + [RISKY | {"usage": "95%"}]


def test_an_arrow_table_comes_back_as_a_scored_file_would(quick_api):
    with_strategy(quick_api)
    rows = [
        one | {"channel": "shop", "owed": 900.0, "id": f"A-{at}"}
        for at, one in enumerate([SAFE, dict.fromkeys(SAFE), RISKY])
    ]
    query = "log=false&reference_column=id&exposure_column=owed&loss_given_default=0.5"
    file = quick_api.post(f"/score/file?model=loans&{query}", content=as_csv(rows))

    table = scored(quick_api, pa.Table.from_pylist(rows), query)

    assert table.schema["probability_of_default"] == table.schema["terms.apr"] == pl.Float64
    assert table["error"].is_null().to_list() == [True, False, True]
    assert [*csv.reader(io.StringIO(table.write_csv()))] == [*csv.reader(io.StringIO(file.text))]


def test_arrow_values_count_as_the_same_values_in_json(quick_api):
    with_strategy(quick_api)
    table = pa.table(
        {
            "income": pa.array([52_000.1, float("nan"), 1.0], pa.float32()),
            "arrears": pa.array([1, 0, 2**63 + 1], pa.uint64()),
            "usage": [Decimal("10.10"), Decimal(1), None],
            "product": pa.array(["A12", "A12", None]).dictionary_encode(),
            "years": [timedelta(hours=36), None, None],
            "born": pa.array([datetime(1980, 5, 17), None, None], pa.timestamp("ns")),
            "channel": pa.array(["web", None, "shop"], pa.string_view()),
            "loan_id": [b"never read"] * 3,
        }
    )
    names = table.column_names[:-1]
    rows = [
        (52_000.1, 1, 10.1, "A12", 1.5, "1980-05-17", "web"),
        (float("nan"), 0, 1.0, "A12", None, None, None),
        (1.0, 2**63 + 1, None, None, None, None, "shop"),
    ]
    applicants = [dict(zip(names, row, strict=True)) for row in rows]
    expected = post(quick_api, "/score/batch?log=false&explain=true", applicants=applicants)

    assert send(quick_api, table, "log=false&explain=true", IN_JSON).json() == expected
    assert "'income' cannot be nan" in expected["results"][1]["error"]
    scored(quick_api, table)
    records = quick_api.get("/decisions").json()["decisions"]
    assert [one["applicant"] for one in records] == [applicants[2], applicants[0]]


def test_an_arrow_retry_gets_its_first_answers_whatever_the_policy_is_now(quick_api):
    with_strategy(quick_api)
    table = pa.Table.from_pylist([SAFE | {"channel": "shop", "born": date(1980, 1, 1)}] * 2)
    headers = ARROW | {"Idempotency-Key": "once"}
    first = scored(quick_api, table, headers=headers)
    quick_api.patch("/models/loans/policy", json={"terms": [], "rules": [], "inputs": {}})

    assert scored(quick_api, table, headers=headers).equals(first)
    assert first["terms.plan"].to_list() == ["gold", "gold"]
    assert len(quick_api.get("/decisions").json()["decisions"]) == 2
    assert send(quick_api, table.slice(1), headers=headers).status_code == 409


def test_only_a_trial_may_leave_out_its_reasons(quick_api):
    [full] = post(quick_api, "/score/batch?log=false", applicants=[RISKY])["results"]
    [bare] = post(quick_api, "/score/batch?log=false&reasons=false", applicants=[RISKY])["results"]

    assert full["reasons"] and bare == full | {"reasons": []}
    assert post(quick_api, "/score/batch?reasons=false", applicants=[RISKY])["field"] == "reasons"


@pytest.mark.parametrize("rows", [[], [dict.fromkeys(SAFE)]])
def test_a_table_with_nothing_to_score_keeps_its_columns(quick_api, rows):
    table = scored(quick_api, pa.Table.from_pylist(rows, pa.Table.from_pylist([SAFE]).schema))

    assert table["score"].to_list() == [None] * len(rows)
    assert table["error"].to_list() == ["Every field is null."] * len(rows)


@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_a_compressed_stream_is_read(quick_api, compression):
    table = pa.Table.from_pylist([SAFE, RISKY])
    table = table.set_column(3, "product", table["product"].dictionary_encode())

    packed = scored(quick_api, stream(table, compression=compression), "log=false")

    assert packed["score"].equals(scored(quick_api, table, "log=false")["score"])


def test_a_struct_is_read_as_an_object_in_json_is(quick_api):
    quick_api.patch("/models/loans/policy", json={"inputs": {"bureau.file.hits": "number"}})
    rows = [
        SAFE | {"loan_id": {"branch": 7}, "bureau": one} for one in ({"file": {"hits": 2}}, None)
    ]

    results = send(quick_api, pa.Table.from_pylist(rows), headers=IN_JSON).json()["results"]

    records = [quick_api.get(f"/decisions/{one['decision_id']}").json() for one in results]
    assert [one["applicant"] for one in records] == [
        SAFE | {"bureau.file.hits": n} for n in (2, None)
    ]


def replaced(name, values):
    table = pa.Table.from_pylist([SAFE] * len(values))
    return table.set_column(table.column_names.index(name), name, values)


def growing_dictionary():
    words = pa.array(["x" * 1_000_000, *map(str, range(100))])
    ids = (pa.DictionaryArray.from_arrays([at], words[: at + 1]) for at in range(100))
    table = pa.concat_tables(ONE.append_column("loan_id", one) for one in ids)
    return stream(table, emit_dictionary_deltas=True)


ONE = pa.Table.from_pylist([SAFE])
PAST_A_FLOAT = pa.array([Decimal(1)], pa.decimal128(20, 0)).view(pa.decimal128(20, -400))
REFUSED = {
    "not an Arrow stream": (lambda: b'{"model": "loans"}', "", 422),
    "is not an Arrow stream": (lambda: stream(ONE)[:-30], "", 422),
    "up to 10,000 applicants": (lambda: pa.table({"income": pa.nulls(10_001)}), "", 422),
    "more than one column called 'income'": (lambda: ONE.append_column("income", [[1]]), "", 422),
    "'product', of the Arrow type binary": (lambda: replaced("product", pa.array([b"A"])), "", 422),
    "type decimal128": (lambda: replaced("usage", PAST_A_FLOAT), "", 422),
    "type timestamp": (lambda: replaced("product", pa.array([2**58], pa.timestamp("s"))), "", 422),
    "type duration": (lambda: replaced("years", pa.array([2**58], pa.duration("s"))), "", 422),
    "limit of 200 characters": (lambda: ONE.append_column("x" * 201, [[{"a": 1}]]), "", 422),
    "the table is larger": (growing_dictionary, "", 413),
    "no column 'id'": (lambda: ONE, "reference_column=id", 422),
    "Accept: application/json": (lambda: ONE, "explain=true", 422),
    "Unpacked": (
        lambda: stream(replaced("product", pa.array(["x" * 70_000_000])), compression="zstd"),
        "",
        413,
    ),
    "MAX_BATCH_BYTES": (
        lambda: replaced("product", pa.DictionaryArray.from_arrays([0] * 100, ["x" * 1_000_000])),
        "",
        413,
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_table_that_cannot_be_used_is_refused_whole(quick_api, cause):
    table, query, status = REFUSED[cause]

    answer = send(quick_api, table(), query)

    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text
    assert not quick_api.get("/decisions").json()["decisions"]
