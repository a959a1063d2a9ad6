"""Whose fault a shell call's failure was, from its flags and its exit status, and the runs of such failures."""

import polars as pl

from ..annotate.commands import Command
from ..annotate.outputs import Output
from ..patterns import matches
from ..rows import (
    IS_CALL,
    IS_INTERRUPT,
    IS_MESSAGE,
    ROW,
    SESSION,
    count_since,
    first_case,
    is_set,
    latest,
    of_type,
    spread,
    starts,
)
from ..settings import SignalSettings

# Each outcome, with whom it blames. `findings` is a test or lint run that worked and reported problems.
OUTCOMES = {
    "ok": "clean",
    "answer": "clean",
    "findings": "clean",
    "requested": "clean",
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
_STATUS, _BLAME = pl.col("exit_code"), pl.col("blame")


def _command(flags: Command) -> pl.Expr:
    return (pl.col("shell_command") & int(flags)) != 0


def _output(flags: Output) -> pl.Expr:
    return (pl.col("shell_output") & int(flags)) != 0


def blame_calls(events: pl.DataFrame, result_row: pl.Series) -> pl.Series:
    """The outcome on each shell call's row; null on a poll, on a command that never ends, and on all other rows."""
    calls = events.select("session", "subagent", "call_id", "shell_command", row=ROW, result=result_row).drop_nulls(
        ["shell_command", "result"]
    )
    refusals = events.lazy().filter(IS_INTERRUPT).select("session", "call_id").unique().collect()
    calls = calls.join(
        refusals.with_columns(refusal=int(Output.REFUSED)), on=["session", "call_id"], how="left", maintain_order="left"
    )
    results = events.select(pl.col("exit_code", "is_error", "shell_output").gather(calls["result"]))
    calls = calls.hstack(results).with_columns(
        pl.col("shell_output").fill_null(0) | pl.col("refusal").fill_null(0).cast(pl.UInt16)
    )
    calls = calls.with_columns(
        running=(_STATUS == -1).fill_null(_output(Output.RUNNING)) & ~_output(Output.REFUSED | Output.TIMED_OUT),
        exit_code=_STATUS.replace(-1, None),
    )
    ended = _absorb_polls(calls).filter(~pl.col("running"))
    outcome = spread(ended.select(_outcome()).to_series(), ended["row"], events.height)
    return _excuse_requested(events, outcome) if events["wants_error"].any() else outcome


def _excuse_requested(events: pl.DataFrame, outcome: pl.Series) -> pl.Series:
    """Where the user asked to see an error, the command that shows it did as asked.

    That is a script named for reproducing it or, for a person, the turn's first failure if nothing was edited yet.
    """
    asks = of_type("user") & pl.col("subagent").is_null()
    fails = pl.col("outcome").is_in(["crash", "failed"]).fill_null(False)
    first = count_since(fails | edits(events), asks | starts("session")) == 1
    shows = _command(Command.REPRODUCES) | (first & latest(IS_MESSAGE, asks))
    requested = fails & latest(pl.col("wants_error"), asks) & shows
    excused = pl.when(requested).then(pl.lit("requested", OUTCOME)).otherwise("outcome")
    return events.with_columns(outcome=outcome).select(excused).to_series()


def edits(events: pl.DataFrame) -> pl.Expr:
    """The calls of tools that are named for changing files."""
    named = matches(events["name"], "(?i)edit|write|patch|replace|create_?file|^create$")
    return (IS_CALL & (pl.col("call_role") == "other") & named).fill_null(False)


def _absorb_polls(calls: pl.DataFrame) -> pl.DataFrame:
    """Credit what a poll brings to the agent's latest command that the log does not show to have ended."""
    polls = _command(Command.POLLS)
    # A further poll with a status ends some other command that ran at the same time, and stands for it.
    ends = polls & _STATUS.is_not_null()
    may_run_on = _output(Output.RUNNING) | pl.col("running") | (_STATUS.is_null() & pl.col("is_error").is_null())
    involved = (polls | may_run_on) & SESSION.is_in(calls.filter(polls)["session"].unique().implode())
    merged = (
        calls.filter(involved)
        .sort("session", "subagent", maintain_order=True)
        .group_by(waiting=(~polls | starts("session", "subagent") | ends.shift()).cum_sum())
        .agg(
            pl.col("row").first(),
            pl.col("shell_command").first() | (pl.col("shell_command") & int(Command.INTERRUPTS)).max(),
            pl.col("shell_output").bitwise_or(),
            _STATUS.drop_nulls().first(),
            pl.col("is_error").max(),
            pl.col("running").all(),
        )
        .drop("waiting")
    )
    return pl.concat([calls.filter(~involved).select(merged.columns), merged.filter(~polls | ends)])


def _outcome() -> pl.Expr:
    """The first case that applies. Where the log has no status, or the command hides it, the output decides."""
    failed = (_STATUS != 0).fill_null(is_set("is_error") | _output(Output.BAD_STATUS))
    says_no = failed & _command(Command.PROBES) & (_STATUS.fill_null(1) == 1)
    cut_short = _output(Output.TIMED_OUT) & (_STATUS != 0).fill_null(True)
    shows_content = _command(Command.DISPLAYS) & ~_output(Output.MISUSE | Output.MISSING_TOOL) & ~cut_short
    # `ls x 2>/dev/null` asks whether x is there.
    looks = _command(Command.SILENCED) & (_STATUS.fill_null(1) <= 2) & ~_output(Output.ERROR)
    tolerated = ~failed & (_command(Command.EXPECTS_FAILURE) | _output(Output.PRINTS_STATUS))
    cases = [
        (_output(Output.REFUSED) & (_STATUS != 0).fill_null(True), "refused"),
        ((_STATUS == 0) & ~_command(Command.MASKS), "ok"),
        (shows_content & ~failed, "ok"),
        (shows_content & (says_no | looks), "answer"),
        (_output(Output.BUILD_BROKEN) & ~_output(Output.ENVIRONMENT), "crash"),
        (_output(Output.FINDINGS) & ~_output(Output.BUILD_BROKEN), "findings"),
        (_output(Output.TIMED_OUT) | (_STATUS == _TIMEOUT_STATUS), "timed_out"),
        (_output(Output.MISSING_TOOL), "missing_tool"),
        (_output(Output.NOT_EXECUTABLE), "misuse"),
        (_output(Output.ENVIRONMENT) & (failed | ~_output(Output.RECOVERED)), "environment"),
        (_output(Output.MISUSE), "misuse"),
        (_output(Output.CRASH), "crash"),
        (_command(Command.INTERRUPTS), "timed_out"),
        (_STATUS.is_in(_KILLED_STATUSES), "environment"),
        (_output(Output.STEP_FAILED), "failed"),
        (_output(Output.ERROR) & tolerated, "answer"),
        (_output(Output.ERROR) & (failed | ~_output(Output.RECOVERED)), "failed"),
        (~failed, "ok"),
        (says_no | (_STATUS == _BROKEN_PIPE_STATUS), "answer"),
        (_command(Command.CHECKS) & (_STATUS.fill_null(1) == 1), "findings"),
    ]
    return first_case([*cases, (pl.lit(True), "failed")], OUTCOME)


def shell_calls(timeline: pl.DataFrame, settings: SignalSettings) -> pl.DataFrame:
    """One row for each shell call whose outcome is known, with its `blame`."""
    blames = {**OUTCOMES, "findings": "model"} if settings.failing_tests == "failure" else OUTCOMES
    by_code = pl.Series(list(blames.values()), dtype=BLAME)
    calls = (
        timeline.lazy()
        .filter(pl.col("shell_outcome").is_not_null() & IS_CALL)
        .select("session", "task", "subagent", "index", "result_index", "shell_outcome")
        .collect()
    )
    return calls.with_columns(blame=by_code.gather(calls["shell_outcome"].to_physical()))


def shell_runs(calls: pl.DataFrame) -> pl.DataFrame:
    """One row for each run: the model's `failures` in a row, and whether a clean call then `recovered` from them.

    Each subagent has its own runs, since one agent's clean call mends nothing of another's.
    """
    agent = ("session", "task", "subagent")
    fails = _BLAME == "model"
    counted = calls.filter(_BLAME != "environment")
    counted = counted.filter(pl.col("session").is_in(counted.filter(fails)["session"].unique().implode()))
    follows_failure = fails.shift() & ~starts(*agent)
    return (
        counted.sort(agent, maintain_order=True)
        .with_columns(run=(fails & ~follows_failure).cum_sum())
        .filter(fails | follows_failure)
        .group_by("run", maintain_order=True)
        .agg(
            pl.col("session", "task", "shell_outcome").first(),
            "index",
            "result_index",
            failures=fails.sum(),
            recovered=~fails.last(),
        )
    )


def run_facts(runs: pl.DataFrame) -> pl.DataFrame:
    """For each session: mean n is `shell_retries` over `shell_recovered`; the other `shell_runs` were given up."""
    recovered = pl.col("recovered")
    return runs.group_by("session").agg(
        shell_runs=pl.len().cast(pl.Int64),
        shell_recovered=recovered.sum().cast(pl.Int64),
        shell_retries=(pl.col("failures") * recovered).sum().cast(pl.Int64),
    )
