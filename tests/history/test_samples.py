"""Rolls, maturity and samples, against pandas and through the routes."""

import numpy as np
import pandas as pd
import pytest

import riskplane
from riskplane.app.datasets.store import load_table
from tests.dashboard.pages import Page
from tests.history.books import (
    CARD_STATUSES,
    COLUMNS,
    MEANINGS,
    as_dates,
    in_plain_terms,
    labels_by_pandas,
    made_up_book,
    rolls_by_pandas,
)
from tests.support.api import refusal
from tests.support.jobs import finished_job, run_job, stored_dataset

DEFINITION = {"bad_days": 60, "window_months": 9, "indeterminate_days": 30}
WORDS = MEANINGS["arrears_values"]


def stored(engine, frame):
    return stored_dataset(engine, frame.to_csv(index=False).encode())


def request(engine, applications, history, of_history=MEANINGS, **of_applications):
    return {
        "history": COLUMNS | of_history | {"dataset_id": stored(engine, history)},
        "applications": {"dataset_id": stored(engine, applications), "loan_column": "loan"}
        | of_applications,
        "definition": DEFINITION,
    }


def assert_labelled_alike(counts, frame, expected, key="loan"):
    assert {name: n for name, n in counts.items() if n} == expected.value_counts().to_dict()
    kept = expected[expected.isin(["bad", "good"])]
    assert [*zip(frame[key], frame["defaulted"], strict=True)] == [*(kept == "bad").items()]


def rolls_in(analysis):
    return {
        (roll["from"], roll["to"]): (roll["loans"], round(100 * (roll["balance"] or 0)))
        for roll in analysis["rolls"]
    }


@pytest.mark.parametrize(
    ("seed", "pattern", "is_booking_known"),
    [(0, None, True), (1, "%Y-%m-%d", True), (2, "%Y%m", False), (3, "%b %Y", False)],
)
def test_made_up_books_give_what_pandas_counts(api, sqlite, seed, pattern, is_booking_known):
    applications, history = made_up_book(seed=seed)
    applications = applications if is_booking_known else applications.drop(columns="booked")
    plain = in_plain_terms(history, WORDS)
    expected = labels_by_pandas(applications, plain, **DEFINITION)
    if pattern:
        history = history.assign(month=as_dates(history["month"], pattern))
    if pattern and is_booking_known:
        applications = applications.assign(booked=as_dates(applications["booked"], "%Y-%m-02"))
    booking = {"booked_column": "booked"} if is_booking_known else {}
    asked = request(
        sqlite, applications, history, MEANINGS | {"balance_column": "balance"}, **booking
    )

    analysis = api.post("/histories/analysis", json=asked).raise_for_status().json()
    made = api.post("/samples", json=asked).raise_for_status().json()

    assert (analysis["loans"], rolls_in(analysis)) == (
        plain["loan"].nunique(),
        rolls_by_pandas(plain),
    )
    assert analysis["chosen"]["counts"] == made["counts"] and all(made["counts"].values())
    assert [column["name"] for column in made["columns"]] == [*applications, "defaulted"]
    with sqlite.connect() as connection:
        assert_labelled_alike(made["counts"], load_table(connection, made["id"]).frame, expected)
    assert "'L00020'" in " ".join(made["warnings"])


def test_the_card_files_give_what_pandas_counts(api, sqlite, data_dir):
    files = [data_dir / "loans" / f"card_{name}.csv.gz" for name in ("applications", "history")]
    applications = pd.read_csv(files[0]).rename(columns={"ID": "loan"})
    plain = in_plain_terms(
        pd.read_csv(files[1], names=["loan", "month", "arrears"], header=0), CARD_STATUSES
    )
    columns = dict(zip(COLUMNS, ["ID", "MONTHS_BALANCE", "STATUS"], strict=True))
    columns["arrears_values"] = CARD_STATUSES
    history = columns | {"dataset_id": stored_dataset(sqlite, files[1].read_bytes())}

    analysis = api.post("/histories/analysis", json={"history": history}).json()
    sample = riskplane.sample(
        columns | {"data": files[1]}, {"data": files[0], "loan_column": "ID"}, DEFINITION
    )

    assert (analysis["loans"], rolls_in(analysis)) == (45_985, rolls_by_pandas(plain))
    assert analysis["proposal"]["definition"]["bad_days"] == 90
    expected = labels_by_pandas(applications, plain, **DEFINITION)
    assert_labelled_alike(sample.counts, sample.frame, expected, key="ID")


