"""From events to the event table.

Most of polars' methods on a series plan a query, which takes longer than a small log does to parse, so this keeps to
indexing and `new_from_index`.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from ...signals.schema import EVENT_SCHEMA, PROSE_COLUMNS
from .columns import build_column
from .events import Event
from .nulls import null_mask

Groups = tuple[int, ...]
_DTYPES = list(dict.fromkeys(EVENT_SCHEMA.values()))
_DTYPE_PLACES = {name: _DTYPES.index(dtype) for name, dtype in EVENT_SCHEMA.items()}
_NULLS = [pl.Series([None], dtype=dtype) for dtype in _DTYPES]


class EventColumns:
    """Events of one type have the same fields, so each `extend` turns each type, a group, into columns by itself."""

    def __init__(self) -> None:
        self.length = 0
        self._types: list[str] = []  # of each group
        self._places: list[np.ndarray] = []  # of each group's events in the table
        self._groups: dict[str, Groups] = defaultdict(tuple)  # that have each field
        self._values: dict[str, list[Any]] = {}
        self._prose: dict[str, list[pl.Series]] = defaultdict(list)

    def extend(self, events: list[Event]) -> None:
        """Take the events' values, as they are now. Prose is converted at once, so that its memory is used again."""
        by_kind: dict[type[Event], list[Event]] = defaultdict(list)
        for event in events:
            by_kind[type(event)].append(event)
        numbers = {kind: number for number, kind in enumerate(by_kind)}
        kinds = np.fromiter(map(numbers.__getitem__, map(type, events)), np.uint32, len(events))
        for kind, number in numbers.items():
            self._add_group(kind, (kinds == number).nonzero()[0] + self.length, by_kind[kind])
        self.length += len(events)
        for name in PROSE_COLUMNS:
            if values := self._values.pop(name, None):
                self._prose[name].append(build_column(name, values))

    def _add_group(self, kind: type[Event], places: np.ndarray, events: list[Event]) -> None:
        group, nulls = len(self._places), [None] * len(events)
        self._types.append(kind.TYPE)
        self._places.append(places)
        for name, pick in _pickers(kind):
            if (column := pick(events)) != nulls:
                self._groups[name] += (group,)
                if name in self._values:
                    self._values[name] += column
                else:
                    self._values[name] = column

    def table(self, *given: pl.Series) -> pl.DataFrame:
        """Every column of the event table, with those that events do not hold `given`."""
        # Each ends in a null, for the events that lack the field.
        held = [pl.concat([*parts, _NULLS[_DTYPE_PLACES[name]]], rechunk=True) for name, parts in self._prose.items()]
        for name, values in self._values.items():
            values.append(None)
            held.append(build_column(name, values))
        orders = self._orders()
        columns = {column.name: column[orders[self._groups[column.name]]] for column in held}
        # An unknown event names its own type.
        columns["type"] = columns["type"].fill_null(self._type_column()) if "type" in columns else self._type_column()
        columns |= {column.name: column for column in given}
        nulls = [null.new_from_index(0, self.length) for null in _NULLS]
        return pl.DataFrame(
            [columns[name] if name in columns else nulls[at].alias(name) for name, at in _DTYPE_PLACES.items()]
        )

    def lost(self, column: pl.Series) -> list[int]:
        """The events that gave a value which this column of the table could not hold."""
        values = self._values.get(column.name)
        if not values or len(column) - column.null_count() == len(values) - 1:
            return []
        places = self._places_of(self._groups[column.name])
        nulls = np.flatnonzero(null_mask(column)[places]).tolist()
        return sorted(int(places[at]) for at in nulls if values[at] not in (None, ""))

    def _type_column(self) -> pl.Series:
        groups = np.empty(self.length, np.uint32)
        for group, places in enumerate(self._places):
            groups[places] = group
        return pl.Series("type", self._types, pl.String)[pl.Series(groups)]

    def _places_of(self, groups: Groups) -> np.ndarray:
        return np.concatenate([self._places[group] for group in groups])

    def _orders(self) -> dict[Groups, pl.Series]:
        """For the groups that share a field: where each event's value is among theirs, or else past the last."""
        sharing, length = list(dict.fromkeys(self._groups.values())), self.length
        orders, counting = np.empty((len(sharing), length), np.uint32), np.arange(length, dtype=np.uint32)
        for order, groups in zip(orders, sharing, strict=True):
            places = self._places_of(groups)
            order.fill(len(places))
            order[places] = counting[: len(places)]
        joined = pl.Series(orders.ravel())
        return {groups: joined.slice(number * length, length) for number, groups in enumerate(sharing)}


@cache
def _pickers(kind: type[Event]) -> list[tuple[str, Callable[[list[Event]], list[Any]]]]:
    """Python specialises a loop that sees one field of one type, which makes it much faster than `attrgetter`."""
    return [
        (field, eval(compile(f"lambda events: [event.{field} for event in events]", kind.__name__, "eval")))
        for field in kind.__struct_fields__
    ]
