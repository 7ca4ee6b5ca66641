import csv

import polars as pl
import pytest

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table
from riskplane.models.errors import InputError
from tests.ingest.saved import warned


def load(path, **options):
    return read_table(path, ReadOptions(**options), Limits())


@pytest.mark.parametrize(
    ("name", "encoding", "shape", "target", "bad", "count"),
    [
        ("bankloan_fr_semicolon_decimal_comma.csv", None, (700, 9), "defaut", 1, 183),
        ("bankloan_zh_gbk.csv", "gbk", (735, 9), "违约", 1, 198),
        ("bankloan_zh_utf8bom.csv", None, (850, 10), "违约", "是", 183),
        ("credit_approval_title_rows.xlsx", None, (50, 6), "Decision", "Reject", 27),
        ("credit_risk_r_unnamed_index.csv", None, (29092, 9), "loan_status", 1, 3227),
        ("german_headerless_space.data", None, (1000, 21), "column_21", 2, 300),
        ("german_pt_latin1_semicolon.csv", "latin-1", (1000, 20), "CLASSE", "ruim", 300),
        ("german_two_sheets.xls", None, (1000, 32), "RESPONSE", 0, 300),
        ("lendingclub_excel_mangled.csv", None, (999, 73), "loan_status", 0, 193),
        ("loan_prediction_yn.csv", None, (614, 13), "Loan_Status", "N", 192),
        ("loans_pound_sign.csv", None, (32586, 13), "Current_loan_status", "DEFAULT", 6840),
    ],
)
def test_shape_and_outcome(data_dir, name, encoding, shape, target, bad, count):
    frame = load(data_dir / "as-saved" / name, encoding=encoding).table.frame
    assert (frame.shape, (frame[target] == bad).sum()) == (shape, count)


def test_each_files_own_difficulty(data_dir):
    def saved(name):
        return load(data_dir / "as-saved" / name)

    french = saved("bankloan_fr_semicolon_decimal_comma.csv").table.frame
    assert french.row(0) == ("Bac+3", 41, 17, 12, 176, 11.36, 5.01, 9.3, 1)
    assert saved("bankloan_zh_utf8bom.csv").table.frame["违约"].null_count() == 150
    from_r = saved("credit_risk_r_unnamed_index.csv").table
    assert (from_r.kinds["column_1"], from_r.frame["int_rate"][:2].to_list()) == (
        "text",
        [10.65, None],
    )
    assert warned(saved("german_two_sheets.xls"), "'Codelist'")
    mangled = saved("lendingclub_excel_mangled.csv")
    for name in ("loan_amnt", "int_rate", "dti", "fico_range_high", "delinq_2yrs"):
        assert warned(mangled, f"'{name}'", "times")
    assert mangled.table.kinds["int_rate"] == "text"
    dependants = saved("loan_prediction_yn.csv").table.frame["Dependents"]
    assert set(dependants) == {"0", "1", "2", "3+", None}
    pounds = saved("loans_pound_sign.csv")
    assert (pounds.table.frame["loan_amnt"][0], pounds.profile.warnings) == (35000, [])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("bankloan_zh_gbk.csv", "`encoding`"),
        ("german_pt_latin1_semicolon.csv", "`encoding`"),
        ("taiwan_broken_row.csv", "Line 2 "),
    ],
)
def test_refusals_name_the_cause(data_dir, name, cause):
    with pytest.raises(InputError, match=cause):
        load(data_dir / "as-saved" / name)


def test_every_saving_of_taiwan_has_the_same_values(data_dir, tmp_path):
    clean = load(data_dir / "credit" / "taiwan.csv").table
    book = load(data_dir / "as-saved" / "taiwan_two_header_rows.xlsx").table
    assert book.frame.columns == [*clean.frame.columns[:-1], "default payment next month"]
    assert book.frame.rows() == clean.frame.rows()
    assert list(book.spellings.values()) == list(clean.spellings.values())

    broken = (data_dir / "as-saved" / "taiwan_broken_row.csv").read_text()
    (tmp_path / "mended").write_text(broken.replace("\n1,2\n", "\n1,2", 1))
    assert load(tmp_path / "mended").table.frame.rows() == clean.frame.rows()


@pytest.mark.parametrize("folder", ["credit", "imbalanced", "multiclass"])
def test_clean_files_match_a_plain_reading_cell_for_cell(data_dir, folder):
    paths = sorted((data_dir / folder).glob("*.csv"))
    assert paths
    for path in paths:
        table = load(path).table
        with path.open(newline="") as file:
            names, *rows = csv.reader(file)
        assert table.frame.columns == names
        for name, cells in zip(names, zip(*rows, strict=True), strict=True):
            plain = pl.Series(
                [None if cell in ("", "?") else cell.strip() for cell in cells], dtype=str
            )
            numbers = plain.str.strip_suffix(" months").cast(pl.Float64, strict=False)
            if table.kinds[name] == "date":
                assert table.frame[name].count() == plain.count(), (path.name, name)
            elif numbers.count() == plain.count():
                assert table.frame[name].equals(numbers), (path.name, name)
            else:
                words = table.frame[name].str.to_lowercase()
                assert words.equals(plain.str.to_lowercase()), (path.name, name)
