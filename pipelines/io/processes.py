"""Further processes, for work in Python, which threads could only take in turn.

Pools do not serve. The standard library's runs the calling script again. It and loky's import from the current folder,
where a project may have a `random.py`, and refuse to start within another pool's worker.
"""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

from .errors import TautraceError

Done = TypeVar("Done")

_ONE_THREAD_EACH = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# It imports from where its parent does, and leaves Ctrl-C to it.
_START = f"""
import sys
sys.path[:] = sys.argv[1:]
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
from {__name__} import _work
_work()
"""


@contextmanager
def in_processes(function: Callable[[Any], Done], pieces: Sequence[Any]) -> Iterator[Iterator[Done]]:
    """Starts a process for each piece, and gives their results in order. The caller can work meanwhile."""
    command, environment = [sys.executable, "-c", _START, *map(str, sys.path)], os.environ | _ONE_THREAD_EACH
    with ExitStack() as stack:
        threads, answers = stack.enter_context(ThreadPoolExecutor(len(pieces))), []
        for piece in pieces:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
            stack.callback(process.wait)
            stack.callback(process.kill)
            answers.append(threads.submit(_ask, process, pickle.dumps((function, piece))))
        yield (answer.result() for answer in answers)


def _ask(process: subprocess.Popen[bytes], task: bytes) -> Any:
    assert process.stdin and process.stdout
    answer = b""
    with suppress(OSError), process:  # the pipe breaks if it has died
        process.stdin.write(task)
        process.stdin.flush()
        answer = process.stdout.read()
        process.wait()
    if status := process.wait():
        raise TautraceError(f"A process of this run was killed (status {status}); the machine may be out of memory.")
    result, error = pickle.loads(answer)
    if error:
        raise error
    return result


def _work() -> None:
    def end_with_parent() -> None:
        """Nothing may go on writing to the store once the lock's holder is dead."""
        os.read(0, 1)
        os._exit(1)

    with open(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # whatever a library prints is no part of the answer
        function, piece = pickle.load(sys.stdin.buffer)
        threading.Thread(target=end_with_parent, daemon=True).start()
        try:
            outcome = function(piece), None
        except Exception as error:
            if not isinstance(error, TautraceError):
                error.add_note(traceback.format_exc())
            outcome = None, error
        pickle.dump(outcome, answer)
    os._exit(0)
