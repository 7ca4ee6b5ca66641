"""A process that imports each task's modules once, and forks a warm child for every task.

It never runs a task itself, so no library has started a thread pool in it, and no child sees
another's data. It exits when the process that started it closes their socket.

A child that has tasks of its own is given a copy of that socket, so one server does for both.

Importing polars starts threads that a child lacks and does not need. Its allocator notices the
fork, and returns unused memory as it allocates. Its cleaner only deletes files of spilled frames.

`multiprocessing` has such a server, but it pickles the work and runs the parent's main script
again in each child.
"""

import gc
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

import psutil

_REQUEST_BYTES = 2048


class ForkServer:
    """The parent's side. The server is started on first use, and again if it has died.

    `program` is the Python statement that calls `serve`.
    """

    def __init__(self, program: str) -> None:
        self._program = program
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._joined: psutil.Process | None = None

    def fork(
        self, modules: Sequence[str], stdin: int, stdout: int, report: int, *, has_tasks: bool
    ) -> None:
        """Ask for a child that has `modules` imported, and these descriptors as its streams.

        The server writes two lines to `report`: the child's process id, then its exit status.
        """
        request = " ".join(modules).encode().ljust(_REQUEST_BYTES)
        with self._lock:
            if not self._joined and (self._process is None or self._process.poll() is not None):
                self._start()
            shared = [self._socket.fileno()] if has_tasks else []
            socket.send_fds(self._socket, [request], [stdin, stdout, 2, report, *shared])

    def join(self, descriptor: int) -> None:
        """Use the server that forked this process. If that dies, this process is killed too."""
        self._socket, self._joined = socket.socket(fileno=descriptor), psutil.Process(os.getppid())

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            if process := self._joined or self._process:
                process.kill()

    def _start(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                # Imports leave no garbage, and looking for it would take a sixth longer.
                [sys.executable, "-P", "-c", f"import gc; gc.disable(); {self._program}"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Only the parent should get Ctrl-C.
            )


def serve(run_child: Callable[..., None], warm_up: Callable[[], None]) -> None:
    """Fork a child that calls `run_child` for each request on standard input, until it closes.

    A child that has tasks is passed the descriptor to `join`. `warm_up` is called when a child has
    ended, since its caller waits no longer, and it may have compiled something.
    """
    requests = socket.socket(fileno=os.dup(0))
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    reports: dict[int, int] = {}
    while True:
        if woken in select.select([requests, woken], [], [])[0]:
            woken.recv(4096)
            if _report_exits(reports):
                with suppress(Exception):  # Without it, children only start more slowly.
                    warm_up()
            continue
        request, descriptors, _, _ = socket.recv_fds(requests, _REQUEST_BYTES, 5)
        if not request:
            os._exit(0)
        streams, (report, *shared) = descriptors[:3], descriptors[3:]
        _import(request.decode().split())
        gc.freeze()  # A collection in the child would copy every page that it looks at.
        try:
            pid = os.fork()
        except OSError:  # Memory or processes have run out, which must fail only this task.
            traceback.print_exc()
            os.close(report)
        else:
            if not pid:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                own = requests.detach(), woken.detach(), wake.detach(), report, *reports.values()
                _become_child(partial(run_child, *shared), streams, own)
            reports[pid] = report
            _write_line(report, pid)
        for descriptor in (*streams, *shared):
            os.close(descriptor)


def _import(modules: Sequence[str]) -> None:
    """Import without pandas. No task needs it, but scikit-learn loads it if it is installed."""
    loaded: dict[str, Any] = sys.modules
    loaded.setdefault("pandas", None)
    for module in modules:
        with suppress(Exception):  # The child meets the same error, and reports it.
            import_module(module)
    if loaded["pandas"] is None:
        del loaded["pandas"]


def _become_child(run: Callable[[], None], streams: list[int], others: Sequence[int]) -> NoReturn:
    try:
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        for descriptor in (*streams, *others):
            os.close(descriptor)
        run()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


def _report_exits(reports: dict[int, int]) -> bool:
    """Return whether a child had ended. The signal may be from a program that an import ran."""
    running = len(reports)
    for pid in list(reports):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            _write_line(reports[pid], os.waitstatus_to_exitcode(status))
            os.close(reports.pop(pid))
    return len(reports) < running


def _write_line(descriptor: int, number: int) -> None:
    with suppress(BrokenPipeError):  # The parent has died.
        os.write(descriptor, b"%d\n" % number)
