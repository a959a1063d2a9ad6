"""Gemini CLI's chats: one JSON document, or JSON Lines in which a message is written again whenever it changes."""

import re
from typing import Any

from ...io.errors import ReadError
from ..base import Reader
from ..harness.agent_log import AgentLog, read_lines, usable_id
from ..harness.entire import checkpoint_of
from ..harness.project import project_of
from ..harness.runs import read_each
from ..sink import Sink
from ..source import Source
from ..usage import provider_usage, require_counts
from ..values import dig, digest, first_of, mapping, text_of

_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,9}|\(none\))$", re.M)
# Later versions state only an exit code that is not 0.
_NO_EXIT = re.compile(r"^(?:Command (?:was|moved to|is running)|Signal: (?!\(none\)|0$))", re.M)
_REFUSALS = ("User denied", "User did not allow")
_UNFINISHED = ("validating", "scheduled", "awaiting_approval", "executing")
_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)")
_REFERENCED = "--- Content from referenced files ---"
_TOKENS = {
    "input": "promptTokenCount",
    "output": "candidatesTokenCount",
    "cached": "cachedContentTokenCount",
    "thoughts": "thoughtsTokenCount",
    "tool": "toolUsePromptTokenCount",
}


def _is_header(record: Any) -> bool:
    return type(record) is dict and "sessionId" in record and "projectHash" in record


def recognise(source: Source) -> bool:
    return any(map(_is_header, source.first_records()[:3]))


def read(source: Source, sink: Sink) -> None:
    chats: dict[Any, tuple[dict[str, Any], dict[Any, Any]]] = {}
    messages: dict[Any, Any] = {}

    def take(record: dict[str, Any]) -> None:
        nonlocal messages
        if _is_header(record):
            messages = chats.setdefault(record["sessionId"], (record, {} if chats else messages))[1]
            messages.update((_key(message), message) for message in record.get("messages") or ())
        elif "$set" in record:
            # The history as the model now sees it, in which earlier turns are cut down or told again.
            is_first = not messages
            for message in record["$set"].get("messages") or ():
                if is_first or dig(message, "tokens"):
                    messages.setdefault(_key(message), message)
        elif "type" in record:
            messages[_key(record)] = record
        elif "$rewindTo" not in record:  # what was rewound still happened, and was paid for
            raise ReadError("the line is neither a message nor a change to the chat")

    read_lines(sink, source.all_records(sink), take)
    for header, said in chats.values():
        log = _open(header, source, sink)
        read_each(sink, said.values(), "message", lambda message, log=log: _message(log, message))
        # Apart, since such a message is kept without its tokens.
        read_each(sink, said.values(), "message", lambda message: require_counts(dig(message, "tokens"), "input"))
        log.close()


def _key(message: Any) -> Any:
    return usable_id(dig(message, "id")) or digest(dig(message, "timestamp") or message, dig(message, "type"))


def _open(header: dict[str, Any], source: Source, sink: Sink) -> AgentLog:
    started, is_child = header.get("startTime"), header.get("kind") == "subagent"
    session_id = usable_id(header["sessionId"]) or checkpoint_of(source).get("session_id") or digest(started)
    folders = source.path.split("/")[-3:-1]
    if is_child and folders[0] == "chats":
        sink.alias(session_id, folders[-1])
    marker = source.sibling("../.project_root") if folders[-1] == "chats" else None
    folder = marker.head.decode(errors="replace").strip() if marker else next(iter(header.get("directories") or ()), "")
    project = project_of(folder) if folder else (usable_id(header["projectHash"]) or "")[:12] or None
    return AgentLog(sink, session_id, "gemini-cli", is_child=is_child, ts=started, project=project)


def _message(log: AgentLog, message: dict[str, Any]) -> None:
    kind, log.ts = message["type"], message.get("timestamp") or log.ts
    text = _words(first_of(message, "displayContent", "content", "parts"))
    if kind == "user":
        (log.notice if _COMMAND.match(text) else log.prompt)(text.partition(_REFERENCED)[0].strip())
    elif kind in ("gemini", "model"):
        tokens = mapping(message.get("tokens"))
        usage = provider_usage({name: tokens.get(key) for key, name in _TOKENS.items()}) if tokens else {}
        log.reply(text, message.get("model"), provider="google", **usage)
        for call in message.get("toolCalls") or ():
            _tool(log, call)
    elif text == "Request cancelled.":
        log.stop()
    elif kind == "error":
        log.notice(text)
        log.end("error")
    elif kind not in ("info", "warning"):
        log.unknown(kind)


def _words(content: Any) -> str:
    parts = content if type(content) is list else [content]
    return text_of([part for part in parts if not dig(part, "thought")]) or ""


def _tool(log: AgentLog, logged: dict[str, Any]) -> None:
    name, status, ended, result = logged["name"], logged.get("status"), logged.get("timestamp"), logged.get("result")
    call = log.call(name, logged.get("id"), logged.get("args"))
    log.adopt(logged.get("agentId"), call, dig(logged, "args", "agent_name") or name)
    parts = result if type(result) is list else [result]
    response = next(filter(None, (dig(part, "functionResponse", "response") for part in parts)), {})
    output = text_of(first_of(response, "error", "output")) or _words(result)
    if status == "cancelled" and any(words in output for words in _REFUSALS):
        log.result(call, output, True, ts=ended)
        log.refuse(call, ts=ended)
    elif status == "cancelled":
        log.stop(ended)
    elif status in ("success", "error"):
        failed = status == "error"
        log.result(call, output, failed, _exit_code(output, failed) if name == "run_shell_command" else None, ended)
    elif status not in _UNFINISHED:
        log.unknown(f"tool status {status}")


def _exit_code(output: str, failed: bool) -> int | None:
    if stated := _EXIT_CODE.findall(output[-400:]):
        return None if stated[-1] == "(none)" else int(stated[-1])
    return None if failed or not output or _NO_EXIT.search(f"{output[:200]}\n{output[-400:]}") else 0


READER = Reader("gemini_cli", recognise, read, document=True, version=2)
