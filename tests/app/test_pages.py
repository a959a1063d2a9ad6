"""Every page on unusual stores and addresses, without a browser."""

import html
import re
import socket
import subprocess
import sys
from urllib.parse import parse_qsl

import pytest
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest

from tautrace.pipelines.cli.app import host_of
from tautrace.pipelines.config import Config
from tautrace.pipelines.io.errors import UsageError
from tautrace.pipelines.outputs.report import report
from tests.app import logs
from tests.support import tautrace

PAGES = ("leaderboard", "cost", "compare", "trends", "reliability", "sessions", "health")


@pytest.fixture(autouse=True)
def _no_search_for_components(monkeypatch):
    """Each AppTest would read the metadata of every installed package."""
    monkeypatch.setattr(BidiComponentManager, "discover_and_register_components", lambda *_, **__: None)


def _script(name, store, show_transcripts):
    from tautrace.app.main import draw

    draw(name, store, show_transcripts)


def app_of(snapshot, name, query=None, *, show_transcripts=True):
    app = AppTest.from_function(_script, args=(name, snapshot.folder.path, show_transcripts), default_timeout=300)
    app.query_params.update(query or {})
    main = sys.modules["__main__"]
    app.run()
    sys.modules["__main__"] = main  # Streamlit leaves its script there, and a spawned process would run it
    assert not app.exception, app.exception[0].stack_trace
    return app


def markup_of(*view, **options):
    return " ".join(element.proto.body for element in app_of(*view, **options).get("html"))


def text_of(*view, **options):
    markup = markup_of(*view, **options)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def _without(events, *fields):
    return [{key: value for key, value in event.items() if key not in fields} for event in events]


STORES = {
    "one arm": (lambda: logs.trial({"solo": 60}), "nothing to compare"),
    "70 arms": (logs.many_arms, "The first 15 of 70 arms are drawn."),
    "observational": (lambda: logs.trial({"a": 30, "b": 80}, randomised=False), "Ahead, but unproven"),
    "no times or costs": (lambda: _without(logs.trial({"a": 30, "b": 80}), "ts", "cost_usd"), "no price"),
    "nothing scored": (lambda: [e for e in logs.trial({"a": 3, "b": 8}, 9) if e["type"] != "feedback"], "not ranked"),
}


@pytest.mark.parametrize("kind", STORES)
def test_every_page_copes(kind, tmp_path):
    events, expected = STORES[kind]
    snapshot = logs.store_of(tmp_path, events())
    pages = {name: text_of(snapshot, name) for name in PAGES}
    assert expected in pages["leaderboard"]
    assert "These sessions hold nothing to score for:" in pages["leaderboard"]
    assert "Needs case_id" in pages["reliability"]
    for name, text in pages.items():
        assert not re.search(r"\b(None|nan|Start again)\b", text), name
        if kind == "observational" and name != "health":
            assert "Observational: an association" in text, name


@pytest.fixture(scope="module")
def two_arms(tmp_path_factory):
    events = logs.trial({"old": 50, "young": 75}, 400, costs={"old": 0.05, "young": 0.03})
    return logs.store_of(tmp_path_factory.mktemp("two"), events + logs.trial({"old": 50}, 1, first=-500))


def test_two_arms_lead_with_the_advice_and_the_whole_gap(two_arms):
    text = text_of(two_arms, "leaderboard", {"since": "2026-05-28"})
    assert re.search(r"Switch to young: it is clearly ahead\. young scores highest of 2 models, 2[45]\.\d points", text)
    assert "The model to ship young" in text
    assert "$0.03 a session 40% less than old" in text


def test_the_report_is_as_sure_as_the_card(two_arms, tmp_path):
    assert "How sure Clearly ahead" in text_of(two_arms, "leaderboard")
    assert "Switch to young: it is clearly ahead." in report(two_arms)
    # 30 sessions a side separate 90% from 20% on the board, but `compare` wants 50.
    early = logs.store_of(tmp_path, logs.trial({"old": 20, "young": 90}, 30))
    assert "How sure Too early to switch" in text_of(early, "leaderboard")
    assert "young is ahead, but that is not yet confirmed." in report(early)


def test_a_benchmark_counts_and_stamps_only_the_weights_that_it_shows_and_says_why_it_has_no_segments(tmp_path):
    events = []
    for number in range(12):
        said = [*logs.pressed(number % 3 > 0), {"type": "verdict", "passed": number % 4 > 0}]
        events += logs.session(number, "ab"[number % 2], said, case_id=f"case {number // 2}", context={"suite": "one"})
    store = logs.store_of(tmp_path, events)
    assert re.search(r"confirmed_success version \d+, weight 0.*verified_success version \d+, weight 1", report(store))
    assert "no two arms can be compared" in text_of(store, "leaderboard", {"weight.verified_success": "0"})
    assert "The comparison as a whole needs more data first." in text_of(store, "compare")


def test_a_segments_link_opens_its_sessions(two_arms):
    link = re.search(r'href="./sessions\?([^"]*segment=[^"]*)"><b>(\d+)</b>', markup_of(two_arms, "compare"))
    query = dict(parse_qsl(html.unescape(link[1])))
    text = text_of(two_arms, "sessions", query)
    assert f"There are {link[2]} sessions of young, in its comparison with old (plan: free)." in text
    assert "The link asks" not in text
    assert "has no segment plan: gone" in text_of(two_arms, "sessions", query | {"segment": '["plan", "gone"]'})


