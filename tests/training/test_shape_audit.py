"""The audit of shapes, on models whose every step is known."""

from types import SimpleNamespace

import numpy as np
import pytest

from riskplane.models.fields.schema import Field, InputSchema
from riskplane.models.fields.shapes import Shape
from riskplane.models.outputs import DEFAULT
from riskplane.models.training.shape_audit import audit_shapes

RISING = Shape(shape="increasing")


def model_of(formula, *names, **details):
    fields = [
        Field(name=name, kind="number", nullable=True, example=0, **details) for name in names
    ]
    return SimpleNamespace(
        schema=InputSchema(fields=fields),
        components=(),
        output=DEFAULT,
        log_odds=lambda matrix: formula(*matrix.T)[:, None],
        contributions=lambda matrix: matrix[:, None, :],
    )


@pytest.fixture
def rows():
    """Debt from 0 to 1, and a flag that 30 of the 100 have."""
    return np.column_stack([np.linspace(0, 1, 100), np.arange(100) % 10 < 3])


def test_the_share_is_of_those_for_whom_the_field_points_the_wrong_way(rows):
    model = model_of(lambda debt, owner: debt * (1 - 3 * owner), "debt", "owner")
    shapes = {"debt": RISING, "owner": Shape(shape="decreasing")}

    audit = audit_shapes(model, shapes, rows)
    weighted = audit_shapes(model, shapes, rows, weight=1 + 6 * rows[:, 1])

    assert audit.against["debt"].share == pytest.approx(0.3)
    assert audit.against["debt"].largest_log_odds == pytest.approx(2)
    assert audit.sentence == (
        "PD can move against the shape of 1 field: 'debt' for 30% of 100 sampled applicants."
    )
    assert weighted.against["debt"].share == pytest.approx(210 / 280)


@pytest.mark.parametrize(("slope", "share"), [(-0.03, 1), (-0.01, 0)])
def test_small_steps_count_once_they_add_up_to_half_a_point(rows, slope, share):
    audit = audit_shapes(model_of(lambda debt, _: slope * debt, "a", "b"), {"a": RISING}, rows)

    assert audit.against["a"].share == share
    assert audit.against["a"].largest_log_odds == pytest.approx(-slope)


@pytest.mark.parametrize(
    ("shape", "turn", "share"), [("valley", 0.4, 0), ("valley", 0.8, 1), ("peak", 0.4, 1)]
)
def test_a_turn_must_be_where_it_is_published(rows, shape, turn, share):
    model = model_of(lambda debt, _: abs(debt - 0.4), "a", "b")

    assert (
        audit_shapes(model, {"a": Shape(shape=shape, turn=turn)}, rows).against["a"].share == share
    )


def test_null_and_special_codes_stand_apart(rows):
    rows[:20, 0], rows[20:30, 0] = -9, np.nan
    model = model_of(lambda a, _: np.where(a >= 0, a, 5), "a", "b", special_codes=(-9,))

    assert audit_shapes(model, {"a": RISING}, rows).against["a"].largest_log_odds == 0


def test_a_field_without_a_trend_has_no_wrong_way_and_a_free_one_is_not_tried(rows):
    shapes = {"a": Shape(shape="unused"), "b": Shape(shape="free")}

    audit = audit_shapes(model_of(np.add, "a", "b"), shapes, rows)

    assert (audit.against, audit.unused["a"].share) == ({}, 1)
    assert "1 field that has no real trend" in audit.sentence


def test_a_wide_table_is_audited_on_its_most_influential_fields_and_says_so():
    names = [f"x{number}" for number in range(300)]
    matrix = np.random.default_rng(0).random((40, 300)) * np.arange(1, 301)
    model = model_of(lambda *columns: -columns[-1], *names)

    audit = audit_shapes(model, dict.fromkeys(names, RISING), matrix)

    assert audit.broken == ["x299"]
    assert "100 most influential of 300" in audit.sentence
