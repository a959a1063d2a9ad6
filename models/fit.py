"""Hands a design, its metrics and any models for context to the estimator, and holds the fitted arms."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from .adjust.balance import balance, outcome_model
from .adjust.context import covariate_matrix
from .adjust.labels import Allowance, allowance, allowance_of
from .arrays import Floats, Ints, Mask, ratio
from .design import Design, Kind, matrix_of, real_mix
from .estimator.augmentation import doubly_robust, with_covariates
from .estimator.intervals import UNKNOWN, Estimate
from .estimator.levels import Levels, Rules, joint_covariance, levels
from .estimator.matrix import DesignMatrix
from .estimator.misreading import Stretch
from .estimator.regression import Regression, regress
from .metrics import Metric
from .reasons import Unranked
from .sessions import COST
from .settings import Settings
from .study import Study, reused
from .unjudged import Bounds


@dataclass(frozen=True)
class Fit:
    """Arrays are arms by outcomes unless they say otherwise."""

    component: str
    design: Kind
    arms: tuple[str, ...]
    outcomes: tuple[str, ...]  # the signals, then the cost
    level: Floats  # the outcome if every session had that arm; NaN where it cannot be estimated
    own_mean: Floats  # weighted, over the blocks that the arm ran in
    covariance: Floats  # arms, outcomes, arms, outcomes
    sessions: Ints  # by arm
    scored: Floats  # sessions with a unit, in blocks shared with another arm
    clusters: Floats  # likewise
    effective_clusters: Floats
    all_clusters: Floats  # by outcome: the effective number over all arms
    good: Floats  # units
    bad: Floats
    enough: Mask  # has the data for an effect, whether or not it can be compared
    collinear: tuple[str, ...]  # other components that move with this one
    adjusted: bool = False  # doubly robust, for context
    ranked: Mask = field(default_factory=lambda: np.zeros(0, bool))  # by arm
    reasons: dict[str, Unranked] = field(default_factory=dict)  # why an arm is not ranked
    weights: dict[str, float] = field(default_factory=dict)  # the signals of Net Improvement; they sum to 1
    # By signal: the arms whose effect points the other way when counted per assigned session.
    disputed: dict[str, tuple[str, ...]] = field(default_factory=dict)
    allowances: dict[str, Allowance] = field(default_factory=dict)  # for misread replies, by signal
    bounds: Bounds | None = None  # where the arms differ in their attempts without a verdict

    def stretch(self, outcome: str) -> Stretch:
        return self.allowances[outcome].stretch if outcome in self.allowances else Stretch()

    def contrast(self, arms: Mapping[str, float], outcomes: Mapping[str, float]) -> Estimate:
        """For example `contrast({"a": 1, "b": -1}, fit.weights)`: the difference in Net Improvement."""
        if not outcomes or not (set(arms) <= set(self.arms) and set(outcomes) <= set(self.outcomes)):
            return UNKNOWN
        across = np.array([arms.get(arm, 0.0) for arm in self.arms], float)
        mix = np.array([outcomes.get(outcome, 0.0) for outcome in self.outcomes], float)
        coefficients = np.outer(across, mix).ravel()
        used = np.flatnonzero(coefficients)
        value = float(coefficients[used] @ self.level.ravel()[used])
        if np.isnan(value):
            return UNKNOWN
        covariance = self.covariance.reshape(self.level.size, -1)[np.ix_(used, used)]
        variance = max(coefficients[used] @ covariance @ coefficients[used], 0)
        df = self.df(across[None, :])[0, mix != 0].min(initial=np.inf)
        return Estimate(value, float(np.sqrt(variance)), float(df))

    def df(self, contrasts: Floats) -> Floats:
        """Contrasts by outcomes: Satterthwaite's degrees of freedom, from each arm's G effective clusters.

        df = (sum c^2 / G)^2 / sum (c^2 / G)^2 / (G - 1), and at most all the effective clusters less one.
        """
        clusters = np.maximum(self.effective_clusters, 2)
        squared = contrasts**2
        welch = ratio((squared @ (1 / clusters)) ** 2, squared**2 @ (1 / (clusters**2 * (clusters - 1))), np.inf)
        return np.maximum(np.minimum(welch, self.all_clusters - 1), 1)


def fit_metrics(study: Study, design: Design, metrics: Iterable[Metric]) -> Fit:
    """Levels and their joint covariance. Metrics that no session of the design has are left out."""
    matrix = matrix_of(study, design)
    arms, rules = matrix.arms[matrix.factors.index(design.component)], _rules(study.settings, matrix)

    def fit_one(metric: Metric) -> tuple[str, Levels, bool] | None:
        if not _is_scored(study, design, metric):
            return None
        # A baseline only picks among groups of arms that never met, so a change of it seldom needs a new fit.
        own, robust = _levels(study, design, metric, replace(rules, baselines=frozenset()))
        return metric.name, _levels(study, design, metric, rules)[0] if own.split else own, robust

    fitted = [*filter(None, study.each(fit_one, metrics))]
    found = {name: own for name, own, _ in fitted}

    def by_arm(values: Callable[[Levels], Floats | Mask]) -> Floats:
        return np.array([*map(values, found.values())], float).reshape(len(found), len(arms)).T.copy()

    sessions = design.arms.counts(design.rows)
    fullest = max(found.values(), key=lambda own: own.scored.sum(), default=None)
    return Fit(
        component=design.component,
        design=design.kind,
        arms=arms,
        outcomes=tuple(found),
        level=by_arm(lambda own: own.level),
        own_mean=by_arm(lambda own: own.own_mean),
        covariance=joint_covariance([*found.values()], len(arms)),
        sessions=sessions[sessions > 0],
        scored=by_arm(lambda own: own.scored),
        clusters=by_arm(lambda own: own.clusters),
        effective_clusters=by_arm(lambda own: own.effective_clusters),
        all_clusters=np.array([own.all_clusters for own in found.values()]),
        good=by_arm(lambda own: own.good),
        bad=by_arm(lambda own: own.bad),
        enough=by_arm(lambda own: own.enough) > 0,
        collinear=fullest.collinear if fullest else (),
        adjusted=any(robust for *_, robust in fitted),
        allowances={name: each for name in found if (each := allowance_of(study, design, name))},
    )


def _rules(settings: Settings, matrix: DesignMatrix) -> Rules:
    baselines = frozenset((name, arm) for name in matrix.factors if (arm := settings.baseline_of(name)) is not None)
    return Rules(settings.variance == "jackknife", settings.min_clusters, settings.min_sessions, baselines)


@reused
def _is_scored(study: Study, design: Design, metric: Metric) -> bool:
    return bool(design.rows[study.outcome(metric).rows].any())


def _regress(
    study: Study, matrix: DesignMatrix, metric: Metric, rows: Mask, weight: Floats | None = None
) -> Regression | None:
    outcome = study.outcome(metric).within(rows).capped(study.settings.max_units)
    matrix = matrix if weight is None else replace(matrix, weight=matrix.weight * weight)
    return regress(matrix, outcome) if len(outcome.rows) else None


@reused
def _levels(study: Study, design: Design, metric: Metric, rules: Rules) -> tuple[Levels, bool]:
    """And whether they are adjusted for context."""
    if audited := _audited(study, design, metric, rules, design.rows, allowance_of(study, design, metric.name)):
        return audited, balance(study, design) is not None
    if robust := _doubly_robust(study, design, metric, rules, design.rows):
        return robust, True
    matrix = matrix_of(study, design)
    place, covariates = matrix.factors.index(design.component), covariate_matrix(study)
    mix = real_mix(study, design) if metric.name == COST else None  # a bill is for the traffic that there is
    if covariates.size and (fit := _regress(study, matrix, metric, matrix.rows, mix)):
        return with_covariates(fit, rules, place, covariates), False
    if mix is not None and (fit := _regress(study, matrix, metric, matrix.rows, mix)):
        return levels(fit, rules, [place])[0], False
    # The other boards will ask for the same regression.
    places = tuple(at for at, name in enumerate(matrix.factors) if at == place or name in study.shown)
    return _plain_levels(study, matrix, metric, rules, places)[places.index(place)], False


@reused
def _plain_levels(
    study: Study, matrix: DesignMatrix, metric: Metric, rules: Rules, places: tuple[int, ...]
) -> list[Levels]:
    fit = _regress(study, matrix, metric, matrix.rows)
    return levels(fit, rules, places) if fit else []


def _audited(
    study: Study, design: Design, metric: Metric, rules: Rules, within: Mask, allowed: Allowance | None
) -> Levels | None:
    """The same estimators on the corrected scores; None without an audit that counts."""
    if allowed is None or allowed.audit is None:
        return None
    balanced, covariates = balance(study, design), covariate_matrix(study)
    matrix = balanced.matrix if balanced else matrix_of(study, design)
    place, rows = matrix.factors.index(design.component), matrix.rows & within
    audit, arms = allowed.audit.within(rows).capped(study.settings.max_units), matrix.cell_arm(place)[matrix.cell]
    if not audit.stands_for.any():
        return None
    fit = regress(matrix, audit.corrected(arms, matrix.weight))
    if balanced:
        found = doubly_robust(fit, rules, place, rows, outcome_model(study, balanced, place, metric).excess)
    elif covariates.size and within is design.rows:
        found = with_covariates(fit, rules, place, covariates)
    else:
        (found,) = levels(fit, rules, [place])
    return audit.with_doubt(found, arms, allowed.covered[[*map(design.arms.names.index, matrix.arms[place])]])


def _doubly_robust(study: Study, design: Design, metric: Metric, rules: Rules, within: Mask) -> Levels | None:
    if (balanced := balance(study, design)) is None:
        return None
    place, rows = balanced.matrix.factors.index(design.component), balanced.matrix.rows & within
    if (fit := _regress(study, balanced.matrix, metric, rows)) is None:
        return None
    return doubly_robust(fit, rules, place, rows, outcome_model(study, balanced, place, metric).excess)


@dataclass(frozen=True)
class Subset:
    """Levels on part of the sessions, by arm, with each cluster's influence so that parts can be combined."""

    level: Floats  # of one outcome or a mix; NaN where any of them cannot be estimated
    influence: Floats  # clusters by arms
    floor: Floats  # variance added for outcomes that almost never vary
    clusters: Floats  # the effective number, on the outcome that has fewest
    stretch: Stretch = field(default_factory=Stretch)  # of one outcome


