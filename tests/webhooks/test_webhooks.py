import subprocess
from datetime import timedelta

import pytest

from riskplane.app.db.engine import url_of
from riskplane.app.db.tables import now
from riskplane.app.decisions import referral_events
from riskplane.app.decisions.referral_events import ReferralAnnouncer
from riskplane.app.jobs.records import fail_job, failure
from riskplane.app.monitoring.alert_events import announce_alerts
from riskplane.app.registry.promotion import make_live
from riskplane.app.settings import Settings
from riskplane.app.webhooks.sending import Dispatcher, _system_trust, prune
from riskplane.app.webhooks.tables import announced_alerts, webhook_deliveries
from tests.dashboard.pages import send, view
from tests.support.api import at_once, open_api, refusal, score
from tests.support.cases import DECLINED, REFERRED, cases, decide
from tests.support.jobs import queued_job, stored_dataset
from tests.support.loans import (
    RISKY,
    as_csv,
    candidate,
    loan_rows,
    store_live_and_idle,
    store_version,
)
from tests.support.processes import Command, Service, wait_for
from tests.webhooks.receiver import HOSTS, Receiver

on_sqlite = pytest.mark.parametrize("dialect", ["sqlite"])


@pytest.fixture
def api(engine):
    store_live_and_idle(engine, idle="gbdt")
    with open_api(engine, webhook_hosts=HOSTS) as client:
        yield client


@pytest.fixture
def receiver(api):
    with Receiver() as server:
        server.listen_to(api)
        yield server


def deliveries(api, **query):
    return api.get("/deliveries", params=query).json()["deliveries"][::-1]


def promote(api):
    api.post("/models/loans/versions/2/promote").raise_for_status()


def work(engine, until, **settings):
    """Send as two workers would."""
    settings = Settings(**{"webhook_hosts": HOSTS} | settings)
    workers = [Dispatcher(engine, settings) for _ in range(2)]
    wait_for(lambda: at_once(*workers) and until(), pause=0.02)


def change_all(engine, table, **values):
    with engine.begin() as connection:
        connection.execute(table.update().values(values))


def test_each_event_arrives_once_signed_with_only_ids_and_outcomes(api, engine, receiver):
    case, _ = cases(api, REFERRED, DECLINED)
    at_once(ReferralAnnouncer(engine), ReferralAnnouncer(engine))
    decide(api, case, "approve")
    promote(api)
    api.post("/models/loans/rollback").raise_for_status()
    store_version(engine, "loans", candidate())
    wanted = {"target": "outcome", "bad_label": "bad"}
    wanted["dataset_id"] = stored_dataset(engine, as_csv(loan_rows()))
    cancelled, failed = (queued_job(api, **wanted)["id"] for _ in range(2))
    api.post(f"/jobs/{cancelled}/cancel").raise_for_status()
    for job in (cancelled, failed):
        fail_job(engine, job, failure("Row 3 has the income 52,000.", "invalid"))

    work(engine, lambda: not deliveries(api, status="waiting"))

    events = [receiver.taken()[one["id"]] for one in deliveries(api)]
    assert len(receiver.calls) == len(events)
    assert all(list(event) == ["type", "timestamp", "data"] for event in events)
    decision = {"decision_id": case, "model": "loans", "version": 1}
    moved = {"model": "loans", "action": "promote", "version": 2, "previous_version": 1}
    job = {"kind": "training", "model": "loans", "error_code": None}
    assert [(event["type"], event["data"]) for event in events] == [
        ("decision.referred", decision),
        ("decision.reviewed", decision | {"answered": "refer", "decision": "approve"}),
        ("version.promoted", moved),
        ("version.promoted", moved | {"action": "rollback", "version": 1, "previous_version": 2}),
        ("job.finished", job | {"job_id": events[4]["data"]["job_id"], "status": "succeeded"}),
        ("job.finished", job | {"job_id": cancelled, "status": "cancelled"}),
        ("job.finished", job | {"job_id": failed, "status": "failed", "error_code": "invalid"}),
    ]


