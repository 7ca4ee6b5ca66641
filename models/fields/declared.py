"""A policy's input, which declares the contract that a model's field learns from training."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

import pydantic
from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from riskplane.models.fields.bin_layout import not_a_flag
from riskplane.models.fields.schema import Field, closed, range_text
from riskplane.models.parsing.nesting import list_around
from riskplane.models.parsing.numerals import parse_numeral
from riskplane.models.parsing.spelling import Spelling, category_key, is_flag
from riskplane.models.wording import listed, number_text

InputKind = Literal["number", "category", "date", "list"]

_Number = Annotated[float, BeforeValidator(not_a_flag)]
_Category = Annotated[
    str,
    pydantic.Field(max_length=200, pattern=r"^[^\x00-\x1f]+$", coerce_numbers_to_str=True),
    BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value),
]
_KIND_OF_SETTING = {
    "special_codes": "number",
    "valid_range": "number",
    "unit": "number",
    "categories": "category",
}


class DeclaredInput(BaseModel):
    """What an input may hold. An applicant who has anything else is referred."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    kind: InputKind
    special_codes: tuple[_Number, ...] = pydantic.Field(
        (), max_length=20, description="Values of a number, such as -9, that are not amounts."
    )
    valid_range: tuple[_Number | None, _Number | None] = pydantic.Field(
        (None, None), description="`[low, high]`, either end null. Special codes are exempt."
    )
    unit: str = pydantic.Field(
        "",
        max_length=40,
        description="What a number may be written with. With `%`, both 75% and 75 are 75.",
    )
    categories: tuple[_Category, ...] = pydantic.Field(
        (), max_length=1_000, description="Every value that a category may have."
    )

    def field(self, name: str) -> Field:
        """Return the field by which every route reads this input."""
        numeral = parse_numeral(f"1 {self.unit}")
        return Field(
            name=name,
            kind=self.kind,
            spelling=Spelling(unit=numeral.unit if numeral else ""),
            nullable=True,
            example=0,
            special_codes=self.special_codes,
            valid_range=self.valid_range,
            categories=self.categories,
            flag=is_flag(self.categories),
        )

    def __str__(self) -> str:
        has_range = self.valid_range != (None, None)
        parts = [
            f"a {self.kind}" + (f" in {self.unit}" if self.unit else ""),
            range_text(self.valid_range) if has_range else "",
            "with the special codes" * bool(self.special_codes)
            + ",".join(f" {number_text(code)}" for code in self.special_codes),
            "one of" * bool(self.categories) + ",".join(f" '{one}'" for one in self.categories),
        ]
        return ", ".join(filter(None, parts))

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for setting in self.model_dump(exclude_defaults=True).keys() - {"kind"}:
            if (kind := _KIND_OF_SETTING[setting]) != self.kind:
                raise ValueError(f"only a {kind} has `{setting}`, and this is a {self.kind}")
        low, high = closed(self.valid_range)
        if low > high:
            raise ValueError("`valid_range` has its low end above its high end")
        if self.unit and not self.field("").spelling.unit:
            raise ValueError("`unit` must be %, a currency, or one word such as months")
        if nulls := [one for one in self.categories if Spelling().read_category(one) is None]:
            raise ValueError(f"{listed(nulls)} is read as null, so it cannot be a category")
        if len(set(map(category_key, self.categories))) < len(self.categories):
            raise ValueError("`categories` has two spellings of one category")
        return self


def declared(given: InputKind | DeclaredInput) -> DeclaredInput:
    return given if isinstance(given, DeclaredInput) else DeclaredInput(kind=given)


def input_fields(inputs: Mapping[str, InputKind | DeclaredInput]) -> dict[str, Field]:
    """Return each input's field. Beside a list `trades`, `trades.balance` is of its records."""
    flat = {name: declared(given) for name, given in inputs.items()}
    inside: dict[str, list[Field]] = {name: [] for name, one in flat.items() if one.kind == "list"}
    fields = {}
    for name, one in flat.items():
        if one.kind != "list" and (around := list_around(name, inside)):
            inside[around].append(one.field(name.removeprefix(f"{around}.")))
        else:
            fields[name] = one.field(name)
    return fields | {name: fields[name].reading((), own) for name, own in inside.items()}


def _shortest_form(given: object) -> InputKind | DeclaredInput:
    """Check an input, and keep only its kind if it declares nothing else."""
    whole = DeclaredInput.model_validate({"kind": given} if isinstance(given, str) else given)
    return whole.kind if whole == DeclaredInput(kind=whole.kind) else whole


def _as_stored(given: InputKind | DeclaredInput) -> InputKind | dict[str, object]:
    return given if isinstance(given, str) else given.model_dump(mode="json", exclude_defaults=True)


PolicyInput = Annotated[
    InputKind | DeclaredInput, BeforeValidator(_shortest_form), pydantic.PlainSerializer(_as_stored)
]
