"""Running a function in a child process.

The function's first argument is a database engine. Its other arguments and its results travel as
lines of JSON, and are read by its annotations. The child exits when its standard input closes, so
it never outlives a parent that was killed.
"""

import gc
import json
import logging
import math
import os
import pkgutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cache
from inspect import isgeneratorfunction
from multiprocessing.connection import wait as wait_for_input
from pathlib import Path
from typing import Any, Self, TypeVar, get_args, get_type_hints

import numpy as np
import polars as pl
import psutil
import sqlalchemy as sa
from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_json, to_jsonable_python

from riskplane.app.common import errors
from riskplane.app.common.limits import Allowance
from riskplane.app.common.observability import configure_logging
from riskplane.app.db.engine import open_database, url_of
from riskplane.app.tasks.fork_server import ForkServer, serve

log = logging.getLogger(__name__)

Message = dict[str, Any]
Result = TypeVar("Result")

_WATCH_SECONDS = 0.05
_SERVER_NICENESS = 5
_START_SECONDS = 120  # A first task waits for the server's imports, perhaps on a busy machine.
_FORK_SERVER = ForkServer(f"from {__name__} import serve_tasks; serve_tasks()")
# What the fork server calls in each of these modules, once a task has needed the module.
_WARM_UPS = {
    "riskplane.models.compiling": "load_cached",
    "riskplane.models.roles.vocabulary": "load_names",
}


