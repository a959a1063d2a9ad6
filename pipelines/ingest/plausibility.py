"""Values that cannot be real, in any format. Each is left out and listed among the rejects; its event stays."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

import polars as pl

from ...signals.schema import NATIVE_FORMATS, OBJECT_COLUMNS, USAGE_COLUMNS
from ..readers.native_lines import REJECT_SCHEMA

# One event may hold the totals of a session that ran for days.
_LARGEST = {
    "cost_usd": 1e4,
    **dict.fromkeys(USAGE_COLUMNS, 1e10),
    **dict.fromkeys(("score", "baseline_cost", "oracle_cost"), 1e15),
}
_LEAST_PROPENSITY = 1e-9
_MAY_BE_TINY = r"[eE]-\d|\.0{8}"
_DEEPEST = 100
_NOT_BRACKETS = re.compile(r'"(?:[^"\\]|\\.)*"|[^\[\]{}"]+')


def without_impossible(events: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events, and the rejects."""
    rejects = [REJECT_SCHEMA.to_frame()]
    for find in (_too_deep, _too_large, _too_unlikely):
        for name, rows, cause in find(events):
            if rows.is_empty():
                continue
            # Only the native log's positions are lines.
            has_line = pl.col("format").is_in(NATIVE_FORMATS)
            place = pl.when(has_line).then(pl.lit("")).otherwise(" in session " + pl.col("session_id"))
            flagged = events[rows].select(
                "file_id",
                line=pl.when(has_line).then("position"),
                reason=pl.concat_str(pl.lit(f"`{name}` {cause}"), place, pl.lit("; the event was kept without it")),
                text=None,
            )
            rejects.append(flagged.cast(REJECT_SCHEMA))
            events = events.with_columns(events[name].set(_among(rows, events.height), None))
    return events, pl.concat(rejects)


def _among(rows: pl.Series, height: int) -> pl.Series:
    return pl.repeat(False, height, eager=True).scatter(rows, True)


def _too_large(events: pl.DataFrame) -> Iterator[tuple[str, pl.Series, str]]:
    for name, largest in _LARGEST.items():
        if (values := events[name]).null_count() < len(values):
            least = 0 if name == "cost_usd" or name in USAGE_COLUMNS else -largest
            wrong = ~values.is_between(least, largest) & values.cast(pl.Float64).is_not_nan()
            yield name, wrong.arg_true(), f"is not between {least:,.0f} and {largest:,.0f}"


def _too_deep(events: pl.DataFrame) -> Iterator[tuple[str, pl.Series, str]]:
    def is_deep(text: str) -> bool:
        return max(accumulate(1 if mark in "[{" else -1 for mark in _NOT_BRACKETS.sub("", text)), default=0) > _DEEPEST

    for name in OBJECT_COLUMNS:
        long = (events[name].str.len_bytes() > 2 * _DEEPEST).arg_true()
        doubtful = long.filter(events[name].gather(long).str.count_matches(r"[\[{]") > _DEEPEST)
        yield name, _where(events.select(name), doubtful, is_deep), f"is nested over {_DEEPEST} levels deep"


def _too_unlikely(events: pl.DataFrame) -> Iterator[tuple[str, pl.Series, str]]:
    def is_tiny(logged: str, components: str | None) -> bool:
        arms = _object(components)
        for component, odds in _object(logged).items():
            try:
                if 0 < float(odds[str(arms[component])] if isinstance(odds, dict) else odds) < _LEAST_PROPENSITY:
                    return True
            except (LookupError, TypeError, ValueError, OverflowError):
                continue  # the check on propensities reports these
        return False

    for name in ("propensities", "allocation"):
        doubtful = events[name].str.contains(_MAY_BE_TINY).arg_true()
        rows = _where(events.select(name, "components"), doubtful, is_tiny)
        yield name, rows, "gives the arm that ran under one chance in a billion"


def _where(table: pl.DataFrame, rows: pl.Series, holds: Callable[..., bool]) -> pl.Series:
    return rows.filter(pl.Series([holds(*row) for row in table[rows].iter_rows()], dtype=pl.Boolean))


def _object(text: str | None) -> dict[str, Any]:
    value = json.loads(text or "{}", strict=False)
    return value if isinstance(value, dict) else {}
