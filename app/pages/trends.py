"""What changed, each arm's rates by day, and its effects and traffic by period."""

import polars as pl

from ...models.answers import Answer, Ranking
from ...models.results import Row
from ...models.sessions import COST
from ...models.wording import numbers
from ...models.wording.numbers import counted
from ...pipelines.outputs.answers import trends_answer
from ...pipelines.outputs.interval_chart import bar_chart
from ..components import address, alerts, cautions, downloads, ui
from ..components.view import View
from ..queries.changes import changes_since_last_run

_PERIODS_IN_TABLE = 10


def show(view: View) -> None:
    if (ranking := view.ranking()) is None:
        return
    trends, daily = view.table("trends"), view.table("daily")
    changes = changes_since_last_run(view.explorer.snapshot, view.component)
    watched = view.charts.watched(daily, ranking)
    # The watch is of all sessions, whatever the filters.
    lead = trends_answer(
        *view.charts.alerts, view.explorer.published(view.component, "daily"), next(iter(watched), None)
    )
    if trends.height and ranking.design == "paired":
        claim = "A benchmark is compared by case, not by day, so its effects have no trend"
        lead = Answer(claim, rest="This is when each arm ran.")
    cautions.answer(view, ranking.design, *lead.split())
    alerts.show(view, every=True)
    arms = view.drawn_arms([arm["arm"] for arm in ranking.arms]) if trends.height else []
    if ranking.design != "paired" and daily["day"].n_unique() > 1 and (first := view.charts.most_telling(watched)):
        titles = {name: "Cost" if name == COST else view.explorer.title(name) for name in watched}
        signal = address.select("Each arm by day", "daily", titles, first)
        ui.chart(
            view.charts.rates_by_day(daily.filter(pl.col("arm").is_in(arms)), signal or first),
            "Plain figures, not adjusted. The newest day may be unfinished, and its feedback may still arrive.",
        )
    if trends.height:
        _charts(view, ranking, trends.filter(pl.col("arm").is_in(arms)))
        reading = "Each arm's share of a period's sessions, under its Net Improvement where that can be estimated."
        ui.show(_table(view, ranking, trends), ui.caption(reading) if trends["net_improvement"].count() else None)
    first = "This is the only snapshot so far. After the next run, what moved is listed here."
    ui.section("Since the last run", changes.sentence if changes else first)
    if changes:
        head = ["Arm", ui.term("Rank"), ui.term("Net Improvement"), ui.term("Sessions")]
        rows = (_change(view, row) for row in changes.arms.to_dicts())
        ui.show(
            ui.table("Since the last run", head, rows), ui.caption("Both runs as they were published, without filters.")
        )
    ui.glossary(("Net Improvement", "95% interval", "Rank"))
    downloads.offer(view, {"daily": daily, "trends": trends})


def _charts(view: View, ranking: Ranking, trends: pl.DataFrame) -> None:
    if trends["period"].n_unique() == 1:
        shares = [view.charts.point(row, "share") for row in trends.to_dicts()]
        ui.chart(bar_chart(shares, "Share of sessions", "percent"), "All these sessions fall in one period.")
        return
    if effects := view.charts.effects_over_time(trends):
        ui.section(f"Differences from {ranking.reference}", "A line also rises when the reference falls.")
    ui.chart(
        effects, "Each point is estimated from its own period alone, so it wobbles: trust only a change that lasts."
    )
    ui.chart(view.charts.shares_over_time(trends), "Each point stands for a whole period, and is drawn at its middle.")
    if not effects and ranking.design != "paired":
        ui.show(
            ui.caption("Effects are not drawn, as these sessions do not allow an estimate for one period at a time.")
        )


def _table(view: View, ranking: Ranking, trends: pl.DataFrame) -> ui.Html:
    periods = trends["period"].unique().sort().tail(_PERIODS_IN_TABLE).to_list()
    found = {(row["arm"], row["period"]): row for row in trends.to_dicts()}

    def cell(row: Row | None) -> ui.Html:
        if not row or not row["sessions"]:
            return ui.figure(numbers.UNKNOWN)
        link = view.period_link(row["arm"], row["period"], row["period_end"])
        share, sessions = numbers.percent(row["share"]), counted(row["sessions"], "session")
        if row["net_improvement"] is None:
            return ui.figure(share, sessions, href=link)
        hint = f"95% interval {numbers.span(row['ci_low'], row['ci_high'], numbers.points)}; {sessions}"
        return ui.figure(numbers.points(row["net_improvement"]), f"{share} of traffic", href=link, hint=hint)

    names = [arm["arm"] for arm in ranking.arms]
    rows = ([view.arm_cell(arm), *(cell(found.get((arm, p))) for p in periods)] for arm in names)
    ends = dict(trends.select("period", "period_end").rows())
    return ui.table("The latest periods", ["Arm", *(numbers.days(period, ends[period]) for period in periods)], rows)


def _change(view: View, row: Row) -> list[ui.Html]:
    def was(now: str, before: str, href: str | None = None) -> ui.Html:
        return ui.figure(
            now,
            "new" if row["sessions_before"] is None else f"was {before}" if now != before else "no change",
            href=href,
        )

    link = view.sessions_link(row["arm"], **address.unfiltered())
    return [
        view.arm_cell(row["arm"]),
        was(*(numbers.rank_span(row[f"rank_low{when}"], row[f"rank_high{when}"]) for when in ("", "_before"))),
        was(numbers.points(row["net_improvement"]), numbers.points(row["net_improvement_before"]), link),
        was(numbers.number(row["sessions"]), numbers.number(row["sessions_before"]), link),
    ]
