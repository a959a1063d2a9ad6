"""What a failed call's result says, with its particulars taken out, and what else tells one call from another.

A template depends on its own event alone, so a cause keeps its name from night to night.
"""

import re

import polars as pl

from ..patterns import any_of, edges, once_each, where, words
from .outputs import TERMINAL_CODES, WORDINGS, Output

PROBLEM_SCHEMA = pl.Schema(
    {
        "problem": pl.String,  # log text: the template, after the program that speaks and a tab if it names one
        "program": pl.String,  # log text: what a shell call runs first
        "checksum": pl.UInt16,  # of a call's arguments or a result's output: enough to see a repeat, and no more
    }
)
GAP = "…"

# What harnesses put around an output. The second has timings that differ with every call.
_WRAPPING = any_of(r"</?(?:tool_use_error|error|output|stderr|stdout)>|<returncode>\d+</returncode>", TERMINAL_CODES)
_HEADER = any_of(r"\A(?:Command: (?s:.*?)\n)?(?:Chunk ID|Exit code|Wall time): (?:[^\n]*\n){1,5}?Output:\n")
_STATUS = any_of(r"\A\s*(?:Error: )?(?:Exit code:?|Command failed with exit code) -?\d+[^\n]*")
_FILLER = any_of(r"(?m)^[# ]*(?:Error|std(?:out|err)):? *$", r"[^\n:]* following [a-z]+:\n")

# The line that says most is the first that fits the first of these.
_EXCEPTION = r"[\w.]*[a-z](?:Error|Exception)\b"
_TELLING = (
    any_of(rf"(?m)^{_EXCEPTION}"),
    "(?m)" + any_of(*(WORDINGS[flag] for flag in (Output.MISUSE, Output.MISSING_TOOL, Output.ENVIRONMENT))),
    any_of(r"(?m)\b(?:error|fatal|panic|Error|ERROR|FATAL)(?:\[\w+\]| [A-Z]+\d+)?: [^ \n]", r"\.go:\d+:\d+: "),
    any_of(
        r"(?i)\b(?:errors?|failed|cannot|can't|could not|unable|invalid|unknown|denied|missing|no such|timed out)\b",
        r"(?i)\b(?:not (?:found|exist|allowed)|already exists|exceed)",
    ),
)
_LINE_CHARACTERS = 300
_CODE = r"(?:status(?: code)?|HTTP(?: [Ee]rror)?|[Ee]rror):? \(?([45]\d\d)\b\)?"
_PARTICULARS = any_of(
    r"""\B'[^']*(?:'|$)|"[^"]*(?:"|$)|`[^`']*[`']|‘[^’]*’|“[^”]*”""",
    r"[\w+]+://[^\s]*[^\s:.,]|(?:\b[A-Z]:)?[^\s:]*[/\\][^\s:]*[^\s:.,]",  # addresses and paths
    r"[\w.@#$*-]*(?:\w[.@_]\w|\d|\w-\w+-\w)(?:[\w.@*-]*\w)?|\B(?:--?|\.)[A-Za-z][\w=-]*|\b[a-z]+[A-Z]\w*",
)
_ASIDE = re.compile(r" ?(?:\([^()]*\)|\[[^\[\]]*\]|[\[{].*)")
_KIND_OF_ERROR = re.compile(r"[A-Z][A-Za-z]+(?:Error|Exception)|E[A-Z]{4,}(?<!ERROR)|undefined|panic")
_SAYS_LITTLE = re.compile(r"(?i)(?:failed|error|errors|exception|occurred)\W*$|^(?:error|failed to|unable to)\b")
_CLAUSE = re.compile(r"[^\W\d]\S* .*[^\W\d]|[^\x00-\u2e7f]{4}")  # two words, or a script without spaces
_DANGLING = re.compile(r"\b(?:in|to|for|from|or|of|at|with|on|named) …$")
_ERRNO = re.compile(r"(?i)no such file or directory|permission denied|(?:is|not) a directory")
_UNREACHABLE = re.compile(r"(?i)no such host|connection (?:refused|reset)|network is unreachable|i/o timeout")
_LABELS = {"error", "fatal", "warning", "hint", "note", "err", "stderr", "remote", "usage", "panic", "undefined"}
_SPEAKER = r"^(?:[\w./-]*/|-)?([a-z][a-z0-9-]{1,20}|\(eval\)):(?: ?\d+:| line \d+:)? "
_SHELLS = {"sh", "bash", "zsh", "dash", "(eval)"}
_NOT_FOUND = any_of(r"command not found: ([A-Za-z][\w.+-]{0,30}) *$|([A-Za-z][\w.+-]{0,30}): command not found")
_MOST_WORDS = 14

# In a call's arguments as they were logged, so that nothing has to be parsed: all that stands before the program.
_WORD = r"""(?:[^\s;&|"\\]|\\")"""
_BEFORE_PROGRAM = any_of(
    r'^(?:\{(?:[^\n]*?[ ,])??"(?:commands?|cmd|script|keystrokes)" ?: ?\[?")?'
    r"""(?:(?:[\w/]*/)?(?:ba|z)?sh"?,? ?"?-l?c"?,? ?\\?["']?)?(?:"""
    + any_of(
        r"[\s({!;&]|\\n",
        words(r"\# cd export echo source set sleep for while mkdir mktemp pwd") + rf" (?:{_WORD}| )*(?:&&|;|\n|\\n)",
        rf"\w+=\$\(|\w+={_WORD}*[ ;]",
        r"(?:sudo|env|time|do|then|if|npx|bunx|timeout \w+|(?:uv|poetry|bundle) (?:run|exec)|python3? -m) ",
    )
    + r")*(?:[\w.~$@-]*/)*"
)


