"""A weighted figure never stands beside a count without a word of why they differ."""

import numpy as np

from riskplane.app.db.tables import jobs
from tests.dashboard.pages import Page
from tests.support.loans import store_version
from tests.training.tables import fitted, is_bad, loans

LOANS = loans(300)
PAGES = ("/ui/models/weighed/versions/1", "/models/weighed/versions/1/report")


def shown(engine, api, frame, **options):
    """The version as the API gives it, and the text of its page and of its report."""
    store_version(engine, "weighed", fitted(frame, "scorecard", **options))
    with engine.begin() as connection:
        connection.execute(jobs.update().values(spec=options))
    return api.get("/models/weighed/versions/1").json(), [Page(api.get(a)).text for a in PAGES]


def test_a_stated_population_rate_is_told_from_the_tables_own(sqlite, api):
    version, pages = shown(sqlite, api, LOANS, population_default_rate=0.05)
    defaults = is_bad(LOANS).sum()
    for text in pages:
        assert f"5.0% is weighted. As counted, {defaults} of 300 validation rows defaulted" in text
        assert "default rates are weighted to the true default rate of 5.0%" in text
    assert version["metrics"]["weighted"] is True
    assert "to the stated true rate of 5%" in version["validation"]["sentence"]


def test_weights_that_leave_the_default_rate_as_it_is_get_no_note(sqlite, api):
    frame = LOANS.with_columns(exposure=np.where(is_bad(LOANS), 1.5001, 1.5))
    version, pages = shown(sqlite, api, frame, weight_column="exposure")
    assert version["metrics"]["weighted"] and not any("As counted" in text for text in pages)


def test_sums_of_weights_are_not_called_rows(sqlite, api):
    frame = LOANS.with_columns(exposure=np.where(is_bad(LOANS), 0.5, 2.5))
    version, pages = shown(sqlite, api, frame, weight_column="exposure")
    for text in pages:
        assert "Bin Weight Defaulted" in text and "Bin Rows" not in text
    assert "weighted by 'exposure'" in version["validation"]["sentence"]


def test_a_table_without_weights_is_not_said_to_have_any(sqlite, api):
    version, pages = shown(sqlite, api, LOANS)
    assert not any("weighted" in text for text in pages)
    assert version["metrics"]["weighted"] is False