def test_maturity_allows_for_loans_that_are_young_or_vanish(api, sqlite):
    days = {
        "bad": "0 60 0 0",
        "late": "0 0 0 60",
        "gone": "0 0",
        "closed": "0 paid",
        "new": "- - 0 0",
    }
    rows = [(loan, at, one) for loan, own in days.items() for at, one in enumerate(own.split())]
    history = pd.DataFrame([row for row in rows if row[2] != "-"], columns=[*COLUMNS.values()])
    asked = COLUMNS | MEANINGS | {"dataset_id": stored(sqlite, history)}

    _, at_60, *_ = api.post("/histories/analysis", json={"history": asked}).json()["maturity"]

    assert (at_60["bad_loans"], at_60["share_of_bad"]) == ([0, 1, 1, 2], [0, 0.5, 0.5, 1])
    # At age 1 all five are watched. At age 3 only `late` and `closed` are left.
    assert at_60["cumulative_default_rate"] == pytest.approx([0, 0.2, 0.2, 1 - 0.8 * 0.5])


def test_a_status_column_and_keys_of_two_kinds_give_the_same_sample():
    applications, history = made_up_book(300)
    status = history["arrears"].map({"paid": "Settled", "w/o": "WRITTEN OFF"}).fillna("open")
    apart = history.assign(
        loan=history["loan"].str[1:].astype(int),
        arrears=pd.to_numeric(history["arrears"], errors="coerce"),
        status=status,
    )
    keys = applications["loan"].str[1:].astype(int).astype(str).replace("20", "none of them")
    statuses = {"status_column": "status", "status_values": {"settled": "closed"}}

    sample = riskplane.sample(
        COLUMNS | statuses | {"data": apart},
        {"data": applications.assign(loan=keys.astype("category")), "loan_column": "loan"},
        DEFINITION,
    )

    plain = in_plain_terms(history, WORDS)
    expected = labels_by_pandas(applications.drop(columns="booked"), plain, **DEFINITION)
    assert sample.counts == expected.value_counts().to_dict()


def changed(frame, **cells):
    """Change the first row."""
    frame = frame.astype(dict.fromkeys(cells, object))
    frame.loc[frame.index[0], list(cells)] = list(cells.values())
    return frame


