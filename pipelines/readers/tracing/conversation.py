"""Write a session's steps as events, with each turn once although every model call repeats the history.

An event's id is `~<place>@<origin>`. The place, such as `user3`, is its number among its kind in the history. An event
that was seen happening has an origin. One known only from a later call's history is an echo and has none: it stands in
for a trace that is missing, and `reconcile` drops it when any file shows the event itself.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from ..emit import digest
from ..messages import ASSISTANT, CALL, INJECTED, RESULT, SYSTEM, USER, Part, embedded, text_of
from ..shell import SHELL_TOOLS, exit_code_in
from ..sink import Sink
from .reconcile import FROM_PROMPT, FROM_SPAN, SUMMARY
from .span import Span

_KIND = attrgetter("kind")
_KINDS = (USER, ASSISTANT, CALL, RESULT)
_EXIT_CODE = re.compile(r'"(?:exit_?code|return_?code|exit_status)": ?(-?\d{1,9})', re.IGNORECASE)


@dataclass(slots=True)
class _Thread:
    """The main agent, or one subagent."""

    name: str | None
    prefix: str
    at: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_KINDS, 0))  # the next place of each kind
    known: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_KINDS, 0))  # places written so far
    open_calls: list[tuple[Part, Any]] = field(default_factory=list)  # with the id that each was written under
    answered: set[Any] = field(default_factory=set)
    last: Span | None = None
    last_request: str | None = None

    def take(self, kind: str, origin: str) -> str:
        place = self.at[kind]
        self.at[kind] = place + 1
        if place >= self.known[kind]:
            self.known[kind] = place + 1
        return f"{self.prefix}{kind}{place}@{origin}"


class Conversation:
    def __init__(self, session_id: str, sink: Sink) -> None:
        self.session_id = session_id
        self.unlisted_tools: set[str] = set()  # tools that ran, although no request need have offered them
        self._sink = sink
        self._threads: dict[str | None, _Thread] = {None: _Thread(None, "~")}
        self._written: set[str] = set()

    def model_call(self, span: Span, answered_at: int, before_user: Callable[[int], None]) -> None:
        thread = self._thread(span.subagent)
        if span.history:
            self._history(thread, span, span.history, before_user)
        thread.last = span
        reply, ts = span.reply or [], answered_at or None
        opening = reply[0] if reply and reply[0].kind == ASSISTANT else None
        if reply or span.usage or span.model:
            event_id = thread.take(ASSISTANT, span.span_id) if opening else f"~@{span.span_id}"
            fields = {"ts": ts, "event_id": event_id, "subagent": thread.name, "model": span.model}
            fields.update(span.usage or (), call_id=span.wrappers or None, value=span.trace_id)
            fields["source"] = SUMMARY if span.is_summary else None
            self._add("assistant", fields, "text", opening.text if opening else None)
        for number, part in enumerate(reply[1:] if opening else reply):
            fields = {"ts": ts, "event_id": thread.take(part.kind, span.span_id), "subagent": thread.name}
            if part.kind == ASSISTANT:
                self._add("assistant", fields, "text", part.text)
                continue
            call_id = part.call_id or f"{span.span_id}.{number}"
            fields.update(call_id=call_id, arguments=part.text, malformed=part.failed)
            self._add("tool_call", fields, "name", part.name)
            thread.open_calls.append((part, call_id))
            if thread.name and not span.tools:
                self.unlisted_tools.add(part.name)

    def tool_run(self, span: Span) -> None:
        thread = self._thread(span.subagent)
        for candidate in (thread, *self._threads.values()):
            if candidate.open_calls and (call_id := _claim(candidate, span.call_id, span.name, span.input)):
                thread = candidate
                break
        else:
            call_id = span.call_id or span.span_id
            fields = {"ts": span.start or None, "event_id": thread.take(CALL, span.span_id), "subagent": thread.name}
            fields.update(call_id=call_id, arguments=_arguments(span.input), source=FROM_SPAN)
            self._add("tool_call", fields, "name", span.name)
            if span.error is None:
                self.unlisted_tools.add(span.name)
        thread.answered.add(call_id)
        output, failed = _outcome(span)
        fields = {"ts": span.end or None, "event_id": thread.take(RESULT, span.span_id), "subagent": thread.name}
        fields.update(call_id=call_id, name=span.name, is_error=failed or None, source=FROM_SPAN)
        fields["exit_code"] = exit_code(output, span.name) if span.exit_code is None else span.exit_code
        self._add("tool_result", fields, "output", output)

    def _thread(self, name: str | None) -> _Thread:
        return self._threads.get(name) or self._threads.setdefault(name, _Thread(name, f"~{digest(str(name))[:6]}"))

    def _history(self, thread: _Thread, span: Span, history: list[Part], before_user: Callable[[int], None]) -> None:
        kinds = list(map(_KIND, history))
        new = len(kinds)
        while new and kinds[new - 1] not in (ASSISTANT, CALL):
            new -= 1
        if kinds[0] == SYSTEM:
            self._harness_text(thread, span, history[0].text, "prompt", "")
        if USER in kinds:  # otherwise only what is new was logged, and the places run on
            old = kinds[:new]
            thread.at = {kind: old.count(kind) for kind in _KINDS}
            if thread.name is None and any(thread.at[kind] > thread.known[kind] for kind in _KINDS):
                self._echo(thread, span, history[:new], dict.fromkeys(_KINDS, 0))
        for place in range(new, len(kinds)):
            part = history[place]
            if part.kind == RESULT:
                self._prompted_result(thread, span, part, history, is_whole=USER in kinds)
            elif part.kind == INJECTED:
                self._harness_text(thread, span, part.text, "injected", f"{span.trace_id}{place}")
            elif part.kind != USER:
                continue
            elif thread.name:
                self._harness_text(thread, span, part.text, "subagent_prompt", span.trace_id)
            elif USER in kinds[place + 1 :] or (span.error is not None and new):
                self._echo(thread, span, [part], thread.at)  # sent before, or about to be sent again
            else:
                self._request(thread, span, part, history[:new], before_user)

    def _request(
        self, thread: _Thread, span: Span, part: Part, earlier: list[Part], before_user: Callable[[int], None]
    ) -> None:
        last = thread.last
        if span.is_summary:
            origin = span.span_id
        elif earlier:  # a retry or a regenerated answer has the same history, in whichever trace
            origin = digest("\x1f".join([p.text for p in earlier[-8:] if p.kind != SYSTEM]) + part.text)
        else:
            origin = digest(span.trace_id + part.text)
        event_id = thread.take(USER, origin)
        if event_id in self._written:
            was_answered = last is not None and last.reply and last.reply[-1].kind == ASSISTANT
            goes_on = part.text == thread.last_request and not (was_answered and last and last.end <= span.start)
            if earlier or goes_on:
                return
            event_id += span.span_id  # no history is logged, and the user has said the same again
        self._written.add(event_id)
        thread.last_request = part.text
        thread.open_calls.clear()
        before_user(span.start)
        fields = {"ts": span.start or None, "event_id": event_id, "value": span.trace_id}
        fields["source"] = SUMMARY if span.is_summary else None
        self._add("user", fields, "text", part.text)

    def _prompted_result(self, thread: _Thread, span: Span, part: Part, history: list[Part], *, is_whole: bool) -> None:
        """A result that the next request shows. It is news unless a tool's own span has reported it."""
        name = part.name or next((p.name for p in reversed(history) if p.call_id == part.call_id and p.name), None)
        is_answered = part.call_id in thread.answered and all(p.call_id != part.call_id for p, _ in thread.open_calls)
        call_id = None if is_answered else _claim(thread, part.call_id, name, None)
        if call_id is None and (is_answered or not is_whole or thread.at[RESULT] < thread.known[RESULT]):
            if is_whole:
                thread.take(RESULT, "")
            if is_whole or is_answered or thread.last is not None:
                return
        call_id = call_id or part.call_id
        thread.answered.add(call_id)
        origin = digest(f"{call_id}{part.text[:200]}") if is_whole and part.call_id else span.span_id
        fields = {"ts": span.start or None, "event_id": thread.take(RESULT, origin), "subagent": thread.name}
        fields.update(call_id=call_id, name=name, is_error=part.failed, exit_code=exit_code(part.text, name))
        fields["source"] = FROM_PROMPT
        self._add("tool_result", fields, "output", part.text)

    def _echo(self, thread: _Thread, span: Span, parts: list[Part], at: dict[str, int]) -> None:
        for part in parts:
            if part.kind in at:
                place = at[part.kind]
                at[part.kind] += 1
                if place >= thread.known[part.kind]:
                    thread.known[part.kind] = place + 1
                    fields = {"ts": span.start or None, "event_id": f"~{part.kind}{place}"}
                    write_part(self._sink, self.session_id, part, fields)

    def _harness_text(self, thread: _Thread, span: Span, text: str, name: str, salt: str) -> None:
        if (key := salt + text) not in self._written:
            self._written.add(key)
            fields = {"ts": span.start or None, "event_id": digest(key), "subagent": thread.name, "name": name}
            self._add("system", fields, "text", text)

    def _add(self, kind: str, fields: dict[str, Any], key: str, value: Any) -> None:
        fields[key] = value
        self._sink.buffer.rows.append((kind, self.session_id, fields))


