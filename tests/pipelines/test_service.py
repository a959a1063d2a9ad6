import dagster as dg

from tautrace.pipelines.orchestration import service


def test_old_runs_and_a_long_log_are_cleared_away(tmp_path, monkeypatch):
    monkeypatch.setattr(service, "_RUNS_KEPT", 1)
    service._prepare_history(tmp_path)
    (log := tmp_path / "service.log").write_bytes(b"x" * (2 << 20))

    @dg.asset
    def snapshot():
        pass

    with dg.DagsterInstance.from_config(str(tmp_path)) as instance:
        runs = [dg.materialize([snapshot], instance=instance).run_id for _ in range(2)]
        runs.append(
            dg.JobDefinition(graph_def=dg.GraphDefinition("quiet")).execute_in_process(instance=instance).run_id
        )
        service.tidy_history(tmp_path, log)
        assert [run.run_id for run in instance.get_runs()] == [runs[2], runs[1]]
    assert not list(tmp_path.rglob(f"*{runs[0]}*"))
    assert (log.stat().st_size, (tmp_path / "service.old.log").stat().st_size) == (0, 2 << 20)
