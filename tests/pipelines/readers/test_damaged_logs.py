import pytest

from benchmarks.fuzz_readers import fuzz_once
from benchmarks.sample_logs import write_logs
from tautrace.pipelines.readers.registry import read_paths


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return write_logs(tmp_path_factory.mktemp("logs"), sessions=2, turns=3, output_lines=1)


def test_each_made_up_log_is_read_whole_by_its_own_reader(logs):
    for name, files in logs.items():
        events, rejects = read_paths(files)
        calls = events.filter(type="tool_call").select("session_id", "seq", "event_id").n_unique()
        assert (events["format"].unique().to_list(), calls, rejects.height) == ([name], 6, 0)


def test_damage_is_reported_and_never_raised(logs):
    for name, files in logs.items():
        reported = [fuzz_once(files, seed) for seed in range(16)]
        assert any(reported), name
