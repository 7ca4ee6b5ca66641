"""Which reasons are given, and in whose words."""

from functools import cache
from itertools import product

import lightgbm
import numpy as np
import pandas as pd
import pytest

from riskplane.models import artifact, training
from riskplane.models.components.linear import LinearComponent
from riskplane.models.components.trees import TreeComponent
from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.engine import Applicants, DecisionEngine, Detail
from riskplane.models.deciding.phrasebook import default_code
from riskplane.models.encoding.encoder import EncodedColumn, Encoder
from riskplane.models.encoding.value_sets import SafestValues
from riskplane.models.fields.contract import Contract
from riskplane.models.fields.schema import Field, InputSchema
from riskplane.models.policy import DECLINE, PointsScale, Policy
from riskplane.models.specification import TrainingSpec
from riskplane.models.training.imported import evaluate_import
from tests.model_import.files import imported
from tests.support.bureau import GOOD, bureau_candidate, bureau_rows
from tests.support.loans import table_of

LOW = {"code": "LOW", "text": "Score too low"}
NO_FILE = {"code": "NOFILE", "text": "No file"}


def decide(model, applicants, reasons=None, cutoff=0.0):
    """Each applicant's reasons and points by field. By default everyone is declined."""
    engine = DecisionEngine(model, Policy(decline_above_pd=cutoff, reasons=reasons or {}))
    matrix = np.array(list(map(Contract(model.schema).read, applicants)), dtype=float)
    decided = engine.decide(Applicants(matrix), Detail.CONTRIBUTIONS)
    points = engine.points(decided.contributions).tolist()
    return [
        (decided.reasons[row], dict(zip(model.schema.names, own, strict=True)))
        for row, own in enumerate(points)
    ]


def reasons_of(changes, reasons=None, **options):
    return decide(bureau_candidate().model, [GOOD | changes], reasons, **options)[0][0]


@pytest.mark.parametrize("algorithm", ["logistic", "scorecard"])
def test_a_field_at_its_best_value_is_never_a_reason(algorithm):
    trained = bureau_candidate(algorithm).model
    stored = artifact.dump(trained, {})
    model, rows = artifact.load(stored, artifact.checksum(stored)), bureau_rows(400, seed=1)
    best = {("arrears", 0), ("months_since", -7), ("home", "own")}

    def cited(model):
        return {
            (reason["field"], row.get(reason["field"]))
            for row, (reasons, _) in zip(rows, decide(model, rows), strict=True)
            for reason in reasons
        }

    assert cited(model) & (best | {("home", "rent")}) == {("home", "rent")}
    # Turned round, the model's best values are the other ones.
    backwards = cited(trained.rescaled(-1.0, 0.0))
    assert backwards >= best and ("home", "rent") not in backwards


def card_of_a_valley():
    """Usage of 0 is worst of all, though risk mostly rises with usage. Late payments cost less."""
    fields = [
        Field(name=name, kind="number", nullable=False, example=1, minimum=0, maximum=most)
        for name, most in (("usage", 100), ("late", 3))
    ]
    columns = [
        EncodedColumn(0, "steps", np.array([1.0, 30, 70]), np.array([0.0, 65, 48, 25]), 0),
        EncodedColumn(1, "steps", np.array([1.0, 2]), np.array([15.0, 2, -15]), 0),
    ]
    weights = np.full((2, 1), -1 / PointsScale().factor)
    component = LinearComponent(Encoder(columns), weights, np.array([44.0, 5.0]))
    stored = {name: SafestValues(best=0, ranges=[(None, 0)]) for name in ("usage", "late")}
    return CreditModel(InputSchema(fields=fields), [component], np.zeros(1), safest=stored)


def test_best_values_that_a_version_stored_do_not_hide_what_cost_points():
    applicants = [{"usage": 0, "late": late} for late in (0, 1)] + [{"usage": 50, "late": 0}]
    told = [
        [(reason["field"], reason["points"]) for reason in reasons]
        for reasons, _ in decide(card_of_a_valley(), applicants)
    ]
    assert told == [[("usage", -44)], [("usage", -44), ("late", -3)], [("usage", 4)]]


