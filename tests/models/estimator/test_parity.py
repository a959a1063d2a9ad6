"""The estimator against an explicit statsmodels regression on the same rows."""

import numpy as np
import polars as pl
import pytest

from tautrace.models import study
from tautrace.models.fitting import fit_component
from tautrace.models.settings import Settings
from tests.models.tables import SIGNAL, by_arm, sessions

ARMS = ["a", "b", "c"]


def traffic(size, users, days=4, seed=0):
    """Two components, odds that change by day and task, an arm that joins late, and unequal units."""
    rng = np.random.default_rng(seed)
    day = np.arange(size) % days
    odds = np.column_stack([np.ones(size), 1 + day + 2 * rng.integers(2, size=size), 2.0 * (day > 0)])
    odds /= odds.sum(axis=1, keepdims=True)
    arm = (rng.random(size)[:, None] > odds.cumsum(axis=1)).sum(axis=1)
    prompt, user, units = rng.random(size) < 0.3, rng.integers(users, size=size), rng.integers(1, 5, size)
    chance = 0.3 + 0.1 * arm + 0.05 * prompt + 0.12 * day / days + 0.1 * (user % 2)
    return sessions(
        np.array(ARMS)[arm],
        rng.binomial(units, chance),
        units=units,
        day=day,
        p=odds[np.arange(size), arm],
        eligible_model=np.where(day > 0, "a\x1fb\x1fc", "a\x1fb"),
        arm_prompt=np.where(prompt, "v2", "v1"),
        p_prompt=np.where(prompt, 0.3, 0.7),
        user_id=user,
        block_of=day,
        weight=units / np.where(day > 0, 3, 2) / odds[np.arange(size), arm] / np.where(prompt, 0.3, 0.7),
        total_praise=rng.binomial(units, chance).astype(float),
        units_praise=units.astype(float),
        cost_usd=rng.gamma(2, 1 + arm),
    )


def regression(frame, signal=SIGNAL):
    import statsmodels.api as sm

    dummies = [frame["arm:model"] == "b", frame["arm:model"] == "c", frame["arm:prompt"] == "v2"]
    dummies += [frame["block_of"] == block for block in frame["block_of"].unique().sort()]
    rate = (frame[f"total:{signal}"] / frame[f"units:{signal}"]).to_numpy()
    return sm.WLS(rate, np.column_stack(dummies).astype(float), frame["weight"].to_numpy())


def clustered(frame, cluster="user_id"):
    return regression(frame).fit(cov_type="cluster", cov_kwds={"groups": frame[cluster].cast(int).to_numpy()})


def test_effects_and_cr1_from_a_baseline():
    frame = traffic(2000, users=150)
    expected = clustered(frame)
    settings = {"variance": "cr1", "baseline": {"model": "a", "prompt": "v1"}}
    found = by_arm(frame.drop("total:praise"), "effects", **settings)
    found |= by_arm(frame.drop("total:praise"), "effects", "prompt", **settings)
    assert [found[arm]["effect"] for arm in ("b", "c", "v2")] == pytest.approx(expected.params[:3], abs=1e-10)
    assert [found[arm]["se"] for arm in ("b", "c", "v2")] == pytest.approx(expected.bse[:3], rel=1e-8)


def test_effects_and_cr1_from_the_mean():
    frame = traffic(2000, users=150)
    expected = clustered(frame)
    centring = (np.eye(3) - 1 / 3)[:, 1:]
    found = by_arm(frame.drop("total:praise"), "effects", variance="cr1")
    assert [found[arm]["effect"] for arm in ARMS] == pytest.approx(centring @ expected.params[:2], abs=1e-10)
    variance = np.diag(centring @ expected.cov_params()[:2, :2] @ centring.T)
    assert [found[arm]["se"] for arm in ARMS] == pytest.approx(np.sqrt(variance), rel=1e-8)


def deleted(frame, cluster, signal):
    whole = regression(frame, signal).fit().params[:3]
    others = (frame.filter(pl.col(cluster) != each) for each in frame[cluster].unique().sort())
    moves = np.array([regression(rest, signal).fit().params[:3] - whole for rest in others])
    return moves * np.sqrt((len(moves) - 1) / len(moves))


@pytest.mark.parametrize(("size", "users", "days"), [(900, 25, 4), (6000, 5, 24)], ids=["small", "large clusters"])
def test_jackknife_is_the_regression_without_each_cluster(size, users, days):
    frame = traffic(size, users, days)
    fit = fit_component(study.Study(frame, Settings()), "model")
    moves = {signal: deleted(frame, "user_id", signal)[:, 1] for signal in (SIGNAL, "praise")}
    assert fit.contrast({"c": 1, "a": -1}, {SIGNAL: 1}).se == pytest.approx(np.linalg.norm(moves[SIGNAL]), rel=1e-6)
    net = fit.contrast({"c": 1, "a": -1}, fit.weights)
    assert net.se == pytest.approx(np.linalg.norm(moves[SIGNAL] + moves["praise"]) / 2, rel=1e-6)


def benchmark():
    frame = traffic(900, users=30, days=1).with_columns(pl.Series("arm:model", np.resize(ARMS, 900)))
    frame = frame.with_columns(case_id="user_id", block_of="user_id", weight=f"units:{SIGNAL}")
    return frame.drop("p:model", "p:prompt", "eligible:model", "total:praise")


def test_paired_design_has_case_effects_and_case_clusters():
    frame = benchmark()
    expected = clustered(frame, "case_id")
    found = by_arm(frame, "effects", variance="cr1", baseline="a")
    assert found["b"]["design"] == "paired"
    assert [found[arm]["effect"] for arm in "bc"] == pytest.approx(expected.params[:2], abs=1e-10)
    assert [found[arm]["se"] for arm in "bc"] == pytest.approx(expected.bse[:2], rel=1e-8)
    jackknife = np.linalg.norm(deleted(frame, "case_id", SIGNAL), axis=0)
    assert [by_arm(frame, "effects", baseline="a")[arm]["se"] for arm in "bc"] == pytest.approx(jackknife[:2], rel=1e-6)


def test_pooling_very_many_clusters_keeps_the_standard_error(monkeypatch):
    monkeypatch.setattr(study, "POOLED_CLUSTERS", 5000)
    monkeypatch.setattr(study, "EXACT_CLUSTER_ARMS", 0)
    frame = traffic(30_000, users=15_000).drop("total:praise")
    expected, found = clustered(frame), by_arm(frame, "effects", baseline="a")
    assert found["c"]["effect"] == pytest.approx(expected.params[1], abs=1e-10)
    assert found["c"]["se"] == pytest.approx(expected.bse[1], rel=0.03)
