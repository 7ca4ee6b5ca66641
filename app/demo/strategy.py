"""The demo model's applicants, its strategy and challenger, and a few referrals to review."""

from datetime import timedelta
from itertools import repeat
from typing import Any

import sqlalchemy as sa

from riskplane.app import demo
from riskplane.app.datasets.store import find_dataset, load_table
from riskplane.app.db.tables import now
from riskplane.app.decisions.writing import Origin, commit
from riskplane.app.demo.servicing import BAD_DAYS
from riskplane.app.registry.change_control import change_or_propose
from riskplane.app.registry.promotion import make_live, set_challenger
from riskplane.app.registry.versions import get_version, list_versions
from riskplane.app.scoring.scorer_cache import ScorerCache

ORIGIN = Origin(caller="demo", channel="demo")

DAYS_UNTIL_A_REVIEW = 3

_REFERRALS = 4
_SENTENCES = {
    "checking_account": "Whether you have a current account, and its balance",
    "duration_months": "The term requested is too long",
    "credit_history": "Your record of repaying credit",
    "purpose": "The purpose of the loan",
    "amount": "The amount requested",
    "savings": "Your savings are too low",
    "employed_for": "The length of your present employment",
    "instalment_rate": "The instalment as a share of your income",
    "other_debtors": "The backing from a guarantor or co-applicant",
    "residence_since": "The time at your present address",
    "property": "The property that you own",
    "other_instalment_plans": "Your other instalment plans",
    "housing": "Your housing situation",
    "credits_at_this_bank": "The number of loans that you have with us",
    "job": "Your kind of work",
    "dependants": "The number of people who depend on you",
    "telephone": "Whether a telephone is registered in your name",
}
# Half of a defaulted balance is lost, money costs 4%, and the margin is 3 points.
_VALUES = {
    "ceiling": "case when model.grade in ('A', 'B') then 20000 when model.grade = 'C' then 12000 "
    "else 6000 end",
    "volume": "least(amount, ceiling)",
    "price": "round(least(break_even_apr(duration_months, 0.5, 0.04) + 0.03, 0.36), 3)",
    "instalment": "round(payment(volume, price, duration_months), 2)",
    "lifetime_loss": "round(expected_loss(volume, price, duration_months, 0.5), 2)",
    "profit": "round(expected_profit(volume, price, duration_months, 0.5, 0.04), 2)",
}
_OFFER = {"limit": "volume", "apr": "price", "instalment": "instalment", "profit": "profit"}
_STRATEGY: dict[str, Any] = {
    "approve_max_pd": 0.2,
    "decline_above_pd": 0.3,
    "performance_window_months": 12,
    "bad_days": BAD_DAYS,
    "inputs": {"dealer": "category", "channel": "category"},
    "values": [{"name": name, "expression": text} for name, text in _VALUES.items()],
    "rules": [
        {
            "code": "TERM",
            "when": "duration_months > 54",
            "decision": "decline",
            "text": "We do not lend for more than 54 months",
        },
        {
            "code": "PAYMENT",
            "when": "instalment > 450 and savings = 'unknown or no account'",
            "decision": "refer",
            "text": "The monthly payment is high, and we know of no savings",
        },
        {
            "code": "CARD",
            "when": "card.pd > 0.35",
            "decision": "refer",
            "text": "Our scorecard finds the risk high",
            "reasons_from": "card",
        },
    ],
    "segments": [
        {
            "name": "Small loans",
            "when": "amount <= 1000",
            "approve_max_pd": 0.3,
            "decline_above_pd": 0.35,
        }
    ],
    "terms": [{"set": _OFFER}],
    "counteroffers": [
        {"set": {"duration_months": "least(duration_months, 24)"}},
        {"set": {"duration_months": "least(duration_months, 12)", "amount": "floor(amount / 2)"}},
    ],
    "experiment": {"name": "approve-more", "share": 0.2, "policy": {"approve_max_pd": 0.25}},
}


def set_up_strategy(engine: sa.Engine, version: int, *, promote: bool) -> None:
    with engine.begin() as connection:
        fields = get_version(connection, demo.MODEL, version).input_schema.names
        reasons = {
            field: {"code": f"D{number:02}", "text": text}
            for number, (field, text) in enumerate(_SENTENCES.items(), 1)
            if field in fields
        }
        card = next(v for v in list_versions(connection, demo.MODEL) if v.algorithm == "scorecard")
        # The sample has no second outcome to model, so its own scorecard gives a second opinion.
        borrowed = {"card": {"model": demo.MODEL, "version": card.version}}
        settings = _STRATEGY | {"reasons": reasons, "models": borrowed}
        reason = "The demo's own strategy, which prices on simulated curves"
        change_or_propose(connection, demo.MODEL, settings, ORIGIN.caller, reason)
        if promote:
            make_live(connection, demo.MODEL, version, ORIGIN.caller, "Training recommended it")
        if promote and version != card.version:
            set_challenger(connection, demo.MODEL, card.version, ORIGIN.caller)
    scorer = ScorerCache(engine).find(demo.MODEL, version)
    sample = [
        scorer.accept(applicant, reference=f"sample-{number}")
        for number, applicant in enumerate(sample_applicants(engine, version), 1)
    ]
    answers = zip(sample, scorer.trial(sample), strict=True)
    referred = [one for one, answer in answers if answer["decision"] == "refer"][:_REFERRALS]
    commit(
        engine,
        scorer.entries(referred, repeat(ORIGIN), now() - timedelta(DAYS_UNTIL_A_REVIEW)),
    )


def sample_applicants(engine: sa.Engine, number: int) -> list[dict[str, str | int]]:
    """Prefer the copy that the version learned from, since an earlier release had other labels."""
    rows = demo.sample_rows()
    with engine.connect() as connection:
        dataset = find_dataset(connection, get_version(connection, demo.MODEL, number).dataset_id)
        if dataset and {column.name for column in dataset.columns} >= rows[0].keys():
            table = load_table(connection, dataset.id, only=list(rows[0]))
            frame = table.frame.drop_nulls().head(len(rows))
            rows = [
                {name: str(value).removesuffix(".0") for name, value in row.items()}
                for row in frame.iter_rows(named=True)
            ] or rows
    return list(map(demo.as_applicant, rows))
