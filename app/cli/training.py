"""riskplane train"""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import sqlalchemy as sa
import typer

from riskplane.app.auth.roles import COMMAND_LINE
from riskplane.app.cli import terminal
from riskplane.app.cli.following import follow, print_leaderboard
from riskplane.app.cli.reading import reading_options
from riskplane.app.cli.terminal import connect, notices, warn
from riskplane.app.errors import Invalid
from riskplane.app.importing import ReadOptions, read_table
from riskplane.app.jobs.embedded import embedded_worker
from riskplane.app.jobs.heartbeats import roll_call
from riskplane.app.jobs.options import request_from_text
from riskplane.app.jobs.records import Job
from riskplane.app.jobs.submission import cancel_job, store_and_submit
from riskplane.app.settings import Settings

Several = list[str] | None


@reading_options()
def train(
    file: terminal.File,
    reading: ReadOptions,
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
    settings, engine = connect()
    job = submit_file(engine, settings, file, options, reading)
    with ExitStack() as own_worker:
        try:
            # Another command's worker can stop at any time, and would leave this job waiting.
            job = follow(engine, job, meanwhile=_stand_in(engine, settings, own_worker))
        except KeyboardInterrupt:
            cancel_job(engine, job.id, COMMAND_LINE)
            notices.print("The job was cancelled.")
            raise
    print_leaderboard(job)


def _stand_in(engine: sa.Engine, settings: Settings, running: ExitStack) -> Callable[[], None]:
    """A check that starts a worker, which `running` stops, the first time that none is alive."""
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
