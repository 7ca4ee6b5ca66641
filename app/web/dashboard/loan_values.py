"""Ready-made values for a loan's instalment, loss, profit and price."""

from collections.abc import Sequence
from string import Formatter

from riskplane.app.common.errors import Invalid
from riskplane.app.web.dashboard.conditions import BUILT_IN_SOURCE, Name
from riskplane.app.web.dashboard.formats import typed
from riskplane.app.web.dashboard.forms import Form
from riskplane.app.web.dashboard.policy_form import share
from riskplane.models.deciding.strategy import MONEY
from riskplane.models.parsing.column_names import names_an_identifier, protected_basis
from riskplane.models.policy import Policy

LABELS = {
    "loan_amount": "Amount",
    "loan_term": "Term in months",
    "loan_apr": "APR (%)",
    "loan_lgd": "Loss given default (%)",
    "loan_funding": "Funding rate (%)",
    "loan_margin": "Margin (%)",
}
TITLES = {
    "instalment": "Instalment",
    "lifetime_loss": "Lifetime loss",
    "profit": "Profit",
    "price": "Break-even rate plus the margin",
}
_FORMULAS = {
    "instalment": "round(payment({amount}, {apr}, {term}), 2)",
    "lifetime_loss": "round(expected_loss({amount}, {apr}, {term}, {lgd}), 2)",
    "profit": "round(expected_profit({amount}, {apr}, {term}, {lgd}, {funding}), 2)",
    "price": "round(break_even_apr({term}, {lgd}, {funding}) + {margin}, 4)",
    "volume": "{amount}",
}


def is_priced(policy: Policy) -> bool:
    names = {value.name for value in policy.values}.union(*(row.set for row in policy.terms))
    return not names.isdisjoint(MONEY)


def on_offer(names: Sequence[Name]) -> dict[str, str]:
    """Return the numbers that could be a loan's amount or its term, by their keys."""

    def is_of_the_person(one: Name) -> bool:
        is_a_column = one.source not in ("Value", "Input")
        is_a_key = names_an_identifier(one.name, anywhere=False)
        return is_a_column and bool(is_a_key or protected_basis(one.name))

    numbers = (one for one in names if one.kind == "number" and one.source != BUILT_IN_SOURCE)
    return {one.key: one.name for one in numbers if not is_of_the_person(one)}


def ready_made(
    wanted: str, form: Form, names: Sequence[Name], taken: Sequence[str]
) -> list[list[str]]:
    """Return the rows to add to the values: the wanted one, after any that go with it."""
    if wanted in taken:
        raise Invalid(f"There is a value called {wanted!r} already. Change it, or remove it first.")
    is_at_our_price = wanted != "price" and not form.filled("loan_apr")
    if is_at_our_price and "price" not in taken and not form.filled("loan_margin"):
        raise Invalid("`loan_apr`: give the loan's rate.")
    needed = ["price"] * is_at_our_price + ["volume"] * (wanted == "profit") + [wanted]
    return [[name, _filled(_FORMULAS[name], form, names)] for name in needed if name not in taken]


def _filled(formula: str, form: Form, names: Sequence[Name]) -> str:
    parts = [part for _, part, _, _ in Formatter().parse(formula) if part]
    return formula.format_map({part: _argument(f"loan_{part}", form, names) for part in parts})


def _argument(control: str, form: Form, names: Sequence[Name]) -> str:
    text = form.text(control).strip()
    if control == "loan_apr" and not isinstance(share(text), float):
        return text or "price"
    if control in ("loan_amount", "loan_term"):
        if chosen := next((one for one in names if one.key == text), None):
            return chosen.written
        if control == "loan_term" and text.isdecimal():
            return text
        raise Invalid(f"`{control}`: choose the name that holds it.")
    if not isinstance(fraction := share(text), float) or not 0 <= fraction <= 1:
        raise Invalid(f"`{control}`: give a percentage from 0 to 100.")
    return typed(fraction)
