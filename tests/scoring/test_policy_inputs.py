"""A policy's inputs keep to the same contract as a model's fields, by every route."""

import csv
import datetime
import io
import json

import pytest

from riskplane.app.common.limits import Limits
from riskplane.app.decisions.writing import Origin, commit
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.scoring.portfolio import Portfolio, open_portfolio
from riskplane.app.scoring.requests import PortfolioOptions
from riskplane.models.deciding.editions import EDITIONS
from tests.support.api import refusal, score
from tests.support.databases import filled_once
from tests.support.jobs import finished_job, stored_dataset
from tests.support.loans import LABELS, SAFE, as_csv, loan_rows, table_of
from tests.support.strategies import POLICY, change, rule

BUREAU = {"kind": "number", "special_codes": [-9], "valid_range": [300, 850]}
TOWN = {"kind": "category", "categories": ["Leeds", "York"]}
FLAG = {"kind": "category", "categories": ["Y", "N"]}
UNDER_AGE = "years_between(x, today) < 18"


def decline_when(api, declared, when):
    return change(api, inputs={"x": declared}, rules=[rule("K1", when)])


def in_a_batch(api, values):
    body = {"model": "loans", "applicants": [SAFE | {"x": value} for value in values]}
    answers = api.post("/score/batch", json=body).json()["results"]
    return [answer.get("decision", "error") for answer in answers]


def from_a_file(api, tmp_path, values):
    """Score the file in this process, which is quicker than the route's child."""
    (path := tmp_path / "book.csv").write_bytes(as_csv([SAFE | {"x": value} for value in values]))
    runtime, options = api.app.state.runtime, PortfolioOptions(model="loans", log=False)
    scorer = runtime.scorers.find("loans")
    with open_portfolio(path, scorer, options, ReadOptions(), Limits()) as file:
        pieces = Portfolio(runtime.engine, scorer, file, options, Origin("local", "file")).score()
        lines = csv.DictReader(io.StringIO(b"".join(piece.csv for piece in pieces).decode()))
    return [line["decision"] or "error" for line in lines]


@pytest.mark.parametrize(
    ("declared", "when", "expected"),
    [
        ("number", "x > 0.8", {"75%": "error", "4 %": "error", 0.75: "approve", 0.9: "decline"}),
        ("number", "x < 12", {"2 years": "error", 24: "approve"}),
        (
            {"kind": "number", "unit": "%"},
            "x > 80",
            {"75%": "approve", "85%": "decline", 85: "decline"},
        ),
        ("category", "x = 'Y'", {"y": "decline", "yes": "refer", True: "refer", "no": "approve"}),
        ("category", "x <> 'N'", {"n": "approve", 0: "refer", "false": "refer", "Y": "decline"}),
        ("category", "x = 'Y'", {"Y.": "refer", "Yes!": "refer", "No.": "approve"}),
        ("category", "x in ('Y', 'Pending')", {"yes": "refer", 1: "refer", "no": "approve"}),
        ("category", "x in ('F', 'G')", {"N": "approve", 0: "approve", "f.": "refer"}),
        ("category", "x = 'T'", {True: "refer", "F": "approve"}),
        (
            "category",
            "x in ('Leeds', '02134', 'Łódź')",
            dict.fromkeys(["Leeds\u200b", "Lee\xadds", "“Leeds”", "'02134", "Lodz"], "refer"),
        ),
        ("category", "coalesce(x, 'N') = 'Y'", {1: "refer", None: "approve"}),
        (FLAG, "x = 'Y'", {"yes": "decline", True: "decline", 0: "approve", "maybe": "refer"}),
        (FLAG, "coalesce(x, 'N') = 'yes'", {"yes": "refer", "no": "approve"}),
        (
            "category",
            "x in ('İzmir', '02134', 'São Paulo')",
            {
                "İZMİR": "refer",
                2134: "refer",
                "Sao-Paulo": "refer",
                "02134": "decline",
                2135: "approve",
            },
        ),
        (
            "category",
            "x in ('A', '12')",
            {"A+": "approve", "A-": "approve", "1-2": "approve", "a.": "refer"},
        ),
        (
            TOWN,
            "x = 'Leeds'",
            {" leeds": "decline", "Leeds.": "refer", "Hull": "refer", "York": "approve"},
        ),
        (TOWN, "x is null", {"Hull": "refer", "York": "approve", None: "decline"}),
        (TOWN, "income < 0", {"Hull": "refer", "York": "approve"}),
        (
            BUREAU,
            "x < 500",
            {-9: "refer", -1: "refer", 999: "refer", 300: "decline", 850: "approve"},
        ),
        (BUREAU, "x < 500 and x not in (-9)", {-9: "approve", -1: "refer", 499: "decline"}),
        (BUREAU, "x = -9", {-9: "decline", 700: "approve"}),
        (BUREAU, "x <> 700", {-9: "refer"}),
        (BUREAU, "coalesce(x, 850) < 500", {-1: "refer", None: "approve"}),
        (
            "date",
            UNDER_AGE,
            {
                "0001-01-01": "error",
                "1900-01-01": "error",
                "9999-12-31": "error",
                "1939-03-25": "approve",
            },
        ),
        (
            "category",
            "x = 'D9'",
            {"D" * 1_001: "error", "é" * 501: "error", "D" * 1_000: "approve"},
        ),
    ],
)
def test_an_input_is_read_alike_in_a_request_and_in_a_file(
    quick_api, tmp_path, declared, when, expected
):
    decline_when(quick_api, declared, when)
    assert in_a_batch(quick_api, expected) == list(expected.values())
    assert from_a_file(quick_api, tmp_path, expected) == list(expected.values())


