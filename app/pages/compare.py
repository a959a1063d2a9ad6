"""Two arms or combinations: the verdict, by signal and by segment, and whether a routing rule would pay."""

import json
from dataclasses import replace

import polars as pl
import streamlit as st

from ...models.answers import NET, Comparison, Ranking
from ...models.results import Analysis, Row
from ...models.wording import metrics, numbers
from ...models.wording.numbers import counted, listed, rough_percent
from ...pipelines.outputs.charts.styles import Point
from ...pipelines.outputs.interval_chart import interval_chart
from ...pipelines.outputs.scope import Scope
from ...pipelines.outputs.terms import TERMS, VERDICTS
from ...pipelines.outputs.text import markdown_text
from ..components import address, cautions, downloads, ui
from ..components.view import View

Side = dict[str, str]

_ROLES = ("primary", "guardrail", "other")
_ANY = "(any)"
_ANYTHING = "could be anything so far"
_TONES: dict[str, ui.Tone] = {"better": "ok", "no_worse": "ok", "worse": "fail", "unknown": "info"}


def show(view: View) -> None:
    if (ranking := view.ranking()) is None:
        return
    if len(view.explorer.arms(view.component)) < 2:
        ui.answer(
            f"Only {ranking.arms[0]['arm']} is here, so there is nothing to compare.",
            "A comparison needs a second arm.",
        )
        return
    a, b, signal, margin = _controls(view, ranking)
    if a == b:
        ui.answer("Choose two different arms.")
        return
    if absent := [side[view.component] for side in (a, b) if not ranking.named(side[view.component])]:
        ui.answer(f"{absent[0]} has no session under these filters.", "Widen them, or choose another arm.")
        return
    with st.spinner("Comparing…"):
        scope, signal = replace(view.scope, all_signals=True), None if signal == NET else signal
        found = view.explorer.compare(scope, a, b, signal=signal, margin=margin, segments=True)
    cautions.answer(view, found.design, *found.answer.split())
    if not (found.sessions_a and found.sessions_b):
        return
    _cards(view, found)
    if found.answer.caveats:
        ui.show(ui.caption(found.answer.caveats))
    chosen = {f"{name}.{component}": arm for name, side in (("a", a), ("b", b)) for component, arm in side.items()}
    ui.show(ui.tag("p", ui.tag("a", "Why? What goes wrong for each →", href=address.link("why", chosen))))
    _signals(view, found, a, b)
    ui.show(*(ui.caption(ui.prose(view.explorer.with_titles(note))) for note in found.notes))
    _segments(view, found, a, b)
    published = view.explorer.tables(Scope(), view.component, ("routing", "heterogeneity", "interactions"))
    rules = _routing(view, published)
    _interactions(view, published.tables["interactions"])
    ui.glossary(("Net Improvement", "Margin", "Guardrail", "95% interval", "Coverage"))
    sides = [pl.lit(value).alias(name) for name, value in (("a", found.a), ("b", found.b), ("design", found.design))]
    tables = {"comparison": found.signals, "comparison_by_segment": found.segments}
    downloads.offer(
        view,
        {name: table.with_columns(sides).select("a", "b", "design", *table.columns) for name, table in tables.items()}
        | rules,
    )


def _controls(view: View, ranking: Ranking) -> tuple[Side, Side, str, float | None]:
    explorer, component = view.explorer, view.component
    arms = {arm: arm for arm in explorer.arms(component)}
    # In the published order, so that a filter swaps no arm that it leaves in view.
    present = [arm for arm in arms if ranking.named(arm)]
    # An arm that is not ranked may never have run beside the others.
    is_ranked = any(arm["arm"] == explorer.established_arm(component) for arm in ranking.ranked)
    usual = present if len(present) > 1 else list(arms)
    incumbent = explorer.established_arm(component) if is_ranked else usual[1]
    challenger = next(arm for arm in usual if arm != incumbent)
    # A choice of one side writes both, so that the address keeps its meaning.
    defaults = {f"a.{component}": challenger, f"b.{component}": incumbent}
    sides = {name: address.one_of(name, list(arms), default) for name, default in defaults.items()}
    signals = {name: explorer.title(name) for name in (NET, *explorer.signals, *explorer.metrics)}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        a = {component: address.select("Would switching to", f"a.{component}", arms, challenger, also=sides)}
        b = {component: address.select("from", f"b.{component}", arms, incumbent, also=sides)}
        signal = address.select("be better on", "signal", signals, NET, width=220)
        margin = _margin(view, ranking, signal, b[component])
        if others := [other for other in explorer.components if other != component and len(explorer.arms(other)) > 1]:
            with st.popover("Combine", key="combine", help="Compare combinations, such as a model with a prompt."):
                for other in others:
                    _combine(view, other, a, b)
    return a, b, signal, margin


