"""OpenCode, Gemini CLI, Copilot CLI, Cursor and pi, on made-up logs."""

import json
import sqlite3
from contextlib import closing

import pytest

from tautrace.pipelines.readers.registry import read_paths
from tests.pipelines.ingest.histories import held, night
from tests.pipelines.readers.harness_support import Log, write
from tests.support import run_stages, table_of

T0 = 1_780_000_000_000
UUID = "11111111-2222-3333-4444-555555555555"


def at(second):
    return f"2026-06-01T10:00:{second:02}Z"


def tokens(prompt, output, reasoning=0, read=0, total=None):
    counts = {"input": prompt, "output": output, "reasoning": reasoning, "cache": {"read": read, "write": 0}}
    return counts | ({"total": total} if total else {})


def message(second, role, *parts, **info):
    time = {"created": T0 + second * 1000, "completed": T0 + second * 1000 + 900}
    model = {"modelID": "gpt-5", "providerID": "openai"} if role == "assistant" else {}
    parts = [{"type": "text", "text": part} if type(part) is str else part for part in parts]
    return {"info": {"id": f"msg_{second}", "role": role, "time": time, **model, **info}, "parts": parts}


def tool(name, status="completed", **state):
    return {"type": "tool", "tool": name, "callID": "REDACTED", "state": {"status": status, "input": {}, **state}}


def export(name, messages, **info):
    about = {"id": name, "projectID": "p", "directory": "/home/kim/shop", "title": "t", "version": "1.2.3"}
    return {
        "info": {**about, "time": {"created": messages[0]["info"]["time"]["created"]}, **info},
        "messages": messages,
    }


REFUSAL = "The user rejected permission to use this specific tool call with the following feedback: keep it"
PARENT = export(
    "ses_a",
    [
        message(1, "user", "Mend the build.", {"type": "text", "text": "File read.", "synthetic": True}),
        message(
            2,
            "assistant",
            tool("bash", output="no", metadata={"exit": 2}),
            tool("task", output="ok", input={"subagent_type": "explore"}, metadata={"sessionId": "ses_b"}),
            tokens=tokens(100, 40, reasoning=30, read=1000, total=1140),
            cost=9,
        ),
        message(2.5, "user", "And the docs."),
        message(5, "assistant", tool("edit", "error", error=REFUSAL), tokens=tokens(10, 5, reasoning=3, total=18)),
        message(
            6, "assistant", tool("bash", "error", error="Tool execution aborted"), error={"name": "MessageAbortedError"}
        ),
    ],
)
CHILD = export(
    "ses_b", [message(3, "user", "Look."), message(4, "assistant", "Seen.", tokens=tokens(7, 2))], parentID="ses_a"
)


def as_exports(folder):
    for session in (PARENT, CHILD):
        write(folder / f"{session['info']['id']}.json", session)


def as_tree(folder):
    for session in (PARENT, CHILD):
        name = session["info"]["id"]
        write(folder / f"session/p/{name}.json", session["info"])
        for one in session["messages"]:
            write(folder / f"message/{name}/{one['info']['id']}.json", one["info"] | {"sessionID": name})
            for place, part in enumerate(one["parts"]):
                write(folder / f"part/{one['info']['id']}/prt_{place}.json", part | {"sessionID": name})


def as_database(folder):
    """The open connection keeps every row in the write-ahead log, as a running OpenCode does."""
    database = sqlite3.connect(folder / "opencode.db", isolation_level=None)
    database.executescript(
        """pragma journal_mode = wal;
        create table session (id, parent_id, directory, version, time_created, share_url);
        create table message (id, session_id, time_created, data);
        create table part (id, message_id, session_id, data);"""
    )
    for session in (PARENT, CHILD):
        info = session["info"]
        row = (info["id"], info.get("parentID"), info["directory"], info["version"], info["time"]["created"])
        database.execute("insert into session values (?, ?, ?, ?, ?, null)", row)
        for one in session["messages"]:
            name, created = one["info"]["id"], one["info"]["time"]["created"]
            database.execute(
                "insert into message values (?, ?, ?, ?)", (name, row[0], created, json.dumps(one["info"]))
            )
            for place, part in enumerate(one["parts"]):
                database.execute("insert into part values (?, ?, ?, ?)", (place, name, row[0], json.dumps(part)))
    return database


