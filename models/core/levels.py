"""From a regression to each arm's level (the outcome if every session had that arm) and the clusters' influence."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, Mask, ratio, squares, sums, through
from ..settings import Settings
from .jackknife import ARM_SHARE, corrected_residuals
from .regression import Regression
from .support import Support, contested, support


@dataclass(frozen=True)
class Levels:
    """One component on one outcome, by arm."""

    level: Floats  # NaN where it cannot be estimated
    own_mean: Floats  # weighted, over the arm's own sessions
    influence: Floats  # clusters by arms; its cross product is the covariance
    scored: Floats
    clusters: Floats
    effective_clusters: Floats
    all_clusters: float  # the effective number over all arms
    good: Floats
    bad: Floats
    own_variance: Floats  # the part that comes from the arm's own residuals
    least_variance: Floats  # the floor under that part
    enough: Mask
    tangled: tuple[str, ...]  # the other components that move with this one


@dataclass(frozen=True)
class _Sums:
    """One component's sums, as clusters by arms. The last arm stands for the sessions with none."""

    keys: Ints  # each scored session's place in the matrix
    shape: tuple[int, int]

    def of(self, values: Floats) -> Floats:
        return sums(self.keys, values, self.shape[0] * self.shape[1]).reshape(self.shape)


def levels(fit: Regression, settings: Settings) -> list[Levels]:
    """One for each component of the sample."""
    sample, clusters = fit.sample, int(fit.sample.cluster.max()) + 1
    summers = [
        _Sums(
            fit.cluster * (span.stop - span.start) + (columns - span.start)[fit.cell],
            (clusters, span.stop - span.start),
        )
        for columns, span in zip(sample.cell_columns, sample.spans, strict=True)
    ]
    weights = [summer.of(fit.weight) for summer in summers]
    supports, arm_share = _supports(fit, summers, weights, settings)
    residual = corrected_residuals(fit, arm_share, jackknife=settings.variance == "jackknife")
    residuals = [summer.of(residual) for summer in summers]

    scores = through(fit.cluster, fit.block[fit.cell], residual, -fit.shares, clusters)
    for span, by_arm in zip(sample.spans, residuals, strict=True):
        scores[:, span] += by_arm
    moves = scores @ fit.identified.inverse  # each cluster's pull on the coefficients

    fitted, counts, found = fit.weight * fit.fitted[fit.cell], _counts(fit), []
    for place, (span, held) in enumerate(zip(sample.spans, supports, strict=True)):
        # Only the sessions of comparable arms say what an arm's level is.
        inside, arm_weight = held.connected.astype(float), weights[place].sum(axis=0)
        whole = held.connected[arm_weight > 0].all()
        explained = sums(fit.cluster, fitted, clusters) if whole else summers[place].of(fitted) @ inside
        base, pull, all_clusters = _base(weights[place], inside, explained, fit.coefficients[span])
        pull += (residuals[place] @ inside - moves[:, span] @ (arm_weight * inside)) / (arm_weight @ inside or 1)
        good, bad, noise = (count[span] for count in counts)
        own = ratio(squares(residuals[place]), arm_weight**2)
        if sample.nested:  # a case's own mean takes up part of each residual
            own *= inside.sum() / max(inside.sum() - 1, 1)
        least = _least_variance(good, bad, ratio(held.effective_units, noise), held, own) * fit.outcome.bounded
        found.append(
            Levels(
                level=np.where(held.measured, base + fit.coefficients[span], np.nan)[:-1],
                own_mean=ratio(fit.by_column(fit.cell_weight * fit.fitted)[span], arm_weight, np.nan)[:-1],
                influence=(moves[:, span][:, :-1] + pull[:, None]) * held.measured[:-1],
                scored=held.scored[:-1],
                clusters=held.clusters[:-1],
                effective_clusters=held.effective_clusters[:-1],
                all_clusters=all_clusters,
                good=good[:-1],
                bad=bad[:-1],
                own_variance=own[:-1],
                least_variance=least[:-1],
                enough=held.enough[:-1],
                tangled=_tangled(fit, place, supports),
            )
        )
    return found


def _supports(
    fit: Regression, summers: list[_Sums], weights: list[Floats], settings: Settings
) -> tuple[list[Support], Floats]:
    """Each component's support, and each cluster's largest share of any arm."""
    scored = sums(fit.cell, fit.outcome.units > 0, len(fit.block))
    supports, arm_share = [], np.zeros(len(weights[0]))
    for place, (summer, weight) in enumerate(zip(summers, weights, strict=True)):
        meets = contested(fit, place)
        shared = weight if meets[fit.cell_weight > 0].all() else summer.of(fit.weight * meets[fit.cell])
        supports.append(support(fit, place, shared, scored, settings))
        if (large := shared.max(axis=0) > ARM_SHARE * shared.sum(axis=0)).any():
            arm_share = np.maximum(arm_share, (shared[:, large] / shared[:, large].sum(axis=0)).max(axis=1))
    return supports, arm_share


def _base(weight: Floats, inside: Floats, explained: Floats, slopes: Floats) -> tuple[float, Floats, float]:
    """The mean fitted value less this component's part, each cluster's pull on it, and the effective clusters."""
    above, below = explained - weight @ (slopes * inside), weight @ inside
    total = below.sum() or 1.0
    base = above.sum() / total
    return float(base), (above - base * below) / total, float(ratio(total**2, below @ below))


def _counts(fit: Regression) -> tuple[Floats, Floats, Floats]:
    """By column: good units, bad units, and the sum over units of the squared weight."""
    outcome = fit.outcome
    good, units, noise = (
        fit.by_column(sums(fit.cell, values, len(fit.block)))
        for values in (outcome.total, outcome.units, fit.weight * fit.sample.weight[outcome.rows])
    )
    return good, units - good, noise


def _least_variance(good: Floats, bad: Floats, effective_units: Floats, held: Support, own: Floats) -> Floats:
    """With under 10 failures or successes, the binomial variance at the pooled, smoothed rate."""
    pooled = (good.sum() + 1) / (good.sum() + bad.sum() + 2)
    efficiency = ratio(effective_units, good + bad)
    rare = np.minimum(good, bad) * np.where(efficiency > 0.25, held.usable, efficiency) < 10
    # Arms that agree on every case have no residual; allow for one unit that could have gone the other way.
    unanimous = np.where(own < 1e-18, ratio(1.0, held.effective_clusters**2), 0)
    return np.maximum(rare * ratio(pooled * (1 - pooled), effective_units), unanimous) * held.measured


def _tangled(fit: Regression, place: int, supports: list[Support]) -> tuple[str, ...]:
    return tuple(
        fit.sample.components[later if earlier == place else earlier]
        for earlier, later, apart in fit.identified.tangles
        if place in (earlier, later) and len(np.unique(apart[supports[earlier].measured])) > 1
    )
