"""The readiness check: whether the database takes a write, and the disks have room."""

import asyncio
import math
import shutil
import tempfile
import time
import uuid
from pathlib import Path

import sqlalchemy as sa
from starlette.concurrency import run_in_threadpool

from riskplane.app.common.errors import Unavailable, database_fault
from riskplane.app.db.tables import workers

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
