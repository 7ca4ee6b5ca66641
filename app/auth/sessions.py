"""Browser sessions. A session stands in for a key, so that the key is never kept in a cookie."""

import secrets
from datetime import timedelta

import sqlalchemy as sa

from riskplane.app.auth.keys import digest, key_ring
from riskplane.app.auth.roles import Caller, Role
from riskplane.app.common.errors import Unauthorized
from riskplane.app.db.tables import api_keys, now, sessions

COOKIE = "riskplane_session"
LIFETIME = timedelta(hours=12)


def sign_in(engine: sa.Engine, key: str) -> str:
    """Start a session, and return the token for its cookie."""
    if key_ring(engine).caller(key) is None:
        raise Unauthorized("That API key is unknown or revoked.")
    token = secrets.token_urlsafe(32)
    with engine.begin() as connection:
        connection.execute(sessions.delete().where(sessions.c.expires_at < now()))
        connection.execute(
            sessions.insert().values(
                sha256=digest(token), key_sha256=digest(key), expires_at=now() + LIFETIME
            )
        )
    return token


def sign_out(engine: sa.Engine, token: str) -> None:
    with engine.begin() as connection:
        connection.execute(sessions.delete().where(sessions.c.sha256 == digest(token)))


def session_caller(engine: sa.Engine, token: str) -> Caller | None:
    with engine.connect() as connection:
        key = connection.execute(
            sa.select(api_keys.c.name, api_keys.c.role)
            .join(sessions)
            .where(
                sessions.c.sha256 == digest(token),
                sessions.c.expires_at > now(),
                api_keys.c.revoked_at.is_(None),
            )
        ).first()
    return Caller(key.name, Role(key.role)) if key else None
