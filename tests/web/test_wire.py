"""What a real server sends over a bare socket."""

import json
import socket
from http.client import HTTPResponse

import pytest

from tests.support.processes import Service

pytestmark = pytest.mark.slow("process")

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('wire') / 'riskplane.db'}"
    with Service(url, "--no-worker") as service:
        yield service.client.base_url.port


@pytest.fixture
def connection(port):
    with socket.create_connection(("127.0.0.1", port), timeout=30) as opened:
        yield opened


def until_closed(connection):
    return b"".join(iter(lambda: connection.recv(65_536), b""))


def test_pipelined_answers_come_whole_and_in_order_before_the_connection_closes(connection):
    head = b"HEAD /nowhere HTTP/1.1\r\nHost: localhost\r\n\r\n"
    connection.sendall(HEALTH + b"\r\n" + head + HEALTH + b"Connection: close\r\n\r\n")
    _, first, second, third = until_closed(connection).split(b"HTTP/1.1 ")
    assert [answer[:3] for answer in (first, second, third)] == [b"200", b"404", b"200"]
    assert first.partition(b"\r\n\r\n")[2] == third.partition(b"\r\n\r\n")[2] != b""


def test_a_client_that_waits_for_leave_to_send_its_body_gets_it(connection):
    body = json.dumps({"model": "absent", "applicant": {}}).encode()
    connection.sendall(
        b"POST /score HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
        b"Content-Length: %d\r\n\r\n" % len(body)
    )
    assert connection.recv(100).startswith(b"HTTP/1.1 100")
    connection.sendall(body)
    answer = HTTPResponse(connection)
    answer.begin()
    assert (answer.status, json.load(answer)["status"]) == (404, 404)


def test_what_is_not_http_is_told_so(connection):
    connection.sendall(b"hello\r\n\r\n")
    assert until_closed(connection).startswith(b"HTTP/1.1 400")
