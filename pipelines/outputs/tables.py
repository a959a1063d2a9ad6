"""Any table of a snapshot by its name."""

import difflib
from dataclasses import replace

import polars as pl

from ...models.analyse import TABLES, analyse_by
from ...models.results import Analysis, AnalysisError
from ..io.errors import UsageError, as_usage_error
from ..store.snapshot import Snapshot
from .catalogue import ON_DEMAND, arena_leaderboard
from .sheets import Sheet, stamp, with_provenance


def table_names(snapshot: Snapshot) -> list[str]:
    return [*snapshot.manifest.tables, *ON_DEMAND]


def sheet(snapshot: Snapshot, name: str, *, by: str | None = None, with_text: bool = False) -> Sheet:
    """`by` repeats the estimate for each value of a context key. `with_text` keeps the lines that `rejects` quotes."""
    if name not in (names := table_names(snapshot)):
        guess = "".join(f" Did you mean {close!r}?" for close in difflib.get_close_matches(name.lower(), names, n=1))
        raise UsageError(f"There is no table {name!r}.{guess} The tables are: {', '.join(names)}.")
    if by:
        found = _by_segment(snapshot, name, by)
        board, note = found.tables["leaderboard"], found.notes.get(name)
        table = arena_leaderboard(snapshot, found.tables) if name == "arena" else found.tables[name]
    else:
        board, note = snapshot.table("leaderboard"), snapshot.manifest.notes.get(name)
        table = pl.DataFrame(ON_DEMAND[name].rows(snapshot)) if name in ON_DEMAND else snapshot.table(name)
    if name in ON_DEMAND and table.is_empty():
        note = ON_DEMAND[name].needs or None
    if name == "rejects" and not with_text:
        table = table.drop("text")
    table = with_provenance(name, table, board, snapshot.run_id)
    return Sheet(name, table, stamp(snapshot, board=board), note, snapshot.settings.scale)


def exported(snapshot: Snapshot, name: str, *, by: str | None = None, with_text: bool = False) -> Sheet:
    """A sheet for a file. A leaderboard may be read on its own, so it carries the recommendations."""
    found = sheet(snapshot, name, by=by, with_text=with_text)
    if name != "leaderboard" or by:
        return found
    said = dict(sheet(snapshot, "recommendations").table.select("component", "recommendation").rows())
    column = pl.col("component").replace_strict(said, default=None, return_dtype=pl.String)
    lines = {f"recommendation ({component})": sentence for component, sentence in said.items()}
    return replace(found, table=found.table.with_columns(recommendation=column), stamp=lines | found.stamp)


def _by_segment(snapshot: Snapshot, name: str, key: str) -> Analysis:
    sources = {"leaderboard", "effects" if name == "arena" else name}
    if not sources <= set(TABLES):
        raise UsageError(f"--by repeats an estimate, and `{name}` is none. It works with: {', '.join(TABLES)}, arena.")
    with as_usage_error(AnalysisError):
        return analyse_by(snapshot.session_table(), snapshot.settings, key, only=sources)
