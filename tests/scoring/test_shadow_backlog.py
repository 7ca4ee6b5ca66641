"""Shadow scoring works through the log in pieces of bounded size."""

import json

from riskplane.app.decisions.writing import commit
from riskplane.app.scoring.challenger import score_in_shadow
from tests.monitoring.book import Book


def test_large_applicants_are_shadowed_a_few_at_a_time_and_none_is_missed(engine):
    book = Book(engine)
    book.add_challenger()
    padding = {"sex": "x" * 900_000}
    entries = book.entries(12)
    large = [json.dumps(json.loads(applicant) | padding) for applicant in entries["applicant"]]
    commit(engine, entries | {"applicant": large})

    assert score_in_shadow(engine, book.scorers)
    assert book.log()["challenger_pd"].count() == 5

    book.shadow()
    assert book.log()["challenger_pd"].count() == 12
