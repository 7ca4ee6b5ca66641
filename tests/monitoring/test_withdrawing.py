"""Changing logged decisions works whatever state their summaries are in, and however many."""

import sqlalchemy as sa

from riskplane.app.decisions.writing import commit
from riskplane.app.erasure.erasing import erase_applicant
from riskplane.app.monitoring.tables import summaries
from tests.monitoring.book import Book


def test_a_damaged_summary_does_not_stall_the_challenger_and_is_rebuilt(engine):
    book = Book(engine)
    book.add_challenger()
    book.score(20, days=3)
    book.shadow()
    book.score(10)
    book.catch_up()
    with engine.begin() as connection:
        connection.execute(summaries.update().values(arrays=b"x"))

    book.shadow()
    book.catch_up()

    [pair] = book.report().challengers
    assert (book.report().decisions, pair.decisions, pair.waiting) == (30, 30, 0)


def test_a_reference_that_a_whole_file_shares_is_erased_in_bounded_statements(sqlite):
    book = Book(sqlite)
    commit(sqlite, book.entries(1_200) | {"reference": ["north"] * 1_200})
    book.score(3)
    book.catch_up()
    sizes = []  # PostgreSQL takes at most 65,535 values in a statement

    @sa.event.listens_for(sqlite, "before_cursor_execute")
    def measure(_connection, _cursor, _statement, values, _context, is_one_for_each_row):
        sizes.append(len(values[0] if is_one_for_each_row else values))

    assert erase_applicant(sqlite, "test", reference="north").erased == 1_200
    assert max(sizes) < 1_000
    assert book.report().decisions == 3
