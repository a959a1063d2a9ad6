"""A comparison's tables as people read them: in the terminal, a pull request or a memo.

The two sides' columns are named A and B, since an arm could have the name of any other column.
"""

from collections.abc import Callable

import polars as pl

from ...models.answers import NET, Comparison
from ...models.results import Row
from ...models.sessions import VERDICTS
from ...models.wording.numbers import UNKNOWN, capitalised, gap_style, level_style, number, readable
from ..publish.results import ALL_CHECKS
from ..store.snapshot import Snapshot

_VERDICTS = {"better": "better", "worse": "worse", "no_worse": "no worse", "unknown": "not known"}
_OF_THE_BOARD = ("design", "separable")  # a comparison has its own design, and its own notes on it
_GAP = ("Difference", "Interval", "Verdict")
_ATTEMPTS = {
    "attempts": "Attempts",
    "crashed": "Crashed (counted as failed)",
    "errored": "Errored outside the agent",
    "missing": "Other missing verdicts",
    "missing_cases": "Missing cases",
}


def findings_on(found: Comparison, snapshot: Snapshot) -> pl.DataFrame:
    """The checks that bear on it and are not ok. It has its own note on unpriced sessions."""
    concerns = pl.col("component").is_null() | pl.col("component").is_in(found.components)
    return snapshot.table("checks").filter(concerns, pl.col("status") != "ok", pl.col("check") != "unpriced")


def findings_to_share(checks: pl.DataFrame, *, with_text: bool = False) -> list[Row]:
    """Each with a `title`, and its `message` only where that may be shown."""
    rows = []
    for row in checks.filter(~pl.col("check").is_in(_OF_THE_BOARD)).iter_rows(named=True):
        check = ALL_CHECKS.get(row["check"])
        title = capitalised((check and check.title) or row["check"].replace("_", " "))
        is_safe = with_text or (check and not check.quotes_logs)
        rows.append(row | {"title": title, "message": row["message"] if is_safe else ""})
    return rows


def goal_of(found: Comparison) -> str:
    """Net Improvement goes by its signal's name where it has only one, as on a benchmark."""
    same = (pl.col(name) == pl.col(name).first() for name in ("difference", "se"))
    twins = found.signals.filter(*same, pl.col("signal") != NET)["signal"]
    return min(twins, key=lambda name: name != VERDICTS, default=NET) if found.signal == NET else found.signal


def signal_table(found: Comparison, title: Callable[[str], str] = readable, *, ascii: bool = False) -> pl.DataFrame:
    """Row for row with `found.signals`."""
    rows = [
        (
            title(row["signal"]) + " (guardrail)" * (row["role"] == "guardrail"),
            *map(level_style(row["unit"]), (row["rate_a"], row["rate_b"])),
            *_gap(row, ascii),
        )
        for row in found.signals.iter_rows(named=True)
    ]
    return _texts(("Signal", "A", "B", *_GAP), rows)


def segment_table(found: Comparison, *, ascii: bool = False) -> pl.DataFrame:
    rows = [
        (f"{row['key']}: {row['segment']}", number(row["sessions_a"] + row["sessions_b"]), *_gap(row, ascii))
        for row in found.segments.iter_rows(named=True)
    ]
    return _texts(("Segment", "Sessions", *_GAP), rows)


def attempt_table(found: Comparison) -> pl.DataFrame:
    """Empty unless the sides ran a benchmark."""
    a, b = found.attempts_a, found.attempts_b
    rows = [(title, number(getattr(a, name)), number(getattr(b, name))) for name, title in _ATTEMPTS.items() if a and b]
    return _texts(("Count", "A", "B"), rows)


def _texts(names: tuple[str, ...], rows: list[tuple[str, ...]]) -> pl.DataFrame:
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")


def _gap(row: Row, ascii: bool) -> tuple[str, str, str]:
    if row["difference"] is None:
        return UNKNOWN, UNKNOWN, "too little data"
    low, high = map(gap_style(row["unit"], bare=True, ascii=ascii), (row["ci_low"], row["ci_high"]))
    interval = UNKNOWN if row["ci_low"] is None else f"{low} to {high}"
    return gap_style(row["unit"], ascii=ascii)(row["difference"]), interval, _VERDICTS[row["verdict"]]
