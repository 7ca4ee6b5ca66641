"""The tables that rooms share. A change here needs a migration; a test compares the two."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import JSON, Boolean, Column, Date, Double, ForeignKey, Integer, LargeBinary, Text

metadata = sa.MetaData()

Row = sa.Row[*tuple[Any, ...]]


def now() -> datetime:
    return datetime.now(UTC)


class Timestamp(sa.TypeDecorator[datetime]):
    """A moment in UTC. SQLite keeps no time zone, so it is put back on reading."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


# Only a plain INTEGER key counts up by itself on SQLite, where it has 64 bits anyway.
_SERIAL = sa.BigInteger().with_variant(Integer, "sqlite")


def serial_column() -> Column[int]:
    return Column("seq", _SERIAL, primary_key=True)


def creation_columns() -> tuple[Column[datetime], Column[str]]:
    return (
        Column("created_at", Timestamp, nullable=False, default=now),
        Column("created_by", Text, nullable=False),
    )


def lock_table(name: str) -> sa.Table:
    """Declare the table behind a `Lock`. Its migration inserts the one row."""
    key = Column("id", Integer, primary_key=True, autoincrement=False)
    return sa.Table(name, metadata, key, Column("taken", sa.BigInteger, nullable=False))


def _partial_index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    condition = sa.text(where)
    return sa.Index(
        name, *columns, unique=unique, sqlite_where=condition, postgresql_where=condition
    )


datasets = sa.Table(
    "datasets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text),
    Column("rows", Integer, nullable=False),
    Column("data_hash", Text, nullable=False),
    Column("file_sha256", Text),  # of the file as it was uploaded; early releases kept none
    Column("read_options", JSON(none_as_null=True)),
    Column("profile", JSON, nullable=False),
    Column("spellings", JSON, nullable=False),
    Column("source", Text, nullable=False, server_default="upload"),
    Column("sample", JSON(none_as_null=True)),  # how a loan history labelled it, if one did
    Column("query", JSON(none_as_null=True)),  # the source's name and the SQL, if a query made it
    *creation_columns(),
)

