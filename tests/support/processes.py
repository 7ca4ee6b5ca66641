"""The real `riskplane` command, as processes."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil

RISKPLANE = Path(sys.executable).with_name("riskplane")


def wait_for(condition, seconds=120, pause=0.05):
    """The condition's first true value. The limit only ends a hang: it asserts no speed."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def environment(database_url, **settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("RISKPLANE_")}
    own = {"database_url": database_url, **settings}
    return inherited | {f"RISKPLANE_{name.upper()}": str(value) for name, value in own.items()}


def run(database_url, *arguments, **settings):
    return subprocess.run(
        [RISKPLANE, *map(str, arguments)],
        env=environment(database_url, **settings),
        capture_output=True,
        text=True,
        timeout=300,
    )


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Command:
    """A long-running command. Keyword arguments are settings."""

    def __init__(self, database_url, *arguments, program=RISKPLANE, cwd=None, **settings):
        descriptor, name = tempfile.mkstemp(prefix="riskplane-output-")
        self._log = Path(name)
        self.process = subprocess.Popen(
            [program, *map(str, arguments)],
            env=environment(database_url, **settings),
            cwd=cwd,
            stdout=descriptor,
            stderr=descriptor,
        )
        os.close(descriptor)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
            print(self.output[-5_000:])  # shown if the test fails
            self._log.unlink()

    @property
    def output(self):
        return self._log.read_text()

    def expect(self, pattern):
        def match():
            ended = self.process.poll() is not None
            found = re.search(pattern, self.output)
            assert found or not ended, f"it ended early:\n{self.output}"
            return found

        return wait_for(match, seconds=300)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Service(Command):
    """`riskplane serve` on a free port. Entering waits until it answers at `url`, to `client`."""

    def __init__(self, database_url, *arguments, **settings):
        port = () if "--port" in arguments else ("--port", 0)
        super().__init__(database_url, "serve", *port, *arguments, **settings)

    def __enter__(self):
        try:
            self.url = self.expect(r"Dashboard: (\S+)/models")[1]
        except BaseException:
            super().__exit__()
            raise
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        return self

    def __exit__(self, *_):
        self.client.close()
        super().__exit__()


def start_job(client, content, **options):
    """Upload a file's content and queue a job on it. Returns the job's id."""
    dataset = client.post("/datasets", content=content)
    assert dataset.status_code == 201, dataset.text
    job = client.post("/train", json={"dataset_id": dataset.json()["id"], **options})
    assert job.status_code == 202, job.text
    return job.json()["id"]


def finished(client, job_id):
    def ended():
        job = client.get(f"/jobs/{job_id}").json()
        return job.get("finished_at") and job

    # Each request takes processor time from the fits, which run at a lower priority.
    return wait_for(ended, seconds=400, pause=0.3)
