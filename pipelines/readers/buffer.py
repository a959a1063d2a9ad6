"""Events on their way from the readers into a table. Many small files share one buffer; a large one fills many."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from ...signals.schema import EVENT_SCHEMA, conform
from .columns import build_column
from .decoding import LINE_TOO_LONG, Lines
from .identity import identify
from .native_decode import REJECT_SCHEMA, REJECT_TEXT_CHARS, decode_blocks, decode_texts

Row = tuple[str, Any, Any]  # type, session id, fields

FULL_BYTES = 56 << 20


@dataclass
class Buffer:
    rows: list[Row] = field(default_factory=list)
    files: list[tuple[int, int, str]] = field(default_factory=list)  # first row, file id, format
    blocks: list[tuple[int, int, bytes]] = field(default_factory=list)  # file id, first line, native lines
    native_rows: list[tuple[int, str, int, str]] = field(default_factory=list)  # file id, format, line, JSON
    rejects: list[tuple[int, int | None, str, str | None]] = field(default_factory=list)
    size: int = 0

    @property
    def is_full(self) -> bool:
        return self.size >= FULL_BYTES

    def add_lines(self, file_id: int, lines: Lines) -> None:
        if lines.data is None:
            self.add_reject(file_id, lines.first, LINE_TOO_LONG, None)
        elif lines.data:
            self.blocks.append((file_id, lines.first, lines.data))
            self.size += len(lines.data)

    def add_reject(self, file_id: int, line: int | None, reason: str, content: bytes | str | None) -> None:
        if isinstance(content, str):
            content = content[:REJECT_TEXT_CHARS].encode(errors="replace")
        text = None if content is None else content[:REJECT_TEXT_CHARS].decode(errors="replace").rstrip()
        self.rejects.append((file_id, line, reason.encode(errors="replace").decode(), text))

    def tables(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The events, and the rejects. This empties the buffer."""
        parts = [self._reader_events()] if self.rows else []
        if self.blocks:
            parts.append(decode_blocks(self.blocks))
        if self.native_rows:
            parts.append(decode_texts(self.native_rows))
        rejects = pl.concat([pl.DataFrame(self.rejects, REJECT_SCHEMA, orient="row"), *(bad for _, bad in parts)])
        self.rows, self.blocks, self.native_rows, self.rejects = [], [], [], []
        if not parts:
            return pl.DataFrame(schema=EVENT_SCHEMA), rejects
        return identify(pl.concat(events for events, _ in parts)), rejects

    def _reader_events(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        kinds, session_ids, fields = (list(map(itemgetter(part), self.rows)) for part in range(3))
        by_shape: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for place, shape in enumerate(map(tuple, fields)):
            by_shape[shape].append(place)
        places: dict[str, list[np.ndarray]] = defaultdict(list)
        values: dict[str, list[Any]] = defaultdict(list)
        for shape, members in by_shape.items():
            cells = list(chain.from_iterable(map(dict.values, map(fields.__getitem__, members))))
            at = np.array(members)
            for offset, name in enumerate(shape):
                column = cells[offset :: len(shape)]
                if column[0] is not None or column.count(None) < len(column):
                    places[name].append(at)
                    values[name] += column
        columns = [build_column("type", kinds), build_column("session_id", session_ids)]
        columns += [_spread(build_column(name, values[name]), places[name], len(kinds)) for name in values]
        starts, file_ids, formats = (np.array(part) for part in zip(*(self.files or [(0, 0, "")]), strict=True))
        owner = np.searchsorted(starts, np.arange(len(kinds)), side="right") - 1
        events = conform(
            pl.DataFrame([column for column in columns if column is not None]).with_columns(
                file_id=file_ids[owner],
                format=pl.Series(formats.tolist()).gather(owner),
                position=np.arange(len(kinds)) - starts[owner],
            )
        )
        has_id = events["session_id"].fill_null("") != ""
        rejects = _by_file(events["file_id"].filter(~has_id), "events with no session id")
        if "ts" in values:
            rows = np.concatenate(places["ts"])
            unparsed = np.flatnonzero(events["ts"].is_null().to_numpy()[rows])
            lost = [rows[at] for at in unparsed if values["ts"][at] not in (None, "")]
            rejects += _by_file(events["file_id"].gather(lost), "events kept without their unclear time")
        return events if has_id.all() else events.filter(has_id), pl.DataFrame(rejects, REJECT_SCHEMA, orient="row")


def _by_file(file_ids: pl.Series, what: str) -> list[tuple[int, None, str, None]]:
    return [(file_id, None, f"{what}: {count:,}", None) for file_id, count in Counter(file_ids).items()]


def _spread(column: pl.Series | None, places: list[np.ndarray], length: int) -> pl.Series | None:
    if column is None:
        return None
    take = np.full(length, len(column), dtype=np.uint32)
    take[np.concatenate(places)] = np.arange(len(column))
    return column.extend_constant(None, 1).gather(take)
