"""Which design a component is ranked on, and which sessions belong to it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from .arrays import Ints, Labels, Mask, dense
from .settings import Settings
from .study import Study

Kind = Literal["randomised", "paired", "observational"]

MOST_ARMS = 200  # the joint covariance grows with the square of this
CASE_SHARE = 0.9
_CLUSTER_IDS = {"randomised": ("user_id",), "paired": ("case_id",), "observational": ("user_id", "case_id")}


@dataclass(frozen=True, eq=False)
class Design:
    component: str
    parts: tuple[str, ...]  # the components that `arms` stands for: one, or those of a combination
    arms: Labels
    kind: Kind
    rows: Mask  # the sessions that effects are estimated on
    excluded: dict[str, str]  # the arms with no such session, and why

    @property
    def left_out(self) -> int:
        return int((self.arms.known & ~self.rows).sum())

    @cached_property
    def sessions(self) -> Ints:
        """By arm, the sessions that are counted."""
        return self.arms.counts(self.counted)

    @cached_property
    def counted(self) -> Mask:
        """The sessions behind the plain rates: those of the design, and all of an arm that has none in it."""
        if not self.excluded:
            return self.rows
        return self.rows | np.array([*(name in self.excluded for name in self.arms.names), False])[self.arms.codes]


def resolve(study: Study, component: str) -> Design:
    def make() -> Design:
        return resolve_arms(study, component, (component,), study.arms(component), drawn_by=(component,))

    return study.once(("design", component), make)


def resolve_arms(study: Study, name: str, parts: tuple[str, ...], arms: Labels, drawn_by: tuple[str, ...]) -> Design:
    """The first design that two of the arms have. They are randomised where all of `drawn_by` were drawn."""
    at_random = np.logical_and.reduce([arms.known, *(drawn(study, component) for component in drawn_by)])
    certain = np.logical_and.reduce([study.numbers(f"p:{component}") == 1 for component in drawn_by])
    cases = study.labels("case_id")
    kind: Kind
    if np.count_nonzero(arms.counts(at_random & ~certain)) >= min(2, max(len(arms.names), 1)):
        kind, rows = "randomised", at_random
        excluded = _absent(arms, rows, "it was not drawn at random, as the ranked arms were")
    elif (paired := _paired(arms, cases)) is not None:
        kind, (rows, excluded) = "paired", paired
    elif len(arms.names) == 1 and cases.known[arms.known].all():
        kind, rows, excluded = "paired", arms.known, {}
    else:
        kind, rows = "observational", np.append(_concurrent(arms, study.days), False)[arms.codes]
        excluded = _absent(arms, rows, f"it shares no day with {'the others' if rows.any() else 'another arm'}")
    if len(arms.names) > MOST_ARMS:
        rows = rows & np.append(largest(arms.counts(rows), MOST_ARMS), False)[arms.codes]
        excluded = _absent(arms, rows, f"only the {MOST_ARMS} arms with most sessions are ranked") | excluded
    return Design(name, parts, arms, kind, rows, excluded)


def drawn(study: Study, component: str) -> Mask:
    """The sessions whose arm was drawn at random: with a possible propensity, or by the config's word."""
    p = study.numbers(f"p:{component}")
    possible = (p > 0) & (p <= 1)
    if component in study.settings.randomised:
        possible |= np.isnan(p)
    return possible & study.arms(component).known


def clusters(study: Study, design: Design) -> Ints:
    return study.clusters(*_CLUSTER_IDS[design.kind])


def largest(counts: Ints, most: int) -> Mask:
    kept = np.zeros(len(counts), bool)
    kept[np.argsort(-counts, kind="stable")[:most]] = True
    return kept & (counts > 0)


def counted_sessions(sessions: pl.DataFrame, settings: Settings, component: str) -> pl.DataFrame:
    """The sessions that a component's `rate`, `units` and `sessions` are summed over."""
    study = Study(sessions, settings)
    return study.sessions.filter(resolve(study, component).counted)


def _absent(arms: Labels, rows: Mask, reason: str) -> dict[str, str]:
    return {name: reason for name, count in zip(arms.names, arms.counts(rows), strict=True) if not count}


def day_spans(arms: Labels, days: Ints, rows: Mask) -> tuple[Ints, Ints]:
    """Each arm's first and last day among these sessions. The last is -1 for an arm with no dates."""
    rows = rows & (days >= 0)
    codes, days = (arms.codes, days) if rows.all() else (arms.codes[rows], days[rows])
    first, last = np.full(len(arms.names), np.iinfo(np.int64).max), np.full(len(arms.names), -1)
    np.minimum.at(first, codes, days)
    np.maximum.at(last, codes, days)
    return first, last


def _concurrent(arms: Labels, days: Ints) -> Mask:
    """The arms of the best-filled era. Merged periods would otherwise pass off a before and after as a comparison."""
    if len(arms.names) < 2 or (days[arms.known] < 0).any():
        return np.ones(len(arms.names), bool)
    first, last = day_spans(arms, days, arms.known)
    order, era = np.argsort(first), np.zeros(len(first), np.int64)
    era[order[1:]] = np.cumsum(first[order[1:]] > np.maximum.accumulate(last[order])[:-1])
    sessions, biggest = arms.counts(arms.known), np.zeros(era.max() + 1)
    np.maximum.at(biggest, era, sessions)
    rivals = np.bincount(era, sessions) - biggest
    return (era == rivals.argmax()) & (rivals.max() > 0)


def _paired(arms: Labels, cases: Labels) -> tuple[Mask, dict[str, str]] | None:
    """The sessions of the arms that ran nearly all the shared cases, on the cases that they all ran."""
    rows = arms.known & cases.known
    if not rows.any():
        return None
    case_of, arm_of = np.divmod(dense(cases.codes[rows] * len(arms.names) + arms.codes[rows])[0], len(arms.names))
    ranked = np.ones(len(arms.names), bool)
    while True:
        runs = np.bincount(case_of[ranked[arm_of]], minlength=len(cases.names))
        shared = runs >= 2
        if not shared.any():
            return None
        ran = np.bincount(arm_of[shared[case_of]], minlength=len(arms.names))
        fewest = ran[ranked].min()
        if fewest >= CASE_SHARE * shared.sum():
            break
        ranked[np.flatnonzero(ranked & (ran == fewest))[-1 if fewest else slice(None)]] = False
    # Many arms that each miss a few cases may have few in common; case effects then absorb the gaps.
    common = runs == ranked.sum()
    used = common if 2 * common.sum() >= shared.sum() else shared
    excluded = {
        name: f"it ran {ran[place]} of the {shared.sum()} shared cases"
        + (", under 90%, so it is compared pairwise only (tautrace compare)" if ran[place] else "")
        for place, name in enumerate(arms.names)
        if not ranked[place]
    }
    return np.append(ranked, False)[arms.codes] & np.append(used, False)[cases.codes], excluded
