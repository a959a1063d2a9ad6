"""Codex CLI rollouts: enveloped lines, and the bare items of the first versions."""

import re
from collections.abc import Iterable
from operator import sub
from typing import Any

from ...io.errors import SHAPE_ERRORS, describe
from ...io.times import microseconds
from ..base import Reader
from ..events import Assistant, Event, Interrupt, System, ToolCall, ToolResult, User
from ..harness.harbor import join_harbor_trial
from ..harness.project import project_of
from ..harness.runs import unknown_role
from ..harness.shell import EXIT_CODE_TOOLS, exit_code_in, parse_arguments, shell_arguments
from ..harness.user_text import is_refusal, split_user_text
from ..harness.writes import write_tools
from ..model_names import model_arm, plain_model, provider_of
from ..sink import Sink
from ..source import Source
from ..usage import split_usage
from ..values import dig, digest, embedded, known, mapping, number, text_of, whole

_ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_COUNTS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
_FAILURES = (
    "Script failed",
    "apply_patch verification failed",
    "patch rejected",
    "unsupported call",
    "unsupported custom tool call",
    "failed to parse function arguments",
    "failed in sandbox",
    "exec_command failed",
    "execution error",
)
_PROMPT_EVENTS = ("user_message", "UserMessage")
_ROLES = ("user", "assistant", "developer", "system")
_ROLLOUT_NAME = re.compile(r"rollout-.*([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_REPLAY_MICROSECONDS = 1_000_000

Item = dict[str, Any]


def _is_old_header(line: Any) -> bool:
    return type(line) is dict and "type" not in line and "id" in line and "timestamp" in line


def recognise(source: Source) -> bool:
    lines = source.first_records()
    if any(dig(line, "type") in _ENVELOPES and "payload" in line for line in lines):
        return True
    if not (source.is_json_lines and _is_old_header(lines[0])):
        return False
    # The very first versions leave out `instructions` where there are none.
    follows = dig(lines[1], "record_type") == "state" or dig(lines[1], "type") == "message" if lines[1:] else False
    return "instructions" in lines[0] or (follows and lines[0].keys() <= {"id", "timestamp", "git"})


def read(source: Source, sink: Sink) -> None:
    for lines in _rollouts(source.all_records(sink)):
        metas = (_meta_of(line) for _, line in lines if _opens_thread(line))
        meta = next((meta for meta in metas if dig(meta, "id")), None) or _lost_meta(source, lines[0][1], sink)
        thread = _Thread(sink, meta, _prompt_source(dig(line, "payload") for _, line in lines))
        for line_number, line in lines:
            try:
                thread.read(line)
            except SHAPE_ERRORS as error:
                sink.reject(line_number, describe(error))
        thread.close()
        join_harbor_trial(source, sink, thread.session_id)


def _rollouts(lines: Iterable[tuple[int, Any]]) -> list[list[tuple[int, Any]]]:
    """A file may hold several, or one twice. A fork's own header comes just before those that it replays."""
    rollouts: list[list[tuple[int, Any]]] = []
    named: list[Any] = []
    for numbered in lines:
        line = numbered[1]
        if not rollouts:
            rollouts.append([])
        if _opens_thread(line):
            thread, current = dig(_meta_of(line), "id"), rollouts[-1]
            if named and not _opens_thread(current[-1][1]) and (thread not in named or line == current[0][1]):
                rollouts.append([])
                named = []
            named += [thread, dig(_meta_of(line), "forked_from_id")]
        rollouts[-1].append(numbered)
    return rollouts


def _meta_of(header: Item) -> Any:
    return header if _is_old_header(header) else header.get("payload")


def _lost_meta(source: Source, first: Any, sink: Sink) -> Item:
    """What follows a rotation has no header, but Codex names the file after its thread."""
    stand_in = f"codex-{digest(first)}"
    if not (named := _ROLLOUT_NAME.match(source.name)):
        return {"id": stand_in}
    sink.alias(stand_in, named[1])
    return {"id": named[1]}


def _prompt_source(items: Iterable[Any]) -> str:
    """A prompt is logged up to three times; the plainest record that this version writes is the one to read."""
    for item in items:
        if kind := next((k for k in (dig(item, "type"), dig(item, "item", "type")) if k in _PROMPT_EVENTS), None):
            return kind
    return "message"


def _opens_thread(line: Any) -> bool:
    return dig(line, "type") == "session_meta" or _is_old_header(line)


def _subagent_name(meta: Item, origin: Any) -> str | None:
    about = mapping(dig(origin, "thread_spawn")) or meta
    nickname, role = about.get("agent_nickname"), about.get("agent_role")
    return (
        f"{nickname} ({role})" if nickname and role else nickname or role or (origin if type(origin) is str else None)
    )


def token_counts(logged: Any) -> list[Any]:
    return [count if type(count) is int else whole(count) or 0 for count in map(mapping(logged).get, _COUNTS)]


class _Thread:
    """One rollout. A fork starts by replaying its parent's lines, which get the ids that they have in the parent."""

    def __init__(self, sink: Sink, meta: Item, prompt_source: str) -> None:
        self._sink, self._own_id, self._prompt_source = sink, str(meta["id"]), prompt_source
        origin = dig(meta, "source", "subagent") or dig(meta, "source", "internal")
        parent = dig(origin, "thread_spawn", "parent_thread_id") or meta.get("parent_thread_id")
        parent = (parent or meta.get("forked_from_id") or meta.get("session_id")) if origin else None
        self.session_id = str(parent or self._own_id)
        self._is_subagent = origin is not None
        self._subagent = self._own_id if self.session_id != self._own_id else None
        self._started = self._ts = meta.get("timestamp")
        self._replaying = self._in_review = False
        self._first_own = number(meta.get("subagent_history_start_ordinal"))  # says exactly where a replay ends
        self._model = self._ending = self._total = self._turn = None
        self._occurrences: dict[str, int] = {}
        self._calls: dict[Any, ToolCall] = {}
        self._results: dict[Any, ToolResult] = {}
        self._exits: dict[Any, Item] = {}
        self._script_codes: list[Any] = []
        self._polled_to_end: set[str] = set()
        self._provider, self._tier = meta.get("model_provider"), None
        self._in_turn = self._working = False  # a turn is open; the agent has acted in it
        self._refused = False  # until the agent goes on
        self._unconfirmed: dict[Any, tuple[Assistant, list[Any]]] = {}  # requests that the totals do not hold yet
        self._last_counted: tuple[Assistant, list[Any]] | None = None
        self._responses: set[Any] = set()
        self._components: dict[str, Any] = {"harness": "codex"}
        attributes = {key: meta.get(key) for key in ("cli_version", "originator", "cwd")}
        sink.session(
            self.session_id,
            event_id=f"session:{self._own_id}",
            ts=self._ts,
            components=self._components,
            user_id=meta.get("creator_user_id"),
            project=project_of(meta.get("cwd"), dig(meta, "git", "repository_url")),
            harness_version=meta.get("cli_version"),
            subagent=self._subagent,
            subagent_name=_subagent_name(meta, origin) if self._subagent else None,
            attributes=known(**attributes, branch=dig(meta, "git", "branch")),
        )
        if self._subagent:
            sink.alias(self._own_id, self.session_id)  # for the threads that this one spawned
        else:
            for key in filter(None, (self._own_id, meta.get("forked_from_id"))):
                sink.family(self.session_id, key)

    def read(self, line: Item) -> None:
        envelope, item = line.get("type"), line.get("payload", line)
        self._ts = line.get("timestamp") or self._ts
        if self._first_own is not None and "ordinal" in line:
            self._replaying = int(line["ordinal"]) < self._first_own
        if envelope == "event_msg":
            self._event(item)
        elif envelope == "turn_context":
            self._turn_context(item)
        elif envelope == "compacted":
            self._system(item.get("message"), "compaction")
            if request := self._unconfirmed.pop(item.get("compaction_response_id"), None):
                request[0].purpose = "compaction"
        elif envelope == "token_usage_record":
            self._request(item)
        elif envelope == "session_meta":
            if item["id"] != self._own_id:
                self._replaying, self._started = True, self._ts
        elif envelope == "response_item" or (envelope and item is line):
            self._item(item)

    def close(self) -> None:
        # A command that outlived its call gets the later code, unless a poll already carries it.
        for call_id, ended in self._exits.items():
            result, polled = self._results.get(call_id), str(ended.get("process_id")) in self._polled_to_end
            if result and result.exit_code is None and not polled and ended.get("exit_code") != -1:
                result.exit_code = ended.get("exit_code")
        tools = write_tools(call.name for call in self._calls.values())
        self._sink.session(self.session_id, write_tools=tools, event_id=f"writes:{digest(self._own_id, tools)}")
        if self._ending and not self._subagent:
            self._sink.end(self.session_id, self._ending, ts=self._ts, event_id=f"end:{self._own_id}:{self._ts}")

    def _add(self, event: Event, kind: str, content: Any = None, own_id: Any = None) -> None:
        """Its id is from the call's id, or else from the content and the turn, since a replay has other timestamps."""
        if not own_id or "REDACTED" in str(own_id):
            own_id = digest(self._turn or self._total, content)
        key = f"{kind}:{own_id}"
        occurrence = self._occurrences[key] = self._occurrences.get(key, 0) + 1
        event.event_id, event.ts = f"{key}:{occurrence}", self._ts
        if self._replaying:
            event.priority = -1
        else:
            event.subagent = self._subagent
        self._sink.add(event)

    def _begin_turn(self, turn_id: Any) -> None:
        self._turn = turn_id or self._turn
        if not self._replaying or self._first_own is not None:
            return
        if type(turn_id) is str and turn_id[14:15] == self._own_id[14:15] == "7":  # such ids begin with their time
            self._replaying = turn_id[:13] < self._own_id[:13]
        else:
            now, start = (microseconds(ts) or 0 for ts in (self._ts, self._started))
            self._replaying = now - start < _REPLAY_MICROSECONDS

    def _turn_context(self, item: Item) -> None:
        self._begin_turn(item.get("turn_id"))
        self._model = plain_model(item.get("model"))
        self._provider = self._provider or provider_of(item.get("model"))
        self._tier = item.get("service_tier", self._tier)
        # A subagent's arm is its parent's; a person's fork is judged by the model that it went on with.
        speaks_for_session = self._replaying if self._subagent else not self._replaying
        if self._model and speaks_for_session:
            effort = item.get("effort") or dig(item, "collaboration_mode", "settings", "reasoning_effort")
            self._components.setdefault("model", model_arm(self._model, effort))

    def _event(self, item: Item) -> None:
        match item["type"]:
            case "token_count":
                self._usage(mapping(item.get("info")))
            case "user_message":
                self._begin_turn(self._turn)
                self._prompt(item["message"])
            case "item_completed":
                self._completed(item["item"])
            case "task_started" | "turn_started":
                self._begin_turn(item.get("turn_id"))
                self._in_turn, self._working = True, False
            case "thread_settings_applied":
                self._tier = mapping(item.get("thread_settings")).get("service_tier", self._tier)
            case "collab_agent_spawn_end":
                self._spawned(item.get("new_thread_id"), item.get("call_id"))
            case "exec_command_end":
                self._exits[item["call_id"]] = item
            case "entered_review_mode" | "exited_review_mode" as kind:
                self._in_review = kind == "entered_review_mode"
            case "turn_aborted":
                self._aborted(item.get("reason"))
            case "error":
                self._fail(item)
            case "task_complete" | "turn_complete":
                self._in_turn = False
                if item.get("error"):  # later versions keep an error only here
                    self._fail(item["error"])
            case _:
                pass

    def _aborted(self, reason: Any) -> None:
        if reason not in (None, "interrupted"):  # the harness stopped it
            self._system(reason, "injected")
        elif not self._refused:  # after a refusal, this is the same act
            self._add(Interrupt(self.session_id), "interrupt", reason)
        self._ending = "limit" if reason == "budget_limited" else "abandoned"
        self._in_turn = self._refused = False

    def _spawned(self, thread: Any, call_id: Any) -> None:
        if thread and not self._replaying:
            about: Item = {"subagent": thread, "parent_call_id": call_id}
            self._sink.session(self.session_id, ts=self._ts, event_id=f"subagent:{thread}", **about)

    def _fail(self, error: Any) -> None:
        self._ending = "limit" if dig(error, "codex_error_info") == "context_window_exceeded" else "error"

    def _completed(self, item: Item) -> None:
        """Paginated histories, from version 0.148, log these in place of the older events."""
        match item["type"]:
            case "UserMessage" if self._prompt_source == "UserMessage":
                self._event({"type": "user_message", "message": text_of(item["content"]) or ""})
            case "CommandExecution" if item.get("id") in self._calls:
                self._exits[item["id"]] = item
            case "CommandExecution":  # a script ran it
                self._script_codes.append(item.get("exit_code"))
            case "EnteredReviewMode" | "ExitedReviewMode" as kind:
                self._in_review = kind == "EnteredReviewMode"
            case _:
                pass

    def _item(self, item: Item) -> None:
        kind = item["type"]
        if kind in _CALLS:
            self._call(item)
        elif kind.endswith("_call_output"):
            self._result(item)
        elif kind == "message" and item["role"] not in _ROLES:
            raise unknown_role(item["role"])
        elif kind == "message" and item["role"] == "assistant":
            text = text_of(item["content"])
            self._add(Assistant(self.session_id, text, model=self._model), "assistant", text)
            self._working, self._refused = True, False
            self._ending = None if item.get("phase") == "commentary" else "finished"
        elif kind == "message" and item["role"] == "user" and self._prompt_source == "message":
            parts = [split_user_text(block.get("text") or "") for block in item["content"]]
            if own := "\n".join(text for harness, text in parts if not harness and text):
                self._prompt(own)

    def _prompt(self, text: str) -> None:
        kind, words = split_user_text(text)
        if (self._is_subagent and not self._replaying) or self._in_review or kind:
            kind = kind or ("injected" if self._in_review else "subagent_prompt")
            self._add(System(self.session_id, words, kind), "prompt", words)
        else:
            queued = self._in_turn and self._working and self._ending is None
            self._add(User(self.session_id, words, queued=queued or None), "prompt", words)
        self._ending = None

    def _system(self, text: Any, kind: str) -> None:
        self._add(System(self.session_id, text, kind), kind, text)

    def _call(self, item: Item) -> None:
        call_id, malformed = item.get("call_id"), None
        name = "local_shell" if item["type"] == "local_shell_call" else item["name"]
        if item["type"] == "custom_tool_call":
            arguments = {"input": item.get("input")}
        else:
            arguments, malformed = parse_arguments(item.get("arguments", item.get("action")))
        call = ToolCall(self.session_id, name, call_id, shell_arguments(name, arguments), malformed)
        self._add(call, "call", arguments, call_id)
        self._calls[call_id], self._ending, self._script_codes = call, None, []
        self._working, self._refused = True, False

    def _result(self, item: Item) -> None:
        call_id, logged = item.get("call_id"), item.get("output")
        call = self._calls.get(call_id)
        tool = call and call.name
        output, code = text_of(logged.get("content") if type(logged) is dict else logged) or "", None
        if output.startswith('{"output":') and type(wrapped := parse_arguments(output)[0]) is dict:
            output, code = text_of(wrapped["output"]) or "", dig(wrapped, "metadata", "exit_code")
        elif tool in EXIT_CODE_TOOLS:
            code = exit_code_in(output)
        elif tool == "exec" and self._script_codes:
            code = next(filter(None, self._script_codes), self._script_codes[-1])  # its first failure, if any
        failed = output.startswith(_FAILURES) or None
        result = ToolResult(self.session_id, output, call_id, failed, code)
        self._add(result, "result", output if not call_id or "REDACTED" in call_id else None, call_id)
        self._results[call_id] = result
        if is_refusal(output) or (output.startswith("exec_command failed") and "rejected by user" in output):
            self._add(Interrupt(self.session_id, call_id), "refusal", None, call_id)
            self._refused = True
        elif tool == "spawn_agent":
            self._spawned(dig(embedded(output), "agent_id"), call_id)
        if code is not None and call and tool == "write_stdin":
            self._polled_to_end.add(str(dig(call.arguments, "session_id")))

    def _usage(self, info: Item) -> None:
        """Totals are cumulative and often repeated. They restart on resuming, and a fork inherits its parent's."""
        logged = mapping(info.get("total_token_usage"))
        before = self._total
        total = token_counts(logged)
        if total == before or number(logged.get("input_tokens")) is None:
            return
        used = list(map(sub, total, before)) if before else total
        if before is None or min(used) < 0:
            last = info.get("last_token_usage")
            used = token_counts(last) if last else total
        self._total = total
        # What was logged request by request is in this step of the totals too, unless it was a compaction.
        recorded = [counts for _, counts in self._unconfirmed.values()]
        self._unconfirmed.clear()
        if used in recorded:
            return
        for counts in recorded:
            if min(rest := list(map(sub, used, counts))) >= 0:
                used = rest
        if any(used) or not recorded:
            self._last_counted = self._spending(used), used
            self._add(self._last_counted[0], "usage", total)

    def _request(self, record: Item) -> None:
        """Later versions also log each request by itself, with those that the totals leave out."""
        response_id, used = record.get("response_id"), token_counts(record["usage"])
        if response_id and response_id in self._responses:
            return
        self._responses.add(response_id)
        counted, self._last_counted = self._last_counted, None
        if counted and counted[1] == used:  # the totals came first
            counted[0].request_id = response_id
            return
        reply = self._spending(used)
        reply.request_id = response_id
        self._unconfirmed[response_id] = reply, used
        self._add(reply, "request", used, response_id)

    def _spending(self, used: list[Any]) -> Assistant:
        prompt, read, write, output = used
        tokens = split_usage(prompt, output, read, write)
        return Assistant(self.session_id, model=self._model, provider=self._provider, service_tier=self._tier, **tokens)


READER = Reader("codex", recognise, read, version=3)
