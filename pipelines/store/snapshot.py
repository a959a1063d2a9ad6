"""Reading a published snapshot. What it holds never changes, so no lock is needed."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import polars as pl

from ...models.alert import Alert, alerts_of
from ...models.settings import Settings
from ...models.tables.failed_checks import after_checks, with_alerts
from ...signals.schema import EVENT_SCHEMA
from ..config import Config
from ..io.errors import TautraceError, UsageError
from .batches import batch_path, part_path, read_parts
from .folder import NoSnapshotError, StoreFolder, checksum
from .frames import scan_table
from .ledger import Ledger
from .manifest import read_manifest
from .migrate import rebuild_index, upgrade_config, upgrade_table
from .packing import Pack, pack_of

__all__ = ["NoSnapshotError", "Snapshot", "current_run_id", "list_runs", "open_snapshot"]


class Snapshot:
    def __init__(self, folder: StoreFolder, run_id: str) -> None:
        self.folder = folder
        self.run_id = run_id
        self.path = folder.snapshots / run_id
        self.manifest = read_manifest(self.path)
        self._verified: set[Path] = set()
        self._pack: Pack | None = None

    @property
    def pack(self) -> Pack | None:
        """Later runs may pack the snapshot while it is open."""
        self._pack = self._pack or pack_of(self.folder, self.run_id)
        return self._pack

    @cached_property
    def config(self) -> Config:
        return Config.from_stored(upgrade_config(self.manifest.config))

    @cached_property
    def settings(self) -> Settings:
        stored = Settings.model_validate(upgrade_config({"analysis": self.manifest.settings})["analysis"])
        return self.with_findings(stored)

    def with_findings(self, settings: Settings) -> Settings:
        """Any settings, made to carry this run's failed checks and open alerts."""
        settings = with_alerts(settings, self.alerts)
        return after_checks(settings, self.table("checks")) if "checks" in self.manifest.tables else settings

    @cached_property
    def alerts(self) -> list[Alert]:
        """Those that are open. Version 0.1 had none."""
        return alerts_of(self.table("alerts")) if "alerts" in self.manifest.tables else []

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger.from_table(self.state_table("ledger"))

    def table(self, name: str) -> pl.DataFrame:
        """One that the run published. `outputs.catalogue` has those that are made on demand."""
        if name not in self.manifest.tables:
            raise UsageError(f"The snapshot has no table {name!r}. It has: {', '.join(self.manifest.tables)}.")
        return self._read(name)

    def session_table(self) -> pl.DataFrame:
        """One wide row for each session: the input of every estimate."""
        return self._read("session_table")

    def scan_sessions(self) -> pl.LazyFrame:
        return self._scan("session_table")

    def has_state_table(self, name: str) -> bool:
        return name != "trails" or self.manifest.format_version > 1

    def state_table(self, name: str) -> pl.DataFrame:
        if name == "index" and self.manifest.format_version == 1:
            return rebuild_index(self.folder, self.manifest.batches)
        return self._read(f"state.{name}")

    def scan_index(self) -> pl.LazyFrame:
        """Where each stored id has rows, and how many."""
        return self._scan("state.index").select("session_id", "file_id", "batch", "rows")

    def units(self, session_ids: Iterable[str] | None = None) -> pl.DataFrame:
        """The scored units of these sessions or of all, each with the `index` of its events in the session."""
        return self._read_parts("units", session_ids)

    def turns(self, session_ids: Iterable[str] | None = None) -> pl.DataFrame:
        return self._read_parts("turns", session_ids)

    def event_files(self) -> list[Path]:
        """The batches, as they were read: an event that was delivered twice is in them twice."""
        return self.verify_batches(batch.name for batch in self.manifest.batches)

    def verify_batches(self, names: Iterable[str]) -> list[Path]:
        return [self._verify(batch_path(self.folder, name)) for name in names]

    def scan_events(self) -> pl.LazyFrame:
        return pl.concat(
            [pl.LazyFrame(schema=EVENT_SCHEMA), *map(scan_table, self.event_files())], how="diagonal_relaxed"
        )

    def _read_parts(self, kind: str, session_ids: Iterable[str] | None) -> pl.DataFrame:
        scan = self.scan_sessions().select("session_id", "part")
        parts = (scan if session_ids is None else scan.filter(pl.col("session_id").is_in(list(session_ids)))).collect()
        for part in parts["part"].unique():
            self._verify(part_path(self.folder, part, kind))
        return read_parts(self.folder, kind, parts)

    def _verify(self, path: Path, expected: str | None = None) -> Path:
        """Parquet with altered bytes may still open, and give other values."""
        if path not in self._verified and (expected := expected or self.manifest.checksums.get(path.name)):
            try:
                is_whole = checksum(path) == expected
            except FileNotFoundError:
                is_whole = False
            except OSError as error:
                raise TautraceError(f"Cannot read {path}: {error.strerror}.") from error
            if not is_whole:
                raise TautraceError(f"{path} is damaged or missing. `tautrace run` publishes a repaired snapshot.")
            self._verified.add(path)
        return path

    def _scan(self, name: str) -> pl.LazyFrame:
        if (pack := self.pack) and pack.holds(name):
            return pack.scan(name, self._verify)
        table = scan_table(self._verify(self.path / f"{name}.parquet"))
        return upgrade_table(name, table) if self.manifest.format_version == 1 else table

    def _read(self, name: str) -> pl.DataFrame:
        try:
            return self._scan(name).collect(engine="in-memory")
        except (OSError, pl.exceptions.ComputeError) as error:
            raise TautraceError(f"Cannot read `{name}` of the snapshot {self.path}: {error}") from error


def list_runs(store: str | Path) -> list[str]:
    """The run ids of the snapshots that are kept, newest first."""
    return StoreFolder(store).runs()


def current_run_id(store: str | Path) -> str | None:
    return next(iter(list_runs(store)), None)


def open_snapshot(store: str | Path, run_id: str | None = None) -> Snapshot:
    folder = StoreFolder(store)
    runs = folder.runs()
    if not runs:
        raise NoSnapshotError(f"Nothing is published in {store} yet. Start with `tautrace run LOGS`, or give --store.")
    if run_id is not None and run_id not in runs:
        raise NoSnapshotError(f"{store} has no snapshot {run_id!r}. It keeps: {', '.join(runs)}.")
    return Snapshot(folder, run_id or runs[0])
