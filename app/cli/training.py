"""The command that trains on a file."""

from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Annotated

import sqlalchemy as sa
import typer

from riskplane.app.auth.roles import COMMAND_LINE
from riskplane.app.cli import terminal
from riskplane.app.cli.flags import reading_options, text_flags
from riskplane.app.cli.following import follow, print_leaderboard
from riskplane.app.cli.terminal import connect, notices, warn
from riskplane.app.common.errors import Invalid
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.ingest.upload import read_table
from riskplane.app.jobs.embedded import embedded_worker
from riskplane.app.jobs.queue import roll_call
from riskplane.app.jobs.records import Job
from riskplane.app.jobs.submission import TrainingRequest, cancel_job, store_and_submit
from riskplane.app.jobs.text_options import request_from_text
from riskplane.app.settings import Settings


@reading_options()
@text_flags(TrainingRequest, "dataset_id")
def train(
    file: terminal.File,
    reading: ReadOptions,
    options: list[tuple[str, str]],
    option: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="An option under its name in POST /train."),
    ] = None,
) -> None:
    options += [_split(pair) for pair in option or ()]
    settings, engine = connect()
    wait_for_job(engine, settings, submit_file(engine, settings, file, options, reading))


def wait_for_job(engine: sa.Engine, settings: Settings, job: Job) -> Job:
    """Wait for the job, starting a worker if none is alive, and print its leaderboard."""
    with ExitStack() as own_worker:
        start_once = cache(lambda: own_worker.enter_context(embedded_worker(engine, "warning")))

        def ensure_a_worker() -> None:  # Another command's worker can stop at any time.
            if not any(roll_call(engine, settings.worker_timeout_seconds).values()):
                start_once()

        try:
            job = follow(engine, job, meanwhile=ensure_a_worker)
        except KeyboardInterrupt:
            cancel_job(engine, job.id, COMMAND_LINE)
            notices.print("The job was cancelled.")
            raise
    warn(job.warnings)
    print_leaderboard(job)
    return job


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
