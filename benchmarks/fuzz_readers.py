"""Feed every reader damaged logs: none may raise, and none may hang.

    python -m benchmarks.fuzz_readers [--seconds 120] [--seed 0] [--format NAME] [FOLDER...]

Each round damages one file of a set of made-up logs (or of copies of your own) and reads its format's whole folder, so
that companion files are damaged too. A failure prints its seed, which `--seed` replays.
"""

import argparse
import csv
import gzip
import io
import json
import random
import shutil
import signal
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.sample_logs import write_logs
from tautrace.pipelines.readers.registry import read_paths

HANG_SECONDS = 10
_LARGEST_FILE = 300_000
_ODD_VALUES: tuple[Any, ...] = (
    *(None, True, 0, -1, 1.5, 10**30, 10**400, 1e308, float("nan")),
    *("", " ", "7", "-1", "inf", "\x00", "\ud83d", "../..", "/", "<a_b>" * 5000, "{" * 5000, "x" * 100_000),
    *([], [None], [[]], [{}], ["a", 1], {}, {"": None}, {"type": []}),
)
_ODD_BYTES = (b"\x00", b"\xff\xfe", b"\n", b"\r", b'"', b"\\", b"{", b"]", b"[" * 3000, b"\xef\xbb\xbf", b"9" * 5000)


class Hang(BaseException):
    """Not an Exception, so that no reader can catch it."""


def mutate(data: bytes, draw: random.Random) -> bytes:
    """Mostly valid JSON of the wrong shape, which gets past the parser and into the reader."""
    values = _parsed(data)
    if values and draw.random() < 0.8:
        for _ in range(draw.choice((1, 1, 2, 5))):
            _mutate_value(values, draw)
        return "\n".join(map(json.dumps, values)).encode()
    start = draw.randrange(len(data) + 1)
    end = start + draw.choice((0, 1, 40, 2000))
    return data[:start] + draw.choice((b"", draw.choice(_ODD_BYTES) + data[end:], data[end:], data[start // 2 :]))


def mutate_table(data: bytes, suffix: str, draw: random.Random) -> bytes:
    """Mostly a sound file with odd cells or column names."""
    if draw.random() < 0.3:
        return mutate(data, draw)
    table = pl.read_parquet(data) if suffix == ".parquet" else pl.read_csv(data, infer_schema=False)
    rows = [table.columns, *map(list, table.rows())]
    for _ in range(draw.choice((1, 2, 5))):
        odd = draw.choice((*_ODD_VALUES, *draw.choice(rows)))
        cell = odd if isinstance(odd, str) else json.dumps(odd)
        draw.choice(rows)[draw.randrange(table.width)] = cell.encode(errors="replace").decode()
    if suffix == ".parquet":
        columns = {name or "": cells for name, *cells in zip(*rows, strict=True)}
        pl.DataFrame(columns, strict=False).write_parquet(packed := io.BytesIO())
        return packed.getvalue()
    csv.writer(text := io.StringIO(), delimiter=draw.choice(",,;\t")).writerows(rows)
    return text.getvalue().encode()


def _parsed(data: bytes) -> list[Any]:
    for pieces in ([data], data.splitlines()):
        try:
            return [json.loads(piece) for piece in pieces]
        except ValueError:
            continue
    return []


def _mutate_value(values: list[Any], draw: random.Random) -> None:
    places = list(_places(values))
    if not places:
        return
    # Drawing the field's name first gives a header as much attention as the many messages.
    field = draw.choice(sorted({name for name, _, _ in places}))
    _, holder, key = draw.choice([place for place in places if place[0] == field])
    _, other, other_key = draw.choice(places)
    if draw.random() < 0.15:
        del holder[key]
    else:
        choices = (*_ODD_VALUES, *[other[other_key], [holder[key]], json.dumps(holder[key])] * 4)
        holder[key] = json.loads(json.dumps(draw.choice(choices)))


def _places(holder: Any, name: str = "") -> Iterator[tuple[str, Any, Any]]:
    items = holder.items() if isinstance(holder, dict) else enumerate(holder) if isinstance(holder, list) else ()
    for key, value in items:
        field = key if isinstance(key, str) else f"{name}[]"
        yield field, holder, key
        yield from _places(value, field)


@contextmanager
def _time_limit() -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise Hang(f"still reading after {HANG_SECONDS} s of CPU")

    previous = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def fuzz_once(files: list[Path], seed: int) -> bool:
    """Read the files with one of them damaged, and say whether anything went to `rejects`."""
    draw = random.Random(seed)
    victim = draw.choice(files)
    original = victim.read_bytes()
    is_table = victim.suffix in (".csv", ".parquet")
    victim.write_bytes(mutate_table(original, victim.suffix, draw) if is_table else mutate(original, draw))
    try:
        with _time_limit():
            return not read_paths(files)[1].is_empty()
    finally:
        victim.write_bytes(original)


def made_up_logs(folder: Path) -> dict[str, list[Path]]:
    """Each JSON format, and the native log as tables, with a table of verdicts, and compressed."""
    logs = write_logs(folder, sessions=2, turns=3, output_lines=1)
    native = logs["native"][0].read_bytes()
    rows = [
        {name: value if isinstance(value, str) else json.dumps(value) for name, value in json.loads(line).items()}
        for line in native.splitlines()
    ]
    events = pl.DataFrame(rows, infer_schema_length=None)
    events.write_csv(folder / "events.csv")
    events.write_parquet(folder / "events.parquet")
    verdicts = events.select(pl.col("session_id").unique(maintain_order=True), passed=True, feedback=pl.lit("up"))
    verdicts.write_csv(folder / "verdicts.csv")
    (folder / "events.jsonl.gz").write_bytes(gzip.compress(native, mtime=0))
    tables = [folder / name for name in ("events.csv", "events.parquet", "verdicts.csv")]
    return {**logs, "table": tables, "compressed": [folder / "events.jsonl.gz"]}


def _copies(folders: list[Path], scratch: Path) -> dict[str, list[Path]]:
    found = [path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file()]
    small = [path for path in found if path.stat().st_size <= _LARGEST_FILE and path.suffix not in (".md", ".txt")]
    return {str(path): [Path(shutil.copy(path, scratch / f"{n}-{path.name}"))] for n, path in enumerate(small)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--format", help="only the made-up logs of this format, such as codex")
    options = parser.parse_args()
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        logs = _copies(options.folders, Path(scratch)) or made_up_logs(Path(scratch))
        if options.format and options.format not in logs:
            parser.error(f"--format is one of {', '.join(sorted(logs))}")
        names = [options.format] if options.format else sorted(logs)
        seed, deadline = options.seed, time.monotonic() + options.seconds
        while time.monotonic() < deadline:
            name = names[seed % len(names)]
            try:
                counts["with rejects" if fuzz_once(logs[name], seed) else "without rejects"] += 1
            except KeyboardInterrupt:
                raise
            except BaseException:  # a panic in polars is no Exception either
                counts["failed"] += 1
                print(f"{name}, seed {seed}:\n{traceback.format_exc(limit=-3)}")
            seed += 1
    print(f"{counts.total():,} damaged logs from {len(names)} sets: {dict(counts)}; {counts['failed']} failures")
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
