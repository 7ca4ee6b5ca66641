"""The code and the sentence that a field's value gets, when it is a reason."""

import hashlib
import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from riskplane.models.arrays import Floats, Integers
from riskplane.models.encoding.encoder import Encoder
from riskplane.models.encoding.value_sets import two_valued
from riskplane.models.fields.schema import UNSEEN, Field, InputSchema
from riskplane.models.parsing.spelling import category_key, read_flag
from riskplane.models.parsing.table import as_written, read_infinity
from riskplane.models.policy import ReasonWording, Wording


def default_code(field_name: str) -> str:
    """Hash the field's name, so that its code is the same in every version and installation."""
    return "R" + hashlib.sha256(field_name.encode()).hexdigest()[:6].upper()


def neutral_code(field_name: str, wording: ReasonWording) -> str:
    """Return the code for a value that the field's own sentence does not describe."""
    code = default_code(field_name)
    return f"{code}-X" if wording.text and not wording.code else code


def describe_value(field: Field, cell: float) -> str:
    if math.isnan(cell):
        return "is missing"
    if field.kind == "number":
        return f"is {as_written(cell):.10g}"
    return "has an unfamiliar value" if cell == UNSEEN else f"is {field.categories[int(cell)]}"


def value_named(field: Field, key: str) -> float | None:
    """Return the matrix value that a key of `when_value` stands for, if the field has one."""
    if field.kind == "category":
        return field.category_codes.get(category_key(key))
    if field.flag and (truth := read_flag(key)) is not None:
        return float(truth)
    with suppress(ValueError):
        if math.isfinite(number := read_infinity(key) or float(key)):
            return number
    return None


def code_key(code: float) -> str:
    """Write a special code as a key of `when_value`, with every digit."""
    return repr(as_written(code)).removesuffix(".0")


def worded_values(field: Field, wording: ReasonWording) -> dict[float, Wording]:
    """Return `when_value` by matrix value, without keys for another version's categories."""
    named = ((value_named(field, key), words) for key, words in wording.when_value.items())
    return {value: words for value, words in named if value is not None}


class Phrasebook:
    """A list of phrases, each a code and perhaps a sentence.

    Of n fields, phrase j is field j's ordinary one, and phrase n + j its neutral one. Those from
    2n on are the lender's for null and for single values.
    """

    def __init__(self, schema: InputSchema, wording: Mapping[str, ReasonWording]) -> None:
        own = [wording.get(name, ReasonWording()) for name in schema.names]
        named = list(zip(schema.names, own, strict=True))
        self.codes = [words.code or default_code(name) for name, words in named]
        self.codes += [neutral_code(name, words) for name, words in named]
        self.texts = [words.text for words in own] + [None] * len(own)
        self.first_neutral, self.first_particular = len(own), 2 * len(own)
        self._owners = [*range(len(own))] * 2
        columns = []
        for at, (field, words) in enumerate(zip(schema.fields, own, strict=True)):
            neutral = self.first_neutral + at
            # The ordinary sentence is about an amount or a category. None of these is one.
            others = (UNSEEN,) if field.kind == "category" else field.special_codes
            exact = dict.fromkeys((*others, *field.suspected_codes), neutral)
            for value, particular in worded_values(field, words).items():
                exact[value] = self._add(at, particular)
            null = self._add(at, words.when_missing) if words.when_missing else neutral
            columns.append(two_valued(at, [field.valid_range], at, neutral, null, exact))
        self._encoder = Encoder(columns)

    def phrases(self, matrix: Floats) -> Integers:
        """Return (rows, fields): the position of each cell's phrase."""
        return self._encoder.transform(matrix).astype(np.int64)

    def groups(self) -> Integers | None:
        """Number the phrases, giving one number to those that share a code or a sentence.

        Return None if no two fields can share one.
        """
        alike, first_code = DisjointSet(self.codes), dict[str, str]()
        for code, text in zip(self.codes, self.texts, strict=True):
            if text:
                alike.merge(code, first_code.setdefault(text, code))
        leaders = [alike[code] for code in self.codes]
        owners: dict[str, set[int]] = {}
        for leader, owner in zip(leaders, self._owners, strict=True):
            owners.setdefault(leader, set()).add(owner)
        shared = [leader for leader, fields in owners.items() if len(fields) > 1]
        numbers = {leader: self.first_neutral + at for at, leader in enumerate(shared)}
        return np.array(list(map(numbers.get, leaders, self._owners))) if shared else None

    def _add(self, field: int, words: Wording) -> int:
        self.codes.append(words.code or self.codes[self.first_neutral + field])
        self.texts.append(words.text)
        self._owners.append(field)
        return len(self.codes) - 1


_SENTENCES = {
    "INCOMPLETE": "The application lacks information that we need",
    "UNVERIFIED": "We could not verify some information in the application",
    "INCOME-PROOF": "We could not verify your income",
    "JOB-PROOF": "We could not verify your employment",
    "HOME-PROOF": "We could not verify your address",
    "REFERENCES": "Too few credit references, or none that we could confirm",
    "JOB-LENGTH": "Too little time in your present work",
    "JOB-KIND": "Your work is temporary or irregular",
    "HOME-LENGTH": "Too little time at your present address",
    "HOME-KIND": "Your housing is temporary",
    "INCOME": "Income is too low for the amount requested",
    "OBLIGATIONS": "Existing debts are too high for your income",
    "NO-FILE": "The credit bureau has no file on you",
    "NO-SCORE": "The credit bureau could not give a score",
    "LOW-SCORE": "Your credit bureau score is too low",
    "THIN-FILE": "Too few credit accounts on file",
    "SHORT-FILE": "Your credit history is too short",
    "ARREARS": "Payments on credit accounts are or have been late",
    "COLLECTIONS": "A debt has gone to collection or to court",
    "REPOSSESSION": "Property has been repossessed or foreclosed on",
    "BANKRUPTCY": "A bankruptcy is on record",
    "BALANCES": "Balances are too high against credit limits",
    "INQUIRIES": "Too many recent applications for credit",
    "NEW-ACCOUNTS": "Too many accounts were opened recently",
    "COLLATERAL": "The collateral's value or kind does not support the loan",
}
USUAL_REASONS = tuple(Wording(code=code, text=text) for code, text in _SENTENCES.items())
