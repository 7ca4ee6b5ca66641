"""A stored model in the caller's own process."""

import os
import warnings
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import jinja2
import numpy as np
import polars as pl

from riskplane.app.ingest.frames import FrameReader
from riskplane.library.frames import Frame, as_polars, as_same_type
from riskplane.models import artifact
from riskplane.models.arrays import Floats
from riskplane.models.catalog import CATALOG
from riskplane.models.deciding.engine import Applicants, DecisionEngine, Decisions, Detail
from riskplane.models.deciding.loan_term import A_TERM, TermReader, unseen_term_warning
from riskplane.models.deciding.reasons import ReasonWriter
from riskplane.models.errors import InputError
from riskplane.models.exporting.points_table import points_table
from riskplane.models.fields.schema import InputSchema
from riskplane.models.policy import PointsScale, Policy

_TEMPLATE = """
<h4>{{ title }}</h4>
<table>
<tr>{% for name in table.columns %}<th>{{ name }}</th>{% endfor %}</tr>
{% for row in table.iter_rows() %}
<tr>{% for cell in row %}
{% if cell is float %}<td>{{ cell | round(digits) }}</td>
{% else %}<td style="text-align: left">{{ "" if cell is none else cell }}</td>{% endif %}
{% endfor %}</tr>
{% endfor %}
</table>
{% for note in notes %}<p>{{ note }}</p>{% endfor %}
"""


def load(path: str | os.PathLike[str], *, scale: Mapping[str, float] | None = None) -> "Model":
    """Open a saved model.

    Args:
        path: A file from `Model.save`, or from the service's export in the format `artifact`.
        scale: A policy's `base_score`, `base_odds` and `points_to_double_odds`. The file holds no
            policy, so without it scores are on the scale of its `whole_points`, or the default.

    Raises:
        ValueError: The file is not a sound artifact, or the scale is not valid.
        OSError: The file cannot be read.
    """
    try:
        return Model(Path(path).read_bytes(), scale)
    except artifact.CorruptArtifact as cause:
        raise InputError(f"{os.fspath(path)} cannot be loaded: {cause}.") from None


