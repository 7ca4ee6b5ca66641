"""What is wrong with an expression, and which name it may have meant."""

from collections.abc import Collection

from riskplane.models.errors import InputError


class ExpressionError(InputError):
    def __init__(self, cause: str, position: int = 0) -> None:
        super().__init__(f"{cause} (at character {position + 1})")
        self.cause = cause
        self.position = position
        """In the text, from 0."""


def meant_name(name: str, known: Collection[str], *, quoted: bool) -> str:
    """Without quotes, a name may differ in case from the only one that is like it."""
    alike = {other for other in known if other.casefold() == name.casefold()}
    return alike.pop() if name not in known and not quoted and len(alike) == 1 else name
