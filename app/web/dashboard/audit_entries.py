"""Audit entries in words: what was done, from what to what."""

from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from riskplane.app.audit import AuditEvent
from riskplane.app.registry.policies import get_policy
from riskplane.app.web.dashboard import labels
from riskplane.app.web.dashboard.formats import cell, counted, moment, number
from riskplane.app.web.dashboard.policy_form import LABELS
from riskplane.app.web.dashboard.policy_words import changes_in_words
from riskplane.models.model_import.import_options import FORMATS
from riskplane.models.wording import listed


@dataclass(frozen=True)
class AuditLine:
    summary: str
    notes: list[str] = field(default_factory=list)


def in_words(connection: sa.Connection, event: AuditEvent) -> AuditLine:
    """Describe an entry. Entries are never rewritten, so old ones may lack some details."""
    details = event.details
    match event.action:
        case "upload":
            return AuditLine(
                f"Uploaded “{details['name']}”" if details["name"] else "Uploaded a table"
            )
        case "sample":
            return AuditLine(f"Made the sample “{details['name']}” from a loan history")
        case "join":
            return AuditLine(f"Joined records onto a data set, as “{details['name']}”")
        case "query":
            return AuditLine(f"Made “{details['name']}” by a SQL query")
        case "make_dataset":
            return AuditLine(f"Made “{details['name']}” of the log")
        case "train":
            return AuditLine("Started training")
        case "recalibrate":
            return AuditLine(f"Started recalibrating version {details['version']}")
        case "search":
            return AuditLine(f"Searched for a fairer alternative to version {details['version']}")
        case "import":
            return AuditLine(
                f"Started importing {FORMATS[details['format']]}",
                [f"The file's SHA-256: {details['file_sha256']}"],
            )
        case "cancel_job":
            return AuditLine("Cancelled training")
        case "promote" | "rollback":
            verb = "Promoted" if event.action == "promote" else "Rolled back to"
            summary = f"{verb} version {details['version']}{_replacing(details)}"
            return AuditLine(summary, [*_proposer(details), *details.get("warnings", [])])
        case "set_challenger" if details["version"]:
            return AuditLine(
                f"Made version {details['version']} the challenger{_replacing(details)}"
            )
        case "set_challenger":
            stopped = details.get("previous_version")
            return AuditLine("Stopped the challenger" + (f", version {stopped}" if stopped else ""))
        case "change_policy":
            return _policy_change(connection, event)
        case "propose_policy":
            changed = ", ".join(LABELS.get(name, name) for name in details["changed"])
            return AuditLine("Proposed a change of policy", [changed])
        case "propose_promote" | "propose_rollback":
            verb = "promote" if event.action == "propose_promote" else "roll back to"
            summary = f"Proposed to {verb} version {details['version']}{_replacing(details)}"
            return AuditLine(summary)
        case "propose_override":
            return AuditLine("Proposed to override a decision")
        case "reject_proposal":
            verb = "Withdrew" if details["status"] == "withdrawn" else "Rejected"
            return AuditLine(f"{verb} a proposal")
        case "review":
            verb = "Approved" if details["decision"] == "approve" else "Declined"
            case_ = "a referral" if details["answered"] == "refer" else "a case, as an override"
            if rules := details.get("sets_aside"):
                case_ += f", in spite of {', '.join(rules)}"
            return AuditLine(f"{verb} {case_}", _proposer(details))
        case "record_outcomes":
            return _outcomes(details)
        case "remember_layout":
            options = details["layout"].items()
            notes = [f"{labels.LABELS.get(name, name)}: {cell(value)}" for name, value in options]
            return AuditLine("Changed how the servicing extract is read", notes)
        case "correct_booking":
            return AuditLine("Corrected a booking", [f"Of decision {details['decision_id']}"])
        case "erase_applicant":
            ids = details["decision_ids"]
            notes = [listed(ids)] * bool(ids) + _remaining(details)
            return AuditLine(f"Erased {counted(len(ids), 'decision')}{_unscored(details)}", notes)
        case "erase_rows":
            rows, dataset = counted(details["rows"], "row"), details["dataset_id"]
            outcome = "Its SHA-256 is now " + details["data_hash"] if details["data_hash"] else None
            return AuditLine(
                f"Took {rows} out of data set {dataset}", [outcome or "No row is left of it"]
            )
        case "add_webhook":
            return AuditLine(f"Added a webhook to {details['host']}", details["events"])
        case "remove_webhook":
            return AuditLine(f"Removed a webhook to {details['host']}")
        case "resend_webhook":
            return AuditLine("Asked for a webhook's delivery to be sent again", [details["id"]])
        case "erase_dataset":
            return AuditLine("Erased a data set")
        case "purge":
            purged = counted(details["decisions"], "decision")
            summary = f"Purged {purged} made before {moment(details['before'])}"
            return AuditLine(summary + _unscored(details), _remaining(details))
        case "create_key":
            notes = [f"It belongs to {details['owner']}"] if "owner" in details else []
            if "expires_at" in details:
                notes.append(f"It expires on {moment(details['expires_at'])}")
            return AuditLine(f"Made the {details['role']} key “{details['name']}”", notes)
        case "revoke_session":
            return AuditLine(f"Revoked a session of {details['person']}")
        case "revoke_key":
            return AuditLine(f"Revoked the key “{details['name']}”")
    return AuditLine(event.action, [cell(details)])


def _unscored(details: dict[str, Any]) -> str:
    loans = details.get("unscored_loans")
    return f", and {counted(loans, 'loan')} of the back book" if loans else ""


def _remaining(details: dict[str, Any]) -> list[str]:
    return [f"Their rows remained in data set {one}" for one in details.get("remaining_in", ())]


def _proposer(details: dict[str, Any]) -> list[str]:
    return [f"Proposed by {details['proposed_by']}"] if "proposed_by" in details else []


def _replacing(details: dict[str, Any]) -> str:
    previous = details.get("previous_version")
    return f", in place of version {previous}" if previous else ""


def _policy_change(connection: sa.Connection, event: AuditEvent) -> AuditLine:
    """Describe a change from the stored policies, since the entry may not hold the values."""
    assert event.model is not None
    version = event.details["policy_version"]
    before, after = (get_policy(connection, event.model, n).policy for n in (version - 1, version))
    summary = (
        "Reworded reasons" if event.details["changed"] == ["reasons"] else "Changed the policy"
    )
    if proposer := event.details.get("proposed_by"):
        summary = f"Approved the proposal of {proposer}"
    if changes := changes_in_words(before, after):
        warnings = event.details.get("warnings", [])
        return AuditLine(f"{summary}, as policy {version}", [*warnings, *changes])
    return AuditLine(f"Saved the policy unchanged, as policy {version}")


def _outcomes(details: dict[str, Any]) -> AuditLine:
    stored = details["outcomes"]
    matched = details.get("matched", stored)
    part = "" if stored == matched else f"{number(stored)} of "
    titles = {
        "versions": "For decisions by version",
        "not_scored": "For loans that were never scored",
        "defaults": "Defaults",
        "corrected": "Earlier outcomes reversed",
        "skipped": "Skipped as unmatched",
        "outdated": "Older than another report of the loan",
        "kept": "Defaults kept against these outcomes",
        "cleared": "Defaults cleared by a correction",
    }
    notes = [f"{title}: {cell(details[key])}" for key, title in titles.items() if details.get(key)]
    return AuditLine(f"Recorded {part}{counted(matched, 'outcome')}", notes)
