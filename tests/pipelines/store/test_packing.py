import shutil
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from tautrace.pipelines.io.errors import TautraceError
from tautrace.pipelines.orchestration.forget import forget
from tautrace.pipelines.sessions.events import transcript_of
from tautrace.pipelines.store import packing
from tautrace.pipelines.store.folder import StoreFolder
from tautrace.pipelines.store.snapshot import list_runs, open_snapshot
from tests.pipelines.ingest.histories import held, night
from tests.support import run_stages, table_of, traffic, write_log


def everything(snapshot):
    names = [*snapshot.manifest.tables, "sessions", "scores", "turns", "evidence"]
    return {
        **{name: table_of(snapshot, name) for name in names},
        **{name: snapshot.state_table(name) for name in ("index", "links", "ledger", "rejected", "own_labels")},
        "session_table": snapshot.session_table(),
        "transcript": transcript_of(snapshot, "s0003"),
    }


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Five nights, of which the second adds and regrades a session; and what that night's snapshot held when new."""
    folder = tmp_path_factory.mktemp("history")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_SHARED_FROM_BYTES", 4000)
        write_log(folder / "logs" / "0.jsonl", traffic(12))
        run_stages([folder / "logs"], folder / "store")
        vote = {"type": "feedback", "session_id": "s0003", "seq": 9, "value": "disapprove"}
        write_log(folder / "logs" / "1.jsonl", [*traffic(1, start=12), vote])
        opened = run_stages([folder / "logs"], folder / "store").snapshot
        tables = everything(opened)
        for number in (13, 14, 15):
            write_log(folder / "logs" / f"{number}.jsonl", traffic(1, start=number))
            night(folder / "logs", folder / "store")
    return folder, opened, tables


@pytest.fixture
def store(history, tmp_path):
    return shutil.copytree(history[0] / "store", tmp_path / "store")


def test_a_packed_snapshot_gives_what_it_gave_when_new_also_to_one_who_has_it_open(history):
    folder, opened, tables = history
    assert sorted(path.name for path in opened.path.iterdir()) == ["manifest.json", "tables.pack"]
    assert {base.run_id for base in opened.pack.bases if base.table == "session_table"} == {opened.folder.runs()[-1]}
    for snapshot in (opened, open_snapshot(folder / "store", opened.run_id)):
        for name, table in everything(snapshot).items():
            assert_frame_equal(table, tables[name], check_exact=True)


@pytest.mark.parametrize(
    ("pattern", "lost"), [("snapshots/{second}/tables.pack", 1), ("scores/{first}.session_table.parquet", 2)]
)
def test_damage_to_a_pack_or_its_base_is_named_and_the_run_goes_on(history, store, pattern, lost):
    run_id = history[1].run_id
    [path] = store.glob(pattern.format(second=run_id, first=list_runs(store)[-1]))
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(TautraceError, match="damaged"):
        open_snapshot(store, run_id).session_table()
    [warning] = night(history[0] / "logs", store).warnings
    assert str(path) in warning
    assert run_id not in list_runs(store) and 2 <= len(list_runs(store)) <= 5 - lost


def test_a_run_goes_on_from_a_packed_snapshot_when_the_newer_ones_are_lost(history, store):
    whole = held(night(history[0] / "logs", store), "session_id", "events", "total:confirmed_success")
    for run_id in list_runs(store)[:2]:
        (store / "snapshots" / run_id / "manifest.json").write_text("")
    assert held(night(history[0] / "logs", store), "session_id", "events", "total:confirmed_success") == whole


def test_forgetting_reaches_packs_and_bases(store):
    assert list(store.glob("scores/*.session_table.parquet"))
    forget(store, sessions=["s0003"])
    assert not [*store.glob("scores/*.session_table.parquet"), *store.rglob("*.pack")]


def test_frozen_packs_keep_opening(tmp_path):
    """Six sessions of eight events; then a seventh, and one more event for the fourth. They share a base."""
    shutil.unpack_archive(Path(__file__).parents[1] / "stores" / "packed-v2.zip", tmp_path)
    for run_id, events in zip(list_runs(tmp_path), ([8, 8, 8, 9, 8, 8, 8], [8] * 6), strict=True):
        snapshot = open_snapshot(tmp_path, run_id)
        sessions = snapshot.session_table().sort("session_id").select("user_id", "events")
        assert sessions.rows() == [(f"user-{number}", count) for number, count in enumerate(events)]
        assert all(table.width for table in everything(snapshot).values())


ROWS = st.lists(
    st.tuples(st.sampled_from(["a", "b", "", None]), st.sampled_from([None, [], [None], [1.0, 2.0], [2.0, 1.0]])),
    max_size=12,
)


@given(ROWS, ROWS, st.randoms(use_true_random=False))
def test_any_table_comes_back_from_any_base(tmp_path_factory, before, added, random):
    folder = StoreFolder(tmp_path_factory.mktemp("store"))
    folder.create()
    after = random.sample([*before, *before, *added], max(2 * len(before) + len(added) - 2, 0))
    base = None
    for run_id, rows in (("old", before), ("new", after)):
        table = pl.DataFrame(rows, {"id": pl.String, "costs": pl.List(pl.Float64)}, orient="row")
        table = table.insert_column(1, pl.Series("part", [random.choice("xy") for _ in rows], pl.String))
        table.write_parquet(path := folder.path / "table.parquet")
        pack = packing.Pack(folder, run_id)
        pack._tables = {"table": packing._against_a_base(folder, run_id, path, base)}
        [base] = pack.bases
        assert_frame_equal(pack.scan("table", lambda path, _: path).collect(), table)
