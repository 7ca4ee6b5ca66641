"""The monitoring report, and its one-line form."""

from datetime import date, timedelta

import sqlalchemy as sa

from riskplane.app.common.errors import DATABASE_DOWN, Invalid, database_fault
from riskplane.app.db.tables import decisions, now, versions
from riskplane.app.decisions.grades import best_first, common_scale
from riskplane.app.loans.book import recount
from riskplane.app.loans.cohorts import read_cohorts
from riskplane.app.monitoring.aggregation import log_damage
from riskplane.app.monitoring.alerts import alerts
from riskplane.app.monitoring.answers import (
    Alert,
    Assessment,
    Comparison,
    Contender,
    Day,
    GradeShare,
    Health,
    Report,
)
from riskplane.app.monitoring.borrowed import borrowed_drift
from riskplane.app.monitoring.figures import contender_rates, traffic, version_reviews
from riskplane.app.monitoring.performance import performance, performance_of_rows
from riskplane.app.monitoring.segments import every_split, segment_alerts
from riskplane.app.monitoring.summary import Summary
from riskplane.app.monitoring.version_totals import dated_loans, version_totals
from riskplane.app.monitoring.vintages import latest_alerts
from riskplane.app.monitoring.window import Months, read_window, snapshot
from riskplane.app.registry.policies import get_policy
from riskplane.app.registry.versions import ModelState, Version, get_model, get_version
from riskplane.models.arrays import Floats
from riskplane.models.metrics.backtests import concentration
from riskplane.models.metrics.ranking import auc_comparison
from riskplane.models.metrics.results import ratio
from riskplane.models.policy import Policy

RECENT_DAYS = 30


def report(
    engine: sa.Engine,
    name: str,
    version: int | None = None,
    since: date | None = None,
    until: date | None = None,
) -> Report:
    """Report on a version's decisions from `since` to `until`, both included, as days in UTC."""
    if since and until and since > until:
        raise Invalid(f"`since` ({since}) is after `until` ({until}).", field="since")
    with engine.connect() as connection:
        watched = get_version(connection, name, version or _usual_version(connection, name))
        model, policy = get_model(connection, name), get_policy(connection, name).policy
    recount(engine, model=name)
    with snapshot(engine) as connection:  # first, so that a recount that ends meanwhile still shows
        cohorts = read_cohorts(connection, name)
        dated = dated_loans(connection, name, cohorts)
    summary, days = read_window(engine, watched, since, until, by_day=True)
    totals = summary.totals
    with engine.connect() as connection:
        realised = performance(connection, watched, summary)
        scale = common_scale(connection, watched, summary.grades)
        borrowed = borrowed_drift(connection, summary.borrowed, policy.scale)
    grades = scale or best_first(watched, summary.grades)
    stability = watched.output.stability(watched.report.reference, summary.bins, policy.scale)
    counts = [summary.grades[g]["decisions"] if g in summary.grades else 0 for g in grades]
    is_present = until is None and watched.version == model.live_version
    cohort_alerts = latest_alerts(cohorts) if is_present else []
    months = Months(version=watched.version, since=since, until=until)
    by_segment = segment_alerts(every_split(engine, name, months)) if realised else []
    challengers = sorted(map(int, summary.challengers), reverse=True)
    found = alerts(stability, realised, summary.unreadable, by_segment, borrowed)
    return Report(
        **traffic(totals),
        model=name,
        version=watched.version,
        since=since,
        until=until,
        alerts=[*cohort_alerts, *found],
        score=stability.score,
        fields=stability.fields,
        borrowed=borrowed,
        days=[Day(day=day, **traffic(days[day])) for day in sorted(days)],
        grades=[
            GradeShare(**band._asdict(), decisions=n, share=ratio(n, totals["decisions"]) or 0)
            for band, n in zip(grades, counts, strict=True)
        ],
        concentration=concentration(counts) if scale else None,
        performance=realised,
        challengers=[_compare(summary, model, watched, one) for one in challengers],
        reviews=version_reviews(totals, watched.output),
        versions=version_totals(engine, name),
        dated_loans=dated,
    )


def assess(
    connection: sa.Connection,
    version: Version,
    policy: Policy,
    bins: Floats,
    log_odds: Floats,
    defaulted: Floats,
    weight: Floats,
) -> Assessment:
    """Test rows that are not in the log. `bins` is as `Reference.compare` takes it."""
    stability = version.output.stability(version.report.reference, bins, policy.scale)
    realised = performance_of_rows(connection, version, policy, log_odds, defaulted, weight)
    found = list(alerts(stability, realised))
    return Assessment(alerts=found, **dict(stability), performance=realised)


