"""Roles, and what each may do."""

from dataclasses import dataclass
from enum import Enum, StrEnum

from riskplane.app.common.errors import Forbidden


class Role(StrEnum):
    SCORER = "scorer"
    ANALYST = "analyst"
    APPROVER = "approver"
    ADMIN = "admin"


class Permission(Enum):
    """The value finishes the sentence "This key may not ..."."""

    SCORE = "score applicants or report outcomes"
    READ = "read models, data sets or the decision log"
    TRAIN = "upload data, train models or word reasons"
    APPROVE = "promote, roll back or change a policy"
    ERASE = "erase data"


_GRANTS = {
    Role.SCORER: {Permission.SCORE},
    Role.ANALYST: {Permission.SCORE, Permission.READ, Permission.TRAIN},
    Role.APPROVER: {Permission.READ, Permission.APPROVE},
    Role.ADMIN: set(Permission),
}


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role

    def may(self, permission: Permission) -> bool:
        return permission in _GRANTS[self.role]

    def require(self, permission: Permission) -> None:
        if not self.may(permission):
            roles = " or ".join(role for role in Role if permission in _GRANTS[role])
            raise Forbidden(
                f"A key with the role {self.role} may not {permission.value}. "
                f"That needs the role {roles}."
            )


LOCAL = Caller("local", Role.ADMIN)
"""Anyone on loopback, while no key exists."""

COMMAND_LINE = Caller("cli", Role.ADMIN)
"""The command line, which holds the database's own credentials."""
