"""Refusals and warnings, in the labels and units of the forms.

A message is written once, and marks the options that it names as `models.errors` describes. A page
fills each mark with its control's label, and changes nothing else.
"""

import re
from collections.abc import Mapping
from typing import Self

from markupsafe import Markup
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from riskplane.app.common.errors import validation_cause
from riskplane.models.expressions.syntax import what_to_type

Labels = Mapping[str, str]

LABELS: Labels = {
    # Reading a file
    "encoding": "Encoding",
    "delimiter": "Delimiter",
    "decimal": "Decimal mark",
    "date_order": "Dates",
    "date_epoch": "Serial dates",
    "header_row": "Header row",
    "sheet": "Sheet",
    "kinds": "Kinds of columns",
    # Training
    "name": "Name",
    "target": "Outcome column",
    "predicts": "It holds",
    "bad_label": "Means default",
    "indeterminate_label": "Leave out",
    "grades": "Rank",
    "merge_grades": "Rank",
    "algorithms": "Algorithms",
    "roles": "Use",
    "monotone": "Shape",
    "special_codes": "Special codes",
    "valid_ranges": "Valid range",
    "derived": "Derived fields",
    "group_probabilities": "Group probabilities",
    "rejects": "Reject inference",
    "odds_multiplier": "Odds multiplier",
    "rejection_rate": "Rejection rate",
    "date_column": "Date column",
    "test_from": "Validate from",
    "group_column": "Customer column",
    "weight_column": "Weight column",
    "weights_are": "The weights are",
    "natural_sample": "A natural sample",
    "population_default_rate": "True default rate",
    "time_budget_seconds": "Seconds for tuning",
    "seed": "Seed",
    "bins": "Stated bins",
    "whole_points": "Whole points",
    "max_fields": "Most fields on the scorecard",
    "params": "Fixed hyperparameters",
    "recommend": "Recommend",
    "refit": "The stored version",
    "definition": "What counts as default",
    "window_months": "Window, in months",
    "bad_days": "Bad from, in days past due",
    "indeterminate_days": "Indeterminate from, in days past due",
    "lifetime": "Curves over a loan's life",
    "months_column": "Age column",
    "entry_column": "Entry age column",
    "term_column": "Term column",
    "horizon_months": "Horizon",
    "repaid_label": "Means repaid",
    "purpose": "Purpose",
    "default_definition": "Definition of default",
    "performance_window": "Performance window",
    # Importing
    "reconcile_column": "Its own scores or PDs",
    "base_score": "Base score",
    "base_odds": "Good loans per default at that score",
    "points_to_double_odds": "Points to double the odds",
    "all_trees": "Score all of XGBoost's trees",
    # Decisions and outcomes
    "model": "Model",
    "version": "Version",
    "since": "From",
    "until": "To",
    "observed_on": "Observed on",
    "booked_on": "Booked on",
    "loan": "Loan number",
    "loan_column": "Loan column",
    "balance_column": "Balance column",
    "back_book": "This is a back book",
    "booked_on_column": "Day of booking column",
    "observed_on_column": "Day of the extract column",
    "days_past_due_column": "Days past due column",
    "status_column": "Status column",
    "defaulted_on_column": "Day of default column",
    "defaulted_column": "Default flag column",
    "status_values": "What the statuses mean",
    "correct": "This file is a correction",
    "performance_window_months": "Performance window, in months",
    "reference_column": "Reference column",
    "exposure_column": "Exposure column",
    "loss_given_default": "Loss given default",
    "loss_given_default_column": "Loss given default column",
    "reason": "Reason, for the audit trail",
}

# Quoted text is the user's, so a back-tick in it marks nothing. Its length is bounded, since a
# quote may never be closed.
_QUOTED_OR_MARKED = re.compile(r"""(?<!\w)(['"]).{0,300}?\1(?!\w)|`(?P<name>[^`]+)`""", re.DOTALL)

_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
_REQUIREMENTS = {
    "missing": "must be filled in",
    "float_type": "must be filled in",
    "string_too_short": "must be filled in",
    "too_short": "needs more entries",
    "finite_number": "must be a number",
    "date_from_datetime_parsing": "must be a date",
    "int_parsing": "must be a whole number",
    "string_pattern_mismatch": "holds a character that it may not",
}
_MOST_FAULTS = 10


class PercentLabel(str):
    """The label of a control that takes a percentage, where the API takes a fraction."""

    def __new__(cls, title: str) -> Self:
        return super().__new__(cls, f"{title} (%)")


def labelled(message: object, labels: Labels = LABELS) -> Markup:
    """Return a message as HTML. A marked name that has no label, such as a command, is code."""
    text, pieces, end = str(message), [], 0
    for found in _QUOTED_OR_MARKED.finditer(text):
        if name := found["name"]:
            shown = f"“{labels[name]}”" if name in labels else Markup("<code>%s</code>") % name
            pieces += [text[end : found.start()], shown]
            end = found.end()
    return Markup().join([*pieces, text[end:]])


def validation_message(error: ValidationError, labels: Labels) -> str:
    """Return pydantic's errors as one message, with limits in each control's unit."""
    sentences = dict.fromkeys(located_cause(details, labels) for details in error.errors())
    return " ".join(list(sentences)[:_MOST_FAULTS])


def located_cause(error: ErrorDetails, labels: Labels) -> str:
    """Return a sentence that begins with where the error is."""
    place = " in ".join(_place_name(part, labels) for part in reversed(error["loc"]))
    if requirement := _requirement(error, labels):
        return f"{place} {requirement}."
    return f"{place}: {_cause(error)}." if place else f"{_cause(error)}."


def cell_cause(error: ErrorDetails, labels: Labels) -> str:
    """Return a sentence to show beside the control that has the error."""
    if requirement := _requirement(error, labels):
        return f"It {requirement}."
    cause = _cause(error)
    return f"{cause[0].upper()}{cause[1:]}."


def _place_name(part: str | int, labels: Labels) -> str:
    if isinstance(part, int):
        return f"row {part + 1}"
    return f"`{part}`" if part in labels else repr(part)


def _requirement(error: ErrorDetails, labels: Labels) -> str | None:
    """Return the constraint that was broken, such as "must be above 0"."""
    for bound, limit in error.get("ctx", {}).items():
        if bound in _BOUNDS:
            in_percent = isinstance(labels.get(str(error["loc"][-1])), PercentLabel)
            return f"must be {_BOUNDS[bound]} {limit * (100 if in_percent else 1):,.12g}"
    if error["type"] == "too_long":
        return f"may have at most {error['ctx']['max_length']:,} entries"
    return _REQUIREMENTS.get(error["type"])


def _cause(error: ErrorDetails) -> str:
    if error["type"] == "float_parsing":
        return what_to_type(error["input"])
    return validation_cause(error).rstrip(".")
