"""Editing a scorecard's bins on its page."""

import pytest

from tests.dashboard.pages import send, view
from tests.support.databases import filled_once
from tests.support.jobs import finished_job, run_job, stored_dataset
from tests.support.loans import as_csv, loan_rows

HERE = "/ui/models/loans/versions/1/bins"


def with_regions(rows):
    return [row | {"region": ("north", "east", "west")[n % 3]} for n, row in enumerate(rows)]


@filled_once
def train_a_card(sqlite, api):
    options = {"target": "outcome", "bad_label": "bad", "exclude": ["band"]}
    bins = {"arrears": [1, 2], "product": [["A11"], ["A12", "A13"], ["A14"]], "years": [5]}
    options |= {"special_codes": {"years": [1, 2]}}
    bins |= {"region": [["north"]]}
    dataset = stored_dataset(sqlite, as_csv(with_regions(loan_rows(1_000))))
    finished_job(api, sqlite, dataset_id=dataset, bins=bins, algorithms=["scorecard"], **options)


@pytest.fixture
def card(api, sqlite):
    train_a_card(sqlite, api)
    return api.get("/models/loans/versions/1").json()["scorecard"]


def position(card, name):
    return [*card["fields"], *card["dropped"]].index(name)


def press(api, page, do, status=200, **changed):
    return send(api, HERE, status, **page.controls() | changed | {"do": do})


def saved(api, sqlite, page):
    press(api, page, "save")
    job = api.get("/jobs").json()["jobs"][0]
    run_job(api, sqlite, job["id"])
    return api.get("/models/loans/versions/2").json(), view(api, f"/ui/jobs/{job['id']}")


def test_saving_without_an_edit_gives_the_same_bins(api, sqlite, card):
    page = view(api, HERE)
    version, _ = saved(api, sqlite, page)

    for name, own in card["statistics"].items():
        assert f"Information value {own['information_value']:.3f}" in page.text
        assert [one["label"] for one in version["scorecard"]["fields"][name]] == [
            one["label"] for one in card["fields"][name]
        ]
    assert version["scorecard"]["fields"].keys() == card["fields"].keys()


def test_each_edit_reaches_the_new_version_which_names_its_parent(api, sqlite, card):
    arrears, product, years, income = (
        position(card, n) for n in ("arrears", "product", "years", "income")
    )
    page = press(api, view(api, HERE), f"merge {arrears} 0")
    page = press(api, page, f"split {arrears} 1")
    page = press(api, page, f"drop {income}")
    moved = {f"edge.{years}": "7.5", f"odd.{years}": ["0", "-1", "-2"], f"group.{product}.1": "0"}
    page = press(api, page, "", **moved)

    version, leaderboard = saved(api, sqlite, page)

    fields, statistics = version["scorecard"]["fields"], version["scorecard"]["statistics"]
    assert statistics["arrears"]["bins"]["edges"] == [2, 3] and "income" not in fields
    assert [one["label"] for one in fields["years"]] == [
        "under 7.5, 1, 2, (missing)",
        "7.5 and over",
    ]
    assert [one["values"] for one in fields["product"][:2]] == [["A11", "A12"], ["A13"]]
    assert f"Information value {statistics['years']['information_value']:.3f}" in page.text
    assert version["parent"] == 1
    for shown in ("Difference from version 1", "On the same rows its AUC is", "income Dropped"):
        assert shown in leaderboard.text
    changed = api.get("/models/loans/versions/2/difference").json()["fields"]
    assert {one["name"] for one in changed if one["has_other_bins"]} == {
        "arrears",
        "product",
        "years",
        "income",
    }


@pytest.mark.parametrize(
    ("edges", "cause"),
    [
        (["2", "1"], "out of order: 1 follows 2"),
        (["1", "99"], "an empty one"),
        (["1", "1,5"], "Type '1,5' as 1.5"),
    ],
)
def test_a_faulty_edge_is_named_and_kept_and_saves_nothing(api, card, edges, cause):
    key = f"edge.{position(card, 'arrears')}"
    page = press(api, view(api, HERE), "save", 422, **{key: edges})
    assert cause in page.text and page.controls()[key] == edges
    assert len(api.get("/jobs").json()["jobs"]) == 1


def test_a_dropped_field_can_come_back_and_an_erased_data_set_is_named(api, card):
    income = position(card, "income")
    page = press(api, view(api, HERE), f"drop {income}")
    assert f"edge.{income}" in press(api, page, "add", added=str(income)).controls()

    api.delete(f"/datasets/{api.get('/jobs').json()['jobs'][0]['dataset_id']}")
    assert "has been erased" in press(api, page, "save", 409).text


def test_a_button_acts_on_its_bin_though_a_bin_above_it_was_just_emptied(api, card):
    n, page = position(card, "product"), view(api, HERE)
    groups = [f"group.{n}.{at}" for at in range(4)]
    [first] = (name for name in groups if page.controls()[name] == ["0"])

    after = press(api, page, f"merge {n} 1", **{first: "2"}).controls()

    assert {after[name][0] for name in groups} == {"0"}
