"""What every command shares: the consoles, the database and common options."""

from pathlib import Path
from typing import Annotated, Any

import sqlalchemy as sa
import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from riskplane.app.common.errors import Unavailable
from riskplane.app.common.observability import configure_logging
from riskplane.app.common.scratch import remove_abandoned
from riskplane.app.db.engine import open_database
from riskplane.app.db.migrate import migrate
from riskplane.app.settings import Settings

# No markup: `debt[%]` is a column's name. No wrapping: a printed command must survive a paste.
_PLAIN: dict[str, Any] = {"markup": False, "emoji": False, "highlight": False, "soft_wrap": True}
results = Console(**_PLAIN)
notices = Console(stderr=True, **_PLAIN)

File = Annotated[
    Path, typer.Argument(exists=True, dir_okay=False, readable=True, help="The file to read.")
]
Reason = Annotated[str | None, typer.Option(help="Why you do this. The audit trail keeps it.")]
LAST_VERSION = 2**31 - 1  # The database's integers hold no more.
ModelName = Annotated[str, typer.Argument(help="The model's name.")]
Version = Annotated[int, typer.Argument(min=1, max=LAST_VERSION, help="The version's number.")]


def connect() -> tuple[Settings, sa.Engine]:
    """Read the settings, and open and migrate their database."""
    settings = Settings()
    configure_logging(settings.log_level)
    remove_abandoned()
    engine = open_database(settings.database_url)
    try:
        migrate(engine)
    except sa.exc.DBAPIError as error:
        raise Unavailable(f"RISKPLANE_DATABASE_URL cannot be opened: {error.orig}") from None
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
