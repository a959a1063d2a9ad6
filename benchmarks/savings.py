"""How often the interval on `compare`'s saving holds the true saving for all the traffic.

python -m benchmarks.savings [DRAWS]
"""

import sys
from datetime import UTC, datetime

import numpy as np
import polars as pl

from tautrace.models.decide.compare import compare
from tautrace.models.settings import Settings

ARMS = np.array([*"abc"])
WORLDS = ("odds differ", "sets differ", "40 users", "10 users", "benchmark")
_START = int(datetime(2026, 3, 1, tzinfo=UTC).timestamp())


def traffic(world: str, price: float, seed: int, size: int = 900) -> tuple[pl.DataFrame, float]:
    """Sessions, and what `a` saves on `b`. An arm multiplies the cost of the work: a by `price`, b by 1, c by 2."""
    rng, prices, columns = np.random.default_rng(seed), np.array([price, 1.0, 2.0]), {}
    if world == "benchmark":
        case, arm = np.divmod(np.arange(180), 3)
        work, mean, columns = rng.lognormal(0, 1, 60)[case], np.exp(0.5), {"case_id": case.astype(str)}
    else:
        if world.endswith("users"):  # the dearer a user's work, the more they like c and the less a
            users = int(world.split()[0])
            stratum, levels = rng.integers(users, size=size), rng.lognormal(0, 0.8, users)
            odds = rng.dirichlet([1.5] * 3, users) * np.column_stack([1 / levels, np.ones(users), levels])
            columns = {"user_id": stratum.astype(str)}
        else:  # a third of the work costs five times as much, and a gets little of it, or none
            stratum, levels = rng.integers(3, size=size) // 2, np.array([1.0, 5.0])
            odds = np.array([[5, 3, 2], [world == "odds differ", 3, 6]], float)
        odds = (odds / odds.sum(axis=1, keepdims=True))[stratum]
        arm = (rng.random((size, 1)) > odds.cumsum(axis=1)).sum(axis=1)
        work, mean = levels[stratum], levels.mean() if columns else 7 / 3
        if not columns:
            columns = {"p:model": odds[range(size), arm], "eligible:model": ["\x1f".join(ARMS[o > 0]) for o in odds]}
    size = len(arm)
    columns |= {
        "session_id": [f"s{row:07}" for row in range(size)],
        "arm:model": ARMS[arm],
        "ts": pl.Series((_START + rng.integers(28 * 86_400, size=size)) * 10**6).cast(pl.Datetime("us", "UTC")),
        "total:confirmed_success": 1.0 * (rng.random(size) < 0.6),
        "units:confirmed_success": np.ones(size),
        "cost_usd": work * prices[arm] * rng.lognormal(-0.18, 0.6, size),
    }
    return pl.DataFrame(columns), float(mean * (1 - price))


def coverage(world: str, price: float, draws: int, size: int = 900) -> float:
    held = 0
    for seed in range(draws):
        sessions, saved = traffic(world, price, seed, size)
        found = compare(sessions, Settings(), "a", "b", segments=False)
        held += (found.cost_saved_low or -np.inf) <= saved <= (found.cost_saved_high or np.inf)
    return held / draws


if __name__ == "__main__":
    draws = int(sys.argv[1]) if sys.argv[1:] else 200
    for world in WORLDS:
        print(f"{world:12}", *(f"a at {price}: {coverage(world, price, draws):.1%} " for price in (1, 0.7, 0.3)))
