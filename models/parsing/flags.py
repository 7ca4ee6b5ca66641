"""The ways to write yes and no."""

from collections.abc import Iterable

from riskplane.models.parsing.spelling import category_key

_FLAGS = {
    **dict.fromkeys(
        ("1", "true", "t", "yes", "y", "ja", "oui", "si", "sí", "sim", "да", "是"), True
    ),
    **dict.fromkeys(
        ("0", "false", "f", "no", "n", "nein", "nee", "non", "não", "нет", "否"), False
    ),
}


def read_flag(value: str | float) -> bool | None:
    """None if the value is neither a yes nor a no."""
    return _FLAGS.get(category_key(value))


def is_flag(distinct: Iterable[str | float]) -> bool:
    """Whether a column's distinct values are one yes and one no."""
    return [read_flag(value) for value in distinct] in ([True, False], [False, True])


def spellings_of(flag: str) -> list[str]:
    """Every way to say what this yes or no says, as category keys."""
    return [key for key, truth in _FLAGS.items() if truth is read_flag(flag)]
