"""Where a reader puts what it finds: one method for each type of event."""

from collections.abc import Callable, Collection, Mapping
from types import TracebackType
from typing import Any, TypedDict, Unpack

from .base import SHAPE_ERRORS, describe
from .buffer import Buffer, Row
from .columns import to_json
from .decoding import Lines

Number = float | str | None


class Place(TypedDict, total=False):
    """Where an event stands. Give `seq` or `event_id`, or its content identifies it."""

    ts: Any  # ISO text, a datetime, or epoch seconds, milliseconds, microseconds or nanoseconds
    seq: int | None
    event_id: str | None
    priority: int | None
    task_id: Any
    subagent: str | None


class Tokens(TypedDict, total=False):
    input_tokens: Number  # not cached
    cache_read_tokens: Number
    cache_write_tokens: Number
    output_tokens: Number  # reasoning included
    cost_usd: Number
    model: str | None


class Usage(Place, Tokens, total=False):
    pass


class Header(Place, total=False):
    components: Mapping[str, Any] | None
    propensities: Mapping[str, Any] | None
    allocation: Mapping[str, Any] | None
    context: Mapping[str, Any] | None
    attributes: Mapping[str, Any] | None
    user_id: Any
    case_id: Any
    trial: Any
    tools: Collection[str] | None
    write_tools: Collection[str] | None


class Text(Place, total=False):
    simulated: bool | None  # user
    name: str | None  # system: prompt, injected, interrupt, compaction or subagent_prompt


class Call(Place, total=False):
    call_id: Any
    arguments: Any  # an object, or text; a shell tool's object has `command`
    malformed: bool | None


class Result(Place, total=False):
    call_id: Any
    is_error: bool | None
    exit_code: Number


class Score(Place, total=False):
    score: Number
    value: Any
    source: str | None


class Verdict(Place, total=False):
    passed: bool | None
    score: Number
    error: bool | None
    initial_state: Any
    expected_state: Any
    final_state: Any
    state_diff: list[dict[str, Any]] | None
    baseline_cost: Number
    oracle_cost: Number


class Sink:
    """Values are converted when the table is built: numbers may be text, ids may be numbers, objects become JSON."""

    def __init__(self, on_full: Callable[[Buffer], None] | None = None) -> None:
        self.buffer = Buffer()
        self._on_full = on_full
        self._file_id = 0
        self._format = ""

    def session(self, session_id: Any, **fields: Unpack[Header]) -> None:
        self.buffer.rows.append(("session", session_id, fields))

    def user(self, session_id: Any, text: str, **fields: Unpack[Text]) -> None:
        self._add("user", session_id, fields, "text", text)

    def system(self, session_id: Any, text: str | None, **fields: Unpack[Text]) -> None:
        """Text that the harness wrote, whichever role it gave it."""
        self._add("system", session_id, fields, "text", text)

    def assistant(self, session_id: Any, text: str | None = None, **fields: Unpack[Usage]) -> None:
        self._add("assistant", session_id, fields, "text", text)

    def usage(self, session_id: Any, **fields: Unpack[Usage]) -> None:
        """The whole session's totals. Each one given wins over the sum of the assistant events."""
        self.buffer.rows.append(("usage", session_id, fields))

    def tool_call(self, session_id: Any, name: Any, **fields: Unpack[Call]) -> None:
        self._add("tool_call", session_id, fields, "name", name)

    def tool_result(self, session_id: Any, output: Any = None, **fields: Unpack[Result]) -> None:
        self._add("tool_result", session_id, fields, "output", output)

    def feedback(self, session_id: Any, value: str, **fields: Unpack[Place]) -> None:
        """`value` is "approve" or "disapprove"."""
        self._add("feedback", session_id, fields, "value", value)

    def score(self, session_id: Any, name: str, **fields: Unpack[Score]) -> None:
        """A logged score, which means nothing until the config maps it."""
        self._add("score", session_id, fields, "name", name)

    def verdict(self, session_id: Any, **fields: Unpack[Verdict]) -> None:
        self.buffer.rows.append(("verdict", session_id, fields))

    def end(self, session_id: Any, reason: str, **fields: Unpack[Place]) -> None:
        """`reason` is "finished", "limit", "error" or "abandoned"."""
        self._add("end", session_id, fields, "reason", reason)

    def alias(self, stand_in: Any, session_id: Any) -> None:
        """Whatever is stored under `stand_in`, from any file, belongs to `session_id`."""
        self._add("alias", stand_in, {}, "value", session_id)

    def family(self, session_id: Any, key: str) -> None:
        """Sessions with one key may replay each other's events; an `event_id` in several counts once."""
        self._add("family", session_id, {}, "value", key)

    def unknown(self, session_id: Any, kind: str, content: Any = None, **fields: Unpack[Place]) -> None:
        """A type of event that this reader does not know: counted and kept, never scored."""
        self._add(f"unknown:{kind}", session_id, fields, "text", content)

    def native(self, event: Any, line: int) -> None:
        """One event of the native log, checked as a line of that log is."""
        self.buffer.native_rows.append((self._file_id, self._format, line, to_json(event)))

    def native_lines(self, lines: Lines) -> None:
        self.buffer.add_lines(self._file_id, lines)
        self.flush_if_full()

    def reject(self, line: int | None, reason: str, content: bytes | str | None = None) -> None:
        self.buffer.add_reject(self._file_id, line, reason, content)

    def record(self, line: int | None) -> "_Record":
        """`with sink.record(line):` takes a record whole or not at all; one of a wrong shape goes to `rejects`."""
        return _Record(self, line)

    def start_file(self, file_id: int, log_format: str) -> None:
        self._file_id, self._format = file_id, log_format
        self.buffer.files.append((len(self.buffer.rows), file_id, log_format))

    def flush_if_full(self) -> None:
        if self._on_full and self.buffer.is_full:
            self.flush()

    def flush(self) -> None:
        full, self.buffer = self.buffer, Buffer()
        if self._on_full:
            self._on_full(full)

    def _add(self, kind: str, session_id: Any, fields: Any, key: str, value: Any) -> None:
        fields[key] = value
        row: Row = (kind, session_id, fields)
        self.buffer.rows.append(row)


class _Record:
    __slots__ = ("_line", "_sink", "_start")

    def __init__(self, sink: Sink, line: int | None) -> None:
        self._sink, self._line, self._start = sink, line, len(sink.buffer.rows)

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> bool:
        if not isinstance(error, SHAPE_ERRORS):
            return False
        del self._sink.buffer.rows[self._start :]
        self._sink.reject(self._line or getattr(error, "line", None), describe(error))
        return True
