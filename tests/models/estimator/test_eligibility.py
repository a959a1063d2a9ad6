"""Which design is used, which arms are ranked, and what is said of the others."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

from tautrace.models.analyse import analyse
from tautrace.models.design import counted_sessions
from tautrace.models.fitting import fit_design, pair_design
from tautrace.models.results import AnalysisError
from tautrace.models.settings import Settings
from tests.models.tables import SIGNAL, by_arm, check, result, sessions, trial

RATES = {"a": 0.4, "b": 0.5, "c": 0.7}


def stacked(*frames):
    return pl.concat(frames, how="diagonal_relaxed").drop("session_id")


def headline(frame, component="model", **settings):
    return result(frame, "summary", **settings).filter(component=component)["headline"].item()


def benchmark(arms, cases, seed=0):
    rng = np.random.default_rng(seed)
    model, case = np.repeat(list(arms), len(cases)), np.tile(cases, len(arms))
    return sessions(model, rng.random(len(model)) < 0.5, signal="verified_success", case_id=case)


def test_designs_are_never_pooled():
    drawn = trial(RATES, 900)
    frame = stacked(drawn, sessions(["a"] * 500 + ["old"] * 50, np.ones(550)))
    found = by_arm(frame)
    assert found["a"]["net_improvement"] == approx(by_arm(drawn)["a"]["net_improvement"])
    assert (found["old"]["rank"], found["old"]["sessions"], found["old"]["rate"]) == (None, 50, 1)
    assert "not drawn at random" in found["old"]["note"]
    assert "550" in check(frame, "design")["message"]
    assert counted_sessions(frame, Settings(), "model").height == 950


def test_the_config_can_declare_a_draw():
    frame = trial(RATES, 900).drop("p:model", "eligible:model")
    assert by_arm(frame)["a"]["design"] == "observational"
    assert "not proof of cause" in headline(frame)
    assert by_arm(frame, randomised=("model",))["a"]["design"] == "randomised"
    assert check(frame, "sample_ratio", allocation={"model": {"a": 1, "b": 1, "c": 1}})["status"] == "ok"
    assert check(frame, "sample_ratio", allocation={"model": {"a": 3, "b": 1, "c": 1}})["status"] == "fail"


def test_propensities_of_one_are_no_draw():
    assert by_arm(trial(RATES, 300, p=1.0).drop("eligible:model"))["a"]["design"] == "observational"


def test_verdicts_alone_rank_a_benchmark_unless_more_is_weighted():
    frame = benchmark("ab", np.arange(30)).with_columns(**{"total:praise": 1.0, "units:praise": 1.0})
    assert by_arm(frame)["a"]["signals"] == "verified_success"
    assert by_arm(frame, weights={"praise": 1})["a"]["signals"] == "verified_success,praise"
    assert result(frame, "effects").filter(signal="praise")["effect"].to_list() == approx([0, 0])


def test_an_arm_with_few_of_the_cases_is_compared_pairwise_only():
    frame = stacked(benchmark("ab", np.arange(40)), benchmark("c", np.arange(38), 1), benchmark("d", np.arange(15), 2))
    found = by_arm(frame)
    assert {arm: row["sessions"] for arm, row in found.items()} == {"a": 38, "b": 38, "c": 38, "d": 15}
    assert found["d"]["rank"] is None and "15 of the 40" in found["d"]["note"]
    pair = fit_design(*pair_design(frame, Settings(), {"model": "a"}, {"model": "d"}))
    rates = frame.filter(pl.col("case_id").cast(int) < 15).group_by("arm:model").agg(pl.mean("total:verified_success"))
    rates = dict(rates.rows())
    assert pair.contrast({"a": 1, "b": -1}, pair.weights).value == approx(rates["a"] - rates["d"])


def test_a_pair_of_combinations_uses_only_shared_blocks():
    prompt = np.resize(["v1", "v2"], 4000)
    frame = trial(RATES, 4000, day=np.repeat([0, 1], 2000), arm_prompt=prompt, p_prompt=0.5)
    frame = frame.filter((pl.col("arm:model") != "c") | (pl.col("ts").dt.day() == 2))
    pair = fit_design(*pair_design(frame, Settings(), {"model": "c", "prompt": "v2"}, {"model": "a", "prompt": "v1"}))
    second = frame.filter(pl.col("ts").dt.day() == 2)
    sides = [
        second.filter(**{"arm:model": m, "arm:prompt": p})[f"total:{SIGNAL}"] for m, p in (("c", "v2"), ("a", "v1"))
    ]
    assert pair.sessions.tolist() == [len(side) for side in sides]
    assert pair.level[:, 0] == approx([side.mean() for side in sides])
    with pytest.raises(AnalysisError, match="different arms of the same component"):
        fit_design(*pair_design(frame, Settings(), {"model": "a"}, {"prompt": "v1"}))


@pytest.mark.parametrize("harnesses", [{"a": "x", "b": "y", "c": "z"}, {"a": "x", "b": "x", "c": "z"}])
def test_a_harness_that_follows_the_model_is_part_of_it(harnesses):
    alone = benchmark("abc", np.arange(40))
    frame = alone.with_columns(pl.col("arm:model").replace(harnesses).alias("arm:harness"))
    for arm, row in by_arm(frame).items():
        assert [row[key] for key in ("ci_low", "ci_high")] == approx(
            [by_arm(alone)[arm][key] for key in ("ci_low", "ci_high")]
        )
    assert "the harness is part of each model" in headline(frame)
    assert all(
        row["rank"] is None and "told apart" in row["note"] for row in by_arm(frame, component="harness").values()
    )


@pytest.mark.parametrize("logged", [{}, {"p_harness": 1 / 3}], ids=["follows", "same draw"])
def test_a_harness_that_follows_a_drawn_model_is_part_of_it(logged):
    frame = trial(RATES, 900, **logged).with_columns(pl.col("arm:model").str.to_uppercase().alias("arm:harness"))
    assert by_arm(frame)["c"]["net_improvement"] == approx(by_arm(trial(RATES, 900))["c"]["net_improvement"])
    assert by_arm(frame)["c"]["note"] == "the harness is part of each model"
    assert {row["rank"] for row in by_arm(frame, component="harness").values()} == {None}
    assert check(frame, "separable")["status"] == "warn"


def test_a_few_stray_sessions_do_not_untangle_two_components():
    frame = trial({"a": 0.5, "b": 0.5}, 2000).drop("p:model", "eligible:model")
    frame = frame.with_columns(pl.col("arm:model").replace({"a": "x", "b": "y"}).alias("arm:harness"))
    frame = stacked(frame, sessions(["a", "a"], [1, 1], arm_harness="y"))
    assert all(row["rank_high"] in (2, None) for row in by_arm(frame).values())


def test_a_component_that_follows_from_the_draw_is_not_held_fixed():
    frame = trial(RATES, 900)
    follower = frame.with_columns(pl.col(f"total:{SIGNAL}").cast(pl.String).alias("arm:route"))
    assert by_arm(follower)["c"]["net_improvement"] == approx(by_arm(frame)["c"]["net_improvement"])


def test_a_small_arm_does_not_take_a_signal_away():
    large = trial(RATES, 3000, total_praise=np.resize([0.0, 1.0], 3000), units_praise=1.0)
    frame = stacked(large, sessions(["new"] * 25, np.ones(25), p=0.01, eligible_model="a\x1fb\x1fc"))
    found = by_arm(frame)
    assert found["a"]["signals"] == "confirmed_success,praise"
    assert found["new"]["rank"] is None and "too little data" in found["new"]["note"]


def test_a_signal_that_a_large_arm_lacks_leaves_the_net():
    frame = trial(RATES, 3000, total_praise=np.resize([0.0, 1.0], 3000))
    frame = frame.with_columns(pl.when(pl.col("arm:model") != "c").then(1.0).alias("units:praise"))
    assert {row["signals"] for row in by_arm(frame).values()} == {"confirmed_success"}
    assert result(frame, "effects").filter(signal="praise")["effect"].null_count() == 1


def test_an_arm_that_shares_no_period_is_descriptive():
    frame = stacked(trial(RATES, 900, day=np.ones(900)), trial({"old": 0.9}, 400, day=np.zeros(400)))
    found = by_arm(frame.drop("p:model", "eligible:model"))
    assert found["old"]["rank"] is None and "shares no day" in found["old"]["note"]
    assert sum(found[arm]["net_improvement"] for arm in RATES) == approx(0)


def test_one_session_does_not_bridge_two_eras():
    eras = [trial(rates, 800, day=np.full(800, day)) for day, rates in enumerate([RATES, {"x": 0.5, "y": 0.5}])]
    frame = stacked(*eras, sessions(["a"], [0], day=[1])).drop("p:model", "eligible:model")
    found = by_arm(frame)
    assert found["c"]["rank_low"] == 1
    assert all(found[arm]["rank"] is None or found[arm]["rank_high"] == 5 for arm in "xy")


def test_one_arm_has_rates_and_no_effect():
    frame = sessions(["a"] * 40, np.resize([1, 1, 1, 0], 40), cost_usd=2.0)
    found = by_arm(frame, "effects")["a"]
    assert (found["rate"], found["effect"], found["se"]) == (0.75, None, None)
    assert (found["rate_low"], found["rate_high"]) == approx((0.598, 0.858), abs=0.01)  # Wilson's
    assert by_arm(frame, "costs")["a"]["cost_per_session"] == 2


def test_one_cluster_gives_no_interval():
    frame = trial(RATES, 900, user_id="me", cost_usd=np.linspace(1, 2, 900))
    assert result(frame, "effects").select("effect", "se", "rate_low").null_count().row(0) == (3, 3, 3)
    assert result(frame, "costs").select("ci_low", "p_frontier").null_count().row(0) == (3, 3)
    assert "not ranked" in headline(frame)


def test_arms_that_agree_on_every_case_are_not_certainly_equal():
    frame = sessions(np.repeat(["a", "b"], 40), np.resize([0, 1], 80), case_id=np.tile(np.arange(40), 2))
    found = by_arm(frame, baseline="b")["a"]
    assert (found["rank"], found["rank_high"]) == (1, 2)
    assert found["ci_high"] == approx(3 / 40, abs=0.01)  # the rule of three


def test_one_board_alone_is_the_same_board():
    frame = trial(RATES, 600, arm_prompt=np.resize(["v1", "v2"], 600), p_prompt=0.5)
    alone = analyse(frame, Settings(), only={"leaderboard"}, components={"prompt"}).tables["leaderboard"]
    assert alone.equals(result(frame, "leaderboard").filter(component="prompt"))


def test_headlines():
    assert headline(trial(RATES, 3000)).startswith("c scores highest of 3 models")
    assert headline(trial({"a": 0.5, "b": 0.5}, 100)).startswith("These data do not separate the models")
    apart = sessions(["a", "a", "a", "b", "c"], [1, 0, 1, 1, 0], day=[0, 1, 2, 1, 9])
    assert "each has too little data to compare, or shares no day with another arm." in headline(apart)
    assert headline(trial({"a": 0.2, "b": 0.6, "c": 0.6}, 900)) == "b leads, but these data do not separate it from c."


def test_covariates_narrow_the_interval_as_far_as_they_predict():
    rng = np.random.default_rng(0)
    size, arm = rng.normal(size=4000), rng.integers(2, size=4000)
    score = 0.5 + 0.05 * arm + 0.08 * size + 0.06 * rng.normal(size=4000)
    frame = sessions(
        arm, score.clip(0, 1), p=0.5, context_size=size, context_ticket=np.char.add("t", np.arange(4000).astype(str))
    )
    plain, narrowed = (by_arm(frame, "effects", covariates=keys)["1"] for keys in ((), ("size", "ticket")))
    assert narrowed["se"] / plain["se"] == approx(0.6, abs=0.02)
    assert narrowed["effect"] == approx(0.025, abs=2.5 * narrowed["se"])
