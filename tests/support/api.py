"""The application in this process, for tests that need no worker and no signals."""

import csv
import io
import threading
from concurrent.futures import ThreadPoolExecutor

from fastapi.testclient import TestClient

from riskplane.app.auth.keys import create_key
from riskplane.app.auth.roles import COMMAND_LINE, Role
from riskplane.app.db.engine import url_of
from riskplane.app.settings import Settings
from riskplane.app.web.application import create_app

# FastAPI prepares each route on its first use, which takes longer than most tests. A route finds
# its database and settings through the request, so every application can use the first one's.
_ROUTES = []


def open_api(engine, client=("127.0.0.1", 50_000), **settings):
    """Use it in a `with` block, which starts and stops the application."""
    app = create_app(Settings(database_url=url_of(engine), **settings))
    if not _ROUTES:
        _ROUTES.extend(app.router.routes)
    app.router.routes[:] = _ROUTES
    return TestClient(app, base_url="http://127.0.0.1", client=client)


def bearer(engine, name, role):
    """The headers of a new key."""
    return {"Authorization": f"Bearer {create_key(engine, name, Role(role), COMMAND_LINE)}"}


def score(api, applicant, *, model="loans", explain=False, headers=None, **body):
    return api.post(
        "/score",
        params={"explain": "true"} if explain else None,
        json={"model": model, "applicant": applicant, **body},
        headers=headers,
    )


def refusal(response, status):
    """The `detail` of a problem document with this status."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


def at_once(*calls):
    start = threading.Barrier(len(calls))

    def when_all_are_ready(call):
        start.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(when_all_are_ready, calls))


def without_id(answer):
    return {name: value for name, value in answer.items() if name != "decision_id"}


def read_csv(response):
    assert response.status_code == 200, response.text
    return list(csv.DictReader(io.StringIO(response.text)))
