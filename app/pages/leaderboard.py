"""Which arm to ship, how sure that is, and what it costs."""

from dataclasses import replace
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ...models.answers import Action, Ground, Ranking, Recommendation, Setup
from ...models.reasons import Cause, Doubt
from ...models.results import Row
from ...models.tables.effects import MEAN
from ...models.wording import metrics, numbers
from ...models.wording.numbers import capitalised, counted
from ...models.wording.ranking import cost_against, cost_basis, not_ranked
from ...pipelines.outputs.sheets import Sheet
from ..components import address, cautions, downloads, ui
from ..components.view import View

_CHARTED = 15


def show(view: View) -> None:
    if (ranking := view.ranking()) is None:
        return
    quick = view.explorer.recommendation(view.scope, ranking, quick=True)
    head = st.empty()
    _answer(head, view, ranking, quick)
    setup = st.empty()
    signals = ranking.signals(list(view.explorer.signals))
    cards = st.empty()
    if ranking.ranked:
        _cards(cards, view, ranking, quick)
        band = " The shaded band is the leader's." if len(ranking.contenders) > 1 and len(ranking.ranked) > 2 else ""
        ui.chart(
            view.charts.board(ranking, _CHARTED),
            "Further right is better",
            ": a point is one more good outcome in a hundred" * (view.explorer.unit != "%"),
            f". Each bar is the range that the true value very likely lies in.{band} ",
            "Both arms are measured from their mean, so the gap between them is twice either figure. "
            * (len(ranking.ranked) == 2 and ranking.reference == MEAN),
            "Tied arms could hold any of the places shown. "
            if any(a["rank_low"] != a["rank_high"] for a in ranking.ranked)
            else "",
            f"The first {_CHARTED} of {len(ranking.ranked)} arms are drawn." if len(ranking.ranked) > _CHARTED else "",
        )
        ui.show(ui.caption(ui.prose(view.explorer.with_titles(ranking.details))) if ranking.details else None)
    elif signal := view.charts.fullest_signal(ranking, signals):
        ui.chart(
            view.charts.rates(ranking, signal, _CHARTED),
            "These rates describe each arm's own sessions, which may have been different work. They are no ranking.",
        )
    _table(view, ranking, signals)
    if ranking.metrics:
        _metrics(view, ranking)
    ui.glossary(
        ("Arm", "Net Improvement", "95% interval", "Rank", "Sessions", "Cost a session", "Incumbent", "Retired")
    )
    sheets = {
        "leaderboard": partial(view.explorer.board_sheet, view.scope, ranking),
        "effects": partial(_effects, view),
    }
    downloads.offer_sheets(view, sheets, view.scope)

    def finish() -> None:
        if quick.pending:
            found = view.explorer.recommendation(view.scope, ranking)
            _answer(head, view, ranking, found)
            _cards(cards, view, ranking, found)
        if whole := view.explorer.setup(view.scope):
            with setup:
                _setup(view, whole)

    view.afterwards.append(finish)


def _effects(view: View) -> Sheet:
    table = view.explorer.tables(replace(view.scope, all_signals=True), view.component).tables["effects"]
    return view.explorer.sheet(view.scope, view.component, "effects", table)


def _answer(place: DeltaGenerator, view: View, ranking: Ranking, found: Recommendation) -> None:
    lead, more = (found.lead, ranking.finding) if len(ranking.arms) > 1 else (ranking.finding, "")
    if ranking.ranked and not found.rival:  # no card will say it
        more = f"{found.why} {more}"
    with place.container():
        cautions.answer(view, ranking.design, lead, more)


def _setup(view: View, whole: Setup) -> None:
    sides = {
        f"{side}.{name}": arm for side, arms in (("a", whole.arms), ("b", whole.today)) for name, arm in arms.items()
    }
    changed = next((name for name, arm in whole.arms.items() if arm != whole.today.get(name)), view.component)
    link = ui.tag("a", "Compare the two\u00a0→", href=address.link("compare", {"component": changed, **sides}))
    ui.notice(view.explorer.with_titles(whole.sentence), "info", link if whole.comparison else None)


