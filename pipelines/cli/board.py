"""A snapshot in a terminal: alerts, each component's recommendation and table, then the warnings."""

from functools import partial

import polars as pl

from ...models.answers import Ranking, Recommendation
from ...models.checks.alerts import ALERT_CHECKS
from ...models.reasons import Doubt
from ...models.results import Row
from ...models.wording import metrics
from ...models.wording.alerts import told
from ...models.wording.numbers import (
    UNKNOWN,
    ascii_points,
    counted,
    listed,
    money,
    number,
    percent,
    rank_span,
    span,
)
from ...models.wording.ranking import cost_basis, measured_from, not_ranked, on_frontier
from ..outputs.explorer import Explorer
from ..outputs.scope import Scope
from ..outputs.titles import with_titles
from ..store.snapshot import Snapshot
from .terminal import err, out, plain, print_table, say

_DESIGNS = {
    "randomised": "randomised: the effects are causal",
    "paired": "paired: the arms ran the same cases",
    "observational": "observational: adjusted associations, which need not be causal",
}
_MOST_ARMS = 10
_MOST_METRICS = 2
_MOST_WARNINGS = 6


def print_snapshot(snapshot: Snapshot, *, details: bool = False) -> None:
    explorer = Explorer(snapshot)
    if snapshot.alerts:
        out.print()
    for text, alerts in told(snapshot.alerts, partial(with_titles, snapshot), with_text=True):
        out.print(plain(text), style="bold red", soft_wrap=True)
        links = " and ".join(f"/{alert.link}" for alert in alerts)
        out.print(plain(f"Its sessions are in the app, at {links}"), style="dim", soft_wrap=True)
    if setup := explorer.setup(Scope()):
        out.print()
        say(setup.sentence, "bold")
    for component in explorer.components if details else explorer.choices or explorer.components[:1]:
        for ranking, recommended in explorer.recommendations(Scope(), component):
            _print_board(explorer, ranking, recommended, details)
    out.print()
    _print_warnings(snapshot, details)


def _print_board(explorer: Explorer, ranking: Ranking, recommended: Recommendation, details: bool) -> None:
    def note(text: str, style: str | None = "dim") -> None:
        say(explorer.with_titles(text), style)

    has_choice = len(ranking.arms) > 1
    out.print()
    say(ranking.component + f" ({_DESIGNS[ranking.design]})" * has_choice, "bold")
    # What an observational answer rests on is part of it, and so is a leader that cannot be chosen.
    in_full = details or ranking.design == "observational" or ranking.leader in ranking.with_doubt(Doubt.RETIRED)
    if has_choice:
        note(recommended.sentence, None)
    if not has_choice or (in_full and ranking.ranked):
        note(ranking.finding, None)
    _print_arms(ranking, explorer.unit.replace(" pts", ""), details)
    if ranking.ranked:
        note(measured_from(ranking, explorer.unit, explorer.title))
    if in_full and ranking.details:
        note(ranking.details)
    for line in not_ranked(ranking) * has_choice:
        note(line)
    if details:
        for text in dict.fromkeys(arm["note"] for arm in ranking.arms if arm["note"]):
            note(f"{listed(arm['arm'] for arm in ranking.arms if arm['note'] == text)}: {text}")
    if details or not has_choice:
        rates = {(arm, explorer.title(s)): row["rate"] for (arm, s), row in ranking.effects.items() if _is_rate(row)}
        if rates:
            _print_rates([arm["arm"] for arm in ranking.arms], rates)
        _print_metrics(ranking)


def _is_rate(row: Row) -> bool:
    return row["rate"] is not None and row.get("unit") is None


def _print_metrics(ranking: Ranking) -> None:
    for name in ranking.metrics:
        rows = [ranking.effects[arm["arm"], name] for arm in ranking.arms]
        cells = ((row["arm"], metrics.mean(row), metrics.effect(row), metrics.interval(row) or UNKNOWN) for row in rows)
        title = f"{name} ({metrics.direction(rows[0])})"
        print_table([title, "Plain mean", "Effect", "95% interval"], ([c.replace("−", "-") for c in r] for r in cells))
        if any(row["effect"] is not None for row in rows):
            out.print(plain(f"Effects on {name} are for one session, against {metrics.reference(rows)}."), style="dim")


