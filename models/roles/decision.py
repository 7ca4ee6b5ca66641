"""Each column's role: what its name and values suggest, unless the caller has said otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from riskplane.models.arrays import Integers
from riskplane.models.fields.schema import Field
from riskplane.models.parsing.column_names import names_a_reference
from riskplane.models.parsing.spelling import Spelling
from riskplane.models.parsing.table import Table, unnamed
from riskplane.models.roles.derived import derived_error, lists_read, refuse_to_read, with_derived
from riskplane.models.roles.fields import describe_field
from riskplane.models.roles.identifiers import sign_of_code, sign_of_identifier, sign_of_twin
from riskplane.models.roles.leaks import sign_of_leak
from riskplane.models.roles.lists import check_record_options, record_warnings
from riskplane.models.roles.protected import probability_hint, signs_of_protected
from riskplane.models.roles.special_codes import Codes, find_codes, stated_value_warnings
from riskplane.models.roles.verdict import (
    ColumnRole,
    Role,
    code_warnings,
    finding_warnings,
    leak_warnings,
    why_codes,
    written,
)
from riskplane.models.sampling.columns import (
    NOT_INCLUDED,
    UNSCORED_KINDS,
    check_columns,
    is_protected,
    row_column_uses,
    with_kinds,
)
from riskplane.models.sampling.rows import Rows, select_rows, without_interpolated
from riskplane.models.sampling.sample import Sample
from riskplane.models.sampling.table_options import TableOptions, Use

_ASKED = "as you asked"
_IDENTIFIER = "an identifier"


@dataclass(frozen=True)
class Roles:
    columns: tuple[ColumnRole, ...]
    fields: tuple[Field, ...]
    rows: Rows
    frame: pl.DataFrame
    """The selected rows, with each scored column as its field's kind."""
    warnings: tuple[str, ...]
    sources: tuple[Field, ...] = ()
    """The columns that are not scored, but that a derived field reads."""

    @property
    def set_aside(self) -> dict[str, str]:
        return {c.name: c.set_aside_as for c in self.columns if c.set_aside_as}

    @property
    def protected(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.use == "protected")


@dataclass(frozen=True)
class _Choice:
    use: Use
    why: str
    set_aside_as: str | None = None
    is_a_finding: bool = False
    """Whether the caller could not have known it from the request, so that the job must say it."""


def decide_roles(table: Table, options: TableOptions) -> Roles:
    """Decide each column's role. Without labels, leaks are sought only for a binary target."""
    table = with_derived(table, options)
    check_columns(options, table.kinds, table.sources)
    roles = roles_among(table, options, select_rows(options, table.frame, table.notes))
    # Identifiers are known only now. Like derived fields, they were not interpolated.
    numbers = [f.name for f in roles.fields if f.kind == "number" and f.name not in table.derived]
    real = without_interpolated(options, roles.rows, roles.frame[numbers])
    return roles if real is roles.rows else roles_among(table, options, real)


def roles_among(table: Table, options: TableOptions, rows: Rows) -> Roles:
    """Decide the roles on rows that are chosen already."""
    every_row = with_kinds(table.frame, options.stated_kinds)
    as_stated = _take(every_row, rows.positions)
    # The derived fields were computed with the codes that the whole table shows.
    source_codes = {n: find_codes(table, options, every_row.get_column(n)) for n in table.sources}
    # A row that counts several loans is validated once: an identifier must still look unique.
    as_read = _take(with_kinds(table.frame, options.kinds), rows.distinct_positions)
    adviser = _Adviser(table, options, as_read)

    columns, fields, kept, findings = [], [], [], []
    for values in as_stated.get_columns():
        suggestion = adviser.suggest(values.name)
        choice = adviser.overrule(values, suggestion)
        column = adviser.describe(values.name, choice, suggestion)
        if choice.set_aside_as is None:
            if choice.use == "category":
                values = with_kinds(values.to_frame(), {values.name: "category"}).to_series()
            codes = source_codes.get(values.name) or find_codes(table, options, values)
            column = _with_special_codes(column, values, options, codes)
            fields.append(_field(table, options, values, column.special_codes))
            column = _with_leak(column, fields[-1], values, rows, options)
        if choice.is_a_finding:
            findings.append(column)
        columns.append(column)
        kept.append(values)

    frame = pl.DataFrame(kept)
    lists = lists_read(table, options)
    check_record_options(options, lists, table.kinds)
    sources = _sources(table, options, frame, columns, fields, source_codes, lists)
    protected = [column.name for column in columns if column.use == "protected"]
    warnings = (
        *leak_warnings(columns),
        *code_warnings(c for c in columns if options.stated_codes(c.name) is None),
        *(warning for column in columns for warning in column.warnings),
        *stated_value_warnings(options, fields, frame),
        *(text for one in lists for text in record_warnings(table, options, one, protected)),
        *rows.notices,
        *finding_warnings(findings),
        *probability_hint(
            frame.get_column(n) for n in protected if n not in options.probability_columns
        ),
    )
    return Roles(tuple(columns), tuple(fields), rows, frame, warnings, sources)


