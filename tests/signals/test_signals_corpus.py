import polars as pl
import pytest

from tautrace.pipelines.sessions.events import read_logs
from tautrace.signals.builtin.hallucination import judge_calls
from tautrace.signals.settings import SignalSettings
from tautrace.signals.timeline.build import build_timeline

# The faulty calls that the folders' own SOURCE.md files tell of; a reply that could not be parsed has no name.
KNOWN_FAULTS = {
    "atif/harbor-golden": [None],
    "atif/milo-bench": ["str_replace"],
    "claude-code/claude-code-log": ["AskUserQuestion"],
    "mini-swe-agent/swebench-gemini-3-pro": [None, None],
}


def test_no_sound_call_in_the_corpus_is_called_a_hallucination(corpus):
    found, calls = {}, 0
    for source in corpus.glob("*/*/SOURCE.md"):
        folder = source.parent.relative_to(corpus)
        if folder.parts[0] in ("experiments", "feedback"):
            continue
        timeline = build_timeline(read_logs([source.parent])[0])
        judged = judge_calls(timeline, SignalSettings())
        calls += judged.height
        if names := timeline.join(judged.drop_nulls("fault"), on=["session", "index"], how="semi")["name"].to_list():
            found[folder.as_posix()] = names
    assert found == KNOWN_FAULTS
    assert calls > 19_000


def test_the_evidence_adds_up_to_each_arms_rate(corpus_snapshot):
    snapshot = corpus_snapshot("claude-code", "codex")
    arms = snapshot.session_table().select("session_id", arm="arm:model")
    units = snapshot.units(arms["session_id"].to_list()).join(arms, on="session_id")
    from_evidence = units.group_by("arm", "signal").agg(mean=pl.mean("score"), count=pl.len())
    published = snapshot.table("effects").filter(pl.col("units") > 0, component="model")
    both = published.join(from_evidence, on=["arm", "signal"], how="full")
    assert both.height > 20
    assert both["units"].to_list() == both["count"].to_list()
    assert both["rate"].to_list() == pytest.approx(both["mean"].to_list())
