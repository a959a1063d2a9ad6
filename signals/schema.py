"""The event table that every reader produces: the one list of its types and fields.

Nothing after a reader knows the log's format. The table's schema, what the native log accepts and the reference in the
docs all come from `FIELDS`.
"""

from dataclasses import dataclass
from enum import Enum

import polars as pl

TIMESTAMP = pl.Datetime("us", "UTC")
NAMES = pl.List(pl.String)

NATIVE_TYPES = {
    "session": "What is known of the whole session. Of several, the first value of each field or key counts.",
    "user": "What the user wrote.",
    "system": "Text that the harness wrote, whichever role it gave it.",
    "assistant": "One request to a model, and its reply.",
    "tool_call": "The agent called a tool.",
    "tool_result": "What a tool gave back. It answers the oldest open call with its id, or the oldest open call.",
    "interrupt": "The user stopped the agent, or refused the call `call_id`. Words typed with it are a `user` event.",
    "feedback": "The user pressed a thumb.",
    "score": "A logged score, which means nothing until a rule or the mapping uses it.",
    "verdict": "An outside check of the task.",
    "step": "One period of a long task.",
    "end": "The session ended.",
}
# Only readers make these.
READER_TYPES = {
    "usage": "The session's own totals. Each one given wins over the sum of the `assistant` events.",
    "alias": "Whatever is stored under this event's session id, from any file, belongs to the session `value`.",
    "family": "Sessions with one `value` may replay each other's events; an `event_id` in several counts once.",
}
EVENT_TYPES = (*NATIVE_TYPES, *READER_TYPES)
TRANSCRIPT_TYPES = ("user", "assistant", "tool_call", "tool_result")
LINK_TYPES = ("alias", "family")
NATIVE_FORMATS = ("native", "table")  # a team writes these itself, in this schema


class Holds(Enum):
    """What a field's values are, which decides who may see them."""

    ID = "id"
    ARM = "arm"  # the names of what is compared, and their odds
    CONTEXT = "context"  # facts that sessions are grouped by
    NUMBER = "number"  # also a time, or true and false
    WORD = "word"  # one of our own few words
    LABEL = "label"  # usually a short name, but the log chooses it, so it may hold log text
    PROSE = "prose"  # log text
    STATE = "state"  # log text: JSON of the data that the agent worked on


@dataclass(frozen=True)
class Field:
    name: str
    dtype: pl.DataType
    holds: Holds
    types: tuple[str, ...]  # the types of event that have it, in the native log too
    meaning: str
    reader_types: tuple[str, ...] = ()  # further types, on which only readers set it
    is_object: bool = False  # stored as the text of a JSON object
    in_usage: bool = False  # the native log has it inside `usage`


_STR, _INT, _FLOAT, _BOOL = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean()
_ID, _ARM, _CONTEXT, _NUMBER, _WORD, _LABEL, _PROSE, _STATE = Holds
_ALL, _SESSION, _VERDICT, _STEP = EVENT_TYPES, ("session",), ("verdict",), ("step",)


def _object(name: str, holds: Holds, meaning: str) -> Field:
    return Field(name, _STR, holds, _SESSION, meaning, is_object=True)


def _spending(name: str, dtype: pl.DataType, holds: Holds, meaning: str) -> Field:
    return Field(name, dtype, holds, ("assistant",), meaning, reader_types=("usage",))


def _usage(name: str, meaning: str) -> Field:
    return Field(name, _INT, _NUMBER, ("assistant",), meaning, reader_types=("usage",), in_usage=True)


