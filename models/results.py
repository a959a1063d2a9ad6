"""What an analysis returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

Row = dict[str, Any]


class AnalysisError(ValueError):
    """The question cannot be put to these sessions. The message says why, and what to do."""


@dataclass(frozen=True)
class Analysis:
    tables: dict[str, pl.DataFrame]
    notes: dict[str, str] = field(default_factory=dict)  # by table: why it is empty, or what it needs


def table(rows: Iterable[Mapping[str, Any]], schema: pl.Schema) -> pl.DataFrame:
    """A table with exactly this schema, in which a missing key, NaN or infinity is null."""
    floats = pl.col(pl.Float64)
    return pl.DataFrame(list(rows), schema=schema).with_columns(pl.when(floats.is_finite()).then(floats))
