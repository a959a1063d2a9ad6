"""What it costs in precision to give each user one arm: a user's later sessions partly repeat the earlier ones."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, ratio, sums


@dataclass(frozen=True)
class Returning:
    by_lag: Floats  # covariance between one user's sessions so many days apart, over a day's own variance
    lasting: float  # the same, for longer lags than the logs show

    def inflation(self, days: int) -> float:
        """The variance of a trial of this length, over what it would be with independent sessions."""
        lags = np.arange(days)
        covariance = np.full(days, self.lasting)
        covariance[: len(self.by_lag)] = self.by_lag[:days]
        return 1 + float(covariance @ (1 - lags / days))


INDEPENDENT = Returning(np.zeros(1), 0.0)


def returning(user: Ints, day: Ints, influence: Floats, size: Floats) -> Returning:
    """From sessions with a user. `day` counts from 0, and `size` is a session's share of the units.

    The pairs of one user's sessions are counted at each lag, and all are given one pooled covariance.
    """
    span = int(day.max(initial=0)) + 1
    pairs, products = _pairs(user, day, size, span), _pairs(user, day, influence, span)
    covariance = max(float(ratio(products.sum(), pairs.sum())), 0)
    by_lag = covariance * ratio(pairs * span / (span - np.arange(span)), influence @ influence)
    if span < 3:
        return Returning(by_lag, float(by_lag[-1]))
    late = np.arange(span // 2, span)
    return Returning(by_lag, float(np.average(by_lag[late], weights=span - late)))


def _pairs(user: Ints, day: Ints, values: Floats, span: int) -> Floats:
    """By lag: the sum of products over ordered pairs of one user's different sessions."""
    from scipy.sparse import csr_array

    by_day = csr_array((values, (user, day)), shape=(int(user.max(initial=0)) + 1, span))
    lags = np.abs(np.subtract.outer(np.arange(span), np.arange(span)))
    found = sums(lags.ravel(), (by_day.T @ by_day).toarray().ravel(), span)
    found[0] -= values @ values
    return found
