from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskplane.app.web.dashboard.charts import Axis, Waterfall


@pytest.mark.parametrize(
    ("values", "unit", "labels"),
    [
        ((0, 0.6), "%", ["0%", "20%", "40%", "60%"]),
        ((0, 0.014), "%", ["0.0%", "0.5%", "1.0%", "1.5%"]),
        ((493, 529), "", ["490", "500", "510", "520", "530"]),
        ((-1500, 900), "", ["−1,500", "−1,000", "−500", "0", "500", "1,000"]),
    ],
)
def test_an_axis_is_labelled_in_round_numbers(values, unit, labels):
    assert list(Axis.covering("", values, unit).ticks.values()) == labels


@given(st.lists(st.floats(-1e6, 1e6), min_size=1))
def test_an_axis_holds_its_values_under_a_few_different_labels(values):
    axis = Axis.covering("", values)

    assert all(0 <= axis.place(value) <= 100 for value in values)
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 7


@given(st.dictionaries(st.text(), st.floats(-500, 500), min_size=1, max_size=40))
def test_a_waterfall_joins_up_and_shows_every_possible_reason_alone(points):
    waterfall = Waterfall.of({"base_score": 600, "contributions": points}, {})

    steps = waterfall.steps
    assert steps[0].start == 600 and all(a.end == b.start for a, b in pairwise(steps))
    assert steps[-1].end == pytest.approx(600 + sum(points.values()), abs=1e-6)
    assert all(0 <= waterfall.place(step.end) <= 100 for step in steps)
    costliest = [name for name in sorted(points, key=points.get)[:4] if points[name] < 0]
    assert [step.fields for step in steps[: len(costliest)]] == [[name] for name in costliest]
