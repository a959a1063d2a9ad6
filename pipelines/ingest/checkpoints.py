"""Dropping the shorter copies of a session that was saved again and again, each time to a file of its own.

A copy whose bytes begin a longer one is never read. These are the others, such as a JSON document that grew.
"""

import polars as pl

from ...signals.schema import NATIVE_FORMATS, TRANSCRIPT_TYPES
from ..store.batches import SUMMED_UP, scan_batch
from ..store.folder import StoreFolder
from ..store.frames import with_null_columns
from ..store.state import State
from .rewrite import drop_events

_PAIR = ["session_id", "file_id"]
_IDENTITY = pl.Schema({"type": pl.String, "seq": pl.Int64, "event_id": pl.String})
_JUDGEMENTS = ("feedback", "verdict", "score")


def drop_shorter_copies(folder: StoreFolder, state: State, touched: pl.Series) -> None:
    """A copy goes if the longest has every event of its transcript, and it holds no judgement of its own."""
    # Copies of a native log that disagree are reported, so all of them are needed.
    files = state.ledger.to_table().filter(~pl.col("format").is_in(NATIVE_FORMATS), ~pl.col("contained"))
    held = state.index.join(files.select("file_id", "format", "arms", "digest").unique("file_id"), on="file_id")
    held = held.filter(pl.col("session_id").is_in(touched.implode())).filter(pl.col("session_id").is_duplicated())
    if held.is_empty():
        return
    alike = ("session_id", "format", "arms", "ts", "seq")
    pieces = held.group_by(*_PAIR, "format", "arms", "digest").agg(*SUMMED_UP).filter("has_body")
    longest = pieces.sort("rows", "file_id").unique(alike, keep="last")
    copies = pieces.join(longest, on=alike, nulls_equal=True, suffix="_longest").filter(
        pl.col("file_id") != pl.col("file_id_longest"),
        (pl.col("rows") < pl.col("rows_longest")) | (pl.col("digest") == pl.col("digest_longest")),
    )
    if copies.is_empty():
        return
    copies = copies.select(*_PAIR, "file_id_longest")
    wholes = copies.select("session_id", file_id="file_id_longest").unique()
    kept = pl.concat(_events(folder, held, wholes)).rename({"file_id": "file_id_longest"})
    needed = [
        events.join(copies, on=_PAIR)
        .join(kept.filter(pl.col("identity").is_not_null()), on=kept.columns, how="anti")
        .select(_PAIR)
        for events in _events(folder, held, copies)
    ]
    drop_events(folder, state, copies.join(pl.concat(needed), on=_PAIR, how="anti").select(_PAIR))


def _events(folder: StoreFolder, held: pl.DataFrame, pieces: pl.DataFrame) -> list[pl.DataFrame]:
    """For each batch, an `identity` for each event of the transcripts, and null for each judgement."""
    found = []
    for (batch,), members in held.join(pieces, on=_PAIR, how="semi").group_by("batch"):
        scan = scan_batch(folder, str(batch)).filter(pl.col("type").is_in([*TRANSCRIPT_TYPES, *_JUDGEMENTS]))
        scan = scan.select(name for name in (*_PAIR, *_IDENTITY) if name in scan.collect_schema())
        events = with_null_columns(scan.collect().join(members, on=_PAIR, how="semi"), _IDENTITY)
        identity = pl.when(~pl.col("type").is_in(_JUDGEMENTS)).then(pl.struct(_IDENTITY.names()).hash())
        found.append(events.select(*_PAIR, identity=identity))
    return found
