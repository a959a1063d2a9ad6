"""A user's reply to the agent scores 1 unless it is a correction or a complaint."""

import polars as pl

from ..rows import IS_MESSAGE
from ..spec import Sessions, Signal, SignalSpec

_REASONS = {
    "praise": "The user praised the agent's turn.",
    "neutral": "The user went on without steering.",
    "correction": "The user corrected the agent.",
    "complaint": "The user complained about the agent's turn.",
}


def _units(sessions: Sessions) -> pl.DataFrame:
    label = pl.col("label")
    return (
        sessions.timeline.lazy()
        .filter(IS_MESSAGE & pl.col("answers_index").is_not_null() & label.is_not_null())
        .select(
            "session",
            score=label.is_in(["praise", "neutral"]),
            events=pl.concat_arr("answers_index", "index").arr.to_list(),
            reason=label.replace_strict(_REASONS, return_dtype=pl.String),
        )
        .collect()
    )


SIGNAL = Signal(
    SignalSpec(
        name="no_steering",
        version="1",
        title="No steering needed",
        description="The share of the user's replies that were neither a correction nor a complaint.",
        weight=0.0,
    ),
    _units,
)
