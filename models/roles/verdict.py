"""The role that a column gets and why, in the words that both a preview and a job use."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from pydantic import BaseModel, Field

from riskplane.models.parsing.table import as_written
from riskplane.models.sampling.table_options import Use
from riskplane.models.wording import listed, number_text

_MOST_REASONS = 25

Role = Literal[
    "number", "category", "identifier", "protected", "possible_leak", "suspected_code", "set_aside"
]


class ColumnRole(BaseModel):
    name: str
    role: Role = Field(description="A possible leak and a suspected code are still scored.")
    use: Use = Field(description="What training does with the column.")
    suggested_use: Use = Field(description="What it would do if `roles` did not name the column.")
    why: str
    set_aside_as: str | None = Field(None, description="In a few words. Null if it is scored.")
    suspected_codes: tuple[float, ...] = Field((), description="Values that look like codes.")
    special_codes: tuple[float, ...] = Field((), description="Values that are scored as codes.")
    warnings: tuple[str, ...] = Field((), description="Other warnings, which the job repeats.")


def leak_warnings(columns: Iterable[ColumnRole]) -> Iterator[str]:
    for column in columns:
        if column.role == "possible_leak":
            yield (
                f"'{column.name}' may give the outcome away. {column.why} If it is not known when "
                "the applicant is scored, set it aside and train again before trusting any figure."
            )


def code_warnings(columns: Iterable[ColumnRole]) -> Iterator[str]:
    """Warn of the columns whose special codes were found and not stated."""
    if found := {c.name: c.suspected_codes for c in columns if c.suspected_codes}:
        reasons = {name: why_codes(codes) for name, codes in found.items()}
        example = number_text(as_written(next(iter(found.values()))[0]))
        yield (
            f"Scored as special codes, not as amounts: {_with_reasons(reasons)}. "
            f"If one is an amount, train again and untick its box, such as “{example} is a code”, "
            "under “How each column is used”. The API takes `special_codes: {column: []}`."
        )


def finding_warnings(columns: Iterable[ColumnRole]) -> Iterator[str]:
    """Warn of the columns that were set aside, or made a category, without being asked."""
    causes: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
    for column in columns:
        causes[column.set_aside_as][column.name] = column.why
    for cause, reasons in causes.items():
        # A reason such as "it was read as a date" only repeats the cause.
        is_said = cause and all(why.endswith(f"{cause}.") for why in reasons.values())
        named = listed(reasons) if is_said else _with_reasons(reasons)
        if cause is None:
            yield f"Scored as a category: {named}. If they are amounts, say so under `roles`."
        else:
            yield f"Set aside as {cause}: {named}."


def why_codes(codes: Sequence[float]) -> str:
    verb = "stands" if len(codes) == 1 else "stand"
    return f"{written(codes)} {verb} apart from the other values."


def written(codes: Iterable[float]) -> str:
    return ", ".join(f"{as_written(code):.15g}" for code in codes)


def _with_reasons(reasons: Mapping[str, str]) -> str:
    """Give each column and each reason once, so that a wide table does not flood the job."""
    sharing: defaultdict[str, list[str]] = defaultdict(list)
    for name, why in reasons.items():
        sharing[why].append(name)
    explained = list(sharing)[:_MOST_REASONS]
    parts = [f"{listed(sharing[why])} ({why[0].lower()}{why[1:-1]})" for why in explained]
    if others := [name for name, why in reasons.items() if why not in explained]:
        parts.append(f"also {listed(others)}")
    return "; ".join(parts)
