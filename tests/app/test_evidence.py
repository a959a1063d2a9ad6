"""From a number or a search to the event behind it, and addresses that keep their meaning."""

import html
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from tautrace.app.queries.search import first_hits, sessions_with_text
from tests.app import logs
from tests.app.test_pages import _no_search_for_components, app_of, markup_of, text_of  # noqa: F401
from tests.support import run_stages, write_log

COMMAND = 'grep -r "a\\.b" C:\\Users\\zoë\necho done'
LONG_VALUE = "x" * 400 + "the very end"


def call(call_id, name="bash", output="ok", **more):
    more = {"call_id": call_id, **more}
    arguments = more.pop("arguments", {"command": "ls"})
    return [
        {"type": "tool_call", "name": name, "arguments": arguments, **more},
        {"type": "tool_result", "output": output, **more},
    ]


def coding_session():
    def says(subagent, text, **more):
        return {"type": "assistant", "text": text, "subagent": subagent, **more}

    return [
        {"type": "user", "text": "Mend the build."},
        *call("c1", arguments={"command": COMMAND, "file_path": "/src/a.py"}, output="\x1b[31mFAIL\x1b[0m test_one"),
        {"type": "tool_call", "name": "Task", "call_id": "t1", "arguments": "look left"},
        {"type": "tool_call", "name": "Task", "call_id": "t2", "arguments": "look right"},
        says("9f3a", "left one", subagent_name="Explore", parent_call_id="t1"),
        says("77be", "right one", subagent_name="Review", parent_call_id="t2"),
        says("9f3a", "left two"),
        says("c0de", "on my own"),
        says("77be", "right two"),
        {"type": "user", "text": "Also the docs.", "queued": True},
        *call("c2", "Write"),
        {"type": "interrupt", "call_id": "c2"},
        {"type": "assistant", "text": "Trying another way."},
        {"type": "interrupt"},
    ]


def attempt(number, arm, case, passed, cost):
    step = {"type": "step", "step": 1, "truth": ["leak"], "diagnosed": ["leak"] * passed, "harm": True, "cost": 4}
    verdict = {"initial_state": {"v": "old"}, "expected_state": {"v": "new"}, "baseline_cost": 10, "oracle_cost": 2}
    events = [
        {"type": "user", "text": "Close the ticket."},
        *call("w", "update"),
        step,
        {"type": "step", "step": 2, "truth": [], "diagnosed": [], "cost": 0},
        {"type": "assistant", "text": "The ticket is resolved.", "cost_usd": cost},
        {"type": "end", "reason": "finished"},
        {"type": "verdict", "final_state": {"v": "new" if passed else LONG_VALUE}, **verdict},
    ]
    return logs.session(number, arm, events, case_id=case, write_tools=["update"])


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """`old` has a benchmark beside its trial: it passes one case twice and another once, at $0.30 an attempt."""
    events = logs.trial({"old": 50, "young": 75}, 60) + logs.trial({"late": 60, "old": 50}, 30, first=1000)
    events += logs.session(500, "old", coding_session())
    for place, (case, passed) in enumerate([("a", True), ("a", True), ("b", True), ("b", False)]):
        events += attempt(600 + place, "old", case, passed, 0.3)
    return logs.store_of(tmp_path_factory.mktemp("evidence"), events)


def links(markup):
    """Each link's words, with its parameters."""
    found = re.findall(r'<a[^>]* href="([^"]*)"[^>]*>(.*?)</a>', markup, re.DOTALL)
    return [
        (re.sub(r"<[^>]+>", " ", words).split(), dict(parse_qsl(urlsplit(html.unescape(to)).query)))
        for to, words in found
    ]


def focused(store, query):
    (entry,) = re.findall(r'<article class="[^"]*focused.*?</article>', markup_of(store, "sessions", query), re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", entry)).split())


@pytest.mark.parametrize(
    "words",
    ['"a\\.b"', "C:\\Users\\ZOË", "zoë echo done", "file_path: /src/a.py", "FAIL test_one", "right two", "Write"],
)
def test_text_is_found_as_it_is_shown(store, words):
    found = sessions_with_text(store, words)
    assert found.to_list() == ["s00500"]
    assert words.lower() in first_hits(store, found, words)["s00500"].excerpt.lower()


@pytest.mark.parametrize("words", ["command", "necho", '\\"a', "31m"])
def test_what_is_not_shown_is_not_found(store, words):
    assert sessions_with_text(store, words).is_empty()


def test_a_hit_opens_in_its_context(store):
    (query,) = [to for _, to in links(markup_of(store, "sessions", {"search": "test_one"})) if "session" in to]
    assert re.search("Match 1 of 1.*FAIL test_one", focused(store, query))
    assert "Mend the build." in text_of(store, "sessions", query)


def test_an_id_opens_the_whole_transcript(store):
    (query,) = [to for _, to in links(markup_of(store, "sessions", {"search": "s00500"})) if "session" in to]
    text = text_of(store, "sessions", query)
    assert "Mend the build." in text and "The link asks" not in text and "is not in" not in text


def test_a_search_keeps_an_arms_benchmark(store):
    assert "is in 4 sessions of old" in text_of(store, "sessions", {"arm": "old", "search": "ticket"})


def test_subagents_fold_into_their_calls_and_interrupts_are_named(store):
    text = text_of(store, "sessions", {"session": "s00500"})
    order = ("look left", "Subagent Explore · 2 events", "left one", "left two", "look right", "Subagent Review")
    order += ("right one", "right two", "Subagent 1", "on my own", "typed while the agent worked")
    order += ("declined by the user", "The user refused call #12, to Write", "The user stopped the agent")
    assert re.search(".*".join(order), text) and "9f3a" not in text
    assert "Explore" not in text_of(store, "sessions", {"session": "s00500"}, show_transcripts=False)
    inside = markup_of(store, "sessions", {"session": "s00500", "event": "8"})
    assert re.search(r'<details class="subagent" open="">.*left one.*focused.*left two', inside, re.DOTALL)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"measure": "false_claim"}, "but the check failed.*The ticket is resolved."),
        ({"measure": "wrong_value"}, "differs from the expected.*Verdict: failed.*the very end"),
        ({"measure": "detection_rate"}, "A problem is first present.*Step 1"),
        ({"signal": "verified_success"}, "scored lowest here.*Verdict: failed"),
        ({"event": "3"}, "update"),  # a result is shown with its call
    ],
)
def test_a_transcript_opens_at_what_the_number_was_about(store, query, expected):
    assert re.search(expected, focused(store, {"session": "s00603", **query}))


