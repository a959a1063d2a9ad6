"""Tables: native events, `step` rows, and feedback, verdicts or metrics to be joined by session id."""

import math
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from ....signals.schema import (
    COMMON_COLUMNS,
    EVENT_SCHEMA,
    LIST_COLUMNS,
    NATIVE_COLUMNS,
    OBJECT_COLUMNS,
    PROSE_COLUMNS,
    STATE_COLUMNS,
    USAGE_COLUMNS,
)
from ...io.tables.columns import MISSING, DecimalMark, plain_numbers, tidy, to_amounts
from ...io.tables.layout import Cells, find_column, fold
from ...io.truth import APPROVE, DISAPPROVE, FAILED, PASSED
from ..attribute_names import COLUMN
from ..base import Reader
from ..sink import Sink
from ..source import Source
from ..tracing.attributes import MAX_VALUE_CHARACTERS, kept_name
from ..values import embedded

_NATIVE = {fold(name): name for names in (COMMON_COLUMNS, ("usage",), *NATIVE_COLUMNS.values()) for name in names}
_ALSO = {
    **dict.fromkeys(("session", "conversationid", "threadid"), "session_id"),
    **dict.fromkeys(("timestamp", "time", "createdat"), "ts"),
    **dict.fromkeys(("feedback", "userfeedback", "thumbs", "thumb", "thumbsup", "vote"), "feedback"),
    **dict.fromkeys(("pass", "verdict", "success", "resolved", "testspassed"), "passed"),
    "traceid": "trace_id",
}
_NUMBERS = [name for name in _NATIVE.values() if name in EVENT_SCHEMA and EVENT_SCHEMA[name].is_numeric()]
_NESTED = re.compile(rf"({'|'.join((*OBJECT_COLUMNS, 'usage'))})[.:/](.+)", re.IGNORECASE)
_SCORE_COLUMNS = {"score", "rating", "reward", "stars", "value"}
_OUTCOMES = {"feedback", "passed", *_SCORE_COLUMNS} - {"value"}
_SERIAL_EPOCH, _SERIAL_DATES = 25_569, (36_526, 73_051)  # 1970, and 2000 to 2100
_OWN_EXPORTS = ({"user_turns", "tool_calls"}, {"signal"}, {"seq", "label"})
_PLACE = ("session_id", "ts", "seq", "task_id")
_JOINED = {*_PLACE, *NATIVE_COLUMNS["verdict"], *NATIVE_COLUMNS["score"]}
_PRESSES = {
    **dict.fromkeys((*APPROVE, "1", "+1", "1.0"), "approve"),
    **dict.fromkeys((*DISAPPROVE, "0", "-1", "0.0", "-1.0"), "disapprove"),
}
_RESULTS = {**dict.fromkeys(PASSED, "true"), **dict.fromkeys(FAILED, "false")}


def _names(columns: list[str], source: Source) -> dict[str, str]:
    """Our name for each column; a column that we do not know keeps its own."""
    names: dict[str, str] = {}
    by_fold = {fold(column): column for column in reversed(columns)}
    # A column that the config maps means what the config says.
    mapped = set(map(fold, (*source.options.columns(), *source.metrics)))
    also = {folded: name for folded, name in _ALSO.items() if folded not in mapped}
    is_joined = by_fold.keys().isdisjoint(("type", "step"))
    native = {
        folded: name for folded, name in _NATIVE.items() if not is_joined or folded not in mapped or name in _JOINED
    }
    for known in ({fold(key): "session_id" for key in source.options.session}, native, also):
        for folded, name in known.items():
            if folded in by_fold and name not in names.values():
                names.setdefault(by_fold[folded], name)
    for column in columns:
        if nested := _NESTED.fullmatch(column.strip()):
            group, key = nested[1].lower(), nested[2].lower() if column.isupper() else nested[2]
            name = _NATIVE.get(fold(key), key) if group == "usage" else f"{group}.{key}"
        else:
            name = column
        if column not in names and name not in names.values():
            names[column] = name
    return names


def _shape(rows: list[dict[str, Any]], source: Source) -> str | None:
    names = _names(list(rows[0]), source)
    present = set(names.values())
    if present.isdisjoint(("session_id", "trace_id")) or any(own <= present for own in _OWN_EXPORTS):
        return None
    if "type" in present:
        kinds = [row[column] for column, name in names.items() if name == "type" for row in rows]
        if not any(kinds) or any(str(kind).strip().lower() in NATIVE_COLUMNS for kind in kinds):
            return "events"
    if "step" in present and not present.isdisjoint(("truth", "diagnosed", "harm", "rationale")):
        return "steps"
    known = {"feedback", "passed", *_SCORE_COLUMNS, *source.options.columns(), *source.metrics}
    is_joined = any(fold(name) in map(fold, known) or _NESTED.fullmatch(name) for name in present)
    return "joined" if is_joined else None


