"""A task whose counts of praise and complaint differ scores 1 if there is more praise."""

import polars as pl

from ..rows import IS_MESSAGE
from ..spec import Sessions, Signal, SignalSpec


def _units(sessions: Sessions) -> pl.DataFrame:
    label, praise, complaints = pl.col("label"), pl.col("praise"), pl.col("complaints")
    return (
        sessions.timeline.lazy()
        .filter(IS_MESSAGE & label.is_in(["praise", "complaint"]))
        .group_by("session", "answers_task", maintain_order=True)
        .agg(praise=(label == "praise").sum(), complaints=(label == "complaint").sum(), events="index")
        .filter(praise != complaints)
        .with_columns(
            score=praise > complaints,
            reason=pl.format("Replies to this task: {} of praise, {} of complaint.", praise, complaints),
        )
        .collect()
    )


SIGNAL = Signal(
    SignalSpec(
        name="praise",
        version="1",
        title="Praise over complaint",
        description="Of the tasks that drew more praise than complaints or the reverse, the share with more praise.",
    ),
    _units,
)
