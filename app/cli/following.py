"""Watching a job from the terminal, and printing its leaderboard."""

import time
from collections.abc import Callable
from functools import cache

import sqlalchemy as sa
from rich import box
from rich.table import Column, Table

from riskplane.app.cli.terminal import notices, progress_bars, results
from riskplane.app.common.errors import Conflict
from riskplane.app.jobs.records import UNFINISHED, Job, get_job

_COMPILING = "This first run also compiles the scoring code, so it takes longer than later ones."


def follow(engine: sa.Engine, job: Job, meanwhile: Callable[[], None] = lambda: None) -> Job:
    """Wait for the job to succeed, with a bar for each algorithm, calling `meanwhile` often."""
    explain_once = cache(lambda: notices.print(_COMPILING))
    with progress_bars() as bars:
        bar_of = {fit.algorithm: bars.add_task(fit.algorithm, total=1) for fit in job.fits}
        while job.status in UNFINISHED:
            meanwhile()
            time.sleep(0.1)
            with engine.connect() as connection:
                job = get_job(connection, job.id)
            for fit in job.fits:
                if fit.compiling:
                    explain_once()
                label = f"{fit.algorithm} (failed)" if fit.error else fit.algorithm
                bars.update(bar_of[fit.algorithm], completed=fit.progress, description=label)
    if job.status != "succeeded":
        raise Conflict(job.error or "The job was cancelled.")
    return job


def print_leaderboard(job: Job) -> None:
    headings = job.versions[0].metrics.cells
    figures = [Column(heading, justify="right", no_wrap=True) for heading in headings]
    table = Table("Version", Column("Algorithm", no_wrap=True), *figures, box=box.SIMPLE_HEAD)
    table.pad_edge = table.show_edge = False
    table.collapse_padding = True
    guaranteed = job.leaderboard.guaranteed if job.leaderboard else ()
    for version in sorted(job.versions, key=lambda version: -version.metrics.quality):
        cells = version.metrics.cells.values()
        best = version.version == job.recommended_version
        number = f"{version.version} *" if best else str(version.version)
        name = version.algorithm + (" +" if version.algorithm in guaranteed else "")
        table.add_row(number, name, *cells, style="bold" if best else None)
    results.print(table)
    if job.leaderboard:
        why, cost = job.leaderboard.why, job.leaderboard.guarantee_cost
        cause = why.partition(". ")[0]  # The rest gives figures that the table has.
        results.print(f"\n* Recommended: {cause}." if job.recommended_version else f"\n{why}")
        if cost and cost.auc.low > 0:
            results.print(f"+ Shapes guaranteed, at a cost of {cost.auc.difference:.3f} in AUC.")
        elif guaranteed:
            results.print("+ Shapes guaranteed.")
    if job.promote and job.recommended_version:
        results.print(f"Version {job.recommended_version} of '{job.model}' is live.")
