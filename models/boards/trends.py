"""The `trends` table: each arm's share of traffic and Net Improvement, period by period."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from ..arrays import Ints, dense
from ..core.periods import merge_days
from ..core.stack import fit_outcomes
from ..study import Study
from .board import Board
from .effects import effects
from .leaderboard import KEY, Row

TRENDS = pl.Schema(
    KEY
    | {"period": pl.Date, "period_end": pl.Date, "sessions": pl.Int64}
    | dict.fromkeys(("share", "net_improvement", "ci_low", "ci_high"), pl.Float64)
    | {"design": pl.String}
)
MOST_PERIODS = 30
SESSIONS_PER_ARM = 400  # in a period, for the component with most arms


def trend_rows(board: Board) -> Iterator[Row]:
    arms = board.design.arms
    for rows, part in board.study.once("periods", lambda: _periods(board.study)):
        sessions = arms.counts(rows[board.design.counted[rows]])
        if not sessions.any():
            continue
        first, last = (date(1970, 1, 1) + timedelta(int(day)) for day in (part.days.min(), part.days.max()))
        nets = _nets(board, part, rows)
        for code, arm in board.order:
            share = {"sessions": int(sessions[code]), "share": sessions[code] / sessions.sum()}
            yield board.row(arm) | {"period": first, "period_end": last} | share | nets.get(arm, {})


def _periods(study: Study) -> list[tuple[Ints, Study]]:
    dated = np.flatnonzero(study.days >= 0)
    if not len(dated):
        return []
    day = dense(study.days[dated])[1] + 1
    counts = np.bincount(day)
    least = SESSIONS_PER_ARM * max(len(study.arms(component).names) for component in study.components)
    least = max(min(least, len(dated) // 4), len(dated) // MOST_PERIODS if len(counts) > MOST_PERIODS + 2 else 1)
    period = merge_days(counts, least)[day]
    needed = study.sessions.select(pl.col(r"^(ts|user_id|case_id|block|(arm|p|eligible|total|units):.*)$"))
    settings = study.settings.model_copy(update={"baseline": None})
    parts = [dated[period == number] for number in np.unique(period)]
    return [(rows, Study(needed[rows], settings, rough=True)) for rows in parts]


def _nets(board: Board, part: Study, rows: Ints) -> dict[str, Row]:
    """A benchmark has no time to compare within, and context cannot be adjusted for one period at a time."""
    design, whole = board.design, board.effects
    if design.kind == "paired" or board.fit.adjusted or not whole.arms or not set(whole.weights) <= set(part.signals):
        return {}
    design = replace(design, arms=part.arms(design.component), rows=design.rows[rows])
    fit = fit_outcomes(part, design, [part.outcome(signal) for signal in whole.weights])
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
        arm: {"net_improvement": net, "ci_low": net - reach, "ci_high": net + reach}
        for arm, net, reach in zip(present, found.net + anchor, found.net_reach, strict=True)
    }