# One Parquet file in pieces, so that no single write holds SQLite's lock for long. The pieces are
# written before their `datasets` row, hence no foreign key.
dataset_pieces = sa.Table(
    "dataset_pieces",
    metadata,
    Column("dataset_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("created_at", Timestamp, nullable=False, default=now),
    Column("content", LargeBinary, nullable=False),
)

models = sa.Table(
    "models",
    metadata,
    Column("name", Text, primary_key=True),
    Column("live_version", Integer),
    Column("challenger_version", Integer),
    Column("policy_version", Integer, nullable=False),
    *creation_columns(),
)

policies = sa.Table(
    "policies",
    metadata,
    Column("model", ForeignKey("models.name"), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("policy", JSON, nullable=False),
    *creation_columns(),
)

# A change to live decisions that waits for a second person, under change control.
proposals = sa.Table(
    "proposals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("model", ForeignKey("models.name"), nullable=False, index=True),
    Column("based_on", Integer, nullable=False),  # the policy version that was in force
    Column("kind", Text, nullable=False, server_default="policy"),
    Column("content", JSON, nullable=False),  # what its kind needs to carry it out
    Column("decision_id", ForeignKey("decisions.id", ondelete="CASCADE"), index=True),
    Column("warnings", JSON, nullable=False),
    Column("reason", Text),
    *creation_columns(),
    Column("status", Text, nullable=False),
    Column("closed_at", Timestamp),
    Column("closed_by", Text),
    Column("closing_reason", Text),
    Column("policy_version", Integer),  # the one that it became
)

jobs = sa.Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("model", Text, nullable=False, index=True),
    Column("dataset_id", Text, nullable=False),
    Column("data_hash", Text, nullable=False),
    Column("file_sha256", Text),  # the data set's, which may be erased
    Column("spec", JSON, nullable=False),
    Column("options", JSON(none_as_null=True)),  # `spec`, with the defaults that then held
    Column("parent", Integer),  # the version that it starts from
    Column("kind", Text, nullable=False, server_default="training"),  # a key of `JOB_KINDS`
    Column("kind_options", JSON(none_as_null=True)),  # the options that only its kind takes
    Column("promote", Boolean, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("error", Text),
    Column("error_code", Text),
    Column("error_field", Text),
    Column("warnings", JSON, nullable=False),
    Column("fit_warnings", JSON(none_as_null=True)),  # those of `warnings` that are not shared
    Column("recommended_version", Integer),
    Column("leaderboard", JSON(none_as_null=True)),
    Column("search", JSON(none_as_null=True)),  # the record of a search for an alternative
    Column("finished_at", Timestamp),
    *creation_columns(),
)

# One algorithm of one job. Its results wait here until the job ends and they become a version.
fits = sa.Table(
    "fits",
    metadata,
    Column("job_id", ForeignKey("jobs.id"), primary_key=True),
    Column("algorithm", Text, primary_key=True),
    Column("position", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("progress", Double, nullable=False),
    Column("error", Text),
    Column("error_code", Text),
    Column("error_field", Text),
    Column("worker", Text),
    Column("model_file", LargeBinary),  # what an import reads
    Column("job_warnings", JSON(none_as_null=True)),
    Column("input_schema", JSON(none_as_null=True)),
    Column("report", JSON(none_as_null=True)),
    Column("artifact_sha256", Text),
    Column("artifact", LargeBinary),
    Column("evidence", LargeBinary),  # the validation set
    Column("workings", LargeBinary),  # the out-of-fold predictions
)

versions = sa.Table(
    "versions",
    metadata,
    Column("model", ForeignKey("models.name"), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("job_id", ForeignKey("jobs.id"), nullable=False),
    Column("algorithm", Text, nullable=False),
    *creation_columns(),
    Column("monotone", Boolean, nullable=False, server_default=sa.false()),
    Column("metrics", JSON, nullable=False),
    Column("definition", JSON(none_as_null=True)),  # of default, if it was stated
    Column("input_schema", JSON, nullable=False),
    Column("report", JSON, nullable=False),
    Column("artifact_sha256", Text, nullable=False),
    Column("artifact", LargeBinary, nullable=False),
    Column("evidence", LargeBinary, nullable=False),  # the validation set
    sa.UniqueConstraint("job_id", "algorithm", name="one_version_a_fit"),
)

workers = sa.Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("host", Text, nullable=False),
    Column("seen_at", Timestamp),  # null once it has stopped in good order
)

# Literal text, because SQLite uses a partial index only for a query that repeats its condition.
AWAITING_REVIEW = sa.text("decision = 'refer' AND reviewed_decision IS NULL")


def _amendable() -> tuple[Column[Any], ...]:
    """Return the columns of a decision that may change after it is logged, through `amend`."""
    return (
        Column("defaulted", Boolean),  # for a dated loan: within the performance window
        Column("challenger_pd", Double),
        Column("challenger_decision", Text),
        Column("challenger_answer", Text),  # JSON; null until the worker has scored it
        Column("reviewed_decision", Text),  # a person's, which is then the final one
        Column("review", Text),  # JSON
        Column("taken_on", Date),  # the day of its booking, if the offer was taken
        Column("loan_number", Text),  # what its booking calls the loan
        Column("offer_taken", Text),  # `request` or `counteroffer`, by a booking or an outcome
    )


AMENDABLE = tuple(column.name for column in _amendable())

decisions = sa.Table(
    "decisions",
    metadata,
    serial_column(),
    Column("id", Text, nullable=False),
    Column("created_at", Timestamp, nullable=False),
    Column("model", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("policy_version", Integer, nullable=False),
    Column("caller", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("reference", Text),
    Column("idempotency_key", Text),
    Column("request_hash", Text),
    Column("position", Integer, nullable=False),  # in its batch
    Column("probability_of_default", Double),
    Column("score", Double, nullable=False),
    Column("grade", Text, nullable=False),
    Column("decision", Text),
    Column("arm", Text),  # of its policy's experiment
    Column("counteroffer_pd", Double),  # null unless a decline came with a counter-offer
    Column("log_odds", LargeBinary, nullable=False),  # little-endian float64, one an output
    Column("inputs", LargeBinary, nullable=False),  # its row of the field matrix, likewise
    Column("applicant", Text, nullable=False),  # JSON, of what `inputs` cannot give back
    Column("answer", Text, nullable=False),  # JSON, of its fields that have no column
    Column("challenger_version", Integer),
    # The rules that chose its reasons, which a replay must follow.
    Column("reasons_edition", Integer, nullable=False, server_default="1"),
    Column("summarised", Boolean, nullable=False, server_default=sa.false()),  # by monitoring
    *_amendable(),
    # Before revision 0013, a column called `reference` could be logged as part of the applicant.
    Column("applicants_reference", Text),
    sa.Index("decisions_by_id", "id", unique=True),
    sa.Index("decisions_by_model", "model", "seq"),
    _partial_index("decisions_by_reference", "reference", where="reference IS NOT NULL"),
    _partial_index(
        "decisions_by_applicants_reference",
        "applicants_reference",
        where="applicants_reference IS NOT NULL",
    ),
    _partial_index(
        "decisions_by_loan_number",
        *("loan_number", "model"),
        where="loan_number IS NOT NULL",
        unique=True,
    ),
    _partial_index(
        "decisions_by_idempotency_key",
        *("caller", "idempotency_key", "position"),
        where="idempotency_key IS NOT NULL",
        unique=True,
    ),
    _partial_index(
        "decisions_awaiting_challenger",
        "seq",
        where="challenger_version IS NOT NULL AND challenger_answer IS NULL",
    ),
    # With every column that counting the queue reads, so that it need not open the rows.
    _partial_index(
        "decisions_awaiting_review",
        *("seq", "model", "channel", "created_at", "decision", "reviewed_decision"),
        where=AWAITING_REVIEW.text,
    ),
    sqlite_autoincrement=True,  # or an erased decision's `seq` would pass to the next
)

LATEST_DECISION = sa.func.coalesce(decisions.c.reviewed_decision, decisions.c.decision)
"""A person's, or else the engine's. It is `refer` only while a case waits."""

# The values that a decision had before a change. They go when it is erased.
decision_changes = sa.Table(
    "decision_changes",
    metadata,
    serial_column(),
    Column(
        "decision_seq", _SERIAL, ForeignKey("decisions.seq", ondelete="CASCADE"), nullable=False
    ),
    Column("model", Text, nullable=False),
    Column("version", Integer, nullable=False),
    *_amendable(),
    sa.Index("changes_by_decision", "decision_seq", "seq"),
    sa.Index("changes_by_version", "model", "version", "decision_seq"),
)

log_lock = lock_table("log_lock")


def _standing() -> tuple[Column[Any], ...]:
    return (
        Column("booked_on", Date),
        Column("observed_on", Date),
        Column("has_defaulted", Boolean, nullable=False),
        Column("defaulted_on", Date),
        Column("closed_on", Date),
    )


# A loan, with the standing that follows from its observations and its last correction.
loans = sa.Table(
    "loans",
    metadata,
    Column("seq", _SERIAL, primary_key=True, autoincrement=False),
    Column("decision_seq", _SERIAL, ForeignKey("decisions.seq", ondelete="CASCADE")),
    Column("model", Text, nullable=False),
    Column("cohort", Date),  # the first day of the month of booking, if it is in a vintage
    *_standing(),
    Column("undated_at", Timestamp),  # when it was last reported with no dates
    Column("first_seen_on", Date),  # if it is reported monthly
    Column("bad_on", Date),  # when it was first seen in default by its cohort's `bad_days`
    # A loan with no decision is known by its `loan` or, failing that, its reference.
    Column("name", Text),
    Column("reference", Text),
    _partial_index("loans_by_name", "name", "model", where="name IS NOT NULL", unique=True),
    _partial_index("loans_by_reference", "reference", where="reference IS NOT NULL"),
    sa.Index("loans_by_decision", "decision_seq", unique=True),
    sa.Index("loans_by_cohort", "model", "cohort", "seq"),
)

# What was reported of a loan as of one day. Reports with no such day share the row of 0001-01-01.
loan_observations = sa.Table(
    "loan_observations",
    metadata,
    Column("loan_seq", _SERIAL, ForeignKey("loans.seq", ondelete="CASCADE"), primary_key=True),
    Column("observed_on", Date, primary_key=True),
    Column("booked_on", Date),
    Column("has_defaulted", Boolean, nullable=False),
    Column("defaulted_on", Date),
    Column("status", Text),
    Column("superseded", Boolean, nullable=False),  # by a correction
    Column("days_past_due", Integer),
    Column("cents", sa.BigInteger),  # its balance
    sqlite_with_rowid=False,
)

# The standing that a correction gave a loan. Its later observations build on the last of these.
loan_corrections = sa.Table(
    "loan_corrections",
    metadata,
    serial_column(),
    Column(
        "loan_seq", _SERIAL, ForeignKey("loans.seq", ondelete="CASCADE"), nullable=False, index=True
    ),
    Column("created_at", Timestamp, nullable=False, default=now),
    *_standing(),
)

# The loans, counted by month of booking.
loan_cohorts = sa.Table(
    "loan_cohorts",
    metadata,
    Column("model", Text, primary_key=True),
    Column("cohort", Date, primary_key=True),
    Column("counts", Text),  # JSON; null until they have been counted from the loans
    Column("window_months", Integer),  # the one that its loans' outcomes follow
    Column("recount_after", sa.BigInteger),  # later loans may have outcomes that are out of date
    Column("unscored", Text),  # JSON, as `counts`, of the loans that have no decision
    Column("bad_days", Integer),  # the one that its loans' `bad_on` follows
)

# The loans' months, counted by their state of arrears then and a month earlier.
loan_months = sa.Table(
    "loan_months",
    metadata,
    Column("model", Text, primary_key=True),
    Column("cohort", Date, primary_key=True),
    Column("month", Date, primary_key=True),
    Column("earlier_state", Integer, primary_key=True),
    Column("state", Integer, primary_key=True),
    Column("loans", sa.BigInteger, nullable=False),
    Column("cents", sa.BigInteger, nullable=False),
    Column("earlier_cents", sa.BigInteger, nullable=False),
    Column("new_loans", sa.BigInteger, nullable=False),  # those in their first reported month
    Column("write_offs", sa.BigInteger, nullable=False),
    Column("loss_cents", sa.BigInteger, nullable=False),
    Column("unvalued", sa.BigInteger, nullable=False),  # write-offs with no known balance
    sqlite_with_rowid=False,
)

# How a model's servicing extract is read: which column is which, and what its statuses mean.
extract_layouts = sa.Table(
    "extract_layouts",
    metadata,
    Column("model", Text, ForeignKey("models.name"), primary_key=True),
    Column("layout", JSON, nullable=False),
)

# How many decisions each erasure took, so that an extract may still list as many unknown loans.
erased_counts = sa.Table(
    "erased_counts",
    metadata,
    serial_column(),
    Column("model", Text, nullable=False),
    Column("caller", Text, nullable=False),
    Column("decisions", Integer, nullable=False),
)

# A row for each erasure whose copies may still be in SQLite's files.
pending_scrubs = sa.Table("pending_scrubs", metadata, serial_column())

# Which decisions a data set was made of, so that an erasure can name it.
logged_datasets = sa.Table(
    "logged_datasets",
    metadata,
    Column("dataset_id", ForeignKey("datasets.id", ondelete="CASCADE"), primary_key=True),
    Column("model", Text, nullable=False),
    Column("declined_id", Text),  # the data set of declined applicants that was made with it
    Column("has_outcomes", Boolean, nullable=False),
    Column("window_months", Integer),  # the one that labelled its dated loans, if it is known
    Column("bad_days", Integer),  # likewise
    Column("members", LargeBinary, nullable=False),  # their `seq`s, as steps in a compressed array
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("owner", Text),  # without one, the key is a person of its own
    Column("expires_at", Timestamp),
    Column("revoked_at", Timestamp),
    *creation_columns(),
    _partial_index("api_keys_by_name", "name", where="revoked_at IS NULL", unique=True),
)

# Each name under which someone has come in by the company's sign-in.
people = sa.Table(
    "people",
    metadata,
    Column("name", Text, primary_key=True),
    Column("subject", Text, nullable=False),  # the provider's lasting id, with its issuer
    Column("claimed_name", Text, nullable=False),  # `name` differs if this one was taken
)

# Each company sign-in that has started a session, so that it cannot start another.
spent_sign_ins = sa.Table(
    "spent_sign_ins",
    metadata,
    Column("state", Text, primary_key=True),
    Column("created_at", Timestamp, nullable=False, default=now),
)

sessions = sa.Table(
    "sessions",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("key_sha256", ForeignKey("api_keys.sha256")),
    Column("person", Text),  # with `roles`, for a session that has no key
    Column("roles", JSON(none_as_null=True)),
    Column("expires_at", Timestamp, nullable=False),
)

# The forms that were sent in the last day, so that each acts once.
form_submissions = sa.Table(
    "form_submissions",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("created_at", Timestamp, nullable=False, default=now),
    Column("seen_at", Timestamp, nullable=False, default=now),  # its process's last heartbeat
    Column("place", Text),  # the page that it led to; null while it is being worked on
    Column("message", Text),
    Column("tone", Text),
)

audit_events = sa.Table(
    "audit_events",
    metadata,
    serial_column(),
    Column("at", Timestamp, nullable=False, default=now),
    Column("actor", Text, nullable=False),
    Column("key", Text),  # the name of the one that the actor used
    Column("action", Text, nullable=False),
    Column("model", Text, index=True),
    Column("reason", Text),
    Column("details", JSON, nullable=False),
)
