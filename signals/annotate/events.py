"""Annotate events. Each is read alone, so any chunk of a log gives the same annotations."""

import hashlib

import polars as pl

from ..claims.closings import CLOSING, read_closings
from ..claims.grading import GRADE_SCHEMA, grade_verdicts
from ..claims.rationales import named_problems
from ..rows import spread
from ..schema import NAMES, STATE_COLUMNS
from ..settings import ClaimSettings, SignalSettings
from ..spec import digest
from . import turns
from .calls import CALL_ROLE, call_roles, closings_of_calls
from .commands import annotate_commands
from .failures import TOOL_FAILURE, annotate_failures
from .outputs import annotate_outputs
from .problems import PROBLEM_SCHEMA, annotate_problems
from .replies import annotate_replies, wants_error
from .searches import annotate_rules, searches
from .tools import annotate_tool_replies

# Raise one when a change to the code alters an annotation: the second for those of `CLAIM_SCHEMA`.
VERSION, _CLAIMS_VERSION = "3", "9"

# A stored batch may lack any of these.
CLAIM_SCHEMA = pl.Schema(
    {
        "closing": CLOSING,  # assistant messages, and calls that speak to the user
        "call_role": CALL_ROLE,
        **GRADE_SCHEMA,
        "rationale_names": NAMES,  # problems of the config, never words of the log
        "tool_failure": TOOL_FAILURE,
        "wants_error": pl.Boolean,  # the user asks to see an error, or to have it reproduced
        "typed_command": pl.Boolean,  # the harness's text for a slash command that a person typed
        **PROBLEM_SCHEMA,
    }
)


def annotate(events: pl.DataFrame, settings: SignalSettings) -> pl.DataFrame:
    """Add compact codes for what the text says, so that scoring needs no text. Only `PROBLEM_SCHEMA` quotes it."""
    annotated = events.with_columns(
        *annotate_replies(events),
        *annotate_commands(events, settings.shell_tools),
        annotate_outputs(events),
        *annotate_tool_replies(events),
        *annotate_rules(events, settings.rules),
    )
    return _annotate_claims(annotated, settings.record)


def annotation_version(settings: SignalSettings) -> str:
    """Changes exactly when stored events have to be annotated again, which needs their text."""
    claim_settings = settings.record.model_dump_json(exclude={"write_tools"})
    claims = f"{_CLAIMS_VERSION}-{hashlib.sha256(claim_settings.encode()).hexdigest()[:8]}"
    return digest(VERSION, turns.VERSION, claims, sorted(settings.shell_tools), searches(settings.rules))


def _annotate_claims(events: pl.DataFrame, settings: ClaimSettings) -> pl.DataFrame:
    """Add `CLAIM_SCHEMA`, and fill `state_diff` where a verdict has states."""
    columns = {name: pl.repeat(None, events.height, dtype=dtype, eager=True) for name, dtype in CLAIM_SCHEMA.items()}
    columns["program"] = events["program"]

    def rows(kind: str, *names: str) -> pl.DataFrame:
        return events.lazy().with_row_index("row").filter(type=kind).select("row", *names).collect()

    def fill(part: pl.DataFrame, **values: pl.Series) -> None:
        columns.update({name: spread(column, part["row"], events.height) for name, column in values.items()})

    columns["tool_failure"] = annotate_failures(events)
    columns |= annotate_problems(events.with_columns(columns["tool_failure"]))
    if (requests := rows("user", "text")).height:
        fill(requests, wants_error=wants_error(requests["text"]))
    if (notices := rows("system", "text")).height:
        fill(notices, typed_command=notices["text"].str.contains("^<command-(?:message|name)>"))
    if (messages := rows("assistant", "text")).height:
        fill(messages, closing=read_closings(messages["text"]))
    if (calls := rows("tool_call", "name", "arguments", "shell_command")).height:
        calls = calls.with_columns(role=call_roles(calls, settings))
        fill(calls, call_role=calls["role"])
        if (spoken := calls.filter(pl.col("role").is_in(["finish", "complete", "handoff", "question"]))).height:
            columns["closing"].scatter(spoken["row"], closings_of_calls(spoken))
    has_state = pl.col("final_state").is_not_null() | pl.col("state_diff").is_not_null()
    if (verdicts := rows("verdict", *STATE_COLUMNS).filter(has_state)).height:
        fill(verdicts, **grade_verdicts(verdicts, settings).to_dict())
    if settings.phrases and (steps := rows("step", "rationale")).height:
        fill(steps, rationale_names=named_problems(steps["rationale"], settings.phrases))
    return events.with_columns(**columns)
