"""Joining a table of records onto a data set, as a column of lists."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from riskplane.app.common.errors import Conflict, Invalid, Unavailable
from riskplane.app.common.limits import Limits
from riskplane.app.common.request_values import LONGEST_LABEL, Label
from riskplane.app.datasets.store import Dataset, get_dataset, load_table, store_dataset
from riskplane.app.ingest.names import find_column
from riskplane.app.ingest.notices import counted
from riskplane.app.ingest.upload import profile_table
from riskplane.app.settings import Settings
from riskplane.app.tasks.calls import call_in_child
from riskplane.models.fields.contract import LARGEST_EXACT
from riskplane.models.history.columns import in_one_case, with_its_words
from riskplane.models.parsing.nesting import MOST_FIELDS, MOST_RECORDS
from riskplane.models.parsing.spelling import RecordField, Spelling
from riskplane.models.parsing.table import ReadingNotes, Table, as_lists
from riskplane.models.sampling.labels import as_text
from riskplane.models.wording import listed, suggestion

_KEYS_NAMED = 3
_PLAIN_NUMBER = r"^-?\d+(\.\d+)?$"
_READ_AS_TEXT = "Upload both files again, with the key set to text under `kinds`."


class Join(BaseModel, extra="forbid", validate_by_name=True):
    dataset_id: Label = Field(description="The data set of records, such as trade lines.")
    on: Label = Field(description="The column that says whose each row and each record is.")
    records_on: Label | None = Field(None, description="Its name among the records, if another.")
    list_name: Label = Field(alias="as", description="The name of the new column of lists.")
    name: Label | None = Field(None, description="The new data set's name.")


def join_datasets(
    engine: sa.Engine, settings: Settings, dataset_id: str, join: Join, actor: str
) -> Dataset:
    """Store a copy of a data set in which each row has the list of the records with its key."""
    with engine.connect() as connection:
        ours, theirs = (get_dataset(connection, one) for one in (dataset_id, join.dataset_id))
    _check(ours, theirs, join)
    join = join.model_copy(update={"records_on": _key_of_records(ours, theirs, join)})
    arguments = engine, ours, join, settings.file_limits, actor
    if ours.is_small and theirs.is_small:
        return _store(*arguments)
    failure = Unavailable("The data sets could not be joined")
    return call_in_child(_store, *arguments, failure=failure, **settings.file_allowances)


def _check(ours: Dataset, theirs: Dataset, join: Join) -> None:
    if ours.is_of_the_log or theirs.is_of_the_log:
        raise Conflict(
            "A data set made of the log cannot be joined, since erasing an applicant would not "
            "reach the copy. Send the lists with the applicants, and the log keeps them."
        )
    if ours.sample and ours.sample.history.get("dataset_id") == theirs.id:
        cause = "That history gave the sample its outcomes, so nothing in it may be a field."
        raise Invalid(cause, field="dataset_id")
    name = join.list_name
    if taken := [one.name for one in ours.columns if f"{one.name}.".startswith(f"{name}.")]:
        raise Invalid(f"`as`: the data set has a column {listed(taken[:1])} already.", field="as")
    if nested := [one.name for one in theirs.columns if one.kind == "list"]:
        cause = f"The records have a list of their own, {listed(nested)}, and a list cannot."
        raise Invalid(cause, field="dataset_id")
    if len(theirs.columns) > MOST_FIELDS:
        cause = f"The records have {len(theirs.columns):,} fields, and the limit is {MOST_FIELDS}."
        raise Invalid(cause, field="dataset_id")


def _key_of_records(ours: Dataset, theirs: Dataset, join: Join) -> str:
    keys = [one.name for one in ours.columns if one.kind != "list"]
    if join.on not in keys:
        hint = suggestion(join.on, keys)
        raise Invalid(f"`on`: the data set has no key {listed([join.on])}.{hint}", field="on")
    wanted, names = join.records_on or join.on, [one.name for one in theirs.columns]
    if (found := find_column(wanted, names)) is None:
        raise Invalid(
            f"The records have no column {listed([wanted])}. They have {listed(names)}: name "
            "theirs in `records_on`.",
            field="records_on" if join.records_on else "on",
        )
    return found


def _store(engine: sa.Engine, ours: Dataset, join: Join, limits: Limits, actor: str) -> Dataset:
    with engine.connect() as connection:
        table, records = (load_table(connection, one) for one in (ours.id, join.dataset_id))
    joined, warnings = _joined(table, records, join, limits)
    suffix = f" with {join.list_name}"
    name = join.name or ((ours.name or "A data set") + suffix)[-LONGEST_LABEL:]
    return store_dataset(engine, profile_table(joined, warnings), name, actor, "join", ours.sample)


def _joined(table: Table, records: Table, join: Join, limits: Limits) -> tuple[Table, list[str]]:
    assert join.records_on
    given, theirs_given = with_its_words(table, join.on), with_its_words(records, join.records_on)
    ours, theirs = _comparable(given, theirs_given)
    owned = theirs.to_frame("key").with_row_index("at").drop_nulls().group_by("key").agg("at")
    positions = ours.to_frame("key").join(owned, "key", "left", maintain_order="left")["at"]
    counts = positions.list.len().cast(pl.Int64).fill_null(0)
    if not counts.sum():
        raise Invalid(
            f"No value of {listed([join.on])} matches. The data set has {_some(given)}, and the "
            f"records have {_some(theirs_given)}.",
            field="on",
        )
    if (longest := counts.arg_max()) is not None and counts[longest] > MOST_RECORDS:
        raise Invalid(
            f"{listed([join.on])} {_some(given[longest : longest + 1])} has {counts[longest]:,} "
            f"records, and a list's limit is {MOST_RECORDS:,}.",
            field="dataset_id",
        )
    limits.check_shape(int(counts.sum()), records.frame.width)
    limits.check_shape(table.frame.height, table.frame.width + 1)
    flat = records.frame[positions.explode(empty_as_null=False, keep_nulls=False)]
    lists = as_lists(flat.to_struct(), counts.scatter(given.is_null().arg_true(), None))
    name = join.list_name
    fields = (
        RecordField.model_validate(
            {"name": own, "kind": kind, "spelling": records.spellings.get(own, Spelling())}
        )
        for own, kind in records.kinds.items()
    )
    notes = ReadingNotes(
        warnings=[
            f"In {listed([name])}: {text}"
            for own in records.notes.values()
            for text in own.warnings
        ],
        unread_cells=sum(own.unread_cells for own in records.notes.values()),
    )
    joined = replace(
        table,
        frame=table.frame.hstack([lists.alias(name)]),
        kinds={**table.kinds, name: "list"},
        spellings={**table.spellings, name: Spelling(fields=tuple(fields))},
        notes={**table.notes, name: notes},
    )
    unowned = theirs_given.filter(~theirs.is_in(ours.drop_nulls().implode()).fill_null(False))
    return joined, list(_warnings(join, given, given.filter(counts == 0), unowned))


def _comparable(ours: pl.Series, theirs: pl.Series) -> tuple[pl.Series, ...]:
    """Each file was read alone, so the key 007 may be a text in one and a number in the other."""
    for keys in (ours, theirs):
        if keys.dtype == pl.Float64 and (keys.abs() >= LARGEST_EXACT).any():
            cause = "Some keys were read as numbers, and are too long to have kept their digits."
            raise Invalid(f"{cause} {_READ_AS_TEXT}", field="on")
    if {ours.dtype, theirs.dtype} == {pl.Float64, pl.String}:
        return _as_numbers(ours, theirs), _as_numbers(theirs, ours)
    if ours.dtype != theirs.dtype:
        ours, theirs = as_text(ours), as_text(theirs)
    return in_one_case(ours, theirs)


def _as_numbers(keys: pl.Series, others: pl.Series) -> pl.Series:
    """Read texts as the numbers that the other file has, unless two would then share records."""
    if keys.dtype == pl.Float64:
        return keys
    numbers = keys.str.extract(_PLAIN_NUMBER, 0).cast(pl.Float64, strict=False)
    pairs = pl.DataFrame({"key": keys, "number": numbers}).unique(maintain_order=True)
    is_shared = pairs["number"].is_duplicated() & pairs["number"].is_in(others.implode())
    if len(alike := pairs["key"].filter(is_shared)):
        cause = f"The other file has numbers for keys, which cannot tell apart {_some(alike)}."
        raise Invalid(f"{cause} {_READ_AS_TEXT}", field="on")
    return numbers


def _warnings(join: Join, keys: pl.Series, alone: pl.Series, unowned: pl.Series) -> Iterator[str]:
    key, name = listed([join.on]), listed([join.list_name])
    if len(alone := alone.drop_nulls()):
        rows = counted(len(alone), "row")
        yield f"{name} is an empty list in {rows}, whose {key} no record has: {_some(alone)}."
    if blanks := keys.null_count():
        yield f"{name} is null in {counted(blanks, 'row')}, whose {key} is missing."
    if len(unowned):
        records = counted(len(unowned), "record")
        yield f"Left out {records} whose {key} matches no row: {_some(unowned)}."
    if keys.drop_nulls().is_duplicated().any():
        yield (
            f"Rows with the same {key} have the same list. A filter on dates keeps out the "
            "records that came after an application."
        )


def _some(keys: pl.Series) -> str:
    distinct = keys.drop_nulls().unique(maintain_order=True)
    more = " and others" * (len(distinct) > _KEYS_NAMED)
    return listed(as_text(distinct.head(_KEYS_NAMED))) + more or "only blanks"
