"""Refusals and warnings, in the labels and units of the forms.

A message is written once, and names an option as the API does: in back-ticks, which a name with
an underscore can do without. A page puts the control's label in its place. The user's own text is
in quotes, and stays as it is.
"""

import re
from collections.abc import Mapping

from markupsafe import Markup, escape
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from riskplane.models.expressions.syntax import what_to_type

PERCENT = " (%)"
"""Ends the label of a control that takes percent, where the API takes a fraction."""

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
    "max_fields": "Most fields on the scorecard",
    "params": "Fixed hyperparameters",
    "recommend": "Recommend",
    "refit": "The stored version",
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
    "correct": "This file is a correction",
    "performance_window_months": "Performance window, in months",
    "reference_column": "Reference column",
    "reason": "Reason, for the audit trail",
}

_PIECE = re.compile(
    r"""(?<!\w)(['"]).{0,300}?\1(?!\w)"""  # the user's text; bounded, as a quote may stay open
    r"|`(?P<ticked>[^`]+)`"
    r"|\b(?P<bare>[a-z]+(?:_[a-z]+)+)\b",
    re.DOTALL,
)

_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
_FAULTS = {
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


def labelled(message: object, labels: Labels = LABELS) -> Markup:
    """Whatever else is in back-ticks, such as a command, is set as code."""
    text, pieces, end = str(message), [], 0
    for found in _PIECE.finditer(text):
        if label := labels.get(found["ticked"] or found["bare"]):
            piece = escape(f"“{label}”")
        elif found["ticked"]:
            piece = Markup("<code>{}</code>").format(found["ticked"])
        else:
            continue
        pieces += [text[end : found.start()], piece]
        end = found.end()
    return Markup().join([*pieces, text[end:]])


def faults(error: ValidationError, labels: Labels) -> str:
    """Pydantic's errors as a message for `labelled`, with limits in each control's unit."""
    sentences = dict.fromkeys(cause_of(details, labels) for details in error.errors())
    return " ".join(list(sentences)[:_MOST_FAULTS])


def cause_of(error: ErrorDetails, labels: Labels, place: str = "") -> str:
    """A sentence that begins with `place`, or else with where the error is."""
    place = place or " in ".join(
        f"row {part + 1}"
        if isinstance(part, int)
        else f"`{part}`"
        if part in labels
        else repr(part)
        for part in reversed(error["loc"])
    )
    for bound, limit in error.get("ctx", {}).items():
        if bound in _BOUNDS:
            in_percent = labels.get(str(error["loc"][-1]), "").endswith(PERCENT)
            return f"{place} must be {_BOUNDS[bound]} {limit * (100 if in_percent else 1):,.12g}."
    if error["type"] == "float_parsing":
        return f"{place}: {what_to_type(error['input'])}."
    if error["type"] == "too_long":
        return f"{place} may have at most {error['ctx']['max_length']:,} entries."
    if error["type"] in _FAULTS:
        return f"{place} {_FAULTS[error['type']]}."
    cause = error["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{place}: {cause}." if place else f"{cause}."
