"""Every interval and test that more than one table uses. Intervals are 95%."""

import gc
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Literal

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from ..arrays import Floats, Ints, ratio, sums

Scale = Literal["share", "positive", "any"]
_LEAST_DF = 3  # with fewer, one large value would make an interval that says nothing
FEW_EVENTS = 10  # with fewer successes or failures, the data understate their own variance


def t_quantile(df: Floats | float, probability: Floats | float = 0.975) -> Floats:
    return stdtrit(np.maximum(df, 1.0), probability)


@dataclass(frozen=True)
class Estimate:
    """`UNKNOWN` if it cannot be estimated."""

    value: float
    se: float
    df: float

    @property
    def low(self) -> float:
        return self.value - self.se * float(t_quantile(self.df))

    @property
    def high(self) -> float:
        return self.value + self.se * float(t_quantile(self.df))

    @property
    def p_value(self) -> float:
        """Two-sided. No variation is no evidence."""
        return float(2 * stdtr(self.df, -abs(self.value) / self.se)) if self.se > 1e-12 else 1.0


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def load_statsmodels() -> None:
    """It takes a second to import, so a caller with a core to spare does that ahead of the first interval."""
    import_module("statsmodels.stats.proportion")


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values, corrected for their number by Holm's method."""
    if len(p_values) < 2:
        return list(p_values)
    from statsmodels.stats.multitest import multipletests

    # statsmodels collects garbage here, which takes 0.2 s unless the imported libraries are set aside.
    if is_ours := not gc.get_freeze_count():
        gc.freeze()
    try:
        return np.asarray(multipletests(p_values, method="holm")[1]).tolist()
    finally:
        if is_ours:
            gc.unfreeze()


def kish(total: Floats | float, squares: Floats | float) -> Floats:
    """Kish's effective number, (sum w)^2 / sum w^2: how many equal weights would be as precise."""
    return ratio(total**2, squares)


def ratio_variance(group: Ints, total: Floats, units: Floats, groups: int) -> tuple[Floats, Floats]:
    """Each group's ratio of sums and its variance, from one row for each of its G clusters. NaN with one cluster.

    r = sum(total) / sum(units)
    Var(r) = G / (G - 1) * sum((total - r * units)^2) / sum(units)^2
    """
    all_units, clusters = sums(group, units, groups), sums(group, (units != 0) | (total != 0), groups)
    value = ratio(sums(group, total, groups), all_units, np.nan)
    squares = sums(group, (total - value[group] * units) ** 2, groups)
    return value, ratio(squares, all_units**2, np.nan) * ratio(clusters, clusters - 1, np.nan)


def clustered_ratios(
    group: Ints, total: Floats, units: Floats, groups: int, scale: Scale, *, heavy_tailed: bool = False
) -> tuple[Floats, ...]:
    """Those ratios and the two ends of their intervals.

    The quantile is Student's at the effective number of clusters less one, as a few large ones carry the variance.
    If `heavy_tailed`, a few large values may carry it too.
    """
    (value, variance), all_units = ratio_variance(group, total, units, groups), sums(group, units, groups)
    # A cluster with a total and no unit, such as a case that cost money and was never passed, is a draw too.
    effective = kish(all_units, sums(group, units**2, groups)) + sums(group, (units == 0) & (total != 0), groups)
    if heavy_tailed:
        squares = (total - value[group] * units) ** 2
        carrying = kish(sums(group, squares, groups), sums(group, squares**2, groups))
        effective = np.where(carrying > 0, np.minimum(effective, np.maximum(carrying, _LEAST_DF) + 1), effective)
    quantile = np.where(np.isfinite(variance), t_quantile(effective - 1), np.nan)
    if scale == "share":
        return value, *_wilson(value, variance, all_units, effective, quantile)
    reach = quantile * np.sqrt(variance)
    return value, *(log_interval(value, reach) if scale == "positive" else (value - reach, value + reach))


def log_interval(mean: Floats, reach: Floats) -> tuple[Floats, Floats]:
    """Symmetric in the logarithm, for amounts that are skewed and never negative: mean * exp(+-reach / mean)."""
    factor = np.where(np.isnan(reach), np.nan, np.exp(np.minimum(ratio(reach, mean), 20)))
    return mean / factor, mean * factor


def _wilson(share: Floats, variance: Floats, units: Floats, clusters: Floats, t: Floats) -> tuple[Floats, Floats]:
    """Wilson's interval at n = r (1 - r) / Var(r), the number of independent units that would give this variance.

    Without any variance, each cluster is taken to succeed or fail as a whole. With few events, n is at most the units.
    """
    known = np.isfinite(t) & (share <= 1 + 1e-9)
    if not known.any():
        return share * np.nan, share * np.nan
    from statsmodels.stats.proportion import proportion_confint

    share = np.clip(share, 0, 1)
    spread = share * (1 - share)
    size = np.where((variance > 1e-18) & (spread > 0), ratio(spread, variance), clusters)
    few = np.minimum(share, 1 - share) * units < FEW_EVENTS
    size = np.where(few, np.minimum(size, np.maximum(units, clusters)), size)
    size = np.where(known, size, np.nan)
    # statsmodels takes a normal quantile, so it is given the level at which that equals t.
    low, high = proportion_confint(share * size, size, alpha=2 * ndtr(-t), method="wilson")
    return np.minimum(low, share), np.maximum(high, share)
