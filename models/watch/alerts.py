"""Every alert of a study, with what else changed when it began."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import polars.selectors as cs

from ..alert import Alert, Kind, Moved
from ..arrays import Mask
from ..causes import FRICTION, TURNS, risen_causes, without_quotes
from ..sessions import ARM, CONTEXT
from ..study import Study, as_date, reused
from ..wording.alerts import risen_cause, with_message
from .days import BASELINE, calendar
from .forecast import WINDOW, share_deviate
from .levels import levels
from .traffic import split_alerts, volume_alerts

_MOST_MOVES, _LEAST_MOVE, _CLEAR_MOVE = 3, 0.15, 4.0
_MOST_CAUSES = 2
# In 100 turns. With much traffic a slight rise is beyond chance too, and explains nothing.
_RISE = pl.col("after") - pl.col("before")
_IS_MATERIAL = (pl.col("before") / 2).clip(1, 5) <= _RISE
_FOR_CAUSES = cs.by_name(FRICTION, TURNS, "user_id", require_all=False)


@reused
def all_alerts(study: Study) -> list[Alert]:
    """Open and closed, the newest first."""
    study = study.history
    found = [*volume_alerts(study), *levels(study).alerts, *split_alerts(study)]
    return [_worded(study, alert) for alert in sorted(found, key=lambda alert: alert.day, reverse=True)]


def open_alerts(study: Study) -> list[Alert]:
    return [alert for alert in all_alerts(study) if alert.closed is None]


def _worded(study: Study, alert: Alert) -> Alert:
    moves = sorted(_moves(study, alert), key=lambda move: -abs(move.after - move.before))[:_MOST_MOVES]
    causes = quoted = []
    if alert.signal and not alert.closed and study.has(FRICTION):
        sides = [study.sessions.select(_FOR_CAUSES).filter(rows) for rows in before_and_after(study, alert)]
        quoted = _risen(*sides)
        # The message goes to the webhook and into the report, which hold no log text.
        causes = _risen(*map(without_quotes, sides)) if quoted else []
    alert = with_message(alert, study.unit(alert.signal) if alert.signal else None, moves, causes)
    return replace(alert, kind=str(alert.kind), causes="; ".join(quoted) if quoted != causes else None)


def _risen(before: pl.DataFrame, after: pl.DataFrame) -> list[str]:
    found = risen_causes(before, after).filter(_IS_MATERIAL).unique("cause", keep="first", maintain_order=True)
    return [risen_cause(*row) for row in found.head(_MOST_CAUSES)["cause", "before", "after"].rows()]


def before_and_after(study: Study, alert: Alert, *, own: bool = True) -> tuple[Mask, Mask]:
    """The sessions of the weeks before an alert, and of its first week: those of its arm, if `own`."""
    days, rows = calendar(study), calendar(study).rows

    def place(day: date) -> int:
        return (day - as_date(days.first)).days

    if own and alert.component and alert.kind != Kind.SPLIT:
        arms = study.arms(alert.component)
        rows = rows & (arms.codes == arms.names.index(alert.arm))
    onset, end = place(alert.day), place(alert.day) + WINDOW
    return rows & (days.day < onset) & (days.day >= onset - BASELINE), rows & (days.day >= onset) & (days.day < end)


def _moves(study: Study, alert: Alert) -> Iterator[Moved]:
    """For each column, the value that gained most, from the week before to the alert's first day."""
    days = calendar(study)
    onset = (alert.day - as_date(days.first)).days
    columns = {"harness_version": "harness version"} | {ARM(name): name for name in study.components}
    for column, key in (columns | {CONTEXT(name): name for name in study.context_keys}).items():
        is_own = key == alert.component
        if is_own and alert.kind == Kind.SPLIT:
            continue
        before, after = before_and_after(study, alert, own=not is_own)
        before, after, values = before & (days.day >= onset - 7), after & (days.day == onset), study.labels(column)
        if not (values.names and before.any() and after.any()):
            continue
        was, now = values.counts(before) / before.sum(), values.counts(after) / after.sum()
        at = int(np.argmax(now - was))
        clear = share_deviate(now, float(after.sum()), was, float(before.sum()))[at] > _CLEAR_MOVE
        if clear and now[at] - was[at] >= _LEAST_MOVE:
            yield Moved(key, values.names[at], float(was[at]), float(now[at]))
