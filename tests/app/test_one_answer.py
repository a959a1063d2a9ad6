"""The terminal, the API, the downloads, the report and the app give the same recommendation and figures."""

import html
import io
import re
import shutil
from datetime import timedelta

import polars as pl
import pytest

from tautrace.models.wording.numbers import money, points
from tautrace.pipelines import api
from tautrace.pipelines.cli.board import print_snapshot
from tautrace.pipelines.config import Config
from tautrace.pipelines.outputs.delivery import export_table
from tautrace.pipelines.outputs.explorer import Explorer
from tautrace.pipelines.outputs.hiding import hidden_sheet
from tautrace.pipelines.outputs.report import report
from tautrace.pipelines.outputs.scope import Scope
from tautrace.pipelines.outputs.site import site
from tautrace.pipelines.store.snapshot import Snapshot
from tests.app import logs
from tests.app.test_pages import _no_search_for_components, markup_of, text_of  # noqa: F401
from tests.support import run_stages


def printed(snapshot, capsys, **options):
    capsys.readouterr()
    print_snapshot(snapshot, **options)
    return " ".join(capsys.readouterr().out.split())


def read(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


@pytest.fixture(scope="module", params=["demo", "milo-bench", "coding"])
def store(request):
    if request.param == "demo":
        return request.getfixturevalue("demo")
    folders = ["atif/milo-bench"] if request.param == "milo-bench" else ["claude-code", "codex"]
    return request.getfixturevalue("corpus_snapshot")(*folders)


@pytest.mark.parametrize("filtered", [False, True])
def test_all_five_outputs_agree(store, filtered, tmp_path, capsys):
    explorer, results, asked, query, scope, terminal = Explorer(store), api.Results(store), {}, {}, Scope(), store
    if filtered:
        first, last = explorer.days
        since, weights = first + timedelta((last - first).days // 3), {"bash_recovery": 2.0}
        asked, query = {"since": since, "weights": weights}, {"since": str(since), "weight.bash_recovery": "2"}
        scope = Scope(since=since, weights=tuple(weights.items()))
        # The terminal's filters are the config's.
        settings = store.config.model_dump(mode="json", exclude_unset=True)
        settings["analysis"] = settings.get("analysis", {}) | asked
        terminal = run_stages([], shutil.copytree(store.folder.path, tmp_path / "s"), Config(**settings)).snapshot
    lines, page = explorer.with_titles(printed(terminal, capsys)), read(report(store, scope=scope))
    boards, costs = (results.estimate(name, **asked) for name in ("leaderboard", "costs"))
    assert ("This report is filtered" in page) == filtered
    setup = results.setup(**asked)
    assert (setup is not None) == store.manifest.simulated

    for component in explorer.choices:
        found = results.recommendation(component, **asked)
        screen = read(markup := markup_of(store, "leaderboard", query | {"component": component}))
        sheet = explorer.board_sheet(scope, explorer.ranking(scope, component))
        file = pl.read_csv(
            io.BytesIO(hidden_sheet(store, sheet).render("csv")), schema_overrides={"net_improvement": float}
        )
        assert ("filters" in file.columns) == filtered
        assert read(re.search(r"<h1.*?</h1>", markup, re.DOTALL)[0]) == found.lead
        for text in (lines, page, screen, file["recommendation"][0]):
            assert found.lead in text
            assert not found.leader or explorer.with_titles(found.why) in text
        if len(costs_of := explorer.ranking(scope, component).costs) > 1 and not filtered:
            a, b = list(costs_of)[:2]
            compared = results.compare({component: a}, {component: b})
            assert [compared.cost_a, compared.cost_b] == pytest.approx([costs_of[a], costs_of[b]])
        for text in (lines, page, screen) if setup else ():
            assert explorer.with_titles(setup.sentence) in explorer.with_titles(text)
        arms = boards.filter(component=component).join(
            costs.select("component", "arm", "cost_per_session"), ["component", "arm"]
        )
        for arm in (arms.drop_nulls("rank") if found.leader else arms.top_k(5, by="sessions")).iter_rows(named=True):
            (row,) = file.filter(arm=arm["arm"]).to_dicts()
            for column in ("net_improvement", "sessions", "cost_per_session"):
                assert row[column] == pytest.approx(arm[column])
            name, net, cost = re.escape(arm["arm"]), arm["net_improvement"], re.escape(money(arm["cost_per_session"]))
            for text in (lines, page, screen):
                effect = "" if net is None else rf"( incumbent)? {re.escape(points(net))}"
                assert re.search(rf"{name}{effect} [^$]*?\b{arm['sessions']:,} {cost}", text), (arm, text)
    if not filtered:
        assert results.table("recommendations")["action"].to_list() == [
            results.recommendation(name).action for name in explorer.components
        ]


def test_reasons_are_true_and_tables_join(store):
    results = api.Results(store)
    for arm in results.table("leaderboard").iter_rows(named=True):
        others = results.table("leaderboard").filter(pl.col("arm") != arm["arm"], component=arm["component"])
        if arm["note_codes"] in ("no_shared_day", "no_shared_period") and others["rank"].count() == 0:
            assert others.filter(
                pl.col("first_seen") <= arm["last_seen"], pl.col("last_seen") >= arm["first_seen"]
            ).is_empty()
    lost = """SELECT
        (SELECT count(*) FROM turns ANTI JOIN (FROM events WHERE type = 'user') e USING (session_id, seq)),
        (SELECT count(*) FROM events WHERE type = 'tool_result' AND is_error AND name IS NULL)"""
    assert results.sql(lost).row(0) == (0, 0)


def test_the_terminal_has_one_table_for_each_choice(demo, tmp_path, capsys):
    assert printed(demo, capsys).count("Cost a session") == 3
    assert "Plain rates" not in printed(demo, capsys)
    everything = printed(demo, capsys, details=True)
    assert "No tool hallucination" in everything
    assert not [signal.name for signal in demo.manifest.signals if re.search(rf" {signal.name}\b", everything)]
    events = logs.trial({"old": 50, "young": 75}) + logs.trial({"x": 50, "y": 50, "z": 50}, 1, first=200)
    for event in events:
        event.get("components", {})["harness"] = "loop"
    text = printed(logs.store_of(tmp_path, events), capsys)
    assert "loop" not in text and text.count("Not ranked") == 1
    assert "Not ranked: x (1 session), y (1 session) and z (1 session)." in text


def unhappy_users_leave():
    """The young arm satisfies 40% to the old one's 60%, but nine in ten of its unhappy users press nothing."""
    events = logs.trial({"old": 60, "young": 40}, 500)
    unhappy = [e for e in events if e.get("value") == "disapprove" and int(e["session_id"][1:]) % 2]
    silent = {id(event) for place, event in enumerate(unhappy) if place % 10}
    return [event for event in events if id(event) not in silent]


def tie():
    return logs.trial({"old": 91, "young": 90}, 400, costs={"old": 0.05, "young": 0.01})


@pytest.mark.parametrize(
    ("events", "lead"),
    [
        (lambda: logs.trial({"old": 50, "young": 75}, 400), "Switch to young: it is clearly ahead."),
        (tie, "Change nothing yet: it is too close to call."),
        (unhappy_users_leave, "Change nothing yet: the result is disputed."),
    ],
)
def test_every_output_opens_with_it(events, lead, tmp_path, capsys):
    snapshot = logs.store_of(tmp_path, events())
    assert api.Results(snapshot).recommendation().lead == lead
    files = site(snapshot)["index.html"].decode(), export_table(snapshot, "leaderboard", format="csv").decode()
    for text in (printed(snapshot, capsys), report(snapshot), text_of(snapshot, "leaderboard"), *files):
        assert lead in text and "is the best" not in text


def test_a_snapshot_without_the_codes_of_its_notes_is_still_disputed(tmp_path, monkeypatch):
    results, table = api.Results(logs.store_of(tmp_path, unhappy_users_leave())), Snapshot.table
    monkeypatch.setattr(Snapshot, "table", lambda self, name: table(self, name).select(pl.exclude("note_codes")))
    assert results.recommendation("model").ground == "disputed"
    with pytest.raises(api.UsageError, match=r"no board for 'prompt'\. The components are: model"):
        results.recommendation("prompt")
