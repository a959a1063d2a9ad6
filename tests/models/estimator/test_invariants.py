"""What holds for any session table, however odd."""

import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from tautrace.models import study
from tautrace.models.analyse import TABLES, analyse
from tautrace.models.settings import Settings
from tests.models.tables import by_arm, result, sessions, trial

OWN = {"leaderboard", "effects", "costs", "summary", "checks", "interactions", "trends", "measures"}
OPTIONS = [{}, {"variance": "cr1"}, {"scale": "relative", "baseline": "0"}, {"covariates": ("kind",)}]
OPTIONS += [{"estimator": "snips", "half_life_days": 1}, {"randomised": ("prompt",)}, {"period_sessions": 5}]


def odd_table(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.choice([1, 2, 6, 20, 55, 300]))

    def codes(*choices):
        return rng.integers(rng.choice(choices), size=size)

    def holed(values):
        return np.where(rng.random(size) < rng.choice([0, 0, 0.3, 1]), np.nan, values)

    model, units = codes(1, 2, 3, 8), holed(1.0 + codes(1, 30))
    frame = sessions(
        model,
        units * (rng.random(size) < rng.choice([0, 0.5, 1])),
        units=units,
        day=model // 2 if rng.random() < 0.2 else codes(1, 3, 40),
        p=holed(rng.choice([0.5, 0.5, 0.01, 1, 0], size) if rng.random() < 0.3 else 0.5),
        arm_prompt=holed(model // 2 if rng.random() < 0.3 else codes(1, 2, 4)),
        user_id=holed(codes(1, 4, 100)),
        case_id=holed(codes(1, 5, 20)),
        context_kind=codes(1, 3, 1000),
        total_verified_success=holed(rng.random(size)),
        units_verified_success=1.0,
        cost_usd=holed(rng.choice([0, 1]) * rng.lognormal(size=size)),
    )
    frame = frame.with_columns(pl.col("^(user_id|case_id|arm:prompt)$").replace("NaN", None))
    optional = [name for name in frame.columns if name not in ("session_id", "arm:model")]
    return frame.drop(name for name in optional if rng.random() < 0.2)


def holds_together(seed, options):
    frame, chosen = odd_table(seed), Settings(**options, causal={"adjust": False})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        tables = analyse(frame, chosen, only=OWN).tables
    board = tables["leaderboard"]
    assert set(board.filter(component="model")["arm"]) == set(frame["arm:model"])
    assert board.filter(pl.col("rank").is_null(), pl.col("note").is_null()).is_empty()
    for row in board.drop_nulls("rank").to_dicts():
        assert row["rank_low"] <= row["rank"] <= row["rank_high"]
        assert row["ci_low"] < row["net_improvement"] < row["ci_high"] or row["arm"] == row["reference"]
    if "baseline" not in options:
        assert (tables["effects"].group_by("component", "signal").agg(pl.sum("effect"))["effect"].abs() < 1e-7).all()
    assert (tables["costs"]["ci_low"] >= 0).all()
    return frame, chosen, tables


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from(OPTIONS))
def test_odd_tables_give_sound_boards_in_any_row_order(seed, options):
    frame, chosen, tables = holds_together(seed, options)
    shuffled = analyse(frame.sample(fraction=1, shuffle=True, seed=seed), chosen, only=OWN).tables
    for name, table in tables.items():
        assert_frame_equal(table, shuffled[name], check_exact=True)


@pytest.mark.parametrize("rows", [0, 3])
def test_every_table_is_present_with_its_schema(rows):
    full = analyse(trial({"a": 0.5, "b": 0.6}, 200), Settings()).tables
    bare = analyse(pl.DataFrame({"session_id": ["1", "2", "3"], "arm:model": ["a", "b", None]}).head(rows), Settings())
    assert list(bare.tables) == list(TABLES)
    assert {name: table.schema for name, table in bare.tables.items()} == {
        name: table.schema for name, table in full.items()
    }
    assert bare.notes["effects"]


@given(st.integers(0, 10**6))
@settings(max_examples=10)
def test_categorical_columns_give_the_same_boards(seed):
    frame = odd_table(seed)
    coded = frame.with_columns(pl.col("^(arm:.*|case_id|user_id)$").cast(pl.Categorical))
    assert_frame_equal(result(coded, "effects"), result(frame, "effects"))


@given(st.integers(0, 10**6))
@settings(max_examples=10)
def test_threads_give_the_same_boards(seed):
    frame = odd_table(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(study, "_THREADED_SESSIONS", 0)
        threaded = result(frame, "effects")
    assert_frame_equal(threaded, result(frame, "effects"), check_exact=True)


def test_work_that_two_threads_ask_for_is_done_once():
    done = []
    work, shared = study.reused(lambda _: done.append(time.sleep(0.05))), study.Study(odd_table(0), Settings())
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, [shared, shared]))
    assert len(done) == 1


def test_thousands_of_arms_are_listed_and_the_largest_ranked():
    arm = np.concatenate([np.arange(3000), np.resize([0, 1], 400)])
    found = by_arm(sessions(arm, np.arange(3400) % 3 == 0))
    assert len(found) == 3000
    assert {name for name, row in found.items() if row["rank"]} == {"0", "1"}
