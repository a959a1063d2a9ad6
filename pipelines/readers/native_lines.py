"""Lines of the native log into checked events, a block at a time. Only a bad line is ever looked at alone."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ...signals.schema import (
    CHOICES,
    COMMON_COLUMNS,
    EVENT_SCHEMA,
    LIST_COLUMNS,
    NATIVE_COLUMNS,
    OBJECT_COLUMNS,
    REQUIRED,
    STATE_COLUMNS,
    TIMESTAMP,
    USAGE_COLUMNS,
    Holds,
    conform,
    holding,
)
from ..io.errors import QUOTE, ReadError
from ..io.sql import arrow_query, query
from ..io.text import MAX_NESTING, parse_json, to_json
from ..io.times import parse_timestamps
from ..io.truth import TRUTH

REJECT_SCHEMA = pl.Schema({"file_id": pl.Int64, "line": pl.Int64, "reason": pl.String, "text": pl.String})
REJECT_TEXT_CHARS = 2000

_RARE_TYPES = ("session", "score", "verdict", "step")
_FREQUENT = {name for kind, names in NATIVE_COLUMNS.items() if kind not in _RARE_TYPES for name in names} - set(
    USAGE_COLUMNS
)
_RARE = {name for kind in _RARE_TYPES for name in NATIVE_COLUMNS[kind]} - _FREQUENT

_NEVER_NEGATIVE = ("cost_usd", *USAGE_COLUMNS)
_IDS = (*holding(Holds.ID), "model")
_NO_VALUE = ["", "NaN", "nan", "null", "None"]
_TYPE = pl.col("type")


@dataclass(frozen=True)
class Lines:
    """Whole lines of a file, from line `first` on. Only a file's last may lack its newline."""

    first: int
    data: bytes
    ends: np.ndarray  # the place after each newline

    @classmethod
    def of(cls, first: int, data: bytes) -> "Lines":
        return cls(first, data, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1)


def _parse_sql(shape: dict[str, Any], selection: str, *, forgiving: bool = True) -> str:
    event = f"from_json(text, '{json.dumps(shape)}')"
    return f"select {selection} from (select {f'try({event})' if forgiving else event} as event from rows)"


# Every field is first read as text, so that a value of the wrong kind is seen and named instead of becoming null.
_FREQUENT_SHAPE = {
    **dict.fromkeys([*COMMON_COLUMNS, *sorted(_FREQUENT)], "VARCHAR"),
    "usage": dict.fromkeys(USAGE_COLUMNS, "VARCHAR"),
}
_STRICT_SQL, _FORGIVING_SQL = (_parse_sql(_FREQUENT_SHAPE, "event", forgiving=forgiving) for forgiving in (False, True))
_NAME_OF = "if(item like '{%', coalesce(item ->> 'name', item ->> '$.function.name'), item ->> '$')"
_RARE_SQL = _parse_sql(
    {name: "JSON" if name in STATE_COLUMNS else "VARCHAR" for name in sorted(_RARE)},
    ", ".join(
        [f"event.{name}::VARCHAR as {name}" for name in sorted(_RARE)]
        + [
            f"""list_transform(try(from_json(event.{name}, '["JSON"]')), lambda item: {_NAME_OF}) as {name}_parsed"""
            for name in LIST_COLUMNS
        ]
        + [f"try(json_type(event.{name})) = 'OBJECT' as {name}_parsed" for name in OBJECT_COLUMNS]
    ),
)


