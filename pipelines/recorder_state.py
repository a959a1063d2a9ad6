"""A database's tables as JSON, for grading by state. This module needs only the standard library."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any

Rows = list[dict[str, Any]]


def snapshot(connection: Any, tables: str | Iterable[str] | Mapping[str, str]) -> dict[str, Rows]:
    """Read tables through a DB-API connection, as `{table: [row objects]}`.

    Give table names, or `{name: query}` to choose rows and columns. Nothing is committed or rolled back.
    """
    if not isinstance(tables, Mapping):
        tables = {name: _select_all(name) for name in ([tables] if isinstance(tables, str) else tables)}
    # DuckDB's cursor() is a second connection, blind to this one's temporary tables and open transaction.
    if hasattr(connection, "execute") and hasattr(connection, "fetchall"):
        return {name: _rows(connection, query) for name, query in tables.items()}
    cursor = connection.cursor()
    try:
        return {name: _rows(cursor, query) for name, query in tables.items()}
    finally:
        cursor.close()


def _select_all(table: str) -> str:
    # Databases disagree on how a name is quoted, so only names that need no quotes are accepted.
    if not all(part.isidentifier() for part in table.split(".")):
        raise ValueError(f"{table!r} is not a plain table name; give a query instead: {{name: 'SELECT * FROM ...'}}")
    return f"SELECT * FROM {table}"


def _rows(cursor: Any, query: str) -> Rows:
    cursor.execute(query)
    columns = [column[0] for column in cursor.description]
    if len(set(columns)) < len(columns):
        raise ValueError(f"two columns have the same name; rename one with AS in: {query}")
    return [
        to_json_value(row if isinstance(row, Mapping) else dict(zip(columns, row, strict=True)))
        for row in cursor.fetchall()
    ]


def to_json_value(value: Any) -> Any:
    """What JSON can hold of any value: dates become ISO text, bytes hex, NaN null, and the unforeseen its `str`."""
    if isinstance(value, Enum):
        return to_json_value(value.value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        return int(value)  # a float would blur a long numeric key
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, set | frozenset):
        return [to_json_value(item) for item in sorted(value, key=repr)]
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray | memoryview):
        return value.hex()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return to_json_value(dataclasses.asdict(value))
    for method in ("model_dump", "tolist"):  # pydantic models; numpy arrays and scalars
        if not isinstance(value, type) and callable(getattr(value, method, None)):
            return to_json_value(getattr(value, method)())
    return str(value)
