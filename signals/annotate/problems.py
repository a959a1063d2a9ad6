"""What a failed call's result says, with its particulars taken out, and what else tells one call from another.

A template depends on its own event alone, so a cause keeps its name from night to night.
"""

import re

import polars as pl

from ..patterns import any_of, edges, once_each, where, words
from ..rows import ROW, spread
from .outputs import TERMINAL_CODES, WORDINGS, Output

PROBLEM_SCHEMA = pl.Schema(
    {
        "problem": pl.String,  # log text: the template or "", after the program that speaks and a tab, if known
        "program": pl.String,  # log text: what a shell call runs
        "checksum": pl.UInt16,  # of a call's arguments or a result's output: enough to see a repeat, and no more
    }
)
GAP = "…"

# What harnesses put around an output. The second has timings that differ with every call.
_WRAPPING = any_of(r"</?(?:tool_use_error|error|output|stderr|stdout)>|<returncode>\d+</returncode>", TERMINAL_CODES)
_HEADER = any_of(r"\A(?:Command: (?s:.*?)\n)?(?:Chunk ID|Exit code|Wall time): (?:[^\n]*\n){1,5}?Output:\n")
_STATUS = any_of(r"\A\s*(?:Error: )?(?:Exit code:?|Command failed with exit code) -?\d+[^\n]*")
_FILLER = any_of(r"(?m)^[# ]*(?:Error|ERROR|std(?:out|err)):? *$", r"[^\n:]* following [a-z]+:\n")

# What stands before a line's own words: a log's time, or a task runner's label.
_PREFIX = any_of(r"(?m)^(?:\d{4}-\d\d-\d\dT[\d:.]+Z |[\w@/-]+:[a-z][\w:-]*: )")
_JSON_MESSAGE = r'^[ \t]*(?:[{\[].*?)?"(?:message|error|err|detail)": ?"((?:[^"\\]|\\.)+)".*'
# These say only that something failed, or that it runs on.
_SUMMARY = any_of(
    r"[Ee]xit(?:ed with| with)? (?:code|status):? \d+\)?\.?$|ELIFECYCLE|exited \(\d+\)|\*\*\* \[.*Error \d",
    r"^ *(?:FAIL\b|BUILD FAILED|FAILURE: Build|Failed: |Summary: |For more information)",
    r"^error: (?:usage|code [A-Z0-9]+$|errno |path /|A complete log|$)",
    r"(?i)^[ ×✖]*(?:error: )?(?:found \d+ errors?|\d+ errors?$|could not compile|aborting due to|lifecycle script)",
    WORDINGS[Output.RUNNING],
)
# These may hold any words, and are no error: tests that passed, quoted source, logs and warnings.
_BYSTANDER = any_of(
    r"^[ \t]*(?:\(pass\)|✓|✔|(?:--- )?PASS\b|ok\b|=== RUN|(?:> *)?\d+ \||at |from |throw )|\b(?:DEBUG|INFO|WARN)\b",
    r"(?:^|: )(?:[Ww]arning|hint|note): |\b0 (?:errors?|fail)",
)

