"""Logged decisions of the model `loans`, and people's reviews of them."""

from tests.support.api import score
from tests.support.loans import RISKY
from tests.support.strategies import GOOD, INPUTS, STRATEGY, change

REFERRED, DECLINED, KNOCKED_OUT = GOOD | {"dealer": "D9"}, RISKY | INPUTS, GOOD | {"rent": 90_000}


def cases(api, *applicants):
    change(api, **STRATEGY)
    return [score(api, applicant).json()["decision_id"] for applicant in applicants]


def review(api, case, decision, headers=None, **body):
    body = {"decision": decision, "reason": "Payslips seen"} | body
    return api.post(f"/decisions/{case}/review", json=body, headers=headers)


def decide(api, case, decision):
    codes = ["UNVERIFIED"] if decision == "decline" else []
    review(api, case, decision, codes=codes).raise_for_status()
