"""A policy in words, and how two of them differ."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import BaseModel

from riskplane.app.web.dashboard.formats import cell, typed
from riskplane.app.web.dashboard.notice_form import TITLES
from riskplane.app.web.dashboard.policy_form import CONTROLS, LABELS
from riskplane.models.deciding.strategy import subject_at
from riskplane.models.fields.declared import declared
from riskplane.models.policy import NoticeTexts, Policy, Wording

_DEFAULT = "the default"
_IN_ORDER = {"values": "name", "rules": "code", "segments": "name"}


class Change(NamedTuple):
    title: str
    before: str | None
    after: str | None
    """`before` is None for something added, and `after` for something removed."""

    def __str__(self) -> str:
        if self.before is None or self.after is None:
            return (
                f"{self.title} {'added' if self.after else 'removed'}: {self.after or self.before}"
            )
        return f"{self.title}: from {self.before} to {self.after}"


def changes_between(before: Policy, after: Policy) -> list[Change]:
    changes = [
        *_differing(_settings(before), _settings(after), absent=_DEFAULT),
        *_rewordings(before, after),
        *_differing(strategy_in_words(before), strategy_in_words(after), absent=None),
        *_differing(_for_reviews(before), _for_reviews(after), absent=None),
        *_differing(_for_notices(before), _for_notices(after), absent=None),
    ]
    for part, key in _IN_ORDER.items():
        old, new = ([getattr(one, key) for one in getattr(p, part)] for p in (before, after))
        if [name for name in old if name in new] != [name for name in new if name in old]:
            changes.append(Change(f"Order of the {part}", ", ".join(old), ", ".join(new)))
    return changes


def changes_in_words(before: Policy, after: Policy) -> list[str]:
    return list(map(str, changes_between(before, after)))


def tried_by(policy: Policy) -> dict[str, str]:
    """Return what the test arm has, wherever it differs from the control."""
    return {
        title: (test or "left out") + f", where the control has {control}" * bool(control)
        for title, control, test in (changes_between(*policy.arms) if policy.experiment else ())
    }


def strategy_in_words(policy: Policy) -> dict[str, str]:
    words = {
        subject_at(policy, "models", alias): f"version {one.version} of {one.model}"
        for alias, one in policy.models.items()
    }
    words |= {
        subject_at(policy, "inputs", name): str(declared(given))
        for name, given in policy.inputs.items()
    }
    for at, value in enumerate(policy.values):
        words[subject_at(policy, "values", at)] = value.expression
    for at, rule in enumerate(policy.rules):
        reason = f"the reasons of {rule.reasons_from}, or else " * bool(rule.reasons_from)
        reason += f"“{rule.text}”"
        words[subject_at(policy, "rules", at)] = f"{rule.decision} when {rule.when} ({reason})"
    for at, segment in enumerate(policy.segments):
        cutoffs = {
            "approve up to": segment.approve_max_pd,
            "decline above": segment.decline_above_pd,
        }
        own = "".join(f", {how} {typed(pd, 100)}%" for how, pd in cutoffs.items() if pd is not None)
        words[subject_at(policy, "segments", at)] = f"when {segment.when}{own}"
    for at, row in enumerate(policy.terms):
        everyone = "for everyone else" if at else "for every applicant"
        whom = everyone if row.when.strip().lower() == "true" else f"when {row.when}"
        words[subject_at(policy, "terms", at)] = f"{whom}, {_setting(row.set)}"
    for at, offer in enumerate(policy.counteroffers):
        words[subject_at(policy, "counteroffers", at)] = _setting(offer.set)
    if running := policy.experiment:
        words[f"Experiment {running.name!r}"] = f"on {typed(running.share, 100)}% of applicants"
    return words | {f"{title}, in the test arm": own for title, own in tried_by(policy).items()}


def _setting(cells: dict[str, str]) -> str:
    return "set " + ", ".join(f"{name} = {cell}" for name, cell in sorted(cells.items()))


def _differing(old: dict[str, str], new: dict[str, str], absent: str | None) -> Iterator[Change]:
    for title in old | new:
        if old.get(title) != new.get(title):
            yield Change(title, old.get(title, absent), new.get(title, absent))


def _rewordings(before: Policy, after: Policy) -> Iterator[Change]:
    """Yield the changes of wording, with fields that changed alike in one change."""
    old, new = _wording(before), _wording(after)
    fields: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for key in old | new:
        if old.get(key) != new.get(key):
            title, field, when = key
            fields[title, when, old.get(key, _DEFAULT), new.get(key, _DEFAULT)].append(field)
    for (title, when, was, now), names in fields.items():
        yield Change(f"{title} for {', '.join(names)}{when}", was, now)


def _wording(policy: Policy) -> dict[tuple[str, str, str], str]:
    return {
        (str(described.title), field, when): f"“{text}”"
        for field, wording in policy.reasons.items()
        for when, own in wording.cases()
        for part, described in Wording.model_fields.items()
        if (text := getattr(own, part))
    }


def _for_reviews(policy: Policy) -> dict[str, str]:
    reasons = policy.review_reasons.items()
    return {f"Reviewers' reason {code}": f"“{sentence}”" for code, sentence in reasons} | {
        f"The {role}'s limit on {name}": _parts(limit) or "any value"
        for role, limits in policy.review_limits.items()
        for name, limit in limits.items()
    }


def _for_notices(policy: Policy) -> dict[str, str]:
    notice = policy.notice
    words = {f"{name} in a counter-offer's notice": _parts(w) for name, w in notice.offer.items()}
    words[TITLES["acceptance"]] = f"“{notice.acceptance}”"
    words[TITLES["addressee"]] = ", ".join(notice.addressee)
    if notice.credit_score:
        words[TITLES["credit_score"]] = _parts(notice.credit_score) or "nothing set"
    return {title: text for title, text in words.items() if text}


def _parts(settings: BaseModel) -> str:
    given = settings.model_dump(exclude_defaults=True).items()
    return "; ".join(f"{TITLES[part].lower()}: {cell(value)}" for part, value in given)


def _settings(policy: Policy) -> dict[str, str]:
    words: dict[str, str] = {}
    for control in CONTROLS:
        text = control.text(policy)
        words[control.title] = text + "%" * control.in_percent if text else "not set"
    limits = (f"{grade.name} {typed(grade.max_pd, 100)}%" for grade in policy.grades)
    words[LABELS["grades"]] = ", ".join(limits)
    for part in NoticeTexts.model_fields:
        fixed = getattr(policy.notice, part)
        words[TITLES[part]] = "not set" if fixed is None else f"“{fixed}”" if fixed else "left out"
    return words