# The line that says most is the first that fits the first of these.
_EXCEPTION = r"[\w.]*[a-z](?:Error|Exception)\b"
_TELLING = (
    any_of(rf"^(?:E +)?{_EXCEPTION}|\({_EXCEPTION}\)$"),
    any_of(WORDINGS[Output.MISUSE], WORDINGS[Output.ENVIRONMENT], ": (?:command )?not found|No module named"),
    any_of(
        r"\b(?:error|fatal|panic|Error|ERROR|FATAL)(?: ?\[\w+\]| [A-Z]+\d+)?: [^ ]|\.go:\d+:\d+: |\bERR_[A-Z]",
        r"^(?:[Uu]nknown |flag provided but)",
    ),
)
# Failing those, a line with one of these words: a short output's first, or the last of a long one, as it gives up.
_TROUBLE = words("""
    errors? failed cannot can't could.not unable invalid unknown denied missing no.such timed.out exceed[a-z]*
    not.found not.exist not.allowed already.exists no.match unexpected conflicts? rejected aborting unsupported refused
""")
_TROUBLED = any_of(rf"\b{_TROUBLE}\b|^(?:no|nothing) ")
_FEW_LINES = 5
_CUT = "\x00"  # stands for the middle of a long output, and marks the two half lines there
# A message's form can tell its program, whatever script or package manager ran that: in the line, or in a stack trace.
_BY_LINE = {
    "go": r"\.go:[0-9]+:[0-9]+: ",
    "tsc": "error TS[0-9]+: ",
    "rustc": r"^error\[E[0-9]",
    "git": "^fatal: |^error: pathspec ",
    "shell": "^Cannot execute multiple commands",
}
_BY_TRACE = {"python": r"Traceback \(most recent call last\)", "node": r"internal/modules/|Node\.js v[0-9]"}
_LINE_CHARACTERS = 300
_CODE = any_of(r"(?:status(?: code)?|HTTP(?: [Ee]rror)?|[Ee]rror):? \(?([45]\d\d)\b\)?")
_PARTICULARS = any_of(
    r"""\B'[^']*(?:'|$)|"[^"]*(?:"|$)|`[^`']*(?:[`']|$)|‘[^’]*’|“[^”]*”""",
    r"[\w+]+://[^\s]*[^\s:.,]|(?:\b[A-Z]:)?[^\s:]*[/\\][^\s:]*[^\s:.,]",  # addresses and paths
    r"[\w.@#$*-]*(?:\w[.@_]\w|\d|\w-\w+-\w)(?:[\w.@*-]*\w)?|\B(?:--?|\.)[A-Za-z][\w=-]*|\b[a-z]+[A-Z]\w*",
)
_ASIDE = re.compile(r" ?(?:\([^()]*\)|\[[^\[\]]*\]|[\[{].*)")
_CAMEL_NAME = re.compile(r"\b(?:[A-Z][a-z]+){2,}\b(?<!Error)(?<!Exception)(?<!Script)(?!:\w)")
_KIND_OF_ERROR = re.compile(r"[A-Z][A-Za-z]+(?:Error|Exception)|E[A-Z]{4,}(?<!ERROR)|undefined|panic")
_SAYS_LITTLE = re.compile(r"(?i)(?:failed|error|errors|exception|occurred)\W*$|^(?:error|failed to|unable to)\b")
_CLAUSE = re.compile(r"[^\W\d]\S* .*[^\W\d]|[^\x00-\u2e7f]{4}")  # two words, or a script without spaces
_WHERE = re.compile(r"(?<=…)(?: (?:imported )?(?:from|in|at) …| or its .*)$")
_DANGLING = re.compile(r"(?:\b(?:in|to|for|from|or|of|at|with|on|as|after|named))$")
_ERRNO = re.compile(r"(?i)no such file or directory|permission denied|(?:is|not) a directory")
_UNREACHABLE = re.compile(r"(?i)no such host|connection (?:refused|reset)|network is unreachable|i/o timeout")
_LABELS = {"error", "fatal", "warning", "hint", "note", "err", "stderr", "remote", "usage", "panic", "undefined"}
_SPEAKER = any_of(r"^(?:[\w./-]*bin/|-)?([a-z][a-z0-9-]{1,20}|\(eval\)):(?: ?\d+:| line \d+:)? ")
_SHELLS = {"sh", "bash", "zsh", "dash", "(eval)"}
_NOT_FOUND = any_of(r"command not found: ([A-Za-z][\w.+-]{0,30}) *$|([A-Za-z][\w.+-]{0,30}): command not found")
_MOST_WORDS = 14


