"""Infinity, such as debt over an income of zero, which is neither an amount nor a blank.

Tables and matrices hold a finite stand-in for it, since JSON and several databases have no other
way to keep it. A field whose training rows had it takes it as a special code. Any other refuses it.
"""

import math

INFINITY = 1e38
"""It is beyond any amount, fits in 32 bits, and can be squared without overflow."""
INFINITIES = (-INFINITY, INFINITY)

SPELLINGS = {
    sign + word: -INFINITY if sign == "-" else INFINITY
    for sign in ("", "+", "-")
    for word in ("inf", "infinity", "∞", "1.#inf")
}
"""The keys are in lower case."""


def read_infinity(value: object) -> float | None:
    """Return the stand-in for an infinite number or a spelling of one, and otherwise None."""
    if isinstance(value, float):
        return math.copysign(INFINITY, value) if math.isinf(value) else None
    return SPELLINGS.get(value.strip().lower()) if isinstance(value, str) else None


def as_written(number: float) -> float:
    """Return the number that a reader should see: infinity itself for its stand-in."""
    return math.copysign(math.inf, number) if number in INFINITIES else number
