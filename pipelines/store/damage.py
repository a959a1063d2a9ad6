"""Finding the files of a store that are missing, cut short or altered."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import msgspec

from ...models.wording.numbers import counted
from ..io.errors import TautraceError
from .batches import PART_SCHEMAS, batch_path, part_path
from .folder import StoreFolder, checksum
from .manifest import MANIFEST, Manifest
from .packing import DamagedPackError, pack_of
from .snapshot import Snapshot
from .state import STATE_TABLES

_PARQUET_END = b"PAR1"
_NAMED = 3


@dataclass
class Damage:
    checksums: dict[str, str] = field(default_factory=dict)  # what the files should have
    batches: set[str] = field(default_factory=set)
    parts: set[str] = field(default_factory=set)
    state_tables: set[str] = field(default_factory=set)
    paths: list[Path] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.paths)

    def __str__(self) -> str:
        named = ", ".join(map(str, self.paths[:_NAMED])) + ", …" * (len(self.paths) > _NAMED)
        files = counted(len(self.paths), "file of the store was", "files of the store were")
        return f"{files} damaged or missing: {named}."

    def has(self, path: Path, size: int | None = None) -> bool:
        if damaged := not _is_whole(path, size, self.checksums):
            self.paths.append(path)
        return damaged


def find_damage(snapshot: Snapshot | None) -> Damage:
    if snapshot is None:
        return Damage()
    folder, manifest = snapshot.folder, snapshot.manifest
    found = Damage(manifest.checksums)
    found.batches = {one.name for one in manifest.batches if found.has(batch_path(folder, one.name), one.size)}
    found.parts = {part for part in manifest.parts for kind in PART_SCHEMAS if found.has(part_path(folder, part, kind))}

    def is_lost(table: str) -> bool:
        return not (snapshot.pack and snapshot.pack.holds(table)) and found.has(snapshot.path / f"{table}.parquet")

    found.state_tables = {name for name in STATE_TABLES if snapshot.has_state_table(name) and is_lost(f"state.{name}")}
    for name in ("session_table", *manifest.tables):
        is_lost(name)
    return found


def drop_broken_snapshots(folder: StoreFolder) -> list[str]:
    """Stop listing those that have lost their manifest, ledger or pack, and say so. The caller holds the lock."""
    runs = folder.runs()
    is_whole = cache(lambda path, expected: _is_whole(path, None, {path.name: expected}))  # packs share their bases
    broken = {run: path for run in runs if (path := _lost_record(folder, run, is_whole))}
    if not broken:
        return []
    kept = [run for run in runs if run not in broken]
    if not kept:
        raise TautraceError(
            f"{broken[runs[0]]} is damaged or missing, and no other snapshot says what the store holds. Restore it "
            "from a backup, or read the logs into a new --store."
        )
    folder.point_to(kept)
    since = f" The run went on from snapshot {kept[0]}, with the logs that it was given." * (kept[0] != runs[0])
    return [
        f"{path} was damaged or missing, so {'that snapshot was' if count == 1 else f'{count} snapshots were'} dropped."
        + since
        for path, count in Counter(broken.values()).items()
    ]


def _lost_record(folder: StoreFolder, run_id: str, is_whole: Callable[[Path, str], bool]) -> Path | None:
    snapshot = folder.snapshots / run_id
    try:
        manifest = msgspec.json.decode((snapshot / MANIFEST).read_bytes(), type=Manifest)
    except (FileNotFoundError, UnicodeDecodeError, msgspec.DecodeError):
        return snapshot / MANIFEST
    except OSError as error:
        raise _out_of_reach(error) from error
    if pack := pack_of(folder, run_id):
        try:
            bases = pack.bases
        except DamagedPackError:
            return pack.path
        return next((base.path(folder) for base in bases if not is_whole(base.path(folder), base.checksum)), None)
    ledger = snapshot / "state.ledger.parquet"
    return None if _is_whole(ledger, None, manifest.checksums) else ledger


def _is_whole(path: Path, size: int | None, checksums: dict[str, str]) -> bool:
    try:
        if path.name in checksums:
            return checksum(path) == checksums[path.name]
        # Format 1 has no checksums, so only the size and the last bytes can tell.
        with open(path, "rb", buffering=0) as file:
            length = file.seek(0, os.SEEK_END)
            file.seek(max(length - len(_PARQUET_END), 0))
            return file.read() == _PARQUET_END and length > len(_PARQUET_END) and size in (None, length)
    except FileNotFoundError:
        return False
    except OSError as error:
        raise _out_of_reach(error) from error


def _out_of_reach(error: OSError) -> TautraceError:
    """Such a file may be whole, so it is not given up."""
    return TautraceError(f"Cannot read {error.filename}: {error.strerror}. Mend that and run again.")
