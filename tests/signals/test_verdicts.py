import pytest

from tests.signals.logs import agent, scored


def outcome(*verdicts, **settings):
    result = scored([agent(), *({"type": "verdict", **verdict} for verdict in verdicts)], **settings)
    return result.units.filter(signal="verified_success")["score"].to_list(), *result.facts["passed", "errored"].row(0)


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        ([], ([], None, False)),
        ([{"passed": True}], ([1], True, False)),
        ([{"passed": False}], ([0], False, False)),
        ([{"score": 0.75}], ([0.75], False, False)),
        ([{"score": 0.9999999}], ([0.9999999], True, False)),
        ([{"score": 0.75, "passed": True}], ([0.75], True, False)),
        ([{"score": 87.0, "passed": False}], ([0], False, False)),
        ([{"score": -2.0}], ([0], False, False)),
        ([{"score": float("nan")}], ([], None, False)),
        ([{"passed": False, "error": True}], ([], None, True)),
        ([{"passed": False}, {"passed": True}], ([1], True, False)),
        ([{"error": True}, {"passed": True}], ([1], True, False)),
        ([{"passed": True}, {"error": True}], ([1], True, False)),
        ([{"passed": True}, {"baseline_cost": 9.0, "oracle_cost": 1.0}], ([1], True, False)),
        ([{"passed": True, "task_id": "1"}, {"passed": False, "task_id": "2"}], ([1, 0], False, False)),
    ],
)
def test_what_verdicts_come_to(verdicts, expected):
    assert outcome(*verdicts) == expected


def test_the_pass_mark_is_a_setting():
    assert outcome({"score": 0.75}, pass_score=0.7) == ([0.75], True, False)


def test_states_are_graded_only_when_passed_is_absent():
    states = {"initial_state": '{"a": 0}', "expected_state": '{"a": 1}', "final_state": '{"a": 2}'}
    assert outcome(states) == ([0], False, False)
    assert outcome({**states, "passed": True}) == ([1], True, False)