def test_a_column_of_percentages_is_not_read_as_whole_numbers(quick_api, tmp_path):
    decline_when(quick_api, "number", "x < 0.1")
    assert from_a_file(quick_api, tmp_path, ["4%", "60%"]) == ["error", "error"]


def test_a_year_that_could_be_in_either_century_fails_its_row(quick_api, tmp_path):
    decline_when(quick_api, "date", UNDER_AGE)
    this_year = datetime.date.today().year
    ahead, far_ahead, child = (f"25/03/{(this_year + n) % 100:02}" for n in (3, 25, -5))
    assert from_a_file(quick_api, tmp_path, [ahead, "14/07/85", child]) == [
        *("error", "approve", "decline")
    ]
    assert from_a_file(quick_api, tmp_path, [far_ahead]) == ["error"]


def test_a_value_past_the_limit_is_refused_whatever_its_kind(quick_api):
    change(quick_api, inputs={"x": "category", "n": "number", "d": "date"})
    for name in ("x", "n", "d", "product"):
        refused = refusal(score(quick_api, SAFE | {name: " " * 900_000}), 422)
        assert f"'{name}'" in refused and "limit of 1,000 bytes" in refused


def test_a_referral_names_the_value_that_could_not_be_used(quick_api):
    decline_when(quick_api, BUREAU, "x < 500")
    for value, cause in ((-9, "'x' is -9, a special code"), (5, "valid range, 300 to 850")):
        answer = score(quick_api, SAFE | {"x": value}).json()
        [reason], [warning] = answer["reasons"], answer["warnings"]
        assert (reason["code"], reason["field"]) == ("UNCHECKED", "x") and cause in warning


def test_a_declaration_is_stored_published_and_checked(quick_api):
    inputs = {"bureau": BUREAU, "town": TOWN, "rent": "number"}
    assert change(quick_api, inputs=inputs)["policy"]["inputs"] == inputs
    published = quick_api.get("/models/loans/schema").json()["properties"]
    assert published["bureau"]["x-valid-range"] == [300, 850]
    assert published["town"]["examples"] == ["Leeds", "York"]
    for declared, cause in (
        ("amount", "inputs.x.kind"),
        (TOWN | {"special_codes": [1]}, "only a number has `special_codes`"),
        (BUREAU | {"valid_range": [9, 1]}, "low end above"),
        (BUREAU | {"unit": "1/2"}, "`unit` must be"),
        (TOWN | {"categories": ["N/A"]}, "read as null"),
    ):
        assert cause in refusal(quick_api.patch(POLICY, json={"inputs": {"x": declared}}), 422)
    never = {"rules": [rule("K1", "town = 'Leds'")]}
    assert "never 'Leds'" in refusal(quick_api.patch(POLICY, json=never), 422)


