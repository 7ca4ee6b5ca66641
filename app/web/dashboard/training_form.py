"""The training form, read as a training request. `training_again` goes the other way."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from riskplane.app.common.errors import Conflict, Invalid
from riskplane.app.datasets.store import get_dataset, load_table
from riskplane.app.jobs.preview import Preview
from riskplane.app.jobs.submission import TrainingRequest
from riskplane.app.jobs.text_options import SHAPES, json_option
from riskplane.app.web.dashboard.forms import Form, as_typed, numbers_listed
from riskplane.app.web.dashboard.job_options import BINS, bins_in_words
from riskplane.models.definition import DefaultDefinition
from riskplane.models.fields.bin_layout import StatedBins
from riskplane.models.outputs import DEFAULT, Output
from riskplane.models.outputs.loss_rate import LOSS_RATE
from riskplane.models.outputs.rating import RatingOutput
from riskplane.models.policy import PointsScale
from riskplane.models.sampling.labels import as_text
from riskplane.models.sampling.table_options import EVERY_NUMBER, OF_ONE_COLUMN, TableOptions
from riskplane.models.specification import NOTES, Rejects, TrainingSpec
from riskplane.models.wording import listed, suggestion

PER_COLUMN = ("roles", "monotone", "special_codes", "valid_ranges")

_PARAMS = TypeAdapter(dict[str, dict[str, Any]])
_WHOLE_NUMBERS = TypeAdapter(dict[str, int])
_MOST_TARGET_VALUES = 100
_OUTPUTS = {output.kind: output for output in (RatingOutput(()), LOSS_RATE)}
_SCORED = ("number", "category")
_OTHER_WAYS_TO_A_ROLE = ("exclude", "protected", "kinds", "roles")


@dataclass(frozen=True)
class TrainingForm:
    """The training form for one target. A control that is named after an option needs no code here.

    Each column's controls come with what the page suggested, so only changes become options.
    """

    dataset_id: str
    columns: Sequence[str]
    target: str
    value_rows: dict[str, int]
    """The target's values, commonest first. Rates need no labels, so they are not listed."""
    output: Output

    @property
    def fixed_options(self) -> dict[str, Any]:
        """The options that ask for a kind of output whose target takes no labels."""
        return {} if self.output.has_classes else self.output.options

    def offers(self, option: str) -> bool:
        """Return whether the form has controls for this training option."""
        return option not in self.output.unsupported_options

    def request(self, form: Form) -> TrainingRequest:
        if not (algorithms := form.texts("algorithms")):
            raise Invalid("Tick at least one algorithm.")
        options = self._options(form, with_labels=True)
        return TrainingRequest.model_validate(
            options | {"dataset_id": self.dataset_id, "algorithms": algorithms}
        )

    def table_options(self, form: Form) -> TableOptions:
        """Return as much as a half-filled form says about the table."""
        ranks = (f"rank.{position}" for position in range(len(self.value_rows)))
        options = self._options(form, with_labels=bool(form.filled("bad", *ranks)))
        return TableOptions.model_validate(
            {name: value for name, value in options.items() if name in TableOptions.model_fields}
        )

    def changed_uses(self, form: Form) -> dict[str, str]:
        """Return the chosen use of each column for which the page suggested another."""
        return {
            name: use
            for n, name in self._free_columns(form)
            if (use := form.text(f"use.{n}")) and use != form.text(f"suggested.{n}")
        }

    def require_as_shown(self, form: Form, preview: Preview) -> None:
        """Refuse if the labels or the customer column changed a role after the page was drawn."""
        surprises = []
        for n, name in self._free_columns(form):
            column, shown = preview.columns[n], form.text(f"shown.{n}")
            has_moved = column.use != form.text(f"use.{n}", column.use)
            is_a_new_leak = column.role == "possible_leak" and shown != column.role
            if shown and (has_moved or is_a_new_leak):
                surprises.append(name)
        if surprises:
            raise Conflict(
                f"Training has not started: these settings change the role of {listed(surprises)}. "
                "Check the columns, and start again."
            )

    def controls(self, form: Form) -> dict[str, Any]:
        """Return the options that have controls of their own, except the outcome's labels."""
        options: dict[str, Any] = {
            name: json_option(name, text) if SHAPES[name] == "mapping" else text
            for name, text in form.filled(*SHAPES).items()
        }
        options |= {name: options[name].replace("\r\n", "\n") for name in NOTES if name in options}
        options |= self.chosen_columns(form) | self._column_options(form)
        scored = [
            *(c for n, c in self._free_columns(form) if form.text(f"use.{n}") in _SCORED),
            *options.get("derived", ()),
        ]
        if "scorecard" not in form.texts("algorithms"):
            options.pop("whole_points", None)
        options |= _read_card(form, scored, options.get("params", {}))
        if form.filled("rejects.dataset_id"):
            options["rejects"] = _nested(form, "rejects", Rejects.model_fields)
        if definition := _nested(form, "definition", DefaultDefinition.model_fields):
            options["definition"] = definition
        if lifetime := self._lifetime(form):
            options["lifetime"] = lifetime
        # With a date column, the page shows this control in place of the other.
        if "date_column" in options and form.texts("refit_out_of_time"):
            options.pop("refit", None)
            if refit := form.text("refit_out_of_time"):
                options["refit"] = refit
        return options

    def derived_rows(self, form: Form) -> list[tuple[str, ...]]:
        """Return the name, formula and shape of each derived field that is not blank."""
        columns = (form.texts(f"derived.{part}") for part in ("name", "formula", "shape"))
        rows = (tuple(map(as_typed, row)) for row in zip_longest(*columns, fillvalue=""))
        return [row for row in rows if any(row[:2])]

    def bin_rows(self, form: Form) -> dict[str, str]:
        return {name: bins_in_words(stated) for name, stated in _offered_bins(form).items()}

    def whole_points_choices(self, form: Form) -> dict[str, str]:
        """Offer the policy's scale, and that of an earlier job. An edit inherits unless told no."""
        chosen = form.text("whole_points")
        choices = {"false" if chosen else "": "No", "true": "Yes, on the policy's points scale"}
        with suppress(ValidationError):
            choices[chosen] = f"Yes: {PointsScale.model_validate_json(chosen).in_words}"
        return choices

    def other_options(self, form: Form) -> dict[str, Any]:
        """Return the options typed as JSON, less what they say of columns whose use was changed."""
        other = json_option("other", form.text("other").strip() or "{}")
        if not isinstance(other, dict):
            raise Invalid("`other` must be a JSON object.")
        if unknown := [name for name in other if name not in TrainingSpec.model_fields]:
            raise Invalid(
                f"`other` names {listed(unknown[:1])}, which is not a training option."
                + suggestion(unknown[0], TrainingSpec.model_fields)
            )
        changed = self.changed_uses(form)
        for option in _OTHER_WAYS_TO_A_ROLE:
            match other.get(option):
                case list(names):
                    other[option] = [name for name in names if name not in changed]
                case dict(uses):
                    other[option] = {name: uses[name] for name in uses if name not in changed}
        if isinstance(included := other.get("include"), list):
            scored = [name for name, use in changed.items() if use in _SCORED]
            other["include"] = included + [name for name in scored if name not in included]
        return other

    def other_text(self, form: Form) -> str:
        """Return the JSON to show again, so that the next preview omits what a click overruled."""
        try:
            other = self.other_options(form)
        except Invalid:
            return form.text("other")
        return json.dumps(other, ensure_ascii=False) if other else ""

    def names_good_values(self, form: Form) -> bool:
        try:
            return "good_label" in self.other_options(form)
        except Invalid:
            return False

    def _options(self, form: Form, *, with_labels: bool) -> dict[str, Any]:
        options = self.controls(form)
        if not with_labels:
            options.pop("lifetime", None)
        if left_out := form.chosen("left_out", list(self.value_rows)):
            options["indeterminate_label"] = left_out
        options |= self.fixed_options
        if with_labels and self.value_rows:
            options |= (
                self._grades(form, left_out)
                if isinstance(self.output, RatingOutput)
                else self._bad_label(form)
            )
        for name, value in self.other_options(form).items():
            if name in PER_COLUMN and isinstance(value, dict):
                value |= options.pop(name, {})
            if name in options:
                raise Invalid(f"`other` gives {name!r}, which the form sets too.")
            options[name] = value
        return options

    def chosen_columns(self, form: Form, keys: Iterable[str] = OF_ONE_COLUMN) -> dict[str, str]:
        return {key: name for key in keys for name in form.chosen(key, self.columns)}

    def _free_columns(self, form: Form) -> Iterator[tuple[int, str]]:
        """Return the columns that are not the target, and do not describe the rows."""
        taken = self.chosen_columns(
            form, (*OF_ONE_COLUMN, "months_column", "entry_column")
        ).values()
        return ((n, name) for n, name in enumerate(self.columns) if name not in taken)

    def _lifetime(self, form: Form) -> dict[str, Any]:
        options: dict[str, Any] = self.chosen_columns(
            form, ("months_column", "term_column", "entry_column")
        )
        if repaid := form.chosen("repaid", list(self.value_rows)):
            options["repaid_label"] = repaid
        if options:  # The form asks for the window once, as part of the definition.
            definition = _nested(form, "definition", DefaultDefinition.model_fields)
            options["window_months"] = DefaultDefinition.model_validate(definition).window_months
        return options

    def _column_options(self, form: Form) -> dict[str, Any]:
        options: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        if uses := self.changed_uses(form):
            options["roles"] = uses
        if common_codes := numbers_listed(form.text("common_codes")):
            options["special_codes"][EVERY_NUMBER] = common_codes
        for n, name in self._free_columns(form):
            for option, value in _read_column(form, n, name, common_codes).items():
                options[option][name] = value
        for name, formula, shape in self.derived_rows(form):
            if not name or name in options["derived"]:
                raise Invalid("Give each of the `derived` a name of its own.")
            options["derived"][name] = formula
            if shape:
                options["monotone"][name] = shape
        return options

    def _bad_label(self, form: Form) -> dict[str, Any]:
        if bad := form.chosen("bad", list(self.value_rows)):
            return {"bad_label": bad}
        raise Invalid(f"Tick the values of {self.target!r} that mean default. None is guessed.")

    def _grades(self, form: Form, left_out: list[str]) -> dict[str, Any]:
        """Values of one rank become one grade, named after the commonest of them.

        A grade of an earlier job keeps its name while it has the same values.
        """
        by_rank: defaultdict[int, list[str]] = defaultdict(list)
        by_earlier_name: defaultdict[str, list[str]] = defaultdict(list)
        for position, value in enumerate(self.value_rows):
            if value in left_out:
                continue
            try:
                by_rank[int(form.text(f"rank.{position}"))].append(value)
            except ValueError:
                raise Invalid(f"Give {value!r} a rank, or leave it out.") from None
            if earlier := form.text(f"grade.{position}"):
                by_earlier_name[str(json_option("grades", earlier))].append(value)
        names = {tuple(values): name for name, values in by_earlier_name.items()}
        grades = {
            names.get(tuple(values), values[0]): values for _, values in sorted(by_rank.items())
        }
        merges = {one: grade for grade, values in grades.items() for one in values if one != grade}
        return {"grades": list(grades)} | ({"merge_grades": merges} if merges else {})


