"""The draft of the next snapshot, its commit, and clearing away what no kept snapshot needs.

A run's steps hand their work on through the draft, so they need not share a process. Readers never see it. Whoever
uses it holds the store's lock.
"""

import os
import secrets
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from .batches import PART_SCHEMAS, batch_path, part_path
from .folder import FORMAT_VERSION, StoreFolder, checksum, write_file, write_table
from .manifest import MANIFEST, Batch, Manifest, read_manifest
from .packing import pack_older
from .snapshot import Snapshot
from .state import State

STEPS = ("events", "scores", "sessions")  # each is made from the one before
_DRAFT = "draft"  # a folder among the snapshots, for what is never published
_RECORD = "draft.json"


class _Step(msgspec.Struct):
    version: str
    state_tables: list[str] = []
    batches: list[Batch] = []
    forgotten: set[str] = set()


class _Table(msgspec.Struct):
    source: str  # the step that it was made from
    note: str | None


class _Record(msgspec.Struct):
    """A file is listed only once it is whole, and is taken off the list before it is written again."""

    run_id: str
    base: str | None
    simulated: bool
    drops_older_snapshots: bool = False
    steps: dict[str, _Step] = {}
    tables: dict[str, _Table] = {}


class Draft:
    """What the steps have written since `base`, the newest snapshot. What they have not written is as it is there."""

    def __init__(self, folder: StoreFolder, base: Snapshot | None) -> None:
        self.folder, self.base = folder, base
        self._scratch = folder.snapshots / _DRAFT
        self.record = _live_record(folder) or _Record(
            run_id=f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}",
            base=base.run_id if base else None,
            simulated=bool(base and base.manifest.simulated),
        )

    def path(self, table: str) -> Path:
        return self.folder.snapshots / self.record.run_id / f"{table}.parquet"

    def rewind(self, step: str) -> None:
        """Let go of what this step wrote, and of all that was made from it."""
        record, kept = self.record, STEPS[: STEPS.index(step)]
        steps = {name: written for name, written in record.steps.items() if name in kept}
        tables = {name: table for name, table in record.tables.items() if table.source in kept}
        if (steps, tables) != (record.steps, record.tables):
            record.steps, record.tables = steps, tables
            self._save()

    def save_events(self, version: str, state: State, changed: Mapping[str, pl.DataFrame], touched: pl.Series) -> None:
        """`changed` holds the tables of the state that differ from the base's; `touched`, the ids to score again."""
        write_table(touched.to_frame("session_id"), self._scratch / "touched.parquet")
        self._save_state("events", version, state, changed)

    def save_scores(self, version: str, state: State) -> None:
        self._save_state("scores", version, state, state.tables())

    def save_sessions(self, version: str, sessions: pl.DataFrame) -> None:
        write_table(sessions, self.path("session_table"))
        self.record.steps["sessions"] = _Step(version)
        self._save()

    def save_tables(
        self, tables: Mapping[str, pl.DataFrame], notes: Mapping[str, str], sources: Mapping[str, str]
    ) -> None:
        if [self.record.tables.pop(name) for name in tables if name in self.record.tables]:
            self._save()
        for name, table in tables.items():
            write_table(table, self.path(name))
        self.record.tables |= {name: _Table(sources[name], notes.get(name)) for name in tables}
        self._save()

    def touched(self) -> pl.Series:
        if "events" not in self.record.steps:
            return pl.Series("session_id", dtype=pl.String)
        return _read(self._scratch / "touched.parquet").to_series()

    def state(self, without: Collection[str] = ()) -> State:
        name = "scores" if "scores" in self.record.steps else "events"
        step = self.record.steps.get(name)
        state = State.load(None if name == "scores" else self.base, step.state_tables if step else without)
        if step:
            state.batches, state.forgotten = list(step.batches), set(step.forgotten)
            state.set_tables({table: _read(self._state_path(name, table)) for table in step.state_tables})
        return state

    def sessions(self) -> pl.DataFrame:
        if self.base and "sessions" not in self.record.steps:
            return self.base.session_table()
        return _read(self.path("session_table"))

    def table(self, name: str) -> pl.DataFrame:
        return _read(self.path(name))

    def commit(self, state: State, sessions: pl.DataFrame, *, keep: int, **described: Any) -> Snapshot:
        """`described` holds the manifest's fields that the draft does not."""
        folder, record = self.folder, self.record
        if "scores" not in record.steps:
            for name, table in state.tables().items():
                write_table(table, self._state_path("scores", name))
        if "sessions" not in record.steps:
            write_table(sessions, self.path("session_table"))
        earlier = [] if record.drops_older_snapshots else folder.runs()[: keep - 1]
        parts = state.scored["part"].unique().sort().to_list()
        manifest = Manifest(
            run_id=record.run_id,
            created_at=datetime.now(UTC),
            format_version=FORMAT_VERSION,
            tautrace_version=version("tautrace"),
            previous_run_id=next(iter(earlier), None),
            simulated=record.simulated,
            notes={name: table.note for name, table in record.tables.items() if table.note},
            batches=state.batches,
            parts=parts,
            checksums=self._checksums(state.batches, parts),
            forgotten=sorted(state.forgotten),
            **described,
        )
        encoded = msgspec.json.format(msgspec.json.encode(manifest))
        write_file(folder.snapshots / record.run_id / MANIFEST, lambda file: file.write(encoded))
        folder.point_to([record.run_id, *earlier])
        return Snapshot(folder, record.run_id)

    def _checksums(self, batches: list[Batch], parts: list[str]) -> dict[str, str]:
        """A file that the base lists keeps the sum from when it was new, so that later damage is never adopted."""
        known = self.base.manifest.checksums if self.base else {}
        shared = [batch_path(self.folder, batch.name) for batch in batches]
        shared += [part_path(self.folder, part, kind) for part in parts for kind in PART_SCHEMAS]
        own = sorted((self.folder.snapshots / self.record.run_id).glob("*.parquet"))
        sums = {path.name: known.get(path.name) or checksum(path) for path in shared}
        return sums | {path.name: checksum(path) for path in own}

    def _state_path(self, step: str, table: str) -> Path:
        # Scoring leaves the state as it will be published, so it is written in its place, once.
        return self.path(f"state.{table}") if step == "scores" else self._scratch / f"{table}.parquet"

    def _save_state(self, step: str, version: str, state: State, tables: Mapping[str, pl.DataFrame]) -> None:
        for name, table in tables.items():
            write_table(table, self._state_path(step, name))
        self.record.steps[step] = _Step(version, list(tables), list(state.batches), set(state.forgotten))
        self._save()

    def _save(self) -> None:
        new = self._scratch / f"{_RECORD}.new"
        write_file(new, lambda file: file.write(msgspec.json.encode(self.record)))
        os.replace(new, self._scratch / _RECORD)


