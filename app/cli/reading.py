"""The options that say how to read a file, declared once for every command that reads one."""

import inspect
from collections.abc import Callable

import typer

from riskplane.app.cli.flags import Command, flag, gathered
from riskplane.app.ingest import ReadOptions

_OPTIONS = {
    "encoding": (str, "Such as gbk or latin-1, if it is not UTF-8."),
    "delimiter": (str, "What separates the cells."),
    "decimal": (str, "The decimal mark: . or ,"),
    "header_row": (int, "The row of names, from 1; 0 if there is none."),
    "sheet": (str, "A workbook's sheet."),
    "date_order": (str, "Whether the day or the month comes first."),
    "date_epoch": (str, "Whose serial dates it has: sas or spreadsheet."),
}


def reading_options() -> Callable[[Command], Command]:
    """Show a command's `reading: ReadOptions` to typer as one flag for each option."""
    return gathered("reading", ReadOptions, [_flag(name) for name in _OPTIONS])


def _flag(name: str) -> inspect.Parameter:
    kind, help_text = _OPTIONS[name]
    return flag(name, kind | None, typer.Option(help=help_text, rich_help_panel="Reading the file"))
