"""Outcomes with dates, by route and by file."""

from datetime import date, datetime
from itertools import permutations

import pytest

from riskplane.app.common.limits import Limits
from riskplane.app.ingest.outcomes import read_outcomes
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.models.errors import InputError
from tests.dashboard.pages import send, view
from tests.ingest.saved import with_file, workbook
from tests.support.api import open_api, read_csv, refusal, score
from tests.support.loans import SAFE, candidate, store_version

GOOD = {"booked_on": "2024-01-31", "observed_on": "2024-06-30"}
BAD = GOOD | {"defaulted_on": "2024-03-01"}
LATE = {"booked_on": BAD["booked_on"], "defaulted_on": BAD["defaulted_on"]}
HEADER = "reference,booked_on,observed_on,defaulted_on\n"


@pytest.fixture
def api(sqlite):
    store_version(sqlite, "loans", candidate(), promote=True)
    with open_api(sqlite) as client:
        for reference in "ab":
            score(client, SAFE, reference=reference)
        yield client


def post(api, *outcomes, **options):
    sent = [{"reference": "a"} | outcome for outcome in outcomes]
    return api.post("/outcomes", json={"model": "loans", "outcomes": sent, **options})


def curves(api):
    vintages = api.get("/models/loans/vintages").json()["vintages"]
    return {one["cohort"]: one["cumulative_default_rate"] for one in vintages}


def read(content, observed_on=None, **options):
    def reading(path):
        return read_outcomes(path, ReadOptions(**options), Limits(), observed_on)

    return with_file(content, reading)


def test_dates_that_cannot_all_be_true_are_refused_by_row(api):
    for dates, cause in (
        (GOOD | {"defaulted_on": "2024-01-30"}, "before it was booked"),
        (GOOD | {"defaulted_on": "2024-07-01"}, "after it was observed"),
        (GOOD | {"observed_on": "2024-01-30"}, "observed on 2024-01-30, before it was booked"),
        (GOOD | {"observed_on": "2999-01-01"}, "still to come"),
        (GOOD | {"booked_on": "1900-01-01"}, "before 1971"),
        (GOOD | {"defaulted": True}, "has no `defaulted_on`"),
        (BAD | {"defaulted": False}, "is given as good"),
        ({"booked_on": "2024-01-31", "defaulted": False}, "no `observed_on`"),
        ({"defaulted_on": "2024-01-31"}, "no `booked_on`"),
        (GOOD | {"status": "written_off", "defaulted": False}, "good, but is written off"),
        ({"defaulted": False, "status": "closed"}, "has a `status`, but no `observed_on`"),
    ):
        detail = refusal(post(api, BAD | {"reference": "b"}, dates), 422)
        assert "outcome 2: 'a'" in detail and cause in detail and "outcome 1" not in detail
    assert curves(api) == {}

    wrong = GOOD | {"defaulted_on": "2023-01-01"}
    [listed] = read_csv(post(api, BAD | {"reference": "b"}, wrong, unmatched="list"))
    assert (listed["outcome"], listed["defaulted_on"]) == ("2", "2023-01-01")
    answer = post(api, BAD | {"reference": "b"}, wrong, unmatched="skip").json()
    assert (answer["recorded"], answer["skipped"]["count"]) == (1, 1)


def test_asking_for_a_list_in_the_query_records_nothing(api):
    body = {"model": "loans", "outcomes": [BAD | {"reference": "a"}]}

    assert "in the body" in refusal(api.post("/outcomes?unmatched=list", json=body), 422)
    assert curves(api) == {}


def test_a_cell_is_blank_until_the_cohort_is_that_old(api):
    post(api, BAD, {"reference": "b", "booked_on": "2024-04-30", "observed_on": "2024-06-30"})

    # A month after 31 January is 29 February, so 1 March lies in the second.
    assert curves(api) == {"2024-01": [0, 1, 1, 1, 1], "2024-04": [0, 0, None, None, None]}


def test_an_older_extract_does_not_undo_a_newer_one(api):
    post(api, BAD)
    answer = post(api, GOOD | {"observed_on": "2024-02-29"}).json()

    assert (answer["recorded"], answer["outdated"]) == (0, 1)
    assert curves(api) == {"2024-01": [0, 1, 1, 1, 1]}
    assert "other dates" in refusal(post(api, GOOD, BAD), 422)