def _margin(view: View, ranking: Ranking, signal: str, incumbent: str) -> float | None:
    """A metric's is None until a visitor changes it, so that the answer is that of `tautrace compare`."""
    share, look = view.explorer.snapshot.settings.compare.margin, {"width": 150, "help": TERMS["Margin"]}
    if (metric := view.explorer.metrics.get(signal)) is None:
        return address.amount("Margin, in points", "margin", 100 * share, 99.0, 0.5, **look) / 100
    mean = ranking.effects.get((incumbent, signal), {}).get("rate") or 0
    usual = float(f"{share * abs(mean):.3g}") if metric.margin is None else metric.margin
    label = f"Margin, in {markdown_text(metric.unit)}" if metric.unit else "Margin"
    margin = address.amount(label, f"margin.{signal}", usual, 1e12, usual / 2 or 1.0, **look)
    return None if margin == usual else margin


def _combine(view: View, component: str, a: Side, b: Side) -> None:
    options = {_ANY: "any"} | {arm: arm for arm in view.explorer.arms(component)}
    with st.container(horizontal=True, width=420):
        for name, side, words in (("a", a, "to"), ("b", b, "from")):
            arm = address.select(f"{markdown_text(component)}: {words}", f"{name}.{component}", options, _ANY)
            if arm != _ANY:
                side[component] = arm


def _interval(low: float | None, high: float | None, unit: str | None) -> str:
    """With few sessions, an interval that holds at every look can be wider than any two rates can differ."""
    is_void = unit is None and low is not None and high is not None and low <= -1 and high >= 1
    return _ANYTHING if is_void else numbers.span(low, high, numbers.gap_style(unit, bare=True))


def _cards(view: View, found: Comparison) -> None:
    interval = _interval(found.ci_low, found.ci_high, found.unit)
    likely = interval if interval == _ANYTHING else f"very likely {interval}"
    gap = numbers.gap_style(found.unit)(found.difference) + " points" * (found.unit is None)
    difference = f"{view.explorer.title(found.signal)}: {gap}, {likely}." if interval else ""
    held = found.signals.filter(pl.col("role") == "guardrail", pl.col("verdict").is_in(["worse", "unknown"]))["signal"]
    if interval and len(held) and found.verdict in ("worse", "unknown"):
        difference += f" Held back by {listed(map(view.explorer.title, held))}."
    verdict = ui.tag("span", ui.sign(_TONES[found.verdict]), VERDICTS[found.verdict], kind="arm")
    ui.cards(ui.card("Verdict", verdict, difference), _cost(found), _needed(found))


def _cost(found: Comparison) -> ui.Html:
    if found.cost_saved is None:
        return ui.card("Cost a session", "Not known", found.why_no_cost)
    value = f"{numbers.money(abs(found.cost_saved), rough=True)} {'less' if found.cost_saved >= 0 else 'more'}"
    low, high = found.cost_saved_low, found.cost_saved_high
    value = value if low is not None and high is not None and low * high > 0 else "No clear gap"
    here = f"{numbers.money(found.cost_a)} against {numbers.money(found.cost_b)}"
    return ui.card("Cost a session", value, f"{here}{found.cost_is_for}.")


