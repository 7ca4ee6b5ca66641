"""A process that imports each task's modules once, and forks a warm child for every task.

It never runs a task itself, so no library has started a thread pool in it, and no child sees
another's data. It exits when the process that started it closes their socket.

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
from importlib import import_module
from typing import NoReturn

_REQUEST_BYTES = 1024


class ForkServer:
    """The parent's side. The server is started on first use, and again if it has died.

    `program` is the Python statement that calls `serve`.
    """

    def __init__(self, program: str) -> None:
        self._program = program
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def fork(self, modules: Sequence[str], stdin: int, stdout: int, report: int) -> None:
        """Ask for a child that has `modules` imported, and these descriptors as its streams.

        The server writes two lines to `report`: the child's process id, then its exit status.
        """
        request = " ".join(modules).encode().ljust(_REQUEST_BYTES)
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start()
            socket.send_fds(self._socket, [request], [stdin, stdout, 2, report])

    def kill(self) -> None:
        if self._process:
            self._process.kill()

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


def serve(run_child: Callable[[], None]) -> None:
    """Fork a child that calls `run_child` for each request on standard input, until it closes."""
    requests = socket.socket(fileno=os.dup(0))
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    reports: dict[int, int] = {}
    while True:
        if woken in select.select([requests, woken], [], [])[0]:
            woken.recv(4096)
            _report_exits(reports)
            continue
        request, descriptors, _, _ = socket.recv_fds(requests, _REQUEST_BYTES, 4)
        if not request:
            os._exit(0)
        *streams, report = descriptors
        for module in request.decode().split():
            with suppress(Exception):  # The child meets the same error, and reports it.
                import_module(module)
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
                _become_child(run_child, streams, own)
            reports[pid] = report
            _write_line(report, pid)
        for stream in streams:
            os.close(stream)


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


def _report_exits(reports: dict[int, int]) -> None:
    for pid in list(reports):
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            _write_line(reports[pid], os.waitstatus_to_exitcode(status))
            os.close(reports.pop(pid))


def _write_line(descriptor: int, number: int) -> None:
    with suppress(BrokenPipeError):  # The parent has died.
        os.write(descriptor, b"%d\n" % number)
