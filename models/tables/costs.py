"""What each arm spends: the `costs` and `measures` tables."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from ..arrays import Floats, Mask, ratio
from ..design import Design
from ..estimator.intervals import log_interval, t_quantile
from ..estimator.ranks import frontier
from ..fit import Fit
from ..metrics import DESCRIPTIVE
from ..results import Row
from ..sessions import COST
from ..study import Study, reused
from .board import Board, each_board, rates
from .schema import DESIGN, KEY, NO_ARMS, Table, bounds, counts, flags, numbers, text

FAR_APART = 1.5
_ALIKE = 0.05  # the share of a cost within which it hardly matters whether costs add or scale
WIDEST = 10  # an interval that reaches so many times an amount says nothing of it
QUANTILES = {"cost_per_task_p25": 0.25, "cost_per_task_p50": 0.5, "cost_per_task_p95": 0.95}


def cost_rows(board: Board) -> Iterator[Row]:
    found, mean, arms = board.effects, rates(board, COST), board.design.arms
    ranked = np.array([arms.names.index(arm) for arm in found.arms], np.int64)
    size, joint = len(ranked), found.joint.copy()
    cost, low, high = mean.rate.copy(), mean.low.copy(), mean.high.copy()
    if size and COST in board.fit.outcomes:
        cost[ranked], low[ranked], high[ranked] = _estimates(board, cost[ranked], low[ranked], high[ranked])
        # The draws take the width of the interval that is shown.
        se = np.nan_to_num(cost * np.log(ratio(high, low, 1.0)))[ranked] / (2 * t_quantile(found.cost_df))
        stretch = np.append(np.ones(size), ratio(se, np.sqrt(np.maximum(np.diag(joint)[size:], 0))))
        joint *= np.outer(stretch, stretch)
        joint[range(size, 2 * size), range(size, 2 * size)] = se**2

    placed: dict[int, Row] = {code: {"net_improvement": net} for code, net in zip(ranked, found.net, strict=True)}
    priced = np.flatnonzero(np.isfinite(high[ranked]))
    if len(priced) >= 2:
        both = np.concatenate([priced, size + priced])
        df = min(float(np.median(found.net_df[priced])), 1e6)
        on, chance = frontier(found.net[priced], cost[ranked[priced]], joint[np.ix_(both, both)], df)
        for code, is_on, how_often in zip(ranked[priced], on.tolist(), chance, strict=True):
            placed[code] |= {"on_frontier": is_on, "p_frontier": how_often}

    low, high = (np.where(high > WIDEST * cost, np.nan, end) for end in (low, high))
    per_task = _task_quantiles(board.study, board.design)
    unpriced = board.design.sessions - mean.scored
    for code, arm in board.order:
        yield (
            board.row(arm)
            | {"cost_per_session": cost[code], "ci_low": low[code], "ci_high": high[code]}
            | {"plain_cost_per_session": mean.rate[code], "unpriced_sessions": int(unpriced[code])}
            | dict(zip(QUANTILES, per_task[code], strict=True))
            | placed.get(code, {})
        )


def ranked_costs(board: Board) -> dict[str, float]:
    """As `Ranking.costs` reads them from the table."""
    costs = {row["arm"]: float(row["cost_per_session"]) for row in cost_rows(board)}
    return {arm: costs[arm] for arm in board.effects.arms if np.isfinite(costs[arm])}


def _estimates(board: Board, plain: Floats, plain_low: Floats, plain_high: Floats) -> tuple[Floats, Floats, Floats]:
    """The ranked arms' costs and intervals.

    For the blocks that an arm missed, the regression adds what other arms' costs moved by. But costs tend to scale:
    a dearer month adds cents to a cheap arm and dollars to a dear one. So the interval also holds the scaled answer,
    which takes over where the two differ: for all arms at once, or their gaps would be of neither kind.
    """
    found, fit = board.effects, _anchored(board.fit) if board.design.grouping.within else board.fit
    added = fit.level[fit.ranked, fit.outcomes.index(COST)]
    scaled, close = scaled_costs(fit, fit.ranked, plain)
    se = np.sqrt(np.maximum(np.diag(found.joint)[len(added) :], 0))
    low, high = log_interval(added, reach := se * t_quantile(found.cost_df))
    if board.design.grouping.within:  # a big spender's error can be many times the cost, which no logarithm suits
        high = np.minimum(high, added + 2 * reach)
    factor = ratio(scaled, plain, 1.0)
    return (
        scaled if (abs(added - scaled) > _ALIKE * scaled).any() else np.where(close, added, scaled),
        np.where(close, np.fmin(low, low * ratio(scaled, added)), plain_low * np.minimum(factor, 1)),
        np.where(close, np.fmax(high, high * ratio(scaled, added)), plain_high * np.maximum(factor, 1)),
    )


def _anchored(fit: Fit) -> Fit:
    """So that the ranked arms together cost what their sessions did. An unranked arm's people may do other work."""
    is_cost = np.array(fit.outcomes) == COST
    excess = (fit.level - fit.own_mean)[:, is_cost].ravel()
    sessions = fit.sessions * (fit.ranked & np.isfinite(excess))
    return replace(fit, level=fit.level - is_cost * ratio(np.nan_to_num(excess) @ sessions, sessions.sum()))


