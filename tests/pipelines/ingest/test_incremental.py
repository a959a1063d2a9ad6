import gzip
import json
import shutil

import pytest

from tautrace.pipelines.config import Config
from tautrace.pipelines.ingest import rewrite
from tautrace.pipelines.io.errors import TautraceError
from tautrace.pipelines.sessions.events import transcript_of
from tautrace.pipelines.store.snapshot import list_runs, open_snapshot
from tests.support import assert_same_results, run_stages, table_of, traffic, write_log


def as_bytes(events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def stored_rows(report):
    return sum(batch.rows for batch in report.snapshot.manifest.batches)


@pytest.mark.parametrize("seq", [True, False])
def test_nights_of_growing_rotating_and_redelivered_logs_equal_one_run(tmp_path, seq):
    events = traffic(60, seq=seq)
    late = [event for event in events if event["type"] == "feedback"][:10]
    content = as_bytes(event for event in events if event not in late)
    logs, store = tmp_path / "logs", tmp_path / "store"
    logs.mkdir()
    live, midnight = logs / "agent.jsonl", content.index(b"\n", len(content) // 2) + 1

    live.write_bytes(content[:5001])  # caught in the middle of a line
    assert run_stages([logs], store).snapshot.table("rejects").height == 1
    live.write_bytes(content[: midnight - 2000])
    run_stages([logs], store)
    (logs / "agent.1.jsonl.gz").write_bytes(gzip.compress(content[:midnight]))  # grew, then was rotated
    live.write_bytes(content[midnight:])
    run_stages([logs], store)
    shutil.copy(live, logs / "again.jsonl")
    (logs / "agent.1.jsonl.gz").rename(logs / "agent.2.jsonl.gz")
    assert run_stages([logs], store).sessions_scored == 0
    write_log(logs / "feedback.jsonl", late)
    last = run_stages([logs], store)

    assert last.sessions_scored == 10
    assert stored_rows(last) == len(events)
    assert last.snapshot.table("rejects").is_empty()
    assert_same_results(
        last.snapshot, run_stages([write_log(tmp_path / "all.jsonl", events)], tmp_path / "once").snapshot
    )
    assert_same_results(last.snapshot, run_stages([logs], tmp_path / "folder").snapshot)


def test_a_night_with_nothing_new_publishes_nothing(tmp_path):
    log = write_log(tmp_path / "log.jsonl", traffic(5))
    first, second = run_stages([log], tmp_path / "store"), run_stages([log], tmp_path / "store")
    assert (second.published, second.snapshot.run_id) == (False, first.snapshot.run_id)


def test_what_was_learned_outlives_the_logs_and_is_rescored_without_them(tmp_path):
    old = write_log(tmp_path / "logs" / "old.jsonl", traffic(5))
    run_stages([old.parent], tmp_path / "store")
    old.unlink()
    write_log(old.parent / "new.jsonl", traffic(2, start=5))
    assert run_stages([old.parent], tmp_path / "store").snapshot.manifest.counts.sessions == 7
    shutil.rmtree(old.parent)
    rule = {"name": "lists", "better": "higher", "tool": "bash", "pattern": "^.*ls "}
    rescored = run_stages([], tmp_path / "store", Config(signals={"rules": [rule]}))
    assert table_of(rescored.snapshot, "scores").filter(signal="lists")["total"].to_list() == [1.0] * 7


def test_feedback_that_comes_before_its_session_waits_for_it(tmp_path):
    *session, feedback = traffic(1, start=9)
    early = run_stages([write_log(tmp_path / "a.jsonl", [*traffic(2), feedback])], tmp_path / "store").snapshot
    assert early.manifest.counts.sessions == 2
    assert "unmatched_events" in early.table("checks")["check"]
    joined = run_stages([write_log(tmp_path / "b.jsonl", session)], tmp_path / "store").snapshot
    assert table_of(joined, "scores").filter(session_id="s0009", signal="confirmed_success")["units"].to_list() == [1]
    assert "unmatched_events" not in joined.table("checks")["check"]


def test_a_mended_file_loses_its_rejects_and_a_copied_one_does_not_double_them(tmp_path):
    logs, content = tmp_path / "logs", as_bytes(traffic(3))
    logs.mkdir()
    for name in ("a.jsonl", "b.jsonl"):
        (logs / name).write_bytes(content + b"oops\n")
    assert run_stages([logs], tmp_path / "store").snapshot.table("rejects")["line"].to_list() == [25]
    for name in ("a.jsonl", "b.jsonl"):
        (logs / name).write_bytes(content)
    assert run_stages([logs], tmp_path / "store").snapshot.table("rejects").is_empty()


def test_set_stays_with_its_files_and_can_be_corrected(tmp_path):
    def prompts(report):
        return table_of(report.snapshot, "sessions")["arm:prompt"].to_list()

    first, second = (write_log(tmp_path / "logs" / f"{n}.jsonl", traffic(1, start=n)) for n in range(2))
    run_stages([first], tmp_path / "store", set_arms={"prompt": "v1"})
    assert prompts(run_stages([second], tmp_path / "store", set_arms={"prompt": "v2"})) == ["v1", "v2"]
    first.rename(first.with_name("renamed.jsonl"))
    assert prompts(run_stages([first.parent], tmp_path / "store")) == ["v1", "v2"]
    assert prompts(run_stages([second], tmp_path / "store", set_arms={"prompt": "v3"})) == ["v1", "v2"]
    assert prompts(run_stages([second], tmp_path / "store", set_arms={"prompt": "v3"}, relabel=True)) == ["v1", "v3"]


def test_small_files_are_compacted_and_old_snapshots_expire(tmp_path, monkeypatch):
    monkeypatch.setattr(rewrite, "MOST_SMALL_FILES", 2)
    monkeypatch.setattr(rewrite, "_LARGEST_SHARE", 1 / 2)
    store = tmp_path / "store"
    for night in range(6):
        write_log(tmp_path / "logs" / f"{night}.jsonl", traffic(4, start=4 * night))
        snapshot = run_stages([tmp_path / "logs"], store, Config(keep_snapshots=2)).snapshot
    assert max(len(snapshot.manifest.batches), len(snapshot.manifest.parts)) <= 2
    assert sorted(path.name for path in (store / "snapshots").iterdir()) == sorted(list_runs(store))
    assert [table_of(open_snapshot(store, run), "turns").height for run in list_runs(store)] == [48, 40]
    listed = {path for run in list_runs(store) for path in open_snapshot(store, run).event_files()}
    assert set((store / "batches").iterdir()) == listed
    assert_same_results(snapshot, run_stages([tmp_path / "logs"], tmp_path / "once").snapshot)


def test_no_readable_input_leaves_the_snapshot_standing(tmp_path):
    standing = run_stages([write_log(tmp_path / "log.jsonl", traffic(2))], tmp_path / "store").snapshot.run_id
    (tmp_path / "notes.txt").write_text("nothing here")
    with pytest.raises(TautraceError, match="Nothing to read"):
        run_stages([tmp_path / "notes.txt"], tmp_path / "store")
    assert list_runs(tmp_path / "store") == [standing]


def test_a_store_inside_the_log_folder_is_not_read_as_logs(tmp_path):
    write_log(tmp_path / "log.jsonl", traffic(2))
    run_stages([tmp_path], tmp_path / "store")
    assert not run_stages([tmp_path], tmp_path / "store").published


@pytest.mark.parametrize("moved", ["agent/trajectory.json", "result.json"])
@pytest.mark.parametrize("change", ["arrives late", "is deleted", "is compressed"])
def test_a_harbor_trial_is_one_whole_session_however_its_files_come_and_go(corpus, tmp_path, moved, change):
    trial = min((corpus / "atif" / "milo-bench").glob("trajectories/*/*/run_1"))
    logs = shutil.copytree(trial, tmp_path / "logs" / "task" / "model" / "run_1", copy_function=shutil.copyfile)
    whole = run_stages([logs], tmp_path / "once").snapshot
    content = (logs / moved).read_bytes()
    if change == "arrives late":
        (logs / moved).unlink()
    run_stages([logs], tmp_path / "store")
    if change == "arrives late":
        (logs / moved).write_bytes(content)
    else:
        (logs / moved).unlink()
    if change == "is compressed":
        (logs / f"{moved}.gz").write_bytes(gzip.compress(content))
    assert_same_results(run_stages([logs], tmp_path / "store").snapshot, whole)


def test_a_table_overwritten_with_the_next_days_rows_keeps_the_first_days(tmp_path):
    for row in ("assistant,s,1,0.05", "assistant,s,2,0.01"):
        (tmp_path / "events.csv").write_text(f"type,session_id,seq,cost_usd\n{row}\n" + "\n" * int(row[-1]))
        report = run_stages([tmp_path / "events.csv"], tmp_path / "store")
    assert table_of(report.snapshot, "sessions")["cost_usd"].to_list() == pytest.approx([0.06])


def test_a_moved_file_takes_the_arm_of_its_new_path_or_set(tmp_path):
    config = Config(mapping={"components": {"prompt": {"path": r"/prompt-(v\d)/"}}})
    log = write_log(tmp_path / "prompt-v1" / "log.jsonl", traffic(1))
    run_stages([log], tmp_path / "store", config)
    moved = log.parent.rename(tmp_path / "prompt-v2")
    assert table_of(run_stages([moved], tmp_path / "store", config).snapshot, "sessions")["arm:prompt"].item() == "v2"
    report = run_stages([moved.rename(tmp_path / "last")], tmp_path / "store", set_arms={"harness": "new"})
    assert table_of(report.snapshot, "sessions")["arm:harness"].item() == "new"


def test_rotated_files_without_times_go_oldest_first(tmp_path):
    for text, name in enumerate(("app.jsonl.10", "app.jsonl.2", "app.jsonl")):
        write_log(tmp_path / "logs" / name, [{"type": "assistant", "session_id": "s", "text": str(text)}])
    transcript = transcript_of(run_stages([tmp_path / "logs"], tmp_path / "store").snapshot, "s")
    assert transcript["text"].to_list() == ["0", "1", "2"]
