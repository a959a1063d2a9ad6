"""Checks on the logs themselves, which join the statistical checks in the `checks` table."""

from collections.abc import Iterable

import polars as pl

from ...models.checks.check import Check, Remarks, check
from ...models.checks.table import FINDINGS
from ...models.sessions import ARM, TOTAL, UNITS
from ...models.wording.numbers import counted
from ...signals.settings import Rule
from ..sessions.mapping.apply import unmatched
from ..sessions.metrics import troubles
from ..sessions.prepare import UNNAMED_ARM, is_stray
from .input_tables import Stored, rejects_table
from .unread import by_cause, fruitless, is_still_there

_TRACING_FORMATS = ("otel", "langfuse", "litellm")
# Past this share of rejected lines, what is left may no longer stand for the traffic.
_FAILING_REJECT_SHARE = 0.1
_CAUSES = 5


@check("Did each file that may hold sessions give any?", table="events", title="files not read")
def unread_files(stored: Stored) -> Remarks:
    state = stored.state
    # Moving such a file away is one way to mend this.
    paths = [record.path for record in fruitless(state.ledger, state.rejected) if is_still_there(record)]
    if paths:
        causes = rejects_table(state).filter(pl.col("file").is_in(paths)).unique("file", keep="first").sort("file")
        what = counted(len(paths), "file that may hold sessions was", "files that may hold sessions were")
        yield "fail", " ".join([f"{what} not read.", *by_cause(causes.with_columns(line=None), _CAUSES)])


@check("Was every line of the logs read?", table="events", title="lines not read")
def rejects(stored: Stored) -> Remarks:
    state = stored.state
    unread = rejects_table(state)
    if unread.is_empty():
        yield "ok", "Every line of the logs was read."
        return
    events = sum(batch.rows for batch in state.batches)
    what = counted(unread.height, "line or file was", "lines or files were")
    yield (
        "fail" if unread.height > _FAILING_REJECT_SHARE * (events + unread.height) else "warn",
        " ".join([f"{what} not read.", *by_cause(unread, _CAUSES)]),
    )


@check("Do the copies of each event agree?", table="scores", quotes_logs=False)
def conflicting_copies(stored: Stored) -> Remarks:
    if conflicts := int(stored.state.scored["conflicts"].sum()):
        yield (
            "warn",
            f"{counted(conflicts, 'event was', 'events were')} logged more than once with different content; the "
            "fullest copy counts. Give each event of a session its own `seq`, and each session its own id.",
        )


@check("Do all feedback and verdicts belong to a known session?", table="scores", quotes_logs=False)
def unmatched_events(stored: Stored) -> Remarks:
    if strays := stored.state.scored.select(is_stray().sum()).item():
        yield (
            "warn",
            f"Feedback, scores, metrics or verdicts name {counted(strays, 'session')} that no log holds. They are "
            "kept, and count once those sessions arrive. If they never do, check that the ids match.",
        )


@check("Is every type of event known?", table="scores")
def unknown_events(stored: Stored) -> Remarks:
    unknown = stored.state.scored["unknown_types"].drop_nulls().explode()
    if len(unknown):
        kinds = ", ".join(kind[:40] for kind in unknown.unique().sort().head(5))
        yield (
            "warn",
            f"{counted(len(unknown), 'event')} of unknown type ({kinds}) are stored but not scored. If a name is "
            "misspelt, mend the logger.",
        )


@check("Is each subagent's own log there?", table="scores", quotes_logs=False, title="cost without subagents")
def missing_subagents(stored: Stored) -> Remarks:
    scored = stored.state.scored
    if "missing_subagents" not in scored:  # `forget` scores nothing again
        return
    if len(missing := scored.filter(pl.col("logged_total").is_null())["missing_subagents"].drop_nulls()):
        yield (
            "warn",
            f"{counted(len(missing), 'session')} started {counted(int(missing.sum()), 'subagent')} whose own log is "
            "not among the inputs, so an arm that delegates looks cheaper than it is. Add the subagents' files.",
        )


@check("Do traces join into conversations?", table="sessions", quotes_logs=False)
def single_turn_sessions(stored: Stored) -> Remarks:
    traced = stored.sessions.select("format", "user_turns").filter(pl.col("format").is_in(_TRACING_FORMATS))
    if traced.height and (traced["user_turns"] <= 1).sum() >= 0.95 * traced.height:
        yield (
            "warn",
            "The traced sessions hold only one user turn each, so praise and steerability cannot be read. If "
            "conversations span traces, log a session id on each, or name its attribute as `session` in [mapping].",
        )


@check("Does every session name an arm?", table="sessions", quotes_logs=False, title="sessions with no arm")
def missing_arms(stored: Stored) -> Remarks:
    arms = [ARM.col(name).fill_null(UNNAMED_ARM) for name in ARM.names(stored.sessions.columns)]
    if missing := stored.sessions.select(pl.all_horizontal(arm == UNNAMED_ARM for arm in arms).sum()).item():
        yield (
            "warn",
            f"No model or other arm is named in {counted(missing, 'session')}. Run those files with "
            "`--set model=NAME`, or map an attribute in [mapping].",
        )


@check("Does each entry of [mapping] match something?", table="sessions")
def mapping(stored: Stored) -> Remarks:
    for message in unmatched(stored.config.mapping, stored.sessions):
        yield "warn", message


@check("Does each signal of your own match something?", table="sessions", title="a signal that matches nothing")
def own_signals(stored: Stored) -> Remarks:
    sessions, signals = stored.sessions, stored.config.signals
    scored = UNITS.filled(sessions)
    for own in (*signals.rules, *signals.functions):
        if own.name not in scored:
            yield "warn", f"The signal {own.name} scores no session. Check its definition under [signals]."
        elif isinstance(own, Rule) and own.score is None:
            good, units = sessions[TOTAL(own.name)].sum(), sessions[UNITS(own.name)].sum()
            if good == (0 if own.better == "higher" else units):
                yield (
                    "warn",
                    f"The rule {own.name} matches nothing, so every arm scores the same on it. Check its `tool`, "
                    "`pattern` and `field` against a transcript.",
                )


@check("Has each metric a number to read?", table="sessions", quotes_logs=False, title="a metric's values")
def metrics(stored: Stored) -> Remarks:
    for metric in stored.config.metrics:
        for message in troubles(metric, stored.state.scored.filter(~is_stray()), stored.sessions):
            yield "warn", message


@check("Did the judge answer every question?", table="scores", quotes_logs=False)
def judge(stored: Stored) -> Remarks:
    if pending := int(stored.state.scored["judge_pending"].sum()):
        yield (
            "warn",
            (
                f"The judge left questions unanswered in {counted(pending, 'session')}. It takes sessions in a random "
                "order, so those that it labelled serve as an audit of the rest. The next run asks again."
            ),
        )


DATA_CHECKS = (
    *(unread_files, rejects, conflicting_copies, unmatched_events, unknown_events, missing_subagents),
    *(single_turn_sessions, missing_arms, mapping, own_signals, metrics, judge),
)


def data_findings(stored: Stored, checks: Iterable[Check[Stored]]) -> pl.DataFrame:
    return pl.DataFrame([finding for one in checks for finding in one.findings(stored)], FINDINGS.schema, orient="row")
