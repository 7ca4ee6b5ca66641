"""What optbinning's table leaves out: its intercept, and the values of its special rows.

Each variable ends in a row `Missing`. Before it is one row `Special`, or a row for each name if
the codes were given as a dictionary. A row that holds no loan has the variable's neutral points.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.errors import InputError
from riskplane.models.model_import.bin_labels import read_range
from riskplane.models.model_import.card import Bin
from riskplane.models.model_import.columns import Columns
from riskplane.models.model_import.import_options import Codes, ImportSpec
from riskplane.models.model_import.incumbent import rounding_of
from riskplane.models.outputs import DEFAULT
from riskplane.models.parsing.spelling import category_key
from riskplane.models.sampling.rows import select_rows
from riskplane.models.sampling.table_options import EVERY_NUMBER
from riskplane.models.wording import listed

_ORDINARY = re.compile(r"[(\[<].*|Missing|[-+.\d]+", re.DOTALL)
_SURE_Z = 2.0


def is_optbinning(card: Mapping[str, list[Bin]]) -> bool:
    if {"Special", "Missing"} <= {one.label for bins in card.values() for one in bins}:
        return True
    return any(map(_special_rows, card.values())) and all(
        bins[0].label.startswith(("(-inf, ", "['", "<Arrow", "<String"))
        and bins[-1].label == "Missing"
        for bins in card.values()
    )


def lacks_intercept(card: Mapping[str, list[Bin]]) -> bool:
    """With `intercept_based`, each variable's fewest points are 0 and the rest is not saved."""
    return all(min(one.points for one in bins) == 0 for bins in card.values())


class SpecialRows:
    """The special rows of a card, whose points go to the codes that they hold."""

    def __init__(self, card: Mapping[str, list[Bin]], columns: Columns, spec: ImportSpec) -> None:
        self._card, self._columns, self._spec = card, columns, spec
        rows = select_rows(spec.labelling(DEFAULT), columns.table.frame, columns.table.notes)
        self._defaulted = np.full(columns.table.frame.height, np.nan)
        self._defaulted[rows.positions] = rows.outcome
        every = [one for bins in card.values() for one in bins]
        self._rounding = max(2 * rounding_of([one.points for one in every]), 1e-6)
        odd = [*_special_rows(every), *(one for one in every if one.label == "Missing")]
        [(usual, count)] = Counter(round(one.points, 6) for one in odd).most_common(1)
        self._neutral = None if lacks_intercept(card) else usual if count > 1 else 0.0
        """The points of an empty bin, or None where an intercept makes them differ by variable."""

    def resolved(self, name: str) -> list[Bin]:
        """Return the variable's bins, with a row for each code in place of the special ones."""
        special = _special_rows(self._card[name])
        ordinary = [one for one in self._card[name] if one not in special]
        points = {one.label: one.points for one in special}
        return ordinary + [
            Bin(category_key(code), points[label])
            for label, codes in self._codes_by_row(name, special).items()
            for code in codes
        ]

    def _codes_by_row(self, name: str, special: list[Bin]) -> Mapping[str, Codes]:
        is_number, given = self._columns.holds_numbers(name), self._spec.special_codes
        stated = given.get(name, given.get(EVERY_NUMBER) if is_number else None)
        if stated and not special:
            raise InputError(
                f"`special_codes` covers {listed([name])}, which has no Special row.",
                field="special_codes",
            )
        if isinstance(stated, dict):
            if unknown := stated.keys() - {one.label for one in special}:
                raise InputError(
                    f"`special_codes` names the rows {listed(sorted(unknown))} of "
                    f"{listed([name])}, which has only {listed(one.label for one in special)}.",
                    field="special_codes",
                )
            return stated
        if not special or stated == []:
            return {}
        are_alike = np.ptp([one.points for one in special]) <= self._rounding
        if stated and are_alike:
            return {special[0].label: stated}
        suspected = self._columns.number(name).special_codes if is_number else ()
        if not are_alike and (paired := self._paired(name, special, stated or suspected)):
            return paired
        has_own_points = not are_alike or (
            self._neutral is not None and abs(special[0].points - self._neutral) > self._rounding
        )
        # Reconciling finds the rows that a suspected code has put in the wrong bin.
        if not has_own_points and (not suspected or self._spec.reconcile_column):
            return {}
        raise InputError(_request_for_codes(name, special, suspected))

    def _paired(
        self, name: str, special: list[Bin], codes: Sequence[float | str]
    ) -> dict[str, Codes]:
        """Give each row one code, if the outcomes show surely which is safer than which."""
        if len(codes) != len(special) or not self._columns.holds_numbers(name):
            return {}
        known = ~np.isnan(self._defaulted)
        values, defaulted = self._columns.numbers(name)[known], self._defaulted[known]
        groups = {code: defaulted[values == float(code)] for code in codes}
        if not all(map(len, groups.values())):
            return {}
        safest_first = sorted(codes, key=lambda code: groups[code].mean())
        is_sure = all(_surely_safer(groups[a], groups[b]) for a, b in pairwise(safest_first))
        if not (is_sure or self._spec.reconcile_column):  # Reconciling would show a wrong order.
            return {}
        # A variable whose coefficient has the other sign gives its safer bins fewer points.
        spans = [(span, one) for one in self._card[name] if (span := read_range(one.label))]
        amounts = ~np.isnan(values) & ~np.isin(values, list(map(float, codes)))
        at = np.searchsorted([span.low for span, _ in spans[1:]], values[amounts], side="right")
        points = np.array([one.points for _, one in spans])[at] if spans else np.empty(0)
        if not len(points) or (points - points.mean()) @ defaulted[amounts] >= 0:
            return {}
        rows = sorted(special, key=lambda one: -one.points)
        paired = {row.label: [code] for row, code in zip(rows, safest_first, strict=True)}
        pairs = ", ".join(f"{listed([row])} is {category_key(x)}" for row, [x] in paired.items())
        self._columns.warnings.append(
            f"optbinning does not save the values of special rows. By the default rates in "
            f"{listed([name])}, {pairs}. `special_codes` can say otherwise."
        )
        return paired


def _special_rows(bins: Sequence[Bin]) -> list[Bin]:
    if any(one.label == "Special" for one in bins):
        return [one for one in bins if one.label == "Special"]
    return [one for one in bins if not _ORDINARY.fullmatch(one.label)]


def _surely_safer(first: Floats, second: Floats) -> bool:
    """z = (p2 - p1) / sqrt(p (1 - p) (1 / n1 + 1 / n2)), with p the rate of both together."""
    variance = np.concatenate([first, second]).var() * (1 / len(first) + 1 / len(second))
    return bool(second.mean() - first.mean() > _SURE_Z * np.sqrt(variance))


def _request_for_codes(name: str, special: list[Bin], suspected: Sequence[float]) -> str:
    rows, example = "Special row", "[-9, -8]"
    if special[0].label != "Special":
        rows = f"special rows {listed(one.label for one in special)}"
        example = f'{{"{special[0].label[:60]}": [-9], ...}}'
    seen = f" The data set has {listed(map(category_key, suspected))} there." * bool(suspected)
    return (
        f"optbinning does not save which values are in the {rows} of {listed([name])}.{seen} Give "
        f'them in `special_codes`, as {{"{name[:60]}": {example}}}, or [] if there are none.'
    )
