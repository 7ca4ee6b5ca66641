"""Scoring a file: the user's rows come back in order, with the answers beside them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
import sqlalchemy as sa
from pydantic_core import from_json

from riskplane.app.decisions.writing import Origin
from riskplane.app.errors import Invalid
from riskplane.app.importing import ApplicantFile, Chunk, write_csv
from riskplane.app.scoring.deciding import decide
from riskplane.app.scoring.scorer import Scorer
from riskplane.models.errors import InputError

_ROWS_A_COMMIT = 1_000  # so that /score gets the write lock in between
_ANSWER_COLUMNS = (
    *("probability_of_default", "score", "grade", "decision", "reasons", "warnings", "error"),
    *("version", "decision_id"),
)


@dataclass(frozen=True)
class ScoredRows:
    csv: bytes
    rows: int
    errors: int


def score_portfolio(
    engine: sa.Engine,
    scorer: Scorer,
    file: ApplicantFile,
    caller: str,
    reference_column: str | None = None,
) -> Iterator[ScoredRows]:
    """The output CSV, piece by piece. Each piece is in the decision log before it is yielded."""
    if reference_column is not None and reference_column not in file.columns:
        raise Invalid(f"reference_column: the file has no column {reference_column!r}.")
    headings = _headings(file.columns)
    for number, chunk in enumerate(file.chunks()):
        answers = _answers(engine, scorer, chunk, Origin(caller, "file"), reference_column)
        added = [
            pl.Series(heading, [_cell(answer, name) for answer in answers], pl.String)
            for name, heading in headings.items()
        ]
        yield ScoredRows(
            write_csv(chunk.original.hstack(added), header=number == 0),
            rows=len(answers),
            errors=sum("error" in answer for answer in answers),
        )


def _answers(
    engine: sa.Engine, scorer: Scorer, chunk: Chunk, origin: Origin, reference_column: str | None
) -> list[dict[str, Any]]:
    count = len(chunk.applicants)
    references = chunk.original.get_column(reference_column).to_list() if reference_column else None
    answers = {position: {"error": error} for position, error in chunk.errors.items()}
    for start in range(0, count, _ROWS_A_COMMIT):
        accepted = {}
        for position in range(start, min(start + _ROWS_A_COMMIT, count)):
            if position in answers:
                continue
            reference = (references[position] or "").strip() if references else ""
            try:
                if len(reference) > 200 or "\0" in reference:
                    raise InputError("The reference must be text of at most 200 characters.")
                accepted[position] = scorer.accept(chunk.applicants[position], reference or None)
            except InputError as error:
                answers[position] = {"error": str(error)}
        for position, answer in decide(engine, scorer, accepted, origin).items():
            answers[position] = from_json(answer)
    return [answers[position] for position in range(count)]


def _headings(own_columns: Sequence[str]) -> dict[str, str]:
    """Loan tables often have a `grade` or a `decision` of their own, which must stay theirs."""
    taken = {name.casefold() for name in own_columns}
    headings = {}
    for name in _ANSWER_COLUMNS:
        headings[name] = name
        while headings[name] in taken:
            headings[name] = "riskplane_" + headings[name]
    return headings


def _cell(answer: dict[str, Any], name: str) -> str | None:
    value = answer.get(name)
    if name == "reasons" and value:
        return "; ".join(reason["text"] for reason in value)
    if isinstance(value, list):
        return " ".join(value) or None
    return None if value is None else str(value)
