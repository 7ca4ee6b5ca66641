"""A scored file: the user's own columns, then ours."""

from collections.abc import Mapping, Sequence
from itertools import repeat

import numpy as np
import polars as pl

from riskplane.app.decisions.answers import Answer, csv_cell, csv_columns
from riskplane.app.ingest.csv_output import write_csv
from riskplane.app.scoring.scorer import Scorer
from riskplane.models.arrays import Floats, Integers
from riskplane.models.deciding.engine import Decisions
from riskplane.models.deciding.strategy import shown
from riskplane.models.policy import DECISIONS

# The released columns. A field that `Answer` gains comes after them by itself.
_COLUMNS = (
    *("probability_of_default", "score", "grade", "decision", "reasons", "warnings", "error"),
    *("version", "decision_id", "policy_version", "reason_codes"),
)
_LOSS_COLUMNS = ("exposure", "loss_given_default", "expected_loss")
_STRATEGY_COLUMNS = ("rules", "segment")
_RELEASED = _COLUMNS + _LOSS_COLUMNS + _STRATEGY_COLUMNS
_TERM, _OURS = "terms.", "riskplane_"
_NO_LOSS = "There is no expected loss, since the exposure or the loss given default is blank."


def _every_column() -> list[str]:
    return csv_columns(Answer, _RELEASED, left_out=("model", "reference", "terms"))


def may_be_ours(column: str) -> bool:
    """Say whether scoring adds a column of this name, as in a file that is scored again."""
    name = column.casefold()
    return name.startswith((_OURS, _TERM)) or name in _every_column()


class ScoredCsv:
    def __init__(self, scorer: Scorer, own_columns: Sequence[str], with_losses: bool) -> None:
        self._scorer = scorer
        ours = [*_COLUMNS, *_LOSS_COLUMNS * with_losses]
        if strategy := scorer.engine.strategy:
            ours += [*_STRATEGY_COLUMNS, *(_TERM + name for name in strategy.terms)]
        self._added_columns = _every_column()[len(_RELEASED) :]
        self._headings = _headings(ours + self._added_columns, own_columns)
        self._begun = False

    def piece(
        self,
        own: pl.DataFrame,
        errors: Mapping[int, str],
        positions: Integers,
        decisions: Decisions,
        ids: Sequence[str] | None,
    ) -> bytes:
        """Write the next rows. `decisions` and `ids` are those of the rows at `positions`."""
        answers = self._answers(decisions, ids)
        if errors:
            every_row = pl.DataFrame({"row": np.arange(own.height)})
            answers = answers.with_columns(row=positions)
            answers = every_row.join(answers, on="row", how="left", maintain_order="left")
        answers = answers.with_columns(error=_texts(own.height, errors))
        ours = [answers[name].alias(heading) for name, heading in self._headings.items()]
        header, self._begun = not self._begun, True
        return write_csv(own.hstack(ours), header=header)

    def _answers(self, decisions: Decisions, ids: Sequence[str] | None) -> pl.DataFrame:
        count, reasons = len(decisions.score), decisions.reasons.items()
        blank = pl.repeat(None, count, dtype=pl.String, eager=True)

        def numbers(values: Floats | None) -> pl.Series:
            return blank if values is None else pl.Series(values, nan_to_null=True)

        def words(names: Sequence[str], positions: Integers | None) -> pl.Series:
            return blank if positions is None else pl.Series(names).gather(positions)

        texts = {row: "; ".join([reason["text"] for reason in own]) for row, own in reasons}
        codes = {row: "; ".join([reason["code"] for reason in own]) for row, own in reasons}
        warnings = {row: " ".join(own) for row, own in decisions.warnings.items()}
        if decisions.expected_loss is not None:
            for row in np.isnan(decisions.expected_loss).nonzero()[0].tolist():
                warnings[row] = f"{warnings.get(row, '')} {_NO_LOSS}".lstrip()
        # The released columns are made straight from the arrays, which is far quicker.
        whole = self._scorer.answers(decisions, repeat(None)) if self._added_columns else []
        further = {name: [csv_cell(one.get(name)) for one in whole] for name in self._added_columns}
        return pl.DataFrame(
            {
                "probability_of_default": numbers(decisions.probability_of_default),
                "score": decisions.score,
                "grade": words(self._scorer.engine.grades, decisions.grade),
                "decision": words(DECISIONS, decisions.decision),
                "reasons": _texts(count, texts),
                "warnings": _texts(count, warnings),
                "version": np.full(count, self._scorer.version),
                "decision_id": blank if ids is None else pl.Series(ids, dtype=pl.String),
                "policy_version": np.full(count, self._scorer.policy_version),
                "reason_codes": _texts(count, codes),
                "exposure": numbers(decisions.applicants.exposure),
                "loss_given_default": numbers(decisions.applicants.loss_given_default),
                "expected_loss": numbers(decisions.expected_loss),
                **_strategy_columns(decisions),
                **{name: pl.Series(cells, dtype=pl.String) for name, cells in further.items()},
            }
        )


def _strategy_columns(decisions: Decisions) -> dict[str, pl.Series]:
    rule_results, decision = decisions.rule_results, decisions.decision
    if rule_results is None or decision is None:
        return {}
    codes = {row: "; ".join(own) for row, own in rule_results.codes().items()}
    columns = {
        "rules": _texts(len(decision), codes),
        "segment": pl.Series(rule_results.segments(), dtype=pl.String),
    }
    terms = zip(rule_results.strategy.terms.items(), rule_results.offered(decision).T, strict=True)
    for (name, term), numbers in terms:
        column = pl.Series(numbers, nan_to_null=True)
        if term.kind != "number":
            texts = {one: csv_cell(shown(term, one)) for one in column.drop_nulls().unique()}
            column = column.replace_strict(texts, default=None, return_dtype=pl.String)
        columns[_TERM + name] = column
    return columns


def _texts(count: int, by_row: Mapping[int, str]) -> pl.Series:
    return pl.Series([by_row.get(row) or None for row in range(count)], dtype=pl.String)


def _headings(ours: Sequence[str], own_columns: Sequence[str]) -> dict[str, str]:
    """Loan tables often have a `grade` or a `decision` of their own, which must stay theirs."""
    taken = {name.casefold() for name in own_columns}
    headings = {}
    for name in ours:
        headings[name] = name
        while headings[name].casefold() in taken:
            headings[name] = _OURS + headings[name]
    return headings
