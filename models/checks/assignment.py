"""Checks on who got which arm, and whether the arm that was drawn is the one that ran."""

import numpy as np
import polars as pl

from ..arrays import ratio, sums
from ..sessions import ARM, PROPENSITY
from ..tables.board import Board
from ..wording.numbers import counted, listed, rough_percent
from .check import Remarks, check, significant

FALLBACK_SHARE = 0.05
_HEAVY_SESSIONS = 10
_MIXED_SHARE = 0.01


@check("Is every arm's result spread over its users?", table="sessions", title="one user dominates an arm")
def heavy_user(board: Board) -> Remarks:
    """One who has half of an arm's sessions; or a fifth, and five times an even share."""
    design, users = board.design, board.study.labels("user_id")
    if design.kind == "paired" or len(users.names) < 2 or len(design.arms.names) < 2:
        return
    sessions, heavy = design.arms.counts(design.rows), []
    for code in np.argsort(-sessions, kind="stable")[:12].tolist():
        own = users.counts(design.rows & (design.arms.codes == code))
        most = int(own.max())
        if most >= _HEAVY_SESSIONS and most / sessions[code] > np.clip(5 / np.count_nonzero(own), 0.2, 0.5):
            share = f"{most:,} of the {sessions[code]:,} sessions ({rough_percent(most / int(sessions[code]))})"
            heavy.append(f"one user, {users.names[own.argmax()]}, has {share} of {design.arms.names[code]}")
    if heavy:
        message = (
            f"The result leans on few people: {listed(heavy, 3)}. If that is a bot or a test account, leave it out of "
            "the logs. Otherwise it takes more users, not more sessions."
        )
        yield "warn", message


@check(
    "Where users keep their arm, do all of them?", table="sessions", quotes_logs=False, title="users in several arms"
)
def mixed_users(board: Board) -> Remarks:
    """Logs do not say what a draw went by. By session, a user's later ones have 1[the first's arm] / p - 1 near 0."""
    study, design, users = board.study, board.design, board.study.labels("user_id")
    rows = np.flatnonzero(design.rows & users.known)
    if design.kind != "randomised" or not len(rows):
        return
    user, arm = users.codes[rows], design.arms.codes[rows]
    p = study.numbers(PROPENSITY(design.component))[rows]
    p = np.where(p < 1, p, (np.bincount(arm) / len(arm))[arm])
    first = np.full(len(users.names), len(rows))
    np.minimum.at(first, user, np.arange(len(rows)))
    later, same = first[user] != np.arange(len(rows)), arm == arm[first[user]]
    excess = sums(user, later * (same / p - 1))
    returning, mixed = np.count_nonzero(sums(user, later)), np.count_nonzero(sums(user, ~same))
    z = ratio(excess.sum(), float(np.linalg.norm(excess)))
    if z <= 0 or not significant(np.atleast_1d(z), int(returning) - 1)[0]:
        return
    if mixed <= _MIXED_SHARE * returning:
        yield "ok", "The draw goes by user, and users keep their arm."
        return
    message = (
        f"Users mostly keep their arm, as in a draw by user, but {mixed:,} of the {returning:,} who came back "
        f"({rough_percent(mixed / returning)}) are in more than one. What one arm taught them carries into the other. "
        "Look for an id that changes at login, or for odds or a salt that changed."
    )
    yield "warn", message


@check("Does each session name just one arm?", table="sessions", quotes_logs=False, title="sessions with two arms")
def two_arms(board: Board) -> Remarks:
    study, design = board.study, board.design
    if not study.has("reassigned"):
        return
    twice = study.sessions["reassigned"].list.contains(design.component).fill_null(False).to_numpy() & design.counted
    # Where people choose, a few change their minds. If most do, arms share their ids.
    if (count := int(twice.sum())) > (design.counted.sum() / 2 if design.kind == "observational" else 0):
        message = (
            f"More than one {design.component} is named in {counted(count, 'session')} "
            f"({rough_percent(count / design.counted.sum())}). Each counts for its first, which blurs the difference "
            "if the other ran too. Draw once a session, and give each session its own id."
        )
        yield "warn", message


@check(
    "Does the model that was drawn give the first reply?",
    table="sessions",
    quotes_logs=False,
    title="another model answered",
)
def fallbacks(board: Board) -> Remarks:
    """An arm need not bear its model's logged name. Its own is then its commonest, unless that is another arm."""
    study, design = board.study, board.design
    if design.component != "model" or design.kind != "randomised" or not study.has("first_model"):
        return
    arm, model = ARM.col("model").cast(pl.String), pl.col("first_model")
    pairs = study.sessions.select(arm, model).filter(design.counted).drop_nulls().group_by(arm, model).len()
    foreign = model.is_in(design.arms.names) & ~arm.str.starts_with(model)
    own = model.sort_by(arm.str.starts_with(model), ~foreign, "len", model).last().over(ARM("model"))
    counts = pairs.group_by(arm).agg(pl.col("len").sum())
    counts = counts.join(
        pairs.filter(foreign | (model != own)).group_by(arm).agg(other=pl.col("len").sum()), ARM("model")
    )
    often = counts.filter(pl.col("other") > FALLBACK_SHARE * pl.col("len")).sort(arm).rows()
    if often:
        found = listed(
            f"{other:,} of {name}'s {of:,} sessions ({rough_percent(other / of)})" for name, of, other in often
        )
        message = (
            f"Another model answered from the first reply in {found}. Each counts for the model it was assigned, so "
            "that model's result includes its fallback. Find out why it did not answer."
        )
        yield "warn", message
