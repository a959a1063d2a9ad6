"""`tautrace why`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...models.wording.numbers import UNKNOWN, amount, ascii_points, duration, money, number, rough_percent
from ..io.errors import UsageError, as_usage_error
from .options import DEFAULT_STORE, AnswerFormatOption, Format, OverrideOption, StoreOption, settings_for
from .terminal import print_json, print_table, say, warn

if TYPE_CHECKING:
    import polars as pl

    from ...models.decide.why import Why
    from ..settings.judge import JudgeSettings
    from ..store.snapshot import Snapshot

_ROWS = 8
_LONGEST_REPLY = 240


def command(
    a: Annotated[str | None, typer.Argument(metavar="[A]", help="An arm, or such as model=small,prompt=v2.")] = None,
    b: Annotated[str | None, typer.Argument(metavar="[B]", help="Explain the gap between A and this.")] = None,
    themes: Annotated[
        bool, typer.Option("--themes", help="What users object to: the config's judge sorts a sample into themes.")
    ] = False,
    store: StoreOption = DEFAULT_STORE,
    config: OverrideOption = None,
    format: AnswerFormatOption = Format.TEXT,
) -> None:
    """Say what goes wrong most, for all arms or for A; or what accounts for the gap between A and B."""
    from ...models.results import AnalysisError
    from ...models.study import in_window
    from ..config import load_config
    from ..outputs.why import why
    from ..store.snapshot import open_snapshot

    snapshot = open_snapshot(store)
    sessions, settings = snapshot.session_table(), settings_for(snapshot, config)
    if themes:
        if a is not None:
            raise UsageError("Themes are found blind to the arm, so --themes takes none.")
        # The store's copy of the config has not been approved to send anything.
        sessions, judge = in_window(sessions, settings), load_config(config).judge
        if judge:
            _print_themes(snapshot, sessions, judge, format)
        else:
            _print_replies(snapshot, sessions, format)
        return
    with as_usage_error(AnalysisError):
        found = why(sessions, settings, snapshot.config, a, b)
    if format is Format.JSON:
        print_json(found.to_dict() | {"run_id": snapshot.run_id})
    else:
        say(found.sentences[0], "bold")
        for sentence in found.sentences[1:]:
            say(sentence)
        if found.causes.height:
            (_print_dearest if b is None else _print_gap)(found)
            say(" ".join(found.notes), "dim")
    for check in snapshot.table("checks").filter(status="fail").iter_rows(named=True):
        warn(f"The {check['check']} check failed, so this answer may mislead. {check['message']}")


def _print_dearest(found: "Why") -> None:
    def cells(row: dict[str, Any]) -> tuple[str, ...]:
        cause = row["cause"] + f" ({row['trend']})" * bool(row["trend"])
        spent = number(row["calls"]), duration(row["seconds"]), money(row["cost_usd"], rough=True)
        return cause, number(row["count"]), amount(row["per_100_turns"]), *spent

    titles = ["Cause", "Times", "Per 100 turns", "Calls", "Time", "Money"]
    print_table(titles, map(cells, found.causes.head(_ROWS).to_dicts()))
    say("`tautrace export friction` has every cause by arm, with examples.", "dim")


def _print_gap(found: "Why") -> None:
    def cells(row: dict[str, Any]) -> tuple[str, ...]:
        difference = amount(row["difference"]).replace("−", "-") + (" *" if row["differs"] else "  ")
        rates = amount(row["per_100_turns_a"]), amount(row["per_100_turns_b"])
        return row["cause"], *rates, difference, ascii_points(row["part"])

    rows, rest = [*map(cells, found.causes.head(_ROWS).to_dicts())], found.causes[_ROWS:]
    if rest.height and found.gap is not None:
        rows.append((f"{rest.height} more", "", "", "", ascii_points(float(rest["part"].sum()))))
    titles = ["Cause", found.a or UNKNOWN, found.b or UNKNOWN, "Adjusted difference", "Points of the gap"]
    titles = titles if found.is_adjusted else titles[:3]
    print_table(titles, (row[: len(titles)] for row in rows))
    if found.causes["differs"].any():
        say("* Beyond chance, allowing for the number of causes looked at.", "dim")


def _print_replies(snapshot: "Snapshot", sessions: "pl.DataFrame", format: Format) -> None:
    from ..outputs.why import with_words
    from ..sessions.judge.themes import sample_objections

    replies = with_words(snapshot, sample_objections(sessions, _ROWS)).drop_nulls("text")
    if format is Format.JSON:
        print_json({"themes": [], "replies": replies.select("session_id", "index", "text").to_dicts()})
        return
    some = "Here are complaints and corrections, drawn at random."
    say(f"Themes need a `[judge]` in the config. {some if replies.height else 'No complaint has its text here.'}")
    for text in replies["text"]:
        line = " ".join(text.split())
        say(f"- {line[:_LONGEST_REPLY]}{'…' * (len(line) > _LONGEST_REPLY)}")


def _print_themes(snapshot: "Snapshot", sessions: "pl.DataFrame", judge: "JudgeSettings", format: Format) -> None:
    from ..sessions.judge.themes import find_themes

    found = find_themes(snapshot, sessions, judge)
    rows = found.table.to_dicts()
    if format is Format.JSON:
        print_json({"themes": rows, "replies": found.replies.to_dicts(), "notes": found.notes})
        return
    say(f"The judge sorted {found.replies.height} complaints and corrections, drawn at random, into these themes.")
    print_table(
        ["Theme", "Replies", "Share"], ((r["theme"], str(r["replies"]), rough_percent(r["share"])) for r in rows)
    )
    if question := rows[0]["question"]:
        say("To measure a theme for each arm, add it to the config as a question, and run again:")
        print(f"\n{question}\n")
    say(" ".join(found.notes), "dim")
