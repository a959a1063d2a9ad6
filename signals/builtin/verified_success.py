"""A valid verdict gives its score if that lies from 0 to 1, else 1 if it passed."""

import polars as pl

from ..spec import Sessions, Signal, SignalSpec


def _units(sessions: Sessions) -> pl.DataFrame:
    score = pl.col("score")
    outcome = pl.when("passed").then(pl.lit("passed")).otherwise(pl.lit("failed"))
    return sessions.verdicts.filter(~pl.col("errored")).select(
        "session",
        "score",
        events=pl.concat_list("index"),
        reason=pl.when(score != pl.col("passed").cast(pl.Float64))
        .then(pl.format("The outside check {}, with a score of {}.", outcome, score.round(3)))
        .when("by_state")
        .then(pl.format("The comparison of the final state with the expected one {}.", outcome))
        .otherwise(pl.format("The outside check {}.", outcome)),
    )


SIGNAL = Signal(
    SignalSpec(
        name="verified_success",
        version="1",
        title="Verified success",
        description="The mean score from an outside check, such as a test suite or a benchmark's grader.",
    ),
    _units,
)
