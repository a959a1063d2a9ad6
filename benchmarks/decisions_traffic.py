"""Made-up session tables whose true effects are known, for the decision benchmarks and their tests."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, softmax

SIGNAL = "confirmed_success"
_START = 1_777_593_600_000_000  # 1 May 2026
_DAY = 86_400_000_000


def session_table(day: Any, **columns: Any) -> pl.DataFrame:
    """`day` counts from the start, in fractions. NaN is null, and `arm_model` becomes `arm:model`."""
    prefixes = ("arm_", "p_", "eligible_", "context_", "total_", "units_")
    named = {name.replace("_", ":", 1) if name.startswith(prefixes) else name: value for name, value in columns.items()}
    ts = pl.Series("ts", _START + (np.asarray(day) * _DAY).astype(np.int64)).cast(pl.Datetime("us", "UTC"))
    return pl.DataFrame(named, nan_to_null=True).with_columns(ts)


def scored(random: np.random.Generator, rate: Any, units: Any, signal: str = SIGNAL) -> dict[str, Any]:
    total = random.binomial(units, np.clip(rate, 0, 1))
    return {
        f"total_{signal}": np.where(units > 0, total, np.nan),
        f"units_{signal}": np.where(units > 0, units, np.nan),
    }


def trial(
    seed: int,
    *,
    days: int,
    daily: int,
    share: float = 0.5,
    effect: float = 0.0,
    users: int | None = None,
    by_user: bool = False,
) -> pl.DataFrame:
    """A trial of "new" against "old" on drifting traffic, with two signals that only some sessions have."""
    random, n = np.random.default_rng(seed), days * daily
    day = np.sort(random.uniform(0, days, n))
    user = random.integers(users, size=n) if users else np.arange(n)
    new = random.random(user.max() + 1)[user] < share if by_user else random.random(n) < share
    rate = 0.65 + 0.04 * np.sin(day / 5) + random.uniform(-0.2, 0.2, user.max() + 1)[user] + effect * new
    return session_table(
        day,
        user_id=pl.Series(user).cast(pl.String),
        arm_model=pl.Series(["old", "new"]).gather(new.astype(int)),
        p_model=np.where(new, share, 1 - share),
        cost_usd=random.gamma(2, np.where(new, 0.03, 0.05)),
        **scored(random, rate, random.poisson(0.9, n)),
        **scored(random, rate - 0.1, random.poisson(0.5, n), "praise"),
    )


def confounded(seed: int, *, n: int, router: str) -> tuple[pl.DataFrame, float]:
    """Logs in which the large model gets the harder tasks, and its true lead over the small one.

    The router is "smooth" (on a size and a domain), "crossed" (on the two together) or "users" (on each user's plan).
    """
    random = np.random.default_rng(seed)
    user = random.integers(n // 5, size=n)
    size, domain, plan = random.normal(size=n), random.integers(4, size=n), random.integers(3, size=n // 5)[user]
    hard = {
        "smooth": 0.6 * size + 0.4 * (domain - 1.5),
        "crossed": np.where((size > 0.3) == (domain % 2 == 0), 0.9, -0.9),
        "users": 0.9 * (plan - 1),
    }[router]
    chance = softmax(np.outer(hard, [0.8, 0, -0.8]), axis=1)
    luck = random.random(n // 5)[user] if router == "users" else random.random(n)
    arm = (luck[:, None] > chance.cumsum(axis=1)).sum(axis=1).clip(max=2)
    rates = expit((0.6 - 0.8 * hard + random.normal(0, 0.4, n // 5)[user])[:, None] + [0.3, 0.1, 0])
    # The arm and the task both change how many units a session has.
    units = np.outer(np.exp(0.2 * hard), [1.5, 1.2, 1.0])
    truth = (rates * units).sum(axis=0) / units.sum(axis=0)
    sessions = session_table(
        random.uniform(0, 10, n),
        user_id=pl.Series(user).cast(pl.String),
        arm_model=pl.Series(["large", "medium", "small"]).gather(arm),
        context_tokens=pl.Series(np.exp(7 + size).round()).cast(pl.String),
        context_domain=pl.Series(["code", "data", "legal", "support"]).gather(domain),
        context_plan=pl.Series(["free", "team", "enterprise"]).gather(plan),
        **scored(random, rates[np.arange(n), arm], random.poisson(units[np.arange(n), arm])),
    )
    return sessions, float(truth[0] - truth[2])


def segmented(seed: int, *, n: int, elsewhere: float, on_sql: float, short_only: bool = False) -> pl.DataFrame:
    """A trial in which the cheap model's lead is `on_sql` for SQL tasks (or only the short ones), else `elsewhere`."""
    random = np.random.default_rng(seed)
    user, small = random.integers(n // 4, size=n), random.random(n) < 0.5
    task, tokens = random.integers(4, size=n), random.integers(100, 4000, size=n)
    planted = (task == 3) & ((tokens <= 2000) | (not short_only))
    rate = 0.55 + 0.04 * task + random.uniform(-0.1, 0.1, n // 4)[user] + small * np.where(planted, on_sql, elsewhere)
    return session_table(
        random.uniform(0, 14, n),
        user_id=pl.Series(user).cast(pl.String),
        arm_model=pl.Series(["large", "small"]).gather(small.astype(int)),
        p_model=np.full(n, 0.5),
        context_task=pl.Series(["chat", "code", "search", "sql"]).gather(task),
        context_tokens=pl.Series(tokens).cast(pl.String),
        context_region=pl.Series(["east", "north", "west"]).gather(random.integers(3, size=n)),
        cost_usd=random.gamma(2, np.where(small, 0.01, 0.05)),
        **scored(random, rate, random.poisson(1.5, n)),
    )