def _needed(found: Comparison) -> ui.Html:
    so_far = f"{found.sessions_a + found.sessions_b:,} sessions so far."
    if found.cases_needed:
        return ui.card("Still needed", counted(found.cases_needed, "more case"), so_far)
    if found.sessions_needed:
        days = f"About {counted(found.days_needed, 'day')} at the present traffic. " if found.days_needed else ""
        return ui.card("Still needed", counted(found.sessions_needed, "more session"), days, so_far)
    if found.verdict == "unknown":
        return ui.card("Still needed", "Cannot be foreseen", so_far)
    return ui.card("Still needed", "Nothing", so_far, " The verdict holds however often you look." * found.sequential)


def _link(view: View, found: Comparison, first: Side, second: Side, **more: address.Value) -> str:
    if found.changed_since:  # after an alert, the figures are of the days since
        more["since"] = found.changed_since
    return view.sessions_link(first[view.component], pair=json.dumps([first, second]), **more)


def _point(view: View, a: Side, label: str, row: Row) -> Point:
    style = view.explorer.style(view.component, a[view.component])
    return Point(label, style, row["difference"], row["ci_low"], row["ci_high"], row["verdict"] == "unknown")


def _difference(row: Row, href: str) -> list[ui.Html]:
    interval = _interval(row["ci_low"], row["ci_high"], row["unit"])
    verdict = ui.chip(VERDICTS[row["verdict"]], _TONES[row["verdict"]], hint=row.get("note"))
    return [
        ui.figure(numbers.gap_style(row["unit"])(row["difference"]), interval, href=href, kind="main"),
        ui.cell(verdict, kind="figure"),
    ]


def _signals(view: View, found: Comparison, a: Side, b: Side) -> None:
    order, title = [NET, *view.explorer.signals, *found.signals["signal"]], view.explorer.title
    rows = sorted(found.signals.to_dicts(), key=lambda row: (_ROLES.index(row["role"]), order.index(row["signal"])))
    rates = [row for row in rows if row["difference"] is not None and row["unit"] is None]
    if points := [_point(view, a, title(row["signal"]), row) for row in rates]:
        ui.chart(
            interval_chart(
                points, f"{found.a} minus {found.b}, in points"[-110:], "points", margin=rates[0]["margin"], limit=1
            ),
            "A bar wholly right of the solid line is better, and wholly right of the dashed line no worse than the "
            "margin. A hollow symbol is not known yet.",
        )

    def cells(row: Row) -> list[ui.Html]:
        signal = row["signal"] if row["signal"] in view.explorer.signals else None
        role = {"primary": "decides", "guardrail": ui.term("Guardrail", "guardrail")}.get(row["role"])
        rates = [
            ui.figure(
                numbers.level_style(row["unit"])(row[f"rate_{name}"]),
                "" if (share := row[f"coverage_{name}"]) is None else f"scored in {rough_percent(share)} of sessions",
                href=_link(view, found, *sides, signal=signal),
            )
            for name, sides in (("a", (a, b)), ("b", (b, a)))
        ]
        asides = (role, row["unit"] is not None and metrics.direction(row))
        name = ui.cell(title(row["signal"]), *(ui.tag("small", aside) for aside in asides if aside), kind="name")
        return [name, *_difference(row, _link(view, found, a, b, signal=signal)), *rates]

    ui.show(
        ui.table("Signal by signal", ["Signal", "Difference", "Verdict", found.a, found.b], map(cells, rows)),
        ui.caption(
            "The intervals hold however often you look, so they are wider than the leaderboard's. " * found.sequential,
            "Rates are adjusted to the same traffic for both.",
        ),
    )