def scaled_costs(fit: Fit, arms: Mask, plain: Floats, outcome: str = COST) -> tuple[Floats, Mask]:
    """These arms' costs if blocks multiply a cost, and whether the regression, in which they add, comes close."""
    added, own = (values[arms, fit.outcomes.index(outcome)] for values in (fit.level, fit.own_mean))
    sessions = fit.sessions[arms] * np.isfinite(added)
    typical = float(ratio(np.nan_to_num(added) @ sessions, sessions.sum()))
    scaled = own * ratio(typical, typical - (added - own), np.nan)
    scaled = np.where(scaled > 0, scaled, plain)
    return scaled, (added > scaled / FAR_APART) & (added < scaled * FAR_APART)


@reused
def _task_quantiles(study: Study, design: Design) -> Floats:
    """Arms by quantiles."""
    quantiles = np.full((len(design.arms.names), len(QUANTILES)), np.nan)
    if study.has("task_costs"):
        tasks = study.sessions.select(cost=pl.col("task_costs").cast(pl.List(pl.Float64)), arm=design.arms.codes)
        tasks = tasks.filter(design.counted).explode("cost").filter(pl.col("cost").is_finite())
        found = tasks.group_by("arm").agg(**{name: pl.quantile("cost", q, "linear") for name, q in QUANTILES.items()})
        quantiles[found["arm"].to_numpy()] = found.drop("arm").to_numpy()
    return quantiles


def measure_rows(board: Board) -> Iterator[Row]:
    means = {metric: mean for metric in DESCRIPTIVE if (mean := rates(board, metric)).units.any()}
    for code, arm in board.order:
        for metric, mean in means.items():
            row = board.row(arm) | {"measure": metric.name, "unit": metric.unit, "better": metric.better}
            row["value"] = mean.rate[code]
            if metric.bounded or mean.high[code] <= WIDEST * mean.rate[code]:
                row |= {"ci_low": mean.low[code], "ci_high": mean.high[code]}
            yield row | {"units": round(mean.units[code])}


COSTS = Table(
    "costs",
    "Each arm's cost in US dollars, and whether it is on the frontier of cost and Net Improvement.",
    KEY
    | numbers(cost_per_session="a session's cost had this arm taken the real traffic; the plain mean if unranked")
    | bounds("cost_per_session", "ci")
    | numbers(**{name: f"the {100 * share:.0f}th percentile of a task's cost" for name, share in QUANTILES.items()})
    | numbers(net_improvement="as in `leaderboard`")
    | flags(on_frontier="no other arm is both cheaper and better")
    | numbers(p_frontier="how often that holds, given the uncertainty")
    | counts(unpriced_sessions="the sessions left out for want of a price")
    | DESIGN
    | numbers(plain_cost_per_session="the plain mean, with no adjustment"),
    each_board(cost_rows),
    NO_ARMS,
)
MEASURES = Table(
    "measures",
    "Plain means that describe an arm and do not rank it.",
    KEY
    | text(measure="one of " + ", ".join(f"`{metric.name}`" for metric in DESCRIPTIVE))
    | numbers(value="the plain mean")
    | bounds("value", "ci")
    | counts(units="the sessions, or runs of shell failures, that it is a mean over")
    | DESIGN
    | text(unit="what `value` is in", better="`higher` or `lower`"),
    each_board(measure_rows),
    "No session has a duration, token counts or tool calls.",
)
