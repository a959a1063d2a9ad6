"""Apply `[mapping]` to stored events."""

import polars as pl

from .settings import MappingSettings


def apply_mapping(events: pl.DataFrame, settings: MappingSettings, paths: dict[int, str]) -> pl.DataFrame:
    return events