@on_sqlite
def test_nothing_is_stored_of_what_was_undone_unwanted_or_earlier(api, engine):
    cases(api, REFERRED)
    with Receiver() as receiver:
        receiver.listen_to(api, "version.promoted", "decision.referred")
    ReferralAnnouncer(engine)()
    store_version(engine, "loans", candidate())
    with engine.connect() as connection:
        assert make_live(connection, "loans", 2, "local").made
        connection.rollback()

    assert deliveries(api) == []


@pytest.mark.parametrize(("sweep_seconds", "found_again"), [(3_600, 0), (0, 3)])
def test_only_a_sweep_reads_the_queue_again(
    api, engine, receiver, monkeypatch, sweep_seconds, found_again
):
    monkeypatch.setattr(referral_events, "_AT_ONCE", 2)
    announcer = ReferralAnnouncer(engine, sweep_seconds)
    cases(api, *[REFERRED] * 3)
    assert [announcer(), announcer(), len(deliveries(api))] == [True, False, 3]

    with engine.begin() as connection:  # They now look as if they were committed late.
        connection.execute(webhook_deliveries.delete())
    cases(api, REFERRED)
    while announcer():
        pass
    assert len(deliveries(api)) == 1 + found_again


@on_sqlite
@pytest.mark.parametrize(
    ("name", "trusted", "result"),
    [
        (f"IP:{HOSTS}", True, "HTTP 204"),
        (f"IP:{HOSTS}", False, "Its certificate is not trusted"),
        ("DNS:other.example", True, "Its certificate is not trusted"),
    ],
)
def test_https_needs_a_trusted_certificate_of_that_host(
    api, engine, program, tmp_path, monkeypatch, name, trusted, result
):
    certificate = tmp_path / "receiver.pem"
    signing = f"req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName={name}"
    files = ["-out", certificate, "-keyout", certificate.with_suffix(".key")]
    subprocess.run([program("openssl"), *signing.split(), *files], check=True, capture_output=True)
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    _system_trust.cache_clear()
    with Receiver(certificate=certificate) as receiver:
        receiver.listen_to(api)
        promote(api)
        work(engine, lambda: deliveries(api)[0]["result"])

    assert deliveries(api)[0]["result"] == result
    assert len(receiver.taken()) == (result == "HTTP 204")


def test_an_alert_is_announced_once_while_it_stands(api, engine, receiver):
    batch = {"model": "loans", "applicants": [RISKY] * 500}
    api.post("/score/batch", json=batch).raise_for_status()
    alerts = api.get("/models/loans/monitoring").json()["alerts"]

    at_once(*[lambda: announce_alerts(engine)] * 2)
    change_all(engine, announced_alerts, seen_at=now() - timedelta(days=2))
    announce_alerts(engine)
    announce_alerts(engine)

    told = [one["body"]["data"] for one in deliveries(api)]
    assert len(told) == len(alerts) > 1
    assert {"model": "loans", "version": 1, "kind": "field_drift", "subject": "product"} in told


@on_sqlite
@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://other.invalid/", "does not list it"),
        ("https://loans.invalid.other.invalid/", "does not list it"),
        ("https://other.invalid#@loans.invalid/", "does not list it"),
        ("https://loans.invalid@other.invalid/", "no user or password"),
        ("https://ported.invalid/", "does not list it"),
        ("https://loans.invalid:99999/", "port"),
        ("https://loans.invalid/\n", "not a valid address"),
        ("https://xn--/", "not a valid address"),
        ("ftp://loans.invalid/", "must begin with"),
    ],
)
def test_only_a_listed_host_is_added(engine, url, cause):
    with open_api(engine, webhook_hosts="Loans.invalid, ported.invalid:8443") as api:

        def add(url):
            return api.post("/webhooks", json={"url": url, "events": ["job.finished"]})

        assert cause in refusal(add(url), 422)
        assert add("https://LOANS.invalid:444/a").status_code == 201
        assert add("https://ported.invalid:8443").status_code == 201


@on_sqlite
def test_a_host_that_is_no_longer_listed_is_not_called(api, engine, receiver):
    promote(api)
    work(engine, lambda: deliveries(api)[0]["result"], webhook_hosts="")

    assert "does not list it" in deliveries(api)[0]["result"]
    assert receiver.calls == []


