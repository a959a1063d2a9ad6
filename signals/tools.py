"""How harnesses say that a call named no tool, or could not be parsed."""

import polars as pl

from .patterns import any_of

TOOL_REPLY = pl.Enum(["unknown_tool", "unparsable", "error"])

# Only a reply's opening counts: further in, the same words are a file or a page that some tool fetched.
_LEAD = r"""(?i)^[\s"'{\[]*(?:<\w+>\s*|\w*(?:error|exception|message|detail)\w*["']?(?: -?\d+)?(?: (?:executing|calling|invoking) [^\n:]{1,80})?\s*[:=-][\s"'{]*|mcp ){0,4}"""
_NAME = r"""["'`\\]*[^\s]{1,200}?["'`\\]*"""
_UNKNOWN = any_of(
    _LEAD
    + any_of(
        r"no such (?:tool|function)\b",
        r"(?:unknown|unrecogni[sz]ed|undefined) (?:tool|function)(?: name| call)?(?:[:.]|\s*$| "
        + _NAME
        + r"\s*(?:$|[.,(\n]))",
        r"unknown action:? [\w.-]+\s*$",
        r"invalid (?:tool|function) name",
        r"unsupported (?:custom tool )?call: ",
        rf"(?:the |requested )?(?:tool|function)(?: named| with name)?:? (?:{_NAME} )?(?:is |was )?"
        r"(?:not found|not registered|not a (?:valid|known)|does not exist|doesn't exist|not available\. available)",
        rf"{_NAME} is not a valid tool",
        r"no tool (?:named|called|with (?:the )?name|found (?:with|for|named))",
        r"(?:model )?tried to call unavailable tool",
        r"could not find tool",
    )
)
_UNPARSABLE = any_of(
    _LEAD
    + any_of(
        r"(?:failed|unable) to parse (?:the )?(?:tool|function)(?: call)? (?:arguments|input|call)",
        r"error parsing (?:the following )?(?:tool|function)(?: call)?",
        r"(?:malformed|unparsable|unparseable) (?:tool|function)[ _]call",
        r"invalid json (?:in|for) (?:the )?(?:tool|function|arguments)",
    )
)
_ERROR = any_of(
    r"""(?i)^[\s"'{\[<]*(?:tool_use_)?(?:\w*error|\w*exception|failed|invalid|unknown|not found)\b["']?(?:[^"':]|: ?[^ nf]|$)"""
)


def read_tool_replies(outputs: pl.Series) -> pl.Series:
    """Whether each result opens by saying that the tool is unknown, that the call is unparsable, or with any error."""
    kinds = {"unknown_tool": _UNKNOWN, "unparsable": _UNPARSABLE, "error": _ERROR}
    text = pl.lit(outputs)
    found = (pl.when(text.str.contains(pattern)).then(pl.lit(kind, TOOL_REPLY)) for kind, pattern in kinds.items())
    return pl.select(pl.coalesce(found)).to_series()
