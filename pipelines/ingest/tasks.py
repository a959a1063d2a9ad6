"""Sharing the changed files out among processes, so that copies of one log are read by the same one."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate, chain, groupby

from ..io import files
from ..io.errors import ReadError
from ..io.text import utf8_blocks
from ..readers.buffer import FULL_BYTES
from ..readers.formats import native
from ..readers.source import Source
from .intake import Changed

Files = list[Changed]

LEAST_SHARE_BYTES = 50 << 20  # a process takes about a second to start
_LARGEST_TASK_BYTES = 512 << 20
_TASKS_ON_A_CLUSTER = 64
_OPENING_BYTES = 1024
_MOST_COPIES = 200  # more are likelier to be different logs that open with one prompt
_COST_OF_A_COPY = 0.2  # against reading it


def size_of(changed: Iterable[Changed]) -> int:
    return sum(change.stat.size for change in changed)


def group_copies(changed: Files) -> list[Files]:
    """Files that open alike, longest first, so that a short copy is seen to be in a long one, and not read."""
    alike: dict[object, Files] = defaultdict(list)
    for change in changed:
        opening: object = change.stat.path
        if not files.is_remote(change.stat.path):
            with suppress(OSError, ReadError):  # decoded, as a rotated copy may be compressed
                opening = hash(next(utf8_blocks(change.stat.path, _OPENING_BYTES), b"")[:_OPENING_BYTES])
        alike[opening].append(change)
    groups = (sorted(group, key=lambda change: -change.stat.size) for group in alike.values())
    return [group[at : at + _MOST_COPIES] for group in groups for at in range(0, len(group), _MOST_COPIES)]


def cluster_tasks(groups: list[Files]) -> list[Files]:
    """Many, as the workers' number and speed are not known."""
    size = max(min(sum(map(size_of, groups)) // _TASKS_ON_A_CLUSTER, _LARGEST_TASK_BYTES), 1)
    starts = accumulate(map(size_of, groups), initial=0)
    return [list(chain(*task)) for _, task in groupby(groups, lambda _: next(starts) // size)]


def local_tasks(groups: list[Files], cores: int) -> tuple[list[Files], Files]:
    """An even share for each process that pays for itself, and the files that are left to this one's threads."""
    costs = {at: _cost(group) for at, group in enumerate(groups) if cores > 1 and not _stays_here(group[0])}
    loads = [0.0] * min(cores, len(costs), int(sum(costs.values()) // LEAST_SHARE_BYTES))
    owners: dict[int, int] = {}
    for at in sorted(costs, key=lambda at: -costs[at]) if len(loads) > 1 else ():
        owners[at] = lightest = loads.index(min(loads))
        loads[lightest] += costs[at]
    shares: dict[int | None, Files] = defaultdict(list)
    for at, group in enumerate(groups):
        shares[owners.get(at)] += group
    left = shares.pop(None, [])
    return list(shares.values()), left


def _cost(group: Files) -> float:
    return group[0].stat.size + _COST_OF_A_COPY * size_of(group[1:])


def _stays_here(change: Changed) -> bool:
    """Which remote files are copies is not known. A long native log is parsed outside Python, so threads do."""
    if files.is_remote(change.stat.path):
        return True
    with suppress(OSError, ReadError):
        return change.stat.size > FULL_BYTES and native.recognise(Source(change.stat))
    return False
