"""Every function of the language: its name, its arguments, and the steps that it compiles to.

The parser, the type checker and the Strategy page's help all read `FUNCTIONS`. A function that is
built from existing operations needs only an entry there and a mention in
`docs/reference/expressions.md`. A new operation also needs its arithmetic in `machine.py`. SQL and
PMML refuse a function by name until `exporting/derived_fields.py` has a formula for each of its
operations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from riskplane.models.expressions import loans
from riskplane.models.expressions.machine import Op
from riskplane.models.expressions.steps import Steps, Value, shared_kind

Parameter = Literal["number", "date", "decimal places"]
"""The type of one argument. Decimal places are a literal, and are passed on as an `int`."""

Variadic = Literal["any kind", "numbers or dates"]
"""The type of two or more arguments that are all of one kind."""


@dataclass(frozen=True)
class Function:
    example: str
    """A call as the help shows it, which begins with the function's name."""
    topic: str
    parameters: tuple[Parameter, ...] | Variadic
    compile: Callable[..., Value]
    """Takes the `Steps` and the checked arguments, and returns the result."""
    optional: int = 0
    """How many of the last arguments may be left out."""
    needs_curves: bool = False
    """Whether it reads the version's curves. The PD is then passed before its arguments."""

    @property
    def name(self) -> str:
        return self.example.partition("(")[0]

    def takes(self, arguments: int) -> bool:
        if isinstance(self.parameters, str):
            return arguments > 1
        return 0 <= len(self.parameters) - arguments <= self.optional


def _operation(op: Op) -> Callable[..., Value]:
    return lambda steps, *arguments: steps.apply(op, "number", *arguments)


def _folded(op: Op) -> Callable[..., Value]:
    return lambda steps, *arguments: steps.fold(op, shared_kind(arguments), arguments)


def _round(steps: Steps, number: Value, places: int | None = None) -> Value:
    if places is None:
        return steps.apply(Op.ROUND, "number", number)
    # round(x, n) = round(x 10^n) / 10^n. A negative n divides first, so that the scale is whole.
    scale = steps.constant(10.0 ** abs(places))
    there, back = (Op.MULTIPLY, Op.DIVIDE) if places >= 0 else (Op.DIVIDE, Op.MULTIPLY)
    whole = steps.apply(Op.ROUND, "number", steps.apply(there, "number", number, scale))
    return steps.apply(back, "number", whole, scale)


def _ceil(steps: Steps, number: Value) -> Value:
    # ceil(x) = -floor(-x)
    return steps.negative(steps.apply(Op.FLOOR, "number", steps.negative(number)))


def _days(steps: Steps, start: Value, end: Value) -> Value:
    return steps.apply(Op.SUBTRACT, "number", end, start)


def _periods(months: int) -> Callable[..., Value]:
    return lambda steps, *dates: steps.apply(Op.MONTHS, "number", *dates, steps.constant(months))


def _of_a_loan(example: str, compile: Callable[..., Value], needs_curves: bool = True) -> Function:
    number: Parameter = "number"
    parameters = (number,) * (example.count(",") + 1)
    return Function(example, _LOANS, parameters, compile, needs_curves=needs_curves)


_LOANS = "Loans"
FUNCTIONS = {
    function.name: function
    for function in (
        Function("least(a, b)", "Arithmetic", "numbers or dates", _folded(Op.LEAST)),
        Function("greatest(a, b)", "Arithmetic", "numbers or dates", _folded(Op.GREATEST)),
        Function("abs(a)", "Arithmetic", ("number",), _operation(Op.ABS)),
        Function("round(a, 2)", "Arithmetic", ("number", "decimal places"), _round, optional=1),
        Function("floor(a)", "Arithmetic", ("number",), _operation(Op.FLOOR)),
        Function("ceil(a)", "Arithmetic", ("number",), _ceil),
        Function("ln(a)", "Arithmetic", ("number",), _operation(Op.LN)),
        Function("exp(a)", "Arithmetic", ("number",), _operation(Op.EXP)),
        Function("power(a, b)", "Arithmetic", ("number", "number"), _operation(Op.POWER)),
        Function("coalesce(a, 0)", "What is not known", "any kind", _folded(Op.COALESCE)),
        Function("days_between(a, today)", "Dates", ("date", "date"), _days),
        Function("months_between(a, b)", "Dates", ("date", "date"), _periods(months=1)),
        Function("years_between(a, b)", "Dates", ("date", "date"), _periods(months=12)),
        _of_a_loan("payment(amount, apr, term)", loans.payment, needs_curves=False),
        _of_a_loan("lifetime_pd(term)", loans.lifetime_pd),
        _of_a_loan("expected_loss(amount, apr, term, lgd)", loans.expected_loss),
        _of_a_loan("expected_profit(amount, apr, term, lgd, funding_rate)", loans.expected_profit),
        _of_a_loan("break_even_apr(term, lgd, funding_rate)", loans.break_even_apr),
    )
}
OF_LOANS = frozenset(name for name, function in FUNCTIONS.items() if function.topic == _LOANS)


def examples_by_topic() -> dict[str, str]:
    """Return the language's help: the operators of each topic, and then its functions."""
    examples = {
        "Arithmetic": ["+ - * /"],
        "Comparisons": ["= <> < <= > >=", "a between 1 and 5", "a in ('x', 'y')", "and, or, not"],
        "What is not known": ["a is null", "a is not null"],
        "Choices": ["case when a > 1 then 0.05 else 0.08 end"],
        "Dates": ["date '2026-01-31'"],
        "Lists of records": [
            "count(trades), sum(trades.balance), avg, min, max",
            "count(trades) filter (where trades.status = 'open')",
        ],
    }
    for function in FUNCTIONS.values():
        examples.setdefault(function.topic, []).append(function.example)
    return {topic: ", ".join(listed) for topic, listed in examples.items()}
