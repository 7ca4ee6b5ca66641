"""The training form, read as a training request."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from riskplane.app.errors import Invalid
from riskplane.app.jobs.submission import TrainingRequest
from riskplane.app.web.dashboard.forms import Form
from riskplane.models.features.names import protected_basis

_PLAIN_OPTIONS = (
    *("name", "promote", "reason", "test_from"),
    *("population_default_rate", "seed", "time_budget_seconds"),
)
_COLUMN_OPTIONS = ("date_column", "group_column", "weight_column")


@dataclass(frozen=True)
class TrainingForm:
    dataset_id: str
    columns: Sequence[str]
    target: str
    value_rows: dict[str, int]
    """The target's values, commonest first."""
    is_rating: bool

    def usual_use(self, column: str) -> str:
        """What training does with a column unless it is told otherwise."""
        return "protect" if column != self.target and protected_basis(column) else ""

    def request(self, form: Form) -> TrainingRequest:
        options: dict[str, Any] = {
            "dataset_id": self.dataset_id,
            "target": self.target,
            "algorithms": form.texts("algorithms"),
            **form.filled(*_PLAIN_OPTIONS),
            **{key: name for key in _COLUMN_OPTIONS for name in form.chosen(key, self.columns)},
            **self._column_uses(form),
        }
        if not options["algorithms"]:
            raise Invalid("Tick at least one algorithm.")
        if left_out := form.chosen("left_out", list(self.value_rows)):
            options["indeterminate_label"] = left_out
        if form.filled("params"):
            options["params"] = _json_object("params", form.text("params"))
        options |= self._grades(form, left_out) if self.is_rating else self._bad_label(form)
        return TrainingRequest.model_validate(options)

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

    def _column_uses(self, form: Form) -> dict[str, Any]:
        def by_column(field: str) -> dict[str, str]:
            texts = {name: form.text(f"{field}.{n}") for n, name in enumerate(self.columns)}
            return {name: text for name, text in texts.items() if text.strip()}

        uses = by_column("use")
        options: dict[str, Any] = {
            "exclude": [name for name, use in uses.items() if use == "exclude"],
            "kinds": {name: use for name, use in uses.items() if use in ("number", "category")},
            "monotone": by_column("direction"),
            "special_codes": {name: text.split() for name, text in by_column("codes").items()},
        }
        options = {option: value for option, value in options.items() if value}
        protected = [name for name, use in uses.items() if use == "protect"]
        if protected != [name for name in self.columns if self.usual_use(name)]:
            options["protected"] = protected
        return options


def _json_object(name: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"{name}: must be a JSON object ({error}).") from None
