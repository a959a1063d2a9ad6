import json
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.decisions import nightly
from benchmarks.decisions_traffic import SIGNAL, scored, segmented, session_table, trial
from tautrace.models.decide.compare import compare
from tautrace.models.decide.sides import parse_sides
from tautrace.models.results import AnalysisError
from tautrace.models.settings import Settings
from tests.models.tables import sessions

DEFAULTS = Settings()


def exact(n, *, old, new, day=0.5, **more):
    """n sessions an arm, drawn evenly, with exactly these shares of good ones. `more` has other signals' shares."""
    columns = {}
    for signal, shares in ({SIGNAL: (old, new)} | more).items():
        good = np.concatenate([np.arange(n) < round(share * n) for share in shares]).astype(float)
        columns |= {f"total_{signal}": good, f"units_{signal}": np.ones(2 * n)}
    arms, cost = ["old"] * n + ["new"] * n, [0.10] * n + [0.04] * n
    return session_table(np.full(2 * n, day), arm_model=arms, p_model=np.full(2 * n, 0.5), cost_usd=cost, **columns)


@pytest.mark.parametrize(
    ("n", "new", "verdict"),
    [(5000, 0.75, "better"), (5000, 0.65, "worse"), (5000, 0.70, "unknown"), (20_000, 0.70, "no_worse")],
)
def test_the_four_verdicts(n, new, verdict):
    found = compare(exact(n, old=0.7, new=new), DEFAULTS, "new", "old")
    assert (found.verdict, found.sequential) == (verdict, True)
    assert found.difference == pytest.approx(new - 0.7)
    assert found.signals["se"][0] == pytest.approx(math.sqrt((0.21 + new * (1 - new)) / n), rel=0.001)
    assert (found.sessions_needed is None) == (verdict != "unknown")
    assert found.cost_saved == pytest.approx(0.06)
    assert "new costs $0.060 (60%) less a session" in found.sentence


def test_a_loss_that_is_certain_but_within_the_margin_is_good_enough():
    found = compare(exact(20_000, old=0.7, new=0.68), DEFAULTS, "new", "old", margin=0.05)
    assert found.ci_high < 0
    assert found.verdict == "no_worse"


@pytest.mark.parametrize(("success", "verdict"), [(0.62, "worse"), (0.69, "unknown"), (0.72, "better")])
def test_a_guardrail_withholds_or_overturns_a_better_mean(success, verdict):
    found = compare(exact(5000, old=0.7, new=success, praise=(0.4, 0.7)), DEFAULTS, "new", "old")
    assert found.ci_low > 0
    assert found.verdict == verdict
    assert SIGNAL in found.sentence


@pytest.mark.parametrize(("n", "new", "lack"), [(49, 0.78, "50 scored"), (300, 0.98, "10 bad")])
def test_nothing_is_decided_before_the_minimum_data(n, new, lack):
    found = compare(exact(n, old=0.22, new=new), DEFAULTS, "new", "old")
    assert found.verdict == "unknown"
    assert lack in found.sentence


def test_a_signal_that_never_fails_does_not_hold_up_the_mean():
    assert compare(exact(5000, old=0.6, new=0.7, tool_hallucination=(1, 1)), DEFAULTS, "new", "old").verdict == "better"


def test_only_shared_blocks_count():
    before = (
        exact(3000, old=0.2, new=0.2, day=0.5)
        .filter(pl.col("arm:model") == "old")
        .with_columns(pl.lit(1.0).alias("p:model"))
    )
    found = compare(pl.concat([before, exact(1000, old=0.7, new=0.7, day=3.5)]), DEFAULTS, "new", "old")
    assert (found.sessions_b, found.difference) == (1000, pytest.approx(0))
    assert any("3,000 sessions" in note for note in found.notes)


