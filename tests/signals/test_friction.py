import polars as pl
import pytest

from tests.signals.logs import agent, call, result, scored, shell, user

UNREAD = "<tool_use_error>The file has not been read. Read it before you change it.</tool_use_error>"


def incidents(*sessions):
    listed = scored(*sessions).facts.select("session_id", "friction").explode("friction", empty_as_null=False)
    return listed.drop_nulls().unnest("friction")


def failing(output, name="edit", **fields):
    return [call(name, **fields), result(output, is_error=True, **fields)]


def test_errors_that_differ_only_in_their_particulars_are_one_cause():
    alike = {
        "File not found": ["Error: File not found: /srv/a/b.py", r"File not found: C:\work\c.txt"],
        "Unknown skill": ["Unknown skill: commit", "Unknown skill: review-doc"],
        "Order … is already shipped": ["Order #W123 is already shipped.", "Order 'A-7' is already shipped. Ask again."],
        "Found … matches": ["Found 2 matches. Give more context.\nraise Error: x", "Found 31 matches."],
        "Invalid line range parameter": ["Invalid `line_range` parameter: [3, 1]"],
        "No match found, as … was not there": ["ERROR:\nNo match found, as `a\nb: c` was not there"],
        "Request failed with status (404)": ["Request failed with status 404"],
        "Request failed with status (429)": ["Request failed with status 429"],
    }
    found = incidents([user(), *(failing(text) for texts in alike.values() for text in texts)])
    assert found["wording"].to_list() == [wording for wording, texts in alike.items() for _ in texts]


def test_a_shell_failure_goes_by_its_program_and_its_most_telling_line():
    found = incidents(
        [
            user(),
            shell("cd app && ls x", "ls: cannot access 'x': No such file or directory", 2),
            shell("pwd; git status; ls y", "clean\nls: y: No such file or directory", 1),
            shell("A=1 uv run python x.py", "Traceback (most recent call last):\n  File 'x'\nKeyError: 'id'", 1),
            shell("cd app && git add z", "fatal: pathspec 'z' did not match any files", 128),
            shell("rg TODO", "zsh:1: command not found: rg", 127),
            shell("grep -q TODO x.py", "", 1),
            shell("pytest", "1 failed, 2 passed", 1),
        ]
    )
    assert found.select("tool", "wording").rows() == [
        *[("ls", "No such file or directory")] * 2,
        ("python", "KeyError"),
        ("git", "pathspec … did not match any files"),
        ("rg", "command not found"),
    ]
    assert found["lost:bash_success"].fill_null(0).to_list() == [1, 1, 1, 1, 0]


def test_a_failure_in_a_compound_command_is_not_put_on_the_wrong_program():
    trace = "Traceback (most recent call last):\n  File 'x'\nValueError: empty"
    cases = {
        ("printf 'a b' | vault put x | sed -n 1p", "error: store is sealed"): ("vault", "store is sealed"),
        ("cat > a.go <<'EOF'\nmain\nEOF\ngo run a.go", "./a.go:3:1: undefined: Foo"): ("go", "undefined name"),
        ("K=$(gh auth token)\ncurl -s x | python3 -c 'pass'", trace): ("python", "ValueError"),
        ("pnpm run build", "a.ts(1,2): error TS2304: Cannot find name 'x'."): ("tsc", "Cannot find name"),
        ("pnpm run build", "error: disk image is stale"): ("pnpm", "disk image is stale"),
        ("terraform init && helm up", "error: bad chart"): ("helm, terraform", "bad chart"),
        ("git init; terraform init; helm up", "error: bad chart"): ("bash", "bad chart"),
        ("make; git tag v1", "fatal: tag 'v1' already exists"): ("git", "tag … already exists"),
        ("rm -r x", "Hook guard denied the call"): ("bash", "Hook guard denied the call"),
    }
    found = incidents([user(), *(shell(command, output, 1) for command, output in cases)])
    assert found.select("tool", "wording").rows() == list(cases.values())