def test_the_cheapest_arm_depends_on_the_margin(tmp_path):
    events = logs.trial({"best": 80, "near": 76, "poor": 40}, costs={"best": 1, "near": 0.25, "poor": 0.01})
    snapshot = logs.store_of(tmp_path, events)
    text = text_of(snapshot, "cost", {"margin": "5"})
    assert "near may be within 5 points of the leader, and is cheaper: $0.25 a session, 75% less than best." in text
    assert "not yet certain" in text
    assert "best leads at $1.00 a session, but these data do not separate it from the cheaper near." in text_of(
        snapshot, "cost"
    )


def test_a_failed_check_is_in_plain_sight_and_nothing_is_recommended(tmp_path):
    events = logs.trial({"old": 50, "young": 90}, 400)
    lost = {
        e["session_id"]
        for e in events
        if e.get("components") == {"model": "young"} and int(e["session_id"][1:]) % 6 > 1
    }
    text = text_of(logs.store_of(tmp_path, [e for e in events if e["session_id"] not in lost]), "leaderboard")
    assert "The check sample_ratio failed." in text
    assert "to ship" not in text


@pytest.mark.parametrize(
    ("page", "query", "expected"),
    [
        ("leaderboard", {"since": "2031-01-01"}, "matches these filters"),
        ("reliability", {"since": "2031-01-01"}, "No attempt here"),
        ("leaderboard", {"since": "2026-06-02", "until": "2026-06-01"}, "is after the last"),
        ("leaderboard", {"since": "soon", "weight.confirmed_success": "nan", "component": "x"}, "Switch to young"),
        ("leaderboard", {"weight.confirmed_success": "0"}, "weight 0"),
        ("cost", {"in.colour": "red"}, "not a context key"),
        ("trends", {"in.plan": "gold"}, "matches these filters"),
        ("compare", {"a.model": "old", "b.model": "old"}, "two different arms"),
        ("sessions", {"session": "nobody"}, "no such session"),
        ("sessions", {"search": "(["}, "No session matches"),
        ("sessions", {"pair": "[1, 2]", "start": "1e99"}, "801 sessions"),
        ("sessions", {"pair": '[{"x": "a"}, {"x": "b"}]'}, "No session has a component"),
    ],
)
def test_an_odd_address_gets_a_plain_answer(two_arms, page, query, expected):
    assert expected in text_of(two_arms, page, query)


VIEWS_OF_TEXT = [("sessions", {"session": "s00003"}), ("reliability", {}), ("health", {})]


@pytest.mark.parametrize(("page", "query"), VIEWS_OF_TEXT)
def test_hidden_transcripts_show_no_log_text(awkward, page, query):
    assert logs.SECRET_WORDS in text_of(awkward, page, query)
    assert logs.SECRET_WORDS not in text_of(awkward, page, query, show_transcripts=False)


def test_a_search_cannot_probe_hidden_transcripts(awkward):
    assert "is in 60 sessions" in text_of(awkward, "sessions", {"search": "MARMALADE"})
    assert "No session matches" in text_of(awkward, "sessions", {"search": "MARMALADE"}, show_transcripts=False)


def test_the_stores_own_config_can_hide_transcripts(tmp_path):
    config = Config.model_validate({"app": {"show_transcripts": False}})
    snapshot = logs.store_of(tmp_path, logs.session(1, "a", logs.pressed(True, text=logs.SECRET_WORDS)), config)
    text = text_of(snapshot, "sessions", {"session": "s00001"})
    assert "The user pressed approve" in text and logs.SECRET_WORDS not in text


def test_trends_say_what_the_last_run_changed(tmp_path):
    logs.store_of(tmp_path, logs.trial({"a": 50, "b": 50}))
    snapshot = logs.store_of(tmp_path, logs.trial({"a": 50, "b": 50, "c": 95}, first=1000), name="later")
    text = text_of(snapshot, "trends")
    assert "the store has 300 sessions more" in text
    assert "c is now the clear leader" in text


def test_the_app_loads_no_heavy_library():
    heavy = "{'econml', 'sklearn', 'statsmodels', 'dagster', 'altair', 'pandas'}"
    code = f"import sys, tautrace.app.main; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


@pytest.mark.parametrize("given", ["agents.example.com", "Agents.example.com:8443", "https://agents.example.com/"])
def test_a_public_name_may_be_pasted_from_the_address_bar(given):
    assert host_of(given) == "agents.example.com"


@pytest.mark.parametrize("given", ["example.com/agents", "*", "https://", "["])
def test_a_public_name_that_could_not_work_is_refused(given):
    with pytest.raises(UsageError, match="one host name"):
        host_of(given)


def test_a_port_in_use_is_a_plain_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = tautrace("app", "--port", taken.getsockname()[1], cwd=tmp_path)
    assert result.returncode == 2
    assert "tautrace demo" in result.stderr and "is in use" in result.stderr and "Traceback" not in result.stderr


def test_a_cost_gap_that_could_be_chance_is_not_set_large(tmp_path):
    events = logs.trial({"old": 50, "young": 75}, costs={"old": 0.05, "young": 0.05})
    text = text_of(logs.store_of(tmp_path, events), "compare")
    assert "Their costs do not clearly differ" in text and "No clear gap" in text
