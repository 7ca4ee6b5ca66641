import gzip

import pytest

from tests.support.api import open_api, refusal, score
from tests.support.loans import SAFE, as_csv, loan_rows


def in_pieces(content):
    yield content


@pytest.mark.parametrize("send", [bytes, in_pieces], ids=["declared", "chunked"])
@pytest.mark.parametrize("path", ["/score", "/decisions/erase"])
def test_a_body_past_a_mebibyte_is_refused(quick_api, path, send):
    headers = {"Content-Type": "application/json"}
    response = quick_api.post(path, content=send(b" " * (2**20 + 1)), headers=headers)
    assert "RISKPLANE_MAX_BODY_BYTES" in refusal(response, 413)
    assert score(quick_api, SAFE).status_code == 200


@pytest.mark.parametrize(
    ("settings", "pack"),
    [
        ({"max_upload_bytes": 10_000}, bytes),
        ({"max_upload_bytes": 20_000}, gzip.compress),
        ({"max_rows": 599}, bytes),
        ({"max_columns": 8}, bytes),
    ],
)
def test_a_file_past_a_limit_is_refused_and_not_stored(sqlite, settings, pack):
    [limit] = settings.values()
    with open_api(sqlite, **settings) as api:
        assert f"{limit:,}" in refusal(
            api.post("/datasets", content=pack(as_csv(loan_rows()))), 413
        )
        assert api.get("/datasets").json() == {"datasets": []}
