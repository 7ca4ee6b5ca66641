"""The fields a model scores, and the matrix that they become.

Every model reads the same *field matrix*: float64, one row an applicant and one column a field.
A number is itself, a category is its position in `Field.categories`, a category that training
never saw is `UNSEEN`, and null is NaN.

A *derived* field is computed from the applicant's own columns. What the applicant sends is then
another matrix, that of `InputSchema.asked`, in which a date is its days since 1970. A list of
records has no room there: its cell is 0, or NaN for null, and its `Records` go beside the matrix.
"""

import math
from collections.abc import Collection, Iterable
from functools import cached_property
from operator import not_
from typing import Literal, Self

import numpy as np
import polars as pl
import pydantic
from pydantic import BaseModel, ConfigDict

from riskplane.models.arrays import Floats
from riskplane.models.parsing.spelling import Spelling, category_key, spellings_of
from riskplane.models.parsing.table import Arithmetic, unnamed
from riskplane.models.wording import number_text

UNSEEN = -1.0

Range = tuple[float | None, float | None]
"""A range that includes its ends. None leaves an end open."""


def closed(ends: Range) -> tuple[float, float]:
    """Return a range's ends, with infinity for an open one."""
    low, high = ends
    return -math.inf if low is None else low, math.inf if high is None else high


def without(whole: tuple[float, float], gaps: Iterable[tuple[float, float]]) -> list[Range]:
    """Return what the ascending gaps leave of a range."""
    (low, high), left = whole, list[Range]()
    for start, end in gaps:
        left.append((low, min(high, math.nextafter(start, -math.inf))))
        low = max(low, math.nextafter(end, math.inf))
    return [*left, (low, high)]


def range_text(ends: Range) -> str:
    low, high = map(number_text, closed(ends))
    if None not in ends:
        return f"{low} to {high}"
    return f"{low} or more" if ends[1] is None else f"{high} or less"


class Field(BaseModel):
    """One scored column, as training saw it."""

    model_config = ConfigDict(frozen=True)

    name: str
    kind: Literal["number", "category", "date", "list"]
    """A date or a list is only ever a source of derived fields."""
    spelling: Spelling = Spelling()
    nullable: bool
    example: float | str
    """The median or the commonest category: typical, and no one borrower's record."""
    minimum: float | None = None
    maximum: float | None = None
    """The range of a number, special codes left out."""
    counts_back: bool = pydantic.Field(False, exclude_if=not_)
    """Whether that range is all below zero or at it, as for days before today. Before artifact
    format 4, no field says so."""
    special_codes: tuple[float, ...] = ()
    valid_range: Range = (None, None)
    """The range that the analyst allows. Any other number but a special code is out of range."""
    gaps: tuple[tuple[float, float], ...] = ()
    """The out-of-range numbers between an imported card's bins, such as `18-25` and `26-35`."""
    suspected_codes: tuple[float, ...] = ()
    """Runs of nines beyond the training range. They are out of range too."""
    categories: tuple[str, ...] = ()
    flag: bool = False
    """Whether it holds only yes and no. Then any spelling of either is accepted."""
    expression: str | None = None
    reads: tuple[str, ...] = ()
    """How a derived field is computed, and from which columns."""
    arithmetic: Arithmetic = pydantic.Field("binary", exclude_if=lambda name: name == "binary")
    """How its expression is computed. A field stored before artifact format 4 names none."""
    fields: tuple["Field", ...] = pydantic.Field((), exclude_if=not_)
    """The fields of a list's records that are read. Its `example` is JSON of one such record."""
    unread: tuple["Field", ...] = pydantic.Field((), exclude_if=not_)
    """The others that a record may have. Of them, only the kind and the spelling are known."""

    @cached_property
    def record_fields(self) -> dict[str, "Field"]:
        return {one.name: one for one in (*self.fields, *self.unread)}

    @cached_property
    def record_names(self) -> frozenset[str]:
        return frozenset(self.record_fields)

    def reading(self, names: Collection[str], more: Iterable["Field"] = ()) -> "Field":
        """Return the list with only these of its fields read. Its records may also have `more`."""
        known = self.record_fields | {one.name: one for one in more}
        own = {name: getattr(self, name) for name in Field.model_fields}
        own["fields"] = [one for name, one in known.items() if name in names]
        own["unread"] = [one for name, one in known.items() if name not in names]
        return Field(**own)

    @cached_property
    def category_codes(self) -> dict[str, float]:
        """Each category's matrix value, by its `category_key`."""
        return {
            key: float(code)
            for code, name in enumerate(self.categories)
            for key in (spellings_of(name) if self.flag else [category_key(name)])
        }

    def known_spelling(self, word: str | float | bool) -> str | float | bool:
        """Return the field's own spelling of a category, such as `Y` for `yes`."""
        code = self.category_codes.get(category_key(word))
        return word if code is None else self.categories[int(code)]

    def value_of(self, cell: float) -> float | str | None:
        """Return a matrix cell's value, or None for null and for an unseen category."""
        if np.isnan(cell) or (self.categories and cell == UNSEEN):
            return None
        return self.categories[int(cell)] if self.categories else cell

    @staticmethod
    def list_cells(lists: pl.Series) -> Floats:
        return np.where(lists.is_null().to_numpy(), np.nan, 0.0)

    def matrix_column(self, values: pl.Series) -> Floats:
        if self.kind == "list":
            return self.list_cells(values)
        if self.kind != "category":
            return values.to_physical().cast(pl.Float64).to_numpy()
        codes = {
            value: self.category_codes.get(category_key(value), UNSEEN)
            for value in values.drop_nulls().unique()
        }
        return values.replace_strict(codes, default=None, return_dtype=pl.Float64).to_numpy()


