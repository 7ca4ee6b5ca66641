"""Behind nginx with TLS, and in front of PgBouncer."""

import ssl
import subprocess
from contextlib import contextmanager

import httpx
import psycopg
import pytest

from riskplane.app.db.engine import url_of
from tests.faults.traffic import Traffic
from tests.support.api import bearer
from tests.support.loans import LABELS, as_csv, loan_rows
from tests.support.manual import block_under
from tests.support.postgres import OWNER, free_port
from tests.support.processes import Command, Service, finished, listens, run, start_job, wait_for

pytestmark = pytest.mark.slow("process")


@contextmanager
def nginx(program, folder, upstream, source):
    """The manual's server block, connecting from the address `source`. Yields a client of it."""
    certificate, port = folder / "certificate.pem", free_port()
    signing = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    files = ["-out", certificate, "-keyout", folder / "key.pem"]
    subprocess.run([program("openssl"), *signing.split(), *files], check=True, capture_output=True)
    server = (
        block_under("guides/operations.md", "TLS")
        .replace("443", f"127.0.0.1:{port}")
        .replace("/etc/ssl/riskplane", str(folder))
        .replace("http://127.0.0.1:8000", upstream)
    )
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder / kind};" for kind in kinds)
    (config := folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder / 'pid'}; events {{}} http {{"
        f"access_log off; ssl_protocols TLSv1.3; proxy_bind {source}; {paths} {server} }}"
    )
    trust = ssl.create_default_context(cafile=certificate)
    with (
        Command("", "-e", "stderr", "-c", config, program=program("nginx")),
        httpx.Client(base_url=f"https://127.0.0.1:{port}", verify=trust, trust_env=False) as client,
    ):
        wait_for(lambda: listens(port), 30)
        yield client


@pytest.mark.parametrize(
    ("settings", "secure_from"),
    [({}, "127.0.0.1"), ({"trusted_proxies": "127.0.0.2/31"}, "127.0.0.2")],
)
def test_the_cookie_is_secure_behind_a_trusted_tls_proxy(
    sqlite, program, tmp_path, settings, secure_from
):
    key = bearer(sqlite, "ann", "admin")["Authorization"].removeprefix("Bearer ")
    with Service(url_of(sqlite), "--no-worker", **settings) as service:
        for source in ("127.0.0.1", "127.0.0.2"):
            with nginx(program, tmp_path, service.url, source) as browser:
                assert browser.get("/models").status_code == 401
                origin = {"Origin": str(browser.base_url)}
                signed_in = browser.post("/sign-in", data={"key": key}, headers=origin)
                assert ("; Secure" in signed_in.headers["set-cookie"]) == (source == secure_from)
                assert browser.get("/models").status_code == 200


@pytest.fixture
def pooled(postgres, program, tmp_path):
    """A new database's address through PgBouncer in transaction mode, and its own."""
    direct, port = postgres.new_database(), free_port()
    # Round robin, so that a client's next transaction does meet another session.
    (config := tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=riskplane\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        + (f"user = {OWNER}\n" if OWNER else "")
    )
    with Command("", "--quiet", config, program=program("pgbouncer")):
        wait_for(lambda: listens(port), 30)
        yield direct.replace(f":{postgres.port}/", f":{port}/"), direct


def test_it_migrates_trains_and_scores_through_pgbouncer(pooled):
    url, direct = pooled
    with Service(url) as service:
        options = {"name": "loans", "algorithms": ["logistic"], "promote": True, **LABELS}
        job_id = start_job(service.client, as_csv(loan_rows()), **options)
        assert finished(service.client, job_id)["status"] == "succeeded"
        wait_for(lambda: service.client.get("/models/loans").json()["live_version"])
        with Traffic(service.url, callers=2) as traffic:
            wait_for(lambda: len(traffic.answers) > 50 or traffic.refusals)
        assert not traffic.refusals
    assert run(url, "migrate").returncode == 0
    with psycopg.connect(direct) as connection:
        ours = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND classid = %s"
        assert connection.execute(ours, [int.from_bytes(b"risk")]).fetchall() == []