def _table(view: View, ranking: Ranking, signals: list[str]) -> None:
    idle = view.explorer.idle_signals(view.scope)
    shown = [name for name in signals if view.scope.all_signals or name not in idle]
    head = [
        *([ui.term("Rank")] if ranking.ranked else []),
        capitalised(view.component),
        *([ui.term("Net Improvement")] if ranking.ranked else []),
        *(_signal_title(view, ranking, name) for name in shown),
        ui.term("Sessions"),
        ui.term("Cost a session"),
    ]
    rows = (_row(view, ranking, arm, shown) for arm in (*ranking.ranked, *ranking.unranked))
    reading = (
        "Under each signal: the arm's effect, which allows for the traffic that it had, and its plain rate, which does "
        "not. ▲ and ▼ mark an effect beyond chance. "
    )
    ui.show(
        *(
            ui.caption(ui.prose(view.explorer.with_titles(line)))
            for line in not_ranked(ranking) * (len(ranking.arms) > 1)
        ),
        ui.table("Leaderboard", head, rows, texts=2 if ranking.ranked else 1),
        ui.caption(
            reading if ranking.ranked else "",
            f"Click a number for the sessions behind it{', or a heading to sort' * (len(ranking.arms) > 1)}. ",
            _missing(view, signals),
        ),
    )
    if idle:
        with st.container(horizontal=True):
            address.toggle("Also show the signals with weight 0", "all_signals")


def _metrics(view: View, ranking: Ranking) -> None:
    by_arm = {arm["arm"]: [ranking.effects[arm["arm"], name] for name in ranking.metrics] for arm in ranking.arms}

    def cells(row: Row) -> list[ui.Html]:
        plain = numbers.span(
            row["rate_low"], row["rate_high"], lambda end: numbers.quantity(end, row["unit"], bare=True)
        )
        is_reference = metrics.is_reference(row)
        below = "reference" if is_reference else ", ".join(filter(None, (metrics.interval(row), metrics.finding(row))))
        hint = f"{counted(row['units'], 'session')} with a value"
        return [ui.figure(metrics.mean(row), plain, hint=hint), ui.figure(metrics.effect(row), below, kind="main")]

    head = [capitalised(view.component)]
    for row in next(iter(by_arm.values())):
        head += [ui.tag("span", row["signal"], ui.tag("small", metrics.direction(row))), "Effect"]
    rows = ([view.arm_cell(arm), *(cell for row in own for cell in cells(row))] for arm, own in by_arm.items())
    ui.section("Your metrics", metrics.summary([row for own in by_arm.values() for row in own]))
    ui.show(
        ui.table("Your metrics", head, rows),
        ui.caption("Each arm's plain mean, then its effect. Metrics are no part of Net Improvement."),
    )


def _signal_title(view: View, ranking: Ranking, name: str) -> ui.Html:
    signal = view.explorer.signals[name]
    aside = ui.tag("small", "not counted") if ranking.ranked and name not in ranking.counted_signals else None
    return ui.tag("span", ui.tag("abbr", signal.title, title=signal.description), aside)


def _missing(view: View, signals: list[str]) -> str:
    absent = [s.title for s in view.explorer.snapshot.manifest.signals if s.weight > 0 and s.name not in signals]
    return f"These sessions hold nothing to score for: {', '.join(absent)}." if absent else ""


