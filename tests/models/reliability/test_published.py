"""Whole runs against figures that others published or counted."""

from pathlib import Path

import polars as pl
import pytest

from tests.support import run_stages, write_log

# Failed sessions drawn evenly (milo-bench) or at random, and labelled by a model that read how each one ends.
LABELS = pl.read_csv(Path(__file__).with_name("model_labelled_endings.csv"))


def snapshot_of(logs, tmp_path):
    return run_stages([logs], tmp_path / "store").snapshot


def curves(snapshot):
    rows = snapshot.table("pass_k").filter(component="model").group_by("arm").agg("pass_hat_k")
    return dict(rows.rows())


def test_tau_bench_gives_its_published_pass_hat_k(corpus_snapshot):
    (curve,) = curves(corpus_snapshot("tau-bench/sierra-gpt-4o-airline")).values()
    assert curve == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)


def test_grok_airline_gives_its_independent_counts(corpus_snapshot):
    snapshot = corpus_snapshot("tau-bench/grok-airline")
    expected = {
        "grok-4-1-fast-non-reasoning": [0.42, 0.3133, 0.26],
        "grok-4-1-fast-reasoning": [0.56, 0.4533, 0.4],
        "grok-4-fast-non-reasoning": [0.4133, 0.2867, 0.22],
        "grok-4-fast-reasoning": [0.5333, 0.4667, 0.44],
    }
    assert curves(snapshot) == {arm: pytest.approx(curve, abs=5e-5) for arm, curve in expected.items()}
    rows = (
        snapshot.table("reliability").filter(component="model").select("cases", "attempts", "errored", "all_pass_cases")
    )
    assert rows.rows() == [(50, 150, 0, all_pass) for all_pass in (13, 20, 11, 22)]


@pytest.mark.parametrize("folder", LABELS["folder"].unique().sort())
def test_self_stops_and_false_claims_agree_with_a_reading_of_the_sessions(folder, corpus_snapshot):
    labels = LABELS.filter(folder=folder)
    failures = corpus_snapshot(folder).table("failures").filter(component="model")
    found = labels.select("session_id").join(failures, on="session_id", maintain_order="left")
    assert found["false_claim"].to_list() == labels["false_claim"].to_list()
    assert (found["self_stop"] == labels["self_stop"]).all()


def attempts_with(*, passes, all_pass_cases, cases=507, trials=20):
    """(case, passed) for each attempt; the other cases share the remaining passes evenly."""
    others, left = cases - all_pass_cases, passes - all_pass_cases * trials
    by_case = [trials] * all_pass_cases + [left // others + (n < left % others) for n in range(others)]
    return [(case, trial < count) for case, count in enumerate(by_case) for trial in range(trials)]


def thinkingbox_events(model, attempts, cost):
    failures = sum(not passed for _, passed in attempts)
    silent, wrong, extra, missing = (round(share * failures) for share in (0.6724, 0.7761, 0.4330, 0.2536))
    start, goal = {"a": 0, "b": 0, "c": 0}, {"a": 1, "b": 0, "c": 1}
    for n, (case, passed) in enumerate(sorted(attempts, key=lambda attempt: attempt[1])):
        final = goal if passed else {"a": 1 + (n < wrong), "b": int(n >= failures - extra), "c": int(n >= missing)}
        events = [
            {"type": "session", "components": {"model": model}, "case_id": f"c{case}", "write_tools": ["save"]},
            {"type": "tool_call", "name": "save"},
            {"type": "assistant", "cost_usd": cost},
            {"type": "end", "reason": "finished" if n < silent else "limit"},
            {"type": "verdict", "initial_state": start, "expected_state": goal, "final_state": final},
        ]
        yield from (event | {"session_id": f"{model}-{n}", "seq": seq} for seq, event in enumerate(events))


def test_thinkingbox_arithmetic_comes_back_from_logs_built_to_its_counts(tmp_path):
    for model, rate, all_pass in [("first", 0.6716, 241), ("second", 0.5831, 231)]:
        attempts = attempts_with(passes=round(rate * 507 * 20), all_pass_cases=all_pass)
        write_log(tmp_path / "logs" / f"{model}.jsonl", thinkingbox_events(model, attempts, cost=0.276 * rate))
    snapshot = snapshot_of(tmp_path / "logs", tmp_path)

    first, second = snapshot.table("reliability").to_dicts()
    for row, published in [(first, (0.6716, 241, 0.71)), (second, (0.5831, 231, 0.78))]:
        assert (round(row["pass_at_1"], 4), row["all_pass_cases"], round(row["retention"], 2)) == published
    assert (round(first["cost_per_success"], 3), round(first["cost_per_dependable_case"], 2)) == (0.276, 7.80)
    shares = snapshot.table("completion").select(
        "silent_share", "wrong_value_share", "extra_effect_share", "missing_effect_share"
    )
    assert shares.row(0) == pytest.approx((0.6724, 0.7761, 0.4330, 0.2536), abs=2e-4)


def test_a_verdict_may_arrive_days_later_in_another_file(tmp_path):
    session = [{"type": "session", "components": {"model": "a"}}, {"type": "assistant", "text": "It is resolved."}]
    write_log(
        tmp_path / "logs/monday.jsonl", [event | {"session_id": "s", "ts": "2026-05-04T09:00:00Z"} for event in session]
    )
    assert snapshot_of(tmp_path / "logs", tmp_path).table("completion").is_empty()

    states = {"expected_state": {"status": "held"}, "final_state": {"status": "closed"}}
    write_log(
        tmp_path / "logs/friday.jsonl", [{"type": "verdict", "session_id": "s", "ts": "2026-05-08T09:00:00Z", **states}]
    )
    completion = snapshot_of(tmp_path / "logs", tmp_path).table("completion")
    assert completion.select("failures", "wrong_value_share", "false_claim_share").rows() == [(1, 1, 1)]