# Readers of traces also note in `value`, `source` and `call_id` which trace and span an event came from.
_FIELDS = (
    Field("session_id", _STR, _ID, _ALL, "The session that the event belongs to."),
    Field("type", _STR, _WORD, _ALL, "The type of event; `unknown:` and the logged type where it is none of ours."),
    Field("seq", _INT, _NUMBER, _ALL, "Its place in the session. Without it, events go by `ts`, then by file order."),
    Field("event_id", _STR, _ID, _ALL, "Identifies an event that has no `seq`."),
    Field("priority", pl.Int8(), _NUMBER, (), "Among copies of one event, the highest is kept.", _ALL),
    Field("ts", TIMESTAMP, _NUMBER, _ALL, "When it happened."),
    Field("task_id", _STR, _ID, _ALL, "The task that it belongs to. Without it, tasks are inferred."),
    Field("subagent", _STR, _ID, _ALL, "The subagent that acted; absent for the main agent."),
    Field("subagent_name", _STR, _LABEL, _ALL, "A readable name for that subagent, on any one of its events."),
    Field("parent_call_id", _STR, _ID, _ALL, "The call that started that subagent, on any one of its events."),
    Field("format", _STR, _WORD, (), "The format of the file that it was read from."),
    Field("file_id", _INT, _NUMBER, (), "The file that it was read from."),
    Field("position", _INT, _NUMBER, (), "Its order within that file."),
    _object("components", _ARM, "Each component's arm."),
    _object("propensities", _ARM, "The probability with which each component's arm was drawn."),
    _object("allocation", _ARM, "The probability of every arm that could have been drawn; replaces `propensities`."),
    _object("context", _CONTEXT, "Facts known before the draw."),
    _object("attributes", _LABEL, "Whatever else the log says of the session, for the mapping."),
    Field("user_id", _STR, _ID, _SESSION, "The person."),
    Field("project", _STR, _ID, _SESSION, "The repository or workspace."),
    Field("harness_version", _STR, _CONTEXT, _SESSION, "The version of the program that ran the agent."),
    Field("case_id", _STR, _ID, _SESSION, "The problem, where it is run again or by other arms."),
    Field("trial", _STR, _ID, _SESSION, "Which attempt at that problem this is."),
    Field("tools", NAMES, _LABEL, _SESSION, "The names of the tools offered."),
    Field("write_tools", NAMES, _LABEL, _SESSION, "The names of the tools that change state."),
    Field("text", _STR, _PROSE, ("user", "system", "assistant"), "What was written."),
    Field("simulated", _BOOL, _NUMBER, ("user",), "A model played the user."),
    Field("queued", _BOOL, _NUMBER, ("user",), "It was typed while the agent worked, so it answers no finished turn."),
    _spending("model", _STR, _ARM, "The model that answered."),
    _spending("provider", _STR, _CONTEXT, "Who served the model, such as `anthropic`, `bedrock` or `openrouter`."),
    _spending("service_tier", _STR, _CONTEXT, "The tier that was billed, such as `priority`, `flex` or `batch`."),
    _spending("speed", _STR, _CONTEXT, "The speed that was billed, such as `fast`."),
    _spending("region", _STR, _CONTEXT, "Where the model ran, if that changes its price."),
    _spending("request_id", _STR, _ID, "The provider's id for the request or its response: one id is one paid call."),
    _spending("purpose", _STR, _LABEL, "For a request beside the agent's own replies: `advisor`, `compaction`, etc."),
    _spending("cost_usd", _FLOAT, _NUMBER, "What it cost, in US dollars."),
    _usage("input_tokens", "Prompt tokens that were neither read from the cache nor written to it."),
    _usage("cache_read_tokens", "Prompt tokens read from the cache."),
    _usage("cache_write_tokens", "Prompt tokens written to the cache."),
    _usage("cache_write_1h_tokens", "The part of `cache_write_tokens` that is kept for an hour."),
    _usage("output_tokens", "Tokens generated, reasoning included."),
    _usage("web_searches", "Searches that the provider ran and billed."),
    Field(
        "name",
        _STR,
        _LABEL,
        ("system", "tool_call", "score"),
        "The tool, the score, or the kind of harness text.",
        ("tool_result",),
    ),
    Field(
        "call_id",
        _STR,
        _ID,
        ("tool_call", "tool_result", "interrupt"),
        "The id of the tool call.",
        ("session", "assistant", "score"),
    ),
    Field("arguments", _STR, _PROSE, ("tool_call",), "An object, or plain text. A shell tool's object has `command`."),
    Field("malformed", _BOOL, _NUMBER, (), "The harness could not parse the call.", ("tool_call",)),
    Field("output", _STR, _PROSE, ("tool_result",), "What the tool gave back."),
    Field("is_error", _BOOL, _NUMBER, ("tool_result",), "The tool reported a failure."),
    Field("exit_code", _INT, _NUMBER, ("tool_result",), "A shell command's exit code."),
    Field(
        "value",
        _STR,
        _LABEL,
        ("feedback", "score"),
        "Which thumb was pressed, or a score that is no number.",
        ("user", "assistant", *LINK_TYPES),
    ),
    Field("source", _STR, _LABEL, ("score",), "Who or what gave the score.", ("session", *TRANSCRIPT_TYPES)),
    Field("passed", _BOOL, _NUMBER, _VERDICT, "The task was done. Without it, the states are graded."),
    Field("score", _FLOAT, _NUMBER, ("score", "verdict"), "The score, as a number."),
    Field("error", _BOOL, _NUMBER, _VERDICT, "The checker broke. An agent that crashed has failed instead."),
    Field("initial_state", _STR, _STATE, _VERDICT, "The data before the agent acted."),
    Field("expected_state", _STR, _STATE, _VERDICT, "The data as it should be afterwards."),
    Field("final_state", _STR, _STATE, _VERDICT, "The data as the agent left it."),
    Field("state_diff", _STR, _STATE, (), "`[{kind, path, expected, actual}]`, where a log has no states.", _VERDICT),
    Field("baseline_cost", _FLOAT, _NUMBER, _VERDICT, "What a simple policy would have cost on this task."),
    Field("oracle_cost", _FLOAT, _NUMBER, _VERDICT, "What the best policy would have cost on this task."),
    Field("step", _INT, _NUMBER, _STEP, "The period's number."),
    Field("truth", NAMES, _LABEL, _STEP, "The problems present."),
    Field("diagnosed", NAMES, _LABEL, _STEP, "The problems that the agent named."),
    Field("rationale", _STR, _PROSE, _STEP, "The agent's reasons, read for problems where `diagnosed` is absent."),
    Field("harm", _BOOL, _NUMBER, _STEP, "Harm followed."),
    Field("cost", _FLOAT, _NUMBER, _STEP, "What the period cost, in the task's own unit."),
    Field("response_cost", _FLOAT, _NUMBER, _STEP, "What the agent spent on responding to problems."),
    Field("reason", _STR, _WORD, ("end",), "Why it ended."),
)
FIELDS = {field.name: field for field in _FIELDS}

