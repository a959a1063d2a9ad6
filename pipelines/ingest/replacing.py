"""Adding what was read to the store's state, in place of what it replaces.

A reading goes altogether once a newer one holds all its bytes, whatever ids that gave. Otherwise a session in a
file's new version replaces its earlier self, whole, and the sessions which that version omits stay.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import polars as pl
from msgspec.structs import replace

from ..settings.mapping import MappingSettings
from ..store.batches import SUMMED_UP
from ..store.folder import StoreFolder
from ..store.ledger import LOST, FileRecord, Ledger
from ..store.links import LINK_SCHEMA, logged_id, resolve
from ..store.state import State
from .batching import Ingested, maps_paths
from .checkpoints import drop_shorter_copies
from .clashes import separate_arms
from .forgetting import id_digest
from .known import is_in_place
from .likeness import earlier_selves
from .read_file import Reading
from .restarts import may_restart
from .rewrite import drop_events
from .unchanged import drop_replaced

_REFUSAL = "its earlier reading was kept: its sessions have new ids now, and one may be a session that was forgotten"
_PAIRS = pl.Schema({"file_id": pl.Int64, "successor": pl.Int64, "in_place": pl.Boolean, "kind": pl.String})
_REPLACED = pl.Schema({"session_id": pl.String, "file_id": pl.Int64, "successor": pl.Int64})
_VERSIONS_COMPARED = 8
_IS_ALIAS = pl.col("type") == "alias"


@dataclass(frozen=True)
class TakenIn:
    touched: pl.Series  # the stored ids whose sessions have to be scored again
    omitted: int  # sessions that stay, though the new version of their file lacks them
    relabelled: list[str]  # files whose sessions replace ones that `--set` gave other arms


def take_in(
    folder: StoreFolder, state: State, ingested: Ingested, mapping: MappingSettings, with_new_arms: Collection[int] = ()
) -> TakenIn:
    """`with_new_arms` names the stored readings whose `--set`, or whose mapped path, is no longer what it was."""
    readings, stored = ingested.readings, {record.file_id: record for record in state.ledger.records}
    state.swap_batches(set(), ingested.batches)
    suspects = [may_restart(folder, written.batch.name) for written in ingested.batches]
    state.trails = pl.concat([state.trails, *ingested.trails])
    links = pl.concat([LINK_SCHEMA.to_frame(), *ingested.links])
    # An id that stands for itself only says that the file has the session, as a row whose cells were cleared does.
    is_mention = _IS_ALIAS & (pl.col("session_id") == pl.col("value"))
    mentions, links = links.filter(is_mention).select("session_id", "file_id"), links.filter(~is_mention)
    refused = _may_bring_back_forgotten(state, readings, links) if state.forgotten else []
    drop_events(folder, state, state.index.filter(pl.col("file_id").is_in(refused)))
    refusals = pl.DataFrame(
        [(file_id, None, _REFUSAL, None) for file_id in refused], state.rejected.schema, orient="row"
    )
    state.ledger = state.ledger.updated([reading.record for reading in readings])
    # A reading that gave nothing, perhaps because it failed, replaces nothing.
    yielding = {*state.index["file_id"].unique(), *mentions["file_id"].unique()}
    fruitful = [reading for reading in readings if reading.record.file_id in yielding]
    heirs = _heirs(state.ledger, fruitful)
    is_covered = pl.col("file_id").is_in(list(heirs)).fill_null(False)
    pairs = _earlier_versions(state.ledger, fruitful, heirs)
    renamed = _renamed_sessions(state, pairs, heirs)
    relinked = _take_in_links(state, links.filter(~pl.col("file_id").is_in(refused)), is_covered, pairs, renamed)
    replaced, omitted = _replaced_sessions(state, pairs, mentions, renamed, fruitful)
    arms = {record.file_id: record.arms for record in state.ledger.records}
    successions = replaced.select("file_id", "successor").unique().rows()
    relabelled = {new for old, new in successions if arms[old] != arms[new]}

    unwanted = pl.concat(
        [table.select("session_id", "file_id") for table in (replaced, state.index.filter(is_covered))]
    )
    _tidy_records(state, heirs, replaced)
    new_rejects = pl.concat([_rejects_not_read_again(state, readings), *ingested.rejects, refusals])
    state.rejected = new_rejects.filter(pl.col("file_id").is_in(_standing_files(state.ledger, pairs)))
    relabelled_ids = state.index.filter(pl.col("file_id").is_in(list(with_new_arms)))["session_id"]
    earlier = {
        new.file_id: old.file_id
        for reading in fruitful
        if (old := reading.previous or reading.parent) and (new := reading.record).file_id not in stored
        if old.file_id in stored and old.arms == new.arms and not new.contained and new.file_id not in heirs
    }
    same = drop_replaced(folder, state, unwanted, earlier)
    read = pl.concat([*(written.index["session_id"] for written in ingested.batches), unwanted["session_id"]])
    touched = pl.concat([read.filter(~read.is_in(same.implode())), relinked, relabelled_ids]).unique()
    restarted = pl.concat([touched.clear(), *suspects])
    touched = pl.concat([touched, separate_arms(folder, state, touched, restarted, mapping)]).unique()
    if not maps_paths(mapping):
        drop_shorter_copies(folder, state, touched)
    return TakenIn(
        touched,
        omitted,
        [reading.record.path for reading in readings if reading.record.file_id in relabelled],
    )


def _may_bring_back_forgotten(state: State, readings: list[Reading], links: pl.DataFrame) -> list[int]:
    """Readings of unchanged files that give more sessions than are stored, under other ids, with none recognised."""
    again = {
        reading.record.file_id: same
        for reading in readings
        if (same := [old.file_id for old in reading.covers if _is_upgrade(old, reading.record)])
    }
    if not again:
        return []
    held, linked = (dict(table.group_by("file_id").agg("session_id").rows()) for table in (state.index, links))
    refused = []
    for file_id, earlier in again.items():
        old, new = {name for one in earlier for name in held.get(one, ())}, set(held.get(file_id, ()))
        names = new.union(linked.get(file_id, ()))
        if len(new) > len(old) and not old & names and state.forgotten.isdisjoint(map(id_digest, names)):
            refused.append(file_id)
    return refused


def _is_upgrade(old: FileRecord, new: FileRecord) -> bool:
    return old.digest == new.digest and LOST < old.reader_version < new.reader_version


def _take_in_links(
    state: State, new: pl.DataFrame, is_covered: pl.Expr, pairs: pl.DataFrame, renamed: pl.DataFrame
) -> pl.Series:
    """Returns the ids whose session or family may have changed."""
    link, before = ["session_id", "type", "value"], state.links
    # Format 1 did not say which file an alias came from, so it gives way to any newer one.
    is_earlier = pl.col("file_id").is_in(pairs["file_id"].implode()).fill_null(True)
    is_restated = pl.col("session_id").is_in(new.filter(_IS_ALIAS)["session_id"].implode())
    is_void = is_restated | pl.col("value").is_in(renamed["session_id"].implode())
    kept = before.filter(~(_IS_ALIAS & is_earlier & is_void))
    state.links = pl.concat([kept, new]).filter(~is_covered).unique(link, keep="last", maintain_order=True)
    changed = pl.concat([state.links.join(before, on=link, how="anti"), before.join(state.links, on=link, how="anti")])
    # A session that a stand-in used to belong to is touched as well.
    moved = pl.concat([before, new]).filter(_IS_ALIAS).join(changed, on="session_id", how="semi")
    return pl.concat([changed["session_id"], moved["value"]])


def _rejects_not_read_again(state: State, readings: list[Reading]) -> pl.DataFrame:
    again = {reading.record.file_id: reading.read_again_from for reading in readings if reading.read_again_from}
    limit = pl.col("file_id").replace_strict(again, default=None, return_dtype=pl.Int64)
    return state.rejected.filter((pl.col("line") < limit).fill_null(True))


def _standing_files(ledger: Ledger, pairs: pl.DataFrame) -> list[int]:
    """Rejects go when their file has been replaced, as when someone has mended it."""
    replaced = set(pairs.filter(~pl.col("in_place"))["file_id"])
    return list({record.file_id for record in ledger.records if record.current} - replaced)


def _heirs(ledger: Ledger, readings: list[Reading]) -> dict[int, FileRecord]:
    """For each reading that another covers, that other."""
    covered = {(old.file_id, old.digest): reading.record for reading in readings for old in reading.covers}
    # Copies of a native log share one `file_id`, and each may have grown in its own way, so all must be covered.
    rest = {one.file_id for one in ledger.records if not one.contained and (one.file_id, one.digest) not in covered}
    heirs: dict[int, FileRecord] = {}
    for (file_id, _), heir in reversed(covered.items()):
        if file_id not in rest and (heir := heirs.get(heir.file_id, heir)).file_id != file_id:
            heirs.setdefault(file_id, heir)
    for file_id, heir in heirs.items():
        while heir.file_id in heirs:
            heirs[file_id] = heir = heirs[heir.file_id]
    return heirs


def _earlier_versions(ledger: Ledger, readings: list[Reading], heirs: dict[int, FileRecord]) -> pl.DataFrame:
    """Each earlier version of the files that were read, and whether it still lies somewhere, as a rotated log may."""
    lineages: dict[int, dict[int, int]] = defaultdict(dict)
    records: dict[int, list[FileRecord]] = defaultdict(list)
    for record in ledger.records:
        if record.format and record.file_id not in heirs:
            lineages[record.lineage][record.file_id] = record.edition
            records[record.file_id].append(record)
    in_place = cache(lambda file_id, named: any(is_in_place(record, named) for record in records[file_id]))
    pairs = set()
    for reading in readings:
        new = reading.record
        if new.contained or new.file_id in heirs:
            continue
        earlier = [file_id for file_id, edition in lineages[new.lineage].items() if edition < new.edition]
        if reading.previous and reading.previous.lineage != new.lineage:  # it was moved over another file
            earlier += lineages[reading.previous.lineage]
        kind = "table" if new.format == "table" else "document" if reading.is_document else "log"
        pairs |= {(old, new.file_id, in_place(old, new.path), kind) for old in earlier if old != new.file_id}
    return pl.DataFrame(sorted(pairs), _PAIRS, orient="row")


def _renamed_sessions(state: State, pairs: pl.DataFrame, heirs: dict[int, FileRecord]) -> pl.DataFrame:
    """The earlier selves of sessions whose id changed with their content. One that was forgotten stays forgotten."""
    earlier: dict[int, list[int]] = defaultdict(list)
    for old, new in pairs.filter(~pl.col("in_place")).select("file_id", "successor").rows():
        earlier[new].append(old)
    for old, heir in heirs.items() if state.forgotten else ():
        earlier[heir.file_id].append(old)
    compared = {new: sorted(old)[-_VERSIONS_COMPARED:] for new, old in earlier.items()}
    is_compared = pl.col("file_id").is_in([file_id for new, old in compared.items() for file_id in (new, *old)])
    trails: dict[int, dict[str, bytes]] = defaultdict(dict)
    for name, file_id, trail in state.trails.filter(is_compared).rows():
        trails[file_id][name] = trail
    ids = state.index.filter(pl.col("file_id").is_in(list(trails)))["session_id"].unique()
    session_ids, renamed = {id_digest(session_id): session_id for session_id in ids}, []
    for new, old in compared.items():
        before = {name: trail for file_id in old for name, trail in trails[file_id].items()}
        for was, now in earlier_selves(before, trails[new]).items():
            if was in state.forgotten:
                state.forgotten.add(now)
            elif was in session_ids:
                renamed += [(session_ids[was], file_id, new) for file_id in old if was in trails[file_id]]
    return pl.DataFrame(renamed, _REPLACED, orient="row")


def _replaced_sessions(
    state: State, pairs: pl.DataFrame, mentions: pl.DataFrame, renamed: pl.DataFrame, readings: list[Reading]
) -> tuple[pl.DataFrame, int]:
    """What the new readings replace; and how many sessions they omit of what their paths last held."""
    if pairs.is_empty():
        return renamed, 0
    held = state.index.filter(pl.col("file_id").is_in(pl.concat([pairs["file_id"], pairs["successor"]]).implode()))
    held = pl.concat([held, mentions.with_columns(has_body=False)], how="diagonal_relaxed")
    final = resolve(held["session_id"], state.links).select("stored_id", session=logged_id(state.links))
    held = held.join(final, left_on="session_id", right_on="stored_id")
    successors = pl.col("file_id").is_in(pairs["successor"].implode())
    is_restated = pl.col("session").is_in(held.filter(successors)["session"].implode())
    pieces = held.filter(is_restated).group_by("session", "file_id").agg(*SUMMED_UP)
    met = pieces.join(pieces.filter(successors).rename({"file_id": "successor"}), on="session", suffix="_new")
    met = met.join(pairs, on=["file_id", "successor"])
    replaced = held.join(met.filter(_replaces()), on=["session", "file_id"]).select(_REPLACED.names())

    last = {reading.previous.file_id for reading in readings if reading.previous}
    last &= set(pairs.filter(~pl.col("in_place"))["file_id"])
    omitted = held.filter(pl.col("file_id").is_in(list(last))).join(met, on=["session", "file_id"], how="anti")
    return pl.concat([replaced, renamed]), omitted.join(renamed, on="session_id", how="anti")["session"].n_unique()


def _replaces() -> pl.Expr:
    """Whether the newer reading holds the session from its start, and not just what followed a rotation."""
    ts, seq, opening, rows, has_body, kind = map(pl.col, ("ts", "seq", "opening", "rows", "has_body", "kind"))
    new_ts, new_seq, new_opening, new_rows = (pl.col(f"{name}_new") for name in ("ts", "seq", "opening", "rows"))
    opens_alike = (new_opening == opening) | (new_opening == "session")
    # The same rows under the same header, with their times corrected.
    is_shifted = (opening == "session") & opens_alike & (new_rows == rows)
    # A trace's outermost span starts first and is written last, perhaps alone in the next file.
    by_time = pl.when(new_ts < ts).then(new_rows >= rows).when(new_ts > ts).then(is_shifted).otherwise(opens_alike)
    starts_over = pl.coalesce(new_seq <= seq, by_time) & (
        pl.col("has_body_new")
        | ~has_body
        | (new_opening == "session") & (new_seq == seq).fill_null(new_ts == ts).fill_null(False)
    )
    # A table of events may be overwritten with the next day's rows; one of votes or grades says all that it has to say.
    is_whole = (kind == "document") | ((kind == "table") & ~has_body)
    # A rotated log may use an id again, but not at the same moment.
    is_same_session = (new_ts == ts) & (new_rows >= rows)
    return (is_whole | starts_over) & (~pl.col("in_place") | is_same_session)


def _tidy_records(state: State, heirs: dict[int, FileRecord], replaced: pl.DataFrame) -> None:
    """Point copies to the reading that now holds them, and drop the records and trails of what is no longer stored."""
    gone = (
        [(id_digest(session_id), file_id) for session_id, file_id, _ in replaced.rows()] if state.trails.height else []
    )
    gone = pl.DataFrame(gone, {"name": pl.String, "file_id": pl.Int64}, orient="row")
    is_kept = ~pl.col("file_id").is_in(list(heirs))
    state.trails = state.trails.filter(is_kept).join(gone, on=gone.columns, how="anti")
    index = state.index.filter(is_kept).join(replaced, on=["session_id", "file_id"], how="anti")
    in_use = {file_id for table in (index, state.links, state.trails) for file_id in table["file_id"].unique()}
    partial, records = set(replaced["file_id"]), []
    for record in state.ledger.records:
        if record.current and (heir := heirs.get(record.file_id)):
            inherited = {
                name: getattr(heir, name) for name in ("file_id", "lineage", "edition", "arms", "reader_version")
            }
            records.append(replace(record, **inherited, contained=True))
        elif record.current or record.file_id in in_use:
            records.append(replace(record, partial=True) if record.file_id in partial else record)
    state.ledger = Ledger(records)
