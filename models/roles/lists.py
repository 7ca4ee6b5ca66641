"""A table's lists of records, as the sources of derived fields."""

import json
from collections.abc import Collection, Iterator

import polars as pl

from riskplane.models.errors import InputError
from riskplane.models.fields.schema import Field
from riskplane.models.parsing.column_names import protected_basis
from riskplane.models.parsing.nesting import list_around
from riskplane.models.parsing.spelling import Spelling
from riskplane.models.parsing.table import Table, record_columns
from riskplane.models.roles.fields import describe_field
from riskplane.models.roles.protected import signs_of_protected
from riskplane.models.roles.special_codes import find_codes
from riskplane.models.roles.verdict import why_codes
from riskplane.models.sampling.table_options import TableOptions
from riskplane.models.wording import listed


def bare_field(name: str, kind: str, spelling: Spelling) -> Field:
    """Describe a column by what a table says of it, without reading a value."""
    unread = tuple(bare_field(one.name, one.kind, one.spelling) for one in spelling.fields)
    return Field.model_validate(
        {"name": name, "kind": "category" if kind == "text" else kind, "unread": unread}
        | {"spelling": Spelling() if unread else spelling, "nullable": True, "example": ""}
    )


def describe_list(table: Table, options: TableOptions, name: str, read: Collection[str]) -> Field:
    """Describe a list by the whole table's records, of which only the fields `read` are kept."""
    lists, spelling = table.frame.get_column(name), table.spellings[name]
    columns, fields = record_columns(lists), []
    for one in (one for one in spelling.fields if one.name in read):
        values = columns[one.name].alias(whole := f"{name}.{one.name}")
        if not values.count():
            cause = f"`derived` reads {listed([whole])}, in which no record has a value."
            raise InputError(cause, field="derived")
        codes, ends = find_codes(table, options, values), options.valid_ranges.get(whole)
        values = values.alias(one.name)
        fields.append(describe_field(values, one.spelling, codes.special, ends or (None, None)))
    facts = {
        "nullable": lists.has_nulls(),
        "example": json.dumps([{one.name: one.example for one in fields}], ensure_ascii=False),
    }
    return bare_field(name, "list", spelling).model_copy(update=facts).reading(read, fields)


def check_record_options(
    options: TableOptions, lists: Collection[Field], kinds: Collection[str]
) -> None:
    """Refuse codes or a range for anything in a list but a number that a derived field reads."""
    numbers = {
        f"{own.name}.{one.name}" for own in lists for one in own.fields if one.kind == "number"
    }
    for option in ("special_codes", "valid_ranges"):
        for name in options.columns_under(option):
            if name not in (*kinds, *numbers) and list_around(name, (own.name for own in lists)):
                cause = (
                    f"`{option}` names {listed([name])}, which is no number that `derived` reads."
                )
                raise InputError(cause, field=option)


def record_warnings(
    table: Table, options: TableOptions, field: Field, protected: Collection[str]
) -> Iterator[str]:
    """Say what was found in the fields that are read, and refuse any that seems protected."""
    columns = record_columns(table.frame.get_column(field.name))
    signs = signs_of_protected(pl.DataFrame(columns), ()) if field.fields else {}
    for one in field.fields:
        whole = f"{field.name}.{one.name}"
        reads = f"`derived` reads {listed([whole])}"
        if one.name in protected:
            raise InputError(f"{reads}, and {listed([one.name])} is protected.", field="derived")
        if sign := signs.get(one.name):
            if options.protected is None:
                raise InputError(
                    f"{reads}, which seems protected: {sign}. If it is not, rename it, or name "
                    "the columns that are under `protected`.",
                    field="derived",
                )
            yield f"'{whole}' may be protected, and a derived field reads it, though {sign}."
        if one.special_codes and options.stated_codes(whole) is None:
            yield (
                f"In '{whole}', {why_codes(one.special_codes)} A special code counts as null. "
                "If it is an amount, train through the API with `special_codes: {field: []}`."
            )
    if basis := protected_basis(field.name):
        yield f"The name '{field.name}' points to {basis}, and a derived field reads that list."
