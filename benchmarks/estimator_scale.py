"""Time and memory of the estimator on many sessions, beside plain group means of the same table.

python -m benchmarks.estimator_scale [--sessions N]
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl

from benchmarks.calibration_traffic import FIRST_DAY, names
from tautrace.models.analyse import analyse
from tautrace.models.settings import Settings

ARMS, DAYS, LATE_ARMS = 70, 70, 10
# Each signal's base rate, the share of sessions that have it, and their most units.
SIGNALS = {
    "confirmed_success": (0.7, 0.35, 2),
    "praise": (0.6, 0.2, 2),
    "steerability": (0.65, 0.15, 2),
    "bash_recovery": (0.8, 0.6, 4),
    "tool_hallucination": (0.93, 0.9, 4),
}
APP_TABLES = {"leaderboard", "effects", "costs", "summary"}


def session_table(size: int, seed: int = 0) -> tuple[pl.DataFrame, np.ndarray]:
    """70 models of unequal share, 10 of which join late, with 3 harnesses and 2 prompts; and the models' true lifts."""
    rng = np.random.default_rng(seed)
    lifts, day = rng.normal(0, 0.015, ARMS), rng.integers(DAYS, size=size)
    model, p, eligible = np.zeros(size, np.int64), np.zeros(size), []
    for today in range(DAYS):
        live = min(ARMS, ARMS - LATE_ARMS + today // 5)
        odds, rows = 1 / np.sqrt(1 + np.arange(live)), np.flatnonzero(day == today)
        model[rows] = rng.choice(live, len(rows), p=odds / odds.sum())
        p[rows] = (odds / odds.sum())[model[rows]]
        eligible.append("\x1f".join(sorted(f"model-{arm}" for arm in range(live))))
    cost = rng.lognormal(-2, 1, size) * (1 + model % 7)
    columns = {
        "session_id": pl.int_range(10**8, 10**8 + size, eager=True).cast(pl.String),
        "user_id": names("user", rng.integers(size // 5, size=size)),
        "ts": pl.Series((FIRST_DAY + day) * 86_400_000_000).cast(pl.Datetime("us", "UTC")),
        "arm:model": names("model", model),
        "p:model": p,
        "eligible:model": pl.Series(eligible).gather(day),
        "context:task": names("task", rng.integers(6, size=size)),
        "cost_usd": cost,
        "task_costs": pl.Series(np.column_stack([0.3 * cost, 0.7 * cost])).arr.to_list(),
        "duration_s": rng.lognormal(5, 1, size),
    }
    for component, arms in (("harness", 3), ("prompt", 2)):
        columns[f"arm:{component}"] = names(component, rng.integers(arms, size=size))
        columns[f"p:{component}"] = np.full(size, 1 / arms)
    for signal, (base, coverage, most) in SIGNALS.items():
        units = rng.integers(1, most + 1, size) * (rng.random(size) < coverage)
        total = rng.binomial(units, np.clip(base + lifts[model] - 0.1 * day / DAYS, 0, 1))
        for name, values in (("total", total), ("units", units)):
            columns[f"{name}:{signal}"] = pl.Series(np.where(units > 0, values, np.nan), nan_to_null=True)
    return pl.DataFrame(columns), lifts - lifts.mean()


def group_means(sessions: pl.DataFrame) -> list[pl.DataFrame]:
    rates = [pl.sum(f"total:{signal}") / pl.sum(f"units:{signal}") for signal in SIGNALS]
    return [
        sessions.group_by(f"arm:{name}").agg(*rates, pl.mean("cost_usd")) for name in ("model", "harness", "prompt")
    ]


def _timed(name: str, size: int, work: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"| {size:,} | {name} | {wall:.2f} | {cpu:.2f} | {peak:.2f} |", flush=True)


def measure(size: int) -> float:
    """Print the timings, and return the share of the models' intervals that hold their true Net Improvement."""
    (sessions, truth), found = session_table(size), {}
    _timed("group means, no intervals", size, lambda: group_means(sessions))
    _timed("the app's four tables", size, lambda: analyse(sessions, Settings(), only=APP_TABLES))
    _timed("every table and check", size, lambda: found.update(analyse(sessions, Settings()).tables))
    rows = found["leaderboard"].filter(component="model").drop_nulls("rank").select("arm", "ci_low", "ci_high").rows()
    return sum(low <= truth[int(arm.removeprefix("model-"))] <= high for arm, low, high in rows) / ARMS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, nargs="+", default=[128_000, 1_000_000, 3_000_000])
    print("| sessions | work | wall s | CPU s | peak GB so far |\n|---|---|---|---|---|", flush=True)
    sizes = parser.parse_args().sessions
    # A fresh process for each size, so that its peak memory is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        held = dict(zip(sizes, pool.map(measure, sizes), strict=True))
    for size, share in held.items():
        print(f"{size:,} sessions: {share:.0%} of the {ARMS} intervals hold the truth")


if __name__ == "__main__":
    main()
