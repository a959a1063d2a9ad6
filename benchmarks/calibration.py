"""How often the intervals hold the truth, and the checks fire, in seeded simulations.

python -m benchmarks.calibration [--replications N] [--only TEXT]
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from benchmarks import calibration_traffic as traffic
from benchmarks.calibration_traffic import Rng, World
from tautrace.models.analyse import analyse
from tautrace.models.checks import benchmark, draw
from tautrace.models.checks.check import Check
from tautrace.models.design import resolve
from tautrace.models.eligibility import with_ranked_arms
from tautrace.models.fit import fit_metrics
from tautrace.models.settings import Settings
from tautrace.models.study import Study
from tautrace.models.tables.board import board
from tautrace.models.tables.effects import Effects, effects
from tautrace.models.tables.failed_checks import with_alerts

NET, COST, RANKS = "net", "cost", "ranks"
Hit = tuple[str, str, bool]  # what was estimated, for which arm, and whether its interval held the truth


@dataclass(frozen=True)
class Coverage:
    signals: float  # the mean over signals and arms
    net: float
    lowest: float  # of any one arm's interval, for a signal or Net Improvement
    ranks: float  # all arms at once
    cost: float


def _truth(world: World, arms: list[str], signal: str) -> np.ndarray:
    """True effects among the ranked arms."""
    rates = np.mean(list(world.rates.values()), axis=0) if signal == NET else world.rates[signal]
    rates = rates[[int(arm.removeprefix("arm-")) for arm in arms]]
    return rates - rates.mean()


def published(world: World) -> Iterator[Hit]:
    """The default estimator, read from the tables that a user gets."""
    settings = with_alerts(Settings(**world.settings), ())  # they move no interval, and take most of the time to find
    tables = analyse(world.sessions, settings, only={"leaderboard", "effects", "costs"}).tables
    rows = {name: [row for row in table.to_dicts() if row["component"] == "model"] for name, table in tables.items()}
    ranked = [row for row in rows["leaderboard"] if row["rank"]]
    arms = [row["arm"] for row in ranked]
    for row in [*rows["effects"], *ranked]:
        if row["arm"] in arms:
            signal = row.get("signal", NET)
            yield (
                signal,
                row["arm"],
                row["ci_low"] <= _truth(world, arms, signal)[arms.index(row["arm"])] <= row["ci_high"],
            )
    places = 1 + np.argsort(np.argsort(-_truth(world, arms, NET)))
    yield (
        RANKS,
        "",
        all(row["rank_low"] <= place <= row["rank_high"] for row, place in zip(ranked, places, strict=True)),
    )
    for row in rows["costs"] if world.costs is not None else []:
        if row["arm"] in arms and world.costs is not None:
            yield COST, row["arm"], row["ci_low"] <= world.costs[int(row["arm"].removeprefix("arm-"))] <= row["ci_high"]


def _unblocked(world: World, sessions: pl.DataFrame) -> Iterator[Hit]:
    """Net Improvement from each arm's own ratio, with clustered errors and no cap on units."""
    settings = Settings(estimator="snips", variance="cr1", max_units=10**6)
    study = Study(sessions.drop("context:hard", "case_id", strict=False), settings)
    fit = fit_metrics(study, resolve(study, "model"), map(study.metric, study.signals))
    found: Effects = effects(with_ranked_arms(fit, settings), settings)
    errors = np.abs(found.net - _truth(world, list(found.arms), NET))
    yield from (
        (NET, arm, bool(held))
        for arm, held in zip(found.arms, errors <= found.net_interval[1] - found.net, strict=True)
    )


def snips(world: World) -> Iterator[Hit]:
    return _unblocked(world, world.sessions.drop("eligible:model", strict=False))


def group_means(world: World) -> Iterator[Hit]:
    return _unblocked(world, world.sessions.drop("p:model", "p:prompt", "eligible:model", strict=False))


def worlds(scenario: Callable[[Rng], World], replications: int) -> Iterator[World]:
    return (scenario(np.random.default_rng([2026, replication])) for replication in range(replications))


