"""A job's options, in words for someone who has never called the API."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from riskplane.app.web.dashboard.formats import algorithm, cell
from riskplane.app.web.dashboard.training_controls import BINS, bins_in_words
from riskplane.models.outputs import output_for
from riskplane.models.sampling.table_options import EVERY_NUMBER
from riskplane.models.specification import NOTES, TrainingSpec

# Each option's title, and what it means to leave it unset where "None" would mislead.
_WORDS = {
    "target": ("Outcome column", None),
    "bad_label": ("Values that mean default", None),
    "good_label": ("Values that mean good", "Every other value"),
    "indeterminate_label": ("Values left out", None),
    "grades": ("Grades, best first", "Does not apply"),
    "merge_grades": ("Merged grades", None),
    "include": ("The only columns to score", "Any"),
    "derived": ("Derived fields", None),
    "bins": ("Stated bins", None),
    "rejects": ("Reject inference", None),
    "exclude": ("Excluded columns", None),
    "protected": ("Protected columns", "Found from names and values"),
    "kinds": ("Stated kinds", None),
    "roles": ("Stated roles", None),
    "monotone": ("Stated shapes", None),
    "special_codes": ("Special codes", "Found from the values"),
    "valid_ranges": ("Valid ranges", None),
    "date_column": ("Date column", None),
    "test_from": ("Validate from", "The latest fifth"),
    "group_column": ("Customer column", None),
    "weight_column": ("Weight column", None),
    "weights_are": ("The weights are", "Told from the table"),
    "population_default_rate": ("True default rate", "The table's own"),
    "algorithms": ("Algorithms", None),
    "params": ("Fixed hyperparameters", None),
    "recommend": ("Recommend", None),
    "refit": ("Refit on all rows", None),
    "seed": ("Seed", None),
    "time_budget_seconds": ("Seconds for tuning", "No limit"),
}


class StatedOption(NamedTuple):
    name: str
    title: str
    lines: list[str]
    is_default: bool


def stated_options(options: Mapping[str, Any], given: Mapping[str, Any]) -> Iterator[StatedOption]:
    """Describe every option but the notes. `given` are those that the caller sent."""
    idle = _not_applicable(options)
    for name, value in options.items():
        if name in NOTES:
            continue
        title, unset = _WORDS.get(name, (name, None))
        lines = [unset or "None"] if value is None or value == {} else _lines(name, value)
        is_default = name not in given or given[name] == TrainingSpec.model_fields[name].default
        if clicked := _among_the_roles(name, options["roles"]):
            lines, is_default = [*clicked, *(line for line in lines if line != "None")], False
        yield StatedOption(name, title, ["Does not apply"] if name in idle else lines, is_default)


def _among_the_roles(option: str, roles: Mapping[str, str]) -> list[str]:
    """Return what `roles`, which a click on the form sets, adds to an option of the same effect."""
    if option == "kinds":
        return [f"{name}: {use}" for name, use in roles.items() if use in ("number", "category")]
    wanted = {"exclude": "excluded", "protected": "protected"}.get(option)
    names = [name for name, use in roles.items() if use == wanted]
    return [cell(names)] if names else []


def _not_applicable(options: Mapping[str, Any]) -> list[str]:
    idle = list(output_for(options).unsupported_options)
    needs = {"test_from": "date_column", "weights_are": "weight_column"}
    return idle + [name for name, column in needs.items() if options[column] is None]


def _lines(name: str, value: Any) -> list[str]:
    match name, value:
        case "algorithms", keys:
            return [", ".join(map(algorithm, keys))]
        case "recommend", "monotone":
            return ["The best version whose shapes are guaranteed, if there is one"]
        case "recommend", "any":
            return ["The most accurate version"]
        case "merge_grades", merges:
            return [f"{rare} joins {cell(grade)}" for rare, grade in merges.items()]
        case "valid_ranges", ranges:
            return [f"{field}: {valid_range(*ends)}" for field, ends in ranges.items()]
        case "special_codes", codes:
            every = {EVERY_NUMBER: "Every number"}
            return [f"{every.get(field, field)}: {cell(own)}" for field, own in codes.items()]
        case "bins", stated:
            return [
                f"{field}: {bins_in_words(own)}"
                for field, own in BINS.validate_python(stated).items()
            ]
        case "rejects", rejects:
            rate = rejects["rejection_rate"]
            return [
                f"Rejected applicants: the data set {rejects['dataset_id']}",
                f"Odds multiplier: {cell(rejects['odds_multiplier'])}",
                f"Rejection rate: {cell(rate) if rate else 'by the rows of the two tables'}",
            ]
        case _, dict():
            return [f"{key}: {cell(inner)}" for key, inner in value.items()]
        case _, bool():
            return ["Yes" if value else "No"]
        case _, []:
            return ["None"]
    return [cell(value)]


def valid_range(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return f"at least {cell(low)}" if high is None else f"at most {cell(high)}"
    return f"{cell(low)} to {cell(high)}"
