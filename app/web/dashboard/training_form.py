"""The training form, read as a training request."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from riskplane.app.common.errors import Conflict, Invalid
from riskplane.app.jobs.options import SHAPES, json_option
from riskplane.app.jobs.preview import Preview
from riskplane.app.jobs.submission import TrainingRequest
from riskplane.app.web.dashboard.forms import Form
from riskplane.models.features.options import OF_ONE_COLUMN, TableOptions
from riskplane.models.wording import listed


@dataclass(frozen=True)
class TrainingForm:
    """A control that is named after an option needs no code here.

    Each column's controls come with what the page suggested, so only changes become options.
    """

    dataset_id: str
    columns: Sequence[str]
    target: str
    value_rows: dict[str, int]
    """The target's values, commonest first."""
    is_rating: bool

    def request(self, form: Form) -> TrainingRequest:
        if not (algorithms := form.texts("algorithms")):
            raise Invalid("Tick at least one algorithm.")
        options = self._options(form, with_labels=True)
        return TrainingRequest.model_validate(
            options | {"dataset_id": self.dataset_id, "algorithms": algorithms}
        )

    def table_options(self, form: Form) -> TableOptions:
        """As much as a half-filled form says about the table."""
        ranks = (f"rank.{position}" for position in range(len(self.value_rows)))
        options = self._options(form, with_labels=bool(form.filled("bad", *ranks)))
        return TableOptions.model_validate(
            {name: value for name, value in options.items() if name in TableOptions.model_fields}
        )

    def changed_uses(self, form: Form) -> dict[str, str]:
        return {
            name: use
            for n, name in self._free_columns(form)
            if (use := form.text(f"use.{n}")) and use != form.text(f"suggested.{n}")
        }

    def require_as_shown(self, form: Form, preview: Preview) -> None:
        """Labels and the customer column can change a role after the page was drawn."""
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

    def _options(self, form: Form, *, with_labels: bool) -> dict[str, Any]:
        options: dict[str, Any] = {
            name: json_option(name, text) if SHAPES[name] == "mapping" else text
            for name, text in form.filled(*SHAPES).items()
        }
        options |= self._chosen_columns(form) | self._column_options(form)
        if left_out := form.chosen("left_out", list(self.value_rows)):
            options["indeterminate_label"] = left_out
        if with_labels:
            options |= self._grades(form, left_out) if self.is_rating else self._bad_label(form)
        return options

    def _chosen_columns(self, form: Form) -> dict[str, str]:
        return {key: name for key in OF_ONE_COLUMN for name in form.chosen(key, self.columns)}

    def _free_columns(self, form: Form) -> Iterator[tuple[int, str]]:
        """Those that are not the target, the date, the customer or the weight."""
        taken = self._chosen_columns(form).values()
        return ((n, name) for n, name in enumerate(self.columns) if name not in taken)

    def _column_options(self, form: Form) -> dict[str, Any]:
        monotone, special_codes = {}, {}
        for n, name in self._free_columns(form):
            if form.text(f"use.{n}", "number") != "number":
                continue  # the page hides the controls of a number
            if direction := form.text(f"direction.{n}"):
                monotone[name] = direction
            codes = form.texts(f"code.{n}") + form.text(f"codes.{n}").split()
            if codes != form.texts(f"suspected.{n}"):
                special_codes[name] = codes
        uses = self.changed_uses(form)
        options = {"roles": uses, "monotone": monotone, "special_codes": special_codes}
        return {option: value for option, value in options.items() if value}

    def _bad_label(self, form: Form) -> dict[str, Any]:
        if bad := form.chosen("bad", list(self.value_rows)):
            return {"bad_label": bad}
        raise Invalid(f"Tick the values of {self.target!r} that mean default. None is guessed.")

    def _grades(self, form: Form, left_out: list[str]) -> dict[str, Any]:
        """Values of one rank become one grade, named after the commonest of them."""
        by_rank: defaultdict[int, list[str]] = defaultdict(list)
        for position, value in enumerate(self.value_rows):
            if value in left_out:
                continue
            try:
                by_rank[int(form.text(f"rank.{position}"))].append(value)
            except ValueError:
                raise Invalid(f"Give {value!r} a rank, or leave it out.") from None
        merges = {rare: grade for grade, *rarer in by_rank.values() for rare in rarer}
        grades = {"grades": [by_rank[rank][0] for rank in sorted(by_rank)]}
        return {**grades, "merge_grades": merges} if merges else grades
