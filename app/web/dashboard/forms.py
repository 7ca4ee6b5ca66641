"""What a browser's form sent, kept so that a refused form can come back as it was."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Self, TypeVar

import sqlalchemy as sa
from fastapi import Depends, Request
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.datastructures import ImmutableMultiDict

from riskplane.app.common.errors import Invalid, Refusal, as_refusal
from riskplane.app.common.request_values import Note, VersionNumber
from riskplane.app.registry.versions import ModelState, VersionSummary, get_model, list_versions
from riskplane.app.web.dashboard.labels import LABELS, Labels, validation_message
from riskplane.models.wording import listed

_MOST_FIELDS = 50_000  # the training form has a few for every column
# A value is validated under its control's name, so that an error names the control.
_NOTES = TypeAdapter(dict[str, Note])
_VERSIONS = TypeAdapter(dict[str, VersionNumber])

Item = TypeVar("Item")
Shape = TypeVar("Shape", bound=BaseModel)
Texts = dict[str, list[str]]
"""The values of some controls, by the control's name."""


class Form:
    """A form's fields. Column names and values go by position, as browsers rewrite line breaks."""

    def __init__(self, fields: Iterable[tuple[str, str]] = ()) -> None:
        self.fill(fields)
        self.refusal: Refusal | None = None
        self.labels = LABELS

    def fill(self, fields: Iterable[tuple[str, str]]) -> Self:
        self._fields = ImmutableMultiDict(list(fields))
        return self

    @classmethod
    def of(cls, texts: Texts) -> Self:
        return cls((name, text) for name, held in texts.items() for text in held)

    def __bool__(self) -> bool:
        return bool(self._fields)

    @property
    def fields(self) -> list[tuple[str, str]]:
        return self._fields.multi_items()

    def text(self, name: str, default: str = "") -> str:
        return self._fields.get(name, default)

    def texts(self, name: str) -> list[str]:
        return self._fields.getlist(name)

    def ticked(self, name: str, value: object, default: bool = False) -> bool:
        """An unticked box sends nothing, so `default` holds only until the form is sent."""
        return str(value) in self.texts(name) if self else default

    def chosen(self, name: str, items: Sequence[Item]) -> list[Item]:
        """Return the items at the positions that were sent under `name`."""
        positions = [text for text in self.texts(name) if text]
        try:
            return [items[int(position)] for position in positions]
        except (ValueError, IndexError):
            raise Invalid(f"`{name}`: that is not one of the choices.") from None

    def filled(self, *names: str) -> dict[str, str]:
        """Return those of the named fields that are not blank."""
        return {name: self.text(name) for name in names if self.text(name).strip()}

    def read(self, shape: type[Shape]) -> Shape:
        return shape.model_validate(self.filled(*shape.model_fields))

    def reason(self) -> str | None:
        """Return the reason to record in the audit trail."""
        return _NOTES.validate_python(self.filled("reason")).get("reason")

    def version_number(self, name: str) -> int | None:
        return _VERSIONS.validate_python(self.filled(name)).get(name)

    @contextmanager
    def attempt(self, labels: Labels | None = None) -> Iterator[None]:
        """Catch a refusal in the block, and keep it for the page that shows the form again.

        `labels` are those in which this form differs from the others.
        """
        self.labels = {**LABELS, **(labels or {})}
        try:
            yield
        except ValidationError as error:
            self.refusal = Invalid(validation_message(error, self.labels))
        except Exception as error:
            self.refusal = as_refusal(error)
            if self.refusal is None:
                raise


def as_typed(text: str) -> str:
    """Strip the text and restore its line breaks, which a browser sends as CR LF."""
    return text.replace("\r\n", "\n").strip()


def numbers_listed(text: str) -> list[str]:
    """Split a typed list of numbers at its spaces, semicolons and commas."""
    items = [item for item in re.split(r"[\s;]|,(?!\d)", text) if item]
    for item in items:
        if "," in item:
            raise Invalid(
                f"{listed([item])} may be one number or several. Put a space after each comma "
                "between numbers, and type a number itself without one, as in 2500.5."
            )
    return items


async def _blank() -> Form:
    return Form()


RequestForm = Annotated[Form, Depends(_blank)]
"""The one form of a request, which its page shows. It is blank unless `Posted` or `Asked`."""


async def _posted(request: Request, form: RequestForm) -> Form:
    async with request.form(max_files=0, max_fields=_MOST_FIELDS) as sent:
        fields = [(name, str(text)) for name, text in sent.multi_items()]
    if any("\0" in text for _, text in fields):  # PostgreSQL can neither store nor seek one
        raise Invalid("The form holds a NUL character, so nothing was done.")
    return form.fill(fields)


async def _asked(request: Request, form: RequestForm) -> Form:
    return form.fill(request.query_params.multi_items())


Posted = Annotated[Form, Depends(_posted)]
Asked = Annotated[Form, Depends(_asked)]
"""A form that was sent in the address, such as a filter."""


@dataclass(frozen=True)
class VersionChoice:
    model: ModelState
    versions: list[VersionSummary]
    number: int

    @classmethod
    def read(cls, connection: sa.Connection, name: str, form: Form) -> Self:
        """Choose the version that the form names, or else the live one, or else the newest."""
        model, versions = get_model(connection, name), list_versions(connection, name)
        number = form.version_number("version") or model.live_version or versions[-1].version
        return cls(model, versions, number)
