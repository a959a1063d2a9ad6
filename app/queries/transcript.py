"""One session for reading: its events in order, each tool call with its result, and the units scored on them."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import polars as pl

from ...models.results import Row
from ...models.wording.numbers import counted, money, number
from ...pipelines.outputs.explorer import Explorer
from ...pipelines.outputs.hiding import hidden_reasons, hidden_timeline
from ...pipelines.outputs.terms import FAILURE_KINDS, TERMS
from ...pipelines.sessions.events import assembled_events, transcript_of
from ...pipelines.sessions.labels import SEQ
from ...signals.claims.grading import DIFFERENCE_SCHEMA, state_differences
from ...signals.rows import IS_CALL, IS_INTERRUPT, IS_PRESS, of_type
from ...signals.timeline.interrupts import find_interrupts
from .search import as_shown, holds

_BOOKKEEPING = ("session", "usage", "alias", "family")
_RESULT_COLUMNS = ("output", "is_error", "exit_code")
_INDEX = pl.col("index")
_OF_VERDICTS = ("attempts", "failures", "errored", "always", "retention", "cost_per_", "skill")
_OF_STEPS = ("steps", "detection_", "knowing_", "response_")


@dataclass(frozen=True)
class Unit:
    signal: str
    score: float
    reason: str
    entries: tuple[int, ...]  # the `index` of each entry that it was read from


@dataclass(frozen=True)
class Subagent:
    name: str
    call: int | None  # the `index` of the call that started it, if the log says
    entries: pl.DataFrame  # empty where its own log was not read


@dataclass(frozen=True)
class Stop:
    """The entry that a transcript opens at."""

    index: int
    why: str


@dataclass(frozen=True)
class Transcript:
    session: Row  # its row of the session table
    entries: pl.DataFrame  # the timeline, with each result folded into its call
    units: list[Unit]
    differences: pl.DataFrame
    subagents: dict[str, Subagent]
    call_of: dict[int, int]  # from a result's `index` to its call's

    def units_by_entry(self, signals: list[str]) -> dict[int, list[Unit]]:
        marked = defaultdict(list)
        for unit in self.units:
            if unit.signal in signals:
                for index in unit.entries:
                    marked[index].append(unit)
        return dict(marked)

    def select(self, show: str, signals: list[str], find: str) -> pl.DataFrame:
        """`all` is the main agent's entries, and the first of each subagent that has no call to fold into."""
        marked, main = self.units_by_entry(signals), pl.col("subagent").is_null()
        loose = [sub.entries["index"][0] for sub in self.subagents.values() if sub.call is None and sub.entries.height]
        wanted = {
            "all": main | _INDEX.is_in(loose),
            "conversation": ~of_type("tool_call", "tool_result", "system") & (main | of_type("interrupt")),
            "scored": _INDEX.is_in(list(marked)),
            "lost": _INDEX.is_in([i for i, units in marked.items() if any(unit.score < 1 for unit in units)]),
            "found": holds(find),
        }[show]
        return self.entries.filter(wanted)

    def entry_of(self, event: int) -> int | None:
        """The entry that shows an event, or the nearest before one that has nothing to show."""
        if not 0 <= event < self.session["timeline_length"] or self.entries.is_empty():
            return None
        indices = self.entries["index"]
        return indices[max(int((indices <= self.call_of.get(event, event)).sum()) - 1, 0)]

    def path_to(self, index: int) -> list[int]:
        """An entry, then each call that it is folded into, out to the one that `select("all")` has."""
        path = [index]
        while owner := self.subagents.get(self.entries.filter(path[-1] == _INDEX)["subagent"][0]):
            if owner.call is None:
                return [*path, owner.entries["index"][0]]
            path.append(owner.call)
        return path


