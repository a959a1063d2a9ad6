"""Finding and opening input files, on this machine or in object storage.

Object storage goes through fsspec. Local files do not, as it rounds the nanoseconds that are a file's version.
"""

import glob
import os
import posixpath
import re
import stat as stat_modes
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from .errors import TautraceError

STORE_MARKER = "tautrace-store.json"
_READ_BYTES = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_TOOL_FOLDERS = {".git", ".venv", "node_modules", "__pycache__"}
# OpenHands' attempts, discarded ones included, beside the `output.jsonl` that has those which count.
_ATTEMPTS = re.compile(r"(?<=output)\.critic_attempt_\d+(?=\.jsonl)")


@dataclass(frozen=True, slots=True)
class FileStat:
    path: str
    size: int
    version: str  # changes whenever the content may have


def is_remote(path: str) -> bool:
    return path.startswith("s3://")


def bucket_of(path: str) -> str | None:
    return path.split("/")[2] if is_remote(path) else None


def may_follow(path: str, named: str) -> bool:
    """A store may have come from anywhere, so a path in it leads to no bucket but that of a file which was named."""
    return bucket_of(path) in (None, bucket_of(named))


def open_raw(path: str) -> BinaryIO:
    """The stream has no name, so that its content alone says what it is: browsers unpack a `.gz` silently."""
    return _s3().open(path, "rb") if is_remote(path) else open(os.open(path, _READ_BYTES), "rb")


def stat(path: str) -> FileStat | None:
    """None unless `path` is a regular file."""
    try:
        if is_remote(path):
            info = _s3().info(path)
            return _remote_stat(info) if info["type"] == "file" else None
        found = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return FileStat(path, found.st_size, str(found.st_mtime_ns)) if stat_modes.S_ISREG(found.st_mode) else None


def list_folder(path: str) -> list[str]:
    """The sorted names in a folder; none if it does not exist."""
    try:
        if is_remote(path):
            return sorted(name.rsplit("/", 1)[-1] for name in _s3().ls(path))
        return sorted(os.listdir(path))
    except (FileNotFoundError, NotADirectoryError):
        return []


def printable(path: str) -> str:
    """A path whose bytes are not UTF-8, in a form that can be stored and shown."""
    return os.fsencode(path).decode(errors="backslashreplace")


def find_files(inputs: Iterable[str | Path]) -> tuple[list[FileStat], list[str]]:
    """The files under these paths, folders and globs, each once and sorted; and the inputs that match nothing."""
    found: dict[str, FileStat] = {}
    missing = []
    for given in map(str, inputs):
        files = _find_remote(given) if is_remote(given) else _find_local(given)
        for file in files:
            found[file.path] = file
        if not files:
            missing.append(given)
    attempts = {path for path in found if (final := _ATTEMPTS.sub("", path)) != path and final in found}
    return [found[path] for path in sorted(found.keys() - attempts)], missing


def _find_local(given: str) -> list[FileStat]:
    given = os.path.expanduser(given)
    # A list of many files is usual, and one look at each is enough.
    with suppress(OSError, ValueError):
        if given == os.path.abspath(given) and (file := stat(given)):
            return [file]
    return list(_search_local(given))


def _search_local(given: str) -> Iterator[FileStat]:
    # A name that exists is taken literally, even with brackets in it.
    for match in [given] if os.path.exists(given) else glob.glob(given, recursive=True):
        match = os.path.abspath(match)
        yield from filter(None, _walk(match) if os.path.isdir(match) else [_stat_for_listing(match)])


def _stat_for_listing(path: str) -> FileStat | None:
    try:
        return stat(path)
    except OSError:
        return _unreadable(path)


def _unreadable(path: str) -> FileStat:
    """Listed all the same, so that reading it puts the cause in `rejects`."""
    return FileStat(path, 0, "unreadable")


def _walk(top: str) -> Iterator[FileStat | None]:
    visited = set()
    unlistable: list[OSError] = []
    for folder, subfolders, names in os.walk(top, followlinks=True, onerror=unlistable.append):
        real = os.path.realpath(folder)
        if real in visited or STORE_MARKER in names:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if name not in _TOOL_FOLDERS)
        yield from (_stat_for_listing(os.path.join(folder, name)) for name in names)
    yield from (_unreadable(error.filename) for error in unlistable)


def _find_remote(given: str) -> list[FileStat]:
    storage = _s3()
    storage.invalidate_cache()
    try:
        listing = storage.glob(given, detail=True) if glob.has_magic(given) else storage.find(given, detail=True)
        for folder in [name for name, info in listing.items() if info["type"] == "directory"]:
            if posixpath.dirname(folder) not in listing:  # else it is found with its parent
                listing |= storage.find(folder, detail=True)
    except FileNotFoundError:
        return []
    except Exception as error:  # botocore's errors share no base class with OSError
        raise TautraceError(f"Cannot list {given}: {error}. Check the AWS_* environment variables.") from error
    return [_remote_stat(info) for info in listing.values() if info["type"] == "file" and info["name"][-1] != "/"]


def _remote_stat(info: dict[str, Any]) -> FileStat:
    return FileStat("s3://" + info["name"].removeprefix("s3://"), info["size"], str(info.get("ETag")))


def _s3() -> Any:
    import fsspec

    try:
        return fsspec.filesystem("s3")
    except ImportError as error:
        raise TautraceError("Reading s3:// inputs needs the `s3` extra: pip install '.[s3]'") from error
