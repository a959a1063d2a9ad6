"""What a tool's output says went wrong. A result does not name its tool, so every result is read."""

from enum import IntFlag

import polars as pl

from ..patterns import any_of, words


class Output(IntFlag):
    REFUSED = 1
    RUNNING = 2
    TIMED_OUT = 4
    ENVIRONMENT = 8
    MISSING_TOOL = 16
    MISUSE = 32
    CRASH = 64
    BUILD_BROKEN = 128
    FINDINGS = 256


PATTERNS = {
    Output.REFUSED: any_of(r"^The user doesn't want to"),
    Output.RUNNING: any_of(r"Process running with session ID"),
    Output.TIMED_OUT: any_of(r"Command timed out"),
    Output.ENVIRONMENT: any_of(
        r"Temporary failure in name resolution", "No space left on device", "Connection refused"
    ),
    Output.MISSING_TOOL: any_of(words("jq docker rg python") + ": command not found"),
    Output.MISUSE: any_of(r"No such file or directory", "unrecognized option", "syntax error", "unexpected EOF"),
    Output.CRASH: any_of(r"Traceback \(most recent call last\)"),
    Output.BUILD_BROKEN: any_of(r"\[build failed\]"),
    Output.FINDINGS: any_of(r"\d+ failed"),
}


def read_outputs(outputs: pl.Series) -> pl.Series:
    text = pl.lit(outputs)
    flags = (text.str.contains(pattern).cast(pl.UInt16) * int(flag) for flag, pattern in PATTERNS.items())
    return pl.select(pl.sum_horizontal(flags).cast(pl.UInt16)).to_series()
