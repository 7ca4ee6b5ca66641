"""The ways to write yes and no."""

from riskplane.models.features.spelling import category_key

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
