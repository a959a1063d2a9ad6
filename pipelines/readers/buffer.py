"""Events on their way from the readers into a table. Many small files share one buffer; a large one fills many."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from ...signals.schema import EVENT_SCHEMA
from .columns import EventColumns
from .events import Event
from .identity import identify
from .native_lines import REJECT_SCHEMA, REJECT_TEXT_CHARS, Lines, decode_blocks, decode_texts

# Each buffer costs a third of a second, whatever its size, as annotating it compiles hundreds of patterns.
FULL_BYTES = 80 << 20
_EVENT_BYTES = 300  # beside its texts
_SETTLED_ROWS, _SETTLED_BYTES = 2000, 8 << 20


@dataclass
class Buffer:
    rows: list[Event] = field(default_factory=list)  # those that are not yet in `columns`
    columns: EventColumns = field(default_factory=EventColumns)
    files: list[tuple[int, int, str]] = field(default_factory=list)  # first event, file id, format
    blocks: list[tuple[int, Lines]] = field(default_factory=list)  # file id, native lines
    native_rows: list[tuple[int, str, int, str]] = field(default_factory=list)  # file id, format, line, JSON
    rejects: list[tuple[int, int | None, str, str | None]] = field(default_factory=list)
    size: int = 0  # of the native lines and rows
    unsettled_bytes: int = 0  # of the files that `rows` came from

    @property
    def fullness(self) -> float:
        events = self.columns.text_bytes + len(self.columns) * _EVENT_BYTES + self.unsettled_bytes
        return (self.size + events) / FULL_BYTES

    @property
    def event_count(self) -> int:
        return len(self.columns) + len(self.rows)

    def row_of(self, event_number: int) -> int:
        """Where in `rows` the events from this one on start; those already in `columns` are out of reach."""
        return max(event_number - len(self.columns), 0)

    def start_file(self, file_id: int, log_format: str) -> None:
        self.settle_if_due()
        self.files.append((self.event_count, file_id, log_format))

    def settle_if_due(self) -> None:
        """Only where no event so far will be changed or taken back: between files, or between whole sessions."""
        if len(self.rows) >= _SETTLED_ROWS or self.unsettled_bytes >= _SETTLED_BYTES:
            self._settle()

    def _settle(self) -> None:
        self.columns.extend(self.rows)
        self.rows.clear()
        self.unsettled_bytes = 0

    def add_reject(self, file_id: int, line: int | None, reason: str, content: bytes | str | None) -> None:
        if isinstance(content, str):
            content = content[:REJECT_TEXT_CHARS].encode(errors="replace")
        text = None if content is None else content[:REJECT_TEXT_CHARS].decode(errors="replace").rstrip()
        self.rejects.append((file_id, line, reason.encode(errors="replace").decode(), text))

    def tables(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The events, and the rejects. This empties the buffer."""
        self._settle()
        events = [self._reader_events()] if self.columns else []
        native = [decode_blocks(self.blocks)] if self.blocks else []
        if self.native_rows:
            native.append(decode_texts(self.native_rows))
        events += (good for good, _ in native)
        own = pl.DataFrame(self.rejects, REJECT_SCHEMA, orient="row")
        rejects = pl.concat([own, *(bad for _, bad in native)])
        self.columns, self.blocks, self.native_rows, self.rejects = EventColumns(), [], [], []
        return identify(pl.concat(events)) if events else pl.DataFrame(schema=EVENT_SCHEMA), rejects

    def _reader_events(self) -> pl.DataFrame:
        starts, file_ids, formats = zip(*(self.files or [(0, 0, "")]), strict=True)
        columns = self.columns
        owner = np.repeat(np.arange(len(starts), dtype=np.uint32), np.diff([0, *starts[1:], len(columns)]))
        events = columns.table(
            pl.Series("file_id", np.array(file_ids)[owner]),
            pl.Series("format", formats, pl.String)[pl.Series(owner)],
            pl.Series("position", np.arange(len(owner)) - np.array(starts)[owner]),
        )
        file_of, session_ids, untimed = events["file_id"], events["session_id"], columns.unclear_times(events["ts"])
        if session_ids.has_nulls() or (session_ids == "").any():
            has_id = session_ids.fill_null("") != ""
            self._reject_by_file(file_of.filter(~has_id), "events with no session id")
            events = events.filter(has_id)
        if untimed:
            self._reject_by_file(file_of[untimed], "events kept without their unclear time")
        return events

    def _reject_by_file(self, file_ids: pl.Series, what: str) -> None:
        self.rejects += ((file_id, None, f"{what}: {count:,}", None) for file_id, count in Counter(file_ids).items())
