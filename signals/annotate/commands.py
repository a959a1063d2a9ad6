"""What a shell command's text says about how to read its result."""

from enum import IntFlag

import polars as pl

from ..patterns import any_of, flags_of, globs, matches, once_each, where, words
from ..rows import IS_CALL, spread


class Command(IntFlag):
    PROBES = 1  # its status may be a yes or no: grep, diff, test
    CHECKS = 2  # it runs tests or a linter
    DISPLAYS = 4  # it only shows files or history, so an error in its output may be mere content
    MASKS = 8  # its status speaks for only a part of it: a pipeline, `;` or `||`
    EXPECTS_FAILURE = 16  # it allows for a failure, with `||` or by printing the status
    POLLS = 32  # it starts nothing, but waits on or types into a command that is still running
    INTERRUPTS = 64
    REPRODUCES = 128  # it runs a script that is named for reproducing an error
    SILENCED = 256  # it throws its errors away, with `2>/dev/null`


_SHELLS = words(r"""
    bash sh zsh shell terminal cmd powershell pwsh container\.exec local_shell(?:_call)? unified_exec
    (?:bash|shell|terminal)_?(?:command|cmd|exec|execute|run|tool|session|code_execution)
    (?:run|exec|execute)_?(?:in_)?(?:bash|shell|terminal|command|cmd)(?:_?(?:command|cmd))? cmd_?run
""")
_POLLERS = words("write_stdin bash_?output command_status get_terminal_output")
_NAMESPACE = r"(?i)^(?:.*(?:__|[.:/] ?))?"

_JSON_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMAND_VALUE = rf'"(?:commands?|cmd|script|keystrokes)" ?: ?({_JSON_STRING}|\[(?:{_JSON_STRING}|[ \n,])*\])'
_WRAPPER = any_of(r"""^(?:[\w/]*/)?(?:ba|z)?sh -l?c ['"]?""")
_HEREDOC = any_of(r"""(?ms)<<-? *\\?['"]?[A-Za-z_]+['"]?[^\n]*\n.*?(?:^[ \t]*[A-Z][A-Z_0-9]+ *$|\z)""")
_QUOTED = any_of("'[^']*'", f"(?s){_JSON_STRING}", r"(?s)\\.", r"\d?>&\d|&>", "(?m)(?:^| )#.*$")

_LAUNCHER = any_of(
    r"\w+=[^\s;&|]*|sudo|env|time|nice|then|do|else|if|xargs(?: -[^\s]+)*|g?timeout(?: -[^\s]+)* \d+\w?",
    r"npx|bunx|(?:uv|poetry|pipenv|pdm|hatch|bundle|pnpm|yarn) (?:run|exec)|[\w./]*python[\d.]* -m",
)
_LAUNCH = rf"[\s({{!]*(?:{_LAUNCHER} +)*(?:[\w./~-]*bin/)?"
_START = rf"(?:^|[;&|\n]){_LAUNCH}"
_GIT = r"git(?: -C [^\s]+| --no-pager)* "
_PROBE = any_of(
    words(r"[efz]?grep rg ag ack diff cmp test \[\[? which type whereis pgrep pkill pidof lsof"),
    _GIT + "(?:grep|diff|diff-index|check-ignore|merge-base|show-ref|config|cat-file -e|rev-parse)",
    r"command -v|systemctl (?:is-\w+|status)|(?:npm|pnpm|yarn) (?:outdated|audit|ls)|pip3? (?:show|check)|gh pr checks",
)
_CHECK = any_of(
    words(r"py\.?test unittest tox nox nosetests jest vitest mocha ava tap karma rspec phpunit ctest bats"),
    words("ruff flake8 pylint mypy pyright ty black isort eslint prettier biome golangci-lint staticcheck"),
    words(r"shellcheck rubocop pre-commit runtests\.py"),
    r"(?:go|cargo|dotnet|swift|mix|deno|bazel|playwright) (?:\+\w+ )?(?:test|vet|clippy|nextest|fmt)",
    words("npm pnpm yarn bun make just mise task rake mvnw? gradlew?")
    + r" [^;&|\n]*\b(?:test|lint|check|typecheck|verify)[\w:-]*",
    r"python[\d.]* [\w./]*(?:runtests\.py|manage\.py test)",
)
_DISPLAY = any_of(
    words("cat bat head tail less more nl sed awk [efz]?grep rg ag find fd ls tree wc sort uniq cut tr jq diff echo"),
    words(r"printf cd pwd true stat file strings xxd od which sleep journalctl dmesg export for done fi test \["),
    _GIT + "(?:diff|show|log|grep|blame|status|branch|fsck)",
    "(?:docker|kubectl) logs|gh (?:run|pr|issue) (?:view|diff)",
)
# A probe decides the status if it ends the last pipeline, or stands in the last chain of `&&`.
_ENDS_ON_PROBE = any_of(rf"{_START}{_PROBE}(?:[ \t][^;|\n]*)?[\s;)]*$")
_RUNS_CHECK = any_of(rf"{_START}(?:[\w./~-]*/)?{_CHECK}(?:[\s;&|)]|$)")
_ONLY_DISPLAYS = any_of(rf"^(?:{_LAUNCH}{_DISPLAY}(?:[ \t][^;&|\n]*)?(?:[;&|\n)]+\s*|$))+$")