def test_a_cause_is_never_progress_data_or_a_mere_exit_status():
    progress = "".join(f"step {n} is under way\n" for n in range(8))
    cases = {
        (f"3 errors seen in a.md\n{progress}the lint hook failed (code 1)", 1): "the lint hook failed",
        ('{"errors":[{"message":"Field is gone"}],"data":null}', 1): "Field is gone",
        (
            'warning: no such host\nThe lock is held by us\nerror: script "x" exited with code 1',
            1,
        ): "The lock is held by us",
        ('Put "https://example.com/a": EOF', 1): "Put …: EOF",
        ("Debian GNU Linux", 1): "failed, with no error in the log",
        ("exit status 7", 7): "failed, with no error in the log (status 7)",
    }
    found = incidents([user(), *(shell("deploy", output, status) for output, status in cases)])
    assert found["wording"].to_list() == list(cases.values())


def test_failing_tests_and_a_quiet_look_for_a_file_are_no_incidents():
    tests = "error: expect(received).toBe(expected)\n(fail) adds [1ms]\n 2 pass\n 1 fail"
    assert incidents([user(), shell("bun test", tests, 1), shell("ls a 2>/dev/null", "", 2)]).is_empty()


def test_an_interrupt_goes_by_what_was_under_way_and_counts_once():
    stop, command = {"type": "interrupt"}, {"type": "system", "text": "<command-name>/review</command-name>"}
    found = incidents(
        [user(), shell("make", "aborted by user after 3s"), agent(None), stop, stop],
        [user(), call(), result(), agent(None), stop],
        [user(), agent("First I"), stop],
        [user(), agent(), command, stop],
    )
    assert found.select("kind", "tool", "reason").rows() == [
        ("interrupt", "make", "the user stopped the call as it ran"),
        ("interrupt", None, "the user stopped the agent between calls"),
        ("interrupt", None, "the user stopped the agent as it wrote"),
        ("interrupt", None, "the user stopped the agent before it answered"),
    ]


def test_spending_runs_until_the_tool_works_and_is_never_counted_twice():
    steps = [
        user(),
        agent(cost_usd=1.0),
        *failing(UNREAD),
        agent(cost_usd=2.0),
        *failing(UNREAD),
        agent(cost_usd=3.0),
        call("read"),
        result(),
        agent(cost_usd=1.0),
        call("edit"),
        result(),
        agent(cost_usd=3.0),
    ]
    found = incidents([step | {"ts": 10_000_000 * place} for place, step in enumerate(steps)])
    assert found.select("index", "calls", "seconds").rows() == [(2, 1, 30), (5, 2, 60)]
    assert found["cost_share"].to_list() == pytest.approx([0.2, 0.4])


def test_a_refusal_and_its_mark_are_one_act_and_a_plan_sent_back_loses_nothing():
    def refused(name, call_id):
        stop = {"type": "interrupt"}
        return [user(), agent(), *failing("Rejected by user", name, call_id=call_id), stop | {"call_id": call_id}, stop]

    found = incidents([*refused("write", "a"), *refused("ExitPlanMode", "b"), user(), call(), {"type": "interrupt"}])
    assert found.select("kind", "tool", pl.col("lost:uninterrupted").fill_null(0)).rows() == [
        ("refusal", "write", 1),
        ("refusal", "ExitPlanMode", 0),
        ("interrupt", "read_file", 1),
    ]


def test_a_loop_is_the_same_call_with_the_same_result_three_times_running():
    def tries(*outputs):
        return [user(), *([call("search"), result(output)] for output in outputs)]

    found = incidents(tries(*"aaaa"), tries(*"aa"), tries(*"aab"), [*tries(*"aa"), *tries("a")])
    assert found.select("session_id", "kind", "tool", "calls").rows() == [("s0", "loop", "search", 3)]


def test_complaints_go_by_what_they_followed():
    turns = [*failing("No."), agent("Hm."), user("complaint"), agent("Done. All tests pass."), user("correction")]
    for name in ("Edit", "TodoWrite"):
        turns += [call(name), result(), call(), result(), agent("Hm."), user("complaint")]
    found = incidents([user(), *turns, agent("Hm."), user("complaint")]).filter(kind="complaint")
    assert found.select("tool", "reason", "lost:no_steering").rows() == [
        (None, "complaint or correction after a failed call", 1),
        (None, "complaint or correction after a success claim", 1),
        (None, "complaint or correction after edits", 1),
        (None, "complaint or correction after reads or runs", 1),
        (None, "complaint or correction after a plain reply", 1),
    ]


def test_turns_are_the_agents():
    session = [user(), user(), agent(), user(queued=True), agent(), user(), call(), user()]
    assert scored(session, [agent()]).facts["agent_turns"].to_list() == [2, 1]
