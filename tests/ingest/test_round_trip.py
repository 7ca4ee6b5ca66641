"""Random tables, saved in a random form, read back as the same values."""

import csv
import gzip
import io
import json
import random
from datetime import date, timedelta

import polars as pl
import pytest

from tests.ingest.saved import parquet, portfolio, read, schema_of, workbook, zipped

NAMES = ["debt[%]", "a b", "^x$", "*", "年龄", "доход", "rate", "Loan, net", "_x", "term"]
WORDS = ["none", "own", "with parents", "crédit", "租房", "a,b", "x;y", 'the "best"', "<0", "A12"]
FORMS = [",", ";", "\t", "|", " ", "xlsx", "parquet", "json lines"]


def random_table(rng):
    makers = [
        lambda: float(rng.randint(-5000, 3_000_000)),
        lambda: round(rng.uniform(-100, 20_000), 2),
        lambda: round(rng.uniform(0, 50), 2),
        lambda: rng.choice(WORDS),
        lambda: date(1990, 1, 1) + timedelta(rng.randrange(12_000)),
    ]
    rows = rng.randint(25, 60)
    table = {}
    for at, name in enumerate(rng.sample(NAMES, rng.randint(3, 8))):
        # The first column is full, so that no row is blank.
        make, gaps = rng.choice(makers), 0.15 if at else 0
        table[name] = [None if rng.random() < gaps else make() for _ in range(rows)]
    return table


def random_typist(rng, comma):
    number = rng.choice(["{:.2f}", "{:,.2f}", "{:,.2f} €", "${:,.2f}", "{:.2f}%", "{:.8e}"])
    negative = rng.choice(["-{}", "({})"])
    day = rng.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d%b%Y", "%b %d, %Y"])
    missing = rng.choice(["", "NA", "?", "NULL", "."])

    def type_out(value):
        if isinstance(value, float):
            text = number.format(abs(value)).translate(str.maketrans(".,", ",.") if comma else {})
            return negative.format(text) if value < 0 else text
        if isinstance(value, date):
            return value.strftime(day)
        return missing if value is None else value

    return type_out


def typed_rows(table, rng):
    comma = rng.random() < 0.5
    columns = [list(map(random_typist(rng, comma), column)) for column in table.values()]
    return [list(row) for row in zip(*columns, strict=True)]


def with_margins(names, rows, rng):
    above = rng.choice([[], [["Loan book"], []], [[f"X{n}" for n in range(len(names))]]])
    below = rng.choice([[], [[]], [[], ["Source: the ledger"]]])
    return [*above, names, *rows, *below]


def saved(table, form, rng):
    rows = list(zip(*table.values(), strict=True))
    if form == "parquet":
        return parquet(pl.DataFrame(table))
    if form == "json lines":
        lines = [json.dumps(dict(zip(table, row, strict=True)), default=str) for row in rows]
        return "\n".join(lines).encode()
    if form == "xlsx":
        body = rng.choice([rows, typed_rows(table, rng)])
        return workbook(loans=with_margins(list(table), body, rng))
    text = io.StringIO(rng.choice(["", "\ufeff"]), newline="")
    text.seek(0, io.SEEK_END)
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    line_end = rng.choice(["\n", "\r\n", "\r"])
    writer = csv.writer(text, delimiter=form, quoting=quoting, lineterminator=line_end)
    writer.writerows(with_margins(list(table), typed_rows(table, rng), rng))
    return text.getvalue().encode()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("form", FORMS)
def test_a_saved_table_reads_back_for_training_and_for_scoring(form, seed):
    rng = random.Random(f"{form}{seed}")
    table = random_table(rng)
    pack = rng.choice([bytes, gzip.compress, lambda content: zipped({"loans": content})])
    content = pack(saved(table, form, rng))

    imported = read(content).table
    assert imported.frame.to_dict(as_series=False) == table

    dates = [name for name, kind in imported.kinds.items() if kind == "date"]
    if len(dates) < len(table):
        _, [chunk] = portfolio(content, schema_of(content, unscored=dates))
        assert chunk.errors == {}
        for name in table.keys() - dates:
            assert [applicant[name] for applicant in chunk.fields.to_dicts()] == table[name]
