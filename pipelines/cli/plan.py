"""`tautrace plan`."""

from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...models.wording.numbers import counted, in_points, percent, quantity
from ..io.errors import as_usage_error
from .options import DEFAULT_STORE, AnswerFormatOption, ConfigOption, Format, StoreOption, settings_for
from .terminal import print_json, print_table, progress_reporter, say, warn

if TYPE_CHECKING:
    import polars as pl

    from ...models.decide.plan import Plan
    from ...models.settings import Settings
    from ..store.snapshot import Snapshot


class Unit(StrEnum):
    SESSION = "session"
    USER = "user"


def command(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[INPUT...]", help="Your present logs. Without any, the store is read."),
    ] = None,
    signal: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A signal or metric. Repeatable.")] = None,
    margin: Annotated[
        list[float] | None,
        typer.Option(metavar="X", help="The gap that matters: 0.02 is two points; or in a metric's unit."),
    ] = None,
    arms: Annotated[int, typer.Option(metavar="N", help="Arms in the trial, the incumbent included.")] = 2,
    new_share: Annotated[
        float | None, typer.Option("--share", metavar="X", help="Each new arm's traffic, such as 0.05; else even.")
    ] = None,
    by: Annotated[Unit, typer.Option(help="Draw an arm for each session, or once for each user.")] = Unit.SESSION,
    sessions_per_day: Annotated[float | None, typer.Option(metavar="N", help="If not that of the logs.")] = None,
    store: StoreOption = DEFAULT_STORE,
    config: ConfigOption = None,
    format: AnswerFormatOption = Format.TEXT,
) -> None:
    """Say how many sessions and days a trial needs, for each signal and margin. Nothing is stored."""
    from ...models.decide.plan import Trial, plan
    from ...models.results import AnalysisError

    with as_usage_error(AnalysisError):
        trial = Trial(tuple(signal or ()), tuple(margin or ()), arms, new_share, by.value, sessions_per_day)
        snapshot, sessions, settings = _from_logs(inputs, config) if inputs else _from_store(store, config)
        found = plan(sessions, settings, trial)
    if format is Format.JSON:
        print_json(found.to_dict())
    else:
        _print(found, snapshot)


def _from_store(store: Path, config: Path | None) -> tuple["Snapshot", "pl.DataFrame", "Settings"]:
    from ..store.snapshot import open_snapshot

    snapshot = open_snapshot(store)
    return snapshot, snapshot.session_table(), settings_for(snapshot, config)


def _from_logs(inputs: list[str], path: Path | None) -> tuple["Snapshot", "pl.DataFrame", "Settings"]:
    from ..config import Cluster, load_config
    from ..orchestration.runner import run

    config = load_config(path, throwaway=True)
    if config.judge:
        warn("The judge is not asked, as its answers would be thrown away. To use them, `tautrace run` and then plan.")
    # A throwaway run must not overwrite exports, call a webhook, spend money or leave this machine.
    config = config.model_copy(
        update={"exports": (), "webhook": None, "judge": None, "cluster": Cluster(scheduler=None)}
    )
    with TemporaryDirectory(prefix="tautrace-plan-") as folder, progress_reporter() as progress:
        report = run(inputs, store=Path(folder) / "store", config=config, progress=progress)
        for warning in report.warnings:
            warn(warning)
        if rejects := report.snapshot.table("rejects").height:
            warn(f"{rejects:,} of the lines or files could not be read; `tautrace run` lists them.")
        return report.snapshot, report.snapshot.session_table(), report.snapshot.settings


def _print(found: "Plan", snapshot: "Snapshot") -> None:
    from ..outputs.titles import title, with_titles

    say(with_titles(snapshot, found.sentence), "bold")
    rows, rates = [], found.table.filter(found.table["unit"].is_null())
    for (signal,), own in rates.group_by("signal", maintain_order=True):
        first, sizes = own.row(0, named=True), map(_size, own.iter_rows(named=True))
        name = title(snapshot, signal) + " *" * first["rough"]
        rows.append((name, percent(first["rate"]), percent(first["coverage"]), *sizes))
    margins = [f"For {in_points(margin)}" for margin in rates["margin"].unique(maintain_order=True)]
    if rows:
        print_table(["Signal", "Rate now", "Sessions scored", *margins], rows)
    if metrics := [_metric_row(row) for row in found.table.drop_nulls("unit").iter_rows(named=True)]:
        print_table(["Metric", "Mean now", "Sessions scored", "Margin", "Takes"], metrics)
    rough = ["* Rough: under 100 sessions are scored."] if found.table["rough"].any() else []
    for note in (*found.notes, *rough):
        say(with_titles(snapshot, note), "dim")


def _metric_row(row: dict[str, Any]) -> tuple[str, ...]:
    mean, margin = (quantity(row[name], row["unit"]) for name in ("rate", "margin"))
    return row["signal"] + " *" * row["rough"], mean, percent(row["coverage"]), margin, _size(row)


def _size(row: dict[str, Any]) -> str:
    if row["sessions"] is None:
        return "out of reach"
    days = "" if row["days"] is None else f", {counted(row['days'], 'day')}"
    return counted(row["sessions"], "session") + (", 10+ years" if row["note"] else days)
