"""One session: its events, a page at a time, beside their scores. Text is shown as logged, never as Markdown."""

import re
from collections import defaultdict
from dataclasses import dataclass

import polars as pl
import streamlit as st

from ...models.results import Row
from ...models.sessions import ARM, CONTEXT
from ...models.wording import numbers
from ...models.wording.numbers import counted
from ..queries.search import pattern_of
from ..queries.transcript import (
    Stop,
    Subagent,
    Transcript,
    Unit,
    read_transcript,
    session_answer,
    stop_for_measure,
    stop_for_signal,
)
from . import address, ui
from .failures import DIFFERENCE_HEAD, difference_cells
from .view import View

# The parameters of the list that a transcript was opened from, kept so that the way back leads to the same list.
LIST = ("arm", "signal", "measure", "case", "pair", "segment", "search", "order", "period", "with.")

_PAGE = 100
_UNITS_LISTED = 12
_MOST_DIFFERENCES = 100
_CONTEXT = 20  # entries shown before the one that a link names
_FOLDED = 10  # of a subagent's entries, until a link names one
_LONGEST = 3_000
_LONGEST_FOCUSED = 500_000
_MOST_MARKS = 4
_PREVIEW = 140
_LABEL_TONES: dict[str, ui.Tone] = {"praise": "ok", "complaint": "fail", "correction": "warn"}
_LABEL_SOURCES = {
    "guess": ("a guess", "The default classifier read this reply alone, and is often wrong."),
    "judge": ("by the judge", "The language model in your config gave this label."),
    "person": ("your label", "From your labels file, or from the Label page."),
}
_SHELL_OUTCOMES = {
    "misuse": "misused a command",
    "crash": "its code crashed",
    "failed": "failed",
    "environment": "the environment failed",
    "missing_tool": "not on the machine",
    "timed_out": "timed out",
    "refused": "refused",
}
_SHOW = {"all": "Everything", "conversation": "Conversation", "scored": "Scored", "lost": "Lost points"}


def show(view: View, session_id: str) -> None:
    for name in (*LIST, *(f"with.{name}" for name in address.named("with."))):
        address.text(name)  # they are only carried along, which is no fault of the link
    ui.show(ui.tag("a", "← Back to the sessions", href=address.link("sessions", keep=LIST)))
    key = ("transcript", session_id, view.with_text)
    with st.spinner("Reading the transcript…"):
        found = view.explorer.kept(key, lambda: read_transcript(view.explorer, session_id, with_text=view.with_text))
    if found is None:
        ui.answer("This snapshot has no such session.", "It may have been forgotten, or belong to another store.")
        return
    signals = _marked_signals(view, found)
    _header(view, found)
    events, scores = st.columns([5, 2], gap="medium")
    with events:
        _events(view, found, signals)
    with scores:
        ui.show(*(_units(view, found, signal, opened=signal in signals) for signal in _signals(view, found)))


def _signals(view: View, found: Transcript) -> list[str]:
    scored = {unit.signal for unit in found.units}
    return sorted(
        (name for name in view.explorer.signals if name in scored), key=lambda name: name != address.text("signal")
    )


def _marked_signals(view: View, found: Transcript) -> list[str]:
    """The signal that led here, else those that count."""
    scored, settings = _signals(view, found), view.explorer.settings(view.scope)
    asked = [name for name in scored if name == address.text("signal")]
    return asked or [name for name in scored if settings.weight(name) > 0]


def _header(view: View, found: Transcript) -> None:
    session, explorer = found.session, view.explorer
    arms = [(name, session.get(ARM(name))) for name in explorer.components]
    chips = [
        ui.tag("span", ui.arm_label(arm, explorer.style(name, arm)), kind="chip", title=name)
        for name, arm in arms
        if arm
    ]
    context = [(key, session[CONTEXT(key)]) for key in explorer.context_keys]
    chips += [ui.tag("span", f"{key}: {value[:40]}", kind="chip") for key, value in context if value]
    details = (
        session["session_id"],
        session["case_id"] and f"case {session['case_id']}",
        session["ts"] and f"{numbers.moment(session['ts'])} UTC",
    )
    ui.answer(session_answer(explorer, found, address.text("signal")), " · ".join(filter(None, details)), *chips)
    if not view.with_text:
        why = "Transcripts are hidden here" if explorer.snapshot.config.privacy.keep_text else "The store keeps no text"
        ui.notice(f"{why}, so only the events and their scores are shown.")


def _differences(found: Transcript) -> ui.Html | None:
    rows = map(difference_cells, found.differences.head(_MOST_DIFFERENCES).to_dicts())
    return ui.table("State differences", DIFFERENCE_HEAD, rows, texts=4) if found.differences.height else None


