import gzip
import io
import subprocess
import sys

import polars as pl
import pytest
import xlsxwriter

from riskplane.app.common.limits import FileTooLarge, Limits
from tests.ingest.saved import parquet, read, workbook, zipped

FRAME = pl.DataFrame({name: range(100, 120) for name in "abcde"})
FORMS = {
    "csv": FRAME.write_csv(),
    "csv with a trailing separator": FRAME.write_csv().replace("\n", ",\n"),
    "json lines": FRAME.write_ndjson(),
    "xlsx": workbook(a=[FRAME.columns, *FRAME.rows()]),
    "parquet": parquet(FRAME),
}
REPETITIVE = pl.DataFrame({"a": ["x" * 1000] * 1000, "b": 1})


@pytest.mark.parametrize("form", FORMS)
def test_a_file_at_the_limits_is_read_and_one_past_them_is_not(form):
    assert read(FORMS[form], Limits(max_rows=20, max_columns=5)).profile.rows == 20
    with pytest.raises(FileTooLarge, match="rows than the limit of 19"):
        read(FORMS[form], Limits(max_rows=19))
    with pytest.raises(FileTooLarge, match="limit is 4"):
        read(FORMS[form], Limits(max_columns=4))
    with pytest.raises(FileTooLarge, match="limit of 100 bytes"):
        read(FORMS[form], Limits(max_bytes=100))


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(REPETITIVE.write_csv().encode()),
        zipped({"a.csv": REPETITIVE.write_csv()}),
        workbook(a=[["a", "b"]] + [[1, 2]] * 3000),
        workbook(a=[["a", "b"], *REPETITIVE.rows()]),
        parquet(REPETITIVE),
        parquet(pl.DataFrame({"a": ["x" * 1_000_000]})),
        parquet(pl.DataFrame({"a": [None] * 1_000_000}, schema={"a": pl.Int8})),
        "".join(f'{{"key{n}": 1}}\n' for n in range(1000)).encode(),
    ],
    ids=["gzip", "zip", "xlsx", "xlsx strings", "dictionary", "long cell", "nulls", "sparse json"],
)
def test_the_size_limit_holds_once_unpacked(content):
    assert len(content) < 100_000
    with pytest.raises(FileTooLarge, match="Unpacked"):
        read(content, Limits(max_bytes=100_000))


def test_a_sheet_with_one_far_off_cell_is_refused_before_it_is_filled_in():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(FileTooLarge, match="1,048,576 rows and 16,384 columns"):
        read(file.getvalue())


@pytest.mark.slow("process")
def test_reading_a_file_loads_no_modelling_library(tmp_path):
    (tmp_path / "upload").write_bytes(FORMS["parquet"])
    program = (
        "import sys, pathlib; from riskplane.app.ingest.upload import *;"
        "from riskplane.app.common.limits import Limits;"
        "read_table(pathlib.Path(sys.argv[1]), ReadOptions(), Limits());"
        "print(sorted({'sklearn', 'scipy', 'numba', 'pandas'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", program, tmp_path / "upload"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "[]\n"
