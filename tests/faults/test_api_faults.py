"""Real API processes, killed, overloaded and raced."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from itertools import pairwise

import httpx
import pytest

from riskplane.app.db.engine import open_database, url_of
from riskplane.app.db.migrate import migrate
from riskplane.app.db.tables import decisions, models, versions
from tests.faults.traffic import Traffic
from tests.support.api import refusal, score
from tests.support.loans import SAFE, candidate, store_version
from tests.support.postgres import Postgres
from tests.support.processes import Service, wait_for

pytestmark = pytest.mark.slow("process")


@pytest.fixture
def stocked(engine):
    """The URL of a database with versions 1 (live), 2 and 3 of `loans`."""
    store_version(engine, "loans", candidate("logistic"), promote=True)
    store_version(engine, "loans", candidate("gbdt"))
    store_version(engine, "loans", candidate("scorecard"))
    return url_of(engine)


@contextmanager
def log_blocked(engine):
    """No decision can be committed inside this block."""
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            connection.execute(decisions.delete().where(decisions.c.seq < 0))
        else:
            connection.exec_driver_sql("LOCK TABLE decisions IN EXCLUSIVE MODE")
        yield


def waiting(service, count):
    return f"riskplane_scoring_queue_depth {count}.0" in service.client.get("/metrics").text


def test_no_answered_decision_is_lost_to_repeated_kills(engine, stocked):
    probabilities = set()
    for _ in range(3):
        with Service(stocked, "--no-worker") as service, Traffic(service.url) as traffic:
            traffic.wait_for_answers(150)
            service.kill()
        assert (traffic.lost(engine), traffic.refusals) == (set(), [])
        probabilities |= {answer["probability_of_default"] for answer in traffic.answers}
    assert len(probabilities) == 1


def test_a_database_crash_under_load_gives_503s_and_then_recovery(postgres):
    with Postgres() as own:  # not the server that other tests share
        engine = open_database(own.new_database())
        migrate(engine)
        store_version(engine, "loans", candidate(), promote=True)
        with Service(url_of(engine), "--no-worker") as service, Traffic(service.url) as traffic:
            traffic.wait_for_answers(100)
            own.crash()
            wait_for(lambda: len(traffic.refusals) > 20)
            refusal(service.client.get("/readyz"), 503)
            assert service.client.get("/healthz").status_code == 200
            own.start()
            traffic.wait_for_answers(100)
            assert service.client.get("/readyz").status_code == 200
            assert (traffic.statuses().keys(), traffic.broken_connections) == ({503}, [])
            assert traffic.lost(engine) == set()
        engine.dispose()


def test_overload_is_refused_at_once_and_sigterm_finishes_what_is_in_flight(engine, stocked):
    with (
        Service(stocked, "--no-worker", max_waiting_scores=4) as service,
        ThreadPoolExecutor(4) as pool,
    ):
        with log_blocked(engine):
            in_flight = [pool.submit(score, service.client, SAFE) for _ in range(4)]
            wait_for(lambda: waiting(service, 4))
            fifth = score(service.client, SAFE)
            service.process.terminate()
            wait_for(lambda: refuses_connections(service))
            assert not any(request.done() for request in in_flight)
        assert [request.result().status_code for request in in_flight] == [200] * 4
        assert service.process.wait(60) == 0
    assert "Too many" in refusal(fifth, 503)
    assert fifth.headers["retry-after"] == "1"


def refuses_connections(service):
    try:
        service.client.get("/healthz")
    except httpx.TransportError:
        return True
    return False


def test_promotions_race_in_two_processes_and_no_request_fails(engine, stocked):
    with Service(stocked, "--no-worker") as one, Service(stocked, "--no-worker") as other:
        with Traffic(other.url, callers=4) as traffic, ThreadPoolExecutor(2) as pool:
            for _ in range(10):
                racing = [
                    pool.submit(service.client.post, f"/models/loans/versions/{number}/promote")
                    for service, number in ((one, 2), (other, 3))
                ]
                assert [request.result().status_code for request in racing] == [200, 200]
            model = one.client.post("/models/loans/versions/1/promote").json()
            traffic.wait_for_answers(20)
            wait_for(lambda: traffic.answers[-1]["version"] == 1)
        assert (traffic.refusals, traffic.broken_connections) == ([], [])
    history = model["history"]
    assert len(history) > 10
    assert all(later["previous_version"] == move["version"] for move, later in pairwise(history))
    assert history[-1]["version"] == model["live_version"] == 1


def test_a_corrupt_artifact_is_refused_and_the_live_model_keeps_serving(engine, stocked):
    with Service(stocked, "--no-worker") as service:
        with engine.begin() as connection:
            second = versions.c.version == 2
            content = bytearray(connection.execute(versions.select().where(second)).one().artifact)
            content[len(content) // 2] ^= 1
            connection.execute(versions.update().where(second).values(artifact=bytes(content)))
        assert "checksum" in refusal(service.client.post("/models/loans/versions/2/promote"), 409)
        assert "checksum" in refusal(score(service.client, SAFE, version=2), 409)
        # As if it had been damaged just after another process promoted it.
        with engine.begin() as connection:
            connection.execute(models.update().values(live_version=2))
        service.expect("Version 2 .* checksum")
        service.client.patch("/models/loans/policy", json={"decline_above_pd": 0})
        answer = score(service.client, SAFE).json()
        assert (answer["version"], answer["decision"]) == (1, "decline")


def test_an_upload_that_stalls_gives_up_its_slot(sqlite):
    with Service(
        url_of(sqlite), "--no-worker", body_timeout_seconds=1, max_bulk_requests=1
    ) as service:
        address = service.client.base_url
        stalled = HTTPConnection(address.host, address.port, timeout=60)
        stalled.request("POST", "/datasets", body="a,b", headers={"Content-Length": "100"})
        assert stalled.getresponse().status == 408
        stalled.close()
        assert service.client.post("/datasets", content="a,b\n1,2\n").status_code == 201


def test_processes_that_start_together_migrate_once(database_url):
    with ExitStack() as running:
        starting = [Service(database_url, "--no-worker") for _ in range(3)]
        for service in starting:
            running.callback(service.kill)
        services = [running.enter_context(service) for service in starting]
        assert [service.client.get("/models").json() for service in services] == [
            {"models": []}
        ] * 3
    engine = open_database(database_url)
    with engine.connect() as connection:
        assert len(connection.exec_driver_sql("SELECT * FROM alembic_version").all()) == 1
    engine.dispose()
