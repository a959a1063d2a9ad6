import math

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2

from benchmarks.causes import PLANTED, traffic, trials
from tautrace.models.analyse import analyse
from tautrace.models.causes import rate_intervals, risen_causes
from tautrace.models.decide.compare import compare
from tautrace.models.decide.why import dearest_causes, explain_gap
from tautrace.models.settings import Settings


@pytest.mark.parametrize("design", ["one in ten", "self-chosen"])
def test_a_planted_cause_is_named_first_and_the_parts_add_up(design):
    first, _, miss = trials(design, 0.1, 1)
    assert first == 1 and miss < 1e-12


def test_equal_arms_have_no_named_cause():
    assert trials("one in ten", 0, 2)[1] == 0


def test_the_cost_gap_goes_to_the_factors_that_differ():
    new = pl.col("arm:model") == "new"
    sessions = traffic(np.random.default_rng(0), "even", 0, 100).drop("friction")
    sessions = sessions.with_columns(agent_turns=pl.when(new).then(4).otherwise(2))
    sessions = sessions.with_columns(tokens=pl.col("agent_turns") * 1000, uncached_usd=pl.col("agent_turns") * 0.5)
    sessions = sessions.with_columns(cost_usd=pl.col("uncached_usd") * pl.when(new).then(1).otherwise(0.25))
    found = explain_gap(sessions, Settings(), "new", "old")
    # $2 against $0.25 is three doublings: one of turns, and two from the cache.
    parts = dict(found.cost.select("factor", "part").rows())
    assert parts == pytest.approx({"turns": 1.75 / 3, "tokens": 0, "price": 0, "cache": 3.5 / 3}, abs=1e-9)
    compared = compare(sessions, Settings(), "new", "old")
    assert math.isclose(found.gap, compared.difference) and math.isclose(-compared.cost_saved, 1.75)


def test_complaints_lead_only_once_so_that_something_to_mend_is_named():
    sessions = traffic(np.random.default_rng(0), "even", 0, 100).head(4)
    blank = dict.fromkeys(field.name for field in sessions.schema["friction"].inner.fields)
    kinds = {"a": "complaint", "b": "complaint", "c": "tool_error", "d": "shell_failure"}
    listed = [[blank | {"kind": kind, "reason": name, "calls": 9 - n}] for n, (name, kind) in enumerate(kinds.items())]
    found = dearest_causes(
        sessions.with_columns(friction=pl.Series(listed, dtype=sessions.schema["friction"])), Settings()
    )
    assert found.causes["cause"].to_list() == [*"ABCD"]
    assert (
        found.sentences[0].startswith("“A”") and found.sentences[2] == "Other complaints aside, next come “C” and “D”."
    )


def test_independent_events_get_poissons_exact_interval():
    rates = pl.DataFrame({"count": [7.0], "rate": [0.07], "variance": [0.0007], "df": [1e9]})
    assert np.ravel(rate_intervals(rates)) == pytest.approx(chi2.ppf([0.025, 0.975], [14, 16]) / 200)


def test_a_cause_that_sets_in_is_rising_and_no_other():
    sessions = traffic(np.random.default_rng(0), "even", 0.1)
    before, after = (sessions.filter(pl.col("arm:model") == arm) for arm in ("old", "new"))
    assert risen_causes(before, after).select("cause", "trend").rows() == [(f"edit: error {PLANTED}", "rising")]
    assert risen_causes(after, before).is_empty() and risen_causes(before.clear(), after).is_empty()

    late = pl.concat([before, after.with_columns(ts=before["ts"].max())])
    rows = analyse(late.with_columns(pl.lit("all").alias("arm:model")), Settings(), only=["friction"]).tables[
        "friction"
    ]
    assert rows.drop_nulls("trend")["cause"].to_list() == [f"edit: error {PLANTED}"]
    assert rows["count"].sum() == sessions["friction"].list.len().sum()
