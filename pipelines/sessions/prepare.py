"""The table that is analysed. Aliases and prices apply here, so changing them rereads nothing."""

from collections.abc import Mapping

import polars as pl

from ...models.sessions import ARM, ELIGIBLE, PREFIXED, PROPENSITY, SEPARATOR
from ...signals.schema import TOKEN_COLUMNS
from ..config import Config
from .headers import ODDS
from .metrics import with_metrics
from .prices import EFFORT, Rates, Terms, price_of
from .rows import BILLED

UNNAMED_ARM = "(not logged)"
_PRICE_KEYS = ["model", *Terms._fields]
# Rows that a store of format 1 holds have none of these until they are scored again.
_SINCE_FORMAT_1 = {
    **dict.fromkeys(("provider", "service_tier", "speed", "region"), pl.lit(None, pl.String)),
    **dict.fromkeys(("half_hour", "cache_write_1h_tokens", "web_searches"), pl.lit(None, pl.Int64)),
    "is_total": pl.lit(False),
}
_BOOKKEEPING = ("spend", "logged_total", "totals_differ", "has_body", "unknown_types", "conflicts", "judge_pending")


def is_stray() -> pl.Expr:
    """Feedback or a verdict whose session has not been seen yet."""
    return ~pl.col("has_body") & pl.all_horizontal(ARM.all.is_null())


def prepare(scored: pl.DataFrame, config: Config) -> pl.DataFrame:
    sessions = with_metrics(_with_costs(scored.filter(~is_stray()), config), config.metrics)
    arms = ARM.names(sessions.columns)
    if config.aliases:
        for name in arms:
            sessions = _merge_arms(sessions, name, config.aliases)
    answered = _aliased(pl.col("model"), config.aliases)
    sessions = sessions.with_columns(model=pl.coalesce(ARM("model"), answered), first_model=answered)
    unused = [name for name in sessions.select(PREFIXED).columns if sessions[name].is_null().all()]
    sessions = sessions.drop(*unused, *_BOOKKEEPING, ODDS.all).drop("missing_subagents", strict=False)
    if set(map(ARM, arms)) <= set(unused):
        sessions = sessions.with_columns(pl.lit(UNNAMED_ARM).alias(ARM("model")))
    return sessions


def _with_costs(sessions: pl.DataFrame, config: Config) -> pl.DataFrame:
    """A logged total wins, then each turn's logged cost, then tokens at their price. An unknown price gives null."""
    rows = sessions.select("spend", "logged_total", "totals_differ", *TOKEN_COLUMNS).with_columns(
        row=pl.int_range(pl.len()),
        session_model=pl.coalesce(sessions["model"], sessions[ARM("model")]),
        session_day=sessions["ts"].dt.date(),
    )
    spend = rows.select("row", "session_model", "session_day", "spend").explode("spend").drop_nulls("spend")
    spend = spend.unnest("spend")
    spend = spend.with_columns(
        value.alias(name) for name, value in _SINCE_FORMAT_1.items() if name not in spend.columns
    )
    spend = spend.with_columns(
        pl.col("is_total").fill_null(False),
        model=pl.coalesce("model", "session_model"),
        day=pl.coalesce("day", "session_day"),
    )
    by_turn, by_total = spend.filter(~pl.col("is_total")), _totals(rows, spend)
    tasks = _priced(by_turn, config).group_by("row", "task", maintain_order=True).agg(_sum_if_all_known("cost_usd"))
    costs = tasks.group_by("row").agg(_sum_if_all_known("cost_usd").alias("of_turns"), task_costs=pl.col("cost_usd"))
    totals = (
        _priced(by_total, config).group_by("row").agg(_sum_if_all_known("cost_usd").alias("of_totals"), use_totals=True)
    )

    cost = pl.when("use_totals").then("of_totals").otherwise(pl.coalesce("logged_total", "of_turns"))
    of_turns = pl.col("of_turns")
    shares = pl.when(of_turns > 0).then(pl.col("task_costs") * (cost / of_turns)).otherwise(pl.concat_list(cost))
    joined = rows.select("row", "logged_total")
    for part in (costs, totals):
        joined = joined.join(part, on="row", how="left", maintain_order="left")
    return sessions.hstack(joined.select(cost_usd=cost, task_costs=pl.when(cost.is_not_null()).then(shares)))


def _sum_if_all_known(name: str) -> pl.Expr:
    return pl.when(pl.col(name).null_count() == 0).then(pl.col(name).sum()).alias(name)


