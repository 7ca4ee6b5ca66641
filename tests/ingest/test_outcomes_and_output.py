import csv
import io

import polars as pl
import pytest

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.csv_output import write_csv
from riskplane.app.ingest.outcomes import read_outcomes
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.models.errors import InputError
from tests.ingest.saved import with_file, workbook


def outcomes(content):
    frame = with_file(content, lambda path: read_outcomes(path, ReadOptions(), Limits()).frame)
    return frame.to_dict(as_series=False)


def written(frame, header=True):
    return list(csv.reader(io.StringIO(write_csv(frame, header=header).decode(), newline="")))


def test_references_stay_exactly_as_written():
    text = "Reference;Defaulted;note\n007;Yes;\nNA;0;\n1e5;TRUE;\nab;n;\nAB;1.0;\n"
    assert outcomes(text) == {
        "reference": ["007", "NA", "1e5", "ab", "AB"],
        "defaulted": [True, False, True, False, True],
    }


def test_the_key_is_the_decision_id_unless_it_has_gaps():
    header = ["decision_id", "reference", "defaulted"]
    assert outcomes(workbook(a=[header, ["d1", 12, True]])) == {
        "decision_id": ["d1"],
        "defaulted": [True],
    }
    assert outcomes(workbook(a=[header, [None, 12, False]]))["reference"] == ["12"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("reference,defaulted\na,1\nb,\n", "row 3"),
        ("reference,defaulted\na,1\nb,maybe\n", "'maybe' in row 3"),
        ("reference,defaulted\na,1\n,0\n", "'reference' is blank in row 3"),
        ("account,defaulted\na,1\n", "'decision_id', 'reference' or 'loan'"),
    ],
)
def test_an_outcome_is_never_guessed(text, cause):
    with pytest.raises(InputError, match=cause):
        outcomes(text)


@pytest.mark.parametrize("cell", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\t1", "-1e2*A1"])
def test_formulas_stay_text_in_cells_and_in_names(cell):
    assert written(pl.DataFrame({cell: [cell]})) == [["'" + cell], ["'" + cell]]


def test_everything_else_is_written_as_it_is():
    cells = ["-5", "-1,200.50", "-1e-3", "+7", "-£3", "-5%", "-", 'a "b",\nc', "年龄", "a=b"]
    frame = pl.DataFrame({"^x$": cells, "*": [-0.5] * len(cells)})
    assert written(frame) == [["^x$", "*"], *[[cell, "-0.5"] for cell in cells]]
    assert written(frame, header=False) == written(frame)[1:]
