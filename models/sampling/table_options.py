"""What a caller says about a table: its outcome, which rows count, and how to use each column."""

import datetime
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from riskplane.models.errors import InputError
from riskplane.models.fields.bin_layout import BinLayout, StatedBins, as_layout, not_a_flag
from riskplane.models.outputs import Output, output_for
from riskplane.models.outputs.target import Label, TargetOptions
from riskplane.models.sampling.group_probabilities import THE_REST, columns_of

MOST_CARD_FIELDS = 200
_End = Annotated[float | None, BeforeValidator(not_a_flag)]
_Name = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]+$")]
_Expression = Annotated[str, Field(max_length=10_000)]
StatedShape = (
    Literal["increasing", "decreasing", "peak", "valley", "free"]
    | Annotated[list[Label], Field(min_length=2, max_length=1_000)]
)
Use = Literal["number", "category", "protected", "excluded"]

OF_ONE_COLUMN = ("target", "date_column", "group_column", "weight_column")
OF_SEVERAL_COLUMNS = (
    *("include", "exclude", "protected", "kinds", "roles"),
    *("monotone", "special_codes", "valid_ranges", "bins"),
)
EVERY_NUMBER = "*"
"""The key of `special_codes` that stands for every number field."""


class TableOptions(TargetOptions):
    include: list[str] | None = Field(
        None, description="The only columns that may be scored, besides the derived fields."
    )
    derived: dict[_Name, _Expression] = Field(
        {},
        max_length=100,
        description="Further fields by name, each an expression in the applicant's own columns.",
    )
    exclude: list[str] = Field([], description="Columns not to use.")
    protected: list[str] | None = Field(
        None,
        description="Columns kept out of the model and used only to audit it. By default, they "
        "are found by their names or values. Give `[]` for none.",
    )
    group_probabilities: dict[
        _Name, Annotated[dict[_Name, str], Field(min_length=1, max_length=12)]
    ] = Field(
        {},
        max_length=5,
        description="Per characteristic, the column that holds each group's probability, as in "
        '`{"race": {"Black": "bisg_black", "White": "bisg_white"}}`. They are protected columns.',
    )
    kinds: dict[str, Literal["number", "category"]] = Field(
        {}, description="Columns to score as this kind, even if they look like identifiers."
    )
    roles: dict[str, Use] = Field(
        {},
        description="Columns whose role you decide, whatever they look like. "
        "The other columns keep the roles that they would have had.",
    )
    monotone: dict[str, StatedShape] = Field(
        {},
        description="Each field's shape, in place of the one that the data gives. For a number, "
        "say how the PD moves as it rises. For a category, list all its values, "
        "safest first.",
    )
    special_codes: dict[str, Annotated[list[float], Field(max_length=20)]] = Field(
        {},
        description="Each number field's values, such as -9, that are codes and not amounts. "
        'The key "*" stands for every number field, and a field\'s own list adds to '
        "it. A field that is not named gets its suspected codes, so give `[]` for "
        "none.",
    )
    valid_ranges: dict[str, tuple[_End, _End]] = Field(
        {},
        description="Each number field's `[low, high]`, of which either may be null. A value "
        "outside it is never approved, unless it is a special code.",
    )
    bins: dict[str, StatedBins] = Field(
        {},
        max_length=MOST_CARD_FIELDS,
        description="Per field of the scorecard, bins that are kept exactly: a list of edges, each "
        "the start of a bin, or a list of groups of categories.",
    )
    date_column: str | None = Field(
        None, description="Validate the models on the latest rows by this column, out of time."
    )
    test_from: datetime.date | None = Field(
        None,
        description="The first date of the validation rows. By default, they are the latest fifth.",
    )
    group_column: str | None = Field(
        None, description="Rows that share a value here, such as a customer, stay in one fold."
    )
    weight_column: str | None = Field(
        None, description="Sample weights. A row with a blank or zero weight is left out."
    )
    weights_are: Literal["counts", "relative"] | None = Field(
        None,
        description="`counts` if `weight_column` counts loans, or else `relative`. By default, "
        "it counts loans if the table has one row for each profile and outcome.",
    )
    population_default_rate: float | None = Field(
        None, gt=0, lt=1, description="The true default rate, if defaults were oversampled."
    )

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        for option, why in self.output.unsupported_options.items():
            if getattr(self, option, None) not in (None, {}):
                raise InputError(f"`{option}` {why}", field=option)
        if self.test_from is not None and self.date_column is None:
            raise InputError("`test_from` needs `date_column`", field="test_from")
        for option in ("good_label", "population_default_rate"):
            if self.lifetime and getattr(self, option) is not None:
                raise InputError(f"`{option}` cannot go with `lifetime`", field=option)
        if self.weights_are is not None and self.weight_column is None:
            raise InputError("`weights_are` needs `weight_column`", field="weights_are")
        for option in ("exclude", "protected", "kinds"):
            if both := [name for name in getattr(self, option) or () if name in self.roles]:
                raise InputError(f"`roles` and `{option}` both name '{both[0]}'", field="roles")
        if both := [name for name in self.include or () if name in self.exclude]:
            raise InputError(f"`include` and `exclude` both name '{both[0]}'", field="include")
        for name, use in self.roles.items():
            if use in ("number", "category") and not self.includes(name):
                raise InputError(
                    f"`roles` scores '{name}', which `include` does not name", field="roles"
                )
        for name, layout in self.stated_bins.items():
            if cause := layout.fault():
                raise InputError(f"the `bins` of '{name}' {cause}", field="bins")
        for name, (low, high) in self.valid_ranges.items():
            gives = f"`valid_ranges` gives '{name}'"
            if low is None and high is None:
                raise InputError(f"{gives} neither a low end nor a high one", field="valid_ranges")
            if low is not None and high is not None and low > high:
                raise InputError(f"{gives} a low end above its high end", field="valid_ranges")
        return self

    @model_validator(mode="after")
    def _probabilities_have_no_other_use(self) -> Self:
        option, columns = "group_probabilities", self.probability_columns
        uses = {name: other for other, name in self.row_columns()}
        uses |= dict.fromkeys(self.kinds, "kinds") | dict.fromkeys(self.derived, "derived")
        uses |= {name: "roles" for name, use in self.roles.items() if use != "protected"}
        for name in columns:
            if name in uses:
                raise InputError(f"`{option}` and `{uses[name]}` both name '{name}'", field=option)
            if columns.count(name) > 1:
                raise InputError(f"`{option}` names '{name}' twice", field=option)
        if any(THE_REST in groups for groups in self.group_probabilities.values()):
            raise InputError(f"`{option}` keeps '{THE_REST}' for what is left of 1", field=option)
        return self

    @property
    def probability_columns(self) -> list[str]:
        return columns_of(self.group_probabilities)

    @property
    def output(self) -> Output:
        """What the model is to predict. Its `with_classes` takes what the target really holds."""
        return output_for(dict(self))

    @property
    def is_labelled(self) -> bool:
        """Whether the caller has said what the target's values mean."""
        return self.bad_label is not None or bool(self.output.options)

    @property
    def stated_kinds(self) -> dict[str, Literal["number", "category"]]:
        scored = {n: use for n, use in self.roles.items() if use == "number" or use == "category"}
        return self.kinds | scored

    @property
    def stated_orders(self) -> dict[str, list[Label]]:
        return {name: order for name, order in self.monotone.items() if isinstance(order, list)}

    @property
    def stated_bins(self) -> dict[str, BinLayout]:
        return {name: as_layout(stated) for name, stated in self.bins.items()}

    def includes(self, name: str) -> bool:
        return self.include is None or name in self.include or name in self.derived

    def stated_codes(self, name: str) -> tuple[float, ...] | None:
        """Return a field's codes plus those of every number. Its own `[]` means none at all."""
        own, common = self.special_codes.get(name), self.special_codes.get(EVERY_NUMBER)
        if own is None and common is None:
            return None
        return () if own == [] else tuple(sorted({*(own or ()), *(common or ())}))

    def row_columns(self) -> Iterator[tuple[str, str]]:
        """Yield each option that names a column which describes the rows, with that column."""
        for option in OF_ONE_COLUMN:
            if (name := getattr(self, option)) is not None:
                yield option, name
        if self.lifetime:
            yield "months_column", self.lifetime.months_column
            if self.lifetime.entry_column:
                yield "entry_column", self.lifetime.entry_column

    def named_columns(self) -> Iterator[tuple[str, str]]:
        """Yield each option with every column that it names."""
        yield from self.row_columns()
        if self.lifetime:
            yield "term_column", self.lifetime.term_column
        for option in OF_SEVERAL_COLUMNS:
            yield from ((option, name) for name in self.columns_under(option))
        yield from (("group_probabilities", name) for name in self.probability_columns)

    def columns_under(self, option: str) -> list[str]:
        """Return the columns that an option of several columns names."""
        names = getattr(self, option) or ()
        return [name for name in names if (option, name) != ("special_codes", EVERY_NUMBER)]

    def columns_to_check(self) -> list[str]:
        """Return the columns whose values `check` reads. Some may be absent from the table."""
        of_rows = [name for _, name in self.row_columns()]
        of_rows += [self.lifetime.term_column] if self.lifetime else []
        of_rows += self.probability_columns
        return list(dict.fromkeys([*of_rows, *self.stated_kinds, *self.stated_orders, *self.bins]))
