from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest

from tautrace.models.analyse import analyse
from tautrace.models.answers import Action, Ground, Ranking
from tautrace.models.decide.compare import compare
from tautrace.models.decide.recommend import incumbent, peers, recommend, whole_setup
from tautrace.models.settings import Settings
from tests.models.tables import sessions


def exact(rates, size, costs=None, *, drawn=True, **columns):
    """The arms take turns for ten days, and each has exactly its rate in every hundred sessions."""
    row = np.arange(size * len(rates))
    turn, arm = np.divmod(row, len(rates))
    columns = {name: value(turn, arm) if callable(value) else value for name, value in columns.items()}
    if costs:
        columns["cost_usd"] = np.array(costs, float)[arm] * (1 + turn % 3 / 10)
    if drawn:
        columns["p"] = 1 / len(rates)
    good = turn * 37 % 100 < np.array([*rates.values()])[arm]
    return sessions(np.array([*rates])[arm], good, day=10 * turn / size, **columns)


def recommended(frame, *, failed=(), quick=False, **settings):
    settings = Settings(**({"baseline": "old"} | settings))
    tables = analyse(frame, settings, only={"leaderboard", "effects", "costs", "summary"}).tables
    checks = pl.DataFrame({"status": ["fail"] * len(failed), "component": failed}, {"status": str, "component": str})
    in_use, versus = incumbent(tables["leaderboard"], "model", settings), partial(compare, frame, settings)
    equals = peers(tables["leaderboard"], "model", settings)
    return recommend(Ranking.of(tables, "model"), in_use, checks, None if quick else versus, equals)


@pytest.mark.parametrize(
    ("rates", "size", "costs", "action", "ground", "advice"),
    [
        ({"old": 50, "new": 75}, 400, None, Action.SWITCH, Ground.CLEAR_LEAD, "Switch to new."),
        ({"old": 75, "new": 50}, 400, None, Action.KEEP, Ground.CLEAR_LEAD, "Keep old."),
        # 30 sessions a side separate these on the board, but a comparison wants 50.
        ({"old": 20, "new": 90}, 30, None, Action.WAIT, Ground.UNCONFIRMED, "Change nothing yet."),
        (
            {"old": 50, "new": 50},
            20_000,
            [2, 1],
            Action.KEEP_CHEAPER,
            Ground.AS_GOOD_AND_CHEAPER,
            "Switch to new, the cheaper.",
        ),
        (
            {"old": 50, "new": 50},
            20_000,
            [1, 2],
            Action.KEEP_CHEAPER,
            Ground.AS_GOOD_AND_CHEAPER,
            "Keep old, the cheaper.",
        ),
        ({"old": 50, "new": 50}, 20_000, [1, 1], Action.WAIT, Ground.TOO_CLOSE, "Change nothing yet."),
        ({"old": 50, "new": 50}, 20_000, [np.nan, 1], Action.WAIT, Ground.TOO_CLOSE, "Change nothing yet."),
        # A tie on little data does not show that the cheaper arm is as good.
        ({"old": 50, "new": 50}, 200, [2, 1], Action.WAIT, Ground.TOO_CLOSE, "Change nothing yet."),
        (
            {"old": 50, "new": 50},
            200,
            [1, 2],
            Action.KEEP_CHEAPER,
            Ground.UNBEATEN_AND_CHEAPER,
            "Keep old, the cheaper.",
        ),
        ({"old": 40, "new": 76, "next": 75}, 400, None, Action.SWITCH, Ground.BEATS_INCUMBENT, "Switch to new."),
        ({"old": 50}, 100, None, Action.WAIT, Ground.NOT_RANKED, "Change nothing yet."),
    ],
)
def test_the_four_actions(rates, size, costs, action, ground, advice):
    found = recommended(exact(rates, size, costs))
    assert (found.action, found.ground, found.advice) == (action, ground, advice)


def test_a_tie_says_how_long_to_wait():
    found = recommended(exact({"old": 50, "new": 52}, 500, [2, 1]))
    assert found.comparison.days_needed > 10  # ten days' traffic left it open
    assert f"About {found.comparison.days_needed} more days would tell whether new is as good as old." in found.why


def test_a_clear_lead_is_not_enough():
    rates = {"old": 50, "new": 75}
    frame = exact(rates, 400)
    assert recommended(frame, failed=["prompt"]).action is Action.SWITCH
    for found, ground in (
        (recommended(frame, failed=["model"]), Ground.FAILED_CHECK),
        (recommended(frame, failed=[None]), Ground.FAILED_CHECK),
        (recommended(frame, quick=True), Ground.NOT_COMPARED),
        (recommended(exact(rates, 400, drawn=False)), Ground.OBSERVATIONAL),
    ):
        assert (found.action, found.ground, found.leader, found.arm) == (Action.WAIT, ground, "new", "old")


def test_a_breached_guardrail_keeps_the_incumbent():
    praise = {"total_praise": lambda turn, arm: 1.0 * (turn % 10 < 1 + 8 * arm), "units_praise": 1.0}
    found = recommended(exact({"old": 70, "new": 50}, 1000, **praise))
    assert (found.action, found.leader, found.arm) == (Action.KEEP, "new", "old")
    assert found.why == "It is worse than old on confirmed_success."


def test_a_guardrail_on_which_the_leader_leads_is_short_of_data_and_not_in_doubt():
    rare = {"units_verified_success": lambda turn, _: 1.0 * (turn < 30)}
    rare["total_verified_success"] = lambda turn, arm: 1.0 * (turn < 6 + 21 * arm)
    found = recommended(exact({"old": 50, "new": 75}, 400, **rare))
    assert found.lead == "Change nothing yet: new is ahead, but that is not yet confirmed."
    assert found.why.startswith("Nothing so far points to a loss on verified_success, but too few sessions")


