"""From everything stored about some sessions to one copy of each event. Content decides, never arrival."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from ...signals.schema import NATIVE_FORMATS, TRANSCRIPT_TYPES
from ..readers.identity import CONTENT_ID_PREFIX, content_of

_IS_NATIVE = pl.col("format").is_in(NATIVE_FORMATS)
_IS_TRANSCRIPT = pl.col("type").is_in(TRANSCRIPT_TYPES)
_JUDGEMENTS = ("feedback", "verdict", "score")


@dataclass(frozen=True)
class Settled:
    events: pl.DataFrame
    conflicts: pl.Series  # the session of each native event whose copies disagreed


def drop_replaced(events: pl.DataFrame, lineages: Mapping[int, int]) -> pl.DataFrame:
    """Of the versions of a file that format 1 stored side by side, the newest that mentions a session speaks for it."""
    if not lineages:
        return events
    file_id, kind = pl.col("file_id"), pl.col("type")
    # A table may be overwritten with the next day's rows, so only what can be corrected is replaced, type by type.
    is_table = pl.col("format") == "table"
    newest = file_id.max().over("session_id", file_id.replace(dict(lineages)), pl.when(is_table).then(kind))
    return events.filter((file_id == newest) | (is_table & ~kind.is_in([*_JUDGEMENTS, "session"])))


def keep_one_format(events: pl.DataFrame) -> pl.DataFrame:
    """A run logged in two formats is kept whole from one. The other still gives the judgements that this one lacks."""
    if not _mixes_formats(events) or events.select(_IS_NATIVE.all()).item():
        return events
    events = events.with_columns(_kind=pl.when(_IS_NATIVE).then(pl.lit("native")).otherwise("format"))
    kind = pl.col("_kind")
    transcripts = (
        events.filter(_IS_TRANSCRIPT)
        .group_by("session_id", "_kind")
        .agg(size=pl.struct("seq", "event_id").n_unique())
        .sort(kind != "atif", kind != "native", -pl.col("size").cast(pl.Int64), kind)
    )
    losers = transcripts.filter(~pl.col("session_id").is_first_distinct()).select("session_id", "_kind", _lost=True)
    kept = pl.col("_lost").is_null()
    return (
        events.join(losers, on=["session_id", "_kind"], how="left", maintain_order="left")
        .filter(kept | (pl.col("type").is_in(_JUDGEMENTS) & ~kept.any().over("session_id", "type")))
        .drop("_kind", "_lost")
    )


def _mixes_formats(events: pl.DataFrame) -> bool:
    return events.height > 0 and events["format"].ne_missing(events["format"][0]).any()


def _keys(events: pl.DataFrame) -> pl.DataFrame:
    """What makes two rows the same event."""
    keys = {"session_id": events["session_id"], "seq": events["seq"]}
    if _mixes_formats(events):
        keys["kind"] = events.select(pl.when(~_IS_NATIVE).then("format")).to_series()
    if events["seq"].has_nulls():
        event_id = events.select(pl.when(pl.col("seq").is_null()).then("event_id")).to_series()
        keys["event_id"] = event_id
        keys["occurrence"] = _occurrence(events, event_id)
    return pl.DataFrame(keys)


def _occurrence(events: pl.DataFrame, event_id: pl.Series) -> pl.Series:
    """Which of the identical events in its file a row is. A line that was read twice is the same occurrence."""
    occurrence = pl.ones(events.height, pl.UInt32, eager=True)
    rows = (event_id.str.starts_with(CONTENT_ID_PREFIX) & event_id.is_duplicated()).fill_null(False).arg_true()
    repeated = events.select("session_id", "file_id", "event_id", "position")[rows]
    ranks = repeated.select(pl.col("position").rank("dense").over("session_id", "file_id", "event_id")).to_series()
    return occurrence.scatter(rows, ranks)


def _is_copied(keys: pl.DataFrame) -> pl.Series:
    # In a batch as it was written, seq rises within each session, which is much cheaper to see than to hash.
    session, seq = pl.col("session_id"), pl.col("seq")
    if not keys["seq"].has_nulls() and keys["session_id"].is_sorted():
        rising = keys.select(((session != session.shift()) | (seq > seq.shift())).all()).item()
        if rising:
            return pl.repeat(False, keys.height, eager=True)
    return keys.is_duplicated()


def sessions_with_copies(events: pl.DataFrame) -> pl.Series:
    return events["session_id"].filter(_is_copied(_keys(events))).unique()


def deduplicate(events: pl.DataFrame) -> Settled:
    keys = _keys(events)
    copied = _is_copied(keys)
    if not copied.any():
        return Settled(events, events["session_id"].clear())
    rows = events.filter(copied)
    copies = rows.select(
        "session_id",
        "file_id",
        "position",
        "ts",
        "output_tokens",
        pl.col("priority").fill_null(0) - pl.col("type").str.starts_with("unknown:").cast(pl.Int8),
        key=keys.filter(copied).to_struct().rank("dense"),
        native=_IS_NATIVE,
        content=content_of(rows, rows.columns),
        # Among equal copies, that of the fullest file, so that a session without times keeps one file's order.
        fullness=events.select(pl.len().over("session_id", "file_id")).to_series().filter(copied),
        row=copied.arg_true(),
    )
    content = pl.col("content")
    ranked = copies.sort(
        ["priority", "output_tokens", "ts", content.str.len_bytes(), content, "fullness", "file_id", "position"],
        descending=[True, True, False, True, True, True, False, False],
        nulls_last=True,
    )
    winners = ranked.filter(pl.col("key").is_first_distinct())["row"]
    disagreeing = copies.filter("native").group_by("key").agg(pl.col("session_id").first(), content.n_unique())
    return Settled(events.filter((~copied).scatter(winners, True)), disagreeing.filter(content > 1)["session_id"])
