"""The path of `POST /score`: many callers' single applicants, decided together.

One thread takes every request that is waiting, scores them, commits once and only then answers.
It never waits for more requests, so a lone request is not delayed, while under load the cost of a
durable commit is shared.
"""

import asyncio
import queue
import threading
from collections import defaultdict
from collections.abc import Awaitable
from dataclasses import dataclass

import sqlalchemy as sa

from riskplane.app.common.errors import DATABASE_DOWN, Unavailable
from riskplane.app.db.tables import now
from riskplane.app.decisions.writing import (
    ROWS_A_STATEMENT,
    Origin,
    QuickWriter,
    answers_in,
    concatenate,
)
from riskplane.app.scoring.answering import decide
from riskplane.app.scoring.scorer import Accepted, Scorer
from riskplane.models.deciding.engine import Detail


@dataclass(slots=True)
class _Request:
    scorer: Scorer
    accepted: Accepted
    origin: Origin
    detail: Detail
    reply: asyncio.Future[str]
    result: str | Exception = ""


class Batcher:
    """The event loop keeps the queue, and hands the thread one group at a time."""

    def __init__(self, engine: sa.Engine, capacity: int) -> None:
        self._engine = engine
        self._writer = QuickWriter(engine)
        self._capacity = capacity
        self._loop = asyncio.get_running_loop()
        self._waiting: list[_Request] = []
        self._busy = False
        self.depth = 0
        """How many requests are waiting or being decided."""
        self._groups: queue.SimpleQueue[list[_Request] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="batcher", daemon=True)
        self._thread.start()

    def decide(
        self, scorer: Scorer, accepted: Accepted, origin: Origin, detail: Detail
    ) -> Awaitable[str]:
        """Return the answer as JSON, once it is in the log."""
        if self.depth >= self._capacity:
            raise Unavailable("Too many applicants are waiting to be scored. Try again.")
        reply: asyncio.Future[str] = self._loop.create_future()
        self._waiting.append(_Request(scorer, accepted, origin, detail, reply))
        self.depth += 1
        if not self._busy:
            self._hand_over()
        return reply

    def close(self) -> None:
        self._groups.put(None)
        self._thread.join(5)

    def _hand_over(self) -> None:
        group = self._waiting[:ROWS_A_STATEMENT]
        del self._waiting[:ROWS_A_STATEMENT]
        self._busy = bool(group)
        if group:
            self._groups.put(group)

    def _serve(self) -> None:
        while requests := self._groups.get():
            self._decide_group(requests)
            self._loop.call_soon_threadsafe(self._reply, requests)
        self._writer.close()

    def _decide_group(self, requests: list[_Request]) -> None:
        try:
            self._decide_together(requests)
        except DATABASE_DOWN as error:
            for request in requests:
                request.result = error
        except Exception:
            # A repeated idempotency key, most likely. One request must not fail the others.
            for request in requests:
                self._decide_alone(request)

    def _decide_together(self, requests: list[_Request]) -> None:
        groups: defaultdict[tuple[Scorer, Detail], list[_Request]] = defaultdict(list)
        for request in requests:
            groups[request.scorer, request.detail].append(request)
        at = now()
        entries = []
        for (scorer, detail), group in groups.items():
            accepted = [request.accepted for request in group]
            origins = [request.origin for request in group]
            decided = scorer.entries(accepted, origins, at, detail)
            for request, answer in zip(group, answers_in(decided), strict=True):
                request.result = answer
            entries.append(decided)
        self._writer.commit(concatenate(entries))

    def _decide_alone(self, request: _Request) -> None:
        try:
            rows = request.scorer.gather([request.accepted])
            answers = decide(self._engine, request.scorer, rows, request.origin, request.detail)
            request.result = answers[0]
        except Exception as error:
            request.result = error

    def _reply(self, requests: list[_Request]) -> None:
        self.depth -= len(requests)
        self._hand_over()
        for request in requests:
            if request.reply.cancelled():
                continue
            if isinstance(request.result, Exception):
                request.reply.set_exception(request.result)
            else:
                request.reply.set_result(request.result)