def fit_subsets(study: Study, design: Design, names: Iterable[str], within: Mask) -> dict[str, Subset]:
    """Those of the metrics that have any unit there: a kind of task may never have some signal."""
    matrix, subsets = matrix_of(study, design), {}
    rules = _rules(study.settings, matrix)
    for metric in map(study.metric, names):
        allowed = allowance(study, design, metric.name, design.rows & within)
        found = _audited(study, design, metric, rules, within, allowed)
        if found is None and balance(study, design):
            found = _doubly_robust(study, design, metric, rules, within)
        elif found is None:
            fit = _regress(study, matrix, metric, matrix.rows & within)
            found = levels(fit, rules, [matrix.factors.index(design.component)])[0] if fit else None
        if found:
            clusters = np.where(np.isfinite(found.level), found.effective_clusters, 0)
            stretch = allowed.stretch if allowed else Stretch()
            subsets[metric.name] = Subset(found.level, found.influence, found.added_variance, clusters, stretch)
    return subsets


def mixed(subsets: Mapping[str, Subset], weights: Mapping[str, float]) -> Subset:
    """The weighted mean of the outcomes in `weights`."""
    parts = [(weight / sum(weights.values()), subsets[name]) for name, weight in weights.items()]
    return Subset(
        level=np.sum([weight * part.level for weight, part in parts], axis=0),
        influence=np.sum([weight * part.influence for weight, part in parts], axis=0),
        floor=np.sum([weight**2 * part.floor for weight, part in parts], axis=0),
        clusters=np.min([part.clusters for _, part in parts], axis=0),
    )


def combine(terms: list[tuple[Subset, Floats]]) -> Estimate:
    """The sum of contrasts among arms, one for each subset."""
    value = sum(float(np.where(across != 0, subset.level, 0) @ across) for subset, across in terms)
    influence = np.sum([subset.influence @ across for subset, across in terms], axis=0)
    variance = influence @ influence + sum(subset.floor @ across**2 for subset, across in terms)
    fewest = min(subset.clusters[across != 0].min() for subset, across in terms)
    return Estimate(value, float(np.sqrt(variance)), float(fewest) - 1)
