"""The controls above every page: the component, the dates, the segment and the weights."""

from datetime import date, timedelta

import streamlit as st

from ...models.sessions import VERDICTS
from ...models.wording import numbers
from ...pipelines.outputs.explorer import Explorer
from ...pipelines.outputs.scope import Scope
from ...pipelines.outputs.sheets import SIMULATED
from ...pipelines.outputs.text import markdown_text
from . import address, ui
from .view import View

_MEAN = "(mean)"
_MOST_WEIGHT = 100.0
_MOST_BUTTONS = 5
_TO_THE_END = {"until": None, "start": None}
_OF_ONE_COMPONENT = ("arm", "a.", "b.", "draw", "case", "pair", "segment", "start", "session", "with.")


def toolbar(explorer: Explorer, *, with_text: bool, with_filters: bool, with_weights: bool) -> View:
    component = address.one_of("component", explorer.components, explorer.components[0])
    scope = _scope(explorer, component)
    with st.container(horizontal=True, vertical_alignment="center", key="toolbar"):
        if with_filters and not address.text("session"):
            _component_control(explorer)
            _filters(explorer, component, scope, with_weights=with_weights)
        st.space("stretch")
        if explorer.snapshot.manifest.simulated:
            st.html(ui.tag("div", ui.chip("Simulated data", "info", hint=SIMULATED), kind="tt"), width="content")
        download_place = st.container(width="content")
    return View(explorer, component, scope, with_text, download_place)


def _scope(explorer: Explorer, component: str) -> Scope:
    for name in set(address.named("weight.")).difference(explorer.signals):
        address.refuse(f"weight.{name}", "these logs have no such signal")
    for name in set(address.named("from.")).intersection(explorer.components):
        _reference(explorer, name)  # another component's is kept for when that is shown
    asked = {name: address.number(f"weight.{name}", -1, 0, _MOST_WEIGHT) for name in explorer.signals}
    if asked.get(VERDICTS) == 0:  # on a benchmark, the signals shown at 0 would otherwise take its place
        shown_at_0 = [name for name in asked if asked[name] < 0 and not explorer.default_weight(component, name)]
        asked |= dict.fromkeys(shown_at_0, 0.0)
    scope = Scope(
        since=address.day("since"),
        until=address.day("until"),
        segments=tuple((key, tuple(sorted(address.texts(f"in.{key}")))) for key in address.named("in.")),
        weights=tuple((name, weight) for name, weight in asked.items() if weight >= 0),
        all_signals=address.text("all_signals") == "1",
    )
    reference = _reference(explorer, component)
    return explorer.measured_from(scope, component, None if reference == _MEAN else reference)


def _reference(explorer: Explorer, component: str) -> str:
    options = [_MEAN, *explorer.arms(component)]
    return address.one_of(f"from.{component}", options, explorer.reference(component) or _MEAN)


def _component_control(explorer: Explorer) -> None:
    options = {name: numbers.capitalised(name) for name in explorer.components}
    first = explorer.components[0]
    if len(options) > _MOST_BUTTONS:
        address.select(
            "Component", "component", options, first, clear=_OF_ONE_COMPONENT, label_visibility="collapsed", width=200
        )
    elif len(options) > 1:
        address.switch("Component", "component", options, first, clear=_OF_ONE_COMPONENT)


def _filters(explorer: Explorer, component: str, scope: Scope, *, with_weights: bool) -> None:
    if explorer.days:
        with st.popover(_dates_label(scope), icon=":material/calendar_today:", key="dates"):
            _dates(scope, *explorer.days, explorer.snapshot.settings.timezone)
    if explorer.context_keys:
        chosen = "; ".join(f"{key}: {', '.join(values)}" for key, values in scope.segments)
        label = markdown_text(chosen[:40] + "…" * (len(chosen) > 40)) or "All segments"
        with st.popover(label, icon=":material/filter_alt:", key="segments"):
            _segments(explorer)
    if with_weights:
        with st.popover("Your weights" if scope.weights else "Weights", icon=":material/tune:", key="weights"):
            _weights(explorer, component)
    if address.filters_in_use():
        st.button("Reset", type="tertiary", on_click=lambda: address.write({}, clear=(*address.FILTERS, "start")))


def _dates_label(scope: Scope) -> str:
    since, until = numbers.day(scope.since), numbers.day(scope.until)
    if scope.since and scope.until:
        return f"{since} to {until}"
    return f"From {since}" if scope.since else f"Until {until}" if scope.until else "All dates"


def _dates(scope: Scope, first: date, last: date, zone: str) -> None:
    with st.container(horizontal=True):
        for days in (7, 14, 30):
            if (since := last - timedelta(days - 1)) > first:
                st.button(f"Last {days} days", on_click=address.write, args=({"since": str(since), **_TO_THE_END},))
    with st.container(horizontal=True):
        for label, name, chosen, end in (
            ("First day", "since", scope.since, first),
            ("Last day", "until", scope.until, last),
        ):
            tied = address.bound(
                name,
                min(max(chosen or end, first), last),
                lambda day, end=end: None if day in (end, None) else str(day),
                clear=("start",),
            )
            st.date_input(label, min_value=first, max_value=last, format="YYYY-MM-DD", width=160, **tied)
    st.caption(f"Days are in {markdown_text(zone)}. The newest session is from {numbers.day(last)}.")


def _segments(explorer: Explorer) -> None:
    for key in explorer.context_keys:
        values = list(dict.fromkeys([*explorer.segment_values(key), *address.texts(f"in.{key}")]))
        address.several(markdown_text(key), f"in.{key}", values, placeholder="All", width=320)
    st.caption("A segment is something known before the arm was chosen.")


def _weights(explorer: Explorer, component: str) -> None:
    st.caption("How much each signal counts in Net Improvement. 0 leaves it out.")
    with st.container(horizontal=True, width=540):
        for name, signal in explorer.signals.items():
            default = min(explorer.default_weight(component, name), _MOST_WEIGHT)
            label, hint = markdown_text(signal.title), markdown_text(signal.description)
            address.amount(label, f"weight.{name}", default, _MOST_WEIGHT, 0.5, help=hint, width=165)
    options = {_MEAN: "The mean of the arms"} | {arm: arm for arm in explorer.arms(component)}
    address.select("Measure effects from", f"from.{component}", options, _reference(explorer, component))
