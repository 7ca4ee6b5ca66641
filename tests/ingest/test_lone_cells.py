"""One odd cell must not change how a whole column is read without a word."""

import pytest

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table
from riskplane.models.errors import InputError


def read(tmp_path, cells, delimiter=","):
    lines = [f'"{cell}"{delimiter}{number}.5' for number, cell in enumerate(cells)]
    path = tmp_path / "loans.csv"
    path.write_text("\n".join([f"value{delimiter}rate", *lines]))
    imported = read_table(path, ReadOptions(), Limits())
    return imported.table.frame["value"].to_list(), " ".join(imported.profile.warnings)


def test_a_mistyped_amount_does_not_rescale_the_others(tmp_path):
    with pytest.raises(InputError, match="`decimal`"):
        read(tmp_path, [f"{12 + n},500" for n in range(60)] + ["12,50"])


def test_a_mistyped_date_does_not_settle_the_order(tmp_path):
    with pytest.raises(InputError, match="date_order"):
        read(tmp_path, [f"{month}/1/2021" for month in range(1, 13)] * 5 + ["13/1/2021"])


def test_amounts_stay_numbers_however_often_they_are_refused(tmp_path):
    values, warnings = read(tmp_path, [n * 100 if n % 5 == 0 else "refused" for n in range(500)])
    assert values[5:7] == [500, None]
    assert "refused" in warnings


@pytest.mark.parametrize(
    ("cells", "reading"), [(["1,250", "3,125"], "thousands"), (["12.500", "3.000"], "decimals")]
)
def test_a_mark_taken_from_another_column_is_reported(tmp_path, cells, reading):
    assert f"read as {reading}" in read(tmp_path, cells, delimiter=";")[1]
