"""A program that zeroes the unused bytes in the pages of a SQLite database, while it is in use.

A b-tree page has a gap between its array of cell pointers and its cells
(https://sqlite.org/fileformat2.html#b_tree_pages). When SQLite rebalances pages, `rebuildPage` in
btree.c packs the cells again and leaves their old bytes in the gap. `secure_delete` later zeroes
a deleted row, but not that copy. VACUUM would drop it, but holds the write lock for as long as it
takes to write the whole database twice.

SQLite never reads a gap, so zeroing one changes no data, even if it is interrupted. The file is
touched only while SQLite's own locks keep every checkpoint from writing to it.

This must be a process of its own: closing a file drops all of a process's POSIX locks on it, and
so would drop those of the service's connections.
"""

import os
import sqlite3
import struct
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

# The size of a b-tree page's header, by its first byte: interior pages, then leaves.
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
# Overflow and freelist pages begin with a page number. Below this, its first byte is 0 or 1.
_MOST_PAGES = 2**25
_WAL_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_LOCK_WAIT_SECONDS = 5
_READER_WAIT_SECONDS = 0.5  # Scoring cannot write meanwhile.


def zero_gaps(path: Path, maintenance_lock: FileLock) -> None:
    """Zero every page's gap, holding the write lock only for the pages that change meanwhile."""
    with path.open("r+b", buffering=0) as file, _connect(path) as reader:
        [page_size] = reader.execute("PRAGMA page_size").fetchone()
        with maintenance_lock, _write_lock(path):
            _copy_wal(path)
            # No checkpoint goes past an open snapshot. So the file now stays as it is, and every
            # page that is written from here on stays in the write-ahead log.
            reader.executescript("BEGIN; SELECT count(*) FROM sqlite_master")
        _zero(file, page_size, range(1, path.stat().st_size // page_size + 1))
        with maintenance_lock, _write_lock(path):
            reader.rollback()
            _copy_wal(path)
            _zero(file, page_size, _pages_in_wal(path, page_size))


def _connect(path: Path) -> closing[sqlite3.Connection]:
    connection = sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)
    connection.executescript("PRAGMA wal_autocheckpoint = 0; PRAGMA checkpoint_fullfsync = ON")
    return closing(connection)


@contextmanager
def _write_lock(path: Path) -> Iterator[None]:
    """Keep writers out, then commit a page, which makes every connection drop its page cache."""
    with _connect(path) as writer:
        writer.execute("BEGIN IMMEDIATE")
        yield
        writer.execute("PRAGMA user_version = 0")
        writer.commit()


def _copy_wal(path: Path) -> None:
    """Copy the whole write-ahead log into the file. The caller holds the write lock."""
    deadline = time.monotonic() + _READER_WAIT_SECONDS
    with _connect(path) as connection:
        while True:
            is_busy, frames, copied = connection.execute("PRAGMA wal_checkpoint").fetchone()
            if not is_busy and copied == frames:
                return
            if time.monotonic() > deadline:
                sys.exit("A long read is running.")
            time.sleep(0.01)


def _pages_in_wal(path: Path, page_size: int) -> set[int]:
    """Return the page number that begins each frame of the write-ahead log."""
    wal = Path(f"{path}-wal")
    starts = range(_WAL_HEADER_BYTES, wal.stat().st_size, _FRAME_HEADER_BYTES + page_size)
    with wal.open("rb") as frames:
        return {int.from_bytes(os.pread(frames.fileno(), 4, start)) for start in starts}


def _zero(file: BinaryIO, page_size: int, page_numbers: Iterable[int]) -> None:
    descriptor = file.fileno()
    page_count = os.fstat(descriptor).st_size // page_size
    has_pointer_maps = any(os.pread(descriptor, 4, 52))  # The header's auto_vacuum field.
    if has_pointer_maps or page_count >= _MOST_PAGES:  # Other pages could pass for b-tree pages.
        sys.exit(f"The file uses auto_vacuum, or has more than {_MOST_PAGES:,} pages.")
    if any(os.pread(descriptor, 1, 20)):  # An extension keeps a checksum of each page there.
        sys.exit("The file's pages have reserved bytes.")
    for number in page_numbers:
        if not 1 < number <= page_count:  # The first page holds only the schema.
            continue
        offset = (number - 1) * page_size
        page = os.pread(descriptor, page_size, offset)
        if header_bytes := _HEADER_BYTES.get(page[0]):
            cell_count, cells_start = struct.unpack_from(">HH", page, 3)
            gap_start = header_bytes + 2 * cell_count
            gap = page[gap_start : cells_start or 65_536]
            if gap != (zeros := bytes(len(gap))):
                os.pwrite(descriptor, zeros, offset + gap_start)
    os.fsync(descriptor)


if __name__ == "__main__":
    zero_gaps(Path(sys.argv[1]), FileLock(sys.argv[2], timeout=_LOCK_WAIT_SECONDS))