@dataclass(frozen=True)
class _Reading:
    """What the entries of one page are drawn with."""

    view: View
    found: Transcript
    marked: dict[int, list[Unit]]
    find: str
    stop: Stop | None
    path: list[int]  # the entry to stop at, and the calls that it is folded into
    started: dict[int | None, list[Subagent]]  # by the call that started them
    folds: bool


def _events(view: View, found: Transcript, signals: list[str]) -> None:
    moved = ("start", "event", "cause")
    with st.container(horizontal=True, vertical_alignment="center"):
        asked = view.with_text and (address.text("find") or "").strip()
        shown = address.switch("Show", "show", _SHOW | ({"found": "Matches"} if asked else {}), "all", clear=moved)
        find = ""
        if view.with_text:
            hint = "Find in this session"
            find = address.words("Find", "find", clear=(*moved, "show"), placeholder=hint, label_visibility="collapsed")
    hits = found.select("found", signals, find)["index"].to_list() if find else []
    if find and not hits:
        ui.notice(f"“{find}” is not in this session's text.")
    entries, stop = found.select(shown, signals, find), _stop(view, found, hits)
    if stop and shown != "all" and stop.index not in entries["index"]:
        address.refuse("event", f"it is not among the events of “{_SHOW.get(shown, 'Matches')}”")
        stop = None
    if entries.is_empty():
        ui.notice("No event is of this kind. Show everything to read the session.")
        return
    path = [] if stop is None else found.path_to(stop.index) if shown == "all" else [stop.index]
    first = _window(entries, path[-1]) if path else address.start(entries.height)
    marked, started = found.units_by_entry(signals), defaultdict(list)
    if stop:  # it may be there for a signal that does not count
        lost = [unit for unit in found.units if stop.index in unit.entries and unit.score < 1]
        marked[stop.index] = list(dict.fromkeys([*marked.get(stop.index, []), *lost]))
    for subagent in found.subagents.values():
        started[subagent.call].append(subagent)
    reading = _Reading(view, found, marked, find, stop, path, started, folds=shown == "all")
    if not stop or stop.index != found.session.get("verdict_index"):
        ui.show(_differences(found))
    address.pager(first, _PAGE, entries.height, "event", key="pager-above")
    ui.show(*(part for row in entries.slice(first, _PAGE).to_dicts() for part in _outermost(reading, row)))
    address.pager(first, _PAGE, entries.height, "event")


def _window(entries: pl.DataFrame, index: int) -> int:
    """Where a page has to begin to show this entry in its context."""
    earlier = entries.filter(pl.col("index") < index).height
    return 0 if earlier < _PAGE - _CONTEXT else earlier - _CONTEXT


def _stop(view: View, found: Transcript, hits: list[int]) -> Stop | None:
    """The event that the link names, else the first match, else what the number that led here was about."""
    if (event := int(address.number("event", -1, 0, 2**31))) >= 0:
        if (index := found.entry_of(event)) is None:
            address.refuse("event", "this session has no such event")
            return None
        cause = address.text("cause")
        why = f"The Why page counts this under “{cause[:_PREVIEW]}”." if cause else f"The link leads to event #{event}."
        return _match(hits, index) if index in hits else Stop(index, why)
    if address.text("start") or address.text("show") not in (None, "all"):
        return None
    if hits:
        return _match(hits, hits[0])
    by_signal = stop_for_signal(view.explorer, found, address.text("signal"))
    return by_signal or stop_for_measure(found, address.text("measure"))


def _match(hits: list[int], index: int) -> Stop:
    place = hits.index(index)
    moves = (("← Previous", place - 1), ("Next →", place + 1))
    links = (ui.tag("a", label, href=_at(hits[to]), kind="jump") for label, to in moves if 0 <= to < len(hits))
    return Stop(index, ui.tag("span", f"Match {place + 1:,} of {len(hits):,} in this session. ", *links))


def _at(index: int) -> str:
    return address.link("sessions", {"event": str(index), "start": None, "cause": None}, keep=("",))


def _outermost(reading: _Reading, row: Row) -> list[ui.Html]:
    if reading.folds and row["subagent"]:
        return [_subagent(reading, reading.found.subagents[row["subagent"]])]
    return _with_subagents(reading, row)


def _with_subagents(reading: _Reading, row: Row) -> list[ui.Html]:
    started = reading.started.get(row["index"], []) if reading.folds else []
    return [_entry(reading, row), *(_subagent(reading, each) for each in started if each.entries.height)]


