"""Taking sessions out of a store, and keeping them out. The store keeps only digests of their ids and events' ids."""

import hashlib
import re
from collections.abc import Callable, Collection

import polars as pl
from msgspec.structs import replace

from ...signals.schema import TIMESTAMP
from ..store.batches import PART_SCHEMAS, read_batch, read_events, read_parts, write_batch
from ..store.folder import StoreFolder
from ..store.ledger import Ledger
from ..store.links import drop_replayed, resolve
from ..store.state import State, known_places
from .rewrite import drop_events, rewrite_parts
from .storing import CUT, unquoted

_WORDS = (re.compile(r'"([^"\\]+)"'), re.compile(r"[\w@.+:-]+"), re.compile(r"[\w-]+"))
_DISTINCTIVE_LENGTH = 8
_NAMED_ID = r'(?i)"{}_?id"\s*:\s*"?([^",}}\s]+)'


def id_digest(identifier: str) -> str:
    return hashlib.sha256(f"tautrace:{identifier}".encode(errors="replace")).hexdigest()[:32]


def user_digest(user_id: str) -> str:
    """Apart from sessions' digests: user 7 is not session 7."""
    return id_digest(f"user:{user_id}")


def is_forgotten(user_ids: pl.Series, forgotten: Collection[str]) -> pl.Series:
    users = [user for user in user_ids.drop_nulls().unique() if user_digest(user) in forgotten]
    return user_ids.is_in(users).fill_null(False)


def mentions_forgotten(text: str, forgotten: Collection[str]) -> bool:
    """For text that could not be parsed, and for paths. An id such as 12 counts only where it is named as one."""
    words = {word for pattern in _WORDS for word in pattern.findall(text) if len(word) >= _DISTINCTIVE_LENGTH}
    sessions, users = ({*words, *re.findall(_NAMED_ID.format(kind), text)} for kind in ("session", "user"))
    return any(digest in forgotten for digest in (*map(id_digest, sessions), *map(user_digest, users)))


def hidden_path(path: str) -> str:
    """Stands in for a path that names a forgotten id, so that the file is still known to have been read."""
    return f"(forgotten {id_digest(path)})"


def _names_forgotten_user(forgotten: Collection[str]) -> Callable[[str], bool]:
    """For paths in which a mapping finds the user, however short the name."""
    patterns = [re.compile(place.path) for place in known_places(forgotten) if place.path and not place.pattern]

    def is_theirs(path: str) -> bool:
        matches = filter(None, (pattern.search(path.replace("\\", "/")) for pattern in patterns))
        return any(user_digest(found[1 if found.re.groups else 0] or "") in forgotten for found in matches)

    return is_theirs


def forgotten_among(state: State, ids: pl.Series) -> list[str]:
    members = resolve(ids, state.links).select("stored_id", "session_id")
    named = [session for stored, session in members.rows() if {id_digest(stored), id_digest(session)} & state.forgotten]
    # A path that names the user is hidden before scoring would see it.
    is_theirs = _names_forgotten_user(state.forgotten)
    files = [file_id for file_id, path in state.ledger.paths().items() if is_theirs(path)]
    theirs = state.index.filter(pl.col("file_id").is_in(files), pl.col("session_id").is_in(ids.implode()))
    return [*named, *resolve(theirs["session_id"], state.links)["session_id"]]


def remove_sessions(folder: StoreFolder, state: State, session_ids: list[str]) -> None:
    """Take these sessions out of everything that the state lists, and remember to keep them out."""
    members = resolve(pl.concat([state.index["session_id"], state.links["session_id"]]), state.links)
    stored = members.filter(pl.col("session_id").is_in(session_ids))["stored_id"]
    ids = {*session_ids, *stored}
    state.forgotten |= set(map(id_digest, ids))
    is_gone = pl.col("session_id").is_in(list(ids))
    _remember_events(folder, state, members, session_ids)
    drop_events(folder, state, state.index.filter(is_gone))
    state.links = state.links.filter(~is_gone, ~pl.col("value").is_in(list(ids)))
    state.own_labels = state.own_labels.filter(~is_gone)
    state.scored = state.scored.filter(~is_gone)
    _remove_replays(folder, state)


