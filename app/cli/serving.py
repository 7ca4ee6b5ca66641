"""The command that runs the service, and its demo."""

import json
import shlex
from contextlib import ExitStack
from typing import Annotated

import sqlalchemy as sa
import typer

from riskplane.app import demo
from riskplane.app.auth.keys import key_ring
from riskplane.app.auth.roles import COMMAND_LINE
from riskplane.app.cli.following import follow, print_leaderboard
from riskplane.app.cli.terminal import connect, notices, results
from riskplane.app.demo.datasets import store_datasets
from riskplane.app.demo.strategy import set_up_strategy
from riskplane.app.demo.traffic import replay_sample
from riskplane.app.jobs.embedded import embedded_worker
from riskplane.app.jobs.records import UNFINISHED, Job, list_jobs
from riskplane.app.jobs.submission import TrainingRequest, submit_job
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
        if demo_is_due:
            _set_up_demo(engine, settings)
        if not no_worker:
            workers.enter_context(embedded_worker(engine, settings.log_level))
        if with_demo:
            greeting += _example_request(engine, address, needs_key)
        server.run(settings, listener, when_ready=lambda: results.print("\n".join(greeting)))


def _set_up_demo(engine: sa.Engine, settings: Settings) -> None:
    notices.print("Training the demo model on 1,000 German loans (Hofmann 1994, UCI).")
    with embedded_worker(engine, "warning"):
        job = follow(engine, _demo_job(engine, settings))
    print_leaderboard(job)
    version = job.recommended_version or job.versions[0].version
    needs_two = settings.require_second_approver or settings.change_control
    set_up_strategy(engine, version, promote=not needs_two)
    if not needs_two:
        # One day a week is quick to log, and long enough for vintages and back-tests.
        decisions, _ = replay_sample(engine, days=600, per_day=15, drift=False, days_apart=7)
        results.print(f"Version {version} is live, with {decisions:,} simulated past decisions.")
    notices.print("The demo's outcomes are real. Their months, and so its prices, are simulated.")


def _demo_job(engine: sa.Engine, settings: Settings) -> Job:
    """Return the job that an interrupted start left unfinished, or else submit one."""
    with engine.connect() as connection:
        for job in list_jobs(connection, demo.MODEL):
            if job.status in UNFINISHED:
                return job
    sample = store_datasets(engine, settings)
    assert sample.sample is not None
    options = sample.sample.outcome_options
    request = TrainingRequest(name=demo.MODEL, dataset_id=sample.id, **options)
    return submit_job(engine, settings, request, COMMAND_LINE)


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
