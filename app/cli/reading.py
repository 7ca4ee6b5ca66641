"""The options that say how to read a file, declared once for every command that reads one."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Annotated, Any

import typer

from riskplane.app.importing import ReadOptions

Command = Callable[..., None]

_OPTIONS = {
    "encoding": (str, "Such as gbk or latin-1, if it is not UTF-8."),
    "delimiter": (str, "What separates the cells."),
    "decimal": (str, "The decimal mark: . or ,"),
    "header_row": (int, "The row of names, from 1; 0 if there is none."),
    "sheet": (str, "A workbook's sheet."),
    "date_order": (str, "Whether the day or the month comes first."),
    "date_epoch": (str, "Whose serial dates it has: sas or spreadsheet."),
}


def reading_options(*, without: str | Collection[str] = ()) -> Callable[[Command], Command]:
    """Show a command's `reading: ReadOptions` to typer as one flag for each option."""
    left_out = [without] if isinstance(without, str) else without
    names = [name for name in _OPTIONS if name not in left_out]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> None:
            reading = ReadOptions.model_validate({name: given.pop(name) for name in names})
            command(reading=reading, **given)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
        signature = inspect.Signature([*own, *map(_flag, names)])
        with_flags.__signature__ = signature  # type: ignore[attr-defined]
        return with_flags

    return decorate


def _flag(name: str) -> inspect.Parameter:
    kind, help_text = _OPTIONS[name]
    option = typer.Option(help=help_text, rich_help_panel="Reading the file")
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )
