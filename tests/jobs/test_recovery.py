"""When a worker takes over another's work. DBOS and the clock are stand-ins."""

from types import SimpleNamespace

import pytest

from riskplane.app.jobs import queue, worker

TIMEOUT = 30


@pytest.mark.parametrize("outage", [0, 2 * TIMEOUT])
def test_after_an_outage_a_silent_worker_gets_time_for_a_heartbeat(sqlite, monkeypatch, outage):
    clock, waits, taken = SimpleNamespace(now=0), [outage], []

    def list_workflows(**_):
        clock.now += waits.pop() if waits else 0
        return [SimpleNamespace(executor_id="other")]

    dbos = SimpleNamespace(list_workflows=list_workflows, recover_workflows=taken.extend)
    monkeypatch.setattr(worker, "DBOS", dbos)
    monkeypatch.setattr(worker, "time", SimpleNamespace(monotonic=lambda: clock.now))
    queue.beat(sqlite, "own")
    recover = worker._Recovery(sqlite, "own", TIMEOUT)

    recover()
    assert taken == ([] if outage else ["other"])
    clock.now += TIMEOUT
    recover()
    assert taken[-1] == "other"