class Task:
    """A child process that runs `function(engine, *arguments)`. Leaving its `with` block kills it.

    It is also killed if it uses more than `memory` bytes, or if `results` has waited for longer
    than `silence` seconds. If it dies, `failure` is raised with the cause added.

    A function that the parent should not import is named as "module:function". `preload` names
    the modules that it imports only as it runs, so that later children start with them.
    `has_tasks` says that the function will start tasks of its own.
    """

    def __init__(
        self,
        function: Callable[..., object] | str,
        engine: sa.Engine,
        *arguments: object,
        failure: errors.Refusal,
        memory: Allowance | None = None,
        silence: Allowance | None = None,
        env: Mapping[str, str] | None = None,
        preload: Sequence[str] = (),
        niceness: int = 10,
        has_tasks: bool = False,
    ) -> None:
        self._function, self._failure = function, failure
        self._awaited_since = math.inf
        self._overrun: errors.TooLarge | None = None
        self._process: Future[psutil.Process | None] = Future()
        self._status: Future[int | None] = Future()
        if not isinstance(function, str):
            function = f"{function.__module__}:{function.__name__}"
        orders = {
            "function": function,
            "database_url": url_of(engine),
            "arguments": arguments,
            "env": {**os.environ, **(env or {})},
            "niceness": niceness,
        }
        line = json.dumps(orders, default=to_jsonable_python).encode() + b"\n"
        (stdin, to_child), (from_child, stdout), (report, to_report) = (os.pipe() for _ in range(3))
        self._input, self._output = os.fdopen(to_child, "wb"), os.fdopen(from_child, "rb")
        threading.Thread(target=self._follow, args=(report,), daemon=True).start()
        modules = [function.partition(":")[0], *preload]
        try:
            _FORK_SERVER.fork(modules, stdin, stdout, to_report, has_tasks=has_tasks)
        finally:
            for descriptor in (stdin, stdout, to_report):
                os.close(descriptor)
        with suppress(BrokenPipeError):  # `results` will say that it died.
            self._input.write(line)
            self._input.flush()
        if memory or silence:
            threading.Thread(target=self._watch, args=(memory, silence), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._send(signal.SIGKILL)
        self._status.result()
        with self._output, suppress(BrokenPipeError):
            self._input.close()

    def has_ended(self, within: float) -> bool:
        return bool(wait([self._status], within).done)

    def stop(self, within: float) -> None:
        self._send(signal.SIGTERM)
        self.has_ended(within)

    def results(self) -> Iterator[Any]:
        """Yield what the function returns or yields. A refusal in the child is raised here."""
        while (line := self._next_line()).endswith(b"\n"):  # A part of a line means that it died.
            message = json.loads(line)
            if refusal := message.pop("refusal", None):
                raise getattr(errors, refusal)(**message)
            if "fault" in message:
                raise self._died(message["fault"])
            yield _result_type(self._function).validate_python(message["result"])
        if self._overrun:
            raise self._overrun
        if (status := self._status.result()) is None:
            raise self._died("the process that starts it failed")
        if status == -signal.SIGKILL:
            raise self._died("its process was killed (SIGKILL), most likely for lack of memory")
        if status:
            how = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            raise self._died(f"its process ended early ({how})")

    def _died(self, cause: str) -> errors.Refusal:
        return type(self._failure)(f"{self._failure}: {cause}.")

    def _next_line(self) -> bytes:
        self._awaited_since = time.monotonic()
        line = self._output.readline()
        self._awaited_since = math.inf
        return line

    def _send(self, number: signal.Signals) -> None:
        with suppress(psutil.NoSuchProcess):  # psutil also notices a process id that was reused.
            if process := self._process.result():
                process.send_signal(number)

    def _follow(self, report: int) -> None:
        """Read the child's process id and then its status. If the fork server dies, kill it."""
        with os.fdopen(report, "rb") as lines:
            process = None
            if not wait_for_input([report], _START_SECONDS):
                _FORK_SERVER.kill()
            with suppress(ValueError, psutil.NoSuchProcess):  # The server or the child has ended.
                process = psutil.Process(int(lines.readline()))
            self._process.set_result(process)
            if not (status := lines.readline()):
                self._send(signal.SIGKILL)
            self._status.set_result(int(status) if status else None)

    def _watch(self, memory: Allowance | None, silence: Allowance | None) -> None:
        """Kill the task if its resident memory or its silence passes the limit.

        `setrlimit` would not do: it counts address space, which allocators reserve by the gigabyte,
        and macOS does not enforce it.
        """
        process = self._process.result()
        with suppress(psutil.NoSuchProcess):
            while process and not self._status.done():
                if memory and process.memory_info().rss > memory.most:
                    self._end(f"needs more than {memory.most / 2**20:,.0f} MiB of memory", memory)
                elif silence and time.monotonic() - self._awaited_since > silence.most:
                    self._end(f"takes more than {silence.most:g} seconds", silence)
                time.sleep(_WATCH_SECONDS)

    def _end(self, excess: str, allowance: Allowance) -> None:
        self._overrun = errors.TooLarge(
            f"Working on this data {excess}, which is the limit ({allowance.setting})."
        )
        self._send(signal.SIGKILL)


def call_in_child(
    function: Callable[..., Result], engine: sa.Engine, *arguments: object, **options: Any
) -> Result:
    """Return `function(engine, *arguments)`, computed in a `Task` with these options."""
    with Task(function, engine, *arguments, **options) as task:
        [result] = task.results()
    return result


@cache
def _result_type(function: Callable[..., object] | str) -> TypeAdapter[Any]:
    if isinstance(function, str):
        return TypeAdapter(Any)
    returned = get_type_hints(function)["return"]
    return TypeAdapter(get_args(returned)[0] if isgeneratorfunction(function) else returned)


def serve_tasks() -> None:
    """Run the fork server's process."""
    _set_title(serve.__module__)
    _yield_session(_SERVER_NICENESS)
    serve(_run_child, warm_up)


def warm_up() -> None:
    """Load, once for all children, what each would otherwise load as it runs."""
    for module, function in _WARM_UPS.items():
        if module in sys.modules:
            getattr(sys.modules[module], function)()


def _run_child(server_socket: int | None = None) -> None:
    if server_socket is not None:
        _FORK_SERVER.join(server_socket)
    orders = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    _set_title(orders["function"].partition(":")[0])
    os.setsid()
    os.nice(orders["niceness"])
    _yield_session(orders["niceness"])
    os.environ.clear()
    os.environ.update(orders["env"])
    # These two have read the environment already.
    tempfile.tempdir = None
    pl.Config.reload_env_vars()
    np.random.seed()  # Otherwise all children would draw the same numbers.
    collect_rarely()
    configure_logging("info")
    # Whatever a library prints must not get in among the messages.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    for message in _messages(orders["function"], orders["database_url"], orders["arguments"]):
        channel.write(to_json(message) + b"\n")
        channel.flush()
    os._exit(0)  # Unloading large libraries takes longer than a small task.


def _messages(name: str, database_url: str, arguments: list[Any]) -> Iterator[Message]:
    try:
        function = pkgutil.resolve_name(name)
        _, *types = get_type_hints(function).values()
        # An argument may have been of a subclass, with more fields.
        typed = [
            TypeAdapter(type_).validate_python(argument, extra="ignore")
            for type_, argument in zip(types, arguments, strict=False)
        ]
        results = function(open_database(database_url), *typed)
        for result in results if isgeneratorfunction(function) else [results]:
            yield {"result": result.model_dump() if isinstance(result, BaseModel) else result}
    except BaseException as error:  # A Rust library's panic is not an Exception.
        if refusal := errors.as_refusal(error):
            about = {"message": str(refusal)[:8_000], "code": refusal.code, "field": refusal.field}
            yield {"refusal": type(refusal).__name__, **about}
        else:
            log.exception("A task failed")
            yield {"fault": f"{type(error).__name__}: {str(error)[:500]}"}


def _set_title(module: str) -> None:
    """Name this process for `ps`. On macOS, doing so on both sides of a fork can crash it."""
    if sys.platform == "linux":
        from setproctitle import setproctitle

        setproctitle(module)


def _yield_session(niceness: int) -> None:
    """Lower this session's priority below scoring's, since Linux may schedule by session first."""
    with suppress(OSError):  # Only Linux has autogroups.
        for _ in range(10):
            with suppress(BlockingIOError):  # Linux allows non-root users one change in 0.1 s.
                Path("/proc/self/autogroup").write_text(str(niceness))
                return
            time.sleep(0.1)


def _exit_with_parent() -> None:
    while os.read(0, 1024):
        pass
    os._exit(1)


def collect_rarely() -> None:
    """Tune the garbage collector: loaded objects stay for good, and scoring makes few cycles."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
