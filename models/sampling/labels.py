"""The target's values as outcomes: 1 for default and 0 otherwise, or a grade's position."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from riskplane.models.errors import InputError
from riskplane.models.outputs.target import Label, Labels
from riskplane.models.parsing.spelling import category_key, read_flag
from riskplane.models.parsing.table import INFINITIES, unnamed
from riskplane.models.sampling.table_options import TableOptions
from riskplane.models.wording import listed

_MOST_TARGET_VALUES = 1_000


@dataclass(frozen=True)
class Labelling:
    classes: tuple[str, ...]
    """What each outcome is called: good and bad, or the grades from best to worst.
    Until the caller has given labels, each of the target's values is an outcome."""
    outcomes: Mapping[str, int]
    """By target value. A value that is absent here is left out of training."""
    indeterminate: frozenset[str]
    notices: tuple[str, ...] = ()


def as_text(values: pl.Series) -> pl.Series:
    """A column as a person would write it: the number 6 is `6` and not `6.0`."""
    if not values.dtype.is_float():
        return unnamed(values).cast(pl.String)
    numbers = unnamed(values).replace(INFINITIES, (-math.inf, math.inf))
    return numbers.cast(pl.String).str.strip_suffix(".0")


def read_labels(spec: TableOptions, target: pl.Series) -> Labelling:
    """Match the caller's labels to `target`, which has been through `as_text`."""
    values = target.drop_nulls().unique().sort().to_list()
    if not values:
        raise InputError(f"The target '{spec.target}' is empty.")
    if len(values) == 1:
        raise InputError(
            f"The target '{spec.target}' has only one class, {listed(values)}. "
            "Training needs at least two."
        )
    if len(values) > _MOST_TARGET_VALUES:
        raise InputError(
            f"The target '{spec.target}' has {len(values):,} different values, "
            "so it does not hold classes."
        )
    indeterminate = _find("indeterminate_label", spec.indeterminate_label, spec.target, values)
    if not spec.is_labelled:
        named = [value for value in values if value not in indeterminate]
        outcomes = {value: outcome for outcome, value in enumerate(named)}
        return Labelling(tuple(f"'{value}'" for value in named), outcomes, indeterminate)
    if spec.grades is None:
        return _good_and_bad(spec, values, indeterminate)
    return _graded(spec, spec.grades, values, indeterminate)


def matching(label: Label, values: Sequence[str]) -> list[str]:
    """Text matches letter for letter. 1, 1.0 and "1" are one label, as are true and "TRUE"."""
    if isinstance(label, str) and label.strip() in values:
        return [label.strip()]
    key = category_key(label)
    if isinstance(label, str) and any(letter.isalpha() for letter in key):
        return []
    return [value for value in values if category_key(value) == key]


def _meaning(value: str) -> str | bool:
    """What the spellings of one label share: `BAD` and `bad`; `1`, `Y` and `true`."""
    flag = read_flag(value)
    return category_key(value) if flag is None else flag


def _find(option: str, labels: Labels | None, target: str, values: Sequence[str]) -> frozenset[str]:
    found: set[str] = set()
    for label in [] if labels is None else labels if isinstance(labels, list) else [labels]:
        matches = matching(label, values)
        if not matches:
            raise InputError(
                f"`{option}` '{label}' is not a value of the target '{target}'. "
                f"Its values are {listed(values)}.",
                field=option,
            )
        found.update(matches)
    return frozenset(found)


def _good_and_bad(
    spec: TableOptions, values: Sequence[str], indeterminate: frozenset[str]
) -> Labelling:
    bad = _find("bad_label", spec.bad_label, spec.target, values)
    good = _find("good_label", spec.good_label, spec.target, values)
    if twice := (bad & good) | (indeterminate & (bad | good)):
        raise InputError(
            f"{listed(sorted(twice))} is given more than one of the meanings good, default "
            "and left out."
        )
    notices: tuple[str, ...] = ()
    if spec.good_label is None:
        good = frozenset(values) - bad - indeterminate
        bad_meanings = {_meaning(value) for value in bad}
        lookalikes = sorted(value for value in good if _meaning(value) in bad_meanings)
        if lookalikes and len(values) > 2:
            raise InputError(
                f"The target '{spec.target}' also holds {listed(lookalikes)}, which looks like "
                f"{listed(sorted(bad))} spelled another way. "
                "Add it to `bad_label` or to `indeterminate_label`.",
                field="indeterminate_label",
            )
        if len(good) > 1:
            notices = (
                f"The target values {listed(sorted(good))} all count as good. "
                "Add to `indeterminate_label` any that mean that the outcome is not known yet.",
            )
    outcomes = dict.fromkeys(good, 0) | dict.fromkeys(bad, 1)
    return Labelling(("good", "bad"), outcomes, indeterminate, notices)


def _graded(
    spec: TableOptions,
    grades: Sequence[Label],
    values: Sequence[str],
    indeterminate: frozenset[str],
) -> Labelling:
    def name(label: Label) -> str:
        return next(iter(matching(label, values)), str(label))

    merges = {name(rare): name(joined) for rare, joined in spec.merge_grades.items()}
    classes = [grade for grade in map(name, grades) if grade not in merges]
    if len(set(classes)) < len(classes):
        raise InputError("`grades` names a grade twice.", field="grades")
    for rare, joined in merges.items():
        if joined not in classes:
            raise InputError(
                f"`merge_grades` joins '{rare}' to '{joined}', which is not a grade that remains. "
                f"Those are {listed(classes)}.",
                field="merge_grades",
            )
    if len(classes) < 2:
        raise InputError(
            "`merge_grades` leaves only one class. Training needs at least two.",
            field="merge_grades",
        )
    graded = {value: merges.get(value, value) for value in values if value not in indeterminate}
    if unknown := [value for value, grade in graded.items() if grade not in classes]:
        raise InputError(
            f"The target '{spec.target}' holds {listed(unknown)}, which `grades` does not list. "
            "Add each to `grades`, `merge_grades` or `indeterminate_label`.",
            field="grades",
        )
    outcomes = {value: classes.index(grade) for value, grade in graded.items()}
    return Labelling(tuple(classes), outcomes, indeterminate)
