"""The sessions behind a number, or any that a search finds."""

import json
from datetime import date
from functools import partial

import polars as pl
import streamlit as st

from ...models.results import Row
from ...models.wording import numbers
from ...models.wording.numbers import counted
from ...pipelines.outputs.charts.styles import Point
from ...pipelines.outputs.interval_chart import bar_chart
from ...pipelines.outputs.terms import FAILURE_KINDS
from ..components import address, cautions, downloads, transcript, ui
from ..components.view import View
from ..queries.measures import measures
from ..queries.search import Hit, first_hits
from ..queries.sessions import OF_CASES, FoundSessions, Pair, SessionQuery, find_sessions, list_answer, measure_of

_PAGE = 25
_ALL = "(all)"
_LISTS = {
    "all": "All that it ran",
    "net": "Net Improvement",
    "task_cost": "Cost a task",
    "attempts": "Attempts at a case",
    **OF_CASES,
}
_LISTS |= {"errored": "The checker broke", "steps": "Long tasks", "failures": "Failed attempts"}
_LISTS |= {"approved": "Failed, but approved"} | FAILURE_KINDS
_ORDERS = {
    "lowest": "Lowest first",
    "highest": "Highest first",
    "newest": "Newest",
    "dearest": "Highest cost",
    "longest": "Most tool calls",
    "case": "Case",
}
_WIDER = {"case": "All cases", "period": "All periods", "with.": "All combinations", "segment": "All segments"}
_NARROWING = ("start", "pair", "segment")


def show(view: View) -> None:
    if (session_id := address.text("session")) is not None:
        transcript.show(view, session_id)
        return
    top = st.container()
    query, order = _controls(view)
    with st.spinner("Finding the sessions…"):
        found = find_sessions(view.explorer, view.scope, query)
    with top:
        ui.answer(*list_answer(view.explorer, view.scope, query, found), cautions.if_observational(view))
        _chart(view, query, found)
    if found.sessions.is_empty():
        return
    first = address.start(found.sessions.height)
    page = found.page(order, first, _PAGE)
    ui.show(_table(view, query, found, page, _hits(view, query, page["session_id"])))
    address.pager(first, _PAGE, found.sessions.height, "session")
    ui.glossary(("Units", "Sessions"))
    downloads.offer(view, {"sessions_shown": found.sessions})


def _hits(view: View, query: SessionQuery, ids: pl.Series) -> dict[str, Hit]:
    if not (query.search and query.search_text):
        return {}
    with st.spinner("Reading the matches…"):
        key = ("hits", query.search, *ids)
        return view.explorer.kept(key, lambda: first_hits(view.explorer.snapshot, ids, query.search))


def _controls(view: View) -> tuple[SessionQuery, str]:
    explorer = view.explorer
    arms = {_ALL: "All arms"} | {arm: arm for arm in explorer.arms(view.component)}
    signals = {_ALL: "Any"} | {name: signal.title for name, signal in explorer.signals.items()}
    ratios = explorer.kept("measures", lambda: measures(explorer))
    lists = {_ALL: "Any figure"} | {name: each.title for name, each in ratios.items()} | _LISTS
    with st.container(horizontal=True, vertical_alignment="bottom"):
        hint = "Words, an id or a case" if view.with_text else "An id or a case"
        search = address.words("Search", "search", clear=("start",), placeholder=hint, icon=":material/search:")
        arm = address.select("Arm", "arm", arms, _ALL, clear=_NARROWING, width=190)
        signal = address.select("Scored for", "signal", signals, _ALL, clear=("start", "measure", "order"), width=190)
        measure = address.select("Behind", "measure", lists, _ALL, clear=(*_NARROWING, "signal", "order"), width=180)
        if signal != _ALL and measure != _ALL:
            address.refuse("measure", "a list is behind one figure only, which here is the signal")
            measure = _ALL
        scored = signal != _ALL or measure == "attempts" or measure in OF_CASES or measure in ratios
        orders = {name: label for name, label in _ORDERS.items() if scored or name not in ("lowest", "highest")}
        order = address.select("Sort by", "order", orders, _order(measure, scored=scored), clear=("start",), width=160)
        for name, label in _WIDER.items():
            if address.named(name):
                st.button(label, icon=":material/close:", on_click=partial(address.write, {}, clear=(name, "start")))
    arm, signal, measure = (None if value == _ALL else value for value in (arm, signal, measure))
    others = {name: address.one_of(f"with.{name}", explorer.arms(name), _ALL) for name in explorer.components}
    beside = tuple((name, other) for name, other in others.items() if other != _ALL)
    which = (arm, signal, measure, address.text("case"), _pair(), search, view.with_text, beside, _period())
    return SessionQuery(view.component, *which, _segment() if _pair() else None), order


def _period() -> tuple[date, date] | None:
    if not (asked := address.text("period")):
        return None
    try:
        first, last = map(date.fromisoformat, asked.split(".."))
    except ValueError:
        address.refuse("period", "that is not in the form 2026-06-01..2026-06-07, so it is ignored")
        return None
    return first, last


def _order(measure: str, *, scored: bool) -> str:
    """What a reader most likely came to see is first."""
    if "cost" in measure.split("_") and not measure.startswith("response"):
        return "dearest"
    if measure in OF_CASES:
        return "case"
    if measure in (_ALL, "attempts", "skill", "detection_rate"):
        return "lowest" if scored else "newest"
    return "highest" if scored else "newest"


