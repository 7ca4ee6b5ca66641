"""What the values of another data set's outcome column mean."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from riskplane.app.simulation.options import WhichRows
from riskplane.models.errors import InputError
from riskplane.models.parsing.spelling import category_key
from riskplane.models.sampling.labels import matching
from riskplane.models.sampling.table_options import Label, Labels, TableOptions

_LABELS = ("bad_label", "good_label", "indeterminate_label")
_LABELLING = ("target", *_LABELS, "grades", "merge_grades")


def target_options(rows: WhichRows, spec: Mapping[str, Any], target: pl.Series) -> TableOptions:
    """Return the labels as stated. For the version's own outcome, its job supplies the rest."""
    stated = rows.model_dump(include=set(_LABELLING), exclude_none=True)
    values = target.drop_nulls().unique().to_list()
    if len(values) == 1:
        raise InputError(f"Every outcome is {values[0]!r}, so there is nothing to tell apart.")
    own = {key: spec[key] for key in _LABELLING if spec.get(key) is not None}
    same_bad = _keys(rows.bad_label) == _keys(own.get("bad_label"))
    if stated and not (same_bad and rows.target == own.get("target")):
        return TableOptions.model_validate(stated)
    # Newer loans need not show every status that the job named: all may have matured.
    for key in own.keys() & _LABELS:
        if there := [label for label in _each(own[key]) if matching(label, values)]:
            own[key] = there
        elif key == "indeterminate_label":
            del own[key]
    stated.pop("bad_label", None)
    return TableOptions.model_validate(own | stated)


def _each(labels: Labels | None) -> list[Label]:
    return [] if labels is None else labels if isinstance(labels, list) else [labels]


def _keys(labels: Labels | None) -> set[str]:
    return set(map(category_key, _each(labels)))
