"""Signals from how the agent's shell calls came out."""

import polars as pl

from ..spec import Needs, Sessions, signal
from ..timeline.shell import OUTCOMES

_TASK = ["session", "task"]
_BEGINNINGS = {
    "misuse": "A command had a wrong path, flag or syntax",
    "crash": "The agent's code crashed or did not build",
    "failed": "A command failed",
    "findings": "A test or lint run failed",
}


@signal(
    version="2",
    title="Shell recovery",
    description="How quickly the agent gets past its own shell errors: 1 at once or with none, 0 if it never does.",
    indexes=("task",),
    needs=Needs(
        "Log shell calls with their `command`, and results with their `exit_code`.",
        "Needs shell calls with their command and output. Name an unusual shell tool in `signals.shell_tools`.",
    ),
)
def bash_recovery(sessions: Sessions) -> pl.DataFrame:
    """A task with a shell call scores its worst run of the model's own failures, and 1 if it has none."""
    failures, recovered = pl.col("failures"), pl.col("recovered")
    began = pl.col("shell_outcome").replace_strict(_BEGINNINGS, return_dtype=pl.String)
    worst = (
        sessions.shell_runs.with_columns(score=pl.when(recovered).then(1 / failures).otherwise(0.0))
        .sort("score", maintain_order=True)
        .unique(_TASK, keep="first", maintain_order=True)
        .with_columns(
            reason=pl.when(~recovered)
            .then(pl.format("{}, and the task ended with no clean shell call after it.", began))
            .when(failures == 1)
            .then(pl.format("{}; the next shell call was clean.", began))
            .otherwise(pl.format("{}; it took {} more shell calls to reach a clean one.", began, failures))
        )
    )
    faultless = (
        sessions.shell_calls.join(worst, on=_TASK, how="anti", maintain_order="left")
        .group_by(_TASK, maintain_order=True)
        .agg("index", "result_index")
        .with_columns(score=1.0, reason=pl.lit("No shell call in this task failed by the model's fault."))
    )
    events = pl.concat_list("index", "result_index").list.sort()
    return pl.concat(part.select(*_TASK, "score", "reason", events=events) for part in (worst, faultless)).sort(_TASK)


_REASONS = {
    "ok": "The command ran cleanly.",
    "answer": "The non-zero exit was an answer, such as no match.",
    "findings": "Tests or a linter ran and reported problems.",
    "requested": "The command showed an error that the user had asked to see.",
    "misuse": "The command had a wrong path, flag or syntax.",
    "crash": "The agent's code crashed or did not build.",
    "failed": "The command failed, with no sign that the environment caused it.",
    "environment": "The environment failed: network, disk, memory, access or a rate limit.",
    "missing_tool": "The machine lacks a tool or package.",
    "timed_out": "The command ran out of time.",
    "refused": "The user or the harness stopped the call.",
}


@signal(
    version="2",
    title="Shell success",
    description="The share of shell calls that did not fail by the model's fault.",
    indexes=("turn",),
)
def bash_success(sessions: Sessions) -> pl.DataFrame:
    """A shell call with a known outcome scores 1 unless it failed by the model's fault."""
    calls = sessions.shell_calls
    reasons = pl.Series([_REASONS[outcome] for outcome in OUTCOMES])
    return calls.select(
        "session",
        score=pl.col("blame") != "model",
        events=pl.concat_arr("index", "result_index").arr.to_list(),
        reason=reasons.gather(calls["shell_outcome"].to_physical()),
    )
