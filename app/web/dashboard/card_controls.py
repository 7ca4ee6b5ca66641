"""The training form's controls for a scorecard's stated bins and size, as options and from them."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from pydantic import BaseModel, TypeAdapter

from riskplane.app.web.dashboard.formats import cell
from riskplane.app.web.dashboard.forms import Form, Texts
from riskplane.models.fields.bin_layout import StatedBins, as_layout

BINS = TypeAdapter(dict[str, StatedBins])
_PARAMS = TypeAdapter(dict[str, dict[str, Any]])


class _Size(BaseModel):
    max_fields: int


def offered_bins(form: Form) -> dict[str, StatedBins]:
    """Return an earlier job's bins by field. They travel unseen, and each has a tick to keep it."""
    return BINS.validate_json(form.text("offered_bins") or "{}")


def read_card(form: Form, scored: Collection[str], params: Any) -> dict[str, Any]:
    """Return the options that the controls ask for. Bins go with their field, and with the card."""
    if "scorecard" not in form.texts("algorithms"):
        return {}
    offered, said = offered_bins(form), dict[str, Any]()
    kept = form.chosen("kept_bins", list(offered))
    if bins := {name: offered[name] for name in kept if name in scored}:
        said["bins"] = bins
    if form.filled("max_fields"):
        most = form.read(_Size).model_dump()
        params = _PARAMS.validate_python(params)
        said["params"] = params | {"scorecard": params.get("scorecard", {}) | most}
    return said


def fill_card(options: Mapping[str, Any]) -> Texts:
    """Return these controls, and that of the other hyperparameters, for a job's options."""
    params = {algorithm: dict(own) for algorithm, own in options["params"].items()}
    most = params.get("scorecard", {}).pop("max_fields", "")
    params = {algorithm: own for algorithm, own in params.items() if own}
    return {
        "offered_bins": [json.dumps(options["bins"])],
        "kept_bins": [str(position) for position in range(len(options["bins"]))],
        "max_fields": [str(most)],
        "params": [json.dumps(params, ensure_ascii=False) if params else ""],
    }


def bins_in_words(stated: StatedBins) -> str:
    layout = as_layout(stated)
    if layout.groups is None:
        parts = [f"cut at {cell(layout.edges)}" if layout.edges else "one bin"]
    else:
        groups = (["missing" if one is None else one for one in group] for group in layout.groups)
        parts = ["grouped as " + " | ".join(map(cell, groups))]
    placed = {f"code {cell(code)}": at for code, at in layout.codes.items()}
    placed |= {} if layout.null is None else {"missing": layout.null}
    return "; ".join(parts + [f"{what} in bin {at + 1}" for what, at in placed.items()])
