"""The state of one API process: its database, caches, batcher and background threads."""

import asyncio
import contextlib
import math
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import sqlalchemy as sa
from starlette.concurrency import run_in_threadpool

from riskplane.app.auth.keys import key_ring
from riskplane.app.common import observability
from riskplane.app.common.errors import DATABASE_DOWN, Unavailable, database_fault
from riskplane.app.common.threads import run_periodically
from riskplane.app.db.engine import open_database
from riskplane.app.db.scrubbing import scrub
from riskplane.app.db.tables import workers
from riskplane.app.scoring.batcher import Batcher
from riskplane.app.scoring.scorer_cache import ScorerCache
from riskplane.app.settings import Settings

_REFRESH_SECONDS = 0.5  # A promotion or a revocation takes this long to reach the process.
_SCRUB_SECONDS = 10
_LEAST_FREE_BYTES = 2**20
_NO_ROOM = ("SQLITE_FULL", "SQLITE_IOERR", "DiskFull")
_DISTRUST_SECONDS = 5  # A full disk may still take the probe's small write.
_SECONDS_BETWEEN_PROBES = 0.1


class Readiness:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._folders = {"temporary files": Path(tempfile.gettempdir())}
        if engine.dialect.name == "sqlite":
            self._folders["the database"] = Path(str(engine.url.database)).parent
        self._no_room_at = self._probed_at = -math.inf
        self._probing: asyncio.Task[None] | None = None
        sa.event.listen(engine, "handle_error", self._note_a_lack_of_room)

    async def check(self) -> None:
        """Raise unless ready. /readyz needs no key, so its callers share one paced probe."""
        if self._probing is None or self._probing.done():
            self._probing = asyncio.create_task(self._paced_probe())
        await asyncio.shield(self._probing)

    async def _paced_probe(self) -> None:
        await asyncio.sleep(max(0, self._probed_at + _SECONDS_BETWEEN_PROBES - time.monotonic()))
        try:
            await run_in_threadpool(self._probe)
        finally:
            self._probed_at = time.monotonic()

    def _probe(self) -> None:
        for purpose, folder in self._folders.items():
            if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
                raise Unavailable(f"The disk for {purpose} is full.")
        if time.monotonic() - self._no_room_at < _DISTRUST_SECONDS:
            raise Unavailable("The database's disk has just refused a write.")
        # This commit reaches the disk, with a row that no one ever sees.
        name = uuid.uuid4().hex
        with self._engine.begin() as connection:
            connection.execute(workers.insert().values(id=name, host=""))
            connection.execute(workers.delete().where(workers.c.id == name))

    def _note_a_lack_of_room(self, context: sa.engine.ExceptionContext) -> None:
        if database_fault(context.original_exception).startswith(_NO_ROOM):
            self._no_room_at = time.monotonic()


class Runtime:
    batcher: Batcher

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = open_database(settings.database_url)
        self.scorers = ScorerCache(self.engine)
        self.keys = key_ring(self.engine)
        self.readiness = Readiness(self.engine)
        # Batches run one at a time. Together they would end no sooner, and crowd out /score.
        self.batch_lock = asyncio.Lock()
        self._bulk_requests = 0

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.scorers.refresh()
        self.batcher = Batcher(self.engine, self.settings.max_waiting_scores)
        observability.SCORING_QUEUE.set_function(lambda: self.batcher.depth)
        stopping = threading.Event()
        chores = [
            run_periodically("refresh the keys", self.refresh_keys, _REFRESH_SECONDS, stopping),
            run_periodically(
                "refresh the live models", self.scorers.refresh, _REFRESH_SECONDS, stopping
            ),
            run_periodically("finish erasures", self._scrub, _SCRUB_SECONDS, stopping),
        ]
        try:
            yield
        finally:
            stopping.set()
            self.batcher.close()
            for chore in chores:
                chore.join(5)
            self.engine.dispose()

    def _scrub(self) -> None:
        scrub(self.engine)  # A chore that returned True would be run again at once.

    def refresh_keys(self) -> None:
        self.keys = key_ring(self.engine)

    @contextlib.contextmanager
    def registry_change(self) -> Iterator[sa.Connection]:
        """Yield a transaction, and refresh this process's live models once it has committed."""
        with self.engine.begin() as connection:
            yield connection
        with contextlib.suppress(*DATABASE_DOWN):  # It is committed, so the next refresh will do.
            self.scorers.refresh()

    @contextlib.contextmanager
    def bulk_slot(self) -> Iterator[None]:
        """Limit the uploads, files and batches in progress. Enter it on the event loop."""
        if self._bulk_requests >= self.settings.max_bulk_requests:
            raise Unavailable("Too many files and batches are being worked on. Try again.")
        self._bulk_requests += 1
        try:
            yield
        finally:
            self._bulk_requests -= 1