def _field(
    table: Table, options: TableOptions, values: pl.Series, codes: tuple[float, ...]
) -> Field:
    name = values.name
    spelling = table.spellings.get(name, Spelling())
    field = describe_field(values, spelling, codes, options.valid_ranges.get(name, (None, None)))
    if name not in table.derived:
        return field
    formula = {"expression": options.derived[name], "reads": table.derived[name]}
    return field.model_copy(
        update=formula | {"arithmetic": table.arithmetic, "suspected_codes": ()}
    )


def _sources(
    table: Table,
    options: TableOptions,
    frame: pl.DataFrame,
    columns: list[ColumnRole],
    fields: list[Field],
    codes: Mapping[str, Codes],
    lists: list[Field],
) -> tuple[Field, ...]:
    protected = {column.name: "protected" for column in columns if column.use == "protected"}
    for name, reads in table.derived.items():
        refuse_to_read(name, frozenset(reads), protected)
    read = {name for field in fields for name in field.reads} - {field.name for field in fields}
    sources = []
    for values in (frame.get_column(name) for name in frame.columns if name in read):
        if not values.count():
            raise derived_error(f"`derived` reads '{values.name}', which no training row has.")
        described = next((one for one in lists if one.name == values.name), None)
        sources.append(described or _field(table, options, values, codes[values.name].special))
    return tuple(sources)


def _take(frame: pl.DataFrame, positions: Integers) -> pl.DataFrame:
    """Select rows without a copy where they are all wanted, as in most jobs."""
    return frame if np.array_equal(positions, np.arange(frame.height)) else frame[positions]


class _Adviser:
    def __init__(self, table: Table, options: TableOptions, frame: pl.DataFrame) -> None:
        self._table, self._options, self._frame = table, options, frame
        self._purposes = row_column_uses(options)
        stated = [name for name in table.kinds if is_protected(options, name, suspected=False)]
        others = [column for column in frame.get_columns() if column.name not in self._purposes]
        self._protected_signs = signs_of_protected(pl.DataFrame(others), stated)
        self._shaped_or_coded = {*options.monotone, *options.columns_under("special_codes")}
        self._shaped_or_coded |= {n for n, own in options.stated_bins.items() if own.edges}
        self._options_without_roles = options.model_copy(update={"roles": {}})

    def suggest(self, name: str) -> _Choice:
        """Return the choice that follows from every option but `roles`."""
        options, values = self._options, self._frame.get_column(name)
        if values.dtype == pl.List:
            why = f"only a derived field, such as count({name}), can read a list"
            is_unused = name not in (*self._table.sources, *options.exclude) and options.includes(
                name
            )
            return _Choice("excluded", why, UNSCORED_KINDS["list"], is_unused)
        if name in options.probability_columns:
            return _Choice("protected", "it is the probability of a protected group", "protected")
        sign = self._protected_signs.get(name)
        if is_protected(self._options_without_roles, name, suspected=sign is not None):
            return _Choice("protected", sign or _ASKED, "protected", options.protected is None)
        if purpose := self._purposes.get(name):
            return _Choice("excluded", f"it is {purpose}", purpose)
        if what := self._table.never_scored.get(name):
            return _Choice("excluded", f"it is {what}", what)
        if name in options.exclude:
            return _Choice("excluded", _ASKED, "excluded")
        if not options.includes(name):
            return _Choice("excluded", "it is not among the included columns", NOT_INCLUDED)
        read_as = options.kinds.get(name) or self._table.kinds[name]
        if read_as == "text" and names_a_reference(name) and (sign := sign_of_identifier(values)):
            return _Choice("excluded", sign, _IDENTIFIER, True)
        if what := UNSCORED_KINDS.get(read_as):
            return _Choice("excluded", f"it was read as {what}", what, True)
        if unusable := _why_unusable(values):
            return unusable
        kind: Use = "category" if values.dtype == pl.String else "number"
        if name in options.kinds or name in options.derived:
            return _Choice(kind, _ASKED)
        if name not in options.monotone and name not in options.bins:
            group = options.group_column
            twin = None if group is None else sign_of_twin(values, self._frame.get_column(group))
            if sign := twin or sign_of_identifier(values):
                return _Choice("excluded", sign, _IDENTIFIER, True)
        is_an_amount = name in (*self._shaped_or_coded, *options.valid_ranges, *self._table.sources)
        is_an_amount |= bool(options.lifetime and name == options.lifetime.term_column)
        if kind == "number" and not is_an_amount and (sign := sign_of_code(values)):
            return _Choice("category", sign, is_a_finding=True)
        if kind == "number":
            return _Choice(kind, "it holds numbers")
        return _Choice(kind, f"it holds {unnamed(values).drop_nulls().n_unique():,} labels")

    def overrule(self, values: pl.Series, suggestion: _Choice) -> _Choice:
        if (use := self._options.roles.get(values.name)) is None:
            return suggestion
        if use == suggestion.use:
            return replace(suggestion, is_a_finding=False)
        if use in ("protected", "excluded"):
            return _Choice(use, _ASKED, use)
        if values.name in self._table.never_scored:
            return replace(suggestion, is_a_finding=True)
        though = f", though {suggestion.why}" if suggestion.is_a_finding else ""
        return _why_unusable(values) or _Choice(use, _ASKED + though)

    def describe(self, name: str, choice: _Choice, suggestion: _Choice) -> ColumnRole:
        warnings = []
        role: Role = "set_aside" if choice.use == "excluded" else choice.use
        if choice.set_aside_as == _IDENTIFIER:
            role = "identifier"
        if choice.set_aside_as is None and (sign := self._protected_signs.get(name)):
            choice = replace(choice, why=f"{_ASKED}, though {sign}")
            warnings.append(f"'{name}' may be protected, and is scored {choice.why}.")
        # Only values set such a column aside, so the request could not be refused in time.
        is_a_source = name in self._table.sources
        is_stated = name in self._shaped_or_coded or name in self._options.bins
        if choice.set_aside_as and is_stated and not is_a_source:
            warnings.append(
                f"'{name}' is set aside as {choice.set_aside_as}, so what `monotone`, `bins` or "
                "`special_codes` says of it has no effect. To score it, say so under `roles`."
            )
        if name in self._options.valid_ranges and choice.use != "number" and not is_a_source:
            warnings.append(
                f"'{name}' is not scored as a number, so its valid range has no effect."
            )
        is_used = choice.use != "excluded" or name in self._purposes or is_a_source
        if is_used and name in self._table.notes:
            warnings += self._table.notes[name].warnings
        return ColumnRole(
            name=name,
            role=role,
            use=choice.use,
            suggested_use=suggestion.use,
            why=_sentence(choice.why),
            set_aside_as=choice.set_aside_as,
            warnings=tuple(warnings),
        )


