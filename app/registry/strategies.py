"""Checking a policy's strategy against the version that will decide with it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain
from typing import Any, NamedTuple

import sqlalchemy as sa

from riskplane.app.common.errors import NotFound
from riskplane.app.db.tables import datasets
from riskplane.app.registry.versions import Version, get_model, get_version, live_or_newest
from riskplane.models.deciding.arms import for_each_arm
from riskplane.models.deciding.borrowed_fields import Signature, Signatures, asked_by_all
from riskplane.models.deciding.loan_term import IN_MONTHS
from riskplane.models.deciding.strategy import BrokenStrategy, Strategy
from riskplane.models.expressions.syntax import written_name
from riskplane.models.fields.declared import DeclaredInput, InputKind
from riskplane.models.fields.schema import InputSchema
from riskplane.models.lifetime.curves import Curves
from riskplane.models.outputs import Output
from riskplane.models.parsing.column_names import names_a_price, protected_basis
from riskplane.models.parsing.nesting import list_around
from riskplane.models.parsing.spelling import Spelling, category_key
from riskplane.models.policy import BorrowedVersion, Policy
from riskplane.models.report import VersionReport
from riskplane.models.wording import listed, number_text

_MOST_SUBJECTS_NAMED = 5
_PRICING = frozenset({"break_even_apr", "expected_profit"})
_UNLAWFUL = "Deciding or pricing on it may be unlawful."


class Draft(NamedTuple):
    policy: Policy
    warnings: list[str]


class SpareColumn(NamedTuple):
    """A column of the training file that the version does not score."""

    kind: InputKind
    spelling: Spelling
    categories: frozenset[str] | None
    """These are `category_key`s. It is None unless the profile lists every category."""

    @property
    def as_input(self) -> DeclaredInput:
        """Declare the column as an input, in the training file's unit, so that it reads alike."""
        is_one_word = self.kind == "number" and " " not in self.spelling.unit
        return DeclaredInput(kind=self.kind, unit=self.spelling.unit if is_one_word else "")


def fit_strategy(
    connection: sa.Connection, name: str, policy: Policy, number: int | None = None
) -> Draft:
    """Check the strategy against a version, or raise BrokenStrategy.

    The result's inputs include each spare column that the strategy uses.
    """
    if not policy.has_strategy:
        return Draft(policy, [])
    version = get_version(connection, name, number or live_or_newest(connection, name))
    spare, borrowed = spare_columns(connection, version), borrowed_signatures(connection, policy)
    usable = {column: one.as_input for column, one in spare.items()}
    strategies = _compile(
        version.input_schema, policy, version.output, version.report.curves, borrowed, usable
    )
    own_fields = version.input_schema.known.keys()
    added: list[list[str]] = []
    for strategy in strategies:
        scored = asked_by_all(version.input_schema, strategy.borrowed.values()).names
        known = {*strategy.policy.inputs, *own_fields, *scored}
        used = [one.name for one in strategy.inputs]
        # A list comes with all of its fields, since a record with any other is refused.
        used += [one for one in spare if list_around(one, set(used) - {*own_fields, *scored})]
        used += [column for offer in strategy.offers for column in offer]
        added.append([column for column in dict.fromkeys(used) if column not in known])
    policy = _with_inputs(policy, [{column: usable[column] for column in own} for own in added])
    warnings = [warning for one in strategies for warning in _warnings(version, one)]
    warnings += _new_input_warnings(list(dict.fromkeys(chain(*added))), spare)
    warnings += [warning for one in strategies for warning in _unseen_category_warnings(one, spare)]
    challenger = get_model(connection, name).challenger_version
    if challenger and (
        cause := strategy_mismatch(connection, get_version(connection, name, challenger), policy)
    ):
        warnings.append(f"The challenger will give only errors, since {cause}")
    return Draft(policy, list(dict.fromkeys(warnings)))


def borrowed_signatures(connection: sa.Connection, policy: Policy) -> Signatures:
    """Return the versions that the policy borrows. Compiling refuses any that is not found."""
    found = {}
    for one in policy.borrowed:
        with suppress(NotFound):
            version = get_version(connection, one.model, one.version)
            found[one] = Signature(version.input_schema, version.output)
    return found


def strategy_mismatch(connection: sa.Connection, version: Version, policy: Policy) -> str | None:
    """Return why the version cannot decide under the policy, or None if it can."""
    compiled = compile_ahead(connection, version.input_schema, version.report, policy)
    if isinstance(compiled, BrokenStrategy):
        return f"version {version.version} does not fit the policy's strategy. {compiled}"
    return None


