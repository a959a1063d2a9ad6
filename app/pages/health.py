"""Can these results be trusted? The checks, what was scored and what was not read, and the settings behind it all."""

import json
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from functools import partial

import polars as pl
import polars.selectors as cs

from ...models.alert import Kind
from ...models.sessions import ARM, local_time
from ...models.wording import numbers
from ...models.wording.numbers import counted
from ...pipelines.outputs.answers import health_answer
from ...pipelines.outputs.charts.styles import NEUTRAL, Point
from ...pipelines.outputs.charts.vega import line_chart
from ...pipelines.outputs.component_charts import MOST_LINES
from ...pipelines.outputs.hiding import hidden_findings
from ...pipelines.outputs.sheets import stamp, weight_used
from ...pipelines.outputs.tables import sheet, table_names
from ..components import address, downloads, ui, unread
from ..components.view import View

_STALE = timedelta(hours=48)
_DAYS_DRAWN, _DAYS_LISTED = 90, 14
_ABSENT = "These logs hold nothing to score for it."
_SETTINGS_SHOWN = ("analysis", "signals", "aliases", "prices", "privacy", "app")


def show(view: View) -> None:
    snapshot = view.explorer.snapshot
    checks = snapshot.table("checks") if view.with_text else hidden_findings(snapshot.table("checks"))
    ui.answer(health_answer(checks), "This page covers every component and all sessions, whatever the filters.")
    _cards(view)
    _checks(checks)
    _traffic(view)
    _coverage(view, snapshot.table("effects"))
    unread.show(view)
    ui.section("The settings behind this snapshot")
    lines = ((key.capitalize(), value) for key, value in stamp(snapshot).items() if key != "signals")
    config = json.dumps(
        {name: snapshot.manifest.config.get(name) for name in _SETTINGS_SHOWN}, indent=2, ensure_ascii=False
    )
    ui.show(ui.facts(lines))
    paired = "A paired board counts Verified success alone, unless the config gives another signal a weight."
    ui.show(
        _signals(view),
        ui.caption(paired) if "paired" in view.explorer.board["design"] else None,
        ui.fold("Every setting", ui.tag("pre", config)),
    )
    names = [name for name in table_names(snapshot) if view.with_text or name != "state_differences"]
    downloads.offer_sheets(view, {name: partial(sheet, snapshot, name) for name in names})


def _signals(view: View) -> ui.Html:
    snapshot = view.explorer.snapshot
    rows = (
        [
            ui.cell(signal.title, ui.tag("small", signal.name), kind="name"),
            ui.cell(signal.description, None if signal.name in view.explorer.signals else ui.tag("small", _ABSENT)),
            ui.cell(
                f"weight {weight_used(snapshot.settings, view.explorer.board, signal.name):g}",
                ui.tag("small", f"version {signal.version}"),
            ),
        ]
        for signal in snapshot.manifest.signals
    )
    return ui.table("Signals", ["Signal", "What it measures", "Weight"], rows, texts=3)


def _cards(view: View) -> None:
    manifest, days = view.explorer.snapshot.manifest, view.explorer.days
    counts, age = manifest.counts, datetime.now(UTC) - manifest.created_at
    newest = f"The newest session is from {numbers.day(days[1])}." if days else "The sessions have no times."
    ui.cards(
        ui.card("Published", ui.tag("span", ui.sign("warn") if age > _STALE else None, _ago(age), kind="arm"), newest),
        ui.card(
            "Read",
            counted(counts.sessions, "session"),
            f"{counted(counts.events, 'event')} from {counted(counts.files, 'file')}.",
        ),
        ui.card(
            "Not read",
            counted(counts.rejects, "reject") if counts.rejects else "Nothing rejected",
            f"Skipped as not logs: {counted(counts.skipped_files, 'file')}."
            if counts.skipped_files
            else "No file was skipped.",
        ),
    )


def _ago(age: timedelta) -> str:
    for unit, size in (("day", timedelta(days=1)), ("hour", timedelta(hours=1)), ("minute", timedelta(minutes=1))):
        if age >= size:
            return f"{counted(age // size, unit)} ago"
    return "Just now"


