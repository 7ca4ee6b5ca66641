"""When a worker takes over another's work. DBOS and the clock are stand-ins."""

from types import SimpleNamespace

import pytest

from riskplane.app.jobs import queue, worker

TIMEOUT = 30


@pytest.mark.parametrize(("outage", "earlier"), [(0, 0), (2 * TIMEOUT, 0), (0, 2 * TIMEOUT)])
def test_after_an_outage_a_silent_worker_gets_time_for_a_heartbeat(
    sqlite, monkeypatch, outage, earlier
):
    """DBOS may sit out the outage in this round's first call, or in the last round's later ones."""
    clock, waits, taken = SimpleNamespace(now=0), [outage], []

    def list_workflows(**_):
        clock.now += waits.pop() if waits else 0
        return [SimpleNamespace(executor_id="other")]

    dbos = SimpleNamespace(list_workflows=list_workflows, recover_workflows=taken.extend)
    monkeypatch.setattr(worker, "DBOS", dbos)
    monkeypatch.setattr(worker, "time", SimpleNamespace(monotonic=lambda: clock.now))
    queue.beat(sqlite, "own")
    recover = worker._Recovery(sqlite, "own", TIMEOUT)

    clock.now += earlier
    recover()
    assert taken == ([] if outage or earlier else ["other"])
    for _ in range(TIMEOUT):
        clock.now += 1
        recover()
    assert taken[-1] == "other"