def write_part(sink: Sink, session_id: str, part: Part, fields: dict[str, Any]) -> None:
    """One part of a message as an event. It takes `fields` over."""
    kind = part.kind
    if kind == CALL:
        kind = "tool_call"
        fields.update(name=part.name, call_id=part.call_id, arguments=part.text, malformed=part.failed)
    elif kind == RESULT:
        kind = "tool_result"
        fields.update(
            output=part.text, call_id=part.call_id, is_error=part.failed, exit_code=exit_code(part.text, part.name)
        )
    elif kind in (SYSTEM, INJECTED):
        fields.update(text=part.text, name="prompt" if kind == SYSTEM else "injected")
        kind = "system"
    else:
        fields["text"] = part.text
    sink.buffer.rows.append((kind, session_id, fields))


def exit_code(output: str, tool: Any) -> int | None:
    """The exit code in a result that is a JSON object, or that a harness wrote around a shell's output."""
    if tool in SHELL_TOOLS and (code := exit_code_in(output)) is not None:
        return code
    found = output[:1] == "{" and (_EXIT_CODE.search(output, 0, 80) or _EXIT_CODE.search(output[-80:]))
    return int(found[1]) if found else None


def _claim(thread: _Thread, call_id: Any, name: Any, arguments: Any) -> Any:
    """Close the call that a result answers, and give its id: by id, else by name and arguments, else the oldest."""
    calls = thread.open_calls
    found = [entry for entry in calls if entry[0].call_id == call_id] if call_id else None
    if not found:
        found = [entry for entry in calls if not (call_id and entry[0].call_id) and name in (None, entry[0].name)]
        if arguments is not None and not found:  # a tool's span may carry an id of the framework's own
            found = [entry for entry in calls if entry[0].name == name]
        if len(found) > 1 and arguments:
            given = embedded(arguments)
            forms = [given, *given.values()] if type(given) is dict else [given]
            found = [entry for entry in found if embedded(entry[0].text) in forms] or found
    if not found:
        return None
    calls.remove(found[0])
    return found[0][1]


def _arguments(logged: Any) -> Any:
    """Decorators log a function's `args` and `kwargs`."""
    if type(logged) is str and '"kwargs"' not in logged:
        return logged
    value = embedded(logged)
    return value["kwargs"] if type(value) is dict and value.get("kwargs") and not value.get("args") else logged


def _outcome(span: Span) -> tuple[str, bool]:
    """A tool's output, and whether it failed. MCP and LangChain say so inside the output."""
    output, failed = span.output, span.error is not None
    if type(output) is not str or (output[:1] in ("{", '"') and (output[0] == '"' or '"content"' in output[:200])):
        value = embedded(output)
        if type(value) is dict and "content" in value and not value.keys().isdisjoint(("isError", "tool_call_id")):
            failed = failed or value.get("isError") is True or value.get("status") == "error"
            output = value["content"]
        elif type(value) is str:
            output = value
    return text_of(output) or span.error or "", failed
