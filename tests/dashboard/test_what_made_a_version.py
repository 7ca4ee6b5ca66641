"""A version's answer, its page and its report state everything that made it."""

import datetime
import hashlib

import numpy as np

from riskplane.app.db.tables import datasets, jobs
from riskplane.models.specification import NOTES, TrainingSpec
from tests.dashboard.pages import view
from tests.support.jobs import finished_job, stored_dataset
from tests.support.loans import LABELS, as_csv, loan_rows

PLACES = ("/ui/models/loans/versions/{}", "/models/loans/versions/{}/report")


def texts(api, version):
    return [view(api, place.format(version)).text for place in PLACES]


def test_the_data_the_options_the_dates_the_shapes_and_the_notes(api, sqlite):
    first = datetime.date(2020, 1, 1)
    rows = [row | {"on": first + datetime.timedelta(n)} for n, row in enumerate(loan_rows(460))]
    content = as_csv(rows)
    dataset = stored_dataset(sqlite, content, "Q3 book")
    job = finished_job(
        api,
        sqlite,
        **LABELS,
        dataset_id=dataset,
        algorithms=["scorecard", "logistic"],
        monotone={"years": "valley"},
        valid_ranges={"usage": [0, None]},
        date_column="on",
        test_from="2021-01-01",
        purpose="New <u>cards</u>",
    )

    answer = api.get("/models/loans/versions/1").json()
    assert [version["monotone"] for version in job["versions"]] == [True, False]
    assert answer["monotone"] and answer["stated_shapes"] == ["years"]
    assert answer["shapes"]["arrears"] == {"shape": "increasing"}
    assert answer["shapes"]["years"].keys() == {"shape", "turn"}
    assert answer["file_sha256"] == hashlib.sha256(content).hexdigest()
    for text in texts(api, 1):
        for stated in (
            "Data set Q3 book: 460 rows",
            f"Uploaded file's SHA-256 {answer['file_sha256']}",
            "Training period 2020-01-01 to 2020-12-31, by on",
            "Validation period 2021-01-01 to 2021-04-04",
            "Purpose New <u>cards</u> Definition of default Not stated",
            "Guaranteed. No applicant's PD",
            "arrears PD rises with it Found 0.0%",
            f"years PD is lowest at {answer['shapes']['years']['turn']:g} Stated",
            "Valid ranges usage: at least 0 valid_ranges",
            "Refit on all rows Yes default",
        ):
            assert stated in text
        assert all(name in text for name in TrainingSpec.model_fields.keys() - {*NOTES})
    assert all("Not guaranteed." in text for text in texts(api, 2))
    for place in PLACES:
        links = [link["href"] for link in view(api, place.format(1)).all("a")]
        assert any(link.endswith(f"/ui/datasets/{dataset}") for link in links)

    api.delete(f"/datasets/{dataset}")
    for text in texts(api, 1):
        assert "Erased since training" in text and answer["file_sha256"] in text


def test_a_blend_names_the_pairs_of_its_members(api, sqlite):
    random = np.random.default_rng(0)
    limit = random.lognormal(8, 1.5, 500)
    used = random.uniform(0, 1, 500)
    bad = used + random.normal(0, 0.25, 500) > 0.7
    rows = [
        {"limit": one, "balance": one * share, "bad": int(outcome)}
        for one, share, outcome in zip(limit, used, bad, strict=True)
    ]
    finished_job(
        api,
        sqlite,
        dataset_id=stored_dataset(sqlite, as_csv(rows)),
        target="bad",
        bad_label=1,
        refit=False,
        algorithms=["gbdt", "blend"],
        params={"gbdt": {"n_estimators": 20, "num_leaves": 4, "pairs": 2}},
    )

    pairs = api.get("/models/loans/versions/1").json()["parameters"]["compared"]
    assert api.get("/models/loans/versions/2").json()["derived_inputs"] == {"gbdt": pairs}
    for text in texts(api, 2):
        assert f"was given: {' '.join(pairs)}" in text and "its member" in text


def test_merged_grades_are_stated_and_what_was_not_recorded_says_so(api, sqlite):
    finished_job(
        api,
        sqlite,
        dataset_id=stored_dataset(sqlite, as_csv(loan_rows(150))),
        target="band",
        grades=["A", "B"],
        merge_grades={"C": "B"},
        algorithms=["logistic"],
        refit=False,
    )
    with sqlite.begin() as connection:
        connection.execute(jobs.update().values(file_sha256=None))
        connection.execute(datasets.update().values(file_sha256=None, read_options=None))

    answer = api.get("/models/loans/versions/1").json()
    assert (answer["monotone"], answer["shapes"], answer["file_sha256"]) == (False, {}, None)
    for text in texts(api, 1):
        assert "Merged grades C joins B" in text and "SHA-256 Not recorded" in text
    assert "recalibrate" not in view(api, "/ui/models/loans/versions/1").text


def test_a_column_that_a_click_set_aside_and_the_rejects_are_named(api, sqlite):
    declined = stored_dataset(sqlite, as_csv(loan_rows(100, seed=1)), "Declines of May")
    finished_job(
        api,
        sqlite,
        dataset_id=stored_dataset(sqlite, as_csv(loan_rows(300))),
        target="outcome",
        bad_label="bad",
        roles={"band": "excluded", "years": "protected"},
        rejects={"dataset_id": declined, "odds_multiplier": 2},
        algorithms=["logistic"],
    )

    for text in texts(api, 1):
        assert "Excluded columns band" in text and "Protected columns years" in text
        assert "Rejected applicants Declines of May: 100 rows, uploaded" in text
