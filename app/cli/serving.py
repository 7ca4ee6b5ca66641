"""The commands that run and maintain the service: serve, worker, migrate and backup."""

import json
import shlex
from contextlib import ExitStack
from pathlib import Path
from socket import gethostname
from typing import Annotated

import sqlalchemy as sa
import typer

from riskplane.app import demo
from riskplane.app.auth.keys import key_ring
from riskplane.app.auth.roles import Role
from riskplane.app.cli.administration import print_new_key
from riskplane.app.cli.following import follow, print_leaderboard
from riskplane.app.cli.terminal import connect, notices, results
from riskplane.app.cli.training import submit_file
from riskplane.app.common.errors import Unavailable
from riskplane.app.db.backup import back_up
from riskplane.app.db.engine import open_database
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.jobs.embedded import embedded_worker
from riskplane.app.jobs.queue import roll_call
from riskplane.app.jobs.records import UNFINISHED, list_jobs
from riskplane.app.registry.versions import get_model, get_version, list_models
from riskplane.app.settings import Settings
from riskplane.models.fields.contract import Contract


def serve(
    host: Annotated[
        str, typer.Option(help="Beyond loopback, an API key must exist.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535)] = 8000,
    with_demo: Annotated[
        bool, typer.Option("--demo", help="Train and promote a model on the bundled sample.")
    ] = False,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Run only the API.")] = False,
) -> None:
    """Migrate the database, and run the API with one training worker."""
    from riskplane.app.web import server  # Other commands need not load the web stack.

    settings, engine = connect()
    needs_key = key_ring(engine).required
    with server.listen(host, port, needs_key) as listener, ExitStack() as workers:
        address = server.address_of(listener)
        greeting = [f"Dashboard: {address}/models"]
        with engine.connect() as connection:
            demo_is_due = with_demo and all(m.name != demo.MODEL for m in list_models(connection))
        if demo_is_due or not no_worker:
            workers.enter_context(embedded_worker(engine, settings.log_level))
        if demo_is_due:
            _train_demo(engine, settings)
        if no_worker:
            workers.close()
        if with_demo:
            greeting += _example_request(engine, address, needs_key)
        server.run(settings, listener, when_ready=lambda: results.print("\n".join(greeting)))


def worker(
    check: Annotated[
        bool, typer.Option("--check", help="Only test that one is alive on this host.")
    ] = False,
) -> None:
    """Run a training worker. It also scores challengers and keeps monitoring up to date."""
    settings, engine = connect()
    if check:
        if not any(roll_call(engine, settings.worker_timeout_seconds, gethostname()).values()):
            raise Unavailable("No worker on this host has a recent heartbeat.")
        return
    from riskplane.app.jobs.worker import run_worker  # Other commands need not load LightGBM.

    run_worker(settings)


def migrate(
    first_key: Annotated[
        bool, typer.Option("--first-key", help="If no key exists, make an admin key and print it.")
    ] = False,
) -> None:
    """Bring the database up to this release. Every other command but backup does so too."""
    _, engine = connect()
    notices.print("The database is up to date.")
    if first_key and not key_ring(engine).required:
        print_new_key(engine, "admin", Role.ADMIN)


def backup(
    file: Annotated[Path, typer.Argument(help="A new file: SQLite's own, or a pg_dump archive.")],
) -> None:
    """Copy the database while the service runs. It is not migrated first."""
    engine = open_database(Settings().database_url)
    try:
        back_up(engine, file)
    except sa.exc.DBAPIError as error:
        raise Unavailable(f"No backup was made: {error.orig}") from None
    notices.print(f"Backed up to {file} ({file.stat().st_size:,} bytes).")


def _train_demo(engine: sa.Engine, settings: Settings) -> None:
    from riskplane.app.demo.strategy import set_up_strategy  # It loads the engine.

    notices.print("Training the demo model on the German credit sample (Hofmann 1994, UCI).")
    with engine.connect() as connection:
        interrupted = [job for job in list_jobs(connection, demo.MODEL) if job.status in UNFINISHED]
    needs_two = settings.require_second_approver or settings.change_control
    options = {
        "name": demo.MODEL,
        "target": demo.TARGET,
        "bad_label": demo.BAD_LABEL,
        "promote": "false" if needs_two else "true",
    }
    job = next(iter(interrupted), None) or submit_file(
        engine, settings, demo.SAMPLE, list(options.items()), ReadOptions()
    )
    print_leaderboard(follow(engine, job))
    set_up_strategy(engine)


def _example_request(engine: sa.Engine, address: str, needs_key: bool) -> list[str]:
    with engine.connect() as connection:
        model = get_model(connection, demo.MODEL)
        if model.live_version is None:
            return [f"'{demo.MODEL}' has no live version. Promote one to score with it."]
        schema = get_version(connection, demo.MODEL, model.live_version).input_schema
    body = json.dumps({"model": demo.MODEL, "applicant": Contract(schema).example()})
    key = ' -H "Authorization: Bearer $RISKPLANE_KEY"' if needs_key else ""
    return [
        "Score an applicant" + (", with your key in RISKPLANE_KEY:" if needs_key else ":"),
        f"curl -s {address}/score{key} -H 'Content-Type: application/json' -d {shlex.quote(body)}",
    ]
