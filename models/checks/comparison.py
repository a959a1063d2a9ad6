"""Checks on what a board compares: its design, its arms, and the sessions that were scored."""

import numpy as np

from ..arrays import ratio
from ..attrition import coverage_gap
from ..people import cluster_nouns
from ..reasons import Cause
from ..sessions import COST
from ..tables.board import Board, rates
from ..tables.overlap import overlap_rows
from ..unjudged import in_benchmarks
from ..wording.numbers import counted, listed, rough_percent
from ..wording.reasons import remedy, why_unranked
from .check import Remarks, check

SWITCH_SHARE = 0.05
FEW_CLUSTERS = 10


@check(
    "Does each board rest on a random draw or on shared cases, with no session left out?",
    table="leaderboard",
    quotes_logs=False,
    title="sessions left out",
)
def design(board: Board) -> Remarks:
    kind, component, left_out = board.design.kind, board.design.component, board.design.left_out
    used = counted(int(board.design.rows.sum()), "session")
    if len(board.design.arms.names) < 2 or (board.fit.collinear and not board.effects.arms):
        return
    if kind == "observational":
        source = "what each was used for" if board.design.grouping.within else "who used them and for what"
        message = (
            f"The arms were not drawn at random and did not run the same cases, so a difference may come from "
            f"{source}. To measure cause, draw the arm at random and log `allocation`."
        )
        yield "warn", message
    elif left_out:
        lack = "have no usable propensity" if kind == "randomised" else "are not on cases that all ranked arms ran"
        advice = "Log `allocation` for every session" if kind == "randomised" else "Run every arm on every case"
        message = (
            f"Ranked as {kind} on {used}. Designs are never pooled, so {left_out:,} that {lack} are left out. "
            f"{advice}, or keep the others in a store of their own."
        )
        if kind == "paired" and not in_benchmarks(board.study, board.design)[board.design.arms.known].all():
            message += " `tautrace publish DIR` ranks each benchmark apart." * ("benchmark" in board.study.context_keys)
        yield "warn", message
    else:
        yield "ok", f"Ranked as {kind} on all {used}."
    if unnamed := int((~board.design.arms.known).sum()):
        message = (
            f"No {component} is recorded for {counted(unnamed, 'session')}, which this board leaves out. "
            f"Log it in `components`, or name it with --set {component}=ARM."
        )
        yield "warn", message


@check(
    "Can every arm and component be told apart from the others?",
    table="leaderboard",
    quotes_logs=False,
    title="effects that cannot be told apart",
)
def separable(board: Board) -> Remarks:
    component, fit = board.design.component, board.fit
    if len(board.design.arms.names) < 2:
        return
    collinear = [arm for arm, reason in board.reasons.items() if reason.cause is Cause.COLLINEAR]
    small = [arm for arm, reason in board.reasons.items() if reason.mends_with_data]
    apart = {arm: reason for arm, reason in board.reasons.items() if arm not in {*collinear, *small}}
    if fit.collinear and board.effects.arms:
        others = listed(fit.collinear)
        outcome = (
            f"{listed(collinear)} cannot be ranked" if collinear else f"the {others} counts as part of each {component}"
        )
        message = (
            f"The {component} and the {others} move together, so their effects cannot be told apart, and {outcome}. "
            f"To separate them, run each {component} with more than one {others}."
        )
        yield "warn", message
    for reason in list(dict.fromkeys(apart.values()))[:3]:
        arms = listed(arm for arm in apart if apart[arm] == reason)
        yield "warn", f"Not ranked: {arms}, as {why_unranked(reason)}. {remedy(reason)}"
    if not (fit.collinear or apart):
        yield "ok", f"{listed(small)} will be ranked with more data." if small else "Every arm can be compared."


