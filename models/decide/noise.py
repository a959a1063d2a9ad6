"""How noisy a signal is from session to session, judged from present logs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Mask
from ..study import Study
from .returning import INDEPENDENT, Returning, returning


@dataclass(frozen=True)
class Noise:
    """Of a signal or a mix of them."""

    variance: float  # of an arm's rate, times its sessions, scored or not
    returning: Returning
    least_sessions: float  # that an arm needs to meet the minimum data
    rate: float | None
    scored: int


def measure_noise(study: Study, mix: Mapping[str, float], by_user: Mask | None) -> Noise:
    """`by_user`, in a trial drawn by user, marks the sessions that show how users return."""
    rules, n = study.settings.compare, study.size
    influence, size, floor, good, units = np.zeros(n), np.zeros(n), 0.0, 0.0, 0.0
    for name, weight in mix.items():
        outcome = study.outcome(name).capped(study.settings.max_units)
        own_good, own_units = outcome.total.sum(), outcome.units.sum()
        own = (outcome.total - own_good / own_units * outcome.units) / own_units
        influence[outcome.rows] += weight * own
        size[outcome.rows] += weight * outcome.units / own_units
        if min(own_good, own_units - own_good) < 10:  # too few of one kind to show the spread
            smoothed = (own_good + 1) / (own_units + 2)
            floor += weight**2 * max(smoothed * (1 - smoothed) / own_units - own @ own, 0)
        good, units = good + own_good, units + own_units
    scored = int(np.count_nonzero(size))
    least = n * max(rules.min_clusters / scored, rules.min_outcomes / max(min(good, units - good), 1))
    rate = study.outcome(next(iter(mix)))
    return Noise(
        variance=n * float(influence @ influence + floor),
        returning=INDEPENDENT if by_user is None else _returning(study, by_user, influence, size),
        least_sessions=least,
        rate=float(rate.total.sum() / rate.units.sum()) if len(mix) == 1 else None,
        scored=scored,
    )


def _returning(study: Study, rows: Mask, influence: Floats, size: Floats) -> Returning:
    users = study.labels("user_id")
    user = np.where(users.known, users.codes, len(users.names) + np.arange(study.size))[rows]
    day = study.days[rows] - study.days[rows].min()
    return returning(user, day, influence[rows], size[rows])
