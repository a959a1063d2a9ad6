"""Each thing that went wrong in a session: its cause, the score that it lost, and what was spent on getting past it."""

import numpy as np
import polars as pl

from ..annotate.commands import Command
from ..annotate.outputs import Output
from ..rows import (
    BY_MAIN_AGENT,
    IS_CALL,
    IS_MESSAGE,
    OPENS_TURN,
    ROW,
    SESSION,
    first_case,
    is_set,
    latest,
    nearest,
    of_type,
    rows_of,
    spread,
    starts,
    upcoming,
)
from ..schema import TOKEN_COLUMNS, TYPICAL_PRICES
from ..spec import Sessions
from .shell import edits

# The signals whose lost units a kind of incident can account for.
_COSTS_UNITS_OF = {
    "tool_error": ("tool_success", "tool_hallucination"),
    "shell_failure": ("bash_success", "bash_recovery"),
    "interrupt": ("uninterrupted",),
    "refusal": ("uninterrupted",),
    "complaint": ("no_steering", "praise", "steerability"),
}
_SIGNALS = tuple(dict.fromkeys(name for names in _COSTS_UNITS_OF.values() for name in names))
INCIDENT = pl.Struct(
    {
        "index": pl.Int32,  # of the call, the interrupt or the message
        "kind": pl.String,
        "tool": pl.String,  # log text, as is the next; a program stands for the shell that ran it
        "wording": pl.String,
        "reason": pl.String,  # our own words, for where there are no others or they are hidden
        "calls": pl.Int32,  # until the agent recovered, as are the next two
        "seconds": pl.Float64,
        "cost_share": pl.Float64,  # of the session's cost
        **{f"lost:{name}": pl.Float64 for name in _SIGNALS},
    }
)

_TOOL_REASONS = {
    "stopped": "the harness or a hook stopped the call",
    "unread": "a file was changed without being read first",
    "mismatch": "an edit did not fit the file",
    "arguments": "a call had bad arguments",
    "environment": "the tool's environment failed",
    "missing": "a path, tool or record does not exist",
    "other": "a call failed",
}
_SHELL_REASONS = {
    "findings": "tests or a linter reported problems",
    "misuse": "a command had a wrong path, flag or syntax",
    "crash": "code crashed or did not build",
    "failed": "a command failed",
    "environment": "the network, disk, memory or access failed",
    "missing_tool": "the machine lacks a tool or package",
    "timed_out": "a command ran out of time",
    "refused": "the harness or a hook stopped the command",
}
_WITH_A_SIBLING = r"(?i)sibling|parallel tool call"
_LOOP = 3
_RETRY_WITHIN = 5  # calls
_LONGEST_STEP = 300  # seconds; a longer gap is someone away from the keyboard

_WEIGHTS = (("cost_usd", "all_cost"), ("tokens", "all_tokens"))
_INDEX, _NAME, _FAILURE = pl.col("index"), pl.col("name"), pl.col("failure")
_CUT_OFF = ((_FAILURE == "stopped") | (pl.col("shell_outcome") == "refused")).fill_null(False)


def friction_facts(sessions: Sessions, units: pl.DataFrame) -> pl.DataFrame:
    """`session`, its `agent_turns`, and its `friction` as a list of `INCIDENT`. `units` has `session` and `signal`."""
    acts = _acts(sessions)
    turn = pl.when(BY_MAIN_AGENT).then(pl.col("opens").cum_sum()).forward_fill()
    began = BY_MAIN_AGENT & (turn != turn.shift()).fill_null(True)
    turns = acts.select("owner", agent_turns=began).group_by("owner").agg(pl.col("agent_turns").sum().cast(pl.Int64))
    found = pl.concat(
        [_failures(acts, sessions.timeline), _stops(acts), _complaints(acts)], how="diagonal_relaxed"
    ).sort("row")
    found = pl.concat([_with_ends(acts, found), _loops(acts)], how="diagonal_relaxed")
    found = _with_losses(_with_spending(acts, found), units).sort("session", "index", "kind")
    listed = found.select("session", friction=pl.struct(pl.col(f.name).cast(f.dtype) for f in INCIDENT.fields))
    return turns.rename({"owner": "session"}).join(listed.group_by("session").agg("friction"), "session", "left")


