"""The `leaderboard` and `effects` tables."""

from collections.abc import Iterator
from datetime import date
from functools import partial

import numpy as np

from ..adjust.labels import label_caveat
from ..adjust.skew import further
from ..alert import Alert
from ..arrays import Labels, Mask
from ..design import Design, day_spans
from ..people import nouns
from ..reasons import RETIRED_AFTER, Caveat, Doubt
from ..results import Row
from ..sessions import VERDICTS
from ..study import Study, as_date, reused
from ..watch.days import live
from ..wording.alerts import what_moved
from ..wording.numbers import day
from ..wording.reasons import caveat_clause, why_unranked
from .board import Board, each_board, metric_board, rates
from .failed_checks import known_alerts, known_failures
from .schema import DESIGN, KEY, NO_ARMS, Table, bounds, counts, dates, flags, numbers, text


def leaderboard_rows(board: Board) -> Iterator[Row]:
    found, ranks = board.effects, board.ranks
    sessions, (low, high), best, worst = board.design.sessions, found.net_interval, ranks.low, ranks.high
    if failed_checks(board):
        best, worst = np.ones_like(best), np.full_like(worst, len(worst))
    only_rate = rates(board, next(iter(found.weights))).rate if len(found.weights) == 1 else None
    seen, launched = _seen(board.study, board.design), _in_use(board.study.history, board.design.component)
    for code, arm in board.order:
        rate = None if only_rate is None else only_rate[code]
        row: Row = board.row(arm) | {"sessions": int(sessions[code]), "rate": rate}
        row |= dict(zip(("first_seen", "last_seen"), seen.get(arm, ()), strict=False))
        row |= {
            "launched": launched[arm][0] if arm in launched else row.get("first_seen"),
            "retired": bool(_retired_since(board, arm)),
        }
        if (place := board.place(arm)) is None:
            reason = board.reasons[arm]
            yield row | {"note": f"descriptive, not ranked: {why_unranked(reason)}", "note_codes": reason.cause.value}
            continue
        net, doubts = found.net[place], list(caveats(board, arm))
        yield row | {
            "rank": int(ranks.rank[place]),
            "rank_low": int(best[place]),
            "rank_high": int(worst[place]),
            "net_improvement": net,
            "ci_low": low[place],
            "ci_high": high[place],
            "signals": ",".join(found.weights),
            "reference": found.reference,
            "note": "; ".join(caveat_clause(caveat, board.design.component) for caveat in doubts) or None,
            "note_codes": ",".join(caveat.doubt for caveat in doubts) or None,
        }


def failed_checks(board: Board) -> tuple[str, ...]:
    return known_failures(board.study.settings, [board.design.component]) or ()


def alerts_of_arm(board: Board, arm: str) -> list[Alert]:
    return [alert for alert in known_alerts(board.study.settings) or () if alert.bears_on(board.design.component, arm)]


def _retired_since(board: Board, arm: str) -> date | None:
    used = _in_use(board.study.history, board.design.component)
    if board.design.kind == "paired" or arm not in used:
        return None
    return used[arm][1] if used[arm][1] <= max(last for _, last in used.values()) - RETIRED_AFTER else None


@reused
def _in_use(study: Study, component: str) -> dict[str, tuple[date, date]]:
    """In live traffic, drawn at random or not. A benchmark's arms run once, and are no less current for that."""
    return _spans(study, study.arms(component), live(study))


def caveats(board: Board, arm: str) -> Iterator[Caveat]:
    fit = board.fit
    if fit.design == "observational":
        yield Caveat(Doubt.ADJUSTED_FOR_CONTEXT if fit.adjusted else Doubt.ADJUSTED_FOR_TIME)
        if (grouping := board.design.grouping).who:
            doubt = Doubt.WITHIN_PEOPLE if grouping.within else Doubt.BETWEEN_PEOPLE
            yield Caveat(doubt, nouns(board.study, grouping.who)[1:])
    if failed := failed_checks(board):
        yield Caveat(Doubt.FAILED_CHECK, failed)
    if alerts := alerts_of_arm(board, arm):
        yield Caveat(Doubt.OPEN_ALERT, tuple(map(what_moved, alerts)))
    if last := _retired_since(board, arm):
        yield Caveat(Doubt.RETIRED, (day(last),))
    if fit.collinear:
        yield Caveat(Doubt.INCLUDES_COMPONENT, fit.collinear)
    if disputed := tuple(signal for signal, arms in fit.disputed.items() if arm in arms):
        yield Caveat(Doubt.DISPUTED, disputed)
    if fit.bounds and VERDICTS in board.effects.weights and fit.bounds.fall[np.ix_(fit.ranked, fit.ranked)].any():
        yield Caveat(Doubt.UNJUDGED)
    if misreading := label_caveat(fit.allowances, board.effects.weights):
        yield misreading


