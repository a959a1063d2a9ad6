"""The assets as a team's own Dagster deployment runs them: together, alone, and apart in time."""

from datetime import timedelta

import dagster as dg
import polars as pl
import pytest

from tautrace.pipelines.config import load_config
from tautrace.pipelines.orchestration.assets import key
from tautrace.pipelines.orchestration.definitions import JOB_NAME, build_definitions
from tautrace.pipelines.orchestration.forget import forget
from tautrace.pipelines.publish.results import ALL_TABLES
from tautrace.pipelines.store.snapshot import current_run_id, list_runs, open_snapshot
from tests.support import assert_same_results, run_stages, traffic, write_log

TABLES = list(ALL_TABLES)
UNREADABLE = [{"type": "user"}] * 200


class Deployment:
    """Each call is a Dagster run of its own, which shares nothing with the others but the store."""

    def __init__(self, folder):
        self.logs, self.store, self.config = folder / "logs", folder / "store", folder / "tautrace.toml"
        write_log(self.logs / "1.jsonl", traffic(60))
        self.configure()

    def configure(self, more=""):
        self.config.write_text(f"inputs = ['logs']\n[nightly]\nretries = 0\n{more}")

    def definitions(self):
        return build_definitions(store=self.store, config=self.config)

    def run(self, *names):
        job = self.definitions().resolve_job_def(JOB_NAME)
        return job.execute_in_process(asset_selection=[*map(key, names)] or None, raise_on_error=False)

    def written(self, *names):
        result = self.run(*names)
        assert result.success, cause(result)
        return materialised(result)


def materialised(result):
    events = result.get_asset_materialization_events()
    return {event.asset_key.path[-1]: event.materialization.metadata for event in events}


def cause(result):
    return " ".join(event.step_failure_data.error.to_string() for event in result.get_step_failure_events())


@pytest.fixture
def deployment(tmp_path):
    return Deployment(tmp_path)


def test_the_graph_is_the_way_of_the_data(deployment):
    graph = deployment.definitions().resolve_asset_graph()
    children, checks = {}, {}
    for node in graph.asset_nodes:
        children[node.key.path[-1]] = {child.path[-1] for child in node.child_keys}
        checks[node.key.path[-1]] = {check.name for check in node.check_keys}
    analysed = """leaderboard effects costs summary checks interactions trends measures overlap heterogeneity routing
        reliability setup_reliability pass_k cases completion failures approval diagnosis
        friction daily alerts past_alerts"""
    assert children == {
        "logs": {"events"},
        "events": {"scores", "rejects", "files", "checks"},
        "scores": {"sessions", "label_accuracy", "checks"},
        "sessions": {*analysed.split(), "snapshot"},
        **{name: {"snapshot"} for name in (*analysed.split(), "rejects", "files", "label_accuracy")},
        "snapshot": set(),
    }
    assert graph.get(key("logs")).is_observable
    assert checks["events"] == {"unread_files", "rejects"}
    assert checks["scores"] == {
        "conflicting_copies",
        "unmatched_events",
        "unknown_events",
        "missing_subagents",
        "judge",
    }
    assert checks["costs"] == {"unpriced"}
    assert checks["alerts"] == {"drop_alert", "cost_alert", "split_alert", "volume_alert"}
    assert "sample_ratio" in checks["sessions"]


def test_a_setting_changes_the_code_version_of_the_steps_that_it_touches(deployment):
    def versions(more):
        deployment.configure(more)
        graph = deployment.definitions().resolve_asset_graph()
        return {name: graph.get(key(name)).code_version for name in ("events", "scores", "sessions", "costs")}

    plain, aliased, unmasked = map(versions, ("", "[aliases]\nsouth = 'north'", "[privacy]\nmask = false"))
    assert [name for name in plain if plain[name] != aliased[name]] == ["sessions", "costs"]
    assert plain["events"] != unmasked["events"]


@pytest.mark.parametrize(("cron", "days"), [("0 2 * * *", 1), ("* * * * *", 1), ("0 2 * * 1-5", 3), ("0 2 * * 0", 7)])
def test_the_snapshot_is_fresh_for_the_schedules_longest_gap(deployment, cron, days):
    deployment.configure(f"cron = '{cron}'")
    policy = deployment.definitions().resolve_asset_graph().get(key("snapshot")).freshness_policy
    assert policy.warn_window.to_timedelta() == timedelta(days=days, hours=3)


def test_the_definitions_load_beside_a_teams_own_and_show_counts_and_checks(deployment):
    @dg.asset(deps=[dg.AssetKey(["tautrace", "snapshot"])])
    def sessions():
        return None

    definitions = dg.Definitions.merge(deployment.definitions(), dg.Definitions([sessions], resources={"store": 1}))
    dg.Definitions.validate_loadable(definitions)
    result = definitions.resolve_job_def(JOB_NAME).execute_in_process()
    shown = materialised(result)
    assert [shown[name]["dagster/row_count"].value for name in ("events", "sessions", "leaderboard")] == [480, 60, 2]
    assert "north" in shown["leaderboard"]["preview"].value
    assert all(
        pl.read_parquet(shown[name]["path"].value).equals(open_snapshot(deployment.store).table(name))
        for name in TABLES
    )
    assert {check.check_name: check.passed for check in result.get_asset_check_evaluations()}["sample_ratio"]

    quiet = deployment.run()
    assert (quiet.success, materialised(quiet)) == (True, {})
    assert [event.asset_key for event in quiet.get_asset_observation_events()] == [key("logs")]


