"""Reading in several processes gives what one process gives, and leaves none behind."""

import gzip
import json
import multiprocessing
import os
import signal
import subprocess
import sys

import pytest

from benchmarks.sample_logs import per_session
from benchmarks.sample_logs.scripts import script
from tautrace.pipelines.ingest import batching, tasks
from tautrace.pipelines.ingest.intake import Changed
from tautrace.pipelines.io.errors import TautraceError
from tautrace.pipelines.io.files import FileStat, find_files
from tautrace.pipelines.io.processes import in_processes
from tautrace.pipelines.store.manifest import read_manifest
from tests.support import assert_same_results, run_stages, traffic, write_log

# With no `if __name__ == "__main__"`, as people write their scripts.
SCRIPT = """
from tautrace.pipelines.io.processes import in_processes

with in_processes(exec, ["import os, time; print(os.getpid(), flush=True); time.sleep(600)"]) as results:
    list(results)
"""


def test_several_processes_store_what_one_does(tmp_path, monkeypatch):
    logs = write_log(tmp_path / "logs" / "native.jsonl", traffic(20)).parent
    for number in range(3):
        for name, lines in per_session.claude_code(script(number, 4, 1)).items():
            for copy, end in (("early", 6), ("late", None)):
                (logs / f"{copy}-{name}").write_text("".join(json.dumps(line) + "\n" for line in lines[:end]))
    alone = run_stages([logs], tmp_path / "alone").snapshot
    monkeypatch.setattr(batching, "CORES", 2)
    monkeypatch.setattr(tasks, "LEAST_SHARE_BYTES", 1)
    shared = run_stages([logs], tmp_path / "shared").snapshot
    assert len(shared.manifest.batches) > len(alone.manifest.batches)
    assert shared.manifest.counts.sessions == 23
    assert sum(batch.rows for batch in shared.manifest.batches) == sum(batch.rows for batch in alone.manifest.batches)
    assert_same_results(shared, alone)


def test_shares_are_even_and_keep_the_copies_of_a_log_together():
    groups = [
        [Changed(FileStat(f"{log}/{copy}", (size - copy) << 20, ""), 0, None, {}) for copy in range(2)]
        for log, size in enumerate([10, 40, 20, 30])
    ]
    assert tasks.local_tasks(groups, 2) == ([groups[0] + groups[1], groups[2] + groups[3]], [])
    assert tasks.local_tasks(groups[:2], 8) == ([], groups[0] + groups[1])


def test_compressed_and_remote_copies_are_read_by_one_process(tmp_path, monkeypatch):
    """Read apart they would be two files, and a later correction of one would stand beside the other."""
    monkeypatch.setattr(tasks, "LEAST_SHARE_BYTES", 1)
    log = write_log(tmp_path / "a.jsonl", traffic(3))
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(log.read_bytes()))
    write_log(tmp_path / "b.jsonl", traffic(3, start=3))
    remote = [FileStat(f"s3://logs/{name}", 5000, "") for name in "cd"]
    a, packed, b, *rest = changed = [Changed(stat, 0, None, {}) for stat in (*find_files([tmp_path])[0], *remote)]
    assert tasks.local_tasks(tasks.group_copies(changed), 8) == ([[a, packed], [b]], rest)


def test_a_killed_process_is_an_error_that_says_so():
    with pytest.raises(TautraceError, match="was killed"), in_processes(os._exit, [9]) as results:
        list(results)


def test_an_error_in_a_process_is_raised_as_it_was(tmp_path):
    with pytest.raises(TautraceError, match="is damaged"), in_processes(read_manifest, [tmp_path]) as results:
        list(results)


def test_a_process_imports_nothing_from_the_current_folder(tmp_path, monkeypatch):
    for name in ("random", "signal", "pickle", "tautrace"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    with in_processes(abs, [-1, -2]) as results:
        assert list(results) == [1, 2]


def test_processes_start_within_the_worker_of_a_pool(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    with in_processes(abs, [-1]) as results:
        assert list(results) == [1]


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGINT])
def test_the_processes_end_with_their_run(tmp_path, end):
    (tmp_path / "script.py").write_text("import signal; signal.signal(2, signal.default_int_handler)" + SCRIPT)
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], stderr=subprocess.PIPE) as run:
        assert int(run.stderr.readline()) != run.pid
        run.send_signal(end)
        said = run.communicate(timeout=60)[1]  # the pipe closes only when all have gone
    assert said.count(b"Traceback") == (end == signal.SIGINT)