@reused
def _seen(study: Study, design: Design) -> dict[str, tuple[date, date]]:
    return _spans(study, design.arms, design.counted)


def _spans(study: Study, arms: Labels, rows: Mask) -> dict[str, tuple[date, date]]:
    """The first and last day of each arm that has dates."""
    first, last = day_spans(arms, study.days, rows & arms.known)
    return {
        name: (as_date(start), as_date(end))
        for name, start, end in zip(arms.names, first.tolist(), last.tolist(), strict=True)
        if end >= 0
    }


def effect_rows(board: Board) -> Iterator[Row]:
    study, found, sessions = board.study, board.effects, board.design.sessions
    weight = board.study.settings.weight
    signals = sorted(
        board.study.signals, key=lambda name: (name not in found.weights, name != VERDICTS, not weight(name))
    )
    names = [*signals, *study.metrics]
    plain = study.each(partial(rates, board), map(study.metric, names))
    by_signal = {name: rate for name, rate in zip(names, plain, strict=True) if rate.units.any()}
    fitted = {name: metric_board(board, name) if name in study.metrics else board for name in by_signal}
    for code, arm in board.order:
        for signal, rate in by_signal.items():
            row: Row = board.row(arm) | {
                "signal": signal,
                "rate": rate.rate[code],
                "rate_low": rate.low[code],
                "rate_high": rate.high[code],
                "units": round(rate.units[code]),
                "coverage": rate.scored[code] / sessions[code],
                "weight": found.weights.get(signal, 0.0),
                "unit": study.unit(signal),
                "better": study.metric(signal).better,
            }
            yield row | _effect(fitted[signal], arm, signal)


def _effect(board: Board, arm: str, signal: str) -> Row:
    found, fit, place = board.effects, board.fit, board.place(arm)
    if place is None or signal not in fit.outcomes:
        return {}
    at = place, fit.outcomes.index(signal)
    row = {"effect": found.value[at], "adjusted_rate": fit.level[fit.arms.index(arm), at[1]]}
    if found.se[at] > 1e-12 or arm == found.reference:  # no variation is no measure of the error
        low, high = found.interval
        known = np.array(found.arms)[np.isfinite(found.value[:, at[1]])].tolist()
        reference = [found.reference] if found.reference in known else known
        contrast = {other: (other == arm) - (other in reference) / len(reference) for other in known}
        below, above = further(board.study, board.design, signal, contrast, found.se[at], (high[at] - low[at]) / 2)
        row |= {"se": found.se[at], "ci_low": low[at] - below, "ci_high": high[at] + above}
    return row


LEADERBOARD = Table(
    "leaderboard",
    "Each component's arms, best first.",
    KEY
    | DESIGN
    | counts(
        rank="the place by the estimate; null if the arm is not ranked",
        rank_low="the best place that it could have, in a range that holds for all arms at once",
        rank_high="the worst such place",
    )
    | numbers(net_improvement="the weighted mean of the arm's effects, measured from `reference`")
    | bounds("net_improvement", "ci")
    | counts(sessions="the sessions that count")
    | text(signals="the signals in Net Improvement, joined by commas", note="a caveat, or why the arm is not ranked")
    | numbers(rate="the plain rate, where one signal alone ranks")
    | text(reference="the baseline, or the mean of the arms")
    | dates(first_seen="the first day of those sessions", last_seen="their last day")
    | text(note_codes="`note` as codes for programs, joined by commas")
    | dates(launched="its first day in live traffic, also before a moving window such as `14d`")
    | flags(retired="whether the last seven days have no session of it"),
    each_board(leaderboard_rows),
    NO_ARMS,
)
EFFECTS = Table(
    "effects",
    "Each arm's effect on each signal, and on each of `[[metrics]]`.",
    KEY
    | text(signal="what is scored")
    | numbers(effect="the arm's `adjusted_rate` less the reference's", se="its standard error, if the labels are right")
    | bounds("effect", "ci")
    | numbers(rate="the plain sum of scores over the number of units, corrected by any audit")
    | counts(units="the units that were scored")
    | numbers(coverage="the share of the arm's sessions with a unit")
    | DESIGN
    | bounds("rate")
    | numbers(adjusted_rate="the rate if every session had this arm", weight="the signal's share of Net Improvement")
    | text(unit="what a metric's effect and rate are in; null for a signal", better="`higher` or `lower`"),
    each_board(effect_rows),
    "No session has a scored signal.",
)