@on_sqlite
def test_neither_a_redirect_nor_a_proxy_is_followed(api, engine, receiver, monkeypatch, caplog):
    with Receiver() as elsewhere:
        receiver.status, receiver.location = 307, elsewhere.url
        monkeypatch.setenv("http_proxy", elsewhere.url)
        monkeypatch.setenv("no_proxy", "")
        promote(api)
        work(engine, lambda: deliveries(api)[0]["result"])

    assert deliveries(api)[0]["result"] == "HTTP 307, a redirect, which is not followed"
    assert elsewhere.calls == []
    shown = caplog.text + api.get("/webhooks").text + api.get("/audit").text
    assert receiver.secret not in shown


@on_sqlite
def test_a_trickling_receiver_is_cut_off(api, engine, receiver):
    receiver.status = None
    promote(api)
    work(engine, lambda: deliveries(api)[0]["result"], webhook_timeout_seconds=0.3)

    [delivery] = deliveries(api)
    assert (delivery["status"], delivery["result"]) == ("waiting", "No answer in 0.3 s")


def test_old_deliveries_are_pruned_unless_they_wait(api, engine, receiver):
    promote(api)
    work(engine, lambda: deliveries(api, status="delivered"))
    assert not prune(engine)
    api.post("/models/loans/rollback").raise_for_status()
    change_all(engine, webhook_deliveries, created_at=now() - timedelta(days=31))

    assert prune(engine)
    assert [one["status"] for one in deliveries(api)] == ["waiting"]


@on_sqlite
def test_the_page_adds_sends_again_and_removes_each_once(api, engine):
    with Receiver(500) as receiver:
        form = view(api, "/ui/webhooks").fields() | {"url": receiver.url}
        assert "“Events”: tick at least one" in send(api, "/ui/webhooks", 422, **form).text
        pages = [send(api, "/ui/webhooks", events="version.promoted", **form) for _ in range(2)]
        assert ["whsec_" in page.text for page in pages] == [True, False]
        receiver.secret = next(word for word in pages[0].text.split() if "whsec_" in word)
        promote(api)
        change_all(engine, webhook_deliveries, attempts=84)
        work(engine, lambda: deliveries(api, status="failed"))

        page, receiver.status = view(api, "/ui/webhooks?status=failed"), 204
        assert "Failed Attempts: 85. HTTP 500" in page.text
        actions = {one["action"].split("/")[-1]: one["action"] for one in page.all("form")}
        for _ in range(2):
            send(api, actions["resend"], **page.fields())
            work(engine, lambda: deliveries(api, status="delivered"))
        assert (len(receiver.calls), len(receiver.taken())) == (2, 1)

    assert "was removed" in send(api, actions["remove"], **page.fields()).text
    assert api.get("/webhooks").json()["webhooks"] == deliveries(api) == []
    assert "Removed a webhook to 127.0.0.1" in view(api, "/ui/audit").text


@pytest.mark.slow("process")
def test_every_event_arrives_though_the_receiver_fails_and_processes_are_killed(api, engine):
    url, settings = url_of(engine), {"webhook_hosts": HOSTS, "webhook_timeout_seconds": 2}
    with Receiver(503) as receiver, Receiver(None) as stuck:
        with Service(url, "--no-worker", **settings) as service:
            for one in (stuck, receiver):
                one.listen_to(service.client, "decision.referred", "decision.reviewed")
            for case in cases(service.client, *[REFERRED] * 5):
                decide(service.client, case, "approve")
            score(service.client, REFERRED).raise_for_status()
            service.kill()
        with Command(url, "worker", **settings) as worker:
            wait_for(lambda: receiver.calls)
            receiver.status = None
            wait_for(lambda: receiver.calls[-1][0] is None)
            worker.kill()
            assert receiver.secret not in worker.output
            assert receiver.url not in worker.output  # A path may hold a token.
        receiver.status, stuck.calls = 204, []

        # The stuck receiver now holds its thread for good: through the deliveries, and shutdown.
        with Command(url, "worker", **settings | {"webhook_timeout_seconds": 3_600}) as worker:
            wait_for(lambda: len(receiver.taken()) == 6 and stuck.calls)
        assert worker.process.returncode == 0

    types = sorted(event["type"] for event in receiver.taken().values())
    assert types == ["decision.referred"] + ["decision.reviewed"] * 5
