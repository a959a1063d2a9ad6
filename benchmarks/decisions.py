"""Do `compare`, `plan`, the observational adjustment and routing keep their promises? Seeded; nothing is timed.

python -m benchmarks.decisions [nightly] [plan] [observational] [routing] [--replications N]
"""

import argparse
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from benchmarks.decisions_traffic import SIGNAL, confounded, segmented, trial
from tautrace.models.analyse import analyse
from tautrace.models.decide.compare import compare
from tautrace.models.decide.plan import Trial, plan
from tautrace.models.fitting import fit_component
from tautrace.models.settings import Settings
from tautrace.models.study import Study

Row = dict[str, Any]
DEFAULTS = Settings()
UNADJUSTED = Settings.model_validate({"causal": {"adjust": False}})
SEARCHING = Settings.model_validate({"causal": {"routing": True, "heterogeneity": True}})

NIGHTLY: dict[str, Row] = {
    "even split": {"daily": 300},
    "5% canary": {"daily": 300, "share": 0.05},
    "drawn by user": {"daily": 300, "users": 600, "by_user": True},
}
PLANS: dict[str, Row] = {
    "even split": {"daily": 400},
    "10% canary": {"daily": 1000, "share": 0.1},
    "drawn by user": {"daily": 400, "users": 4000, "by_user": True},
}
ROUTERS = ("smooth", "crossed", "users")
SEGMENTS: dict[str, Row] = {
    "better on SQL": {"elsewhere": -0.08, "on_sql": 0.10},
    "better on short SQL": {"elsewhere": -0.08, "on_sql": 0.15, "short_only": True},
    "as good on SQL, and cheaper": {"elsewhere": -0.10, "on_sql": 0.02},
    "equal everywhere": {"elsewhere": 0.0, "on_sql": 0.0},
    "worse everywhere": {"elsewhere": -0.03, "on_sql": -0.03},
}


def plain_z_scores(sessions: pl.DataFrame, ends: list[int]) -> Iterator[tuple[float, float]]:
    """The textbook clustered z of Net Improvement, and of success, on the sessions up to each end."""
    user, new = sessions["user_id"].cast(pl.Int64).to_numpy(), (sessions["arm:model"] == "new").to_numpy()
    totals, units = (
        sessions.select(f"{kind}:{SIGNAL}", f"{kind}:praise").fill_null(0).to_numpy().T for kind in ("total", "units")
    )
    for end in ends:
        gaps, influence = np.zeros(2), np.zeros((2, user[:end].max() + 1))
        for signal, (sign, side) in product(range(2), ((1, new[:end]), (-1, ~new[:end]))):
            total, count = totals[signal, :end] * side, units[signal, :end] * side
            rate = total.sum() / max(count.sum(), 1)
            gaps[signal] += sign * rate
            influence[signal] += sign * np.bincount(user[:end], total - rate * count) / max(count.sum(), 1)
        yield gaps.sum() / np.linalg.norm(influence.sum(axis=0)), gaps[0] / np.linalg.norm(influence[0])


