"""An alert: something that moved, beyond chance and by enough to act on."""

from dataclasses import dataclass, fields
from datetime import date, timedelta
from enum import StrEnum, auto
from typing import NamedTuple
from urllib.parse import urlencode

import polars as pl


class Kind(StrEnum):
    DROP = auto()  # a signal or a metric got worse
    COST = auto()
    SPLIT = auto()
    VOLUME = auto()


class Moved(NamedTuple):
    """A value of a column whose share of the sessions changed when an alert began."""

    key: str
    value: str
    before: float
    after: float


@dataclass(frozen=True)
class Alert:
    kind: str
    day: date  # when the change began
    component: str | None
    arm: str | None  # None: all traffic
    signal: str | None
    before: float
    after: float
    message: str = ""
    causes: str | None = None  # of friction that rose, in the logs' own words
    closed: date | None = None  # the first day that was well again
    what: str = ""  # the opening of `message`: what moved
    also: str = ""  # its next sentence: what else changed that day

    @property
    def subject(self) -> tuple[str | None, ...]:
        """What makes it the same alert on another night. Late data may move its day, or the arm that is shortest."""
        return self.kind, self.component, None if self.kind == Kind.SPLIT else self.arm, self.signal

    @property
    def link(self) -> str:
        """The address of its sessions within the app."""
        arm = None if self.kind == Kind.SPLIT else self.arm
        signal = self.signal if self.kind == Kind.DROP else None
        query = {
            "component": self.component,
            "arm": arm,
            "signal": signal,
            "since": self.day - timedelta(self.is_silence),
        }
        return "sessions?" + urlencode({name: value for name, value in query.items() if value is not None})

    @property
    def is_silence(self) -> bool:
        return self.kind == Kind.VOLUME and not self.after

    def bears_on(self, component: str, arm: str) -> bool:
        """A draw that left its odds puts all of its arms in doubt."""
        return self.component == component and (self.arm == arm or self.kind == Kind.SPLIT)


def alerts_of(table: pl.DataFrame) -> list[Alert]:
    """From the table `alerts` or `past_alerts`."""
    columns = [field.name for field in fields(Alert) if field.name in table.columns]
    return [Alert(**row) for row in table.select(columns).to_dicts()]
