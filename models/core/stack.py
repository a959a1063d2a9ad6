"""Several outcomes fitted on one design, with the clusters' influence stacked into a joint covariance."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..causal.adjust import adjusted_levels
from ..design import Design
from ..fit import Fit
from ..study import Outcome, Study
from .covariates import adjust, covariate_matrix
from .levels import Levels, levels
from .regression import regress
from .sample import Sample, lay_out, regressors

_THREADED_SESSIONS = 20_000


def fit_outcomes(study: Study, design: Design, outcomes: Sequence[Outcome]) -> Fit:
    """Levels and their covariance. Outcomes that no session of the design has are left out."""
    # Components with one design and the same sessions share their regressions.
    key = (design.kind, np.packbits(design.rows).tobytes(), regressors(study, design))
    sample = study.once(("sample", key), lambda: lay_out(study, design))
    place = sample.components.index(design.component)
    present = [outcome for outcome in outcomes if design.rows[outcome.rows].any()]
    robust = {outcome.name: adjusted_levels(study, design, outcome) for outcome in present}

    def fitted(outcome: Outcome) -> tuple[str, Levels]:
        return outcome.name, robust[outcome.name] or _levels(study, sample, key, outcome, place)

    # NumPy releases the interpreter lock, and each thread more holds one more outcome's arrays.
    with ThreadPoolExecutor(2) as pool:
        found = dict((pool.map if study.size >= _THREADED_SESSIONS else map)(fitted, present))
    adjusted = any(robust.values())
    fit = replace(_stacked(design, sample.arms[place], found), adjusted=adjusted)
    return _floored(fit, list(found.values()))


def _levels(study: Study, sample: Sample, key: tuple, outcome: Outcome, place: int) -> Levels:
    settings = study.settings

    def plain() -> Outcome:
        return outcome.within(sample.rows).capped(settings.max_units)

    def unadjusted() -> list[Levels]:
        return levels(regress(sample, plain(), settings.period_sessions), settings)

    found = study.once(("levels", key, outcome.name), unadjusted)[place]
    covariates = study.once("covariates", lambda: covariate_matrix(study))
    if not covariates.size:
        return found
    adjustment = adjust(regress(sample, plain(), settings.period_sessions), place, covariates)
    narrowed = levels(regress(sample, adjustment.outcome, settings.period_sessions), settings)[place]
    influence = narrowed.influence * adjustment.inflation + adjustment.influence * np.isfinite(found.level)
    return replace(found, level=narrowed.level, influence=influence, own_variance=narrowed.own_variance)


def _by_arm(found: Sequence[Levels], name: str, arms: int) -> Floats:
    return np.array([getattr(levels, name) for levels in found], float).reshape(len(found), arms).T.copy()


def _stacked(design: Design, arms: tuple[str, ...], by_outcome: dict[str, Levels]) -> Fit:
    found, size = list(by_outcome.values()), len(arms)
    influence = np.hstack([levels.influence for levels in found] or [np.zeros((0, 0))])
    covariance = (influence.T @ influence).reshape(len(found), size, len(found), size).transpose(1, 0, 3, 2)
    counts = design.arms.counts(design.rows)
    fullest = max(found, key=lambda levels: levels.scored.sum(), default=None)
    return Fit(
        component=design.component,
        design=design.kind,
        arms=arms,
        outcomes=tuple(by_outcome),
        level=_by_arm(found, "level", size),
        own_mean=_by_arm(found, "own_mean", size),
        covariance=covariance.copy(),
        sessions=counts[counts > 0],
        scored=_by_arm(found, "scored", size),
        clusters=_by_arm(found, "clusters", size),
        effective_clusters=_by_arm(found, "effective_clusters", size),
        all_clusters=np.array([levels.all_clusters for levels in found]),
        good=_by_arm(found, "good", size),
        bad=_by_arm(found, "bad", size),
        enough=_by_arm(found, "enough", size) > 0,
        tangled=fullest.tangled if fullest else (),
    )


def _floored(fit: Fit, found: Sequence[Levels]) -> Fit:
    size = len(fit.arms)
    short = np.maximum(_by_arm(found, "least_variance", size) - _by_arm(found, "own_variance", size), 0)
    return replace(fit, covariance=fit.covariance + np.diag(short.ravel()).reshape(fit.covariance.shape))