def _subagent(reading: _Reading, subagent: Subagent) -> ui.Html:
    entries, indices = subagent.entries, subagent.entries["index"].to_list()
    inside = next((index for index in reading.path if index in indices), None)
    first, size = (0, _FOLDED) if inside is None else (_window(entries, inside), _PAGE)
    lost = sum(any(unit.score < 1 for unit in reading.marked.get(index, ())) for index in indices)
    about = f" · {counted(len(indices), 'event')}" + f", {lost:,} with lost points" * bool(lost)
    later = indices[first + size :]
    return ui.tag(
        "details",
        ui.tag("summary", ui.tag("b", f"Subagent {subagent.name}"), about),
        ui.tag("a", f"… {first:,} earlier", href=_at(indices[first - 1]), kind="gap") if first else None,
        *(part for row in entries.slice(first, size).to_dicts() for part in _with_subagents(reading, row)),
        ui.tag("a", f"{len(later):,} more …", href=_at(later[0]), kind="gap") if later else None,
        kind="subagent",
        open=None if inside is None else "",
    )


def _units(view: View, found: Transcript, signal: str, *, opened: bool) -> ui.Html:
    units = sorted((unit for unit in found.units if unit.signal == signal), key=lambda unit: unit.score)
    total = f"{numbers.number(sum(unit.score for unit in units))} of {len(units):,}"
    items = [ui.tag("li", _score_chip(unit), " ", unit.reason, " ", *_jumps(unit)) for unit in units[:_UNITS_LISTED]]
    if (rest := len(units) - _UNITS_LISTED) > 0:
        everything = address.link("sessions", {"signal": signal, "show": "scored"}, keep=(*LIST, "session"))
        items.append(ui.tag("li", ui.tag("a", f"{rest:,} more, none lower", href=everything)))
    opened = opened and (signal == address.text("signal") or any(unit.score < 1 for unit in units))
    summary = ui.tag(
        "summary", view.explorer.title(signal), ui.tag("b", total), title=view.explorer.signals[signal].description
    )
    return ui.tag("details", summary, ui.tag("ul", *items), kind="units", open="" if opened else None)


def _jumps(unit: Unit) -> list[ui.Html]:
    ends = unit.entries if len(unit.entries) <= 3 else (unit.entries[0], unit.entries[-1])
    links = ({"signal": unit.signal, "event": str(index)} for index in ends)
    return [
        ui.tag("a", f"#{link['event']}", href=address.link("sessions", link, keep=(*LIST, "session")), kind="jump")
        for link in links
    ]


def _entry(reading: _Reading, row: Row) -> ui.Html:
    def text(value: str | None, name: str = "pre") -> ui.Html | None:
        return _text(value, name, index, reading.find, _LONGEST_FOCUSED if focused else _LONGEST) if value else None

    view, found, kind, index = reading.view, reading.found, row["type"], row["index"]
    stop = reading.stop if reading.stop and reading.stop.index == index else None
    focused, units, place = stop is not None, reading.marked.get(index, []), ui.tag("span", f"#{index}", kind="place")
    owner = None if reading.folds and not focused else found.subagents.get(row["subagent"])
    title = _interruption(found, row) if kind == "interrupt" else _title(row)
    who = ui.tag("b", title), ui.tag("small", f"subagent {owner.name}") if owner else None
    # Full marks for a whole task are said once, or every call in it would repeat them.
    told = [
        unit for unit in units if unit.score < 1 or focused or len(unit.entries) <= 3 or row["index"] == unit.entries[0]
    ]
    marks = [_score_line(view, unit) for unit in sorted(told, key=lambda unit: unit.score)[:_MOST_MARKS]]
    lost = any(unit.score < 1 for unit in units)
    if kind in ("tool_call", "tool_result", "system"):
        texts = row["arguments"], row["text"], row["output"]
        preview = " ".join(next(filter(None, texts), "")[: 4 * _PREVIEW].split())[:_PREVIEW]
        started = (_started(each) for each in reading.started.get(index, ()) if each.entries.is_empty())
        summary = ui.tag("summary", *who, ui.tag("code", preview), *started, _outcome(row), place)
        matches = reading.find and any(re.search(pattern_of(reading.find), each or "") for each in texts)
        body = [ui.tag("details", summary, *map(text, texts), open="" if focused or lost or matches else None)]
    else:
        body = [
            ui.tag("header", *who, _queued(row), _label(row), place),
            text(row["text"] or _step(row), "div"),
            text(row["rationale"], "div"),
            _differences(found) if focused and index == found.session.get("verdict_index") else None,
        ]
    state = " lost" * lost + " scored" * bool(units) + " focused" * focused
    return ui.tag(
        "article",
        ui.tag("div", ui.sign("info"), ui.tag("div", stop.why), kind="notice info") if stop else None,
        *body,
        *marks,
        kind=f"entry {kind if kind.isidentifier() else ''}{state}",
        data_focus=address.current() if focused else None,  # navigation.js scrolls to it
    )


