"""A task with a tool call scores 1 if no call names a tool that does not exist, is malformed, or leaks reasoning."""

import polars as pl

from ..patterns import globs, matches
from ..rows import IS_CALL, ROW, is_set, spread
from ..spec import Sessions, Signal, SignalSpec

_FAULT = pl.Enum(
    [
        "Reasoning or markup leaked into a tool's name.",
        "A tool call was malformed.",
        "The harness replied that the tool does not exist.",
        "A call named a tool that was not offered.",
    ]
)
_LEAK = (
    r"<\||\|>|</?[A-Za-z_]+[>= ]|\S\s*\n\s*\S|^(?:\S+\s+){7,}\S|(?i:^(?:let me|let's|i will|i'll|i need to|i should) )"
)
# Tracers decorate names with spaces, colons and brackets, so only what no real name holds counts.
_GARBLED = r"""^\s*$|[{}"`=;|]|\s--?[A-Za-z]|^\S{129,}$"""
# These reach the agent outside the harness's list: from an MCP server, or from the model's provider.
_UNLISTED = (
    r"(?i)^(?:mcp[_.:-]|(?:web_search|web_fetch|file_search|code_interpreter|code_execution|tool_search|image_generation)"
    r"(?:_call|_preview)?$)"
)
_LOADS_TOOLS = r"(?i)tool_?search|(?:search|load|enable|activate|discover)_?(?:tools?|toolsets?|mcp)"
_NAMESPACE = r"^.*(?:__|[.:/] ?)"
_NAME, _REPLY = pl.col("name"), pl.col("tool_reply")


def _units(sessions: Sessions) -> pl.DataFrame:
    calls = _calls(sessions.timeline)
    calls = calls.with_columns(fault=_faults(calls, sessions))
    tasks = ["session", "task"]
    faulty = (
        calls.filter(pl.col("fault").is_not_null())
        .group_by(tasks)
        .agg("index", "result_index", pl.col("fault").first())
        .select(
            *tasks,
            score=0.0,
            events=pl.concat_list("index", "result_index").list.drop_nulls().list.sort(),
            reason=pl.col("fault").cast(pl.String),
        )
    )
    sound = (
        calls.group_by(tasks, maintain_order=True)
        .agg("index")
        .join(faulty, on=tasks, how="anti", maintain_order="left")
        .select(*tasks, score=1.0, events="index", reason=pl.lit("No call in this task was invented or malformed."))
    )
    return pl.concat([faulty, sound]).sort(tasks)


def _calls(timeline: pl.DataFrame) -> pl.DataFrame:
    """Each call, with what its result said, and whether it `worked`."""
    calls = (
        timeline.lazy()
        .with_columns(result=ROW + pl.col("result_index") - pl.col("index"))
        .filter(IS_CALL)
        .select("session", "task", "subagent", "index", "result_index", "result", "name", "malformed", "shell_command")
        .collect()
    )
    results = timeline.select(pl.col("tool_reply", "is_error", "exit_code").gather(calls["result"]))
    succeeded = (pl.col("exit_code") == 0).fill_null(True) & ~is_set("is_error") & _REPLY.is_null()
    return calls.hstack(results).with_columns(worked=pl.col("result").is_not_null() & succeeded)


def _faults(calls: pl.DataFrame, sessions: Sessions) -> pl.Series:
    names = calls["name"]
    offered = _offered(sessions.timeline)
    calls = calls.with_columns(
        row=ROW,
        leaks=matches(names, _LEAK),
        garbled=matches(names, _GARBLED),
        known=matches(names, globs(sessions.settings.known_tools)),
    )
    # A command that ran and printed "unknown tool" is not the harness speaking.
    ran = (pl.col("exit_code") == 0) | (pl.col("shell_command").is_not_null() & pl.col("exit_code").is_not_null())
    calls = calls.with_columns(tool_reply=pl.when(~ran.fill_null(False)).then(_REPLY))
    suspects = calls.filter(~pl.col("worked") | pl.col("leaks") | pl.col("garbled") | is_set("malformed"))
    suspects = suspects.with_columns(listed=_listed(suspects, offered) | pl.col("known"))
    suspects = suspects.with_columns(not_offered=_not_offered(suspects, calls, offered))
    unlisted = ~pl.col("listed")
    tests = [
        pl.col("leaks") & unlisted,
        (pl.col("garbled") & unlisted & ~pl.col("worked")) | is_set("malformed") | (_REPLY == "unparsable"),
        (_REPLY == "unknown_tool") & unlisted,
        pl.col("not_offered"),
    ]
    faults = (pl.when(test).then(pl.lit(fault, _FAULT)) for test, fault in zip(tests, _FAULT.categories, strict=True))
    return spread(suspects.select(pl.coalesce(faults)).to_series(), suspects["row"], calls.height)


def _offered(timeline: pl.DataFrame) -> pl.DataFrame:
    lists = timeline.lazy().filter(pl.col("tools").is_not_null()).select("session", name="tools")
    return lists.explode("name").drop_nulls().collect()


def _listed(calls: pl.DataFrame, offered: pl.DataFrame) -> pl.Series:
    """Whether each call's name was offered, with or without a namespace on either side."""
    offered = offered.filter(pl.col("session").is_in(calls["session"].unique().implode()))
    bare = _NAME.str.replace(_NAMESPACE, "")
    listed = (
        _among(calls, offered) | _among(calls.with_columns(bare), offered) | _among(calls, offered.with_columns(bare))
    )
    return _among(calls, offered) | (listed & (calls["tool_reply"] != "unknown_tool").fill_null(True) & ~calls["leaks"])


def _not_offered(suspects: pl.DataFrame, calls: pl.DataFrame, offered: pl.DataFrame) -> pl.Series:
    """A name outside the list is invented, unless the tool may have come later or proved real by working."""
    absent = (
        suspects["session"].is_in(offered["session"].unique().implode())
        & suspects["subagent"].is_null()
        & ~suspects["listed"]
        & ~matches(suspects["name"], _UNLISTED)
    )
    worked = calls.filter(pl.col("worked") & pl.col("session").is_in(suspects["session"].filter(absent).implode()))
    loaded = worked.filter(matches(worked["name"], _LOADS_TOOLS)).group_by("session").agg(loaded=pl.col("index").min())
    after_loading = suspects.join(loaded, on="session", how="left", maintain_order="left").select(
        (pl.col("loaded") < pl.col("index")).fill_null(False)
    )
    return absent & ~_among(suspects, worked) & ~after_loading.to_series()


def _among(calls: pl.DataFrame, others: pl.DataFrame) -> pl.Series:
    keys = ["session", "name"]
    found = others.select(keys).unique().with_columns(found=True)
    return calls.select(keys).join(found, on=keys, how="left", maintain_order="left")["found"].is_not_null()


SIGNAL = Signal(
    SignalSpec(
        name="tool_hallucination",
        version="1",
        title="No tool hallucination",
        description="Of the tasks with a tool call, the share with no invented tool and no malformed call.",
    ),
    _units,
)
