"""Simulated traffic whose true effects are known, one function a scenario."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from tautrace.models.arrays import Floats, Ints

Rng = np.random.Generator

SESSIONS, DAYS = 8000, 28
FIRST_DAY = 20_500  # since 1970
DRIFT, HARDNESS = 0.16, 0.2
LIFTS = np.array([-0.04, -0.01, 0.0, 0.002, 0.015, 0.04])
# A signal's base rate, the share of sessions that have it, their most units, and its multiple of an arm's lift.
SIGNALS = {"confirmed_success": (0.6, 0.6, 2, 1.0), "praise": (0.5, 0.3, 1, 1.5), "bash_recovery": (0.65, 0.8, 4, 0.5)}


@dataclass(frozen=True)
class World:
    sessions: pl.DataFrame
    rates: dict[str, Floats]  # by signal, each arm's true rate up to a constant; the arms are arm-0, arm-1, ...
    costs: Floats | None = None
    settings: dict[str, Any] = field(default_factory=dict)


def names(prefix: str, codes: Ints) -> pl.Series:
    return pl.Series([f"{prefix}-{code}" for code in range(int(codes.max()) + 1)]).gather(codes)


def draw(rng: Rng, odds: Floats, chance: Floats | None = None) -> tuple[Ints, dict[str, Any]]:
    """Each session's arm from its row of odds, and the columns that log the draw."""
    odds = odds / odds.sum(axis=1, keepdims=True)
    chance = rng.random(len(odds)) if chance is None else chance
    arm = (chance[:, None] > odds.cumsum(axis=1)[:, :-1]).sum(axis=1)
    sets, which = np.unique((odds > 0) @ 2 ** np.arange(odds.shape[1]), return_inverse=True)
    eligible = ["\x1f".join(f"arm-{code}" for code in range(odds.shape[1]) if bits >> code & 1) for bits in sets]
    logged = {"p:model": odds[np.arange(len(arm)), arm], "eligible:model": pl.Series(eligible).gather(which)}
    return arm, {"arm:model": names("arm", arm), **logged}


