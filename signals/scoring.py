"""Every signal's units, and each session's facts, from the timeline. No text is read unless a team's function asks."""

from dataclasses import dataclass, replace

import polars as pl

from .annotate.events import annotation_version
from .builtin import BUILT_IN
from .custom.functions import function_signal
from .custom.rules import rule_signal
from .rows import SESSION, of_type, starts
from .schema import UNIT_SCHEMA
from .settings import SignalSettings
from .spec import Index, Sessions, Signal, SignalError, SignalSpec, digest
from .timeline.conduct import conduct_facts
from .timeline.friction import friction_facts
from .timeline.interrupts import find_interrupts, sessions_logging_interrupts
from .timeline.shell import run_facts, shell_calls, shell_runs
from .timeline.verdicts import session_verdicts, standing_verdicts

# Raise this when a change to the timeline or the facts alters a result; a signal's own rule has its own version.
VERSION = "6"


@dataclass(frozen=True)
class Scored:
    units: pl.DataFrame  # UNIT_SCHEMA
    facts: pl.DataFrame  # one row for each session
    turns: pl.DataFrame  # session_id, seq, label


def score(timeline: pl.DataFrame, settings: SignalSettings, log_interrupts: pl.Series | None = None) -> Scored:
    """Score whole sessions. `log_interrupts` has the ids of those whose log would show one, where a store knows.

    Given them, each session's results depend on its own events alone.
    """
    log_interrupts = sessions_logging_interrupts(timeline) if log_interrupts is None else log_interrupts
    ids = timeline.select("session", "session_id").filter(starts("session"))
    calls = shell_calls(timeline, settings)
    verdicts = standing_verdicts(timeline, settings)
    checked = session_verdicts(verdicts)
    sessions = Sessions(
        timeline=timeline,
        settings=settings,
        shell_calls=calls,
        shell_runs=shell_runs(calls),
        verdicts=verdicts,
        conduct=conduct_facts(timeline, settings.record, checked),
        interrupts=find_interrupts(timeline),
        log_interrupts=ids.filter(pl.col("session_id").is_in(log_interrupts.implode()))["session"],
    )
    units = pl.concat(_stamped(signal.units(sessions), signal.spec, ids) for signal in _signals(settings))
    facts = _facts(ids, checked, sessions, friction_facts(sessions, units))
    return Scored(units=units.drop("session"), facts=facts, turns=_turns(timeline))


def signal_specs(settings: SignalSettings, index: Index = "task") -> list[SignalSpec]:
    """The built-in signals, then the team's own, at their weights in this index. May raise `SignalError`."""
    specs = (signal.spec for signal in _signals(settings))
    return [spec if index in spec.indexes else replace(spec, weight=0.0) for spec in specs]


def index_weights(index: Index) -> dict[str, float]:
    """Of the built-in signals. A team's own count in every index."""
    return {spec.name: spec.weight for spec in signal_specs(SignalSettings(), index)}


def scoring_version(settings: SignalSettings) -> str:
    """Changes when stored sessions have to be scored again. Weights and titles do not change it."""
    versions = {spec.name: spec.version for spec in signal_specs(settings)}
    rules = settings.model_dump(mode="json", exclude={"rules", "functions"})
    return digest(VERSION, annotation_version(settings), versions, rules)


def needs_text(settings: SignalSettings) -> bool:
    return any(function.needs_text for function in settings.functions)


def _signals(settings: SignalSettings) -> list[Signal]:
    own = [*map(rule_signal, settings.rules), *map(function_signal, settings.functions)]
    if taken := {signal.spec.name for signal in own} & {signal.spec.name for signal in BUILT_IN}:
        raise SignalError(f"{min(taken)!r} is a built-in signal; give yours another name")
    return [*BUILT_IN, *own]


def _stamped(units: pl.DataFrame, spec: SignalSpec, ids: pl.DataFrame) -> pl.DataFrame:
    session_ids = ids["session_id"].gather(ids["session"].search_sorted(units["session"]))
    units = units.with_columns(session_ids, signal=pl.lit(spec.name))
    schema = {**UNIT_SCHEMA, "session": ids.schema["session"]}
    return units.select(pl.col(name).cast(dtype) for name, dtype in schema.items())


def _facts(ids: pl.DataFrame, checked: pl.DataFrame, sessions: Sessions, friction: pl.DataFrame) -> pl.DataFrame:
    used_shell = sessions.shell_calls.select(pl.col("session").unique())
    runs = used_shell.join(run_facts(sessions.shell_runs), on="session", how="left").fill_null(0)
    for part in (checked, runs, sessions.conduct, friction):
        ids = ids.join(part, on="session", how="left", maintain_order="left")
    logged = SESSION.is_in(sessions.log_interrupts.implode())
    return ids.with_columns(pl.col("errored").fill_null(False), logs_interrupts=logged).drop("session")


def _turns(timeline: pl.DataFrame) -> pl.DataFrame:
    turns = timeline.lazy().filter(of_type("user"))
    return turns.select("session_id", pl.coalesce("seq", pl.col("index").cast(pl.Int64)), "label").collect()
