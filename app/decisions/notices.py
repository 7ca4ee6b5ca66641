"""What an applicant who is declined is told."""

from dataclasses import dataclass
from datetime import date, datetime

import sqlalchemy as sa

from riskplane.app.common.errors import Conflict
from riskplane.app.decisions.answers import StatedReason
from riskplane.app.decisions.reading import Record
from riskplane.app.decisions.reviews import sendable_reasons
from riskplane.app.registry.policies import get_policy
from riskplane.models.policy import NoticeTexts


@dataclass(frozen=True)
class Notice:
    decision_id: str | None
    reference: str | None
    decided_on: date
    reasons: list[StatedReason]
    texts: NoticeTexts
    """Today's, since an address that has changed is of no use to the applicant."""


def notice_of(connection: sa.Connection, record: Record) -> Notice:
    if record["final_decision"] != "decline":
        standing = {
            "approve": "was approved",
            "refer": "waits for a review",
            None: "has only a grade",
        }
        now = standing[record["final_decision"] or record["decision"]]
        raise Conflict(f"A notice is for a final decline, and this application {now}.")
    review = record["review"]
    return Notice(
        record["decision_id"],
        record["reference"],
        datetime.fromisoformat(review["at"] if review else record["created_at"]).date(),
        review["reasons"] if review else sendable_reasons(record),
        get_policy(connection, record["model"]).policy.notice,
    )
