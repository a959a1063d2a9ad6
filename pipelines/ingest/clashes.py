"""Telling apart the sessions of different arms that were logged under one id. Each becomes `id@arms`."""

import json
import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import polars as pl
from msgspec.structs import replace

from ...signals.schema import NATIVE_FORMATS
from ..settings.mapping import MappingSettings
from ..store.batches import SUMMED_UP, scan_batch
from ..store.folder import StoreFolder
from ..store.ledger import FileRecord, Ledger
from ..store.links import LINK_SCHEMA, SPLIT, logged_id
from ..store.state import State
from .forgetting import id_digest
from .restarts import KEY, RANDOM_ID, runs_in
from .rewrite import rename_sessions
from .textless import with_comparable_text

_SAID = ("components", "model", "text", "subagent", "event_id")


@dataclass(frozen=True)
class _Piece:
    """What one file says of one id, or one of the runs that it holds under that id."""

    file: FileRecord
    start: dict[str, Any]
    logged_arms: dict[str, str]
    arms: dict[str, str]

    @property
    def place(self) -> tuple[int, int | None]:
        return self.file.file_id, self.start.get("run")


def separate_arms(
    folder: StoreFolder, state: State, touched: pl.Series, restarted: pl.Series, mapping: MappingSettings
) -> pl.Series:
    """Returns the ids that events were moved from or to. `restarted` has those that a new batch may start over."""
    files = {record.file_id: record for record in state.ledger.records if not record.contained}
    logged = logged_id(state.links)
    wanted = touched.to_frame("session_id").select(logged).to_series()
    held = state.index.with_columns(logged=logged).filter(pl.col("logged").is_in(wanted.implode()))
    # Its rival may be gone, so a forgotten session has to be recognised alone.
    was_split = pl.col("file_id").is_in([one.file_id for one in files.values() if one.split and state.forgotten])
    is_split = pl.col("session_id") != pl.col("logged")
    is_restarted = pl.col("logged").is_in(restarted.implode())
    held = held.filter(pl.col("logged").is_duplicated() | is_split | was_split | is_restarted)
    native = [record.file_id for record in files.values() if record.format in NATIVE_FORMATS]
    may_clash = pl.col("file_id").is_in(native) | ~pl.col("logged").str.contains(RANDOM_ID)
    opens_twice = (pl.col("opening") == "session").sum() > 1
    opens_twice |= pl.col("seq").drop_nulls().is_duplicated().any() | ~pl.col("file_id").is_in(native).any()
    in_one_file = held.filter(may_clash, pl.struct(KEY).is_duplicated() | is_restarted)
    runs = runs_in(folder, in_one_file.filter((opens_twice | (is_split | is_restarted).any()).over(KEY)))
    held = held.join(runs, on=KEY, how="anti")
    pieces = held.group_by(KEY).agg(*SUMMED_UP, doubtful=(is_split | was_split).any())
    has_runs = pl.col("logged").is_in(runs["logged"].implode())
    # A harness that writes ATIF may have a fixed id, or the digest of the task.
    may_clash |= pl.col("file_id").is_in([record.file_id for record in files.values() if record.format == "atif"])
    openers = pieces.filter(pl.col("has_body") | (pl.col("opening") == "session"), may_clash).filter(
        pl.struct("logged", "seq").is_duplicated() | pl.col("doubtful").any().over("logged") | has_runs
    )
    if openers.is_empty() and runs.is_empty() and not pieces["doubtful"].any():
        return touched.clear()

    said = _first_said(folder, held.join(openers, on=KEY, how="semi"))
    rivals: dict[str, list[_Piece]] = defaultdict(list)
    starts = pieces.filter(pl.col("logged").is_in(openers["logged"].implode()) | has_runs).join(said, KEY, "left")
    for start in (*starts.sort(KEY).iter_rows(named=True), *_starts_of(runs).iter_rows(named=True)):
        rivals[start["logged"]].append(_piece(files[start["file_id"]], start, mapping))
    names = [
        (name, *place, new)
        for name, group in rivals.items()
        for place, new in _names(name, group, state.forgotten).items()
    ]
    schema = {"logged": pl.String, "file_id": pl.Int64, "run": pl.Int64, "new_id": pl.String}
    named = pl.DataFrame(names, schema, orient="row")

    def moving(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
        rows = rows.select("session_id", "file_id", *columns, new_id=pl.coalesce("new_id", "logged"))
        return rows.filter(pl.col("session_id") != pl.col("new_id")).unique()

    whole, in_part = moving(held.join(named, KEY, "left")), moving(runs.join(named, [*KEY, "run"], "left"), "position")
    moves = pl.concat([whole, in_part.drop("position")])
    if moves.height:
        for some in (whole, in_part):
            rename_sessions(folder, state, some)
        links = named.select(session_id="new_id", type=pl.lit(SPLIT), value="logged", file_id=None).cast(LINK_SCHEMA)
        is_unused = (pl.col("type") == SPLIT) & ~pl.col("session_id").is_in(state.index["session_id"].implode())
        state.links = pl.concat([state.links, links]).unique(maintain_order=True).filter(~is_unused)
        split = set(named["file_id"])
        state.ledger = Ledger(replace(one, split=True) if one.file_id in split else one for one in state.ledger.records)
    return pl.concat([moves["session_id"], moves["new_id"]])


def _first_said(folder: StoreFolder, held: pl.DataFrame) -> pl.DataFrame:
    """The first arms, model, prompt and reply of each piece."""
    columns = {"logged": pl.String, "file_id": pl.Int64, "position": pl.Int64, "type": pl.String}
    found = [pl.DataFrame(schema=columns | dict.fromkeys(_SAID, pl.String))]
    for (batch,), members in held.group_by("batch"):
        scan = scan_batch(folder, str(batch)).filter(pl.col("type").is_in(["session", "user", "assistant"]))
        scan = with_comparable_text(scan.join(members.lazy().select("session_id", *KEY), ["session_id", "file_id"]))
        found.append(scan.select(name for name in (*columns, *_SAID) if name in scan.collect_schema()).collect())
    events = pl.concat(found, how="diagonal_relaxed").filter(pl.col("subagent").is_null()).sort("position")
    is_echo = pl.col("event_id").str.contains("^~[^@]*$").fill_null(False)  # history that a traced request repeats
    own_text = pl.when(~is_echo).then("text")
    return events.group_by(KEY).agg(
        pl.col("components", "model").drop_nulls().first(),
        prompt=own_text.filter(pl.col("type") == "user").drop_nulls().first(),
        reply=own_text.filter(pl.col("type") == "assistant").drop_nulls().first(),
        opens=True,
    )


def _starts_of(runs: pl.DataFrame) -> pl.DataFrame:
    text, kind = pl.col("text"), pl.col("type")
    main = runs.filter(pl.col("subagent").is_null()).sort(*KEY, "position")
    return main.group_by(*KEY, "run", maintain_order=True).agg(
        pl.col("components", "model").drop_nulls().first(),
        pl.col("ts", "seq").min(),
        rows=pl.len(),
        opening=kind.first(),
        prompt=text.filter(kind == "user").drop_nulls().first(),
        reply=text.filter(kind == "assistant").drop_nulls().first(),
        opens=True,
    )


def _piece(file: FileRecord, start: dict[str, Any], mapping: MappingSettings) -> _Piece:
    components = json.loads(start["components"] or "{}", strict=False)
    own = {key: str(arm) for key, arm in components.items() if arm} if isinstance(components, dict) else {}
    logged = own or ({"model": start["model"]} if start["model"] else {})
    by_path = {
        component: found[min(1, found.re.groups)] or ""
        for component, selectors in mapping.components.items()
        for selector in reversed(selectors)
        if selector.path and (found := re.search(selector.path, file.path.replace("\\", "/")))
    }
    return _Piece(
        file, start, logged, logged | by_path | json.loads(file.arms) | (own if file.format in NATIVE_FORMATS else {})
    )


def _names(logged: str, pieces: list[_Piece], forgotten: set[str]) -> dict[tuple[int, int | None], str]:
    """The new id of each piece, by its place, where it needs one."""
    if id_digest(logged) in forgotten:
        return {}

    def name(piece: _Piece) -> str:
        return f"{logged}@{','.join(arm for _, arm in sorted(piece.arms.items()))}"

    openers = [piece for piece in pieces if piece.start["opens"]]
    names = {one.place: name(one) for one in openers if forgotten and id_digest(name(one)) in forgotten}
    if len({name(piece) for piece in openers}) > 1:
        for pair in combinations(openers, 2):
            if _clash(*pair):
                names |= {piece.place: name(piece) for piece in pair}
    owners = [piece for piece in pieces if piece.place in names]
    # What came later, such as feedback, goes to the one arm that it can be traced to. Otherwise it is left unmatched.
    for piece in pieces if owners else ():
        fitting = [owner for owner in owners if not _differ(owner.arms, piece.arms)]
        for near in (
            fitting if len(fitting) < len(owners) else [],
            [owner for owner in fitting if owner.file.lineage == piece.file.lineage],
            [owner for owner in fitting if posixpath.dirname(owner.file.path) == posixpath.dirname(piece.file.path)],
        ):
            if len(set(map(name, near))) == 1:
                names.setdefault(piece.place, name(near[0]))
    return names


def _clash(one: _Piece, other: _Piece) -> bool:
    """Both hold a session from its start, in different arms, and neither is a copy of the other."""

    def share(field: str) -> bool:
        return one.start[field] is not None and one.start[field] == other.start[field]

    if one.file.format != other.file.format or not _differ(one.arms, other.arms):
        return False
    if one.file is other.file:  # it was seen to start over
        return True
    is_native, is_alike = one.file.format in NATIVE_FORMATS, one.start["reply"] == other.start["reply"]
    if not is_native and is_alike and re.search(RANDOM_ID, one.start["logged"]):
        return False
    is_copy = one.file.digest == other.file.digest or (not is_native and is_alike and share("ts"))
    if is_copy and one.logged_arms == other.logged_arms:
        return False
    has_headers = is_native and share("opening") and one.start["opening"] == "session"
    # A chat's next file may repeat its start and go on with another model.
    return share("seq") or has_headers or (share("prompt") and (not is_alike or share("rows")))


def _differ(one: dict[str, str], other: dict[str, str]) -> bool:
    return any(other.get(component, arm) != arm for component, arm in one.items())
