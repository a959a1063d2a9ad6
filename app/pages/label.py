"""Labelling an audit: one reply at a time, by keyboard, with no sign of its arm or of the default label."""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from ...models.results import Row
from ...models.wording.numbers import counted
from ...pipelines.io.errors import TautraceError
from ..components import ui
from ..components.view import View
from ..queries.labelling import Labelling, precision

_MEANINGS = {
    "praise": "says that the turn was good, or is only thanks",
    "complaint": "says that it was bad, but not what to do",
    "correction": "says what to do, or what is true, instead",
    "neutral": "anything else: a new request, a question, a go-ahead",
}
_BACK, _FAULT, _SHOWN = "label.back", "label.fault", "label.shown"  # in the visitor's state


def show(view: View) -> None:
    if not view.with_text:
        ui.answer("Labelling is off, as no transcript is shown here.", "It needs the text of people's replies.")
        return
    labelling = Labelling.of(view.explorer)
    if labelling.drawn.is_empty():
        ui.answer("There is nothing to label: no person replies to the agent in these logs.")
        return
    steps = st.session_state.get(_BACK, 0)
    reply = (steps and labelling.earlier_reply(steps)) or labelling.next_reply()
    done = f"{counted(len(labelling.finished), 'random session')} labelled"
    ui.answer(
        "How does this reply judge the agent's turn?" if reply else "Every session of the draw is labelled.",
        f"{done}. Labels are kept as you give them, and count from the next `tautrace run`.",
    )
    if fault := st.session_state.pop(_FAULT, None):
        ui.notice(f"That label was not kept. {fault}", "fail")
    work, progress = st.columns([5, 3], gap="large")
    with work:
        _buttons(labelling, reply, steps)
        if reply:
            _reply(reply)
    with progress:
        view.afterwards.append(partial(_precision, view, labelling, st.container()))
        ui.show(ui.facts((label.capitalize(), meaning) for label, meaning in _MEANINGS.items()))
        if newer := labelling.newer_sessions:
            st.button(f"Draw again, with the {counted(newer, 'newer session')}", on_click=labelling.draw_again)


def _buttons(labelling: Labelling, reply: Row | None, steps: int) -> None:
    st.session_state[_SHOWN] = reply and (reply["session_id"], reply["seq"])

    def keep(reply: Row, label: str) -> None:
        if st.session_state[_SHOWN] != (reply["session_id"], reply["seq"]):
            return  # a key can also reach the buttons of the reply before, while the browser replaces them
        try:
            labelling.keep(reply, label)
        except TautraceError as error:
            st.session_state[_FAULT] = str(error)
        st.session_state[_BACK] = 0

    with st.container(horizontal=True):
        for number, label in enumerate(_MEANINGS if reply else (), 1):
            assert reply
            st.button(
                label.capitalize(),
                # A key for each reply, so that a press labels only the one on screen. An id might name the arm.
                key=f"label {label} {hash((reply['session_id'], reply['seq']))}",
                shortcut=str(number),
                type="primary" if label == reply["label"] else "secondary",
                on_click=keep,
                args=(reply, label),
            )
        st.button(
            "Back",
            shortcut="B",
            type="tertiary",
            disabled=steps >= labelling.given.height,
            on_click=st.session_state.__setitem__,
            args=(_BACK, steps + 1),
        )


def _reply(reply: Row) -> None:
    def entry(who: str, text: str, kind: str) -> ui.Html:
        return ui.tag("article", ui.tag("header", ui.tag("b", who)), ui.tag("div", text, kind="text"), kind=kind)

    ui.show(
        entry("The agent's last words", reply["agent_said"] or "(It only called tools.)", "entry assistant whole"),
        entry("The reply", reply["user_replied"], "entry user"),
    )


def _precision(view: View, labelling: Labelling, place: DeltaGenerator) -> None:
    settings = view.explorer.settings(view.scope)
    before, now = (precision(labelling, view.component, settings, with_new=new) for new in (False, True))
    rows = [
        [
            ui.cell(view.explorer.title(name), kind="name"),
            *(ui.figure(_points(each.widths.get(name))) for each in (before, now)),
        ]
        for name in now.widths
    ]
    note = "The width of a 95% interval in points, averaged over the arms. It follows each finished session."
    if now.needed:
        note += (
            f" From about {now.needed:,} sessions the audit replaces the allowance for misread replies. The interval "
            "may then widen at first, as it no longer assumes how the labels err."
        )
    with place:
        if rows:
            table = ui.table("Widths", ("Interval", "Last run", "With your labels"), rows, sortable=False)
            ui.show(table, ui.caption(note))
        else:
            ui.show(ui.caption("No arms are ranked yet, so there is no interval to tighten."))


def _points(width: float | None) -> str:
    return "–" if width is None else f"{100 * width:.1f}"
