"""The keys of the web servers over a store. Whoever can read the store can read them, and nobody else."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from ..io.access import KEY_VARIABLE
from ..io.errors import UsageError
from .folder import StoreFolder

_SHORTEST = 16


def server_key(folder: StoreFolder, server: str) -> str:
    """Made on first use. Where there is no store yet, or it cannot be written, the key is for this process alone."""
    if chosen := os.environ.get(KEY_VARIABLE, "").strip():
        if len(chosen) < _SHORTEST:
            raise UsageError(f"{KEY_VARIABLE} needs at least {_SHORTEST} characters, or it could be guessed.")
        return chosen
    path, new = folder.path / f"{server}.key", secrets.token_hex(24)
    with suppress(OSError, UnicodeDecodeError):
        mode = stat.S_IMODE(folder.snapshots.stat().st_mode) & 0o660
        # One that others can read, as after a clone or a careless copy, is no secret.
        if os.path.lexists(path) and (not path.stat().st_size or _is_open_to_all(path)):
            path.unlink()
        with suppress(FileExistsError), open(path, "x", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(f"{new}\n")
        return path.read_text().strip() or new
    return new


def _is_open_to_all(path: Path) -> bool:
    return os.name == "posix" and bool(path.lstat().st_mode & stat.S_IROTH)
