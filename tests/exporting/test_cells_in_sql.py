"""A warehouse's cells give the service's PD, or none. Its limits are kept, or named."""

import re
from dataclasses import replace
from functools import cache

import polars as pl
import pytest
from numpy.testing import assert_allclose
from sqlglot import exp

from riskplane.models import training
from riskplane.models.errors import InputError
from riskplane.models.exporting.dialects import DIALECTS
from riskplane.models.exporting.examples import answers
from riskplane.models.exporting.formulas import Variable, call
from riskplane.models.exporting.sql import write_sql
from riskplane.models.exporting.sql_syntax import Syntax
from riskplane.models.specification import TrainingSpec
from tests.exporting.engines import SCALE, assert_agrees
from tests.support import loans

SPELLINGS = {
    "plain": str,
    "dollars": "${:,}".format,
    "euros": lambda amount: f"{amount:,},50 €".replace(",", ".", amount >= 1_000),
    "months": "{} months".format,
    "francs": lambda amount: f"CHF {amount:,}".replace(",", "'"),
}
PRODUCTS = {"A11": "Côte", "A12": "cote d'or", "A13": "A13", "A14": "Cote"}


@cache
def card(spelling="plain"):
    rows = loans.loan_rows()
    for row in rows:
        row["income"] = SPELLINGS[spelling](row["income"])
        row["usage"] = round(float(row["usage"].rstrip("%")) / 100, 2)
        row["product"] = PRODUCTS[row["product"]]
    bins = {"usage": [0.35, 0.7], "income": [30_000, 50_000]}
    spec = TrainingSpec(**loans.LABELS, algorithms=["scorecard"], bins=bins)
    return training.train(loans.table_of(loans.as_csv(rows)), spec)[0][0].model


def applicants(**columns):
    usual = loans.SAFE | {"usage": 0.2, "product": "A13"}
    return pl.DataFrame(columns).with_columns(
        pl.Series(name, [value] * len(*columns.values()))
        for name, value in usual.items()
        if name not in columns
    )


@pytest.mark.parametrize(
    ("spelling", "cells"),
    [
        ("plain", ["", " ", "n/a", "NULL", None, "52000", " 5.2e4 ", "0", "+31000."]),
        ("dollars", ["$52,000", "52,000", "31,000.50", "$1,052,000", "$ 900", "31000", "n/a"]),
        ("euros", ["52.000,50 €", "52.000", "31000,5", "900 €", "31000.5", "1.052.000", ""]),
        ("euros", ["52 000,50 €", "52\u202f000 EUR", "EUR 31.000"]),
        ("months", ["52000 months", "31000 Months", "1 month", "52 000"]),
        ("francs", ["CHF 52'000", "31’000.50", "CHF 900"]),
    ],
)
def test_a_number_in_a_text_cell_is_read_as_the_service_reads_it(database, spelling, cells):
    assert_agrees(database, card(spelling), applicants(income=cells))


def test_a_column_of_numbers_is_not_read_in_the_training_files_spelling(database):
    assert_agrees(database, card("euros"), applicants(income=[52.125, 52_125.0]))


@pytest.mark.parametrize(
    ("spelling", "cells"),
    [("plain", ["52,000", "lots", "12 months", "$52000"]), ("dollars", ["5,2", "€52,000", "5%"])],
)
def test_a_cell_that_the_service_refuses_gets_no_pd(database, spelling, cells):
    rows = applicants(income=[*cells, "90000"])

    *refused, scored = database.run(database.export(card(spelling)), rows)["probability_of_default"]

    assert refused == [None] * len(cells) and 0 < scored < 1


def test_categories_that_differ_by_an_accent_stay_apart(database):
    assert_agrees(database, card(), applicants(product=["Côte", "Cote", "COTE", "côte"]))


def test_a_four_byte_float_on_an_edge_stays_in_its_bin(database):
    rows = applicants(usage=[0.34, 0.35, 0.36, 0.69, 0.7])

    theirs = database.run(database.export(card()), rows.cast({"usage": pl.Float32}))

    ours = answers(card(), SCALE, rows)["probability_of_default"]
    assert len(set(ours)) == 3
    assert_allclose(theirs["probability_of_default"], ours, rtol=0, atol=1e-9)


@pytest.mark.parametrize("dialect", ["snowflake", "oracle"])
def test_a_database_that_stores_names_in_capitals_is_asked_for_them(dialect):
    text = write_sql(card(), SCALE, dialect, "")

    assert 'applicants."INCOME"' in text and '"income"' not in text
    assert "Our tests do not run this dialect" in text


def test_oracle_gets_no_quoted_number_and_no_list_past_its_limit():
    in_a_long_list = call("in", Variable(0), *map(float, range(2_500)))

    text = write_sql(card(), SCALE, "oracle", "")
    lists = Syntax(DIALECTS["oracle"], "rp_").formula(in_a_long_list).find_all(exp.In)

    assert sorted(len(one.expressions) for one in lists) == [500, 1_000, 1_000]
    assert (
        not re.search(r"'-?\d+\.\d+' AS BINARY_DOUBLE", text)
        and "CAST(0.35 AS BINARY_DOUBLE)" in text
    )


@pytest.mark.parametrize(
    ("dialect", "limit", "cause"),
    [
        ("bigquery", "most_characters", "characters of SQL, and BigQuery allows 20"),
        ("trino", "most_characters", "characters of SQL, and Trino allows 20"),
        ("tsql", "most_operands", "constants in one expression, and SQL Server allows 20"),
    ],
)
def test_a_query_past_the_databases_limit_is_refused_by_name(monkeypatch, dialect, limit, cause):
    assert getattr(DIALECTS[dialect], limit)
    monkeypatch.setitem(DIALECTS, dialect, replace(DIALECTS[dialect], **{limit: 20}))

    with pytest.raises(InputError, match=cause):
        write_sql(card(), SCALE, dialect, "")
