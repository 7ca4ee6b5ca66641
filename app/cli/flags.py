"""A command's argument that is a pydantic model, shown to typer as one flag for each field."""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Annotated, Any

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from rich.markup import escape

from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.jobs.text_options import Shape, shapes_of

Command = Callable[..., None]

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}
_READING_OPTIONS = {
    "encoding": (str, "The encoding, such as gbk or latin-1, if it is not UTF-8."),
    "delimiter": (str, "The character between the cells."),
    "decimal": (str, "The decimal mark, which is a point or a comma."),
    "header_row": (int, "The row of column names, counted from 1. Give 0 if there is none."),
    "sheet": (str, "The sheet of a workbook to read."),
    "date_order": (str, "Whether the day or the month comes first."),
    "date_epoch": (str, "Whose serial dates it has: sas or spreadsheet."),
}


def flag(name: str, kind: Any, option: Any, default: Any = None) -> inspect.Parameter:
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=default, annotation=Annotated[kind, option])


def text_flags(request: type[BaseModel], *without: str) -> Callable[[Command], Command]:
    """Return a decorator with a flag for each field, passed as (name, text) pairs in `options`."""
    fields, shapes = request.model_fields, shapes_of(request)
    names = sorted(
        (n for n in fields if n not in without), key=lambda n: not fields[n].is_required()
    )

    def as_text(**given: Any) -> list[tuple[str, str]]:
        return [
            (name, str(text))
            for name, own in given.items()
            for text in (own if isinstance(own, list) else [own])
            if text is not None and text is not fields[name].default
        ]

    flags = [_text_flag(name, fields[name], shapes[name]) for name in names]
    return flags_as_argument("options", as_text, flags)


def _text_flag(name: str, field: FieldInfo, shape: Shape) -> inspect.Parameter:
    is_switch, dashed = field.annotation is bool, name.replace("_", "-")
    text = str if shape in ("one", "mapping") else list[str]
    option = typer.Option(
        f"--{dashed}/--no-{dashed}" if field.default is True else f"--{dashed}",
        help=escape(field.description or ""),
        metavar="JSON" if shape == "mapping" else None,
    )
    unset = field.default if is_switch else None
    default = inspect.Parameter.empty if field.is_required() else unset
    return flag(name, bool if is_switch else text | None, option, default)


def flags_of(shape: type[BaseModel]) -> list[inspect.Parameter]:
    """Return a flag for each field of a model whose fields each hold one value."""
    flags = []
    for name, schema in shape.model_json_schema()["properties"].items():
        field, kind = shape.model_fields[name], _TYPES[schema.get("anyOf", [schema])[0]["type"]]
        default = inspect.Parameter.empty if field.is_required() else field.default
        flags.append(flag(name, kind, typer.Option(help=field.description), default))
    return flags


def flags_as_argument(
    argument: str, read: Callable[..., object], flags: Sequence[inspect.Parameter]
) -> Callable[[Command], Command]:
    """Return a decorator that adds these flags, and passes what `read` makes of them."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> None:
            options = read(**{one.name: given.pop(one.name) for one in flags})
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