def _print_arms(ranking: Ranking, unit: str, details: bool) -> None:
    def cells(arm: Row) -> dict[str, str]:
        low, high = arm["rank_low"], arm["rank_high"]
        ranks = {"Rank": rank_span(low, high) if low == high else f"{arm['rank']} ({rank_span(low, high)})"}
        effects = {
            "Net Improvement": ascii_points(arm["net_improvement"]) + unit * (low is not None),
            "95% interval": span(arm["ci_low"], arm["ci_high"], ascii_points) or UNKNOWN,
        }
        row = ranks | {"Arm": arm["arm"]} | effects if ranking.ranked else {"Arm": arm["arm"]}
        row["Sessions"] = number(arm["sessions"])
        row["Cost a session"] = f"{money(arm['cost_per_session'])} {cost_basis(arm)}".rstrip()
        if details:
            return row | ({"Frontier": on_frontier(arm) or UNKNOWN} if ranking.ranked else {})
        shown = ranking.metrics[:_MOST_METRICS] * (len(ranking.arms) > 1)
        return row | dict(_metric_cell(ranking.effects[arm["arm"], name]) for name in shown)

    arms = ranking.arms if details else ranking.ranked or ranking.unranked
    rows = [cells(arm) for arm in arms[: None if details else _MOST_ARMS]]
    print_table(rows[0], (row.values() for row in rows), texts=list(rows[0]).index("Arm") + 1)
    if len(arms) > len(rows):
        say(f"`tautrace run --details` shows {counted(len(arms) - len(rows), 'more arm')}.", "dim")


def _metric_cell(row: Row) -> tuple[str, str]:
    interval = metrics.interval(row)
    text = (
        f"mean {metrics.mean(row)}" if row["effect"] is None else metrics.effect(row) + (interval and f" ({interval})")
    )
    return f"{row['signal']} ({metrics.direction(row)})", text.replace("−", "-")


def _print_rates(arms: list[str], rates: dict[tuple[str, str], float]) -> None:
    signals, title = list(dict.fromkeys(signal for _, signal in rates)), "Plain rates (higher is better)"
    if len(arms) < len(signals):
        print_table([title, *arms], ([name, *(percent(rates.get((arm, name))) for arm in arms)] for name in signals))
    else:
        rows = ([arm, *(percent(rates.get((arm, name))) for name in signals)] for arm in arms)
        print_table([title, *(name.replace("_", " ").replace(" ", "\n") for name in signals)], rows)


def _print_warnings(snapshot: Snapshot, details: bool) -> None:
    """Every failure, then each check's first warning, then the others while there is room. None is said twice."""
    checks = snapshot.table("checks")
    findings = checks.filter(pl.col("status") != "ok", ~pl.col("check").is_in(list(ALERT_CHECKS)))  # alerts come first
    if not details:  # `run` tells these by their cause
        findings = findings.filter((pl.col("check") != "rejects") | (pl.col("status") == "fail"))
    merged = findings.group_by("status", "check", "message", maintain_order=True).agg(pl.col("component").drop_nulls())
    is_warning = pl.col("status") != "fail"
    is_repeat = is_warning & (pl.int_range(pl.len()).over("check", "status") > 0)
    merged = merged.sort(is_warning, is_repeat, maintain_order=True)
    shown = merged if details else merged.filter(~is_repeat | (pl.int_range(pl.len()) < _MOST_WARNINGS))
    for status, check, message, components in shown.rows():
        kind, style = ("Failed check", "red") if status == "fail" else ("Warning", "yellow")
        about = ", ".join((check, *components))
        err.print(plain(f"{kind} ({about}): {with_titles(snapshot, message)}"), style=style, soft_wrap=True)
    if hidden := merged.height - shown.height:
        err.print(f"`tautrace run --details` shows {counted(hidden, 'more warning')} of these kinds.", style="yellow")