def annotate_problems(events: pl.DataFrame) -> dict[str, pl.Series]:
    """`PROBLEM_SCHEMA`, for events that have `tool_failure`, `shell_command` and `shell_output`."""
    failure = pl.col("tool_failure")
    marks = events.select(
        troubled=((failure != "none") | (pl.col("shell_output") > 0)).fill_null(False),
        # A tool's own error is its first line, and what follows may quote a file.
        leads=pl.col("exit_code").is_null() & failure.is_in(["stopped", "unread", "mismatch", "arguments"]),
        shell=pl.col("shell_command").is_not_null(),
    )
    leads, outputs = marks["leads"].fill_null(False), events["output"]
    first = where(leads, outputs, lambda texts: once_each(texts.str.head(1000), lambda each: _read(each, ())))
    telling = where(marks["troubled"] & ~leads, outputs, lambda texts: once_each(edges(texts, 1500, 1500, "\n"), _read))
    return {
        "problem": first.fill_null(telling),
        "program": where(marks["shell"], events["arguments"], _programs),
        "checksum": _checksums(events),
    }


def _read(outputs: pl.Series, patterns: tuple[str, ...] = _TELLING) -> pl.Series:
    texts = outputs.str.replace_all(_WRAPPING, "").str.replace(_HEADER, "").str.replace(_STATUS, "")
    texts = texts.str.replace_all(_FILLER, " ").str.strip_chars()
    lines = texts.str.split("\n").to_frame("line").with_row_index("row").explode("line", empty_as_null=True)
    line, is_first = pl.col("line"), pl.col("row").is_first_distinct()
    # With no telling line, the first of a long output is more likely progress than trouble.
    tests = [*map(line.str.contains, patterns), is_first & (pl.len().over("row") <= 5) if patterns else is_first]
    rank = pl.coalesce(pl.when(test).then(place) for place, test in enumerate(tests))
    best = lines.with_columns(rank=rank).group_by("row", maintain_order=True).agg(line.get(pl.col("rank").arg_min()))
    return once_each(best["line"].str.strip_chars().str.head(_LINE_CHARACTERS), _templates)


def _templates(lines: pl.Series) -> pl.Series:
    line = pl.col("line")
    parts = lines.to_frame("line").select(
        speaker=line.str.extract(_SPEAKER),
        missing=pl.coalesce(line.str.extract(_NOT_FOUND, 1), line.str.extract(_NOT_FOUND, 2)),
        code=line.str.extract(_CODE),
        text=line.str.replace(any_of(rf"^[\w.]*\.({_EXCEPTION})"), "$1").str.replace_all(_PARTICULARS, GAP),
    )
    found = {row: _template(*row) for row in parts.unique().rows()}
    return pl.Series([found[row] for row in parts.rows()], dtype=pl.String)


def _template(speaker: str | None, missing: str | None, code: str | None, text: str) -> str | None:
    if missing:
        return f"{missing}\tcommand not found"
    if speaker and speaker not in _LABELS and (errno := _ERRNO.search(text)):
        text = errno[0].capitalize()  # each system's utilities lead up to it in other words
    elif unreachable := _UNREACHABLE.search(text):
        text = unreachable[0].capitalize()  # it ends a chain of what was being tried
    kept, single = [], []
    # A message is labels and clauses between colons. What follows the first telling clause is its particulars.
    for part in re.split(r":(?: |$|(?=…))", _ASIDE.sub("", _ASIDE.sub("", text))):
        clause, *more = re.split(r"(?<=[^.])[.!?;](?: |$)", part.strip(), maxsplit=1)
        clause = re.sub(r"…(?:\W*…)+", GAP, clause).strip(" ,*#>-")
        if _KIND_OF_ERROR.fullmatch(clause):
            kept.append(clause)
        elif _CLAUSE.search(clause):
            kept = [*(each for each in kept if not each.startswith(GAP)), clause]
            if more or not _SAYS_LITTLE.search(clause):
                break
        elif clause.strip(GAP) and clause.lower() not in (*_LABELS, speaker):
            single.append(clause)
    kept = kept or single[: 2 if single and single[0].endswith(GAP) else 1]
    said = " ".join(": ".join(kept).split()[:_MOST_WORDS])[:120]
    said = said if _DANGLING.search(said) else said.rstrip(f"{GAP}:, ")
    if not re.search(r"[^\W\d]{2}", said):
        return None
    said += f" ({code})" if code else ""  # 404 and 429 call for different remedies
    return said if speaker is None or speaker in _LABELS else f"{'shell' if speaker in _SHELLS else speaker}\t{said}"


def _programs(arguments: pl.Series) -> pl.Series:
    starts = arguments.str.head(400).str.replace(_BEFORE_PROGRAM, "").str.head(24)
    return once_each(starts, lambda each: each.str.extract(r"^[A-Za-z][A-Za-z0-9_.+-]*", 0))


def _checksums(events: pl.DataFrame) -> pl.Series:
    outputs = events["output"]
    if (timed := outputs.str.contains("^(?:Chunk ID|Exit code|Command): ")).any():
        outputs = where(timed, outputs, lambda texts: texts.str.replace(_HEADER, "")).fill_null(outputs)
    texts = events["arguments"].fill_null(outputs)
    return pl.select(pl.when(texts.is_not_null()).then(texts.hash(0).cast(pl.UInt16, wrap_numerical=True))).to_series()
