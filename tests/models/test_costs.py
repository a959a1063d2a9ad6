"""What an arm costs, and what is said of it."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import ttest_rel

from benchmarks.savings import coverage, traffic
from tautrace.models.analyse import analyse
from tautrace.models.answers import Ranking
from tautrace.models.decide.compare import compare
from tautrace.models.settings import Settings
from tautrace.models.wording.numbers import money
from tautrace.models.wording.ranking import cost_answer, cost_basis, not_ranked
from tests.models.decide.test_recommend import exact
from tests.models.tables import by_arm, sessions


def ranking_of(frame):
    return Ranking.of(analyse(frame, Settings(), only={"leaderboard", "effects", "costs", "summary"}).tables, "model")


def test_the_other_components_count_as_often_as_they_ran():
    """One session in ten has the harness that adds $10. Weighed equally, it would add $5 and not $1."""
    row = np.arange(2000)
    model, dear = row % 2, row // 2 % 10 == 0
    harness = {"arm_harness": np.where(dear, "dear", "plain"), "p_harness": np.where(dear, 0.1, 0.9)}
    frame = sessions(np.array(["a", "b"])[model], row % 3 > 0, p=0.5, cost_usd=1.0 + model + 10 * dear, **harness)
    for component, expected in {"model": {"a": 2, "b": 3}, "harness": {"plain": 1.5, "dear": 11.5}}.items():
        found = by_arm(frame, "costs", component)
        assert {arm: row["cost_per_session"] for arm, row in found.items()} == approx(expected)
    compared = compare(frame, Settings(), "a", "b")
    assert (compared.cost_a, compared.cost_b) == approx((2, 3))


def test_an_unranked_arms_people_do_not_move_the_ranked_arms_costs():
    """Ten users pay $4 with a and $2 with b. Ten others' work costs $1 with the unscored c, and $9 with a."""
    row = np.arange(420)
    arm = np.select([row < 200, row < 410], [row // 10 % 2, 2], 0)
    user, cost = row % 10 + 10 * (row >= 200), np.where(row >= 410, 9.0, np.array([4.0, 2.0, 1.0])[arm])
    frame = sessions(np.array([*"abc"])[arm], (row % 3 > 0) & (arm < 2), units=arm < 2, user_id=user, cost_usd=cost)
    found = by_arm(frame, "costs")
    spent = 110 * found["a"]["cost_per_session"] + 100 * found["b"]["cost_per_session"]
    assert spent == approx(100 * 4 + 10 * 9 + 100 * 2)


def test_a_comparison_quotes_the_boards_costs():
    """A third arm's ten users have work that costs $10 more, which a and b would have to take on too."""
    row = np.arange(600)
    heavy, turn = row >= 400, row // 10 % 2
    arm = np.where(heavy, 2 * turn, turn)
    cost = np.array([20.0, 18.0, 20.0])[arm] + 10 * heavy + row % 3 / 10
    frame = sessions(np.array([*"abc"])[arm], row % 3 > 0, user_id=row % 10 + 10 * heavy, cost_usd=cost, user_turns=1)
    board, found = ranking_of(frame).costs, compare(frame, Settings(), "b", "a")
    assert [board["b"], board["a"]] == approx([18.1 + 10 / 3, 20.1 + 10 / 3], abs=0.05)
    assert [found.cost_a, found.cost_b] == approx([board["b"], board["a"]])
    assert 0 < found.cost_saved_low <= found.cost_saved <= found.cost_saved_high
    assert f"{money(board['b'])} against {money(board['a'])}" in found.sentence


def test_a_session_or_two_is_neither_headlined_nor_given_an_absurd_interval():
    arms = ["usual"] * 20 + ["lone"] + ["wild"] * 3
    cost = [1.0] * 20 + [44.0] + [0.01, 0.02, 30.0]
    frame = sessions(arms, np.arange(24) % 2, cost_usd=cost, day=[0] * 20 + [5] + [9] * 3)
    ranking = ranking_of(frame)
    assert ranking.named("wild")["cost_high"] is None
    assert cost_basis(ranking.named("wild") | {"sessions": 30}) == "(very uncertain)"
    said = str(cost_answer(ranking, 0.02, " pts"))
    assert (
        said == "A session costs $1.00 with usual (20 sessions). This leaves out 2 arms with under 5 priced sessions."
    )


def test_an_unpriced_rival_might_be_cheaper():
    said = str(cost_answer(ranking_of(exact({"a": 52, "b": 50}, 200, [1, np.nan])), 0.02, " pts"))
    assert "nothing cheaper" not in said and "No price is known for b, which could be cheaper." in said


@pytest.mark.parametrize("margin", [0, 0.03, 0.05, 0.5])
def test_the_cheap_pick_is_claimed_only_once_a_comparison_bears_it_out(margin):
    frame = exact({"best": 80, "near": 76}, 6000, [4, 1])
    said = str(
        cost_answer(ranking_of(frame), margin, " pts", compare(frame, Settings(), "near", "best", margin=margin))
    )
    expected = {
        0.05: "It does score lower, and it is not yet certain",
        0.5: "near is the cheapest arm within 50 points",
    }
    assert expected.get(margin, "best leads at $4.40 a session, and nothing cheaper") in said


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        (lambda row: row % 2, "its 100 comparable sessions come from only 2 users"),
        (lambda row: np.where(row < 402, 0, 99), "Other arms hardly ever ran beside it"),
    ],
)
def test_a_large_arm_is_not_told_to_collect_more_sessions(user, expected):
    row = np.arange(500)
    arm = np.where(row < 400, np.array(["a", "b"])[row // 20 % 2], "large")
    (line,) = not_ranked(ranking_of(sessions(arm, row % 3 > 0, user_id=np.where(row < 400, row % 20, user(row)))))
    assert expected in line and "Collect more sessions" not in line


def test_a_comparison_of_different_peoples_sessions_says_so():
    row = np.arange(300)
    frame = sessions(np.where(row < 200, "a", "b"), row % 3 > 0, user_id=np.where(row < 200, row % 20, 99))
    said = compare(frame, Settings(), "a", "b").sentence
    assert "hardly any of the users used both" in said and "Have the same users use both." in said


def test_a_harness_that_moves_with_its_model_blames_neither_the_sessions_nor_a_few_prices():
    row = np.arange(400)
    cost, harness = np.where(row < 2, np.nan, 1.0 + row % 3), np.array(["x", "y"])[row % 2]
    frame = sessions(np.array(["a", "b"])[row % 2], row % 3 > 0, arm_harness=harness, cost_usd=cost)
    found = compare(frame, Settings(), "x", "y")
    assert "they move together with the model" in found.sentence and "Run both with the same model." in found.sentence
    assert found.cost_saved is None and "price" not in found.why_no_cost
    assert "400 sessions had no price" in compare(frame.drop("cost_usd"), Settings(), "a", "b").why_no_cost


@pytest.mark.parametrize("world", ["sets differ", "10 users"])
def test_the_interval_on_a_saving_holds_it(world):
    assert coverage(world, 0.3, draws=10) >= 0.9


def test_on_a_benchmark_the_saving_reaches_further_than_a_paired_t_interval_away_from_0():
    frame, _ = traffic("benchmark", 0.3, seed=0)
    a, b, _ = frame["cost_usd"].to_numpy().reshape(-1, 3).T
    (low, high), found = ttest_rel(b, a).confidence_interval(), compare(frame, Settings(), "a", "b")
    assert found.cost_saved_low == approx(low, rel=0.02) and found.cost_saved_high > 1.05 * high


def test_arms_of_one_price_cost_alike_though_one_never_had_the_dear_work():
    costs = ranking_of(traffic("sets differ", 1.0, seed=0, size=6000)[0]).costs
    assert [costs["a"], costs["b"]] == approx([7 / 3, 7 / 3], rel=0.1)


def test_an_arms_cost_on_its_own_dear_work_is_told_from_its_cost_on_all_the_traffic():
    """One user in ten has work that costs thirty times as much. Most of b's is that user's, as is all of c's."""
    row = np.arange(1100)
    user, turn = np.where(row < 900, row % 9, 9), row // 9
    arm = np.where(user < 9, turn % 10 == 0, 1 + (row % 4 == 0))
    cost = np.where(user < 9, 1, 30) * (1 + row % 7 / 10)
    frame = sessions(np.array([*"abc"])[arm], (row % 5 > 0) & (arm < 2), units=arm < 2, user_id=user, cost_usd=cost)
    b, found = ranking_of(frame).named("b"), compare(frame, Settings(), "c", "b")
    assert f"{money(cost[arm == 1].mean())} on its own work" in cost_basis(b)
    assert found.cost_b > 2 * b["cost_per_session"] and found.cost_is_for in found.sentence
    assert f"two had (on all the traffic, the leaderboard puts b at {money(b['cost_per_session'])})" in found.sentence


def test_where_cost_is_judged_the_saving_is_the_difference():
    found = compare(traffic("sets differ", 0.7, seed=0)[0], Settings(), "a", "b", signal="cost_usd")
    assert found.cost_saved == approx(-found.difference) and "the leaderboard puts a at" in found.sentence


def test_a_few_projects_give_no_forecast_and_no_absurd_saving():
    row = np.arange(120)
    project = np.where(row < 114, row % 6, 0).astype(str)
    cost = np.where(row % 6 == 4, 300.0, 1.0) * (1 + row % 5)
    arm = np.where((row < 114) & (row % 6 < 3) | (row > 116), "a", "b")
    found = compare(sessions(arm, row % 7 > 1, project=project, cost_usd=cost, day=row // 6), Settings(), "a", "b")
    assert "50 scored projects" in found.sentence and found.sessions_needed is None
    assert found.cost_saved > 0 and found.cost_saved_low is None