def _read_column(form: Form, n: int, name: str, common_codes: Sequence[str]) -> dict[str, Any]:
    """Return the options that the controls of column `n` set. Hidden controls set none."""
    use = form.text(f"use.{n}")
    options: dict[str, Any] = {}
    if use in ("protected", "excluded"):
        return options
    shape = form.text(f"free.{n}" if use == "category" else f"direction.{n}")
    order = [line.strip() for line in form.text(f"order.{n}").splitlines() if line.strip()]
    if shape and order:
        raise Invalid(f"Give {name!r} a shape or an order of its values, and not both.")
    if len(order) == 1:
        raise Invalid(f"The order of {name!r} needs each of its values on a line of its own.")
    if shape or order:
        options["monotone"] = shape or order
    if use == "category":
        return options
    codes = form.texts(f"code.{n}") + numbers_listed(form.text(f"codes.{n}"))
    # Codes for every number put an end to suspecting any, so the ticked ones must then be stated.
    if not common_codes and codes != form.texts(f"suspected.{n}"):
        options["special_codes"] = codes
    elif common_codes and (own := [code for code in codes if code not in common_codes]):
        options["special_codes"] = own
    ends = [form.text(f"{end}.{n}").strip() or None for end in ("low", "high")]
    if any(ends):
        options["valid_ranges"] = ends
    return options


