"""Why: what costs the team most, and which causes account for the gap between two arms."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from ..arrays import Floats, ratio, sums
from ..causes import ALPHA, CAUSE, FEWEST_SESSIONS, IS_POOLED, LOST, TURNS, incidents, null_variance, turns
from ..design import Design, clusters, resolve
from ..estimator.intervals import holm
from ..fit import Fit, fit_metrics
from ..fitting import fit_design
from ..metrics import Metric
from ..results import Row, table
from ..sessions import ARM, COST, TOTAL, UNITS
from ..settings import Settings
from ..study import Study
from ..tables.costs import scaled_costs
from ..tables.friction import FRICTION, cause_rows
from ..wording import why as wording
from .compare import judge, pairing
from .sides import label, parse_side

TOKENS, UNCACHED = "tokens", "uncached_usd"  # of a session: all its tokens, and their cost had none been cached
MOST_LOOKED_AT = 40
_A_LESS_B = {"a": 1.0, "b": -1.0}
_MOSTLY = 0.8

GAP = pl.Schema(
    {
        **dict.fromkeys(CAUSE, pl.String),  # `kind` is null for what no cause accounts for
        **dict.fromkeys(("count_a", "count_b"), pl.Int64),
        **dict.fromkeys(("per_100_turns_a", "per_100_turns_b", "difference", "ci_low", "ci_high"), pl.Float64),
        "differs": pl.Boolean,
        "part": pl.Float64,
        "signal": pl.String,  # on a row for the rest of one
    }
)
COST_GAP = pl.Schema({"factor": pl.String, **dict.fromkeys(("a", "b", "part"), pl.Float64)})


@dataclass(frozen=True)
class Why:
    """Its words and `causes` quote the logs: never render them as markup."""

    a: str | None
    b: str | None
    sentences: tuple[str, ...]
    causes: pl.DataFrame  # `GAP` for two sides; else the columns of `friction`, dearest first
    notes: tuple[str, ...]
    gap: float | None = None  # a less b in Net Improvement: the sum of the causes' `part`
    cost: pl.DataFrame | None = None  # `COST_GAP`: its parts add up to a less b in dollars a session

    def __str__(self) -> str:
        return " ".join(self.sentences)

    @property
    def is_adjusted(self) -> bool:
        """Of two sides: whether anything but their plain rates could be estimated."""
        return self.gap is not None or self.causes["difference"].count() > 0

    def to_dict(self) -> dict[str, Any]:
        tables = {"causes": self.causes.to_dicts(), "cost": [] if self.cost is None else self.cost.to_dicts()}
        return vars(self) | tables


def dearest_causes(sessions: pl.DataFrame, settings: Settings, arm: str | Mapping[str, str] | None = None) -> Why:
    """Ranked by the money spent until the agent recovered or, where too much has no price, by the calls."""
    study = Study(sessions, settings)
    side = {} if arm is None else parse_side(study.sessions, arm)
    own = study.sessions.select(pl.repeat(True, pl.len()), *(ARM.col(key) == name for key, name in side.items()))
    own = own.select(pl.all_horizontal(pl.all()).fill_null(False)).to_series().to_numpy()
    components = [*side, *study.components]
    cluster = clusters(study, resolve(study, components[0])) if components else study.clusters()
    found = incidents(study).filter(own[incidents(study)["row"].to_numpy()])
    measure = COST if found[COST].count() >= _MOSTLY * found.height and found[COST].sum() > 0 else "calls"
    rows = cause_rows(study, np.where(own, 0, -1), cluster)
    rows = rows.sort(IS_POOLED, measure, "count", "cause", descending=[False, True, True, False], nulls_last=True)
    rows = rows.select(pl.col(name).cast(dtype) for name, dtype in [*FRICTION.schema.items()][2:])
    name, spent = label(side) or None, float(np.nansum(study.numbers(COST)[own]))
    said = wording.dearest(name, int(own.sum()), rows.filter(~IS_POOLED).to_dicts(), spent if measure == COST else None)
    return Why(name, None, said if study.has(TURNS) or not study.size else (wording.NOT_READ,), rows, wording.SPENDING)


def explain_gap(
    sessions: pl.DataFrame, settings: Settings, a: str | Mapping[str, str], b: str | Mapping[str, str]
) -> Why:
    """The gap is that of `compare`. With the units held fixed the estimator is linear, so the parts add up to it."""
    pair = pairing(sessions, settings, a, b)
    study, design = pair.study, pair.design
    compared, found = judge(pair, signal=None, margin=None, segments=False), incidents(study)
    found = found.filter(design.rows[found["row"].to_numpy()], ~IS_POOLED)
    common = (
        found.group_by(CAUSE)
        .agg(pl.all(), sessions=pl.col("row").n_unique())
        .filter(pl.col("sessions") >= FEWEST_SESSIONS)
        .sort("sessions", "cause", "kind", descending=[True, False, False])
        .head(MOST_LOOKED_AT)
    )
    causes = [
        common[place].drop("sessions").explode(cs.exclude(CAUSE), empty_as_null=False) for place in range(len(common))
    ]
    rows = _differences(study, design, causes)
    if compared.difference is not None:
        parts, rests = _parts(study, design, causes, compared.difference)
        rows = [row | {"part": part} for row, part in zip(rows, parts, strict=True)] + rests
    size = pl.col("part").abs().round(12).fill_null(0), pl.col("difference").abs()
    ordered = table(rows, GAP).sort("differs", *size, descending=True, nulls_last=True, maintain_order=True)
    cost = _cost_gap(study, design, pair.board_costs)
    said = wording.gap(compared, ordered.to_dicts(), cost.to_dicts())
    said += () if study.has(TURNS) or not study.size else (wording.NOT_READ,)
    return Why(*pair.names, said, ordered, wording.gap_notes(compared), compared.difference, cost)


def _by_session(study: Study, cause: pl.DataFrame, column: str | None = None) -> Floats:
    return sums(cause["row"].to_numpy(), cause[column].to_numpy() if column else None, study.size)


def _fitted(study: Study, design: Design, totals: Mapping[str, tuple[Floats, Floats]]) -> Fit:
    """From each outcome's totals and units by session."""
    columns = {name: [pl.lit(pl.Series(values)) for values in pair] for name, pair in totals.items()}
    return fit_metrics(study, design, (Metric(name, "", False, "lower", t, u) for name, (t, u) in columns.items()))


