"""Made-up session tables."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from tautrace.models.analyse import analyse
from tautrace.models.settings import Settings

START = int(datetime(2026, 3, 1, tzinfo=UTC).timestamp())
SIGNAL = "confirmed_success"


def sessions(model, total, *, units=1.0, signal=SIGNAL, day=None, p=None, **columns):
    """A session table. A keyword such as `arm_prompt` or `context_tier` is the column `arm:prompt`, `context:tier`."""
    size = len(model)
    data = {"session_id": [f"s{row:07}" for row in range(size)], "arm:model": np.asarray(model).astype(str)}
    data |= {f"total:{signal}": np.asarray(total, float), f"units:{signal}": np.broadcast_to(units, size).astype(float)}
    if p is not None:
        data["p:model"] = np.broadcast_to(p, size).astype(float)
    for name, values in columns.items():
        prefixed = name.split("_")[0] in ("arm", "p", "eligible", "context", "total", "units")
        values = [values] * size if np.isscalar(values) else values
        data[name.replace("_", ":", 1) if prefixed else name] = values
    frame = pl.DataFrame(data).with_columns(pl.col("^(user_id|case_id|arm:.*|context:.*)$").cast(pl.String))
    if day is not None:
        seconds = pl.Series(START + np.asarray(day) * 86_400).cast(pl.Int64)
        frame = frame.with_columns(ts=(seconds * 1_000_000).cast(pl.Datetime("us", "UTC")))
    return frame.with_columns(pl.col(pl.Float64).fill_nan(None))


def trial(rates, size, seed=0, **columns):
    """Equal arms, drawn at random, with these success rates."""
    rng = np.random.default_rng(seed)
    arm = rng.integers(len(rates), size=size)
    success = rng.random(size) < np.array([*rates.values()])[arm]
    defaults = {"p": 1 / len(rates), "eligible_model": "\x1f".join(sorted(rates))}
    return sessions(np.array([*rates])[arm], success, **(defaults | columns))


def result(frame, name, **settings):
    return analyse(frame, Settings(**settings), only={name}).tables[name]


def by_arm(frame, name="leaderboard", component="model", **settings):
    return {row["arm"]: row for row in result(frame, name, **settings).filter(component=component).to_dicts()}


def check(frame, name, **settings):
    """The gravest finding of a check."""
    return result(frame, "checks", **settings).filter(check=name).row(0, named=True)
