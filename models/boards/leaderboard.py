"""The `leaderboard` and `effects` tables."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from ..fit import t_quantile
from ..words import listed
from .board import Board
from .plain import Plain, plain

Row = dict[str, Any]
KEY = {"component": pl.String, "arm": pl.String}

LEADERBOARD = pl.Schema(
    KEY
    | {"design": pl.String}
    | dict.fromkeys(("rank", "rank_low", "rank_high"), pl.Int64)
    | dict.fromkeys(("net_improvement", "ci_low", "ci_high"), pl.Float64)
    | {"sessions": pl.Int64, "signals": pl.String, "note": pl.String, "rate": pl.Float64, "reference": pl.String}
    | dict.fromkeys(("first_seen", "last_seen"), pl.Date)
)
EFFECTS = pl.Schema(
    KEY
    | {"signal": pl.String}
    | dict.fromkeys(("effect", "se", "ci_low", "ci_high", "rate"), pl.Float64)
    | {"units": pl.Int64, "coverage": pl.Float64, "design": pl.String}
    | dict.fromkeys(("rate_low", "rate_high", "adjusted_rate", "weight"), pl.Float64)
)


def rates(board: Board, signal: str) -> Plain:
    study = board.study
    return study.once(("plain", board.design, signal), lambda: plain(study, board.design, study.outcome(signal)))


def leaderboard_rows(board: Board) -> Iterator[Row]:
    found, ranks = board.effects, board.ranks
    sessions, reach = board.design.sessions, found.net_reach
    only_rate = rates(board, next(iter(found.weights))).rate if len(found.weights) == 1 else None
    dates, caveat = seen(board), "; ".join(caveats(board)) or None
    for code, arm in board.order:
        row: Row = board.row(arm) | {
            "sessions": int(sessions[code]),
            "rate": None if only_rate is None else only_rate[code],
        }
        row |= dict(zip(("first_seen", "last_seen"), dates.get(arm, ()), strict=False))
        if (place := board.place(arm)) is None:
            yield row | {"note": f"descriptive, not ranked: {board.reasons[arm]}"}
            continue
        net = found.net[place]
        yield row | {
            "rank": int(ranks.rank[place]),
            "rank_low": int(ranks.low[place]),
            "rank_high": int(ranks.high[place]),
            "net_improvement": net,
            "ci_low": net - reach[place],
            "ci_high": net + reach[place],
            "signals": ",".join(found.weights),
            "reference": found.reference,
            "note": caveat,
        }


def caveats(board: Board) -> Iterator[str]:
    """What a reader of the ranking must know."""
    fit = board.fit
    if fit.design == "observational":
        yield f"an association adjusted for period{' and context' * fit.adjusted}, not proof of cause"
    if fit.tangled:
        yield f"the {listed(fit.tangled)} is part of each {fit.component}"
    if fit.disputed:
        yield f"{listed(fit.disputed)} points the other way when counted per assigned session"


def seen(board: Board) -> dict[str, tuple[date, date]]:
    """The first and last day of each arm that has dates."""
    arms, days = board.design.arms, board.study.days
    rows = board.design.counted & (days >= 0)
    codes, days = (arms.codes, days) if rows.all() else (arms.codes[rows], days[rows])
    first, last = np.full(len(arms.names), np.iinfo(np.int64).max), np.full(len(arms.names), -1)
    np.minimum.at(first, codes, days)
    np.maximum.at(last, codes, days)
    return {
        name: (date(1970, 1, 1) + timedelta(start), date(1970, 1, 1) + timedelta(end))
        for name, start, end in zip(arms.names, first.tolist(), last.tolist(), strict=True)
        if end >= 0
    }


def effect_rows(board: Board) -> Iterator[Row]:
    found, fit = board.effects, board.fit
    sessions = board.design.sessions
    reach = found.se * t_quantile(found.df)
    by_signal = {signal: rates(board, signal) for signal in board.study.signals}
    by_signal = {signal: rate for signal, rate in by_signal.items() if rate.units.any()}
    for code, arm in board.order:
        place = board.place(arm)
        for signal, rate in by_signal.items():
            row: Row = board.row(arm) | {
                "signal": signal,
                "rate": rate.rate[code],
                "rate_low": rate.low[code],
                "rate_high": rate.high[code],
                "units": round(rate.units[code]),
                "coverage": rate.scored[code] / sessions[code],
                "weight": found.weights.get(signal, 0.0),
            }
            if place is not None and signal in fit.outcomes:
                at = place, fit.outcomes.index(signal)
                effect = found.value[at]
                row |= {"effect": effect, "adjusted_rate": fit.level[fit.arms.index(arm), at[1]]}
                if found.se[at] > 1e-12 or arm == found.reference:  # no variation is no measure of the error
                    row |= {"se": found.se[at], "ci_low": effect - reach[at], "ci_high": effect + reach[at]}
            yield row
