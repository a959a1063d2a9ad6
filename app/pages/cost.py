"""What each arm costs, and the cheapest that is nearly the best."""

from itertools import compress

import polars as pl
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ...models.answers import Answer, Ranking
from ...models.results import Row
from ...models.wording import numbers
from ...models.wording.ranking import cost_basis
from ...pipelines.outputs.estimates import BOARD_TABLES
from ...pipelines.outputs.terms import FRONTIER_KEY, TERMS
from ..components import address, cautions, downloads, ui
from ..components.view import View
from ..queries.measures import TITLES


def show(view: View) -> None:
    if (ranking := view.ranking()) is None:
        return
    default = 100 * view.explorer.snapshot.settings.compare.margin
    margin = address.number("margin", default, 0, 99) / 100
    head, pick = st.empty(), ranking.cheapest_within(margin)
    must_compare = pick is not None and pick["arm"] != ranking.leader
    _answer(head, view, ranking, Answer("Working out the cheapest arm that will do…") if must_compare else None, margin)
    advice = st.empty()
    if ranking.costs:
        address.amount("Points you would give up", "margin", default, 99.0, 0.5, width=190, help=TERMS["Margin"])
    drawn = [arm for arm in ranking.priced if arm["rank"] is not None] or ranking.priced
    vague = numbers.listed(arm["arm"] for arm in drawn if arm["cost_high"] is None)
    no_bar = vague and f" The cost of {vague} is too uncertain for a bar."
    key = ui.tag("small", *map(view.arm, ranking.costs), kind="narrow key") if len(ranking.costs) > 1 else None
    ui.chart(view.charts.costs(ranking, margin), key, FRONTIER_KEY * ranking.has_frontier, no_bar)
    if ranking.priced:
        plain = "An arm that is not ranked shows the plain mean of its own sessions, which may have been other work."
        ui.show(_table(view, ranking), ui.caption(plain) if ranking.unranked and len(ranking.arms) > 1 else None)
    measures = view.table("measures")
    if measures.height:
        ui.section(
            "Time and effort", "Plain means for each arm, with 95% intervals. They are not adjusted for the traffic."
        )
        ui.show(_measures(view, ranking, measures))
    ui.glossary(("Cost a session", "Cost a task", "Frontier", "Unpriced", "Net Improvement", "Margin"))
    downloads.offer(view, {"costs": view.tables(*BOARD_TABLES).tables["costs"], "measures": measures})

    def finish() -> None:
        if must_compare:
            _answer(head, view, ranking, None, margin)
        if ranking.ranked:
            found, sides = view.explorer.recommendation(view.scope, ranking), None
            if pick and must_compare:
                sides = {f"a.{view.component}": pick["arm"], f"b.{view.component}": ranking.leader}
                sides = address.link("compare", sides | {"margin": f"{100 * margin:g}"})
            link = ui.tag("a", "Compare the cheaper arm with the leader →", href=sides) if sides else None
            with advice:
                usual = f", at the usual margin of {default:g} points" * (margin != default / 100)
                ui.notice(f"The recommendation{usual} is to {found.lead[0].lower()}{found.lead[1:]}", "info", link)

    view.afterwards.append(finish)


def _answer(place: DeltaGenerator, view: View, ranking: Ranking, interim: Answer | None, margin: float) -> None:
    lead, more = (interim.claim, "") if interim else view.explorer.cost_answer(view.scope, ranking, margin).split()
    with place.container():
        cautions.answer(view, ranking.design, lead, more)


def _table(view: View, ranking: Ranking) -> ui.Html:
    head = ["Arm", *map(ui.term, ("Cost a session", "Cost a task", "Net Improvement", "Frontier", "Unpriced"))]
    has_frontier = any(arm["on_frontier"] is not None for arm in ranking.arms)
    kept = [True, True, True, bool(ranking.ranked), has_frontier, any(arm["unpriced_sessions"] for arm in ranking.arms)]
    by_cost = sorted(
        ranking.arms, key=lambda arm: (arm["rank"] is None, arm not in ranking.priced, arm["cost_per_session"])
    )
    return ui.table("Costs", [*compress(head, kept)], ([*compress(_row(view, arm), kept)] for arm in by_cost))


def _row(view: View, arm: Row) -> list[ui.Html]:
    money, link = numbers.money, view.sessions_link(arm["arm"], measure="cost")
    tasks = view.sessions_link(arm["arm"], measure="task_cost")
    on, chance = arm["on_frontier"], arm["p_frontier"]
    quartiles = numbers.span(arm["cost_per_task_p25"], arm["cost_per_task_p95"], money)
    doubt = f"{numbers.span(arm['cost_low'], arm['cost_high'], money)} {cost_basis(arm)}".strip()
    return [
        view.arm_cell(arm["arm"]),
        ui.figure(money(arm["cost_per_session"]), doubt, href=link, kind="main"),
        ui.figure(money(arm["cost_per_task_p50"]), quartiles and f"usually {quartiles}", href=tasks),
        ui.estimate(arm, "net_improvement", numbers.points, view.sessions_link(arm["arm"], measure="net"), ends="ci"),
        ui.figure(numbers.UNKNOWN) if on is None else ui.figure("Yes" if on else "No", _chance(chance)),
        ui.figure(numbers.number(arm["unpriced_sessions"])),
    ]


def _chance(share: float) -> str:
    return "almost surely" if not 0.005 < share < 0.995 else f"{numbers.rough_percent(share)} likely on it"


def _measures(view: View, ranking: Ranking, measures: pl.DataFrame) -> ui.Html:
    found = {(row["arm"], row["measure"]): row for row in measures.to_dicts()}
    names: list[str] = measures["measure"].unique(maintain_order=True).to_list()

    def cell(arm: str, name: str) -> ui.Html:
        style = numbers.percent if name.endswith("_share") else numbers.amount
        return ui.estimate(found.get((arm, name), {}), "value", style, view.sessions_link(arm, measure=name), ends="ci")

    rows = ([view.arm_cell(arm["arm"]), *(cell(arm["arm"], n) for n in names)] for arm in ranking.arms)
    return ui.table("Time and effort", ["Arm", *(TITLES.get(name, (name,))[0] for name in names)], rows)
