"""The expression language, through a policy's named values."""

import datetime
import math
import random
import re
from decimal import ROUND_HALF_UP, Decimal

import numpy as np
import pytest
from dateutil.relativedelta import relativedelta

from riskplane.models.deciding.inputs import read_inputs
from riskplane.models.deciding.rules import RuleResults
from riskplane.models.deciding.strategy import BrokenStrategy, Outputs, Strategy, shown
from riskplane.models.fields.schema import Field, InputSchema
from riskplane.models.policy import Policy

SCHEMA = InputSchema(
    fields=(
        Field(
            name="owner",
            kind="category",
            nullable=True,
            example="Y",
            categories=("N", "Y"),
            flag=True,
        ),
    ),
    unscored=("sex",),
)
INPUTS = {"x": "number", "y": "number", "limit": "number", "a b": "number"}
INPUTS |= {"dealer": "category", "born": "date", "date": "date"}


def evaluate(texts, applicants, arithmetic="decimal"):
    """Each applicant's value of each expression as JSON shows it, and the bits behind them."""
    values = [{"name": f"v{at}", "expression": text} for at, text in enumerate(texts)]
    strategy = Strategy(SCHEMA, Policy(inputs=INPUTS, values=values), arithmetic=arithmetic)
    inputs, rows = (
        np.array([read_inputs(strategy.inputs, one) for one in applicants]),
        len(applicants),
    )
    outputs = Outputs(np.full(rows, 0.1), np.full(rows, 550.0), np.full(rows, 2), 20_000.0)
    bits = RuleResults(strategy, outputs, np.zeros((rows, 1)), inputs).value_cells
    named = strategy.names.values.values()
    return [[shown(*pair) for pair in zip(named, row, strict=True)] for row in bits.tolist()], bits


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("7 / 2", 3.5),
        ("1 + 2 * 3 - -4", 11),
        ("x / 49", 1),
        ("round(2.5) - round(-2.5)", 6),
        ("round(0.49999999999999994)", 0),
        ("round(1.25, 1) + round(1250, -2)", 1301.3),
        ("0 / 0 > 1", None),
        ("ln(0)", None),
        ("1e308 * 10", None),
        ("y > 1 or true", True),
        ("y > 1 and false", False),
        ("not y > 1", None),
        ("least(x, y)", None),
        ("x not in (1, y)", None),
        ("case when y > 1 then 1 else 2 end", 2),
        ("case dealer when 'b' then 'Gold' when 6 then 'Silver' end", "Silver"),
        ("dealer = ' 6.0 ' and owner = 'yes' and owner = true", True),
        ('LIMIT + "a b" + .5', 3.5),
        ("date between born and date '2026-02-28'", True),
        ("years_between(born, date)", 17),
        ("years_between(born, date + 1)", 18),
        ("date - born = days_between(born, date)", True),
        ("today + 1", "2024-10-05"),
        ("model.grade in ('c', 'D') and Model.PD < model.score", True),
        (" or ".join(f"x = {n}" for n in range(150)), True),
    ],
    ids=lambda value: str(value)[:40],
)
def test_it_means_what_an_analyst_would_expect(text, expected):
    applicant = {"x": 49, "limit": 1, "a b": "2", "dealer": 6, "owner": "y"}
    [[value]], _ = evaluate([text], [applicant | {"born": "2008-02-29", "date": "2026-02-28"}])

    assert value == expected and isinstance(value, bool) == isinstance(expected, bool)


