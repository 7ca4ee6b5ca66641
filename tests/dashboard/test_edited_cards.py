"""An edited scorecard is judged as its parent was."""

import pytest

from tests.dashboard.pages import send, view
from tests.support.jobs import run_job, train_once
from tests.support.loans import LABELS, as_csv, loan_rows

ROWS = [row | {f"noise{k}": n * k % 37 for k in (3, 5, 11)} for n, row in enumerate(loan_rows())]


def trained(api, engine, **options):
    train_once(engine, api, content=as_csv(ROWS), algorithms=["scorecard"], **LABELS, **options)
    return api.get("/models/loans/versions/1").json()["scorecard"]


def difference_after(api, engine, version, *presses):
    address = f"/ui/models/loans/versions/{version}/bins"
    page = view(api, address)
    for do in (*presses, "save"):
        page = send(api, address, **page.controls() | {"do": do})
    job = api.get("/jobs").json()["jobs"][0]
    run_job(api, engine, job["id"])
    return api.get(f"/models/loans/versions/{version + 1}/difference").json()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bins": {"arrears": [1, 2]}},
        {"refit": False, "params": {"scorecard": {"max_fields": 3}}},
    ],
    ids=["learned", "partly given", "short and not refitted"],
)
def test_saving_without_an_edit_changes_no_figure_and_no_point(api, sqlite, options):
    trained(api, sqlite, **options)

    for parent in (1, 2):
        found = difference_after(api, sqlite, parent)

        assert found["auc"] == pytest.approx(found["parent_auc"], abs=1e-9)
        assert found["auc_change"]["low"] <= 0 <= found["auc_change"]["high"] < 1e-9
        for one in (one for field in found["fields"] for one in field["bins"]):
            assert one["after"]["log_odds"] == pytest.approx(one["before"]["log_odds"], abs=1e-6)


def test_dropping_the_strongest_field_shows_as_a_sure_loss(api, sqlite):
    position = list(trained(api, sqlite)["fields"]).index("arrears")

    assert difference_after(api, sqlite, 1, f"drop {position}")["auc_change"]["high"] < 0
