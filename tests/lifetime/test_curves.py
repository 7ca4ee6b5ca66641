"""Fitting curves: against counting by hand and known hazards, and through every kind of job."""

import numpy as np
import polars as pl
import pytest

import riskplane
from riskplane.app.registry.versions import load_model
from riskplane.models.lifetime.fitting import fit_curves
from riskplane.models.lifetime.observed import DEFAULTED, OPEN, REPAID, Lifetimes, ScoredLoans
from riskplane.models.sampling.lifetimes import label_weights
from tests.dashboard.pages import Page, send, view
from tests.history.books import COLUMNS, MEANINGS, in_plain_terms, made_up_book
from tests.lifetime.books import LIFETIME, OPTIONS, aalen_johansen, made_up_loans, true_default
from tests.support.api import refusal
from tests.support.jobs import finished_job, run_job, stored_dataset

VERSION = "/models/loans/versions/{}"


def curves_of(loans, pd):
    ending = loans["status"].replace_strict({"lost": DEFAULTED, "paid": REPAID}, default=OPEN)
    columns = loans["age"], ending, loans["term"]
    lifetimes = Lifetimes(*(one.to_numpy() for one in columns), np.ones(len(loans)))
    return fit_curves(ScoredLoans(pd * np.ones(len(loans)), lifetimes).were_seen(), 6, "term")


def stored(engine, loans):
    return stored_dataset(engine, loans.write_csv().encode())


def test_with_no_fields_the_curves_are_aalen_and_johansens():
    loans = made_up_loans(30_000).filter(term=24)
    counted = aalen_johansen(loans, 23)

    fitted = curves_of(loans, counted[0, 5]).of(counted[0, 5], 24)

    np.testing.assert_allclose(np.array(fitted)[:, :23], counted, rtol=1e-9)


@pytest.mark.parametrize("term", [1, 3, 6, 12, 18, 24, 600])
def test_a_curve_passes_through_any_pd_and_rises_with_it(term):
    loans = made_up_loans(2_000)
    curves = curves_of(loans, true_default(loans["usage"].to_numpy(), 12, 6))
    pds = [1e-9, 0.001, 0.05, 0.0501, 0.5, 0.99, 0.999999]

    default, prepayment = np.array([curves.of(pd, term) for pd in pds]).transpose(1, 0, 2)

    np.testing.assert_allclose(default[:, min(term, 6) - 1], pds, rtol=1e-9)
    assert (np.diff(default, axis=0) >= 0).all() and (np.diff(default) >= 0).all()
    assert (default + prepayment <= 1 + 1e-12).all()


def test_a_young_book_gives_the_true_pd_and_its_last_hazard_goes_on(api, sqlite):
    """Over half of these loans are younger than the window, and none is older than 10 months."""
    loans = made_up_loans(40_000, oldest=10)
    finished_job(api, sqlite, dataset_id=stored(sqlite, loans), algorithms=["logistic"], **OPTIONS)
    with sqlite.connect() as connection:
        model = load_model(connection, "loans", 1)
    usage, term = loans["usage"].to_numpy(), loans["term"].to_numpy()

    pd = model.output.predict(model.log_odds(model.schema.matrix(loans)))[:, 0]
    lifetime = model.curves.mean(pd, term, np.ones(len(pd))).default[-1]

    assert model.schema.names == ("usage", "income", "term")
    assert pd.mean() == pytest.approx(true_default(usage, term, 6).mean(), rel=0.05)
    assert lifetime == pytest.approx(true_default(usage, term, term).mean(), rel=0.07)
    assert "the months after 10 are extrapolated" in view(api, "/ui" + VERSION.format(1)).text


def cut_off_book(term, default_at):
    """Of each month's ten loans, one defaults and the others are repaid at their term."""
    seen, is_bad = np.repeat(np.arange(1, 25), 10), np.arange(240) % 10 == 0
    end = np.where(is_bad, default_at, term)
    ending = np.where(end > seen, OPEN, np.where(is_bad, DEFAULTED, REPAID))
    return np.array([np.minimum(end, seen), ending, np.full(240, term), -seen])


def weighted_rate(book, among=slice(None), *, is_dated=False):
    loans = Lifetimes(*book[:3], np.ones(book.shape[1]))
    weight = label_weights(loans, 12, book[3] if is_dated else None)
    return np.average(np.nan_to_num(loans.defaulted_within(12))[among], weights=weight[among])


def test_a_short_loan_that_is_overdue_is_not_taken_for_good():
    book = cut_off_book(term=1, default_at=6)
    assert weighted_rate(book[:, book[3] < -1]) == pytest.approx(0.1)


