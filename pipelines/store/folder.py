"""The store's folder: where things go, the pointer that commits them, and the lock for its one writer.

Every file is written once under a new name, so nothing that a published snapshot lists is ever changed.
"""

import json
import os
import secrets
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import polars as pl
import xxhash

from ..io.errors import TautraceError, UsageError
from ..io.files import STORE_MARKER

FORMAT_VERSION = 2
_OWN_NAMES = {STORE_MARKER, "lock", "salt", "batches", "scores", "snapshots", "cache", "dagster", ".gitignore"}
_NO_LINKS = getattr(os, "O_NOFOLLOW", 0)


class NoSnapshotError(TautraceError):
    """Nothing has been published, or not under that run id."""


class StoreFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.batches = self.path / "batches"
        self.scores = self.path / "scores"
        self.snapshots = self.path / "snapshots"
        self.judge_cache = self.path / "cache" / "judge"

    @property
    def salt(self) -> str:
        """For the digests of masked numbers. It stays out of the snapshots, and so out of everything that is shared."""
        path = self.path / "salt"
        return path.read_bytes().hex() if path.exists() else ""

    def runs(self) -> list[str]:
        """The published snapshots, newest first."""
        pointer_file = self.path / STORE_MARKER
        try:
            pointer = json.loads(pointer_file.read_bytes())
            version = int(pointer["format_version"])
            runs = list(pointer["runs"]) if version <= FORMAT_VERSION else []
        except (FileNotFoundError, NotADirectoryError):
            return []
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise TautraceError(f"Cannot read {pointer_file} ({error}). Restore it from a backup.") from error
        if version > FORMAT_VERSION:
            raise TautraceError(
                f"The store {self.path} has format version {version}, and this tautrace reads up to "
                f"{FORMAT_VERSION}. Upgrade tautrace; the store was not touched."
            )
        return runs

    def point_to(self, runs: list[str]) -> None:
        """The commit: one atomic rename, after everything that it points to is on disk."""
        with _storing(self.path):
            for folder in (self.batches, self.scores, *(self.snapshots / run for run in runs[:1]), self.snapshots):
                sync_folder(folder)
            draft = self.path / f"{STORE_MARKER}.new"
            write_file(
                draft, lambda file: file.write(json.dumps({"format_version": FORMAT_VERSION, "runs": runs}).encode())
            )
            os.replace(draft, self.path / STORE_MARKER)
            sync_folder(self.path)

    @contextmanager
    def writing(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Be the only writer. The system releases the lock of a process that dies."""
        from filelock import FileLock, Timeout

        self.runs()
        self.create()
        lock = FileLock(self.path / "lock", thread_local=False)
        with _storing(self.path):
            try:
                lock.acquire(timeout=0)
            except Timeout:
                on_wait()
                lock.acquire()
        try:
            if not (self.path / STORE_MARKER).exists():
                self._start_empty()
            if not self.salt:
                write_file(self.path / "salt", lambda file: file.write(secrets.token_bytes(16)))
            yield
        finally:
            lock.release()

    def create(self) -> None:
        if self.path.is_file():
            raise UsageError(f"--store names a folder, but {self.path} is a file.")
        with _storing(self.path):
            # Clean-up deletes what no snapshot lists, so another program's folders must not be taken over.
            if any(map(_has_entries, self._data_folders())) and not (self.path / STORE_MARKER).exists():
                raise UsageError(f"{self.path} holds data but no {STORE_MARKER}. Give --store a new or empty folder.")
            # Clean-up and writing would follow a link, which a store that came with a clone could aim anywhere.
            inner = (*self.path.glob("cache/**/*"), *self.path.glob("dagster/*"), *self.snapshots.glob("*"))
            for entry in (*(self.path / name for name in _OWN_NAMES), *inner):
                if entry.is_symlink():
                    raise UsageError(
                        f"{entry} is a link. A store holds its own files; link to the whole store instead."
                    )
            if not (self.path / STORE_MARKER).exists():
                self._make_private()
            for folder in self._data_folders():
                folder.mkdir(_mode_of(self.path), exist_ok=True)

    def _make_private(self) -> None:
        """For its owner alone, or also for a group where the folder hands one down, by setgid or a default ACL."""
        self.path.mkdir(parents=True, exist_ok=True)
        has_acl = False
        with suppress(OSError, AttributeError):  # only Linux has them
            has_acl = bool(os.getxattr(self.path, "system.posix_acl_default"))
        closed = 0o007 if has_acl or self.path.stat().st_mode & stat.S_ISGID else 0o077
        folders = [*self._data_folders(), self.path / "cache", self.path / "dagster"]
        # A folder that also holds other things stays as its owner set it.
        if all(entry.name in _OWN_NAMES for entry in self.path.iterdir()):
            folders.insert(0, self.path)
        for folder in folders:
            folder.mkdir(exist_ok=True)
            with suppress(PermissionError):  # another's folder, or a file system without modes
                folder.chmod(_mode_of(folder) & ~closed)

    def remove_all_but(self, runs: list[str], files: set[Path]) -> None:
        for folder in self.snapshots.iterdir():
            if folder.name not in runs:
                shutil.rmtree(folder, ignore_errors=True)
        for file in {*self.batches.glob("*.parquet"), *self.scores.glob("*.parquet")} - files:
            file.unlink(missing_ok=True)

    def _data_folders(self) -> tuple[Path, ...]:
        return self.batches, self.scores, self.snapshots

    def _start_empty(self) -> None:
        if all(entry.name in _OWN_NAMES for entry in self.path.iterdir()):
            write_file(self.path / ".gitignore", lambda file: file.write(b"*\n"))
        self.point_to([])


def new_name() -> str:
    return uuid.uuid4().hex[:16]


def write_file(path: Path, write: Callable[[BinaryIO], object]) -> None:
    with _storing(path):
        if not path.parent.is_dir():
            path.parent.mkdir(_mode_of(path.parent.parent), exist_ok=True)
        # A file is no more open than its folder. The store's own may also hold other things, and so be open.
        like = path.parent / "snapshots" if (path.parent / "snapshots").is_dir() else path.parent
        mode = _mode_of(like) & 0o666
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags | _NO_LINKS, mode)) as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())


def checksum(path: Path) -> str:
    hasher = xxhash.xxh3_64()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 20):
            hasher.update(block)
    return hasher.hexdigest()


def write_table(table: pl.DataFrame, path: Path) -> None:
    write_file(path, lambda file: table.write_parquet(file, compression="snappy"))


@contextmanager
def _storing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        cause = getattr(error, "strerror", None) or str(error).rpartition("underlying IO error: ")[2]
        raise TautraceError(
            f"Cannot write {path}: {cause}. The last snapshot stands; mend that and run again."
        ) from error


def _mode_of(folder: Path) -> int:
    return stat.S_IMODE(folder.stat().st_mode)


def _has_entries(folder: Path) -> bool:
    return folder.is_dir() and any(folder.iterdir())


def sync_folder(folder: Path) -> None:
    with suppress(PermissionError):  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