def coverage(
    scenario: Callable[[Rng], World], replications: int, *estimators: Callable[[World], Iterator[Hit]]
) -> list[Coverage]:
    """For each estimator, on the same simulated sessions."""
    hits: list[dict[tuple[str, str], list[bool]]] = [defaultdict(list) for _ in estimators]
    for world in worlds(scenario, replications):
        for found, estimator in zip(hits, estimators, strict=True):
            for quantity, arm, held in estimator(world):
                found[quantity, arm].append(held)
    return [_summarise({key: float(np.mean(held)) for key, held in found.items()}) for found in hits]


def _summarise(shares: dict[tuple[str, str], float]) -> Coverage:
    groups = defaultdict(list)
    for (quantity, _), share in shares.items():
        groups[quantity if quantity in (NET, COST, RANKS) else "signals"].append(share)
    mean = {name: float(np.mean(groups[name] or np.nan)) for name in ("signals", NET, COST, RANKS)}
    return Coverage(mean["signals"], mean[NET], min(groups["signals"] + groups[NET]), mean[RANKS], mean[COST])


def _fires(check: Check) -> Callable[[World], bool]:
    return lambda world: any(
        found.status != "ok" for found in check.findings(board(Study(world.sessions, Settings()), "model"))
    )


def _disputed(world: World) -> bool:
    return bool(board(Study(world.sessions, Settings()), "model").fit.disputed)


# The traffic, the alarm, and whether it should go off.
ALARMS: dict[str, tuple[Callable[[Rng], World], Callable[[World], bool], bool]] = {
    "sample_ratio: an arm's share ramps up": (traffic.ramp, _fires(draw.sample_ratio), False),
    "sample_ratio: arms drawn per user": (traffic.drawn_per_user, _fires(draw.sample_ratio), False),
    "sample_ratio: 10% of one arm in six is lost, of 50,000": (
        traffic.missing_sessions,
        _fires(draw.sample_ratio),
        True,
    ),
    "covariate_balance: a router, odds logged": (traffic.router, _fires(draw.covariate_balance), False),
    "reruns: three attempts each": (traffic.paired, _fires(benchmark.reruns), False),
    "reruns: only failures were rerun": (traffic.failures_rerun, _fires(benchmark.reruns), True),
    "disputed sign: steady traffic": (traffic.steady, _disputed, False),
    "disputed sign: unhappy users leave": (traffic.unhappy_leave, _disputed, True),
}


def alarm_rate(name: str, replications: int) -> float:
    scenario, fires, _ = ALARMS[name]
    return float(np.mean([fires(world) for world in worlds(scenario, replications)]))


def _print_row(name: str, shares: list[float], met: bool) -> None:
    cells = ["–" if np.isnan(share) else f"{100 * share:.1f}" for share in shares]
    print(f"| {name} | {' | '.join(cells)} | {'met' if met else 'MISSED'} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=1000)
    parser.add_argument("--only", default="", help="run the lines whose name holds this text")
    options = parser.parse_args()
    print(
        "| scenario | signals | net | lowest | ranks | cost | group means | SNIPS | target |\n|---" + "|---" * 8 + "|"
    )
    for name in (name for name in traffic.SCENARIOS if options.only in name):
        ours, *others = coverage(traffic.SCENARIOS[name], options.replications, published, group_means, snips)
        most = 1 if name in traffic.CAUTIOUS else 0.97
        met = all(0.93 <= share <= most for share in (ours.signals, ours.net)) and ours.lowest >= 0.92
        shares = [ours.signals, ours.net, ours.lowest, ours.ranks, ours.cost, *(other.lowest for other in others)]
        _print_row(name, shares, met and ours.ranks >= 0.95)
    print("\n| check: traffic | fires | target |\n|---|---|---|")
    for name in (name for name in ALARMS if options.only in name):
        rate = alarm_rate(name, options.replications)
        _print_row(name, [rate], rate >= 0.95 if ALARMS[name][2] else rate <= 0.01)


if __name__ == "__main__":
    main()
