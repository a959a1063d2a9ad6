"""What a run did not read, on Data health: each cause of rejects with a few examples, and the files left out."""

import polars as pl

from ...models.results import Row
from ...models.wording.numbers import counted
from ...pipelines.outputs.tables import sheet
from . import ui
from .view import View

_EXAMPLES = 3
_MOST_ROWS = 200
_LEFT_OUT = {"skipped": "Not a log", "empty": "A log in which nothing was said"}


def show(view: View) -> None:
    snapshot = view.explorer.snapshot
    rejects = snapshot.table("rejects")
    files = view.explorer.kept(
        "files", lambda: sheet(snapshot, "files").table.filter(pl.col("status").is_in(_LEFT_OUT))
    )
    if rejects.height:
        _rejects(view, rejects)
    if files.height:
        ui.section("Files that were skipped", _cut(files.height, "file"))
        rows = files.head(_MOST_ROWS).select("file", "status").rows()
        cells = ([ui.cell(file, kind="id"), ui.cell(_LEFT_OUT[status])] for file, status in rows)
        ui.show(ui.table("Skipped files", ["File", "Why"], cells, texts=2))


def _cut(total: int, noun: str) -> str:
    return f"The first {_MOST_ROWS} of {counted(total, noun)}; the download has them all." * (total > _MOST_ROWS)


def _rejects(view: View, rejects: pl.DataFrame) -> None:
    if "cause" not in rejects.columns:  # an older snapshot has only the reason
        rejects = rejects.with_columns(cause="reason" if view.with_text else pl.lit("Hidden, as it may quote the log."))
    cause = pl.col("cause").str.replace(r" at column \d+", "")
    causes = rejects.group_by(cause, maintain_order=True).agg(
        count=pl.len(), files=pl.n_unique("file"), examples=pl.struct("file", "line", "reason", "text").head(_EXAMPLES)
    )
    ui.section("Lines and files that were not read", _cut(causes.height, "cause"))
    rows = (
        [
            ui.cell(ui.prose(row["cause"])),
            ui.cell(counted(row["count"], "reject"), ui.tag("small", f"in {counted(row['files'], 'file')}")),
            ui.cell(*(_example(view, example) for example in row["examples"]), kind="id"),
        ]
        for row in causes.sort("count", descending=True, maintain_order=True).head(_MOST_ROWS).to_dicts()
    )
    ui.show(ui.table("Rejects", ["Cause", "How many", "For example"], rows, texts=3))


def _example(view: View, row: Row) -> ui.Html:
    quote = ui.tag("code", row["text"][:120]) if row["text"] else None
    why = ui.tag("small", row["reason"], " ", quote) if view.with_text else None
    return ui.tag("div", row["file"], f", line {row['line']}" if row["line"] else None, why)
