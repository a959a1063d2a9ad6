"""Every table that can be exported or queried: those that a run publishes, and those made when they are asked for."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from ...models.sessions import ARM, CONTEXT, METRIC, TOTAL, UNITS
from ...models.tables.schema import Column, Table, counts, dates, flags, numbers, text
from ..io.errors import UsageError
from ..publish.results import ALL_TABLES
from ..store.snapshot import Snapshot
from .scope import Scope
from .titles import with_titles

_ABOUT = ("organization", "license")
_SESSION_ID = text(session_id="the session")


def arena_leaderboard(snapshot: Snapshot, tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """The ranked models. There is no column for the design, so `category` names an observational one."""
    leaderboard, effects = tables["leaderboard"], tables["effects"]
    by = ["segment"] if "segment" in leaderboard.columns else []
    keys = [*by, "component", "arm"]
    observations = effects.filter(pl.col("weight") > 0).group_by(keys).agg(pl.col("units").sum())
    caution = pl.when(pl.col("design") == "observational").then(pl.lit(" (observational)")).otherwise(pl.lit(""))
    ranked = leaderboard.filter(pl.col("component") == "model", pl.col("rank").is_not_null())
    return ranked.join(observations, on=keys, how="left", maintain_order="left").select(
        *by,
        model_name="arm",
        **dict.fromkeys(_ABOUT, pl.lit(None, pl.String)),
        score="net_improvement",
        score_ci_lower="ci_low",
        score_ci_upper="ci_high",
        observation_count="units",
        session_count="sessions",
        rank="rank",
        category=(pl.col("segment") if by else pl.lit("overall")) + caution,
        leaderboard_publish_date=pl.lit(snapshot.manifest.created_at.date()),
    )


def _arena(snapshot: Snapshot) -> pl.DataFrame:
    """Several benchmarks have no one board, so each is a category."""
    from .contests import contests

    names, sessions = ("leaderboard", "effects"), snapshot.scan_sessions()
    found = contests(snapshot) if CONTEXT("benchmark") in sessions.collect_schema() else []
    if len(found) < 2:
        return arena_leaderboard(snapshot, {name: snapshot.table(name) for name in names})
    tables = {
        name: pl.concat(each.tables[name].with_columns(segment=pl.lit(each.title)) for each in found) for name in names
    }
    return arena_leaderboard(snapshot, tables).drop("segment")


def with_makers(arena: pl.DataFrame, models: pl.DataFrame) -> pl.DataFrame:
    """Fill in who makes each model and under which licence, which no log records."""
    given = [name for name in _ABOUT if name in models.columns]
    if "model_name" not in models.columns or not given:
        raise UsageError("The table of models needs the column `model_name`, and `organization` or `license`.")
    known = models.select(pl.col("model_name", *given).cast(pl.String)).unique("model_name", keep="last")
    return arena.update(known, on="model_name")


def _sessions(snapshot: Snapshot) -> pl.DataFrame:
    named = [name for name in _SESSIONS.columns if name not in (ARM("NAME"), CONTEXT("KEY"), METRIC("NAME"))]
    return snapshot.scan_sessions().select(*named, ARM.all | CONTEXT.all, METRIC.all).collect()


def _scores(snapshot: Snapshot) -> pl.DataFrame:
    sessions, schema = snapshot.scan_sessions(), _SCORES.schema
    scores = (
        sessions.select("session_id", signal=pl.lit(name), total=TOTAL(name), units=UNITS(name)).cast(schema)
        for name in UNITS.names(sessions.collect_schema())
    )
    rows = pl.concat([pl.LazyFrame(schema=schema), *scores])
    return rows.filter(pl.col("units") > 0).sort("session_id", "signal").collect()


def _state_differences(snapshot: Snapshot) -> pl.DataFrame:
    from ...signals.claims.grading import DIFFERENCE_SCHEMA, state_differences
    from ..sessions.events import assembled_events

    differs = pl.sum_horizontal("wrong_values", "extra_effects", "missing_effects") > 0
    sessions = snapshot.scan_sessions().filter(differs).select("session_id").collect().to_series()
    found = (state_differences(part, snapshot.config.signals.record) for part in assembled_events(snapshot, sessions))
    return pl.concat([pl.DataFrame(schema=DIFFERENCE_SCHEMA), *found]).sort("session_id", maintain_order=True)


def _recommendations(snapshot: Snapshot) -> pl.DataFrame:
    from .explorer import Explorer

    rows = [
        vars(found) | {"recommendation": with_titles(snapshot, found.sentence)}
        for _, found in Explorer(snapshot).recommendations(Scope())
    ]
    return pl.DataFrame(
        [{name: row[name] for name in _RECOMMENDATIONS.columns} for row in rows], _RECOMMENDATIONS.schema
    )


_RECOMMENDATIONS = Table[Snapshot](
    "recommendations",
    "Which arm of each component to run.",
    text(component="the component", action="`switch`, `keep`, `keep_cheaper` or `wait`", arm="the arm to run")
    | text(incumbent="the arm in use", ground="why, as a code", recommendation="the same in plain words")
    | text(design="the design of its board"),
    _recommendations,
)
_SESSIONS = Table[Snapshot](
    "sessions",
    "One row for each session.",
    _SESSION_ID
    | text(format="the format of its log", model="its model", case_id="the benchmark case that it attempts")
    | counts(
        user_turns="the user's messages",
        tool_calls="the agent's calls to tools",
        input_tokens="prompt tokens that were neither read from the cache nor written to it",
        cache_read_tokens="prompt tokens read from the cache",
        cache_write_tokens="prompt tokens written to the cache",
        output_tokens="tokens generated",
    )
    | numbers(cost_usd="what it cost, in US dollars")
    | flags(passed="its verdict", errored="whether the checker broke")
    | {"ts": Column(pl.Datetime, "when it began")}
    | numbers(duration_s="how long it lasted, in seconds")
    | text(user_id="whose it is", trial="which attempt at the case it is", project="the project that it worked in")
    | text(**{ARM("NAME"): "its arm of each component", CONTEXT("KEY"): "its value of each context key"})
    | numbers(**{METRIC("NAME"): "its value of each metric, after `missing` and `cap`"}),
    _sessions,
)
_SCORES = Table[Snapshot](
    "scores",
    "One row for each session and signal with any units.",
    _SESSION_ID | text(signal="the signal") | numbers(total="the sum of the units' scores") | counts(units="how many"),
    _scores,
)
_TURNS = Table[Snapshot](
    "turns",
    "One row for each user message.",
    _SESSION_ID
    | counts(seq="its place in the session")
    | text(label="what the message is, such as `praise`", source="who says so: `person`, `judge` or `guess`"),
    Snapshot.turns,
)
_EVIDENCE = Table[Snapshot](
    "evidence",
    "One row for each unit that a signal scored.",
    _SESSION_ID
    | text(signal="the signal")
    | numbers(score="from 0 to 1")
    | {"events": Column(pl.List, "the `index` of each event that it was read from")}
    | text(reason="why it got that score"),
    Snapshot.units,
)
_ARENA = Table[Snapshot](
    "arena",
    "The ranked arms of `model`, in the columns of Arena's public data set. Scores are not comparable with its own.",
    text(model_name="the arm", **dict.fromkeys(_ABOUT, "null, unless `--models FILE` gives it by `model_name`"))
    | numbers(score="Net Improvement", score_ci_lower="its interval's low end", score_ci_upper="and its high end")
    | counts(observation_count="units of the signals that count", session_count="sessions that count", rank="its place")
    | text(category="`overall`, the benchmark or the segment, followed by `(observational)` where that applies")
    | dates(leaderboard_publish_date="the day of the run"),
    _arena,
    "Only ranked arms of the `model` component are listed, and there is none. `leaderboard` says why.",
)
_STATE_DIFFERENCES = Table[Snapshot](
    "state_differences",
    "One row for each difference between an expected and a final state. It holds log text.",
    _SESSION_ID
    | text(kind="`wrong_value`, `extra_effect` or `missing_effect`", path="the field that differs")
    | text(expected="the value that it should have, as JSON", actual="the value that it has"),
    _state_differences,
    "Needs failed `verdict` events with `expected_state` and `final_state`, in a store that keeps text.",
)

ON_DEMAND = {
    table.name: table for table in (_SESSIONS, _SCORES, _TURNS, _EVIDENCE, _ARENA, _STATE_DIFFERENCES, _RECOMMENDATIONS)
}
CATALOGUE: dict[str, Table[Any]] = ALL_TABLES | ON_DEMAND
