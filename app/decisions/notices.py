"""What an applicant who is declined is told."""

from dataclasses import dataclass
from datetime import date, datetime

import sqlalchemy as sa

from riskplane.app.common.errors import Conflict
from riskplane.app.decisions.reading import Record
from riskplane.app.decisions.stated_reasons import CaseReasons
from riskplane.models.policy import NoticeTexts


@dataclass(frozen=True)
class Notice:
    decision_id: str | None
    reference: str | None
    decided_on: date
    sentences: list[str | None]
    """The principal reasons, with None for each that is not yet worded."""
    to_word: list[str]
    texts: NoticeTexts
    """Today's, since an address that has changed is of no use to the applicant."""

    @property
    def unset_texts(self) -> list[str]:
        return [name for name, text in self.texts if text is None]

    @property
    def is_ready(self) -> bool:
        return bool(self.sentences) and not self.to_word and not self.unset_texts


def notice_of(connection: sa.Connection, record: Record) -> Notice:
    if record["final_decision"] != "decline":
        standing = {
            "approve": "was approved",
            "refer": "was only tried" if record["channel"] == "dashboard" else "waits for a review",
            None: "has only a grade",
        }
        now = standing[record["final_decision"] or record["decision"]]
        raise Conflict(f"A notice is for a final decline, and this application {now}.")
    reasons, review = CaseReasons(connection, record), record["review"]
    by_a_person = review and record["decision"] != "decline" and review["at"]
    return Notice(
        record["decision_id"],
        record["reference"],
        datetime.fromisoformat(by_a_person or record["created_at"]).date(),
        [None if one.to_word else one.text for one in reasons.for_the_notice],
        [one.to_word for one in reasons.for_the_notice if one.to_word],
        reasons.policy_in_force.notice,
    )