def decode_blocks(blocks: Sequence[tuple[int, Lines]]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Events and rejects from (file id, whole lines)."""
    texts, file_ids, numbers, rejects = [], [], [], []
    for file_id, block in blocks:
        first, (lines, undecodable) = block.first, _split(block)
        texts.append(lines)
        file_ids.append(np.full(len(lines), file_id))
        numbers.append(np.arange(first, first + len(lines)))
        rejects += [(file_id, first + row, reason, text) for row, reason, text in undecodable]
    origin = pl.DataFrame({"file_id": np.concatenate(file_ids), "position": np.concatenate(numbers)})
    events, bad = _decode(pa.chunked_array(texts), origin.with_columns(format=pl.lit("native")))
    return events, pl.concat([pl.DataFrame(rejects, REJECT_SCHEMA, orient="row"), bad])


def decode_texts(rows: Sequence[tuple[int, str, int, str]]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Events and rejects from (file id, format, line number, JSON)."""
    file_ids, formats, numbers, texts = zip(*rows, strict=True)
    origin = pl.DataFrame({"file_id": file_ids, "position": numbers, "format": formats})
    return _decode(pa.chunked_array([pa.array(texts, pa.large_string())]), origin)


def _split(block: Lines) -> tuple[pa.Array, list[tuple[int, str, str]]]:
    """The lines as a view of the block; those that are not UTF-8 are blanked and reported."""
    data = block.data
    offsets = np.concatenate([[0], block.ends, [] if data.endswith(b"\n") else [len(data)]]).astype(np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    lines = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
    try:
        return lines.cast(pa.large_string()), []
    except pa.ArrowInvalid:
        pass
    texts, undecodable = [], []
    for row, line in enumerate(lines.to_pylist()):
        try:
            texts.append(line.decode())
        except UnicodeDecodeError:
            texts.append("")
            undecodable.append((row, str(_reparse(line)), line[:REJECT_TEXT_CHARS].decode(errors="replace")))
    return pa.array(texts, pa.large_string()), undecodable


def _decode(texts: pa.ChunkedArray, origin: pl.DataFrame, *, mend: bool = True) -> tuple[pl.DataFrame, pl.DataFrame]:
    fields = _frequent_fields(texts).with_columns(_normal_type())
    fields = _with_rare_fields(fields, texts).hstack(origin)
    events = _convert(fields)
    problems = events["problem"].clone()
    events = conform(_keep_unknown_whole(events, texts))

    mended_rows, mended_texts, rejects = [], [], []
    doubtful = (problems.is_not_null() | _may_nest_too_deeply(fields)).arg_true()
    if doubtful.is_empty():
        return events, pl.DataFrame(schema=REJECT_SCHEMA)
    keep = problems.is_null().to_numpy().copy()
    lines = _take(texts, doubtful).to_pylist()
    details = origin.with_columns(problem=problems, parsed=fields["type"].is_not_null())[doubtful]
    for row, line, detail in zip(doubtful, lines, details.iter_rows(named=True), strict=True):
        if not line.strip():
            continue
        value = _reparse(line)
        if mend and isinstance(value, dict) and not detail["parsed"]:
            mended_rows.append(row)  # Python's parser forgives more, such as half an emoji
            mended_texts.append(to_json(value))
        elif reason := (detail["problem"] if isinstance(value, dict) else str(value)):
            keep[row] = False
            rejects.append((detail["file_id"], detail["position"], reason, line.rstrip()[:REJECT_TEXT_CHARS]))
    events, bad = events.filter(keep), pl.DataFrame(rejects, REJECT_SCHEMA, orient="row")
    if not mended_rows:
        return events, bad
    mended = pa.chunked_array([pa.array(mended_texts, pa.large_string())])
    more_events, more_bad = _decode(mended, origin[mended_rows], mend=False)
    return pl.concat([events, more_events]), pl.concat([bad, more_bad])


def _frequent_fields(texts: pa.ChunkedArray) -> pl.DataFrame:
    """All null for a line that is not JSON. Allowing for such a line is slower, so it is done only once one is met."""
    import duckdb

    try:
        fields = arrow_query(_STRICT_SQL, pa.table({"text": texts}))
    except duckdb.InvalidInputException:
        fields = arrow_query(_FORGIVING_SQL, pa.table({"text": texts}))
    fields = fields.flatten().flatten()  # DuckDB's `unnest` would copy every column
    fields = fields.rename_columns([name.rpartition(".")[2] for name in fields.column_names])
    logged = [name for name in fields.column_names if name == "type" or fields[name].null_count < len(texts)]
    absent = [pl.lit(None, pl.String).alias(name) for name in fields.column_names if name not in logged]
    return pl.DataFrame(fields.select(logged)).rechunk().with_columns(absent)


def _reparse(line: str | bytes) -> dict[str, Any] | ReadError:
    try:
        value = parse_json(line)
    except ReadError as error:
        return error
    return value if isinstance(value, dict) else ReadError("not a JSON object")


def _take(texts: pa.ChunkedArray, rows: pl.Series) -> pa.ChunkedArray:
    """Chunk by chunk, as Arrow's own `take` would first copy them all into one."""
    starts = np.cumsum([0, *map(len, texts.chunks)])
    cuts = np.searchsorted(rows.to_numpy(), starts)
    places = (rows - starts[np.repeat(np.arange(texts.num_chunks), np.diff(cuts))]).to_arrow()
    taken = [chunk.take(places[cuts[at] : cuts[at + 1]]) for at, chunk in enumerate(texts.chunks)]
    return pa.chunked_array([pa.concat_arrays(taken)])


def _with_rare_fields(fields: pl.DataFrame, texts: pa.ChunkedArray) -> pl.DataFrame:
    """Headers, verdicts and steps have many fields and few lines, so they are parsed apart."""
    is_rare = fields["type"].is_in(_RARE_TYPES).fill_null(False)
    rare = query(_RARE_SQL, pa.table({"text": _take(texts, is_rare.arg_true())})).rechunk()
    place = (is_rare.cum_sum().cast(pl.Int64) - 1).set(~is_rare, None)
    absent = [pl.lit(None, column.dtype).alias(column.name) for column in rare if column.null_count() == rare.height]
    present = [column.gather(place) for column in rare if column.null_count() < rare.height]
    return fields.hstack(present).with_columns(absent)


def _keep_unknown_whole(events: pl.DataFrame, texts: pa.ChunkedArray) -> pl.DataFrame:
    unknown = (~events["type"].is_in(list(NATIVE_COLUMNS))).fill_null(False).arg_true()
    if unknown.is_empty():
        return events
    return events.with_columns(
        type=events["type"].clone().scatter(unknown, "unknown:" + events["type"].gather(unknown)),
        text=events["text"].clone().scatter(unknown, pl.Series(_take(texts, unknown)).str.strip_chars()),
    )


def _may_nest_too_deeply(fields: pl.DataFrame) -> pl.Series:
    doubtful = pl.repeat(False, fields.height, eager=True)
    for name in {"arguments", *STATE_COLUMNS} & set(fields.columns):
        long = (fields[name].str.len_bytes() > 2 * MAX_NESTING).fill_null(False).arg_true()
        brackets = fields[name].gather(long).str.count_matches(r"[\[{]")
        doubtful = doubtful.scatter(long.filter(brackets > MAX_NESTING), True)
    return doubtful


def _normal_type() -> pl.Expr:
    return _TYPE.map_batches(_lower_if_needed, return_dtype=pl.String)


def _lower_if_needed(types: pl.Series) -> pl.Series:
    return types if types.is_in(list(NATIVE_COLUMNS)).all() else types.str.strip_chars().str.to_lowercase()


def _convert(fields: pl.DataFrame) -> pl.DataFrame:
    """Typed events from fields held as text, with a `problem` on each line that cannot be taken."""
    kinds = fields["type"].cast(pl.Enum(list(NATIVE_COLUMNS)), strict=False)
    is_kind = {kind: (kinds == kind).fill_null(False) for kind in NATIVE_COLUMNS}
    problems = _Problems(fields.height)
    problems.add(fields["type"].fill_null("") == "", "`type` is missing")
    problems.add(fields["session_id"].fill_null("") == "", "`session_id` is missing")

    columns = {name: fields[name] for name in ("type", "session_id", "file_id", "position", "format")}
    for name in EVENT_SCHEMA:
        if name in columns or name not in fields.columns:
            continue
        text = fields[name]
        if name not in COMMON_COLUMNS and text.null_count() < len(text):
            # A field on another type of event is the logger's own, and means nothing here.
            owners = [is_kind[kind] for kind, names in NATIVE_COLUMNS.items() if name in names]
            text = _only_where(text, pl.select(pl.any_horizontal(owners)).to_series())
        if text.null_count() < len(text):
            columns[name] = _convert_field(text, fields, problems)
        elif name in REQUIRED.values():
            columns[name] = text.cast(EVENT_SCHEMA[name])

    for kind, name in REQUIRED.items():
        problems.add(is_kind[kind] & columns[name].is_null(), f"a `{kind}` event needs `{name}`")
        if kind in CHOICES and is_kind[kind].any():
            text = columns[name]
            columns[name] = text.str.strip_chars().str.to_lowercase().zip_with(is_kind[kind], text)
            wrong = is_kind[kind] & ~columns[name].is_in(CHOICES[kind])
            problems.add(wrong, f"`{name}` must be one of {', '.join(CHOICES[kind])}", text)
    return pl.DataFrame({**columns, "problem": problems.first})


class _Problems:
    def __init__(self, height: int) -> None:
        self.first = pl.repeat(None, height, dtype=pl.String, eager=True)

    def add(self, wrong: pl.Series, message: str, values: pl.Series | None = None) -> None:
        if not wrong.any():
            return
        rows = (wrong & self.first.is_null()).fill_null(False).arg_true()
        said = message if values is None else f"{message}{QUOTE}, not `" + values.gather(rows).str.head(60) + "`"
        self.first = self.first.scatter(rows, said)


def _only_where(text: pl.Series, keep: pl.Series) -> pl.Series:
    stray = text.is_not_null() & ~keep
    return text.set(stray, None) if stray.any() else text


def _convert_field(text: pl.Series, fields: pl.DataFrame, problems: _Problems) -> pl.Series:
    name, dtype = text.name, EVENT_SCHEMA[text.name]
    if name in OBJECT_COLUMNS:
        value, expected = _only_where(text, fields[f"{name}_parsed"].fill_null(False)), "an object"
    elif name in LIST_COLUMNS:
        value, expected = _only_where(fields[f"{name}_parsed"].list.drop_nulls(), text.is_not_null()), "a list"
    elif dtype == pl.String:
        return _only_where(text, (text != "").fill_null(False)) if name in _IDS else text
    elif dtype == TIMESTAMP:
        value, expected = parse_timestamps(text), "an unambiguous time, such as 2026-05-04T09:00:00Z"
    elif dtype == pl.Boolean:
        value, expected = _boolean(text), "true or false"
    else:
        value, expected = _number(text, dtype), "a whole number" if dtype == pl.Int64 else "a number"
    if value.null_count() > text.null_count():
        problems.add(value.is_null() & ~text.str.strip_chars().is_in(_NO_VALUE), f"`{name}` must be {expected}", text)
    if name in _NEVER_NEGATIVE:
        problems.add(value < 0, f"`{name}` must be zero or more", text)
    return value


def _boolean(text: pl.Series) -> pl.Series:
    value = text == "true"
    if (value | (text == "false")).all():
        return value
    value = text.str.strip_chars().str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)
    if text.name == "error":  # some loggers put the error's message here
        return value.set(value.is_null() & ~text.is_in(_NO_VALUE).fill_null(True), True)
    return value


def _number(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    value = text.cast(dtype, strict=False)
    if value.null_count() > text.null_count():
        number = text.str.strip_chars().cast(pl.Float64, strict=False)
        if dtype == pl.Int64:
            number = _only_where(number, (number == number.round()).fill_null(False))
        value = value.fill_null(number.cast(dtype, strict=False))
    return value if dtype == pl.Int64 else _only_where(value, value.is_finite().fill_null(False))
