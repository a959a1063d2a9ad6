"""Reading one new or changed file: only what is new in it, where the store has seen its start under any name."""

import json
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass

import xxhash
from msgspec.structs import replace

from ..config import Config
from ..io import files
from ..io.errors import ReadError, describe
from ..readers.base import Reader
from ..readers.formats import native
from ..readers.registry import collector_paused, read_source, readers, recognise
from ..readers.sink import Sink
from ..readers.source import Source, companion_version
from ..store.ledger import FileRecord
from .intake import Changed, can_be_read_better, companions_changed, is_outdated, merge_arms
from .known import Known, begins_with, is_in_place


@dataclass
class Reading:
    record: FileRecord
    previous: FileRecord | None = None  # what its path held, where this is something else
    parent: FileRecord | None = None  # the stored content that it carries on
    covers: tuple[FileRecord, ...] = ()  # other readings, all of whose content this one holds
    read_again_from: int | None = None  # the line from which this content's earlier rejects no longer stand
    is_document: bool = False

    @property
    def has_news(self) -> bool:
        return bool(self.record.format) and (not self.parent or self.record.offset > self.parent.offset)


@collector_paused()
def read_file(
    change: Changed, known: Known, versions: Mapping[str, int], config: Config, sink: Sink, *, maps_paths: bool
) -> Reading:
    stat, previous = change.stat, change.previous
    source = Source(stat, config.mapping, config.metric_columns)
    record = FileRecord(
        path=files.printable(stat.path),
        size=stat.size,
        version=stat.version,
        file_id=change.file_id,
        # Handed on even by a version that is cut off or empty.
        lineage=previous.lineage if previous else change.file_id,
        split=bool(previous and previous.split),
        edition=change.file_id,
        arms=merge_arms(previous, change.arms),
    )
    try:
        reader = recognise(source, readers(config.readers))
        if reader is None:
            return Reading(record)
        head = xxhash.xxh3_64_hexdigest(source.head.partition(b"\n")[0])
        record = replace(record, format=reader.name, reader_version=reader.version, head=head)
        # Where the path says something of its sessions, a copy elsewhere does not stand for the file.
        is_portable = not reader.document and not maps_paths
        reading = _read_log(source, reader, record, previous, known, versions, sink, is_portable=is_portable)
    except (ReadError, OSError) as error:
        sink.buffer.add_reject(record.file_id, getattr(error, "line", None), describe(error), None)
        # A file that could not be opened is tried again next time, changed or not.
        return Reading(replace(record, broken=True, version="" if isinstance(error, OSError) else stat.version))
    known.add(reading.record)
    return reading


def _read_log(
    source: Source,
    reader: Reader,
    record: FileRecord,
    previous: FileRecord | None,
    known: Known,
    versions: Mapping[str, int],
    sink: Sink,
    *,
    is_portable: bool,
) -> Reading:
    by_line = reader is native.READER and native.is_appendable(source)
    starts: list[FileRecord] = []
    if not by_line or known.has_seen(record.head):
        starts, length, digest = known.starts_of(source, record.head, previous)
        starts = [other for other in starts if other.format == record.format]
        record = replace(record, offset=length, digest=digest)
    own = previous if previous in starts else None
    if own and own.digest == record.digest and not (companions_changed(own) or can_be_read_better(own, versions)):
        return Reading(replace(own, path=record.path, size=record.size, version=record.version), parent=own)
    may_be_copy = is_portable and record.offset and (not previous or previous.contained or own)
    if may_be_copy and (copy := _as_copy(record, known, versions, starts)):
        return copy

    # A copy that is still in its place stays a file of its own, if its place matters, but they share their history.
    if not previous and (twin := next((one for one in starts if not (one.partial or _found_companions(one))), None)):
        record = replace(record, lineage=twin.lineage, edition=twin.edition)
    starts = [
        other
        for other in starts
        if other.path == record.path
        or (is_portable and not _found_companions(other))
        or not is_in_place(other, record.path)
    ]
    intact = [other for other in starts if not other.partial]
    resumable = [one for one in intact if by_line and one.lines and not (one.contained or is_outdated(one, versions))]
    parent = max(resumable or ([own] if own else intact), key=lambda one: (one.offset, one is own), default=None)
    if parent:
        record = replace(record, lineage=parent.lineage, arms=parent.arms, split=parent.split)
        if parent.path == record.path or not _found_companions(parent):
            record = replace(record, edition=parent.edition)

    read_again_from = None
    if by_line:
        start = native.Position()
        if parent and resumable:
            start = native.Position(parent.lines, parent.offset - parent.tail)
            record = replace(record, file_id=parent.file_id)
        sink.start_file(record.file_id, "native")
        end, read_again_from = native.read_after(source, sink, start), start.lines + 1
        record = replace(record, lines=end.lines, offset=end.offset + end.tail, tail=end.tail, digest=end.digest)
    else:  # other formats need their earlier lines to make sense of later ones
        record = replace(record, empty=not read_source(source, reader, sink, record.file_id))
        sink.buffer.unsettled_bytes += record.offset
        sink.buffer.settle_if_due()
        record = replace(record, companions=json.dumps(source.companions, sort_keys=True))
    covers = tuple(other for other in starts if _is_covered(other, record, versions))
    return Reading(record, None if own else previous, parent, covers, read_again_from, reader.document)


def _is_covered(other: FileRecord, record: FileRecord, versions: Mapping[str, int]) -> bool:
    """Not where its other arms, or what its companions said, would be lost with it."""
    if other.file_id == record.file_id or other.contained or other.arms not in ("{}", record.arms):
        return False
    if not _found_companions(other):
        return True
    return other.path == record.path and (companions_changed(other) or can_be_read_better(other, versions))


def _as_copy(record: FileRecord, known: Known, versions: Mapping[str, int], starts: list[FileRecord]) -> Reading | None:
    """A log that is the start of a longer one, as a checkpoint of a running session is, need not be read."""
    for longer in known.longer_than(record):
        if longer.format != record.format or is_outdated(longer, versions) or _found_companions(longer):
            continue
        there, here = posixpath.dirname(longer.path), posixpath.dirname(record.path)
        companions = {
            posixpath.normpath(posixpath.join(here, posixpath.relpath(path, there))): ""
            for path in json.loads(longer.companions)
        }
        is_alone = not any(companion_version(path) for path in companions if files.may_follow(path, record.path))
        if is_alone and is_in_place(longer, record.path) and begins_with(longer, record):
            record = replace(
                record,
                **{name: getattr(longer, name) for name in ("file_id", "lineage", "edition", "arms")},
                contained=True,
                companions=json.dumps(companions, sort_keys=True),
            )
            covers = tuple(other for other in starts if _is_covered(other, record, versions))
            return Reading(record, parent=longer, covers=covers)
    return None


def _found_companions(record: FileRecord) -> bool:
    return record.companions != "{}" and any(json.loads(record.companions).values())