def annotate_problems(events: pl.DataFrame) -> dict[str, pl.Series]:
    """`problem` and `checksum`, for events that have `tool_failure` and `shell_output`."""
    failure, flags = pl.col("tool_failure"), pl.col("shell_output").fill_null(0)
    flagged = (flags & int(~(Output.RUNNING | Output.PRINTS_STATUS | Output.RECOVERED))) != 0
    # Failing tests are one cause, whatever they print.
    tests = ((flags & int(Output.FINDINGS | Output.BUILD_BROKEN)) == int(Output.FINDINGS)) & pl.col(
        "exit_code"
    ).is_not_null()
    marks = events.select(
        troubled=((failure != "none") | flagged).fill_null(False) & ~tests,
        # A tool's own error is its first line, and what follows may quote a file.
        leads=pl.col("exit_code").is_null() & failure.is_in(["stopped", "unread", "mismatch", "arguments"]),
    )
    leads, outputs = marks["leads"].fill_null(False), events["output"]
    first = where(leads, outputs, lambda texts: once_each(edges(texts, 600, 400, "\n"), _read_opening))
    troubled = marks["troubled"] & ~leads
    results = pl.DataFrame([edges(outputs.filter(troubled), 1500, 1500, _CUT), events["exit_code"].filter(troubled)])
    telling = spread(once_each(results.to_struct(), _read), troubled.arg_true(), events.height)
    return {"problem": first.fill_null(telling), "checksum": _checksums(events)}


def _plain(outputs: pl.Series) -> pl.Series:
    texts = outputs.str.replace_all(_WRAPPING, "").str.replace(_HEADER, "").str.replace(_STATUS, "")
    return texts.str.replace_all(_FILLER, " ").str.strip_chars()


def _read_opening(outputs: pl.Series) -> pl.Series:
    texts = _plain(outputs).str.replace(r"(?s)\A([^`\n]*)`[^`\n]*\n.*`", "$1`x`")  # a quote of several lines
    return _wordings(texts.str.splitn("\n", 2).struct[0])


def _read(results: pl.Series) -> pl.Series:
    """Of structs with `output` and `exit_code`."""
    outputs, status = results.struct.unnest()
    texts, line = _plain(outputs), pl.col("line")
    whole = texts.str.replace(f"\n.*{_CUT}.*", "").str.replace_all(_PREFIX, "")
    whole = whole.str.replace_all("(?m)^npm (?:error|ERR!) ?", "error: ")
    lines = whole.str.split("\n").to_frame("line").with_row_index("row")
    lines = lines.explode("line", empty_as_null=True).filter(line.str.strip_chars() != "")
    lines = lines.select("row", line=_from_json(lines["line"]).str.head(_LINE_CHARACTERS))
    lines = lines.with_columns(rank=once_each(lines["line"], _ranks), place=ROW).drop_nulls("rank")
    rank, long = pl.col("rank"), pl.len().over("row") > _FEW_LINES
    # With no word of trouble, a line of a long output is more likely progress, and a command's bare words are data.
    speaks = ~long & (
        status.gather(lines["row"]).is_null() | line.str.contains("[a-z]{2} [a-z]{2,} [a-z]{2}|: [A-Za-z]")
    )
    best = (
        lines.with_columns(place=pl.when(long & (rank == len(_TELLING))).then(-pl.col("place")).otherwise("place"))
        .filter(speaks | (rank <= len(_TELLING)))
        .sort("rank", "place")
        .unique("row", keep="first")
    )
    said, text = pl.col("said"), pl.lit(texts.gather(best["row"]))
    program = pl.coalesce(
        *(pl.when(line.str.contains(mark)).then(pl.lit(name)) for name, mark in _BY_LINE.items()),
        *(
            pl.when(line.str.contains("^[A-Za-z._]*(?:Error|Exception)") & text.str.contains(mark)).then(pl.lit(name))
            for name, mark in _BY_TRACE.items()
        ),
    )
    best = best.with_columns(said=_wordings(best["line"]))
    named = pl.when(said != "").then(program + "\t" + said.str.replace("^[^\t]*\t", ""))
    return spread(best.select(pl.coalesce(named, said)).to_series(), best["row"], len(outputs)).fill_null("")


