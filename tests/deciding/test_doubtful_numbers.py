"""Numbers that are scored but never approved: invalid ones, runs of nines and unknown codes."""

from functools import cache

import numpy as np
import pytest

from riskplane.models.deciding.engine import Applicants, DecisionEngine
from riskplane.models.errors import InputError
from riskplane.models.fields.contract import Contract
from riskplane.models.policy import DECISIONS, Policy
from tests.support.bureau import GOOD, bureau_candidate, bureau_rows, fit_bureau


def answer(model, **changes):
    matrix = np.array([Contract(model.schema).read(GOOD | changes)], dtype=float)
    decided = DecisionEngine(model, Policy(decline_above_pd=1)).decide(Applicants(matrix))
    return DECISIONS[decided.decision[0]], *decided.warnings.get(0, [])


@cache
def with_valid_ranges():
    return fit_bureau(bureau_rows(), valid_ranges={"score": (300, 850), "arrears": (None, 3)})


def test_a_run_of_nines_is_doubtful_and_a_slightly_larger_amount_is_not():
    model = bureau_candidate().model
    warning = "'score' looks like a code, and is outside the training range, 443 to 848."
    assert answer(model, score=999) == answer(model, score=998) == ("refer", warning)
    assert answer(model, score=860) == answer(model, score=1000) == ("approve",)


def test_a_count_back_from_today_is_doubtful_without_its_minus_sign():
    rows = [row | {"days": -40 - 7 * at} for at, row in enumerate(bureau_rows())]
    model = fit_bureau(rows, "logistic").model

    assert answer(model, days=-200) == answer(model, days=-20) == ("approve",)
    for days in (200, 0):
        decision, warning = answer(model, days=days)
        assert decision == "refer" and "'days' is far outside the training range" in warning


def test_a_number_outside_its_valid_range_is_doubtful_unless_it_is_a_special_code():
    model = with_valid_ranges().model
    warning = "'score' is outside its valid range, 300 to 850."
    for score in (299.9, 850.1, 999):
        assert answer(model, score=score) == ("refer", warning)
    for score in (300, 850, -9, None):
        assert answer(model, score=score) == ("approve",)
    assert answer(model, arrears=4)[1] == "'arrears' is outside its valid range, 3 or less."


def test_training_rows_outside_a_valid_range_are_counted():
    outside = sum(row["arrears"] > 3 for row in bureau_rows())
    [warning] = [text for text in with_valid_ranges().job_warnings if "valid range" in text]
    assert warning.startswith(f"{outside} rows have 'arrears' outside its valid range, 3 or less")


def test_the_json_schema_states_a_valid_range():
    score = Contract(with_valid_ranges().model.schema).json_schema()["properties"]["score"]
    assert score["x-valid-range"] == [300, 850]
    assert "valid range is 300 to 850" in score["description"]


def test_a_valid_range_is_for_a_number():
    with pytest.raises(InputError, match="`valid_ranges` names 'home', which is a category"):
        fit_bureau(bureau_rows(100), valid_ranges={"home": (0, 1)})


def test_a_number_that_is_a_code_is_doubtful_between_its_values():
    rows = [row | {"arrears": 10 * min(row["arrears"], 2)} for row in bureau_rows(400)]
    model = fit_bureau(rows, monotone={"arrears": [0, 20, 10]}).model
    assert answer(model, arrears=10) == ("approve",)
    assert answer(model, arrears=5) == ("refer", "'arrears' holds a code that training never saw.")


def test_codes_for_every_number_add_to_a_fields_own():
    codes = {"*": [-9, -99], "months_since": [-7], "arrears": []}
    fitted = fit_bureau(bureau_rows(400), special_codes=codes)
    found = {name: field.special_codes for name, field in fitted.model.schema.known.items()}
    assert found == {"score": (-99, -9), "arrears": (), "months_since": (-99, -9, -7), "home": ()}
    assert [text for text in fitted.job_warnings if "code" in text] == [
        "No number field has the special code -99. Is it a typo?"
    ]
