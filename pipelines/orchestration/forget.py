"""Removing users or sessions from a store, for good."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ..ingest.forgetting import user_digest
from ..ingest.mask import pseudonyms
from ..ingest.textless import stand_in
from ..io.progress import Progress, silent
from ..store.links import logged_id, resolve
from ..store.snapshot import Snapshot, open_snapshot
from ..store.state import places_of_users
from .request import Request
from .run import start_run


@dataclass(frozen=True)
class Forgotten:
    snapshot: Snapshot
    sessions: int
    rejects: int
    not_found: list[str]


def forget(
    store: str | Path, *, users: Sequence[str] = (), sessions: Sequence[str] = (), progress: Progress = silent
) -> Forgotten:
    """Publish a snapshot without them, under the last run's settings, and delete everything older."""
    with start_run(Request([], open_snapshot(store).folder.path, config=None), progress) as run:
        progress("Forgetting", 0, 0)
        state = run.begin()
        # A user id mapped from an attribute is stored as that attribute was, so perhaps masked.
        spellings = {user: {user, stand_in(user), *pseudonyms(user, run.folder.salt)} for user in users}
        user_ids = [spelling for group in spellings.values() for spelling in group]
        named = resolve(pl.Series(sessions, dtype=pl.String), state.links)
        # An id that two arms used stands for both of their sessions.
        is_named = pl.any_horizontal(pl.col("session_id", "logged").is_in(named["session_id"].implode()))
        found = state.scored.select("session_id", "user_id", logged=logged_id(state.links))
        found = found.filter(pl.col("user_id").is_in(user_ids) | is_named)
        rejects_before = state.rejected.height

        kept_out = {*map(user_digest, user_ids), *places_of_users(run.config.mapping)}
        run.erase(list({*found["session_id"], *named["session_id"]}), kept_out)
        run.assemble()
        run.tabulate()
        run.publish()
    assert run.published
    not_found = [user for user, group in spellings.items() if not group & set(found["user_id"])]
    removed = {*found["session_id"], *found["logged"]}
    not_found += [given for given, session in named.select("stored_id", "session_id").rows() if session not in removed]
    return Forgotten(run.published, found.height, rejects_before - state.rejected.height, not_found)
