"""Children start warm, and are as isolated as new interpreters."""

import os
import signal
import time
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
import sqlalchemy as sa

from riskplane.app.common.errors import NotFound, TooLarge, Unavailable
from riskplane.app.common.limits import Allowance, Limits
from riskplane.app.tasks import calls
from riskplane.app.tasks.calls import Task, call_in_child
from riskplane.app.tasks.fork_server import ForkServer
from riskplane.models.encoding.pairs import compare
from tests.support.processes import is_gone, wait_for

STOPPED = Unavailable("It stopped")
seen = []


def echo(engine: sa.Engine, day: date, limits: Limits) -> tuple[date, Limits, int]:
    with engine.connect() as connection:
        return day, limits, connection.scalar(sa.select(7))


def remember(_: sa.Engine, secret: str) -> tuple[list[str], float, str]:
    seen.append(secret)
    return seen, np.random.random(), os.environ.get("LENDER", "")


def polars_threads(_: sa.Engine) -> int:
    pl.DataFrame({"a": range(10**5)}).sort("a", descending=True)
    return pl.thread_pool_size()


def refuse(_: sa.Engine) -> None:
    raise NotFound("No such loan.", field="loan")


def linger(_: sa.Engine, megabytes: int = 0) -> Iterator[int]:
    yield os.getpid()
    held = b"x" * (megabytes * 2**20)
    time.sleep(600)
    yield len(held)


def loaded_signatures(_: sa.Engine) -> int:
    return len(compare.signatures)


def linger_in_a_child(engine: sa.Engine) -> Iterator[int]:
    with Task(linger, engine, failure=STOPPED) as task:
        yield from task.results()


@pytest.fixture(scope="module", autouse=True)
def fork_server_that_finds_this_module():
    root = str(Path(__file__).parents[2])
    program = f"import sys, {calls.__name__} as c; sys.path.append({root!r}); c.serve_tasks()"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(calls, "_FORK_SERVER", ForkServer(program))
        yield


def test_arguments_and_results_keep_their_types(sqlite):
    day, limits = date(2025, 2, 1), Limits(max_rows=3)
    assert call_in_child(echo, sqlite, day, limits, failure=STOPPED) == (day, limits, 7)


def test_a_child_inherits_nothing_from_an_earlier_one(sqlite):
    first = call_in_child(remember, sqlite, "first", failure=STOPPED, env={"LENDER": "a"})
    second = call_in_child(remember, sqlite, "second", failure=STOPPED)
    assert (first[0], first[2]) == (["first"], "a")
    assert (second[0], second[2]) == (["second"], "")
    assert first[1] != second[1]


def test_no_import_starts_a_thread_pool_before_the_fork(sqlite):
    """A pool that was started in the server would keep its size, and have no threads."""
    everything = ["riskplane.app.web.application", "riskplane.app.jobs.fit_task"]
    limits = {"failure": STOPPED, "silence": Allowance(120, "")}
    env = {"POLARS_MAX_THREADS": "5"}
    assert call_in_child(polars_threads, sqlite, env=env, preload=everything, **limits) == 5


def test_a_refusal_keeps_its_kind_and_field(sqlite):
    with pytest.raises(NotFound, match="No such loan") as refusal:
        call_in_child(refuse, sqlite, failure=STOPPED)
    assert refusal.value.field == "loan"


def test_an_argument_that_cannot_travel_starts_no_child(sqlite):
    with Task(linger, sqlite, failure=STOPPED) as task:
        server = psutil.Process(next(task.results())).parent()
        with pytest.raises(ValueError, match="serialize"):
            Task(linger, sqlite, object(), failure=STOPPED)
        call_in_child(remember, sqlite, "", failure=STOPPED)
        assert len(server.children()) == 1


def test_leaving_the_block_kills_the_child(sqlite):
    with Task(linger, sqlite, failure=STOPPED) as task:
        child = psutil.Process(next(task.results()))
        assert child.is_running()
    assert not child.is_running()


def test_a_child_is_killed_past_its_memory(sqlite):
    memory = Allowance(600 * 2**20, "THE_SETTING")
    with Task(linger, sqlite, 600, failure=STOPPED, memory=memory) as task:
        results = task.results()
        assert next(results)
        with pytest.raises(TooLarge, match=r"600 MiB.*THE_SETTING"):
            next(results)


def test_a_dead_fork_server_takes_its_children_along_and_is_replaced(sqlite):
    with Task(linger, sqlite, failure=STOPPED) as task:
        results = task.results()
        server = psutil.Process(next(results)).parent()
        server.send_signal(signal.SIGKILL)
        with pytest.raises(Unavailable, match="It stopped: the process that starts it"):
            next(results)
    assert call_in_child(remember, sqlite, "again", failure=STOPPED)[0] == ["again"]


def test_a_later_child_starts_with_the_cached_loops_loaded(sqlite):
    compare(3.0, 1.0, 0)
    call_in_child(loaded_signatures, sqlite, failure=STOPPED)
    assert call_in_child(loaded_signatures, sqlite, failure=STOPPED) >= 1


def test_a_tasks_own_tasks_come_from_the_same_server_and_end_when_it_is_killed(sqlite):
    with Task(linger, sqlite, failure=STOPPED) as task:
        server = psutil.Process(next(task.results())).parent()
    with Task(linger_in_a_child, sqlite, failure=STOPPED, has_tasks=True) as task:
        grandchild = psutil.Process(next(task.results()))
        assert grandchild.parent() == server
    wait_for(lambda: is_gone(grandchild))
