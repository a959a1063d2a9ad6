"""A private in-memory DuckDB for each running query, used for its JSON parser and its digests."""

from typing import Any

import polars as pl

_idle: list[Any] = []  # a connection takes longer to open than most queries take, and outlasts the threads


def query(sql: str, rows: Any) -> pl.DataFrame:
    """Run `sql` over an Arrow table named `rows`, keeping its order."""
    return pl.DataFrame(arrow_query(sql, rows))


def arrow_query(sql: str, rows: Any) -> Any:
    try:
        connection = _idle.pop()
    except IndexError:
        import duckdb

        # The callers already run one of these on each core.
        connection = duckdb.connect(config={"threads": 1, "enable_external_access": False})
    connection.register("rows", rows.__arrow_c_stream__())  # given the table itself, DuckDB would import pandas
    try:
        return connection.sql(sql).to_arrow_table(batch_size=1 << 20)
    finally:
        connection.unregister("rows")
        _idle.append(connection)
