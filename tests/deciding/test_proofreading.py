"""Slips in a new strategy: numbers as they are written on paper, and rows that no one reaches."""

import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from riskplane.models.deciding.proofreading import check_numbers, unreachable_rows
from riskplane.models.deciding.strategy import BrokenStrategy
from riskplane.models.policy import Policy


def with_terms(*conditions, apr="1"):
    return Policy(terms=[{"when": when, "set": {"apr": apr}} for when in conditions])


def flagged(*conditions):
    return [int(warning.split()[1]) for warning in unreachable_rows(with_terms(*conditions))]


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("0.02 + 7.9 %", "0.079"),
        (".5%", "0.005"),
        ("£1,250.50", "1250.5"),
        ("7,9", "7.9"),
        ("25 000", "25000"),
        ("least(income / 2, 25,500)", "25500"),
        ("coalesce(1,000)", "1000"),
        ("income in (5,000, 6000)", "5000"),
    ],
)
def test_a_number_with_a_unit_or_separators_is_told_its_plain_form(typed, plain):
    with pytest.raises(
        BrokenStrategy, match=rf"set\.apr.*Type '.*' as {re.escape(plain)}[.,] ?(?!\d)"
    ):
        check_numbers(with_terms("true", apr=typed))


@pytest.mark.parametrize(
    "plain",
    ["a in (100,200,300)", "least(a*12,500)", "round(a/3,2)", "least(a,1,2)", "a = '25,000 5%'"],
)
def test_commas_between_numbers_are_left_alone(plain):
    assert check_numbers(with_terms("true", apr=plain)) is None


@pytest.mark.parametrize(
    ("conditions", "rows"),
    [
        (["true", "a > 1"], [2]),
        (["a > 600", "a > 700", "a >= 600", "true"], [2]),
        (["g in ('A', 'B')", "g = 'b' and a < 1", "g = 'C'"], [2]),
        (["a is null", "(a is null)", "a is not null"], [2]),
        (["false", "a > 5 and a < 3", "g = 'A' and g = 'B'", "a between -1 and 1"], [1, 2, 3]),
        (["a < 1", "b < 1", "a < 0 or b < 0", "a < 0 or b < 2"], [3]),
    ],
)
def test_a_row_that_no_one_reaches_is_flagged(conditions, rows):
    assert flagged(*conditions) == rows


_TESTS = st.builds(
    "{} {} {}".format,
    st.sampled_from("ab"),
    st.sampled_from(["<", "<=", ">", ">=", "=", "!="]),
    st.integers(-1, 1),
)
_CONDITIONS = st.lists(
    st.lists(_TESTS, min_size=1, max_size=3).map(" and ".join), min_size=1, max_size=2
)


@given(st.lists(_CONDITIONS.map(" or ".join), min_size=1, max_size=4))
def test_no_row_that_someone_reaches_is_flagged(conditions):
    in_python = [when.replace(" = ", " == ") for when in conditions]
    reached = {
        next((row for row, when in enumerate(in_python, 1) if eval(when, {"a": a, "b": b})), None)
        for a, b in itertools.product([n / 2 for n in range(-3, 4)], repeat=2)
    }
    assert reached.isdisjoint(flagged(*conditions))
