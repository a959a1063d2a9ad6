"""The event table that every reader produces. Nothing after a reader knows the log's format."""

import polars as pl

TIMESTAMP = pl.Datetime("us", "UTC")
NAMES = pl.List(pl.String)

EVENT_SCHEMA = pl.Schema(
    {
        "session_id": pl.String,
        "type": pl.String,
        "seq": pl.Int64,  # the logged place in the session
        "event_id": pl.String,  # identifies the event in its session when there is no `seq`
        "priority": pl.Int8,  # among copies of one event, the highest is kept
        "ts": TIMESTAMP,
        "task_id": pl.String,
        "subagent": pl.String,  # null for the main agent
        "format": pl.String,
        "file_id": pl.Int64,
        "position": pl.Int64,  # order within the file
        # session; a session may have several, and the first value of each field or key counts
        "components": pl.String,  # JSON object, as are the next four
        "propensities": pl.String,
        "allocation": pl.String,
        "context": pl.String,
        "attributes": pl.String,  # whatever else the log says of the session, for the config to map
        "user_id": pl.String,
        "case_id": pl.String,
        "trial": pl.String,
        "tools": NAMES,
        "write_tools": NAMES,
        # user, assistant, system (text that the harness wrote; `name` says which kind)
        "text": pl.String,
        "simulated": pl.Boolean,
        # assistant, and usage (the session's own totals, which win over the sum of its turns)
        "model": pl.String,
        "cost_usd": pl.Float64,
        "input_tokens": pl.Int64,  # not cached
        "cache_read_tokens": pl.Int64,
        "cache_write_tokens": pl.Int64,
        "output_tokens": pl.Int64,  # reasoning included
        # tool_call
        "name": pl.String,
        "call_id": pl.String,
        "arguments": pl.String,  # a JSON object, or plain text
        "malformed": pl.Boolean,  # the harness could not parse the call
        # tool_result
        "output": pl.String,
        "is_error": pl.Boolean,
        "exit_code": pl.Int64,
        # feedback, score (a logged score: `name`, `score` or `value`, `source`), alias, family
        "value": pl.String,
        "source": pl.String,
        # verdict
        "passed": pl.Boolean,
        "score": pl.Float64,
        "error": pl.Boolean,
        "initial_state": pl.String,  # JSON, as are the next three
        "expected_state": pl.String,
        "final_state": pl.String,
        "state_diff": pl.String,  # [{kind, path, expected, actual}], where the log gives differences and no states
        "baseline_cost": pl.Float64,
        "oracle_cost": pl.Float64,
        # step
        "step": pl.Int64,
        "truth": NAMES,
        "diagnosed": NAMES,
        "rationale": pl.String,
        "harm": pl.Boolean,
        "cost": pl.Float64,
        "response_cost": pl.Float64,
        # end
        "reason": pl.String,
    }
)

TRANSCRIPT_TYPES = ("user", "assistant", "tool_call", "tool_result")
# alias: this id is a stand-in for the session in `value`. family: sessions with one `value` may share events.
LINK_TYPES = ("alias", "family")
EVENT_TYPES = (
    *TRANSCRIPT_TYPES,
    *LINK_TYPES,
    *("session", "system", "usage", "feedback", "score", "verdict", "step", "end"),
)

TOKEN_COLUMNS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
PROSE_COLUMNS = ("text", "arguments", "output", "rationale")
STATE_COLUMNS = ("initial_state", "expected_state", "final_state", "state_diff")
# Scoring never loads these, and a store that keeps no text holds them as null.
TEXT_COLUMNS = (*PROSE_COLUMNS, *STATE_COLUMNS)

UNIT_SCHEMA = pl.Schema(
    {
        "session_id": pl.String,
        "signal": pl.String,
        "score": pl.Float64,
        "events": pl.List(pl.Int32),  # the `index` of each event that the unit was read from
        "reason": pl.String,  # never quotes the log
    }
)


def conform(events: pl.DataFrame) -> pl.DataFrame:
    """Give a frame exactly the event columns, with null for those it lacks."""
    return events.with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in EVENT_SCHEMA.items() if name not in events.columns
    ).select(pl.col(name).cast(dtype) for name, dtype in EVENT_SCHEMA.items())
