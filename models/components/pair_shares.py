"""A pair's contribution, shared between its two fields.

Let z be the pair's value, and A and B its fields' medians. Then z(a, b) - z(A, B) is the sum of

    push_a = (z(a, B) - z(A, B) + z(a, b) - z(A, b)) / 2

and its like for b. The contribution goes to the fields that pushed z the way that it went, in
proportion. So a high income is not blamed for a loan that is too large even for it.
"""

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.compiling import compiled
from riskplane.models.encoding.pairs import compare


@compiled(error_model="numpy")
def _first_share(a: float, b: float, usual_a: float, usual_b: float, rule: int) -> float:
    if np.isnan(a) != np.isnan(b):
        return 1.0 if np.isnan(a) else 0.0
    value, usual = compare(a, b, rule), compare(usual_a, usual_b, rule)
    push = (compare(a, usual_b, rule) - usual + value - compare(usual_a, b, rule)) / 2
    share = push / (value - usual)
    return min(max(share, 0.0), 1.0) if np.isfinite(share) else 0.5


@compiled()
def add_by_field(
    encoded: Floats,
    fields: Integers,
    pairs: Integers,
    medians: Floats,
    by_player: Floats,
    contributions: Floats,
) -> None:
    """`by_player` is like `contributions`, with one more entry for each pair after the fields'."""
    rows, outputs, players = by_player.shape
    first_pair = players - len(pairs)
    for row in range(rows):
        for output in range(outputs):
            for field in range(first_pair):
                contributions[row, output, field] += by_player[row, output, field]
            for pair in range(len(pairs)):
                first, second, rule = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2]
                a, b = encoded[row, first], encoded[row, second]
                share = _first_share(a, b, medians[pair, 0], medians[pair, 1], rule)
                whole = by_player[row, output, first_pair + pair]
                contributions[row, output, fields[first]] += whole * share
                contributions[row, output, fields[second]] += whole * (1 - share)
