from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency

from benchmarks.alerts import STORIES, is_named
from benchmarks.alerts_traffic import PRESSED, START, Fault, traffic
from tautrace.models.alert import Alert, Moved
from tautrace.models.analyse import analyse
from tautrace.models.decide.recommend import established_arm
from tautrace.models.settings import Settings
from tautrace.models.study import Study
from tautrace.models.watch.alerts import all_alerts
from tautrace.models.watch.forecast import share_deviate
from tautrace.models.wording.alerts import told, with_message

DAY = (pl.col("ts") - START).dt.total_days()


def sessions(days=20, fault=None, arms=2, a_day=400):
    return traffic(np.random.default_rng(1), days, arms, a_day, fault)


def found(frame, **settings):
    alerts = all_alerts(Study(frame, Settings(**settings)))
    first = START.date()
    return [(a.kind, a.arm, a.signal, (a.day - first).days, a.closed and (a.closed - first).days) for a in alerts]


def test_the_deviate_of_two_shares_is_the_root_of_scipys_g_statistic():
    g = chi2_contingency([[780, 220], [63, 37]], correction=False, lambda_="log-likelihood").statistic
    assert share_deviate(np.array(0.78), 1000, np.array(0.63), 100) == pytest.approx(g**0.5)


@pytest.mark.parametrize("story", STORIES)
def test_each_story_of_the_benchmark_is_named(story):
    assert is_named(story, 2)


@pytest.mark.parametrize(("arms", "a_day"), [(5, 700), (70, 1000), (2, 4)])
def test_sixty_quiet_nights_have_at_most_one_alert(arms, a_day):
    assert len(found(sessions(65, arms=arms, a_day=a_day))) <= 1


def test_an_alert_opens_once_stays_while_the_fault_lasts_and_closes():
    bad = sessions(60, Fault(15, 0.3)).drop("cost_usd")
    assert found(bad) == [("drop", "arm-00", PRESSED, 15, None)]
    assert found(bad, since="7d") == found(bad)
    mended = pl.concat([bad.filter(DAY < 19), sessions(60).drop("cost_usd").filter(DAY.is_between(19, 25))])
    assert found(mended) == [("drop", "arm-00", PRESSED, 15, 19)]


def test_one_arms_fall_is_not_put_down_to_another_component():
    frame = sessions(fault=Fault(18, 0.4)).with_columns(
        (pl.int_range(pl.len()) % 2).cast(pl.String).alias("arm:prompt")
    )
    assert found(frame) == [("drop", "arm-00", PRESSED, 18, None)]


def test_a_rise_in_cost_says_what_else_changed_and_a_saving_is_no_alert():
    def costing(factor):
        version = pl.when(DAY >= 18).then(pl.lit("2.1")).otherwise(pl.lit("2.0"))
        cost = pl.col("cost_usd") * pl.when(DAY >= 18).then(factor).otherwise(1)
        return sessions().with_columns(cost, harness_version=version)

    (alert,) = analyse(costing(2), Settings(), only=["alerts"]).tables["alerts"].to_dicts()
    assert (alert["kind"], alert["arm"], alert["day"]) == ("cost", None, date(2026, 6, 19))
    assert alert["after"] / alert["before"] == pytest.approx(2, rel=0.2)
    assert "harness version 2.1 went from 0% to 100%" in alert["message"]
    assert found(costing(0.5)) == []


@pytest.mark.parametrize(("better", "alerts"), [("lower", [("drop", None, "wait", 18, None)]), ("higher", [])])
def test_a_metric_is_watched_in_its_own_direction(better, alerts):
    frame = sessions().with_columns((pl.col("cost_usd") * pl.when(DAY >= 18).then(3).otherwise(1)).alias("metric:wait"))
    assert found(frame, metrics=[{"name": "wait", "better": better}]) == alerts


def test_an_unfinished_day_is_no_loss_of_traffic_and_a_missing_one_is():
    assert found(sessions().filter(pl.col("ts") < START + timedelta(19, hours=9))) == []
    assert found(sessions().filter(DAY != 16)) == [("volume", None, None, 16, 17)]


def test_a_session_from_a_wrong_clock_does_not_blind_the_watch():
    frame = sessions(fault=Fault(19, 0.4, arms=2))
    stray = frame.head(1).with_columns(ts=datetime(2031, 1, 1, tzinfo=UTC))
    assert found(pl.concat([frame, stray])) == [("drop", None, PRESSED, 19, None)]


def test_days_and_a_moving_window_follow_the_time_zone():
    times = [datetime(2026, 6, day, 23, tzinfo=UTC) for day in (1, 2, 2, 3)] + [datetime(2026, 6, 3, 1, tzinfo=UTC)]
    frame = pl.DataFrame({"ts": times, "arm:model": "a", "total:ok": [1.0, 1, 0, 1, 0], "units:ok": 1.0})
    daily = analyse(frame, Settings(since="2d", timezone="Asia/Tokyo"), only=["daily"]).tables["daily"]
    assert daily.filter(pl.col("arm").is_null()).select("day", "rate", "units").rows() == [
        (date(2026, 6, 3), pytest.approx(1 / 3), 3),
        (date(2026, 6, 4), 1, 1),
    ]


def test_the_incumbent_does_not_follow_the_luck_of_an_even_draw():
    def incumbent(counts, last=(30, 30)):
        days = {"first_seen": date(2026, 6, 1), "last_seen": [date(2026, 6, day) for day in last]}
        board = {"component": "model", "arm": ["a", "b"], "design": "randomised", "rank": [1, 2], "sessions": counts}
        return established_arm(pl.DataFrame(board | days), "model", Settings())

    assert [incumbent(counts) for counts in ([510, 490], [490, 510], [4, 9], [100, 900])] == ["a", "a", "a", "b"]
    assert incumbent([900, 100], last=(20, 30)) == "b"


@pytest.mark.parametrize(("with_text", "cause"), [(False, "A tool failed"), (True, "bash: no disk")])
def test_alerts_with_one_explanation_give_it_once(with_text, cause):
    def alert(signal, arm):
        bare = Alert("drop", date(2026, 6, 1), "model", arm, signal, 0.9, 0.5, causes="bash: no disk")
        return with_message(bare, None, [Moved("tier", "x", 0, 1)], ["A tool failed"])

    def fell(signal, arm):
        return f"{signal.upper()} FELL FROM 90% TO 50% FOR MODEL {arm.upper()}, SINCE 1 JUN 2026."

    one, other, two = alert("one", "a"), alert("one", "b. On that day, c"), alert("two", "a")
    why = f"On that day, tier x went from 0% to 100% of sessions. Friction that rose: {cause}."
    assert told([one, other, two], str.upper, with_text=with_text) == [
        (f"Alert: {fell('one', 'a')} {fell('two', 'a')} {why}", [one, two]),
        (f"Alert: {fell('one', other.arm)} {why}", [other]),
    ]
    older = replace(one, what="", also="")
    assert told([older], str, with_text=with_text) == [(f"Alert: {one.message}", [older])]