class InputSchema(BaseModel):
    """The fields that a model scores, and the other columns that a request may carry."""

    model_config = ConfigDict(frozen=True)

    fields: tuple[Field, ...]
    unscored: tuple[str, ...] = ()
    """Every other column of the training file. A request may carry them."""
    sources: tuple[Field, ...] = ()
    """The unscored columns that a derived field reads, which a request must carry."""
    dropped: tuple[Field, ...] = ()
    """The job's other fields, which a scorecard has left off. A rule may still read them."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields)

    @cached_property
    def derived(self) -> tuple[Field, ...]:
        return tuple(field for field in self.fields if field.expression)

    @cached_property
    def arithmetic(self) -> Arithmetic:
        """The arithmetic that all the derived fields share."""
        own = (field.arithmetic for field in self.known.values() if field.expression)
        return next(own, "decimal")

    @property
    def asked(self) -> "InputSchema":
        """What an applicant sends: the fields that are not derived, and then the sources."""
        return self._with_sources if self.derived else self

    @cached_property
    def _with_sources(self) -> "InputSchema":
        own = [field for field in self.fields if not field.expression]
        sources = {field.name for field in self.sources}
        unscored = tuple(name for name in self.unscored if name not in sources)
        return InputSchema(fields=(*own, *self.sources), unscored=unscored, dropped=self.dropped)

    @cached_property
    def known(self) -> dict[str, Field]:
        """Every field, source and dropped field, by name."""
        return {field.name: field for field in (*self.fields, *self.sources, *self.dropped)}

    @cached_property
    def optional(self) -> tuple[Field, ...]:
        """The dropped fields that an applicant may send."""
        return tuple(field for field in self.dropped if not field.expression)

    @cached_property
    def summed(self) -> tuple[Field, ...]:
        """The derived fields that read a list."""
        lists = {field.name for field in self.sources if field.kind == "list"}
        return tuple(field for field in self.fields if lists.intersection(field.reads))

    def ready_made(self) -> Self:
        """Return the schema of an applicant who is sent with the `summed` fields, and no list."""
        plain = {"expression": None, "reads": ()}
        fields = [
            one.model_copy(update=plain) if one in self.summed else one for one in self.fields
        ]
        read = {name for field in fields for name in field.reads}
        sources = tuple(field for field in self.sources if field.name in read)
        return type(self)(fields=tuple(fields), unscored=self.unscored, sources=sources)

    def only(self, names: Collection[str]) -> Self:
        """Return a schema that scores only these fields. A request may still carry the others."""
        kept = tuple(field for field in self.fields if field.name in names)
        read = {name for field in kept for name in field.reads}.difference(names)
        sources = tuple(field for field in self.asked.fields if field.name in read)
        rest = [f.name for f in self.fields if f.name not in names and not f.expression]
        dropped = tuple(f for f in (*self.fields, *self.sources) if f.name not in {*names, *read})
        return type(self)(
            fields=kept, unscored=(*self.unscored, *rest), sources=sources, dropped=dropped
        )

    def matrix(self, frame: pl.DataFrame) -> Floats:
        """Return the field matrix of a typed frame, whose columns are matched by name."""
        matrix = np.empty((frame.height, len(self.fields)))
        for column, field in enumerate(self.fields):
            matrix[:, column] = field.matrix_column(unnamed(frame.get_column(field.name)))
        return matrix
