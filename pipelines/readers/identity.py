"""An id for each event that has neither `seq` nor an id of its own: a digest of its content."""

import polars as pl

from ...signals.schema import EVENT_SCHEMA, NAMES
from .sql import query

# Such an id is completed at assembly with which occurrence of that content it is in its file.
CONTENT_ID_PREFIX = "#"
_NOT_CONTENT = {"seq", "event_id", "priority", "format", "file_id", "position"}


def identify(events: pl.DataFrame) -> pl.DataFrame:
    anonymous = (events["seq"].is_null() & events["event_id"].is_null()).arg_true()
    if anonymous.is_empty():
        return events
    rows = events if len(anonymous) == events.height else events[anonymous]
    # Null fields add nothing, so an id does not depend on which columns exist or on the events beside it.
    fields = [
        pl.lit(f"{name}=") + _as_text(name)
        for name in sorted(EVENT_SCHEMA)
        if name not in _NOT_CONTENT and rows[name].null_count() < rows.height
    ]
    content = rows.select(content=pl.concat_str(fields, separator="\x1f", ignore_nulls=True))
    digests = query(f"select '{CONTENT_ID_PREFIX}' || md5(content)[:20] as id from rows", content.to_arrow())["id"]
    return events.with_columns(events["event_id"].clone().scatter(anonymous, digests))


def _as_text(name: str) -> pl.Expr:
    if EVENT_SCHEMA[name] == NAMES:
        return pl.col(name).list.join("\x1e")
    return pl.col(name).to_physical().cast(pl.String)