def join_columns(rows: list[dict[str, Any]], source: Source) -> tuple[str, list[str]] | None:
    """The heading by which these rows could be joined to sessions, and those that nothing uses yet."""
    names = _names(list(rows[0]), source)
    headings = {name: column for column, name in names.items()}
    key = headings.get("session_id") or headings.get("trace_id")
    if key is None or any(own <= set(headings) for own in _OWN_EXPORTS) or _shape(rows, source) in ("events", "steps"):
        return None
    used = {*map(fold, (*_JOINED, "trace_id", *_OUTCOMES, *source.options.columns(), *source.metrics))}
    return key, [column for column, name in names.items() if fold(name) not in used and not _NESTED.fullmatch(name)]


def recognise(source: Source) -> bool:
    return bool(rows := source.table_sample) and _shape(rows, source) is not None


def read(source: Source, sink: Sink) -> None:
    cells, mark = source.table(sink)
    shape = _shape(source.table_sample, source)
    frame = _tidy(cells, mark, source)
    if shape == "joined":
        frame = _with_outcomes(frame, {name: column for column, name in _names(cells.frame.columns, source).items()})
    written: set[Any] = set()
    amounts = _amounts(cells, mark, source) if shape == "joined" else {}
    clashing = _in_two_arms(frame) if shape == "joined" else set()
    for place, (line, row) in enumerate(zip(cells.lines, _rows(frame), strict=True)):
        if shape == "events":
            sink.native(_event(row), line)
            continue
        row.setdefault("session_id", row.get("trace_id"))
        if row["session_id"] is None:
            sink.reject(line, "`session_id` is missing")
        elif row["session_id"] in clashing:
            sink.reject(line, "rows of different arms have this `session_id`; give each arm's session its own")
        elif shape == "steps":
            _step(row, line, frame.columns, written, sink)
        else:
            _joined(row, line, {name: values[place] for name, values in amounts.items()}, sink)


def _in_two_arms(frame: pl.DataFrame) -> set[Any]:
    """Joined, such rows would give one arm the other's outcome."""
    arms = [name for name in frame.columns if name.startswith("components.")]
    if not arms or "session_id" not in frame.columns:
        return set()
    differs = pl.any_horizontal(pl.col(arms).drop_nulls().n_unique() > 1)
    return set(frame.group_by("session_id").agg(differs=differs).filter("differs")["session_id"])


def _amounts(cells: Cells, mark: DecimalMark | None, source: Source) -> dict[str, list[float | None]]:
    """The columns that metrics read, by their names in the config. Only here is the table's decimal mark known."""
    headings = set(map(fold, cells.frame.columns))
    return {
        name: to_amounts(cells.frame[find_column(cells.frame.columns, name)], cells.lines, mark).to_list()
        for name in {fold(name): name for name in source.metrics if fold(name) in headings}.values()
    }


def _tidy(cells: Cells, mark: DecimalMark | None, source: Source) -> pl.DataFrame:
    names = _names(cells.frame.columns, source)
    columns = []
    for column, name in names.items():
        values = cells.frame[column].alias(name)
        if values.dtype.is_float():
            values = values.fill_nan(None)
            if EVENT_SCHEMA.get(name) == pl.String or name == "trace_id":  # whole ids, stored as floats
                values = values.cast(pl.String).str.strip_suffix(".0")
        elif values.dtype == pl.String and name not in PROSE_COLUMNS:
            values = tidy(values)
            is_number = name in _NUMBERS or name == "ts" or name.startswith(("propensities.", "allocation."))
            if is_number or fold(name) in _OUTCOMES:
                values = values.set(values.str.to_lowercase().is_in(MISSING).fill_null(False), None)
            if is_number:
                values = plain_numbers(values, cells.lines, mark)
        columns.append(_from_serial_dates(values) if name == "ts" else values)
    return pl.DataFrame(columns)


def _from_serial_dates(times: pl.Series) -> pl.Series:
    """A spreadsheet writes an unformatted date as days since 1900. As seconds, all would fall on 1 January 1970."""
    if not (times.dtype == pl.String or times.dtype.is_numeric()):
        return times
    days = times.cast(pl.Float64, strict=False)
    if not days.count() or not days.is_between(*_SERIAL_DATES).all():
        return times
    seconds = ((days - _SERIAL_EPOCH) * 86_400).round().cast(pl.Int64)
    return seconds.cast(pl.String).fill_null(times.cast(pl.String))


def _rows(frame: pl.DataFrame) -> Iterator[dict[str, Any]]:
    frame = frame.select(column for column in frame if column.null_count() < frame.height or column.name in _PLACE)
    names = frame.columns
    for row in frame.iter_rows():
        yield {name: value for name, value in zip(names, row, strict=True) if value is not None}


