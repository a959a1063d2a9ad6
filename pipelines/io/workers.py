"""Running the same plain function over many pieces of work: on this machine's cores, or wherever a cluster is."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, Protocol, TypeVar

Piece = TypeVar("Piece")
Done = TypeVar("Done")

# Each process or thread holds a chunk in memory, and polars spreads a thread's work over the cores as well.
CORES = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
THREADS = min(4, CORES)


class Workers(Protocol):
    is_remote: bool

    def map(self, function: Callable[[Any], Done], pieces: Iterable[Any]) -> Iterator[Done]:
        """The results, in the order of the pieces."""
        ...


class LocalWorkers:
    """polars, DuckDB and Arrow release the interpreter's lock, so threads are enough."""

    is_remote = False

    def map(self, function: Callable[[Any], Done], pieces: Iterable[Any]) -> Iterator[Done]:
        with BoundedPool(function) as pool:
            for piece in pieces:
                yield from pool.put(piece)
            yield from pool.drain()


class BoundedPool(Generic[Piece, Done]):
    """Works on pieces while the caller makes more, and holds the caller back so that memory stays bounded."""

    def __init__(self, function: Callable[[Piece], Done], threads: int = THREADS) -> None:
        self._function, self._threads = function, threads
        self._pool = ThreadPoolExecutor(max(threads, 1))
        self._running: deque[Future[Done]] = deque()

    def put(self, piece: Piece) -> list[Done]:
        self._running.append(self._pool.submit(self._function, piece))
        return self._wait_until(self._threads)

    def drain(self) -> list[Done]:
        return self._wait_until(0)

    def _wait_until(self, running: int) -> list[Done]:
        return [self._running.popleft().result() for _ in range(len(self._running) - running)]

    def __enter__(self) -> "BoundedPool[Piece, Done]":
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        _return_freed_memory()


def _return_freed_memory() -> None:
    """malloc keeps what the threads freed, and polars, with an allocator of its own, cannot reuse it."""
    import pyarrow

    pyarrow.system_memory_pool().release_unused()