def _pair() -> Pair | None:
    try:
        first, second = json.loads(address.text("pair") or "")
        return tuple((k, str(v)) for k, v in first.items()), tuple((k, str(v)) for k, v in second.items())
    except (ValueError, TypeError, AttributeError):
        if address.text("pair"):
            address.refuse("pair", "that names no two sides of a comparison, so it is ignored")
        return None


def _segment() -> tuple[str, str] | None:
    try:
        key, name = json.loads(address.text("segment") or "")
        return str(key), str(name)
    except (ValueError, TypeError):
        if address.text("segment"):
            address.refuse("segment", "that names no segment of a comparison, so it is ignored")
        return None


def _chart(view: View, query: SessionQuery, found: FoundSessions) -> None:
    if found.sessions.is_empty() or query.search:  # the excerpts come first
        return
    style = view.explorer.style(view.component, query.arm or "")
    if query.signal:
        bars = [Point(label, style, count) for label, count in found.by_outcome().items()]
        ui.chart(bar_chart(bars, "Sessions", "number"))
    elif query.arm is not None and query.measure in (None, "net"):
        _by_signal(view, query, found)
    elif 1 < len(arms := found.by_arm()) <= 12:
        bars = [Point(arm, view.explorer.style(view.component, arm), count) for arm, count in arms.items()]
        ui.chart(bar_chart(bars, "Sessions", "number"))


def _by_signal(view: View, query: SessionQuery, found: FoundSessions) -> None:
    """What the arm's Net Improvement is made of."""
    rows = found.by_signal.to_dicts()
    cells = [
        ui.figure(
            numbers.percent(row["total"] / row["units"]),
            f"{numbers.number(row['total'])} of {numbers.number(row['units'])}",
            href=address.link(
                "sessions",
                {"signal": row["signal"]},
                keep=("arm", "case", "pair", "segment", "search", "period", "with."),
            ),
        )
        for row in rows
    ]
    if rows:
        head = ["Plain rates", *(view.explorer.title(row["signal"]) for row in rows)]
        ui.show(ui.table("Rates", head, [[ui.cell(view.arm(query.arm), kind="name"), *cells]]))


def _verdict(passed: bool) -> ui.Html:
    return ui.tag("span", "✓ passed", kind="ok") if passed else ui.tag("span", "✕ failed", kind="fail")


def _excerpt(hit: Hit | None, words: str) -> ui.Html | None:
    if hit is None:
        return None
    more = ui.tag("small", f"and in {counted(hit.events - 1, 'more event')}") if hit.events > 1 else None
    return ui.tag("small", *transcript.highlighted(hit.excerpt, words), more, kind="excerpt")


def _table(view: View, query: SessionQuery, found: FoundSessions, page: pl.DataFrame, hits: dict[str, Hit]) -> ui.Html:
    columns = {
        "ts": ("Started (UTC)", numbers.moment),
        "user_turns": ("User turns", numbers.number),
        "tool_calls": ("Tool calls", numbers.number),
        "cost_usd": ("Cost", numbers.money),
        "passed": ("Verdict", _verdict),
    }
    if query.signal:
        columns |= {"total": ("Score", numbers.number), "units": (ui.term("Units"), numbers.number)}
    measure = measure_of(view.explorer, query) if query.measure not in ("cost", "tool_calls") else None
    if measure and measure.units_title:
        columns |= {"total": (measure.total_title, numbers.number), "units": (measure.units_title, numbers.number)}
    elif measure:
        columns |= {"total": (measure.title, measure.style)}
    # The figure that led here comes first, where a phone shows it.
    first = ("total", "units", {"cost": "cost_usd", "task_cost": "cost_usd"}.get(query.measure or "", query.measure))
    names = sorted(columns, key=lambda name: name not in first)
    columns = {name: columns[name] for name in names if found.sessions[name].count()}
    with_arm = query.arm is None

    def cells(row: Row) -> list[ui.Html]:
        hit = hits.get(row["session_id"])
        at = {"find": query.search, "event": str(hit.index)} if hit else {}
        link = address.link("sessions", {"session": row["session_id"], **at}, keep=transcript.LIST)
        case = ui.tag("small", row["case_id"]) if row["case_id"] else None
        values = (numbers.UNKNOWN if row[name] is None else style(row[name]) for name, (_, style) in columns.items())
        return [
            ui.cell(ui.tag("a", row["session_id"], href=link), case, _excerpt(hit, query.search), kind="id"),
            *[ui.cell(view.arm(row["arm"]))] * with_arm,
            *(ui.cell(value, kind=f"figure {name}") for name, value in zip(columns, values, strict=True)),
        ]

    sums = {"total": numbers.number(found.total), "units": numbers.number(found.units)} if "units" in columns else {}
    sums |= {"cost_usd": numbers.money(found.total)} if query.measure == "cost" else {}
    label = ui.cell(f"All {counted(found.sessions.height, 'session')}", kind="all")
    foot = (
        [label, *[ui.cell()] * with_arm, *(ui.cell(sums.get(name), kind=f"figure {name}") for name in columns)]
        if sums
        else []
    )
    head = ["Session", *["Arm"] * with_arm, *(title for title, _ in columns.values())]
    return ui.table("Sessions", head, map(cells, page.to_dicts()), texts=1 + with_arm, foot=foot, sortable=False)
