import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import dagster as dg
import httpx
import polars as pl
import pytest

from tautrace.pipelines.config import Config
from tautrace.pipelines.io.errors import TautraceError
from tautrace.pipelines.orchestration.definitions import JOB_NAME, build_definitions
from tautrace.pipelines.orchestration.runner import run
from tautrace.pipelines.publish.standings import update_standings
from tautrace.pipelines.store.snapshot import current_run_id, open_snapshot
from tests.nights import first_day, nights
from tests.support import assert_same_results, free_port, run_stages, traffic, write_log


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def started():
    """Starts Python modules, and ends them after the test."""
    processes = []

    def start(*arguments, **options):
        processes.append(subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options))
        return processes[-1]

    yield start
    for process in reversed(processes):
        process.terminate()
        process.communicate(timeout=90)


@pytest.fixture
def webhook():
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204 if self.path == "/hook" else 404)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", calls
        server.shutdown()


def test_the_real_daemon_publishes_a_bad_night_and_the_next_good_one_closes_its_alert(tmp_path, started, webhook):
    (url, calls), first = webhook, first_day(9, ago=2)
    bad = nights([8], first=first, old=0.25, new=0.25, sessions=100)
    write_log(tmp_path / "logs" / "log.jsonl", nights(range(8), first=first, sessions=100) + bad)
    (tmp_path / "tautrace.toml").write_text(
        'inputs = ["logs"]\n[nightly]\ncron = "* * * * *"\ntimezone = "Asia/Tokyo"\n'
        '[[exports]]\ntable = "sessions"\npath = "out/sessions.csv"\n'
        f'[webhook]\nurl = "{url}"\non = ["run_failed", "alert_opened", "alert_closed"]\n'
    )
    port = free_port()
    service = started(
        "tautrace.pipelines.cli.main", "nightly", "--config", "tautrace.toml", "--port", port, cwd=tmp_path
    )
    wait_for(lambda: (tmp_path / "out" / "sessions.csv").exists() or service.poll() is not None)
    assert pl.read_csv(tmp_path / "out" / "sessions.csv").height == 900
    assert [(call["event"], len(call["messages"])) for call in calls] == [("alert_opened", 1)]
    assert "confirmed_success fell" in calls[0]["text"]
    good = write_log(tmp_path / "good.jsonl", nights([9], first=first, sessions=100))
    good.rename(tmp_path / "logs" / good.name)
    wait_for(lambda: len(calls) > 1 or service.poll() is not None)
    assert [call["event"] for call in calls] == ["alert_opened", "alert_closed"]
    assert current_run_id(tmp_path / ".tautrace")
    query = {
        "url": f"http://127.0.0.1:{port}/graphql",
        "json": {"query": "{runsOrError{...on Runs{results{jobName}}}}"},
    }
    assert httpx.post(**query, headers={"X-Forwarded-For": "127.0.0.2"}, timeout=60).status_code == 403
    key = (tmp_path / ".tautrace" / "nightly.key").read_text().strip()
    history = httpx.post(**query, headers={"Authorization": f"Bearer {key}"}, timeout=60)
    assert history.json()["data"]["runsOrError"]["results"][0] == {"jobName": JOB_NAME}
    service.terminate()
    assert service.wait(90) == 0


def test_dask_with_a_worker_killed_mid_run_gives_the_tables_of_one_machine(tmp_path, started):
    from distributed import Client

    events = traffic(400)
    for number in range(40):
        write_log(tmp_path / "logs" / f"{number}.jsonl", events[number::40])
    address = f"tcp://127.0.0.1:{free_port()}"
    host = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    started("distributed.cli.dask_scheduler", "--port", address.rpartition(":")[2], *host)
    workers = [started("distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", 1, *host) for _ in range(2)]
    with Client(address, timeout=120, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)

    def kill_a_worker(stage, done, total):
        if stage == "Reading" and done == 3:
            workers[0].kill()

    config = Config(cluster={"scheduler": address})
    report = run([tmp_path / "logs"], store=tmp_path / "shared", config=config, progress=kill_a_worker)
    assert (workers[0].poll(), workers[1].poll()) == (-9, None)
    assert_same_results(report.snapshot, run_stages([tmp_path / "logs"], tmp_path / "local").snapshot)


