"""Further processes, for work in Python, which threads could only take in turn."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from .errors import TautraceError

Done = TypeVar("Done")

_ONE_THREAD_EACH = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@contextmanager
def in_processes(function: Callable[[Any], Done], pieces: Sequence[Any]) -> Iterator[Iterator[Done]]:
    """Starts a process for each piece, and gives their results in order. The caller can work meanwhile."""
    # Unlike the standard library's pool, loky's does not run the calling script again in each process.
    from loky import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(len(pieces), initializer=_follow, initargs=(os.getpid(),), env=_ONE_THREAD_EACH)
    try:
        yield pool.map(function, pieces)
    except BrokenProcessPool as error:
        raise TautraceError("A process of this run was killed; the machine may be out of memory.") from error
    finally:
        pool.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """The parent answers Ctrl-C for all, and nothing goes on writing to the store once it is dead."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
