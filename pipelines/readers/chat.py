"""Chat lines in OpenAI's or Anthropic's style: a conversation, a request with its response, or one message a line."""

import re
from collections import Counter
from typing import Any

from .base import SHAPE_ERRORS, Reader, ReadError, describe
from .emit import digest, mapping
from .messages import ASSISTANT, CALL, ROLES, SYSTEM, Part, add_message, embedded, first_of, parse_messages, tool_names
from .sink import Sink
from .source import Source
from .tracing.attributes import USER_KEYS, collect, find_session, session_keys
from .tracing.calls import write_calls
from .tracing.chains import Chains
from .tracing.conversation import write_part
from .tracing.payloads import Histories, parse_reply
from .tracing.span import MODEL, Span, identifier, microseconds
from .tracing.usage import effort_of, model_name, provider_usage

_LISTS = ("messages", "conversation", "conversations")
_TIMES = ("timestamp", "ts", "created_at", "created", "time")
_DETAILS = (*_TIMES, "model", "usage")
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_NATIVE_FIELDS = ("components", "propensities", "allocation", "context")
_NOT_ATTRIBUTES = {
    *(*_LISTS, *_TIMES, *_NATIVE_FIELDS, "tools", "functions", "system", "usage", "request", "response", "choices"),
    *("role", "tool_calls", "tool_call_id", "body", "instructions", "parallel_tool_calls"),
}


def _is_message(value: Any) -> bool:
    return type(value) is dict and str(value.get("role")).strip().lower() in ROLES


def _request(record: dict[str, Any]) -> dict[str, Any]:
    request = mapping(record.get("request")) or record
    return mapping(request.get("body")) or request


def _messages(request: dict[str, Any]) -> Any:
    return embedded(first_of(request, *_LISTS) or request.get("input"))


def _is_record(value: Any) -> bool:
    if type(value) is not dict:
        return type(value) is list and any(map(_is_message, value[:3]))
    if _is_message(value):
        return "content" in value or "tool_calls" in value
    messages = _messages(_request(value))
    return type(messages) is list and any(map(_is_message, messages[:3]))


def recognise(source: Source) -> bool:
    return any(
        _is_record(value) or (type(value) is list and any(map(_is_record, value[:30]))) for value in source.peek()
    )


def read(source: Source, sink: Sink) -> None:
    log = _Log(session_keys(source.options.session), sink)
    for line, value in source.records(sink):
        is_many = type(value) is list and not any(_is_message(item) and "session_id" not in item for item in value[:3])
        for record in value if is_many else [value]:
            start = len(sink.buffer.rows)
            try:
                log.add({"messages": record} if type(record) is list else record, line)
            except SHAPE_ERRORS as error:
                del sink.buffer.rows[start:]
                sink.reject(line, describe(error))
    log.finish()


