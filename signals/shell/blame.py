"""Whose fault a shell call's failure was, from the command's flags, the output's flags and the exit status."""

import polars as pl

from ..rows import ROW, spread, starts
from .commands import Command
from .outputs import Output

# Each outcome, with whom it blames. `findings` is a test or lint run that worked and reported problems.
OUTCOMES = {
    "ok": "clean",
    "answer": "clean",
    "findings": "clean",
    "misuse": "model",
    "crash": "model",
    "failed": "model",
    "environment": "environment",
    "missing_tool": "environment",
    "timed_out": "environment",
    "refused": "environment",
}
OUTCOME = pl.Enum(list(OUTCOMES))
BLAME = pl.Enum(["clean", "model", "environment"])

_TIMEOUT_STATUS = 124
_BROKEN_PIPE_STATUS = 141
_KILLED_STATUSES = [130, 137, 143, -2, -9, -15]
_STATUS = pl.col("exit_code")


def _command(flags: Command) -> pl.Expr:
    return (pl.col("shell_command") & int(flags)) != 0


def _output(flags: Output) -> pl.Expr:
    return (pl.col("shell_output") & int(flags)) != 0


def blame_calls(events: pl.DataFrame, result_row: pl.Series) -> pl.Series:
    """The outcome on each shell call's row; null where there is no result yet, and on every other row."""
    calls = events.select("session", "subagent", "shell_command", row=ROW, result=result_row).filter(
        pl.col("shell_command").is_not_null() & pl.col("result").is_not_null()
    )
    results = events.select(pl.col("exit_code", "is_error", "shell_output").gather(calls["result"]))
    calls = calls.hstack(results).with_columns(pl.col("shell_output").fill_null(0))
    calls = _follow_running(calls)
    return spread(calls.select(_outcome()).to_series(), calls["row"], events.height)


def _follow_running(calls: pl.DataFrame) -> pl.DataFrame:
    """Keep the calls that ended a command. A poll that does so is read as the command that it waited on."""
    running = (_STATUS == -1).fill_null(_output(Output.RUNNING)) & ~_output(Output.REFUSED | Output.TIMED_OUT)
    calls = calls.with_columns(running=running, polls=_command(Command.POLLS))
    if calls["polls"].any():
        polls, running = pl.col("polls"), pl.col("running")
        waits = calls.filter(polls | running).sort("session", "subagent", maintain_order=True)
        command = pl.when(~polls).then("shell_command").when(starts("session", "subagent")).then(0).forward_fill()
        ends = polls & running.shift() & ~starts("session", "subagent")
        calls = pl.concat([calls.filter(~polls), waits.with_columns(shell_command=command.cast(pl.UInt8)).filter(ends)])
    return calls.filter(~pl.col("running"))


def _outcome() -> pl.Expr:
    failed = (_STATUS != 0).fill_null(pl.col("is_error")).fill_null(False)
    vouched = (_STATUS == 0) & ~_command(Command.MASKS)
    says_no = _command(Command.PROBES) & (_STATUS.fill_null(1) == 1)
    cases = [
        (_output(Output.REFUSED) & (_STATUS != 0).fill_null(True), "refused"),
        (vouched, "ok"),
        (_command(Command.DISPLAYS) & ~failed & ~_output(Output.MISUSE | Output.MISSING_TOOL), "ok"),
        (_output(Output.TIMED_OUT) | (_STATUS == _TIMEOUT_STATUS), "timed_out"),
        (_output(Output.BUILD_BROKEN), "crash"),
        (_output(Output.FINDINGS), "findings"),
        (_output(Output.MISSING_TOOL), "missing_tool"),
        (_output(Output.ENVIRONMENT) | _STATUS.is_in(_KILLED_STATUSES), "environment"),
        (_output(Output.MISUSE), "misuse"),
        (_output(Output.CRASH), "crash"),
        (~failed, "ok"),
        (says_no | (_STATUS == _BROKEN_PIPE_STATUS), "answer"),
        (_command(Command.CHECKS) & (_STATUS.fill_null(1) == 1), "findings"),
    ]
    outcome = pl.lit("failed", OUTCOME)
    for applies, name in reversed(cases):
        outcome = pl.when(applies).then(pl.lit(name, OUTCOME)).otherwise(outcome)
    return outcome
