"""What may be shown where log text is hidden. Any other column that can hold text is private."""

from dataclasses import replace

import polars as pl

from ...models.sessions import ARM, CONTEXT
from ...signals.schema import CHOICES, Holds, holding
from ..ingest.textless import can_hold_text, without_text
from ..publish.results import ALL_CHECKS
from ..store.snapshot import Snapshot
from .catalogue import CATALOGUE
from .sheets import Sheet

# In every table these hold ids, arms, context, paths or our own words, unless it declares them with `quotes`.
SHOWN_COLUMNS = {
    *("session_id", "case_id", "trial", "project", "run_id", "file", "format"),
    *("component", "arm", "other_component", "other_arm", "default_arm", "reference", "compared", "a", "b"),
    *("model", "model_name", "organization", "license", "category", "key", "segment", "adjusted_for", "rule"),
    *("signal", "signals", "measure", "design", "unit", "better", "goal", "kind", "label", "closing", "end_reason"),
    *("filters", "recommendation", "action", "ground", "incumbent", "link", "finding", "details"),
    *("check", "status", "role", "verdict", "headline", "summary", "note", "note_codes", "message", "reason", "cause"),
}
_WITHHELD = "The finding may quote the logs; `tautrace export checks` has it."


def hidden_sheet(snapshot: Snapshot, sheet: Sheet) -> Sheet:
    table = {"checks": hidden_findings, "evidence": lambda units: hidden_reasons(snapshot, units)}.get(
        sheet.name, lambda table: table
    )(sheet.table)
    declared = CATALOGUE[sheet.name].columns if sheet.name in CATALOGUE else {}
    shown = [
        name
        for name, dtype in table.schema.items()
        if not (name in declared and declared[name].quotes_logs)
        and (name in SHOWN_COLUMNS or name.startswith((ARM.prefix, CONTEXT.prefix)) or not can_hold_text(dtype))
    ]
    return replace(sheet, table=table.select(shown))


def hidden_findings(checks: pl.DataFrame) -> pl.DataFrame:
    """A check's words are left out unless it declares that they quote no logs."""
    safe = pl.col("check").is_in([name for name, check in ALL_CHECKS.items() if not check.quotes_logs])
    return checks.with_columns(pl.when(safe | (pl.col("status") == "ok")).then("message").otherwise(pl.lit(_WITHHELD)))


def hidden_reasons(snapshot: Snapshot, units: pl.DataFrame) -> pl.DataFrame:
    """A team's own function writes what it likes."""
    is_own = pl.col("signal").is_in([own.name for own in snapshot.config.signals.functions])
    return units.with_columns(pl.when(~is_own).then("reason"))


def hidden_timeline(snapshot: Snapshot, timeline: pl.DataFrame) -> pl.DataFrame:
    """Stricter than a store without text, which has to keep labels for scoring: only tools' names and thumbs stay."""
    kind = pl.col("type")
    is_needed = {"name": kind.is_in(["tool_call", "tool_result"]), "value": pl.col("value").is_in(CHOICES["feedback"])}
    labels = (pl.when(is_needed.get(name, False)).then(name) for name in holding(Holds.LABEL))
    return without_text(timeline.with_columns(labels), snapshot.config).with_columns(kind.str.replace(":.*", ""))
