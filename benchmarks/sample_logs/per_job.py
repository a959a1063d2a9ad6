"""Formats that write many sessions into one file. Each gives its files' contents by name."""

import io
import json
import zipfile
from collections.abc import Iterable
from typing import Any

from benchmarks.sample_logs.scripts import MODEL, PROMPT, TASK, Json, Script


def tau_bench(runs: list[Script]) -> dict[str, Any]:
    def record(run: Script) -> Json:
        messages: list[Json] = [{"role": "system", "content": PROMPT}, {"role": "user", "content": TASK}]
        for turn in run.turns:
            messages += [
                turn.message("get_reservation"),
                {"role": "tool", "tool_call_id": turn.call_id, "content": turn.output},
            ]
        task = {"instruction": TASK, "actions": [{"name": "cancel_reservation", "kwargs": {"reservation_id": "K1"}}]}
        info = {"task": task, "user_cost": 0.001, "reward_info": {"info": {"r_actions": float(run.passed)}}}
        return {"task_id": run.case, "reward": float(run.passed), "info": info, "traj": messages, "trial": 0}

    return {f"{MODEL}-airline.json": list(map(record, runs))}


def tau2_bench(runs: list[Script]) -> dict[str, Any]:
    def simulation(run: Script) -> Json:
        messages: list[Json] = [{"role": "user", "content": TASK, "cost": 0.001}]
        for turn in run.turns:
            call = {"id": turn.call_id, "name": "get_reservation", "arguments": {"id": "K1"}, "requestor": "assistant"}
            reply = {"role": "assistant", "content": turn.words, "tool_calls": [call], "timestamp": turn.time[:-1]}
            messages += [
                {
                    **reply,
                    "cost": 0.002,
                    "usage": turn.usage,
                    "raw_data": turn.response("get_reservation")["choices"][0],
                },
                {
                    "role": "tool",
                    "id": turn.call_id,
                    "content": turn.output,
                    "error": False,
                    "timestamp": turn.time[:-1],
                },
            ]
        graded = {"termination_reason": "user_stop", "reward_info": {"reward": float(run.passed)}}
        return {"id": run.id, "task_id": str(run.case), "trial": 0, **graded, "messages": messages}

    actions = [{"name": "cancel_reservation", "arguments": {"reservation_id": "K1"}}]
    tasks = [{"id": str(run.case), "evaluation_criteria": {"actions": actions}} for run in runs]
    info = {
        "agent_info": {"llm": MODEL},
        "user_info": {"llm": "wren-1"},
        "environment_info": {"domain_name": "airline"},
    }
    return {"results.json": {"info": info, "tasks": tasks, "simulations": list(map(simulation, runs))}}


def openhands(runs: list[Script]) -> dict[str, Any]:
    def result(run: Script) -> Json:
        events: list[Json] = [
            {"source": "user", "action": "message", "args": {"content": TASK}, "timestamp": run.turns[0].time}
        ]
        for turn in run.turns:
            metadata = {
                "function_name": "execute_bash",
                "tool_call_id": turn.call_id,
                "model_response": turn.response("execute_bash"),
            }
            shared = {"source": "agent", "timestamp": turn.time[:-1], "tool_call_metadata": metadata}
            extras = {"command": turn.command, "metadata": {"exit_code": turn.code}}
            events += [
                {**shared, "action": "run", "args": {"command": turn.command, "thought": turn.words}},
                {**shared, "observation": "run", "cause": len(events), "content": turn.output, "extras": extras},
            ]
        history = [{"id": place, **event} for place, event in enumerate(events)]
        metadata = {"agent_class": "CodeActAgent", "llm_config": {"model": MODEL}}
        return {
            "instance_id": f"acme__dates-{run.case}",
            "metadata": metadata,
            "history": history,
            "report": {"resolved": run.passed},
        }

    return {"output.jsonl": list(map(result, runs))}


def openhands_sdk(runs: list[Script]) -> dict[str, Any]:
    def result(run: Script) -> Json:
        task = {"role": "user", "content": [{"type": "text", "text": TASK}]}
        events: list[Json] = [{"kind": "MessageEvent", "source": "user", "llm_message": task}]
        for turn in run.turns:
            shared = {"timestamp": turn.time[:-1], "tool_name": "terminal", "tool_call_id": turn.call_id}
            call = {"id": turn.call_id, "name": "terminal", "arguments": json.dumps({"command": turn.command})}
            asked = {"action": {"kind": "TerminalAction", "command": turn.command}, "tool_call": call}
            said = {"thought": [{"type": "text", "text": turn.words}], "llm_response_id": f"reply-{turn.call_id}"}
            seen = {"content": [{"type": "text", "text": turn.output}], "is_error": False, "exit_code": turn.code}
            events += [
                {"kind": "ActionEvent", "source": "agent", **shared, **said, **asked},
                {"kind": "ObservationEvent", "source": "environment", **shared, "observation": seen},
            ]
        used = {"prompt_tokens": sum(turn.prompt_tokens for turn in run.turns), "completion_tokens": 80}
        return {
            "instance_id": f"acme__dates-{run.case}",
            "metadata": {"llm": {"model": MODEL}},
            "history": [{"id": f"{run.id}-{place}", **event} for place, event in enumerate(events)],
            "metrics": {"accumulated_cost": 0.2, "accumulated_token_usage": used},
            "test_result": {"git_patch": "diff"},
        }

    return {"output.jsonl": list(map(result, runs))}