def live(
    rng: Rng,
    odds: Callable[[Floats, Floats], Floats],
    *,
    size: int = SESSIONS,
    days: int = DAYS,
    lifts: Floats = LIFTS,
    user: Ints | None = None,
    per_user: bool = False,
    afternoon: float = 0.0,
    loops: float = 0.0,
) -> World:
    """Traffic that drifts, with hard tasks, users who differ, and a second component. `odds` sees time and hardness."""
    time, hard = rng.random(size) * days, (rng.random(size) < 0.4).astype(float)
    user = rng.integers(size // 4, size=size) if user is None else user
    users = int(user.max()) + 1
    arm, columns = draw(rng, odds(time, hard), rng.random(users)[user] if per_user else None)
    prompt = rng.integers(2, size=size)
    taste = rng.uniform(-0.05, 0.05, (users, len(lifts)))[user, arm] + rng.uniform(-0.06, 0.06, users)[user]
    ease = DRIFT * (time / days - 0.5) - HARDNESS * (hard - 0.4) + afternoon * (time % 1 > 0.5) + taste + 0.02 * prompt
    ease += rng.uniform(-0.05, 0.05, size)
    for signal, (base, coverage, most, multiple) in SIGNALS.items():
        units = rng.integers(1, most + 1, size) * (rng.random(size) < coverage)
        looping = rng.random(size) < loops
        chance = base + ease + multiple * lifts[arm] + looping * rng.uniform(-0.2, 0.2, size)
        units = np.where(looping, 400, units)
        columns |= {f"total:{signal}": rng.binomial(units, np.clip(chance, 0, 1)) * 1.0, f"units:{signal}": units * 1.0}
    price = 0.1 * (1 + np.arange(len(lifts)))
    columns |= {
        "arm:prompt": names("prompt", prompt),
        "p:prompt": np.full(size, 0.5),
        "user_id": names("user", user),
        "ts": pl.Series(((FIRST_DAY + time) * 86_400e6).astype(np.int64)).cast(pl.Datetime("us", "UTC")),
        "context:hard": names("hard", hard.astype(np.int64)),
        "cost_usd": price[arm] * rng.lognormal(-0.32, 0.8, size) * (0.8 + 0.5 * hard) * (0.85 + 0.3 * time / days),
    }
    rates = {signal: multiple * lifts for signal, (*_, multiple) in SIGNALS.items()}
    return World(pl.DataFrame(columns), rates, price)


def _last_arm(weight: Floats, arms: int = len(LIFTS)) -> Floats:
    return np.column_stack([np.ones((len(weight), arms - 1)), weight])


def _equal(time: Floats, _: Floats) -> Floats:
    return _last_arm(np.ones(len(time)))


def steady(rng: Rng, size: int = SESSIONS) -> World:
    return live(rng, _equal, size=size)


def near_ties(rng: Rng) -> World:
    return live(rng, _equal, lifts=np.arange(6) * 1e-4)


def ramp(rng: Rng, size: int = SESSIONS) -> World:
    return live(rng, lambda time, _: _last_arm(0.25 + 4 * np.floor(time) / DAYS), size=size)


def late_entrant(rng: Rng) -> World:
    return live(rng, lambda time, _: _last_arm(2.0 * (time >= 20)))


def router(rng: Rng) -> World:
    return live(rng, lambda _, hard: _last_arm(0.5 + 7 * hard))


def barred(rng: Rng) -> World:
    return live(rng, lambda _, hard: _last_arm(1 - hard))


def afternoon_launch(rng: Rng) -> World:
    return live(rng, lambda time, _: _last_arm(2.0 * (time >= 1.5)), days=2, afternoon=0.1)


def thin_router(rng: Rng) -> World:
    lifts = np.array([-0.02, 0.02])
    return live(rng, lambda _, hard: _last_arm(np.where(hard, 9, 1 / 9), 2), size=30 * 90, days=90, lifts=lifts)


def looping(rng: Rng) -> World:
    return live(rng, _equal, loops=0.003)


def unequal_users(rng: Rng) -> World:
    activity = 1 / np.arange(1, 21)
    return live(rng, _equal, user=rng.choice(20, SESSIONS, p=activity / activity.sum()))


def drawn_per_user(rng: Rng) -> World:
    activity = rng.lognormal(0, 0.8, 1000)
    return live(rng, _equal, user=rng.choice(1000, SESSIONS, p=activity / activity.sum()), per_user=True)


def _one_signal(columns: dict[str, Any], total: Floats, units: Floats, signal: str) -> pl.DataFrame:
    return pl.DataFrame(columns | {f"total:{signal}": total * 1.0, f"units:{signal}": units * 1.0})


def never_fails(rng: Rng) -> World:
    """About 60 sessions of an arm that fails 2% of the time."""
    rates = np.array([0.97, 0.975, 0.98])
    arm, columns = draw(rng, _last_arm(np.full(4000, 0.03), 3))
    sessions = _one_signal(columns, rng.random(4000) < rates[arm], np.ones(4000), "tool_hallucination")
    return World(sessions, {"tool_hallucination": rates})


def covariate(rng: Rng) -> World:
    """One arm makes more units on hard tasks, so its rate is lower though it does better on each kind of task."""
    units = np.array([[2, 1], [1, 5]])  # arms by hardness
    rates = np.array([[0.8, 0.3], [0.85, 0.35]])
    hard = rng.integers(2, size=3000)
    arm, columns = draw(rng, np.ones((3000, 2)))
    count = rng.binomial(2 * units[arm, hard], 0.5)
    columns["context:hard"] = names("hard", hard)
    sessions = _one_signal(columns, rng.binomial(count, rates[arm, hard]), count, "bash_recovery")
    truth = (units * rates).sum(axis=1) / units.sum(axis=1)
    return World(sessions, {"bash_recovery": truth}, settings={"covariates": ("hard",)})


def paired(rng: Rng, cases: int = 60, *, partial: bool = False) -> World:
    """Four arms run every case three times. With `partial`, the last runs only the hardest third."""
    lifts = np.array([-0.05, 0.0, 0.01, 0.06])
    case, arm, trial = np.indices((cases, len(lifts), 3)).reshape(3, -1)
    ease = rng.uniform(0.2, 0.8, cases)
    chance = ease[case] + lifts[arm] + rng.uniform(-0.13, 0.13, (cases, len(lifts)))[case, arm]
    columns = {"arm:model": names("arm", arm), "case_id": names("case", case), "trial": trial.astype(str)}
    price = 0.1 * (1 + np.arange(len(lifts)))
    columns["cost_usd"] = price[arm] * (1.5 - ease[case]) * rng.lognormal(-0.125, 0.5, len(arm))
    sessions = _one_signal(columns, rng.random(len(arm)) < chance, np.ones(len(arm)), "verified_success")
    if partial:
        sessions = sessions.filter((arm < 3) | (ease[case] < 0.4))
    return World(sessions, {"verified_success": lifts}, price)


def missing_sessions(rng: Rng) -> World:
    world = steady(rng, 50_000)
    lost = (world.sessions["arm:model"] == "arm-0").to_numpy() & (rng.random(50_000) < 0.1)
    return World(world.sessions.filter(~lost), world.rates)


def failures_rerun(rng: Rng) -> World:
    world = paired(rng)
    failed_first = pl.col("total:verified_success").first().over("case_id", "arm:model") == 0
    rerun = (pl.col("arm:model") == "arm-0") & failed_first
    return World(world.sessions.filter((pl.col("trial") == "0") | rerun), world.rates)


def unhappy_leave(rng: Rng) -> World:
    """The worse arm's unhappy users mostly leave without pressing anything."""
    rates = np.array([0.65, 0.6])
    arm, columns = draw(rng, np.ones((SESSIONS, 2)))
    happy = rng.random(SESSIONS) < rates[arm]
    pressed = rng.random(SESSIONS) < np.where((arm == 1) & ~happy, 0.5, 0.8)
    return World(_one_signal(columns, happy & pressed, pressed, "confirmed_success"), {"confirmed_success": rates})


SCENARIOS: dict[str, Callable[[Rng], World]] = {
    "steady traffic": steady,
    "six nearly equal arms": near_ties,
    "an arm's share ramps up": ramp,
    "an arm joins late": late_entrant,
    "a router sends hard tasks to one arm": router,
    "an arm is barred from hard tasks": barred,
    "an arm launches in the afternoon": afternoon_launch,
    "30 sessions a day, 90/10 router": thin_router,
    "a few sessions loop for 400 units": looping,
    "arms drawn per user": drawn_per_user,
    "a covariate; the arm changes the units": covariate,
    "benchmark, 60 cases": paired,
    "benchmark; an arm ran only hard cases": lambda rng: paired(rng, partial=True),
    "benchmark, 12 cases": lambda rng: paired(rng, 12),
    "20 unequal users": unequal_users,
    "a small arm that may never fail": never_fails,
}
# With few clusters or rare failures, intervals are wide on purpose and may cover more than 97% of the time.
CAUTIOUS = ("benchmark, 12 cases", "20 unequal users", "a small arm that may never fail")
