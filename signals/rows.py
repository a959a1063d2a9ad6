"""Expressions over events sorted by session. They use numpy's running operations: windows are many times slower."""

from collections.abc import Callable

import numpy as np
import polars as pl

ROW = pl.int_range(pl.len(), dtype=pl.Int32)
SESSION = pl.col("session")


def of_type(*types: str) -> pl.Expr:
    return pl.any_horizontal(pl.col("type") == name for name in types)


def is_set(column: str) -> pl.Expr:
    return pl.col(column).fill_null(False)


IS_CALL = of_type("tool_call")
IS_RESULT = of_type("tool_result")
BY_MAIN_AGENT = of_type("assistant", "tool_call") & pl.col("subagent").is_null()
_IS_PERSON = ~is_set("simulated") & pl.col("subagent").is_null()
IS_MESSAGE = of_type("user") & _IS_PERSON
IS_PRESS = of_type("feedback") & _IS_PERSON & pl.col("value").is_in(["approve", "disapprove"])


def starts(*keys: str) -> pl.Expr:
    """True on the first row of each stretch with equal keys."""
    return pl.any_horizontal(ROW == 0, *(pl.col(key).ne_missing(pl.col(key).shift()) for key in keys))


def latest(value: pl.Expr, where: pl.Expr) -> pl.Expr:
    """`value` at the session's nearest row, this one or earlier, at which `where` holds."""
    return value.gather(_over_columns(_latest_rows, SESSION, where.fill_null(False)))


def upcoming(value: pl.Expr, where: pl.Expr) -> pl.Expr:
    """`value` at the session's nearest row, this one or later, at which `where` holds."""
    return value.gather(_over_columns(_upcoming_rows, SESSION, where.fill_null(False)))


def count_since(step: pl.Expr, start: pl.Expr) -> pl.Expr:
    """The running sum of `step`, begun afresh at each row where `start` holds."""
    return _over_columns(_sums_since, step.cast(pl.Int32), start)


def spread(values: pl.Series, rows: pl.Series, height: int) -> pl.Series:
    """A column of `height` nulls, with `values` at the places `rows`."""
    places = pl.repeat(None, height, dtype=pl.UInt32, eager=True)
    return values.gather(places.scatter(rows, pl.int_range(len(rows), dtype=pl.UInt32, eager=True)))


def _over_columns(compute: Callable[..., pl.Series], *columns: pl.Expr) -> pl.Expr:
    return pl.map_batches(columns, lambda series: compute(*(one.to_numpy() for one in series)), return_dtype=pl.Int32)


def _latest_rows(session: np.ndarray, where: np.ndarray) -> pl.Series:
    source = np.maximum.accumulate(np.arange(len(where), dtype=np.int32) * where)
    return pl.Series(source).set(pl.Series(~where.take(source) | (session.take(source) != session)), None)


def _upcoming_rows(session: np.ndarray, where: np.ndarray) -> pl.Series:
    return (len(where) - 1 - _latest_rows(session[::-1].copy(), where[::-1].copy()).reverse()).cast(pl.Int32)


def _sums_since(step: np.ndarray, start: np.ndarray) -> pl.Series:
    total = np.cumsum(step, dtype=np.int32)
    source = np.maximum.accumulate(np.arange(len(start), dtype=np.int32) * start)
    return pl.Series(total - (total - step).take(source))