def test_each_figure_of_reliability_opens_a_page_about_itself(store):
    found = {
        to.get("measure"): (words[0], to)
        for words, to in links(markup_of(store, "reliability"))
        if "case" not in to and "session" not in to
    }
    # Half of the cases always pass, and three attempts in four; $1.20 in all; a cost of 4 between 10 and 2.
    worked = {"retention": "66.7%", "cost_per_success": "$0.40", "cost_per_dependable_case": "$1.20", "skill": "0.75"}
    for measure, value in (worked | {"always": "1", "detection_rate": "75.0%", "false_claim": "100.0%"}).items():
        shown, query = found[measure]
        assert shown.startswith(value)
        assert shown in re.search("<h1.*?</h1>", markup_of(store, "sessions", query))[0], measure


@pytest.mark.parametrize(
    ("page", "query", "expected"),
    [
        ("compare", {"a.model": "yuong"}, "a.model=yuong , but there is no such choice"),
        ("compare", {"a.model": "late", "until": "2026-05-30"}, "late has no session"),
        ("sessions", {"arm": "odl"}, "arm=odl , but"),
        ("leaderboard", {"sinse": "2026-06-01", "since": "soon"}, "that is no day.*no such setting"),
        ("leaderboard", {"weight.prase": "0"}, "no such signal"),
        ("sessions", {"session": "s00500", "event": "999"}, "no such event"),
    ],
)
def test_a_link_that_cannot_be_honoured_says_so(store, page, query, expected):
    assert re.search(expected, text_of(store, page, query))


def test_a_new_snapshot_does_not_write_its_old_last_day_into_the_address(tmp_path):
    app = app_of(logs.store_of(tmp_path, logs.trial({"a": 50}, 200)), "sessions")
    day, key = app.date_input[1].value, app.date_input[1].key
    logs.store_of(tmp_path, logs.trial({"a": 50}, 5, first=1000), name="later")
    app.run()
    assert app.date_input[1].value > day and app.date_input[1].key != key
    assert not app.query_params


def test_data_health_gives_every_cause_and_names_skipped_files(tmp_path):

    log = write_log(tmp_path / "logs" / "a.jsonl", logs.trial({"a": 50}, 200))
    log.write_text(log.read_text() + "{broken\n" * 60 + '{"type": "user", "session_id": "s00001"}\n')
    (tmp_path / "logs" / "settings.json").write_text('{"colour": "red"}')
    snapshot = run_stages([tmp_path / "logs"], tmp_path / "store").snapshot
    text = text_of(snapshot, "health")
    assert "settings.json" in text and "line 861" in text and text.count("{broken") < 10


def test_each_period_of_a_trend_opens_the_sessions_that_it_counts(store):
    periods = [(words, to) for words, to in links(markup_of(store, "trends")) if "period" in to]
    counts = {(row["arm"], str(row["period"])): row["sessions"] for row in store.table("trends").to_dicts()}
    assert periods
    for _, query in periods:
        assert f" {counts[query['arm'], query['period'][:10]]} session" in text_of(store, "sessions", query)


def test_real_logs_do_not_hide_that_a_store_holds_simulated_ones(tmp_path):

    run_stages([write_log(tmp_path / "a.jsonl", logs.trial({"a": 50}, 3))], tmp_path / "store", simulated=True)
    snapshot = logs.store_of(tmp_path, logs.trial({"a": 50}, 3, first=10))
    assert "Simulated data" in text_of(snapshot, "sessions")


def test_a_complaint_opens_at_the_reply_and_is_called_a_guess(tmp_path):
    said = [("user", "Mend the build."), ("assistant", "Done."), ("user", "No, that is wrong, it is still broken.")]
    store = logs.store_of(tmp_path, logs.session(1, "old", [{"type": who, "text": text} for who, text in said]))
    assert re.search("still broken.*That is a guess", focused(store, {"session": "s00001", "signal": "no_steering"}))
