from datetime import date

import numpy as np
import polars as pl

from tests.models.tables import result, sessions


def test_thin_traffic_does_not_keep_a_retired_arm_in_a_long_period():
    """Twenty sessions a day until 30 March, then one a day. The old arm's last is on 9 April."""
    day = np.concatenate([np.arange(600) // 20, 30 + np.arange(120)])
    trends = result(sessions(np.where(day < 40, "old", "new"), day % 2, day=day), "trends")
    assert trends["sessions"].sum() == 720
    assert trends.filter(pl.col("sessions") > 0, arm="old")["period_end"].max() < date(2026, 4, 30)
