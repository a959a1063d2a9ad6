"""A task with approve or disapprove scores 1 if the last press is approve."""

import polars as pl

from ..rows import IS_PRESS
from ..spec import Sessions, Signal, SignalSpec


def _units(sessions: Sessions) -> pl.DataFrame:
    approved = pl.col("approved")
    return (
        sessions.timeline.lazy()
        .filter(IS_PRESS)
        .group_by("session", "task", maintain_order=True)
        .agg(approved=pl.col("value").last() == "approve", events="index")
        .with_columns(
            score=approved,
            reason=pl.when(approved)
            .then(pl.lit("The user's last press on this task was approve."))
            .otherwise(pl.lit("The user's last press on this task was disapprove.")),
        )
        .collect()
    )


SIGNAL = Signal(
    SignalSpec(
        name="confirmed_success",
        version="1",
        title="Confirmed success",
        description="Of the tasks on which the user pressed approve or disapprove, the share that ended approved.",
    ),
    _units,
)
