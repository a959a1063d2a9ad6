"""The session table, one row for each session, from which every result is computed.

Only this module spells the prefixes of its columns. Any column may be absent, which means the same as all null.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl
import polars.selectors as cs


@dataclass(frozen=True)
class Family:
    """Columns with one prefix, one for each component, signal or key. `ARM("model")` is the name of one."""

    prefix: str
    dtype: type[pl.DataType]
    meaning: str

    def __call__(self, name: str) -> str:
        return self.prefix + name

    def col(self, name: str) -> pl.Expr:
        return pl.col(self(name))

    @property
    def all(self) -> cs.Selector:
        return cs.starts_with(self.prefix)

    def names(self, columns: Iterable[str]) -> list[str]:
        """The components, signals or keys that these columns have, in their order."""
        return [column.removeprefix(self.prefix) for column in columns if column.startswith(self.prefix)]

    def filled(self, sessions: pl.DataFrame) -> list[str]:
        """Those of the names for which any session has a value."""
        return [name for name in self.names(sessions.columns) if sessions[self(name)].count()]


ARM = Family("arm:", pl.String, "The session's arm of a component.")
PROPENSITY = Family("p:", pl.Float64, "The chance with which that arm was drawn.")
ELIGIBLE = Family("eligible:", pl.String, "The arms that could have been drawn, sorted and joined by U+001F.")
CONTEXT = Family("context:", pl.String, "A fact that was known before the arm was chosen.")
TOTAL = Family("total:", pl.Float64, "The sum of a signal's scores over the session's units.")
UNITS = Family("units:", pl.Float64, "The number of those units.")
DEFAULT_TOTAL = Family("default_total:", pl.Float64, "The total before an audit's labels, where they changed a score.")
DEFAULT_UNITS = Family("default_units:", pl.Float64, "The units before them, likewise.")
METRIC = Family("metric:", pl.Float64, "The value of one of `[[metrics]]`, after its `missing` and `cap`.")
FAMILIES = (ARM, PROPENSITY, ELIGIBLE, CONTEXT, TOTAL, UNITS, DEFAULT_TOTAL, DEFAULT_UNITS, METRIC)

SEPARATOR = "\x1f"  # between the arms of an eligible set
COST = "cost_usd"
BLOCK = "block"
VERDICTS = "verified_success"
BENCHMARK_KEYS = ("benchmark", "domain")  # of the context; together they name one set of cases
GUESSED, AUDIT_CHANCE, AUDIT_COVER = "guessed", "audit_chance", "audit_cover"

# The amounts that every log can give, with their units. Less of each is better.
AMOUNTS = {
    COST: "USD",
    "duration_s": "seconds",
    "input_tokens": "tokens",
    "output_tokens": "tokens",
    "tool_calls": "calls",
}

# The other columns that a board reads.
COLUMNS = {
    "session_id": (pl.String, "The session's id."),
    "ts": (pl.Datetime("us", "UTC"), "When it began."),
    "user_id": (pl.String, "Whose it is. One user's sessions are one cluster."),
    "project": (pl.String, "The repository or workspace that it worked in."),
    "harness_version": (pl.String, "The version of the program that ran the agent."),
    "case_id": (pl.String, "The benchmark case that it attempts."),
    BLOCK: (pl.String, "A block of the user's own, which replaces the periods."),
    COST: (pl.Float64, "What it cost, in US dollars."),
    "task_costs": (pl.List(pl.Float64), "What each of its tasks cost."),
    GUESSED: (pl.Float64, "The share of its replies whose label is the default classifier's guess."),
    AUDIT_CHANCE: (pl.Float64, "If it was drawn for an audit of the labels, the chance of that."),
    AUDIT_COVER: (pl.Float64, "How far an audit speaks for it: 0 if it arrived after every draw."),
    "passed": (pl.Boolean, "Its verdict."),
    "errored": (pl.Boolean, "Whether it has none because the checker or the sandbox broke."),
    "end_reason": (pl.String, "Why it ended."),
    "switched": (pl.Boolean, "Whether the model changed in mid-session."),
}
PREFIXED = cs.starts_with(*(family.prefix for family in FAMILIES))
BOARD_COLUMNS = PREFIXED | cs.by_name(*(COLUMNS | AMOUNTS), require_all=False)


def local_time(zone: str) -> pl.Expr:
    """When a session began, by the clocks of this zone."""
    return pl.col("ts").dt.convert_time_zone(zone).dt.replace_time_zone(None)


def between(sessions: pl.DataFrame, since: date | str | None, until: date | None, zone: str = "UTC") -> pl.DataFrame:
    """The sessions that began on these days or between them. One without a time is in no window.

    `since` may be such as "14d": that many days, which end with the last day of the logs or with `until`.
    """
    if since is None and until is None:
        return sessions
    if "ts" not in sessions.columns or not sessions["ts"].count():
        return sessions.clear()
    day = local_time(zone).dt.date()
    sessions = sessions.filter(day <= until) if until else sessions
    if isinstance(since, str):
        return sessions.filter(day > day.max() - timedelta(int(since.removesuffix("d"))))
    return sessions.filter(day >= since) if since else sessions


def with_crashes_failed(sessions: pl.DataFrame) -> pl.DataFrame:
    """An attempt at a case that ended in the agent's error, and so was never graded, has failed.

    Not in a run that was never graded at all, whose crashes would then be its only results.
    """
    needed = ("case_id", "end_reason", "passed", "errored", UNITS(VERDICTS), TOTAL(VERDICTS))
    if not set(needed) <= set(sessions.columns) or not sessions["case_id"].count():
        return sessions
    graded, ended_badly = UNITS.col(VERDICTS).fill_null(0) > 0, pl.col("end_reason").eq_missing("error")
    crashed = ended_badly & ~graded & ~pl.col("errored").fill_null(False) & pl.col("case_id").is_not_null()
    if not sessions.select(crashed.any()).item():
        return sessions
    run = [*map(ARM, ARM.names(sessions.columns)), *(CONTEXT(k) for k in BENCHMARK_KEYS if CONTEXT(k) in sessions)]
    in_graded_run = (graded.any() | ended_badly.all()).over(run or pl.lit(0))
    failed = {"passed": False, UNITS(VERDICTS): 1, TOTAL(VERDICTS): 0}
    return sessions.with_columns(
        pl.when(crashed & in_graded_run).then(value).otherwise(name).alias(name) for name, value in failed.items()
    )
