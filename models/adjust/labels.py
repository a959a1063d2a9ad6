"""How the estimate of a signal allows for misread replies, on the sessions in view."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Mask, ratio, sums
from ..design import Design
from ..estimator.intervals import kish
from ..estimator.misreading import Audit, Stretch
from ..reasons import Caveat, Doubt
from ..sessions import AUDIT_CHANCE, AUDIT_COVER, DEFAULT_TOTAL, DEFAULT_UNITS, GUESSED, TOTAL, UNITS
from ..study import Study, reused

# For each arm. A smaller audit adds more noise than it takes out bias, and cannot measure that noise.
AUDITED_SESSIONS, AUDITED_WITH_UNITS = 40, 8
_SLIGHT = 1.05  # a stretch that needs no remark


@dataclass(frozen=True)
class Allowance:
    audit: Audit | None  # None if there is none, or it is too small to count
    stretch: Stretch  # for the guesses that no audit corrects
    covered: Floats  # by arm: the share of guesses that the audit corrects
    audited: int  # sessions, as is the next
    needed: int


def allowance(study: Study, design: Design, signal: str, rows: Mask) -> Allowance | None:
    """None for what no label bears on."""
    kept, audit = study.settings.shrinkage.get(signal), _audit(study, signal)
    if not study.has(GUESSED) or not (kept or audit):
        return None
    sessions, guessed, covered = _own_guesses(study, design) if rows is design.rows else _guesses(study, design, rows)
    even_arms = float(kish(sessions.sum(), sessions @ sessions))
    audit = audit and audit.within(rows)
    audited, needed = _size(study, audit, rows, even_arms)
    if audited < needed or not audited:
        audit = None
    covered = covered * (audit is not None)
    stretch = Stretch.of(kept, float((guessed - covered).max())) if kept else Stretch()
    if audit:
        # What the audit found is likelier to hold in later sessions than to have stopped. One factor serves all arms,
        # so that an error which they share still cancels within a block.
        further = float(ratio((guessed * (covered > 0)) @ sessions, covered @ sessions, 1.0))
        audit = replace(audit, stands_for=audit.stands_for + np.maximum(audit.stands_for - 1, 0) * (further - 1))
    return Allowance(audit, stretch, covered * bool(kept), audited, needed)


@reused
def allowance_of(study: Study, design: Design, signal: str) -> Allowance | None:
    return allowance(study, design, signal, design.rows)


def _guesses(study: Study, design: Design, rows: Mask) -> tuple[Floats, Floats, Floats]:
    """By arm: the sessions with a reply, the share of their labels that is guessed, and the part that audits cover."""
    replied, size = np.flatnonzero(rows & np.isfinite(study.numbers(GUESSED))), len(design.arms.names) + 1
    arms, guessed = design.arms.codes[replied], study.numbers(GUESSED)[replied]
    sessions, cover = sums(arms, None, size), np.nan_to_num(study.numbers(AUDIT_COVER)[replied])
    return sessions, ratio(sums(arms, guessed, size), sessions), ratio(sums(arms, guessed * cover, size), sessions)


@reused
def _own_guesses(study: Study, design: Design) -> tuple[Floats, Floats, Floats]:
    return _guesses(study, design, design.rows)


def _size(study: Study, audit: Audit | None, rows: Mask, arms: float) -> tuple[int, int]:
    """The audited sessions, and how many it takes. Those that were certain to be drawn speak for no others."""
    needed = AUDITED_SESSIONS * arms
    if audit is None:
        return 0, math.ceil(needed)
    others = 1 / study.numbers(AUDIT_CHANCE)[rows & (study.numbers(AUDIT_CHANCE) < 1)]
    if not len(others):
        return 0, math.ceil(needed)
    evenness = float(kish(others.sum(), others @ others)) / len(others)
    with_units = max(np.count_nonzero(audit.stands_for > 1), 1) / len(others)
    return len(others), math.ceil(max(needed, AUDITED_WITH_UNITS * arms / with_units) / evenness - 1e-6)


@reused
def _audit(study: Study, signal: str) -> Audit | None:
    """Labels also move the boundaries of tasks, so an audit may bear on a signal that does not read them."""
    bears = signal in study.settings.shrinkage or study.has(DEFAULT_UNITS(signal))
    if not (bears and signal in study.logged_signals and study.has(AUDIT_CHANCE)):
        return None
    audited = np.nan_to_num([study.numbers(family(signal)) for family in (TOTAL, UNITS)])
    default = np.array([study.numbers(family(signal)) for family in (DEFAULT_TOTAL, DEFAULT_UNITS)])
    default = np.where(np.isnan(default), audited, default)
    rows = np.flatnonzero((audited[1] > 0) | (default[1] > 0))
    return Audit(rows, default[:, rows], audited[:, rows], np.nan_to_num(1 / study.numbers(AUDIT_CHANCE)[rows]))


def usual_stretch(study: Study, signal: str) -> float:
    """For a trial to come, whose labels are guessed as often as these and are not audited."""
    kept = study.settings.shrinkage.get(signal)
    return Stretch.of(kept, float(np.nanmean(study.numbers(GUESSED)))).measured if kept and study.has(GUESSED) else 1.0


def label_caveat(allowances: Mapping[str, Allowance], signals: Iterable[str]) -> Caveat | None:
    """What a reader should know of an interval for these signals."""
    found = {name: allowances[name] for name in signals if name in allowances}
    widened = {name: each for name, each in found.items() if each.stretch.most > _SLIGHT}
    audited = max((each.audited for each in found.values()), default=0)
    if short := {name: each for name, each in widened.items() if each.audit is None}:
        needed = max(each.needed for each in short.values())
        return Caveat(Doubt.SMALL_AUDIT if audited else Doubt.GUESSED_LABELS, tuple(short), audited, needed)
    if widened:
        return Caveat(Doubt.OLD_AUDIT, tuple(widened), audited)
    return Caveat(Doubt.AUDITED, count=audited) if any(each.audit for each in found.values()) else None
