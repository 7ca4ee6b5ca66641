"""The kinds of text and number that callers send and the database keeps."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field


def _without_nul(text: str) -> str:
    if "\0" in text:  # PostgreSQL cannot store one
        raise ValueError("must not contain a NUL character")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _fit_for_an_address(name: str) -> str:
    if not name.isprintable() or set(name) & set("/\\") or name != name.strip() or name in "..":
        raise ValueError(
            "a name must be printable text with no slash and no outer spaces, and not . or .."
        )
    return name


LONGEST_LABEL = 200

Name = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_fit_for_an_address)]
Label = Annotated[str, Field(min_length=1, max_length=LONGEST_LABEL), AfterValidator(_without_nul)]
Note = Annotated[str, Field(max_length=2_000), AfterValidator(_without_nul)]
Grounds = Annotated[Note, AfterValidator(_not_blank)]
"""A reason that must be given."""
VersionNumber = Annotated[int, Field(ge=1, lt=2**31)]
# Loan systems number their applications as often as they name them.
Reference = Annotated[
    Label, BeforeValidator(lambda value: str(value) if type(value) is int else value)
]
