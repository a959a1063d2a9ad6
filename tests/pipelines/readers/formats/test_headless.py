"""What `claude -p` and `codex exec` print."""

import pytest

from tautrace.pipelines.readers.registry import read_paths
from tests.pipelines.readers.harness_support import Log, write

INIT = {"type": "system", "subtype": "init", "session_id": "s", "model": "heron-2", "claude_code_version": "2.1.9"}


def result(name, cost, output, so_far):
    usage = {"usage": {"input_tokens": 1, "output_tokens": output}, "modelUsage": {"heron-2": {"outputTokens": so_far}}}
    return {"type": "result", "subtype": "success", "session_id": "s", "uuid": name, "total_cost_usd": cost, **usage}


@pytest.mark.parametrize(
    "second",
    [[result("b", 3, 20, 30)], [INIT, result("b", 3, 20, 30)], [INIT, result("b", 2, 20, 20)]],
    ids=["one process", "one process that announces each turn", "resumed"],
)
def test_each_turn_of_a_stream_is_paid_once(tmp_path, second):
    log = Log(write(tmp_path / "a.jsonl", [INIT, result("a", 1, 10, 10), *second]))
    assert log.of("usage", "cost_usd", "output_tokens") == [(1, 10), (2, 20)]


def test_a_streams_subagent_is_named_by_the_call_that_started_it(tmp_path):
    def reply(block, parent):
        message = {"id": f"m{parent}", "model": "heron-2", "content": [block]}
        return {"type": "assistant", "session_id": "s", "parent_tool_use_id": parent, "message": message}

    call = {"type": "tool_use", "id": "t", "name": "Task", "input": {"subagent_type": "Plan"}}
    log = Log(write(tmp_path / "a.jsonl", [INIT, reply(call, None), reply({"type": "text", "text": "Hm"}, "t")]))
    assert log.of("assistant", "subagent") == [None, "t"]
    assert ("t", "Plan", "t") in log.of("session", "subagent", "subagent_name", "parent_call_id")


def test_a_resumed_codex_thread_has_running_totals_and_numbers_its_items_afresh(tmp_path):
    def run(code, output):
        item = {"id": "item_0", "type": "command_execution", "command": "/bin/zsh -lc 'make test'"}
        return [
            {"type": "thread.started", "thread_id": "t"},
            {"type": "turn.started"},
            {"type": "item.started", "item": item},
            {"type": "item.completed", "item": {**item, "exit_code": code}},
            {"type": "turn.completed", "usage": {"input_tokens": 9 * output, "output_tokens": output}},
        ]

    log = Log(write(tmp_path / "a.jsonl", [*run(2, 10), *run(0, 25)]))
    assert log.objects("tool_call", "arguments") == [{"command": "make test"}] * 2
    assert (log.of("tool_result", "exit_code"), log.of("usage", "output_tokens")) == ([2, 0], [25])


def test_a_codex_turn_without_its_prompts_size_is_named_and_not_priced_low(tmp_path):
    ended = {"type": "turn.completed", "usage": {"input_tokens": None, "output_tokens": 40}}
    events, rejects = read_paths([write(tmp_path / "a.jsonl", [{"type": "thread.started", "thread_id": "t"}, ended])])
    assert events["output_tokens"].count() == 0 and "'input_tokens' is no number" in rejects["reason"].item()
