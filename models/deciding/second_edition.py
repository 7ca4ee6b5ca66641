"""The second edition of the rules for reasons, kept so that what it logged can be replayed.

It took a field's best values from the artifact, where training had stored them. No new decision
is made under it, and it must never change.
"""

from riskplane.models.arrays import Booleans, Floats
from riskplane.models.deciding.reasons import ReasonWriter
from riskplane.models.encoding.safest import SafestValues


class SecondEditionWriter(ReasonWriter):
    def _find_best_values(self) -> list[SafestValues]:
        stored = self._model.safest
        return [stored[field.name] for field in self._fields] if stored else []

    def _blameless(self, matrix: Floats, points: Floats) -> Booleans:
        return self._is_best.transform(matrix) == 1
