import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from tautrace.signals.rows import ROW, count_since, latest, starts, upcoming

SCHEMA = {"session": pl.UInt32, "marked": pl.Boolean, "step": pl.Int32}
ROWS = st.lists(st.tuples(st.integers(0, 3), st.sampled_from([True, False, None]), st.integers(-2, 2)), max_size=30)


@given(ROWS)
def test_running_operations_equal_windows_over_the_session(rows):
    events = pl.DataFrame(rows, SCHEMA, orient="row").sort("session").with_columns(row=ROW)
    marked, row, step = pl.col("marked"), pl.col("row"), pl.col("step")
    found = events.select(a=latest(row, marked), b=upcoming(row, marked), c=count_since(step, starts("session")))
    expected = events.select(
        a=pl.when(marked).then(row).forward_fill().over("session"),
        b=pl.when(marked).then(row).backward_fill().over("session"),
        c=step.cum_sum().over("session"),
    )
    assert found.rows() == expected.rows()