def test_undated_outcomes_count_at_once_and_young_dated_ones_do_not(api):
    api.patch("/models/loans/policy", json={"performance_window_months": 12})
    post(api, BAD, {"reference": "b", "defaulted": False})

    report = api.get("/models/loans/monitoring").json()
    assert (report["performance"]["outcomes"], report["performance"]["defaults"]) == (1, 0)
    [record] = api.get("/decisions?reference=a").json()["decisions"]
    assert (record["defaulted"], record["loan"]) == (True, BAD)
    assert "Defaulted on 1 Mar 2024" in view(api, f"/ui/decisions/{record['decision_id']}").text


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (HEADER + "a,2024-01-13,2024-07-01,\nb,2024-02-03,2024-07-01,2024-05-04\n", {}),
        (HEADER + "a,13/01/2024,01/07/2024,NULL\nb,03/02/2024,01/07/2024,04/05/2024\n", {}),
        (HEADER + "a,1/13/2024,7/1/2024 0:00,\nb,2/3/2024,7/1/2024 0:00,5/4/2024\n", {}),
        (HEADER + "a,13JAN2024,01JUL2024,.\nb,03FEB2024,01JUL2024,04MAY2024\n", {}),
        (HEADER + "a,45304,45474,\nb,45325,45474,45416\n", {"date_epoch": "spreadsheet"}),
        (
            "Reference;Booked On;Defaulted On\na;13.01.2024;\nb;03.02.2024;04.05.2024\n",
            {"observed_on": date(2024, 7, 1)},
        ),
        (
            workbook(
                a=[
                    HEADER.strip().split(","),
                    ["a", datetime(2024, 1, 13), datetime(2024, 7, 1), None],
                    ["b", datetime(2024, 2, 3), datetime(2024, 7, 1), datetime(2024, 5, 4)],
                ]
            ),
            {},
        ),
    ],
    ids=["ISO", "day first", "month first", "SAS", "serial", "no observed_on", "workbook"],
)
def test_a_servicing_file_as_it_is_saved(content, options):
    assert read(content, **options).frame[HEADER.strip().split(",")].rows() == [
        ("a", date(2024, 1, 13), date(2024, 7, 1), None),
        ("b", date(2024, 2, 3), date(2024, 7, 1), date(2024, 5, 4)),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + "a,01/02/2024,01/07/2024,\n", "`date_order`"),
        (HEADER + "a,2024-01-13,2024-07-01,\nb,2024-02-30,2024-07-01,\n", "'2024-02-30' in row 3"),
        (HEADER + "a,2024-01-13,2024-07-01,soon\n", "'defaulted_on' must be a date"),
        (HEADER + "a,45304,45474,\n", "`date_epoch`"),
        (HEADER + "a,2024-01-13,2024-07-01,\nb,,,\n", "Row 3 has no date"),
        ("reference,booked_on,observed_on\na,2024-01-13,2024-07-01\n", "'defaulted_on'"),
        ("reference,booked_on,defaulted\na,2024-01-13,0\n", "no day of observation"),
        ("reference,defaulted,defaulted_on\na,0,\n", "no day of observation"),
        ("reference,observed_on,defaulted_on\na,2024-07-01,\n", "'booked_on' too"),
    ],
)
def test_a_file_whose_dates_are_in_doubt_is_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_file_with_a_flag_for_its_defaults_is_dated_too():
    frame, *_ = read("reference,booked_on,observed_on,defaulted\na,2024-01-13,2024-07-01,0\n")

    assert frame.rows() == [("a", False, date(2024, 1, 13), date(2024, 7, 1))]


def test_a_file_with_no_day_of_booking_is_undated_and_says_so():
    frame, [warning], _ = read("reference,defaulted\na,1\n", date(2024, 7, 1))

    assert frame.to_dicts() == [{"reference": "a", "defaulted": True}]
    assert "undated" in warning


def with_statuses(*statuses):
    rows = (f"{n},2024-01-13,2024-07-01,,{status}\n" for n, status in enumerate(statuses))
    return HEADER.strip() + ",Status\n" + "".join(rows)


def test_a_status_is_read_in_any_spelling_and_never_guessed():
    frame, warnings, _ = read(with_statuses("Open", " CLOSED", "Written off", "written-off", ""))
    assert frame["status"].to_list() == ["open", "closed", "written_off", "written_off", None]
    assert warnings == []

    frame, warnings, _ = read(with_statuses("Current", "Fully Paid"))
    assert "status" not in frame and "No loan is taken as closed" in warnings[0]

    with pytest.raises(InputError, match="'Paid' in row 3"):
        read(with_statuses("open", "Paid"))


def test_the_page_takes_the_day_of_the_extract(api):
    file = {"file": ("june.csv", "reference,booked_on,defaulted_on\na,31-Jan-24,1-Mar-24\n")}

    page = send(
        api, "/ui/models/loans/outcomes", files=file, model="loans", observed_on="2024-06-30"
    )

    assert "Recorded 1 outcome" in page.text and "two-digit years" in page.text
    assert curves(api) == {"2024-01": [0, 1, 1, 1, 1]}


def test_a_default_that_is_known_late_needs_no_day_of_observation(api):
    post(api, GOOD)

    answer = post(api, LATE).json()

    assert answer["recorded"] == 1
    assert curves(api) == {"2024-01": [0, 1, 1, 1, 1]}


def test_a_late_default_outdates_the_good_observations_that_are_sent_with_it(api):
    for sent in permutations([GOOD | {"observed_on": "2024-05-31"}, GOOD, LATE]):
        answer = post(api, *sent).json()

        assert (answer["recorded"], answer["outdated"]) == (1, 2)
        assert curves(api) == {"2024-01": [0, 1, 1, 1, 1]}
    assert "other dates" in refusal(post(api, LATE, BAD | {"defaulted_on": "2024-02-05"}), 422)


def test_a_contradiction_is_refused_in_any_order(api):
    for sent in permutations([GOOD, BAD, GOOD | {"observed_on": "2024-07-31"}]):
        assert "other dates" in refusal(post(api, *sent), 422)


def test_older_observations_in_one_request_are_counted_as_left_out(api):
    earlier = [GOOD | {"observed_on": day} for day in ("2024-01-31", "2024-02-29")]

    answer = post(api, earlier[0], BAD, earlier[1], BAD).json()

    assert (answer["recorded"], answer["outdated"]) == (1, 2)
    assert curves(api) == {"2024-01": [0, 1, 1, 1, 1]}


def test_a_body_is_json_whatever_its_content_type(api):
    body = '{"model": "loans", "outcomes": [{"reference": "a", "defaulted": true}]}'
    for kind in ("text/plain", "multipart/form-data", "multipart/form-data; boundary=x"):
        answer = api.post("/outcomes", content=body, headers={"Content-Type": kind})
        assert answer.json()["recorded"] == 1


def test_a_grade_that_no_loan_has_is_refused_with_those_that_they_have(api):
    address = "/models/loans/vintages?grade=Z"
    assert refusal(api.get(address), 404).endswith("The model has no dated loans.")
    post(api, GOOD)
    assert f"They have '{score(api, SAFE).json()['grade']}'." in refusal(api.get(address), 404)
