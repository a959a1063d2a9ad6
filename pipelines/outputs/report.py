"""A snapshot as one HTML file that needs nothing else: no script, no link, no font and no image to fetch."""

from typing import NamedTuple

import polars as pl
from markupsafe import Markup

from ...models.answers import Ranking, Recommendation
from ...models.wording import metrics
from ...models.wording.alerts import told
from ...models.wording.numbers import counted, money, number, percent, points, rank_span, span
from ...models.wording.ranking import cost_basis, measured_from, not_ranked, on_frontier
from ..store.snapshot import Snapshot
from .answers import health_answer, reliability_answer, trends_answer
from .charts.vega import Chart
from .component_charts import MOST_LINES, ComponentCharts
from .explorer import Explorer
from .hiding import hidden_findings
from .markup import render_html
from .scope import Scope
from .sheets import SIMULATED
from .tables import sheet
from .terms import DESIGNS, FAILURE_KINDS, FRONTIER_KEY, TERMS

_EXPLAINED = (
    "Net Improvement",
    "95% interval",
    "Rank",
    "Cost a session",
    "Frontier",
    "pass^k",
    "Silent failure",
    "False claim",
)
_DETAILS = {
    "friction": "What goes wrong",
    "state_differences": "What failed attempts got wrong",
    "rejects": "What was not read",
}


class _Section(NamedTuple):
    title: str
    answer: str
    chart: Chart | Markup | None
    note: str = ""
    table: pl.DataFrame | None = None


def report(
    snapshot: Snapshot, *, title: str = "Agent leaderboard", with_text: bool = False, scope: Scope | None = None
) -> str:
    """Without `with_text` it holds no log text, path, session id or user id: only arms' names and figures."""
    explorer, manifest, checks = Explorer(snapshot), snapshot.manifest, snapshot.table("checks")
    health, details = health_answer(checks), _DETAILS if with_text else {}
    scope = scope or Scope()
    setup = explorer.setup(scope)
    page = render_html(
        "report.html",
        title=title,
        sessions=counted(manifest.counts.sessions, "session"),
        published=manifest.created_at,
        cautions=[text for text, _ in told(snapshot.alerts, explorer.with_titles, with_text=False)]
        + [SIMULATED] * manifest.simulated
        + [health] * ("fail" in checks["status"]),
        filters=explorer.filters(scope),
        setup=setup and setup.sentence,
        boards=[_component(explorer, scope, *each) for each in explorer.recommendations(scope)],
        designs=DESIGNS,
        health=health,
        findings=_findings(checks, with_text),
        details={heading: sheet(snapshot, name, with_text=True).table for name, heading in details.items()},
        terms={term: TERMS[term] for term in _EXPLAINED},
        stamp=explorer.stamp(scope, explorer.components),
    )
    return str(page)


def _component(explorer: Explorer, scope: Scope, ranking: Ranking, recommended: Recommendation) -> dict[str, object]:
    component = ranking.component
    charts, signals = ComponentCharts(explorer, component), ranking.signals(list(explorer.signals))
    fullest = charts.fullest_signal(ranking, signals)
    sections = _metrics(ranking), *(each(charts, scope, ranking) for each in (_cost, _over_time, _reliability))
    return {
        "component": component,
        "finding": explorer.with_titles(ranking.finding),
        "lead": recommended.lead if len(ranking.arms) > 1 else "",
        "why": explorer.with_titles(recommended.why),
        "design": ranking.design,
        "chart": charts.board(ranking) if ranking.ranked else fullest and charts.rates(ranking, fullest),
        "table": _board(ranking, explorer.unit),
        "notes": _notes(explorer, ranking),
        "signals": _signals(explorer, scope, ranking, signals) if signals else None,
        "sections": [section for section in sections if section],
    }


def _notes(explorer: Explorer, ranking: Ranking) -> list[str]:
    unranked = [*map(explorer.with_titles, not_ranked(ranking))] * (len(ranking.arms) > 1)
    basis = f"{measured_from(ranking, explorer.unit, explorer.title)} {explorer.with_titles(ranking.details)}"
    return [basis.rstrip()] * bool(ranking.ranked) + unranked


