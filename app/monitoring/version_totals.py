"""Where a model's evidence is: which versions hold its outcomes, and how old its loans are."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress

import sqlalchemy as sa

from riskplane.app.db.tables import decisions
from riskplane.app.decisions.channels import REAL_TRAFFIC
from riskplane.app.loans.book import cohorts_to_recount
from riskplane.app.loans.cohorts import StoredCohort
from riskplane.app.monitoring import backlog
from riskplane.app.monitoring.answers import DatedLoans, Holding
from riskplane.app.monitoring.summary import DamagedSummary, Figures, reading_stored
from riskplane.app.monitoring.tables import summaries
from riskplane.app.monitoring.window import snapshot
from riskplane.app.registry.policies import definition_in_force


def version_totals(engine: sa.Engine, model: str) -> list[Holding]:
    """Return the all-time totals of each version that has decided anything, newest first."""
    totals: defaultdict[int, Figures] = defaultdict(Counter)
    challengers: defaultdict[int, set[int]] = defaultdict(set)
    # Parsed here, so that one version's damage hides no version. Its own report mends it.
    texts = (column.cast(sa.Text) for column in summaries.c["totals", "breakdown"])
    stored = sa.select(summaries.c.version, *texts).filter_by(model=model, span="all")
    logged = decisions.c["version", "challenger_version", "channel", "defaulted"]
    traffic = sa.select(*logged, backlog.SIGN).where(REAL_TRAFFIC)
    rows = backlog.corrections(traffic, model=model).subquery().c
    pair, net = (rows.version, rows.challenger_version), sa.func.sum(rows.sign)
    counts = net, net.filter(rows.channel == "demo"), net.filter(rows.defaulted.is_not(None))
    with snapshot(engine) as connection:
        summarised = connection.execute(stored).all()
        waiting = connection.execute(sa.select(*pair, *counts).group_by(*pair)).all()
    for version, stored_totals, stored_breakdown in summarised:
        own = totals[version]
        with suppress(DamagedSummary), reading_stored():
            own.update(json.loads(stored_totals))
            breakdown = json.loads(stored_breakdown)
            own.update(decisions=breakdown["unreadable"])
            challengers[version].update(map(int, breakdown["challengers"]))
    for version, challenger, count, demo, outcomes in waiting:
        totals[version].update(decisions=count, demo=demo or 0, outcomes=outcomes or 0)
        challengers[version].update(filter(None, [challenger]))
    return [
        Holding(
            version=version,
            decisions=own["decisions"],
            demo_decisions=own["demo"],
            outcomes=own["outcomes"],
            challengers=sorted(challengers[version], reverse=True),
        )
        for version, own in sorted(totals.items(), reverse=True)
    ]


def dated_loans(
    connection: sa.Connection, model: str, cohorts: Sequence[StoredCohort]
) -> DatedLoans:
    window, bad_days = definition_in_force(connection, model)
    whole = [one.counts for one in cohorts if not one.counts.purged]
    return DatedLoans(
        loans=sum(one.counts.logged for one in cohorts),
        not_scored=sum(one.unscored.logged for one in cohorts),
        performance_window_months=window,
        bad_days=bad_days,
        too_young=sum(counts.too_young(window) for counts in whole),
        lost=sum(counts.lost(window) for counts in whole),
        left_by_purge=sum(one.counts.logged for one in cohorts if one.counts.purged),
        recounting=bool(cohorts_to_recount(connection, model)),
    )
