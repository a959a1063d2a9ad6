"""Expressions over events sorted by session. They run down whole columns, as windows are many times slower."""

from collections.abc import Iterable

import polars as pl

ROW = pl.int_range(pl.len(), dtype=pl.Int32)
SESSION = pl.col("session")


def of_type(*types: str) -> pl.Expr:
    """Comparing short strings is twice as quick as looking them up."""
    return pl.any_horizontal(pl.col("type") == name for name in types).alias("type")


def is_set(column: str) -> pl.Expr:
    return pl.col(column).fill_null(False)


IS_CALL = of_type("tool_call")
IS_RESULT = of_type("tool_result")
BY_MAIN_AGENT = of_type("assistant", "tool_call") & pl.col("subagent").is_null()
_IS_PERSON = ~is_set("simulated") & pl.col("subagent").is_null()
IS_MESSAGE = of_type("user") & _IS_PERSON
IS_PRESS = of_type("feedback") & _IS_PERSON & pl.col("value").is_in(["approve", "disapprove"])
# A queued message ends no turn, as the agent works on.
OPENS_TURN = (of_type("user") | is_set("typed_command")) & pl.col("subagent").is_null() & ~is_set("queued")
# Stores of format 1 hold an interrupt as text of the harness's.
IS_INTERRUPT = of_type("interrupt") | (of_type("system") & (pl.col("name") == "interrupt"))


def starts(*keys: str) -> pl.Expr:
    """True on the first row of each stretch with equal keys."""
    return pl.any_horizontal(ROW == 0, *(pl.col(key).ne_missing(pl.col(key).shift()) for key in keys))


def latest(value: pl.Expr, where: pl.Expr) -> pl.Expr:
    """`value` at the session's nearest row, this one or earlier, at which `where` holds."""
    return _in_session(value, pl.when(where).then(ROW).forward_fill())


def upcoming(value: pl.Expr, where: pl.Expr) -> pl.Expr:
    """`value` at the session's nearest row, this one or later, at which `where` holds."""
    return _in_session(value, pl.when(where).then(ROW).backward_fill())


def _in_session(value: pl.Expr, row: pl.Expr) -> pl.Expr:
    return value.gather(pl.when(SESSION.gather(row) == SESSION).then(row))


def rows_of(events: pl.DataFrame, test: pl.Expr) -> pl.Series:
    """The numbers of the rows at which `test` holds."""
    return events.select(test).to_series().arg_true()


def nearest(events: pl.DataFrame, rows: pl.Series, where: pl.Expr, *, later: bool = False) -> pl.Series:
    """The row that `latest`, or `upcoming`, reads for each of `rows`. It is far quicker where they are few."""
    marks = rows_of(events, where)
    place = marks.search_sorted(rows, side="left" if later else "right")
    found = (marks.extend_constant(None, 1) if later else marks.clear(1).append(marks)).gather(place)
    sessions = events["session"]
    return found.zip_with(sessions.gather(found) == sessions.gather(rows), found.clear(len(found)))


def count_since(step: pl.Expr, start: pl.Expr) -> pl.Expr:
    """The running sum of `step`, begun afresh at each row where `start` holds."""
    step = step.cast(pl.Int32)
    total = step.cum_sum()
    return total - pl.when(start).then(total - step).forward_fill().fill_null(0)


def first_case(cases: Iterable[tuple[pl.Expr, str]], dtype: pl.Enum | type[pl.String]) -> pl.Expr:
    """The name of the first case whose test holds, or null."""
    return pl.coalesce(pl.when(test).then(pl.lit(name, dtype)) for test, name in cases)


def spread(values: pl.Series, rows: pl.Series, height: int) -> pl.Series:
    """A column of `height` nulls, with `values` at the places `rows`."""
    places = pl.repeat(None, height, dtype=pl.UInt32, eager=True)
    return values.gather(places.scatter(rows, pl.int_range(len(rows), dtype=pl.UInt32, eager=True)))
