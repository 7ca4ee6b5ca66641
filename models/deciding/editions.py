"""The editions of the engine, which let every logged decision replay as it was made.

New decisions are made under the latest edition, and the log keeps its number. Whatever changes the
answer to the same request under the same version and policy belongs in a new edition. A released
edition never changes.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from riskplane.models.credit_model import CreditModel
from riskplane.models.deciding.first_edition import FirstEditionWriter
from riskplane.models.deciding.reasons import ReasonWriter, Writer
from riskplane.models.deciding.second_edition import SecondEditionWriter
from riskplane.models.parsing.table import Arithmetic
from riskplane.models.policy import ReasonWording


@dataclass(frozen=True)
class Edition:
    number: int
    arithmetic: Arithmetic
    reason_writer: Callable[[CreditModel, Mapping[str, ReasonWording]], Writer]
    strict_inputs: bool = False
    """Whether absurd values are refused, and no rule decides on a code or an invalid value."""


EDITIONS = {
    edition.number: edition
    for edition in (
        Edition(1, "binary", FirstEditionWriter),
        Edition(2, "binary", SecondEditionWriter),
        Edition(3, "decimal", ReasonWriter, strict_inputs=True),
    )
}
LATEST_EDITION = EDITIONS[max(EDITIONS)]
