"""`tautrace change`."""

from datetime import datetime
from typing import Annotated, Any

import typer

from ...models.wording.numbers import UNKNOWN, gap_style, level_style, span
from ..io.errors import as_usage_error
from .options import DEFAULT_STORE, OverrideOption, StoreOption, settings_for
from .terminal import err, plain, print_table, say, warn


def command(
    day: Annotated[
        datetime,
        typer.Argument(metavar="DATE", formats=["%Y-%m-%d"], help="The first day after the change, as 2026-03-31."),
    ],
    days: Annotated[int, typer.Option(metavar="N", help="The length of each window.")] = 14,
    store: StoreOption = DEFAULT_STORE,
    config: OverrideOption = None,
    format: Annotated[
        str, typer.Option(metavar="F", help="text, or the table as json, csv, markdown, html, parquet or xlsx.")
    ] = "text",
) -> None:
    """Compare the days before DATE with those from it, within the same people, arms and weekdays."""
    from ...models.decide.change import change
    from ...models.results import AnalysisError
    from ..outputs.formats import chosen_format, deliver, render
    from ..outputs.titles import title, with_titles
    from ..store.snapshot import open_snapshot

    chosen = None if format == "text" else chosen_format(format, None, "json")
    snapshot = open_snapshot(store)
    with as_usage_error(AnalysisError):
        found = change(snapshot.session_table(), settings_for(snapshot, config), day.date(), days)
    if chosen:
        stamp = {"finding": found.sentence, "notes": " ".join(found.notes), "run_id": snapshot.run_id}
        deliver(render(found.signals, chosen.name, stamp), None)
        for line in (found.sentence, *found.notes):
            err.print(plain(line), style="dim", soft_wrap=True)
    else:
        say(with_titles(snapshot, found.sentence))
        rows = [(title(snapshot, row["signal"]), *_cells(row)) for row in found.signals.iter_rows(named=True)]
        print_table(["Signal", "Before", "After", "Difference", "95% interval"], rows)
        for note in ("Rates are adjusted to the same traffic, and their differences are in points.", *found.notes):
            say(with_titles(snapshot, note), "dim")
    for check in snapshot.table("checks").filter(status="fail").iter_rows(named=True):
        warn(f"The {check['check']} check failed, so this answer may mislead. {check['message']}")


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    level, gap = level_style(row["unit"]), gap_style(row["unit"], ascii=True)
    interval = "too little data" if row["difference"] is None else span(row["ci_low"], row["ci_high"], gap) or UNKNOWN
    return level(row["before"]), level(row["after"]), gap(row["difference"]), interval