def _differences(study: Study, design: Design, causes: list[pl.DataFrame]) -> list[Row]:
    units, sides = turns(study), [design.rows & (design.arms.codes == code) for code in (0, 1)]
    counts = {f"cause {place}": _by_session(study, cause) for place, cause in enumerate(causes)}
    fit = _fitted(study, design, {name: (count, units) for name, count in counts.items()})
    rows, estimates = [], []
    for cause, (name, count) in zip(causes, counts.items(), strict=True):
        found = fit.contrast(_A_LESS_B, {name: 1.0})
        least = null_variance(count[design.rows], units[design.rows], *(units[side].sum() for side in sides))
        estimates.append(found := replace(found, se=max(found.se, math.sqrt(least))))
        row = cause.select(CAUSE).row(0, named=True)
        for side, own in zip(_A_LESS_B, sides, strict=True):
            row[f"count_{side}"] = int(count[own].sum())
            row[f"per_100_turns_{side}"] = 100 * float(ratio(count[own].sum(), units[own].sum(), np.nan))
        rows.append(row | {"difference": 100 * found.value, "ci_low": 100 * found.low, "ci_high": 100 * found.high})
    p_values = holm([each.p_value for each in estimates])
    return [row | {"differs": p_value < ALPHA} for row, p_value in zip(rows, p_values, strict=True)]


def _parts(study: Study, design: Design, causes: list[pl.DataFrame], gap: float) -> tuple[list[float], list[Row]]:
    """Each cause's part of the gap; and rows for the rest of each signal, and for what an audit changes."""
    parts, rests = [0.0] * len(causes), []
    for signal, weight in fit_design(study, design).weights.items():
        units, column = study.numbers(UNITS(signal)), LOST + signal
        lost = {
            place: _by_session(study, cause, column)
            for place, cause in enumerate(causes)
            if column in cause.columns and cause[column].sum()
        }
        lost[-1] = units - study.numbers(TOTAL(signal)) - sum(lost.values())
        fit = _fitted(study, design, {f"{column} {place}": (total, units) for place, total in lost.items()})
        for place in lost:
            part = -weight * fit.contrast(_A_LESS_B, {f"{column} {place}": 1.0}).value
            if place >= 0:
                parts[place] += part
            elif abs(part) > 1e-12:
                rests.append({"cause": wording.rest_of(signal), "signal": signal, "differs": False, "part": part})
    # An audit corrects a session's totals, and says nothing of the causes in it.
    if abs(left := gap - sum(parts) - sum(row["part"] for row in rests)) > 1e-9:
        rests.append({"cause": wording.AUDIT, "differs": False, "part": left})
    return parts, rests


def _cost_gap(study: Study, design: Design, on_board: list[float] | None) -> pl.DataFrame:
    """cost = turns x tokens a turn x uncached price a token x the share of that left by the cache.

    The logarithmic mean L = (a - b) / ln(a / b) splits a - b exactly, and in no order: L ln(factor_a / factor_b).
    Where the leaderboard's costs are other than the pair's own, one more factor leads to them.
    """
    cost, tokens = study.numbers(COST), np.nan_to_num(study.numbers(TOKENS))
    uncached = np.where(np.isnan(study.numbers(UNCACHED)), cost, study.numbers(UNCACHED))
    priced = np.isfinite(cost)
    # Each total is the one before it times a factor.
    totals = {"turns": turns(study), "tokens": tokens, "price": uncached, "cache": cost}
    if np.count_nonzero(tokens[priced] > 0) < _MOSTLY * np.count_nonzero(cost > 0):
        totals = {"turns": turns(study), "cost_a_turn": cost}
    fit = _fitted(study, design, {f"all {name}": (total, priced * 1.0) for name, total in totals.items()})
    if len(fit.outcomes) < len(totals) or len(fit.arms) < 2:
        return COST_GAP.to_frame()
    levels = fit.level.T.copy()
    if design.grouping.within:  # as `compare` does with the cost
        for place, name in enumerate(fit.outcomes):
            scaled, close = scaled_costs(fit, np.ones(2, bool), fit.own_mean[:, place], name)
            levels[place] = np.where(close | np.isnan(levels[place]), levels[place], scaled)
    names = [*totals]
    if on_board and not np.allclose(levels[-1], on_board, rtol=1e-9, atol=0):
        levels, names = np.vstack([levels, on_board]), [*names, "traffic"]
    if not (levels > 0).all():
        return COST_GAP.to_frame()
    factors, (a, b) = levels / np.vstack([np.ones(2), levels[:-1]]), levels[-1]
    mean = a if math.isclose(a, b, rel_tol=1e-12) else (a - b) / math.log(a / b)
    rows = [(name, x, y, mean * math.log(x / y)) for name, (x, y) in zip(names, factors.tolist(), strict=True)]
    return pl.DataFrame(rows, COST_GAP, orient="row")
