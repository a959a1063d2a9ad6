"""Cutting sessions into tasks, and crediting each message and press to the task that it answers."""

from functools import partial

import polars as pl

from ..rows import (
    BY_MAIN_AGENT,
    IS_CALL,
    IS_INTERRUPT,
    IS_MESSAGE,
    IS_PRESS,
    ROW,
    count_since,
    is_set,
    latest,
    nearest,
    of_type,
    rows_of,
    spread,
    starts,
    upcoming,
)
from ..schema import TRANSCRIPT_TYPES

_INDEX = pl.col("index")
_LABEL = pl.col("label")
_TASK_ID = pl.col("task_id")
_ANSWERED = pl.col("answered")


def add_tasks(events: pl.DataFrame) -> pl.DataFrame:
    """Add `task`, `answers_index` and `answers_task`, and make `label` final."""
    reactions = rows_of(events, of_type("user", "feedback"))
    answered = nearest(events, reactions, BY_MAIN_AGENT)
    events = events.with_columns(answered=spread(answered, reactions, events.height))
    messages = _read_messages(events)
    rows = messages["row"]
    events = events.with_columns(
        label=spread(messages["label"], rows, events.height),
        opens=spread(messages["opens"], rows, events.height).fill_null(False),
    ).with_columns(task=count_since(pl.col("opens"), starts("session")))
    if events["task_id"].null_count() < events.height:
        events = _use_logged_tasks(events)
    task = pl.col("task")
    credited = pl.when(of_type("feedback") & _TASK_ID.is_not_null()).then(task).otherwise(task.gather(_ANSWERED))
    return (
        events.with_columns(answers_index=_INDEX.gather(_ANSWERED), answers_task=credited)
        .with_columns(task=pl.when(of_type("feedback")).then(pl.coalesce("answers_task", task)).otherwise(task))
        .drop("answered", "opens")
    )


def _read_messages(events: pl.DataFrame) -> pl.DataFrame:
    """For each user message: its `row`, its final `label`, and whether it `opens` a task after the first."""
    rows = rows_of(events, of_type("user"))
    before = partial(nearest, events, rows)
    messages = events.select("session", "answered", "label", "reply", "queued", person=IS_MESSAGE)[rows]
    messages = messages.with_columns(
        row=rows,
        worked=before(IS_CALL).is_not_null(),
        asked=events["asks"].gather(before(BY_MAIN_AGENT & (IS_CALL | pl.col("asks").is_not_null()))),
        cut_off=before(IS_INTERRUPT) > messages["answered"],
        approved=events["value"].gather(before(IS_PRESS | BY_MAIN_AGENT)) == "approve",
    )
    # A greeting is nothing to judge, but work that a command or a resumed session began is.
    answers_nothing = _ANSWERED.is_null() | (starts("session") & ~pl.col("worked"))
    messages = messages.with_columns(label=pl.when(answers_nothing).then(pl.lit("neutral")).otherwise(_LABEL))
    return messages.select("row", "label", opens=_opens_task(answers_nothing))


def _opens_task(answers_nothing: pl.Expr) -> pl.Expr:
    """A message opens a task unless it steers, nudges or answers the agent within the present one."""
    answers_question = is_set("asked") & (pl.col("reply") == "brief") & (_LABEL == "neutral") & ~is_set("approved")
    stays = pl.any_horizontal(
        answers_nothing,
        ~pl.col("person"),
        _LABEL.is_in(["correction", "complaint"]),
        pl.col("reply") == "go_ahead",
        answers_question,
        pl.col("cut_off"),
        pl.col("queued"),
    ).fill_null(False)
    # Of several messages in a row, at most one opens a task.
    return ~stays & (count_since(~stays, starts("session", "answered")) == 1)


def _use_logged_tasks(events: pl.DataFrame) -> pl.DataFrame:
    """Number logged ids by first appearance. An event without one stays in the task of the events before it."""
    names_task = of_type(*TRANSCRIPT_TYPES) & _TASK_ID.is_not_null()
    # A late result names an earlier task without returning to it.
    moves_on = names_task & ~of_type("tool_result")
    key = pl.coalesce(_TASK_ID, latest(_TASK_ID, moves_on), upcoming(_TASK_ID, names_task))
    keyed = events.select("session", "task", key=key, row=ROW)
    keyed = keyed.with_columns(inferred=pl.when(pl.col("key").is_null()).then("task"))
    first = keyed.with_columns(first=pl.col("row").min().over("session", "key", "inferred"))
    numbers = count_since(pl.col("first") == ROW, starts("session")) - 1
    return events.with_columns(first.select(task=numbers.gather(pl.col("first"))))