A, H = made_up_book(120)
FAULTS = {
    "holds 'frozen', whose meaning is not known": (A, changed(H, arrears="frozen")),
    "holds '-2', whose": (A, changed(H, arrears="-2")),
    "holds '9999', whose": (A, changed(H, arrears="9999")),
    f"repeats loan '{H['loan'].iloc[1]}' in month {H['month'].iloc[1]}: rows 1 and 2": (
        A,
        changed(H, loan=H["loan"].iloc[1], month=H["month"].iloc[1]),
    ),
    "'loan' is blank in row 1": (A, changed(H, loan=None)),
    "'month' is blank in row 1": (A, changed(H, month=None)),
    "whole numbers of months, and not '2.5'": (A, changed(H, month=2.5)),
    "seems to count days": (A, H.assign(month=H["month"] * 30)),
    "whole numbers of months, and not '45000'": (A, H.assign(month=H["month"] * 30 + 45_000)),
    "no month between '2112', '2201'": (A, H.assign(month=as_dates(H["month"], "%y%m"))),
    "'loan' is empty": (A.assign(loan=None), H),
    "holds counts of months, but the history has dates": (A, H.assign(month=as_dates(H["month"]))),
    "'loan' repeats 'L00006'": (changed(A, loan="L00006"), H),
    "matches no loan of the history. It has keys such as 'XL00005'": (
        A.assign(loan="X" + A["loan"]),
        H,
    ),
    "'booked' is not a column of the applications": (A.drop(columns="booked"), H),
    "already have a column 'defaulted'": (A.assign(defaulted=0), H),
    "gives 0 bad": (A, H.assign(arrears=3)),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_named_and_nothing_is_stored(api, sqlite, cause):
    asked = request(sqlite, *FAULTS[cause], booked_column="booked")

    assert cause in refusal(api.post("/samples", json=asked), 422)
    assert len(api.get("/datasets").json()["datasets"]) == 2


def test_a_bucket_that_the_meanings_leave_out_is_not_taken_for_days(api, sqlite):
    history = H.assign(arrears=np.arange(len(H)) % 3)
    asked = request(sqlite, A, history, {"arrears_values": {"0": 0, "1": 30}})
    assert "holds '2', whose" in refusal(api.post("/samples", json=asked), 422)


def test_a_meaning_for_what_is_read_as_blank_is_refused(api, sqlite):
    history = H.assign(arrears=H["arrears"].replace("w/o", "-"))
    meanings = MEANINGS | {"arrears_values": WORDS | {"-": "written_off"}}
    asked = request(sqlite, A, history, meanings)
    assert "gives '-' a meaning, but" in refusal(api.post("/samples", json=asked), 422)


def test_keys_match_in_any_letter_case(api, sqlite):
    respelt = H.assign(loan=H["loan"].where(H["month"] < 20, H["loan"].str.lower()))

    clean, mixed = (api.post("/samples", json=request(sqlite, A, h)).json() for h in (H, respelt))

    assert mixed["counts"] == clean["counts"]


def test_ages_in_the_place_of_months_are_warned_of(api, sqlite):
    ages = H.assign(month=H["month"] - H.groupby("loan")["month"].transform("min"))

    for route in ("/histories/analysis", "/samples"):
        for history in (H, ages):
            warnings = api.post(route, json=request(sqlite, A, history)).json()["warnings"]
            assert ("may overstate risk" in " ".join(warnings)) == (history is ages)


def test_a_loan_says_nothing_of_the_ages_before_it_enters_the_history(api, sqlite):
    applications = pd.DataFrame({"loan": ["bad", "good", "old", "blank"], "booked": [0, 0, -20, 0]})
    rows = [
        (loan, month, None if loan == "blank" else 60 * (loan == "bad" and month > 1))
        for loan in applications["loan"]
        for month in range(10)
    ]
    history = pd.DataFrame(rows, columns=[*COLUMNS.values()])
    asked = request(sqlite, applications, history, booked_column="booked")

    analysis = api.post("/histories/analysis", json=asked).json()

    assert analysis["maturity"][1]["cumulative_default_rate"][:3] == [0, 0, 0.5]
    assert analysis["chosen"]["counts"]["lost"] == 2


@pytest.fixture
def sample(api, sqlite):
    applications, history = made_up_book(1_500)
    asked = request(sqlite, applications.drop(columns="booked"), history, booked_as="vintage")
    return api.post("/samples", json=asked).raise_for_status().json()


def test_a_version_carries_the_definition_and_counts_indeterminates_as_good(api, sqlite, sample):
    counts, on_it = sample["counts"], {"dataset_id": sample["id"]}
    job = on_it | {"target": "defaulted", "bad_label": 1, "algorithms": ["logistic"]}
    true_rate = counts["bad"] / (counts["bad"] + counts["good"] + counts["indeterminate"])

    finished_job(api, sqlite, **job, roles={"vintage": "number"})

    version = api.get("/models/loans/versions/1").json()
    assert (version["definition"], version["data"]["counts"]) == (DEFINITION, counts)
    assert version["input_schema"]["required"] == ["usage", "income"]
    tested = api.post("/models/loans/versions/1/validate", json=on_it).raise_for_status().json()
    for metrics in (version["metrics"], tested):
        assert metrics["default_rate"] == pytest.approx(true_rate)
        assert metrics["mean_pd"] == pytest.approx(true_rate, rel=0.05)
    assert counts["bad"] / sample["rows"] > 1.1 * true_rate
    report = Page(api.get("/models/loans/versions/1/report")).text
    assert f"too young: {counts['too_young']}" in report and "count them as good" in report


def test_a_weighted_back_test_counts_indeterminates_as_good(api, sqlite, sample):
    on_it = {"dataset_id": sample["id"]}
    weighted = on_it | {"weight_column": "income", "weights_are": "relative"}
    finished_job(api, sqlite, **weighted, target="defaulted", bad_label=1, algorithms=["logistic"])

    tested = api.post("/models/loans/versions/1/validate", json=on_it).raise_for_status().json()

    trained = api.get("/models/loans/versions/1").json()["metrics"]
    assert tested["default_rate"] == pytest.approx(trained["default_rate"])


def test_an_import_counts_indeterminates_as_good(api, sqlite, sample):
    job = {"dataset_id": sample["id"], "target": "defaulted", "bad_label": 1}
    finished_job(api, sqlite, **job, algorithms=["logistic"])
    file = api.get("/models/loans/versions/1/export?format=artifact").raise_for_status().content

    queued = api.post("/models/loans/import", params=job | {"format": "artifact"}, content=file)
    run_job(api, sqlite, queued.raise_for_status().json()["id"])

    trained, imported = (api.get(f"/models/loans/versions/{n}").json()["metrics"] for n in (1, 2))
    assert imported["default_rate"] == pytest.approx(trained["default_rate"])


def test_a_job_can_neither_restate_the_definition_nor_read_the_history(api, sample):
    job = {"name": "loans", "dataset_id": sample["id"], "target": "defaulted", "bad_label": 1}

    restated = api.post("/train", json=job | {"definition": DEFINITION | {"bad_days": 90}})
    derived = api.post("/train", json=job | {"derived": {"recent": "vintage * 2"}})

    assert "60 days past due or written off within 9 months" in refusal(restated, 422)
    assert "reads 'vintage', which is from the loan history" in refusal(derived, 422)


def test_the_library_trains_on_a_sample_as_the_service_does(api, sqlite, sample):
    applications, history = made_up_book(1_500)
    own = riskplane.sample(
        COLUMNS | MEANINGS | {"data": history},
        {
            "data": applications.drop(columns="booked"),
            "loan_column": "loan",
            "booked_as": "vintage",
        },
        DEFINITION,
    )
    options = {"target": "defaulted", "bad_label": 1, "algorithms": ["logistic"]}

    model = riskplane.train(own, **options).recommended
    finished_job(api, sqlite, dataset_id=sample["id"], **options)

    applicant = {"usage": 0.5, "income": 40}
    served = api.post("/score", json={"model": "loans", "version": 1, "applicant": applicant})
    assert (own.counts, own.warnings) == (sample["counts"], sample["warnings"])
    assert (
        model.predict_proba(pd.DataFrame([applicant]))[0, 1]
        == served.json()["probability_of_default"]
    )


@pytest.mark.parametrize("split", [{}, {"date_column": "month", "refit": False}])
def test_a_customers_accounts_are_not_validated_on_one_another(split):
    """The fields say nothing of risk, so only remembering a customer could rank the accounts."""
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.integers(0, 10**6, (1_200, 3)), columns=["a", "b", "c"])
    accounts = people.assign(risk=random.choice([0.03, 0.9], 1_200, p=[0.8, 0.2]))
    accounts = accounts.loc[accounts.index.repeat(4)]
    accounts["bad"] = random.uniform(size=len(accounts)) < accounts.pop("risk")
    accounts["month"] = random.integers(0, 20, len(accounts))
    trees = {
        "gbdt": {"n_estimators": 60, "num_leaves": 63, "min_child_samples": 2, "learning_rate": 0.3}
    }
    roles = dict.fromkeys("abc", "number") | ({} if split else {"month": "excluded"})

    job = riskplane.train(
        accounts,
        target="bad",
        bad_label=True,
        algorithms=["gbdt"],
        params=trees,
        roles=roles,
        **split,
    )

    assert job.leaderboard["auc"][0] < 0.58


