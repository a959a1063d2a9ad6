"""Keeping an older snapshot in little more space than what sets it apart.

Its tables become one compressed file, the pack, as a small Parquet file is mostly a footer like every other's. A large
table has nearly the rows that it had the night before, so the pack refers to a base, which its neighbours share, and
holds only the rows that the base lacks.
"""

import io
import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec
import polars as pl

from ..io.errors import TautraceError
from ..io.text import zstd
from .folder import StoreFolder, checksum, sync_folder, write_file
from .frames import scan_table
from .manifest import read_manifest

PACK = "tables.pack"
# Readers may still be at work in the snapshot before the newest, and a run goes on from it if the newest is broken.
_LEFT_LOOSE = 2
_ONLY_FOR_THE_NEXT_RUN = "state.scored"
_SHARED_FROM_BYTES = 32 << 10
_MOST_CHANGED = 1 / 3
_MOVING = ("part", "batch")  # columns that compaction changes in rows that are otherwise the same


class Base(msgspec.Struct, frozen=True):
    run_id: str  # of the snapshot that it was taken from
    table: str
    checksum: str

    def path(self, folder: StoreFolder) -> Path:
        return folder.scores / f"{self.run_id}.{self.table}.parquet"


class _Table(msgspec.Struct):
    rows: bytes  # Parquet: all of them, or those that the base lacks
    base: Base | None = None
    # Parquet, with a row for each of the table's: the `_MOVING` columns, and the `step` to its row in the base.
    places: bytes = b""
    columns: list[str] = []


class DamagedPackError(TautraceError):
    pass


class Pack:
    def __init__(self, folder: StoreFolder, run_id: str) -> None:
        self._folder, self.path = folder, folder.snapshots / run_id / PACK

    @cached_property
    def _tables(self) -> dict[str, _Table]:
        try:
            return msgspec.msgpack.decode(zstd.decompress(self.path.read_bytes()), type=dict[str, _Table])
        except (FileNotFoundError, UnicodeDecodeError, msgspec.DecodeError, zstd.ZstdError) as error:
            raise DamagedPackError(f"{self.path} is damaged or missing. Restore it from a backup.") from error
        except OSError as error:
            raise TautraceError(f"Cannot read {self.path}: {error.strerror}.") from error

    @property
    def bases(self) -> list[Base]:
        return [table.base for table in self._tables.values() if table.base]

    def holds(self, name: str) -> bool:
        return name in self._tables

    def scan(self, name: str, verify: Callable[[Path, str], Path]) -> pl.LazyFrame:
        table = self._tables[name]
        rows = pl.read_parquet(table.rows).lazy()
        if (base := table.base) is None:
            return rows
        places = pl.read_parquet(table.places)
        shared = scan_table(verify(base.path(self._folder), base.checksum))
        step, after = pl.col("step"), shared.select(pl.len()).collect().item() - 1
        order = places.select(pl.coalesce(step.cum_sum(), after + step.is_null().cum_sum().cast(pl.Int64))).to_series()
        rows = pl.concat([shared, rows]).select(pl.all().gather(order))
        return rows.with_columns(places.drop("step").get_columns()).select(table.columns)


def pack_of(folder: StoreFolder, run_id: str) -> Pack | None:
    pack = Pack(folder, run_id)
    return pack if pack.path.exists() else None


def pack_older(folder: StoreFolder, runs: list[str]) -> list[Pack]:
    """Returns the packs of these snapshots. The caller holds the lock."""
    packs: list[Pack] = []
    for run_id in reversed(runs):
        if not pack_of(folder, run_id) and run_id in runs[_LEFT_LOOSE:]:
            # A snapshot that is damaged, or finds the disk full, stays as it is.
            with suppress(TautraceError, OSError, pl.exceptions.PolarsError):
                _pack(folder, run_id, packs[-1].bases if packs else (), runs)
        if pack := pack_of(folder, run_id):
            packs.append(pack)
            for path in pack.path.parent.glob("*.parquet"):
                with suppress(OSError):  # Windows keeps a file that a reader has open
                    path.unlink()
    return packs


def _pack(folder: StoreFolder, run_id: str, earlier: Iterable[Base], runs: Collection[str]) -> None:
    home = folder.snapshots / run_id
    manifest = read_manifest(home)
    paths = {path.stem: path for path in sorted(home.glob("*.parquet")) if path.stem != _ONLY_FOR_THE_NEXT_RUN}
    # Format 1 has no checksums, and so is left as its release wrote it.
    is_whole = all(checksum(path) == manifest.checksums.get(path.name) for path in paths.values())
    if not is_whole or not {"session_table", *manifest.tables} <= set(paths):
        return
    # Once its own snapshot has expired, a base gains no new users, so that its rows expire too.
    usable = {base.table: base for base in earlier if base.run_id in runs}
    tables = {}
    for name, path in paths.items():
        if path.stat().st_size < _SHARED_FROM_BYTES:
            tables[name] = _Table(path.read_bytes())
        else:
            tables[name] = _against_a_base(folder, run_id, path, usable.get(name))
    packed = zstd.compress(msgspec.msgpack.encode(tables), options={zstd.CompressionParameter.checksum_flag: 1})
    write_file(new := home / f"{PACK}.new", lambda file: file.write(packed))
    sync_folder(folder.scores)
    os.replace(new, home / PACK)
    sync_folder(home)


def _against_a_base(folder: StoreFolder, run_id: str, path: Path, base: Base | None) -> _Table:
    table = scan_table(path)
    columns = table.collect_schema().names()
    lasting = table.select(pl.selectors.by_name(sorted(set(columns) - set(_MOVING))))
    found = _rows_in(scan_table(base.path(folder)), lasting) if base else None
    if base is None or found is None:
        place = Base(run_id, path.stem, "").path(folder)
        write_file(place, lambda file: lasting.sink_parquet(file, compression="zstd"))
        base = Base(run_id, path.stem, checksum(place))
        found = pl.int_range(table.select(pl.len()).collect().item(), eager=True)
    step = found - found.forward_fill().shift().fill_null(0)  # mostly 1, which takes no space
    places = table.select(name for name in _MOVING if name in columns).collect().get_columns()
    own = lasting.with_row_index("#").filter(pl.col("#").is_in(found.is_null().arg_true().implode())).drop("#")
    return _Table(_parquet(own.collect()), base, _parquet(pl.DataFrame([step.alias("step"), *places])), columns)


def _rows_in(base: pl.LazyFrame, table: pl.LazyFrame) -> pl.Series | None:
    """For each row of the table, an equal row of the base or null. None where they have too little in common."""
    if base.collect_schema() != table.collect_schema():
        return None
    known, wanted = (one.select(digest=pl.struct(pl.all()).hash()).collect(engine="streaming") for one in (base, table))
    rows = wanted.join(known.with_row_index("row").unique("digest"), on="digest", how="left", maintain_order="left")
    return rows["row"].cast(pl.Int64) if rows["row"].null_count() <= _MOST_CHANGED * rows.height else None


def _parquet(table: pl.DataFrame) -> bytes:
    table.write_parquet(buffer := io.BytesIO(), compression="uncompressed", statistics=False)
    return buffer.getvalue()