def _event_ids(folder: StoreFolder, state: State, members: pl.DataFrame) -> pl.DataFrame:
    """Of these stored ids, with the `batch` that each is in."""
    batches = state.index.filter(pl.col("session_id").is_in(members["stored_id"].implode()))["batch"].unique()
    columns = {"session_id": pl.String, "event_id": pl.String, "ts": TIMESTAMP, "priority": pl.Int8}
    parts = (
        read_events(folder, [name], members["stored_id"], with_text=False).select(*columns, batch=pl.lit(name))
        for name in batches
    )
    events = pl.concat([pl.DataFrame(schema={**columns, "batch": pl.String}), *parts])
    return events.drop_nulls("event_id").rename({"session_id": "stored_id"}).join(members, on="stored_id")


def _remember_events(folder: StoreFolder, state: State, members: pl.DataFrame, session_ids: list[str]) -> None:
    """Only their own: what a forgotten session replays is still its parent's."""
    gone = members.filter(pl.col("session_id").is_in(session_ids))
    keys = state.links.filter(pl.col("type") == "family", pl.col("session_id").is_in(gone["stored_id"].implode()))
    if keys.is_empty():
        return
    related = members.join(gone, on="family", how="semi")
    events = drop_replayed(_event_ids(folder, state, related), related.select("session_id", "family").unique())
    own = events.filter(pl.col("session_id").is_in(session_ids))["event_id"].unique()
    state.forgotten |= {id_digest(f"family:{key}") for key in keys["value"]} | {
        id_digest(f"event:{one}") for one in own
    }


def _remove_replays(folder: StoreFolder, state: State) -> None:
    """A resumed or forked session repeats its parent's events, in this night's logs or in a later one's."""
    keys = state.links.filter(pl.col("type") == "family")
    marked = [key for key in keys["value"].unique() if id_digest(f"family:{key}") in state.forgotten]
    if not marked:
        return
    members = resolve(state.index["session_id"], state.links)
    families = resolve(keys.filter(pl.col("value").is_in(marked))["session_id"], state.links)
    events = _event_ids(folder, state, members.join(families, on="family", how="semi"))
    replayed = [one for one in events["event_id"].unique() if id_digest(f"event:{one}") in state.forgotten]
    found = events.filter(pl.col("event_id").is_in(replayed)).select("batch", "event_id", session_id="stored_id")
    changed, written = set(found["batch"]), []
    for batch in (batch for batch in state.batches if batch.name in changed):
        kept = read_batch(folder, batch.name).join(found, ["session_id", "event_id"], "anti", maintain_order="left")
        like = {"annotations": batch.annotations, "masked": batch.masked, "has_text": batch.has_text}
        written += [write_batch(folder, kept, **like)] if kept.height else []
    state.swap_batches(changed, written)


def remove_from_parts(folder: StoreFolder, state: State, session_ids: list[str]) -> None:
    """Rewrite every part that has a row of these sessions, current or outdated."""
    for part in state.scored["part"].unique():
        probe = pl.DataFrame({"session_id": session_ids}, {"session_id": pl.String}).with_columns(part=pl.lit(part))
        if any(read_parts(folder, kind, probe).height for kind in PART_SCHEMAS):
            rewrite_parts(folder, state, [part])


def remove_mentions(state: State) -> None:
    """Drop the rejects that name a forgotten id or lie in a forgotten user's files, and hide the paths that do."""
    said = state.rejected.select(pl.concat_str("reason", "text", separator=" ", ignore_nulls=True)).to_series()
    is_theirs = _names_forgotten_user(state.forgotten)
    files = [record.file_id for record in state.ledger.records if is_theirs(record.path)]
    state.rejected = state.rejected.filter(
        ~pl.col("file_id").is_in(files),
        pl.Series([not mentions_forgotten(text, state.forgotten) for text in said], dtype=pl.Boolean),
    )
    # The id could be in the part of a long line that was not kept.
    state.rejected = unquoted(state.rejected, pl.col("text").str.ends_with(CUT).fill_null(False))
    hidden = Ledger(
        replace(record, path=hidden_path(record.path), companions="{}")
        if not record.path.startswith("(")
        and (is_theirs(record.path) or mentions_forgotten(f"{record.path} {record.companions}", state.forgotten))
        else record
        for record in state.ledger.records
    )
    # A hidden file that has grown is listed under both its names until now.
    state.ledger = Ledger(
        replace(record, current=record is hidden.by_path.get(record.path)) for record in hidden.records
    )
