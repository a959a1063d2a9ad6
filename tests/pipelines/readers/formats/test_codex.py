import json

import pytest

from tests.pipelines.readers.harness_support import Log, sessions_of, write

# Ids of this kind begin with their time.
PARENT, FIRST_TURN, CHILD, SECOND_TURN = (f"019d000{n}-0000-7000-8000-000000000000" for n in range(4))


def rollout(*items, minute=0):
    return [
        {"timestamp": f"2026-03-01T10:{minute:02}:{n:02}Z", "type": kind, "payload": payload}
        for n, (kind, payload) in enumerate(items)
    ]


def meta(thread=PARENT, **more):
    return "session_meta", {"id": thread, **more}


def turn(turn_id=FIRST_TURN, model="heron-2"):
    return "turn_context", {"turn_id": turn_id, "model": model, "effort": "high"}


def event(kind, **more):
    return "event_msg", {"type": kind, **more}


def message(role, text):
    return "response_item", {"type": "message", "role": role, "content": [{"text": text}]}


def used(total, last):
    counts = [{"input_tokens": 10 * n, "cached_input_tokens": 4 * n, "output_tokens": n} for n in (total, last)]
    return event("token_count", info={"total_token_usage": counts[0], "last_token_usage": counts[1]})


def ran(call_id, name, arguments, output):
    call = {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
    return ("response_item", call), (
        "response_item",
        {"type": "function_call_output", "call_id": call_id, "output": output},
    )


def header(status):
    return f"Command: echo 'Process exited with code 9'\nWall time: 0.1 seconds\nProcess {status}\nOutput:\nhi"


def test_repeated_and_restarted_totals_count_once(tmp_path):
    items = [meta(), turn(), event("token_count", info=None), used(1, 1), used(1, 1), used(3, 2), used(2, 2)]
    log = Log(write(tmp_path / "any.jsonl", rollout(*items)))
    assert log.tokens("assistant") == (30, 20, 0, 5)
    assert log.objects("session", "components") == [{"harness": "codex", "model": "heron-2 (high)"}]


def two_turns(thread=PARENT):
    first = [turn(f"{thread}-1"), event("user_message", message="Go"), message("assistant", "One"), used(1, 1)]
    second = [turn(f"{thread}-2"), event("user_message", message="More"), message("assistant", "Two"), used(3, 2)]
    return rollout(meta(thread), *first, *second)


def test_rollouts_that_were_joined_into_one_file_each_count_once(tmp_path):
    log = Log(write(tmp_path / "all.jsonl", two_turns() * 2 + two_turns(CHILD) + two_turns()))
    assert log.of("user", "session_id", "text") == [(one, text) for one in (PARENT, CHILD) for text in ("Go", "More")]
    assert log.tokens("assistant") == (36, 24, 0, 6)


def test_a_rollout_that_was_rotated_in_mid_session_is_one_session(tmp_path):
    lines, name = two_turns(), f"rollout-2026-03-01T10-00-00-{PARENT}"
    log = Log(write(tmp_path / f"{name}.1.jsonl", lines[:5]), write(tmp_path / f"{name}.jsonl", lines[5:]))
    assert log.of("user", "session_id", "text") == [(PARENT, "Go"), (PARENT, "More")]
    assert log.tokens("assistant") == (18, 12, 0, 3)


def test_only_a_persons_words_are_user_turns(tmp_path):
    items = [
        meta(),
        message("user", "<environment_context>cwd</environment_context>"),
        message("user", "Go on"),
        event("user_message", message="# Context from my IDE setup:\n\n## My request for Codex:\nGo on"),
        event("entered_review_mode"),
        event("user_message", message="Review the current code changes"),
        event("exited_review_mode"),
        event("user_message", message="Go on"),
        event("turn_aborted", reason="interrupted"),
    ]
    log = Log(write(tmp_path / "a.jsonl", rollout(*items)))
    assert (log.of("user", "text"), log.of("end", "reason")) == (["Go on", "Go on"], ["abandoned"])


def test_exit_codes_in_every_form(tmp_path):
    script = {
        "type": "custom_tool_call",
        "call_id": "js",
        "name": "exec",
        "input": 'await tools.exec_command({"cmd":"ls \\"a\\""})',
    }
    items = [
        meta(),
        *ran(
            "old",
            "shell",
            {"command": ["bash", "-lc", "make"]},
            json.dumps({"output": "no", "metadata": {"exit_code": 2}}),
        ),
        *ran("new", "exec_command", {"cmd": "make"}, header("exited with code 1")),
        *ran("polled", "exec_command", {"cmd": "make"}, header("running with session ID 7")),
        *ran("slow", "exec_command", {"cmd": "make"}, header("running with session ID 8")),
        *ran("poll", "write_stdin", {"session_id": 7}, header("exited with code 3")),
        event("exec_command_end", call_id="polled", process_id="7", exit_code=3),
        event("exec_command_end", call_id="slow", process_id="8", exit_code=4),
        ("response_item", script),
        (
            "response_item",
            {"type": "custom_tool_call_output", "call_id": "js", "output": [{"text": "Script completed"}]},
        ),
    ]
    log = Log(write(tmp_path / "a.jsonl", rollout(*items)))
    codes = {"old": 2, "new": 1, "polled": None, "slow": 4, "poll": 3, "js": None}
    assert dict(log.of("tool_result", "call_id", "exit_code")) == codes
    assert [call.get("command") for call in log.objects("tool_call", "arguments")] == [*["make"] * 4, None, 'ls "a"']


def test_a_paginated_history_gives_prompts_and_a_scripts_exit_code(tmp_path):
    items = [
        meta(),
        message("user", "Go on"),
        event("item_completed", item={"type": "UserMessage", "content": [{"type": "text", "text": "Go on"}]}),
        ("response_item", {"type": "custom_tool_call", "call_id": "js", "name": "exec", "input": ""}),
        *(
            event("item_completed", item={"type": "CommandExecution", "id": "x", "exit_code": code})
            for code in (0, 2, 0)
        ),
        ("response_item", {"type": "custom_tool_call_output", "call_id": "js", "output": "Script completed"}),
    ]
    log = Log(write(tmp_path / "a.jsonl", rollout(*items)))
    assert (log.of("user", "text"), log.of("tool_result", "exit_code")) == (["Go on"], [2])


def test_the_first_layout_has_bare_items(tmp_path):
    items = [message("user", "<environment_context>x</environment_context>"), message("user", "Go")]
    items += [*ran("a", "shell", {"command": ["ls", "my dir"]}, "failed in sandbox"), message("assistant", "Done")]
    lines = [{"id": PARENT, "timestamp": "2025-09-01T10:00:00Z", "instructions": None}, {"record_type": "state"}]
    log = Log(write(tmp_path / "a.jsonl", lines + [item for _, item in items]))
    assert (log.ids, log.of("user", "text"), log.of("tool_result", "is_error")) == ([PARENT], ["Go"], [True])
    assert log.objects("tool_call", "arguments") == [{"command": "ls 'my dir'"}]


def test_a_fork_does_not_count_its_parents_history_again(tmp_path):
    history = [meta(), turn(), event("user_message", message="Go"), *ran("a", "shell", {}, "ok"), used(1, 1)]

    def own(mark):
        turn_id = SECOND_TURN.replace("8000", mark)
        return [
            turn(turn_id, "wren-1"),
            event("user_message", message="Check"),
            *ran(mark, "shell", {}, "ok"),
            used(21, 20),
        ]

    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": PARENT}}}
    write(tmp_path / "logs/parent.jsonl", rollout(*history, used(301, 300)))
    write(tmp_path / "logs/subagent.jsonl", rollout(meta(CHILD, source=spawned), *history, *own("a000"), minute=5))
    fork = CHILD.replace("8000", "9000")
    write(tmp_path / "logs/fork.jsonl", rollout(meta(fork, forked_from_id=PARENT), *history, *own("b000"), minute=9))
    sessions = sessions_of(tmp_path / "store", tmp_path / "logs").sort("session_id")
    assert sessions.select("session_id", "user_turns", "tool_calls", "output_tokens").rows() == [
        (PARENT, 1, 2, 321),
        (fork, 1, 1, 20),
    ]


@pytest.mark.parametrize(
    ("last", "ending"),
    [
        (event("task_complete"), "finished"),
        (event("task_complete", error={"message": "No", "codex_error_info": "usage_limit_exceeded"}), "error"),
        (event("task_complete", error={"message": "Full", "codex_error_info": "context_window_exceeded"}), "limit"),
        (event("turn_aborted", reason="budget_limited"), "limit"),
    ],
)
def test_how_a_turn_ended(tmp_path, last, ending):
    log = Log(write(tmp_path / "a.jsonl", rollout(meta(), message("assistant", "Done"), last)))
    assert log.of("end", "reason") == [ending]


def test_neither_a_schedule_nor_an_internal_thread_is_a_person(tmp_path):
    beat = event("user_message", message="<heartbeat>\n  <instructions>Look again</instructions>\n</heartbeat>\n")
    write(tmp_path / "a.jsonl", rollout(meta(), event("user_message", message="Go"), beat))
    guard = meta(CHILD, source={"internal": "guardian"}, parent_thread_id=PARENT)
    write(tmp_path / "b.jsonl", rollout(guard, event("user_message", message="Is this safe?")))
    log = Log(tmp_path)
    assert (log.ids, log.of("user", "text")) == ([PARENT], ["Go"])


def test_ordinals_say_where_a_subagents_own_history_starts(tmp_path):
    spawned = {"subagent": {"thread_spawn": {"parent_thread_id": PARENT}}}
    opening = meta(CHILD, source=spawned, subagent_history_start_ordinal=3)
    lines = rollout(opening, *ran("inherited", "shell", {}, "ok"), *ran("own", "shell", {}, "ok"))
    log = Log(write(tmp_path / "a.jsonl", [{**line, "ordinal": n} for n, line in enumerate(lines)]))
    assert log.of("tool_call", "call_id", "subagent") == [("inherited", None), ("own", CHILD)]


def test_a_first_header_may_have_no_instructions(tmp_path):
    lines = [
        {"id": PARENT, "timestamp": "2025-05-07T10:00:00Z"},
        message("user", "Go")[1],
        message("assistant", "Ok")[1],
    ]
    log = Log(write(tmp_path / "a.jsonl", lines))
    assert (log.ids, log.of("user", "text")) == ([PARENT], ["Go"])


def test_interrupts_refusals_and_messages_in_mid_turn(tmp_path):
    stopped, started = event("turn_aborted", reason="interrupted"), event("task_started")
    items = [meta(cwd="/home/ada/shop/api", cli_version="0.9"), started, event("user_message", message="Go")]
    items += [*ran("a", "shell", {}, "ok"), event("user_message", message="Also this")]
    items += [*ran("b", "shell", {}, "exec command rejected by user"), stopped]
    items += [started, event("user_message", message="Again"), stopped, event("turn_aborted", reason="replaced")]
    log = Log(write(tmp_path / "a.jsonl", rollout(*items)))
    assert log.of("interrupt", "call_id") == ["b", None]
    assert log.of("user", "text", "queued") == [("Go", None), ("Also this", True), ("Again", None)]
    assert log.of("session", "project", "harness_version")[0] == ("shop", "0.9")


def test_a_forked_subagent_without_its_parents_file_keeps_the_persons_messages(tmp_path):
    origin = {"subagent": {"thread_spawn": {"parent_thread_id": PARENT, "agent_nickname": "Wren"}}}
    items = [meta(CHILD, source=origin), meta(), turn(), event("user_message", message="Go")]
    items += [turn(SECOND_TURN), event("user_message", message="Look around")]
    log = Log(write(tmp_path / "a.jsonl", rollout(*items)))
    assert (log.of("user", "text"), log.of("system", "name")) == (["Go"], ["subagent_prompt"])
    assert log.of("session", "subagent_name")[0] == "Wren"