def health(engine: sa.Engine, name: str) -> Health:
    """Sum up the live version. A fault is an alert, since one page shows all models' health."""
    since = now().date() - timedelta(days=RECENT_DAYS - 1)
    with engine.connect() as connection:
        if (live := get_model(connection, name).live_version) is None:
            return Health(status="not_live", text="No version is live.", version=None, since=since)
    try:
        return _health(engine, name, live, since)
    except DATABASE_DOWN:
        raise
    except Exception as error:
        log_damage(name, live, database_fault(error))
        text = f"Version {live} cannot be monitored: what is stored about it could not be read."
        found = [Alert(kind="damage", text=text)]
        return Health(status="unknown", text=text, version=live, since=since, alerts=found)


def _health(engine: sa.Engine, name: str, live: int, since: date) -> Health:
    """Drift is measured on recent days, where a long calm past cannot hide it."""
    with engine.connect() as connection:
        watched, policy = get_version(connection, name, live), get_policy(connection, name).policy
    recent, _ = read_window(engine, watched, since, None, by_day=False)
    ever, _ = read_window(engine, watched, None, None, by_day=False)
    with engine.connect() as connection:
        realised = performance(connection, watched, ever)
        found = latest_alerts(read_cohorts(connection, name))
        borrowed = borrowed_drift(connection, recent.borrowed, policy.scale)
    stability = watched.output.stability(watched.report.reference, recent.bins, policy.scale)
    by_segment = segment_alerts(every_split(engine, name, Months(version=live))) if realised else []
    found += alerts(stability, realised, recent.unreadable, by_segment, borrowed)
    count = recent.totals["decisions"]

    if found:
        text = found[0].text + (f" And {len(found) - 1} more." if len(found) > 1 else "")
    elif count:
        text = f"No alerts, on {count:,} decision{'s' * (count > 1)} in {RECENT_DAYS} days."
    else:
        text = f"No decisions in {RECENT_DAYS} days."
    return Health(
        status="alert" if found else "healthy" if count else "quiet",
        text=text,
        version=live,
        since=since,
        decisions=count,
        demo_decisions=recent.totals["demo"],
        approval_rate=traffic(recent.totals)["approval_rate"],
        score_psi=stability.score.psi,
        field_psi={field: d.psi for field, d in stability.fields.items() if d.psi is not None},
        borrowed=borrowed,
        alerts=found,
    )


def _usual_version(connection: sa.Connection, name: str) -> int:
    """Return the live version, or else the last that answered, or else the newest."""
    last = sa.select(decisions.c.version).filter_by(model=name).order_by(decisions.c.seq.desc())
    newest = sa.select(sa.func.max(versions.c.version)).where(versions.c.model == name)
    live = get_model(connection, name).live_version
    return live or connection.scalar(last.limit(1)) or connection.execute(newest).scalar_one()


def _compare(summary: Summary, model: ModelState, watched: Version, challenger: int) -> Comparison:
    figures, champion = summary.challengers[str(challenger)], watched.version
    compared, outcomes = figures["compared"], figures["outcomes"]
    rankable = 0 < figures["defaults"] < outcomes

    def contender(role: str, version: int) -> Contender:
        return Contender(
            version=version,
            **contender_rates(figures, role, watched.output),
            auc=summary.sketches[f"{role} {challenger}"].ranked().auc if rankable else None,
        )

    ours, theirs, gain = contender("champion", champion), contender("challenger", challenger), None
    if ours.auc is not None and theirs.auc is not None:
        # The paired variance needs both risks together. That sketch is the coarser, so each AUC
        # comes from a sketch of its own.
        both = summary.sketches[f"both {challenger}"]
        first, second = both.ranked(), both.ranked(second=True)
        variance = first.counted_variance(second.influence - first.influence)
        gain = auc_comparison(theirs.auc - ours.auc, variance)
    return Comparison(
        champion=ours,
        challenger=theirs,
        running=(champion, challenger) == (model.live_version, model.challenger_version),
        decisions=compared,
        waiting=figures["waiting"],
        unscored=figures["decisions"] - compared - figures["waiting"],
        agreement=ratio(figures["agreed"], compared),
        swapped_in=figures["swapped_in"],
        swapped_out=figures["swapped_out"],
        outcomes=outcomes,
        auc_gain=gain,
    )