def _offered_bins(form: Form) -> dict[str, StatedBins]:
    """Return an earlier job's bins by field. They are in a hidden control, with a tick for each."""
    return BINS.validate_json(form.text("offered_bins") or "{}")


def _read_card(form: Form, scored: Collection[str], params: Any) -> dict[str, Any]:
    """Return the options that the controls ask for. Bins go with their field, and with the card."""
    if "scorecard" not in form.texts("algorithms"):
        return {}
    offered, options = _offered_bins(form), dict[str, Any]()
    kept = form.chosen("kept_bins", list(offered))
    if bins := {name: offered[name] for name in kept if name in scored}:
        options["bins"] = bins
    if most := _WHOLE_NUMBERS.validate_python(form.filled("max_fields")):
        params = _PARAMS.validate_python(params)
        options["params"] = params | {"scorecard": params.get("scorecard", {}) | most}
    return options


def _nested(form: Form, option: str, parts: Iterable[str]) -> dict[str, str]:
    """Read an option whose parts have controls such as `rejects.dataset_id`."""
    filled = form.filled(*(f"{option}.{part}" for part in parts))
    return {key.removeprefix(f"{option}."): text for key, text in filled.items()}


def training_form(engine: sa.Engine, dataset_id: str, form: Form) -> TrainingForm:
    with engine.connect() as connection:
        columns = get_dataset(connection, dataset_id).columns
        if not (chosen := form.chosen("target", columns)):
            raise Invalid("Choose the column that holds the outcome.")
        target, names = chosen[0], [column.name for column in columns]
        if not (output := _OUTPUTS.get(form.text("kind"), DEFAULT)).has_classes:
            return TrainingForm(dataset_id, names, target.name, {}, output)
        if not 2 <= target.distinct <= _MOST_TARGET_VALUES:
            raise Invalid(
                f"The outcome needs from 2 to {_MOST_TARGET_VALUES} different values, "
                f"and {target.name!r} has {target.distinct:,}."
            )
        values = load_table(connection, dataset_id, only=[target.name]).frame.to_series()
    counts = as_text(values).drop_nulls().value_counts(name=f"{target.name} rows").rows()
    return TrainingForm(
        dataset_id=dataset_id,
        columns=names,
        target=target.name,
        # Ties are broken by name, since the form refers to a value by its position.
        value_rows=dict(sorted(counts, key=lambda count: (-count[1], count[0]))),
        output=output,
    )
