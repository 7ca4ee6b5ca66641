"""The Strategy page's draft: editing its rows, and checking it as saving would."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import ValidationError

from riskplane.app.common.errors import Invalid
from riskplane.app.datasets.store import find_dataset
from riskplane.app.registry.policies import draft_policy, get_policy
from riskplane.app.registry.strategies import (
    Draft,
    SpareColumn,
    borrowed_signatures,
    fit_strategy,
    spare_columns,
)
from riskplane.app.registry.versions import (
    get_model,
    get_version,
    list_models,
    list_versions,
    live_or_newest,
)
from riskplane.app.web.dashboard import loan_values, policy_edits
from riskplane.app.web.dashboard.conditions import BUILT_IN_SOURCE, Name, condition
from riskplane.app.web.dashboard.formats import algorithm
from riskplane.app.web.dashboard.forms import Form
from riskplane.app.web.dashboard.labels import PercentLabel, cell_cause, located_cause
from riskplane.app.web.dashboard.strategy_form import (
    COLUMNS,
    GRIDS,
    StrategyForm,
    choice_of,
    declared_in,
    version_in,
)
from riskplane.models.deciding.borrowed_fields import Signature, asked_by_all
from riskplane.models.deciding.names import BUILT_IN
from riskplane.models.deciding.strategy import BrokenStrategy, Strategy
from riskplane.models.errors import InputError
from riskplane.models.expressions.steps import KINDS
from riskplane.models.fields.declared import DeclaredInput
from riskplane.models.policy import BorrowedVersion, Policy

LABELS = {
    **{part: str(Policy.model_fields[part].title) for part in COLUMNS},
    "borrowed": "Version to borrow",
    "name": "Name of the experiment",
    "share": PercentLabel("Share of applicants"),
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
        self.is_test_arm = form.text("arm") == "test" and bool(self.current.policy.experiment)
        """Whether the draft is of a running experiment's test arm."""
        self.shown = StrategyForm.sent(form) if form.filled("policy_version") else self.in_force
        self.basis = policy_edits.basis_of(
            connection, name, form, self.current, self.shown.applied_to
        )
        self.faults: dict[Cell, CellFault] = {}
        self.focus: Cell | None = None

    @property
    def in_force(self) -> StrategyForm:
        return StrategyForm.of(self.current.policy, test_arm=self.is_test_arm)

    @property
    def is_altered(self) -> bool:
        return self.shown.without_blanks() != self.in_force

    @cached_property
    def open_parts(self) -> set[str]:
        """The parts that the page unfolds: those that were edited, and the one with the focus."""
        draft, in_force = self.shown, self.in_force
        focused = self.focus[0] if self.focus else None
        return {
            part
            for part, rows in draft.rows.items()
            if rows != in_force.rows[part]
            or draft.headings.get(part) != in_force.headings.get(part)
            or (focused and focused in (part, GRIDS.get(part)))
            or (part == "segments" and draft.cutoffs != in_force.cutoffs)
        }

    def check(self) -> Draft:
        self.shown = self.shown.without_blanks()  # Each fault is then at its row in the policy.
        with self.placing_faults():
            changes = self.shown.changes(self.current.policy)
            return draft_policy(self._connection, self.model.name, changes, self.version.version)

    def edit(self, action: str) -> None:
        """Apply a button to the draft. `action` is its value, such as "remove rules 2"."""
        match action.split():
            case ["widen", part] if part in GRIDS:
                self.focus = GRIDS[part], 0, self.shown.add_column(part)
            case ["borrow"]:
                self._borrow(self._form.text("borrowed"))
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
    def versions(self) -> dict[str, str]:
        """The versions that can be borrowed, each model's newest first."""
        return {
            choice_of(model.name, one.version): (
                f"{model.name} · version {one.version} · {algorithm(one.algorithm)}"
                + " (live)" * (one.version == model.live_version)
            )
            for model in list_models(self._connection)
            for one in list_versions(self._connection, model.name)[::-1]
        }

    @cached_property
    def borrowed(self) -> dict[str, tuple[BorrowedVersion, Signature]]:
        """The draft's borrowed versions by alias, but for rows that are not yet right."""
        found = {}
        for alias, choice in self.shown.rows["models"]:
            with suppress(ValidationError):
                alone = Policy.model_validate({"models": {alias: version_in(choice)}})
                for stored in borrowed_signatures(self._connection, alone).items():
                    found[alias] = stored
        return found

    @property
    def changeable(self) -> list[str]:
        """What an applicant sends, and so what a counter-offer can set."""
        derived = {one.name for one in self.version.input_schema.fields if one.expression}
        sent = (one for one in self.names if one.source not in ("Value", BUILT_IN_SOURCE))
        return [one.name for one in sent if one.name not in derived and one.kind != "list"]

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
        for one in asked_by_all(schema, dict(self.borrowed.values()).values()).fields:
            about = KINDS[one.kind], "Scored by a borrowed model", one.categories, one.special_codes
            names.setdefault(one.name, Name(one.name, *about))
        for row in self.shown.rows["inputs"]:
            names.setdefault(row[0], _input_name(row))
        for name, column in self._spare_columns().items():
            names.setdefault(name, Name(name, KINDS[column.kind], "In the training file"))
        grades = tuple(grade.name for grade in self.current.policy.grades)
        built_in = [
            Name(n, k, BUILT_IN_SOURCE, grades * (k == "text")) for n, k in BUILT_IN.items()
        ]
        built_in += [
            Name(f"{alias}.{n}", k, BUILT_IN_SOURCE, one.output.grades * (k == "text"))
            for alias, (_, one) in self.borrowed.items()
            for n, k in one.names.items()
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

    def _spare_columns(self) -> dict[str, SpareColumn]:
        """Leave out what a loan history added to the sample, since no applicant has that."""
        dataset = find_dataset(self._connection, self.version.dataset_id)
        added = dataset.sample.from_history if dataset and dataset.sample else []
        spare = spare_columns(self._connection, self.version)
        return {name: column for name, column in spare.items() if name not in added}

    def _borrow(self, choice: str) -> None:
        """Add the version, under an alias that is made of its model's name."""
        if choice not in self.versions:
            raise Invalid("`borrowed`: choose one.")
        rows = self.shown.rows["models"]
        word = re.search(r"[a-z][a-z0-9_]{0,29}", version_in(choice)["model"].lower())
        stem = word[0] if word else "borrowed"
        taken = {"model", *(row[0].lower() for row in rows), *self.version.input_schema.known}
        aliases = (stem if number == 1 else f"{stem}{number}" for number in count(1))
        rows.append([next(alias for alias in aliases if alias not in taken), choice])
        self.focus = "models", len(rows) - 1, 0

    def _values(self) -> list[Name]:
        """Return the draft's named values, or none if they do not compile and so have no kinds."""
        with suppress(InputError, ValidationError, Invalid):
            own = replace(self.shown, experiment=None).changes(Policy())
            alone = Policy(
                **{key: own[key] for key in ("models", "inputs", "values") if key in own}
            )
            fitted = fit_strategy(self._connection, self.model.name, alone).policy
            schema, curves = self.version.input_schema, self.version.report.curves
            borrowed = borrowed_signatures(self._connection, fitted)
            values = Strategy(schema, fitted, curves=curves, borrowed=borrowed).names.values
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
