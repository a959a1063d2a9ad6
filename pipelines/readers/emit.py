"""Small steps that most readers of harness logs share."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any

import msgspec
import xxhash

from .base import SHAPE_ERRORS, ReadError, describe
from .sink import Sink, Tokens
from .source import Source

_canonical = msgspec.json.Encoder(order="sorted").encode
_ATTRIBUTE_CHARS = 200
_FIRST_RECORDS = 50
EMPTY: dict[str, Any] = {}


class Run:
    """A session that one document holds whole, so that its events can be numbered."""

    def __init__(self, sink: Sink, session_id: str) -> None:
        self.sink = sink
        self.id = session_id
        self.seq = count().__next__

    def close(self, reason: str | None, ts: Any = None) -> None:
        """An unknown ending still takes its place, so that copies of a run number their events alike."""
        seq = self.seq()
        if reason:
            self.sink.end(self.id, reason, seq=seq, ts=ts)


def digest(*parts: Any) -> str:
    """The same for the same JSON values, however their file is named or laid out."""
    return xxhash.xxh3_64_hexdigest(_canonical(parts))


def last_event(sink: Sink) -> dict[str, Any]:
    """The fields of the event just emitted, for what a later line of the same file adds to it."""
    return sink.buffer.rows[-1][2]


def withdraw(sink: Sink, events: list[dict[str, Any]]) -> None:
    """Take back events of the current file, as `last_event` gave them, which the rest of it proved wrong."""
    unwanted, rows, kept = set(map(id, events)), sink.buffer.rows, []
    start = sink.buffer.files[-1][0]
    while unwanted and len(rows) > start:
        row = rows.pop()
        if id(row[2]) in unwanted:
            unwanted.remove(id(row[2]))
        else:
            kept.append(row)
    rows += reversed(kept)


def first_records(source: Source) -> list[Any]:
    """The first lines of a file, or the first items where its lines were saved as one array."""
    values = source.peek()
    return values[0][:_FIRST_RECORDS] if values and type(values[0]) is list else values


def all_records(source: Source, sink: Sink) -> Iterator[tuple[int, Any]]:
    """As `first_records`, for the whole file, with each one's line."""
    for line, value in source.records(sink):
        if type(value) is list:
            yield from ((line, item) for item in value)
        else:
            yield line, value


def unknown_role(role: Any) -> ReadError:
    return ReadError(f"{str(role)[:40]!r} is not a role in this format")


def read_each(sink: Sink, items: Iterable[Any], noun: str, read: Callable[[Any], None]) -> None:
    """Read each item of a document whole or not at all, so that a bad one does not cost the rest."""
    rows = sink.buffer.rows
    for number, item in enumerate(items, 1):
        start = len(rows)
        try:
            read(item)
        except SHAPE_ERRORS as error:
            del rows[start:]
            sink.reject(None, f"{noun} {number}: {describe(error)}")


def mapping(value: Any) -> dict[str, Any]:
    return value if type(value) is dict else EMPTY


def dig(value: Any, *keys: str) -> Any:
    """The value under nested keys, or None."""
    for key in keys:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value


def number(value: Any) -> float | None:
    if value is None or type(value) is int:
        return value
    try:
        parsed = float(value)
    except (TypeError, ValueError):
        return None
    return parsed if math.isfinite(parsed) else None


def identifier(value: Any) -> str:
    """Task 12 is the same task after a tool has rewritten it as 12.0."""
    return str(int(value) if type(value) is float and value.is_integer() else value)


def is_true(value: Any) -> bool:
    return value is True or (bool(value) and str(value).lower() in ("true", "1", "yes"))


def text_of(content: Any) -> str | None:
    """The words of a message, given as a string or as a list of blocks."""
    if content is None or type(content) is str:
        return content
    if type(content) is not list:
        return _canonical(content).decode()
    texts = (block.get("text") if type(block) is dict else block for block in content)
    return "\n".join(text for text in texts if type(text) is str)


def split_tokens(prompt: Any, cached: Any, written: Any, output: Any, cost: Any = None) -> Tokens:
    """Tokens from a log whose prompt count includes the cache. A count too small to include it never did."""
    if type(prompt) is not int or type(cached) is not int or written:
        prompt, cached, written = number(prompt), number(cached), number(written)
    if prompt and cached and cached <= prompt:
        prompt -= cached
    if prompt and written and written <= prompt:
        prompt -= written
    return {
        "input_tokens": prompt,
        "cache_read_tokens": cached,
        "cache_write_tokens": written,
        "output_tokens": output,
        "cost_usd": (cost and number(cost)) or None,  # harnesses write 0 for a model that they cannot price
    }


def chat_tokens(usage: Any, cost: Any = None) -> Tokens:
    """Tokens from the `usage` of an OpenAI-style reply, in its chat or its responses form."""
    usage = mapping(usage)
    details = mapping(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    return split_tokens(
        usage.get("prompt_tokens", usage.get("input_tokens")),
        details.get("cached_tokens", usage.get("cache_read_input_tokens")),
        usage.get("cache_creation_input_tokens", details.get("cache_write_tokens")),
        usage.get("completion_tokens", usage.get("output_tokens")),
        cost or usage.get("cost"),
    )


def known(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None and value != ""}


def short_values(values: Any, prefix: str = "") -> dict[str, Any]:
    """The plain, short values of an object, for `attributes`. Whatever is named like a secret stays out."""
    return {
        prefix + key: value
        for key, value in mapping(values).items()
        if (isinstance(value, int | float) or (type(value) is str and 0 < len(value) <= _ATTRIBUTE_CHARS))
        and not key.lower().endswith(("key", "token", "secret", "password", "key_id"))
    }
