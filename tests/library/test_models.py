"""Training, loading and scoring in the caller's own process."""

import io
import random
import subprocess
import sys
import tempfile
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

import riskplane
from tests.support.api import open_api
from tests.support.jobs import finished_job, stored_dataset
from tests.support.loans import LABELS, RATING, as_csv, candidate, loan_rows, store_version

ROWS = loan_rows()
CSV = as_csv(ROWS)
FRAME = pd.read_csv(io.BytesIO(CSV))
OPTIONS = LABELS | {"algorithms": ["scorecard", "logistic"]}


@pytest.fixture(scope="module")
def job():
    return riskplane.train(FRAME, **OPTIONS)


def test_a_frame_gives_the_very_model_that_the_service_trains_on_its_file(job, sqlite, tmp_path):
    with open_api(sqlite) as api:
        served = finished_job(api, sqlite, dataset_id=stored_dataset(sqlite, CSV), **OPTIONS)
        number = served["recommended_version"]
        exported = api.get(f"/models/loans/versions/{number}/export?format=artifact").content
        body = {"model": "loans", "version": number, "applicants": ROWS}
        answers = api.post("/score/batch?log=false&explain=true", json=body).json()["results"]
    job.recommended.save(tmp_path / "cards.zip")
    model = riskplane.load(tmp_path / "cards.zip")

    explained = model.explain(pl.read_csv(CSV))

    assert (tmp_path / "cards.zip").read_bytes() == exported
    assert (job.why, job.warnings) == (served["leaderboard"]["why"], served["warnings"])
    pds = [answer["probability_of_default"] for answer in answers]
    assert model.predict_proba(FRAME).tolist() == [[1 - pd, pd] for pd in pds]
    for own, answer in zip(explained.iter_rows(named=True), answers, strict=True):
        assert own["score"] == answer["score"]
        assert own["points.arrears"] == pytest.approx(answer["contributions"]["arrears"], abs=1e-3)
        if answer["decision"] == "decline":
            assert own["reasons"] == [reason["text"] for reason in answer["reasons"]]


ODD_VALUES = {
    "income": [0, -1, 1.234, 1 / 3, 1e9, 2**53 + 1, "52000", " 4e4 ", "n/a", "abc", True, None],
    "arrears": [40, 0.5, -0.0, "2", "", "12%", False, None],
    "usage": [45, 12.345, "45.5%", "250%", "$45", None],
    "product": ["a12", " A13 ", "A15", "NA", 7, "long" * 300, None],
    "years": [99, 2.5, "?", None],
}


