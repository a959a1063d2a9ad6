"""What a signal is: a description, and a function from the timeline to scored units."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from .settings import SignalSettings


class SignalError(ValueError):
    """A team's own signal cannot be loaded, failed, or returned something that is not a score."""


@dataclass(frozen=True)
class SignalSpec:
    name: str
    version: str
    title: str
    description: str
    weight: float = 1.0


@dataclass(frozen=True)
class Sessions:
    """Whole sessions, with the views of them that several signals share."""

    timeline: pl.DataFrame
    settings: SignalSettings
    shell_calls: pl.DataFrame
    shell_runs: pl.DataFrame
    verdicts: pl.DataFrame
    record: pl.DataFrame


@dataclass(frozen=True)
class Signal:
    spec: SignalSpec
    units: Callable[[Sessions], pl.DataFrame]  # gives `session`, `score`, `events` and `reason`
