"""How often shell blame agrees with labels on real results: `python -m benchmarks.shell_blame [CORPUS]`.

Sessions are split in two by a digest of their id. The rules were tuned on one half; the sample comes from the other.
"""

import hashlib
import os
import sys
from pathlib import Path

import polars as pl

from tautrace.pipelines.readers.registry import read_paths
from tautrace.pipelines.stages.assemble import assemble
from tautrace.signals.annotate import annotate
from tautrace.signals.settings import SignalSettings
from tautrace.signals.shell.blame import OUTCOMES
from tautrace.signals.shell.commands import Command, command_text
from tautrace.signals.timeline import build_timeline

LABELS = Path(__file__).parent / "data" / "shell_blame.csv"
FOLDERS = ("atif", "claude-code", "codex", "mini-swe-agent", "openhands", "swe-agent")
# The strata use nothing of the rules under test.
STRATA = {"flagged": 37, "ends_alarming": 173, "alarming": 45, "quiet": 45}
ALARMING = r"(?i)error|fail|traceback|not found|no such|denied|fatal|cannot|timed out"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def shell_results(corpus: Path) -> pl.DataFrame:
    """Every shell result, with its command, an `id`, its `stratum`, and whether its session is `held_out`."""
    parts = []
    for folder in sorted(path for name in FOLDERS for path in (corpus / name).iterdir() if path.is_dir()):
        timeline = build_timeline(assemble(annotate(read_paths([folder])[0], SignalSettings())))
        calls = timeline.filter(pl.col("shell_command").is_not_null()).select(
            "session_id", "shell_command", call_index="index", command=command_text(pl.col("arguments"))
        )
        results = timeline.select(
            "session_id", "call_index", "output", "exit_code", "is_error", "shell_outcome", "shell_output"
        )
        found = calls.join(results, on=["session_id", "call_index"], maintain_order="left")
        parts.append(found.with_columns(source=pl.lit(f"{folder.parent.name}/{folder.name}")))
    output = pl.col("output").fill_null("")
    return pl.concat(parts).with_columns(
        id=(pl.col("command").fill_null("") + output.str.head(200)).map_elements(digest, pl.String),
        held_out=pl.col("session_id").map_elements(digest, pl.String) < "8",
        stratum=pl.when((pl.col("exit_code") != 0) | pl.col("is_error"))
        .then(pl.lit("flagged"))
        .when(output.str.tail(400).str.contains(ALARMING))
        .then(pl.lit("ends_alarming"))
        .when(output.str.contains(ALARMING))
        .then(pl.lit("alarming"))
        .otherwise(pl.lit("quiet")),
    )


def population(results: pl.DataFrame) -> pl.DataFrame:
    """The distinct held-out results that the other half does not repeat. A poll is no command of its own."""
    tuned_on = results.filter(~pl.col("held_out"))["id"].implode()
    is_poll = (pl.col("shell_command") & int(Command.POLLS)) != 0
    return results.filter("held_out", ~is_poll, ~pl.col("id").is_in(tuned_on)).unique("id", keep="first").sort("id")


def draw_sample(results: pl.DataFrame) -> pl.DataFrame:
    """From each stratum in the order of the ids, which are digests, taking the sources in turn."""
    ordered = population(results).sort(pl.int_range(pl.len()).over("stratum", "source"), "id")
    return pl.concat(ordered.filter(stratum=name).head(size) for name, size in STRATA.items()).sort("id")