@pytest.mark.parametrize("for_curves", [{}, {"term_column": "term"}])
def test_a_loan_with_no_known_month_in_its_window_is_lost_and_not_good(for_curves):
    rows = [("bad", 1, 90), ("good", 0, 0), ("good", 12, 0), ("late", 10, 0), ("late", 12, 0)]
    rows += [("blank", month, None if month < 12 else 0) for month in range(13)]
    history = pd.DataFrame(rows, columns=[*COLUMNS.values()])
    applications = pd.DataFrame({"loan": ["bad", "good", "late", "blank"], "booked": 0, "term": 24})
    keys = {"loan_column": "loan", "booked_column": "booked"} | for_curves

    made = riskplane.sample(COLUMNS | {"data": history}, keys | {"data": applications}, DEFINITION)

    assert (made.counts["good"], made.counts["lost"]) == (1, 2)
    assert made.frame["loan"].to_list() == ["bad", "good"]


def with_a_horizon(**keys):
    rows = [("early", 3, 90), ("last", 12, 90), ("late", 13, 90), ("good", 20, 0)]
    history = pd.DataFrame([(row[0], 0, 0) for row in rows] + rows, columns=[*COLUMNS.values()])
    applications = {"data": pd.DataFrame({"loan": [row[0] for row in rows]}), "loan_column": "loan"}
    return riskplane.sample(COLUMNS | {"data": history}, applications | keys, DEFINITION)


def test_a_horizon_is_every_accounts_term_and_what_came_later_is_left_out():
    made = with_a_horizon(horizon_months=12)

    assert made.frame.select("loan", "term", "ending", "months_seen").rows() == [
        ("early", 12, "defaulted", 3),
        ("last", 12, "defaulted", 12),
        ("late", 12, "open", 12),
        ("good", 12, "open", 12),
    ]
    assert made.outcome_options["lifetime"].term_column == "term"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"horizon_months": 6}, "at least the window of 9 months"),
        ({"horizon_months": 12, "term_column": "loan"}, "not both"),
    ],
)
def test_a_horizon_that_cannot_hold_is_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        with_a_horizon(**keys)
