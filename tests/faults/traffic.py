"""Concurrent callers of /score, who remember what they were told."""

import threading
from collections import Counter

import httpx
import sqlalchemy as sa

from riskplane.app.db.tables import decisions
from tests.support.loans import RISKY
from tests.support.processes import wait_for

MOST_REQUESTS_A_CALLER = 20_000


class Traffic:
    def __init__(self, url, callers=8):
        self.answers = []
        self.refusals = []
        self.broken_connections = []
        self._url = url
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._call) for _ in range(callers)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def wait_for_answers(self, more):
        wanted = len(self.answers) + more
        wait_for(lambda: len(self.answers) >= wanted)

    def statuses(self):
        return Counter(response.status_code for response in self.refusals)

    def lost(self, engine):
        """The decisions that were answered and are not in the log."""
        # The answers first: one that came after the log was read would look lost.
        answered = {answer["decision_id"] for answer in self.answers.copy()}
        with engine.connect() as connection:
            return answered - set(connection.scalars(sa.select(decisions.c.id)))

    def _call(self):
        with httpx.Client(base_url=self._url, timeout=60, trust_env=False) as client:
            for _ in range(MOST_REQUESTS_A_CALLER):
                try:
                    response = client.post("/score", json={"model": "loans", "applicant": RISKY})
                except httpx.TransportError as error:
                    self.broken_connections.append(error)
                else:
                    if response.status_code == 200:
                        self.answers.append(response.json())
                    else:
                        self.refusals.append(response)
                if self._stopping.wait(0.005):
                    return
