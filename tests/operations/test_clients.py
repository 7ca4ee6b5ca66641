"""A real server, and clients that offer an upgrade, stall or hang up."""

import json
import select
import socket
import subprocess
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path

import psutil
import pytest

from riskplane.app.db.engine import open_database
from riskplane.app.db.migrate import migrate
from tests.support.api import score, without_id
from tests.support.loans import SAFE, as_csv, candidate, loan_rows, store_version
from tests.support.processes import Service, wait_for

pytestmark = pytest.mark.slow("process")

OFFER = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
BODY = json.dumps({"model": "loans", "applicant": SAFE}).encode()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('clients') / 'riskplane.db'}"
    migrate(engine := open_database(url))
    store_version(engine, "loans", candidate(), promote=True)
    engine.dispose()
    with Service(url, "--no-worker", body_timeout_seconds=2, max_bulk_requests=1) as running:
        yield running


@pytest.fixture
def connection(service):
    with socket.socket() as opened:
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4_096)
        opened.settimeout(30)
        opened.connect(("127.0.0.1", service.client.base_url.port))
        yield opened


def request(line, body=b"", **headers):
    fields = {"Host": "localhost", "Content-Length": len(body), **headers}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"{line} HTTP/1.1\r\n{head}\r\n".encode() + body


def answer_on(connection):
    answer = HTTPResponse(connection)
    answer.begin()
    return answer


def is_held(service, connection):
    held = psutil.Process(service.process.pid).net_connections()
    return connection.getsockname() in [tuple(each.raddr) for each in held]


def test_javas_client_at_its_defaults_gets_a_decision(service, program):
    command = [program("java"), Path(__file__).with_name("Score.java"), f"{service.url}/score"]
    answer = json.loads(subprocess.check_output([*command, BODY], timeout=120))
    assert without_id(answer) == without_id(score(service.client, SAFE).json())


@pytest.mark.parametrize("framed", [bytes, lambda body: iter([body[:9], body[9:]])])
def test_an_offer_to_upgrade_changes_no_answer_with_a_length_or_in_chunks(service, framed):
    expected = without_id(score(service.client, SAFE).json())
    with closing(HTTPConnection("127.0.0.1", service.client.base_url.port, timeout=60)) as client:
        for _ in range(2):
            client.request("POST", "/score", framed(BODY), OFFER)
            assert without_id(json.load(client.getresponse())) == expected
        client.request("POST", "/datasets", framed(as_csv(loan_rows(8_000))), OFFER)
        assert json.load(client.getresponse())["rows"] == 8_000


def test_offers_to_upgrade_that_arrive_in_one_packet_are_each_answered(connection):
    last = OFFER | {"Connection": "Upgrade, close"}
    connection.sendall(request("POST /score", BODY, **OFFER) + request("POST /score", BODY, **last))
    assert connection.makefile("rb").read().count(b'"decision_id"') == 2


def test_a_tunnel_is_refused(connection):
    connection.sendall(request("CONNECT /score"))
    assert answer_on(connection).status == 400


def test_headers_without_end_are_refused(connection):
    with pytest.raises(ConnectionError):
        connection.sendall(b"GET /healthz HTTP/1.1\r\nPadding: " + b"x" * 2**25)


@pytest.mark.parametrize("start", [b"", b"POST /score HTTP/1.1\r\nHo"])
def test_a_client_that_never_finishes_its_headers_is_dropped(connection, start):
    connection.sendall(start)
    with suppress(ConnectionResetError):
        assert connection.recv(1) == b""


def test_a_small_body_that_stalls_is_refused(connection):
    connection.sendall(request("POST /score", BODY)[:-5])
    assert answer_on(connection).status == 408


@pytest.mark.parametrize("start", [request("POST /datasets", b"x" * 999)[:-999], b"GET /"])
def test_a_client_that_trickles_is_not_waited_for(service, connection, start):
    connection.sendall(start)
    with suppress(ConnectionError):
        for _ in range(60):
            connection.sendall(b"x")
            if select.select([connection], [], [], 0.5)[0]:
                break
        else:
            pytest.fail("A byte every half second kept the request alive.")
    batch = {"model": "loans", "applicants": [SAFE]}
    wait_for(lambda: service.client.post("/score/batch", json=batch).status_code == 200, 30)


def test_an_upload_that_is_slow_but_steady_arrives(connection):
    sent = request("POST /datasets", as_csv(loan_rows(2_000)))
    for part in range(8):
        connection.sendall(sent[len(sent) * part // 8 : len(sent) * (part + 1) // 8])
        time.sleep(0.4)
    assert json.load(answer_on(connection))["rows"] == 2_000


def test_a_reader_that_stalls_loses_its_connection_and_its_slot(service, connection):
    # More than the system's buffers hold.
    book = as_csv([SAFE | {"loan_id": f"{row:x>20000}"} for row in range(600)])
    connection.sendall(request("POST /score/file?model=loans", book))
    assert answer_on(connection).status == 200
    batch = {"model": "loans", "applicants": [SAFE]}
    wait_for(lambda: service.client.post("/score/batch", json=batch).status_code == 200, 30)
    assert not is_held(service, connection)


def test_the_reader_of_an_export_that_stalls_loses_its_connection(service, connection):
    batch = {"model": "loans", "applicants": [SAFE | {"sex": "x" * 1_000}] * 8_000}
    assert service.client.post("/score/batch", json=batch).status_code == 200
    connection.sendall(request("GET /decisions/export"))
    assert answer_on(connection).status == 200
    wait_for(lambda: not is_held(service, connection), 30)


def test_head_of_an_export_sends_no_body_and_leaves_the_connection_usable(connection):
    connection.sendall(
        request("HEAD /decisions/export") + request("GET /healthz", Connection="close")
    )
    _, head, following = connection.makefile("rb").read().split(b"HTTP/1.1 200")
    assert head.endswith(b"\r\n\r\n") and head.count(b"\r\n\r\n") == 1
    assert following.endswith(b'{"status":"ok"}')
