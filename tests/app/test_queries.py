"""The sessions behind a number add up to it, for every kind of number and under filters."""

from datetime import date

import polars as pl
import pytest

from tautrace.app.queries.sessions import SessionQuery, find_sessions, list_answer
from tautrace.app.queries.transcript import read_transcript
from tautrace.models.sessions import DEFAULT_UNITS
from tautrace.models.wording import numbers
from tautrace.pipelines.outputs.explorer import Explorer
from tautrace.pipelines.outputs.scope import Scope
from tautrace.pipelines.outputs.terms import FAILURE_KINDS
from tests.app import logs
from tests.support import table_of

SCOPES = [
    Scope(),
    Scope(since=date(2026, 6, 10), until=date(2026, 6, 24), segments=(("plan", ("pro",)),), all_signals=True),
    Scope(segments=(("plan", ("(none)",)),), all_signals=True),  # the benchmark, which is paired
]


@pytest.fixture(scope="module")
def explorer(demo):
    return Explorer(demo)


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("component", ["model", "harness"])
def test_rates_sessions_and_costs(explorer, scope, component):
    def behind(row, **what):
        return find_sessions(explorer, scope, SessionQuery(component, row["arm"], **what))

    tables = explorer.tables(scope, component).tables
    relabelled = DEFAULT_UNITS.names(explorer.snapshot.scan_sessions().collect_schema().names())
    assert tables["effects"].height > 2
    for row in tables["effects"].to_dicts():
        found = behind(row, signal=row["signal"])
        assert found.units == row["units"]
        # The demo's audit corrects the rates that labels bear on, while the sessions keep their own scores.
        if row["signal"] in explorer.snapshot.settings.shrinkage or row["signal"] in relabelled:
            assert found.rate == pytest.approx(row["rate"], abs=0.2)
        else:
            assert found.rate == pytest.approx(row["rate"])
    for row in tables["leaderboard"].to_dicts():
        assert behind(row).sessions.height == row["sessions"]
    for row in tables["costs"].to_dicts():
        assert behind(row, measure="cost").rate == pytest.approx(row["plain_cost_per_session"])


def test_repeats_cases_and_failures(demo, explorer):
    def behind(row, **what):
        return find_sessions(explorer, Scope(), SessionQuery("model", row["arm"], **what))

    def rows(name):
        found = demo.table(name).filter(component="model").to_dicts()
        assert found
        return found

    for row in rows("reliability"):
        found = behind(row, measure="attempts")
        assert (found.units, found.rate) == (row["attempts"], pytest.approx(row["pass_at_1"]))
        assert behind(row, measure="errored").sessions.height == row["errored"]
    for row in rows("cases")[:20]:
        found = behind(row, measure="attempts", case=row["case_id"])
        assert (found.total, found.units) == (row["passes"], row["attempts"])
    for row in rows("completion"):
        assert behind(row, measure="failures").sessions.height == row["failures"]
        for flag in (flag for flag in FAILURE_KINDS if row[f"{flag}_share"] is not None):
            query = SessionQuery("model", row["arm"], measure=flag)
            lead, _ = list_answer(explorer, Scope(), query, behind(row, measure=flag))
            assert numbers.percent(row[f"{flag}_share"]) in lead
    for row in rows("diagnosis"):
        assert behind(row, measure="steps").sessions.height == row["sessions"]


def test_a_comparisons_sides(explorer):
    a, b = {"model": "osprey-1", "prompt": "short"}, {"model": "heron-2", "prompt": "detailed"}
    found = explorer.compare(Scope(), a, b)
    pairs = [(tuple(first.items()), tuple(second.items())) for first, second in ((a, b), (b, a))]
    counts = [find_sessions(explorer, Scope(), SessionQuery("model", pair=pair)).sessions.height for pair in pairs]
    assert counts == [found.sessions_a, found.sessions_b] and min(counts) > 0


def test_every_segment_of_a_comparison_opens_its_sessions_also_a_range_or_the_remainder(tmp_path):
    events = logs.trial({"old": 50, "young": 75}, 150)
    for place, event in enumerate(each for each in events if each["type"] == "session"):
        event["context"] = {"size": str(place // 2), "team": "big" if place < 200 else f"lone-{place}"}
    explorer, a, b = Explorer(logs.store_of(tmp_path, events)), {"model": "young"}, {"model": "old"}
    rows = explorer.compare(Scope(), a, b, segments=True).segments.select("key", "segment", "sessions_a").rows()
    assert sorted(count for *_, count in rows) == [50, 50, 50, 50, 100]
    for key, segment, count in rows:
        query = SessionQuery("model", pair=(tuple(a.items()), tuple(b.items())), segment=(key, segment))
        assert find_sessions(explorer, Scope(), query).sessions.height == count


def test_a_period_of_the_trend(demo, explorer):
    for row in demo.table("trends").filter(pl.col("component") == "model").to_dicts():
        scope = Scope(since=row["period"], until=row["period_end"])
        assert find_sessions(explorer, scope, SessionQuery("model", row["arm"])).sessions.height == row["sessions"]


def test_leaving_out_idle_signals_changes_no_figure(explorer):
    quick, full = (
        explorer.tables(Scope(since=date(2026, 6, 5), all_signals=on), "model").tables for on in (False, True)
    )
    assert quick["effects"].height < full["effects"].height
    for name, columns in {"leaderboard": ("net_improvement", "ci_low", "rank_high"), "costs": ("p_frontier",)}.items():
        for column in columns:
            assert quick[name][column].to_list() == pytest.approx(full[name][column].to_list())


def test_every_unit_is_marked_on_an_entry_of_its_transcript(demo, explorer):
    for session_id in table_of(demo, "sessions").sort("tool_calls")["session_id"].tail(3):
        found = read_transcript(explorer, session_id, with_text=True)
        assert found.units
        for unit in found.units:
            assert unit.entries and set(unit.entries) <= set(found.entries["index"])
