"""A model file's features, found among a data set's columns and described as fields."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from riskplane.models.arrays import Floats
from riskplane.models.deciding.typed_rows import read_rows
from riskplane.models.errors import InputError
from riskplane.models.fields.contract import ALL_NULL
from riskplane.models.fields.records import Lists
from riskplane.models.fields.schema import Field, InputSchema, Range
from riskplane.models.model_import.incumbent import check_limit
from riskplane.models.parsing.spelling import MISSING, Spelling, category_key, is_flag, read_flag
from riskplane.models.parsing.table import Table, unnamed
from riskplane.models.roles.fields import describe_field
from riskplane.models.roles.special_codes import suspected_codes
from riskplane.models.sampling.columns import with_kinds
from riskplane.models.sampling.labels import as_text
from riskplane.models.wording import listed, suggestion


class Columns:
    def __init__(self, table: Table, reserved: Collection[str] = ()) -> None:
        """No model may read the `reserved` columns: the outcome, and the incumbent's scores."""
        self.table, self._reserved = table, reserved
        self._by_letters: dict[str, list[str]] = {}
        for name in table.kinds:
            self._by_letters.setdefault(_letters(name), []).append(name)
        self.warnings: list[str] = []

    def find(self, feature: str) -> str | None:
        """Find a feature's column. LightGBM writes a space as `_`, so signs and case may differ."""
        if feature in self.table.kinds:
            return feature
        alike = self._by_letters.get(_letters(feature), [])
        alike = [name for name in alike if name.replace(" ", "_") == feature] or alike
        return alike[0] if len(alike) == 1 else None

    def require(self, features: Sequence[str]) -> list[str]:
        check_limit(len(features), "features")
        if absent := [feature for feature in features if self.find(feature) is None]:
            raise InputError(
                f"The model reads {listed(absent)}, which the data set has no one column for."
                f"{suggestion(absent[0], self.table.kinds)} "
                f"Its columns are {listed(self.table.kinds)}."
            )
        names = [name for name in map(self.find, features) if name is not None]
        if taken := [name for name in names if name in self._reserved]:
            raise InputError(
                f"The model reads {listed(taken)}, so it cannot be the `target` or the "
                "`reconcile_column`.",
                field="target",
            )
        if len(set(names)) < len(names):
            twice = dict.fromkeys(name for name in names if names.count(name) > 1)
            raise InputError(f"Several of the model's features are the column {listed(twice)}.")
        return names

    def in_order(self, count: int) -> list[str]:
        """Return the columns for a model that was trained on an array, and so names none."""
        names = [name for name in self.table.kinds if name not in self._reserved]
        for unfit in (("text", "date"), ("category",)):
            if len(names) > count:
                names = [name for name in names if self.table.kinds[name] not in unfit]
        if len(names) != count:
            raise InputError(
                f"The model's {count:,} features have no names, and the data set has "
                f"{len(names):,} columns that could be features. Upload one with just the "
                "features, in the model's order, beside the outcome."
            )
        self.warnings.append(
            f"The model's features have no names. They were taken to be, in order, {listed(names)}."
        )
        return names

    def holds_numbers(self, name: str) -> bool:
        return self.table.kinds[name] == "number"

    def labels(self, name: str) -> list[str]:
        """Return the column's distinct values, in the order that pandas gives its categories."""
        return as_text(self._column(name).drop_nulls().unique().sort()).to_list()

    def numbers(self, name: str) -> Floats:
        """Return the column with NaN for a blank, or nothing if it does not hold numbers."""
        return self._column(name).to_numpy() if self.holds_numbers(name) else np.empty(0)

    def unit(self, name: str) -> str:
        return self._spelling(name).unit

    def number(
        self, name: str, codes: Collection[float] | None = None, valid_range: Range = (None, None)
    ) -> Field:
        """Describe a number field. By default, its special codes are those that training finds."""
        values = self._filled(name)
        if values.dtype == pl.String and is_flag(labels := self.labels(name)):
            truths = {label: float(bool(read_flag(label))) for label in labels}
            if set(map(category_key, labels)) - {"true", "false", "1", "0"}:
                self.warnings.append(
                    f"The model reads {listed([name])} as a number, so "
                    f"{listed([max(labels, key=truths.__getitem__)])} was taken for 1 and the "
                    "other value for 0. If training had another coding, upload it encoded."
                )
            values = values.replace_strict(truths, default=None, return_dtype=pl.Float64)
        try:
            values = with_kinds(values.to_frame(), {"value": "number"}).to_series()
        except InputError:
            raise InputError(
                f"The model reads {listed([name])} as a number, and the data set has "
                f"{listed(self.labels(name)[:3])} there. If the column was encoded for training, "
                "upload it encoded."
            ) from None
        if codes is None:
            codes = suspected_codes(values.drop_nulls().to_numpy())
        return describe_field(
            values.alias(name), self._spelling(name), tuple(sorted(codes)), valid_range
        )

    def category(self, name: str, categories: Sequence[str]) -> Field:
        """Describe a field with the model's own categories, in this order. Any other is unseen."""
        check_limit(len(categories), "categories in a feature")
        keys: dict[str, str] = {}
        for label in categories:
            if (key := category_key(label)) in keys:
                raise InputError(
                    f"The model has both {listed([keys[key]])} and {listed([label])} among the "
                    f"categories of {listed([name])}. Here they are one, whatever their case "
                    "and spacing."
                )
            keys[key] = label
        spelling = self._spelling(name)
        words = {key for key in keys if key in MISSING and key not in spelling.real_words}
        if words := words - {""}:
            self.warnings.append(
                f"The model has a category {listed(keys[word] for word in sorted(words))} of "
                f"{listed([name])}, which the data set reads as null. Send it as text to get it."
            )
        spelling = spelling.model_copy(
            update={"real_words": (*spelling.real_words, *sorted(words))}
        )
        seen = describe_field(as_text(self._filled(name)).alias(name), spelling, ())
        own = {"categories": tuple(label.strip() for label in categories), "flag": is_flag(keys)}
        field = Field(**dict(seen) | own)
        known = [label for label in seen.categories if category_key(label) in field.category_codes]
        if not known:
            raise InputError(
                f"The model's categories of {listed([name])} are {listed(categories)}, and the "
                f"data set has none of them. It has {listed(seen.categories)}."
            )
        return field if field.example in known else field.model_copy(update={"example": known[0]})

    def schema(self, fields: Sequence[Field]) -> InputSchema:
        scored = {field.name for field in fields}
        unscored = tuple(name for name in self.table.kinds if name not in scored)
        return InputSchema(fields=tuple(fields), unscored=unscored)

    def matrix(self, schema: InputSchema) -> Floats:
        """Return the matrix of `schema.asked`, with each row read as a request's values are."""
        asked = schema.asked
        columns = map(self.table.frame.get_column, self.require(asked.names))
        frame = pl.DataFrame(dict(zip(asked.names, columns, strict=True)))
        read = read_rows(frame, asked.fields, ())
        if causes := [cause for cause in read.causes if cause != ALL_NULL]:
            raise InputError(f"The data set does not fit the model: {' '.join(causes[:5])}")
        return read.matrix

    def lists(self, names: Collection[str]) -> Lists:
        found = zip(names, self.require(list(names)), strict=True)
        return {name: self.table.frame.get_column(there) for name, there in found}

    def _column(self, name: str) -> pl.Series:
        return unnamed(self.table.frame.get_column(name))

    def _filled(self, name: str) -> pl.Series:
        if not (values := self._column(name)).count():
            raise InputError(f"The model reads {listed([name])}, which is empty in the data set.")
        return values

    def _spelling(self, name: str) -> Spelling:
        return self.table.spellings.get(name, Spelling())


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
