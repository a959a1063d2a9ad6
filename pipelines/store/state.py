"""What a store knows, held in memory by its writer: loaded from the newest snapshot, and published as the next."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from ..readers.native_lines import REJECT_SCHEMA
from ..settings.mapping import MappingSettings, Selector
from .batches import INDEX_SCHEMA, Written
from .ledger import Ledger
from .links import LINK_SCHEMA
from .manifest import Batch
from .snapshot import Snapshot

STATE_TABLES = ("index", "links", "rejected", "scored", "own_labels", "trails")
# By the digest of the session's id, so that a forgotten session can still be recognised.
TRAIL_SCHEMA = pl.Schema({"name": pl.String, "file_id": pl.Int64, "trail": pl.Binary})


def _empty(schema: pl.Schema) -> pl.DataFrame:
    return pl.DataFrame(schema=schema)


# Beside its digests, `forgotten` lists each place where a mapping has found users, so that a forgotten one is still
# known under a config that does not look there.
_PLACE = "user at "


def places_of_users(mapping: MappingSettings) -> list[str]:
    return [_PLACE + place.model_dump_json(exclude_unset=True, exclude={"default"}) for place in mapping.user]


def known_places(forgotten: Collection[str]) -> list[Selector]:
    return [Selector.model_validate_json(one.removeprefix(_PLACE)) for one in forgotten if one.startswith(_PLACE)]


@dataclass
class State:
    ledger: Ledger = field(default_factory=Ledger)
    batches: list[Batch] = field(default_factory=list)
    forgotten: set[str] = field(default_factory=set)
    index: pl.DataFrame = field(default_factory=lambda: _empty(INDEX_SCHEMA))
    links: pl.DataFrame = field(default_factory=lambda: _empty(LINK_SCHEMA))
    rejected: pl.DataFrame = field(default_factory=lambda: _empty(REJECT_SCHEMA))
    scored: pl.DataFrame = field(
        default_factory=lambda: _empty(pl.Schema({"session_id": pl.String, "part": pl.String}))
    )
    own_labels: pl.DataFrame = field(default_factory=lambda: _empty(pl.Schema({"session_id": pl.String})))
    trails: pl.DataFrame = field(default_factory=lambda: _empty(TRAIL_SCHEMA))

    @classmethod
    def load(cls, snapshot: Snapshot | None, without: Collection[str] = ()) -> Self:
        if snapshot is None:
            return cls()
        names = [name for name in STATE_TABLES if name not in without and snapshot.has_state_table(name)]
        forgotten = snapshot.manifest.forgotten
        return cls(
            ledger=snapshot.ledger,
            batches=list(snapshot.manifest.batches),
            forgotten={*forgotten, *places_of_users(snapshot.config.mapping)} if forgotten else set(),
            **{name: snapshot.state_table(name) for name in names},
        )

    def tables(self, unlike: "State | None" = None) -> dict[str, pl.DataFrame]:
        """As they are stored; or only those that have been replaced since `unlike` was copied from this state."""
        names = [name for name in STATE_TABLES if not unlike or getattr(self, name) is not getattr(unlike, name)]
        return {"ledger": self.ledger.to_table(), **{name: getattr(self, name) for name in names}}

    def set_tables(self, tables: Mapping[str, pl.DataFrame]) -> None:
        for name, table in tables.items():
            setattr(self, name, Ledger.from_table(table) if name == "ledger" else table)

    def swap_batches(self, old: set[str], new: list[Written]) -> None:
        self.batches = [batch for batch in self.batches if batch.name not in old] + [written.batch for written in new]
        kept = self.index.filter(~pl.col("batch").is_in(list(old))) if old else self.index
        self.index = pl.concat([kept, *(written.index for written in new)])
