"""A sample made from a loan history in the caller's own process."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from riskplane.app.ingest.upload import ProfiledTable, profile_table
from riskplane.library.frames import read_data
from riskplane.models.definition import DefaultDefinition, SampleOrigin
from riskplane.models.errors import InputError
from riskplane.models.history.labelling import ApplicationColumns, make_sample
from riskplane.models.history.reading import HistoryColumns


@dataclass(frozen=True)
class Sample:
    """The result of `sample`. Given to `train`, it brings its definition and its counts along."""

    origin: SampleOrigin
    profiled: ProfiledTable = field(repr=False)

    @property
    def counts(self) -> dict[str, int]:
        """What became of each application."""
        return dict(self.origin.counts)

    @property
    def definition(self) -> DefaultDefinition:
        """The definition of default that labelled them."""
        return self.origin.definition

    @property
    def outcome_options(self) -> dict[str, Any]:
        """The options of `train` that say what its outcomes mean."""
        return self.origin.outcome_options

    @property
    def frame(self) -> pl.DataFrame:
        """The bad and the good applications, with a column `defaulted` of 1 and 0."""
        return self.profiled.table.frame

    @property
    def warnings(self) -> list[str]:
        """What to check in the files and in the sample."""
        return self.profiled.profile.warnings


def sample(
    history: Mapping[str, Any], applications: Mapping[str, Any], definition: Mapping[str, int]
) -> Sample:
    """Label applications by what their monthly history shows.

    The arguments are the parts of `POST /samples`, but a frame or a path in `data` takes the place
    of `dataset_id`.

    Raises:
        ValueError: The data or an option cannot be used. The message names the cause.
    """
    for part, given in {"history": history, "applications": applications}.items():
        if "data" not in given:
            raise InputError(f"`{part}` needs `data`: its frame or its file.", field=f"{part}.data")
    columns = HistoryColumns(**_options(history))
    keys, wanted = ApplicationColumns(**_options(applications)), DefaultDefinition(**definition)
    months, applied = read_data(history["data"]), read_data(applications["data"])
    table, origin, warnings = make_sample(months.table, columns, applied.table, keys, wanted)
    # The words among a history's numbers were read after all, and the sample repeats its own notes.
    notes = [*table.notes.values(), *(months.table.notes[name] for name in months.table.unread)]
    of_columns = {text for one in notes for text in one.warnings}
    of_files = [
        text
        for text in months.profile.warnings + applied.profile.warnings
        if text not in of_columns
    ]
    return Sample(origin, profile_table(table, of_files + warnings))


def _options(given: Mapping[str, Any]) -> dict[str, Any]:
    """JSON has only text for keys, but in Python the value 5 is naturally named by the number."""
    return {
        name: {str(key): one for key, one in value.items()} if isinstance(value, Mapping) else value
        for name, value in given.items()
        if name != "data"
    }