@pytest.mark.parametrize("forms", [[as_exports], [as_tree], [as_database], [as_exports, as_tree, as_database]])
def test_opencode_gives_one_session_however_it_was_kept(tmp_path, forms):
    databases = [form(tmp_path) for form in forms]
    log = Log(tmp_path)
    for database in filter(None, databases):
        database.close()
    assert log.ids == ["ses_a"]
    assert log.of("user", "text", "queued") == [("Mend the build.", None), ("And the docs.", True), ("keep it", None)]
    # The first total has no room for the reasoning, so it is within the output; the second has.
    assert log.tokens("assistant") == (117, 1000, 0, 40 + 8 + 2)
    assert log.of("assistant", "cost_usd") == [None] * 3
    assert log.of("tool_result", "is_error", "exit_code") == [(False, 2), (False, None), (True, None)]
    calls = dict(log.of("tool_call", "name", "call_id"))
    assert log.of("interrupt", "call_id") == [calls["edit"], None]
    assert ("ses_b", "explore", calls["task"]) in log.of("session", "subagent", "subagent_name", "parent_call_id")
    assert log.of("session", "project", "harness_version")[0] == ("shop", "1.2.3")
    assert log.of("end", "reason") == ["abandoned"]


def test_a_night_that_changes_only_the_write_ahead_log_is_read(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    with closing(as_database(logs)) as database:
        run_stages([logs / "opencode.db"], tmp_path / "store")
        reply = message(9, "assistant", tokens=tokens(1, 100))["info"]
        database.execute("insert into message values ('m', 'ses_a', ?, ?)", (T0 + 9000, json.dumps(reply)))
        snapshot = run_stages([logs / "opencode.db"], tmp_path / "store").snapshot
    assert table_of(snapshot, "sessions")["output_tokens"].to_list() == [150]


def test_the_subagents_of_an_absent_parent_are_one_session_with_no_turn_and_no_model(tmp_path):
    write(tmp_path / "logs" / "b.json", CHILD)
    write(tmp_path / "logs" / "c.json", CHILD | {"info": CHILD["info"] | {"id": "ses_c"}})
    run = night(tmp_path / "logs", tmp_path / "store")
    assert held(run, "session_id", "user_turns", "output_tokens", "arm:model") == [("ses_a", 0, 4, None)]


def test_subagents_whose_parents_id_is_blanked_out_are_not_many_sessions(tmp_path):
    for name in ("ses_b", "ses_c", "ses_d"):
        write(tmp_path / f"{name}.json", CHILD | {"info": CHILD["info"] | {"id": name, "parentID": "REDACTED"}})
    write(tmp_path / "a.json", PARENT)  # it shows the call of ses_b
    log = Log(tmp_path)
    assert (len(log.ids), set(log.of("user", "session_id"))) == (2, {"ses_a"})


def test_an_opencode_fork_counts_only_what_it_adds(tmp_path):
    first = [message(1, "user", "Hello."), message(2, "assistant", "Hi.", tokens=tokens(10, 1))]
    more = [message(8, "user", "Again."), message(9, "assistant", "Hi.", tokens=tokens(20, 2))]
    write(tmp_path / "a.json", export("ses_a", first))
    write(tmp_path / "b.json", export("ses_b", first + more, time={"created": T0 + 7000}))
    assert Log(tmp_path).tokens("assistant") == (30, 0, 0, 3)


def test_a_part_of_unknown_type_is_kept_for_the_check(tmp_path):
    log = Log(write(tmp_path / "a.json", export("ses_a", [message(1, "user", "Hello.", {"type": "voice"})])))
    assert (log.of("unknown:voice", "session_id"), log.of("user", "text")) == (["ses_a"], ["Hello."])


def gemini_call(name, status, **response):
    return {
        "id": name,
        "name": name,
        "args": {},
        "status": status,
        "result": [{"functionResponse": {"response": response}}],
    }


GEMINI_HEADER = {"sessionId": "g", "projectHash": "abc", "startTime": at(0)}
ASKED = {"id": "1", "timestamp": at(1), "type": "user", "content": [{"text": "Test it."}]}
STARTED = {"id": "2", "timestamp": at(2), "type": "gemini", "content": "", "model": "gemini-2.5-pro"}
FINISHED = STARTED | {
    "tokens": {"input": 1000, "output": 20, "cached": 600, "thoughts": 30, "tool": 5, "total": 1055},
    "toolCalls": [
        gemini_call("run_shell_command", "success", output="Output: no\nExit Code: 3\nProcess Group PGID: 9"),
        gemini_call("run_shell_command", "success", output="Output: yes\nProcess Group PGID: 9"),
        gemini_call("replace", "cancelled", error="[Operation Cancelled] Reason: User denied execution."),
    ],
}
CANCELLED = {"id": "3", "timestamp": at(3), "type": "info", "content": "Request cancelled."}
GEMINI = [GEMINI_HEADER, ASKED, {"$set": {"lastUpdated": at(1)}}, STARTED, FINISHED, CANCELLED, {"$rewindTo": "1"}]


def test_a_gemini_reply_with_an_unreadable_count_is_kept_without_its_tokens(tmp_path):
    reply = FINISHED | {"tokens": FINISHED["tokens"] | {"input": "n/a"}}
    events, rejects = read_paths([write(tmp_path / "chat.jsonl", [GEMINI_HEADER, ASKED, reply])])
    assert (events["input_tokens"].count(), events.filter(type="tool_call").height) == (0, 3)
    assert "'input' is no number" in rejects["reason"].item()


@pytest.mark.parametrize("name", ["chat.json", "chat.jsonl"])
def test_gemini_cli(tmp_path, name):
    document = GEMINI_HEADER | {"messages": [ASKED, FINISHED, CANCELLED]}
    write(tmp_path / "chats" / name, GEMINI if name.endswith("l") else document)
    said = [ASKED | {"timestamp": at(2)}, STARTED]
    write(tmp_path / "chats/g/s.jsonl", [GEMINI_HEADER | {"sessionId": "s", "kind": "subagent"}, *said])
    (tmp_path / ".project_root").write_text("/home/kim/shop")
    log = Log(tmp_path)
    assert (log.ids, log.of("user", "text")) == (["g"], ["Test it."])
    assert log.tokens("assistant") == (405, 600, 0, 50)
    assert log.of("tool_result", "exit_code") == [3, 0, None]
    assert log.of("interrupt", "call_id") == ["replace"]
    assert set(log.of("assistant", "subagent")) == {None, "s"}
    assert "shop" in log.of("session", "project")


def copilot(*events):
    return [{"type": kind, "data": data, "timestamp": at(second)} for second, (kind, data) in enumerate(events)]


def shutdown(prompt, output, read):
    usage = {"inputTokens": prompt, "outputTokens": output, "cacheReadTokens": read, "cacheWriteTokens": 0}
    return "session.shutdown", {"modelMetrics": {"gpt-5": {"usage": usage}}}


REQUESTS = [{"toolCallId": "a", "name": "bash", "arguments": {}}, {"toolCallId": "b", "name": "edit", "arguments": {}}]
COPILOT_EVENTS = [
    (
        "session.start",
        {"sessionId": "c", "copilotVersion": "1.0.1", "selectedModel": "gpt-5", "context": {"cwd": "/x"}},
    ),
    ("user.message", {"content": "Build."}),
    ("user.message", {"content": "A skill's text.", "source": "skill-pdf"}),
    ("assistant.message", {"content": "", "outputTokens": 30, "toolRequests": REQUESTS}),
    (
        "tool.execution_complete",
        {"toolCallId": "a", "success": True, "result": {"content": "<exited with exit code 1>"}},
    ),
    (
        "permission.completed",
        {"toolCallId": "b", "result": {"kind": "denied-interactively-by-user", "feedback": "No."}},
    ),
    ("tool.execution_complete", {"toolCallId": "b", "success": False, "error": {"message": "x", "code": "rejected"}}),
    ("user.message", {"content": "Hurry.", "delivery": "steering"}),
    ("assistant.message", {"content": "Done.", "outputTokens": 10}),
    ("abort", {"reason": "user_initiated"}),
    shutdown(1001, 40, 400),
]
COPILOT = copilot(*COPILOT_EVENTS)


def test_copilot_cli(tmp_path):
    log = Log(write(tmp_path / "events.jsonl", COPILOT))
    assert log.of("user", "text", "queued") == [("Build.", None), ("No.", None), ("Hurry.", True)]
    assert log.tokens("assistant") == (601, 400, 0, 40)
    assert log.of("tool_result", "is_error", "exit_code") == [(False, 1), (True, None)]
    assert log.of("interrupt", "call_id") == ["b", None]


@pytest.mark.parametrize("last", [shutdown(500, 5, 0), shutdown(1501, 45, 400)])
def test_copilot_totals_may_start_again_or_count_on_after_a_resume(tmp_path, last):
    lines = copilot(*COPILOT_EVENTS, ("assistant.message", {"content": "More.", "outputTokens": 5}), last)
    assert Log(write(tmp_path / "events.jsonl", lines)).tokens("assistant") == (1101, 400, 0, 45)


def test_a_copilot_session_has_no_cost_until_its_prompts_are_counted(tmp_path):
    costs = []
    for lines in (COPILOT[:-1], COPILOT):
        snapshot = run_stages([write(tmp_path / "events.jsonl", lines)], tmp_path / "store").snapshot
        costs += table_of(snapshot, "sessions")["cost_usd"].to_list()
    assert costs == [None, pytest.approx((601 * 1.25 + 400 * 0.125 + 40 * 10) / 1e6)]


def cursor_line(role, text, *blocks):
    return {"role": role, "message": {"content": [{"type": "text", "text": text}, *blocks]}}


CURSOR = [
    cursor_line(
        "user", "<timestamp>Monday, Jun 1, 2026, 6:00 PM (UTC+8)</timestamp>\n<user_query>\nTidy.\n</user_query>"
    ),
    cursor_line(
        "assistant", "[REDACTED]", {"type": "tool_use", "name": "Read", "input": {"path": "/home/kim/my-shop/a"}}
    ),
    {"type": "turn_ended", "status": "aborted"},
    cursor_line("user", "<user_query>Go on.</user_query>"),
    cursor_line("assistant", "Tidied."),
]


def test_cursor(tmp_path):
    folder = tmp_path / "home-kim-my-shop/agent-transcripts" / UUID
    write(folder / f"{UUID}.jsonl", CURSOR)
    write(folder / "subagents/child.jsonl", [cursor_line("user", "Look."), cursor_line("assistant", "Seen.")])
    log = Log(tmp_path)
    assert (log.ids, log.of("user", "text")) == ([UUID], ["Tidy.", "Go on."])
    assert log.of("user", "ts")[0].isoformat() == "2026-06-01T10:00:00+00:00"
    assert set(log.of("assistant", "text")) == {None, "Tidied.", "Seen."}
    assert (set(log.of("session", "project")), len(log.of("interrupt", "ts"))) == ({"my-shop", None}, 1)


def pi_line(second, role, content, **fields):
    return {"type": "message", "timestamp": at(second), "message": {"role": role, "content": content, **fields}}


def pi_reply(second, why, *content):
    usage = {"input": 10, "output": 5, "cacheRead": 100, "cacheWrite": 20, "cost": {"total": 0.5}}
    return pi_line(second, "assistant", list(content), model="m", provider="anthropic", usage=usage, stopReason=why)


PI = [
    {"type": "session", "id": "p", "timestamp": at(0), "cwd": "/home/kim/shop"},
    {"type": "thinking_level_change", "timestamp": at(0), "thinkingLevel": "high"},
    pi_line(1, "user", "Run it."),
    pi_reply(2, "toolUse", {"type": "toolCall", "id": "a", "name": "bash", "arguments": {"command": "make"}}),
    pi_line(3, "toolResult", "no\n\nCommand exited with code 2", toolCallId="a", toolName="bash", isError=True),
    pi_line(4, "user", "Use ninja."),
    pi_reply(5, "aborted", {"type": "text", "text": "I will"}),
]


def test_pi_and_a_fork_of_it(tmp_path):
    write(tmp_path / "a.jsonl", PI)
    header = PI[0] | {"id": "q", "timestamp": at(7), "parentSession": "a.jsonl"}
    write(tmp_path / "b.jsonl", [header, *PI[1:5], pi_reply(9, "stop", {"type": "text", "text": "Done."})])
    log = Log(tmp_path)
    assert (log.ids, log.of("user", "text", "queued")) == (["p", "q"], [("Run it.", None), ("Use ninja.", True)])
    assert (log.tokens("assistant"), sum(log.of("assistant", "cost_usd"))) == ((30, 300, 60, 15), 1.5)
    assert (log.of("tool_result", "exit_code"), len(log.of("interrupt", "ts"))) == ([2], 1)
    assert log.objects("session", "components")[0] == {"harness": "pi", "model": "m (high)"}


@pytest.mark.parametrize(
    "whole", [PARENT, GEMINI, COPILOT, CURSOR, PI], ids=["opencode", "gemini", "copilot", "cursor", "pi"]
)
def test_every_earlier_copy_of_a_session_adds_nothing(tmp_path, whole):
    for size in range(2, len(whole["messages"] if whole is PARENT else whole) + 1):
        copy = [whole | {"messages": whole["messages"][:size]}] if whole is PARENT else whole[:size]
        last = write(tmp_path / f"{size:02}/full.jsonl", copy).parent
        write(last / "metadata.json", {"session_id": "noted"})
    told = ("type", "text", "name", "exit_code", "input_tokens", "output_tokens")
    alone, copied = (Log(path).events.select(told).rows() for path in (last, tmp_path))
    assert [row for row in copied if row[0] != "end"] == [row for row in alone if row[0] != "end"]