class Model:
    """A model that gives the service's PDs to the last bit. It makes no decisions.

    Get one from `train` or `load`. A frame's columns are found by name, and others are ignored.
    """

    def __init__(self, content: bytes, scale: Mapping[str, float] | None = None) -> None:
        self._content = content
        self._model = artifact.load(content, artifact.checksum(content))
        provenance = artifact.provenance(content)
        self._scale = PointsScale.model_validate(scale or provenance.get("whole_points", {}))
        self.algorithm: str = provenance.get("algorithm", "unknown")
        """The algorithm that made it, such as `scorecard`."""
        self.fields: tuple[str, ...] = self._model.schema.asked.names
        """The columns that a frame must have."""
        self.classes: tuple[str, ...] = self._model.output.classes
        """The columns of `predict_proba`."""

    def predict_proba(self, frame: Frame) -> Floats:
        """Return the probability of each class, as scikit-learn does.

        Args:
            frame: A pandas or polars frame with the columns in `fields`.

        Returns:
            An array of shape (rows, classes). For a model of default, column 1 is the PD. For
            one of the loss rate, the columns are the shares recovered and lost.

        Raises:
            ValueError: A column is missing, or the service would refuse a row. A row that it
                would only warn of gives a UserWarning.
        """
        decided = self._decide(frame, Detail.DECISION)
        return self._model.output.class_probabilities(decided.predicted)

    def explain(self, frame: Frame) -> Frame:
        """Return each row's score with its reasons. It takes and refuses what `predict_proba` does.

        Returns:
            A frame of the given type, with `probability_of_default` (or `loss_rate`, or a
            rating's `grade`), `score`, `reasons`, `base_score` and `points.FIELD` for each field.
            The base score and the points add up to the score.
        """
        decided = self._decide(frame, Detail.CONTRIBUTIONS)
        assert decided.contributions is not None
        points = self._engine.points(decided.contributions)
        none_held_back = np.zeros(points.shape, dtype=bool)
        reasons = ReasonWriter(self._model, {}).reasons(
            decided.applicants.matrix, points, none_held_back
        )
        texts = [[reason["text"] for reason in own if reason["field"]] for own in reasons]
        names = self._model.schema.names
        columns = self._model.output.prediction_column(decided.predicted) | {
            "score": decided.score,
            "reasons": pl.Series(texts, dtype=pl.List(pl.String)),
            "base_score": np.full(len(points), self._engine.base_score),
            **{f"points.{name}": own for name, own in zip(names, points.T, strict=True)},
        }
        return as_same_type(frame, pl.DataFrame(columns))

    def curves(self, frame: Frame) -> Frame:
        """Return each row's chance of having defaulted, and of having prepaid, by each month.

        Args:
            frame: As for `predict_proba`, with the column of each loan's term too.

        Returns:
            A frame of the given type. Its `default_curve` and `prepayment_curve` hold a list for
            each row, for months 1 to its term.

        Raises:
            ValueError: The model was trained without `lifetime`, or a row has no term.
        """
        reader, table = TermReader(self._model), as_polars(frame)
        pds, terms = self._decide(table, Detail.DECISION).predicted[:, 0], _terms(reader, table)
        curves = reader.curves
        if unseen := {
            row: unseen_term_warning(curves, term)
            for row, term in enumerate(terms)
            if term not in curves.terms
        }:
            warnings.warn(_describe_first(unseen, "with a new term"), stacklevel=2)
        columns = ["default_curve", "prepayment_curve"]
        rows = [[one.tolist() for one in curves.of(*loan)] for loan in zip(pds, terms, strict=True)]
        schema = dict.fromkeys(columns, pl.List(pl.Float64))
        return as_same_type(frame, pl.DataFrame(rows, schema, orient="row"))

    @property
    def points_table(self) -> pl.DataFrame | None:
        """A scorecard's bins and their points, or None for any other model."""
        return points_table(self._model, self._scale)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path` as an artifact, which `load` opens and the service imports.

        It holds only JSON and plain arrays. An existing file is replaced.
        """
        Path(path).write_bytes(self._content)

    def __repr__(self) -> str:
        return f"<riskplane.Model: {self.algorithm} of {len(self._model.schema.fields)} fields>"

    def _repr_html_(self) -> str:
        if (card := self.points_table) is not None:
            note = "The score is the base points plus those of one bin from each field."
            return as_html(self.algorithm, card, [note], digits=1)
        fields, shapes = self._model.schema.fields, self._model.shapes
        table = pl.DataFrame({"field": self._model.schema.names, "kind": [f.kind for f in fields]})
        if shapes:
            phrases = (shapes[f.name].phrase(self._model.output.quantity) for f in fields)
            table = table.with_columns(shape=pl.Series(phrases))
        kept = self.algorithm in CATALOG and CATALOG[self.algorithm].keeps_shapes
        notes = [] if kept or not shapes else ["It may move against these shapes."]
        return as_html(self.algorithm, table, notes, digits=3)

    @cached_property
    def _engine(self) -> DecisionEngine:
        return DecisionEngine(self._model, Policy(scale=self._scale))

    @cached_property
    def _reader(self) -> FrameReader:
        return FrameReader(self._model.schema.asked)

    def _decide(self, frame: Frame, detail: Detail) -> Decisions:
        decided = self._engine.decide(self._applicants(as_polars(frame)), detail)
        if row_warnings := {row: " ".join(own) for row, own in decided.warnings.items()}:
            warnings.warn(_describe_first(row_warnings, "scored with a warning"), stacklevel=3)
        return decided

    def _applicants(self, frame: pl.DataFrame) -> Applicants:
        if frame.is_empty():
            return Applicants(
                np.empty((0, len(self.fields))), lists=dict.fromkeys(self._model.lists, ())
            )
        rows = self._reader.read(frame)
        if rows.errors:
            raise InputError(_describe_first(rows.errors, "that cannot be scored"))
        for notice in rows.warnings:
            warnings.warn(notice, stacklevel=4)
        return Applicants(rows.matrix, lists=rows.lists)


def _terms(reader: TermReader, frame: pl.DataFrame) -> list[int]:
    if frame.is_empty():
        return []
    rows = FrameReader(InputSchema(fields=(reader.field,))).read(frame)
    cells = rows.matrix[:, 0].tolist()
    wrong = rows.errors or [row for row, cell in enumerate(cells) if not reader.is_a_term(cell)]
    if wrong:
        faults = dict.fromkeys(wrong, f"{A_TERM}.")
        raise InputError(_describe_first(faults, f"with no term in {reader.field.name!r}"))
    return list(map(int, cells))


def _describe_first(by_row: Mapping[int, str], which: str) -> str:
    first = min(by_row)
    return f"Rows {which}: {len(by_row):,}. The first is at position {first}: {by_row[first]}"


def as_html(title: str, table: pl.DataFrame, notes: list[str], digits: int) -> str:
    """Render a table with every row, where a frame's own display would leave out the middle."""
    template = jinja2.Template(_TEMPLATE, autoescape=True, trim_blocks=True)
    return template.render(title=title, table=table, notes=notes, digits=digits)
