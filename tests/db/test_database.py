from importlib import import_module

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from riskplane.app.common.errors import Conflict
from riskplane.app.db.migrate import migrate
from riskplane.app.db.tables import metadata


def test_the_migrations_build_the_tables_that_the_code_declares(engine):
    for room in ("monitoring", "webhooks"):  # Each adds its own tables to the metadata.
        import_module(f"riskplane.app.{room}.tables")

    def ours(name, kind, _parents):
        return kind != "table" or name in metadata.tables  # DBOS keeps its own beside them

    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": ours})
        assert compare_metadata(context, metadata) == []


def test_a_database_from_a_later_release_is_refused(engine):
    with engine.begin() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Conflict, match="9999"):
        migrate(engine)
