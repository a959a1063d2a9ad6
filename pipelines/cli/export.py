"""`tautrace export`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ..io.errors import UsageError
from .options import DEFAULT_STORE, FormatOption, OutputOption, RunOption, SinceOption, StoreOption, UntilOption
from .terminal import err, plain, warn


def command(
    table: Annotated[
        str,
        typer.Argument(
            metavar="TABLE", help="leaderboard, effects, costs, reliability, sessions, checks, arena and more."
        ),
    ],
    store: StoreOption = DEFAULT_STORE,
    format: FormatOption = None,
    output: OutputOption = None,
    by: Annotated[
        str | None, typer.Option("--by", metavar="KEY", help="Repeat the estimate for each value of this context key.")
    ] = None,
    run: RunOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    with_text: Annotated[bool, typer.Option("--with-text", help="For `rejects`: quote each rejected line.")] = False,
    all_columns: Annotated[bool, typer.Option("--all-columns", help="In Markdown and HTML too.")] = False,
    models: Annotated[
        Path | None,
        typer.Option("--models", metavar="FILE", help="For `arena`: a table of model_name, organization and license."),
    ] = None,
) -> None:
    """Write a table of the newest snapshot, as CSV unless told otherwise."""
    from ..outputs.catalogue import with_makers
    from ..outputs.formats import chosen_format, deliver
    from ..outputs.sheets import observational_caution
    from ..outputs.tables import exported
    from ..outputs.window import within
    from ..store.snapshot import open_snapshot

    chosen = chosen_format(format, output, "csv")
    if models and table != "arena":
        raise UsageError("--models goes with the table `arena`.")
    found = exported(within(open_snapshot(store, run), since, until), table, by=by, with_text=with_text)
    if models:
        from ..io.tables import read_table

        found = replace(found, table=with_makers(found.table, read_table(models)))
    deliver(found.render(chosen.name, all_columns=all_columns), output)
    if found.note:
        err.print(plain(f"{f'`{table}` has no rows. ' * found.table.is_empty()}{found.note}"), soft_wrap=True)
    if caution := observational_caution(found.table):
        warn(caution)
