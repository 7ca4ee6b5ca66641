"""Applicants with lists of trade lines, whose open balances tell who defaults."""

import datetime
import json

import numpy as np

OPEN_DEBT = "sum(trades.balance) filter (where trades.status = 'open')"
DERIVED = {
    "lines": "count(trades) filter (where trades.opened < applied)",
    "burden": f"{OPEN_DEBT} / income",
    "since_newest": "days_between(max(trades.opened), applied)",
}
TRAINING = {"target": "bad", "bad_label": 1, "derived": DERIVED, "algorithms": ["scorecard"]}


def applicants_with_trades(count=400, seed=0):
    random, rows = np.random.default_rng(seed), []
    for _ in range(count):
        trades = [_trade(random) for _ in range(random.integers(6))]
        income = int(random.integers(20, 90)) * 1000
        debt = sum(one["balance"] or 0 for one in trades if one["status"] == "open")
        rows.append(
            {
                "income": income,
                "applied": _day(random.integers(700, 1000)),
                "trades": None if random.random() < 0.05 else trades,
                "bad": int(random.random() < 0.1 + 2 * debt / income),
            }
        )
    return rows


def as_json_lines(rows):
    return "\n".join(map(json.dumps, rows)).encode()


def _trade(random):
    return {
        "balance": None if random.random() < 0.1 else int(random.integers(900_000)) / 100,
        "status": ["open", "closed", "written off"][random.integers(3)],
        "opened": _day(random.integers(1000)),
        "limit": int(random.integers(1, 10)) * 1000,
    }


def _day(days):
    return str(datetime.date(2022, 1, 1) + datetime.timedelta(int(days)))
