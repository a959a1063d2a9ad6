"""What each arm's next days should look like, from the weeks before, and how far they fall short of it.

A day's value is the arm's own level, plus a drift and a weekday pattern that the arms share, plus the day's own noise
and that of its sample. Arrays are metrics by arms by days, turned so that lower is worse. Variances are in units of
`spread`, the variance of one session's score.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, rel_entr, stdtr

from ..arrays import Floats, Mask, ratio
from .days import BASELINE

WINDOW = 7  # the most days that are tested together
_LEAST_DAYS, _LEAST_ARM_DAYS, _LEAST_BEFORE, _LEAST_AFTER = 5, 3, 30, 10  # the last two are scored sessions
# What is usual before any data, as standard deviations. For a rate near 75%, 0.023 is one point.
_PRIOR = np.array([0.007, 0.07, *[0.03] * 7])  # drift a day, the weekend, each weekday
_DAY_NOISE, _WANDER = 0.02, 0.01
_LEAST_FALL, _LEAST_CHANGE = 0.03, 0.25  # to act on: of a rate, and as a share of any other mean
_LATE_FEEDBACK = 0.2  # how much kinder the feedback that is still to come may be


@dataclass(frozen=True)
class Panel:
    first: int  # its first day, since 1970
    is_rate: Mask  # by metric, as is the next
    is_amount: Mask  # never negative, so that its noise grows with its size
    value: Floats
    units: Floats
    noise: Floats  # the sample's variance; infinite without a sample
    scored: Floats
    sessions: Floats  # arms by days

    def spread(self, level: Floats) -> Floats:
        """For metrics by arms."""
        share = np.clip(level, 1e-4, 1 - 1e-4)
        other = np.where(self.is_amount[:, None], np.maximum(level**2, 1e-4), 1.0)
        return np.where(self.is_rate[:, None], share * (1 - share), other)


@dataclass(frozen=True)
class Shortfall:
    """Of the first 1, 2, ... days from one day on. The last axis is that number, less one."""

    expected: Floats
    fall: Floats
    se: Floats  # infinite where there is too little data to test
    z: Floats  # as a normal deviate; 0 where it is not tested
    least: Floats  # the smallest fall to act on
    day_noise: Floats  # by metric


def shortfall(panel: Panel, onset: int, usable: Mask) -> Shortfall:
    """`usable` leaves the days of earlier alerts out of the baseline."""
    past, ahead = slice(max(onset - BASELINE, 0), onset), slice(onset, onset + WINDOW)
    units, scored = (each[..., past] * usable[..., past] for each in (panel.units, panel.scored))
    seen, prior = units > 0, panel.is_rate[:, None] * 0.5
    days = seen.any(1).sum(-1)
    enough = (days >= _LEAST_DAYS)[:, None] & (seen.sum(-1) >= _LEAST_ARM_DAYS) & (scored.sum(-1) >= _LEAST_BEFORE)
    tested = enough[..., None] & (panel.scored[..., ahead].cumsum(-1) >= _LEAST_AFTER)
    if not tested.any():
        nothing = np.zeros(tested.shape)
        return Shortfall(nothing, nothing, nothing + np.inf, nothing, nothing, np.zeros(len(days)))

    mean = ratio((units * panel.value[..., past]).sum(-1) + prior, units.sum(-1) + 2 * prior)
    sd = np.sqrt(panel.spread(mean))[..., None]
    scores, noise = (panel.value[..., past] - mean[..., None]) / sd, np.where(seen, panel.noise[..., past], np.inf)
    fit = _fit(_features(panel, past), scores, noise)

    x = _features(panel, ahead)[None, None] - fit.centre[:, :, None]
    # A past rise is no promise of more, so only a downward drift is carried on.
    shape = np.concatenate([np.minimum(fit.shape[:, :1], 0), fit.shape[:, 1:]], axis=1)
    by_day = mean[..., None] + sd * (fit.level[..., None] + np.einsum("madk,mk->mad", x, shape))
    weight = 1 / (panel.noise[..., ahead] + fit.day_noise[:, None, None])
    within = ratio(1.0, weight.cumsum(-1))
    expected, found = ((weight * each).cumsum(-1) * within for each in (by_day, panel.value[..., ahead]))
    x = (weight[..., None] * x).cumsum(2) * within[..., None]
    before = fit.level_variance[..., None] + ((x @ fit.covariance[:, None]) * x).sum(-1) + _WANDER**2

    z = np.where(tested, _deviate(panel, expected, found, before, np.maximum(within, 1e-12), sd), 0)
    # The noise between days is known only from a few of them, which matters as far as it is most of the noise.
    share = fit.day_noise[:, None, None] * (weight**2).cumsum(-1) * within
    df = 1 / (share**2 / np.maximum(days - 3, 2)[:, None, None] + 1 / np.maximum(scored.sum((1, 2)), 2)[:, None, None])
    large = z > 2
    z[large] = -ndtri(np.maximum(stdtr(df[large], -z[large]), 1e-300))

    usual = ratio(scored.sum(-1), (panel.sessions[:, past] * usable[..., past]).sum(-1))[..., None]
    arrived = ratio(panel.scored[..., ahead].cumsum(-1), usual * panel.sessions[:, ahead].cumsum(-1), 1.0)
    late = _LATE_FEEDBACK * np.maximum(1 - arrived, 0)
    least = np.where(panel.is_rate[:, None, None], _LEAST_FALL + late, (_LEAST_CHANGE + late) * sd)
    se = np.where(tested, sd * np.sqrt(before + within), np.inf)
    return Shortfall(expected, expected - found, se, z, least, fit.day_noise)


def _features(panel: Panel, days: slice) -> Floats:
    day = np.arange(panel.value.shape[-1])[days]
    weekday = (panel.first + day + 3) % 7  # 1970 began on a Thursday
    return np.column_stack([day, weekday >= 5, np.eye(7)[weekday]])


@dataclass(frozen=True)
class _Fit:
    level: Floats  # metrics by arms, at the features `centre`
    level_variance: Floats
    centre: Floats
    shape: Floats  # metrics by features
    covariance: Floats
    day_noise: Floats


def _fit(x: Floats, scores: Floats, noise: Floats) -> _Fit:
    """Ridge regression within arms, once to measure the noise between days and again with it."""
    seen = np.isfinite(noise)
    sampling = np.where(seen, noise, 0)

    def given(day_noise: Floats) -> _Fit:
        # The arms share a day's noise, so more arms do not make it count for more.
        weight = 1 / noise / (1 + day_noise[:, None, None] * (1 / noise).sum(1, keepdims=True))
        share = ratio(weight, weight.sum(-1, keepdims=True))
        level, centre = (share * scores).sum(-1), share @ x
        gram = (x.T * weight.sum(1)[:, None]) @ x - (centre * weight.sum(-1)[..., None]).transpose(0, 2, 1) @ centre
        covariance = np.linalg.inv(gram + np.diag(_PRIOR**-2.0))
        shape = np.einsum("mjk,mk->mj", covariance, (weight * (scores - level[..., None])).sum(1) @ x)
        variance = (share**2 * (sampling + day_noise[:, None, None])).sum(-1)
        return _Fit(level, variance, centre, shape, covariance, day_noise)

    first = given(np.full(len(scores), _DAY_NOISE**2))
    fitted = (first.level - np.einsum("mak,mk->ma", first.centre, first.shape))[..., None] + (first.shape @ x.T)[
        :, None
    ]
    cells = seen.sum((1, 2))
    spent = seen.any(-1).sum(-1) + (1 - np.einsum("mkk->mk", first.covariance) / _PRIOR**2).sum(-1)
    squares = (scores - fitted) ** 2 * (cells / np.maximum(cells - spent, 1))[:, None, None]
    weight = (noise + _DAY_NOISE**2) ** -2.0
    return given(np.maximum(ratio((weight * (squares - sampling)).sum((1, 2)), weight.sum((1, 2))), _DAY_NOISE**2))


def _deviate(panel: Panel, expected: Floats, found: Floats, before: Floats, after: Floats, sd: Floats) -> Floats:
    """Rare failures and costs are skewed, so a rate is tested by its likelihood ratio and a rise by its logarithm."""
    plain = (expected - found) / (sd * np.sqrt(before + after))
    grown = np.log(np.maximum(ratio(found, expected, 1.0), 1)) / np.sqrt(before + after)
    other = np.where(panel.is_amount[:, None, None] & (expected < 0), np.minimum(plain, grown), plain)
    of_rates = share_deviate(np.clip(expected, 0, 1), 1 / before, np.clip(found, 0, 1), 1 / after)
    return np.where(panel.is_rate[:, None, None], of_rates, other)


def share_deviate(first: Floats, first_size: Floats | float, second: Floats, second_size: Floats | float) -> Floats:
    """The signed root of the G statistic for two shares; positive where the first is larger."""
    pooled = np.clip(ratio(first * first_size + second * second_size, first_size + second_size), 1e-12, 1 - 1e-12)
    half = first_size * divergence(first, pooled) + second_size * divergence(second, pooled)
    return np.sign(first - second) * np.sqrt(2 * np.maximum(half, 0))


def divergence(share: Floats, expected: Floats) -> Floats:
    return rel_entr(share, expected) + rel_entr(1 - share, 1 - expected)
