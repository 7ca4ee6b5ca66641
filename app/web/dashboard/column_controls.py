"""The training form's controls for one column, as options and from them."""

from collections.abc import Mapping, Sequence
from typing import Any

from riskplane.app.common.errors import Invalid
from riskplane.app.web.dashboard.formats import cell, typed
from riskplane.app.web.dashboard.forms import Form, Texts, numbers_listed
from riskplane.models.roles.verdict import ColumnRole

PER_COLUMN = ("roles", "monotone", "special_codes", "valid_ranges")


def read_column(form: Form, n: int, name: str, common_codes: Sequence[str]) -> dict[str, Any]:
    """What the controls of column `n` ask for, by option. Those that the page hides ask nothing."""
    use = form.text(f"use.{n}")
    said: dict[str, Any] = {}
    if use in ("protected", "excluded"):
        return said
    shape = form.text(f"free.{n}" if use == "category" else f"direction.{n}")
    order = [line.strip() for line in form.text(f"order.{n}").splitlines() if line.strip()]
    if shape and order:
        raise Invalid(f"Give {name!r} a shape or an order of its values, and not both.")
    if len(order) == 1:
        raise Invalid(f"The order of {name!r} needs each of its values on a line of its own.")
    if shape or order:
        said["monotone"] = shape or order
    if use == "category":
        return said
    codes = form.texts(f"code.{n}") + numbers_listed(form.text(f"codes.{n}"))
    # Codes for every number put an end to suspecting any, so the ticked ones must then be stated.
    if not common_codes and codes != form.texts(f"suspected.{n}"):
        said["special_codes"] = codes
    elif common_codes and (own := [code for code in codes if code not in common_codes]):
        said["special_codes"] = own
    ends = [form.text(f"{end}.{n}").strip() or None for end in ("low", "high")]
    if any(ends):
        said["valid_ranges"] = ends
    return said


def fill_column(n: int, column: ColumnRole, options: Mapping[str, Any]) -> Texts:
    """The controls of column `n`, holding as much of a job's options as they can."""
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
