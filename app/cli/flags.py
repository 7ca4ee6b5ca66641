"""A command's argument that is a pydantic model, shown to typer as one flag for each field."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Annotated, Any

import typer
from pydantic import BaseModel

from riskplane.app.ingest.read_options import ReadOptions

Command = Callable[..., None]

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}
_READING_OPTIONS = {
    "encoding": (str, "Such as gbk or latin-1, if it is not UTF-8."),
    "delimiter": (str, "What separates the cells."),
    "decimal": (str, "The decimal mark: . or ,"),
    "header_row": (int, "The row of names, from 1; 0 if there is none."),
    "sheet": (str, "A workbook's sheet."),
    "date_order": (str, "Whether the day or the month comes first."),
    "date_epoch": (str, "Whose serial dates it has: sas or spreadsheet."),
}


def flag(name: str, kind: Any, option: Any, default: Any = None) -> inspect.Parameter:
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=default, annotation=Annotated[kind, option])


def flags_of(shape: type[BaseModel]) -> list[inspect.Parameter]:
    """Return a flag for each field of a model whose fields each hold one value."""
    flags = []
    for name, schema in shape.model_json_schema()["properties"].items():
        field, kind = shape.model_fields[name], _TYPES[schema.get("anyOf", [schema])[0]["type"]]
        default = inspect.Parameter.empty if field.is_required() else field.default
        flags.append(flag(name, kind, typer.Option(help=field.description), default))
    return flags


def flags_as_argument(
    argument: str, shape: type[BaseModel], flags: Sequence[inspect.Parameter]
) -> Callable[[Command], Command]:
    """Return a decorator that adds these flags, and passes them as one `shape` in `argument`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> None:
            options = shape.model_validate({one.name: given.pop(one.name) for one in flags})
            command(**{argument: options}, **given)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != argument]
        with_flags.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
        return with_flags

    return decorate


def reading_options() -> Callable[[Command], Command]:
    """Show a command's `reading: ReadOptions` to typer as one flag for each option."""
    flags = [
        flag(name, kind | None, typer.Option(help=text, rich_help_panel="Reading the file"))
        for name, (kind, text) in _READING_OPTIONS.items()
    ]
    return flags_as_argument("reading", ReadOptions, flags)