@check(
    "In observational logs, was every arm used on every kind of session?",
    table="overlap",
    quotes_logs=False,
    title="work that an arm hardly had",
)
def overlap(board: Board) -> Remarks:
    if not board.fit.adjusted:
        return
    rows = list(overlap_rows(board.study, board.design))
    if poor := [row for row in rows if row["note"]]:
        yield "warn", f"Poor overlap for {listed(row['arm'] for row in poor)}. {poor[0]['arm']}: {poor[0]['note']}"
    else:
        yield "ok", f"Every arm was used on every kind of session, by {rows[0]['adjusted_for']}."


@check(
    "Does each ranking rest on enough independent users or cases?",
    table="leaderboard",
    quotes_logs=False,
    title="few users or cases",
)
def few_clusters(board: Board) -> Remarks:
    fit = board.fit
    used = [fit.outcomes.index(signal) for signal in board.effects.weights]
    if used and (clusters := fit.all_clusters[used].min()) < FEW_CLUSTERS:
        unit = cluster_nouns(board.study, board.design.grouping)[1]
        message = (
            f"The ranking rests on the equivalent of {clusters:.0f} independent {unit}, so its intervals are rough. "
            f"Collect more {unit}."
        )
        yield "warn", message


@check(
    "Is each signal scored about as often for every arm?",
    table="effects",
    quotes_logs=False,
    title="some arms are scored more often",
)
def coverage(board: Board) -> Remarks:
    fit = board.fit
    if not board.effects.arms:
        return
    signals = [signal for signal in fit.outcomes if signal != COST]
    gaps = [gap for signal in signals if (gap := coverage_gap(board.study, board.design, fit, signal))]
    for gap in gaps:
        found = (
            f"{gap.signal} is scored in {100 * gap.difference:.1f} points more of the sessions of {gap.most} than of "
            f"{gap.least}, so their rates describe different sessions."
        )
        if gap.signal in fit.disputed:
            advice = "Counted per assigned session, the effect changes sign. Name no winner until you know why."
        else:
            advice = "Read a few sessions without it: users may be leaving, or the arm may need it less often."
        yield "warn", f"{found} {advice}"
    if not gaps:
        yield "ok", "Every signal is scored about as often for every arm."


@check(
    "Do sessions keep the model that they were assigned?",
    table="sessions",
    quotes_logs=False,
    title="models changed in mid-session",
)
def switches(board: Board) -> Remarks:
    study, design = board.study, board.design
    if design.component != "model" or not study.has("switched"):
        return
    switched = design.arms.counts(design.counted & (study.numbers("switched") > 0))
    share = ratio(switched, design.sessions)
    if often := [arm for arm in np.argsort(-share, kind="stable").tolist() if share[arm] > SWITCH_SHARE]:
        found = listed(f"{rough_percent(float(share[arm]))} of those of {design.arms.names[arm]}" for arm in often)
        message = (
            f"The model changed in mid-session in {counted(switched.sum(), 'session')}: {found}. Each counts for the "
            "model it was assigned, so that model's result includes its fallback. Find out why they switch."
        )
        if switched.sum() > design.sessions.sum() / 2:
            message += " If arms number their sessions alike, give each arm its own ids or its own file."
        yield "warn", message
    else:
        yield "ok", f"The model changed in {counted(switched.sum(), 'session')}; a session counts for the one assigned."


@check("Does every session have a cost?", table="costs", quotes_logs=False, title="sessions with no price")
def unpriced(board: Board) -> Remarks:
    """Given once, for the first component: prices belong to models."""
    study, design = board.study, board.design
    if design.component != study.shown[0]:
        return
    missing = design.sessions - rates(board, COST).scored
    if not missing.any():
        yield "ok", "Every session has a cost."
        return
    arms = [design.arms.names[arm] for arm in np.argsort(-missing, kind="stable") if missing[arm]]
    message = (
        f"No cost is known for {counted(missing.sum(), 'session')} of {listed(arms)}; costs and the frontier "
        "leave them out. Log `cost_usd` or token usage, or add the model's price under [prices]."
    )
    yield "warn", message
