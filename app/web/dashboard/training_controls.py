"""The controls of the training form for columns and scorecards, to options and back."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, TypeAdapter

from riskplane.app.common.errors import Invalid
from riskplane.app.web.dashboard.formats import cell, typed
from riskplane.app.web.dashboard.forms import Form, Texts, numbers_listed
from riskplane.models.fields.bin_layout import StatedBins, as_layout
from riskplane.models.roles.verdict import ColumnRole

PER_COLUMN = ("roles", "monotone", "special_codes", "valid_ranges")
BINS = TypeAdapter(dict[str, StatedBins])
_PARAMS = TypeAdapter(dict[str, dict[str, Any]])


def read_column(form: Form, n: int, name: str, common_codes: Sequence[str]) -> dict[str, Any]:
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


def fill_column(n: int, column: ColumnRole, options: Mapping[str, Any]) -> Texts:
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


class _Size(BaseModel):
    max_fields: int


def offered_bins(form: Form) -> dict[str, StatedBins]:
    """Return an earlier job's bins by field. They are in a hidden control, with a tick for each."""
    return BINS.validate_json(form.text("offered_bins") or "{}")


def read_card(form: Form, scored: Collection[str], params: Any) -> dict[str, Any]:
    """Return the options that the controls ask for. Bins go with their field, and with the card."""
    if "scorecard" not in form.texts("algorithms"):
        return {}
    offered, options = offered_bins(form), dict[str, Any]()
    kept = form.chosen("kept_bins", list(offered))
    if bins := {name: offered[name] for name in kept if name in scored}:
        options["bins"] = bins
    if form.filled("max_fields"):
        most = form.read(_Size).model_dump()
        params = _PARAMS.validate_python(params)
        options["params"] = params | {"scorecard": params.get("scorecard", {}) | most}
    return options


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
