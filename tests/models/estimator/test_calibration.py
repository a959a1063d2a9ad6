"""A quick version of `python -m benchmarks.calibration`, with bounds that allow for its few replications."""

import pytest

from benchmarks import calibration
from benchmarks.calibration_traffic import SCENARIOS, late_entrant


@pytest.mark.parametrize("name", SCENARIOS)
def test_intervals_cover(name):
    (found,) = calibration.coverage(SCENARIOS[name], 30, calibration.published)
    assert min(found.signals, found.net, found.ranks) >= 0.86


def test_group_means_and_snips_miss_a_late_entrant():
    assert all(
        found.lowest <= 0.2
        for found in calibration.coverage(late_entrant, 10, calibration.group_means, calibration.snips)
    )


@pytest.mark.parametrize("name", calibration.ALARMS)
def test_alarms(name):
    assert calibration.alarm_rate(name, 4) == calibration.ALARMS[name][2]