def test_arms_that_never_met_are_not_compared():
    sessions = exact(500, old=0.5, new=0.9).drop("p:model")
    later = pl.col("ts") + pl.duration(days=30 * (pl.col("arm:model") == "new").cast(pl.Int64))
    found = compare(sessions.with_columns(later), DEFAULTS, "new", "old")
    assert (found.verdict, found.difference, found.headline) == ("unknown", None, "Cannot be compared")


def test_no_winner_when_unhappy_users_leave_without_a_word():
    """The new arm satisfies 50% to the old one's 60%, but four in five of its unhappy users press nothing."""
    sessions = exact(4000, old=0.6, new=0.5).with_row_index()
    silent = (pl.col("arm:model") == "new") & (pl.col(f"total:{SIGNAL}") == 0) & (pl.col("index") % 5 > 0)
    sessions = sessions.with_columns(pl.when(~silent).then(pl.col(f"total:{SIGNAL}", f"units:{SIGNAL}")).name.keep())
    found = compare(sessions, DEFAULTS, "new", "old")
    assert found.ci_low > 0
    assert (found.verdict, found.sessions_needed) == ("unknown", None)
    assert found.signals.row(-1, named=True)["coverage_a"] == pytest.approx(0.6)


def test_a_benchmark_gets_the_paired_t_interval():
    random = np.random.default_rng(0)
    old = random.uniform(0.1, 0.7, 60)
    new = old + random.uniform(-0.1, 0.3, 60)
    sessions = pl.DataFrame(
        {
            "arm:model": ["old"] * 60 + ["new"] * 60,
            "case_id": [str(case) for case in range(60)] * 2,
            "total:verified_success": np.concatenate([old, new]),
            "units:verified_success": 1.0,
        }
    )
    found, expected = compare(sessions, DEFAULTS, "new", "old"), stats.ttest_rel(new, old).confidence_interval()
    assert (found.design, found.sequential, found.verdict) == ("paired", False, "better")
    assert (found.ci_low, found.ci_high) == pytest.approx(tuple(expected), rel=1e-3)


def test_a_combination_carries_its_interaction():
    random, n = np.random.default_rng(0), 40_000
    small, v2 = random.random(n) < 0.3, random.random(n) < 0.5
    sessions = session_table(
        random.uniform(0, 7, n),
        arm_model=np.where(small, "small", "large"),
        p_model=np.where(small, 0.3, 0.7),
        arm_prompt=np.where(v2, "v2", "v1"),
        p_prompt=np.full(n, 0.5),
        **scored(random, 0.6 - 0.1 * small + 0.2 * (small & v2), np.ones(n, int)),
    )
    found = compare(sessions, DEFAULTS, "model=small, prompt=v2", {"model": "large", "prompt": "v1"})
    assert (found.a, found.verdict, found.difference) == ("small + v2", "better", pytest.approx(0.1, abs=0.02))


def test_logs_that_were_not_drawn_give_an_association():
    found = compare(exact(5000, old=0.6, new=0.7).drop("p:model"), DEFAULTS, "new", "old")
    assert "association" in found.headline
    assert "not proof of cause" in found.sentence


