"""A frame is read as the same frame is from a Parquet file."""

import math
import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from riskplane.app.common.limits import NO_LIMITS
from riskplane.app.ingest.applicants import open_applicants
from riskplane.app.ingest.frames import FrameReader
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.models.errors import InputError
from riskplane.models.fields.contract import ALL_NULL
from riskplane.models.fields.schema import Field, InputSchema
from riskplane.models.parsing.spelling import Spelling
from riskplane.models.parsing.table import INFINITY


def field(name, kind, example=30, **rest):
    return Field(name=name, kind=kind, nullable=True, example=example, **rest)


FIELDS = [
    field("loan_amount", "number", minimum=1, maximum=5000),
    field("fee", "number", spelling=Spelling(decimal=",", grouped=True)),
    field("rate", "number", spelling=Spelling(unit="%")),
    field("^ratio$", "number", special_codes=(-9, INFINITY)),
    field("owner", "number", flag=True),
    field("product", "category", "A1", categories=("A1", "6", "06", "1.5", "true")),
    field("phone", "category", "Y", categories=("N", "Y"), flag=True),
    field("imported", "category", "x", categories=("NA", "x", "X")),
    field("bureau.opened", "date", "2020-01-31"),
]
LATE = datetime(2021, 3, 4, 23, 30)
NUMBERS = [
    pl.Series([0, 1, -9, 45, 10**15, 2**53 + 1, -(2**63)]),
    pl.Series([0, 1], dtype=pl.UInt8),
    pl.Series([0.1, 1.234, -0.0, 1.0, 1 / 3, 5e-324, 1e15, 1e22, INFINITY, math.nan]),
    pl.Series([0.45, 0.3, math.inf, -math.inf]),
    pl.Series([1.7976931348623157e308, -1e300, 1.2345678901234567e17]),
    pl.Series([2**64 - 1, 7], dtype=pl.UInt64),
    pl.Series([0.1, 1.234, 16777216.0], dtype=pl.Float32),
    pl.Series([Decimal("1.234"), Decimal("45.100")]),
    pl.Series([True, False]),
    pl.Series(["1,234.5", "1.234", "12,5", "45%", "yes", "n/a", "inf", "abc"]),
    pl.Series(["1.234", "2,500"]),
    pl.Series([timedelta(hours=36)]),
]
WORDS = [
    pl.Series(["A1", "6", "06"]),
    pl.Series(["Y", "N"], dtype=pl.Categorical),
    pl.Series(["A1", "1.5"], dtype=pl.Enum(["unused", "1.5", "A1"])),
    pl.Series(["x", "X", "NA"]),
    pl.Series([" a1", "A1\0", "new", "", "no", "#REF!", "long" * 300]),
    pl.Series([6, 1]),
    pl.Series([6.0, 1.5, math.nan]),
    pl.Series([True, False]),
]
DATES = [
    pl.Series([date(2020, 1, 31), date(1950, 6, 1)]),
    pl.Series([date(2020, 1, 31), date(9999, 12, 31), date(1900, 1, 1)]),
    pl.Series([LATE, datetime(1969, 12, 31, 12)], dtype=pl.Datetime("ns")),
    pl.Series([LATE]).dt.replace_time_zone("America/New_York"),
    pl.Series(["2020-01-31", "31/01/2020", "03/04/2020", "soon"]),
    pl.Series([20200131, 43861]),
]
USUAL = {"number": NUMBERS, "category": WORDS, "date": DATES}


def drawn_frame(draw, fields):
    rows, columns = draw.choice([1, 2, 6]), []
    for one in fields:
        pool = draw.choice(USUAL[one.kind] if draw.random() < 0.9 else NUMBERS + WORDS + DATES)
        picks = draw.choices([*range(len(pool)), None], k=rows)
        column = pool.gather(pl.Series(picks, dtype=pl.UInt32))
        if "." in one.name and draw.random() < 0.5:
            outer, inner = one.name.split(".")
            columns.append(column.to_frame(inner).to_struct(outer))
        else:
            names = [one.name, one.name.upper(), f" {one.name}", f"other {one.name}"]
            columns.append(column.alias(draw.choices(names, [20, 4, 2, 1])[0]))
    if draw.random() < 0.1:
        columns.append(pl.Series("lists", [[1]] * rows))
    if draw.random() < 0.1:
        columns.append(pl.Series(f"{fields[0].name} ", [1] * rows))
    return pl.DataFrame(draw.sample(columns, len(columns)))


def from_file(frame, schema, path):
    frame.write_parquet(path)
    with open_applicants(path, schema, ReadOptions(), NO_LIMITS) as file:
        [chunk] = file.chunks()
    matrix = schema.matrix(chunk.fields)
    empty = {row: ALL_NULL for row, cells in enumerate(matrix) if np.isnan(cells).all()}
    return matrix, empty | chunk.errors, file.warnings


def outcome(read, *arguments):
    try:
        matrix, errors, warnings = read(*arguments)[:3]
    except InputError as refusal:
        return str(refusal)
    return [cell.hex() for cell in matrix.ravel().tolist()], errors, warnings


def test_a_frame_has_the_bits_errors_and_warnings_of_its_parquet_file(tmp_path):
    draw, kinds = random.Random(1), set()
    for _ in range(150):
        schema = InputSchema(fields=draw.sample(FIELDS, 3))
        frame = drawn_frame(draw, schema.fields)

        found = outcome(FrameReader(schema).read, frame)

        assert found == outcome(from_file, frame, schema, tmp_path / "rows.parquet"), frame
        kinds.add("refused" if isinstance(found, str) else "faulty" if found[1] else "read")
    assert kinds == {"refused", "faulty", "read"}


def test_a_long_frame_keeps_its_rows_and_their_errors_in_place():
    texts = pl.int_range(45_000, eager=True).cast(pl.String).scatter(44_000, "abc")
    frame = pl.DataFrame({"loan_amount": range(45_000), "fee": texts})

    rows = FrameReader(InputSchema(fields=FIELDS[:2])).read(frame)

    assert list(rows.errors) == [44_000]
    assert np.flatnonzero(rows.matrix[:, 0] != rows.matrix[:, 1]).tolist() == [44_000]


def test_bytes_that_are_not_text_are_refused_by_their_column():
    with pytest.raises(InputError, match="'loan_amount' is Binary"):
        FrameReader(InputSchema(fields=FIELDS[:1])).read(pl.DataFrame({"loan_amount": [b"\xff"]}))
