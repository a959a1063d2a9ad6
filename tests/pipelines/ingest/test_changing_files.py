"""Files as ordinary life leaves them, each with what the store must then hold."""

import json
import os
import shutil

import polars as pl
import pytest

from benchmarks.sample_logs import per_job, per_session, traces
from benchmarks.sample_logs.scripts import MODEL, script
from tautrace.pipelines.config import Config
from tautrace.pipelines.ingest import known
from tautrace.pipelines.io import files
from tautrace.pipelines.io.errors import TautraceError, UsageError
from tautrace.pipelines.orchestration.forget import forget
from tautrace.pipelines.sessions.events import read_logs, transcript_of
from tautrace.pipelines.store.snapshot import Snapshot, list_runs, open_snapshot
from tests.pipelines.ingest.histories import held, night, stored_rows
from tests.support import run_stages, traffic, write_log


@pytest.fixture
def logs(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def save(logs, made, old="", new=""):
    for name, log in made.items():
        text = "".join(json.dumps(value) + "\n" for value in (log if name.endswith("l") else [log]))
        (logs / name).write_text(text.replace(old, new))


def task(number, model, cost=1.0):
    events = [
        {"type": "session", "components": {"model": model} if model else None},
        {"type": "user", "text": f"Task {number}."},
        {"type": "assistant", "text": f"Done for {cost}.", "cost_usd": cost},
    ]
    return [{"session_id": f"task-{number}", **event} for event in events]


@pytest.mark.parametrize(("folder", "key"), [("mini-swe-agent", "messages"), ("swe-agent", "trajectory")])
def test_trajectories_saved_while_they_ran_count_once(corpus, logs, store, folder, key):
    paths = sorted((corpus / folder).rglob("*.traj*"))[:3]
    for place, path in enumerate(paths):
        document = json.loads(path.read_text())
        cut = {**document, key: document[key][:4], "info": {}} if type(document) is dict else document[:4]
        (logs / f"{place}.traj").write_text(json.dumps(cut))
    assert night(logs, store).state.scored.height == 3
    for place, path in enumerate(paths):
        shutil.copyfile(path, logs / f"{place}.traj")
    assert held(night(logs, store), "session_id", "events") == held(
        night(logs, store / "clean"), "session_id", "events"
    )


def test_another_run_of_the_task_saved_under_the_same_name_is_another_session(logs, store):
    for old, new in (("", ""), ("The offset is lost", "It is the zone")):
        save(logs, per_session.mini_swe_agent(script(0, 4, 1)), old, new)
        run = night(logs, store)
    assert run.state.scored.height == 2
    assert run.warnings == ["The changed files no longer hold 1 session, which the store keeps."]


def test_a_forgotten_session_stays_out_when_its_id_changes(logs, store):
    save(logs, traces.chat([script(0, 2, 1), script(1, 3, 1)]))
    gone = run_stages([logs], store).snapshot.session_table().filter(tool_calls=2)["session_id"].item()
    forget(store, sessions=[gone])
    save(logs, traces.chat([script(0, 5, 1), script(1, 3, 1)]))
    assert held(night(logs, store), "tool_calls") == [(3,)]


def test_a_corrected_model_replaces_the_old_name_in_chat_lines_and_langfuse(logs, store):
    def chat(case, model):
        said = [{"role": "user", "content": f"Add {case} and 2."}, {"role": "assistant", "content": str(case + 2)}]
        return {"model": model, "messages": said}

    for model in ("wrong", "right"):
        write_log(logs / "chats.jsonl", [chat(case, model) for case in range(10)])
        save(logs, traces.langfuse([script(0, 2, 1)]), MODEL, model)
        run = night(logs, store)
    assert held(run, "arm:model") == [("right",)] * 11


def test_a_file_that_was_cut_off_one_night_comes_back_regraded(logs, store):
    made = per_job.tau2_bench([script(case, 2, 1) for case in range(3)])
    for reward in (0.0, None, 1.0):
        for simulation in made["results.json"]["simulations"]:
            simulation["reward_info"]["reward"] = reward
        (logs / "results.json").write_text(json.dumps(made["results.json"])[: 400 if reward is None else None])
        run = night(logs, store)
    assert (held(run, "total:verified_success"), run.state.rejected.height) == ([(1.0,)] * 3, 0)


def test_a_vote_that_is_cleared_no_longer_counts_and_an_omitted_one_stays(logs, store):
    write_log(logs / "log.jsonl", [event for number in range(3) for event in task(number, "north")])
    for rows in ("task-0,up\ntask-1,up\ntask-2,up\n", "task-0,\ntask-1,down\n"):
        (logs / "votes.csv").write_text("session_id,feedback\n" + rows)
        run = night(logs, store)
    assert held(run, "session_id", "total:confirmed_success") == [("task-0", None), ("task-1", 0), ("task-2", 1)]


def test_a_native_log_is_replaced_by_its_new_export_but_not_by_late_feedback(logs, store):
    events, log = task(0, "north"), logs / "log.jsonl"
    night(write_log(log, events), store)
    events[2]["model"] = "north"
    assert held(night(write_log(log, events), store), "events") == [(3,)]
    late = {"type": "feedback", "session_id": "task-0", "value": "approve"}
    assert held(night(write_log(log, [late]), store), "events", "total:confirmed_success") == [(4, 1)]


def test_an_edit_to_a_last_line_without_a_newline_is_seen(logs, store):
    for value in ("disapprove", "approve"):
        events = [*task(0, "north"), {"type": "feedback", "session_id": "task-0", "value": value}]
        (logs / "log.jsonl").write_text("\n".join(map(json.dumps, events)))
        run = night(logs, store)
    assert held(run, "events", "total:confirmed_success") == [(4, 1)]


def test_an_edit_wins_over_the_backup_that_the_editor_left(logs, store):
    log = write_log(logs / "log.jsonl", traffic(1, seq=False))
    night(logs, store)
    log.write_text(log.rename(logs / "log.jsonl.bak").read_text().replace("Done.", "Ok."))
    assert held(night(logs, store), "events") == [(8,)]


def test_a_log_that_only_grew_is_read_from_where_it_was_left(logs, store):
    night(write_log(logs / "log.jsonl", traffic(3)), store)
    assert night(write_log(logs / "log.jsonl", traffic(4)), store).events_read == 8


@pytest.mark.parametrize("seq", [True, False])
def test_an_id_that_clashes_between_arms_is_two_sessions(logs, store, seq):
    def log(model, count):
        events = [event for number in range(count) for event in task(number, model)]
        return [{**event, "seq": place % 3} for place, event in enumerate(events)] if seq else events

    night(write_log(logs / "north" / "log.jsonl", log("north", 2)), store)
    write_log(logs / "south" / "log.jsonl", log("south", 1))
    write_log(logs / "north" / "again.jsonl", log("north", 1))
    night(logs, store)
    write_log(logs / "south" / "log.jsonl", log("south", 2))
    write_log(logs / "south" / "votes.jsonl", [{"type": "feedback", "session_id": "task-0", "value": "approve"}])
    assert held(night(logs, store), "session_id", "arm:model", "events") == [
        ("task-0@north", "north", 3),
        ("task-0@south", "south", 4),
        ("task-1@north", "north", 3),
        ("task-1@south", "south", 3),
    ]


def runs_of(model, count, style):
    events = [{**event, "seq": seq} for number in range(count) for seq, event in enumerate(task(number, model))]
    if style == "models":
        return [{**event, "components": None, "model": model} for event in events]
    return [{**event, "seq": None} for event in events] if style == "headers" else events


@pytest.mark.parametrize("style", ["seq", "headers", "models"])
def test_an_id_that_clashes_within_one_file_is_two_sessions(logs, store, style):
    north, south = runs_of("north", 2, style), runs_of("south", 2, style)
    vote = {"type": "feedback", "session_id": "task-1", "value": "approve"}
    both = [(f"task-{number}@{arm}", arm, 3) for number in range(2) for arm in ("north", "south")]
    for lines in (north, north + south[:4], north + south):
        grown = night(write_log(logs / "log.jsonl", lines), store)
    for run in (grown, night(logs, store / "clean")):
        assert held(run, "session_id", "model" if style == "models" else "arm:model", "events") == both
    run = night(write_log(logs / "log.jsonl", [*south, *north, vote]), store)
    assert held(run, "session_id", "events") == [(name, 3 + (name == "task-1@north")) for name, *_ in both]


def test_chats_in_one_file_are_told_from_a_chat_that_changes_its_model(logs, store):
    def chat(name, model, *said):
        messages = [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(said)]
        return {"session_id": name, "model": model, "messages": messages}

    lines = [chat("twice", "north", "Add 1 and 2.", "3"), chat("once", "north", "Add 1 and 2.", "3")]
    lines += [chat("twice", "south", "Add 1 and 2.", "4"), chat("once", "south", "Add 1 and 2.", "3", "And 4?", "7")]
    run = night(write_log(logs / "chats.jsonl", lines), store)
    assert held(run, "session_id", "user_turns") == [("once", 2), ("twice@north", 1), ("twice@south", 1)]


def test_arms_are_told_apart_in_a_store_that_keeps_no_text(logs, store):
    more = [{**event, "text": "Now the rest."} for event in task(1, "south")]
    write_log(logs / "log.jsonl", task(0, "north") + task(0, "south") + task(1, "north") + more)
    for model in ("north", "south"):
        said = [{"role": "user", "content": "Add 1 and 2."}, {"role": "assistant", "content": f"{model} says 3."}]
        write_log(logs / f"{model}.jsonl", [{"session_id": "chat-0", "model": model, "messages": said}])
    config = Config(privacy={"keep_text": False})
    night(logs, store, config)
    write_log(logs / "votes.jsonl", [{"type": "feedback", "session_id": "task-1", "value": "approve"}])
    names = [name for (name,) in held(night(logs, store, config), "session_id")]
    assert names == ["chat-0@north", "chat-0@south", "task-0@north", "task-0@south", "task-1"]


def test_a_session_that_is_given_another_arm_midway_stays_one(logs, store):
    more = [{**event, "text": "Now the rest."} for event in task(0, "south")]
    numbered = [{**event, "session_id": "task-1", "seq": seq} for seq, event in enumerate(task(0, "north") * 2)]
    numbered[3]["components"] = {"model": "south"}
    run = night(write_log(logs / "log.jsonl", task(0, "north") + more + numbered), store)
    assert held(run, "session_id", "events") == [("task-0", 6), ("task-1", 6)]


def test_arms_that_cannot_be_told_apart_in_one_file_are_named(logs, store):
    at_once = zip(runs_of("north", 3, "headers"), runs_of("south", 3, "headers"), strict=True)
    write_log(logs / "log.jsonl", [event for pair in at_once for event in pair])
    (logs / "grades.csv").write_text("session_id,components.model,passed\ntask-0,north,yes\ntask-0,south,no\n")
    snapshot = run_stages([logs], store).snapshot
    assert "its own id" in snapshot.table("checks").filter(check="two_arms", status="warn")["message"].item()
    assert snapshot.table("rejects").filter(pl.col("reason").str.contains("different arms"))["line"].to_list() == [2, 3]


def test_clashes_are_seen_in_arms_from_set_and_in_chats_and_traces(logs, store):
    for cost, prompt in enumerate(("v1", "v2")):
        write_log(logs / f"{prompt}.jsonl", task(0, None, cost))
        run = night(logs / f"{prompt}.jsonl", store, set_arms={"prompt": prompt})
    assert held(run, "session_id") == [("task-0@v1",), ("task-0@v2",)]
    for case, model in enumerate(("north", "south")):
        said = [{"role": "user", "content": "Add 1 and 2."}, {"role": "assistant", "content": f"{model} says 3."}]
        write_log(logs / f"{model}.jsonl", [{"session_id": "chat-0", "model": model, "messages": said}])
        made = script(case, 2, 1)
        text = json.dumps(traces.otel([made])["traces.jsonl"][0]).replace(made.id, "trace-0").replace(MODEL, model)
        (logs / f"{model}.json").write_text(text.replace(f"({case})", ""))
    names = {name for name, *_ in held(night(logs, store), "session_id")}
    assert names >= {"chat-0@north", "chat-0@south", "trace-0@north", "trace-0@south"}


def test_trajectories_of_two_arms_under_one_random_id_are_not_copies(logs, store):
    made = script(0, 2, 1)
    text = next(json.dumps(one) for one in per_session.atif(made).values() if "steps" in one)
    (logs / "north.json").write_text(text.replace(MODEL, "north"))
    (logs / "south.json").write_text(text.replace(MODEL, "south").replace("The offset", "The zone"))
    assert held(night(logs, store), "arm:model") == [("north",), ("south",)]
    (logs / "south.json").write_text(text.replace(MODEL, "south"))
    assert night(logs, store / "renamed").state.scored.height == 1


def test_discarded_attempts_are_read_only_without_the_final_output(logs, store):
    attempts = write_log(logs / "output.critic_attempt_1.jsonl", task(0, "north"))
    write_log(logs / "output.jsonl", task(1, "north"))
    assert held(night(logs, store), "session_id") == [("task-1",)]
    assert held(night(attempts, store / "attempts"), "session_id") == [("task-0",)]


def test_what_lies_beside_other_things_is_private_too(logs):
    logs.chmod(0o755)
    night(write_log(logs / "log.jsonl", task(0, "north")), logs)
    assert (logs / "salt").stat().st_mode & 0o077 == 0


def test_both_forgotten_arms_of_a_clash_stay_out(logs, store):
    for model in ("north", "south"):
        write_log(logs / f"{model}.jsonl", task(0, model))
    write_log(logs / "other.jsonl", task(1, "north"))
    run_stages([logs], store)
    forget(store, sessions=["task-0@north", "task-0@south"])
    write_log(logs / "north.jsonl", task(0, "north", 2.0))
    assert held(night(logs, store), "session_id") == [("task-1",)]


def test_forgetting_takes_one_arm_of_a_shared_id_or_both(logs, store):
    lines = runs_of("north", 2, "seq") + runs_of("south", 2, "seq")
    run_stages([write_log(logs / "log.jsonl", lines)], store)
    done = forget(store, sessions=["task-0", "task-1@north"])
    assert (done.sessions, done.not_found) == (3, [])
    write_log(logs / "log.jsonl", [{**line, "exported": 2} for line in lines])
    assert held(night(logs, store), "session_id") == [("task-1@south",)]


def test_a_forgotten_users_folder_is_not_named_however_short_the_name(logs, store):
    config = Config.model_validate({"mapping": {"user": {"path": "/team/([^/]+)/"}}})
    for number, user in enumerate(("ann", "bob")):
        write_log(logs / "team" / user / "day.jsonl", [*task(number, "north"), {"type": "user", "text": user}])
    run_stages([logs], store, config)
    forget(store, users=["bob"])
    write_log(logs / "team" / "bob" / "later.jsonl", task(2, "north"))
    for _ in range(2):
        run = night(logs, store)
        assert held(run, "session_id") == [("task-0",)]
        assert [path for path in run.state.ledger.by_path if "bob" in path] == []
        assert run.state.rejected.height == 1
        write_log(logs / "team" / "bob" / "day.jsonl", task(1, "north") + task(3, "north"))


def test_a_session_that_goes_on_under_another_set_is_still_one(logs, store):
    events = traffic(1)
    for prompt, part in (("v1", events[:4]), ("v2", events[4:])):
        run = night(write_log(logs / f"{prompt}.jsonl", part), store, set_arms={"prompt": prompt})
    assert held(run, "session_id", "events") == [("s0000", 8)]


def test_set_relabels_stored_files_only_when_told_to(logs, store):
    for number, prompt in enumerate(("v1", "v2")):
        write_log(logs / f"{number}.jsonl", task(number, "north"))
        run = night(logs, store, set_arms={"prompt": prompt})
    assert held(run, "arm:prompt") == [("v1",), ("v2",)]
    assert "not applied to 1 file" in run.warnings[0]
    for changed in (task(0, "north") + task(2, "north"), task(0, "north", 2.0)):
        write_log(logs / "0.jsonl", changed)
        with pytest.raises(UsageError, match=r"0\.jsonl has changed.*--relabel"):
            night(logs, store, set_arms={"prompt": "v2"})
    assert held(night(logs, store, set_arms={"prompt": "v3"}, relabel=True), "arm:prompt") == [("v3",), ("v3",)]


@pytest.mark.parametrize("hole", [100, 5 << 20])
def test_a_log_that_was_emptied_under_its_writer_is_read(logs, hole):
    log = write_log(logs / "app.jsonl", traffic(3))
    log.write_bytes(b"\0" * hole + log.read_bytes())
    events, rejects = read_logs([log])
    assert (events.height, rejects.height) == (24, 0)


def test_a_growing_file_and_its_copies_cost_what_they_add(logs, store):
    for nights in (1, 2, 3):
        save(logs, traces.otel([script(case, 2, 1) for case in range(nights)]))
        run = night(logs, store)
    assert stored_rows(run) == stored_rows(night(logs, store / "clean"))
    assert (run.sessions_scored, len(list((store / "batches").iterdir()))) == (1, 3)
    (logs / "traces.jsonl").unlink()
    [lines], before = per_session.claude_code(script(9, 12, 1)).values(), stored_rows(run)
    for lengths in (range(4, 20, 3), (10, 37, 22)):
        for length in lengths:
            write_log(logs / f"{lengths[0]}-{length}" / "full.jsonl", lines[:length])
        run = night(logs, store)
    whole = night(logs / "10-37", store / "whole")
    assert (stored_rows(run) - before, run.events_read) == (stored_rows(whole),) * 2


def test_checkpoints_whose_bytes_differ_are_stored_once(logs, store):
    [lines] = per_session.claude_code(script(9, 4, 1)).values()
    for length in (4, 13, 7):
        write_log(logs / str(length) / "full.jsonl", [{**line, "saved": length} for line in lines[:length]])
    run, whole = night(logs, store), night(logs / "13", store / "whole")
    assert (held(run, "events"), stored_rows(run)) == (held(whole, "events"), stored_rows(whole))


def test_an_indented_file_is_not_compared_with_all_the_others(logs, store, monkeypatch):
    def add(cases):
        for case in cases:
            [document] = per_session.mini_swe_agent(script(case, 1, 3)).values()
            (logs / f"{case}.json").write_text(json.dumps(document, indent=1))

    monkeypatch.setattr(known, "_MOST_OFFSETS", 4)
    add(range(20))
    night(logs, store)
    add(range(20, 40))
    sizes, digests = [], known._digests
    monkeypatch.setattr(known, "_digests", lambda *given: sizes.append(len(found := digests(*given))) or found)
    assert (night(logs, store).state.scored.height, sizes) == (40, [1] * 20)


def test_values_that_cannot_be_real_are_flagged_with_their_line(logs, store):
    events = [event for number in range(4) for event in task(number, "north")]
    events[2]["cost_usd"], events[5]["cost_usd"], events[6]["propensities"] = 1e308, 1e6, {"model": 1e-300}
    events[9]["attributes"] = "DEEP"
    log = write_log(logs / "log.jsonl", events)
    log.write_text(log.read_text().replace('"DEEP"', '{"a":' * 2000 + "1" + "}" * 2000))
    save(logs, per_session.mini_swe_agent(script(0, 1, 1)), '"instance_cost": 0.2', '"instance_cost": 1e6')
    snapshot = run_stages([logs], store, Config(privacy={"keep_text": False})).snapshot
    assert snapshot.table("rejects")["line"].to_list() == [None, 3, 6, 7, 10]
    assert snapshot.session_table()["cost_usd"].sort().to_list() == [None, None, None, 1, 1]


def test_a_spreadsheets_dates_and_missing_values_read_as_the_clean_file(logs):
    def read(rows):
        (logs / "votes.csv").write_text("session_id,ts,feedback,passed,score\n" + rows)
        events, rejects = read_logs([logs])
        return events.select("session_id", "type", "ts", "value", "passed", "score").rows(), rejects.rows()

    clean = read("a,2026-06-15T04:30:00Z,up,yes,\nb,2026-06-16,,no,0.5\n")
    assert read("a,46188.1875,up,yes,n/a\nb,46189,N/A,no,0.5\n") == clean
    assert (len(clean[0]), clean[1]) == (3, [])


@pytest.mark.parametrize(("word", "encoding"), [("Łódź", "cp1250"), ("Да", "cp1251"), ("台北", "big5")])
def test_a_table_in_another_code_page_is_never_garbled_in_silence(logs, store, word, encoding):
    write_log(logs / "log.jsonl", task(0, "north"))
    (logs / "votes.csv").write_text(f"session_id,feedback,context.city\ntask-0,up,{word}\n", encoding)
    run = night(logs, store)
    [(line, reason)] = run.state.rejected.select("line", "reason").rows()
    assert (line, "save the file as UTF-8" in reason, "context:city" in run.state.scored) == (2, True, False)


def test_an_unreadable_folder_is_named_and_the_rest_is_read(logs, store, monkeypatch):
    def refusing(function):
        def call(path, *more, **options):
            if str(path) == str(logs / "locked"):
                raise PermissionError(13, "Permission denied", str(path))
            return function(path, *more, **options)

        return call

    write_log(logs / "log.jsonl", task(0, "north"))
    write_log(logs / "locked" / "log.jsonl", task(1, "north"))
    with monkeypatch.context() as patch:  # root may read anything, whatever its mode
        for name in ("scandir", "open"):
            patch.setattr(os, name, refusing(getattr(os, name)))
        run = night(logs, store)
    assert run.state.rejected["reason"].to_list() == ["cannot be read: Permission denied"]
    assert run.state.ledger.paths()[run.state.rejected["file_id"].item()] == str(logs / "locked")
    run = night(logs, store)
    assert (run.state.scored.height, run.state.rejected.height) == (2, 0)


def test_a_remote_glob_may_match_folders(monkeypatch):
    from fsspec.implementations.memory import MemoryFileSystem

    class Bucket(MemoryFileSystem):
        store, pseudo_dirs = {}, [""]

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("s3://"))

    Bucket().pipe(dict.fromkeys(("b/day=1/a.jsonl", "b/day=2/late/b.jsonl", "b/other/c.jsonl"), b"{}"))
    monkeypatch.setattr(files, "_s3", Bucket)
    found, missing = files.find_files(["s3://b/day=*"])
    assert ([file.path.rpartition("/")[2] for file in found], missing) == (["a.jsonl", "b.jsonl"], [])


