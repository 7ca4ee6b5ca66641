"""The form that says how to read a loan history, and the charts of its analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from riskplane.app.common.errors import Invalid
from riskplane.app.datasets.store import Dataset, get_dataset, load_table
from riskplane.app.ingest.names import name_key
from riskplane.app.ingest.upload import ColumnProfile
from riskplane.app.web.dashboard.charts import Axis, Chart, Series
from riskplane.app.web.dashboard.forms import Form
from riskplane.models.definition import DefaultDefinition
from riskplane.models.history.analysis import Maturity
from riskplane.models.history.columns import with_its_words
from riskplane.models.history.reading import HistoryColumns, as_days
from riskplane.models.sampling.labels import as_text
from riskplane.models.wording import listed

LABELS = {
    "loan_column": "Loan",
    "period_column": "Month",
    "arrears_column": "Arrears",
    "balance_column": "Balance",
    "status_column": "Status",
    "arrears_values": "It means",
    "status_values": "It means",
    "applications": "Applications",
    "booked_column": "Booked on",
}
_COLUMN_OPTIONS = [option for option in HistoryColumns.model_fields if option.endswith("_column")]
# So few numbers may be buckets, such as 0 to 5, which must not be taken for days unasked.
_FEW_NUMBERS = 15
_MOST_WORDS = 100
_BOOKED_AS = "booked_month"


@dataclass(frozen=True)
class Values:
    """The values of a column whose meanings the form asks for."""

    column: str
    controls: dict[str, str]
    """Each value's control. Its name holds the column's position, so no answer outlives that."""
    others_are_days: bool = False


@dataclass(frozen=True)
class HistoryForm:
    """The form grows as it is answered: columns, then their values and the applications' key."""

    engine: sa.Engine
    dataset: Dataset
    form: Form

    @cached_property
    def applications(self) -> Dataset | None:
        if not (dataset_id := self.form.text("applications")):
            return None
        with self.engine.connect() as connection:
            return get_dataset(connection, dataset_id)

    @cached_property
    def arrears(self) -> Values | None:
        return self._values("arrears_column")

    @cached_property
    def statuses(self) -> Values | None:
        return self._values("status_column")

    @property
    def likely_key(self) -> int | str:
        """The position of the applications' column that is named like the history's key."""
        ours = [name_key(one.name) for one in self._chosen("loan_column")]
        theirs = self.applications.columns if self.applications else []
        return next((at for at, one in enumerate(theirs) if name_key(one.name) in ours), "")

    @property
    def is_for_curves(self) -> bool:
        if not self.applications:
            return False
        return bool(self.form.filled(f"term.{self.applications.id}", "horizon_months"))

    @property
    def is_answered(self) -> bool:
        """Whether the page has shown every question that the answers so far lead to."""
        controls = ["arrears_column"]
        for values in filter(None, (self.arrears, self.statuses)):
            controls += values.controls.values()
        if self.applications:
            controls.append(f"key.{self.applications.id}")
        return all(map(self.form.texts, controls))

    @property
    def answers(self) -> list[tuple[str, str]]:
        """What a link or another form must repeat, besides the definition of default."""
        of_applications = ("applications", "key.", "booked.", "term.", "horizon_months")
        own = (*_COLUMN_OPTIONS, "means.", *of_applications)
        return [(name, text) for name, text in self.form.fields if name.startswith(own)]

    def request(self) -> dict[str, Any]:
        """Return the body of an analysis, which is also that of a sample."""
        history: dict[str, Any] = {"dataset_id": self.dataset.id}
        history |= {key: one.name for key in _COLUMN_OPTIONS for one in self._chosen(key)}
        if self.arrears:
            history["arrears_values"] = self._meanings(self.arrears)
            history["numbers_are_days"] = self.arrears.others_are_days
        if self.statuses:
            history["status_values"] = self._meanings(self.statuses)
        request = {"history": history}
        if self.applications:
            request["applications"] = self._application_columns(self.applications)
        if definition := self.form.filled(*DefaultDefinition.model_fields):
            request["definition"] = definition
        return request

    def _chosen(self, option: str) -> list[ColumnProfile]:
        return self.form.chosen(option, self.dataset.columns)

    def _values(self, option: str) -> Values | None:
        if not (chosen := self._chosen(option)):
            return None
        column, is_arrears = chosen[0], option == "arrears_column"
        with self.engine.connect() as connection:
            table = load_table(connection, self.dataset.id, [column.name])
        cells = with_its_words(table, column.name)
        texts = as_text(cells.drop_nulls().unique().sort().head(10_000)).to_list()
        words = [text for text in texts if as_days(text) is None]
        are_days = is_arrears and len(texts) - len(words) > _FEW_NUMBERS
        if len(asked := words if are_days else texts) > _MOST_WORDS:
            raise Invalid(
                f"`{option}` {listed([column.name])} has too many different values, such as "
                f"{listed(asked[:3])}. Is it the right column?"
            )
        prefix = f"means.{option}.{self.form.text(option)}"
        return Values(
            column.name, {text: f"{prefix}.{at}" for at, text in enumerate(asked)}, are_days
        )

    def _meanings(self, values: Values) -> dict[str, str | None]:
        meanings = {value: self.form.text(control) for value, control in values.controls.items()}
        if blank := [value for value, meaning in meanings.items() if not meaning]:
            raise Invalid(f"Say what {listed(blank)} means in {listed([values.column])}.")
        return {value: None if one == "unknown" else one for value, one in meanings.items()}

    def _application_columns(self, applications: Dataset) -> dict[str, str]:
        names, options = [one.name for one in applications.columns], {"dataset_id": applications.id}
        controls = {"loan_column": "key", "booked_column": "booked", "term_column": "term"}
        for option, control in controls.items():
            for name in self.form.chosen(f"{control}.{applications.id}", names):
                options[option] = name
        if horizon := self.form.text("horizon_months"):
            options["horizon_months"] = horizon
        if "booked_column" not in options:
            options["booked_as"] = _BOOKED_AS + "_in_history" * (_BOOKED_AS in names)
        return options


def maturity_charts(maturity: Sequence[Maturity]) -> list[Chart]:
    def chart(title: str, figure: str) -> Chart:
        series = [
            Series(f"{one.bad_days} days", list(enumerate(getattr(one, figure))), tone)
            for tone, one in enumerate(maturity)
            if one.bad_loans[-1]
        ]
        heights = [height for one in series for _, height in one.points]
        x = Axis.covering("Months since booking", (0, max(len(maturity[0].bad_loans) - 1, 5)))
        return Chart(title, x, Axis.covering("", (0, *heights), "%"), series)

    return [
        chart("Loans that have gone bad", "cumulative_default_rate"),
        chart("Share of all bad loans that had shown", "share_of_bad"),
    ]
