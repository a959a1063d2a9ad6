"""A task with a shell call scores its worst run of the model's own failures, and 1 if it has none."""

import polars as pl

from ..spec import Sessions, Signal, SignalSpec

_TASK = ["session", "task"]
_BEGINNINGS = {
    "misuse": "A command had a wrong path, flag or syntax",
    "crash": "The agent's code crashed or did not build",
    "failed": "A command failed",
    "findings": "A test or lint run failed",
}


def _units(sessions: Sessions) -> pl.DataFrame:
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


SIGNAL = Signal(
    SignalSpec(
        name="bash_recovery",
        version="1",
        title="Shell recovery",
        description="How quickly the agent gets past its own shell errors: 1 at once or with none, 0 if it never does.",
    ),
    _units,
)
