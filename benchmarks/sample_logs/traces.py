"""Tracing formats, in which each model call repeats the conversation so far. Each gives its files' contents by name."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from benchmarks.sample_logs.scripts import MODEL, PROMPT, TASK, Json, Script, Turn

_CALLS_PER_TRACE = 10  # the history grows with its square


def _calls(run: Script) -> Iterator[tuple[Turn, list[Json]]]:
    """Each turn, with the messages that the model was sent."""
    history: list[Json] = [{"role": "system", "content": PROMPT}, {"role": "user", "content": f"{TASK} ({run.case})"}]
    for turn in run.turns[:_CALLS_PER_TRACE]:
        yield turn, history
        history = [*history, *_exchange(turn)]


def _exchange(turn: Turn) -> list[Json]:
    return [turn.message("bash"), {"role": "tool", "tool_call_id": turn.call_id, "content": turn.output}]


def otel(runs: list[Script]) -> dict[str, Any]:
    def span(run: Script, turn: Turn, offset: int, attributes: Json) -> Json:
        start = int(datetime.fromisoformat(turn.time).timestamp() + offset) * 10**9
        values = [
            {"key": f"gen_ai.{key}", "value": {"intValue" if type(value) is int else "stringValue": str(value)}}
            for key, value in {"conversation.id": run.id, **attributes}.items()
        ]
        ids = {"traceId": run.id.replace("-", ""), "spanId": f"{turn.call_id[-15:]}{offset}"}
        times = {"startTimeUnixNano": str(start), "endTimeUnixNano": str(start + 10**9)}
        return {**ids, **times, "name": attributes["operation.name"], "attributes": values, "status": {}}

    def request(run: Script) -> Json:
        spans = []
        for turn, history in _calls(run):
            chat = {"operation.name": "chat", "request.model": MODEL, "usage.input_tokens": turn.prompt_tokens}
            said = {"input.messages": json.dumps(history), "output.messages": json.dumps([turn.message("bash")])}
            tool = {"operation.name": "execute_tool", "tool.name": "bash", "tool.call.id": turn.call_id}
            spans += [span(run, turn, 0, chat | said), span(run, turn, 2, tool | {"tool.call.result": turn.output})]
        return {"resourceSpans": [{"resource": {"attributes": []}, "scopeSpans": [{"spans": spans}]}]}

    return {"traces.jsonl": list(map(request, runs))}


def langfuse(runs: list[Script]) -> dict[str, Any]:
    def download(run: Script) -> Json:
        observations = []
        for turn, history in _calls(run):
            shared = {"traceId": run.id, "startTime": turn.time, "endTime": turn.time, "level": "DEFAULT"}
            usage = {"model": MODEL, "usageDetails": {"input": turn.prompt_tokens, "output": 80}, "totalCost": 0.002}
            said = {"input": history, "output": turn.message("bash")}
            ran = {"name": "bash", "input": {"command": turn.command}, "output": turn.output}
            observations += [
                {"id": f"a{turn.call_id}", "type": "GENERATION", "name": "chat", **shared, **usage, **said},
                {"id": f"b{turn.call_id}", "type": "TOOL", **shared, **ran, "startTime": f"{turn.time[:-4]}500Z"},
            ]
        trace = {"id": run.id, "sessionId": run.id, "timestamp": run.turns[0].time, "scores": []}
        return {"trace": trace, "observations": observations}

    return {f"{run.id}.json": download(run) for run in runs}


def litellm(runs: list[Script]) -> dict[str, Any]:
    def record(run: Script, turn: Turn, history: list[Json]) -> Json:
        ids = {"id": turn.call_id, "trace_id": run.id, "call_type": "acompletion", "status": "success", "model": MODEL}
        used = {"prompt_tokens": turn.prompt_tokens, "completion_tokens": 80, "response_cost": 0.002}
        times = {"startTime": turn.time, "endTime": turn.time}
        return {**ids, **used, **times, "messages": history, "response": turn.response("bash")}

    return {"calls.jsonl": [record(run, *call) for run in runs for call in _calls(run)]}


def chat(runs: list[Script]) -> dict[str, Any]:
    def conversation(run: Script) -> Json:
        exchanges = [message for turn in run.turns for message in _exchange(turn)]
        tools = [{"type": "function", "function": {"name": "bash"}}]
        return {"messages": [{"role": "user", "content": f"{TASK} ({run.case})"}, *exchanges], "tools": tools}

    return {"chats.jsonl": list(map(conversation, runs))}
