"""Each column's part in a job, as far as the request and the column's name and kind decide it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from riskplane.models.errors import InputError
from riskplane.models.features.labels import as_text
from riskplane.models.features.names import protected_basis
from riskplane.models.features.spelling import Spelling
from riskplane.models.features.table import Kind, unnamed
from riskplane.models.wording import listed

if TYPE_CHECKING:
    from riskplane.models.specification import TrainingSpec

_UNSCORED_KINDS = {"date": "a date", "text": "free text or an identifier"}


@dataclass(frozen=True)
class Roles:
    offered: tuple[str, ...]
    """Columns that are scored unless their values rule it out."""
    protected: tuple[str, ...]
    set_aside: dict[str, str]
    """Every other column, with why."""
    notices: tuple[str, ...]


def assign_roles(spec: TrainingSpec, kinds: Mapping[str, Kind]) -> Roles:
    kinds = {**kinds, **spec.kinds}
    set_aside = _columns_with_a_job(spec)
    if spec.protected is None:
        protected = [name for name in kinds if name not in set_aside and protected_basis(name)]
    elif spec.target in spec.protected:
        raise InputError(f"The target '{spec.target}' cannot be protected.")
    else:
        protected = list(dict.fromkeys(spec.protected))
    set_aside = dict.fromkeys(spec.exclude, "excluded") | set_aside
    set_aside |= dict.fromkeys(protected, "protected")

    notices = []
    if protected and spec.protected is None:
        notices.append(
            f"Set aside as protected, and used only to audit the model: {listed(protected)}. "
            "Give `protected` to choose these columns yourself; `protected: []` scores them all."
        )
    for kind, why in _UNSCORED_KINDS.items():
        if names := [name for name in kinds if kinds[name] == kind and name not in set_aside]:
            set_aside |= dict.fromkeys(names, why)
            notices.append(f"Set aside as {why}: {listed(names)}.")

    for option in ("monotone", "special_codes"):
        for name in getattr(spec, option):
            if name in set_aside:
                raise InputError(
                    f"{option} names '{name}', which is not scored: {set_aside[name]}."
                )
            if kinds[name] != "number":
                raise InputError(f"{option} names '{name}', which is a category and not a number.")
    offered = tuple(name for name in kinds if name not in set_aside)
    if not offered:
        raise InputError(no_fields_message(set_aside))
    return Roles(offered, tuple(protected), set_aside, tuple(notices))


def no_fields_message(set_aside: Mapping[str, str]) -> str:
    causes = listed(f"{name}: {why}" for name, why in set_aside.items())
    return f"No column is left to score. Set aside were {causes}."


def with_kinds(frame: pl.DataFrame, kinds: Mapping[str, Kind]) -> pl.DataFrame:
    """The frame with the named columns turned into numbers or categories."""
    columns = []
    for name, kind in kinds.items():
        column = unnamed(frame.get_column(name))
        if column.dtype == pl.Date:
            raise InputError(f"kinds names '{name}', which holds dates. Dates are never scored.")
        converted = _as_numbers(name, column) if kind == "number" else as_text(column)
        columns.append(converted.alias(name))
    return frame.with_columns(columns)


def _as_numbers(name: str, column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric():
        return column
    plain = Spelling()
    numbers = {}
    for value in column.drop_nulls().unique(maintain_order=True):
        try:
            numbers[value] = plain.read_number(value)
        except ValueError as error:
            row = (column == value).arg_true()[0] + 1
            raise InputError(
                f"kinds makes '{name}' a number, but row {row} cannot be read: {error}."
            ) from None
    return column.replace_strict(numbers, default=None, return_dtype=pl.Float64)


def _columns_with_a_job(spec: TrainingSpec) -> dict[str, str]:
    jobs: dict[str, str] = {}
    for option in ("target", "date_column", "group_column", "weight_column"):
        if (name := getattr(spec, option)) is None:
            continue
        if name in jobs:
            raise InputError(f"'{name}' cannot be both {jobs[name]} and the {option}.")
        jobs[name] = f"the {option}"
    return jobs
