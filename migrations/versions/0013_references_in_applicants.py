"""Erasure finds the decisions whose reference was logged only as a column of the applicant.

The decision's own `reference` stays null, since its answer, its replay and its outcome rest on it.
"""

import json
from contextlib import suppress

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

_CANDIDATES = sa.text(
    "SELECT seq, model, version, applicant FROM decisions "
    "WHERE seq > :after AND reference IS NULL AND lower(applicant) LIKE '%reference%' "
    "ORDER BY seq LIMIT 500"
)
_LINK = sa.text("UPDATE decisions SET applicants_reference = :reference WHERE seq = :seq")


def upgrade() -> None:
    op.add_column("decisions", sa.Column("applicants_reference", sa.Text))
    connection, after = op.get_bind(), 0
    as_a_field = _versions_that_score_a_reference(connection)
    while rows := connection.execute(_CANDIDATES, {"after": after}).all():
        links = [
            {"seq": row.seq, "reference": reference}
            for row in rows
            if (row.model, row.version) not in as_a_field
            and (reference := _reference_in(row.applicant))
        ]
        if links:
            connection.execute(_LINK, links)
        after = rows[-1].seq
    filled = sa.text("applicants_reference IS NOT NULL")
    op.create_index(
        "decisions_by_applicants_reference",
        "decisions",
        ["applicants_reference"],
        sqlite_where=filled,
        postgresql_where=filled,
    )


def _versions_that_score_a_reference(connection: sa.Connection) -> set[tuple[str, int]]:
    """There it is a fact about the applicant, such as 1 for "has one", which many share."""
    found = set()
    query = sa.text("SELECT model, version, CAST(input_schema AS TEXT) FROM versions")
    for model, version, stored in connection.execute(query):
        with suppress(ValueError):
            schema = json.loads(stored)
            fields = (
                one for part in ("fields", "sources", "dropped") for one in schema.get(part, ())
            )
            if any(_is_reference(one["name"]) for one in fields):
                found.add((model, version))
    return found


def _reference_in(applicant: str) -> str | None:
    with suppress(ValueError, AttributeError):  # A damaged row must not stop the upgrade.
        for name, value in json.loads(applicant).items():
            if _is_reference(name) and type(value) in (str, int, float):
                text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
                return text.strip() if len(text) <= 200 and text.isprintable() else None
    return None


def _is_reference(name: str) -> bool:
    return name.strip().casefold() == "reference"