def test_the_bin_that_an_imported_card_punishes_comes_first_whatever_the_rows_suggest():
    """In the rows, risk rises with usage. The card gives a usage of 0 its fewest points."""
    card = (
        'variable,bin,points\nbasepoints,,500\nusage,"[-inf,1)",0\nusage,"[1,40)",60\n'
        'usage,"[40,inf)",35\nlate,"[-inf,1)",10\nlate,"[1,inf)",0\n'
    )
    rows = pd.DataFrame({"usage": [*range(100)] * 6, "late": [0] * 300 + [1] * 300})
    rows["bad"] = (rows.index * 37 % 101 < rows["usage"] / 2 + 10 * rows["late"]).astype(int)
    model = evaluate_import(imported("scorecard", card, rows), "").model

    decided = decide(model, [{"usage": 0, "late": late} for late in (0, 1)])

    cited = [[reason["field"] for reason in reasons] for reasons, _ in decided]
    assert cited == [["usage"], ["usage", "late"]]


def test_a_boosters_field_is_excused_only_if_no_other_value_would_score_better():
    """Usage helps or harms by the kind of account, so no value of it is best for everyone."""
    random = np.random.default_rng(0)
    matrix = np.column_stack([random.integers(0, most, 3_000) for most in (8, 5, 4)]).astype(float)
    usage, kind, late = matrix.T
    risk = np.where(kind == 2, 4 - usage, usage / 2) + late * (usage > 2)
    options = {"objective": "regression", "num_leaves": 12, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(options, lightgbm.Dataset(matrix, risk), 40)
    names, nothing = ("usage", "kind", "late"), np.empty(0)
    fields = [
        Field(name=name, kind="number", nullable=False, example=1, minimum=0, maximum=own.max())
        for name, own in zip(names, matrix.T, strict=True)
    ]
    encoder = Encoder([EncodedColumn(at, "identity", nothing, nothing, np.nan) for at in range(3)])
    model = CreditModel(
        InputSchema(fields=fields), [TreeComponent.build(encoder, booster)], np.zeros(1)
    )
    grid = np.array(list(product(range(8), range(5), range(4))), dtype=float)
    risks = booster.predict(grid).reshape(8, 5, 4)
    rooms = [(risks - risks.min(axis, keepdims=True)).ravel() for axis in range(3)]

    decided = decide(model, [dict(zip(names, row, strict=True)) for row in grid.tolist()])

    checked = 0
    for row, (reasons, points) in enumerate(decided):
        cited = [reason["field"] for reason in reasons if reason["points"] < 0]
        for name, room in zip(names, rooms, strict=True):
            if points[name] < -0.5 and room[row] > 0.02:
                assert name in cited
                checked += (name, grid[row, 0]) == ("usage", 0)
        assert grid[row, 2] > 0 or "late" not in cited
    assert checked


def test_one_who_beats_the_average_everywhere_is_told_what_could_gain_most():
    model = bureau_candidate().model
    [(reasons, points)] = decide(model, [GOOD | {"score": 740}], {"score": LOW})
    assert points["score"] > 0
    assert reasons == [
        {
            "code": default_code("score"),
            "field": "score",
            "text": "score is 740, which scored less than its best value would",
            "points": round(points["score"], 4),
            "kind": "below_best",
        }
    ]


def test_one_who_is_best_everywhere_is_still_given_a_reason():
    [reason] = reasons_of({"score": 848})
    assert (reason["code"], reason["field"]) == ("CUTOFF", None)


def test_a_version_that_stored_no_best_values_has_them_too():
    trained = bureau_candidate().model
    older = CreditModel(trained.schema, trained.components, trained.intercept)
    [([reason], _)] = decide(older, [GOOD | {"score": 740}], dict.fromkeys(GOOD, LOW))
    assert reason["text"] == "score is 740, which scored less than its best value would"
    assert reason["code"] == default_code(reason["field"])


@pytest.mark.parametrize("ordinary", [LOW, {"text": "Score too low"}])
@pytest.mark.parametrize(("value", "said"), [(None, "missing"), (-9, "-9")])
def test_null_and_special_codes_never_get_the_ordinary_wording(ordinary, value, said):
    [low] = reasons_of({"score": 500}, {"score": ordinary})
    [odd] = reasons_of({"score": value}, {"score": ordinary})
    assert low["text"] == "Score too low"
    assert odd["text"] == f"score is {said}, which lowered the score"
    assert odd["code"] != low["code"]


def test_null_a_code_and_a_category_get_their_own_wording():
    wording = {
        "score": LOW | {"when_missing": {"code": "M"}, "when_value": {"-9.0": NO_FILE}},
        "home": {"code": "H", "when_value": {" RENT": {"code": "R", "text": "Rented"}}},
    }
    cases = [{"score": None}, {"score": -9}, {"home": "rent"}]
    assert [(r["code"], r["text"]) for case in cases for r in reasons_of(case, wording)] == [
        ("M", "score is missing, which lowered the score"),
        ("NOFILE", "No file"),
        ("R", "Rented"),
    ]


def test_a_value_that_stopped_an_approval_is_not_called_too_low():
    [reason] = reasons_of({"score": 999}, {"score": LOW}, cutoff=1.0)
    assert reason["text"] == "score is 999, which needs to be checked"
    assert reason["code"] != "LOW"


def test_fields_that_share_a_code_are_one_reason_whose_points_add_up():
    model, rows = bureau_candidate().model, bureau_rows(300, seed=2)
    rows = [row for row in rows if row["score"] is not None and row["months_since"] >= 0]
    codes = {"score": "A", "arrears": "A", "months_since": "B", "home": "B"}
    wording = {field: {"code": code, "text": field} for field, code in codes.items()}
    together, merged = decide(model, rows, wording), 0
    for row, (reasons, points) in zip(rows, together, strict=True):
        members = {code: [field for field in codes if codes[field] == code] for code in "AB"}
        totals = {code: sum(points[field] for field in members[code]) for code in "AB"}
        if costly := sorted((code for code in "AB" if totals[code] < 0), key=totals.get):
            merged += len(costly) == 2
            costliest = [min(members[code], key=points.get) for code in costly]
            assert [(r["code"], r["field"], r["text"]) for r in reasons] == list(
                zip(costly, costliest, costliest, strict=True)
            )
            assert [r["points"] for r in reasons] == [round(totals[code], 4) for code in costly]
        assert reasons
        assert all(points[r["field"]] < 0 > r["points"] for r in reasons if r["code"] in totals)
        assert decide(model, [row], wording)[0][0] == reasons
    assert merged > 20


@cache
def heloc(path):
    """The recommended model, of the default job's algorithms that keep their shapes."""
    table = table_of(path.read_bytes())
    spec = TrainingSpec(
        target="RiskPerformance",
        bad_label="Bad",
        special_codes={"*": [-9, -8, -7]},
        algorithms=["scorecard", "monotone_gbdt"],
    )
    candidates, leaderboard = training.train(table, spec)
    [best] = [one for one in candidates if one.report.algorithm == leaderboard.recommended]
    return best.model, table.frame


@pytest.mark.parametrize("cutoff", [1 / 6, 0.01])
def test_no_heloc_decline_cites_never_having_been_delinquent(data_dir, cutoff):
    model, frame = heloc(data_dir / "credit" / "heloc.csv")
    never = {
        "MaxDelqEver": 8,
        "MaxDelq/PublicRecLast12M": 7,
        "PercentTradesNeverDelq": 100,
        "MSinceMostRecentDelq": -7,
        "NumTrades60Ever/DerogPubRec": 0,
        "NumTrades90Ever/DerogPubRec": 0,
    }
    engine = DecisionEngine(model, Policy(decline_above_pd=cutoff))
    decided = engine.decide(Applicants(model.schema.matrix(frame)))
    assert all(decided.reasons.values())
    cited = {
        (reason["field"], frame[row, reason["field"]])
        for row, reasons in decided.reasons.items()
        for reason in reasons
        if reason["field"]
    }
    assert not cited & set(never.items())
    assert ("MaxDelqEver", 2) in cited


def test_a_heloc_applicant_with_no_file_gets_that_one_reason(data_dir):
    model, _ = heloc(data_dir / "credit" / "heloc.csv")
    wording = {name: {"when_value": {"-9": NO_FILE}} for name in model.schema.names}
    decided = DecisionEngine(model, Policy(reasons=wording)).decide(
        Applicants(np.full((1, 23), -9.0))
    )
    assert decided.decision[0] == DECLINE
    [reason] = decided.reasons[0]
    assert reason.items() >= NO_FILE.items()
    assert reason["points"] < 0
