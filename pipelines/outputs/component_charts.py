"""The charts that both the app and the report draw from a component's tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

import polars as pl
from markupsafe import Markup

from ...models.alert import Alert, alerts_of
from ...models.answers import Ranking
from ...models.results import Row
from ...models.sessions import COST, VERDICTS
from ...models.wording.numbers import rank_span
from .charts.styles import Point
from .charts.vega import Chart, frontier_chart, line_chart
from .explorer import Explorer
from .interval_chart import interval_chart
from .text import visible

MOST_LINES = 8
_ALERT = "#d64545"


@dataclass(frozen=True)
class ComponentCharts:
    explorer: Explorer
    component: str

    @property
    def net_title(self) -> str:
        return f"Net Improvement, in {'per cent' if self.explorer.unit == '%' else 'points'}"

    def point(self, row: Row, value: str, low: str = "", high: str = "", *, hollow: bool = False) -> Point:
        style = self.explorer.style(self.component, row["arm"])
        return Point(row["arm"], style, row[value], row.get(low), row.get(high), hollow)

    def board(self, ranking: Ranking, most: int | None = None) -> Markup | None:
        """Where the lead is open, the leader's interval is shaded, so that the arms that reach it look tied."""
        points = [
            replace(self.point(arm, "net_improvement", "ci_low", "ci_high"), note=_aside(arm))
            for arm in ranking.ranked[:most]
        ]
        band = points[0] if len(ranking.contenders) > 1 and len(points) > 2 else None
        return interval_chart(points, f"{self.net_title}, against {ranking.reference[:60]}", "points", band=band)

    def rates(self, ranking: Ranking, signal: str, most: int | None = None) -> Markup | None:
        rows = [ranking.effects[arm["arm"], signal] for arm in ranking.arms[:most]]
        points = [self.point(row, "rate", "rate_low", "rate_high") for row in rows]
        return interval_chart(points, f"{self.explorer.title(signal)}: plain rate, not adjusted", "percent")

    def fullest_signal(self, ranking: Ranking, signals: list[str]) -> str | None:
        """The one that says most about unranked arms: it has a weight, and most arms have it. Verdicts come first."""

        def fullness(signal: str) -> tuple[bool, int, bool]:
            arms = sum(ranking.effects[arm["arm"], signal]["units"] > 0 for arm in ranking.arms)
            return self.explorer.snapshot.settings.weight(signal) > 0, arms, signal == VERDICTS

        return max(signals, key=fullness, default=None)

    def costs(self, ranking: Ranking, margin: float | None = None) -> Chart | Markup | None:
        """The frontier; or the costs alone, where fewer than two arms have both a rank and a price."""
        arms = [arm for arm in ranking.priced if arm["rank"] is not None]
        if len(arms) < 2:
            costs = [self._cost(arm) for arm in sorted(ranking.priced, key=lambda arm: arm["cost_per_session"])]
            return interval_chart(
                costs, "Cost a session", "money", limit=2 * max((c.value or 0 for c in costs), default=0) or 1
            )
        nets = (self.point(a, "net_improvement", "ci_low", "ci_high", hollow=not a["on_frontier"]) for a in arms)
        floor = None if margin is None else ranking.ranked[0]["net_improvement"] - margin
        return frontier_chart(list(zip(nets, map(self._cost, arms), strict=True)), self.net_title, floor=floor)

    def _cost(self, arm: Row) -> Point:
        return self.point(arm, "cost_per_session", "cost_low", "cost_high")

    @property
    def alerts(self) -> tuple[list[Alert], list[Alert]]:
        """The store's open alerts, and its closed ones."""
        snapshot = self.explorer.snapshot
        has_past = "past_alerts" in snapshot.manifest.tables
        return snapshot.alerts, alerts_of(snapshot.table("past_alerts")) if has_past else []

    def watched(self, daily: pl.DataFrame, ranking: Ranking) -> list[str]:
        """What can be drawn by day: the signals that count, those with most units first, and then the rest."""
        units = dict(daily.group_by("signal").agg(pl.sum("units")).rows())
        guardrails = self.explorer.snapshot.settings.compare.guardrails
        return sorted(
            units,
            key=lambda name: (
                name not in self.explorer.signals,
                name not in ranking.counted_signals,
                name not in guardrails,
                -units[name],
                name,
            ),
        )

    def most_telling(self, watched: list[str]) -> str | None:
        return next((alert.signal for alert in self.alerts[0] if alert.signal in watched), next(iter(watched), None))

    def rates_by_day(self, daily: pl.DataFrame, signal: str) -> Chart | None:
        rows = self.in_board_order(daily.filter(signal=signal).drop_nulls("arm"))
        series = [((row["day"], row["day"]), self.point(row, "rate", "ci_low", "ci_high")) for row in rows]
        kind = "percent" if signal in self.explorer.signals else "money" if signal == COST else "number"
        if kind != "percent":  # the interval of a few skewed amounts would flatten the lines
            series = [(at, replace(point, low=None, high=None)) for at, point in series]
        title = "Cost a session" if signal == COST else self.explorer.title(signal)
        return self.marked(line_chart(series, title, kind), lambda alert: alert.signal == signal) if series else None

    def marked(self, chart: Chart, wanted: Callable[[Alert], bool]) -> Chart:
        """With a line where each of these alerts began."""
        marks = [
            {"at": f"{alert.day}T00:00:00+00:00", "what": visible(alert.message), "label": label}
            for alerts, label in zip(self.alerts, ("Alert", "Alert, closed"), strict=True)
            for alert in alerts
            if alert.component in (None, self.component) and wanted(alert)
        ]
        at = {"x": {"field": "at", "type": "temporal"}, "tooltip": {"field": "what"}}
        line = {"type": "rule", "color": _ALERT, "strokeWidth": 2, "strokeDash": [5, 3]}
        name = {"type": "text", "color": _ALERT, "align": "right", "baseline": "top", "dx": -5, "y": 0}
        layers = [{"mark": line, "encoding": at}, {"mark": name, "encoding": at | {"text": {"field": "label"}}}]
        return chart | {"layer": [*chart["layer"], {"data": {"values": marks}, "layer": layers}]} if marks else chart

    def effects_over_time(self, trends: pl.DataFrame) -> Chart | None:
        rows = self.in_board_order(trends.drop_nulls("net_improvement"))
        series = [(_period(row), self.point(row, "net_improvement", "ci_low", "ci_high")) for row in rows]
        return line_chart(series, self.net_title, "points") if len({at for at, _ in series}) > 1 else None

    def shares_over_time(self, trends: pl.DataFrame) -> Chart:
        """Lines, not a stack, so that an arm is told by its symbol as well as its colour. Each ends with its arm."""
        ran = pl.col("period").filter(pl.col("sessions") > 0)
        trends = trends.filter(pl.col("period").is_between(ran.min().over("arm"), ran.max().over("arm")))
        series = [(_period(row), self.point(row, "share")) for row in self.in_board_order(trends)]
        chart = line_chart(series, "Share of sessions", "percent")
        return chart | {"height": 190, "description": "Each arm's share of sessions"}

    def repeats(self, pass_k: pl.DataFrame, column: str = "pass_hat_k") -> Chart | Markup | None:
        points = [
            (row["k"], self.point(row, column, f"{column}_low", f"{column}_high"))
            for row in self.in_board_order(pass_k)
        ]
        if pass_k["k"].n_unique() == 1:
            return interval_chart([point for _, point in points], "Cases passed", "percent")
        title = "All k tries pass (pass^k)" if column == "pass_hat_k" else "Any of k tries passes (pass@k)"
        return line_chart(points, title, "percent", along="Tries at a case (k)")

    def in_board_order(self, table: pl.DataFrame) -> list[Row]:
        """So that every legend lists the arms alike."""
        places = {arm: place for place, arm in enumerate(self.explorer.arms(self.component))}
        return sorted(table.to_dicts(), key=lambda row: places.get(row["arm"], len(places)))


def _period(row: Row) -> tuple[date, date]:
    return row["period"], row["period_end"]


def _aside(arm: Row) -> str:
    if arm["arm"] == arm["reference"] and arm["rank_low"] == arm["rank_high"]:
        return "(the reference)"
    return "" if arm["rank_low"] == arm["rank_high"] else f"(tied {rank_span(arm['rank_low'], arm['rank_high'])})"
