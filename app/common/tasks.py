"""Heavy work in a child process, where it can neither stall nor crash its parent.

A task is a module that calls `perform`. It gets its orders as one JSON line, answers with JSON
lines, and exits when its standard input closes, so it never outlives a parent that was killed.
"""

import gc
import json
import logging
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import psutil
from pydantic_core import to_json

from riskplane.app.common import errors
from riskplane.app.common.observability import configure_logging

log = logging.getLogger(__name__)

Message = dict[str, Any]

_WATCH_SECONDS = 0.05
# This is `-m` with the garbage collector off, which would make imports take a sixth longer.
_START = "import gc, runpy, sys; gc.disable(); runpy.run_module(sys.argv[1], run_name='__main__')"


class TaskDied(Exception):
    """The process ended in a way that was not the input's fault."""


class Allowance(NamedTuple):
    """A limit on a task's memory or time, and the setting that raises it."""

    most: float
    setting: str


class Task:
    """A child process that runs a module. Leaving its `with` block kills it.

    It is also killed if it uses more than `memory` bytes, or if `messages` has waited for longer
    than `silence` seconds.
    """

    def __init__(
        self,
        module: str,
        orders: Message,
        env: Mapping[str, str] | None = None,
        *,
        memory: Allowance | None = None,
        silence: Allowance | None = None,
        niceness: int = 10,
    ) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **(env or {})},
            start_new_session=True,  # Only the parent should get Ctrl-C.
        )
        _put_scoring_first(self._process.pid, niceness)
        assert self._process.stdin and self._process.stdout
        self._output = self._process.stdout
        self._process.stdin.write(to_json(orders) + b"\n")
        self._process.stdin.flush()
        self._awaited_since = math.inf
        self._overrun: errors.TooLarge | None = None
        if memory or silence:
            threading.Thread(target=self._watch, args=(memory, silence), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._process:  # This closes the pipes and reaps the process.
            self._process.kill()

    def has_ended(self, within: float) -> bool:
        try:
            self._process.wait(within)
        except subprocess.TimeoutExpired:
            return False
        return True

    def stop(self, within: float) -> None:
        self._process.terminate()
        self.has_ended(within)

    def messages(self) -> Iterator[Message]:
        """Yield the task's messages until it ends. A refusal in the task is raised here."""
        while (line := self._next_line()).endswith(b"\n"):  # A part means that it died.
            message = json.loads(line)
            if "refusal" in message:
                refusal = getattr(errors, message["refusal"])
                raise refusal(message["detail"], code=message["code"], field=message["field"])
            if "fault" in message:
                raise TaskDied(message["fault"])
            yield message
        if self._overrun:
            raise self._overrun
        if (status := self._process.wait()) == -signal.SIGKILL:
            raise TaskDied("its process was killed (SIGKILL), most likely for lack of memory")
        if status:
            how = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            raise TaskDied(f"its process ended early ({how})")

    def _next_line(self) -> bytes:
        self._awaited_since = time.monotonic()
        line = self._output.readline()
        self._awaited_since = math.inf
        return line

    def _watch(self, memory: Allowance | None, silence: Allowance | None) -> None:
        """Kill the task if its resident memory or its silence passes the limit.

        `setrlimit` would not do: it counts address space, which allocators reserve by the gigabyte,
        and macOS does not enforce it.
        """
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self._process.pid)
            while self._process.poll() is None:
                if memory and process.memory_info().rss > memory.most:
                    self._end(f"needs more than {memory.most / 2**20:,.0f} MiB of memory", memory)
                elif silence and time.monotonic() - self._awaited_since > silence.most:
                    self._end(f"takes more than {silence.most:g} seconds", silence)
                time.sleep(_WATCH_SECONDS)

    def _end(self, excess: str, allowance: Allowance) -> None:
        self._overrun = errors.TooLarge(
            f"Working on this data {excess}, which is the limit ({allowance.setting})."
        )
        self._process.kill()


def answer_of(module: str, orders: Message, failure: str, **allowances: Any) -> Message:
    """Run a task that sends one message, and return it. If it dies, `failure` begins the error."""
    try:
        with Task(module, orders, **allowances) as task:
            [answer] = task.messages()
    except TaskDied as error:
        raise errors.Unavailable(f"{failure}: {error}.") from None
    return answer


def _put_scoring_first(pid: int, niceness: int) -> None:
    """Lower the task's priority, and its session's, since Linux may schedule by session first."""
    with suppress(OSError):  # The process may have ended, and only Linux has autogroups.
        os.setpriority(os.PRIO_PROCESS, pid, os.getpriority(os.PRIO_PROCESS, 0) + niceness)
        for _ in range(10):
            with suppress(BlockingIOError):  # Linux allows non-root users one change in 0.1 s.
                Path(f"/proc/{pid}/autogroup").write_text(str(niceness))
                return
            time.sleep(0.1)


def perform(work: Callable[..., Iterable[Message]]) -> None:
    """Run the child's side: call `work` with the orders, and send the parent what it yields."""
    orders = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    collect_rarely()
    configure_logging(orders.pop("log_level", "info"))
    tempfile.tempdir = orders.pop("scratch", None)  # The parent removes it, even after a kill.
    # Whatever a library prints must not get in among the messages.
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for message in _with_errors(work, orders):
        channel.write(to_json(message) + b"\n")
        channel.flush()
    os._exit(0)  # Unloading large libraries takes longer than a small task.


def _with_errors(work: Callable[..., Iterable[Message]], orders: Message) -> Iterator[Message]:
    try:
        yield from work(**orders)
    except BaseException as error:  # A Rust library's panic is not an Exception.
        if refusal := errors.as_refusal(error):
            about = {"detail": str(refusal)[:8_000], "code": refusal.code, "field": refusal.field}
            yield {"refusal": type(refusal).__name__, **about}
        else:
            log.exception("A task failed")
            yield {"fault": f"{type(error).__name__}: {str(error)[:500]}"}


def _exit_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os._exit(1)


def collect_rarely() -> None:
    """Tune the garbage collector: loaded objects stay for good, and scoring makes few cycles."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
