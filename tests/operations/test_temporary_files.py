"""No applicant stays on disk after a request, however it ends."""

import gzip
import socket

import pytest

from riskplane.app.db.engine import url_of
from tests.support.loans import SAFE, as_csv
from tests.support.processes import Service, run, wait_for

pytestmark = pytest.mark.slow("process")


def begin_upload(service, path, body, length):
    connection = socket.create_connection(("127.0.0.1", service.client.base_url.port), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def test_a_client_that_hangs_up_on_a_scored_file_leaves_nothing(loans, temporary):
    book = gzip.compress(as_csv([SAFE] * 100_000))
    with Service(url_of(loans), "--no-worker") as service:
        with begin_upload(service, "/score/file?model=loans", book, len(book)) as connection:
            assert connection.recv(12) == b"HTTP/1.1 200"
            assert any(temporary.iterdir())
        wait_for(lambda: not any(temporary.iterdir()), 30)


def test_a_start_removes_the_upload_of_a_killed_server_but_not_of_a_living_one(sqlite, temporary):
    with (
        Service(url_of(sqlite), "--no-worker", body_timeout_seconds=300) as service,
        begin_upload(service, "/datasets", as_csv([SAFE] * 1_000), 10**6),
    ):
        [upload] = wait_for(lambda: list(temporary.glob("*/file")))
        assert run(url_of(sqlite), "migrate").returncode == 0
        assert upload.exists()
        service.kill()
    assert run(url_of(sqlite), "migrate").returncode == 0
    assert list(temporary.iterdir()) == []
