"""Results go to standard output, everything else to standard error, and log text never controls the terminal."""

import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from ..io.progress import Progress
from ..outputs.text import visible

_PIPE_WIDTH = 160
_SECONDS_BETWEEN_LOG_LINES = 10


def _console(*, stderr: bool) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if is_terminal else _PIPE_WIDTH
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


out = _console(stderr=False)
err = _console(stderr=True)


def plain(text: object) -> str:
    return visible(str(text))


def warn(message: str) -> None:
    err.print(f"Warning: {plain(message)}", style="yellow", soft_wrap=True)


def print_json(answer: dict[str, Any]) -> None:
    print(json.dumps(answer, indent=2, allow_nan=False))


def print_table(titles: Iterable[str], rows: Iterable[Iterable[str]], *, texts: int = 1) -> None:
    """The first `texts` columns are words, and the rest figures."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=out.width < 100, header_style="bold")
    for place, title in enumerate(titles):
        table.add_column(plain(title), justify="left" if place < texts else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    out.print(table)


def say(text: str, style: str | None = None) -> None:
    """A terminal wraps at words; a pipe gets the line whole."""
    out.print(plain(text).replace("−", "-"), style=style, soft_wrap=not out.is_terminal)


@contextmanager
def progress_reporter() -> Iterator[Progress]:
    """A bar in a terminal; in a log file, a line now and then while the work is long."""
    if not err.is_terminal:
        yield _line_now_and_then()
        return
    from rich import progress as bars

    columns = (bars.SpinnerColumn(), "{task.description}", bars.BarColumn(), bars.TaskProgressColumn())
    with bars.Progress(*columns, bars.TimeElapsedColumn(), console=err, transient=True) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=max(total, 1))


def _line_now_and_then() -> Progress:
    last = time.monotonic()

    def report(stage: str, done: float, total: float) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LOG_LINES:
            last = time.monotonic()
            err.print(f"{stage}: {done / total:.0%}" if total else stage)

    return report
