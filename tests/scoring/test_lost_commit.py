"""The connection is lost after PostgreSQL has committed, and before it has said so."""

import socket
import threading
from contextlib import suppress

import pytest
import sqlalchemy as sa

from riskplane.app.db.engine import open_database
from riskplane.app.db.migrate import migrate
from tests.support.api import open_api
from tests.support.loans import SAFE, candidate, store_version


class Relay:
    """Passes traffic on to the test's own server, but hangs up on the first committed insert."""

    def __init__(self, server_port):
        self._server_port = server_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.hung_up = False
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                server = socket.create_connection(("127.0.0.1", self._server_port))
                for ends in (client, server), (server, client):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target):
        inserted = False
        with suppress(OSError), source:
            while data := source.recv(2**16):
                inserted |= b"INSERT 0 " in data
                # PostgreSQL's ReadyForQuery, outside any transaction
                if inserted and data.endswith(b"Z\0\0\0\5I") and not self.hung_up:
                    self.hung_up = True
                    break
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize(
    ("route", "body"), [("/score", {"applicant": SAFE}), ("/score/batch", {"applicants": [SAFE]})]
)
def test_the_applicant_gets_one_decision(postgres, route, body):
    direct = open_database(url := postgres.new_database())
    migrate(direct)
    store_version(direct, "loans", candidate(), promote=True)
    direct.dispose()
    relay = Relay(postgres.port)
    with open_api(sa.create_engine(sa.make_url(url).set(port=relay.port))) as api:
        response = api.post(route, json={"model": "loans", **body})
        [logged] = api.get("/decisions").json()["decisions"]
    relay.close()
    assert relay.hung_up
    assert logged["decision_id"] in response.text