def test_logs_in_s3_are_read_once(tmp_path, monkeypatch):
    import boto3
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    environment = {"ENDPOINT_URL": f"http://127.0.0.1:{port}", "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}
    for name, value in {**environment, "DEFAULT_REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    s3fs.S3FileSystem.clear_instance_cache()
    try:
        bucket, events = boto3.resource("s3").create_bucket(Bucket="traces"), traffic(20)
        for count, rescored in ((80, 10), (160, 10)):
            log = write_log(tmp_path / "log.jsonl", events[:count])
            bucket.upload_file(str(log), "agent/log.jsonl")
            report = run_stages(["s3://traces/agent"], tmp_path / "store")
            assert report.sessions_scored == rescored
        assert not run_stages(["s3://traces/agent/*.jsonl"], tmp_path / "store").published
        with pytest.raises(TautraceError, match="Nothing to read"):
            run_stages(["s3://traces/other"], tmp_path / "store")
    finally:
        server.stop()
    assert_same_results(open_snapshot(tmp_path / "store"), run_stages([log], tmp_path / "local").snapshot)


def test_the_webhook_hears_of_failures_and_real_changes_only(tmp_path, webhook):
    url, calls = webhook
    config, store = Config(webhook={"url": url}), tmp_path / "store"
    with pytest.raises(TautraceError):
        run([tmp_path / "nowhere"], store=store, config=config)
    run_stages([write_log(tmp_path / "1.jsonl", traffic(60))], store, config)
    run_stages([write_log(tmp_path / "2.jsonl", traffic(10, start=60))], store, config)
    assert [call["event"] for call in calls] == ["run_failed"]

    events = traffic(400, start=70)
    north = {event["session_id"] for event in events if event.get("components") == {"model": "north"}}
    pleased = [{**event, "value": "approve"} if event["session_id"] in north else event for event in events]
    run_stages([write_log(tmp_path / "3.jsonl", pleased)], store, config)
    assert calls[1]["event"] == "standing_changed"
    assert "north is now the clear leader for model." in calls[1]["messages"]

    failing = write_log(tmp_path / "4.jsonl", [events[0], *[{"type": "user"}] * 900])
    report = run_stages([failing], store, Config(webhook={"url": f"{url}/gone"}))
    assert [call["event"] for call in calls[2:]] == ["alert_opened", "check_failed"]
    assert "The logs have stopped" in calls[2]["messages"][0]  # that night brought no session
    assert "status 404" in report.warnings[0]
    assert url not in (report.snapshot.path / "manifest.json").read_text()


def test_the_webhook_hears_which_check_blocked_a_strict_night(tmp_path, webhook):
    url, calls = webhook
    write_log(tmp_path / "log.jsonl", [*traffic(2), *[{"type": "user"}] * 9])
    config = tmp_path / "tautrace.toml"
    config.write_text(f"inputs = 'log.jsonl'\n[nightly]\nstrict = true\n[webhook]\nurl = '{url}'")
    definitions = build_definitions(store=tmp_path / "store", config=config)
    with dg.DagsterInstance.ephemeral() as instance:
        night = definitions.resolve_job_def(JOB_NAME).execute_in_process(instance=instance, raise_on_error=False)
        context = dg.build_run_status_sensor_context(
            "tautrace_failed", night.get_run_failure_event(), instance, night.dagster_run
        )
        definitions.resolve_sensor_def("tautrace_failed")(context)
    assert calls[0]["messages"][0].endswith("a check failed: tautrace/events: rejects")


def test_arms_that_swap_places_within_their_intervals_have_not_changed_standing():
    def board(*rows):
        return pl.DataFrame(rows, ["arm", "rank", "rank_low", "rank_high"], orient="row").with_columns(
            component=pl.lit("model")
        )

    standings, said = None, []
    tied, swapped, clear = (
        [("a", 1, 1, 2), ("b", 2, 1, 2)],
        [("b", 1, 1, 2), ("a", 2, 1, 2)],
        [("b", 1, 1, 1), ("a", 2, 2, 2)],
    )
    for night in (tied, swapped, clear, swapped, clear, swapped, clear):
        standings, changes = update_standings(standings, board(*night))
        said.append([change.arm for change in changes])
    assert said == [[], [], ["b", "a"], ["b"], ["b"], [], []]  # a lead on the edge is lost and regained once