def test_steps_run_apart_give_what_one_run_gives(deployment, tmp_path):
    first = run_stages([deployment.logs], deployment.store).snapshot.run_id
    write_log(deployment.logs / "2.jsonl", traffic(20, start=60))
    for names in (["events"], ["files"], ["scores"], ["scores"], ["sessions"], sorted(set(TABLES) - {"files"})):
        assert set(deployment.written(*names)) == set(names)
        assert current_run_id(deployment.store) == first
    assert set(deployment.written("snapshot")) == {"snapshot"}
    assert_same_results(open_snapshot(deployment.store), run_stages([deployment.logs], tmp_path / "once").snapshot)
    assert {path.name for path in (deployment.store / "snapshots").iterdir()} == set(list_runs(deployment.store))


def test_a_table_is_materialised_alone(deployment):
    assert "settings: events." in cause(deployment.run("costs"))
    deployment.written()
    first = open_snapshot(deployment.store)
    written = deployment.written("costs")
    assert list(written) == ["costs"]
    assert pl.read_parquet(written["costs"]["path"].value).equals(first.table("costs"))
    assert list_runs(deployment.store) == [first.run_id]

    deployment.written("snapshot")
    second = open_snapshot(deployment.store)
    assert set(second.table("leaderboard")["run_id"]) == {second.run_id} != {first.run_id}
    assert second.manifest.notes == first.manifest.notes
    assert_same_results(second, first)


def test_a_snapshot_never_mixes_tables_of_two_states(deployment):
    deployment.written("events", "scores", "sessions", *TABLES)
    write_log(deployment.logs / "2.jsonl", traffic(20, start=60))
    deployment.written("events")
    assert "settings: scores." in cause(deployment.run("snapshot"))
    deployment.written("scores", "sessions", "costs")
    assert "settings: leaderboard" in cause(deployment.run("snapshot"))
    deployment.configure("[aliases]\nsouth = 'north'")
    assert "settings: sessions." in cause(deployment.run("leaderboard"))
    assert current_run_id(deployment.store) is None


def test_a_draft_outlives_a_quiet_run_but_not_a_forgetting(deployment):
    config = load_config(deployment.config)
    first = run_stages([deployment.logs], deployment.store, config).snapshot
    write_log(deployment.logs / "2.jsonl", traffic(20, start=60))
    deployment.written("events")
    assert not run_stages([deployment.logs / "1.jsonl"], deployment.store, config).published
    assert deployment.written("scores")["scores"]["dagster/row_count"].value == 80

    forgotten = forget(deployment.store, sessions=["s0003", "s0070"]).snapshot
    assert forgotten.manifest.counts.sessions == first.manifest.counts.sessions - 1
    assert [path.name for path in (deployment.store / "snapshots").iterdir()] == [forgotten.run_id]
    assert deployment.written("snapshot") == {}
    assert run_stages([deployment.logs], deployment.store).snapshot.manifest.counts.sessions == 78


def test_only_a_scheduled_run_has_statsmodels_fit_the_headline_again(deployment, tmp_path):
    write_log(deployment.logs / "1.jsonl", traffic(200))
    checks = {check.check_name: check for check in deployment.run().get_asset_check_evaluations()}
    assert checks["reference_fit"].passed
    assert "statsmodels finds the same difference" in checks["reference_fit"].metadata["message"].value
    assert "reference_fit" in open_snapshot(deployment.store).table("checks")["check"]
    assert "reference_fit" not in run_stages([deployment.logs], tmp_path / "once").snapshot.table("checks")["check"]


def test_under_strict_a_failed_check_blocks_and_the_log_can_be_withdrawn(deployment):
    deployment.configure("strict = true")
    bad = write_log(deployment.logs / "bad.jsonl", [*traffic(5, start=60), *UNREADABLE])
    blocked = deployment.run()
    assert (blocked.success, list(materialised(blocked))) == (False, ["events"])
    assert "tautrace/events: rejects" in cause(blocked)
    assert "a check failed" in cause(deployment.run("scores", "sessions", *TABLES, "snapshot"))
    assert current_run_id(deployment.store) is None

    bad.unlink()
    assert deployment.written()["snapshot"]["dagster/row_count"].value == 60


def test_under_strict_a_lopsided_draw_materialises_no_snapshot(deployment):
    events = traffic(400)
    south = {event["session_id"] for event in events if event.get("components") == {"model": "south"}}
    write_log(
        deployment.logs / "1.jsonl", [e for e in events if e["session_id"] not in south or e["session_id"] < "s0060"]
    )
    deployment.configure("strict = true")
    blocked = deployment.run()
    assert "tautrace/sessions: sample_ratio" in cause(blocked)
    assert list(materialised(blocked)) == ["events", "scores", "sessions"]
    assert current_run_id(deployment.store) is None
    deployment.configure()
    assert "snapshot" in deployment.written()


def test_dagsters_history_names_no_user_and_no_file(deployment):
    events = [
        {**event, "user_id": "planted"} if event.get("user_id", "") > "user-12" else event for event in traffic(150)
    ]
    write_log(deployment.logs / "1.jsonl", events)
    write_log(deployment.logs / "planted.jsonl", [*traffic(1, start=200), {"type": "user"}])
    result = deployment.run()
    assert open_snapshot(deployment.store).table("checks")["message"].str.contains("planted").sum() == 2
    assert "planted" not in str(result.all_events)