def test_short_loans_do_not_make_a_young_cohort_of_long_ones_look_complete():
    book = np.hstack([cut_off_book(term=3, default_at=2), cut_off_book(term=36, default_at=2)])
    is_late_and_long = (book[3] >= -13) & (book[2] == 36)
    assert weighted_rate(book, is_late_and_long, is_dated=True) == pytest.approx(0.1)


def test_newer_loans_need_not_show_every_way_of_being_repaid(api, sqlite):
    loans = made_up_loans(1_000)
    older = loans.with_columns(loans["status"].scatter(0, "sold"))
    options = OPTIONS | {"lifetime": LIFETIME | {"repaid_label": ["paid", "sold"]}}
    finished_job(api, sqlite, dataset_id=stored(sqlite, older), algorithms=["logistic"], **options)

    def validated(newer):
        return api.post(VERSION.format(1) + "/validate", json={"dataset_id": stored(sqlite, newer)})

    assert validated(loans).json()["auc"] > 0.5
    none_repaid = validated(loans.filter(pl.col("status") != "paid")).json()
    assert "There are no bad rates. `repaid_label` 'paid'" in none_repaid["warnings"][-1]


@pytest.mark.parametrize("more", [{}, {"refit": False, "date_column": "booked"}])
def test_every_algorithm_of_a_job_gets_curves_that_hold_by_grade_and_term(api, sqlite, more):
    loans = made_up_loans()
    if more:
        loans = loans.with_columns(booked=np.random.default_rng(0).integers(0, 9, len(loans)))
    algorithms = ["scorecard", "logistic", "blend"]
    finished_job(
        api, sqlite, dataset_id=stored(sqlite, loans), algorithms=algorithms, **OPTIONS, **more
    )

    for number in (1, 2, 3):
        compared = api.get(VERSION.format(number) + "/curves").raise_for_status().json()
        short, long = compared["by_term"]
        counted = aalen_johansen(loans.filter(term=24), 24)[0]
        assert (short["label"], long["observed_default"]) == ("12 months", pytest.approx(counted))
        for one in (short, long, *(one for one in compared["by_grade"] if one["loans"] > 1_000)):
            assert one["expected_default"][-1] == pytest.approx(
                one["observed_default"][-1],
                abs=1.6 / one["loans"] ** 0.5,  # about three standard errors
            )
        assert api.get(VERSION.format(number)).json()["definition"]["window_months"] == 6
    assert "No month of a term" in Page(api.get(VERSION.format(3) + "/report")).text


def test_recalibration_gives_curves_to_a_version_and_later_jobs_keep_them(api, sqlite):
    ended = made_up_loans(2_000, seed=1, oldest=500).drop("age")
    plain = {"target": "status", "bad_label": "lost", "algorithms": ["scorecard"]}
    finished_job(api, sqlite, dataset_id=stored(sqlite, ended), **plain)
    data = {"dataset_id": stored(sqlite, loans := made_up_loans())}
    assert "No curves" in refusal(api.get(VERSION.format(1) + "/curves"), 409)

    for number, body in enumerate([data | {"lifetime": LIFETIME}, data], start=1):
        job = api.post(VERSION.format(number) + "/recalibrate", json=body).raise_for_status()
        run_job(api, sqlite, job.json()["id"])
    content = api.get(VERSION.format(3) + "/export?format=artifact").content
    asked = {"format": "artifact", "target": "status", "bad_label": "lost"} | data
    run_job(
        api, sqlite, api.post("/models/copy/import", params=asked, content=content).json()["id"]
    )

    second, third = (api.get(VERSION.format(number)).json() for number in (2, 3))
    truth = true_default(loans["usage"].to_numpy(), loans["term"].to_numpy(), 6).mean()
    assert second["metrics"]["mean_pd"] == pytest.approx(truth, rel=0.1)
    assert third["curves"]["window_months"] == third["definition"]["window_months"] == 6
    assert api.get("/models/copy/versions/1").json()["curves"] == third["curves"]
    assert "no loans here" in view(api, "/ui/models/copy/versions/1").text


@pytest.mark.parametrize("target", ["status", "outcome"])
def test_a_recalibrations_lifetime_goes_only_with_its_own_target(api, sqlite, target):
    ended = made_up_loans(2_000, seed=1, oldest=500)
    flag = ended["status"].replace_strict({"lost": "bad"}, default="good").alias(target)
    trained_on = stored(sqlite, ended.drop("age", "status").with_columns(flag))
    plain = {"target": target, "bad_label": "bad", "algorithms": ["logistic"]}
    finished_job(api, sqlite, dataset_id=trained_on, **plain)
    newer = stored(sqlite, made_up_loans())
    job = api.post(VERSION.format(1) + "/recalibrate", json={"dataset_id": newer} | OPTIONS)
    run_job(api, sqlite, job.raise_for_status().json()["id"])

    def validated(**rows):
        return api.post(VERSION.format(2) + "/validate", json=rows).raise_for_status().json()

    asked = {"version": 2, "dataset_id": trained_on, "policy": {"approve_max_pd": 0.1}}
    said = " ".join(api.post("/models/loans/policy/simulate", json=asked).json()["warnings"])

    assert "repaid_label" not in said and "PDs are of default within 6 months" in said
    assert validated(dataset_id=trained_on)["default_rate"] == pytest.approx((flag == "bad").mean())
    assert validated(dataset_id=newer) == validated(dataset_id=newer, **OPTIONS)