def strategy_warnings(connection: sa.Connection, version: Version, policy: Policy) -> list[str]:
    """Return the warnings for a strategy that compiles against this version."""
    compiled = compile_ahead(connection, version.input_schema, version.report, policy)
    strategies = [] if isinstance(compiled, BrokenStrategy) else compiled
    return list(dict.fromkeys(warning for one in strategies for warning in _warnings(version, one)))


def compile_ahead(
    connection: sa.Connection, schema: InputSchema, report: VersionReport, policy: Policy
) -> list[Strategy] | BrokenStrategy:
    """Compile the strategy of each arm that has one, and cache the result or the error.

    Call it before locking the model, so that checking the strategy is quick under the lock.
    """
    if not policy.has_strategy:
        return []
    output, curves = report.metrics.output, report.curves and report.curves.model_dump_json()
    borrowed = tuple(
        (key, one.schema.model_dump_json(), one.output)
        for key, one in borrowed_signatures(connection, policy).items()
    )
    return _compiled(schema.model_dump_json(), policy.model_dump_json(), output, curves, borrowed)


def spare_columns(connection: sa.Connection, version: Version) -> dict[str, SpareColumn]:
    """Return the unscored columns but the target. Only the term's outlasts an erased data set."""
    spare, curves = {}, version.report.curves
    if curves and curves.term_column not in version.input_schema.known:
        spare[curves.term_column] = SpareColumn("number", Spelling(unit=IN_MONTHS.unit), None)
    made_from = sa.select(*datasets.c["profile", "spellings"]).filter_by(id=version.dataset_id)
    if (row := connection.execute(made_from).first()) is None:
        return spare
    unscored = set(version.input_schema.unscored) - {version.spec.get("target")}
    for column in (one for one in row.profile["columns"] if one["name"] in unscored):
        spelling = Spelling(**row.spellings.get(name := column["name"], {}))
        spare[name] = _spare_column(column, spelling)
        for inner, one in zip(column.get("fields", ()), spelling.fields, strict=True):
            spare[f"{name}.{one.name}"] = _spare_column(inner, one.spelling)
    return spare


def _spare_column(profile: dict[str, Any], spelling: Spelling) -> SpareColumn:
    values = frozenset(category_key(top["value"]) for top in profile["top_values"])
    kind: InputKind = "category" if profile["kind"] == "text" else profile["kind"]
    is_complete = len(profile["top_values"]) == profile["distinct"]
    return SpareColumn(kind, spelling, values if is_complete else None)


def _compile(
    schema: InputSchema,
    policy: Policy,
    output: Output,
    curves: Curves | None,
    borrowed: Signatures,
    spare: Mapping[str, DeclaredInput] | None = None,
) -> list[Strategy]:
    one = partial(Strategy, schema, output=output, curves=curves, borrowed=borrowed, spare=spare)
    return for_each_arm(policy, one)


@lru_cache(maxsize=8)
def _compiled(
    schema: str,
    policy: str,
    output: Output,
    curves: str | None,
    borrowed: tuple[tuple[BorrowedVersion, str, Output], ...],
) -> list[Strategy] | BrokenStrategy:
    read = InputSchema.model_validate_json
    try:
        return _compile(
            read(schema),
            Policy.model_validate_json(policy),
            output,
            Curves.model_validate_json(curves) if curves else None,
            {key: Signature(read(own), its_output) for key, own, its_output in borrowed},
        )
    except BrokenStrategy as faults:
        return faults


def _with_inputs(policy: Policy, by_arm: list[dict[str, DeclaredInput]]) -> Policy:
    """Declare each arm's new inputs. A test arm with no list of its own shares the control's."""
    settings = policy.model_dump()
    settings["inputs"] |= by_arm[0]
    if policy.experiment:
        owner = (
            settings["experiment"]["policy"] if "inputs" in policy.experiment.policy else settings
        )
        stated = {name: one.model_dump(mode="json") for name, one in by_arm[1].items()}
        owner["inputs"] = owner["inputs"] | stated
    return Policy.model_validate(settings)