def _acts(sessions: Sessions) -> pl.DataFrame:
    """Requests, calls with their results, messages and stops, agent by agent: `session` is the agent here."""
    timeline = sessions.timeline
    tokens = pl.sum_horizontal(pl.col(name) * price for name, price in zip(TOKEN_COLUMNS, TYPICAL_PRICES, strict=True))
    acts = timeline.select(
        *("session", "index", "type", "subagent", "simulated", "ts", "name", "label", "closing", "answers_index"),
        *("result_index", "program", "checksum", "shell_command", "shell_outcome", "malformed", "cost_usd"),
        "call_role",
        result=ROW + pl.col("result_index") - _INDEX,
        tokens=tokens,
        opens=OPENS_TURN,
        silent=of_type("assistant") & pl.col("asks").is_null(),  # a request with no words, or only thoughts
    ).filter(of_type("assistant", "tool_call", "user", "interrupt", "system"))
    results = timeline.select(failure="tool_failure", result_checksum="checksum")
    acts = acts.hstack(results.select(pl.all().gather(acts["result"])))
    stops, keys = sessions.interrupts, acts.select(_key(_INDEX)).to_series()

    def marked(rows: pl.DataFrame, index: pl.Expr, value: pl.Expr) -> pl.Series:
        rows = rows.select(key=_key(index), value=value).drop_nulls("key").unique("key", keep="first")
        return spread(rows["value"], keys.search_sorted(rows["key"]), acts.height)

    acts = acts.with_columns(
        owner=SESSION,
        ordinary=marked(stops, pl.coalesce("stopped_call", "index"), pl.col("ordinary")),
        blamed=marked(sessions.shell_calls.filter(pl.col("blame") != "clean"), _INDEX, pl.lit(True)),
    )
    if acts["subagent"].count():
        acts = acts.sort("session", "subagent", maintain_order=True)
    is_shell, new_agent = pl.col("shell_command").is_not_null(), starts("session", "subagent")
    fails = pl.when(is_shell).then(is_set("blamed")).otherwise((_FAILURE != "none") | is_set("malformed"))
    return acts.with_columns(
        session=new_agent.cum_sum(),
        row=ROW,
        opens=pl.col("opens") | new_agent,
        is_call=IS_CALL,
        is_shell=is_shell,
        failed=IS_CALL & fails.fill_null(False),
        stopped=pl.col("ordinary").is_not_null(),
        polls=((pl.col("shell_command") & int(Command.POLLS)) != 0).fill_null(False),
    )


def _key(index: pl.Expr) -> pl.Expr:
    return SESSION.cast(pl.Int64) * 2**32 + index


