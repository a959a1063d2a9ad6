"""How long a visitor waits on a store of a million sessions, timed in Chromium from the click to the finished page.

Two baselines run beside it: a Streamlit page that holds one word, which is the floor for any first page; and
reading the session table and estimating the boards, which an app without snapshots would do for every view.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import polars as pl
from msgspec.structs import replace

from benchmarks.app_driver import chromium, new_page, serving, serving_app, wait_until_drawn
from tautrace.models.analyse import TABLES, analyse
from tautrace.models.sessions import ARM, ELIGIBLE, PROPENSITY, SEPARATOR
from tautrace.pipelines.config import Config
from tautrace.pipelines.demo.logs import write_logs
from tautrace.pipelines.orchestration.runner import run
from tautrace.pipelines.publish.results import SOURCES
from tautrace.pipelines.store.commit import Draft
from tautrace.pipelines.store.folder import StoreFolder
from tautrace.pipelines.store.snapshot import Snapshot, list_runs, open_snapshot
from tautrace.pipelines.store.state import State

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

FIRST_PAGE_SECONDS, FILTER_SECONDS = 3, 2
_SIMULATED = 10_000


def build_store(folder: Path, sessions: int, variants: int = 1) -> Snapshot:
    """The demo's scored sessions, repeated under new ids and users, then analysed and published as any run is."""
    logs = write_logs(folder / "logs", sessions=min(sessions, _SIMULATED), seed=0)
    seed = run(logs.files, store=folder / "seed", config=Config(), simulated=True).snapshot
    scored = seed.session_table()
    copies = (
        scored.with_columns(pl.col("session_id", "user_id") + f"-{copy}")
        for copy in range(sessions // scored.height + 1)
    )
    table = pl.concat(copies).head(sessions).sort("session_id")
    table = _with_variants(table, variants) if variants > 1 else table
    # Repeating sessions turns chance imbalance into a failed check, and a failed check would spare the app some work.
    analysis = analyse(table, seed.settings, only=set(TABLES) - {"checks"})
    tables = {name: seed.table(name) for name in seed.manifest.tables} | analysis.tables
    carried = {name: getattr(seed.manifest, name) for name in ("config", "settings", "signals", "versions", "tables")}
    counts, store = replace(seed.manifest.counts, sessions=table.height), StoreFolder(folder / "store")
    with store.writing(lambda: None):
        draft = Draft(store, None)
        draft.record.simulated = True
        draft.save_tables(tables, analysis.notes, SOURCES)
        return draft.commit(State(), table, keep=1, counts=counts, **carried)


def _with_variants(table: pl.DataFrame, count: int) -> pl.DataFrame:
    """Each model becomes several, among which its sessions are drawn evenly."""
    arm = pl.format("{}.{}", ARM("model"), pl.col("session_id").hash() % count)
    sets = {
        names: SEPARATOR.join(sorted(f"{name}.{n}" for name in names.split(SEPARATOR) for n in range(count)))
        for names in table[ELIGIBLE("model")].unique().drop_nulls()
    }
    return table.with_columns(
        arm.alias(ARM("model")), pl.col(PROPENSITY("model")) / count, pl.col(ELIGIBLE("model")).replace(sets)
    )


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def visit(page: "Page", url: str) -> dict[str, float]:
    """One visitor to a server that has just started, so that no estimate is cached on either side."""

    times = {}

    def step(name: str, action: Callable[[], object], address: str) -> None:
        times[name] = seconds(lambda: (action(), wait_until_drawn(page, address, finished=False)))
        finishing = seconds(lambda: wait_until_drawn(page, address))
        if name.startswith(("first", "filter")):
            times[f"… and its guardrail check ({name.removeprefix('filter: ')})"] = times[name] + finishing

    def opened(popover: str) -> None:
        page.keyboard.press("Escape")
        page.locator(f".st-key-{popover} button").first.click()
        page.wait_for_timeout(600)  # a person looks before choosing

    def add_weight() -> None:
        weight.fill("3")
        weight.press("Enter")

    step("first page", lambda: page.goto(url), "leaderboard?")
    opened("weights")
    weight = page.get_by_label("Steerability", exact=True)
    step("filter: a weight (all sessions)", add_weight, "weight.steerability=3")
    opened("segments")
    page.get_by_role("combobox", name="plan").click()
    step("filter: a segment", page.get_by_role("option", name="free").click, "in.plan=free")
    page.keyboard.press("Escape")
    opened("dates")
    step("filter: the last 14 days", page.get_by_role("button", name="Last 14 days").click, "since=")
    page.keyboard.press("Escape")
    step("a number's sessions", page.locator("table a[href*='signal=']").first.click, "sessions?")
    return times


def bare_page(browser: "Browser", folder: Path) -> float:
    (folder / "bare.py").write_text("import streamlit as st\nst.text('ready')\n")
    quiet = ["--server.address=127.0.0.1", "--server.headless=true", "--browser.gatherUsageStats=false"]
    with serving(["streamlit", "run", "bare.py", *quiet, "--server.port"], folder) as url, new_page(browser) as page:
        return seconds(lambda: (page.goto(url), page.get_by_text("ready", exact=True).wait_for()))


def measure(snapshot: Snapshot, scratch: Path) -> dict[str, float]:
    with chromium() as browser:
        started = time.perf_counter()
        with serving_app(snapshot.folder.path) as url:
            times = {"the server's start": time.perf_counter() - started}
            with new_page(browser) as page:
                times |= visit(page, url)
        times["baseline: an empty Streamlit page"] = bare_page(browser, scratch)
    boards = ("leaderboard", "effects", "costs", "summary")
    direct = seconds(lambda: analyse(snapshot.session_table(), snapshot.settings, only=boards))
    return times | {"baseline: read and estimate, no browser": direct}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=1_000_000)
    parser.add_argument("--visits", type=int, default=3)
    parser.add_argument("--variants", type=int, default=1, help="of each of the 5 models; 14 makes 70 models")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build the store here, or use the one that is here")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        if not list_runs(folder / "store"):
            build_store(folder, options.sessions, options.variants)
        snapshot = open_snapshot(folder / "store")
        visits = [measure(snapshot, Path(scratch)) for _ in range(options.visits)]
        models = snapshot.table("leaderboard").filter(component="model").height
    print(f"{snapshot.manifest.counts.sessions:,} sessions of {models} models; seconds over {options.visits} visits\n")
    print("| step | median | slowest | target |\n|---|---|---|---|")
    for name in visits[0]:
        taken = [times[name] for times in visits]
        limit = FIRST_PAGE_SECONDS if name == "first page" else FILTER_SECONDS if name.startswith("filter") else None
        target = f"{limit} s: {'met' if statistics.median(taken) <= limit else 'MISSED'}" if limit else ""
        print(f"| {name} | {statistics.median(taken):.2f} | {max(taken):.2f} | {target} |")


if __name__ == "__main__":
    main()
