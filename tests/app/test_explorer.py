"""The app keeps its fits from one filter to the next, and must still give what a fresh command gives."""

from dataclasses import replace
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tautrace.models import fit
from tautrace.models.analyse import analyse
from tautrace.models.decide.compare import compare
from tautrace.pipelines.outputs.explorer import Explorer
from tautrace.pipelines.outputs.scope import Scope
from tests.app import logs

PRO = Scope(segments=(("plan", ("pro",)),))
WEIGHTS = (("praise", 0.0), ("steerability", 3.0))
SCOPES = [
    Scope(weights=WEIGHTS),
    Scope(weights=(("bash_success", 2.0),), baselines=(("model", "heron-2"),)),
    PRO,
    replace(PRO, weights=WEIGHTS, all_signals=True),
    replace(PRO, since=date(2026, 6, 15), weights=WEIGHTS),
    Scope(baselines=(("model", "wren-mini"),)),
]
TABLES = ("leaderboard", "effects", "costs", "summary", "trends")


def assert_as_fresh(explorer, scope, component):
    shown = explorer.tables(scope, component, TABLES).tables
    fresh = analyse(scope.select(explorer.snapshot.session_table()), explorer.settings(scope), only=TABLES).tables
    for name in TABLES:
        expected = fresh[name].filter(component=component)
        if name == "effects" and not scope.all_signals:
            assert set(expected["signal"]) - set(shown[name]["signal"]) <= set(explorer.idle_signals(scope))
            expected = expected.join(shown[name], on="signal", how="semi", maintain_order="left")
        found = shown[name]
        if name == "summary" and not scope.all_signals:  # signals that are not estimated cannot be named
            brief = (
                pl.col("headline", "details")
                .fill_null("")
                .str.replace(r"Clear even allowing[^.]*\. ?", "")
                .str.strip_chars()
            )
            found, expected = found.with_columns(brief), expected.with_columns(brief)
        assert_frame_equal(found, expected, rel_tol=1e-9, abs_tol=1e-12)


def test_a_run_of_filters_gives_the_commands_tables_and_comparisons(demo):
    explorer, a, b = Explorer(demo), {"model": "osprey-1"}, {"model": "heron-2"}
    for scope in SCOPES:
        assert_as_fresh(explorer, scope, "model")
        assert_as_fresh(explorer, scope, "harness")
        shown = explorer.compare(replace(scope, all_signals=True), a, b, segments=True)
        fresh = compare(scope.select(demo.session_table()), explorer.settings(scope), a, b)
        assert (shown.sentence, shown.notes) == (fresh.sentence, fresh.notes)
        assert explorer.compare(scope, a, b).verdict == fresh.verdict
        assert_frame_equal(shown.signals, fresh.signals, rel_tol=1e-9)
        assert_frame_equal(shown.segments, fresh.segments, rel_tol=1e-9)


def test_new_weights_or_a_new_reference_fit_nothing_again(demo, monkeypatch):
    explorer, sides = Explorer(demo), ({"model": "osprey-1"}, {"model": "heron-2"})
    explorer.tables(PRO, "model")
    explorer.compare(PRO, *sides)
    monkeypatch.setattr(fit, "regress", lambda *_: pytest.fail("fitted again"))
    changed = replace(PRO, weights=WEIGHTS, baselines=(("model", "heron-2"),))
    assert set(explorer.tables(changed, "model").tables["leaderboard"]["reference"]) == {"heron-2"}
    explorer.compare(changed, *sides)


def test_a_reference_still_picks_among_arms_that_never_met(tmp_path):
    events = logs.trial({"a": 40, "b": 60}, 150) + logs.trial({"c": 50, "d": 70}, 120, first=5000)
    explorer = Explorer(logs.store_of(tmp_path, events))
    for reference, ranked in (("a", {"a", "b"}), ("c", {"c", "d"})):
        scope = Scope(baselines=(("model", reference),))
        assert set(explorer.tables(scope, "model").tables["leaderboard"].drop_nulls("rank")["arm"]) == ranked
        assert_as_fresh(explorer, scope, "model")


def test_observational_logs_are_estimated_in_the_helper_process(tmp_path):
    explorer = Explorer(logs.store_of(tmp_path, logs.trial({"a": 40, "b": 60}, 600, randomised=False)))
    assert_as_fresh(explorer, Scope(weights=(("confirmed_success", 2.0),)), "model")
    assert explorer.find_routing(Scope(), "model").tables["routing"].height