def _failures(acts: pl.DataFrame, timeline: pl.DataFrame) -> pl.DataFrame:
    problem, is_shell, outcome = pl.col("problem"), pl.col("is_shell"), pl.col("shell_outcome")
    calls = acts.filter((pl.col("failed") & ~pl.col("stopped")) | pl.col("polls"))
    calls = calls.hstack(
        timeline.select(pl.col("problem", "tool_reply", "shell_output", "exit_code").gather(calls["result"]))
    )
    # A command that ran on shows its error to a later poll.
    running = ((pl.col("shell_output") & int(Output.RUNNING)) != 0).fill_null(False)
    later = upcoming(problem, pl.col("polls") & ~running & (problem != ""))
    shown = (problem != "") & pl.col("exit_code").is_not_null()
    ends_in_stop = acts["type"].gather(nearest(acts, calls["row"], ~IS_CALL & ~pl.col("silent"), later=True))
    calls = calls.with_columns(
        problem=pl.when(running & ~shown.fill_null(False)).then(later.fill_null(problem)).otherwise(problem),
        by_user=_CUT_OFF & ends_in_stop.eq_missing("interrupt"),
    )
    said = problem.replace("", None).str.splitn("\t", 2).struct
    cancelled = (problem.str.contains(_WITH_A_SIBLING) & (_FAILURE == "stopped")).fill_null(False)
    invented = (pl.col("tool_reply") == "unknown_tool").fill_null(False)
    # The words of these differ by run, and add nothing to the outcome.
    wordless = cancelled | invented | outcome.is_in(["findings", "timed_out"]).fill_null(False)
    # What the harness says of a command is no matter of the program in it.
    ran = is_shell & (outcome != "refused")
    checks, status = (pl.col("shell_command") & int(Command.CHECKS)) != 0, pl.col("exit_code")
    silence = pl.concat_str(
        pl.lit("failed, with no error in the log"),
        pl.when(status > 2).then(pl.format(" (status {})", status)),
        ignore_nulls=True,
    )
    silence = pl.when(checks).then(pl.lit(_SHELL_REASONS["findings"])).otherwise(silence)
    # A cancelled command never ran, so no shell failed.
    return calls.filter("failed", ~pl.col("stopped"), ~pl.col("by_user"), ~(cancelled & is_shell)).select(
        "row",
        kind=pl.when(is_shell).then(pl.lit("shell_failure")).otherwise(pl.lit("tool_error")),
        tool=pl.when(~cancelled & ~invented).then(
            pl.coalesce(pl.when(ran & said[1].is_not_null()).then(said[0]), pl.when(ran).then("program"), _NAME)
        ),
        wording=pl.when(~wordless).then(
            pl.coalesce(said[1], said[0], pl.when((outcome == "failed") & (problem == "")).then(silence))
        ),
        reason=pl.when(cancelled)
        .then(pl.lit("a call was cancelled, as one beside it failed"))
        .when(invented)
        .then(pl.lit("the agent called a tool that does not exist"))
        .when(is_shell)
        .then(outcome.cast(pl.String).replace_strict(_SHELL_REASONS, default=None, return_dtype=pl.String))
        .otherwise(_FAILURE.cast(pl.String).replace_strict(_TOOL_REASONS, default=_TOOL_REASONS["arguments"])),
        free=cancelled,
    )


def _stops(acts: pl.DataFrame) -> pl.DataFrame:
    acts = acts.filter(SESSION.is_in(acts.filter("stopped")["session"].implode()), ~pl.col("silent"))
    is_call, stopped, ordinary = pl.col("is_call"), pl.col("stopped"), pl.col("ordinary")
    doing, spoke = pl.coalesce("program", "name"), of_type("assistant") | pl.col("opens")
    cut_off = is_call & (_CUT_OFF | pl.col("result_index").is_null())
    acts = acts.with_columns(
        # A refusal's own mark follows it, perhaps after calls that were made beside the refused one.
        again=latest(is_call, (is_call & stopped) | spoke) | ((stopped & ~is_call).shift() & ~starts("session")),
        tool=pl.when(is_call).then(doing).otherwise(latest(pl.when(is_call).then(doing), cut_off | spoke)),
        working=latest(is_call, is_call | spoke),
        writing=latest(of_type("assistant"), of_type("assistant", "user", "system")),
    )
    cases = (
        (ordinary & _NAME.str.contains("(?i)plan"), "the user did not accept the plan as it stood"),
        (ordinary, "the user passed over a plan or a question"),
        (is_call, "the user refused the call"),
        (pl.col("tool").is_not_null(), "the user stopped the call as it ran"),
        (pl.col("working"), "the user stopped the agent between calls"),
        (pl.col("writing"), "the user stopped the agent as it wrote"),
        (pl.lit(True), "the user stopped the agent before it answered"),
    )
    return acts.filter(stopped, is_call | ~is_set("again")).select(
        "row",
        "tool",
        kind=pl.when(is_call).then(pl.lit("refusal")).otherwise(pl.lit("interrupt")),
        reason=first_case(cases, pl.String),
        free=ordinary,
    )