@pytest.mark.parametrize(
    ("together", "expected"),
    [(80, "The whole setup to run is new + v2, in place of today's old + v1."), (10, "Change one component at a time")],
)
def test_the_whole_setup_is_measured_as_a_whole(together, expected):
    turn, cell = np.divmod(np.arange(4000), 4)
    model, prompt = np.array(["old", "new"])[cell // 2], np.array(["v1", "v2"])[cell % 2]
    good = turn * 37 % 100 < np.array([30, 90, 90, together])[cell]
    frame = sessions(model, good, p=0.5, arm_prompt=prompt, p_prompt=0.5, cost_usd=1.0 + cell)
    switch = recommended(exact({"old": 50, "new": 75}, 400))
    both = [switch, replace(switch, component="prompt", arm="v2", incumbent="v1")]
    found = whole_setup(both, partial(compare, frame, Settings()))
    assert found.sentence.startswith(expected) and "costs $4.00 a session against $1.00" in found.sentence
    assert found.comparison.difference == pytest.approx((together - 30) / 100)
    alerted = whole_setup([replace(switch, arm=None, action=Action.WAIT), both[1]], partial(compare, frame, Settings()))
    assert alerted.arms == {"prompt": "v2"} and "Leave the model as now" in alerted.sentence


def test_a_benchmark_has_no_incumbent():
    frame = exact({"old": 30, "new": 80}, 100, drawn=False, case_id=lambda turn, _: turn)
    found = recommended(frame, baseline=None)
    assert (found.incumbent, found.advice) == (None, "Choose new.")


@pytest.mark.parametrize(("cheap", "dear"), ["az", "za"])
@pytest.mark.parametrize(("rate", "action"), [(52, Action.KEEP_CHEAPER), (49, Action.WAIT)])
def test_an_even_trial_keeps_the_cheaper_arm_if_it_leads_whatever_its_name(cheap, dear, rate, action):
    found = recommended(exact({cheap: rate, dear: 50}, 200, [1, 2]), baseline=None)
    assert found.action is action
    assert found.advice == ("Change nothing yet." if action is Action.WAIT else f"Keep {cheap}, the cheaper.")


def test_the_whole_setup_names_no_arm_of_an_even_trial_that_is_open():
    frame = exact({"old": 50, "new": 75}, 400)
    open_ = replace(recommended(exact({"a": 50, "b": 50}, 100), baseline=None), component="prompt")
    found = whole_setup([recommended(frame), open_], partial(compare, frame, Settings()))
    assert (found.arms, found.unsettled) == ({"model": "new"}, ("prompt",))


@pytest.mark.parametrize(
    ("latest", "said"),
    [
        (["c"], "you now use c, which cannot be ranked yet. To test c, give some of its work to another model."),
        (
            ["c", "d"],
            "only arms that are no longer in use can be ranked. To rank c and d, which are in use now, run them",
        ),
        (["b", "c"], "c cannot be ranked against b yet. To rank b and c,"),
        (["b"], "b is the only model still in use. To test b"),
    ],
)
def test_where_the_ranked_arms_are_retired_it_names_what_runs_now_and_keeps_the_finding(latest, said):
    row = np.arange(200)
    arms, day = [*np.array(["a", "b"])[row % 2], *latest], [*row // 20, *[40] * len(latest)]
    frame = sessions(arms, [*(row // 2 % 3 > 0), *[1] * len(latest)], day=day)
    found = recommended(frame, baseline=None)
    assert found.sentence.startswith(f"Change nothing yet: {said}")
    finding = analyse(frame, Settings(), only={"summary"}).tables["summary"]["finding"][0]
    assert finding.startswith("These data do not separate the")
    assert ("a is retired" in finding) == (found.leader is None)


def test_a_lead_by_way_of_a_third_arm_yields_to_the_direct_comparison():
    """Each pair met apart. New beats mid by 40 points and mid beats old by 40, but old beats new by 15."""
    meetings = {("mid", "new"): (40, 80), ("mid", "old"): (80, 40), ("new", "old"): (50, 65)}
    frame = pl.concat(
        exact(dict(zip(arms, rates, strict=True)), 1000, eligible_model="\x1f".join(arms))
        for arms, rates in meetings.items()
    ).drop("session_id")
    found = recommended(frame)
    assert (found.leader, found.arm, found.action) == ("new", "old", Action.KEEP)
    assert found.sentence == (
        "Keep old: new leads the board, but not head to head. Where both ran, it is 15 points behind old."
    )
    assert "head to head it is 15 points lower" in found.comparison.sentence
    assert any("how each of the two did against the other arms" in note for note in found.comparison.notes)


@pytest.mark.parametrize(
    ("size", "gain", "expected"),
    [
        (400, 0.05, "Going by its parts it scores 10 points higher. Too few sessions ran exactly these two setups"),
        (4000, 0.2, "Change one component at a time: as a whole, new + v2 gains less over today's old + v1 than its"),
    ],
)
def test_an_unsure_whole_setup_is_judged_against_the_gains_of_its_parts(size, gain, expected):
    turn, cell = np.divmod(np.arange(size), 4)
    model, prompt = np.array(["old", "new"])[cell // 2], np.array(["v1", "v2"])[cell % 2]
    frame = sessions(model, turn * 37 % 100 < 50 + cell, p=0.5, arm_prompt=prompt, p_prompt=0.5)
    switch = recommended(exact({"old": 50, "new": 75}, 400))
    assert switch.gain == pytest.approx(0.25)
    both = [replace(switch, gain=gain), replace(switch, component="prompt", arm="v2", incumbent="v1", gain=gain)]
    assert expected in whole_setup(both, partial(compare, frame, Settings())).sentence
