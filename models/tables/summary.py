"""The `summary` table: each component's answer in plain words."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..basis import basis_of
from ..reasons import BARRING, Basis, Doubt
from ..results import Row
from ..wording.numbers import counted, listed, readable
from ..wording.reasons import caveat_clause, remedy, rests_on, why_none_ranked
from .board import Board, each_board
from .leaderboard import alerts_of_arm, caveats, failed_checks
from .limits import limit_of
from .schema import COMPONENT, DESIGN, NO_ARMS, Table, counts, text

_MOST_NAMED = 3  # signals, for one pair of arms
_PLURALS = {"model": "models", "prompt": "prompts", "harness": "harnesses", "agent": "agents"}


def summary_rows(board: Board) -> Iterator[Row]:
    basis = basis_of(board.study, board.design, board.fit, board.effects.weights, board.fit.arms)
    if board.effects.arms:
        finding, details = _answer(board), " ".join([*_single_signals(board), *_qualifications(board, basis)])
        unranked = f"{counted(len(board.reasons), 'more arm')} could not be ranked." * bool(board.reasons)
    else:
        finding, details, unranked = _no_answer(board), "", ""
    said = {"headline": " ".join(filter(None, (finding, details, unranked))), "finding": finding, "details": details}
    row: Row = {"component": board.design.component, "design": board.design.kind}
    row |= {name: readable(sentences) or None for name, sentences in said.items()}
    if basis:
        row |= {"compared": "within" if basis.within else "between"}
        row |= {"people": basis.people, "switchers": basis.switchers}
    yield row


def _plural(board: Board) -> str:
    return _PLURALS.get(board.design.component, f"arms of {board.design.component}")


def _no_answer(board: Board) -> str:
    component, names = board.design.component, board.design.arms.names
    if len(names) == 1:
        return f"Every {component} here is {names[0]}, so there is nothing to compare. Run a second beside it."
    why = why_none_ranked(board.reasons.values())
    step = remedy(board.reasons[board.order[0][1]])
    return f"The {_plural(board)} are not ranked: {why}. {step} Their rates are descriptive: not like for like."


def _answer(board: Board) -> str:
    component, leader = board.design.component, board.order[0][1]
    doubts = {caveat.doubt: caveat for caveat in caveats(board, leader)}
    if failed := failed_checks(board):
        return (
            f"No {component} can be called the best: a check failed ({listed(failed)}), so the figures may be biased."
        )
    if alert := doubts.get(Doubt.OPEN_ALERT):
        why = caveat_clause(alert, component)
        return f"No {component} can be called the best now: {leader} leads on average, but {why}."
    if retired := doubts.get(Doubt.RETIRED):
        return f"{_standing(board)} {leader} is retired, with no session after {listed(retired.names)}."
    return _standing(board)


def _standing(board: Board) -> str:
    arms, beats = board.effects.arms, board.ranks.beats
    first, second, *_ = order = np.argsort(-board.effects.net, kind="stable").tolist()
    rivals = [arms[place] for place in order[1:] if not beats[:, place].any()]  # those that could be the best
    lead = _lead(board, first, second)
    if not beats.any():
        tie = f"These data do not separate the {'ranked ' * bool(board.reasons)}{_plural(board)}"
        if board.ranks.rank[second] == 1:
            return f"{tie}: {arms[first]} and {arms[second]} are level."
        doubt = f"{'any' if len(arms) > 2 else 'either'} could be the best"
        return f"{tie}: {arms[first]} is {lead}, and {doubt}."
    if any(arms[first] in board.fit.disputed.get(signal, ()) for signal in board.effects.weights):
        return f"No {board.design.component} can be called the best, though {arms[first]} is {lead}."
    if not rivals:
        verdict = "does best in these logs" if board.design.kind == "observational" else "scores highest"
        return f"{arms[first]} {verdict} of {len(arms)} {_plural(board)}, {lead}."
    return f"{arms[first]} leads, but these data do not separate it from {listed(rivals)}."


def _lead(board: Board, first: int, second: int) -> str:
    found = board.effects
    gap, (below, above) = (
        100 * board.ranks.gap[first, second],
        100 * board.ranks.reach[[first, second], [second, first]],
    )
    unit = "%" if board.study.settings.scale == "relative" else " points"
    digits = 1 if gap >= 0.1 else 2
    limit = np.inf if unit == "%" else 100 * limit_of(board.study, found.weights)
    interval = f"{max(gap - below, -limit):.{digits}f} to {min(gap + above, limit):.{digits}f}"
    allowing = ", allowing for all pairs" if len(found.arms) > 2 else ""
    return f"{gap:.{digits}f}{unit} ahead of {found.arms[second]} (95% interval {interval}{allowing})"


def _single_signals(board: Board) -> Iterator[str]:
    """Each signal's widest clear gap, by Bonferroni's correction for the signals and the pairs of arms."""
    fit, arms, tested = board.fit, board.effects.arms, len(board.study.logged_signals)
    if tested < 2 or failed_checks(board) or any(alerts_of_arm(board, arm) for arm in arms):
        return
    alpha, clear = 0.05 / tested / math.comb(len(arms), 2), defaultdict(list)
    places = [fit.arms.index(arm) for arm in arms]
    for signal in board.study.signals:
        if signal not in fit.outcomes or signal in fit.disputed:
            continue
        levels = zip(fit.level[places, fit.outcomes.index(signal)], arms, strict=True)
        order = [arm for _, arm in sorted(pair for pair in levels if np.isfinite(pair[0]))]
        # The outermost arms may be small ones, so a few of each end are tried.
        pairs = ((top, low) for top in order[:-4:-1] for low in order[: order.index(top)][:3])
        if pair := next((p for p in pairs if fit.contrast({p[0]: 1, p[1]: -1}, {signal: 1}).p_value < alpha), None):
            clear[pair].append(signal)
    if clear:
        gaps = "; ".join(
            f"{top} above {low} on {listed(signals) if len(signals) <= _MOST_NAMED else f'{len(signals)} of them'}"
            for (top, low), signals in clear.items()
        )
        yield f"Clear even allowing for the {tested} signals tested: {gaps}."


def _qualifications(board: Board, basis: Basis | None) -> Iterator[str]:
    component = board.design.component
    for caveat in caveats(board, board.order[0][1]):
        if caveat.doubt in (Doubt.FAILED_CHECK, *BARRING):
            continue
        if basis and caveat.doubt in (Doubt.WITHIN_PEOPLE, Doubt.BETWEEN_PEOPLE):
            yield rests_on(basis, f"more than one {'ranked ' * bool(board.reasons)}{component}")
            continue
        association = caveat.doubt in (Doubt.ADJUSTED_FOR_TIME, Doubt.ADJUSTED_FOR_CONTEXT)
        opening = "The logs are observational: this is" if association else "Note that"
        yield f"{opening} {caveat_clause(caveat, component)}."
    leader = board.order[0][1]
    if others := sorted({arm for arms in board.fit.disputed.values() if leader not in arms for arm in arms}):
        yield f"For {listed(others)}, an effect changes sign when counted per assigned session."


SUMMARY = Table(
    "summary",
    "Each component's answer in plain words.",
    COMPONENT
    | DESIGN
    | text(headline="the answer", compared="`within` or `between` people, where observational logs say whose they are")
    | counts(people="the users, else projects, of the ranked arms", switchers="those that used more than one")
    | text(finding="the part of `headline` that says what the estimates show", details="and what that rests on"),
    each_board(summary_rows),
    NO_ARMS,
)
