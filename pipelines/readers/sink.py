"""Where a reader puts what it finds: one method for each type of event."""

from collections.abc import Callable
from types import TracebackType
from typing import Any, Concatenate, ParamSpec, TypeVar

from ..io.errors import SHAPE_ERRORS, describe
from ..io.text import to_json
from . import events
from .buffer import Buffer
from .native_lines import Lines

_Fields = ParamSpec("_Fields")
_Event = TypeVar("_Event", bound=events.Event)


def _adding(kind: Callable[_Fields, _Event]) -> "Callable[Concatenate[Sink, _Fields], _Event]":
    def method(sink: "Sink", /, *args: _Fields.args, **fields: _Fields.kwargs) -> _Event:
        sink.add(event := kind(*args, **fields))
        return event

    return method


class Sink:
    """Values are converted when the table is built: numbers may be text, ids may be numbers, objects become JSON.

    A method gives back its event, for what a later line of the same file adds to it. `add(ToolCall(...))` is the same
    as `tool_call(...)`, and quicker.
    """

    session = _adding(events.Session)
    user = _adding(events.User)
    system = _adding(events.System)
    assistant = _adding(events.Assistant)
    usage = _adding(events.Usage)
    tool_call = _adding(events.ToolCall)
    tool_result = _adding(events.ToolResult)
    interrupt = _adding(events.Interrupt)
    feedback = _adding(events.Feedback)
    score = _adding(events.Score)
    verdict = _adding(events.Verdict)
    end = _adding(events.End)
    family = _adding(events.Family)

    def __init__(self, on_full: Callable[[Buffer], None] | None = None, full_at: float = 1.0) -> None:
        self.buffer = Buffer()
        self.add = self.buffer.rows.append
        self._on_full, self._full_at = on_full, full_at
        self._file_id = 0
        self._format = ""

    def alias(self, stand_in: Any, session_id: Any) -> None:
        """Whatever is stored under `stand_in`, from any file, belongs to `session_id`."""
        self.add(events.Alias(stand_in, session_id))

    def unknown(self, session_id: Any, kind: str, content: Any = None, **place: Any) -> None:
        """A type of event that this reader does not know: counted and kept, never scored."""
        self.add(events.Unknown(session_id, f"unknown:{kind}", content, **place))

    def native(self, event: Any, line: int) -> None:
        """One event of the native log, checked as a line of that log is."""
        self.buffer.native_rows.append((self._file_id, self._format, line, text := to_json(event)))
        self.buffer.size += len(text)

    def native_lines(self, lines: Lines) -> None:
        self.buffer.blocks.append((self._file_id, lines))
        self.buffer.size += len(lines.data)
        self.flush_if_full()

    def reject(self, line: int | None, reason: str, content: bytes | str | None = None) -> None:
        self.buffer.add_reject(self._file_id, line, reason, content)

    def record(self, line: int | None) -> "_Record":
        """`with sink.record(line):` takes a record whole or not at all; one of a wrong shape goes to `rejects`."""
        return _Record(self, line)

    def start_file(self, file_id: int, log_format: str) -> None:
        self._file_id, self._format = file_id, log_format
        self.buffer.start_file(file_id, log_format)

    def flush_if_full(self) -> None:
        if self._on_full and self.buffer.fullness >= self._full_at:
            self.flush()

    def flush(self) -> None:
        full, self.buffer = self.buffer, Buffer()
        self.add = self.buffer.rows.append
        if self._on_full:
            self._on_full(full)


class _Record:
    __slots__ = ("_line", "_sink", "_start")

    def __init__(self, sink: Sink, line: int | None) -> None:
        self._sink, self._line, self._start = sink, line, sink.buffer.event_count

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> bool:
        if not isinstance(error, SHAPE_ERRORS):
            return False
        buffer = self._sink.buffer
        del buffer.rows[buffer.row_of(self._start) :]
        self._sink.reject(self._line or getattr(error, "line", None), describe(error))
        return True