def cut_short(path):
    path.write_bytes(path.read_bytes()[:40])


def alter_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 10 if path.suffix == ".parquet" else 0] ^= 0x80  # a manifest has no checksum
    path.write_bytes(content)


@pytest.fixture(scope="module")
def two_nights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    for number in range(2):
        write_log(folder / "logs" / f"{number}.jsonl", traffic(2, start=2 * number))
        run = night(folder / "logs", folder / "store", set_arms={"prompt": f"v{number}"})
    return folder, held(run, "session_id", "events", "arm:prompt", "total:confirmed_success")


@pytest.mark.parametrize(
    "pattern",
    [
        "batches/*",
        "scores/*.units.parquet",
        "snapshots/{old}/manifest.json",
        "snapshots/{new}/state.[!l]*",
        "snapshots/{new}/state.links.parquet",
        "snapshots/{new}/session_table.parquet",
    ],
)
@pytest.mark.parametrize("harm", [cut_short, alter_a_byte])
def test_damage_is_named_and_repaired_on_a_night_with_nothing_new(two_nights, store, pattern, harm):
    folder, whole = two_nights
    shutil.copytree(folder / "store", store)
    new, old = list_runs(store)
    damaged = list(store.glob(pattern.format(new=new, old=old)))
    for path in damaged:
        path.unlink() if (pattern, harm) == ("batches/*", cut_short) else harm(path)
    run = night(folder / "logs", store)
    assert any(str(path) in run.warnings[0] for path in damaged)
    assert held(run, "session_id", "events", "arm:prompt", "total:confirmed_success") == whole
    after = night(folder / "logs", store)
    assert (after.has_work, after.warnings, stored_rows(after)) == (False, [], 32)


