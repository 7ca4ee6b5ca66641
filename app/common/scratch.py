"""Temporary folders that have an owner, since they hold applicants' data.

The owner keeps a lock on its folder. The system drops the lock when the process ends, however it
ends, so a folder that can be locked is abandoned and anyone may remove it.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "riskplane-scratch-"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a private folder in `parent` or the system's temporary folder, and then delete it."""
    remove_abandoned(parent)
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        # Until it is locked, another process may take it for abandoned.
        if (lock := _lock(folder)) is not None:
            break
    try:
        yield folder
    finally:
        _remove(folder, lock)


def remove_abandoned(parent: Path | None = None) -> None:
    for folder in (parent or Path(tempfile.gettempdir())).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # It may be another user's, or not a folder.
            if (lock := _lock(folder)) is not None:
                _remove(folder, lock)


def _lock(folder: Path) -> int | None:
    """Lock the folder and return the descriptor, or None if it has an owner or is gone."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except FileNotFoundError:
        return None
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if folder.exists():
            return descriptor
    os.close(descriptor)
    return None


def _remove(folder: Path, lock: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    os.close(lock)