def test_a_card_whose_bins_are_edited_has_curves_too(api, sqlite):
    dataset, editor = stored(sqlite, made_up_loans(1_000)), f"/ui{VERSION.format(1)}/bins"
    finished_job(
        api, sqlite, dataset_id=dataset, algorithms=["scorecard"], exclude=["term"], **OPTIONS
    )

    send(api, editor, **view(api, editor).controls() | {"do": "save"})
    run_job(api, sqlite, api.get("/jobs").json()["jobs"][0]["id"])

    assert api.get(VERSION.format(2)).json()["curves"]["window_months"] == 6


FAULTS = {
    "`term_column` 'term' must hold whole numbers of months, from 1 to 600. Row 1 has 0": (
        {"term": 0},
        {},
    ),
    "`months_column` 'age' must hold numbers of months, from 0 to 600. Row 1 has -1": (
        {"age": -1},
        {},
    ),
    "`repaid_label` 'lost' has another meaning": (
        {},
        {"lifetime": LIFETIME | {"repaid_label": "lost"}},
    ),
    "reads 'age', which is the months column": ({}, {"derived": {"left": "term - age"}}),
    "must have the same `window_months`": ({}, {"definition": {"window_months": 12}}),
    "'term' must hold months, and its unit is 'year'": (
        {"term": pl.format("{} years", pl.col("term") // 12)},
        {},
    ),
    "long enough for a 90-month": ({"term": 120}, {"lifetime": LIFETIME | {"window_months": 90}}),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_job_that_cannot_give_curves_is_refused(api, sqlite, cause):
    cells, options = FAULTS[cause]
    job = {"name": "loans", "dataset_id": stored(sqlite, made_up_loans(600).with_columns(**cells))}
    assert cause in refusal(api.post("/train", json=job | OPTIONS | options), 422)


def test_terms_may_be_written_with_their_unit():
    loans = made_up_loans(1_500)
    worded = loans.with_columns(term=pl.format(" {} months", "term"))
    plain, written = (
        riskplane.train(one, **OPTIONS, algorithms=["logistic"]) for one in (loans, worded)
    )
    assert written.leaderboard.equals(plain.leaderboard)


def test_a_sample_with_terms_opens_a_form_that_fits_curves(api, sqlite):
    applications, history = made_up_book(1_500)
    applications = applications.assign(term=np.where(applications["income"] % 2, 24, 36))
    ids = [
        stored_dataset(sqlite, one.to_csv(index=False).encode()) for one in (history, applications)
    ]
    asked = {
        "history": COLUMNS | MEANINGS | {"dataset_id": ids[0]},
        "applications": {
            "dataset_id": ids[1],
            "loan_column": "loan",
            "booked_column": "booked",
            "term_column": "term",
        },
        "definition": {"bad_days": 60, "window_months": 9, "indeterminate_days": 30},
    }
    sample = api.post("/samples", json=asked).raise_for_status().json()

    controls = view(api, f"/ui/datasets/{sample['id']}/ready").controls()
    send(
        api,
        f"/ui/datasets/{sample['id']}/train",
        **controls | {"name": "loans", "algorithms": "logistic"},
    )
    run_job(api, sqlite, api.get("/jobs").json()["jobs"][0]["id"])

    plain = in_plain_terms(
        history[history["loan"].isin(applications["loan"])], MEANINGS["arrears_values"]
    )
    ever_bad = plain[(plain["days"] >= 60) | (plain["state"] == "written_off")]["loan"].nunique()
    [endings] = [one["top_values"] for one in sample["columns"] if one["name"] == "ending"]
    assert sample["rows"] == plain.dropna(subset="state")["loan"].nunique()
    assert {"value": "defaulted", "count": ever_bad} in endings
    version = api.get(VERSION.format(1)).json()
    assert version["input_schema"]["required"] == ["usage", "income", "term"]
    assert (version["curves"]["window_months"], version["definition"]["bad_days"]) == (9, 60)
    assert version["data"]["counts"] == sample["counts"]
