"""What `compare` returns. Differences are the first side less the second."""

import math
from dataclasses import dataclass, fields
from typing import Any, Literal

import polars as pl

Verdict = Literal["better", "worse", "no_worse", "unknown"]
NET = "net_improvement"

SIGNALS = pl.Schema(
    {
        **dict.fromkeys(("signal", "role"), pl.String),
        **dict.fromkeys(("rate_a", "rate_b", "difference", "se", "ci_low", "ci_high"), pl.Float64),
        "verdict": pl.String,
        **dict.fromkeys(("coverage_a", "coverage_b"), pl.Float64),
        "note": pl.String,
    }
)
SEGMENTS = pl.Schema(
    {
        **dict.fromkeys(("key", "segment"), pl.String),
        **dict.fromkeys(("sessions_a", "sessions_b"), pl.Int64),
        **dict.fromkeys(("difference", "ci_low", "ci_high"), pl.Float64),
        **dict.fromkeys(("verdict", "signals"), pl.String),
    }
)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    a: str
    b: str
    components: tuple[str, ...]
    design: str
    signal: str
    margin: float
    sequential: bool  # the intervals hold however often this is asked
    verdict: Verdict
    headline: str
    sentence: str  # plain text that quotes arm names: never render it as markup
    difference: float | None
    ci_low: float | None
    ci_high: float | None
    sessions_a: int
    sessions_b: int
    cost_a: float | None  # a session, as are the next four
    cost_b: float | None
    cost_saved: float | None
    cost_saved_low: float | None
    cost_saved_high: float | None
    sessions_needed: int | None  # more, both sides together; None once settled, or if it cannot be foreseen
    days_needed: int | None
    cases_needed: int | None  # on a benchmark
    notes: tuple[str, ...]
    signals: pl.DataFrame
    segments: pl.DataFrame

    def to_dict(self) -> dict[str, Any]:
        """Plain values that JSON can hold."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return values | {
            "notes": list(self.notes),
            "signals": self.signals.to_dicts(),
            "segments": self.segments.to_dicts(),
        }


def known(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None
