"""The training form, filled with the options of an earlier job."""

import json
from typing import Any

from riskplane.app.jobs.preview import Preview
from riskplane.app.jobs.text_options import SHAPES
from riskplane.app.web.dashboard.formats import typed
from riskplane.app.web.dashboard.forms import Form, Texts
from riskplane.app.web.dashboard.training_controls import PER_COLUMN, fill_card, fill_column
from riskplane.app.web.dashboard.training_form import TrainingForm
from riskplane.models.sampling.table_options import EVERY_NUMBER, OF_ONE_COLUMN
from riskplane.models.specification import NOTES, TrainingSpec

_TYPED_AS_THEY_ARE = (
    *("test_from", "weights_are", "population_default_rate", "time_budget_seconds", "seed"),
    *NOTES,
)
_ALWAYS_HELD = ("bad_label", "indeterminate_label", "grades", "merge_grades", "algorithms", "bins")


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
    texts |= fill_card(options)
    if "recommend" in asked and training.offers("monotone"):
        texts["recommend"] = [spec.recommend]
    texts |= training.filled_labels(spec)
    shapes = [spec.monotone.get(name) for name in spec.derived]
    texts["derived.name"], texts["derived.formula"] = [*spec.derived], [*spec.derived.values()]
    texts["derived.shape"] = [shape if isinstance(shape, str) else "" for shape in shapes]
    for option in ("rejects", "definition"):
        texts |= {f"{option}.{key}": [str(value)] for key, value in asked.get(option, {}).items()}
    for n, column in enumerate(preview.columns[: len(training.columns)]):
        texts |= fill_column(n, column, options)

    controlled = training.controls(Form.of(texts))
    other = {
        key: asked[key] for key in SHAPES if key in asked.keys() - {*controlled, *_ALWAYS_HELD}
    }
    for key in PER_COLUMN:
        if key in controlled and (
            rest := {c: v for c, v in options[key].items() if c not in controlled[key]}
        ):
            other[key] = rest
    return Form.of(texts | {"other": [_json(other) if other else ""]})


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
