import asyncio
import json
import multiprocessing
import os
import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal

import duckdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tautrace.pipelines import recorder as module
from tautrace.pipelines.recorder import Recorder, draw, snapshot

EVEN = {"large": 1, "small": 1}


def read(path):
    files = [path] if path.is_file() else sorted(path.iterdir())
    return [json.loads(line) for file in files for line in file.read_bytes().splitlines()]


def test_it_imports_nothing_but_the_standard_library():
    script = (
        "import sys; before = set(sys.modules); import tautrace.pipelines.recorder;"
        "print({name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "{'tautrace'}"


def test_draws_follow_the_weights_and_components_are_independent():
    n, shares = 12_000, {"a": 0.7, "b": 0.25, "c": 0.05}
    pairs = Counter((draw("model", shares, str(i)), draw("prompt", shares, str(i))) for i in range(n))
    expected = {(x, y): n * shares[x] * shares[y] for x in shares for y in shares}
    chi_square = sum((pairs[cell] - count) ** 2 / count for cell, count in expected.items())
    assert chi_square < 26.12  # the 0.1% point at 8 degrees of freedom


@given(st.text(), st.lists(st.floats(0.01, 100), min_size=2, max_size=5), st.floats(1, 50))
def test_raising_a_weight_moves_units_only_to_that_arm(unit, numbers, factor):
    weights = {f"arm{i}": number for i, number in enumerate(numbers)}
    before = draw("model", weights, unit)
    assert draw("model", dict(reversed(weights.items())), unit) == before
    assert draw("model", weights | {"arm0": numbers[0] * factor}, unit) in (before, "arm0")


def test_a_user_keeps_an_arm_until_the_salt_changes(tmp_path):
    def arms(salt, user):
        return {Recorder(tmp_path, {"model": EVEN}, by="user", salt=salt).session(user_id=user).arms["model"]}

    assert len(set().union(*(arms("", 7) for _ in range(20)))) == 1
    assert len(set().union(*(arms(str(salt), 7) for salt in range(20)))) == 2
    assert len(set().union(*(arms("", None) for _ in range(40)))) == 2  # anonymous sessions are drawn one by one


def test_the_header_holds_what_could_have_been_drawn(tmp_path):
    recorder = Recorder(tmp_path, {"model": EVEN, "prompt": {"v1": 3, "v2": 1}, "harness": {"x": 1, "y": 1}})
    session = recorder.session("s", weights={"model": {"large": 1, "small": 0}}, fixed={"harness": "y"})
    (header,) = read(tmp_path)
    assert header["allocation"] == {"model": {"large": 1.0}, "prompt": {"v1": 0.75, "v2": 0.25}}
    assert header["components"] == session.arms
    assert (session.arms["model"], session.arms["harness"]) == ("large", "y")


@pytest.mark.parametrize("weights", [{}, {"a": 0}, {"a": -1, "b": 2}, {"a": float("nan")}, {"a": "1"}, ["a"], {1: 1}])
def test_bad_weights_are_refused_by_name(tmp_path, weights):
    with pytest.raises(ValueError, match="'model'"):
        Recorder(tmp_path, {"model": weights})


@pytest.mark.parametrize(("raised", "reason"), [(KeyError, "error"), (asyncio.CancelledError, "abandoned")])
def test_an_exception_ends_the_session_and_goes_on(tmp_path, raised, reason):
    with pytest.raises(raised), Recorder(tmp_path).session():
        raise raised
    assert read(tmp_path)[-1]["reason"] == reason


def test_an_explicit_end_is_the_only_one(tmp_path):
    with Recorder(tmp_path).session() as session:
        session.end("limit")
    assert [event["reason"] for event in read(tmp_path) if event["type"] == "end"] == ["limit"]


def test_awkward_values_become_valid_json(tmp_path):
    @dataclass
    class Point:
        x: float

    session = Recorder(tmp_path).resume("s")
    session.tool_call("plot", {1: Point(float("nan")), "n": np.int64(3), "tags": {"b", "a"}})
    session.tool_result(b"caf\xff")
    session.user("half \ud83d of a pair\nand a line")
    session.assistant(cost_usd=Decimal("0.25"), output_tokens=np.int32(7))
    call, result, user, reply = read(tmp_path)
    assert call["arguments"] == {"1": {"x": None}, "n": 3, "tags": ["a", "b"]}
    assert (result["output"], user["text"]) == ("caf\ufffd", "half ? of a pair\nand a line")
    assert (reply["cost_usd"], reply["usage"]) == (0.25, {"output_tokens": 7})


def test_order_survives_a_clock_that_is_set_back(tmp_path, monkeypatch):
    session = Recorder(tmp_path / "log.jsonl").session()
    monkeypatch.setattr(module.time, "time_ns", lambda: 0)
    session.user("again")
    session.user("again")
    stamps = [event["ts"] for event in read(tmp_path)]
    assert stamps == sorted(set(stamps))


def test_half_a_line_from_a_dead_writer_does_not_spoil_the_next(tmp_path):
    log = tmp_path / "log.jsonl"
    log.write_text('{"type": "user", "sess')
    Recorder(log).resume("s").feedback(False)
    assert json.loads(log.read_text().splitlines()[1])["value"] == "disapprove"


def write_from_threads(recorder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: recorder.resume("shared").tool_result("x" * 70_000), range(20)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("name", ["folder", "one.jsonl"])
def test_threads_and_forks_lose_and_tear_nothing(tmp_path, name):
    recorder = Recorder(tmp_path / name)
    writing = threading.Thread(target=write_from_threads, args=(recorder,))
    children = [multiprocessing.get_context("fork").Process(target=write_from_threads, args=(recorder,)) for _ in "abc"]
    writing.start()
    with module._WRITER._lock:  # the worst moment to fork
        for child in children:
            child.start()
    for worker in (writing, *children):
        worker.join(60)
    events = read(tmp_path / name)
    assert len(events) == len({event["event_id"] for event in events}) == 80


@pytest.mark.parametrize("connect", [sqlite3.connect, duckdb.connect])
def test_a_snapshot_sees_what_the_connection_sees(connect):
    database = connect(":memory:")
    database.execute("CREATE TABLE tickets (id INTEGER, due DATE, fee DECIMAL(6, 2), note TEXT)")
    database.execute("CREATE TEMPORARY TABLE refunds (id INTEGER)")
    database.execute("BEGIN")
    database.execute("INSERT INTO tickets VALUES (1, '2026-05-04', 2.50, NULL)")
    assert snapshot(database, ["tickets", "refunds"]) == {
        "tickets": [{"id": 1, "due": "2026-05-04", "fee": 2.5, "note": None}],
        "refunds": [],
    }
    database.rollback()
    assert snapshot(database, {"open": "SELECT id FROM tickets"}) == {"open": []}


def test_a_snapshot_takes_rows_as_dicts_and_refuses_what_is_ambiguous():
    database = sqlite3.connect(":memory:")
    database.row_factory = lambda cursor, row: {column[0]: row[i] for i, column in enumerate(cursor.description)}
    assert snapshot(database, {"t": "SELECT 1 AS id, x'00ff' AS raw"}) == {"t": [{"id": 1, "raw": "00ff"}]}
    with pytest.raises(ValueError, match="same name"):
        snapshot(database, {"t": "SELECT 1 AS id, 2 AS id"})
    with pytest.raises(ValueError, match="plain table name"):
        snapshot(database, "t; DROP TABLE t")