def _checks(checks: pl.DataFrame) -> None:
    def table(name: str, found: pl.DataFrame) -> ui.Html:
        labels = {"ok": "Passed", "warn": "Warning", "fail": "Failed"}
        rows = (
            [
                ui.cell(ui.chip(labels[row["status"]], row["status"])),
                ui.cell(
                    row["check"].replace("_", " ").capitalize(),
                    ui.tag("small", row["component"] or "all logs"),
                    kind="name",
                ),
                ui.cell(ui.prose(row["message"])),
            ]
            for row in found.to_dicts()
        )
        return ui.table(name, ["Result", "Check", "What it means, and what to do"], rows, texts=3)

    is_ok = pl.col("status") == "ok"
    findings, passed = checks.filter(~is_ok).sort("status", maintain_order=True), checks.filter(is_ok)
    ui.show(
        table("Findings", findings) if findings.height else None,
        ui.fold(f"{counted(passed.height, 'check')} passed", table("Passed", passed)),
    )


def _traffic(view: View) -> None:
    explorer, arm = view.explorer, ARM(view.component)
    day = local_time(explorer.snapshot.settings.timezone).dt.date()
    counts = explorer.sessions(cs.by_name("ts", arm)).drop_nulls("ts").group_by(day=day, arm=arm).len()
    if counts["day"].n_unique() < 2:
        return
    whole = dict(counts.group_by("day").agg(pl.sum("len")).rows())
    last = max(whole)
    days = [each for back in range(_DAYS_DRAWN) if (each := last - timedelta(back)) >= min(whole)]
    ui.section("Sessions by day", f"All traffic, and its split by {view.component}. The newest day may be unfinished.")
    volume = [((each, each), Point("All sessions", NEUTRAL, whole.get(each, 0))) for each in days]
    chart = line_chart(volume, "Sessions", "number") | {"height": 190, "description": "Sessions by day"}
    ui.chart(view.charts.marked(chart, lambda alert: alert.kind == Kind.VOLUME))
    listed = (
        counts.filter(pl.col("day").is_in(days[:_DAYS_LISTED])).drop_nulls("arm").group_by("arm").agg(pl.sum("len"))
    )
    arms = listed.sort("len", "arm", descending=[True, False])["arm"].head(MOST_LINES).to_list()
    found = {(each, name): count for each, name, count in counts.rows()}

    def cells(each: date) -> Iterator[ui.Html]:
        total, link = whole.get(each, 0), address.unfiltered() | {"since": str(each), "until": str(each)}
        yield ui.cell(numbers.day(each))
        yield ui.figure(numbers.number(total), href=view.sessions_link(**link) if total else None)
        for name in arms:
            yield ui.figure(numbers.percent(found.get((each, name), 0) / total if total else None))

    head = ["Day", "Sessions", *arms]
    ui.show(ui.table("Sessions by day", head, (list(cells(each)) for each in days[:_DAYS_LISTED]), sortable=False))


def _coverage(view: View, effects: pl.DataFrame) -> None:
    explorer = view.explorer
    if effects.is_empty():
        ui.section("Coverage", "No session has anything that a signal could score.")
        return
    ui.section(
        "Coverage",
        "The share of each arm's sessions that a signal could score. It should be alike for all arms.",
    )
    signals = [name for name in explorer.signals if name in effects["signal"]]
    found = {(row["component"], row["arm"], row["signal"]): row for row in effects.to_dicts()}

    def cell(component: str, arm: str, signal: str) -> ui.Html:
        share = found.get((component, arm, signal), {}).get("coverage")
        link = address.link("sessions", {**address.unfiltered(), "component": component, "arm": arm, "signal": signal})
        bar = ui.tag(
            "i", kind="meter", style=f"--share:{share or 0:.0%};--colour:{explorer.style(component, arm).colour}"
        )
        return ui.cell(ui.tag("a", numbers.percent(share), bar, href=link if share else None), kind="figure")

    rows = (
        [
            ui.cell(ui.arm_label(arm, explorer.style(component, arm)), ui.tag("small", component), kind="name"),
            *(cell(component, arm, signal) for signal in signals),
        ]
        for component, arm in explorer.board.select("component", "arm").rows()
    )
    ui.show(ui.table("Coverage", ["Arm", *map(explorer.title, signals)], rows))
