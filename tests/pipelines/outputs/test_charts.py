import os
import threading
from datetime import date
from functools import partial

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tautrace.models.answers import Answer
from tautrace.pipelines.io.errors import TautraceError
from tautrace.pipelines.outputs.charts.styles import NEUTRAL, Point, assign_styles
from tautrace.pipelines.outputs.estimates import in_worker, keeper
from tautrace.pipelines.outputs.interval_chart import interval_chart


def marks_of(arms):
    """The arms join one a day, in this order."""
    days = [date.fromordinal(739_000 + place) for place in range(len(arms))]
    return assign_styles(pl.DataFrame({"component": "model", "arm": arms, "first_seen": days}).reverse())


@given(st.lists(st.text(min_size=1), min_size=2, max_size=70, unique=True))
def test_marks_differ_and_a_newcomer_moves_none(arms):
    marks = marks_of(arms)
    assert len(set(marks.values())) == len(arms)
    assert len({marks["model", arm].colour for arm in arms[:10]}) == len(arms[:10])
    assert marks_of(arms[:-1]).items() <= marks.items()


def test_a_detail_stands_alone_only_after_a_long_claim():
    short, long = (
        Answer("x" * size, "3 points up", alone="It is 3 points up").then(None, "Wait.") for size in (5, 100)
    )
    assert short.split() == ("xxxxx: 3 points up.", "Wait.")
    assert long.split() == ("x" * 100 + ".", "It is 3 points up. Wait.")
    assert str(long) == "x" * 100 + ": 3 points up. Wait."


def test_a_chart_places_its_marks_to_scale():
    """The axis runs from -0.02 to 1.02 of 1.04, so 25% is at 0.27 / 1.04."""
    chart = interval_chart([Point("<a>", NEUTRAL, 0.5, 0.25, 0.77)], "Rate", "percent")
    assert 'class="interval" style="left:25.96%;width:50.00%"' in chart
    assert 'class="swatch circle" style="left:50.00%"' in chart
    assert "&lt;a&gt;" in chart and "<a>" not in chart


def test_two_who_ask_the_same_share_the_work():
    kept, calls, release = keeper(4), [], threading.Event()

    def slow():
        calls.append(1)
        return release.wait()

    threads = [threading.Thread(target=kept, args=("key", slow)) for _ in range(3)]
    for thread in threads:
        thread.start()
    assert kept("other", lambda: 5) == 5
    release.set()
    for thread in threads:
        thread.join()
    assert calls == [1]


def test_a_worker_that_dies_is_a_plain_error_and_is_replaced():
    with pytest.raises(TautraceError, match="stopped"):
        in_worker(partial(os._exit, 1))
    assert in_worker(os.getpid) != os.getpid()
