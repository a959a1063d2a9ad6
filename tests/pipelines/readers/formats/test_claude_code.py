from itertools import count

from tautrace.pipelines.config import Config
from tautrace.pipelines.outputs.sql import query
from tautrace.pipelines.readers.registry import read_paths
from tests.pipelines.readers.harness_support import TOKENS, Log, sessions_of, write
from tests.support import run_stages

_clock = count()


def line(kind, content, message=None, **more):
    tick = next(_clock)
    stamp = f"2026-03-01T10:{tick // 60:02}:{tick % 60:02}.000Z"
    return {
        "type": kind,
        "sessionId": "s",
        "uuid": f"u{tick}",
        "timestamp": stamp,
        "message": {"content": content, **(message or {})},
        **more,
    }


def said(text, **more):
    return line("user", text, **more)


def reply(block, message_id="m", output=5, cached=100, model="heron-2", **more):
    usage = {
        "input_tokens": 3,
        "cache_read_input_tokens": cached,
        "cache_creation_input_tokens": 7,
        "output_tokens": output,
    }
    block = {"type": "text", "text": block} if isinstance(block, str) else block
    return line("assistant", [block], {"id": message_id, "model": model, "usage": usage}, **more)


def ran(call_id, output, *, tool="Bash", failed=False, detail=None):
    call = {"type": "tool_use", "id": call_id, "name": tool, "input": {"command": "make"}}
    result = {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}
    return [reply(call, call_id), said([result], toolUseResult=detail)]


def test_a_reply_over_several_lines_counts_once_with_its_largest_output(tmp_path):
    lines = [{"type": "summary"}, said("Go"), reply("One", output=2), reply("Two", output=40), reply("", output=2)]
    lines += [lines[3], {"type": "new-kind"}, reply("No response requested.", "x", model="<synthetic>")]
    log = Log(write(tmp_path / "a.jsonl", lines))
    assert log.of("assistant", "text", *TOKENS) == [("One\nTwo", 3, 100, 7, 40)]
    assert log.objects("session", "components") == [{"harness": "claude-code"}]


def test_redacted_message_ids_do_not_merge_replies(tmp_path):
    lines = [reply("a", "REDACTED"), reply("b", "REDACTED"), reply("c", "REDACTED", cached=200)]
    assert Log(write(tmp_path / "a.jsonl", lines)).tokens("assistant") == (6, 300, 14, 10)


def test_only_a_persons_words_are_user_turns(tmp_path):
    opened = {"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>"}
    lines = [
        said("<command-name>/clear</command-name>\n<command-args></command-args>"),
        said("Caveat", isMeta=True),
        said("Implement the following plan:\n1. Mend it"),
        reply("Done"),
        said("Use UTC"),
        said("Operation stopped by hook: busy"),
        said("Use UTC"),
        said([opened, {"type": "text", "text": "Why this?"}]),
        said("<div>is this valid?</div>"),
        said("<bash-input>ls</bash-input>"),
        said("Earlier, we…", isCompactSummary=True),
        said("Search the code", isSidechain=True),
        said("[Request interrupted by user]"),
    ]
    log = Log(write(tmp_path / "a.jsonl", lines))
    own = [("Use UTC", False), ("Why this?", False), ("<div>is this valid?</div>", False)]
    assert log.of("user", "text", "simulated") == [("Implement the following plan:\n1. Mend it", True), *own]
    assert log.of("system", "name")[-2:] == ["compaction", "subagent_prompt"]
    assert log.of("interrupt", "call_id") == [None]
    assert log.of("end", "reason") == ["abandoned"]


def test_exit_codes_are_given_only_where_known(tmp_path):
    lines = [
        *ran("clean", "ok"),
        *ran("failed", "Exit code 2\nno rule", failed=True),
        *ran("old", "no rule", failed=True),
        *ran("grep", "", detail={"returnCodeInterpretation": "No matches found"}),
        *ran("polled", "Command running in background", detail={"backgroundTaskId": "b1"}),
        *ran("notified", "Command running in background", detail={"backgroundTaskId": "b2"}),
        *ran("poll", "done", tool="BashOutput", detail={"shellId": "b1", "exitCode": 3}),
        said("<task-notification><task-id>b2</task-id><summary>failed with exit code 4</summary></task-notification>"),
    ]
    codes = dict(Log(write(tmp_path / "a.jsonl", lines)).of("tool_result", "call_id", "exit_code"))
    assert codes == {"clean": 0, "failed": 2, "old": None, "grep": None, "polled": None, "notified": 4, "poll": 3}


def test_a_bad_line_costs_only_itself(tmp_path):
    events, rejects = read_paths([write(tmp_path / "a.jsonl", [said("Go"), said(7), reply("Done")])])
    assert (rejects["line"].to_list(), events["text"].drop_nulls().to_list()) == ([2], ["Go", "Done"])


def test_subagents_checkpoints_and_resumed_sessions_count_once(tmp_path):
    first = [said("Go"), reply("Done", "m1", output=10)]
    helper = reply("Found", "m2", output=200, model="wren-1", isSidechain=True, agentId="a1")
    resumed = [*({**old, "sessionId": "later"} for old in first), said("More", sessionId="later")]
    resumed.append(reply("Done", "m3", output=3000, model="wren-1", sessionId="later"))
    for name, lines in {
        "s": first,
        "checkpoint": first[:1],
        "s/subagents/agent-a1": [helper],
        "later": resumed,
    }.items():
        write(tmp_path / f"logs/{name}.jsonl", lines)
    sessions = sessions_of(tmp_path / "store", tmp_path / "logs").sort("session_id")
    assert sessions.select("session_id", "model", "user_turns", "output_tokens").rows() == [
        ("later", "wren-1", 1, 3000),
        ("s", "heron-2", 1, 210),
    ]