def _complaints(acts: pl.DataFrame) -> pl.DataFrame:
    """Corrections too: they cost the same units, and the two are easily mistaken for each other."""
    label = pl.col("label").cast(pl.String)
    objects = IS_MESSAGE & label.is_in(["complaint", "correction"]) & pl.col("answers_index").is_not_null()
    rows = rows_of(acts, objects)
    act = nearest(acts, rows, BY_MAIN_AGENT)
    turn = nearest(acts, act, pl.col("opens"))

    def last(where: pl.Expr) -> pl.Series:
        """The row in the turn that the message answers."""
        found = nearest(acts, rows, where)
        return pl.select(pl.when(found >= turn).then(found)).to_series()

    call, closing = last(pl.col("is_call")), acts["closing"].gather(last(BY_MAIN_AGENT & ~pl.col("silent")))
    cases = (
        (last(pl.col("stopped")).is_not_null(), "an interrupt"),
        (acts["failed"].gather(call), "a failed call"),
        (closing == "done", "a success claim"),
        (closing == "question", "a question"),
        (last(edits(acts)).is_not_null(), "edits"),
        (call.is_not_null(), "reads or runs"),
        (rows.is_not_null(), "a plain reply"),
    )
    after = first_case(((pl.lit(test), words) for test, words in cases), pl.String)
    return pl.select(row=rows, kind=pl.lit("complaint"), reason="complaint or correction after " + after, free=False)


def _loops(acts: pl.DataFrame) -> pl.DataFrame:
    """Waiting on a command is no loop, and a message from the user ends one."""
    calls = acts.select(
        "row",
        "name",
        "program",
        "checksum",
        "result_checksum",
        "is_call",
        "polls",
        turn=pl.col("opens").cum_sum(),
    ).filter("is_call")
    alike = [pl.col(name) == pl.col(name).shift() for name in ("checksum", "result_checksum", "turn", "name")]
    repeats = (pl.all_horizontal(alike) & ~pl.col("polls")).fill_null(False)
    return (
        calls.with_columns(run=(~repeats).cum_sum(), looped=repeats | repeats.shift(-1))
        .filter("looped")
        .group_by("run")
        .agg(pl.first("row"), pl.len(), tool=pl.coalesce("program", "name").first(), end=pl.last("row"))
        .filter(pl.col("len") >= _LOOP)
        .drop("run", "len")
        .with_columns(kind=pl.lit("loop"), reason=pl.lit("the same call gave the same result three times running"))
    )


