"""Formats that write a file for each session. Each gives its files' contents by name."""

import json
from typing import Any

from benchmarks.sample_logs.scripts import MODEL, PROMPT, TASK, Json, Script


def atif(run: Script) -> dict[str, Any]:
    steps: list[Json] = [{"step_id": 1, "source": "user", "message": TASK, "timestamp": run.turns[0].time}]
    steps += [
        {
            "step_id": place,
            "timestamp": turn.time,
            "source": "agent",
            "model_name": MODEL,
            "message": turn.words,
            "tool_calls": [
                {"tool_call_id": turn.call_id, "function_name": "terminal", "arguments": {"command": turn.command}}
            ],
            "observation": {"results": [{"source_call_id": turn.call_id, "content": turn.output}]},
            "metrics": {"prompt_tokens": turn.prompt_tokens, "completion_tokens": 80, "cached_tokens": 1000},
        }
        for place, turn in enumerate(run.turns, 2)
    ]
    agent = {"name": "terminus-2", "version": "2.0", "model_name": MODEL}
    trajectory = {"schema_version": "ATIF-v1.7", "session_id": run.id, "agent": agent, "steps": steps}
    result = {
        "task_name": f"dates-{run.case}",
        "agent_info": agent,
        "verifier_result": {"rewards": {"reward": float(run.passed)}},
    }
    return {f"dates-{run.case}/agent/trajectory.json": trajectory, f"dates-{run.case}/result.json": result}


def claude_code(run: Script) -> dict[str, Any]:
    def line(kind: str, time: str, message: Json, **more: Any) -> Json:
        envelope = {
            "isSidechain": False,
            "userType": "external",
            "cwd": "/srv/dates",
            "version": "2.1.0",
            "gitBranch": "main",
        }
        ids = {"parentUuid": f"{run.id}-{len(lines) - 1}", "uuid": f"{run.id}-{len(lines)}", "sessionId": run.id}
        return {**envelope, **ids, "type": kind, "timestamp": time, "message": {"role": kind, **message}, **more}

    lines: list[Json] = []
    lines.append(line("user", run.turns[0].time, {"content": TASK}))
    for turn in run.turns:
        usage = {"input_tokens": 4, "cache_read_input_tokens": turn.prompt_tokens, "output_tokens": 80}
        call = {"type": "tool_use", "id": turn.call_id, "name": "Bash", "input": {"command": turn.command}}
        for block in ({"type": "text", "text": turn.words}, call):
            reply = {
                "id": f"msg_{turn.call_id}",
                "model": MODEL,
                "content": [block],
                "usage": usage,
                "stop_reason": None,
            }
            lines.append(line("assistant", turn.time, reply, requestId=f"req_{turn.call_id}"))
        result = {
            "type": "tool_result",
            "tool_use_id": turn.call_id,
            "content": turn.output,
            "is_error": bool(turn.code),
        }
        lines.append(
            line("user", turn.time, {"content": [result]}, toolUseResult={"stdout": turn.output, "stderr": ""})
        )
    return {f"{run.id}.jsonl": lines}


def codex(run: Script) -> dict[str, Any]:
    start = run.turns[0].time
    lines = [
        (start, "session_meta", {"id": run.id, "timestamp": start, "cli_version": "0.125.0", "instructions": PROMPT}),
        (start, "turn_context", {"model": MODEL, "effort": "high", "turn_id": run.id}),
        (start, "event_msg", {"type": "user_message", "message": TASK}),
    ]
    for place, turn in enumerate(run.turns, 1):
        said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": turn.words}]}
        call = {"type": "function_call", "name": "exec_command", "arguments": json.dumps({"cmd": turn.command})}
        output = f"Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code {turn.code}\nOutput:\n{turn.output}"
        last = {"input_tokens": 3000, "cached_input_tokens": 1000, "output_tokens": 80, "reasoning_output_tokens": 20}
        info = {"total_token_usage": {key: count * place for key, count in last.items()}, "last_token_usage": last}
        lines += [
            (turn.time, "event_msg", {"type": "agent_message", "message": turn.words}),
            (turn.time, "response_item", said),
            (turn.time, "response_item", {**call, "call_id": turn.call_id}),
            (turn.time, "response_item", {"type": "function_call_output", "call_id": turn.call_id, "output": output}),
            (turn.time, "event_msg", {"type": "token_count", "info": info, "rate_limits": None}),
        ]
    return {
        f"rollout-{run.id}.jsonl": [{"timestamp": time, "type": kind, "payload": item} for time, kind, item in lines]
    }


def mini_swe_agent(run: Script) -> dict[str, Any]:
    messages: list[Json] = [{"role": "system", "content": PROMPT}, {"role": "user", "content": f"{TASK} ({run.case})"}]
    for turn in run.turns:
        reply = f"{turn.words}\n\n```bash\n{turn.command}\n```"
        messages += [
            {"role": "assistant", "content": reply, "extra": {"response": turn.response("bash")}},
            {"role": "user", "content": f"<returncode>{turn.code}</returncode>\n<output>\n{turn.output}</output>"},
        ]
    info = {
        "exit_status": "Submitted",
        "submission": "diff",
        "model_stats": {"instance_cost": 0.2},
        "config": {"model": {"model_name": MODEL}},
    }
    name = f"acme__dates-{run.case}"
    return {
        f"{name}.traj.json": {
            "info": info,
            "messages": messages,
            "trajectory_format": "mini-swe-agent-1",
            "instance_id": name,
        }
    }


def swe_agent(run: Script) -> dict[str, Any]:
    history: list[Json] = [{"role": "system", "content": PROMPT}, {"role": "user", "content": f"{TASK} ({run.case})"}]
    steps = []
    for turn in run.turns:
        said = {"action": turn.command, "thought": turn.words}
        steps.append({**said, "observation": turn.output, "response": turn.words, "state": {"working_dir": "/srv"}})
        history += [
            turn.message("bash") | said,
            {"role": "tool", "content": turn.output, "tool_call_ids": [turn.call_id]},
        ]
    info = {
        "exit_status": "submitted",
        "model_stats": {"instance_cost": 0.2, "tokens_sent": 9000, "tokens_received": 400},
    }
    config = json.dumps({"agent": {"model": {"name": MODEL}}})
    return {
        f"acme__dates-{run.case}.traj": {"trajectory": steps, "history": history, "info": info, "replay_config": config}
    }
