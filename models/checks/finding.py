"""One row of the `checks` table."""

from typing import Literal, NamedTuple

import polars as pl

CHECKS = pl.Schema(dict.fromkeys(("check", "status", "component", "message"), pl.String))
# These run every night on every arm, and an alarm that cries wolf is soon ignored.
ALPHA = 0.001


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warn", "fail"]
    component: str | None
    message: str
