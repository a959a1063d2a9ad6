import json
import subprocess
import sys

import pytest

from tautrace.pipelines.store.snapshot import current_run_id
from tests.support import tautrace, traffic, write_log


def test_run_prints_the_board_and_says_what_it_added(tmp_path):
    hostile = "\x1b[31m[bold]north"
    events = json.loads(json.dumps(traffic(80)).replace("north", json.dumps(hostile)[1:-1]))
    write_log(tmp_path / "logs" / "log.jsonl", [*events, {"type": "user"}])
    (tmp_path / "logs" / "notes.txt").write_text("not a log")
    first = tautrace("run", "logs", cwd=tmp_path)
    assert first.returncode == 0, first.stderr
    for words in ("added 80 sessions and 640 events", "skipped 1", "randomised", "Confirmed success", "[bold]north"):
        assert words in first.stdout
    assert "log.jsonl, line 641: `session_id` is missing" in first.stderr
    assert "\x1b" not in first.stdout + first.stderr
    assert "held 80 sessions; nothing is new" in tautrace("run", "logs", cwd=tmp_path).stdout

    forgotten = tautrace("forget", "--session", "s0003", cwd=tmp_path)
    assert "Removed 1 session" in forgotten.stdout
    assert "beyond its reach" in forgotten.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["run", "nowhere"], 1, "no such file"),
        (["run", "log.jsonl", "--strict"], 1, "a check failed"),
        (["run", "log.jsonl", "nowhere"], 2, "There is no nowhere"),
        (["run", "log.jsonl", "--set", "prompt"], 2, "COMPONENT=ARM"),
        (["run", "log.jsonl", "--config", "absent.toml"], 2, "absent.toml"),
        (["forget", "--user", "someone"], 1, "Nothing is published"),
    ],
)
def test_an_expected_failure_gives_its_cause_and_status(tmp_path, arguments, status, cause):
    write_log(tmp_path / "log.jsonl", [*traffic(2), *[{"type": "user"}] * 9])
    result = tautrace(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (status, "")
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
    assert current_run_id(tmp_path / ".tautrace") is None


def loaded_by(code, *arguments):
    script = f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True
        ).stderr.split()
    )


def test_help_loads_no_heavy_library():
    loaded = loaded_by("from tautrace.pipelines.cli.main import cli\ncli(['--help'], standalone_mode=False)")
    assert not loaded & {"polars", "numpy", "dagster", "streamlit", "duckdb", "pydantic"}


def test_a_run_with_nothing_new_does_not_load_dagster(tmp_path):
    arguments = str(write_log(tmp_path / "log.jsonl", traffic(2))), str(tmp_path / "store")
    code = "from tautrace.pipelines.orchestration.runner import run\nrun(sys.argv[1:2], store=sys.argv[2])"
    assert "dagster" in loaded_by(code, *arguments)
    assert not loaded_by(code, *arguments) & {"dagster", "econml", "statsmodels"}
