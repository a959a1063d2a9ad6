"""What `codex exec --json` prints. It has no times, no prompt and no model."""

import shlex
from collections import Counter
from operator import ge
from typing import Any

from ...io.errors import SHAPE_ERRORS, describe
from ..base import Reader
from ..events import Assistant, Event, System, ToolCall, ToolResult, Usage
from ..harness.harbor import join_harbor_trial
from ..harness.shell import shell_arguments
from ..harness.writes import write_tools
from ..sink import Sink
from ..source import Source
from ..usage import require_counts, split_usage
from ..values import dig, digest, identifier, text_of
from .codex import token_counts

_ITEM_EVENTS = ("item.started", "item.completed")
_CALLS = ("command_execution", "file_change", "mcp_tool_call", "collab_tool_call", "web_search")

Item = dict[str, Any]


def recognise(source: Source) -> bool:
    return any(
        (dig(line, "type") == "thread.started" and "thread_id" in line)
        or (dig(line, "type") in _ITEM_EVENTS and dig(line, "item", "type") in (*_CALLS, "agent_message"))
        for line in source.first_records()
    )


def read(source: Source, sink: Sink) -> None:
    threads: dict[str, _Thread] = {}
    thread = None
    for number, line in source.all_records(sink):
        try:
            if line["type"] == "thread.started" or thread is None:
                # Output that lost its first line is still one session.
                thread_id = identifier(line.get("thread_id")) or f"codex-{digest(source.first_records())}"
                thread = threads.get(thread_id) or threads.setdefault(thread_id, _Thread(sink, thread_id))
            thread.read(line)
        except SHAPE_ERRORS as error:
            sink.reject(number, describe(error))
    for thread in threads.values():
        thread.close()
        join_harbor_trial(source, sink, thread.id)


class _Thread:
    def __init__(self, sink: Sink, thread_id: str) -> None:
        self._sink, self.id = sink, thread_id
        self._occurrences: Counter[str] = Counter()
        self._open: dict[Any, ToolCall] = {}
        self._tools: set[str] = set()
        self._totals: list[list[Any]] = []
        self._ending: str | None = None
        sink.session(thread_id, event_id=f"session:{thread_id}", components={"harness": "codex"})

    def read(self, line: Item) -> None:
        match line["type"]:
            case "turn.started":
                self._ending = None
                self._open.clear()
            case "item.started" | "item.completed" as kind:
                self._item(line["item"], completed=kind == "item.completed")
            case "turn.completed":
                self._ending, total = "finished", token_counts(line.get("usage"))
                require_counts(line.get("usage"), "input_tokens", "output_tokens")
                # These are the thread's totals so far, unless they started again when it was resumed.
                if self._totals and all(map(ge, total, self._totals[-1])):
                    self._totals.pop()
                self._totals += [total] if any(total) else []
            case "turn.failed":
                self._ending = "error"
                self._add(System(self.id, dig(line, "error", "message"), "injected"), line)
            case _:
                pass

    def close(self) -> None:
        tools = write_tools(self._tools)
        self._sink.session(self.id, write_tools=tools, event_id=f"writes:{digest(self.id, tools)}")
        for place, (prompt, read, write, output) in enumerate(self._totals):
            # Of the files of a resumed thread, the one with the largest totals wins.
            self._sink.add(Usage(self.id, event_id=f"usage:{place}", **split_usage(prompt, output, read, write)))
        if self._ending:
            self._sink.end(self.id, self._ending, event_id=f"end:{digest(self._totals, self._ending)}")

    def _add(self, event: Event, content: Any) -> None:
        """Items are numbered afresh in each run of a thread, so their content is part of their identity."""
        key = digest(event.TYPE, content)
        self._occurrences[key] += 1
        event.event_id = f"{key}:{self._occurrences[key]}"
        self._sink.add(event)

    def _item(self, item: Item, completed: bool) -> None:
        kind, item_id = item["type"], item.get("id")
        if kind in _CALLS:
            name, arguments = _call(item)
            if item_id not in self._open:
                self._open[item_id] = call = ToolCall(self.id, name, item_id, arguments)
                self._tools.add(name)
                self._add(call, [item_id, name, arguments])
            if completed:
                self._open.pop(item_id).arguments = arguments  # a search learns its query as it ends
                self._add(_result(self.id, item), item)
        elif completed and kind in ("agent_message", "plan"):
            self._add(Assistant(self.id, item["text"]), item)
        elif completed and kind == "error":
            self._add(System(self.id, item.get("message"), "injected"), item)


def _call(item: Item) -> tuple[str, Any]:
    """Under the names that the tools have in a rollout."""
    match item["type"]:
        case "command_execution":
            return "exec_command", shell_arguments("exec_command", {"command": _unwrapped(item["command"])})
        case "file_change":
            return "apply_patch", {"changes": item.get("changes")}
        case "mcp_tool_call":
            return f"mcp__{item['server']}__{item['tool']}", item.get("arguments")
        case "collab_tool_call":
            return item["tool"], {"prompt": item.get("prompt")}
        case _:
            return "web_search", {"query": item.get("query")}


def _unwrapped(command: str) -> str | list[str]:
    """The three words of `bash -lc '…'`, from which `shell_arguments` takes the last."""
    if not command.partition(" ")[2].startswith(("-lc ", "-c ")):
        return command
    try:
        return words if len(words := shlex.split(command)) == 3 else command
    except ValueError:
        return command


def _result(session_id: str, item: Item) -> ToolResult:
    code, status = item.get("exit_code"), item.get("status")
    output = item.get("aggregated_output") or dig(item, "error", "message") or text_of(dig(item, "result", "content"))
    if status == "declined":  # by a policy, since nobody can be asked; the command never ran
        return ToolResult(session_id, output or "Permission for this command was declined.", item.get("id"), True)
    failed = status == "failed" and code in (None, -1)
    return ToolResult(session_id, output or "", item.get("id"), failed or None, None if code == -1 else code)


READER = Reader("codex_exec", recognise, read, version=2)
