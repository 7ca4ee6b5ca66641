"""What every command shares: the consoles, the database and common options."""

from pathlib import Path
from typing import Annotated, Any

import sqlalchemy as sa
import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from riskplane.app.db.engine import open_database
from riskplane.app.db.migrate import migrate
from riskplane.app.errors import DATABASE_DOWN, Unavailable
from riskplane.app.logs import configure_logging
from riskplane.app.settings import Settings

# No markup: `debt[%]` is a column's name. No wrapping: a printed command must survive a paste.
_PLAIN: dict[str, Any] = {"markup": False, "emoji": False, "highlight": False, "soft_wrap": True}
results = Console(**_PLAIN)
notices = Console(stderr=True, **_PLAIN)

File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, readable=True)]
Reason = Annotated[str | None, typer.Option(help="Kept in the audit trail.")]


def _reading(help_text: str) -> Any:
    return typer.Option(help=help_text, rich_help_panel="Reading the file")


Encoding = Annotated[str | None, _reading("Such as gbk or latin-1, if it is not UTF-8.")]
Delimiter = Annotated[str | None, _reading("What separates the cells.")]
Decimal = Annotated[str | None, _reading("The decimal mark: . or ,")]
HeaderRow = Annotated[int | None, _reading("The row of names, from 1; 0 if there is none.")]
Sheet = Annotated[str | None, _reading("A workbook's sheet.")]
DateOrder = Annotated[str | None, _reading("Whether the day or the month comes first.")]


def connect() -> tuple[Settings, sa.Engine]:
    """The settings, and their database brought up to date."""
    settings = Settings()
    configure_logging(settings.log_level)
    engine = open_database(settings.database_url)
    try:
        migrate(engine)
    except DATABASE_DOWN as error:
        cause = getattr(error, "orig", error)
        raise Unavailable(f"RISKPLANE_DATABASE_URL cannot be opened: {cause}") from None
    return settings, engine


def progress_bars() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=notices,
    )


def warn(warnings: list[str]) -> None:
    for warning in warnings:
        notices.print(f"Note: {warning}", style="yellow")