def _from_json(lines: pl.Series) -> pl.Series:
    keyed = lines.str.contains('"(?:message|error|err|detail)":')
    messages = where(keyed, lines, lambda each: each.str.extract(_JSON_MESSAGE).str.replace_all(r'\\(")', "$1"))
    return ("error: " + messages).fill_null(lines)


def _ranks(lines: pl.Series) -> pl.Series:
    """Lower says more, and null says nothing."""
    line = pl.col("line")
    tests = [*map(line.str.contains, _TELLING), line.str.to_lowercase().str.contains(_TROUBLED)]
    rank = pl.coalesce(pl.when(test).then(place) for place, test in enumerate(tests))
    rank = pl.when(line.str.contains(_BYSTANDER)).then(len(tests) + 1).otherwise(rank.fill_null(len(tests)))
    return lines.to_frame("line").select(pl.when(~line.str.contains(_SUMMARY)).then(rank)).to_series()


def _wordings(lines: pl.Series) -> pl.Series:
    return once_each(lines.str.strip_chars().str.head(_LINE_CHARACTERS), _templates).fill_null("")


def _templates(lines: pl.Series) -> pl.Series:
    # Which parameter was wrong is no particular.
    line = pl.col("line").str.replace("`([a-z]+)_?([a-z]*)` parameter", "$1 $2 parameter")
    parts = lines.to_frame("line").select(
        speaker=line.str.extract(_SPEAKER),
        missing=pl.coalesce(line.str.extract(_NOT_FOUND, 1), line.str.extract(_NOT_FOUND, 2)),
        code=line.str.extract(_CODE),
        text=line.str.replace(any_of(rf"^(?:E +|[\w.]*\.)({_EXCEPTION})"), "$1").str.replace_all(_PARTICULARS, GAP),
    )
    found = {row: _template(*row) for row in parts.unique().rows()}
    return pl.Series([found[row] for row in parts.rows()], dtype=pl.String)


def _template(speaker: str | None, missing: str | None, code: str | None, text: str) -> str | None:
    if missing:
        return f"{missing}\tcommand not found"
    speaker = speaker and re.sub(r"^(python|pip)\d+$", r"\1", speaker)
    if speaker and speaker not in _LABELS and (errno := _ERRNO.search(text)):
        text = errno[0].capitalize()  # each system's utilities lead up to it in other words
    elif unreachable := _UNREACHABLE.search(text):
        text = unreachable[0].capitalize()  # it ends a chain of what was being tried
    kept, single = [], []
    # A message is labels and clauses between colons. What follows the first telling clause is its particulars.
    for part in re.split(r":(?: |$|(?=…))", _ASIDE.sub("", _ASIDE.sub("", _CAMEL_NAME.sub(GAP, text)))):
        clause, *more = re.split(r"(?<=[^.])[.!?;](?: |$)|(?<=…)\.\.\.", part.strip(), maxsplit=1)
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
    said = _WHERE.sub("", said).rstrip(f"{GAP}:, ")
    said = "undefined name" if said.strip(f"{GAP} ") == "undefined" else said
    said += f" {GAP}" * bool(_DANGLING.search(said))
    if not re.search(r"[^\W\d]{2}", said):
        return None
    said += f" ({code})" if code else ""  # 404 and 429 call for different remedies
    return said if speaker is None or speaker in _LABELS else f"{'shell' if speaker in _SHELLS else speaker}\t{said}"


def _checksums(events: pl.DataFrame) -> pl.Series:
    arguments, outputs = events["arguments"], events["output"]
    timed = outputs.str.contains("^(?:Chunk ID|Exit code|Command): ")
    untimed = where(timed, outputs, lambda texts: texts.str.tail(1000).str.replace(r"(?s)\A.*?\nOutput:\n", "").hash(0))
    plain = (pl.when(texts.is_not_null()).then(texts.hash(0)) for texts in (arguments, outputs))
    return pl.select(pl.coalesce(untimed, *plain).cast(pl.UInt16, wrap_numerical=True)).to_series()