def _interruption(found: Transcript, row: Row) -> str:
    if row["ordinary"]:
        return "The user sent the plan back, or declined the question"
    if (call := row["stopped_call"]) is not None:
        return f"The user refused call #{call}, to {_title(found.entries.filter(index=call).row(0, named=True))}"
    if row["call_id"]:
        return "The user refused a call"
    return "The subagent was stopped" if row["subagent"] else "The user stopped the agent"


def _queued(row: Row) -> ui.Html | None:
    return ui.chip("typed while the agent worked", "info") if row["queued"] else None


def _started(subagent: Subagent) -> ui.Html:
    return ui.chip(f"subagent {subagent.name}", "info", hint="Its own events are not in these logs.")


def _label(row: Row) -> ui.Html | None:
    label, source = row["label"], row["label_source"]
    if source is None or label is None:  # an opening message, or a snapshot that does not say
        return ui.chip(label, _LABEL_TONES[label]) if label in _LABEL_TONES else None
    whose, hint = _LABEL_SOURCES[source]
    return ui.chip(f"{label} ({whose})", _LABEL_TONES.get(label, "info"), hint=hint)


def _score_chip(unit: Unit) -> ui.Html:
    tone = "ok" if unit.score >= 1 else "fail" if unit.score <= 0 else "warn"
    return ui.chip(numbers.number(unit.score), tone)


def _score_line(view: View, unit: Unit) -> ui.Html:
    return ui.tag("p", _score_chip(unit), ui.tag("b", view.explorer.title(unit.signal)), unit.reason, kind="mark")


def _title(row: Row) -> str:
    passed = row["state_passed"] if row["passed"] is None else row["passed"]
    verdict = "the checker broke" if row["error"] else {True: "passed", False: "failed", None: "given"}[passed]
    score = "" if row["score"] is None else f" (score {row['score']:g})"
    titles = {
        "user": "A model, in the user's place" if row["simulated"] else "User",
        "assistant": "Agent",
        "system": f"Harness: {(row['name'] or 'text').replace('_', ' ')}",
        "tool_call": (row["name"] or "Tool call")[:80],
        "tool_result": "A result without its call",
        "feedback": f"The user pressed {row['value']}",
        "verdict": f"Verdict: {verdict}{score}",
        "score": f"Logged score: {row['name'] or ''} {row['value'] or ''}{score}",
        "step": f"Step {row['step']}",
        "end": f"Ended: {row['reason']}",
    }
    return titles.get(row["type"], row["type"])


def _step(row: Row) -> str:
    if row["type"] != "step":
        return ""
    lists = (("Really present", row["truth"]), ("Named", row["diagnosed"]))
    parts = [f"{label}: {', '.join(names) or 'nothing'}." for label, names in lists if names is not None]
    return " ".join(parts + ["Harm happened."] * bool(row["harm"]))


def _outcome(row: Row) -> ui.Html | None:
    if row["refused"]:
        return ui.chip("declined by the user", "warn")
    if outcome := _SHELL_OUTCOMES.get(row["shell_outcome"]):
        return ui.chip(outcome, "fail" if row["shell_outcome"] in ("misuse", "crash", "failed") else "warn")
    if row["shell_outcome"] is None and (row["is_error"] or row["exit_code"]):
        return ui.chip(f"exit {row['exit_code']}" if row["exit_code"] else "error", "warn")
    return None


def _text(value: str, name: str, index: int, find: str, longest: int) -> ui.Html:
    """A long text keeps its start and end, and links to the whole."""
    value = value.strip("\r\n")
    if len(value) <= longest:
        return ui.tag(name, *highlighted(value, find), kind="text")
    gap = ui.tag("a", f"… {len(value) - longest:,} more characters …", href=_at(index), kind="gap")
    head, tail = value[: longest * 2 // 3], value[-(longest // 3) :]
    return ui.tag(name, *highlighted(head, find), gap, *highlighted(tail, find), kind="text")


def highlighted(text: str, find: str) -> list[str]:
    parts = re.split(pattern_of(find), text) if find else [text]
    return [ui.tag("mark", part) if place % 2 else part for place, part in enumerate(parts)]
