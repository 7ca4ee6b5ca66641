"""A lender's monthly histories, and what they show, counted in pandas with none of our code."""

import numpy as np
import pandas as pd

BUCKETS = ["current", "1-29", "30-59", "60-89", "90-119", "120-149", "150+"]
FIRST_MONTH = pd.Period("2023-01", "M")


def generated_history(loans, months=16, seed=0):
    """Loans that slip, cure, close and are written off. Some months are missing, or say nothing."""
    random, rows = np.random.default_rng(seed), []
    for number in range(loans):
        start, days = int(random.integers(0, 6)), 0
        cents, booked = int(random.integers(10**4, 10**7)), int(random.integers(1, 29))
        booked_on = f"{FIRST_MONTH + start}-{booked:02}"
        for month in range(start, months):
            if month > start and random.random() < (0.6 if days else 0.15):
                days += int(random.choice([1, 29, 30, 31]))
            elif random.random() < 0.7:
                days = 0
            status = "written_off" if days >= 120 else "open"
            status = "closed" if not days and random.random() < 0.03 else status
            cents = int(cents * 0.97) if not days else cents
            is_zeroed = status == "closed" or (status == "written_off" and number % 2)
            shown = None if random.random() < 0.04 else days
            if month == start or status != "open" or random.random() > 0.08:
                balance = 0 if is_zeroed else cents / 100
                rows.append((f"L{number}", booked_on, FIRST_MONTH + month, shown, balance, status))
            if status != "open" and random.random() < 0.7:
                break
    columns = ["reference", "booked_on", "month", "days_past_due", "balance", "status"]
    return pd.DataFrame(rows, columns=columns).astype({"days_past_due": "Int64"})


def as_file(history, seed=0):
    shuffled = history.sample(frac=1, random_state=seed)
    observed_on = shuffled["month"].dt.end_time.dt.date
    return shuffled.drop(columns="month").assign(observed_on=observed_on).to_csv(index=False)


def with_states(history):
    """Add each row's state, its month as a number, and the loan's age."""
    days = history["days_past_due"].astype(float)
    bucket = pd.cut(days, [-1, 0, 29, 59, 89, 119, 149, np.inf], labels=BUCKETS).astype(object)
    number = history["month"].astype("int64")
    booked = number.groupby(history["reference"]).transform("min")
    state = history["status"].where(history["status"] != "open", bucket)
    cohort = history["month"].groupby(history["reference"]).transform("min").astype(str)
    rows = history.assign(state=state, number=number, age=number - booked, cohort=cohort)
    return rows.sort_values("number")


def expected_rolls(history):
    """Return the loans and the cents of each roll."""
    rows = with_states(history).dropna(subset="state")
    pairs = rows.merge(rows.assign(number=rows["number"] - 1), on=["reference", "number"])
    cents = (100 * pairs["balance_x"]).round()
    found = cents.groupby([pairs["state_x"], pairs["state_y"]]).agg(["size", "sum"])
    return {roll: (size, total) for roll, size, total in found.itertuples()}


def expected_labels(history, bad_days, window):
    """Return whether each loan is bad, for those that have ended or are old enough."""
    rows = with_states(history)
    is_bad = (rows["days_past_due"].fillna(0) >= bad_days) | (rows["status"] == "written_off")
    loans = rows.assign(early=is_bad & (rows["age"] <= window), ever=is_bad).groupby("reference")
    has_ended = loans["ever"].any() | (loans["status"].last() != "open")
    return loans["early"].any()[has_ended | (loans["age"].max() >= window)].to_dict()


def expected_losses(history):
    """Return the cents that each cohort lost."""
    rows = with_states(history)
    before = rows.groupby("reference")["balance"].shift()
    owed = rows["balance"].where(rows["balance"] > 0, before)
    lost = rows.assign(cents=(100 * owed).round())[rows["status"] == "written_off"]
    return lost.drop_duplicates("reference").groupby("cohort")["cents"].sum().to_dict()


def expected_early_arrears(history):
    rows = with_states(history)
    rows = rows[rows["state"].isin(BUCKETS) & rows["age"].between(1, 12)]
    is_late = (rows["days_past_due"] >= 30).astype(float)
    return is_late.groupby([rows["cohort"], rows["age"]]).mean().to_dict()
