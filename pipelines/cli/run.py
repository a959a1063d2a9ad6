"""`tautrace run`."""

from typing import TYPE_CHECKING, Annotated

import typer

from ..io.errors import UsageError
from .intake import LocalOption, local_inputs, print_number_tables, print_rejects
from .memory import tune_memory
from .options import DEFAULT_STORE, ConfigOption, InputsArgument, StoreOption
from .terminal import err, out, plain, progress_reporter, warn

if TYPE_CHECKING:
    from ..orchestration.runner import RunReport

_SHOWN = 3
_CAUSES_SHOWN = 5


def command(
    inputs: InputsArgument = None,
    store: StoreOption = DEFAULT_STORE,
    config: ConfigOption = None,
    set_arms: Annotated[
        list[str] | None, typer.Option("--set", metavar="COMPONENT=ARM", help="An arm that these files do not record.")
    ] = None,
    relabel: Annotated[
        bool, typer.Option("--relabel", help="Apply --set also to files that the store holds already.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Publish nothing if a check fails.")] = False,
    local: LocalOption = False,
    details: Annotated[
        bool, typer.Option("--details", help="Also print every component, arm, signal, note and warning.")
    ] = False,
) -> None:
    """Add what is new in the logs to the store, estimate, publish a snapshot and print what to run."""
    arms = dict(map(_component_and_arm, set_arms or ()))
    tune_memory()
    inputs = [*(inputs or ()), *(local_inputs() if local else ())]
    with progress_reporter() as progress:
        from ..config import describe_run, find_config, load_config
        from ..orchestration.runner import run
        from .board import print_snapshot

        settings = load_config(config)
        for line in describe_run(find_config(config), settings, inputs or settings.inputs):
            err.print(plain(line), soft_wrap=True)
        report = run(
            inputs, store=store, config=settings, set_arms=arms, relabel=relabel, strict=strict, progress=progress
        )
    _print_intake(report)
    print_snapshot(report.snapshot, details=details)
    print_rejects(report.snapshot.table("rejects"), err, _CAUSES_SHOWN)
    for warning in report.warnings:
        warn(warning)
    print_number_tables(report.number_tables)
    where = "" if store == DEFAULT_STORE else f" --store {store}"
    out.print(
        plain(f"Snapshot {report.snapshot.run_id}. Explore it with `tautrace app{where}`."), style="dim", soft_wrap=True
    )


def _component_and_arm(text: str) -> tuple[str, str]:
    component, _, arm = (part.strip() for part in text.partition("="))
    if not component or not arm:
        raise UsageError(f"--set takes COMPONENT=ARM, such as prompt=v2, not {text!r}.")
    return component, arm


def _print_intake(report: "RunReport") -> None:
    from pathlib import PurePath

    from ...models.wording.numbers import counted

    before, now = report.before, report.snapshot.manifest.counts
    held = f"The store held {counted(before.sessions, 'session')}" if before.sessions else "The store was empty"
    sessions, events = now.sessions - before.sessions, now.events - before.events
    if not report.published:
        out.print(f"{held}; nothing is new.")
    elif min(sessions, events) < 0:
        out.print(f"{held}; this run replaced or joined some of them, which leaves {now.sessions:,}.")
    else:
        out.print(f"{held}; this run added {counted(sessions, 'session')} and {counted(events, 'event')}.")
    files = [f"{count:,} {name}" for name, count in report.files_read.items()]
    said = [f"read {', '.join(files)}"] if files else []
    if report.files_unchanged:
        said.append(f"{report.files_unchanged:,} unchanged")
    if skipped := report.files_skipped:
        names = list(dict.fromkeys(PurePath(path).name for path in skipped))
        said.append(
            f"skipped {len(skipped):,} not read as logs ({', '.join(names[:_SHOWN])}{', …' * (len(names) > _SHOWN)})"
        )
    if said:
        out.print(plain(f"Files: {'; '.join(said)}."), soft_wrap=True)
    if report.judge_spend:
        out.print(report.judge_spend)
