from datetime import UTC, date, datetime, timedelta

import pytest

from tautrace.models.decide.compare import compare
from tautrace.pipelines.config import Config
from tautrace.pipelines.io.errors import UsageError
from tautrace.pipelines.outputs import webhook
from tautrace.pipelines.outputs.explorer import Explorer
from tautrace.pipelines.outputs.report import report
from tautrace.pipelines.outputs.scope import Scope
from tautrace.pipelines.outputs.tables import sheet
from tautrace.pipelines.outputs.window import within
from tautrace.pipelines.publish.stopped import stopped_logs
from tests.nights import first_day, nights, story
from tests.support import run_stages, write_log

HOOKED = Config(webhook={"url": "http://127.0.0.1/hook", "on": ["alert_opened", "alert_closed"]})


@pytest.fixture
def calls(monkeypatch):
    posted = []
    monkeypatch.setattr(webhook, "_post", lambda url, body: posted.append(body))
    return posted


@pytest.fixture
def run(tmp_path):
    def night(events=(), config=None):
        if events:
            write_log(tmp_path / "logs" / f"{events[0]['session_id']}.jsonl", events)
        return run_stages([tmp_path / "logs"], tmp_path / "store", config)

    return night


def test_a_broken_incumbent_is_named_and_not_recommended(run, calls):
    snapshot = run(story("incumbent", error="Index shard is offline"), HOOKED).snapshot
    (alert,) = snapshot.alerts
    assert (alert.kind, alert.arm, alert.signal, alert.day) == ("drop", "old", "confirmed_success", date(2026, 6, 15))
    assert (alert.before, alert.after) == pytest.approx((0.78, 0.25), abs=0.07)
    assert "Index shard is offline" in alert.causes
    assert "Friction that rose" in alert.message
    assert "shard" not in str(calls) + report(snapshot)
    assert [call["event"] for call in calls] == ["alert_opened"]
    assert snapshot.table("checks").filter(check="drop_alert")["status"].to_list() == ["warn"]

    ((ranking, recommended),) = Explorer(snapshot).recommendations(Scope())
    assert (ranking.leader, recommended.arm, recommended.ground) == ("old", None, "open_alert")
    assert "is the best" not in ranking.finding
    found = compare(snapshot.session_table(), snapshot.settings, "old", "new", signal="confirmed_success")
    assert (found.verdict, found.changed_since) == ("worse", "2026-06-15")
    assert found.difference == pytest.approx(0.25 - 0.62, abs=0.12)
    assert found.overall_difference > 0
    assert "The difference has changed" in found.sentence

    earlier, last_day = within(snapshot, None, "2026-06-14"), within(snapshot, "1d", None)
    assert "old scores highest" in earlier.table("summary")["headline"][0]
    assert last_day.table("leaderboard")["sessions"].sum() == sheet(last_day, "sessions").table.height == 200
    assert "200 sessions" in report(last_day)
    with pytest.raises(UsageError, match="--since takes a day"):
        within(snapshot, "yesterday", None)


def test_a_retired_arm_is_neither_shipped_nor_the_incumbent(run):
    later = [{**event, "allocation": None} for event in nights(range(4, 12), new=0.5, share=0, sessions=100)]
    snapshot = run(nights(range(4), new=0.5) + later).snapshot
    ((ranking, recommended),) = Explorer(snapshot).recommendations(Scope())
    assert [(arm["arm"], arm["retired"]) for arm in ranking.arms] == [("old", True), ("new", False)]
    assert (recommended.arm, recommended.incumbent) == ("new", "new")
    assert "retired" in ranking.finding


def test_logs_that_stop_are_announced_once_and_an_old_folder_is_not(run, calls):
    first = first_day(8, ago=4)
    assert run(nights(range(8), first=first, sessions=40)).snapshot.alerts == []
    assert not run().published
    stopped = run(config=HOOKED).snapshot
    assert [(alert.kind, alert.after, alert.day) for alert in stopped.alerts] == [("volume", 0, first + timedelta(8))]
    assert not run(config=HOOKED).published
    assert run(nights(range(8, 12), first=first, sessions=40), HOOKED).snapshot.alerts == []
    assert [call["event"] for call in calls] == ["alert_opened", "alert_closed"]


def test_an_alert_that_the_webhook_missed_is_sent_by_the_next_run(run, calls, monkeypatch):
    def refuse(url, body):
        raise webhook._NotTakenError("status 503")

    def while_down(events=()):
        with monkeypatch.context() as patch:
            patch.setattr(webhook, "_post", refuse)
            assert "status 503" in str(run(events, HOOKED).warnings)

    first = first_day(8, ago=4)
    run(nights(range(8), first=first, sessions=40))
    while_down()
    while_down()
    assert not run(config=HOOKED).published
    assert "The logs have stopped" in calls[0]["text"]
    while_down(nights(range(8, 12), first=first, sessions=40))
    run(config=HOOKED)
    run(config=HOOKED)
    assert [call["event"] for call in calls] == ["alert_opened", "alert_closed"]


@pytest.mark.parametrize(("a_day", "is_missed"), [(40, True), (3, False)])
def test_a_night_without_logs_is_news_only_where_there_are_many(run, a_day, is_missed):
    snapshot = run(nights(range(15), first=first_day(15, ago=1), sessions=a_day)).snapshot

    def after(hours):
        now = datetime.now(UTC) + timedelta(hours=hours)
        return bool(stopped_logs(snapshot.scan_sessions(), snapshot, now, "UTC", unattended=False))

    assert [after(1), after(24)] == [False, is_missed]
