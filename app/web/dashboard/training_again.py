"""The training form, filled with the options of an earlier job."""

import json
from collections.abc import Mapping
from typing import Any

import polars as pl

from riskplane.app.jobs.preview import Preview
from riskplane.app.jobs.text_options import SHAPES
from riskplane.app.web.dashboard.formats import cell, typed
from riskplane.app.web.dashboard.forms import Form, Texts
from riskplane.app.web.dashboard.training_form import PER_COLUMN, TrainingForm
from riskplane.models.outputs.target import find_labels
from riskplane.models.roles.verdict import ColumnRole
from riskplane.models.sampling.labels import read_labels
from riskplane.models.sampling.table_options import EVERY_NUMBER, OF_ONE_COLUMN
from riskplane.models.specification import NOTES, TrainingSpec

_TYPED_AS_THEY_ARE = (
    *("test_from", "weights_are", "population_default_rate", "time_budget_seconds", "seed"),
    *NOTES,
)
_ALWAYS_HELD = ("predicts", "bad_label", "grades", "merge_grades", "algorithms", "bins")


def filled_form(training: TrainingForm, name: str, spec: TrainingSpec, preview: Preview) -> Form:
    """Fill the form from `spec`. What no control can hold goes under "Other options"."""
    options = spec.model_dump(mode="json")
    asked = spec.model_dump(mode="json", exclude_defaults=True)
    texts: Texts = {"name": [name], "algorithms": spec.algorithms_to_fit()}
    texts |= {key: [str(asked[key])] for key in _TYPED_AS_THEY_ARE if key in asked}
    texts |= {
        key: [str(training.columns.index(asked[key]))] for key in OF_ONE_COLUMN if key in asked
    }
    texts["refit_out_of_time" if spec.date_column else "refit"] = ["" if spec.refit else "false"]
    texts["common_codes"] = [" ".join(map(typed, spec.special_codes.get(EVERY_NUMBER, ())))]
    texts["group_probabilities"] = [_json(spec.group_probabilities)]
    texts |= _fill_card(options)
    if "recommend" in asked and training.offers("monotone"):
        texts["recommend"] = [spec.recommend]
    held = {*_ALWAYS_HELD}
    if training.value_rows:
        texts |= _fill_labels(training, spec)
        held.add("indeterminate_label")
    if lifetime := spec.lifetime:
        values = list(training.value_rows)
        repaid = find_labels("repaid_label", lifetime.repaid_label, spec.target, values)
        texts["repaid"] = [str(n) for n, value in enumerate(values) if value in repaid]
        for key in ("months_column", "term_column", "entry_column"):
            if name := getattr(lifetime, key):
                texts[key] = [str(training.columns.index(name))]
        texts["definition.window_months"] = [str(lifetime.window_months)]
    shapes = [spec.monotone.get(name) for name in spec.derived]
    texts["derived.name"], texts["derived.formula"] = [*spec.derived], [*spec.derived.values()]
    texts["derived.shape"] = [shape if isinstance(shape, str) else "" for shape in shapes]
    for option in ("rejects", "definition"):
        texts |= {f"{option}.{key}": [str(value)] for key, value in asked.get(option, {}).items()}
    for n, column in enumerate(preview.columns[: len(training.columns)]):
        texts |= _fill_column(n, column, options)

    controlled = training.controls(Form.of(texts))
    other = {key: asked[key] for key in SHAPES if key in asked.keys() - {*controlled, *held}}
    for key in PER_COLUMN:
        if key in controlled and (
            rest := {c: v for c, v in options[key].items() if c not in controlled[key]}
        ):
            other[key] = rest
    return Form.of(texts | {"other": [_json(other)]})


def _fill_labels(training: TrainingForm, spec: TrainingSpec) -> Texts:
    """Label the target's values as the job did."""
    values = list(training.value_rows)
    labelling = read_labels(spec, pl.Series(values))
    outcomes = {n: labelling.outcomes[v] for n, v in enumerate(values) if v in labelling.outcomes}
    texts = {"left_out": [str(n) for n, v in enumerate(values) if v in labelling.indeterminate]}
    # The form shows either the ticks or the ranks, whichever its output has.
    texts["bad"] = [str(n) for n, is_bad in outcomes.items() if is_bad]
    for n, grade in outcomes.items():
        texts[f"rank.{n}"] = [str(grade + 1)]
        texts[f"grade.{n}"] = [json.dumps(labelling.classes[int(grade)], ensure_ascii=False)]
    return texts


def _fill_column(n: int, column: ColumnRole, options: Mapping[str, Any]) -> Texts:
    """Fill the controls of column `n` with as much of a job's options as they can hold."""
    texts: Texts = {"use": [column.use], "suggested": [column.suggested_use]}
    shape = options["monotone"].get(column.name)
    if column.use in ("number", "category"):
        if isinstance(shape, list):
            order = [cell(value) for value in shape]
            if all([line.strip()] == line.splitlines() for line in order):
                texts["order"] = ["\n".join(order)]
        elif shape and (column.use == "number" or shape == "free"):
            texts["direction" if column.use == "number" else "free"] = [shape]
    if column.use == "number":
        suspected = column.suspected_codes
        own = options["special_codes"].get(column.name, ())
        low, high = options["valid_ranges"].get(column.name, (None, None))
        texts |= {
            "suspected": [cell(code) for code in suspected],
            "code": [cell(code) for code in suspected if code in column.special_codes],
            "codes": [" ".join(typed(code) for code in own if code not in suspected)],
            "low": [typed(low)],
            "high": [typed(high)],
        }
    return {f"{control}.{n}": held for control, held in texts.items()}


def _fill_card(options: Mapping[str, Any]) -> Texts:
    """Return these controls, and that of the other hyperparameters, for a job's options."""
    params = {algorithm: dict(own) for algorithm, own in options["params"].items()}
    most = params.get("scorecard", {}).pop("max_fields", "")
    return {
        "offered_bins": [json.dumps(options["bins"])],
        "kept_bins": [str(position) for position in range(len(options["bins"]))],
        "max_fields": [str(most)],
        "whole_points": [_json(options["whole_points"])],
        "params": [_json({algorithm: own for algorithm, own in params.items() if own})],
    }


def _json(options: Mapping[str, Any]) -> str:
    return json.dumps(options, ensure_ascii=False) if options else ""