def read_transcript(explorer: Explorer, session_id: str, *, with_text: bool) -> Transcript | None:
    """None for an unknown session. Without text, only the kinds of the events and their scores are left."""
    snapshot = explorer.snapshot
    session = snapshot.scan_sessions().filter(pl.col("session_id") == session_id).collect()
    timeline = transcript_of(snapshot, session_id) if session.height else pl.DataFrame()
    if timeline.is_empty():
        return None
    scored = snapshot.units([session_id])
    sources = snapshot.turns([session_id]).select("source", _seq="seq").unique("_seq")
    timeline = timeline.with_columns(_seq=pl.when(type="user").then(SEQ))
    timeline = timeline.join(sources.rename({"source": "label_source"}), "_seq", "left", maintain_order="left")
    timeline = _with_interrupts(timeline)
    if not with_text:
        timeline, scored = hidden_timeline(snapshot, timeline), hidden_reasons(snapshot, scored)
    answers = timeline.filter(pl.col("type") == "tool_result", pl.col("call_index").is_not_null())
    call_of = dict(answers.select("index", "call_index").iter_rows())
    guessed, units = set(timeline.filter(label_source="guess")["index"]), []
    for signal, score, events, reason in scored.drop("session_id").iter_rows():
        is_guess = signal in snapshot.settings.shrinkage and not guessed.isdisjoint(events or ())
        shown = tuple(dict.fromkeys(call_of.get(index, index) for index in events or ()))
        units.append(Unit(signal, score, (reason or "") + " That is a guess." * is_guess, shown))
    differences = state_differences(timeline, snapshot.config.signals.record).drop("session_id")
    entries, row = as_shown(_entries(timeline, answers)), session.row(0, named=True)
    row["timeline_length"] = timeline.height
    return Transcript(row, entries, units, differences, _subagents(timeline, entries), call_of)


def _with_interrupts(timeline: pl.DataFrame) -> pl.DataFrame:
    """An interrupt gains `stopped_call` and `ordinary`, and a call `refused`."""
    found = find_interrupts(timeline).drop("session")
    return timeline.join(found, "index", "left", maintain_order="left").with_columns(
        type=pl.when(IS_INTERRUPT).then(pl.lit("interrupt")).otherwise("type"),
        refused=_INDEX.is_in(found["stopped_call"].drop_nulls().implode()),
    )


def _subagents(timeline: pl.DataFrame, entries: pl.DataFrame) -> dict[str, Subagent]:
    """Each under its logged name, numbered where several share one."""
    about = (
        timeline.drop_nulls("subagent")
        .group_by("subagent", maintain_order=True)
        .agg(pl.col("subagent_name").drop_nulls().first().fill_null(""), pl.col("parent_call_id").drop_nulls().first())
    )
    calls = entries.filter(IS_CALL).drop_nulls("call_id").unique("call_id", keep="first")
    starts = {call: (index, owner) for call, index, owner in calls.select("call_id", "index", "subagent").rows()}
    own, names, seen = entries.partition_by("subagent", as_dict=True), Counter(about["subagent_name"]), Counter()
    subagents = {}
    for subagent, name, parent in about.rows():
        rows, (call, caller) = own.get((subagent,), entries.clear()), starts.get(parent, (None, None))
        if caller is not None and rows.height and call >= rows["index"][0]:  # else two could hold each other
            call = None
        seen[name] += 1
        numbered = f"{name} {seen[name]}".strip() if names[name] > 1 or not name else name
        subagents[subagent] = Subagent(numbered, call, rows)
    return subagents


def stop_for_signal(explorer: Explorer, transcript: Transcript, signal: str | None) -> Stop | None:
    units = [unit for unit in transcript.units if unit.signal == signal and unit.entries]
    if not units:
        return None
    lowest, title = min(units, key=lambda unit: unit.score), explorer.title(signal or "")
    lost = sum(unit.score < 1 for unit in units)
    why = f"{title} scored lowest here. It lost points on {lost:,} of this session's {counted(len(units), 'unit')}."
    why = why if lost else f"{title} lost nothing in this session. This is the first place that it scored."
    # Where a reply is judged, the agent's long turn before it would push it off the screen.
    last = max(lowest.entries)
    ends_in_reply = transcript.entries.filter(index=last, type="user").height
    return Stop(last if ends_in_reply else min(lowest.entries), why)


