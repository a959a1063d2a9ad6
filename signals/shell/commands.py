"""What a shell command's text says about how to read its result."""

from enum import IntFlag

import polars as pl

from ..patterns import any_of, globs, matches, once_each, where, words
from ..rows import IS_CALL, spread


class Command(IntFlag):
    PROBES = 1  # its status may be a yes or no: grep, diff, test
    CHECKS = 2  # it runs tests or a linter
    DISPLAYS = 4  # it only shows files or history, so an error in its output may be mere content
    MASKS = 8  # its status speaks for only a part of it: a pipeline, `;` or `||`
    POLLS = 16  # it starts nothing, and waits on a command that is still running
    EXPECTS_FAILURE = 32  # it allows for a failure, with `||` or by printing the status


_SHELLS = words("""
    bash sh zsh shell terminal console cmd powershell pwsh exec_command container\\.exec local_shell(?:_call)? unified_exec
    (?:bash|shell|terminal)_?(?:command|cmd|exec|execute|run|tool|session|code_execution)
    (?:run|exec|execute)_?(?:in_)?(?:bash|shell|terminal|command|cmd)(?:_?(?:command|cmd))? cmd_?run
""")
_POLLERS = words("write_stdin bash_?output command_status get_terminal_output")
_NAMESPACE = r"(?i)^(?:.*(?:__|[.:/] ?))?"

_WRAPPED = r"""(?s)^\s*(?:\S*/)?(?:ba|z)?sh\s+-l?c\s+['"]?(.*?)['"]?\s*$"""
_HEREDOC = r"""(?s)<<-?[ ]*\\?['"]?[A-Za-z_]+['"]?([^\n]*)\n.*?(?:\n[ \t]*[A-Z][A-Z_0-9]+[ \t]*(\n|$)|$)"""
_NOISE = any_of(r"'[^']*'", r'(?s)"(?:[^"\\]|\\.)*"', r"(?s)\\.", r"\d?>&\d|&>", r"(?m)(?:^| )#.*$")

_PREFIX = (
    r"[\s({!]*(?:(?:"
    + words(
        r"\w+=[^\s;&|]* sudo env time nice command\s-p then do else if xargs(?:\s-[^\s]+)* g?timeout(?:\s-[^\s]+)*\s\d+\w?"
    )
    + r"|npx|bunx|(?:uv|poetry|pipenv|pdm|hatch|bundle|pnpm|yarn)\s(?:run|exec)|[\w./]*python[\d.]*\s-m)\s+)*(?:[\w./~-]*/)?"
)
_START = r"(?:^|[;&|\n])" + _PREFIX
_END = r"(?:[\s;&|)]|$)"
_GIT = r"git(?:\s+(?:-C\s+[^\s]+|--no-pager))*\s+"
_PROBES = (
    words(r"[efz]?grep rg ag ack diff cmp test \[\[? which type whereis command\s-v pgrep pkill pidof lsof false")
    + rf"|{_GIT}(?:grep|diff|diff-index|check-ignore|merge-base|show-ref|config\s+--get)"
    + r"|systemctl\s+(?:is-\w+|status)|(?:npm|pnpm|yarn)\s+(?:outdated|audit|ls)|pip3?\s+(?:show|check)|gh\s+pr\s+checks"
)
_CHECKS = (
    words(r"""
        py\.?test unittest tox nox nosetests jest vitest mocha ava karma rspec phpunit ctest bats runtests\.py
        ruff flake8 pylint mypy pyright black isort eslint prettier biome golangci-lint staticcheck shellcheck rubocop pre-commit
    """)
    + r"|(?:go|cargo|dotnet|swift|mix|deno|bazel|playwright)\s+(?:\+\w+\s+)?(?:test|vet|clippy|nextest|fmt)"
    + r"|(?:npm|pnpm|yarn|bun|make|just|mise|task|rake|mvnw?|gradlew?)\s[^;&|\n]*\b(?:tests?|lint|check|typecheck|verify)[\w:-]*"
    + r"|[\w./]*python[\d.]*\s+[\w./]*(?:runtests\.py|manage\.py\s+test)"
)
_DISPLAYS = (
    words(r"""
        cat bat head tail less more nl sed awk [efz]?grep rg ag find fd ls tree wc sort uniq cut tr jq diff echo printf
        cd pwd true stat file strings xxd od which sleep journalctl dmesg export for done fi
    """)
    + rf"|{_GIT}(?:diff|show|log|grep|blame|status)|(?:docker|kubectl)\s+logs|gh\s+(?:run|pr|issue)\s+(?:view|diff)"
)


def annotate_commands(events: pl.DataFrame, more_tools: tuple[str, ...]) -> pl.Series:
    """`shell_command`: the `Command` flags of a call to a shell tool, and null for every other event."""
    calls = events.select("name", "arguments").with_row_index("row").filter(events.select(IS_CALL).to_series())
    calls = calls.with_columns(polls=matches(calls["name"], rf"{_NAMESPACE}{_POLLERS}$"))
    calls = calls.filter(matches(calls["name"], rf"{_NAMESPACE}{_SHELLS}$|{globs(more_tools)}") | calls["polls"])
    flags = where(~calls["polls"], calls["arguments"], lambda arguments: once_each(arguments, _read).fill_null(0))
    return spread(flags.fill_null(int(Command.POLLS)), calls["row"], events.height).alias("shell_command")


def command_text(arguments: pl.Expr) -> pl.Expr:
    """The command in a call's arguments, which are a JSON object or the command itself."""
    value = arguments.str.extract(
        r'"(?:command|cmd|commands|script|keystrokes|code|input)"\s*:\s*("(?:[^"\\]|\\.)*"|\[(?:"(?:[^"\\]|\\.)*"|[\s,])*\])'
    )
    from_list = pl.when(value.str.starts_with("[")).then(
        value.str.replace_all(r'"\s*,\s*"', " ").str.strip_chars("[] \n")
    )
    return pl.coalesce(pl.coalesce(from_list, value).str.json_path_match("$"), arguments)


def _read(arguments: pl.Series) -> pl.Series:
    text, bare = pl.col("text"), pl.col("bare")
    tests = {
        Command.PROBES: bare.str.contains(any_of(rf"{_START}(?:{_PROBES})(?:[ \t][^;|\n]*)?(?:&&[^;|\n]*)?[\s;)]*$")),
        Command.CHECKS: bare.str.contains(any_of(rf"{_START}(?:{_CHECKS}){_END}")),
        Command.DISPLAYS: bare.str.contains(
            any_of(rf"^(?:{_PREFIX}(?:{_DISPLAYS})(?:[ \t][^;&|\n]*)?(?:[;&|\n)]+\s*|$))+$")
        ),
        Command.MASKS: bare.str.contains(r"[;|\n]"),
        Command.POLLS: text.str.contains(r"^(?:|C-[a-z])$") | pl.col("input"),
        Command.EXPECTS_FAILURE: bare.str.contains("||", literal=True) | text.str.contains("$?", literal=True),
    }
    return (
        pl.LazyFrame({"arguments": arguments})
        .select(
            text=command_text(pl.col("arguments")).str.strip_chars(),
            input=pl.col("arguments").str.contains(r'"is_input": ?"?true'),
        )
        .with_columns(
            bare=text.str.replace(_WRAPPED, "${1}")
            .str.replace_all(_HEREDOC, "${1}${2}")
            .str.replace_all(_NOISE, " ")
            .str.strip_chars()
        )
        .select(pl.sum_horizontal(test.cast(pl.UInt8) * int(flag) for flag, test in tests.items()).cast(pl.UInt8))
        .collect()
        .to_series()
    )
