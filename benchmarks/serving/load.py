"""Load from wrk: each connection posts its next applicant when the last is answered."""

import json
import signal
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import polars as pl

from benchmarks.serving.routes import Route

SCRIPT = Path(__file__).with_name("requests.lua")
APPLICANTS = 2_000


@dataclass(frozen=True)
class Result:
    answered: int
    refused: int
    """Answers with a status of 400 or more."""
    unanswered: int
    seconds: float
    p99_ms: float

    @property
    def rate(self) -> float:
        return (self.answered - self.refused) / self.seconds

    @property
    def failures(self) -> int:
        return self.refused + self.unanswered


class Load:
    def __init__(self, route: Route, applicants: pl.DataFrame) -> None:
        self._route = route
        rows = applicants.sample(APPLICANTS, shuffle=True, seed=0)
        self._bodies = [route.body(row) for row in rows.iter_slices(1)]
        # This loads the model, and stops at a redirect, which wrk would count as a success.
        route.post(self._bodies[0])

    def run(
        self, connections: int, seconds: int, during: Callable[[], object] | None = None
    ) -> Result:
        """Apply the load for so many seconds, or until `during` returns if that is sooner."""
        command = ["wrk", "--threads=1", f"--connections={connections}", f"--duration={seconds}"]
        command += ["--timeout=30", f"--script={SCRIPT}"]
        command += [f"--header={name}: {value}" for name, value in self._route.headers.items()]
        with NamedTemporaryFile() as bodies:
            Path(bodies.name).write_bytes(b"\n".join(self._bodies))
            command += [self._route.url, "--", bodies.name]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
                if during:
                    try:
                        during()
                    finally:
                        wrk.send_signal(signal.SIGINT)
                output, _ = wrk.communicate()
        if wrk.returncode:
            raise SystemExit(f"wrk failed on {self._route.url}")
        # Wait behind the requests still queued, so that they take no CPU from the next server.
        self._route.post(self._bodies[0])
        return Result(**json.loads(output.splitlines()[-1]))
