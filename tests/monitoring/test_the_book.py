"""Vintages, groups and windowed back-tests, against a count in pandas of what the lender sent."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from riskplane.models import training
from riskplane.models.specification import TrainingSpec
from tests.monitoring.lender import Lender, as_outcomes
from tests.support.api import open_api, refusal
from tests.support.loans import candidate, loan_rows, store_version, table_of

approx = pytest.approx


def later(days, months):
    return days + pd.DateOffset(months=months)


def seen_until(loans):
    """The day of a cohort's last extract, in which every running loan is listed."""
    return loans.groupby(loans.booked_on.dt.to_period("M")).observed_on.transform("max")


def counted_vintages(log, by="M", grade=None):
    loans = log.dropna(subset="booked_on").assign(until=seen_until)
    latest = loans.groupby(loans.booked_on.dt.to_period("M")).booked_on.transform("max")
    loans = loans.assign(latest=latest)[loans.grade == (grade or loans.grade)]
    curves = {}
    for cohort, own in loans.groupby(loans.booked_on.dt.to_period(by)):
        rates = []
        while (later(own.latest, month := len(rates) + 1) <= own.until).all():
            rates.append((own.defaulted_on <= later(own.booked_on, month)).mean())
        curves[str(cohort).replace("Q", "-Q")] = len(own), rates[:120]
    return curves


def with_outcomes(log, window):
    loans = log.dropna(subset="booked_on")
    end = later(loans.booked_on, window)
    seen = seen_until(loans).where(loans.defaulted_on.notna(), loans.observed_on)
    return log.assign(bad=(loans.defaulted_on <= end)[end <= seen].astype(float))


def assert_vintages(answer, counted):
    assert [one["cohort"] for one in answer["vintages"]] == list(counted)
    for one in answer["vintages"]:
        loans, rates = counted[one["cohort"]]
        blanks = [None] * (len(one["cumulative_default_rate"]) - len(rates))
        assert (one["loans"], one["cumulative_default_rate"]) == (loans, approx(rates + blanks))


def assert_backtest(answer, rows):
    known = rows.dropna(subset="bad")
    if known.empty:
        assert answer is None
        return
    assert (answer["outcomes"], answer["defaults"]) == (len(known), known.bad.sum())
    assert answer["mean_pd"] == approx(known.probability_of_default.mean())


def assert_groups(answers, log, labels):
    groups = dict(list(log.groupby(labels)))
    assert sorted(one["label"].lower() for one in answers) == sorted(groups)
    for answer in answers:
        own = groups[answer["label"].lower()]
        decided = own[own.decision != "refer"]
        assert answer["decisions"] == len(own)
        assert answer["approval_rate"] == approx((own.final == "approve").mean())
        assert answer["mean_pd"] == approx(own.probability_of_default.mean())
        assert answer["override_rate"] == approx((decided.final != decided.decision).mean())
        assert_backtest(answer["performance"], own)


def assert_all_figures(lender, window):
    log = with_outcomes(lender.log, window)
    assert_vintages(lender.read("vintages"), counted_vintages(log))
    assert_vintages(lender.read("vintages", by="quarter"), counted_vintages(log, "Q"))
    assert_vintages(lender.read("vintages", grade="D"), counted_vintages(log, grade="D"))

    report, known = lender.read("monitoring"), log.dropna(subset="bad")
    assert_backtest(report["performance"], log)
    assert report["performance"]["auc"] == approx(
        roc_auc_score(known.bad, known.probability_of_default)
    )
    assert report["dated_loans"]["too_young"] == log.booked_on.count() - len(known)

    dealer, month = log.dealer.str.strip().str.lower(), log.day.dt.strftime("%Y-%m")
    assert_groups(
        lender.read("segments")["groups"], log, log.segment.fillna("(no segment)").str.lower()
    )
    assert_groups(lender.read("segments", by="dealer")["groups"], log, dealer)
    north = lender.read(
        "segments", by="dealer", value="NORTH", since="2023-03-15", until="2023-08-02"
    )
    assert_groups(
        north["groups"], log[(dealer == "north") & month.between("2023-03", "2023-08")], month
    )

    [rule] = lender.read("rule-hits")["rules"]
    hits = (log.arrears > 2).groupby(month).agg(["size", "sum"])
    assert [(m["month"], m["decisions"], m["hits"]) for m in rule["months"]] == [*hits.itertuples()]

    [by_sex] = lender.read("fairness")["columns"]
    assert_groups(by_sex["groups"], log, log.sex.str.lower())


def test_every_figure_follows_extracts_corrections_erasures_and_a_new_window(engine):
    with open_api(engine) as api:
        lender = Lender(api, engine)
        log = lender.log
        for decision, overturned in (
            ("refer", "approve"),
            ("decline", "approve"),
            ("approve", "decline"),
        ):
            for decision_id in log.index[log.decision == decision][::12]:
                lender.review(decision_id, overturned)

        lender.report(lender.extract("2023-09-20"))
        assert_all_figures(lender, 6)  # before anything is summarised
        lender.catch_up()
        assert_all_figures(lender, 6)

        extract = lender.extract("2024-03-10")
        lender.report(
            extract[lender.log.defaulted_on[extract.index].isna()]
        )  # closed ones drop out
        assert_all_figures(lender, 6)

        cured = extract.dropna().iloc[::5].assign(defaulted_on=pd.NaT)
        good = extract[extract.defaulted_on.isna()]
        found_bad = good.iloc[3:90:9].assign(defaulted_on=lambda own: later(own.booked_on, 2))
        moved = good.iloc[4:90:9].assign(booked_on=lambda own: later(own.booked_on, 1))
        lender.report(pd.concat([cured, found_bad, moved]), correct=True)
        assert_all_figures(lender, 6)

        january = extract.index[extract.booked_on < "2023-02-01"]
        for decision_id in {*january, *lender.log.index[::17]}:
            lender.erase(decision_id)
        assert_all_figures(lender, 6)

        for window in (3, 9):
            lender.call("PATCH", "/models/loans/policy", {"performance_window_months": window})
            lender.catch_up()
            assert_all_figures(lender, window)

        lender.call("PATCH", "/models/loans/policy", {"performance_window_months": None})
        lender.catch_up()
        assert lender.read("monitoring")["performance"] is None
        assert_vintages(lender.read("vintages"), counted_vintages(lender.log))