REFUSED = "The user doesn't want to proceed with this tool use. "


def queue(operation, content=None):
    stamp = said("")["timestamp"]
    return {"type": "queue-operation", "sessionId": "s", "timestamp": stamp, "operation": operation, "content": content}


def test_a_refusal_and_its_mark_are_one_act_and_its_words_are_the_persons(tmp_path):
    words = "To tell you how to proceed, the user said:\nUse uv\n\nNote: The user's next message may correct you."
    lines = [said("Go"), *ran("a", REFUSED + "STOP.", failed=True), said("[Request interrupted by user for tool use]")]
    lines += [said("Again"), *ran("b", REFUSED + words, failed=True), *ran("c", REFUSED + "is a line of this file")]
    lines += [*ran("d", "Permission to use Bash has been denied.", failed=True), said("[Request interrupted by user]")]
    log = Log(write(tmp_path / "a.jsonl", lines))
    assert log.of("interrupt", "call_id") == ["a", "b", None]
    assert log.of("user", "text") == ["Go", "Again", "Use uv"]


def test_a_queued_message_counts_once_however_it_left_the_queue(tmp_path):
    def attached(text):
        return {**queue(None), "type": "attachment", "attachment": {"type": "queued_command", "prompt": text}}

    lines = [queue("enqueue", "Go"), queue("dequeue"), said("Go"), reply("1", "m1")]
    lines += [queue("enqueue", '{"task_id":"t"}'), queue("enqueue", "old way"), queue("remove"), queue("remove")]
    lines += [reply("2", "m2"), queue("enqueue", "new way"), queue("remove"), attached("new way"), reply("3", "m3")]
    lines += [queue("enqueue", "taken back"), queue("popAll", "taken back"), queue("remove")]
    lines += [queue("enqueue", "next"), reply("4", "m4"), queue("dequeue"), said("next"), reply("5", "m5")]
    lines += [queue("enqueue", "just late"), queue("remove"), said("just late"), queue("enqueue", "never sent")]
    queued = [(text, True) for text in ("old way", "new way", "next", "just late")]
    assert Log(write(tmp_path / "a.jsonl", lines)).of("user", "text", "queued") == [("Go", None), *queued]


def test_a_skill_on_its_own_model_is_no_fallback(tmp_path):
    def session(name, opening):
        lines = [said(opening), reply("a", "m1", model="wren-1"), said("More"), reply("b", "m2")]
        return write(tmp_path / f"{name}.jsonl", [{**line, "sessionId": name} for line in lines])

    logs = [session("skill", "<command-message>commit</command-message>"), session("fallback", "Commit")]
    sessions = run_stages(logs, tmp_path / "store").snapshot.session_table().sort("session_id")
    assert sessions.select("model", "switched").rows() == [("wren-1", True), ("heron-2", False)]


def test_queries_see_each_events_place_tool_and_subagent(tmp_path):
    call, result = ran("t", "Found", tool="Task", detail={"agentId": "x"})
    call["message"]["content"][0]["input"] = {"subagent_type": "Explore"}
    main = [said("Go", cwd="/home/ada/shop/.claude/worktrees/fix", version="2.1.9"), call, result]
    main += [*ran("e", "No match", tool="Edit", failed=True), said("Wrong file")]
    side = [reply("Looking", "side", isSidechain=True, agentId="x")]
    logs = [write(tmp_path / "s.jsonl", main), write(tmp_path / "agent-x.jsonl", side)]
    snapshot = run_stages(logs, tmp_path / "store").snapshot
    for sql, rows in {
        "text FROM turns JOIN events USING (session_id, seq) ORDER BY seq": [("Go",), ("Wrong file",)],
        "name FROM events WHERE is_error": [("Edit",)],
        "subagent_name, parent_call_id FROM events WHERE text = 'Looking'": [("Explore", "t")],
        "project, harness_version FROM session_table": [("shop", "2.1.9")],
    }.items():
        assert query(snapshot, f"SELECT {sql}").rows() == rows


def test_a_check_names_subagents_whose_cost_is_in_no_input(tmp_path):
    main = [said("Go"), *(one for name in "xy" for one in ran(name, "Found", tool="Task", detail={"agentId": name}))]
    write(tmp_path / "logs" / "s.jsonl", main)
    said_after = []
    for name in "xy":
        write(tmp_path / "logs" / f"agent-{name}.jsonl", [reply("Hm", f"m{name}", isSidechain=True, agentId=name)])
        checks = run_stages([tmp_path / "logs"], tmp_path / "store").snapshot.table("checks")
        said_after.append([text.partition(" whose")[0] for text in checks.filter(check="missing_subagents")["message"]])
    assert said_after == [["1 session started 1 subagent"], []]


def test_a_label_follows_its_words_when_more_events_come_before_it(tmp_path):
    lines = [said("Go"), reply("One", "m1"), said("ok"), reply("Two", "m2"), said("ok")]
    log = write(tmp_path / "s.jsonl", lines)
    (tmp_path / "labels.csv").write_text("session_id,seq,agent_said,user_replied,label\ns,3,Two,ok,complaint\n")
    report = run_stages([log], tmp_path / "store", Config(labels=tmp_path / "labels.csv"))
    assert query(report.snapshot, "SELECT seq FROM turns WHERE label = 'complaint'").item() == 5
