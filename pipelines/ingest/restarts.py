"""Finding where one file starts a session id over, as when two arms' logs were joined.

A session that only changes its model goes on: its `seq` keeps rising, and it does not open again with the same request.
"""

import polars as pl

from ...signals.schema import NATIVE_FORMATS
from ..store.batches import scan_batch
from ..store.folder import StoreFolder
from .textless import with_comparable_text

# A harness's random ids and digests do not clash by accident. A team's own log may go by the id of the task.
RANDOM_ID = r"[0-9a-f]{12}"
KEY = ["logged", "file_id"]
_COLUMNS = {
    **dict.fromkeys(("logged", "session_id", "format", "type", "components", "model", "text", "subagent"), pl.String),
    **dict.fromkeys(("file_id", "position", "seq"), pl.Int64),
    "ts": pl.Datetime("us", "UTC"),
}
_TYPE, _SEQ = pl.col("type"), pl.col("seq")


def may_restart(folder: StoreFolder, batch: str) -> pl.Series:
    """The ids in this batch that are worth a closer look. This sees every event, so it reads little of each."""
    scan, pair = scan_batch(folder, batch), ["session_id", "file_id"]
    columns = scan.collect_schema()

    def with_several(name: str) -> pl.Series:
        values = scan.filter(pl.col(name).is_not_null()).select(*pair, name).unique()
        return values.filter(pl.struct(pair).is_duplicated()).collect()["session_id"]

    ids = with_several("components") if "components" in columns else pl.Series("session_id", dtype=pl.String)
    if "model" in columns and len(mixed := with_several("model")):
        seq = _SEQ if "seq" in columns else pl.lit(None, pl.Int64)
        theirs = scan.filter(pl.col("session_id").is_in(mixed.implode())).select(*pair, "format", seq=seq)
        is_suspect = (
            pl.when(pl.col("format").is_in(NATIVE_FORMATS))
            .then(_SEQ.is_not_null() & pl.struct(*pair, "seq").is_duplicated())
            .otherwise(~pl.col("session_id").str.contains(RANDOM_ID))
        )
        ids = pl.concat([ids, theirs.filter(is_suspect).collect()["session_id"]])
    return ids.unique()


def runs_in(folder: StoreFolder, held: pl.DataFrame) -> pl.DataFrame:
    """The events of these rows of the index, each with its `run`, for the ids that clearly have several."""
    found = [pl.DataFrame(schema=_COLUMNS)]
    for (batch,), members in held.group_by("batch"):
        scan = scan_batch(folder, str(batch)).join(members.lazy().select("session_id", *KEY), ["session_id", "file_id"])
        scan = with_comparable_text(scan)
        found.append(scan.select(name for name in _COLUMNS if name in scan.collect_schema()).collect())
    events = pl.concat(found, how="diagonal_relaxed").sort(*KEY, "position")
    is_main = pl.col("subagent").is_null()
    prompt = pl.when(is_main & (_TYPE == "user")).then("text")
    events = events.with_columns(
        is_reply=is_main & (_TYPE == "assistant"),
        is_asked_again=(prompt.backward_fill() == prompt.drop_nulls().first()).over(KEY),
        is_first_seq=(_SEQ.min() == _SEQ).over(KEY),
        follows_end=_TYPE.shift().is_in(["end", "verdict"]).over(KEY),
    )
    has_header = (_TYPE == "session") & pl.col("components").is_not_null()
    starts_over = (
        pl.when(~pl.col("format").is_in(NATIVE_FORMATS))
        .then(prompt.is_not_null() & pl.col("is_asked_again"))
        .when(_SEQ.is_not_null())
        .then("is_first_seq")
        .otherwise(has_header & (pl.col("is_asked_again") | pl.col("follows_end")))
    )
    has_begun = (pl.col("is_reply").cum_sum() - pl.col("is_reply").cast(pl.UInt32)).over(KEY) > 0
    events = events.with_columns(run=(starts_over.fill_null(False) & has_begun).cum_sum().over(KEY).cast(pl.Int64))
    # A system prompt comes before the request that opens a run.
    run = pl.when((_TYPE != "system") | pl.col("format").is_in(NATIVE_FORMATS)).then("run").backward_fill().over(KEY)
    events = events.with_columns(run=pl.coalesce(run, "run"))

    # Where the arms wrote at the same time, nothing says whose an event is.
    arm = pl.coalesce(pl.col("components").drop_nulls().first(), pl.col("model").filter("is_reply").first())
    runs = events.group_by(*KEY, "run").agg(
        arm=arm,
        # A last line without its newline is stored again with what follows it.
        is_tangled=_SEQ.filter(pl.col("position").is_first_distinct()).drop_nulls().is_duplicated().any()
        | (pl.col("position").filter(_TYPE == "end").n_unique() > 1)
        | (pl.col("components").drop_nulls().n_unique() > 1),
    )
    is_clear = ~pl.col("is_tangled").any() & pl.col("arm").is_not_null().all() & (pl.col("arm").n_unique() > 1)
    return events.join(runs.filter(is_clear.over(KEY)), on=KEY, how="semi")