def stop_for_measure(transcript: Transcript, measure: str | None) -> Stop | None:
    """The event that puts the session into a list of the Reliability page."""
    session, measure = transcript.session, measure or ""

    def where(test: pl.Expr) -> pl.Series:
        return transcript.entries.filter(test)["index"]

    failed, verdict = session["passed"] is False, session.get("verdict_index")
    ending = where(of_type("end")).last()
    differs = "The check found that the final state differs from the expected one."
    index, why = None, ""
    if failed and measure == "false_claim" and session.get("closing") == "done":
        index, why = session["closing_index"], "Here the agent says that the work is done, but the check failed."
    elif failed and measure == "weak_check":
        index, why = session["own_check_index"], "The agent's own last check passed, but the outside check failed."
    elif failed and measure in ("silent", "self_stop"):
        index, why = ending, TERMS[FAILURE_KINDS[measure]]
    elif failed and measure == "approved":
        index, why = where(IS_PRESS).last(), "This is the user's last press, on an attempt that failed its check."
    elif measure in FAILURE_KINDS and transcript.differences.height:
        index, why = verdict, differs
    elif measure.startswith(_OF_VERDICTS):
        index, why = verdict, "This verdict is what the figure counts."
    elif measure.startswith(_OF_STEPS):
        troubled = pl.col("truth").list.len() > 0
        named = pl.col("truth").list.set_intersection(pl.coalesce("diagnosed", "rationale_names")).list.len() > 0
        stops = [(named & pl.col("harm"), "The agent named a real problem here, and harm followed all the same.")]
        stops = stops * (measure == "knowing_doing_gap") + [(troubled, "A problem is first present at this step.")]
        stops += [(of_type("step"), "The steps begin here.")]
        index, why = next(((found[0], why) for test, why in stops if len(found := where(test))), (None, ""))
    entry = transcript.entry_of(index) if isinstance(index, int) else None
    return None if entry is None else Stop(entry, why)


def session_answer(explorer: Explorer, transcript: Transcript, signal: str | None) -> str:
    session = transcript.session
    if scores := [unit.score for unit in transcript.units if unit.signal == signal]:
        return f"This session scores {number(sum(scores))} out of {len(scores):,} on {explorer.title(signal or '')}."
    outcome = {True: "passed its check after", False: "failed its check after", None: "had"}[session["passed"]]
    work = f"{counted(session['user_turns'] or 0, 'user turn')} and {counted(session['tool_calls'] or 0, 'tool call')}"
    cost = "" if session["cost_usd"] is None else f", and cost {money(session['cost_usd'])}"
    return f"This session {outcome} {work}{cost}."


def example_differences(explorer: Explorer, failures: pl.DataFrame, most: int) -> pl.DataFrame:
    """The state differences of some of these failed attempts: silent failures and false claims first."""
    differing = failures.filter(pl.any_horizontal("wrong_value", "extra_effect", "missing_effect"))
    hidden = pl.sum_horizontal("silent", "false_claim")
    chosen = differing.sort(-hidden.cast(pl.Int8), pl.int_range(pl.len()).over("arm", hidden), "arm").head(most)
    settings = explorer.snapshot.config.signals.record
    parts = assembled_events(explorer.snapshot, chosen["session_id"]) if chosen.height else ()
    found = pl.concat([pl.DataFrame(schema=DIFFERENCE_SCHEMA), *(state_differences(part, settings) for part in parts)])
    return chosen.join(found, on="session_id", maintain_order="left_right")


def _entries(timeline: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    results = answers.group_by(index="call_index").agg(
        pl.col("output").drop_nulls().str.join("\n"), pl.col("is_error", "exit_code").last()
    )
    is_empty_turn = (pl.col("type") == "assistant") & (pl.col("text").str.strip_chars() == "").fill_null(True)
    has_text = timeline["text"].count() > 0
    kept = timeline.filter(
        ~pl.col("type").is_in(_BOOKKEEPING),
        ~pl.col("index").is_in(answers["index"].implode()),
        ~(is_empty_turn & has_text),
    )
    return kept.update(results.select("index", *_RESULT_COLUMNS), on="index")
