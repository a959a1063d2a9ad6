"""From events to the typed columns of the event table. A value of the wrong kind becomes null."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import astuple

from ...signals.schema import (
    EVENT_SCHEMA,
    NAMES,
    OBJECT_COLUMNS,
    PROSE_COLUMNS,
    STATE_COLUMNS,
    TIMESTAMP,
    Holds,
    conform,
    holding,
)
from ..io.text import to_json
from ..io.times import parse_timestamps
from ..io.truth import truth
from .events import Event
from .values import number, whole

_JSON_COLUMNS = {*OBJECT_COLUMNS, *STATE_COLUMNS}
_LONG_COLUMNS = {*PROSE_COLUMNS, *_JSON_COLUMNS}
_ID_COLUMNS = holding(Holds.ID)


class EventColumns:
    """For each field that any event has: its values, and the numbers of the events that they belong to."""

    def __init__(self) -> None:
        self._length = self.text_bytes = 0
        self._values: dict[str, list[Any]] = defaultdict(list)
        self._texts: dict[str, list[pl.Series]] = defaultdict(list)  # converted at once, to free their memory
        self._owners: dict[str, list[np.ndarray]] = defaultdict(list)

    def __len__(self) -> int:
        return self._length

    def extend(self, events: list[Event]) -> None:
        """Take the events' values, as they are now."""
        by_kind: dict[type[Event], list[int]] = defaultdict(list)
        for place, event in enumerate(events):
            by_kind[type(event)].append(place)
        for kind, places in by_kind.items():
            owners, names = np.array(places) + self._length, kind.__struct_fields__
            cells: list[Any] = []
            for place in places:
                cells += astuple(events[place])
            # An unknown event names its own type.
            columns: dict[str, list[Any]] = {"type": [kind.TYPE] * len(places)} | {
                name: cells[at :: len(names)] for at, name in enumerate(names)
            }
            for name, values in columns.items():
                if values[0] is None and values.count(None) == len(values):
                    continue
                self._owners[name].append(owners)
                if name in _LONG_COLUMNS:
                    self._texts[name].append(texts := _column(name, values))
                    self.text_bytes += int(texts.estimated_size())
                else:
                    self._values[name] += values
        self._length += len(events)

    def table(self, *given: pl.Series) -> pl.DataFrame:
        """Every column of the event table, with those that events do not hold `given`."""
        columns = list(given)
        for name, owners in self._owners.items():
            if name in _LONG_COLUMNS:
                values = pl.concat([*self._texts[name], _strings(name, [None])], rechunk=True)
            else:
                values = _column(name, [*self._values[name], None])
            places = np.full(self._length, len(values) - 1, np.uint32)  # the null at the end
            places[np.concatenate(owners)] = np.arange(len(values) - 1)
            columns.append(values[pl.Series(places)])
        return conform(pl.DataFrame(columns))

    def unclear_times(self, times: pl.Series) -> list[int]:
        """The events that gave a time which the table's column could not hold."""
        logged = self._values.get("ts", [])
        if times.count() == len(logged) - logged.count(None):
            return []
        owners = np.concatenate(self._owners["ts"])
        return [int(owners[at]) for at in times[owners].is_null().arg_true() if logged[at] not in (None, "")]


def _column(name: str, values: Sequence[Any]) -> pl.Series:
    dtype, kinds = EVENT_SCHEMA[name], set(map(type, values)) - {type(None)}
    if name in _JSON_COLUMNS:
        return _strings(name, [None if value is None else to_json(value) for value in values])
    if name in _ID_COLUMNS and float in kinds:  # a tool that rewrote the file made 12 into 12.0
        values = [whole(value) if type(value) is float else value for value in values]
    if dtype == TIMESTAMP and kinds <= {int, float}:
        return parse_timestamps(pl.Series(name, values, pl.Float64, strict=False))
    if dtype in (pl.String, TIMESTAMP):
        texts = _strings(name, values if kinds == {str} else list(map(_text, values)))
        return parse_timestamps(texts) if dtype == TIMESTAMP else texts
    if dtype == pl.Boolean:
        return pl.Series(name, values if kinds == {bool} else list(map(truth, values)), dtype)
    if dtype == NAMES:
        return _name_lists(name, list(map(_names, values)))
    if kinds == {int} and dtype.is_integer():
        return pl.Series(name, values, dtype, strict=False)
    return pl.Series(name, list(map(number, values)), pl.Float64, strict=False).cast(dtype, strict=False)


def _strings(name: str, values: Sequence[str | None]) -> pl.Series:
    try:
        return pl.Series(name, values, pl.String)
    except (UnicodeError, TypeError):  # half of a surrogate pair
        return pl.Series(name, [text and text.encode(errors="replace").decode() for text in values], pl.String)


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return value.isoformat() if isinstance(value, datetime) else to_json(value)


def _name_lists(name: str, lists: list[list[str] | None]) -> pl.Series:
    """By way of JSON, as polars is slow to convert lists, and Arrow would import pandas to do it."""
    texts = _strings(name, [None if names is None else json.dumps(names, ensure_ascii=False) for names in lists])
    return texts.str.json_decode(NAMES)


def _names(value: Any) -> list[str] | None:
    if not isinstance(value, list | tuple | set | frozenset):
        return None
    return [name for name in (sorted(value, key=str) if isinstance(value, set) else value) if type(name) is str]
