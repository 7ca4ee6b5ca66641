"""Read a column of words."""

import unicodedata

import polars as pl

from riskplane.models.features.spelling import MISSING, Spelling, category_key


def word_spelling(name: str, cells: pl.Series) -> Spelling:
    """`NA` is Namibia or North America in a column of places that are written in capitals."""
    if not any(word in name.lower() for word in ("country", "region", "continent")):
        return Spelling()
    codes = cells.drop_nulls().unique().str.strip_chars()
    real = "NA" in codes and codes.str.contains("^([A-Z]{2,5})?$").all()
    return Spelling(real_words=("na",) if real else ())


def read_words(cells: pl.Series, spelling: Spelling) -> pl.Series:
    """What `spelling.read_category` gives for each cell."""
    distinct = cells.drop_nulls().unique()
    if len(distinct) > len(cells) / 4:
        return _tidied(cells, spelling)
    tidy = _tidied(distinct, spelling)
    return cells if tidy.equals(distinct) else cells.replace(distinct, tidy)


def _tidied(cells: pl.Series, spelling: Spelling) -> pl.Series:
    words = cells.str.strip_chars()
    missing = words.str.to_lowercase().is_in(MISSING - set(spelling.real_words))
    return words.scatter(missing.arg_true(), None)


def commonest_first(values: pl.Series) -> pl.DataFrame:
    """Each `value` that is not missing, with its `count`."""
    counts = values.to_frame("value").group_by("value").len("count").drop_nulls()
    return counts.sort("count", "value", descending=[True, False])


def merge_spellings(words: pl.Series) -> tuple[pl.Series, dict[str, str]]:
    """Give each category its commonest spelling. Also returns the spellings that were replaced."""
    commonest: dict[str, str] = {}
    replaced = {}
    for word in commonest_first(words)["value"]:
        chosen = commonest.setdefault(category_key(word), unicodedata.normalize("NFC", word))
        if chosen != word:
            replaced[word] = chosen
    return (words.replace(replaced) if replaced else words), replaced


def is_free_text(words: pl.Series) -> bool:
    """Identifiers, names and remarks hardly repeat, so there is nothing to learn from them."""
    filled = words.count()
    distinct = words.n_unique() - words.has_nulls()
    return (distinct > 100 and distinct > filled / 2) or (distinct > 20 and distinct > 0.9 * filled)