class _Log:
    def __init__(self, keys: tuple[str, ...], sink: Sink) -> None:
        self._keys, self._sink = keys, sink
        self._chains, self._histories = Chains(), Histories()
        self._calls: list[Span] = []
        self._single: dict[str | None, list[dict[str, Any]]] = {}
        self._seen: Counter[str] = Counter()
        self._salts: dict[str, str] = {}

    def add(self, record: dict[str, Any], line: int) -> None:
        if _is_message(record):
            session, _ = find_session({**mapping(record.get("metadata")), **record}, self._keys)
            self._single.setdefault(session, []).append(record)
            return
        request = _request(record)
        if type(messages := _messages(request)) is not list:
            raise ReadError("no list of messages")
        response = record.get("response") or (record if "choices" in record else None)
        if response is None:
            self._conversation(record, request, messages)
        else:
            self._calls.append(self._call(record, request, messages, response, line))

    def finish(self) -> None:
        for messages in self._single.values():
            with self._sink.record(None):
                self._conversation(
                    {**messages[0], "usage": None, "cost": None, "cost_usd": None, "id": None}, {}, messages
                )
        write_calls(self._calls, self._sink)

    def _attributes(self, record: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
        fields = record if request is record else {**request, **record}
        found = collect({}, {key: value for key, value in fields.items() if key not in _NOT_ATTRIBUTES})
        if user := identifier(first_of(found, *USER_KEYS, "user", "safety_identifier")):
            found["user_id"] = user
        return found

    def _tool_names(self, request: dict[str, Any]) -> list[str] | None:
        tools = request.get("tools") or request.get("functions")
        if not tools:
            return None
        try:
            return [tool["function"]["name"] for tool in tools]
        except (KeyError, TypeError):
            return tool_names(tools)

    def _call(
        self, record: dict[str, Any], request: dict[str, Any], messages: list[Any], logged: Any, line: int
    ) -> Span:
        response = mapping(mapping(logged).get("body")) or embedded(logged)
        answer = mapping(response)
        call_id = identifier(answer.get("id") or record.get("id")) or self._numbered(digest(record))
        start = microseconds(first_of(record, *_TIMES) or first_of(answer, *_TIMES))
        span = Span(call_id, call_id, None, "", start, start, line, MODEL, input=messages)
        span.system, span.tools = request.get("system") or request.get("instructions"), self._tool_names(request)
        span.history, span.reply = self._histories.parse(span), [] if answer.get("error") else parse_reply(response)
        span.model = model_name(request.get("model") or record.get("model"), answer.get("model"), effort_of(request))
        span.usage = provider_usage(answer.get("usage") or record.get("usage"), first_of(record, "cost_usd", "cost"))
        span.attributes = self._attributes(record, request)
        for field, prefix in zip(_NATIVE_FIELDS, ("component", "propensity", "allocation", "context"), strict=True):
            collect(span.attributes, mapping(record.get(field)), f"tautrace.{prefix}.")
        span.session, span.session_rank = find_session(span.attributes, self._keys)
        return span

    def _numbered(self, content: str) -> str:
        """Two equal lines in one file are two runs; the same line in another file is a copy."""
        self._seen[content] += 1
        return content if self._seen[content] == 1 else f"{content}-{self._seen[content]}"

    def _conversation(self, record: dict[str, Any], request: dict[str, Any], messages: list[Any]) -> None:
        parts, details = _parse(messages, request.get("system"))
        if not parts:
            raise ReadError("the list of messages holds no message")
        attributes = self._attributes(record, request)
        named, _ = find_session(attributes, self._keys)
        model = model_name(
            request.get("model") or record.get("model") or attributes.get("model"), None, effort_of(request)
        )
        owner = named or (attributes.get("user_id"), model)
        # A recorder that writes a line at each step repeats what it wrote before.
        session, known = self._chains.continued(owner, parts if named else parts[:-1])
        ts = first_of(record, *_TIMES)
        if session is None:
            content = digest([part.text for part in parts], ts, model, attributes)
            own_id = identifier(record.get("id")) or ""
            session = named or (own_id if _UUID.search(own_id) else self._numbered(content))
            if own_id and own_id != session and not named:
                self._sink.alias(own_id, session)  # not sure to be unique, but a table of verdicts may go by it
            self._salts[session] = content if session in self._salts else ""
        self._chains.extend(session, owner, parts, [])
        header = {key: value for key in _NATIVE_FIELDS if type(value := record.get(key)) is dict}
        header.update({key: attributes[key] for key in ("user_id", "case_id", "trial") if key in attributes})
        usage = provider_usage(record.get("usage"), first_of(record, "cost_usd", "cost"))
        self._write(session, parts, known, details, {"ts": ts, "model": model, **(usage or {})})
        fields = {"ts": ts, "attributes": attributes or None, "tools": self._tool_names(request), **header}
        self._sink.buffer.rows.append(("session", session, fields))

    def _write(
        self, session: str, parts: list[Part], known: int, details: dict[int, dict[str, Any]], line: dict[str, Any]
    ) -> None:
        """`line` has the time, model and usage given for the whole line. The usage goes to its last answer."""
        salt, ts, model = self._salts[session], line["ts"], line["model"]
        # Without times, the longest copy of a conversation has to supply all of its order.
        priority = None if ts or details or len(line) > 2 else min(len(parts) // 2, 127)
        last_answer, previous = None, None
        for place in range(known, len(parts)):
            part, detail = parts[place], details.get(place) if details else None
            kind, text = part.kind, part.text
            ts = (detail and detail["ts"]) or ts
            event_id = f"{salt}{place}:{len(text)}" if kind == CALL else f"{salt}{place}:{digest(text)}"
            if kind == ASSISTANT or (kind == CALL and previous not in (ASSISTANT, CALL)):
                last_answer = {"ts": ts, "event_id": event_id + "a", "priority": priority, "model": model}
                last_answer["text"] = text if kind == ASSISTANT else None
                if detail:
                    last_answer.update({key: value for key, value in detail.items() if value is not None})
                self._sink.buffer.rows.append(("assistant", session, last_answer))
            if kind != ASSISTANT:
                write_part(self._sink, session, part, {"ts": ts, "event_id": event_id, "priority": priority})
            previous = kind
        if last_answer is not None and not any(len(detail) > 2 for detail in details.values()):
            last_answer.update({key: value for key, value in line.items() if key not in ("ts", "model")})


def _parse(messages: list[Any], system: Any) -> tuple[list[Part], dict[int, dict[str, Any]]]:
    """The parts, and by the place of its first part the time, model and usage that a message gives for itself."""
    parts = parse_messages([{"content": system}], SYSTEM)[:1] if system else []
    details = {}
    for message in messages:
        if type(message) is not dict:
            raise ReadError("a message is not an object")
        place = len(parts)
        add_message(parts, message)
        if len(message) > 2 and not message.keys().isdisjoint(_DETAILS):
            usage = provider_usage(message.get("usage"), first_of(message, "cost_usd", "cost"))
            details[place] = {
                "ts": first_of(message, *_TIMES),
                "model": model_name(message.get("model"), None),
                **(usage or {}),
            }
    return parts, details


READER = Reader("chat", recognise, read)
