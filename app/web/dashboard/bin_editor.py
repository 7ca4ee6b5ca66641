"""The form that edits a scorecard's bins. Fields and values travel by position."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from riskplane.app.common.errors import Invalid
from riskplane.app.jobs.submission import TrainingRequest
from riskplane.app.web.dashboard.formats import cell, typed
from riskplane.app.web.dashboard.forms import Form
from riskplane.app.workbench.card_rows import CardRows
from riskplane.models.analysis.bin_draft import BinDraft, ChosenShape
from riskplane.models.binning.field_bins import Evidence
from riskplane.models.binning.search import Binning
from riskplane.models.encoding.shape_finding import find_shape
from riskplane.models.errors import InputError
from riskplane.models.expressions.syntax import what_to_type
from riskplane.models.fields.bin_layout import MOST_BINS
from riskplane.models.fields.shapes import Shape
from riskplane.models.sampling.sample import Sample
from riskplane.models.wording import listed

_MOST_VALUES_TO_MOVE = 200
_SHAPES: dict[str, ChosenShape] = {shape: shape for shape in get_args(ChosenShape)}


@dataclass
class FieldEditor:
    n: int
    name: str
    draft: BinDraft
    edge_texts: list[str]
    shape: Shape
    chosen_shape: ChosenShape | None = None
    fault: str | None = None
    refusal: str | None = None
    """Why the last button that was pressed changed nothing."""
    evidence: Evidence | None = None
    tied: list[int] = field(default_factory=list)

    @property
    def moves_values(self) -> bool:
        """Say whether each value has a control. With very many, bins are only split or merged."""
        return len(self.draft.groups) <= _MOST_VALUES_TO_MOVE

    @property
    def value_names(self) -> list[str]:
        return [cell(self.draft.sample.fields[0].value_of(v)) for v in self.draft.values.tolist()]

    @property
    def special_names(self) -> list[str]:
        return [*map(cell, self.draft.sample.fields[0].special_codes), "Missing"]


class BinEditor:
    def __init__(self, rows: CardRows, form: Form, only: int | None = None) -> None:
        """With `only`, the form holds just the field at that position."""
        self.rows, self._form = rows, form
        positions = range(len(rows.names))
        on_card = (
            form.chosen("card", positions)
            if form.filled("sent")
            else [*positions][: len(rows.card.fields)]
        )
        match form.text("do").split():
            case ["drop", n]:
                on_card = [at for at in on_card if str(at) != n]
            case ["add"]:
                on_card += form.chosen("added", positions)
        on_card = sorted(set(on_card if only is None else [only]))
        samples = rows.samples(rows.names[n] for n in on_card)
        self.fields = [self._field(n, samples[rows.names[n]]) for n in on_card]
        self.left_off = {n: name for n, name in enumerate(rows.names) if n not in on_card}

    def request(self) -> TrainingRequest:
        """Return the parent's options, changed to give a card of exactly these fields and bins."""
        if not self.fields:
            raise Invalid("A card needs at least one field.")
        if faulty := [one for one in self.fields if one.fault]:
            raise Invalid(" ".join(f"{listed([one.name])}: {one.fault}" for one in faulty))
        given, version = self.rows.given, self.rows.version
        own = given.get("params", {}).get("scorecard", {}) | {"max_fields": len(self.fields)}
        shapes = {one.name: one.chosen_shape for one in self.fields if one.chosen_shape}
        changes: dict[str, Any] = {
            "algorithms": ["scorecard"],
            "params": {"scorecard": own},
            "bins": {one.name: one.draft.layout.as_option() for one in self.fields},
            "monotone": given.get("monotone", {}) | shapes,
        }
        job = {"name": version.model, "dataset_id": version.dataset_id, "parent": version.version}
        return TrainingRequest.model_validate(
            given | changes | job | {"reason": self._form.reason()}
        )

    def _field(self, n: int, sample: Sample) -> FieldEditor:
        name, form = self.rows.names[n], self._form
        shape = self.rows.version.report.shapes.get(name) or find_shape(sample, 0)
        known = self.rows.card.statistics.get(name)
        layout = known.bins if known else Binning().learn(sample, 0, shape).bins.layout
        draft = BinDraft.of(sample, layout)
        editor = FieldEditor(n, name, draft, list(map(typed, draft.edges or ())), shape)
        try:
            if form.texts(f"odd.{n}"):
                self._read(editor)
            # A group that was emptied is about to go, but the buttons still count it.
            rows = sorted(set(draft.groups)) if draft.edges is None else range(draft.count)
            draft.close_gaps()
            stated = editor.chosen_shape or sample.stated_shapes.get(name)
            if draft.layout.fault() is None:
                self._press(editor, rows)
                editor.evidence = draft.evidence()
            if cause := draft.fault(stated):
                raise InputError(f"The bins {cause}.")
            editor.tied = draft.tied(editor.shape)
        except InputError as cause:
            editor.fault = str(cause)
        return editor

    def _read(self, editor: FieldEditor) -> None:
        form, n, draft = self._form, editor.n, editor.draft
        odd = len(draft.odd)
        draft.odd = _whole_numbers(form.texts(f"odd.{n}"), odd, range(-odd, MOST_BINS))
        if draft.edges is None:
            sent = [form.text(f"group.{n}.{at}") for at in range(len(draft.values))]
            if packed := form.text(f"groups.{n}"):
                sent = packed.split()
            draft.groups = _whole_numbers(sent, len(draft.values), range(MOST_BINS))
        else:
            editor.edge_texts = [text.strip() for text in form.texts(f"edge.{n}")][: MOST_BINS - 1]
            if chosen := _SHAPES.get(form.text(f"shape.{n}")):
                editor.chosen_shape, editor.shape = chosen, draft.shape_of(chosen)
            draft.edges = list(map(_edge, editor.edge_texts))

    def _press(self, editor: FieldEditor, rows: Sequence[int]) -> None:
        """Apply a split or a merge. `rows` has each bin's position on the page that was sent."""
        match self._form.text("do").split():
            case ["split" | "merge" as verb, n, at] if n == str(editor.n) and at.isdecimal():
                row = int(at[:9])
                used = {row, min(row + 1, rows[-1])} if verb == "merge" else {row}
                try:
                    if not used <= set(rows):
                        raise InputError("That bin has no values left, so the button did nothing.")
                    (editor.draft.split if verb == "split" else editor.draft.merge)(rows.index(row))
                except InputError as cause:
                    editor.refusal = str(cause)
                editor.edge_texts = list(map(typed, editor.draft.edges or ()))


def _edge(text: str) -> float:
    try:
        if math.isfinite(edge := float(text)):
            return edge
    except ValueError:
        pass
    raise InputError(f"{what_to_type(text)}." if text else "An edge is blank.")


def _whole_numbers(texts: Sequence[str], count: int, allowed: range) -> list[int]:
    choices = {str(number): number for number in allowed}
    if len(texts) != count or not choices.keys() >= set(texts):
        raise Invalid("The form came incomplete, so nothing was done.")
    return [choices[text] for text in texts]
