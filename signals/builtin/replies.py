"""Signals from what the user says back to the agent."""

import polars as pl

from ..annotate.turns import SHRINKAGE
from ..rows import BY_MAIN_AGENT, IS_MESSAGE, IS_PRESS, is_set, nearest, of_type, rows_of, starts
from ..schema import TRANSCRIPT_TYPES
from ..spec import Needs, Sessions, signal


@signal(
    version="1",
    title="Praise over complaint",
    shrinkage=SHRINKAGE["praise"],
    description="Of the tasks that drew more praise than complaints or the reverse, the share with more praise.",
    indexes=("task",),
    needs=Needs(
        "Log what real users say after the agent answers.",
        "Needs real users' later messages: capture message content, and give every trace its session id.",
    ),
)
def praise(sessions: Sessions) -> pl.DataFrame:
    """A task whose counts of praise and complaint differ scores 1 if there is more praise."""
    label, praises, complaints = pl.col("label"), pl.col("praises"), pl.col("complaints")
    return (
        sessions.timeline.lazy()
        .filter(IS_MESSAGE & label.is_in(["praise", "complaint"]))
        .group_by("session", "answers_task", maintain_order=True)
        .agg(praises=(label == "praise").sum(), complaints=(label == "complaint").sum(), events="index")
        .filter(praises != complaints)
        .with_columns(
            score=praises > complaints,
            reason=pl.format("Replies to this task: {} of praise, {} of complaint.", praises, complaints),
        )
        .collect()
    )


_REPLY_REASONS = {
    "praise": "The user praised the agent's turn.",
    "neutral": "The user went on without steering.",
    "correction": "The user corrected the agent.",
    "complaint": "The user complained about the agent's turn.",
}


@signal(
    version="1",
    title="No steering needed",
    shrinkage=SHRINKAGE["no_steering"],
    description="The share of the user's replies that were neither a correction nor a complaint.",
    indexes=("turn",),
)
def no_steering(sessions: Sessions) -> pl.DataFrame:
    """A user's reply to the agent scores 1 unless it is a correction or a complaint."""
    label = pl.col("label")
    return (
        sessions.timeline.lazy()
        .filter(IS_MESSAGE & pl.col("answers_index").is_not_null() & label.is_not_null())
        .select(
            "session",
            score=label.is_in(["praise", "neutral"]),
            events=pl.concat_arr("answers_index", "index").arr.to_list(),
            reason=label.replace_strict(_REPLY_REASONS, return_dtype=pl.String),
        )
        .collect()
    )


_ACCEPTS = ["praise", "neutral", "approve"]
_REACTIONS = {
    "praise": "praised it",
    "neutral": "moved on",
    "approve": "pressed approve",
    "complaint": "complained",
    "correction": "had to correct it again",
    "disapprove": "pressed disapprove",
    "silence": "said nothing more",
}
_REACTION_REASONS = {act: f"The agent answered a correction, and the user {did}." for act, did in _REACTIONS.items()}
_INDEX, _ACT, _PRESS = pl.col("index"), pl.col("act"), pl.col("press")


@signal(
    version="1",
    title="Steerability",
    shrinkage=SHRINKAGE["steerability"],
    description="Of the corrections that the agent answered and the user then reacted to, the share that landed.",
    indexes=("task",),
    needs=Needs(
        "Needs a user's correction, the agent's answer and the user's reaction.",
        "Needs a user's correction, the agent's answer and the user's reaction, under one session id.",
    ),
)
def steerability(sessions: Sessions) -> pl.DataFrame:
    """A correction that the agent answered scores 1 if the user's next act accepts the answer."""
    continues = pl.col("session").shift(-1) == pl.col("session")
    reaction = pl.col("reaction")
    scored = reaction.is_not_null() if sessions.settings.silence == "failure" else reaction != "silence"
    return (
        _rounds(_user_acts(sessions.timeline))
        .with_columns(
            reaction=pl.when(continues).then(_ACT.shift(-1)).otherwise(pl.lit("silence")),
            reaction_index=pl.when(continues).then(_INDEX.shift(-1)),
        )
        .filter(pl.col("correction").is_not_null() & pl.col("answer").is_not_null() & scored)
        .select(
            "session",
            score=reaction.is_in(_ACCEPTS),
            events=pl.concat_list("correction", "answer", "reaction_index").list.drop_nulls(),
            reason=reaction.replace_strict(_REACTION_REASONS, return_dtype=pl.String),
        )
    )


def _user_acts(timeline: pl.DataFrame) -> pl.DataFrame:
    """Messages and presses, less the presses that name another task than the one in hand."""
    # What is typed before the answer is complete does not accept it merely by moving on.
    aside = is_set("queued") & (pl.col("label") == "neutral").fill_null(False)
    rows = rows_of(timeline, (IS_MESSAGE & ~aside) | IS_PRESS)
    tasks_inferred = nearest(timeline, rows, of_type(*TRANSCRIPT_TYPES) & pl.col("task_id").is_not_null()).is_null()
    acts = timeline.select("session", "index", "answers_index", "type", "value", "label", "task")[rows]
    acts = acts.with_columns(
        press=of_type("feedback"),
        answer=timeline["index"].gather(nearest(timeline, rows, BY_MAIN_AGENT, later=True)),
        in_hand=tasks_inferred | (acts["task"] == timeline["task"].gather(nearest(timeline, rows, BY_MAIN_AGENT))),
    )
    return acts.with_columns(act=pl.when(_PRESS).then("value").otherwise("label")).filter(~_PRESS | pl.col("in_hand"))


def _rounds(acts: pl.DataFrame) -> pl.DataFrame:
    """What the user does between two turns of the agent is one round: its first act, and its last correction."""
    opens = starts("session", "answers_index")
    overruled = (_PRESS & _PRESS.shift(-1) & ~opens.shift(-1)).fill_null(False)
    return (
        acts.with_columns(round=opens.cum_sum(), correction=pl.when(_ACT == "correction").then(_INDEX))
        .filter(~overruled)
        .group_by("round", maintain_order=True)
        .agg(pl.col("session", "index", "act", "answer").first(), pl.col("correction").max())
    )