# By type of event: the field that it cannot do without, and the words that this field may hold.
REQUIRED = {"user": "text", "tool_call": "name", "feedback": "value", "score": "name", "step": "step", "end": "reason"}
CHOICES = {"feedback": ("approve", "disapprove"), "end": ("finished", "limit", "error", "abandoned")}


def holding(*kinds: Holds) -> tuple[str, ...]:
    """The names of the fields that hold values of these kinds."""
    return tuple(field.name for field in _FIELDS if field.holds in kinds)


EVENT_SCHEMA = pl.Schema({field.name: field.dtype for field in _FIELDS})
COMMON_COLUMNS = tuple(field.name for field in _FIELDS if field.types == _ALL)
# What each type of event has in the native log, besides the common columns.
NATIVE_COLUMNS = {
    kind: tuple(field.name for field in _FIELDS if kind in field.types and field.types != _ALL) for kind in NATIVE_TYPES
}
OBJECT_COLUMNS = tuple(field.name for field in _FIELDS if field.is_object)
LIST_COLUMNS = tuple(field.name for field in _FIELDS if field.dtype == NAMES)
USAGE_COLUMNS = tuple(field.name for field in _FIELDS if field.in_usage)
# Each token is in exactly one of these.
TOKEN_COLUMNS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
TYPICAL_PRICES = (1.0, 0.1, 1.25, 5.0)  # of those, relative to one another
PROSE_COLUMNS = holding(Holds.PROSE)
STATE_COLUMNS = holding(Holds.STATE)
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
