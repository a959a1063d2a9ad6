"""The `daily` and `alerts` tables."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

import numpy as np
import polars as pl

from ..alert import Alert
from ..arrays import crossed, examples, sums
from ..estimator.intervals import clustered_ratios
from ..results import Row
from ..study import Study
from ..watch.alerts import all_alerts, open_alerts
from ..watch.days import arms_of, calendar, live, visits, watched_metrics
from ..watch.levels import levels
from .failed_checks import known_alerts
from .schema import Table, counts, dates, numbers, quotes, text


def daily_rows(study: Study) -> pl.DataFrame:
    parts = [part for component in (None, *study.shown) for part in _days_of(study, component)]
    return pl.concat([pl.DataFrame(schema=DAILY.schema), *parts], how="diagonal_relaxed").fill_nan(None)


def _days_of(study: Study, component: str | None) -> Iterator[pl.DataFrame]:
    arms = arms_of(study, component)
    rows = arms.known & (live(study) if (arms.known & live(study)).any() else study.days >= 0)
    if not rows.any():
        return
    visit, example = visits(study, component)
    cell = crossed(arms.codes[example], study.days[example] + 1)
    first = example[examples(cell)]
    names = pl.Series([*arms.names, None] if component else [None], dtype=pl.String).gather(arms.codes[first])
    keys = pl.DataFrame({"day": study.days[first], "arm": names}).with_columns(component=pl.lit(component, pl.String))
    for metric in watched_metrics(study):
        outcome = study.outcome(metric).within(rows)
        total, units = (sums(visit[outcome.rows], each, len(cell)) for each in (outcome.total, outcome.units))
        made = units > 0
        scale = "share" if outcome.bounded else "positive" if (outcome.total >= 0).all() else "any"
        rate, low, high = clustered_ratios(cell[made], total[made], units[made], len(first), scale)
        days = keys.with_columns(signal=pl.lit(metric.name), rate=rate, ci_low=low, ci_high=high)
        days = days.with_columns(units=sums(cell, units, len(first))).filter(pl.col("units") > 0)
        sizes = _detectable(study, component, metric.name, days)
        yield days.with_columns(pl.col("day").cast(pl.Date), pl.col("units").round(), detectable=sizes)


def _detectable(study: Study, component: str | None, metric: str, days: pl.DataFrame) -> pl.Series:
    known, first = levels(study.history).detectable, calendar(study.history).first
    sizes = np.full(days.height, np.nan)
    for row, (arm, day) in enumerate(days.select("arm", "day").rows() if known else ()):
        if 0 <= day - first < len(own := known.get((component, arm, metric), ())):
            sizes[row] = own[day - first]
    return pl.Series(np.where(np.isfinite(sizes), sizes, np.nan))


def alerts_in_force(study: Study) -> tuple[Alert, ...]:
    """Those of the run, where the study belongs to one."""
    return tuple(open_alerts(study)) if (known := known_alerts(study.settings)) is None else known


def alert_rows(alerts: Iterable[Alert]) -> list[Row]:
    return [asdict(alert) | {"link": alert.link} for alert in alerts]


_WHO = text(component="the part of the agent; null for all traffic", arm="one choice for it; null for all traffic")
DAILY = Table(
    "daily",
    "Each signal, metric and cost by day, for all traffic and for each arm.",
    dates(day="the day on which the sessions began")
    | _WHO
    | text(signal="the signal, the metric or `cost_usd`")
    | numbers(rate="the plain rate or mean", ci_low="its interval's low end", ci_high="and its high end")
    | counts(units="the units that were scored")
    | numbers(detectable="the change that would open an alert that night four times in five; null if not tested"),
    daily_rows,
    "Days need scored sessions with a time (`ts`).",
)
_ALERT = (
    text(kind="`drop`, `cost`, `split` or `volume`")
    | dates(day="when the change began")
    | _WHO
    | text(signal="the signal, the metric or `cost_usd`; null for a split or the volume")
    | numbers(before="the usual rate, cost or sessions, or the promised share", after="the same since `day`")
    | text(message="what moved, and what else changed that day", link="its sessions, as an address in the app")
    | text(what="the part of `message` on what moved", also="its part on what else changed")
)
ALERTS = Table[Study](
    "alerts",
    "The alerts that are open, the newest first.",
    _ALERT | quotes(causes="the causes of friction that rose, in the logs' own words where those differ"),
    lambda study: alert_rows(alerts_in_force(study)),
    "No alert is open.",
)
PAST_ALERTS = Table[Study](
    "past_alerts",
    "The alerts of the last 150 days that have closed.",
    _ALERT | dates(closed="the first day after it"),
    lambda study: alert_rows(alert for alert in all_alerts(study) if alert.closed),
    "No alert has closed.",
)
