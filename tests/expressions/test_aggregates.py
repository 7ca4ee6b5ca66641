"""count, sum, avg, min and max over lists, against pandas and exact fractions."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from riskplane.models.errors import InputError
from riskplane.models.expressions.derived import Derivation
from riskplane.models.fields.contract import Contract
from riskplane.models.fields.schema import InputSchema
from riskplane.models.roles.decision import decide_roles
from riskplane.models.sampling.table_options import TableOptions
from tests.support.loans import table_of
from tests.support.trades import applicants_with_trades, as_json_lines

ROWS = applicants_with_trades(300)
TABLE = table_of(as_json_lines(ROWS))
TRADES = pd.DataFrame(
    {"row": at, "applied": row["applied"], **trade}
    for at, row in enumerate(ROWS)
    for trade in row["trades"] or ()
)
FILTERS = {
    "": TRADES,
    "trades.status = 'OPEN'": TRADES[TRADES.status == "open"],
    "trades.opened < applied": TRADES[TRADES.opened < TRADES.applied],
    "not trades.balance > 4000": TRADES[TRADES.balance <= 4000],
    "trades.limit > avg(trades.limit)": TRADES[
        TRADES.limit > TRADES.groupby("row").limit.transform("mean")
    ],
}


def roles_of(expression, table=TABLE, **options):
    options = TableOptions(target="bad", bad_label=1, derived={"x": expression}, **options)
    return decide_roles(table, options)


def derived(expression, **options):
    """The field's values in training, which must also be those of each applicant sent alone."""
    roles = roles_of(expression, **options)
    schema = InputSchema(fields=roles.fields, sources=roles.sources)
    contract, derive, alone = Contract(schema), Derivation(schema), []
    for row in ROWS:
        sent = np.array([contract.read(contract.own_fields(row))])
        records = derive.formulas.records({"trades": [row["trades"]]})
        alone.append(derive(sent, records)[0, schema.names.index("x")])
    np.testing.assert_array_equal(roles.frame["x"].to_numpy(), alone)
    return np.array(alone)


def by_applicant(figures, empty=np.nan):
    known = [row["trades"] is not None for row in ROWS]
    return figures.reindex(range(len(ROWS)), fill_value=empty).where(known).to_numpy(float)


@pytest.mark.parametrize("condition", FILTERS)
def test_each_aggregate_equals_that_of_pandas(condition):
    kept = f" filter (where {condition})" if condition else ""
    balances = FILTERS[condition].groupby("row").balance
    expected = {
        "count(trades)": by_applicant(balances.size(), 0),
        "count(trades.balance)": by_applicant(balances.count(), 0),
        "sum(trades.balance)": by_applicant(balances.sum(), 0),
        "avg(trades.balance)": by_applicant(balances.mean()),
        "min(trades.balance)": by_applicant(balances.min()),
        "MAX(Trades.Balance)": by_applicant(balances.max()),
    }
    for aggregate, figures in expected.items():
        np.testing.assert_allclose(derived(aggregate + kept), figures, rtol=1e-14)


def test_a_sum_of_money_is_the_float_of_the_exact_sum():
    def exact(row):
        balances = (one["balance"] or 0 for one in row["trades"])
        return float(sum(Fraction(str(balance)) for balance in balances))

    sums = [np.nan if row["trades"] is None else exact(row) for row in ROWS]

    np.testing.assert_array_equal(derived("sum(trades.balance)"), sums)
    in_binary = by_applicant(TRADES.groupby("row").balance.agg(lambda own: own.sum()), 0)
    assert not np.array_equal(in_binary, sums, equal_nan=True)


def test_a_term_may_be_an_expression_or_a_date():
    usage = (TRADES.balance / TRADES.limit).groupby(TRADES.row).max()
    age = (pd.to_datetime(TRADES.applied) - pd.to_datetime(TRADES.opened)).dt.days

    np.testing.assert_allclose(derived("max(trades.balance / trades.limit)"), by_applicant(usage))
    np.testing.assert_array_equal(
        derived("applied - min(trades.opened)"), by_applicant(age.groupby(TRADES.row).max())
    )
    assert derived("trades is null").tolist() == [row["trades"] is None for row in ROWS]


def test_a_special_code_in_a_record_is_no_amount():
    others = TRADES[TRADES.limit != 9000].groupby("row").limit.sum()

    sums = derived("sum(trades.limit)", special_codes={"trades.limit": [9000]})

    np.testing.assert_array_equal(sums, by_applicant(others, 0))
    with pytest.raises(InputError, match=r"'trades\.limt', which is no number that"):
        roles_of("sum(trades.limit)", special_codes={"trades.limt": [9000]})


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("sum(trades.balanse)", "'trades' have no field 'balanse'. Did you mean 'balance'?"),
        ("trades.balance", "Put it in count, sum"),
        ("trades + 1", "This is a list. Try count(trades)"),
        ("sum(trades)", "This is a list"),
        ("sum(trades.status)", "This is a text, where a number is needed"),
        ("max(trades.status)", "only numbers and dates have an order"),
        ("sum(income)", "reads no list"),
        ("count(trades.balance > 0)", "put it in: filter (where"),
        ("min(income, 5)", "To compare values, use least"),
        ("count(trades) filter (trades.balance > 0)", "A filter is written as"),
        ("count(trades) filter (where trades.balance)", "where a condition is needed"),
        ("abs(income) filter (where income > 0)", "may follow count, sum"),
        ("count(trades) filter (where trades.status = 'opn')", "'trades.status' with 'opn'"),
        ("count(trades) filter (where bad = 1)", "'bad', which is the target"),
    ],
)
def test_a_mistake_is_named(expression, cause):
    with pytest.raises(InputError) as refusal:
        roles_of(expression)
    assert cause in str(refusal.value)


@pytest.mark.parametrize("option", [{"group_column": "trades"}, {"roles": {"trades": "category"}}])
def test_only_a_derived_field_can_use_a_list(option):
    with pytest.raises(InputError, match="'trades', which is a list of records"):
        roles_of("count(trades)", **option)


@pytest.mark.parametrize("name", ["gender", "holder"])
def test_a_protected_field_of_the_records_is_refused_or_pointed_out(name):
    rows = [
        row | {"trades": [{name: ["male", "female"][n % 2]}] * (n % 3)}
        for n, row in enumerate(ROWS)
    ]
    table, women = table_of(as_json_lines(rows)), f"trades.{name} = 'female'"

    with pytest.raises(InputError, match=f"'trades.{name}', which seems protected"):
        roles_of(f"count(trades) filter (where {women})", table)
    allowed = roles_of(f"count(trades) filter (where {women})", table, protected=[])
    assert any(f"'trades.{name}' may be protected" in text for text in allowed.warnings)
    assert "x" in [field.name for field in roles_of("count(trades)", table).fields]