def _warnings(version: Version, strategy: Strategy) -> Iterator[str]:
    readers: dict[str, list[str]] = {}
    for subject, value in strategy.parts():
        for column in sorted(value.reads):
            readers.setdefault(column, []).append(subject)
    for column, subjects in readers.items():
        if column in version.report.data.protected or protected_basis(column):
            used = f"{listed([column])} is used by {_first_few(subjects)}"
            yield f"{used}, and is a protected column. {_UNLAWFUL}"
        yield from _special_code_warnings(strategy, column)
    for alias, borrowed in strategy.borrowed.items():
        for column in borrowed.schema.asked.names:
            if column in version.report.data.protected or protected_basis(column):
                yield f"{alias!r} scores {listed([column])}, which is protected. {_UNLAWFUL}"
    for at, offer in enumerate(strategy.offers, 1):
        for column in sorted(frozenset(offer).union(*(new.reads for new in offer.values()))):
            if column in version.report.data.protected or protected_basis(column):
                yield f"Counter-offer {at} uses {listed([column])}, which is protected. {_UNLAWFUL}"
    for name, (_, one) in strategy.names.in_records.items():
        if one.name in version.report.data.protected or protected_basis(one.name):
            yield f"{listed([name])} is used, and is a protected field. {_UNLAWFUL}"
    if prices := _scored_prices(version.input_schema, strategy):
        yield (
            f"The strategy prices loans, and version {version.version} scores {listed(prices)}, "
            "which looks like a loan's price. The PD then hangs on the price that it should set "
            "or judge. Price with a version that leaves it out."
        )
    if senseless := sorted(strategy.senseless_fractions):
        yield (
            f"A rate or an LGD is given as {', '.join(map(number_text, senseless))}, so its "
            "function is always null. Write a fraction from 0 to 1, such as 0.079 for 7.9%."
        )
    worded = {
        own.code: field for field, w in strategy.policy.reasons.items() for _, own in w.cases()
    }
    for rule in strategy.policy.rules:
        if rule.code in worded:
            yield (
                f"Rule {rule.code} has the code of a reason for {listed([worded[rule.code]])}. "
                "Where both apply, only the rule's sentence is given."
            )
    for column, words in strategy.names.compared.items():
        field = version.input_schema.known.get(column)
        if column in strategy.names.in_records and strategy.names.field(column).categories:
            field = strategy.names.field(column)
        for word in dict.fromkeys(words):
            if field and category_key(word) not in field.category_codes:
                strange = f"{listed([word])}, which training never saw"
                yield f"{listed([column])} is compared with {strange}."


def _special_code_warnings(strategy: Strategy, column: str) -> Iterator[str]:
    codes = strategy.names.fields[column].special_codes
    if stopped := {code: own for code in codes if (own := [*strategy.stopped_by(column, code)])}:
        written = ", ".join(map(number_text, stopped))
        yield (
            f"{listed([column])} is used by {_first_few([*chain(*stopped.values())])}, and has the "
            f"special codes {written}. They are no amounts, so whoever has one is referred, unless "
            f"the expression allows for it, as with: and {written_name(column)} not in ({written})."
        )


def _scored_prices(schema: InputSchema, strategy: Strategy) -> list[str]:
    """Return the version's columns that hold an interest rate, if the strategy prices."""
    values = [*strategy.names.values.values(), *(value for _, value in strategy.parts())]
    if not any(map(names_a_price, strategy.terms)) and not any(
        one.calls & _PRICING for one in values
    ):
        return []
    scored = (one.name for one in (*schema.fields, *schema.sources))
    return [name for name in scored if names_a_price(name) or name in strategy.rate_columns]


def _new_input_warnings(added: list[str], spare: dict[str, SpareColumn]) -> Iterator[str]:
    if added:
        yield (
            f"Added to the inputs, from the training file: {listed(added)}. "
            "An applicant who is sent without what a rule needs is referred."
        )
    for column in added:
        kind, spelling, _ = spare[column]
        if kind == "date":
            yield f"Send {listed([column])} as 2026-01-31, however the training file wrote it."
        elif kind == "number" and spelling.unit == "%":
            yield f"{listed([column])} is in percent, as in the training file, so 75% is 75."
        elif kind == "number" and (spelling.grouped or spelling.decimal != "."):
            yield f"Send {listed([column])} as a plain number, however the training file wrote it."


def _unseen_category_warnings(strategy: Strategy, spare: dict[str, SpareColumn]) -> Iterator[str]:
    for column, words in strategy.names.compared.items():
        is_listed = column not in spare or strategy.names.field(column).categories
        known = None if is_listed else spare[column].categories
        if strange := [
            one for one in dict.fromkeys(words) if known and category_key(one) not in known
        ]:
            yield f"{listed([column])} is compared with {listed(strange)}, unseen in training."


def _first_few(subjects: list[str]) -> str:
    named = [subject[0].lower() + subject[1:] for subject in dict.fromkeys(subjects)]
    more = len(named) - _MOST_SUBJECTS_NAMED
    return ", ".join(named[:_MOST_SUBJECTS_NAMED]) + f" and {more} more" * (more > 0)
