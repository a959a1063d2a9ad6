"""One row for each session, before aliases and prices: its counts, arms, spending and scores."""

from collections.abc import Mapping

import polars as pl

from ...models.sessions import ARM, TOTAL, UNITS
from ...signals.rows import of_type
from ...signals.schema import NATIVE_FORMATS, TOKEN_COLUMNS, TRANSCRIPT_TYPES
from .headers import header_columns

# Prompt sizes at which providers' prices step up. Tokens are summed within these bands, so prices can change later.
PRICE_STEPS = (32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000, 524_288)
BILLED = (*TOKEN_COLUMNS, "cache_write_1h_tokens", "web_searches")
_TERMS = ("provider", "service_tier", "speed", "region")

_HEADER_FIELDS = ("user_id", "case_id", "trial", "project", "harness_version")
_TYPE = pl.col("type")


def _sum_or_null(name: str) -> pl.Expr:
    return pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()).alias(name)


def session_rows(
    timeline: pl.DataFrame, *, declared: pl.Series, file_arms: Mapping[int, dict[str, str]]
) -> pl.DataFrame:
    """`declared` holds the native sessions that log their own `components`; `file_arms` is `--set`, by file."""
    headers = timeline.select("session", *_HEADER_FIELDS, "components", "propensities", "allocation", "context").filter(
        timeline["type"] == "session"
    )
    spending = ("model", "purpose", "cost_usd", *_TERMS, *BILLED)
    turns = timeline.select("session", "type", "task", "ts", "subagent", *spending).filter(
        of_type("assistant", "usage")
    )
    turns = _with_session_provider(turns)
    rows = _counts(timeline)
    for part in (
        headers.group_by("session").agg(pl.col(_HEADER_FIELDS).drop_nulls().first()),
        header_columns(headers),
        _usage(turns),
        _spend(turns),
        _unknown_types(timeline),
        _missing_subagents(timeline),
    ):
        rows = rows.join(part, on="session", how="left", maintain_order="left")
    return _with_default_arms(rows, timeline, declared, file_arms).drop("session")


def declared_sessions(events: pl.DataFrame) -> pl.Series:
    declares = pl.col("format").is_in(NATIVE_FORMATS) & (pl.col("components") != "{}")
    return events.select("session_id", "format", "components").drop_nulls().filter(declares)["session_id"]


def _counts(timeline: pl.DataFrame) -> pl.DataFrame:
    is_transcript = of_type(*TRANSCRIPT_TYPES)
    # Feedback and verdicts may come days later, so they do not lengthen a session.
    active = pl.when(is_transcript | of_type("session", "step", "end")).then("ts")
    marked = timeline.select(
        "session",
        "ts",
        active=active,
        user_turns=_TYPE == "user",
        tool_calls=(_TYPE == "tool_call") & pl.col("name").is_not_null(),
        has_body=is_transcript | of_type("session", "step"),
        speaks=pl.when(is_transcript).then(pl.int_range(pl.len())),
        row=pl.int_range(pl.len()),
    )
    counts = marked.group_by("session", maintain_order=True).agg(
        pl.col("user_turns", "tool_calls").sum().cast(pl.Int64),
        pl.col("has_body").any(),
        pl.col("speaks", "row").min(),
        first=pl.col("active").min(),
        last=pl.col("active").max(),
        any_time=pl.col("ts").min(),
        events=pl.len().cast(pl.Int64),
    )
    source = counts["speaks"].fill_null(counts["row"])
    length = (pl.col("last") - pl.col("first")).dt.total_microseconds() / 1e6
    return counts.with_columns(
        session_id=timeline["session_id"].gather(source),
        format=timeline["format"].gather(source),
        ts=pl.coalesce("first", "any_time"),
        duration_s=pl.when(length > 0).then(length),
    ).drop("speaks", "row", "first", "last", "any_time")


def _with_session_provider(turns: pl.DataFrame) -> pl.DataFrame:
    """Some logs name a model's route once, with their totals, and give only the model for each request."""
    routes = turns.filter(_TYPE == "usage", pl.col("provider").is_not_null())
    if routes.is_empty():
        return turns
    routes = routes.select("session", "model", route="provider").unique(["session", "model"], keep="first")
    joined = turns.join(routes, on=["session", "model"], how="left", maintain_order="left")
    return joined.with_columns(provider=pl.coalesce("provider", "route")).drop("route")


