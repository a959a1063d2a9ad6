"""Changes to what is already stored: new annotations, compaction and removal. Each writes new files."""

from bisect import bisect
from collections.abc import Iterator
from functools import partial
from itertools import accumulate

import polars as pl

from ..config import Config
from ..io.progress import Progress
from ..io.workers import Workers
from ..store.batches import PART_SCHEMAS, Written, read_batch, read_events, read_parts, write_batch, write_part
from ..store.folder import StoreFolder
from ..store.manifest import Batch
from ..store.state import State
from .storing import is_stale, private_rejects, store_again

SMALL_BATCH_EVENTS = 20_000
SMALL_PART_SESSIONS = 2_000
MOST_SMALL_FILES = 32  # well over the snapshots that are kept, each of which holds on to what was merged since
_LARGEST_SHARE = 1 / 8
_MERGED_EVENTS = 100_000
_MERGED_BYTES = 16 << 20


def refresh(folder: StoreFolder, state: State, config: Config, workers: Workers, progress: Progress) -> None:
    """Bring every batch up to the present annotations and privacy settings."""
    stale = [batch for batch in state.batches if is_stale(batch, config)]
    written = []
    for batch in workers.map(partial(store_again, folder, config=config), stale):
        written.append(batch)
        progress("Annotating stored events", len(written), len(stale))
    state.swap_batches({batch.name for batch in stale}, written)
    state.rejected = private_rejects(state.rejected, config.privacy, folder.salt)


def compact(folder: StoreFolder, state: State) -> None:
    """Merge the small files that frequent runs leave."""
    # Older snapshots keep what is merged, so a large share of the store is never written a second time.
    share = sum(batch.rows for batch in state.batches) * _LARGEST_SHARE
    most_rows = min(SMALL_BATCH_EVENTS, share)
    small = [batch for batch in state.batches if batch.rows < most_rows and batch.size < _MERGED_BYTES / 4]
    if len(small) > MOST_SMALL_FILES:
        small.sort(key=lambda batch: batch.rows)
        del small[bisect(list(accumulate(batch.rows for batch in small)), 2 * share) :]
        for group in _mergeable(small):
            names = [batch.name for batch in group]
            events = read_events(folder, names, None, with_text=True)
            state.swap_batches(set(names), [_write_like(folder, events, group[0])])
    parts = state.scored.group_by("part").len().filter(pl.col("len") < SMALL_PART_SESSIONS)["part"]
    if len(parts) > MOST_SMALL_FILES:
        rewrite_parts(folder, state, parts.to_list())


def _mergeable(batches: list[Batch]) -> Iterator[list[Batch]]:
    groups: dict[tuple[str, int, bool], list[Batch]] = {}
    for batch in batches:
        kind = (batch.annotations, batch.masked, batch.has_text)
        group = groups.setdefault(kind, [])
        group.append(batch)
        if sum(one.rows for one in group) >= _MERGED_EVENTS or sum(one.size for one in group) >= _MERGED_BYTES:
            yield groups.pop(kind)
    yield from (group for group in groups.values() if len(group) > 1)


def _write_like(folder: StoreFolder, events: pl.DataFrame, like: Batch) -> Written:
    return write_batch(folder, events, annotations=like.annotations, masked=like.masked, has_text=like.has_text)


def rewrite_parts(folder: StoreFolder, state: State, parts: list[str]) -> None:
    """Into one part, with only the rows that are still current."""
    is_member = pl.col("part").is_in(parts)
    members = state.scored.select("session_id", "part").filter(is_member)
    if members.height:
        part = write_part(folder, {kind: read_parts(folder, kind, members) for kind in PART_SCHEMAS})
        state.scored = state.scored.with_columns(part=pl.when(is_member).then(pl.lit(part)).otherwise("part"))


def drop_events(
    folder: StoreFolder, state: State, unwanted: pl.DataFrame, new_file_ids: dict[int, int] | None = None
) -> None:
    """Rewrite the batches without the events of these pairs of `session_id` and `file_id`."""
    pair, file_id = ["session_id", "file_id"], pl.col("file_id")
    losses = dict(state.index.join(unwanted, on=pair, how="semi").group_by("batch").agg(pl.col("rows").sum()).rows())
    if new_file_ids:
        losses = dict.fromkeys(state.index.filter(file_id.is_in(list(new_file_ids)))["batch"], 0) | losses
        file_id = file_id.replace(new_file_ids)
    written = []
    for batch in state.batches:
        if losses.get(batch.name, batch.rows) < batch.rows:
            events = read_batch(folder, batch.name).join(unwanted, pair, "anti", maintain_order="left")
            written.append(_write_like(folder, events.with_columns(file_id), batch))
    state.swap_batches(set(losses), written)


def rename_sessions(folder: StoreFolder, state: State, moves: pl.DataFrame) -> None:
    """Give the events of these pairs of `session_id` and `file_id`, all or those at a `position`, their `new_id`."""
    keys = moves.drop("session_id", "new_id").columns

    def moved(table: pl.DataFrame, column: str) -> pl.DataFrame:
        table = table.join(moves.rename({"session_id": column}), [column, *keys], "left", maintain_order="left")
        return table.with_columns(pl.coalesce("new_id", column).alias(column)).drop("new_id")

    names = set(state.index.join(moves, on=["session_id", "file_id"], how="semi")["batch"])
    written = [
        _write_like(folder, moved(read_batch(folder, batch.name), "session_id"), batch)
        for batch in state.batches
        if batch.name in names
    ]
    state.swap_batches(names, written)
    if "position" not in keys:
        is_alias = pl.col("type") == "alias"
        state.links = pl.concat([state.links.filter(~is_alias), moved(state.links.filter(is_alias), "value")])
