"""The steps of an ATIF trajectory as events."""

import re
from typing import Any

from .emit import EMPTY, Run, dig, is_true, last_event, mapping, number, read_each, split_tokens, text_of, unknown_role
from .harness_text import split_user_text
from .model_names import plain_model
from .shell import EXIT_CODE_TOOLS, SHELL_TOOLS, exit_code_in, parse_arguments, shell_arguments
from .sink import Tokens

_FINISH_TOOLS = {"finish", "mark_task_complete", "submit", "attempt_completion", "task_done"}
_OFTEN_UNANSWERED = _FINISH_TOOLS | SHELL_TOOLS | {"think", "web_search_call", "task_tracker", "update_plan"}
_SUBMITS = re.compile("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|MINI_SWE_AGENT_FINAL_OUTPUT")
_UNPARSED_REPLY = ("Previous response had parsing errors", "Please always provide EXACTLY ONE action")
_REPORTED_FAILURE = "[error] tool reported failure"
_STEP_KEYS = (
    "prompt_tokens",
    "cached_tokens",
    "completion_tokens",
    "cost_usd",
    "cache_creation_input_tokens",
    "cache_write_tokens",
)
TOTAL_KEYS = tuple(f"total_{key}" for key in _STEP_KEYS)


def tokens_of(metrics: dict[str, Any], keys: tuple[str, ...], *, excludes_cache: bool) -> Tokens:
    """From a step's `metrics` or from `final_metrics`."""
    prompt, cached, output, cost = map(metrics.get, keys[:4])
    extra = mapping(metrics.get("extra"))
    tokens = split_tokens(prompt, cached, extra.get(keys[4], extra.get(keys[5])), output, cost)
    if excludes_cache:
        tokens["input_tokens"] = number(prompt)
    return tokens