def test_altered_bytes_are_named_by_whoever_reads_them_until_a_run_repairs_them(logs, store):
    whole = run_stages([write_log(logs / "log.jsonl", traffic(4))], store).snapshot
    sessions = whole.session_table()["session_id"].to_list()
    readers = {
        "batches/*": lambda snapshot: transcript_of(snapshot, sessions[0]),
        "scores/*.units.parquet": Snapshot.units,
        "snapshots/*/leaderboard.parquet": lambda snapshot: snapshot.table("leaderboard"),
    }
    for pattern, read in readers.items():
        [path] = store.glob(pattern)
        alter_a_byte(path)
        with pytest.raises(TautraceError, match=f"{path.name} is damaged"):
            read(open_snapshot(store))
    with pytest.raises(TautraceError, match="Repair the store"):
        forget(store, sessions=sessions[:1])
    for path in whole.path.glob("*.parquet"):
        if path.name not in ("state.ledger.parquet", "leaderboard.parquet"):
            alter_a_byte(path)
    repaired = run_stages([logs], store).snapshot
    assert all(read(repaired).height for read in readers.values())
    assert repaired.session_table()["session_id"].to_list() == sessions


def test_what_cannot_be_restored_is_counted(logs, store):
    for number in range(2):
        night(write_log(logs / f"{number}.jsonl", traffic(2, start=2 * number)), store)
    (logs / "0.jsonl").unlink()
    shutil.rmtree(store / "batches")
    run = night(logs, store)
    assert (run.state.scored.height, "2 sessions could not be restored" in run.warnings[0]) == (2, True)
    (store / "snapshots" / list_runs(store)[0] / "manifest.json").write_text("")
    assert "went on from snapshot" in night(logs, store).warnings[0]
    for manifest in store.glob("snapshots/*/manifest.json"):
        manifest.write_text("")
    with pytest.raises(TautraceError, match=r"manifest\.json is damaged"):
        night(logs, store)