@pytest.mark.parametrize(
    ("text", "at", "cause"),
    [
        ("x > 1 and deeler = 'a'", "deeler", "Did you mean 'dealer'"),
        ("1 + sex", "sex", "add it to the inputs"),
        ("x + dealer", "dealer", "a text, where a number is needed"),
        ("born < '2000-01-01'", "'2000", "date '2026-01-31'"),
        ("born < date '2026-02-30'", "'2026", "A date is written"),
        ("1 < 2 and model.grade <= 'C'", "model", "only numbers and dates have an order"),
        ("model.grade = 'Z'", "'Z'", "never 'Z'"),
        ("1 + sqrt(x)", "sqrt", "no function 'sqrt'"),
        ("1 + abs(x, y)", "abs", "cannot take 2"),
        ("x % 2", "%", "not part of the language"),
        ("x == 2", "==", "single ="),
        ("x > 1; drop table decisions", ";", "not part of the language"),
        ("x --y", " --", "comment"),
        ("x in (1,, 2)", ",", "missing"),
        ("x > 1 y", "y", "operator is missing"),
        ("x > 1,000", ",", "cannot be read"),
        ("dealer = 'a", "'", "not closed"),
        ("x = null", "x", "is null"),
        ("(" * 13 + "x" + ")" * 13, "(x", "limit of 12"),
        ("x" + "+x" * 900, "x", "chains more than"),
        ("x" + " " * 1_999 + "!", "!", "limit of 2,000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_refused_with_its_place(text, at, cause):
    with pytest.raises(BrokenStrategy) as refusal:
        evaluate(["1", text], [])

    [fault] = refusal.value.faults
    assert re.search(cause, fault.cause)
    assert (fault.place, fault.position) == (["values", 1, "expression"], text.index(at))


def finite(function):
    def strictly(*values):
        try:
            result = None if None in values else function(*values)
        except (ZeroDivisionError, ValueError, OverflowError):
            return None
        return None if isinstance(result, float) and not math.isfinite(result) else result

    return strictly


def months(start, end):
    """By counting, with a month whole only once its day has come round."""
    if end < start:
        return -months(end, start)
    gap = relativedelta(end.replace(day=1), start.replace(day=1))
    return 12 * gap.years + gap.months - (end.day < start.day)


def both(a, b):
    return False if a is False or b is False else None if None in (a, b) else True


def either(a, b):
    return True if a or b else None if None in (a, b) else False


def half_up(a):
    return a if abs(a) > 2**52 else float(Decimal(a).quantize(1, ROUND_HALF_UP))


AT_MOST, EQUAL = finite(lambda a, b: a <= b), finite(lambda a, b: a == b)
# For each kind: the text, the kinds of its parts (number, condition, date), and its meaning.
FORMS = {
    "n": [
        ("({} + {})", "nn", finite(lambda a, b: a + b)),
        ("({} - {})", "nn", finite(lambda a, b: a - b)),
        ("({} * {})", "nn", finite(lambda a, b: a * b)),
        ("({} / {})", "nn", finite(lambda a, b: a / b)),
        ("(- {})", "n", finite(lambda a: -a)),
        ("abs({})", "n", finite(abs)),
        ("ln({})", "n", finite(math.log)),
        ("floor({})", "n", finite(lambda a: float(math.floor(a)))),
        ("round({})", "n", finite(half_up)),
        ("least({}, {}, {})", "nnn", finite(min)),
        ("greatest({}, {})", "nn", finite(max)),
        ("coalesce({}, {})", "nn", lambda a, b: b if a is None else a),
        ("case when {} then {} else {} end", "cnn", lambda c, a, b: a if c else b),
        ("days_between({}, {})", "dd", finite(lambda a, b: float((b - a).days))),
        ("months_between({}, {})", "dd", finite(lambda a, b: float(months(a, b)))),
        ("years_between({}, {})", "dd", finite(lambda a, b: float(int(months(a, b) / 12)))),
    ],
    "c": [
        ("({} and {})", "cc", both),
        ("({} or {})", "cc", either),
        ("(not {})", "c", finite(lambda a: not a)),
        ("({} < {})", "nn", finite(lambda a, b: a < b)),
        ("({} >= {})", "nn", finite(lambda a, b: a >= b)),
        ("({} > {})", "dd", finite(lambda a, b: a > b)),
        ("({} <> {})", "nn", finite(lambda a, b: a != b)),
        ("({} is null)", "n", lambda a: a is None),
        ("({} is not null)", "d", lambda a: a is not None),
        ("({} between {} and {})", "nnn", lambda a, b, c: both(AT_MOST(b, a), AT_MOST(a, c))),
        ("({} in ({}, {}))", "nnn", lambda a, b, c: either(EQUAL(a, b), EQUAL(a, c))),
    ],
    "d": [
        ("({} + 29)", "d", finite(lambda a: a + datetime.timedelta(29))),
        ("greatest({}, {})", "dd", finite(max)),
    ],
}
LEAVES = {
    "n": {"x": "x", "y": "y", "0": 0.0, "2.5": 2.5, "49": 49.0},
    "c": {"true": True, "false": False},
    "d": {"born": "born", "date": "date", "date '2024-02-29'": datetime.date(2024, 2, 29)},
}


def generated(draw, kind, depth):
    """An expression's text, and a function of the applicant that says the same."""
    if not depth or draw.random() < 0.1:
        text, leaf = draw.choice(list(LEAVES[kind].items()))
        return text, lambda applicant: applicant.get(leaf, leaf)
    form, kinds, meaning = draw.choice(FORMS[kind])
    texts, parts = zip(*(generated(draw, part, depth - 1) for part in kinds), strict=True)
    return form.format(*texts), lambda applicant: meaning(*(part(applicant) for part in parts))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("arithmetic", "tolerance"), [("binary", 0), ("decimal", 1e-12)])
def test_it_agrees_with_plain_python_and_a_row_has_the_same_bits_alone(seed, arithmetic, tolerance):
    draw = random.Random(seed)
    texts, meanings = zip(*(generated(draw, draw.choice("nc"), 3) for _ in range(100)), strict=True)

    def number():
        any_size = draw.gauss(0, 10)
        if arithmetic == "decimal":  # Python adds eighths exactly, and so it sees their ties too.
            any_size = round(any_size * 8) / 8
        return draw.choice([None, 0.0, -0.0, 49.0, -2.5, 1e308, any_size])

    def day():
        near = datetime.date(2024, 2, 29) + datetime.timedelta(draw.randint(-3, 400))
        return draw.choice([None, near, datetime.date.fromordinal(draw.randint(690_000, 770_000))])

    applicants = [{"x": number(), "y": number(), "born": day(), "date": day()} for _ in range(140)]
    sent = [
        one | {name: one[name] and str(one[name]) for name in ("born", "date")}
        for one in applicants
    ]
    values, bits = evaluate(texts, sent, arithmetic)

    for applicant, row in zip(applicants, values, strict=True):
        for text, meaning, value in zip(texts, meanings, row, strict=True):
            meant = meaning(applicant)
            assert value == meant or value == pytest.approx(meant, tolerance, 0), (text, applicant)
    assert evaluate(texts, sent[-1:], arithmetic)[1].tobytes() == bits[-1].tobytes()


def test_any_text_is_compiled_or_refused():
    draw, outcomes = random.Random(0), []
    words = [*"()(),.+-*/=<>'\"`;:?@$[]{}\\\n\0é①", *INPUTS, "1", "1e", "0x1F", "'a'", "model.pd"]
    words += ["and", "or", "not", "in", "is", "null", "between", "case", "when", "then", "else"]
    words += ["end", "select", "cast", "interval", "as", "order by", "round", "least", "true"]
    for _ in range(3_000):
        parts = re.findall(r"'[^']*'|\w+|\S", generated(draw, draw.choice("nc"), 2)[0])
        for _ in range(draw.randint(1, 3)):
            at = draw.randrange(len(parts) + 1)
            parts[at : at + draw.randint(0, 2)] = draw.sample(words, draw.randint(0, 2))
        text = draw.choice([" ", " ", ""]).join(parts)
        try:
            evaluate([text], [{"x": 1}])
            outcomes.append("compiled")
        except BrokenStrategy as refusal:
            assert 0 <= refusal.faults[0].position <= len(text)
            outcomes.append("refused")

    assert min(map(outcomes.count, ("compiled", "refused"))) > 50