_PROGRAM = any_of(rf"{_START}(?:[\w.~$@{{}}-]*/)*[A-Za-z][\w.+-]{{0,23}}=?")
_SUBSTITUTION = r"\$\([^()]*\)"
_SHELL_WORDS = words("""
    cd pushd popd export unset set source echo printf sleep wait trap exit return true false pwd read local test break
    continue for while until case esac in do done if then elif else fi
""")
# These give their own name with an error, so a message without one comes from another program of the command.
_UTILITIES = words("""
    cat ls head tail nl sed g?awk [ef]?grep rg find wc sort uniq cut tr tee jq diff stat file strings which xargs date
    cp mv rm rmdir mkdir mktemp touch chmod ln kill pkill ps lsof
""")


def annotate_commands(events: pl.DataFrame, more_tools: tuple[str, ...]) -> list[pl.Series]:
    """Of a call to a shell tool: `shell_command`, its `Command` flags, and the `program` that does its work."""
    calls = events.select("name", "arguments").with_row_index("row").filter(events.select(IS_CALL).to_series())
    calls = calls.with_columns(polls=matches(calls["name"], f"{_NAMESPACE}{_POLLERS}$"))
    is_shell = matches(calls["name"], f"{_NAMESPACE}{_SHELLS}$|{globs(more_tools)}")
    # A tool named `exec` may run any code, so it is a shell only when it is given a command.
    given_command = where(calls["name"] == "exec", calls["arguments"], lambda texts: texts.str.contains(_COMMAND_VALUE))
    calls = calls.filter(is_shell | calls["polls"] | given_command.fill_null(False))
    read = where(~calls["polls"], calls["arguments"], lambda arguments: once_each(arguments, _read)).struct.unnest()
    flags = read["shell_command"].fill_null(calls["polls"].cast(pl.UInt16) * int(Command.POLLS))
    return [spread(column, calls["row"], events.height) for column in (flags, read["program"])]


def command_text(arguments: pl.Expr) -> pl.Expr:
    """The command in a call's arguments, which are a JSON object or the command itself."""
    usual = arguments.str.contains(r'^\{"command": ?"')
    value = pl.when(~usual).then(arguments).str.extract(_COMMAND_VALUE)
    joined = pl.when(value.str.starts_with("[")).then(value).str.replace_all(r'"[ \n]*,[ \n]*"', " ")
    return pl.coalesce(
        pl.when(usual).then(arguments).str.json_path_match("$.command"),
        pl.coalesce(joined.str.strip_chars("[] \n"), value).str.json_path_match("$"),
        arguments,
    )


def _read(arguments: pl.Series) -> pl.Series:
    text, bare = pl.col("text"), pl.col("bare")
    interrupts = text.is_in(["C-c", "C-z", "^C", "\x03"])
    tests = {
        Command.PROBES: bare.str.contains(_ENDS_ON_PROBE),
        Command.CHECKS: bare.str.contains(_RUNS_CHECK),
        Command.DISPLAYS: bare.str.contains(_ONLY_DISPLAYS),
        Command.MASKS: bare.str.contains(r"[;|\n]"),
        Command.EXPECTS_FAILURE: bare.str.contains("||", literal=True) | text.str.contains("$?", literal=True),
        Command.POLLS: (text == "") | interrupts | pl.col("arguments").str.contains('"is_input": ?"?true'),
        Command.INTERRUPTS: interrupts,
        Command.REPRODUCES: bare.str.contains(r"[ /_]repro(?:duc[a-z]+)?[_.0-9]"),
        Command.SILENCED: bare.str.contains("2> ?/dev/null"),
    }
    commands = arguments.to_frame("arguments").with_columns(text=command_text(pl.col("arguments")).str.strip_chars())
    commands = commands.with_columns(bare=_bare(commands["text"]))
    return pl.DataFrame(
        {"shell_command": flags_of(commands, tests), "program": _programs(commands["bare"])}
    ).to_struct()


def _programs(bare: pl.Series) -> pl.Series:
    """A utility counts only where nothing else runs. Nothing tells which of two programs failed, so both are named."""
    starts = bare.str.replace_all(_SUBSTITUTION, "").str.extract_all(_PROGRAM)
    found = starts.to_frame("start").with_row_index("row").explode("start", empty_as_null=False)
    found = found.select("row", name=once_each(found["start"], _program_name)).drop_nulls()
    main = ~matches(found["name"], f"^{_UTILITIES}$")
    found = found.filter(main | ~found["row"].is_in(found["row"].filter(main).implode()))
    first, last, name = pl.col("first"), pl.col("last"), pl.col("name")
    named = (
        found.group_by("row").agg(first=name.min(), last=name.max(), count=name.n_unique()).filter(pl.col("count") < 3)
    )
    names = named.select(pl.when(first == last).then(first).otherwise(first + ", " + last)).to_series()
    return spread(names, named["row"], len(bare))


def _program_name(starts: pl.Series) -> pl.Series:
    start = pl.lit(starts)
    name = pl.coalesce(start.str.extract("(pnpm|yarn) run [^ ]*$"), start.str.extract("[A-Za-z][A-Za-z0-9_.+-]*$", 0))
    name = name.str.replace("^(python|pip)[0-9.]+$", "$1")
    return pl.select(pl.when(~name.str.contains(f"^{_SHELL_WORDS}$")).then(name)).to_series()


def _bare(commands: pl.Series) -> pl.Series:
    """The commands with only their structure: no `bash -c` around them, no here-documents, nothing in quotes."""
    rows = commands.str.contains(_WRAPPER).arg_true()
    inner = commands.gather(rows).str.replace(_WRAPPER, "").str.strip_chars_end("'\"")
    return (
        commands.clone()
        .scatter(rows, inner)
        .str.replace_all(_HEREDOC, "")
        .str.replace_all(_QUOTED, " ")
        .str.strip_chars()
    )
