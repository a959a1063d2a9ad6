"""From a list of events to the event table.

Most of polars' methods on a series plan a query, which takes longer than a small log does to parse, so this keeps to
indexing and `new_from_index`.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from ...signals.schema import EVENT_SCHEMA
from .columns import build_column
from .events import Event

Kinds = tuple[type[Event], ...]


class EventColumns:
    """Events of one type have the same fields, so each type is turned into columns by itself."""

    def __init__(self, events: list[Event]) -> None:
        self._length = len(events)
        self._places: dict[type[Event], np.ndarray] = {}
        self._kinds: dict[str, Kinds] = defaultdict(tuple)
        self._values: dict[str, list[Any]] = {}
        self._orders: dict[Kinds, pl.Series] = {}
        held = np.fromiter(events, object, len(events))
        kinds = np.fromiter(map(id, map(type, events)), np.uintp, len(events))
        waiting = np.ones(len(events), bool)
        while waiting[first := waiting.argmax()]:
            places = np.flatnonzero(kinds == kinds[first])
            waiting[places] = False
            self._add(type(events[first]), places, held[places].tolist())

    def _add(self, kind: type[Event], places: np.ndarray, events: list[Event]) -> None:
        self._places[kind] = places
        nulls = [None] * len(events)
        for name in kind.__struct_fields__:
            if (column := _picker(kind, name)(events)) != nulls:
                self._extend(name, kind, column)
        if "type" not in kind.__struct_fields__:
            self._extend("type", kind, [kind.TYPE] * len(events))

    def _extend(self, name: str, kind: type[Event], column: list[Any]) -> None:
        self._kinds[name] += (kind,)
        if name in self._values:
            self._values[name] += column
        else:
            self._values[name] = column

    def table(self, *given: pl.Series) -> pl.DataFrame:
        """Every column of the event table, with those that events do not hold `given`."""
        columns = {column.name: column for column in given}
        for name, values in self._values.items():
            values.append(None)  # for the events that lack this field
            if (column := build_column(name, values)) is not None:
                columns[name] = column[self._order(self._kinds[name])]
        nulls = {dtype: null.new_from_index(0, self._length) for dtype, null in _nulls().items()}
        return pl.DataFrame(
            [columns[name] if name in columns else nulls[dtype].alias(name) for name, dtype in EVENT_SCHEMA.items()]
        )

    def lost(self, column: pl.Series) -> list[int]:
        """The events that gave a value which this column of the table could not hold."""
        values = self._values.get(column.name)
        if not values or len(column) - column.null_count() == len(values) - values.count(None):
            return []
        places = self._places_of(self._kinds[column.name])
        nulls = np.flatnonzero(column.is_null().to_numpy()[places])
        return sorted(int(places[at]) for at in nulls if values[at] not in (None, ""))

    def _places_of(self, kinds: Kinds) -> np.ndarray:
        return np.concatenate([self._places[kind] for kind in kinds])

    def _order(self, kinds: Kinds) -> pl.Series:
        """For each event, where its value is among those of these types; the others point past the last."""
        if kinds not in self._orders:
            places = self._places_of(kinds)
            order = np.full(self._length, len(places), np.uint32)
            order[places] = np.arange(len(places))
            self._orders[kinds] = pl.Series(order)
        return self._orders[kinds]


@cache
def _picker(kind: type[Event], field: str) -> Callable[[list[Event]], list[Any]]:
    """Python specialises a loop that sees one field of one type, which makes it much faster than `attrgetter`."""
    return eval(compile(f"lambda events: [event.{field} for event in events]", kind.__name__, "eval"))


@cache
def _nulls() -> dict[pl.DataType, pl.Series]:
    return {dtype: pl.Series([None], dtype=dtype) for dtype in EVENT_SCHEMA.values()}
