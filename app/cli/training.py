"""The command that trains on a file."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import sqlalchemy as sa
import typer
from rich.markup import escape

from riskplane.app.auth.roles import COMMAND_LINE
from riskplane.app.cli import terminal
from riskplane.app.cli.flags import Command, flag, reading_options
from riskplane.app.cli.following import follow, print_leaderboard
from riskplane.app.cli.terminal import connect, notices, warn
from riskplane.app.common.errors import Invalid
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table
from riskplane.app.jobs.embedded import embedded_worker
from riskplane.app.jobs.queue import roll_call
from riskplane.app.jobs.records import Job
from riskplane.app.jobs.submission import TrainingRequest, cancel_job, store_and_submit
from riskplane.app.jobs.text_options import SHAPES, request_from_text
from riskplane.app.settings import Settings


def _flag(name: str) -> inspect.Parameter:
    field = TrainingRequest.model_fields[name]
    is_switch = field.annotation is bool
    text = str if SHAPES[name] in ("one", "mapping") else list[str]
    kind = bool if is_switch else text | None
    dashed = name.replace("_", "-")
    option = typer.Option(
        f"--{dashed}/--no-{dashed}" if field.default is True else f"--{dashed}",
        help=escape(field.description or ""),
        metavar="JSON" if SHAPES[name] == "mapping" else None,
    )
    unset = field.default if is_switch else None
    return flag(name, kind, option, inspect.Parameter.empty if field.is_required() else unset)


def _with_a_flag_for_each_option(command: Command) -> Command:
    """Show the command's `**flags` to typer as the fields of a training request."""
    *own, _ = inspect.signature(command).parameters.values()
    names = sorted(SHAPES, key=lambda name: not TrainingRequest.model_fields[name].is_required())
    flags = [_flag(name) for name in names if name != "dataset_id"]
    command.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    return command


@reading_options()
@_with_a_flag_for_each_option
def train(
    file: terminal.File,
    reading: ReadOptions,
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="An option under its name in POST /train."),
    ] = None,
    **flags: str | bool | list[str] | None,
) -> None:
    """Train on a file and print the leaderboard. Options that take a list can be repeated."""
    options = [
        (name, str(text))
        for name, given in flags.items()
        for text in (given if isinstance(given, list) else [given])
        if text is not None and text is not TrainingRequest.model_fields[name].default
    ]
    options += [_split(pair) for pair in option or ()]
    settings, engine = connect()
    job = submit_file(engine, settings, file, options, reading)
    wait_for_job(engine, settings, job)


def wait_for_job(engine: sa.Engine, settings: Settings, job: Job) -> Job:
    """Wait for the job, starting a worker if none is alive, and print its leaderboard."""
    with ExitStack() as own_worker:
        try:
            # Another command's worker can stop at any time, and would leave this job waiting.
            job = follow(engine, job, meanwhile=_worker_starter(engine, settings, own_worker))
        except KeyboardInterrupt:
            cancel_job(engine, job.id, COMMAND_LINE)
            notices.print("The job was cancelled.")
            raise
    print_leaderboard(job)
    return job


def _worker_starter(
    engine: sa.Engine, settings: Settings, running: ExitStack
) -> Callable[[], None]:
    """Return a function that starts one worker if none is alive. `running` stops that worker."""
    started = False

    def check() -> None:
        nonlocal started
        if not (started or any(roll_call(engine, settings.worker_timeout_seconds).values())):
            running.enter_context(embedded_worker(engine, "warning"))
            started = True

    return check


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
    # A name in another encoding, as old archives leave, is not text that a database can hold.
    file_name = typer.format_filename(file.name)
    return store_and_submit(engine, settings, request, COMMAND_LINE, imported, file_name)


def _split(pair: str) -> tuple[str, str]:
    name, equals, text = pair.partition("=")
    if not equals:
        raise Invalid(f"--option takes NAME=VALUE, not {pair!r}.")
    return name, text
