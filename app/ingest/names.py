"""Column names: making them unique, and recognising them under another spelling."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from riskplane.app.common.limits import FileTooLarge
from riskplane.app.ingest.notices import Notices, names_listed, quoted
from riskplane.models.errors import InputError

_LONGEST_NAME = 1_000
_CODE_WORDS = re.compile(
    r"(?:^|_)(id|no|nr|number|key|ref|reference|acct|account|cd|sic|naics|mcc|ssn|iban|cep|plz)$"
    r"|code|zip|postal|phone|branch"
)
_DAY_WORDS = re.compile(
    r"(?:^|_)(date|datum|data|fecha|dt|dob|opened|closed|issued|originated|booked|applied)(?:_|$)"
    r"|_(on|at|d)$|timestamp|datetime|日期"
)


def name_key(name: str) -> str:
    """Return a key that `Loan Amount`, `loanAmount`, `loan_amount` and `loan.amount` share."""
    joined = re.sub(r"[\s_.-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())
    return re.sub(r"(?<![0-9])_|_(?![0-9])", "", joined)


def looks_like_code(name: str) -> bool:
    return _CODE_WORDS.search(_words(name)) is not None


def looks_like_day(name: str) -> bool:
    return _DAY_WORDS.search(_words(name)) is not None


def _words(name: str) -> str:
    return re.sub(r"[\s.-]+|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def positional_name(position: int) -> str:
    return f"column_{position + 1}"


def unique_names(header: Sequence[str], notices: Notices) -> list[str]:
    """Trim the names, name a blank one by its position, and give a repeat a number."""
    if len(longest := max(header, key=len, default="")) > _LONGEST_NAME:
        raise FileTooLarge(
            f"The column name {quoted(longest)} is longer than the limit of {_LONGEST_NAME:,} "
            "characters."
        )
    tidy = [re.sub(r"\s*\n\s*", " ", unicodedata.normalize("NFC", name).strip()) for name in header]
    taken = set(tidy)
    names: list[str] = []
    for position, given in enumerate(tidy):
        name = given
        if not given or given in names:
            name = base = given or positional_name(position)
            copy = 1
            while name in taken:
                copy += 1
                name = f"{base}_{copy}"
            taken.add(name)
            if given:
                notices.add(
                    f"Column {position + 1} repeats {quoted(given)}, so it is {quoted(name)}."
                )
        names.append(name)
    return names


def find_column(wanted: str, names: Sequence[str], claimed: Collection[str] = ()) -> str | None:
    """Return the column `wanted`, or else the one with its `name_key` that is not `claimed`."""
    if wanted in names:
        return wanted
    key = name_key(wanted)
    alike = [name for name in names if name not in claimed and name_key(name) == key]
    if len(alike) > 1:
        raise InputError(f"{quoted(wanted)} could be any of the columns {names_listed(alike)}.")
    return alike[0] if alike else None