def test_live_fairness_has_the_impact_ratio_and_the_gap_in_price(sqlite):
    with open_api(sqlite) as api:
        lender = Lender(api, sqlite)
        [column] = lender.read("fairness")["columns"]
    groups = dict(list(lender.log.groupby("sex")))
    rates = {sex: (own.final == "approve").mean() for sex, own in groups.items()}
    least, most = sorted(rates, key=rates.get)
    aprs = {
        sex: [terms["apr"] for terms in own.terms[own.final == "approve"]]
        for sex, own in groups.items()
    }
    [answer] = [group for group in column["groups"] if group["label"] == least]

    assert (column["column"], column["reference_group"]) == ("sex", most)
    assert answer["impact"]["ratio"] == approx(rates[least] / rates[most])
    assert answer["impact"]["low"] < answer["impact"]["ratio"] < answer["impact"]["high"]
    assert answer["terms"]["apr"]["mean"] == approx(np.mean(aprs[least]))
    welch = stats.ttest_ind(aprs[least], aprs[most], equal_var=False).confidence_interval()
    gap = answer["terms"]["apr"]["gap"]
    assert (gap["low"], gap["high"]) == approx(tuple(welch), abs=1e-4)


def test_a_question_that_has_no_answer_names_the_cause(sqlite):
    with open_api(sqlite) as api:
        Lender(api, sqlite, count=5)
        for address, status, cause in (
            ("loans/segments?by=branch", 404, "It has logged 'dealer'"),
            ("loans/vintages?by=year", 422, "'month' or 'quarter'"),
            ("loans/vintages?grade=Z", 404, "No dated loan has the grade 'Z'"),
            ("loans/fairness?since=2024-02-01&until=2024-01-01", 422, "is after"),
            ("loans/rule-hits?version=9", 404, "no version 9"),
            ("loans/periodic-review?since=2999-01-01", 422, "is after"),
            ("cards/vintages", 404, "no model named 'cards'"),
        ):
            assert cause in refusal(api.get(f"/models/{address}"), status)


def test_lendingclubs_loans(engine, data_dir):
    """A charged-off loan counts as bad four months after its last payment."""
    loans = (
        pd.read_csv(data_dir / "credit" / "lendingclub_dated.csv").dropna(subset="issue_d").copy()
    )
    fields = ["loan_amnt", "annual_inc", "fico_range_low", "purpose"]
    loans["bad"] = loans.loan_status.str.endswith("Charged Off")
    spec = TrainingSpec(target="bad", bad_label="True", algorithms=["logistic"])
    table = table_of(loans[[*fields, "bad"]].to_csv(index=False).encode())
    store_version(
        engine, "loans", training.fit(table, spec, "logistic", lambda _: None), promote=True
    )
    booked, paid = (
        pd.to_datetime(loans[name], format="%b-%Y") for name in ("issue_d", "last_pymnt_d")
    )
    end = pd.Timestamp("2019-03-01")
    gone_bad = later(paid.fillna(booked), 4).clip(upper=end).where(loans.bad)
    dates = pd.DataFrame({"booked_on": booked, "observed_on": end, "defaulted_on": gone_bad})

    with open_api(engine) as api:
        api.patch("/models/loans/policy", json={"performance_window_months": 12}).raise_for_status()
        batch = {"model": "loans", "applicants": loans[fields].to_dict("records")}
        answers = pd.DataFrame(api.post("/score/batch", json=batch).json()["results"], loans.index)
        log = answers.join(dates).set_index("decision_id")
        file = log[dates.columns].to_csv(date_format="%b-%Y")  # as LendingClub writes them
        assert api.post("/outcomes/file", content=file).json()["recorded"] == len(loans)
        for by, period in ("month", "M"), ("quarter", "Q"):
            vintages = api.get("/models/loans/vintages", params={"by": by}).json()
            assert_vintages(vintages, counted_vintages(log, period))
        tested = api.get("/models/loans/monitoring").json()["performance"]
        assert_backtest(tested, with_outcomes(log, 12))
        assert 0 < tested["defaults"] < loans.bad.sum() and tested["outcomes"] < len(loans)

        # The same again, as a body too large for the API's own process, changes nothing.
        again = api.post("/outcomes", json={"outcomes": as_outcomes(log[dates.columns])})
        assert again.json()["recorded"] == len(loans)
        assert api.get("/models/loans/monitoring").json()["performance"] == tested


def test_a_rating_versions_answers_do_not_count_against_a_groups_approvals(sqlite):
    def impacts_after(version, applicants):
        batch = {"model": "loans", "version": version, "applicants": applicants}
        api.post("/score/batch", json=batch).raise_for_status()
        [by_sex] = api.get("/models/loans/fairness").json()["columns"]
        return [group["impact"] for group in by_sex["groups"]]

    of_default = store_version(sqlite, "loans", candidate(), promote=True)
    of_grades = store_version(sqlite, "loans", candidate(rating=True))
    with open_api(sqlite) as api:
        before = impacts_after(of_default, loan_rows(200))
        after = impacts_after(of_grades, [row | {"sex": "F"} for row in loan_rows(200)])

    assert after == before and all(before)
