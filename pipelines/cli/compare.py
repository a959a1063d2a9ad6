"""`tautrace compare`."""

from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from ..io.errors import as_usage_error
from .options import DEFAULT_STORE, OverrideOption, SinceOption, StoreOption, UntilOption, settings_for
from .terminal import print_json, print_table, say, warn

if TYPE_CHECKING:
    from ...models.answers import Comparison
    from ..store.snapshot import Snapshot

_STYLES = {"better": "bold green", "worse": "bold red", "no_worse": "bold green", "unknown": "bold yellow"}
_GATE_FAILED = 3


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


class FailOn(StrEnum):
    WORSE = "worse"
    UNKNOWN = "unknown"


def command(
    a: Annotated[str, typer.Argument(metavar="A", help="The candidate: an arm, or such as model=small,prompt=v2.")],
    b: Annotated[str, typer.Argument(metavar="B", help="What it would replace.")],
    signal: Annotated[str | None, typer.Option(metavar="NAME", help="Judge by this signal or metric.")] = None,
    margin: Annotated[
        float | None,
        typer.Option(metavar="X", help="The loss to accept: 0.02 is two points; or in a metric's unit."),
    ] = None,
    segments: Annotated[bool, typer.Option("--segments", help="Also compare within each `context` segment.")] = False,
    fail_on: Annotated[
        FailOn | None, typer.Option("--fail-on", help="Exit with status 3 if A is worse; `unknown` also if not known.")
    ] = None,
    shared_cases: Annotated[
        bool, typer.Option("--shared-cases", help="One side ran a subset on purpose: count no case as missing.")
    ] = False,
    since: SinceOption = None,
    until: UntilOption = None,
    store: StoreOption = DEFAULT_STORE,
    config: OverrideOption = None,
    format: Annotated[
        Format, typer.Option("--format", help="Sentences, one JSON object, or a pull-request comment.")
    ] = Format.TEXT,
) -> None:
    """Say whether A is better than B, worse, no worse than a margin, or how much longer it takes to know."""
    from ...models.decide.compare import compare
    from ...models.results import AnalysisError
    from ...models.wording.comparison import sensitivity
    from ..outputs.comment import comment
    from ..outputs.comparisons import findings_on
    from ..outputs.formats import deliver
    from ..outputs.titles import with_titles
    from ..outputs.window import with_dates
    from ..store.snapshot import open_snapshot

    snapshot = open_snapshot(store)
    sessions, settings = snapshot.session_table(), with_dates(settings_for(snapshot, config), since, until)
    with as_usage_error(AnalysisError):
        found = compare(
            sessions, settings, a, b, signal=signal, margin=margin, segments=segments, shared_cases=shared_cases
        )
    checks, rules = findings_on(found, snapshot), settings.compare
    failed = None if fail_on is None else found.verdict in ("worse", fail_on)
    if format is Format.JSON:
        print_json(found.to_dict() | {"checks": checks.to_dicts(), "run_id": snapshot.run_id})
    elif format is Format.MARKDOWN:
        deliver(comment(found, checks, rules, failed=failed).encode(), None)
    else:
        _print(found, snapshot, 1 - rules.alpha)
        if fail_on:
            say("The gate fails." if failed else "The gate passes.", "bold red" if failed else "bold green")
            say(sensitivity(found, rules.power))
    for check in checks.iter_rows(named=True):
        grave = f"The {check['check']} check failed, so this answer may mislead. " * (check["status"] == "fail")
        warn(grave + with_titles(snapshot, check["message"]))
    if failed:
        raise typer.Exit(_GATE_FAILED)


def _print(found: "Comparison", snapshot: "Snapshot", confidence: float) -> None:
    from ..outputs.comparisons import segment_table, signal_table
    from ..outputs.titles import title, with_titles

    say(found.headline, _STYLES[found.verdict])
    say(with_titles(snapshot, found.sentence))
    if not found.sessions_a:
        return
    for rows in (signal_table(found, partial(title, snapshot), ascii=True), segment_table(found, ascii=True)):
        if rows.height:
            titles = [{"A": found.a, "B": found.b}.get(name, name) for name in rows.columns]
            print_table(titles, rows.iter_rows())
    looks = (
        "hold however often you ask, so they are wider than the leaderboard's"
        if found.sequential
        else "are for one look at a finished benchmark"
    )
    sizes = f"{found.sessions_a:,} and {found.sessions_b:,} sessions, {found.design}"
    for note in (f"{sizes}. Rates differ in points; the {confidence * 100:g}% intervals {looks}.", *found.notes):
        say(with_titles(snapshot, note), "dim")
