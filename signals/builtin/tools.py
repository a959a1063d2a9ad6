"""How the agent's calls of tools other than a shell came out."""

import polars as pl

from ..annotate.failures import TOOL_FAILURE
from ..rows import IS_CALL, is_set, rows_of
from ..spec import Needs, Sessions, signal

# A kind without a reason is not the model's doing, and has no unit.
_REASONS = {
    "none": "The call worked.",
    "unread": "The agent changed a file that it had not read first.",
    "mismatch": "The edit did not fit the file.",
    "arguments": "The call had bad arguments.",
    "missing": "The call named a path, a tool or a record that does not exist.",
    "other": "The call failed, with no sign that the environment caused it.",
}


@signal(
    version="1",
    title="Tool success",
    description="The share of calls to tools other than a shell that did not fail by the model's fault.",
    indexes=("turn",),
    needs=Needs(
        "Log tool calls, and their results with `is_error`.",
        "Needs calls to tools other than a shell, with their results.",
    ),
)
def tool_success(sessions: Sessions) -> pl.DataFrame:
    """A call scores 0 if it failed by the model's fault. A refusal or a fault of the environment has no unit."""
    failure = pl.col("failure")
    rows = rows_of(sessions.timeline, IS_CALL & pl.col("shell_command").is_null())
    calls = sessions.timeline.select("session", "index", "result_index", "malformed")[rows]
    result = sessions.timeline["tool_failure"].gather(rows + calls["result_index"] - calls["index"])
    calls = calls.with_columns(
        failure=pl.when(is_set("malformed")).then(pl.lit("arguments", TOOL_FAILURE)).otherwise(result)
    ).filter(failure.is_in(list(_REASONS)))
    refused = sessions.interrupts.select("session", index="stopped_call")
    calls = calls.join(refused, on=["session", "index"], how="anti", maintain_order="left")
    reasons = pl.Series([_REASONS.get(kind) for kind in TOOL_FAILURE.categories])
    return calls.select(
        "session",
        score=failure == "none",
        events=pl.concat_arr("index", "result_index").arr.to_list().list.drop_nulls(),
        reason=reasons.gather(calls["failure"].to_physical()),
    )
