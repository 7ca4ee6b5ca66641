"""Which of a field's values share a bin, as an analyst states it or as binning finds it."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from riskplane.models.parsing.spelling import category_key
from riskplane.models.wording import listed, number_text

MOST_BINS = 100


def not_a_flag(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number or null")
    return value


_Edges = Annotated[
    list[Annotated[float, BeforeValidator(not_a_flag)]], Field(max_length=MOST_BINS - 1)
]
_Groups = Annotated[list[list[str | bool | int | float | None]], Field(max_length=MOST_BINS)]
_Position = Annotated[int, Field(ge=0, lt=2 * MOST_BINS)]


class BinLayout(BaseModel):
    """Bins count from 0. Values that are given one number past the last share a further bin."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    edges: _Edges | None = Field(None, description="Each edge starts a bin.")
    groups: _Groups | None = Field(None, description="Values that no group names share a bin.")
    null: _Position | None = Field(None, description="The bin of null. Omitted: its own.")
    codes: dict[float, _Position] = Field({}, description="The bin of each special code.")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (self.edges is None) == (self.groups is None):
            raise ValueError("give either edges or groups")
        return self

    def as_option(self) -> Any:
        """Return the layout in the shortest form that the option `bins` takes."""
        given = self.model_dump(mode="json", exclude_defaults=True)
        return next(iter(given.values())) if len(given) == 1 else given

    def fault(self) -> str | None:
        """Return what is wrong whatever the table holds, as a phrase to follow "the bins"."""
        for low, high in pairwise(self.edges or ()):
            if low >= high:
                return f"have edges out of order: {number_text(high)} follows {number_text(low)}"
        seen: set[str | float | None] = {*map(category_key, self.codes)}
        seen |= set() if self.null is None else {None}
        for position, group in enumerate(self.groups or (), 1):
            if not group:
                return f"have an empty group, number {position}"
            for label in group:
                if (key := None if label is None else category_key(label)) in seen:
                    return f"place {'null' if label is None else listed([label])} twice"
                seen.add(key)
        return None


def _form_of(stated: Any) -> str:
    if not isinstance(stated, list):
        return "layout"
    return "groups" if any(isinstance(item, list) for item in stated) else "edges"


StatedBins = Annotated[
    Annotated[_Edges, Tag("edges")]
    | Annotated[_Groups, Tag("groups")]
    | Annotated[BinLayout, Tag("layout")],
    Discriminator(_form_of),
]


def as_layout(stated: StatedBins) -> BinLayout:
    if isinstance(stated, BinLayout):
        return stated
    return BinLayout.model_validate({_form_of(stated): stated})