@filled_once
def train_with_a_code_and_a_range(sqlite, api):
    """Promote a version with a code and a range, whose file had a percentage that it left out."""
    rows = [
        row | {"arrears": -9 if at % 20 == 0 else row["arrears"], "ltv": f"{at % 90}%"}
        for at, row in enumerate(loan_rows())
    ]
    finished_job(
        api,
        sqlite,
        dataset_id=stored_dataset(sqlite, as_csv(rows)),
        **LABELS | {"exclude": ["band", "ltv"], "algorithms": ["logistic"], "promote": True},
        special_codes={"arrears": [-9]},
        valid_ranges={"years": [0, 60]},
    )


@pytest.fixture
def trained(quick_api, sqlite):
    train_with_a_code_and_a_range(sqlite, quick_api)
    change(quick_api, decline_above_pd=0.9)
    return quick_api


def test_no_rule_takes_a_fields_code_or_invalid_value_for_an_amount(trained):
    change(trained, rules=[rule("K1", "arrears < 0"), rule("K2", "years < 1")])
    for odd in ({"arrears": -9}, {"years": -1}):
        answer = score(trained, SAFE | odd).json()
        assert (answer["decision"], answer["rules"]) == ("refer", [])
    assert score(trained, SAFE | {"years": 0}).json()["rules"] == ["K2"]


def test_an_input_from_the_training_file_keeps_its_unit(trained):
    changed = change(trained, rules=[rule("K1", "ltv > 80")])
    assert changed["policy"]["inputs"] == {"ltv": {"kind": "number", "unit": "%"}}
    assert score(trained, SAFE | {"ltv": "85%"}).json()["rules"] == ["K1"]


def test_a_data_set_in_percent_is_not_taken_for_an_input_with_no_unit(trained):
    [dataset] = trained.get("/datasets").json()["datasets"]
    draft = {"inputs": {"ltv": "number"}, "rules": [rule("K1", "ltv > 0.8")]}
    body = {"policy": draft, "dataset_id": dataset["id"]}
    assert "'ltv' in '%'" in refusal(trained.post(POLICY + "/simulate", json=body), 422)
    change(trained, **draft)
    assert "another unit" in trained.get("/models/loans/cutoffs").json()["warnings"][0]


def test_an_upload_leaves_out_a_date_whose_year_is_in_doubt():
    ahead = f"25/03/{(datetime.date.today().year + 3) % 100}"
    born = [ahead, "14/07/85", "14/07/50", "31/12/9999"]
    table = table_of(as_csv([{"born": one, "ends": ahead} for one in born]))
    assert table.frame["born"].dt.year().to_list() == [None, 1985, 1950, None]
    assert (table.notes["born"].unread_cells, table.frame["ends"].null_count()) == (2, 0)


def test_a_decision_from_before_the_limits_replays_and_opens(trained, sqlite):
    inputs = {"flag": "category", "note": "category", "born": "date"}
    rules = [rule("K1", "arrears < 0"), rule("K2", "flag = 'Y'"), rule("K3", "born > today")]
    change(trained, inputs=inputs, rules=rules)
    scorer = trained.app.state.runtime.scorers.find("loans").under_edition(EDITIONS[2])
    sent = SAFE | {"arrears": -9, "flag": "yes", "note": "x" * 2_000, "born": "9999-12-31"}
    now = datetime.datetime.now(datetime.UTC)
    entries = scorer.entries([scorer.accept(sent)], [Origin("local", "api")], now)
    logged = json.loads(entries["answer"][0])
    for reason in logged["reasons"]:
        del reason["kind"]  # That edition logged none.
    commit(sqlite, entries | {"answer": [json.dumps(logged)]})

    replay = trained.post(f"/decisions/{entries['id'][0]}/replay").json()

    assert replay["identical"] and replay["replayed"]["rules"] == ["K1", "K3"]
    assert trained.get(f"/ui/decisions/{entries['id'][0]}").status_code == 200