def test_the_forecast_is_enough_and_not_far_too_much():
    found = compare(exact(2000, old=0.7, new=0.7), DEFAULTS, "new", "old")
    assert found.days_needed == pytest.approx(found.sessions_needed / 4000, abs=1)
    total = 2000 + found.sessions_needed // 2
    assert compare(exact(total, old=0.7, new=0.7), DEFAULTS, "new", "old").verdict == "no_worse"
    assert compare(exact(total // 2, old=0.7, new=0.7), DEFAULTS, "new", "old").verdict == "unknown"


def test_a_canary_is_told_that_an_even_split_is_quicker():
    found = compare(trial(0, days=7, daily=500, share=0.05), DEFAULTS, "new", "old")
    assert any("evenly" in note for note in found.notes)


def test_segments_show_where_the_arms_change_places():
    found = compare(segmented(0, n=16_000, elsewhere=-0.1, on_sql=0.1), DEFAULTS, "small", "large")
    verdicts = dict(found.segments.filter(key="task").select("segment", "verdict").rows())
    assert verdicts == {"chat": "worse", "code": "worse", "search": "worse", "sql": "better"}


def test_identical_arms_looked_at_nightly_rarely_have_a_winner():
    found = nightly("even split", 40, nights=30)
    assert found["false_winner"] <= 0.05 < 0.15 < found["naive_false_winner"]


@given(st.integers(0, 1000), st.integers(1, 6), st.sampled_from([3, 10, 150]), st.sampled_from([None, 2, 40]))
def test_swapping_the_sides_mirrors_the_answer(seed, days, daily, users):
    sessions = trial(seed, days=days, daily=daily, users=users, effect=0.2)
    if sessions["arm:model"].n_unique() < 2:
        return
    one, other = compare(sessions, DEFAULTS, "new", "old"), compare(sessions, DEFAULTS, "old", "new")
    assert "nan" not in one.sentence + json.dumps(one.to_dict(), allow_nan=False)
    assert one.ci_low is other.ci_high is None or one.ci_low == pytest.approx(-other.ci_high, abs=1e-6)


NAMED = pl.DataFrame({"arm:model": ["gpt (effort=high, fast)", "v1", "v2"], "arm:prompt": ["v1", "v2", "v3"]})


def test_sides_are_read_as_people_write_them():
    odd = "gpt (effort=high, fast)"
    assert parse_sides(NAMED, odd, "v1") == ({"model": odd}, {"model": "v1"})
    assert parse_sides(NAMED, "v1", "v3") == ({"prompt": "v1"}, {"prompt": "v3"})
    assert parse_sides(NAMED, f"model={odd},prompt=v2", "model=v1")[0] == {"model": odd, "prompt": "v2"}


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ("v1", "v2", "Say which: model=v1 model=v2 or prompt=v1 prompt=v2"),
        ("v3", "v3", "must differ"),
        ("model=v1", "prompt=v2", "must differ"),
        ("v33", "v1", "Did you mean 'v3'"),
        ("model=v1,promt=v2", "v2", "Did you mean 'prompt'"),
        ("model=v1,model=v2", "v2", "twice"),
    ],
)
def test_sides_that_make_no_sense_are_explained(a, b, message):
    with pytest.raises(AnalysisError, match=message):
        parse_sides(NAMED, a, b)


@pytest.mark.parametrize(("options", "message"), [({"margin": 2}, "0.02"), ({"signal": "success"}, SIGNAL)])
def test_a_wrong_margin_or_signal_is_explained(options, message):
    with pytest.raises(AnalysisError, match=message):
        compare(exact(10, old=0.5, new=0.5), DEFAULTS, "new", "old", **options)


def test_a_handful_of_people_who_used_both_gives_no_forecast():
    row = np.arange(240)
    frame = sessions(np.array(["a", "b"])[row // 6 % 2], row % 5 > 0, user_id=row % 6)
    found = compare(frame, Settings(), "a", "b")
    assert "from those who used both" in found.sentence and found.sessions_needed is None


def test_an_adjusted_rate_never_passes_100_per_cent():
    """Ten users succeed 90% of the time with a and 50% with b. Ten others always do, and nearly all use b."""
    row = np.arange(1200)
    easy, turn = row >= 400, row // 10
    on_a = np.where(easy, turn % 40 == 0, turn % 2 == 0)
    good = easy | (turn // 2 % 10 < np.where(on_a, 9, 5))
    found = compare(sessions(np.where(on_a, "a", "b"), good, user_id=row % 10 + 10 * easy), Settings(), "a", "b")
    (own,) = found.signals.filter(signal="confirmed_success").to_dicts()
    assert own["rate_a"] == pytest.approx(1) and own["rate_a"] - own["rate_b"] == pytest.approx(own["difference"])
