"""From changed files to new batches."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from ...signals.schema import LINK_TYPES
from ..config import Config
from ..io.processes import in_processes
from ..io.progress import Progress
from ..io.workers import CORES, THREADS, BoundedPool, Workers
from ..readers.buffer import Buffer
from ..readers.sink import Sink
from ..settings.mapping import MappingSettings
from ..store.batches import Written
from ..store.folder import StoreFolder
from ..store.ledger import FileRecord, Ledger
from ..store.links import LINK_SCHEMA
from .intake import Changed, reader_versions
from .known import Known
from .likeness import trails_of
from .plausibility import without_impossible
from .read_file import Reading, read_file
from .storing import private_rejects, store_events
from .tasks import cluster_tasks, group_copies, local_tasks, size_of


@dataclass
class Ingested:
    new_events: int = 0  # not those of files that were only read again
    readings: list[Reading] = field(default_factory=list)
    batches: list[Written] = field(default_factory=list)
    links: list[pl.DataFrame] = field(default_factory=list)
    rejects: list[pl.DataFrame] = field(default_factory=list)
    trails: list[pl.DataFrame] = field(default_factory=list)

    def extend(self, others: "list[Ingested]") -> None:
        for other in others:
            self.new_events += other.new_events
            self.readings += other.readings
            self.batches += other.batches
            self.links += other.links
            self.rejects += other.rejects
            self.trails += other.trails


def ingest(
    folder: StoreFolder, changed: list[Changed], ledger: Ledger, config: Config, workers: Workers, progress: Progress
) -> Ingested:
    groups, total, ingested = group_copies(changed), size_of(changed), Ingested()
    read = partial(_ingest_files, folder, ledger.records, config)
    if workers.is_remote:
        tasks = cluster_tasks(groups)
        for done, result in enumerate(workers.map(partial(read, 1), tasks), 1):
            ingested.extend([result])
            progress("Reading", done, len(tasks))
        return ingested
    # A team's own reader may rest on what its program has set up in this process.
    shares, left = local_tasks(groups, 1 if config.readers else CORES)
    shared = total - size_of(left)
    if shares:
        from ...models.estimator.intervals import load_statsmodels  # the other processes do without scipy

        pace = shared / max(size_of(shares[0]), 1)
        read_share = partial(read, 0, full_at=2 / len(shares))  # together they hold two buffers, however many they are
        with in_processes(read_share, shares[1:]) as others:
            load_statsmodels()  # while the others start; later, no other core would have work
            own = read_share(shares[0], lambda done: progress("Reading", int(done * pace), total))
            ingested.extend([own, *others])
    ingested.extend([read(THREADS, left, lambda done: progress("Reading", shared + done, total))])
    return ingested


def maps_paths(mapping: MappingSettings) -> bool:
    return '"path":"' in mapping.model_dump_json()


def _ingest_files(
    folder: StoreFolder,
    records: list[FileRecord],
    config: Config,
    threads: int,
    changed: list[Changed],
    report: Callable[[int], None] = lambda done: None,
    full_at: float = 1.0,
) -> Ingested:
    ingested, versions = Ingested(), reader_versions(config.readers)
    known, by_path = Known(records), maps_paths(config.mapping)
    finished = within = size = 0
    with BoundedPool(partial(_store_buffer, folder, config), threads) as pool:

        def hand_over(buffer: Buffer) -> None:
            nonlocal within
            within += buffer.size
            ingested.extend(pool.put(buffer))
            report(finished + min(within, size))

        sink = Sink(hand_over, full_at)
        for change in changed:
            within, size = -sink.buffer.size, change.stat.size
            ingested.readings.append(read_file(change, known, versions, config, sink, maps_paths=by_path))
            sink.flush_if_full()
            report(finished := finished + size)
        size = 0
        sink.flush()
        ingested.extend(pool.drain())
    is_new = ~pl.col("file_id").is_in([change.file_id for change in changed if not change.is_new])
    ingested.new_events = sum(int(written.index.filter(is_new)["rows"].sum()) for written in ingested.batches)
    return ingested


def _store_buffer(folder: StoreFolder, config: Config, buffer: Buffer) -> Ingested:
    events, rejects = buffer.tables()
    events, flagged = without_impossible(events)
    rejects = pl.concat([rejects, flagged])
    stored = Ingested(rejects=[private_rejects(rejects, config.privacy, folder.salt)])
    is_link = events["type"].is_in(LINK_TYPES)
    if is_link.any():
        stored.links.append(events.select(LINK_SCHEMA.names()).filter(is_link).drop_nulls().unique())
        events = events.filter(~is_link)
    if events.height:
        stored.trails.append(trails_of(events))
        stored.batches.append(store_events(folder, events, config))
    return stored