def scored_here(model, frame):
    """Return the row's PD and its warnings, or the refusal."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            [[_, probability]] = model.predict_proba(frame)
        except ValueError as refusal:
            return str(refusal)
    return probability, [str(one.message).partition("position 0: ")[2] for one in caught]


def test_a_row_is_scored_warned_of_and_refused_as_by_the_service(quick_api, sqlite):
    store_version(sqlite, "loans", candidate("logistic"))
    exported = quick_api.get("/models/loans/versions/1/export?format=artifact").content
    model, draw, kinds = riskplane.Model(exported), random.Random(1), set()
    for row in ROWS[:80]:
        odd = {name: draw.choice(ODD_VALUES[name]) for name in draw.sample([*ODD_VALUES], 2)}
        applicant = row | odd
        body = {"model": "loans", "version": 1, "applicant": applicant}
        served = quick_api.post("/score?log=false", json=body)
        answer = served.json()

        found = scored_here(model, draw.choice([pd.DataFrame, pl.DataFrame])([applicant]))

        if served.is_success:
            warned = [" ".join(answer["warnings"])] if answer["warnings"] else []
            assert found == (answer["probability_of_default"], warned), odd
            kinds.add("warned of" if warned else "scored")
        else:
            for name in odd:
                assert (f"'{name}' is " in found) == (f"'{name}' cannot" in answer["detail"]), odd
            assert "cannot be scored" in found
            kinds.add("refused")
    assert kinds == {"scored", "warned of", "refused"}


def test_scoring_writes_no_temporary_file(job, tmp_path, monkeypatch):
    model = job.models["logistic"]
    expected = model.predict_proba(FRAME)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))

    assert np.array_equal(model.predict_proba(FRAME.astype({"income": str})), expected)


@pytest.mark.parametrize(
    "held",
    [
        lambda frame: frame[frame.columns[::-1]].set_axis(range(len(frame), 0, -1)),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype({"product": "category", "income": "float32", "years": "Int8"}),
        lambda frame: frame.assign(income=[*map(str, frame["income"][:9]), *frame["income"][9:]]),
        lambda frame: frame.assign(spans=pd.cut(frame["income"], 3), lists=[[1]] * len(frame)),
        lambda frame: pl.from_pandas(frame, nan_to_null=False).cast({"product": pl.Categorical}),
    ],
    ids=["reordered", "nullable", "objects", "narrow", "mixed", "other columns", "polars NaN"],
)
def test_however_a_frame_holds_its_values_they_score_the_same(job, held):
    model = job.models["logistic"]
    assert np.array_equal(model.predict_proba(held(FRAME)), model.predict_proba(FRAME))
    assert np.array_equal(model.predict_proba(held(FRAME)[:1]), model.predict_proba(FRAME)[:1])
    assert model.predict_proba(held(FRAME)[:0]).shape == (0, 2)


def test_an_explanation_keeps_the_index_and_adds_up_on_the_given_scale(job, tmp_path):
    job.recommended.save(tmp_path / "cards.zip")
    scale = {"base_score": 700, "base_odds": 1, "points_to_double_odds": 50}
    frame = FRAME.set_index("loan_id")[5:20]

    explained = riskplane.load(tmp_path / "cards.zip", scale=scale).explain(frame)

    pds, points = explained["probability_of_default"], explained.filter(like="points.").sum(axis=1)
    assert explained.index.equals(frame.index)
    assert np.allclose(explained["score"], 700 + 50 * np.log2((1 - pds) / pds), atol=0.005, rtol=0)
    assert np.allclose(explained["score"], explained["base_score"] + points, atol=0.005, rtol=0)


def test_no_row_is_silently_scored(job):
    model, three = job.models["logistic"], FRAME[:3]
    with pytest.warns(UserWarning, match=r"position 2: .*product"):
        model.predict_proba(three.assign(product=["A11", "A12", "Z"]))
    for frame, cause in (
        (three.drop(columns="income"), "lacks columns that the model needs: .income"),
        (three.assign(income=[1, "abc", 2]), "position 1: .*income"),
        (three.assign(income=[1, 2, np.inf]), "position 2: .*income"),
        (three.reindex([0, 1, 9]), "position 2: .*null"),
    ):
        with pytest.raises(ValueError, match=cause):
            model.predict_proba(frame)
    with pytest.raises(TypeError, match="not ndarray"):
        model.predict_proba(three.to_numpy())


def test_bad_options_and_files_are_named(tmp_path):
    for options, cause in (
        ({"target": "outcom", "bad_label": "bad"}, "Did you mean"),
        ({"target": "outcome"}, "give `bad_label`"),
        (LABELS | {"algoritms": ["gbdt"]}, "algoritms"),
        (LABELS | {"rejects": {"odds_multiplier": 3}}, "needs `data`"),
    ):
        with pytest.raises(ValueError, match=cause):
            riskplane.train(FRAME, **options)
    (tmp_path / "loans.csv").write_bytes(CSV)
    with pytest.raises(ValueError, match=r"loans\.csv cannot be loaded"):
        riskplane.load(tmp_path / "loans.csv")


def test_rejects_ratings_and_categories_of_numbers(job):
    rejects = {"data": FRAME[FRAME["arrears"] > 1].drop(columns="outcome"), "odds_multiplier": 5}
    inferred = riskplane.train(FRAME, **LABELS, algorithms=["logistic"], rejects=rejects)
    coded = FRAME.astype({"arrears": "category"})
    rating = riskplane.train(coded, **RATING, algorithms=["logistic"]).recommended

    before, after = (one.models["logistic"].predict_proba(FRAME)[:, 1] for one in (job, inferred))
    assert after.mean() > before.mean() + 0.01
    likeliest = np.array(rating.classes)[rating.predict_proba(coded).argmax(axis=1)]
    assert rating.explain(coded)["grade"].tolist() == likeliest.tolist()
    assert (likeliest == FRAME["band"]).mean() > 0.45
    with pytest.warns(UserWarning, match="arrears"):
        rating.predict_proba(FRAME[:1].assign(arrears=1.5))


def test_a_notebook_shows_every_row_and_names_stay_text():
    frame = FRAME.rename(columns={"arrears": "<b>late</b>"})
    job = riskplane.train(frame, **OPTIONS)

    card, line = (job.models[key]._repr_html_() for key in OPTIONS["algorithms"])

    assert card.count("<tr>") == 1 + job.models["scorecard"].points_table.height
    assert all("&lt;b&gt;late" in shown and "<b>" not in shown for shown in (card, line))
    assert f"<td>{round(job.leaderboard['auc'][0], 3)}</td>" in job._repr_html_()
    assert job.why in repr(job) and job.models["logistic"].points_table is None


@pytest.mark.slow("process")
def test_the_package_and_its_client_load_none_of_the_heavy_libraries():
    code = "import sys, riskplane; print(*sys.modules); riskplane.Client; print(*sys.modules)"
    bare, with_client = subprocess.check_output(
        [sys.executable, "-c", code], text=True
    ).splitlines()

    assert not {"numpy", "pydantic", "httpx"} & set(bare.split())
    assert not {"numpy", "polars", "sqlalchemy", "fastapi"} & set(with_client.split())


def test_a_category_column_may_have_spaces_around_its_name():
    frame = FRAME.astype({"arrears": "category"}).rename(columns={"arrears": " arrears "})

    model = riskplane.train(frame, **LABELS, algorithms=["logistic"]).recommended

    with pytest.warns(UserWarning, match="'arrears' holds a category"):
        model.predict_proba(frame[:1].assign(**{" arrears ": 1.5}))


def test_numbered_and_sparse_columns_train_as_plain_ones_do():
    plain = FRAME[["income", "arrears", "years", "product", "outcome"]]
    options = {"bad_label": "bad", "algorithms": ["logistic"]}
    expected = riskplane.train(plain, target="outcome", exclude=["years"], **options).recommended
    odd = plain.astype({"arrears": pd.SparseDtype(int, 0)}).set_axis(range(5), axis=1)

    model = riskplane.train(odd, target=4, exclude=[2], **options).recommended

    assert model.predict_proba(odd) == pytest.approx(expected.predict_proba(plain))


@pytest.mark.parametrize(
    "frame",
    [FRAME.rename(columns={"arrears": "income"}), FRAME.assign(income=FRAME["income"] * 1j)],
    ids=["repeated", "complex"],
)
def test_a_column_that_cannot_be_read_is_named(frame):
    with pytest.raises(ValueError, match=r"[Cc]olumn (called )?'income'"):
        riskplane.train(frame, **OPTIONS)