def _usage(turns: pl.DataFrame) -> pl.DataFrame:
    main_model = pl.col("main_model").drop_nulls()
    said = (
        turns.filter(_TYPE == "assistant")
        .with_columns(main_model=pl.when(pl.col("subagent").is_null(), pl.col("purpose").is_null()).then("model"))
        .group_by("session")
        .agg(*map(_sum_or_null, TOKEN_COLUMNS), model=main_model.first(), switched=main_model.n_unique() > 1)
    )
    totals = (
        turns.filter(_TYPE == "usage")
        .group_by("session")
        .agg(*map(_sum_or_null, (*TOKEN_COLUMNS, "cost_usd")), pl.col("model").drop_nulls().first())
    )
    both = said.join(totals, on="session", how="full", coalesce=True, suffix="_total")
    differs = [
        pl.col(f"{name}_total").fill_null(pl.col(name)).fill_null(0) != pl.col(name).fill_null(0)
        for name in TOKEN_COLUMNS
    ]
    return both.select(
        "session",
        "switched",
        *(pl.coalesce(f"{name}_total", name).alias(name) for name in TOKEN_COLUMNS),
        model=pl.coalesce("model", "model_total"),
        logged_total=pl.col("cost_usd"),
        totals_differ=pl.any_horizontal(differs),
    )


def _spend(turns: pl.DataFrame) -> pl.DataFrame:
    """Logged cost by task, and what still needs a price, by what that price depends on.

    A session's own totals are here too, as rows with `is_total`.
    """
    is_total, unpriced = _TYPE == "usage", pl.col("cost_usd").is_null()
    prompt = pl.sum_horizontal(TOKEN_COLUMNS[:3])
    step = pl.max_horizontal(pl.when(prompt > size).then(size).otherwise(0) for size in PRICE_STEPS)
    half_hour = pl.col("ts").dt.hour() * 2 + pl.col("ts").dt.minute() // 30
    terms = {name: pl.col(name) for name in ("model", *_TERMS)} | {
        "day": pl.col("ts").dt.date(),
        "half_hour": half_hour,
        "prompt_over": pl.when(is_total).then(0).otherwise(step).cast(pl.Int32),
    }
    return (
        turns.filter(~unpriced | (pl.sum_horizontal(BILLED) > 0))
        .select(
            "session",
            "task",
            "cost_usd",
            *(pl.when(unpriced).then(name) for name in BILLED),
            is_total=is_total,
            needs_price=unpriced,
            **{name: pl.when(unpriced).then(value) for name, value in terms.items()},
        )
        .group_by("session", "task", "is_total", "needs_price", *terms, maintain_order=True)
        .agg(pl.col("cost_usd", *BILLED).sum())
        .select("session", spend=pl.struct(pl.exclude("session")))
        .group_by("session")
        .agg("spend")
    )


def _unknown_types(timeline: pl.DataFrame) -> pl.DataFrame:
    unknown = timeline.select("session", "type").filter(_TYPE.str.starts_with("unknown:"))
    return unknown.group_by("session").agg(unknown_types=_TYPE.str.strip_prefix("unknown:"))


def _missing_subagents(timeline: pl.DataFrame) -> pl.DataFrame:
    """How many subagents a session names without holding any reply of theirs."""
    named = timeline.select("session", "subagent", "type").filter(timeline["subagent"].is_not_null())
    replied = named.group_by("session", "subagent").agg(replied=(_TYPE == "assistant").any())
    return replied.filter(~pl.col("replied")).group_by("session").len("missing_subagents")


def _with_default_arms(
    rows: pl.DataFrame, timeline: pl.DataFrame, declared: pl.Series, file_arms: Mapping[int, dict[str, str]]
) -> pl.DataFrame:
    """A native log's own arms come first, then `--set`, then what a reader found, then the first model."""
    is_declared = pl.col("session_id").is_in(declared.implode())
    if file_arms:
        given = pl.DataFrame(
            [(file_id, ARM(key), arm) for file_id, arms in file_arms.items() for key, arm in arms.items()],
            schema={"file_id": pl.Int64, "column": pl.String, "arm": pl.String},
            orient="row",
        )
        given = timeline.select("session", "file_id").unique().join(given, on="file_id")
        for (column,), arms in given.group_by("column"):
            rows = rows.join(arms.group_by("session").agg(given=pl.col("arm").min()), on="session", how="left")
            logged = pl.col(column) if column in rows.columns else pl.lit(None, pl.String)
            arm = pl.coalesce(pl.when(is_declared).then(logged), "given", logged)
            rows = rows.with_columns(arm.alias(column)).drop("given")
    logged = pl.col(ARM("model")) if ARM("model") in rows.columns else pl.lit(None, pl.String)
    return rows.with_columns(pl.coalesce(logged, pl.when(~is_declared).then("model")).alias(ARM("model")))


def score_columns(units: pl.DataFrame) -> pl.DataFrame:
    """`session_id`, and the total and units of each signal that has any."""
    columns = units.select(pl.col("session_id").unique())
    for (signal,), own in units.select("session_id", "signal", "score").group_by("signal"):
        sums = {TOTAL(str(signal)): pl.col("score").sum(), UNITS(str(signal)): pl.len().cast(pl.Float64)}
        columns = columns.join(own.group_by("session_id").agg(**sums), on="session_id", how="left")
    return columns
