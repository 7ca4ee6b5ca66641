"""The command that runs the service, and its demo."""

import json
import shlex
from contextlib import ExitStack
from typing import Annotated

import sqlalchemy as sa
import typer

from riskplane.app import demo
from riskplane.app.auth.keys import key_ring
from riskplane.app.cli.following import follow, print_leaderboard
from riskplane.app.cli.terminal import connect, notices, results
from riskplane.app.cli.training import submit_file
from riskplane.app.common.scratch import scratch_folder
from riskplane.app.demo.servicing import write_training_file
from riskplane.app.demo.strategy import set_up_strategy
from riskplane.app.ingest.read_options import ReadOptions
from riskplane.app.jobs.embedded import embedded_worker
from riskplane.app.jobs.records import UNFINISHED, list_jobs
from riskplane.app.registry.versions import get_model, get_version, list_models
from riskplane.app.settings import Settings
from riskplane.app.web import server
from riskplane.models.fields.contract import Contract


def serve(
    host: Annotated[
        str,
        typer.Option(
            help="The address to listen on. Any but loopback needs an API key or company sign-in."
        ),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The port to listen on.")] = 8000,
    with_demo: Annotated[
        bool, typer.Option("--demo", help="Train and promote a model on the bundled sample.")
    ] = False,
    no_worker: Annotated[bool, typer.Option("--no-worker", help="Run only the API.")] = False,
) -> None:
    settings, engine = connect()
    needs_key = key_ring(engine).required or settings.oidc_issuer is not None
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


def _train_demo(engine: sa.Engine, settings: Settings) -> None:
    notices.print("Training the demo model on the German credit sample (Hofmann 1994, UCI).")
    notices.print("Its outcomes are real. The month of each, and so the curves, are simulated.")
    with engine.connect() as connection:
        interrupted = [job for job in list_jobs(connection, demo.MODEL) if job.status in UNFINISHED]
    needs_two = settings.require_second_approver or settings.change_control
    options = {
        "name": demo.MODEL,
        "target": demo.TARGET,
        "bad_label": demo.BAD_LABEL,
        "lifetime": json.dumps(demo.LIFETIME),
        "promote": "false" if needs_two else "true",
    }
    with scratch_folder() as folder:
        job = next(iter(interrupted), None) or submit_file(
            engine, settings, write_training_file(folder), list(options.items()), ReadOptions()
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
