"""Recognising a session whose id is a digest of its content, once that content has grown or been corrected.

Such a session leaves a trail: two bytes for each message and call. That is too little to confirm a guessed text, and
enough to tell another run of the same task from the same run saved again.
"""

from array import array
from collections import defaultdict
from collections.abc import Mapping
from itertools import islice

import polars as pl
import xxhash

from ...signals.schema import NATIVE_FORMATS
from ..store.state import TRAIL_SCHEMA
from .forgetting import id_digest

_MADE_UP_ID = r"(^|-)[0-9a-f]{16}(-\d+)?$"
_AGREEMENT = 2 / 3
_TELLING_MARKS = 4
_MOST_COMPARED = 32


def trails_of(events: pl.DataFrame) -> pl.DataFrame:
    is_read = ~events["format"].is_in(NATIVE_FORMATS)
    if not is_read.any():
        return TRAIL_SCHEMA.to_frame()
    has_words = pl.col("type").is_in(["user", "assistant"]) & (pl.col("text") != "")
    said = (
        events.select("session_id", "file_id", "type", "ts", "text", "call_id", "arguments")
        .filter(is_read & events["session_id"].str.contains(_MADE_UP_ID), has_words | (pl.col("type") == "tool_call"))
        .select(
            "session_id",
            "file_id",
            pl.concat_str(pl.col("ts").to_physical(), "text", "call_id", "arguments", ignore_nulls=True),
        )
    )
    marks: dict[tuple[str, int], array[int]] = defaultdict(lambda: array("H"))
    for session_id, file_id, text in said.iter_rows():
        marks[session_id, file_id].append(xxhash.xxh3_64_intdigest(text.encode()) & 0xFFFF)
    rows = [(id_digest(session_id), file_id, trail.tobytes()) for (session_id, file_id), trail in marks.items()]
    return pl.DataFrame(rows, TRAIL_SCHEMA, orient="row")


def earlier_selves(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> dict[str, str]:
    """From the name of each session that vanished from a file to that of the one which it has become."""
    vanished = {name: array("H", trail) for name, trail in old.items() if name not in new}
    appeared = {name: array("H", trail) for name, trail in new.items() if name not in old}
    possible = min(len(vanished), len(appeared))
    sharing: dict[bytes, dict[str, None]] = defaultdict(dict)
    for name in appeared:
        for key in _keys(new[name]):
            sharing[key][name] = None
    found: dict[str, str] = {}
    short: dict[str, str] = {}
    # Those that are unchanged choose first, and then the longest, as a short one resembles many.
    for name in sorted(vanished, key=lambda name: (old[name] not in sharing, -len(old[name]), name)):
        others = {other for key in _keys(old[name]) for other in islice(sharing.get(key, ()), _MOST_COMPARED)}
        ranked = ((*_agreement(vanished[name], appeared[other]), other) for other in others)
        share, shared, other = max(ranked, default=(0, 0, ""))
        if share > _AGREEMENT:
            (found if shared >= _TELLING_MARKS else short)[name] = other
            for key in _keys(new[other]):
                del sharing[key][other]
    # Two arms may give the same short answer, but not to most of a file.
    return found | short if 2 * (len(found) + len(short)) > possible else found


def _keys(trail: bytes) -> set[bytes]:
    """Only sessions that open with the same message are compared. The longer keys find the likeliest of many."""
    return {trail[:2], trail[:4], trail[: 2 * _TELLING_MARKS], trail}


def _agreement(one: "array[int]", other: "array[int]") -> tuple[float, int]:
    shared = sum(map(int.__eq__, one, other))
    return shared / min(len(one), len(other)), shared