def _with_ends(acts: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """The row at which the agent recovered: its next call of that tool that worked, if one comes soon, or else of any.

    The end of the turn comes first, and so does the next incident, so that nothing is counted twice.
    """
    if found.is_empty():
        return found.with_columns(end=pl.col("row"))

    def first_from(mask: pl.Series | np.ndarray, rows: np.ndarray) -> np.ndarray:
        places = np.append(np.flatnonzero(mask), acts.height)
        return places[np.searchsorted(places, np.minimum(rows, acts.height))]

    row, free = found["row"].to_numpy(), found["free"].to_numpy()
    at = acts.select(pl.col("session", "index", "result_index").gather(row))
    # Calls that were made before the result came are no answer to it.
    seen = at.select(_key(pl.max_horizontal("index", "result_index"))).to_series()
    start = acts.select(_key(_INDEX)).to_series().search_sorted(seen, side="right").to_numpy().astype(np.int64)
    marks = acts.select(
        worked=pl.col("is_call") & ~pl.col("failed") & ~pl.col("stopped") & pl.col("result_index").is_not_null(),
        acts=of_type("assistant", "tool_call"),
        new_agent=starts("session"),
    )
    worked, calls = np.append(marks["worked"], False), np.append(np.flatnonzero(acts["is_call"]), acts.height)
    by_user = found["kind"].is_in(["interrupt", "refusal", "complaint"]).to_numpy()
    # What the user sets right is made good in the turn that follows.
    turn_ends = first_from(acts["opens"], np.where(by_user, first_from(marks["acts"], start) + 1, row + 1))
    limit = np.minimum(turn_ends, first_from(marks["new_agent"], row + 1)) - 1
    end, first = first_from(marks["worked"], start), np.searchsorted(calls, start)
    for step in reversed(range(_RETRY_WITHIN)):
        call = calls[np.minimum(first + step, len(calls) - 1)]
        same = acts["name"].gather(np.minimum(call, acts.height - 1)).eq_missing(acts["name"].gather(row)).to_numpy()
        end = np.where(same & worked[call] & (call <= limit) & ~by_user, call, end)
    counted = np.append(row[~free], acts.height)
    end = np.minimum.reduce([end, limit, counted[np.searchsorted(counted, row, side="right")]])
    return found.with_columns(end=np.where(free, row, end))


def _with_spending(acts: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    """Requests are weighed by their logged cost or, in a session with none, by their tokens at typical prices."""
    step = pl.col("ts").forward_fill().diff().dt.total_milliseconds() / 1000
    sums = acts.select(
        calls=pl.col("is_call").cum_sum().cast(pl.Int64),
        # Whole numbers, so that a session's figures do not depend on the sessions before it.
        seconds=pl.when(~pl.col("opens"))
        .then(step.clip(0, _LONGEST_STEP) * 1e3)
        .round()
        .fill_null(0)
        .cast(pl.Int64)
        .cum_sum(),
        **{
            name: (pl.col(name) * scale).fill_null(0).cast(pl.Int64, strict=False).fill_null(0).cum_sum()
            for name, scale in (("cost_usd", 1e9), ("tokens", 100))
        },
    )
    spent = sums.select(pl.all().gather(found["end"]) - pl.all().gather(found["row"]))
    at = acts.select(pl.col("owner", "ts", "index").gather(found["row"])).rename({"owner": "session"})
    whole = acts.group_by(session="owner").agg(all_cost=pl.sum("cost_usd") * 1e9, all_tokens=pl.sum("tokens") * 100)
    shares = (pl.when(pl.col(of) > 0).then(pl.col(part) / pl.col(of)) for part, of in _WEIGHTS)
    return (
        found.hstack(spent)
        .hstack(at)
        .join(whole, on="session", how="left")
        .with_columns(
            seconds=pl.when(pl.col("ts").is_not_null()).then(pl.col("seconds") / 1e3), cost_share=pl.coalesce(shares)
        )
    )


def _with_losses(found: pl.DataFrame, units: pl.DataFrame) -> pl.DataFrame:
    """What a unit fell short by goes to the first incident among its events, so no loss is counted twice."""
    kinds = pl.DataFrame(
        [(kind, name) for kind, names in _COSTS_UNITS_OF.items() for name in names], ["kind", "signal"], orient="row"
    )
    lost = (
        units.filter(pl.col("score") < 1)
        .select("session", "signal", index="events", unit=ROW, lost=1 - pl.col("score"))
        .explode("index", empty_as_null=True)
        .join(
            found.filter(~is_set("free")).select("session", "index", "kind").join(kinds, "kind"),
            ["session", "index", "signal"],
        )
        .sort("unit", "index")
        .unique("unit", keep="first", maintain_order=True)
        .group_by("session", "index", "kind")
        .agg(pl.when(pl.col("signal") == name).then("lost").sum().alias(f"lost:{name}") for name in _SIGNALS)
    )
    return found.join(lost, on=["session", "index", "kind"], how="left")