def nightly(scenario: str, replications: int, nights: int = 60, screen: float = 2.0) -> Row:
    """Two identical arms, looked at every night.

    A verdict takes over 3 standard errors, so to save time `compare` is skipped on nights when the textbook z is under
    `screen`. The first replications skip nothing, and `skipped_winners` counts what the screen would have missed there.
    """
    winners = naive = missed = 0
    for seed in range(replications):
        sessions = trial(seed, days=nights, **NIGHTLY[scenario])
        midnights = sessions["ts"].dt.date().rle_id().to_numpy()
        ends = np.searchsorted(midnights, np.arange(nights), side="right").tolist()
        scores = np.abs(list(plain_z_scores(sessions, ends)))
        striking = scores.max(axis=1) >= screen
        won = [
            night
            for night in np.flatnonzero(striking | (seed < replications // 50))
            if (so_far := sessions.head(ends[night]))["arm:model"].n_unique() == 2
            and compare(so_far, DEFAULTS, "new", "old").verdict in ("better", "worse")
        ]
        winners, missed, naive = winners + bool(won), missed + sum(~striking[won]), naive + (scores[:, 0].max() > 1.96)
    return {
        "false_winner": winners / replications,
        "naive_false_winner": naive / replications,
        "skipped_winners": missed,
    }


def planned(scenario: str, replications: int, margin: float = 0.05) -> Row:
    """Plan from two weeks of logs, run a trial of an equal arm for that many days, and compare on the last."""
    traffic, days, cleared = PLANS[scenario], [], 0
    wanted = Trial((SIGNAL,), (margin,), share=traffic.get("share"), by="user" if "by_user" in traffic else "session")
    for seed in range(replications):
        days.append(plan(trial(10**6 + seed, days=14, **traffic), DEFAULTS, wanted).table["days"][0])
        found = compare(trial(seed, days=days[-1], **traffic), DEFAULTS, "new", "old", signal=SIGNAL, margin=margin)
        cleared += found.verdict in ("better", "no_worse")
    return {"median_days": float(np.median(days)), "promised": DEFAULTS.compare.power, "power": cleared / replications}


def observational(scenario: str, replications: int, n: int = 4000) -> Row:
    errors, covered = np.zeros((replications, 2)), np.zeros((replications, 2))
    for seed in range(replications):
        sessions, truth = confounded(seed, n=n, router=scenario)
        for place, settings in enumerate((UNADJUSTED, DEFAULTS)):
            lead = fit_component(Study(sessions, settings), "model").contrast({"large": 1, "small": -1}, {SIGNAL: 1})
            errors[seed, place], covered[seed, place] = lead.value - truth, lead.low <= truth <= lead.high
    (naive_bias, bias), (naive_coverage, coverage) = errors.mean(axis=0), covered.mean(axis=0)
    found = {"naive_bias": naive_bias, "bias": bias, "bias_removed": 1 - abs(bias / naive_bias)}
    return found | {"naive_coverage": naive_coverage, "coverage": coverage}


def routing(scenario: str, replications: int, n: int = 20_000) -> Row:
    """A rule is right if it names the planted segment and no other key."""
    planted, counts = SEGMENTS[scenario], np.zeros(4)
    keys = {"task", "tokens"} if planted.get("short_only") else {"task"}
    keys = keys if planted["elsewhere"] != planted["on_sql"] else set()
    for seed in range(replications):
        tables = analyse(segmented(seed, n=n, **planted), SEARCHING, only=("routing", "heterogeneity")).tables
        rule = " ".join(tables["routing"]["rule"].drop_nulls())
        named = {key for key in ("task", "tokens", "region") if f"{key} is" in rule}
        flagged = set(tables["heterogeneity"].filter("changes_effect")["key"])
        counts += (bool(rule), "sql" in rule and named == keys, "task" in flagged & keys, bool(flagged - keys))
    return dict(
        zip(("rule_found", "rule_right", "task_flagged", "wrong_key_flagged"), counts / replications, strict=True)
    )


PARTS: dict[str, tuple[Callable[[str, int], Row], list[str]]] = {
    "nightly": (nightly, list(NIGHTLY)),
    "plan": (planned, list(PLANS)),
    "observational": (observational, list(ROUTERS)),
    "routing": (routing, list(SEGMENTS)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--replications", type=int, default=1000)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part is named {unknown.pop()}")
    for part in arguments.parts or PARTS:
        measure, scenarios = PARTS[part]
        for scenario in scenarios:
            figures = ", ".join(
                f"{name} {value:.4g}" for name, value in measure(scenario, arguments.replications).items()
            )
            print(f"{part}, {scenario} ({arguments.replications} replications): {figures}", flush=True)


if __name__ == "__main__":
    main()
