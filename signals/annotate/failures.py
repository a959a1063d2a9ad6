"""Why a tool call failed, by kinds of wording that harnesses share."""

import polars as pl

from ..patterns import any_of, once_each, where
from ..rows import IS_RESULT, first_case, is_set
from .outputs import WORDINGS, Output

# The first kind that fits is taken. An edit's error goes on to quote the file, so its kinds come before the rest.
_KINDS = {
    "stopped": any_of(
        WORDINGS[Output.REFUSED],
        r"\A[^\n]{0,60}(?:\bhook (?:error|blocked|denied)|blocked by|(?:was|been) (?:cancell?ed|interrupted|aborted))",
        r"\A[^\n]{0,60}(?:execution (?:aborted|cancell?ed|denied)|user (?:dismissed|has specified a rule)|skipped due)",
    ),
    "unread": any_of(
        r"has not been read|must (?:first )?read (?:the )?file|read (?:it|the file) (?:first|before (?:edit|writ))",
    ),
    "mismatch": any_of(
        r"(?:string to replace|old_?str(?:ing)?|search (?:text|block|string))[^\n]{0,40}(?:not found|not match)",
        r"(?:could not|failed to) find (?:the )?(?:old_?str|expected lines|exact text|string|context)|no match found",
        r"no replacement was performed|found (?:\d+|multiple) (?:matches|occurrences)|no changes to (?:make|apply)",
        r"patch (?:verification )?failed|edit (?:was not applied|has introduced)|failed to (?:edit|apply)",
    ),
    "arguments": any_of(
        r"validation ?(?:error|failed)|invalid (?:tool )?(?:argument|param|input|value|json|regex)|out of range",
        r"invalid `(?:[^p`]|p[^a])[^`]*` parameter|required (?:param|argument|propert|field)|is required for",
        r"unexpected (?:keyword|param|argument)|exceeds maximum allowed|regex parse error",
    ),
    "environment": any_of(
        WORDINGS[Output.ENVIRONMENT],
        r"timed? ?out\b|deadline exceeded|modified since|\bspawn\b|posix_spawn|overloaded|rate.?limit|usage limit",
        r"(?:unable|failed) to (?:connect|fetch)|not connected|\bno [\w ]+ connected|disconnected|fetch failed",
        r"connection (?:closed|error|lost|failed)|network error|socket hang up|transport (?:closed|error)",
        r"(?:http|status(?: code)?|error):? \(?(?:40[1238]|429|5\d\d)\b|internal (?:server )?error|\bapi error",
        r"unauthori[sz]ed|forbidden|access denied|authenticat|(?:invalid|expired) (?:session|token|api key)",
        r"(?:session|token) (?:has )?expired|unavailable|try again later|cannot access a [^\s]+ url",
    ),
    "missing": any_of(
        r"not found|does(?: not|n't) exist|no such|\bno \w+ found|\bunknown \w+|\b404\b|ENOENT|EISDIR|is a directory",
        r"invalid `path`",
    ),
}
# `none` is a call that worked, and `other` a failure in none of these wordings.
TOOL_FAILURE = pl.Enum(["none", *_KINDS, "other"])

# Where a log flags no errors, editors report one in these words, which `tool_reply` does not know.
_UNFLAGGED = r"\A\s*" + any_of(
    r"No replacement was performed|apply_patch verification failed|Your (?:proposed edit has|edit was not applied)",
    r"(?:The path|File|Directory) [^\s]+ (?:not found|does not exist)|Parameter `\w+` is required",
    r"File already exists at|No file open|The user doesn't want to|\[Request interrupted",
)
_OPENING_CHARACTERS = 400
_PATH = any_of(r" [\w.~@-]*(?:/[\w.@-]*\w)+")


def annotate_failures(events: pl.DataFrame) -> pl.Series:
    """The `TOOL_FAILURE` of each result that has a status or an output, given `tool_reply` and `shell_output`."""
    output, status = pl.col("output"), pl.col("exit_code")
    worded = pl.col("tool_reply").is_not_null() | output.str.contains(_UNFLAGGED)
    marks = events.select(
        failed=IS_RESULT & (is_set("is_error") | (status != 0).fill_null(worded)).fill_null(False),
        known=IS_RESULT & pl.any_horizontal(pl.col("output", "is_error", "exit_code").is_not_null()),
    )
    kinds = where(marks["failed"], events["output"], _read)
    lacks_tool = kinds.is_in(["missing", "other"]) & ((events["shell_output"] & int(Output.MISSING_TOOL)) != 0)
    kind = pl.when(lacks_tool).then(pl.lit("environment", TOOL_FAILURE)).otherwise(kinds.fill_null("none"))
    return marks.select(tool_failure=pl.when("known").then(kind)).to_series()


def _read(outputs: pl.Series) -> pl.Series:
    def kind(texts: pl.Series) -> pl.Series:
        cases = [(pl.col("text").str.contains(f"(?i){pattern}"), name) for name, pattern in _KINDS.items()]
        return texts.to_frame("text").select(first_case(cases, TOOL_FAILURE).fill_null("other")).to_series()

    # A path says nothing of the cause, whatever words it holds.
    return once_each(outputs.fill_null("").str.head(_OPENING_CHARACTERS).str.replace_all(_PATH, " path"), kind)