def _board(ranking: Ranking, unit: str) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "Rank": rank_span(arm["rank_low"], arm["rank_high"]),
            "Arm": arm["arm"],
            "Net Improvement": points(arm["net_improvement"]) + unit * (arm["rank"] is not None),
            "95% interval": span(arm["ci_low"], arm["ci_high"], points),
            "Sessions": number(arm["sessions"]),
            "Cost a session": f"{money(arm['cost_per_session'])} {cost_basis(arm)}".rstrip(),
            "Frontier": on_frontier(arm),
        }
        for arm in ranking.arms
    )


def _signals(explorer: Explorer, scope: Scope, ranking: Ranking, signals: list[str]) -> pl.DataFrame:
    def cell(arm: str, signal: str) -> str:
        row = ranking.effects[arm, signal]
        return percent(row["rate"]) + ("" if row["effect"] is None else f"\u00a0({points(row['effect'])})")

    shown = [s for s in signals if s in ranking.counted_signals or explorer.settings(scope).weight(s) > 0] or signals
    return pl.DataFrame({"Arm": a["arm"]} | {explorer.title(s): cell(a["arm"], s) for s in shown} for a in ranking.arms)


def _metrics(ranking: Ranking) -> _Section | None:
    rows = [ranking.effects[arm["arm"], name] for name in ranking.metrics for arm in ranking.arms]
    if not rows:
        return None
    table = pl.DataFrame(
        {
            "Metric": f"{row['signal']} ({metrics.direction(row)})",
            "Arm": row["arm"],
            "Plain mean": metrics.mean(row),
            "Effect": metrics.effect(row),
            "95% interval": metrics.interval(row),
        }
        for row in rows
    )
    return _Section("Your metrics", metrics.summary(rows), None, TERMS["Metric"], table)


def _cost(charts: ComponentCharts, scope: Scope, ranking: Ranking) -> _Section:
    margin = charts.explorer.snapshot.settings.compare.margin
    answer = charts.explorer.with_titles(str(charts.explorer.cost_answer(scope, ranking, margin)))
    return _Section("Cost", answer, charts.costs(ranking, margin), FRONTIER_KEY * ranking.has_frontier)


def _over_time(charts: ComponentCharts, scope: Scope, ranking: Ranking) -> _Section | None:
    daily = charts.explorer.tables(scope, charts.component, ("daily",)).tables["daily"]
    watched = charts.watched(daily, ranking)
    if ranking.design == "paired" or daily["day"].n_unique() < 2 or not (signal := charts.most_telling(watched)):
        return None
    answer = charts.explorer.with_titles(str(trends_answer(*charts.alerts, daily, watched[0])))
    return _Section("Over time", answer, charts.rates_by_day(_leading(daily, ranking), signal))


def _reliability(charts: ComponentCharts, scope: Scope, ranking: Ranking) -> _Section | None:
    names = ("reliability", "pass_k", "completion")
    reliability, pass_k, completion = map(
        charts.explorer.tables(scope, charts.component, names).tables.__getitem__, names
    )
    answer = str(reliability_answer(reliability, pass_k, completion) or "")
    chart = charts.repeats(_leading(pass_k, ranking)) if pass_k["k"].n_unique() > 1 else None
    kinds = {term: f"{flag}_share" for flag, term in FAILURE_KINDS.items() if completion[f"{flag}_share"].count()}
    if not kinds:
        return _Section("Reliability", answer, chart) if answer or chart else None
    table = pl.DataFrame(
        {"Arm": row["arm"], "Failed attempts": number(row["failures"])}
        | {term: percent(row[column]) for term, column in kinds.items()}
        for row in charts.in_board_order(completion)
    )
    note = "Of the attempts that failed, the share of each kind. One can be of several."
    return _Section("Reliability", answer, chart, note, table)


def _leading(table: pl.DataFrame, ranking: Ranking) -> pl.DataFrame:
    return table.filter(pl.col("arm").is_in([arm["arm"] for arm in ranking.arms[:MOST_LINES]]))


def _findings(checks: pl.DataFrame, with_text: bool) -> pl.DataFrame:
    checks = checks if with_text else hidden_findings(checks)
    return (
        checks.filter(pl.col("status") != "ok").select("status", "check", "component", "message").rename(str.capitalize)
    )