def _row(view: View, ranking: Ranking, arm: Row, signals: list[str]) -> list[ui.Html]:
    name, link = arm["arm"], view.sessions_link(arm["arm"])
    cells = [
        view.arm_cell(name, _aside(view, ranking, arm)),
        *(_signal(view, ranking, ranking.effects[name, signal]) for signal in signals),
        ui.figure(numbers.number(arm["sessions"]), href=link),
        ui.figure(
            numbers.money(arm["cost_per_session"]), cost_basis(arm), href=view.sessions_link(name, measure="cost")
        ),
    ]
    if not ranking.ranked:
        return cells
    interval = "reference" if name == ranking.reference else numbers.span(arm["ci_low"], arm["ci_high"], numbers.points)
    net = ui.figure(
        numbers.points(arm["net_improvement"]), interval, href=view.sessions_link(name, measure="net"), kind="main"
    )
    rank = ui.tag(
        "span",
        numbers.rank_span(arm["rank_low"], arm["rank_high"]),
        kind="rank top" if arm["rank_low"] == 1 else "rank",
    )
    return [ui.cell(rank), cells[0], net, *cells[1:]]


def _aside(view: View, ranking: Ranking, arm: Row) -> ui.Html | None:
    if arm["rank"] is not None:
        if arm["arm"] in ranking.with_doubt(Doubt.RETIRED):
            return ui.tag("small", ui.term("Retired", "retired"))
        in_use = arm["arm"] == view.explorer.incumbent(view.component) and not view.explorer.peers(view.component)
        return ui.tag("small", ui.term("Incumbent", "incumbent")) if in_use else None
    dates = numbers.days(arm["first_seen"], arm["last_seen"]) if arm["first_seen"] else ""
    if len(ranking.arms) == 1:
        return ui.tag("small", dates)
    why = view.explorer.with_titles(arm["note"].removeprefix("descriptive, "))
    brief = "Not ranked: too little data" if arm["note_codes"] == Cause.TOO_LITTLE_DATA else capitalised(why)
    return ui.tag("small", ui.tag("abbr", brief, title=why), ui.tag("small", dates))


def _signal(view: View, ranking: Ranking, row: Row) -> ui.Html:
    link, rate = view.sessions_link(row["arm"], signal=row["signal"]), numbers.percent(row["rate"])
    if row["effect"] is None:
        plain = numbers.span(row["rate_low"], row["rate_high"], numbers.percent)
        return ui.figure(rate, plain, href=link, hint=counted(row["units"], "unit"))
    low, high = row["ci_low"], row["ci_high"]
    kind = "" if low is None or row["arm"] == ranking.reference else "up" if low > 0 else "down" if high < 0 else ""
    hint = f"95% interval {numbers.span(low, high, numbers.points) or 'unknown'}; {counted(row['units'], 'unit')}"
    return ui.figure(numbers.points(row["effect"]), rate, href=link, kind=kind, hint=hint)


def _cards(place: DeltaGenerator, view: View, ranking: Ranking, found: Recommendation) -> None:
    component = view.component
    candidate, rival = ranking.named(found.candidate), ranking.named(found.rival)
    if not candidate or not rival:
        return
    role = {found.leader: "leader", found.incumbent: "incumbent"}.get(found.rival, "runner-up")
    against = cost_against(candidate, rival)
    compare = address.link("compare", {f"a.{component}": found.candidate, f"b.{component}": found.rival})
    leading = "Level at the top" if ranking.ranked[1]["rank"] == 1 else f"The leading {component}"
    leading = "No winner; highest estimate" if found.ground is Ground.FAILED_CHECK else leading
    title = f"The {component} to ship" if found.arm == found.candidate and found.action is not Action.WAIT else leading
    with place:
        ui.cards(
            ui.card(
                title,
                view.arm(found.candidate),
                ui.tag("a", f"Compare it with {found.rival} →", href=compare),
            ),
            ui.card("How sure", found.headline, view.explorer.with_titles(found.why)),
            ui.card(
                "What it costs",
                "Not known"
                if found.cost is None
                else f"{numbers.money(found.cost)} a session {cost_basis(candidate)}".rstrip(),
                f"{capitalised(against)}, the {role}. " if against else "",
                "The other components are mixed as they ran. "
                * (len(view.explorer.choices) > 1 and found.design == "randomised"),
                "Its sessions have no price."
                if found.cost is None
                else ui.tag("a", "All\u00a0costs\u00a0→", href=address.link("cost")),
            ),
        )
