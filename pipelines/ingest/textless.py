"""Events without log text, for a store that keeps none and for an app that shows none.

This goes by what may stay, so a new field or annotation is dropped until it is declared.
"""

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

import polars as pl
import xxhash

from ...signals.builtin.hallucination import hide_false_names
from ...signals.schema import CHOICES, EVENT_TYPES, FIELDS, NAMES, Holds
from ..config import Config
from ..io.truth import APPROVE, DISAPPROVE
from ..readers.attribute_names import PROMPT, TAGS, plain_name
from .mask import digest

_KEPT = (Holds.ID, Holds.ARM, Holds.CONTEXT, Holds.NUMBER, Holds.WORD)
# Annotations are numbers, flags and enums. These are strings, but never the log's.
_OWN_WORDS = ("rationale_names", "label")
_TOOL_EVENTS, _TOOL_LISTS = ("tool_call", "tool_result"), ("tools", "write_tools")
# One word, such as an id, a version or a number; or what already stands for something else.
_NAME = re.compile(r"[A-Za-z0-9_.:/+|-]{0,80}|\[[a-z]+-[0-9a-f]{12}\]")
_CONVENTION = re.compile(r"(tautrace|components|propensities|allocation)\.")
_LABEL_CHARS = 80
_DEEPEST = 8
_MARK, _COMPARED_CHARS = "text_mark", 200


def without_text(events: pl.DataFrame, config: Config) -> pl.DataFrame:
    """A label stays if it is one word, a tool's name or known to the config; else a digest stands for it."""
    labels = _Labels(config)
    is_tool = events["type"].is_in(_TOOL_EVENTS)
    columns = []
    for column in events.iter_columns():
        name, holds = column.name, FIELDS[column.name].holds if column.name in FIELDS else None
        if column.null_count() == len(column):
            continue
        if name == "type":
            column = _each(column, labels.event_type)
        elif name == "reason":
            column = _each(column, lambda word: word if word in CHOICES["end"] else labels.label(word))
        elif name == "attributes":
            column = _each(column, labels.attributes)
        elif name in _TOOL_LISTS:
            column = _replaced(column, _tool_names)
        elif name == "name":
            tools = _replaced(column.set(~is_tool, None), _tool_names)
            column = tools.zip_with(is_tool, _each(column.set(is_tool, None), labels.label))
        elif name == "value":
            is_mapped = events["name"].str.to_lowercase().is_in(list(labels.mapped)).fill_null(False)
            column = column.str.head(_LABEL_CHARS).zip_with(is_mapped, _each(column, labels.label))
        elif holds is Holds.LABEL:
            column = _each(column, labels.label)
        elif holds not in _KEPT and name not in _OWN_WORDS and can_hold_text(column.dtype):
            column = column.clear(len(column))
        columns.append(column)
    return events.with_columns(columns)


def with_marks(events: pl.DataFrame) -> pl.DataFrame:
    """Two bytes for each message: enough to see that two arms were asked alike, and too little to recover a text."""
    starts = events["text"].str.head(_COMPARED_CHARS).set(~events["type"].is_in(["user", "assistant"]), None)
    distinct = starts.drop_nulls().unique()
    marks = pl.Series([xxhash.xxh3_64_intdigest(text.encode()) & 0xFFFF for text in distinct], dtype=pl.UInt16)
    return events.with_columns(starts.replace_strict(distinct, marks, default=None).cast(pl.UInt16).alias(_MARK))


def with_comparable_text(batch: pl.LazyFrame) -> pl.LazyFrame:
    """`text` is cut to its start; where no text is kept, its mark stands in."""
    if _MARK in batch.collect_schema():
        return batch.with_columns(text=pl.col(_MARK).cast(pl.String))
    return batch.with_columns(pl.col("^text$").str.head(_COMPARED_CHARS))


def stand_in(label: str) -> str:
    return f"[text-{digest(label.strip().lower())}]"


def can_hold_text(dtype: Any) -> bool:
    if isinstance(dtype, pl.List | pl.Array):
        return can_hold_text(dtype.inner)
    if isinstance(dtype, pl.Struct):
        return any(can_hold_text(field.dtype) for field in dtype.fields)
    return not (dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean or isinstance(dtype, pl.Enum))


def _replaced(column: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    old = (column.explode(empty_as_null=True) if column.dtype == NAMES else column).drop_nulls().unique()
    if old.is_empty():
        return column
    new = change(old)
    return column.list.eval(pl.element().replace(old, new)) if column.dtype == NAMES else column.replace(old, new)


def _each(column: pl.Series, change: Callable[[str], str]) -> pl.Series:
    return _replaced(column, lambda values: pl.Series(map(change, values), dtype=pl.String))


def _tool_names(names: pl.Series) -> pl.Series:
    return hide_false_names(names, pl.Series(map(digest, names), dtype=pl.String))


class _Labels:
    def __init__(self, config: Config) -> None:
        places = [selector for *_, selectors in config.mapping.entries() for selector in selectors]
        self.mapped = {plain_name(name).lower() for name in config.mapping.columns()}
        self._tags = tuple(selector.tag for selector in places if selector.tag is not None)
        settings = config.model_dump(mode="json", include={"mapping", "signals", "judge"})
        self._known = {*APPROVE, *DISAPPROVE, *(word.lower() for word in _words(settings))}

    def label(self, text: str) -> str:
        return text if _NAME.fullmatch(text.strip()) or text.strip().lower() in self._known else stand_in(text)

    def event_type(self, kind: str) -> str:
        return kind if kind in EVENT_TYPES else "unknown:" + self.label(kind.removeprefix("unknown:"))

    def attributes(self, text: str) -> str:
        try:
            attributes = dict(json.loads(text, strict=False))
        except (ValueError, TypeError, RecursionError):
            return "{}"
        kept = {}
        for key, value in attributes.items():
            name = key.lower()
            # What the mapping reads is an arm, a context, an id or a score.
            is_read = _CONVENTION.match(key) or key == PROMPT or _is_or_under(name, self.mapped)
            kept[key if is_read else self.label(key)] = value if is_read else self._value(value, key == TAGS, 0)
        return json.dumps(kept)

    def _value(self, value: Any, is_tag: bool, depth: int) -> Any:
        if depth > _DEEPEST:
            return None
        if isinstance(value, dict):
            return {self.label(key): self._value(inner, False, depth + 1) for key, inner in value.items()}
        if isinstance(value, list):
            return [self._value(inner, is_tag, depth + 1) for inner in value]
        if not isinstance(value, str):
            return value
        if is_tag and "," in value and not value.startswith("["):
            return ",".join(self._value(tag, True, depth + 1) or "" for tag in value.split(","))
        if is_tag and value.startswith(self._tags):
            return value
        if value.startswith(("{", "[")) and not _NAME.fullmatch(value):
            try:
                return json.dumps(self._value(json.loads(value), is_tag, depth + 1))
            except (ValueError, RecursionError):
                pass
        return self.label(value)


def _is_or_under(name: str, names: Collection[str]) -> bool:
    """An object of odds may be spread over one attribute for each arm."""
    return name in names or any(name.startswith(f"{other}.") for other in names)


def _words(settings: Any) -> Iterator[str]:
    if isinstance(settings, str):
        yield settings
    elif isinstance(settings, dict | list):
        for inner in (*settings, *settings.values()) if isinstance(settings, dict) else settings:
            yield from _words(inner)
