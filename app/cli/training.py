"""riskplane train, riskplane promote, riskplane rollback"""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import sqlalchemy as sa
import typer

from riskplane.app.auth.roles import COMMAND_LINE
from riskplane.app.cli import terminal
from riskplane.app.cli.following import follow, print_leaderboard
from riskplane.app.cli.terminal import Reason, connect, notices, results, warn
from riskplane.app.datasets.store import store_dataset
from riskplane.app.errors import Invalid
from riskplane.app.importing import ReadOptions, read_table
from riskplane.app.jobs.embedded import embedded_worker
from riskplane.app.jobs.heartbeats import roll_call
from riskplane.app.jobs.options import request_from_text
from riskplane.app.jobs.records import Job
from riskplane.app.jobs.submission import cancel_job, submit_job
from riskplane.app.registry import promotion
from riskplane.app.registry.versions import get_model
from riskplane.app.settings import Settings
from riskplane.models.specification import check

Several = list[str] | None


def train(
    file: terminal.File,
    name: Annotated[str, typer.Option(help="The model.")],
    target: Annotated[str, typer.Option(help="The column that holds the outcome.")],
    bad_label: Annotated[Several, typer.Option(help="The value that means default.")] = None,
    good_label: Annotated[Several, typer.Option(help="Leave out rows with neither.")] = None,
    algorithms: Annotated[Several, typer.Option(help="Such as gbdt,rls_gnhsvm.")] = None,
    exclude: Annotated[Several, typer.Option(help="A column not to use.")] = None,
    protected: Annotated[Several, typer.Option(help="An audit-only column; [] for none.")] = None,
    option: Annotated[
        Several, typer.Option(metavar="NAME=VALUE", help="Any other option of POST /train.")
    ] = None,
    promote: Annotated[
        bool, typer.Option("--promote", help="Put the recommended version live.")
    ] = False,
    encoding: terminal.Encoding = None,
    delimiter: terminal.Delimiter = None,
    decimal: terminal.Decimal = None,
    header_row: terminal.HeaderRow = None,
    sheet: terminal.Sheet = None,
    date_order: terminal.DateOrder = None,
) -> None:
    """Train on a file and print the leaderboard. Options that take a list can be repeated."""
    lists = {
        "bad_label": bad_label,
        "good_label": good_label,
        "algorithms": algorithms,
        "exclude": exclude,
        "protected": protected,
    }
    options = [("name", name), ("target", target), ("promote", "true" if promote else "")]
    options += [(key, text) for key, texts in lists.items() for text in texts or ()]
    options += [_split(pair) for pair in option or ()]
    reading = {
        "encoding": encoding,
        "delimiter": delimiter,
        "decimal": decimal,
        "header_row": header_row,
        "sheet": sheet,
        "date_order": date_order,
    }
    settings, engine = connect()
    job = submit_file(engine, settings, file, options, ReadOptions.model_validate(reading))
    has_worker = any(roll_call(engine, timeout_seconds=3).values())
    with nullcontext() if has_worker else embedded_worker(engine, "warning"):
        try:
            job = follow(engine, job)
        except KeyboardInterrupt:
            cancel_job(engine, job.id, COMMAND_LINE)
            notices.print("The job was cancelled.")
            raise
    print_leaderboard(job)


def submit_file(
    engine: sa.Engine,
    settings: Settings,
    file: Path,
    options: list[tuple[str, str]],
    reading: ReadOptions,
) -> Job:
    request = request_from_text(options, dataset_id="not yet stored")
    reading = reading.model_copy(update={"kinds": request.kinds})
    imported = read_table(file, reading, settings.file_limits)
    notices.print(f"Read {imported.profile.rows:,} rows of {len(imported.table.kinds)} columns.")
    warn(imported.profile.warnings)
    check(request, imported.table.kinds, imported.table.frame)  # a typo should store nothing
    dataset = store_dataset(engine, imported, file.name, COMMAND_LINE.name)
    request = request.model_copy(update={"dataset_id": dataset.id})
    return submit_job(engine, settings, request, COMMAND_LINE)


def _split(pair: str) -> tuple[str, str]:
    name, equals, text = pair.partition("=")
    if not equals:
        raise Invalid(f"--option takes NAME=VALUE, not {pair!r}.")
    return name, text


def promote(
    model: str, version: Annotated[int, typer.Argument(min=1)], reason: Reason = None
) -> None:
    """Put a version live."""
    settings, engine = connect()
    rule = settings.require_second_approver
    with engine.begin() as connection:
        promotion.promote(
            connection, model, version, COMMAND_LINE.name, reason, second_approver=rule
        )
    results.print(f"Version {version} of '{model}' is live.")


def rollback(model: str, reason: Reason = None) -> None:
    """Undo the latest promotion that still stands."""
    with connect()[1].begin() as connection:
        promotion.rollback(connection, model, COMMAND_LINE.name, reason)
        version = get_model(connection, model).live_version
    results.print(f"Version {version} of '{model}' is live.")
