"""The `trends` table: each arm's share of traffic and Net Improvement, period by period."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars.selectors as cs

from ..arrays import Ints, dense
from ..estimator.matrix import merge_days
from ..fit import fit_metrics
from ..results import Row
from ..sessions import BOARD_COLUMNS, CONTEXT
from ..study import Study, as_date
from .board import Board, boards
from .effects import effects
from .schema import DESIGN, KEY, Table, bounds, counts, dates, numbers

MOST_PERIODS = 30
_UNCUT_DAYS = 14
SESSIONS_PER_ARM = 400  # in a period, for the component with most arms


def trend_rows(study: Study) -> list[Row]:
    """One period at a time, for every board, so that only one period's fits are held in memory."""
    needed = study.sessions.select(
        BOARD_COLUMNS - CONTEXT.all - cs.by_name("session_id", "task_costs", require_all=False)
    )
    settings, found = study.settings.model_copy(update={"baseline": None}), []
    for rows in _periods(study):
        part = Study(needed[rows], settings, shown=study.shown, rough=True)
        found += [row for board in boards(study) for row in _period_rows(board, part, rows)]
    return sorted(found, key=lambda row: study.components.index(row["component"]))


def _period_rows(board: Board, part: Study, rows: Ints) -> Iterator[Row]:
    sessions = board.design.arms.counts(rows[board.design.counted[rows]])
    if not sessions.any():
        return
    first, last = (as_date(int(day)) for day in (part.days.min(), part.days.max()))
    nets = _nets(board, part, rows)
    for code, arm in board.order:
        share = {"sessions": int(sessions[code]), "share": sessions[code] / sessions.sum()}
        yield board.row(arm) | {"period": first, "period_end": last} | share | nets.get(arm, {})


def _periods(study: Study) -> Iterator[Ints]:
    dated = np.flatnonzero(study.days >= 0)
    if not len(dated) or not study.shown:
        return
    day = dense(study.days[dated])[1] + 1
    by_day = np.bincount(day)
    least = SESSIONS_PER_ARM * max(len(study.arms(component).names) for component in study.components)
    least = max(min(least, len(dated) // 4), len(dated) // MOST_PERIODS if len(by_day) > MOST_PERIODS + 2 else 1)
    periods = merge_days(by_day[:-1], least)
    periods = np.append(periods, periods.max() + 1)  # the newest day stands alone
    period = periods[day]
    found = [dated[period == number] for number in np.unique(periods[1:])]
    # Thin traffic would make one period of months, and hide when arms came and went.
    lengths = np.array([np.ptp(study.days[rows]) + 1 for rows in found])
    longest = max(_UNCUT_DAYS, 2 * np.median(lengths), lengths.sum() / MOST_PERIODS)
    for rows, length in zip(found, lengths, strict=True):
        piece = (study.days[rows] - study.days[rows].min()) * int(np.ceil(length / longest)) // length
        yield from (rows[piece == number] for number in np.flatnonzero(np.bincount(piece)))


def _nets(board: Board, part: Study, rows: Ints) -> dict[str, Row]:
    """A benchmark has no time to compare within, and context cannot be adjusted for one period at a time."""
    design, whole = board.design, board.effects
    if design.kind == "paired" or board.fit.adjusted or not whole.arms or not set(whole.weights) <= set(part.signals):
        return {}
    design = replace(design, arms=part.arms(design.component), rows=design.rows[rows])
    fit = fit_metrics(part, design, map(part.metric, whole.weights))
    ranked = np.isfinite(fit.level).all(axis=1) & np.isin(fit.arms, whole.arms)
    if len(fit.outcomes) < len(whole.weights) or ranked.sum() < 2:
        return {}
    present = [arm for arm, has in zip(fit.arms, ranked, strict=True) if has]
    baseline = whole.reference if whole.reference in present else None
    found = effects(
        replace(fit, ranked=ranked, weights=whole.weights), part.settings.model_copy(update={"baseline": baseline})
    )
    # Measured from the arms present alone, every line would jump when an arm joins.
    anchor = 0 if baseline else np.mean([whole.net[whole.arms.index(arm)] for arm in present])
    return {
        arm: {"net_improvement": net + anchor, "ci_low": low + anchor, "ci_high": high + anchor}
        for arm, net, low, high in zip(present, found.net, *found.net_interval, strict=True)
    }


TRENDS = Table(
    "trends",
    "Each arm's share of the traffic and Net Improvement, period by period.",
    KEY
    | dates(period="the period's first day", period_end="its last day")
    | counts(sessions="the arm's sessions in it")
    | numbers(share="their share of the period's", net_improvement="in that period alone, anchored to the whole board")
    | bounds("net_improvement", "ci")
    | DESIGN,
    trend_rows,
    "Trends need sessions with a time (`ts`).",
)
