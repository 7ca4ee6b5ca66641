"""The Strategy page's draft: editing its rows, and checking it as saving would."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import ValidationError

from riskplane.app.common.errors import Invalid
from riskplane.app.registry.policies import draft_policy, get_policy
from riskplane.app.registry.strategies import Draft, fit_strategy, spare_columns
from riskplane.app.registry.versions import get_model, get_version, live_or_newest
from riskplane.app.web.dashboard import loan_values, policy_edits
from riskplane.app.web.dashboard.conditions import BUILT_IN_SOURCE, Name, condition
from riskplane.app.web.dashboard.forms import Form
from riskplane.app.web.dashboard.labels import PercentLabel, cell_cause, located_cause
from riskplane.app.web.dashboard.strategy_form import COLUMNS, StrategyForm, declared_in
from riskplane.models.deciding.names import BUILT_IN
from riskplane.models.deciding.strategy import BrokenStrategy, Strategy
from riskplane.models.errors import InputError
from riskplane.models.expressions.steps import KINDS
from riskplane.models.fields.declared import DeclaredInput
from riskplane.models.policy import Policy

LABELS = {
    **{part: part.capitalize() for part in COLUMNS},
    "approve_max_pd": PercentLabel("Approve up to a PD of"),
    "decline_above_pd": PercentLabel("Decline above a PD of"),
    "categories": "Categories",
    "valid_range": "Lowest and highest",
    "unit": "Unit",
    "subject": "When",
    "comparison": "Comparison",
    "value": "Value",
    **loan_values.LABELS,
}

Cell = tuple[str, int, int]


class CellFault(NamedTuple):
    cause: str
    position: int | None = None


class StrategyEditor:
    def __init__(self, connection: sa.Connection, name: str, form: Form) -> None:
        self._connection, self._form = connection, form
        self.model, self.current = get_model(connection, name), get_policy(connection, name)
        self.version = get_version(connection, name, live_or_newest(connection, name))
        is_sent = form.filled("policy_version")
        self.shown = StrategyForm.sent(form) if is_sent else StrategyForm.of(self.current.policy)
        self.basis = policy_edits.basis_of(
            connection, name, form, self.current, self.shown.applied_to
        )
        self.faults: dict[Cell, CellFault] = {}
        self.focus: Cell | None = None

    @property
    def is_altered(self) -> bool:
        return self.shown.without_blanks() != StrategyForm.of(self.current.policy)

    def check(self) -> Draft:
        self.shown = self.shown.without_blanks()  # Each fault is then at its row in the policy.
        with self.placing_faults():
            changes = self.shown.changes(self.current.policy)
            return draft_policy(self._connection, self.model.name, changes, self.version.version)

    def edit(self, action: str) -> None:
        """Apply a button to the draft. `action` is its value, such as "remove rules 2"."""
        match action.split():
            case ["add", "term"]:
                self.shown.add_term()
                self.focus = "term", 0, len(self.shown.term_names) - 1
            case ["add", part] if part in COLUMNS:
                self.focus = part, self.shown.add(part), 0
            case ["remove" | "raise" as verb, part, at] if part in COLUMNS and at.isdecimal():
                self._move(part, int(at), remove=verb == "remove")
            case ["build"]:
                self._build()
            case ["ready", wanted] if wanted in loan_values.TITLES:
                values = self.shown.rows["values"]
                taken = [row[0] for row in values]
                values += loan_values.ready_made(wanted, self._form, self.names, taken)
                self.focus = "values", len(values) - 1, 1
            case _:
                raise Invalid("That is not one of this page's buttons.")

    @cached_property
    def names(self) -> list[Name]:
        """Return the names that the draft's expressions can use."""
        schema = self.version.input_schema
        names = {
            field.name: Name(
                field.name, KINDS[field.kind], "Scored", field.categories, field.special_codes
            )
            for field in schema.fields
        }
        for one in (*schema.sources, *schema.optional):
            source = "In the training file"
            names[one.name] = Name(
                one.name, KINDS[one.kind], source, one.categories, one.special_codes
            )
        for row in self.shown.rows["inputs"]:
            names.setdefault(row[0], _input_name(row))
        for name, column in spare_columns(self._connection, self.version).items():
            names.setdefault(name, Name(name, KINDS[column.kind], "In the training file"))
        grades = tuple(grade.name for grade in self.current.policy.grades)
        built_in = [
            Name(n, k, BUILT_IN_SOURCE, grades * (k == "text")) for n, k in BUILT_IN.items()
        ]
        return [*self._values(), *(one for one in names.values() if one.name), *built_in]

    @contextmanager
    def placing_faults(self) -> Iterator[None]:
        """Keep each fault for its cell, and refuse with the rest."""
        try:
            yield
        except BrokenStrategy as error:
            found = [
                (one.place, CellFault(one.cause, one.position), str(one)) for one in error.faults
            ]
        except ValidationError as error:
            found = [
                (list(one["loc"]), CellFault(cell_cause(one, LABELS)), located_cause(one, LABELS))
                for one in error.errors()
            ]
        else:
            return
        elsewhere = []
        for place, fault, sentence in found:
            if cell := self.shown.cell_at(place):
                self.faults.setdefault(cell, fault)
            else:
                elsewhere.append(sentence)
        self.focus = next(iter(self.faults), None)
        marked = ["The strategy cannot be used yet. Its faults are marked."] * bool(self.faults)
        raise Invalid(" ".join(marked + elsewhere[:10]))

    def _values(self) -> list[Name]:
        """Return the draft's named values, or none if they do not compile and so have no kinds."""
        with suppress(InputError, ValidationError, Invalid):
            own = self.shown.changes(Policy())
            alone = Policy(inputs=own.get("inputs", {}), values=own.get("values", ()))
            fitted = fit_strategy(self._connection, self.model.name, alone).policy
            schema, curves = self.version.input_schema, self.version.report.curves
            values = Strategy(schema, fitted, curves=curves).names.values
            return [Name(name, value.kind, "Value") for name, value in values.items()]
        return []

    def _move(self, part: str, at: int, *, remove: bool) -> None:
        rows = self.shown.rows[part]
        if at < len(rows) and (remove or at):
            row = rows.pop(at)
            if not remove:
                rows.insert(at - 1, row)
        self.focus = (part, max(min(at, len(rows)) - 1, 0), 0) if rows else None

    def _build(self) -> None:
        form = self._form
        subject = next((one for one in self.names if one.key == form.text("subject")), None)
        if subject is None:
            raise Invalid("`subject`: that name is no longer in the strategy.")
        built = condition(subject, form.text("comparison"), form.text("value"))
        codes = [row[0] for row in self.shown.rows["rules"]]
        match form.text("into").split(maxsplit=1):
            case ["rules" | "segments" | "terms" as part]:
                next_to_fill = {"rules": 3, "segments": 0, "terms": 1}[part]
                self.focus = part, self.shown.add(part, built), next_to_fill
            case ["and", code] if code in codes:
                self.shown.narrow(codes.index(code), built)
                self.focus = "rules", codes.index(code), 1
            case _:
                raise Invalid("That rule is no longer in the strategy.")


def _input_name(row: list[str]) -> Name:
    """A row that is still being typed is offered by its name and kind alone."""
    name, kind = row[0], KINDS.get(row[1], "number")
    with suppress(ValidationError, Invalid):
        one = DeclaredInput.model_validate(declared_in(row))
        return Name(name, kind, "Input", one.categories, one.special_codes)
    return Name(name, kind, "Input")
