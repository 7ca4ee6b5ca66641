"""Read a column of words."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import polars as pl

from riskplane.app.ingest.batches import ERROR_CELL
from riskplane.models.parsing.spelling import LONGEST_VALUE, MISSING, Spelling, category_key

_PLAIN_CODE = r"^[A-Za-z0-9][A-Za-z0-9_/-]*$"  # Its `category_key` is its lower case.


def word_spelling(name: str, cells: pl.Series) -> Spelling:
    """`NA` is Namibia or North America in a column of places that are written in capitals."""
    if not any(word in name.lower() for word in ("country", "region", "continent")):
        return Spelling()
    codes = cells.drop_nulls().unique().str.strip_chars()
    real = "NA" in codes and codes.str.contains("^([A-Z]{2,5})?$").all()
    return Spelling(real_words=("na",) if real else ())


def count_values(values: pl.Series) -> pl.DataFrame:
    """Return each `value` that is not missing, with its `count`, in no order."""
    return values.to_frame("value").group_by("value").len("count").drop_nulls()


def commonest_first(counts: pl.DataFrame) -> pl.DataFrame:
    return counts.sort("count", "value", descending=[True, False])


@dataclass(frozen=True)
class WordColumn:
    """A column of words with their counts, which are computed again only if the values change."""

    values: pl.Series
    counts: pl.DataFrame

    @classmethod
    def read(cls, cells: pl.Series, spelling: Spelling) -> Self:
        """Return what `spelling.read_category` gives for each cell."""
        counts = count_values(cells)
        distinct = counts["value"]
        tidy = _tidied(distinct, spelling)
        if tidy.equals(distinct):
            return cls(cells, counts)
        few = len(distinct) <= len(cells) / 4
        values = cells.replace(distinct, tidy) if few else _tidied(cells, spelling)
        return cls(values, count_values(values))

    @property
    def are_free_text(self) -> bool:
        """Identifiers, names and remarks hardly repeat, so there is nothing to learn from them."""
        filled, distinct = self.values.count(), self.counts.height
        return distinct > max(100, filled / 2) or distinct > max(20, 0.9 * filled)

    def strays(self, known: Collection[str] = ()) -> pl.Series:
        """Return the positions of cells that cannot be a category: #REF!, or a page of text."""
        words = self.counts["value"]
        unfit = words.str.contains(ERROR_CELL) | (words.str.len_bytes() > LONGEST_VALUE)
        strays = [word for word in words.filter(unfit) if word not in known]
        return (self.values if strays else words.clear()).is_in(strays).arg_true()

    def without(self, positions: pl.Series) -> "WordColumn":
        values = self.values.clone().scatter(positions, None)
        return WordColumn(values, count_values(values))

    def merged(self) -> tuple["WordColumn", dict[str, str]]:
        """Give each category its commonest spelling, and return the replacements too."""
        words = self.counts["value"]
        if words.str.contains(_PLAIN_CODE).all() and words.str.to_lowercase().is_unique().all():
            return self, {}  # A history has a great many keys, and the loop below is slow.
        commonest: dict[str, str] = {}
        replaced = {}
        for word in commonest_first(self.counts)["value"]:
            chosen = commonest.setdefault(category_key(word), unicodedata.normalize("NFC", word))
            if chosen != word:
                replaced[word] = chosen
        if not replaced:
            return self, replaced
        values = self.values.replace(replaced)
        return WordColumn(values, count_values(values)), replaced


def _tidied(cells: pl.Series, spelling: Spelling) -> pl.Series:
    words = cells.str.strip_chars()
    missing = words.str.to_lowercase().is_in(MISSING - set(spelling.real_words))
    return words.scatter(missing.arg_true(), None)
