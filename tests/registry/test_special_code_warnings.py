"""A strategy is warned of just the special codes that would have an applicant referred."""

import re

import pytest

from tests.support.api import open_api, score
from tests.support.loans import SAFE, candidate, store_version
from tests.support.pricing import train_with_curves
from tests.support.strategies import change, rule

INPUTS = {"x": {"kind": "number", "special_codes": [-9, -8]}, "y": "number"}
CODED, TWICE = "x in (-9, -8)", {"limit": "2 * x"}


def when(condition):
    return {"rules": [rule("K1", condition)]}


@pytest.mark.parametrize(
    ("strategy", "unguarded"),
    [
        (when("x > 3"), [-9, -8]),
        (when("x > 3 and x not in (-9)"), [-8]),
        (when("x > 3 and x not in (-9, -8)"), []),
        (when("y > 0 and x <> -8 and x > 3 and x <> -9"), []),
        (when("y > 0 and x > 3"), [-9, -8]),
        (when("x > 3 or x not in (-9, -8)"), [-9, -8]),
        (when("x > 3 and (y > 0 or x not in (-9, -8))"), [-9, -8]),
        (when("x = -9 or x > 3"), [-8]),
        (when("x is null or x > 3"), []),
        (when("coalesce(x, y) > 3"), []),
        (when(f"case when {CODED} then 0 else x end > 3"), []),
        (when("case when y > 0 then x else 0 end > 3"), [-9, -8]),
        (when("case when x > 0 then 1 end > 3"), [-9, -8]),
        (when("case when y > 0 then coalesce(x, 0) end > 3"), []),
        ({"terms": [{"set": TWICE}]}, [-9, -8]),
        ({"terms": [{"when": CODED, "set": {"limit": "0"}}, {"set": TWICE}]}, []),
        ({"terms": [{"when": f"not {CODED}", "set": TWICE}, {"set": {"limit": "0"}}]}, []),
    ],
)
def test_the_warning_names_the_codes_that_are_referred(sqlite, strategy, unguarded):
    store_version(sqlite, "loans", candidate(), promote=True)
    with open_api(sqlite) as api:
        warnings = change(api, decline_above_pd=1, inputs=INPUTS, **strategy)["warnings"]
        answers = {x: score(api, SAFE | {"x": x, "y": 1}).json() for x in (-9, -8)}

    named = re.findall(r"has the special codes (.*?)\.", " ".join(warnings))
    assert named == [", ".join(map(str, unguarded))] * bool(unguarded)
    assert [x for x, answer in answers.items() if answer["decision"] == "refer"] == unguarded


def test_a_code_that_leaves_the_loss_unknown_is_warned_of(sqlite):
    def warnings(amount):
        loss = {"name": "lifetime_loss", "expression": f"expected_loss({amount}, 0.1, 12, 0.5)"}
        return " ".join(change(api, inputs=INPUTS, values=[loss])["warnings"])

    with open_api(sqlite) as api:
        train_with_curves(sqlite, api)
        assert "value 'lifetime_loss', and has the special codes -9, -8" in warnings("x")
        assert "special codes" not in warnings("coalesce(x, 0)")
