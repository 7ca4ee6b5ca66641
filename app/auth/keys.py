"""API keys. Only a key's SHA-256 is stored; 256 random bits need no slower hash."""

import hashlib
import secrets
from dataclasses import dataclass

import sqlalchemy as sa

from riskplane.app import audit
from riskplane.app.auth.roles import COMMAND_LINE, LOCAL, Caller, Role
from riskplane.app.common.errors import Conflict, NotFound
from riskplane.app.db.tables import Row, api_keys, now


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


@dataclass(frozen=True)
class KeyRing:
    """A snapshot of the API keys, by their hash."""

    callers: dict[str, Caller]
    required: bool
    """True once any key has been made: revoking the last one must not open the service."""

    def caller(self, key: str) -> Caller | None:
        return self.callers.get(digest(key))


def key_ring(engine: sa.Engine) -> KeyRing:
    rows = list_keys(engine)
    callers = {row.sha256: Caller(row.name, Role(row.role)) for row in rows if not row.revoked_at}
    return KeyRing(callers, required=bool(rows))


def list_keys(engine: sa.Engine) -> list[Row]:
    with engine.connect() as connection:
        return list(connection.execute(api_keys.select().order_by(api_keys.c.created_at)))


def create_key(engine: sa.Engine, name: str, role: Role, actor: Caller) -> str:
    """Make a key and return it. Only its hash is stored, so it cannot be read again."""
    if name in (LOCAL.name, COMMAND_LINE.name):
        raise Conflict(f"The name {name!r} is kept for callers without a key.")
    key = "rp_" + secrets.token_urlsafe(32)
    try:
        with engine.begin() as connection:
            connection.execute(
                api_keys.insert().values(
                    sha256=digest(key), name=name, role=role.value, created_by=actor.name
                )
            )
            audit.record(connection, actor.name, "create_key", name=name, role=role.value)
    except sa.exc.IntegrityError:
        raise Conflict(f"A key named {name!r} exists. Revoke it, or choose another name.") from None
    return key


def revoke_key(engine: sa.Engine, name: str, actor: Caller, reason: str | None = None) -> None:
    with engine.begin() as connection:
        revoked = connection.execute(
            api_keys.update()
            .where(api_keys.c.name == name, api_keys.c.revoked_at.is_(None))
            .values(revoked_at=now())
        )
        if not revoked.rowcount:
            raise NotFound(f"No key in use is named {name!r}.")
        audit.record(connection, actor.name, "revoke_key", reason=reason, name=name)