def _why_unusable(values: pl.Series) -> _Choice | None:
    if values.null_count() == len(values):
        return _Choice("excluded", "no row has a value", "empty", True)
    if unnamed(values).n_unique() == 1:
        return _Choice("excluded", "every row has the same value", "constant", True)
    return None


def _with_special_codes(
    column: ColumnRole, values: pl.Series, options: TableOptions, found: Codes
) -> ColumnRole:
    if column.use != "number":
        return column
    name, known = column.name, unnamed(values).drop_nulls().cast(pl.Float64).to_numpy()
    if name in options.derived and name not in options.special_codes:
        return column
    (codes, suspected), stated = found, options.stated_codes(name)
    warnings = list(column.warnings)
    own = options.special_codes.get(name, ())
    if absent := [code for code in codes if code in own and code not in known]:
        warnings.append(f"No row of '{name}' has the special code {written(absent)}. Is it a typo?")
    # An empty list says that the column has no codes. Any other may have missed one.
    if missed := [code for code in suspected if stated and code not in codes]:
        warnings.append(
            f"In '{name}', {why_codes(missed)} What is not under `special_codes` is an amount."
        )
    facts: dict[str, object] = {"suspected_codes": suspected, "special_codes": codes}
    if missed or (suspected and stated is None):
        facts |= {"role": "suspected_code", "why": why_codes(missed or suspected)}
    return column.model_copy(update=facts | {"warnings": tuple(warnings)})


def _with_leak(
    column: ColumnRole, field: Field, values: pl.Series, rows: Rows, options: TableOptions
) -> ColumnRole:
    output = options.output.with_classes(rows.classes)
    if len(rows.classes) != len(output.classes):  # The target's values have no labels yet.
        return column
    sample = Sample(
        fields=(field,),
        directions=(0,),
        classes=len(rows.classes),
        output=output,
        matrix=field.matrix_column(unnamed(values))[:, None],
        outcome=rows.outcome,
        weight=np.ones(len(values)),
    )
    if not (sign := sign_of_leak(sample, 0, rows.classes)):
        return column
    return column.model_copy(update={"role": "possible_leak", "why": _sentence(sign)})


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."