def _event(row: dict[str, Any]) -> dict[str, Any]:
    if str(row.get("type")).lower() == "user":
        row.setdefault("text", "")  # a CSV file cannot tell empty from absent
    for name in list(row):
        value = row[name]
        if name in USAGE_COLUMNS:
            row["usage"] = {**(embedded(row.get("usage")) or {}), name: row.pop(name)}
        elif name == "usage" or name in STATE_COLUMNS:
            row[name] = embedded(value)
        elif name in LIST_COLUMNS and type(value) is str and value[0] != "[":
            row[name] = [item.strip() for item in re.split("[;|,]", value) if item.strip()]
        elif name in OBJECT_COLUMNS and type(value) is list:  # Parquet's map
            row[name] = {pair["key"]: pair["value"] for pair in value}
        elif name == "arguments" and type(value) is dict:  # a struct has the fields of every tool
            row[name] = {key: item for key, item in value.items() if item is not None}
        elif "." in name and (nested := _NESTED.fullmatch(name)):
            _nest(row, nested[1], nested[2], row.pop(name))
    return row


def _nest(row: dict[str, Any], group: str, key: str, value: Any) -> None:
    target = row[group] = found if type(found := embedded(row.get(group))) is dict else {}
    component, dot, arm = key.partition(".")
    if group == "allocation" and dot:
        target.setdefault(component, {})[arm] = value
    else:
        target[key] = embedded(value) if group == "allocation" else value


def _step(row: dict[str, Any], line: int, columns: list[str], written: set[Any], sink: Sink) -> None:
    row = _event(row)
    # An empty cell is a step with no problem, present or named.
    empty = {name: [] for name in ("truth", "diagnosed") if name in columns}
    if "rationale" in row:
        empty.pop("diagnosed", None)
    session = {"session_id": row["session_id"]}
    sink.native({"event_id": f"step {row.get('step')}", **empty, **row, "type": "step"}, line)
    if "model" in row:
        row["components"] = {"model": row["model"], **(embedded(row.get("components")) or {})}
    for kind in ("session", "verdict"):
        fields = {name: row[name] for name in NATIVE_COLUMNS[kind] if name in row}
        if fields and (key := (kind, row["session_id"], *fields)) not in written:
            written.add(key)
            sink.native({"type": kind, **session, **fields}, line)


def _with_outcomes(frame: pl.DataFrame, headings: dict[str, str]) -> pl.DataFrame:
    """Spell `feedback` and `passed` as the native log does. Ratings are left for the config to cut."""
    if "feedback" not in frame.columns and "value" in frame.columns and "name" not in frame.columns:
        words = frame["value"].cast(pl.String).str.to_lowercase()
        if words.is_in([word for word in (*APPROVE, *DISAPPROVE) if word not in _RESULTS]).any():
            frame = frame.rename({"value": "feedback"})
    for name, spellings in (("feedback", _PRESSES), ("passed", _RESULTS)):
        if name in frame.columns:
            words = frame[name].cast(pl.String).str.normalize("NFKC").str.to_lowercase()
            if name == "feedback" and (words.cast(pl.Float64, strict=False) > 1).any():
                frame = frame.rename({name: headings.get(name, "value") + " "})  # the space keeps it from being a thumb
            else:
                frame = frame.with_columns(words.replace(spellings))
    return frame


def _joined(row: dict[str, Any], line: int, amounts: dict[str, float | None], sink: Sink) -> None:
    place = {name: row.pop(name) for name in _PLACE if name in row}
    events = []
    if (trace_id := row.pop("trace_id", None)) is not None and row.get("feedback") in ("approve", "disapprove"):
        row["tautrace.feedback"] = row.pop("feedback")  # the mapping moves it to that trace's turn
    if "feedback" in row:
        events.append({"type": "feedback", "value": row.pop("feedback")})
    if "passed" in row or "final_state" in row or ("error" in row and "name" not in row):
        events.append(
            _event({"type": "verdict", **{name: row.pop(name) for name in NATIVE_COLUMNS["verdict"] if name in row}})
        )
    for number, event in enumerate(events):
        # One `seq` is one event.
        sink.native({**place, **event, **({"seq": None} if number else {})}, line)
    scores = []
    if "name" in row and not row.keys().isdisjoint(("value", "score")):
        scores.append({name: row.pop(name) for name in NATIVE_COLUMNS["score"] if name in row})
    cells = {fold(column): column for column in row} if amounts else {}
    for name, amount in amounts.items():
        written = row.pop(cells.get(fold(name), ""), amount)
        if amount is not None:
            if not (is_number := math.isfinite(amount)):
                sink.reject(line, f'the cell of "{name}" is not a number; write a plain number, or leave it empty')
            cell = {"value": str(written)[:MAX_VALUE_CHARACTERS], "score": amount if is_number else None}
            scores.append({"name": name, "source": COLUMN, **cell})
    for column, value in row.items():
        if (name := kept_name(column.strip())) and len(str(value)) <= MAX_VALUE_CHARACTERS:
            scores.append({"name": name, "value": value, "source": COLUMN})
    if not (events or scores):  # so that a row whose cells were cleared replaces what it said before
        sink.alias(place["session_id"], place["session_id"])
    for score in scores:
        sink.score(place["session_id"], ts=place.get("ts"), call_id=trace_id, **score)


READER = Reader("table", recognise, read, document=True)