def _read(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path, glob=False, hive_partitioning=False)


def _live_record(folder: StoreFolder) -> _Record | None:
    """None too where the draft has been overtaken by a snapshot, or was written by another release."""
    try:
        record = msgspec.json.decode((folder.snapshots / _DRAFT / _RECORD).read_bytes(), type=_Record)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    return record if record.base == next(iter(folder.runs()), None) else None


def sweep(folder: StoreFolder, *, spare_draft: bool = False) -> None:
    """Delete expired snapshots, the draft and what an unfinished run left, and pack. The caller holds the lock."""
    if spare_draft and _live_record(folder):
        return
    # First, so that a sweep which is cut short leaves no draft with files missing.
    (folder.snapshots / _DRAFT / _RECORD).unlink(missing_ok=True)
    runs = folder.runs()
    manifests = [read_manifest(folder.snapshots / run) for run in runs if (folder.snapshots / run).exists()]
    if runs and not (folder.snapshots / runs[0]).exists():
        return  # a damaged store keeps all it has
    batches = {batch_path(folder, batch.name) for manifest in manifests for batch in manifest.batches}
    parts = {part for manifest in manifests for part in manifest.parts}
    scores = {part_path(folder, part, kind) for part in parts for kind in PART_SCHEMAS}
    scores |= {base.path(folder) for pack in pack_older(folder, runs) for base in pack.bases}
    folder.remove_all_but(runs, {*scores, *batches})
