"""One component's results, from which its rows in every table are read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..adjust.labels import allowance
from ..arrays import Floats, Ints, dense, sums
from ..design import Design, clusters, resolve
from ..estimator.intervals import clustered_ratios
from ..estimator.ranks import Ranks
from ..fit import Fit, fit_metrics
from ..fitting import fit_component
from ..metrics import Metric
from ..reasons import Cause, Unranked
from ..results import Row
from ..study import Study, reused, reused_until_reweighted
from .effects import Effects, effects


@dataclass(frozen=True)
class Board:
    study: Study
    design: Design
    fit: Fit
    effects: Effects
    ranks: Ranks

    @property
    def reasons(self) -> dict[str, Unranked]:
        """Why each unranked arm is so."""
        return self.fit.reasons | self.design.excluded

    def place(self, arm: str) -> int | None:
        """An arm's place in the arrays of `effects` and `ranks`."""
        return self.effects.arms.index(arm) if arm in self.effects.arms else None

    @property
    def order(self) -> list[tuple[int, str]]:
        """Every arm with its code in the design: the ranked from the best down, then the others by size."""
        sessions = self.design.sessions
        rank = dict(zip(self.effects.arms, self.ranks.rank.tolist(), strict=True))
        return sorted(enumerate(self.design.arms.names), key=lambda arm: (rank.get(arm[1], np.inf), -sessions[arm[0]]))

    def row(self, arm: str) -> dict[str, str]:
        return {"component": self.design.component, "arm": arm, "design": self.design.kind}


def board(study: Study, component: str) -> Board:
    fit = fit_component(study, component)
    found = effects(fit, study.settings)
    if found.arms and not found.weights:
        reason = Unranked(Cause.ZERO_REFERENCE)
        fit = replace(fit, ranked=np.zeros_like(fit.ranked), reasons=fit.reasons | dict.fromkeys(found.arms, reason))
        found = effects(fit, study.settings)
    return Board(study, resolve(study, component), fit, found, found.ranks())


@reused_until_reweighted
def boards(study: Study) -> list[Board]:
    return [board(study, component) for component in study.shown]


def each_board(rows: Callable[[Board], Iterable[Row]]) -> Callable[[Study], list[Row]]:
    """A table's builder, from that of one board's rows."""
    return lambda study: [row for board in boards(study) for row in rows(board)]


@dataclass(frozen=True)
class Rates:
    """Each arm's plain rate or mean, with a clustered interval and no adjustment but an audit's. NaN where unknown."""

    rate: Floats
    low: Floats
    high: Floats
    units: Floats
    scored: Floats


def metric_board(board: Board, name: str) -> Board:
    """One metric's effects, in its unit on any scale: of the board's ranked arms, or of all if no signal ranks any."""
    study, fit = board.study, fit_metrics(board.study, board.design, [board.study.metric(name)])
    measured = np.isfinite(fit.level).any(axis=1)
    ranked = measured & np.isin(fit.arms, board.effects.arms)
    fit = replace(fit, ranked=ranked if ranked.sum() >= 2 else measured)
    found = effects(fit, study.settings.model_copy(update={"scale": "difference"}))
    return replace(board, fit=fit, effects=found)


def rates(board: Board, metric: Metric | str) -> Rates:
    return _rates(board.study, board.design, board.study.metric(metric) if isinstance(metric, str) else metric)


@reused
def _rates(study: Study, design: Design, metric: Metric) -> Rates:
    outcome, size = study.outcome(metric).within(design.counted), len(design.arms.names)
    arm, pair = _clusters_by_arm(study, design)
    allowed, scores = allowance(study, design, metric.name, design.counted), outcome
    if allowed and allowed.audit:
        scores = allowed.audit.corrected(design.arms.codes, np.ones(study.size))
    pair = pair[scores.rows]
    total, units = sums(pair, scores.total, len(arm)), sums(pair, scores.units, len(arm))
    scored = np.flatnonzero(units > 0)
    arm, total, units = arm[scored], total[scored], units[scored]
    scale = "share" if outcome.bounded else "positive" if (outcome.total >= 0).all() else "any"
    is_own_amount = not outcome.bounded and (metric.declared or metric.name in study.logged_signals)
    found = clustered_ratios(arm, total, units, size + 1, scale, heavy_tailed=is_own_amount)
    rate, low, high = (values[:size] for values in found)
    if scores is not outcome:  # a correction can overshoot, and its units are not the scored ones
        rate, arm, units = np.clip(rate, 0, 1), design.arms.codes[outcome.rows], outcome.units
    return Rates(rate, low, high, sums(arm, units, size + 1)[:size], design.arms.counts(outcome.rows).astype(float))


@reused
def _clusters_by_arm(study: Study, design: Design) -> tuple[Ints, Ints]:
    """The arm of each pair of a cluster and an arm, and each session's pair."""
    width = len(design.arms.names) + 1
    keys, pair = dense(clusters(study, design) * width + design.arms.codes)
    return keys % width, pair
