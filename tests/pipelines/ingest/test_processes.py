"""Reading in several processes gives what one process gives, and leaves none behind."""

import json
import os
import subprocess
import sys

import pytest

from benchmarks.sample_logs import per_session
from benchmarks.sample_logs.scripts import script
from tautrace.pipelines.ingest import batching, tasks
from tautrace.pipelines.ingest.intake import Changed
from tautrace.pipelines.io.errors import TautraceError
from tautrace.pipelines.io.files import FileStat
from tautrace.pipelines.io.processes import in_processes
from tests.support import assert_same_results, run_stages, traffic, write_log

# With no `if __name__ == "__main__"`, as people write their scripts.
SCRIPT = """
import os, time
from tautrace.pipelines.io.processes import in_processes

def work(_):
    print(os.getpid(), flush=True)
    time.sleep(600)

with in_processes(work, [0]) as results:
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


def test_a_killed_process_is_an_error_that_says_so():
    with pytest.raises(TautraceError, match="was killed"), in_processes(os._exit, [9]) as results:
        list(results)


def test_the_processes_end_with_a_run_that_is_killed(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE) as run:
        assert int(run.stdout.readline()) != run.pid
        run.kill()
        assert run.communicate(timeout=60)[0] == b""  # the pipe closes only when all have gone
