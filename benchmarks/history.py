"""What files that change cost a store, each beside a clean read of the same logs.

    python -m benchmarks.history [nights] [busy_nights] [files] [copies]

The runs read, score and commit, and leave out the estimates, except for the snapshots whose size is measured.
Times are CPU seconds.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.sample_logs import per_session, traces
from benchmarks.sample_logs.scripts import script
from tautrace.pipelines.config import Config
from tautrace.pipelines.store.snapshot import open_snapshot
from tests.pipelines.ingest.histories import night, stored_rows
from tests.support import run_stages


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def nights(folder: Path, sessions: int = 1, count: int = 200) -> None:
    """One OTel file gains this many sessions of 12 events each night."""
    log = folder / "traces.jsonl"
    for number in range(count):
        runs = [script(case, 3, 30) for case in range(number * sessions, (number + 1) * sessions)]
        with log.open("a") as file:
            file.writelines(json.dumps(line) + "\n" for line in traces.otel(runs)["traces.jsonl"])
        if count - number > Config().keep_snapshots:
            night(log, folder / "store")
        else:
            run_stages([log], folder / "store")
    run_stages([log], folder / "clean")
    for name in ("store", "clean"):
        store, batches = folder / name, open_snapshot(folder / name).manifest.batches
        print(
            f"{name}: {sum(one.rows for one in batches):,} rows in {sum(one.size for one in batches) / 1e6:.2f} MB; "
            f"with older snapshots {megabytes(store / 'batches'):.2f} MB; in all {megabytes(store):.2f} MB"
        )


def busy_nights(folder: Path) -> None:
    nights(folder, sessions=25)


def files(folder: Path, count: int = 20_000) -> None:
    (folder / "logs").mkdir()
    for start in (0, count):
        for case in range(start, start + count):
            [document] = per_session.mini_swe_agent(script(case, 1, 3)).values()
            document["messages"][0]["content"] = "Be careful."
            (folder / "logs" / f"{case}.json").write_text(json.dumps(document, indent=1))
        began = time.process_time()
        night(folder / "logs", folder / "store")
        print(f"{count:,} indented files added to {start:,}: {time.process_time() - began:.1f} s")


def copies(folder: Path, sessions: int = 10, each: int = 200) -> None:
    for case in range(sessions):
        [lines] = per_session.claude_code(script(case, each, 3)).values()
        texts = [json.dumps(line) + "\n" for line in lines]
        for copy in range(1, each + 1):
            (path := folder / "logs" / f"{copy}-{case}" / "full.jsonl").parent.mkdir(parents=True)
            path.write_text("".join(texts[: 1 + 3 * copy]))
    for name, logs in (("clean", folder / "logs" / f"{each}-*"), ("store", folder / "logs")):
        began = time.process_time()
        run = night(logs, folder / name)
        print(
            f"{len(run.records):,} files: {run.events_read:,} events read, {stored_rows(run):,} stored, "
            f"{time.process_time() - began:.1f} s"
        )


if __name__ == "__main__":
    for measure in (nights, busy_nights, files, copies):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                measure(Path(scratch))
