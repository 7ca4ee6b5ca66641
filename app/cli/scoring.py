"""The commands that score many applicants: score and demo-traffic."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from riskplane.app import demo
from riskplane.app.auth.roles import COMMAND_LINE
from riskplane.app.cli import terminal
from riskplane.app.cli.flags import flags_as_argument, flags_of, reading_options
from riskplane.app.cli.terminal import connect, notices, progress_bars, results, warn
from riskplane.app.common.errors import Invalid, NotFound
from riskplane.app.common.scratch import scratch_folder
from riskplane.app.decisions.writing import Origin
from riskplane.app.demo.traffic import replay_sample
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.registry.versions import list_models
from riskplane.app.scoring.answering import require_live
from riskplane.app.scoring.portfolio import Portfolio, choose_scorer, open_portfolio
from riskplane.app.scoring.requests import PortfolioOptions, hash_of_file
from riskplane.app.tasks.calls import collect_rarely

_OTHER_FORMATS = {
    *(".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".gz", ".zip"),
    *(".sav", ".dta", ".sas7bdat", ".xpt"),
}


@reading_options()
@flags_as_argument("options", PortfolioOptions, flags_of(PortfolioOptions))
def score(
    file: terminal.File,
    reading: ReadOptions,
    options: PortfolioOptions,
    output: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="The CSV file to write. The default is standard output."),
    ] = None,
    idempotency_key: Annotated[
        str | None, typer.Option(help="Run again with the same key, and no row is logged twice.")
    ] = None,
) -> None:
    if output and output.exists() and output.samefile(file):
        raise Invalid("--output is the file being scored. Choose another name.")
    if output and output.suffix.lower() in _OTHER_FORMATS:
        raise Invalid(f"--output is written as CSV, so it must not end in {output.suffix}.")
    if output and not output.parent.is_dir():
        raise Invalid(f"--output: there is no folder {output.parent}.")
    settings, engine = connect()
    origin = Origin(COMMAND_LINE.name, "file")
    if idempotency_key and options.log:
        request_hash = hash_of_file(file, options, reading)
        origin = Origin(origin.caller, "file", idempotency_key, request_hash)
    scorer = choose_scorer(engine, options, origin)
    collect_rarely()
    errors = 0
    with (
        open_portfolio(file, scorer, options, reading, settings.file_limits) as applicants,
        _destination(output) as destination,
        progress_bars() as bars,
    ):
        portfolio = Portfolio(engine, scorer, applicants, options, origin)
        if settings.change_control and options.log:
            require_live(engine, scorer, origin, lambda: applicants.rows - portfolio.count_errors())
        warn(applicants.warnings)
        bar = bars.add_task(f"Scoring with version {scorer.version}", total=applicants.rows)
        for piece in portfolio.score():
            destination.write(piece.csv)
            errors += piece.errors
            bars.advance(bar, piece.rows)
    if errors == applicants.rows:
        raise Invalid(f"None of the {errors:,} rows was scored. The error column says why.")
    trial = "" if options.log else " This was a trial: nothing was logged."
    rest = " The error column says why the rest were not." if errors else ""
    notices.print(f"Scored {applicants.rows - errors:,} of {applicants.rows:,} rows.{rest}{trial}")


@contextmanager
def _destination(output: Path | None) -> Iterator[BinaryIO]:
    """Yield the stream to write to. A file appears only once it is whole."""
    if output is None or (output.exists() and not output.is_file()):
        with output.open("wb") if output else nullcontext(sys.stdout.buffer) as stream:
            yield stream
        return
    output = output.resolve()  # A symbolic link is followed, and not replaced.
    with scratch_folder(output.parent) as folder:
        partial = folder / output.name
        with partial.open("wb") as stream:
            yield stream
        if output.exists():
            shutil.copymode(output, partial)  # A private file stays private.
        partial.replace(output)


def demo_traffic(
    days: Annotated[
        int, typer.Option(min=1, max=730, help="How many past days get traffic.")
    ] = 600,
    per_day: Annotated[
        int, typer.Option(min=1, max=10_000, help="About how many apply each day.")
    ] = 25,
    drift: Annotated[
        bool, typer.Option("--drift", help="Shift the later applicants, and spoil one cohort.")
    ] = False,
) -> None:
    _, engine = connect()
    with engine.connect() as connection:
        if all(model.name != demo.MODEL for model in list_models(connection)):
            raise NotFound("There is no demo model yet. Run `riskplane serve --demo` first.")
    with notices.status("Scoring simulated applicants"):
        decisions, loans = replay_sample(engine, days, per_day, drift)
    results.print(
        f"Logged {decisions:,} simulated decisions and {loans:,} loans over the past {days} days. "
        f"See the Overview of '{demo.MODEL}'."
    )