def _segments(view: View, found: Comparison, a: Side, b: Side) -> None:
    rows = found.segments.to_dicts()
    if not rows:
        if not view.explorer.context_keys:
            why = "Log `context` on each session to see this."
        elif found.segments_sought:
            why = "No `context` key sorts these sessions into groups of ten or more."
        else:
            why = "The comparison as a whole needs more data first."
        ui.section("Segment by segment", why)
        return
    worse = [f"{row['key']}: {row['segment']}" for row in rows if row["verdict"] == "worse"]
    lead = (
        f"{found.a} is clearly worse for {listed(worse)}."
        if worse
        else f"No segment shows {found.a} to be clearly worse."
    )
    ui.section("Segment by segment", f"{lead} The intervals are widened to allow for looking at many segments.")
    if points := [_point(view, a, f"{r['key']}: {r['segment']}", r) for r in rows if r["difference"] is not None]:
        title = f"Difference in {view.explorer.title(found.signal)}"
        if found.unit is None:
            ui.chart(interval_chart(points, f"{title}, in points", "points", margin=found.margin, limit=1))
        else:
            title += f"{', in ' * bool(found.unit)}{found.unit}; {found.better} is better"
            ui.chart(
                interval_chart(points, title, "gap", margin=found.margin * (1 if found.better == "higher" else -1))
            )

    def cells(row: Row) -> list[ui.Html]:
        within = {"segment": json.dumps([row["key"], row["segment"]])}
        return [
            ui.cell(row["segment"], ui.tag("small", row["key"]), kind="name"),
            *_difference(row, _link(view, found, a, b, **within)),
            ui.figure(numbers.number(row["sessions_a"]), "sessions", href=_link(view, found, a, b, **within)),
            ui.figure(numbers.number(row["sessions_b"]), "sessions", href=_link(view, found, b, a, **within)),
        ]

    ui.show(ui.table("Segment by segment", ["Segment", "Difference", "Verdict", found.a, found.b], map(cells, rows)))


def _routing(view: View, published: Analysis) -> dict[str, pl.DataFrame]:
    """Returns the tables that it showed."""
    title = "Routing rule"
    if not view.explorer.context_keys:
        ui.section(title, "A rule sends each task to an arm by its `context`, and these logs have none.")
        return {}
    found = published if published.tables["routing"].height and not view.scope.changes_data else None
    if found is None and address.text("routing") != "1":
        ui.section(title, "Would it pay to send different tasks to different arms?")
        st.button("Look for a rule", icon=":material/alt_route:", on_click=address.write, args=({"routing": "1"},))
        return {}
    if found is None:
        with st.spinner("Looking for a rule and testing it on held-out users. This can take a minute…"):
            found = view.explorer.find_routing(view.scope, view.component)
    rules, heterogeneity = found.tables["routing"], found.tables["heterogeneity"]
    ui.section(title, rules["summary"][0] if rules.height else found.notes.get("routing", "There is too little data."))
    if lines := rules.filter("found").to_dicts():
        rows = [
            [ui.cell(line["rule"]), ui.cell(view.arm(line["arm"])), ui.figure(numbers.percent(line["share"]))]
            for line in lines
        ]
        rows.append([ui.cell("otherwise"), ui.cell(view.arm(lines[0]["default_arm"])), ui.figure("the rest")])
        ui.show(ui.table(title, ["When", "Send to", "Share of sessions"], rows, texts=2, sortable=False))
    if findings := heterogeneity.filter("changes_effect")["summary"].unique(maintain_order=True).to_list():
        ui.show(*map(ui.caption, findings))
    return {"routing": rules, "heterogeneity": heterogeneity}


def _together(view: View, row: Row) -> str:
    return view.sessions_link(
        row["arm"], **address.unfiltered(), **{f"with.{row['other_component']}": row["other_arm"]}
    )


def _interactions(view: View, interactions: pl.DataFrame) -> None:
    if interactions.is_empty():
        return
    found = interactions.filter("significant").to_dicts()
    others = listed(interactions["other_component"].unique(maintain_order=True))
    lead = (
        "Some arms do better or worse than usual in a combination."
        if found
        else f"No arm's effect clearly depends on the {others}."
    )
    ui.section("With other components", f"{lead} This rests on all sessions, whatever the filters.")
    rows = (
        [
            view.arm_cell(row["arm"]),
            ui.cell(f"{row['other_component']}: {row['other_arm']}"),
            ui.estimate(row, "effect", numbers.points, _together(view, row)),
            ui.estimate(row, "interaction", numbers.points, ends="ci"),
        ]
        for row in found
    )
    if found:
        ui.show(
            ui.table("Interactions", ["Arm", "With", "Its effect there", "Against its usual effect"], rows, texts=2)
        )
