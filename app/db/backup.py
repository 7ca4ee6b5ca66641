"""A copy of the whole database as it was at one moment, made while the service runs."""

import os
import shutil
import subprocess
from pathlib import Path

import sqlalchemy as sa

from riskplane.app.common.errors import Conflict, Invalid, Unavailable
from riskplane.app.common.scratch import scratch_folder


def back_up(engine: sa.Engine, destination: Path) -> None:
    """Write a backup. The file appears only once it is whole, and only its owner can read it."""
    if destination.exists():
        raise Conflict(f"{destination} exists, and a backup replaces nothing. Choose another name.")
    if not destination.parent.is_dir():
        raise Invalid(f"There is no folder {destination.parent}.")
    _require_riskplane_database(engine)
    with scratch_folder(destination.parent.resolve()) as folder:
        partial = folder / "backup"
        partial.touch(mode=0o600)
        (_copy_sqlite if engine.dialect.name == "sqlite" else _dump_postgresql)(engine, partial)
        _sync(partial)
        partial.rename(destination)
    _sync(destination.parent)


def _require_riskplane_database(engine: sa.Engine) -> None:
    """A command run in the wrong folder must not report a backup of nothing."""
    name = str(engine.url.database)
    is_absent = engine.dialect.name == "sqlite" and not Path(name).is_file()
    if is_absent or not sa.inspect(engine).has_table("decisions"):
        raise Invalid(f"{name} is no Riskplane database. Check RISKPLANE_DATABASE_URL.")


def _copy_sqlite(engine: sa.Engine, file: Path) -> None:
    # It reads one snapshot, where SQLite's backup API starts again after every commit.
    with engine.connect() as connection:
        connection.exec_driver_sql("VACUUM INTO ?", (str(file),))


def _dump_postgresql(engine: sa.Engine, file: Path) -> None:
    from psycopg.conninfo import make_conninfo  # SQLite's users need not load the driver.

    if shutil.which("pg_dump") is None:
        raise Unavailable("A backup of PostgreSQL needs its pg_dump on the PATH.")
    _, parameters = engine.dialect.create_connect_args(engine.url)
    address = {name: value for name, value in parameters.items() if name != "context"}
    password = address.pop("password", None)  # Any local user can read a command line.
    options = ["--format=custom", "--no-password", "--lock-wait-timeout=60s", f"--file={file}"]
    dump = subprocess.run(
        ["pg_dump", *options, f"--dbname={make_conninfo(**address)}"],
        env=os.environ | ({"PGPASSWORD": password} if password else {}),
        capture_output=True,
        text=True,
    )
    if dump.returncode:
        raise Unavailable(f"No backup was made. {dump.stderr.strip()}")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