def _totals(rows: pl.DataFrame, spend: pl.DataFrame) -> pl.DataFrame:
    """What to price in place of the turns, where a log's totals say more than they do and they have no costs."""
    row, is_total, needs_price = pl.col("row"), pl.col("is_total"), pl.col("needs_price")
    with_logged_cost = spend.filter(~is_total, ~needs_price)["row"].implode()
    rows = rows.filter("totals_differ", ~row.is_in(with_logged_cost))
    spend = spend.filter(row.is_in(rows["row"].implode()))
    by_model = spend.filter(is_total).filter(pl.len().over("row") > 1, needs_price.any().over("row"))
    # One total may give only some of the counts, so the session's are used, on the terms of its first request.
    one_hour = pl.col("cache_write_1h_tokens")
    terms = spend.group_by("row").agg(
        pl.col("provider", "service_tier", "speed", "region", "half_hour").first(),
        *(
            pl.max_horizontal(count.filter(is_total).sum(), count.filter(~is_total).sum())
            for count in (one_hour, pl.col("web_searches"))
        ),
    )
    whole = (
        rows.filter(pl.col("logged_total").is_null(), ~row.is_in(by_model["row"].implode()))
        .select("row", *TOKEN_COLUMNS, model="session_model", day="session_day", prompt_over=0, needs_price=True)
        .join(terms, on="row", how="left")
    )
    return pl.concat([by_model, whole], how="diagonal_relaxed")


def _priced(spend: pl.DataFrame, config: Config) -> pl.DataFrame:
    needed = spend.filter("needs_price").select(_PRICE_KEYS).drop_nulls("model").unique()
    found = [
        price_of([model, config.aliases.get(model) or model], Terms(*terms), config.prices) or (None,) * len(BILLED)
        for model, *terms in needed.rows()
    ]
    prices = pl.DataFrame(found, schema={f"{name}_price": pl.Float64 for name in Rates._fields}, orient="row")
    counts = {name: pl.col(name).fill_null(0) for name in BILLED}
    counts["cache_write_tokens"] = (counts["cache_write_tokens"] - counts["cache_write_1h_tokens"]).clip(0)
    from_tokens = sum(count * pl.col(f"{name}_price") for name, count in counts.items())
    # Copilot counts prompts only when it shuts down, and output alone is a small part of the cost.
    lacks_prompt = pl.col("provider").eq_missing("github_copilot") & (pl.sum_horizontal(TOKEN_COLUMNS[:3]) == 0)
    from_tokens = pl.when(~lacks_prompt).then(from_tokens)
    return spend.join(
        needed.hstack(prices), on=_PRICE_KEYS, how="left", nulls_equal=True, maintain_order="left"
    ).with_columns(cost_usd=pl.when("needs_price").then(from_tokens).otherwise("cost_usd"))


def _aliased(name: pl.Expr, aliases: Mapping[str, str]) -> pl.Expr:
    """An alias of a model also renames it at each reasoning effort, as in `gpt-5.5 (high)`."""
    if not aliases:
        return name
    renamed = name.str.replace(EFFORT, "").replace(dict(aliases)) + name.str.extract(EFFORT, 0).fill_null("")
    return pl.coalesce(name.replace_strict(dict(aliases), default=None), renamed)


def _merge_arms(sessions: pl.DataFrame, component: str, aliases: Mapping[str, str]) -> pl.DataFrame:
    arm, p, eligible, odds = (family(component) for family in (ARM, PROPENSITY, ELIGIBLE, ODDS))
    sessions = sessions.with_columns(_aliased(pl.col(arm), aliases))
    if eligible not in sessions.columns:
        return sessions
    # Two names of one arm in the same draw are one arm with the sum of their odds.
    draws = (
        sessions.select(eligible, odds)
        .unique()
        .drop_nulls()
        .with_columns(pl.col(eligible).str.split(SEPARATOR).alias(arm), share=pl.col(odds).str.split(SEPARATOR))
        .explode(arm, "share")
        .group_by(eligible, odds, _aliased(pl.col(arm), aliases))
        .agg(merged_p=pl.when(pl.len() > 1).then(pl.col("share").cast(pl.Float64).sum()))
    )
    names = draws.group_by(eligible, odds).agg(merged_names=pl.col(arm).sort().str.join(SEPARATOR))
    return (
        sessions.join(draws, on=[eligible, odds, arm], how="left", maintain_order="left")
        .join(names, on=[eligible, odds], how="left", maintain_order="left")
        .with_columns(pl.coalesce("merged_p", p).alias(p), pl.col("merged_names").alias(eligible))
        .drop("merged_p", "merged_names")
    )