class Steps:
    """Emits one agent's steps, and remembers what the header and the ending need."""

    def __init__(self, run: Run, model: Any, subagent: str | None, *, in_trial: bool, excludes_cache: bool) -> None:
        self.run, self._model, self._subagent = run, model, subagent
        self._in_trial, self._excludes_cache = in_trial, excludes_cache
        self.called: set[str] = set()
        self._last_reply: tuple[str | None, list[dict[str, Any]], Any] = None, [], None
        self._answered: set[str] = set()
        self._calls: dict[Any, dict[str, Any]] = {}
        self._refused: list[dict[str, Any]] = []
        self._task: Any = None
        self._last_call = EMPTY
        self._has_replied = False

    @property
    def stopped_itself(self) -> bool:
        text, calls, results = self._last_reply
        if not calls:
            return bool(text) and (not results or '"task_complete": true' in (text or ""))
        command = dig(calls[-1]["arguments"], "command")
        return calls[-1]["name"] in _FINISH_TOOLS or (type(command) is str and bool(_SUBMITS.search(command)))

    def read(self, steps: list[Any]) -> None:
        self._task = _task_step(steps)
        read_each(self.run.sink, steps, "step", self._step)
        # A harness that knows no such tool leaves an empty list of results, where every other call has one.
        silent = self.called - self._answered - _OFTEN_UNANSWERED
        for call in self._refused:
            if call["name"] in silent and len(silent) == 1 and self._answered and call is not self._last_call:
                call["malformed"] = True

    def _step(self, step: dict[str, Any]) -> None:
        extra = step.get("extra") or EMPTY
        subagent = self._subagent or ("sidechain" if extra and is_true(extra.get("is_sidechain")) else None)
        ts, text, source = step.get("timestamp"), text_of(step.get("message")), step["source"]
        if source == "agent":
            self._agent(step, text, ts, subagent)
        elif source == "user":
            self._user(step, text or "", ts, subagent)
        elif source not in ("system", "environment", "tool"):
            raise unknown_role(source)
        else:
            kind = "injected" if self._has_replied else "prompt"
            self.run.sink.system(self.run.id, text, name=kind, seq=self.run.seq(), ts=ts, subagent=subagent)

    def _user(self, step: dict[str, Any], text: str, ts: Any, subagent: str | None) -> None:
        run = self.run
        kind, words = split_user_text(text)
        if subagent:
            kind = "subagent_prompt"
        elif step is self._task:
            kind, words = None, text if kind or self._in_trial else words
        elif not self._has_replied:
            kind = kind or "prompt"
        elif self._in_trial:
            kind = kind or "injected"
        if kind:
            run.sink.system(run.id, text, name=kind, seq=run.seq(), ts=ts, subagent=subagent)
        else:
            run.sink.user(run.id, words, simulated=self._in_trial, seq=run.seq(), ts=ts)

    def _agent(self, step: dict[str, Any], text: str | None, ts: Any, subagent: str | None) -> None:
        run, metrics = self.run, step.get("metrics")
        tokens = tokens_of(metrics, _STEP_KEYS, excludes_cache=self._excludes_cache) if metrics else Tokens()
        tokens["model"] = plain_model(step.get("model_name") or self._model)
        run.sink.assistant(run.id, text or None, seq=run.seq(), ts=ts, subagent=subagent, **tokens)
        calls = [self._call(call, ts, subagent) for call in step.get("tool_calls") or ()]
        results = (step.get("observation") or EMPTY).get("results")
        if results:
            self._results(step, calls, results, ts, subagent)
        elif results is not None:
            self._refused += calls
        if subagent == self._subagent:
            self._has_replied = True
            self._last_reply = text, calls, results

    def _call(self, call: dict[str, Any], ts: Any, subagent: str | None) -> dict[str, Any]:
        run, name, logged_id = self.run, call["function_name"], call.get("tool_call_id")
        arguments, seq = shell_arguments(name, parse_arguments(call.get("arguments"))[0]), run.seq()
        call_id = logged_id if logged_id and logged_id not in self._calls else f"{logged_id or 'call'}#{seq}"
        run.sink.tool_call(run.id, name, call_id=call_id, arguments=arguments, seq=seq, ts=ts, subagent=subagent)
        self.called.add(name)
        self._last_call = self._calls[logged_id] = last_event(run.sink)
        return self._last_call

    def _results(
        self, step: dict[str, Any], calls: list[dict[str, Any]], results: list[Any], ts: Any, subagent: str | None
    ) -> None:
        run = self.run
        for result, call in zip(results, self._answered_calls(step, calls, results), strict=True):
            output = text_of(result.get("content"))
            if call is None and output and output.startswith(_UNPARSED_REPLY):
                call_id = f"call#{(seq := run.seq())}"
                run.sink.tool_call(run.id, None, call_id=call_id, malformed=True, seq=seq, ts=ts, subagent=subagent)
                call = last_event(run.sink)
            if call is None:
                run.sink.system(run.id, output, name="injected", seq=run.seq(), ts=ts, subagent=subagent)
            elif output is not None or result.get("extra"):
                extra = result.get("extra") or (step.get("extra") if len(results) == 1 else None)
                self._result(call, output or "", mapping(extra), ts)

    def _answered_calls(self, step: dict[str, Any], calls: list[dict[str, Any]], results: list[Any]) -> list[Any]:
        """The call that each result answers: by its id, which may name an earlier step's call, or else by position."""
        if len(results) == 1:
            call_id = _call_id(results[0]) or _call_id(step)
            # One screen of output follows a whole batch of keystrokes.
            return [(call_id and self._calls.get(call_id)) or (calls[-1] if calls else None)]
        linked = [self._calls.get(call_id) if call_id else None for call_id in map(_call_id, results)]
        taken = set(map(id, linked))
        others = (call for call in calls if id(call) not in taken)
        return [call or next(others, None) for call in linked]

    def _result(self, call: dict[str, Any], output: str, extra: dict[str, Any], ts: Any) -> None:
        run, name = self.run, call["name"]
        flag = extra.get("tool_result_is_error", extra.get("is_error"))
        failed = True if output.endswith(_REPORTED_FAILURE) or call.get("malformed") else flag
        code = number(extra.get("exec_exit_code", extra.get("exit_code")))
        if code is None and name in EXIT_CODE_TOOLS:
            code = exit_code_in(output)
        run.sink.tool_result(
            run.id,
            output,
            call_id=call["call_id"],
            is_error=failed,
            exit_code=None if code == -1 else code,
            seq=run.seq(),
            ts=ts,
            subagent=call["subagent"],
        )
        self._answered.add(name)


def _call_id(item: dict[str, Any]) -> Any:
    return item.get("source_call_id") or (item.get("extra") or EMPTY).get("tool_call_id")


def _task_step(steps: list[Any]) -> Any:
    """The last user step before the agent's first that is no harness text; a system prompt may come before it."""
    opening = []
    for step in steps:
        if dig(step, "extra", "is_sidechain"):
            continue
        if dig(step, "source") == "agent":
            break
        if dig(step, "source") == "user":
            opening.append(step)
    own = [step for step in opening if split_user_text(text_of(step.get("message")) or "")[0] is None]
    return (own or opening or [None])[-1]
