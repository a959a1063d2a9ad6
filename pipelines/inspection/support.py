"""Which signals some logs support, and what to log for the others."""

from dataclasses import dataclass

import polars as pl

# What to do in a native log, and in any other.
_NEEDS = {
    "confirmed_success": (
        "Log a `feedback` event when the user approves or disapproves.",
        "Map a thumbs score as `feedback` in [mapping], or add a table of session_id and feedback.",
    ),
    "praise": (
        "Log what real users say after the agent answers.",
        "Needs real users' later messages: capture message content, and give every trace its session id.",
    ),
    "steerability": (
        "Needs a user's correction, the agent's answer and the user's reaction.",
        "Needs a user's correction, the agent's answer and the user's reaction, under one session id.",
    ),
    "bash_recovery": (
        "Log shell calls with their `command`, and results with their `exit_code`.",
        "Needs shell calls with their command and output. Name an unusual shell tool in `signals.shell_tools`.",
    ),
    "tool_hallucination": (
        "Log tool calls, and the `tools` on offer in the `session` event.",
        "Needs tool calls; log the tool definitions too, or only a harness's own refusal shows an invented tool.",
    ),
    "verified_success": (
        "Log a `verdict` event from a test or another outside check.",
        "Map a check's result as `verdict` in [mapping], or add a table of session_id and passed.",
    ),
}


@dataclass(frozen=True)
class Support:
    name: str
    sessions: int
    units: int | None
    advice: str | None  # given where no session has it


def signal_support(sessions: pl.DataFrame) -> list[Support]:
    """The signals, then the other things that an analysis can use."""
    is_native = sessions["format"].is_in(("native", "table")).all()
    measured = [name.removeprefix("units:") for name in sessions.columns if name.startswith("units:")]
    support = []
    for signal in dict.fromkeys([*_NEEDS, *measured]):
        units = sessions.get_column(f"units:{signal}", default=pl.Series(dtype=pl.Float64))
        count = int((units > 0).sum())
        advice = None if count or signal not in _NEEDS else _NEEDS[signal][0 if is_native else 1]
        support.append(Support(signal, count, int(units.sum()), advice))

    def having(name: str, columns: str, advice: str) -> Support:
        known = sessions.select(pl.any_horizontal(pl.lit(False), pl.col(columns).is_not_null()).sum()).item()
        return Support(name, known, None, None if known else advice)

    odds = "`propensities` in the `session` event" if is_native else "`tautrace.propensity.<component>`, or map it"
    return [
        *support,
        having("cost", "^cost_usd$", "Log tokens or cost; give a model that has no public price one in [prices]."),
        having("propensities", "^p:.*$", f"For causal effects, draw each arm at random and log its odds as {odds}."),
        having("user ids", "^user_id$", "Log a user id, or one user's sessions count as independent."),
        having("case ids", "^case_id$", "If arms ran the same problems, log a case id to compare them in pairs."),
    ]