def thinkingbox(runs: list[Script]) -> dict[str, Any]:
    def result(run: Script) -> Json:
        messages: list[Json] = [{"T": "Text", "metadata": {}, "role": "user", "content": TASK}]
        for turn in run.turns:
            call = {
                "T": "ToolCall",
                "metadata": {},
                "name": "update_ticket",
                "arguments": {"id": 7},
                "id": turn.call_id,
            }
            messages += [
                {"T": "ParallelToolCall", "metadata": {}, "tool_calls": [call]},
                {
                    "T": "ToolResponse",
                    "metadata": {},
                    "name": "update_ticket",
                    "content": turn.output,
                    "id": turn.call_id,
                },
            ]
        wrong = {"path": "tickets[0].status", "type": "value mismatch", "result": "closed", "golden": "hold"}
        return {
            "uid": f"tickets.py:test_{run.case}",
            "messages": messages,
            "test_result": {"result": run.passed, "reward": float(run.passed)},
            "test_context": {"effects": {"desk": {"diff": [] if run.passed else [wrong]}}},
            "usage": [{"input_tokens": turn.prompt_tokens, "output_tokens": 80} for turn in run.turns],
            "metadata": {"repetition": 0, "execution_time": 3.5},
            "finish_reason": "done",
        }

    return {f"{MODEL}.jsonl": list(map(result, runs))}


def inspect_ai(runs: list[Script]) -> dict[str, Any]:
    def sample(run: Script) -> Json:
        messages: list[Json] = [{"role": "user", "content": TASK, "source": "input"}]
        events: list[Json] = []
        for turn in run.turns:
            call = {"id": turn.call_id, "function": "bash", "arguments": {"cmd": turn.command}}
            reply = {"id": f"m{turn.call_id}", "role": "assistant", "content": turn.words, "tool_calls": [call]}
            output = {
                "choices": [{"message": reply}],
                "usage": {"input_tokens": turn.prompt_tokens, "output_tokens": 80},
            }
            messages += [
                reply,
                {"role": "tool", "tool_call_id": turn.call_id, "function": "bash", "content": turn.output},
            ]
            events += [
                {
                    "event": "model",
                    "timestamp": turn.time,
                    "model": MODEL,
                    "tools": [{"name": "bash"}],
                    "output": output,
                },
                {"event": "tool", "timestamp": turn.time, **call, "result": turn.output, "completed": turn.time},
            ]
        scores = {"match": {"value": "C" if run.passed else "I"}}
        return {"id": run.case, "epoch": 1, "uuid": run.id, "messages": messages, "events": events, "scores": scores}

    header = {"version": 2, "status": "success", "eval": {"task": "dates", "task_id": "first", "model": MODEL}}
    samples = list(map(sample, runs))
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as entries:
        entries.writestr("header.json", json.dumps(header))
        entries.writestr(f"samples/{runs[0].case}_epoch_1.json", json.dumps(samples[0]))
    return {"dates.json": {**header, "samples": samples}, "dates.eval": archive.getvalue()}


def native(runs: list[Script]) -> dict[str, Any]:
    def events(run: Script) -> Iterable[Json]:
        yield {"type": "session", "components": {"model": MODEL}, "case_id": f"dates/{run.case}"}
        yield {"type": "user", "text": TASK}
        for turn in run.turns:
            yield {
                "type": "assistant",
                "ts": turn.time,
                "text": turn.words,
                "usage": {"input_tokens": turn.prompt_tokens},
            }
            yield {"type": "tool_call", "ts": turn.time, "name": "bash", "arguments": {"command": turn.command}}
            yield {"type": "tool_result", "ts": turn.time, "output": turn.output, "exit_code": turn.code}
        yield {"type": "verdict", "passed": run.passed}

    return {
        "log.jsonl": [
            {"session_id": run.id, "seq": seq, **event} for run in runs for seq, event in enumerate(events(run))
        ]
    }
